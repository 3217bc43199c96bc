"""Objects in S3-compatible storage. The standard AWS_ variables give the endpoint, the region and the credentials."""

from __future__ import annotations

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tailrace_files.backend import Stored
from tailrace_files.errors import StorageUnavailable

if TYPE_CHECKING:
    from obstore.store import ClientConfig

log = logging.getLogger(__name__)

_PATIENCE = timedelta(seconds=30)


class Bucket:
    def __init__(self, url: str) -> None:
        self._url = url
        # An endpoint is plain HTTP only if the operator wrote it so. A download takes as long as its reader does.
        options: ClientConfig = {"allow_http": True, "timeout": timedelta(days=1), "read_timeout": 2 * _PATIENCE}
        with self._reaching():
            if authorities := os.environ.get("AWS_CA_BUNDLE"):
                options["root_certificate"] = Path(authorities).read_bytes()
            self._store = S3Store.from_url(url, client_options=options, retry_config={"retry_timeout": _PATIENCE})

    async def write(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        # By way of the disk, so that an upload that its sender gives up leaves no parts in the bucket.
        with tempfile.NamedTemporaryFile(prefix="tailrace-") as draft:
            async for chunk in chunks:
                await asyncio.to_thread(draft.write, chunk)
            draft.flush()
            with self._reaching():
                await self._store.put_async(name, Path(draft.name), max_concurrency=4)

    @asynccontextmanager
    async def open(self, name: str, chunk_bytes: int) -> AsyncIterator[Stored]:
        with self._reaching(FileNotFoundError):
            found = await self._store.get_async(name)
            yield Stored(found.meta["size"], found.stream(chunk_bytes))

    async def names(self) -> set[str]:
        with self._reaching():
            listed = await self._store.list_with_delimiter_async()
        return {item["path"] for item in listed["objects"]}

    @contextmanager
    def _reaching(self, *expected: type[Exception]) -> Iterator[None]:
        try:
            yield
        except expected:
            raise
        except (BaseError, FileNotFoundError) as error:
            log.error("%s cannot be used: %s", self._url, str(error).partition("\n\nDebug source")[0])
            raise StorageUnavailable("The file storage (TAILRACE_BUCKET) cannot be used. The log says why.") from error
