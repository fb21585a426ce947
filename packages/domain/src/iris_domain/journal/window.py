"""The part of a history that requests carry. Old requests are rebuilt with this code, so it can't change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from iris_domain.messages import AssistantMessage, Message, ToolMessage, UserMessage, text_content
from iris_domain.values import Frozen


def reference(index: int) -> str:
    """Names a message by its place in the history, which is the same in a fork."""
    return f"m{index}"


class Shortening(Frozen):
    """Each result before this index is cut to `chars`."""

    before: int
    chars: int


class Window(Frozen):
    start: int = 0
    """A summary stands for the messages before this one."""
    pinned: tuple[int, ...] = ()
    """Messages before `start` that stay word for word."""
    shortenings: tuple[Shortening, ...] = ()
    """Both of their fields rise from one to the next."""
    images_from: int | None = None
    """A user's messages before this index go without their images, which the provider has refused."""
    reasoning_from: int | None = None
    """Replies before this index go without their reasoning, which the provider has refused."""
    alternates: bool | None = None
    """The provider has refused a user's message after anything but a reply."""

    def shortened(self, before: int, chars: int) -> Self:
        if before <= self.start or any(s.before >= before and s.chars <= chars for s in self.shortenings):
            return self
        kept = [s for s in self.shortenings if s.before > before or s.chars < chars]
        shortenings = sorted([*kept, Shortening(before=before, chars=chars)], key=lambda s: s.before)
        return self.model_copy(update={"shortenings": tuple(shortenings)})

    def moved(self, start: int, pinned: Sequence[int]) -> Self:
        shortenings = tuple(s for s in self.shortenings if s.before > start)
        return self.model_copy(update={"start": start, "pinned": tuple(pinned), "shortenings": shortenings})

    def show(self, messages: Sequence[Message]) -> list[Message]:
        """The messages from `start` on, as the model sees them."""
        shown, done = list(messages), 0
        for shortening in self.shortenings:
            upto = min(shortening.before - self.start, len(shown))
            for at in range(done, upto):
                if isinstance(result := shown[at], ToolMessage):
                    shown[at] = result.derived(_Preview(self.start + at, shortening.chars)) or result
            done = upto
        for at, message in enumerate(shown[: max((self.images_from or 0) - self.start, 0)]):
            if isinstance(message, UserMessage) and message.images:
                shown[at] = message.derived(_without_images)
        for at, message in enumerate(shown[: max((self.reasoning_from or 0) - self.start, 0)]):
            if isinstance(message, AssistantMessage) and message.provider_state:
                shown[at] = message.derived(without_reasoning)
        return shown


def without_reasoning(message: Message) -> Message:
    return message.model_copy(update={"provider_state": None})


def _without_images(message: UserMessage) -> UserMessage:
    return UserMessage(content=text_content(f"{message.text}\n[Its images are left out.]".lstrip()))


@dataclass(frozen=True, slots=True)
class _Preview:
    place: int
    chars: int

    def __call__(self, result: ToolMessage) -> ToolMessage | None:
        whole = result.text
        what = "Its images are left out" if result.images else "Shortened"
        text = f'{whole[: self.chars]}\n[{what}. context_read(ref="{reference(self.place)}") has it all.]'
        if len(text) >= len(whole) and not result.images:
            return None
        return result.model_copy(update={"content": text_content(text)})
