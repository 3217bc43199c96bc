"""What model calls consume."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from msgspec import Struct

_MILLION = 1_000_000


class Usage(Struct, frozen=True, omit_defaults=True):
    """Tokens, US dollars and seconds, of one model call or the sum of several."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_price: Decimal = Decimal(0)
    completion_price: Decimal = Decimal(0)
    latency: float = 0.0
    time_to_first_token: float = 0.0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def price(self) -> Decimal:
        return self.prompt_price + self.completion_price

    def __add__(self, later: Usage) -> Usage:
        return Usage(
            self.prompt_tokens + later.prompt_tokens,
            self.completion_tokens + later.completion_tokens,
            self.prompt_price + later.prompt_price,
            self.completion_price + later.completion_price,
            self.latency + later.latency,
            self.time_to_first_token or later.time_to_first_token,
        )

    def as_dify(self) -> dict[str, Any]:
        """The shape that Dify gives to both the `usage` variable of a node and the `usage` field of its API."""
        return {
            **_priced("prompt", self.prompt_tokens, self.prompt_price),
            **_priced("completion", self.completion_tokens, self.completion_price),
            "total_tokens": self.tokens,
            "total_price": plain(self.price),
            "currency": "USD",
            "latency": round(self.latency, 3),
            "time_to_first_token": round(self.time_to_first_token, 3),
            "time_to_generate": round(self.latency - self.time_to_first_token, 3),
        }


def plain(amount: Decimal) -> str:
    """An amount with no exponent and no trailing zeros."""
    return f"{amount.normalize():f}"


def _priced(side: str, tokens: int, price: Decimal) -> dict[str, Any]:
    return {
        f"{side}_tokens": tokens,
        f"{side}_unit_price": plain(round(price * _MILLION / tokens, 6)) if price and tokens else "0",
        f"{side}_price_unit": "0.000001" if price else "0",
        f"{side}_price": plain(price),
    }
