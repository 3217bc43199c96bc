import itertools

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

from tests.support.backends import Postgres  # noqa: E402
from tests.support.model import Model  # noqa: E402
from tests.support.server import Server  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Keep every server's data in PostgreSQL, not SQLite.")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(scope="session")
def new_database(request):
    """Gives the URL of a new one, which for SQLite is empty."""
    return request.getfixturevalue("postgres").new_database if request.config.getoption("--postgres") else str


@pytest.fixture(scope="session")
def model_server():
    with Model() as model:
        yield model


@pytest.fixture
def model(model_server):
    model_server.script()
    return model_server


def local_only(model):
    return {"TAILRACE_MODEL_BASE_URL": model.base_url, "TAILRACE_EGRESS_ALLOW": "127.0.0.1"}


@pytest.fixture(scope="session")
def server(tmp_path_factory, model_server, new_database):
    """Shared, with default settings. A test that changes settings or kills processes uses `serve`."""
    server = Server(
        tmp_path_factory.mktemp("server"), local_only(model_server) | {"TAILRACE_DATABASE_URL": new_database()}
    )
    with server.running():
        yield server


@pytest.fixture
def serve(tmp_path, model, new_database):
    """Starts a server of the test's own, with a tailrace.toml and more environment variables."""
    servers, numbers = [], itertools.count()

    def serve(toml="", **environment):
        folder = tmp_path / f"server{next(numbers)}"
        folder.mkdir()
        (folder / "tailrace.toml").write_text(toml)
        servers.append(Server(folder, local_only(model) | {"TAILRACE_DATABASE_URL": new_database()} | environment))
        return servers[-1].start()

    yield serve
    for server in servers:
        server.stop()
