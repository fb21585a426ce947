"""Token estimates that need no tokenizer, and their correction by what the provider reports."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from iris_domain.messages import AssistantMessage, Message, ToolMessage
from iris_domain.tools import ToolSpec
from iris_domain.values import canonical_bytes, derive_all

_FRAMING_TOKENS = 4
_PIXELS_PER_TOKEN, _MAX_IMAGE_TOKENS = 750, 2500
_MAX_GROWTH_RATIO = 3.0
_PREAMBLE_TOKENS = 1000


def estimate_text(text: str) -> int:
    """A token for four ASCII characters, and for each other character, which is fair to Chinese."""
    plain = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return (plain + 3) // 4 + len(text) - plain


def estimate_message(message: Message) -> int:
    tokens = _FRAMING_TOKENS + estimate_text(message.text)
    for image in message.images:
        tokens += min(85 + image.width * image.height // _PIXELS_PER_TOKEN, _MAX_IMAGE_TOKENS)
    for call in message.tool_calls if isinstance(message, AssistantMessage) else ():
        tokens += _FRAMING_TOKENS + estimate_text(call.wire_id + call.name + call.arguments)
    return tokens + (estimate_text(message.wire_id) if isinstance(message, ToolMessage) else 0)


def estimate_messages(messages: Iterable[Message]) -> int:
    return sum(derive_all(messages, estimate_message))


def image_bytes_in(message: Message) -> int:
    """As base64."""
    return sum(len(image.data) for image in message.images) * 4 // 3


def estimate_tool(tool: ToolSpec) -> int:
    return estimate_text(canonical_bytes(tool.spec).decode())


def fitting_chars(text: str, tokens: int) -> int:
    """How much of the start of `text` is at most that many tokens."""
    low, high = 0, min(len(text), max(tokens, 0) * 4)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if estimate_text(text[:middle]) <= tokens else (low, middle - 1)
    return low


def at_most(text: str, tokens: int) -> str:
    """Both ends are kept: the first has the aims, and the last has where things stand."""
    if estimate_text(text) <= tokens:
        return text
    half = max(tokens // 2 - 2, 1)
    return f"{text[: fitting_chars(text, half)]} […] {text[len(text) - fitting_chars(text[::-1], half) :]}"


class Correction(NamedTuple):
    """From estimates to the provider's tokens, through the last request for which both are known."""

    estimated: int = 1
    reported: int = 1

    @classmethod
    def of(cls, measured: tuple[int, int] | None) -> Self:
        """Far too few leaves out what was cached, and far too many counts the provider's own searches."""
        estimated, reported = measured or (0, 0)
        is_credible = 0 < estimated / 2 <= reported <= estimated * 4 + _PREAMBLE_TOKENS
        return cls(estimated, reported) if is_credible else cls()

    def tokens(self, estimate: int) -> int:
        if estimate <= self.estimated:
            return estimate * self.reported // self.estimated
        return self.reported + int((estimate - self.estimated) * self._growth)

    def estimate(self, tokens: float) -> int:
        """The largest estimate that is within so many tokens."""
        if tokens <= self.reported:
            return int(tokens * self.estimated / self.reported)
        return self.estimated + int((tokens - self.reported) / self._growth)

    @property
    def _growth(self) -> float:
        """New text may be denser than the old, so it is never discounted.

        In a small request, most of a difference is the provider's own preamble, which doesn't grow.
        """
        return min(
            max((self.reported + _PREAMBLE_TOKENS) / (self.estimated + _PREAMBLE_TOKENS), 1.0),
            _MAX_GROWTH_RATIO,
        )
