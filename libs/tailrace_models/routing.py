"""Decides where a call goes: by `tailrace.toml`, else to TAILRACE_MODEL_BASE_URL, else by the provider's variables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from tailrace_models.presets import COMPATIBLE, PRESETS, Preset, short_name
from tailrace_models.prices import Tariff, find_tariff
from tailrace_settings import Settings
from tailrace_settings.schema import Model, Provider


class NotConfigured(Exception):
    """No endpoint serves the model. The message is the fix."""


@dataclass(frozen=True)
class Endpoint:
    preset: Preset
    base_url: str | None
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Route:
    provider: str
    model: str
    endpoint: Endpoint
    settings: Model

    @cached_property
    def tariff(self) -> Tariff:
        return find_tariff(self.settings, self.provider, self.model)


class Router:
    def __init__(self, settings: Settings, environment: Mapping[str, str]) -> None:
        self._settings = settings
        self._environment = {name: value.strip() for name, value in environment.items() if value.strip()}
        self._providers = {short_name(name): provider for name, provider in settings.providers.items()}
        self._routes: dict[tuple[str, str, bool], Route] = {}

    def route(self, provider: str, model: str, chat: bool = True) -> Route:
        """What replaces every model, as TAILRACE_MODEL_NAME does, replaces only those that chat."""
        if (provider, model, chat) not in self._routes:
            self._routes[provider, model, chat] = self._find(short_name(provider), model, chat)
        return self._routes[provider, model, chat]

    def available(self) -> list[str]:
        """The providers that have an endpoint of their own."""
        return sorted(name for name in {*PRESETS, *self._providers} if self._own_endpoint(name))

    def _find(self, provider: str, model: str, chat: bool) -> Route:
        asked = self._model_settings(provider, model, chat)
        model = (chat and self._settings.model_name) or model
        if asked.use:
            target, _, target_model = asked.use.partition("/")
            provider, model = short_name(target), model if target_model in ("", "*") else target_model
        own, shared = self._own_endpoint(provider), self._shared_endpoint()
        if provider in self._providers:
            shared = None  # Its prompts go where the operator said, or nowhere.
        endpoint = (own or shared) if asked.use else (shared or own)
        if endpoint is None:
            raise NotConfigured(self._fix(provider))
        if endpoint.preset.litellm and not find_spec("litellm"):
            raise NotConfigured(
                f"{provider} has no OpenAI-compatible API. Install Tailrace with its 'providers' extra, "
                "or set TAILRACE_MODEL_BASE_URL."
            )
        # What the file's model says of itself wins over what its replacement does.
        stated: dict[str, Any] = asked.model_dump(exclude_unset=True)
        return Route(provider, model, endpoint, self._model_settings(provider, model, chat).model_copy(update=stated))

    def _model_settings(self, provider: str, model: str, chat: bool) -> Model:
        models = self._settings.models
        keys = f"{provider}/{model}", model, *((f"{provider}/*", "*") if chat else ())
        return next((models[key] for key in keys if key in models), Model())

    def _shared_endpoint(self) -> Endpoint | None:
        url, key = self._settings.model_base_url, self._settings.model_api_key
        if url is None:
            return None
        preset = next((preset for preset in PRESETS.values() if preset.url == url.rstrip("/")), COMPATIBLE)
        return Endpoint(preset, url, key.get_secret_value().strip() if key else None)

    def _own_endpoint(self, provider: str) -> Endpoint | None:
        preset, stated = PRESETS.get(provider, COMPATIBLE), self._providers.get(provider, Provider())
        variables = (stated.api_key_env,) if stated.api_key_env else preset.key_variables
        key = next((self._environment[name] for name in variables if name in self._environment), None)
        if preset.litellm:
            return Endpoint(preset, stated.base_url) if key or provider in self._providers else None
        if stated.api_key:
            key = stated.api_key.get_secret_value().strip()
        url = stated.base_url or self._url_from_environment(preset) or preset.url
        if url is None or (key is None and (stated.api_key_env or (preset.needs_key and not stated.base_url))):
            return None
        return Endpoint(preset, url, key, {name: value.get_secret_value() for name, value in stated.headers.items()})

    def _url_from_environment(self, preset: Preset) -> str | None:
        url = self._environment.get(preset.url_variable or "")
        if url is None:
            return None
        if "://" not in url and preset.port:
            url = f"http://{url}" if url.rpartition(":")[2].isdigit() else f"http://{url}:{preset.port}"
        url = url.rstrip("/")
        return url if urlsplit(url).path else url + preset.url_path

    def _fix(self, provider: str) -> str:
        preset, stated = PRESETS.get(provider, COMPATIBLE), self._providers.get(provider, Provider())
        if stated.api_key_env and stated.api_key_env not in self._environment:
            return f"Set {stated.api_key_env}, which [providers.{provider}] in tailrace.toml names."
        own = [*preset.key_variables[:1], *([preset.url_variable] if preset.url_variable and not preset.url else [])]
        first = f"Set {' and '.join(own)}" if own else f"Give [providers.{provider}] a base_url in tailrace.toml"
        return f"{first}, or set TAILRACE_MODEL_BASE_URL to any OpenAI-compatible endpoint."
