"""The lines of one file that match a regular expression."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import regex

from iris_domain.cleaning import Cleaner
from iris_domain.encodings import encoding_of
from iris_domain.errors import IrisToolError
from iris_files.sieves import sieve_for
from iris_files.text_files import detect_encoding, open_text
from iris_files.walking import time_left

_SHOWN_CHARS = 300
_BLOCK_SIZE = 256 * 1024
_LINE_CHARS = 4 * 1024 * 1024
_OVERLAP_CHARS = 1024 * 1024
# The regex library unrolls counted repeats as it compiles, with no time limit.
_MAX_REPEATS = 100_000
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Line(NamedTuple):
    number: int
    text: str
    is_match: bool


class Matcher:
    """It sees only masked text, or what it finds would tell of a secret."""

    def __init__(self, pattern: str, cleaner: Cleaner, deadline: float, *, ignore_case: bool) -> None:
        self._pattern = _compiled(pattern, regex.IGNORECASE if ignore_case else 0)
        self._sieve = sieve_for(pattern, ignore_case=ignore_case)
        self._cleaner, self._deadline = cleaner, deadline

    def may_match(self, path: str) -> bool:
        """Most files end here, so it makes no file object."""
        time_left(self._deadline)
        try:
            descriptor = os.open(path, _READING)
            try:
                data = os.read(descriptor, _BLOCK_SIZE)
            finally:
                os.close(descriptor)
        except OSError:
            return False
        goes_on = len(data) == _BLOCK_SIZE
        if goes_on and 0 not in data:
            return True
        if (encoding := encoding_of(data)) is None:
            return False
        text = encoding.decode(data)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return goes_on or self._sieve(self._cleaner.text(text) if self._cleaner.spans(text) else text)

    def groups(self, path: Path, context: int) -> Iterator[list[Line]]:
        """Each match with the lines that lead up to it, and then each line that follows it alone."""
        try:
            if (encoding := detect_encoding(path)) is None:
                return
            file = open_text(path, encoding, self._cleaner)
        except OSError:
            return
        before, number, owed = deque[str](maxlen=context), 0, 0
        with file:
            for plain, shown in self._scan(file):
                following, plain = plain[:owed], plain[owed:]
                for text in following:
                    number, owed = number + 1, owed - 1
                    yield [Line(number, _around(text, 0), False)]
                before.extend(plain)
                number += len(plain)
                if shown is not None:
                    leading = enumerate(before, number + 1 - len(before))
                    number, owed = number + 1, context
                    yield [
                        *(Line(n, _around(text, 0), False) for n, text in leading),
                        Line(number, shown, True),
                    ]
                    before.clear()

    def _scan(self, file: TextIO) -> Iterator[tuple[list[str], str | None]]:
        """Runs of lines that don't match, each with what to show of the matching line that ends it."""
        sieve = self._sieve
        while block := file.read(_BLOCK_SIZE):
            time_left(self._deadline)
            *lines, unfinished = block.split("\n")
            done = 0
            for at in [at for at, line in enumerate(lines) if sieve(line)] if sieve(block) else ():
                if match := self._search(lines[at], 0):
                    yield lines[done:at], _around(lines[at], match.start())
                    done = at + 1
            yield lines[done:], None
            if last := unfinished + file.readline(_LINE_CHARS):
                shown = self._first_match(last, file)
                yield [last.removesuffix("\n")] if shown is None else [], shown

    def _first_match(self, text: str, file: TextIO) -> str | None:
        """In the line that begins with `text`, which is read to its end. A long one is searched in pieces."""
        shown, begin = None, 0
        while True:
            time_left(self._deadline)
            more = "" if text.endswith("\n") else file.readline(_LINE_CHARS)
            line = text.removesuffix("\n")
            match = self._search(line, begin) if shown is None else None
            # One near the end is judged with the next piece, as the line doesn't really end here.
            if match and not (more and match.start() >= len(line) - _OVERLAP_CHARS):
                shown = _around(line, match.start())
            if not more:
                return shown
            # With some text before `begin`, so that ^ doesn't match there.
            text, begin = text[-_OVERLAP_CHARS - _SHOWN_CHARS :] + more, _SHOWN_CHARS

    def _search(self, line: str, begin: int) -> regex.Match[str] | None:
        return self._pattern.search(line, begin, timeout=time_left(self._deadline), concurrent=True)


def _around(line: str, place: int) -> str:
    start = max(0, place - _SHOWN_CHARS // 3) if len(line) > _SHOWN_CHARS else 0
    end = start + _SHOWN_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")


def _compiled(pattern: str, flags: int) -> regex.Pattern[str]:
    repeats = 1
    for count in regex.findall(r"\{(\d{1,18})\d*(?:,\d*)?\}", pattern):
        repeats *= max(int(count), 1)
    if repeats > _MAX_REPEATS and regex.search(r"\)\{|\{\d{6}", pattern):
        raise IrisToolError("pattern repeats too many times. Use + or * instead of large counts.")
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError) as error:
        raise IrisToolError(
            f"pattern is not a valid regular expression: {error}. Put \\ before a literal ( [ * + or ?"
        ) from None
