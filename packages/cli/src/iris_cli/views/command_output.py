"""A running command's output, as lines that are safe to print."""

import re
from collections import deque

from iris.harness import CommandOutput, ToolFinished
from iris_cli.terminal import count, inert, say

_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_LONGEST_LINE, _TAIL_LINES = 2000, 10


class OutputLines:
    """Joins pieces into lines. A line that has no end yet is kept until its call ends."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, str], str] = {}

    @property
    def unfinished(self) -> list[str]:
        return [_shown(line) for line in self._open.values() if line]

    def add(self, item: object) -> list[str]:
        if isinstance(item, ToolFinished):
            ended = [key for key in self._open if key[0] == item.message.call_id]
            return [_shown(line) for line in map(self._open.pop, ended) if line]
        if not isinstance(item, CommandOutput):
            return []
        key = item.call_id, item.stream
        before = self._open.get(key, "")
        if item.skipped_chars:
            before += "\n" * bool(before) + f"[{count(item.skipped_chars, 'character')} left out]\n"
        *lines, rest = (before + item.text).split("\n")
        self._open[key] = rest[-_LONGEST_LINE:]
        return [_shown(line) for line in lines]


class OutputTail:
    """For a screen that can be redrawn: only the last lines show, and they stay when the call ends."""

    def __init__(self) -> None:
        self._lines, self._is_cut = OutputLines(), False
        self._last: deque[str] = deque(maxlen=_TAIL_LINES)

    def show(self, item: object) -> None:
        lines = self._lines.add(item)
        self._is_cut |= len(self._last) + len(lines) > _TAIL_LINES
        self._last += lines
        if isinstance(item, ToolFinished):
            self.finish()

    def finish(self) -> None:
        if self._is_cut:
            say(_shown("[earlier lines left out]"), "dim")
        if self._last:
            say("\n".join(self._last), "dim")
        self._last.clear()
        self._is_cut = False

    def arriving(self, columns: int, rows: int) -> str:
        lines = [*self._last, *self._lines.unfinished][-min(rows, _TAIL_LINES) :]
        return "".join(f"{line[:columns]}\n" for line in lines)


def _shown(line: str) -> str:
    """Without colours. Of a progress bar, which draws over itself, only the last state."""
    plain = _CONTROL_SEQUENCE.sub("", line).rstrip("\r").rpartition("\r")[2]
    return "  │ " + inert(plain.expandtabs())
