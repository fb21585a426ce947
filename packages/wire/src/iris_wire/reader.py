"""What reading a reply has in common in every protocol."""

import time
from abc import ABC, abstractmethod

from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import ModelReply, ReasoningDelta, TextDelta, Usage
from iris_domain.ports.model import DeltaSink
from iris_wire import limits
from iris_wire.failures import invalid_reply
from iris_wire.fields import JsonObject, as_count, as_object

# Keeping a piece costs memory, however short it is.
_CHARS_A_PIECE = 32


class ReplyReader(ABC):
    """Builds one reply, from a stream's events or from a whole body. Raises `IrisModelError`."""

    def __init__(self, endpoint: ModelEndpoint, on_delta: DeltaSink | None, max_tokens: int | None) -> None:
        self.endpoint = endpoint
        self._max_tokens = max_tokens
        self._on_delta = on_delta
        self.closed = False
        """The stream's last event has come."""
        self.size = 0
        self.progressed_at = time.monotonic()
        """When content last came. Comments, pings and empty deltas are none."""

    @abstractmethod
    def read_event(self, event: JsonObject) -> None: ...

    @abstractmethod
    def read_whole(self, body: JsonObject) -> None: ...

    @property
    @abstractmethod
    def finished(self) -> bool:
        """The model has said why it stopped. Only its usage may still be missing."""

    @abstractmethod
    def reply(self) -> ModelReply:
        """The reply. One that is not `finished` is an error."""

    def _show(self, kind: type[TextDelta | ReasoningDelta], text: str) -> None:
        if text:
            self._count_content(len(text))
            if self._on_delta:
                self._on_delta(kind(text=text))

    def _count_content(self, chars: int) -> None:
        if chars:
            self.size += chars + _CHARS_A_PIECE
            self.progressed_at = time.monotonic()
            if self.size > limits.MAX_REPLY_CHARS:
                raise invalid_reply(self.endpoint, f"it is larger than {limits.MAX_REPLY_CHARS} characters")


def openai_usage(endpoint: ModelEndpoint, usage: JsonObject, given: str, written: str) -> Usage:
    """OpenAI's two protocols differ only in their words for input and output."""
    details = as_object(usage.get(f"{given}_tokens_details"))
    return Usage(
        input_tokens=as_count(usage.get(f"{given}_tokens")),
        output_tokens=as_count(usage.get(f"{written}_tokens")),
        cached_tokens=as_count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")),
        cache_write_tokens=as_count(
            details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
        ),
        cost_usd=_reported_cost(usage) if endpoint.vendor.reports_cost else None,
    )


def _reported_cost(usage: JsonObject) -> float | None:
    """With the user's own key for the provider, OpenRouter's `cost` is only its fee."""
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append(as_object(usage.get("cost_details")).get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < 1e9]
    return float(sum(amounts)) if len(amounts) == len(parts) else None
