"""Reading genai-prices for prices, and the table that LiteLLM ships for windows."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import genai_prices
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from iris_domain.model.prices import ModelFacts, Tariff, Tiers
from iris_domain.model.vendors import vendor_of


def read_facts(vendor: str, model: str, windows: Path) -> ModelFacts:
    priced, table = _priced(vendor_of(vendor).price_list or vendor, model), _table(windows)
    # A bare name there is one vendor's, and another may host that model with a smaller window.
    entries = (table.get(name, {}) for name in (f"{vendor}/{model}", model))
    entry: dict[str, Any] = next(
        (one for one in entries if one.get("litellm_provider", "").startswith(vendor)), {}
    )
    window, most = (int(entry.get(f"max_{side}_tokens") or 0) or None for side in ("input", "output"))
    if priced is None:
        return ModelFacts(window, most)
    return ModelFacts(window or priced.context_window, most, tuple(_tariffs(priced, model.endswith(":free"))))


@cache
def _table(file: Path) -> dict[str, Any]:
    """Of its megabytes, only what is needed stays in memory."""
    wanted = ("litellm_provider", "max_input_tokens", "max_output_tokens")
    entries = json.loads(file.read_bytes()) if file.exists() else {}
    return {name: {key: entry[key] for key in wanted if key in entry} for name, entry in entries.items()}


def _priced(provider: str, model: str) -> ModelInfo | None:
    try:
        return genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider).model
    except LookupError:
        return None


def _tariffs(model: ModelInfo, is_free: bool) -> Iterator[Tariff]:
    listed = (
        [(None, model.prices)]
        if isinstance(model.prices, ModelPrice)
        else [(one.constraint, one.prices) for one in model.prices]
    )
    for when, prices in listed:
        if prices.input_mtok is None and not is_free:
            continue
        plain, request = _tiers(prices.input_mtok), _tiers(prices.requests_kcount)[0][1] / 1000
        read, written = (
            plain if rate is None else _tiers(rate)
            for rate in (prices.cache_read_mtok, prices.cache_write_mtok)
        )
        since = when.start_date.isoformat() if isinstance(when, StartDateConstraint) else ""
        hours = (
            (f"{when.start_time:%H:%M:%S}", f"{when.end_time:%H:%M:%S}")
            if isinstance(when, TimeOfDateConstraint)
            else None
        )
        yield Tariff(plain, _tiers(prices.output_mtok), read, written, request, since, hours)


def _tiers(rate: Any) -> Tiers:
    if isinstance(rate, TieredPrices):
        return [(-1, float(rate.base)), *((tier.start, float(tier.price)) for tier in rate.tiers)]
    return [(-1, float(rate or 0))]
