import shutil

from tests.support.agents import agent, calls, tool
from tests.support.apps import answer, chat, start


def test_an_agent_with_no_memory_is_told_of_a_loss_before_it_gets_an_empty_workspace(server, model):
    def shell(script):
        return [calls("shell_run", {"script": script})]

    model.script(shell("touch lost-note"), ["Noted."], shell("ls"), shell("touch new; ls"), ["Gone."])
    app = server.add(chat(start(), agent(tool("shell"), maximum_iterations=5), answer("{{#agent.text#}}")))
    first = app.run(query="Note it")
    (note,) = server.data_dir.glob("workspaces/*/files/lost-note")
    shutil.rmtree(note.parents[1])

    assert app.run(query="Read it", conversation_id=first[0]["conversation_id"]).text == "Gone."
    told, listed = [text for role, text in model.prompts[-1] if role == "tool"]
    assert "the workspace was lost" in told
    assert "<output>\nnew\n" in listed
