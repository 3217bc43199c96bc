import os
import sys
from pathlib import Path

import pytest

from tests.conftest import local_only
from tests.docs.reader import Assistant, Reader, install_commands
from tests.docs.stage import SETTINGS
from tests.support.mcp_web import McpWeb
from tests.support.server import ADMIN_TOKEN, Server


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A server of the manual's own, because its pages add tools and apps under plain names."""
    folder = tmp_path_factory.mktemp("manual")
    (folder / "tailrace.toml").write_text(SETTINGS)
    path = os.pathsep.join([str(install_commands(folder)), str(Path(sys.executable).parent), os.environ["PATH"]])
    with Assistant() as model, McpWeb() as notes:
        server = Server(folder, local_only(model) | {"PATH": path})
        try:
            server.start()
            (server.data_dir / "admin_token").write_text(ADMIN_TOKEN)
            yield server, model, notes
        finally:
            server.stop()


@pytest.fixture
def reader(shared, tmp_path):
    return Reader(tmp_path, *shared)
