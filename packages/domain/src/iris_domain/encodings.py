"""Which encoding a file or a command's output is in."""

import codecs
from typing import NamedTuple

from iris_domain.documents import marked_encoding

_HEAD_BYTES, _SAMPLE_BYTES = 4 * 1024, 64 * 1024
_CONTROLS = bytes([*range(0x07), *range(0x0E, 0x1B), *range(0x1C, 0x20)])


class Encoding(NamedTuple):
    name: str = "utf-8"
    mark: bytes = b""

    @property
    def is_wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    @property
    def is_guessed(self) -> bool:
        return not self.mark and self.name != "utf-8"

    @property
    def note(self) -> str:
        """For whoever reads the text, since a guess may be wrong."""
        return f"[Not UTF-8. Read as {self.name}.]" if self.is_guessed else ""

    @property
    def keeps_stray_bytes(self) -> str:
        """The error handler under which decoding and encoding again changes nothing."""
        return "surrogatepass" if self.is_wide else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.name, "replace")


UTF_8 = Encoding()


def encoding_of(data: bytes) -> Encoding | None:
    """`None` for what is not text. What is marked, or is UTF-8, needs no guess. chardet judges the rest."""
    head = data[:_HEAD_BYTES]
    if 0 not in head and data.isascii():
        return UTF_8
    mark, name = marked_encoding(head)
    if mark:
        # A file that was saved twice with a mark may have two.
        return Encoding(name, mark * (1 + head.startswith(mark * 2)))
    if 0 in head and len(head) - len(head.translate(None, _CONTROLS)) > max(1, len(head) // 20):
        # More than a stray NUL: binary, or UTF-16 with no mark.
        return _guess(head)
    if _is_utf8(data):
        return UTF_8
    # ASCII fits every encoding, so it would only drown the lines that tell. Colours would pass for binary.
    telling = b"".join(b"\n" + line for line in data.split(b"\n") if not line.isascii())
    return _guess(telling[:_SAMPLE_BYTES].translate(None, b"\0\x1b"))


def _is_utf8(data: bytes) -> bool:
    """Even with a few broken characters among many whole ones, as `cut` and `head -c` leave it."""
    if not (broken := (text := data.decode(errors="replace")).count("\ufffd")):
        return True
    return (broken - data.count("\ufffd".encode())) * 3 <= len(text) - len(text.encode("ascii", "ignore"))


def _guess(sample: bytes) -> Encoding | None:
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    name = chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)["encoding"]
    return Encoding(codecs.lookup(name).name) if name else None
