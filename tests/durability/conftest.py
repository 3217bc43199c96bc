import threading

import pytest

from tests.support.web import Web


@pytest.fixture
def site():
    """Answers with the next status of `site.statuses`, or 200, and notes each request."""

    def respond(exchange):
        web.requests.append(exchange)
        web.open.wait(30)
        exchange.reply(web.statuses.pop(0) if web.statuses else 200, b"ok", content_type="text/plain")

    with Web(respond) as web:
        web.requests, web.statuses, web.open = [], [], threading.Event()
        web.open.set()
        yield web
        web.open.set()
