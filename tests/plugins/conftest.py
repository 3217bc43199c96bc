import pytest

from tests.conftest import local_only
from tests.support.plugins import FOR_UV, NAME, files, packed
from tests.support.server import Server


@pytest.fixture(scope="session")
def host(tmp_path_factory, model_server, new_database):
    """A server with the plugin installed, which is thus built once."""
    limits = {"TAILRACE_LIMITS__VALUE_BYTES": 1_000_000, "TAILRACE_LIMITS__FILE_BYTES": 100_000}
    settings = {"TAILRACE_TOOLS__DEPTH": 2, "TAILRACE_PLUGINS__ENVIRONMENT": '{"GIVEN": "1"}', **limits}
    settings["TAILRACE_DATABASE_URL"] = new_database()
    server = Server(tmp_path_factory.mktemp("plugins"), local_only(model_server) | FOR_UV | settings)
    with server.running():
        installed = server.admin("POST", "/plugins", packed(files()), timeout=120)
        assert installed.status_code == 201, installed.text
        assert server.put_source(NAME, "plugin", credentials={"key": "good-key"}).status_code == 200
        yield server
