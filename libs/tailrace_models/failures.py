"""Reads a provider's errors, which come in many shapes, and not only with a status that says so."""

from __future__ import annotations

from typing import Any

from tailrace.chat import ModelError

_PASSING_NAMES = ("server_error", "overloaded_error", "rate_limit_exceeded")


def is_passing(status: object) -> bool:
    """Whether a call that got this HTTP status, or this code inside a reply, is worth making again."""
    text = str(status)
    return text in ("408", "429", *_PASSING_NAMES) or (len(text) == 3 and "500" <= text <= "599")


def reported(error: Any) -> ModelError:
    """For an error inside a reply with the status 200."""
    passing = isinstance(error, dict) and (is_passing(error.get("code")) or is_passing(error.get("type")))
    return ModelError(f"The model reported an error: {error_text(error)}", passing=passing)


def error_text(error: Any) -> str:
    """The message in a provider's error, wherever it nests it."""
    if isinstance(error, list) and error:
        return error_text(error[0])
    if isinstance(error, dict):
        for key in "error", "message", "detail", "msg":
            if error.get(key):
                return error_text(error[key])
    return str(error)[:2000]
