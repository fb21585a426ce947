"""The pieces that reports are made of. All text passes through `inert`."""

import difflib
import json
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.table import Table
from rich.text import Text

from iris.harness import Change
from iris_cli.terminal import console, diff_style, inert

Cell = str | Text

_PIPE_WIDTH = 200


def styled(text: object, style: str = "") -> Text:
    return Text(inert(str(text)), style)


def show(*parts: Cell, indent: int = 0, label: Text | None = None) -> None:
    """On a terminal, long lines wrap under their own start. `label` stands in the first line's indent."""
    text = Text.assemble(*(part if isinstance(part, Text) else styled(part) for part in parts))
    out = console(stderr=False)
    wraps = indent and out.is_terminal
    for line in text.wrap(out, max(out.width - indent, 20)) if wraps else text.split(allow_blank=True):
        margin, label = label or Text(), None
        whole = margin + " " * max(indent - margin.cell_len, bool(margin)) + line
        whole.rstrip()
        out.print(whole, soft_wrap=True)


def heading(title: str) -> None:
    show("\n", styled(title, "bold"))


def table(rows: Iterable[Sequence[Cell]], *columns: str) -> None:
    """The first column is never wrapped, so that an id can be copied."""
    grid = Table(box=None, show_header=bool(columns), header_style="dim", pad_edge=False)
    for row in rows:
        for index in range(len(grid.columns), len(row)):
            grid.add_column(columns[index] if columns else "", no_wrap=index == 0, overflow="fold")
        grid.add_row(*(cell if isinstance(cell, Text) else styled(cell) for cell in row))
    _print(grid)


def side_by_side(rows: Iterable[Sequence[Cell]], left: str, right: str) -> None:
    """Each row is a label and two cells, in columns of one width."""
    out = console(stderr=False)
    width = max((min(out.width, 140) if out.is_terminal else 120) // 2 - 9, 10)
    grid = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    grid.add_column(style="dim", width=8)
    for title in (left, right):
        grid.add_column(title, width=width, overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else styled(cell) for cell in row))
    _print(grid)


def _print(grid: Table) -> None:
    out = console(stderr=False)
    if not out.is_terminal:
        out.width = _PIPE_WIDTH
    with out.capture() as captured:
        out.print(grid)
    out.file.writelines(f"{line.rstrip()}\n" for line in captured.get().splitlines())
    out.file.flush()


def local_time(moment: datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return moment.astimezone().strftime(pattern)


def short_id(snapshot_id: str) -> str:
    return snapshot_id[:15]


def as_text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def show_change(change: Change, *, indent: int) -> None:
    before, after = as_text(change.before), as_text(change.after)
    if change.kind == "value" and len(before + after) <= 70:
        show(change.name, ": ", styled(before, "red"), " → ", styled(after, "green"), indent=indent)
        return
    show(change.name, ":", indent=indent)
    old, new = _lines(change.before), _lines(change.after)
    if old == new:
        show(styled("differs only in its line endings", "dim"), indent=indent + 2)
    for line in list(difflib.unified_diff(old, new, n=1, lineterm=""))[2:]:
        show(styled(line, diff_style(line)), indent=indent + 2)


def _lines(value: object) -> list[str]:
    if value is None:
        return []
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)).splitlines()
