"""A Markdown checklist, as Iris writes it and as people edit it."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from pydantic import Field, field_validator

from iris_domain.cleaning import NO_SECRETS, Cleaner
from iris_domain.config.fields import Section, Text
from iris_domain.values import Frozen

MAX_TODO_CHARS = 500
# With the spaces, brackets and ticks of other keyboards, and the backslashes that some editors add.
_ITEM = re.compile(
    r"""(?P<bullet> [\s>]*+ (?: (?:[-*+•\u2013\u2014]|[0-9]{1,9}[.)、]) \s*+ )? )
    \\?[\[［【] \s*+ (?P<mark> [-~/xX✓✔✅☑√]? ) \ufe0f?\s*+ \\?[\]］】] (?!\()
    \s*+ (?P<text> .+ )""",
    re.VERBOSE,
)
_NOTE = re.compile(r"\s++(?!```|~~~).")
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,}+)")


class TodoStatus(StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    DONE = "done"


_MARKS = {TodoStatus.PENDING: " ", TodoStatus.IN_PROGRESS: "-", TodoStatus.DONE: "x"}


class Todo(Section):
    text: Text = Field(max_length=MAX_TODO_CHARS)
    status: TodoStatus = TodoStatus.PENDING

    @field_validator("text")
    @classmethod
    def _on_one_line(cls, text: str) -> str:
        return " ".join(text.split())

    def __str__(self) -> str:
        return f"[{_MARKS[self.status]}] {self.text}"


class Checklist(Frozen):
    path: Path
    todos: tuple[Todo, ...]


def read_checklist(text: str, cleaner: Cleaner = NO_SECRETS) -> list[Todo]:
    return [todo for _, todo in _items(text.split("\n"), cleaner).values()]


def write_checklist(text: str, todos: Sequence[Todo], cleaner: Cleaner = NO_SECRETS) -> str:
    """All that is not an item stays, and an item that stays keeps its place among it, and its wording."""
    lines = text.removesuffix("\n").split("\n") if text else []
    items = _items(lines, cleaner)
    places: defaultdict[str, deque[int]] = defaultdict(deque)
    for index, (_, old) in items.items():
        places[old.text].append(index)
    written, done, first = [], 0, min(items, default=len(lines))
    for todo in todos:
        while (ahead := places[todo.text]) and ahead[0] < done:
            ahead.popleft()
        at = ahead[0] if ahead else None
        # A new item follows the one before it with its indented notes, or the text that introduces the list.
        upto = at if at is not None else max(done, first)
        while at is None and upto < len(lines) and upto not in items and _NOTE.match(lines[upto]):
            upto += 1
        written += [lines[index] for index in range(done, upto) if index not in items]
        if at is None:
            written.append(f"- {todo}")
        else:
            written.append(f"{items[at][0]['bullet']}[{_MARKS[todo.status]}] {items[at][0]['text']}")
        done = upto + (at is not None)
    written += [lines[index] for index in range(done, len(lines)) if index not in items]
    return "".join(f"{line}\n" for line in written)


def _items(lines: Sequence[str], cleaner: Cleaner) -> dict[int, tuple[re.Match[str], Todo]]:
    code, items = _code_lines(lines), {}
    for index, line in enumerate(lines):
        if index not in code and (found := _ITEM.match(line)):
            status = TodoStatus.IN_PROGRESS if found["mark"] in "-~/" else TodoStatus.DONE
            text = cleaner.text(found["text"])[:MAX_TODO_CHARS]
            items[index] = (found, Todo(text=text, status=status if found["mark"] else TodoStatus.PENDING))
    return items


def _code_lines(lines: Sequence[str]) -> set[int]:
    """Only a fence like the one that opened a block closes it. One that is never closed hides nothing."""
    code: set[int] = set()
    start, opening = 0, ""
    for index, line in enumerate(lines):
        if (fence := _FENCE.match(line)) and not opening:
            start, opening = index, fence[1]
        elif fence and fence[1].startswith(opening):
            code.update(range(start, index))
            opening = ""
    return code
