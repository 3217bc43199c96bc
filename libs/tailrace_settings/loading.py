"""Reads the settings: arguments win over variables, and variables over the file."""

from __future__ import annotations

import json
import os
import tomllib
from pathlib import Path
from typing import Any

import pydantic_settings
from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, InitSettingsSource, PydanticBaseSettingsSource

from tailrace_settings.schema import Settings, SettingsError
from tailrace_settings.variables import is_service_link, misspellings

DEFAULT_FILE = Path("tailrace.toml")


def load_settings(**arguments: Any) -> Settings:
    from_file = _read_file()

    class Sourced(Settings):
        @classmethod
        def settings_customise_sources(  # type: ignore[override]
            cls, settings_cls: type[BaseSettings], **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            variables = EnvSettingsSource(settings_cls)
            variables.env_vars = dict(one for one in variables.env_vars.items() if not is_service_link(*one))
            return sources["init_settings"], variables, InitSettingsSource(settings_cls, from_file)

    try:
        settings = Sourced(**{name: value for name, value in arguments.items() if value is not None})
    except ValidationError as error:
        raise SettingsError("\n".join(_describe(item["loc"], item["msg"]) for item in error.errors())) from None
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f"A TAILRACE_ variable is malformed: {error}") from None
    if misspelt := "\n".join(misspellings(os.environ, settings)):
        raise SettingsError(misspelt)
    return settings


def _read_file() -> dict[str, Any]:
    named = os.environ.get("TAILRACE_CONFIG")
    path = Path(named or DEFAULT_FILE)
    if not named and not path.exists():
        return {}
    try:
        content = path.read_bytes()
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"{path}: {error}") from None


def _describe(location: tuple[int | str, ...], message: str) -> str:
    names = list(map(str, location))
    message = message.replace("Extra inputs are not permitted", "there is no such setting")
    if message.startswith("String should match pattern"):
        message = "must be a URL that starts with http:// or https://"
    return f"Setting {'.'.join(names)} (TAILRACE_{'__'.join(names).upper()}): {message}"
