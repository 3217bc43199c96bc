"""The settings and their defaults. `docs/configuration.md` explains each."""

from __future__ import annotations

import json
import os
import re
import secrets
import sys
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    StringConstraints,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

MIB = 1024 * 1024

Url = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^https?://[^\s/]+")]
UserPath = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111  # Never raises.
Dollars = Annotated[Decimal, Field(ge=0)]


class SettingsError(Exception):
    """The settings cannot be used. The message names the setting."""


def _bucket_url(text: str) -> str:
    if not re.fullmatch(r"s3://[\w.-]+(/[^\s/?#]+)*", url := text.strip().rstrip("/")):
        raise ValueError("write it as s3://NAME or s3://NAME/PREFIX, and give the endpoint in AWS_ENDPOINT_URL")
    return url


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Limits(Section):
    steps: PositiveInt = 1_000_000
    run_seconds: PositiveFloat = 6 * 3600
    request_bytes: PositiveInt = 64 * MIB
    file_bytes: PositiveInt = 100 * MIB
    value_bytes: PositiveInt = 64 * MIB


class Quota(Section):
    concurrent_runs: PositiveInt | None = None
    runs_per_minute: PositiveInt | None = None
    tokens_per_run: PositiveInt | None = None
    cost_per_run: Dollars | None = None
    tokens_per_app: PositiveInt | None = None
    cost_per_app: Dollars | None = None
    period: Literal["day", "month"] = "day"
    when_passed: Literal["fail", "pause"] = "fail"


class FromEnvironment(Section):
    env: str


class AppSettings(Section):
    quota: Quota = Quota()
    tools: dict[str, str] = {}
    datasets: dict[str, str] = {}
    secrets: dict[str, SecretStr | FromEnvironment] = {}
    assets: dict[str, UserPath] = {}


class Provider(Section):
    base_url: Url | None = None
    api_key: SecretStr | None = None
    api_key_env: str | None = None
    headers: dict[str, SecretStr] = {}


class Model(Section):
    use: str | None = None
    parameters: dict[str, Any] = {}
    accepts: tuple[Literal["image", "document", "audio", "video"], ...] = ("image",)
    tool_calls: bool = True
    context_tokens: PositiveInt | None = None
    input_price: Dollars | None = None
    output_price: Dollars | None = None

    @model_validator(mode="after")
    def _prices_come_together(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, or neither")
        return self


class Sandbox(Section):
    seconds: PositiveFloat = 15
    memory_bytes: PositiveInt = 1024 * MIB
    processes: PositiveInt = 16
    unconfined: bool = False
    scratch_bytes: PositiveInt = 128 * MIB
    packages_dir: UserPath = Field(
        default=Path(f"~/.local/share/tailrace/packages/{sys.implementation.cache_tag}"), validate_default=True
    )


class Shell(Section):
    workspace_bytes: PositiveInt = 1024 * MIB
    keep_days: PositiveFloat = 30
    wait_seconds: NonNegativeFloat = 60
    jobs: PositiveInt = 16
    seconds: PositiveFloat = 3600
    memory_bytes: PositiveInt = 2048 * MIB
    processes: PositiveInt = 256
    output_bytes: PositiveInt = 16 * MIB
    redact: list[str] = []


class Agents(Section):
    strategies_dir: UserPath | None = None
    ask_seconds: PositiveFloat = 36 * 3600


class Http(Section):
    connect_seconds: PositiveFloat = 10
    read_seconds: PositiveFloat = 600
    write_seconds: PositiveFloat = 600


class Documents(Section):
    seconds: PositiveFloat = 120
    memory_bytes: PositiveInt = 2048 * MIB
    processes: PositiveInt = 4


class Audio(Section):
    transcription_model: str = "openai/whisper-1"
    speech_model: str = "openai/tts-1"
    voice: str = "alloy"


class Knowledge(Section):
    embedding_model: Annotated[str, StringConstraints(pattern=r"^[^/]+/.+")] | None = None
    embedding_batch: PositiveInt = 32
    models_dir: UserPath = Field(default=Path("~/.cache/tailrace/models"), validate_default=True)


class ToolSource(Section):
    """Its other fields are the config of its kind, which checks them."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["mcp", "openapi", "app"]
    file: UserPath | None = None


class Tools(Section):
    seconds: PositiveFloat = 600
    depth: PositiveInt = 5
    sources: dict[str, ToolSource] = {}


class Tls(Section):
    certificate: UserPath | None = None
    key: UserPath | None = None
    authority: UserPath | None = None
    name: str | None = None
    plaintext: bool = False

    @model_validator(mode="after")
    def _files_come_together(self) -> Self:
        if (self.certificate or self.key or self.authority) and not (self.certificate and self.key):
            raise ValueError("set both tls.certificate and tls.key")
        return self


class Plugins(Section):
    idle_seconds: PositiveFloat = 300
    processes: PositiveInt = 16
    environment: dict[str, str] = {}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TAILRACE_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True, protected_namespaces=()
    )

    data_dir: Path = Path(".tailrace")
    tools_dir: Path | None = None
    database_url: SecretStr | None = None
    nats_url: SecretStr | None = None
    engine_runs: PositiveInt = 5000
    bucket: Annotated[str, AfterValidator(_bucket_url)] | None = None
    shared_files: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    drain_seconds: NonNegativeFloat = 10
    keep_runs_days: PositiveFloat | None = None
    schedules: bool = True
    indexing: bool = True

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 8080
    grpc_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    health_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    metrics_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    tls: Tls = Tls()
    engine_address: str = "127.0.0.1:50051"
    sandbox_address: str = "127.0.0.1:50052"
    tools_address: str = "127.0.0.1:50053"
    agents_address: str = "127.0.0.1:50054"
    public_url: Url | None = None
    file_link_seconds: PositiveInt = 7 * 24 * 3600
    egress_allow: str = ""

    admin_token: SecretStr | None = None
    service_token: SecretStr | None = None
    metrics_token: SecretStr | None = None
    encryption_key: SecretStr | None = None

    model_base_url: Url | None = None
    model_api_key: SecretStr | None = None
    model_name: str | None = None
    model_retries: NonNegativeInt = 2
    model_connect_seconds: PositiveFloat = 10
    model_silence_seconds: PositiveFloat = 300
    model_reply_seconds: PositiveFloat = 3600
    providers: dict[str, Provider] = {}
    models: dict[str, Model] = {}

    limits: Limits = Limits()
    quota: Quota = Quota()
    apps: dict[str, AppSettings] = {}
    sandbox: Sandbox = Sandbox()
    shell: Shell = Shell()
    agents: Agents = Agents()
    http: Http = Http()
    documents: Documents = Documents()
    tools: Tools = Tools()
    audio: Audio = Audio()
    plugins: Plugins = Plugins()
    knowledge: Knowledge = Knowledge()

    def with_port(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    @property
    def url(self) -> str:
        return f"http://{self.with_port(self.port)}"

    def of_app(self, app_id: str, name: str) -> AppSettings | None:
        return self.apps.get(app_id) or self.apps.get(name)

    def secret(self, name: Literal["admin_token", "service_token", "metrics_token", "encryption_key"]) -> str:
        """The configured secret, or else the one in the data directory, which is generated on first use."""
        configured: SecretStr | None = getattr(self, name)
        if configured and (secret := configured.get_secret_value().strip()):
            return secret
        path = self.data_dir / name
        if not path.exists():
            _publish(path, secrets.token_urlsafe(32))
        content = path.read_bytes()
        if not (secret := content.decode(json.detect_encoding(content)).strip()):
            raise SettingsError(f"{path} is empty. Restore it, or delete it to have a new one generated.")
        return secret


def _publish(path: Path, text: str) -> None:
    """Create a private file whole or not at all. Of services that start together, the first wins."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        print(text, file=draft, flush=True)
        os.fsync(draft.fileno())
        path.hardlink_to(draft.name)
