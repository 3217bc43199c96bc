from functools import partial

from tests.support.apps import app, end, node, start
from tests.support.server import ADMIN_TOKEN, free_port, run_command


def test_adding_a_folder_again_replaces_only_what_has_changed(tmp_path, library):
    tailrace = partial(run_command, tmp_path, TAILRACE_URL=library.url, TAILRACE_ADMIN_TOKEN=ADMIN_TOKEN)
    files = {"a/notes.md": "apples", "b/notes.md": "pears", "b/.hidden.md": "plums", "x.png": "", "bad.pdf": "no"}
    for name, text in files.items():
        (tmp_path / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "docs" / name).write_text(text)
    first = tailrace("knowledge", "add", "fruit", "docs")
    assert (first.returncode, first.stdout) == (1, "2 added, 1 failed\n")
    assert "docs/bad.pdf: It cannot be read" in first.stderr
    (tmp_path / "docs/b/notes.md").write_text("plums")
    second = tailrace("knowledge", "add", "fruit", "docs/a", "docs/b/notes.md", "-m", "team=sales")
    assert (second.returncode, second.stdout) == (0, "1 replaced, 1 unchanged\n")
    found = tailrace("knowledge", "search", "fruit", "plum pear", "--where", "team=sales").stdout
    assert found.split()[1:] == ["docs/b/notes.md", "plums"]
    tailrace("knowledge", "remove", "fruit", "docs/bad.pdf")
    listed = tailrace("knowledge", "list", "fruit").stdout.splitlines()[1:]
    assert [line.split()[:2] for line in listed] == [["docs/a/notes.md", "available"], ["docs/b/notes.md", "available"]]


def test_with_no_server_a_file_runs_on_what_was_added(tmp_path):
    tailrace = partial(run_command, tmp_path, TAILRACE_PORT=free_port())
    (tmp_path / "价格.csv").write_text("名称;价格\n绿茶;12\n咖啡;30\n")
    retrieval = node("find", "knowledge-retrieval", dataset_ids=["menu"], query_variable_selector=["start", "q"])
    (tmp_path / "app.yml").write_bytes(app(start(q="text-input"), retrieval, end(result="find.result")))
    assert tailrace("knowledge", "add", "menu", "价格.csv").stdout == "1 added\n"
    output = tailrace("run", "app.yml", "-i", "q=咖啡多少钱").stdout
    assert ("名称: 咖啡\\n价格: 30" in output, "绿茶" in output) == (True, False)
