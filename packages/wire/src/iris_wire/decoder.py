"""From the bytes of a successful HTTP answer to a reply."""

import codecs
import time

from iris_domain.model.reply import ModelReply
from iris_wire.failures import interrupted, invalid_reply
from iris_wire.fields import parse_object
from iris_wire.limits import MAX_EVENT_BYTES
from iris_wire.reader import ReplyReader
from iris_wire.sse import EventTooLargeError, SseParser

_LEADING = codecs.BOM_UTF8 + b" \t\r\n"
# An event stream opens with a comment or a field: data, event, id or retry.
_STREAM_OPENINGS = b":deir"


class BodyDecoder:
    """Tells a stream from plain JSON by its first byte: servers mislabel them, and ignore `stream`."""

    def __init__(self, reader: ReplyReader) -> None:
        self.reader = reader
        self._whole = bytearray()
        self._stream: SseParser | None = None

    def feed(self, chunk: bytes) -> None:
        if not self._stream and not self._whole:
            chunk = chunk.lstrip(_LEADING)
            if chunk and chunk[0] in _STREAM_OPENINGS:
                self._stream = SseParser()
        if not self._stream:
            self._whole += chunk
            if chunk and not chunk.isspace():
                self.reader.progressed_at = time.monotonic()
            if len(self._whole) > MAX_EVENT_BYTES:
                raise invalid_reply(self.reader.endpoint, f"it is larger than {MAX_EVENT_BYTES} bytes")
            return
        try:
            events = self._stream.feed(chunk)
        except EventTooLargeError as error:
            raise invalid_reply(self.reader.endpoint, str(error)) from None
        for data in events:
            self._read_event(data)

    def reply(self) -> ModelReply:
        """Call it once the body has ended."""
        if self._stream:
            for data in self._stream.close():
                if parse_object(data):
                    self._read_event(data)
        elif (body := parse_object(bytes(self._whole))) is not None:
            self.reader.read_whole(body)
        elif not self._whole or self._whole.startswith(b"{"):
            raise interrupted(self.reader.endpoint, "the body is not complete JSON")
        else:
            raise invalid_reply(self.reader.endpoint, self._whole.decode(errors="replace"))
        return self.reader.reply()

    def _read_event(self, data: str) -> None:
        if self.reader.closed or not data.strip():
            return
        if data.strip() == "[DONE]":
            self.reader.closed = True
        elif (event := parse_object(data)) is not None:
            self.reader.read_event(event)
        else:
            raise invalid_reply(self.reader.endpoint, data)
