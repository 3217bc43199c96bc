"""What Python code can import besides the standard library. It cannot import the rest of what Tailrace uses."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

# Dify's sandbox has requests, httpx and jinja2. The others are what those import.
BUNDLED = (
    "requests", "urllib3", "certifi", "charset_normalizer", "idna",
    "httpx", "httpcore", "h11", "anyio", "typing_extensions",
    "jinja2", "markupsafe",
)  # fmt: skip


def importable(packages_dir: Path) -> list[str]:
    names = set(BUNDLED)
    with suppress(OSError):  # No package has been added.
        names.update(path.name.partition(".")[0] for path in packages_dir.iterdir())
    return sorted(filter(str.isidentifier, names))
