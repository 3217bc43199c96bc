"""Links that let whoever holds one fetch one file, for a time."""

from __future__ import annotations

import hmac
import re
import time

from tailrace_settings import Settings


class Links:
    def __init__(self, settings: Settings) -> None:
        self._base = (settings.public_url or settings.url).rstrip("/")
        self._seconds = settings.file_link_seconds
        self._key = hmac.digest(settings.secret("encryption_key").encode(), b"file links", "sha256")

    def to(self, file_id: str) -> str:
        expires = str(int(time.time() + self._seconds))
        return f"{self._base}/files/{file_id}/file-preview?expires={expires}&sign={self._sign(file_id, expires)}"

    def renew(self, link: str) -> str:
        """A new link in place of one that was made here, expired or not. Any other stays as it is."""
        found = re.search(r"/files/([^/]+)/file-preview\?expires=(\d+)&sign=(\w+)$", link)
        return self.to(found[1]) if found and self._is_signed(*found.groups()) else link

    def is_valid(self, file_id: str, expires: str, signature: str) -> bool:
        return self._is_signed(file_id, expires, signature) and time.time() < int(expires)

    def _is_signed(self, file_id: str, expires: str, signature: str) -> bool:
        return hmac.compare_digest(signature.encode(), self._sign(file_id, expires).encode())

    def _sign(self, file_id: str, expires: str) -> str:
        return hmac.digest(self._key, f"{file_id}|{expires}".encode(), "sha256").hex()
