"""Server-sent events, parsed as their bytes arrive."""

import codecs

from iris_wire.limits import MAX_EVENT_BYTES


class EventTooLargeError(ValueError):
    """An event outgrew the parser's bound before it ended."""


class SseParser:
    """Gives each event's data. Every protocol repeats an event's name there, so names are dropped."""

    def __init__(self, max_event_bytes: int = MAX_EVENT_BYTES) -> None:
        self._limit = max_event_bytes
        self._unfinished_line = bytearray()
        self._data: list[bytes] = []
        self._size = 0
        self._at_start = True
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[str]:
        """Return the events that this chunk completes."""
        if not chunk:
            return []
        # A CRLF can be split between two chunks.
        start = 1 if self._after_cr and chunk.startswith(b"\n") else 0
        self._after_cr = chunk.endswith(b"\r")
        # Splitting bytes, not text, leaves multi-byte characters whole and U+2028 alone.
        lines = chunk[start:].splitlines()
        rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
        events = self._read(lines) if lines else []
        self._unfinished_line += rest
        self._check(len(self._unfinished_line))
        return events

    def close(self) -> list[str]:
        """Return a last event that had no blank line after it. It may have been cut short."""
        return self._read([b"", b""])

    def _read(self, lines: list[bytes]) -> list[str]:
        lines[0] = bytes(self._unfinished_line + lines[0])
        self._unfinished_line.clear()
        if self._at_start:
            lines[0], self._at_start = lines[0].removeprefix(codecs.BOM_UTF8), False
        events = []
        for line in lines:
            if line.startswith(b"data:") or line == b"data":
                self._data.append(line[5:].removeprefix(b" "))
                self._size += len(line)
                self._check(0)
            elif not line and self._data:
                events.append(b"\n".join(self._data).decode(errors="replace"))
                self._data, self._size = [], 0
        return events

    def _check(self, more: int) -> None:
        if self._size + more > self._limit:
            raise EventTooLargeError(f"an event is larger than {self._limit} bytes")
