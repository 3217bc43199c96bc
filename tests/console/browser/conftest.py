"""The built console in real Chromium. `make test-console` builds it and runs these, and `make test` leaves them out."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import local_only
from tests.support.browser import FLAGS, Console
from tests.support.plugins import FOR_UV
from tests.support.server import Server

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    # The first is Chromium without its own windows and menus, and takes much less time.
    programs = [os.environ.get("CHROMIUM", ""), "chromium-headless-shell", "chromium", "chromium-browser"]
    program = next(filter(None, map(shutil.which, programs)), None)
    assert program, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="session")
def server(tmp_path_factory, model_server):
    """It can install plugins. These tests run one at a time, so one may also kill a service of it."""
    server = Server(tmp_path_factory.mktemp("server"), local_only(model_server) | FOR_UV)
    with server.running():
        yield server


@pytest.fixture(scope="session")
def tab(browser, server):
    return Console(browser, server).sign_in()


@pytest.fixture
def console(tab):
    """One tab serves all tests. No page may throw, break its security policy or call another host."""
    tab.faults.clear()
    yield tab
    tab.leave()
    assert tab.faults == []


@pytest.fixture
def visitor(browser, server):
    """Opens a browser that knows nothing yet."""
    opened = []

    def visitor(**options):
        opened.append(Console(browser, server, **options))
        return opened[-1]

    yield visitor
    for console in opened:
        console.page.context.close()
    assert [fault for console in opened for fault in console.faults] == []
