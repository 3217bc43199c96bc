"""Passes: signed tokens that serve one purpose, and expire. Any process that has the secret can check one."""

from __future__ import annotations

import hmac
import time
from typing import Literal

Purpose = Literal["sign-in", "session", "form"]


def issue(secret: str, purpose: Purpose, expires_at: float, subject: str = "operator") -> str:
    claim = f"{purpose}.{int(expires_at)}.{subject}"
    return f"{claim}.{_signature(secret, claim)}"


def subject_of(token: str, secret: str, purpose: Purpose) -> str | None:
    """None unless the token is a pass for this purpose that still holds."""
    claim, _, signature = token.rpartition(".")
    if not claim.startswith(f"{purpose}.") or not hmac.compare_digest(
        signature.encode(), _signature(secret, claim).encode()
    ):
        return None
    _, expires_at, subject = claim.split(".", 2)
    return subject if time.time() < int(expires_at) else None


def stands_for(token: str, secret: str) -> bool:
    """The token is the secret itself, or a session that was signed with it."""
    return hmac.compare_digest(token.encode(), secret.encode()) or subject_of(token, secret, "session") is not None


def _signature(secret: str, claim: str) -> str:
    return hmac.digest(secret.encode(), claim.encode(), "sha256")[:16].hex()
