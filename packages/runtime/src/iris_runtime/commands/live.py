"""A command's output while it runs: masked as it arrives, and bounded however much there is."""

import asyncio
import codecs
from collections.abc import Callable

from iris_domain.cleaning import Cleaner
from iris_domain.command_output import CommandOutput
from iris_domain.ports.commands import OutputStream

SHOW_EVERY_SECONDS = 0.1
# Hosts keep what they are given until the call ends, so a flood soon becomes a trickle.
PIECE_CHARS, FLOOD_CHARS, TRICKLE_CHARS = 16_000, 500_000, 400
_STREAMS: tuple[OutputStream, ...] = ("stdout", "stderr")


class MaskedStream:
    """Holds back an end that may be half of a character or of a secret."""

    def __init__(self, cleaner: Cleaner) -> None:
        self._cleaner, self._held = cleaner, ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> str:
        text, self._held = self._cleaner.split_stream(self._held + self._decoder.decode(data))
        return text

    def finish(self) -> str:
        held, self._held = self._held, ""
        return self._cleaner.text(held + self._decoder.decode(b"", final=True))


class Unread:
    """The end of what has been added since it was last taken."""

    def __init__(self, most_chars: int) -> None:
        self.most_chars = most_chars
        self._text, self._size = "", 0

    def add(self, text: str) -> None:
        self._text = (self._text + text[-self.most_chars :])[-self.most_chars :]
        self._size += len(text)

    def take(self) -> tuple[str, int]:
        """With the number of characters that were dropped before it."""
        text, size, self._text, self._size = self._text, self._size, "", 0
        return text, size - len(text)


class LiveOutput:
    def __init__(
        self, show: Callable[[CommandOutput], None], call_id: str, tool_name: str, cleaner: Cleaner
    ) -> None:
        self._show, self._call_id, self._tool_name = show, call_id, tool_name
        self._masked = {name: MaskedStream(cleaner) for name in _STREAMS}
        self._unread = {name: Unread(PIECE_CHARS) for name in _STREAMS}
        self._shown_chars = 0
        self._next: asyncio.TimerHandle | None = None

    def add(self, stream: OutputStream, data: bytes) -> None:
        self._unread[stream].add(self._masked[stream].add(data))
        self._next = self._next or asyncio.get_running_loop().call_later(SHOW_EVERY_SECONDS, self._flush)

    def close(self) -> None:
        if self._next:
            self._next.cancel()
        for name, masked in self._masked.items():
            self._unread[name].add(masked.finish())
        self._flush()

    def _flush(self) -> None:
        self._next = None
        for name, unread in self._unread.items():
            text, skipped = unread.take()
            self._shown_chars += len(text)
            if self._shown_chars > FLOOD_CHARS:
                unread.most_chars = TRICKLE_CHARS
            if text:
                self._show(
                    CommandOutput(
                        call_id=self._call_id,
                        tool_name=self._tool_name,
                        stream=name,
                        text=text,
                        skipped_chars=skipped,
                    )
                )
