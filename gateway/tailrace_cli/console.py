"""The link that signs the operator in to the console."""

from __future__ import annotations

import logging
import sys
import time

from tailrace_cli import remote
from tailrace_rpc import passes
from tailrace_settings import Settings, load_settings

log = logging.getLogger(__name__)

_MINUTES = 10
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def console(url: remote.Url = None, data_dir: remote.DataDir = None) -> None:
    """Print a link that signs you in to the console. It lasts ten minutes."""
    settings = load_settings(data_dir=data_dir)
    print(_link(settings, url or _url(settings)))


def announce(settings: Settings) -> None:
    """Only a person at a terminal gets the link, as logs are read by more people than may sign in."""
    url = _url(settings)
    if sys.stdout.isatty():
        print(f"\nOpen the console within {_MINUTES} minutes:\n\n  {_link(settings, url)}\n", flush=True)
    else:
        log.info("The console is at %s/console. `tailrace console --url %s` prints a link that signs you in", url, url)


def _url(settings: Settings) -> str:
    reachable = settings.model_copy(update={"host": _EVERYWHERE.get(settings.host, settings.host)})
    return (settings.public_url or reachable.url).rstrip("/")


def _link(settings: Settings, url: str) -> str:
    """The pass is in the fragment, which a browser sends to no server and puts in no referrer."""
    sign_in = passes.issue(remote.admin_token(settings), "sign-in", time.time() + _MINUTES * 60)
    return f"{url.rstrip('/')}/console/#{sign_in}"
