"""The built console in real Chromium. `make test-console` builds it and runs these, and `make test` leaves them out."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import FLAGS, Console

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visitor(browser, server):
    """Opens a browser that knows nothing yet. No page may throw, break its security policy or call another host."""
    opened = []

    def visitor(at=server, **options):
        opened.append(Console(browser, at, **options))
        return opened[-1]

    yield visitor
    for console in opened:
        console.page.context.close()
    assert [fault for console in opened for fault in console.faults] == []


@pytest.fixture
def console(visitor):
    return visitor().sign_in()
