"""Which encoding a file or a command's output is in."""

import codecs
import io
from contextlib import suppress
from typing import NamedTuple

from iris_domain.documents import marked_encoding

_SAMPLE_BYTES = 16 * 1024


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
    """`None` for what is not text. chardet judges all that is neither marked nor plain UTF-8."""
    has_nuls = data.find(0, 0, _SAMPLE_BYTES) >= 0
    if data.isascii() and not has_nuls:
        return UTF_8
    mark, name = marked_encoding(data)
    if mark:
        # A file that was saved twice with a mark may have two.
        return Encoding(name, mark * (1 + data.startswith(mark * 2)))
    if not has_nuls:
        with suppress(UnicodeDecodeError):
            data.decode()
            return UTF_8
        # ASCII lines fit every encoding and would drown those that tell. Colour codes would pass for binary.
        data = b"".join(line for line in io.BytesIO(data) if not line.isascii()).replace(b"\x1b", b"")
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(data, encoding_era=era, max_bytes=_SAMPLE_BYTES, compat_names=False)["encoding"]
    if guess is None:
        return None
    return UTF_8 if guess == "ascii" else Encoding(codecs.lookup(guess).name)
