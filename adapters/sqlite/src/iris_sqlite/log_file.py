"""Reading the write-ahead log, as sqlite.org/fileformat2.html lays it out."""

from collections.abc import Iterator
from pathlib import Path
from struct import unpack_from
from typing import NamedTuple

_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_MAGIC = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_PAGE_SIZES = {2**power for power in range(9, 17)}
_READ_BYTES = 2**17


class Frame(NamedTuple):
    page: int
    ends_a_commit: bool
    salt: bytes
    """Each time the log begins again, it has a new one. Frames with an older one may stay in the file."""
    is_current: bool
    data: bytes


def frames_from_the_last(database: Path) -> Iterator[Frame]:
    with Path(f"{database}-wal").open("rb", buffering=0) as log:
        header = log.read(_LOG_HEADER_BYTES)
        # For SQLite too, a log with a bad header is empty. A power cut can leave one.
        if header[:4] not in _MAGIC or (page_size := int.from_bytes(header[8:12])) not in _PAGE_SIZES:
            return
        size = _FRAME_HEADER_BYTES + page_size
        at_once, current = _READ_BYTES // size, header[16:24]
        for end in range((log.seek(0, 2) - _LOG_HEADER_BYTES) // size, 0, -at_once):
            count = min(at_once, end)
            log.seek(_LOG_HEADER_BYTES + (end - count) * size)
            data = log.read(count * size)
            for at in reversed(range(0, len(data) - size + 1, size)):
                page, pages, salt = unpack_from(">II8s", data, at)
                yield Frame(
                    page, pages > 0, salt, salt == current, data[at + _FRAME_HEADER_BYTES : at + size]
                )
