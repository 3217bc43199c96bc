"""Pure: nothing here connects to anything."""

import pytest

from tailrace_models import ChatRequest, NotConfigured
from tailrace_models.body import build_body
from tailrace_models.routing import Router
from tailrace_settings import Settings

SHARED = {"model_base_url": "http://127.0.0.1:1/v1", "model_api_key": "shared"}


def route(provider, model="m", environment=None, **settings):
    return Router(Settings(**settings), environment or {}).route(provider, model)


def where(*arguments, **options):
    found = route(*arguments, **options)
    return found.endpoint.base_url, found.endpoint.api_key, found.model


@pytest.mark.parametrize(
    ("provider", "environment", "url"),
    [
        ("openai", {"OPENAI_API_KEY": "k\n"}, "https://api.openai.com/v1"),
        ("langgenius/openai/openai", {"OPENAI_API_KEY": "k"}, "https://api.openai.com/v1"),
        (
            "langgenius/gemini/google",
            {"GOOGLE_API_KEY": "k"},
            "https://generativelanguage.googleapis.com/v1beta/openai",
        ),
        ("anthropic", {"ANTHROPIC_API_KEY": "k"}, "https://api.anthropic.com/v1"),
        (
            "azure_openai",
            {"AZURE_OPENAI_API_KEY": "k", "AZURE_OPENAI_ENDPOINT": "https://a.test/"},
            "https://a.test/openai/v1",
        ),
    ],
)
def test_presets_read_their_usual_variables(provider, environment, url):
    assert where(provider, environment=environment) == (url, "k", "m")


@pytest.mark.parametrize("host", ["box", "box:11434", "http://box:11434/"])
def test_ollama_host_in_each_of_its_forms(host):
    assert where("ollama", environment={"OLLAMA_HOST": host}) == ("http://box:11434/v1", None, "m")


def test_the_shared_endpoint_beats_a_key_and_never_gets_it():
    assert where("openai", environment={"OPENAI_API_KEY": "k"}, model_name="small", **SHARED) == (
        *SHARED.values(),
        "small",
    )


def test_the_file_of_settings_beats_the_shared_endpoint():
    local = {"local": {"base_url": "http://127.0.0.1:2/v1"}}
    assert where("local", providers=local, **SHARED) == ("http://127.0.0.1:2/v1", None, "m")
    assert where("bedrock", providers=local, models={"bedrock/*": {"use": "local"}}, **SHARED)[2] == "m"
    mapped = where(
        "openai", environment={"DEEPSEEK_API_KEY": "d"}, models={"m": {"use": "deepseek/a/b"}}, model_name="x", **SHARED
    )
    assert mapped == ("https://api.deepseek.com/v1", "d", "a/b")


@pytest.mark.parametrize(
    ("provider", "settings", "fix"),
    [
        ("deepseek", {}, "Set DEEPSEEK_API_KEY, or set TAILRACE_MODEL_BASE_URL"),
        ("azure_openai", {}, "AZURE_OPENAI_API_KEY and AZURE_OPENAI_ENDPOINT"),
        ("openai_api_compatible", {}, r"\[providers.openai_api_compatible\] a base_url"),
        (
            "own",
            {"providers": {"own": {"base_url": "http://a.test", "api_key_env": "OWN_KEY"}}, **SHARED},
            "Set OWN_KEY",
        ),
    ],
)
def test_an_absent_provider_names_its_fix(provider, settings, fix):
    with pytest.raises(NotConfigured, match=fix):
        route(provider, **settings)


def body(found, schema=None, **parameters):
    return build_body(ChatRequest("", "", [{"role": "user", "content": "hi"}], parameters, schema=schema), found)


def test_parameters_are_put_in_each_providers_terms():
    parameters = {
        "temperature": 0,
        "top_k": 5,
        "max_new_tokens": 9,
        "stop": [],
        "model": "other",
        "response_format": "json_object",
    }
    strict = body(route("openai", environment={"OPENAI_API_KEY": "k"}), **parameters)
    assert strict.keys() - {"messages", "stream", "stream_options"} == {
        "model",
        "temperature",
        "max_completion_tokens",
        "response_format",
    }
    assert (strict["model"], strict["response_format"]) == ("m", {"type": "json_object"})
    lenient = body(
        route("openai", models={"*": {"parameters": {"temperature": "", "seed": 1}}}, **SHARED), **parameters
    )
    assert (lenient["top_k"], lenient["max_tokens"], lenient["seed"], "temperature" in lenient) == (5, 9, 1, False)


def test_a_schema_goes_in_the_prompt_only_where_the_provider_takes_none():
    schema = {"type": "object"}
    assert body(route("openai", **SHARED), schema)["response_format"]["json_schema"]["schema"] == schema
    told = body(route("deepseek", environment={"DEEPSEEK_API_KEY": "k"}), schema)
    assert "response_format" not in told
    assert '{"type": "object"}' in told["messages"][0]["content"]
