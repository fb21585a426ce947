"""Clears the one place in a SQLite file that `secure_delete` doesn't: the gap in the middle of a page.

When SQLite moves rows to another page, it leaves their old bytes between the page's list of cells and the
cells themselves. Deleting such a row later overwrites only its new place. No SQL but `VACUUM` reaches the
old one, and that rewrites the whole file. The layout is that of sqlite.org/fileformat2.html, where
the gap is "the unallocated region" and may hold anything.
"""

import re
from collections.abc import Iterable, Iterator
from struct import unpack_from
from typing import BinaryIO

# By a page's first byte: the interior pages of an index and of a table, and their leaves.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
# Windows refuses to read the page that holds SQLite's locks.
_LOCK_OFFSET = 2**30
_READ_BYTES = 2**18


class GapFinder:
    def __init__(self, page_size: int) -> None:
        self._size, self._zeros = page_size, memoryview(bytes(page_size))
        # Most gaps begin with offsets that the list of cells once had. They tell nothing.
        highest = re.escape(bytes([min(page_size // 256 - 1, 15)]))
        self._only_offsets = re.compile(b"(?:[\0-" + highest + b"].){0,512}+", re.DOTALL).match

    def used_gap(self, data: bytes, at: int) -> tuple[int, int] | None:
        """Where the gap of the page at `at` begins and ends, if it holds something."""
        if (kind := data[at]) not in _HEADER_BYTES:
            return None
        cells, end = unpack_from(">HH", data, at + 3)
        start, end = _HEADER_BYTES[kind] + 2 * cells, end or 65536
        if not start < end <= self._size or data.startswith(self._zeros[start:end], at + start):
            return None
        offsets = self._only_offsets(data, at + start, at + end)
        rest = offsets.end() if offsets else at + start
        return None if data.startswith(self._zeros[rest - at : end], rest) else (start, end)


class Gaps:
    """A database file's. Pages are counted from 1, and the first holds only the schema."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        header = self._read(0, 100)
        (size,) = unpack_from(">H", header, 16)
        self.page_size: int = 65536 if size == 1 else size
        self._used_gap = GapFinder(self.page_size).used_gap
        # With auto_vacuum, every so many pages are a map, which can begin as a tree's page does.
        self._map_every = (self.page_size - header[20]) // 5 + 1 if any(header[52:56]) else 0
        self._lock_page = _LOCK_OFFSET // self.page_size + 1

    def find(self) -> set[int]:
        """The pages whose gaps hold something. It only reads, so others may go on writing."""
        found, count, at_once = set[int](), self._page_count(), _READ_BYTES // self.page_size
        for first in range(1, count + 1, at_once):
            start = first + (first == self._lock_page)
            found.update(page for page, _, _ in self._used(start, first + at_once - start, count))
        return found

    def clear(self, pages: Iterable[int]) -> None:
        """Nobody else may write to the file meanwhile, and no cache of its pages may be used again."""
        count = self._page_count()
        for wanted in sorted({*pages} - {0, self._lock_page}):
            for page, start, end in self._used(wanted, 1, count):
                self._file.seek((page - 1) * self.page_size + start)
                self._file.write(bytes(end - start))

    def _used(self, first: int, pages: int, count: int) -> Iterator[tuple[int, int, int]]:
        size = self.page_size
        data = self._read((first - 1) * size, pages * size)
        # Any other page begins with a page's number, whose first byte is this at most.
        least = count >> 24
        for page, at in enumerate(range(0, len(data) - size + 1, size), first):
            if data[at] > least and (gap := self._used_gap(data, at)) and not self._is_map(page):
                yield page, *gap

    def _is_map(self, page: int) -> bool:
        # One that would fall on the locks' page comes after it.
        places = (page, page - 1) if page - 1 == self._lock_page else (page,)
        return bool(self._map_every) and any((place - 2) % self._map_every == 0 for place in places)

    def _page_count(self) -> int:
        return self._file.seek(0, 2) // self.page_size

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)
