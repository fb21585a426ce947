"""A stream of any size or kind, kept as a bounded text."""

import codecs
import re
from typing import NamedTuple

from iris_domain.cleaning import Cleaner
from iris_domain.encodings import UTF_8, Encoding, encoding_of

# Both streams together stay under the size at which a result is cut to its beginning.
HEAD_BYTES, TAIL_BYTES = 8_000, 16_000
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")
_NOT_ASCII, _REST_OF_A_CHARACTER = bytes(range(0x80, 0x100)), bytes(range(0x80, 0xC0))
# In GBK and its like, any of these may be the second half of a character.
_PERHAPS_A_HALF = bytes(range(0x30, 0x100))


class Output(NamedTuple):
    text: str
    note: str = ""


class CappedOutput:
    def __init__(self, head_bytes: int = HEAD_BYTES) -> None:
        self._head_bytes = head_bytes
        self._head, self._tail, self._size = b"", b"", 0

    def add(self, data: bytes) -> None:
        room = self._head_bytes - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[max(room, len(data) - TAIL_BYTES) :])[-TAIL_BYTES:]
        self._size += len(data)

    def read(self, cleaner: Cleaner) -> Output:
        is_cut = self._size > len(self._head) + len(self._tail)
        kept = self._whole_characters() if is_cut else self._head + self._tail
        # Names with NULs between them are no text file, but can be shown.
        encoding = encoding_of(kept) or UTF_8
        text = self._ends(encoding, cleaner) if is_cut else cleaner.text(encoding.decode(kept))
        if len(_NOT_TEXT.findall(text)) > max(len(text) // 4, 100):
            return Output(f"[{self._size:,} bytes that are not text. Pipe them through od to see them.]")
        return Output(text.replace("\0", "\\0"), encoding.note)

    def _whole_characters(self) -> bytes:
        return (self._head.rstrip(_NOT_ASCII) or self._head) + self._tail.lstrip(_PERHAPS_A_HALF)

    def _ends(self, encoding: Encoding, cleaner: Cleaner) -> str:
        """Neither a character nor a secret is left in half at the cut."""
        if encoding.is_wide:
            tail = self._tail[(len(self._tail) - self._size) % 4 :]
        else:
            tail = self._tail.lstrip(_REST_OF_A_CHARACTER if encoding.name == "utf-8" else _PERHAPS_A_HALF)
        decoder = codecs.getincrementaldecoder(encoding.name)("replace")
        head, _ = cleaner.split_stream(decoder.decode(self._head.removeprefix(encoding.mark)))
        left_out = self._size - len(self._head) - len(tail)
        return f"{head}\n[{left_out:,} bytes left out]\n{cleaner.after_cut(encoding.decode(tail))}"
