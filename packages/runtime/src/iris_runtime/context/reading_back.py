"""`context_read` and `context_search`, which reach what requests no longer carry."""

import heapq
import re
from bisect import bisect_left
from copy import copy
from typing import Self

from pydantic import Field

from iris_domain.config.fields import Count, PositiveCount, Section, Text
from iris_domain.errors import IrisToolError
from iris_domain.journal.window import reference
from iris_domain.messages import AssistantMessage, Message, TextBlock, ToolMessage
from iris_domain.ports.store import Store
from iris_domain.tools import Capability, ToolContext, ToolResult
from iris_domain.words import plain_letters, words_of
from iris_runtime.context.tokens import fitting_chars
from iris_runtime.journal.archive import read_messages
from iris_runtime.journal.reader import require_blob, with_images
from iris_runtime.tools.builtin import BuiltinSource, Given

# A page must not be so large that it is itself shortened on arrival.
PAGE_SHARE, MAX_PAGE_CHARS = 0.2, 40_000
MAX_MATCHES, SNIPPET_CHARS = 8, 160
_READ, _SEARCH = "context_read", "context_search"


def written_out(message: Message) -> str:
    calls = message.tool_calls if isinstance(message, AssistantMessage) else ()
    return "\n".join(filter(None, [message.text, *(f"{call.name}({call.arguments})" for call in calls)]))


def heading(index: int, message: Message) -> str:
    speaker = f"result of {message.tool_name}" if isinstance(message, ToolMessage) else message.role
    return f"{reference(index)}, {speaker}"


async def original_text(store: Store, message: Message) -> str:
    if isinstance(message, ToolMessage) and message.whole_result:
        feedback = [block.text for block in message.content[1:] if isinstance(block, TextBlock)]
        return "\n".join([(await require_blob(store, message.whole_result.digest)).decode(), *feedback])
    return written_out(message)


class _Reader(BuiltinSource[Given]):
    _store: Store

    def for_rerun(self, store: Store) -> Self:
        other = copy(self)
        other._store = store  # noqa: SLF001 - it is of this very class
        return other


class _Read(Section):
    """Read an earlier message or result in full, by its reference."""

    ref: Text = Field(description="Such as m12.")
    offset: Count = Field(default=0, description="Characters to skip.")
    limit: PositiveCount | None = Field(default=None, description="Characters to read.")


class ContextRead(_Reader[_Read]):
    def __init__(self, store: Store, free_tokens: int) -> None:
        super().__init__(_READ, _Read, capabilities=(Capability.READ,), group="context")
        self._store, self._page_tokens = store, max(int(free_tokens * PAGE_SHARE), 50)

    async def run(self, given: _Read, context: ToolContext) -> ToolResult:
        message = await self._find(given.ref, context.session_id)
        text = await original_text(self._store, message)
        if given.offset > len(text):
            raise IrisToolError(f"offset is past the end. {given.ref} has {len(text)} characters.")
        wanted = text[given.offset : given.offset + min(given.limit or MAX_PAGE_CHARS, MAX_PAGE_CHARS)]
        page = wanted[: fitting_chars(wanted, self._page_tokens)]
        if (end := given.offset + len(page)) < len(text):
            page += f"\n[{len(text) - end} more characters. Go on with offset={end}.]"
        images = (await with_images(self._store, message)).images if given.offset == 0 else []
        return ToolResult(text=page, images=tuple(image.data for image in images))

    async def _find(self, ref: str, session_id: str) -> Message:
        if number := re.fullmatch(r"m?([0-9]{1,12})", ref.strip()):
            async for _, message in read_messages(self._store, session_id, int(number[1])):
                return message
        raise IrisToolError(f"There is no message {ref[:50]!r}. {_SEARCH} gives references, such as m12.")


class _Search(Section):
    """Search all of this conversation, with what has been shortened or summarised."""

    query: Text = Field(max_length=500)


class ContextSearch(_Reader[_Search]):
    def __init__(self, store: Store) -> None:
        super().__init__(_SEARCH, _Search, capabilities=(Capability.READ,), group="context")
        self._store = store

    async def run(self, given: _Search, context: ToolContext) -> ToolResult:
        """The whole phrase counts most, then the length of the words found, then being recent."""
        terms = list(dict.fromkeys([plain_letters(given.query.strip()).lower(), *words_of(given.query)]))
        best: list[tuple[int, int, str]] = []
        count = 0
        async for index, message in read_messages(self._store, context.session_id):
            text = "" if _is_reading_back(message) else await original_text(self._store, message)
            lowered = plain_letters(text).lower()
            if found := [term for term in terms if term in lowered]:
                start = max(0, _place_in(text, lowered, max(found, key=len)) - SNIPPET_CHARS // 4)
                snippet = " ".join(text[start : start + SNIPPET_CHARS].split())
                entry = (
                    sum(map(len, found)),
                    index,
                    f"[{heading(index, message)}, offset {start}] {snippet}",
                )
                best, count = heapq.nlargest(MAX_MATCHES, [*best, entry]), count + 1
        lines = [line for *_, line in best]
        if count > len(best):
            lines.append(f"[{count - len(best)} more match less well.]")
        return ToolResult(text="\n".join(lines) or "Nothing matches.")


def _place_in(text: str, lowered: str, term: str) -> int:
    """Plain letters may be more or fewer than those that were written."""
    place = lowered.index(term)
    if len(lowered) == len(text):
        return place
    return bisect_left(range(len(text)), place, key=lambda end: len(plain_letters(text[:end]).lower()))


def _is_reading_back(message: Message) -> bool:
    """A search would otherwise find itself, and copies of what it is after."""
    if isinstance(message, AssistantMessage):
        return bool(message.tool_calls) and all(call.name in (_READ, _SEARCH) for call in message.tool_calls)
    return isinstance(message, ToolMessage) and message.tool_name in (_READ, _SEARCH)
