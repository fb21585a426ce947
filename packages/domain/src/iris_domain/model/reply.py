"""What a model's adapter gives back."""

from enum import StrEnum
from typing import Literal

from iris_domain.messages import ProviderState
from iris_domain.values import Frozen


class Usage(Frozen):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its prompt cache."""
    cache_write_tokens: int = 0
    """The part of `input_tokens` that it wrote there."""
    cost_usd: float | None = None
    """An estimate, fixed when it was recorded. `None` if the price of any of these tokens is unknown."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        if self is NO_USAGE:
            return other
        return self._combined(other, 1)

    def __sub__(self, other: "Usage") -> "Usage":
        return self._combined(other, -1)

    def _combined(self, other: "Usage", sign: int) -> "Usage":
        ours, theirs = self.cost_usd, other.cost_usd
        # Without tokens, no cost is nothing to add, and not an unknown.
        is_unknown = (ours is None and (self.total_tokens or theirs is None)) or (
            theirs is None and other.total_tokens
        )
        return Usage(
            input_tokens=self.input_tokens + sign * other.input_tokens,
            output_tokens=self.output_tokens + sign * other.output_tokens,
            cached_tokens=self.cached_tokens + sign * other.cached_tokens,
            cache_write_tokens=self.cache_write_tokens + sign * other.cache_write_tokens,
            cost_usd=None if is_unknown else round((ours or 0) + sign * (theirs or 0), 12),
        )


NO_USAGE = Usage()


class FinishReason(StrEnum):
    STOP = "stop"
    """The model ended by itself, with an answer or with calls."""
    LENGTH = "length"
    CONTENT_FILTER = "content_filter"


class ProposedCall(Frozen):
    """A call as the provider sent it. Its id may be empty or repeated, and its JSON invalid."""

    id: str = ""
    name: str
    arguments: str = "{}"


class ModelReply(Frozen):
    text: str = ""
    tool_calls: tuple[ProposedCall, ...] = ()
    finish_reason: FinishReason = FinishReason.STOP
    usage: Usage | None = None
    provider_state: ProviderState | None = None


class _Progress(Frozen):
    subagent_run_id: str | None = None
    """Iris sets it on what a subagent streams."""


class TextDelta(_Progress):
    kind: Literal["text.delta"] = "text.delta"
    text: str


class ReasoningDelta(_Progress):
    kind: Literal["reasoning.delta"] = "reasoning.delta"
    text: str


Delta = TextDelta | ReasoningDelta


class ModelRetrying(_Progress):
    """Streamed when an attempt fails and another follows. That attempt's deltas are void."""

    kind: Literal["model.retrying"] = "model.retrying"
    attempt: int
    cause: str
    delay_seconds: float
