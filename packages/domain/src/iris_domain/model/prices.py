"""What is known of a model without asking it: its limits, and what its tokens cost."""

from datetime import UTC, datetime
from typing import NamedTuple, Self

from iris_domain.config.model import ModelPrices
from iris_domain.model.reply import Usage

Tiers = list[tuple[int, float]]
"""A request with more input tokens than a tier's start pays its rate on all. The first start is -1."""


class Tariff(NamedTuple):
    """Rates are in dollars for a million tokens."""

    input: Tiers
    output: Tiers
    cache_read: Tiers
    cache_write: Tiers
    request: float = 0
    since: str = ""
    """A date. This and the hours are in UTC and ISO 8601, and so compare as text."""
    hours: tuple[str, str] | None = None

    @classmethod
    def of(cls, prices: ModelPrices) -> Self:
        given = (prices.input, prices.output, prices.cache_read, prices.cache_write)
        rates = [[(-1, prices.input if rate is None else rate)] for rate in given]
        return cls(rates[0], rates[1], rates[2], rates[3])

    def applies(self, at: datetime) -> bool:
        day, _, time = at.astimezone(UTC).isoformat().partition("T")
        start, end = self.hours or ("", "~")
        return day >= self.since and (start <= time < end if start <= end else not end <= time < start)

    def cost(self, usage: Usage) -> float:
        plain = max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0)
        counts = (plain, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)
        rates = (
            next(rate for start, rate in reversed(tiers) if usage.input_tokens > start) for tiers in self[:4]
        )
        return round(
            sum(rate * count for rate, count in zip(rates, counts, strict=True)) / 1e6 + self.request, 12
        )


class ModelFacts(NamedTuple):
    window: int | None = None
    max_output_tokens: int | None = None
    tariffs: tuple[Tariff, ...] = ()
    """The last that applies holds, or else the first."""

    def cost(self, usage: Usage, at: datetime) -> float | None:
        for tariff in reversed(self.tariffs):
            if tariff is self.tariffs[0] or tariff.applies(at):
                return tariff.cost(usage)
        return None
