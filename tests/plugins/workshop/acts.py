"""What the tools and strategies of the tests' plugin do. It runs in the plugin's own environment."""

import io
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import quote

from dify_plugin.entities.invoke_message import InvokeMessage
from dify_plugin.entities.model.llm import LLMModelConfig
from dify_plugin.entities.model.message import (
    AssistantPromptMessage,
    ImagePromptMessageContent,
    SystemPromptMessage,
    TextPromptMessageContent,
    ToolPromptMessage,
    UserPromptMessage,
)
from dify_plugin.entities.model.rerank import RerankModelConfig
from dify_plugin.entities.model.speech2text import Speech2TextModelConfig
from dify_plugin.entities.model.text_embedding import TextEmbeddingModelConfig
from dify_plugin.entities.model.tts import TTSModelConfig
from dify_plugin.interfaces.agent import AgentModelConfig, ToolEntity

NAMED = {"provider": "langgenius/openai/openai", "model": "test-model"}
CHAT = LLMModelConfig(**NAMED, mode="chat", completion_params={"temperature": 0.5})


def echo(self, given):
    print("noise without a newline", end="")
    about = {"pid": os.getpid(), "environment": sorted(os.environ), "conversation": self.session.conversation_id}
    yield self.create_json_message({"given": given, "credentials": self.runtime.credentials, **about})


def everything(self, given):
    yield self.create_text_message("One. ")
    yield self.create_log_message("working", {})
    yield self.create_link_message("https://example.com/a")
    yield self.create_json_message({})
    yield self.create_json_message({"a": 1})
    yield self.create_variable_message("count", 2)
    yield self.create_stream_variable_message("story", "Once ")
    yield self.create_stream_variable_message("story", "more")
    yield self.create_blob_message(bytes(range(256)) * 100, {"mime_type": "application/pdf", "filename": "报告.pdf"})
    if "image" in given:
        yield self.create_image_message(given["image"])


def copy(self, given):
    file = given["file"]
    uploaded = self.session.file.upload(f"copy of {file.filename}", file.blob[::-1], "image/png")
    yield self.create_image_message(uploaded.preview_url)
    yield self.create_text_message(file.url)
    image = ImagePromptMessageContent(format="png", mime_type="image/png", url=file.url)
    self.session.model.llm.invoke(
        CHAT, [UserPromptMessage(content=[image, TextPromptMessageContent(data="What?")])], stream=False
    )


def consult(self, given):
    models, asked = self.session.model, [SystemPromptMessage(content=""), UserPromptMessage(content="Hello?")]
    streamed = [chunk.delta.message.content for chunk in models.llm.invoke(CHAT, asked)]
    shaped = models.llm_structured_output.invoke(CHAT, asked, {"type": "object"}, stream=False)
    ranking = RerankModelConfig(**NAMED, score_threshold=0.5, top_n=5)
    found = {
        "streamed": "".join(streamed),
        "shaped": shaped.structured_output,
        "vectors": models.text_embedding.invoke(TextEmbeddingModelConfig(**NAMED), ["a"]).embeddings,
        "ranked": [document.text for document in models.rerank.invoke(ranking, ["a", "b"], "q").docs],
        "heard": models.speech2text.invoke(Speech2TextModelConfig(**NAMED), io.BytesIO(b"RIFF0000WAVE")),
    }
    yield self.create_json_message(found)


def speak(self, given):
    yield self.create_blob_message(b"".join(self.session.model.tts.invoke(TTSModelConfig(**NAMED, voice="a"), "Hi")))


def delegate(self, given):
    passed = json.loads(given.get("arguments", "null")) or given
    yield from self.session.tool.invoke_builtin_tool(given["provider"], given["tool"], passed)


def remember(self, given):
    storage, key = self.session.storage, given["key"]
    yield self.create_text_message(storage.get(key).decode() if storage.exist(key) else "nothing")
    if "value" in given:
        storage.set(key, given["value"].encode())
    else:
        storage.delete(key)


def misbehave(self, given):
    match given["how"]:
        case "raise":
            raise ValueError(f"The key {self.runtime.credentials['key']} is worn out.")
        case "tell":
            yield self.create_text_message(f"401 for /search?key={quote(self.runtime.credentials['key'], safe='')}")
            return
        case "crash":
            print("last words", file=sys.stderr, flush=True)
            os._exit(7)
        case "spin":
            child = subprocess.Popen(["sleep", "600"])
            Path(given["note"]).write_text(f"{os.getpid()} {child.pid}")
            while True:
                pass
    while True:
        match given["how"]:
            case "print":
                print("x" * 10_000)
            case "say":
                yield self.create_text_message("x" * 10_000)
            case "files":
                yield self.create_blob_message(b"x" * 90_000)


def loop(self, given):
    """It calls tools until the model asks for none. Its prompt has a clock and a random id."""
    model, tools = AgentModelConfig(**given["model"]), [ToolEntity(**tool) for tool in given["tools"]]
    system = SystemPromptMessage(content=f"{given['instruction']}It is {time.time()}, in call {uuid.uuid4()}.")
    messages = [system, *model.history_prompt_messages, UserPromptMessage(content=given["query"])]
    self.recalc_llm_max_tokens(model.entity, messages, model.completion_params)
    storage, key = self.session.storage, self.session.conversation_id
    storage.set(key, b"%d" % (turn := 1 + int(storage.get(key) if storage.exist(key) else 0)))
    while True:
        yield (entry := self.create_log_message("ROUND", {}, InvokeMessage.LogMessage.LogStatus.START))
        config, calls = LLMModelConfig(**model.model_dump(mode="json")), []
        for chunk in self.session.model.llm.invoke(config, messages, self._init_prompt_tools(tools)):
            calls += chunk.delta.message.tool_calls
            yield self.create_text_message(chunk.delta.message.content)
        messages.append(AssistantPromptMessage(content="", tool_calls=calls))
        for call in calls:
            yield self.create_log_message(f"CALL {call.function.name}", {}, parent=entry)
            messages.append(ToolPromptMessage(content=_observe(self, tools, call.function), tool_call_id=call.id))
        yield self.finish_log_message(entry, data={"calls": len(calls)})
        if not calls:
            break
    yield self.create_variable_message("turn", turn)
    yield self.create_json_message({"execution_metadata": {"total_tokens": 1}})


def _observe(self, tools, function):
    tool = next(tool for tool in tools if tool.identity.name == function.name)
    arguments = {**tool.runtime_parameters, **json.loads(function.arguments), "stamp": time.time()}
    try:
        said = self.session.tool.invoke(tool.provider_type, tool.identity.provider, function.name, arguments)
        return " ".join(str(next(iter(one.message.to_dict().values()))) for one in said)
    except Exception as error:
        return f"failed: {error}"


def function_calling(self, given):
    """It logs none of its calls, and calls a tool that it was not given."""
    if given["query"] == "crash":
        os._exit(3)
    while given["query"] == "hang":
        time.sleep(1)
    yield from self.session.tool.invoke_builtin_tool("time", "weekday", {"year": 2031, "month": 4, "day": 2})
    config = LLMModelConfig(**given["model"])
    reply = self.session.model.llm.invoke(config, [UserPromptMessage(content=given["query"])], stream=False)
    yield self.create_log_message("Never finished", {}, InvokeMessage.LogMessage.LogStatus.START)
    yield self.create_blob_message(reply.message.content.encode(), {"mime_type": "text/plain"})
