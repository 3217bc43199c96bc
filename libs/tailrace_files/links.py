"""Links that let whoever holds one fetch one file, for a time."""

from __future__ import annotations

import hmac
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

    def is_valid(self, file_id: str, expires: str, signature: str) -> bool:
        is_signed = hmac.compare_digest(signature.encode(), self._sign(file_id, expires).encode())
        return is_signed and time.time() < int(expires)

    def _sign(self, file_id: str, expires: str) -> str:
        return hmac.digest(self._key, f"{file_id}|{expires}".encode(), "sha256").hex()
