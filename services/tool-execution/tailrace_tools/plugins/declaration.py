"""What a plugin says of itself in its YAML files. Reading them runs none of its code."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import yaml
from pydantic import BeforeValidator, Field, ValidationError

from tailrace.strategies import manifest as strategies
from tailrace_dsl.fields import Shape, Text
from tailrace_tools.plugins.fields import Credential, English, ToolParameter
from tailrace_tools.plugins.package import MANIFEST, Package, invalid

S = TypeVar("S", bound=Shape)


class _Loader(yaml.CSafeLoader):
    """Dify reads YAML 1.2, in which `no` is Norwegian and `16:9` is text. It takes an option's value as written."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        is_option = any(key.value == "label" for key, _ in node.value)
        for key, value in node.value:
            if isinstance(value, yaml.ScalarNode) and (":" in value.value or (is_option and key.value == "value")):
                value.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_constructor(
    "tag:yaml.org,2002:bool", lambda loader, node: {"true": True, "false": False}.get(node.value.lower(), node.value)
)


class _Switch(Shape):
    enabled: bool = False


class _ModelPermission(_Switch):
    llm: bool = False
    text_embedding: bool = False
    rerank: bool = False
    tts: bool = False
    speech2text: bool = False


class _StoragePermission(_Switch):
    size: int = 1024**2


class Permissions(Shape):
    tool: _Switch = _Switch()
    model: _ModelPermission = _ModelPermission()
    storage: _StoragePermission = _StoragePermission()


class _Resource(Shape):
    permission: Permissions = Permissions()


class _Parts(Shape):
    tools: list[str] = []
    agent_strategies: list[str] = []


class Runner(Shape):
    version: Text = Field(default="3.12", pattern=r"^\d+(\.\d+)*$")
    entrypoint: str = "main"


class _Meta(Shape):
    runner: Runner = Runner()


class Manifest(Shape):
    author: Text = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    name: Text = Field(pattern=r"^[A-Za-z0-9_-]{1,128}$")
    version: Text
    label: English = ""
    description: English = ""
    resource: _Resource = _Resource()
    plugins: _Parts
    meta: _Meta = _Meta()


class _Identity(Shape):
    name: Text
    label: English = ""


def _named(fields: Any) -> Any:
    if isinstance(fields, dict) and all(isinstance(field, dict) for field in fields.values()):
        return [field | {"name": name} for name, field in fields.items()]
    return fields


class _OAuth(Shape):
    credentials_schema: list[Credential] = []


class _Provider(Shape):
    identity: _Identity
    credentials_for_provider: Annotated[list[Credential], BeforeValidator(_named)] = []
    oauth_schema: _OAuth = _OAuth()
    tools: list[str] = []
    strategies: list[str] = []


class _Description(Shape):
    human: English = ""
    llm: Text = ""


class DeclaredTool(Shape):
    identity: _Identity
    description: _Description = _Description()
    parameters: list[ToolParameter] = []


class _Strategy(Shape):
    identity: _Identity
    description: English = ""
    parameters: list[ToolParameter] = []
    output_schema: dict[str, Any] | None = None
    features: list[str] = []


class Declaration(NamedTuple):
    manifest: Manifest
    credentials: list[Credential]
    tools: list[tuple[str, DeclaredTool]]
    """Each with the name of its provider."""
    strategies: list[strategies.Manifest]

    @property
    def name(self) -> str:
        return f"{self.manifest.author}/{self.manifest.name}"


def read_declaration(package: Package) -> Declaration:
    """Raises ToolError."""
    declared = Declaration(_read(package, MANIFEST, Manifest), [], [], [])
    parts = declared.manifest.plugins
    for provider in (_read(package, path, _Provider) for path in [*parts.tools, *parts.agent_strategies]):
        name = provider.identity.name
        # There is no way to sign in here, so the operator gives the token that signing in would.
        declared.credentials.extend(provider.credentials_for_provider or provider.oauth_schema.credentials_schema)
        declared.tools.extend((name, _read(package, path, DeclaredTool)) for path in provider.tools)
        declared.strategies.extend(_strategy(declared, name, package, path) for path in provider.strategies)
    if not (declared.tools or declared.strategies):
        raise invalid("it has no tools and no agent strategies. Models need no plugin: give their provider's key")
    return declared


def _strategy(declared: Declaration, provider: str, package: Package, path: str) -> strategies.Manifest:
    strategy = _read(package, path, _Strategy)
    identity = {
        "name": strategy.identity.name,
        "author": declared.manifest.author,
        "label": {"en_US": strategy.identity.label},
        "provider": f"{declared.name}/{provider}",
        "plugin": declared.name,
    }
    manifest = strategy.model_dump(include={"output_schema", "features"}) | {
        "identity": identity,
        "description": {"en_US": strategy.description},
        "parameters": [one.for_strategy() for one in strategy.parameters],
    }
    try:
        return msgspec.convert(manifest, strategies.Manifest)
    except msgspec.ValidationError as error:
        raise invalid(f"in {path}, {error}") from None


def _read(package: Package, path: str, shape: type[S]) -> S:
    try:
        return shape.model_validate(yaml.load(package.read(path), _Loader))
    except yaml.YAMLError as error:
        raise invalid(f"{path} is not YAML ({' '.join(str(error).split())})") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise invalid(": ".join(filter(None, [path, ".".join(map(str, problem["loc"])), problem["msg"]]))) from None
