"""Write an agent strategy: a class with `get_parameters` and `invoke`, and a manifest beside it.

`tailrace new strategy NAME` makes one to start from, and `docs/agents.md` explains it.
"""

from tailrace.strategies.context import Context, ModelCall, Tool
from tailrace.strategies.manifest import Manifest, Parameter, read_manifest
from tailrace.strategies.protocol import ENTRY_POINT_GROUP, Json, Strategy, StrategyError, Variable

__all__ = [
    "ENTRY_POINT_GROUP",
    "Context",
    "Json",
    "Manifest",
    "ModelCall",
    "Parameter",
    "Strategy",
    "StrategyError",
    "Tool",
    "Variable",
    "read_manifest",
]
