"""Encrypts credentials, and what is stored for apps that have secrets."""

from __future__ import annotations

import hashlib
import os
from functools import cached_property
from typing import TYPE_CHECKING

from grpc import StatusCode

from tailrace_rpc.refusals import Refusal

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

# No JSON or YAML begins with this byte. A nonce and the ciphertext follow it.
_SEALED = b"\x01"
_NONCE_BYTES = 12


class Vault:
    def __init__(self, key: str) -> None:
        self._key = hashlib.sha256(key.encode()).digest()

    def pack(self, plain: bytes, seal: bool) -> bytes:
        if not seal:
            return plain
        nonce = os.urandom(_NONCE_BYTES)
        return _SEALED + nonce + self._cipher.encrypt(nonce, plain, None)

    def unpack(self, stored: bytes) -> bytes:
        if not stored.startswith(_SEALED):
            return stored
        from cryptography.exceptions import InvalidTag

        try:
            return self._cipher.decrypt(stored[1 : 1 + _NONCE_BYTES], stored[1 + _NONCE_BYTES :], None)
        except InvalidTag:
            message = "The data was encrypted with another key. Restore encryption_key in the data directory."
            raise Refusal(StatusCode.FAILED_PRECONDITION, "app_unavailable", message) from None

    @cached_property
    def _cipher(self) -> AESGCMSIV:
        # One key seals every commit, so the mode is one that survives a repeated nonce.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

        return AESGCMSIV(self._key)
