"""What a model costs and how much it can read: from the settings, else from the list that genai-prices ships."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from tailrace_models.presets import COMPATIBLE, PRESETS
from tailrace_settings.schema import Model

_MILLION = 1_000_000

# Takes the prompt's tokens, how many of those were cached, and the reply's. Gives the price of each side.
Pricer = Callable[[int, int, int], tuple[Decimal, Decimal]]


@dataclass(frozen=True)
class Tariff:
    price: Pricer | None = None
    context_tokens: int | None = None


def find_tariff(settings: Model, provider: str, model: str) -> Tariff:
    listed = _listed(provider, model)
    return Tariff(_stated_price(settings) or listed.price, settings.context_tokens or listed.context_tokens)


def _stated_price(settings: Model) -> Pricer | None:
    per_prompt, per_completion = settings.input_price, settings.output_price
    if per_prompt is None or per_completion is None:
        return None
    return lambda prompt, _, completion: (prompt * per_prompt / _MILLION, completion * per_completion / _MILLION)


def _listed(provider: str, model: str) -> Tariff:
    price_list = PRESETS.get(provider, COMPATIBLE).price_list
    if price_list is None:
        return Tariff()

    import genai_prices

    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=price_list)
    except LookupError:
        return Tariff()

    def price(prompt: int, cached: int, completion: int) -> tuple[Decimal, Decimal]:
        usage = genai_prices.Usage(input_tokens=prompt, cache_read_tokens=min(cached, prompt), output_tokens=completion)
        calculation = found.model.calc_price(usage, found.provider)
        return calculation.total_price - calculation.output_price, calculation.output_price

    return Tariff(price, found.model.context_window)
