import os

import pytest

from tailrace_settings import SettingsError, load_settings


@pytest.fixture
def load(monkeypatch, tmp_path):
    def load(file=b"", **variables):
        (path := tmp_path / "tailrace.toml").write_bytes(file)
        named = {f"TAILRACE_{name}": value for name, value in (variables | {"CONFIG": str(path)}).items()}
        monkeypatch.setattr(os, "environ", named)
        return load_settings()

    return load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_reads_the_same_however_it_was_saved(load, encoding):
    assert load('port = 9\r\nmodel_name = "茶"\r\n'.encode(encoding)).model_name == "茶"


def test_a_file_in_a_code_page_is_refused_with_the_fix(load):
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        load('model_name = "thé"'.encode("cp1252"))


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("ADMIN_TOKN", "ADMIN_TOKEN"),
        ("DATABASE_URI", "DATABASE_URL"),
        ("LIMITS_STEPS", "LIMITS__STEPS"),
        ("LIMITS__STEP", "no such setting"),
        ("QOUTA__TOKENS_PER_RUN", "TAILRACE_QUOTA"),
    ],
)
def test_a_misspelt_variable_is_an_error(load, name, meant):
    with pytest.raises(SettingsError, match=meant):
        load(**{name: "5"})


def test_the_variables_of_others_are_left_alone(load):
    links = {"PORT": "tcp://10.0.0.1:80", "GRPC_PORT": "tcp://10.0.0.2:1", "SERVICE_HOST": "10.0.0.1"}
    links |= {"PORT_80_TCP_PORT": "80", "SERVICE_PORT_HTTP": "80", "TOOLS_PORT": "tcp://10.0.0.3:1"}
    own = {"URL": "x", "API_KEY": "x", "VERSION": "1", "MODEL_KEY": "x"}
    settings = load(b'[providers.mine]\napi_key_env = "TAILRACE_MODEL_KEY"', **links, **own)
    assert (settings.port, settings.grpc_port) == (8080, None)


def test_a_secret_is_never_blank_as_anyone_could_sign_with_that(load, tmp_path):
    settings = load(DATA_DIR=str(tmp_path), ADMIN_TOKEN=" \r")
    assert len(settings.secret("admin_token")) > 32
    (tmp_path / "admin_token").write_text("mine\r\n", "utf-16")
    assert settings.secret("admin_token") == "mine"
    (tmp_path / "admin_token").write_text("\n")
    with pytest.raises(SettingsError, match="admin_token is empty"):
        settings.secret("admin_token")
