"""A plugin on the real SDK, whose tools and strategies are the functions of `tests/plugins/workshop/acts.py`."""

import io
import os
import zipfile
from pathlib import Path

import yaml

# It has the name of Dify's own strategies, to show which of the two is used.
NAME = "langgenius/agent"
PROVIDER = f"{NAME}/workshop"
# The plugin's environment comes from the index that this machine uses, on a Python that it has.
FOR_UV = {name: value for name, value in os.environ.items() if name.startswith(("UV_", "SSL_CERT_", "PYENV_ROOT"))} | {
    "UV_PYTHON_DOWNLOADS": "never"
}

TEXT = {"en_US": "Text"}
_PROVIDER = """
from dify_plugin import ToolProvider

class Provider(ToolProvider):
    def _validate_credentials(self, credentials):
        if not credentials["key"].startswith("good"):
            raise ValueError(f"{credentials['key']} is not known")
"""
_PART = """
import acts
from dify_plugin import Tool
from dify_plugin.interfaces.agent import AgentStrategy

class Part({base}):
    def _invoke(self, given):
        return acts.{name}(self, given)
"""


def field(name, type="string", **more):
    return {"name": name, "type": type, "label": TEXT, "human_description": TEXT, "form": "llm", **more}


def options(*values):
    return [{"value": value, "label": TEXT} for value in values]


TOOLS = {
    "echo": [
        field("text", required=True),
        field("times", "number", default="2"),
        field("mode", "select", form="form", options=options(1, 2), default=1),
        field("note", form="form"),
    ],
    "everything": [field("image")],
    "copy": [field("file", "file", required=True)],
    "consult": [],
    "speak": [],
    "delegate": [field("provider"), field("tool"), field("arguments")],
    "remember": [field("key"), field("value")],
    "misbehave": [field("how"), field("note")],
}
_AGENT = [field("model", "model-selector"), field("tools", "array[tools]"), field("instruction"), field("query")]
STRATEGIES = {"loop": _AGENT, "function_calling": _AGENT}
CREDENTIALS = {
    "key": {"type": "secret-input", "required": True, "label": TEXT},
    "region": {"type": "select", "required": True, "default": "eu", "options": options("eu", "us"), "label": TEXT},
    "careful": {"type": "boolean", "label": TEXT},
}


def files(**changes):
    models = dict.fromkeys(("enabled", "llm", "text_embedding", "rerank", "speech2text"), True)
    permission = {"tool": {"enabled": True}, "model": models, "storage": {"enabled": True, "size": 1024}}
    about = {"author": "langgenius", "label": TEXT, "description": TEXT, "icon": "icon.svg"}
    runner = {"language": "python", "version": "3.12", "entrypoint": "main"}
    declared = {
        "manifest.yaml": {
            **about,
            "name": "agent",
            "version": "0.1.0",
            "type": "plugin",
            "created_at": "2027-01-01T00:00:00Z",
            "resource": {"memory": 1, "permission": permission},
            "plugins": {"tools": ["tools.yaml"], "agent_strategies": ["strategies.yaml"]},
            "meta": {"version": "0.0.1", "arch": ["amd64"], "runner": runner},
            **changes,
        }
    }
    sources = {
        "main.py": "from dify_plugin import DifyPluginEnv, Plugin\nPlugin(DifyPluginEnv()).run()",
        "provider.py": _PROVIDER,
        "acts.py": (Path(__file__).parents[1] / "plugins/workshop/acts.py").read_text(),
        "requirements.txt": "dify-plugin==0.10.2",
        "_assets/icon.svg": "<svg/>",
    }
    for kind, base, parts in ("tools", "Tool", TOOLS), ("strategies", "AgentStrategy", STRATEGIES):
        declared[f"{kind}.yaml"] = {
            "identity": about | {"name": "workshop"},
            kind: [f"{kind}/{name}.yaml" for name in parts],
            "extra": {"python": {"source": "provider.py"}},
        }
        for name, parameters in parts.items():
            sources[f"{kind}/{name}.py"] = _PART.format(base=base, name=name)
            declared[f"{kind}/{name}.yaml"] = {
                "identity": about | {"name": name},
                "description": {"human": TEXT, "llm": f"It does {name}."} if kind == "tools" else TEXT,
                "parameters": parameters,
                "extra": {"python": {"source": f"{kind}/{name}.py"}},
            }
    declared["tools.yaml"]["credentials_for_provider"] = CREDENTIALS
    return sources | {name: yaml.safe_dump(content) for name, content in declared.items()}


def packed(contents):
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return package.getvalue()
