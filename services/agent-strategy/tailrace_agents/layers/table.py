"""Every type of layer, with the backends that it is given."""

from __future__ import annotations

from tailrace_agents.catalog import Catalog
from tailrace_agents.compositor import Compositor, Provider
from tailrace_agents.layers.assets import Assets
from tailrace_agents.layers.conversation import ExecutionContext, History, Prompt
from tailrace_agents.layers.human import AskHuman
from tailrace_agents.layers.knowledge import KnowledgeBase
from tailrace_agents.layers.model import Model
from tailrace_agents.layers.output import StructuredOutput
from tailrace_agents.layers.shell import Runtime, Shell
from tailrace_agents.layers.tools import Tools
from tailrace_agents.shell import Workspaces
from tailrace_files import Storage
from tailrace_models import Models

SHELL_LAYERS = ("runtime", "shell")


def register_layers(compositor: Compositor, models: Models, storage: Storage, catalog: Catalog) -> None:
    providers = {
        "execution_context": Provider(ExecutionContext),
        "prompt": Provider(Prompt),
        "history": Provider(History),
        "model": Provider(Model, {"models": models, "storage": storage}),
        "output": Provider(StructuredOutput),
        "ask_human": Provider(AskHuman),
        "config": Provider(Assets),
        "core_tools": Provider(Tools, {"catalog": catalog}),
        "plugin_tools": Provider(Tools, {"catalog": catalog}),
        "knowledge_base": Provider(KnowledgeBase, {"catalog": catalog}),
    }
    for type_id, provider in providers.items():
        compositor.register(type_id, provider)


def register_shell(compositor: Compositor, workspaces: Workspaces) -> None:
    """Only where the sandbox can confine a shell."""
    compositor.register("runtime", Provider(Runtime, {"workspaces": workspaces}))
    compositor.register("shell", Provider(Shell))
