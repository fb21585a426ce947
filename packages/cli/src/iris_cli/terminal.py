"""Writing to the terminal. Text from a model, a tool or a file is shown, and never obeyed."""

import json
import os
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TextIO

from iris_hosting.text import ACTIVE
from iris_hosting.text import inert as inert

if TYPE_CHECKING:
    from rich.console import Console


def one_line(text: str, width: int) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@cache
def answers() -> TextIO:
    """The real standard output. From the first call on, all else that is printed goes to standard error.

    A tool that prints, or starts a program that does, then can't spoil `--json` or a piped answer.
    """
    sys.stdout.flush()
    reserved = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    return reserved


def close_answers() -> None:
    """A write that failed, as into `head`, has been dealt with. At exit it would fail again, and loudly."""
    if answers.cache_info().currsize:
        with suppress(OSError):
            answers().close()


@cache
def console(*, stderr: bool) -> "Console":
    from rich.console import Console

    return Console(
        file=None if stderr else answers(), stderr=stderr, markup=False, emoji=False, highlight=False
    )


def say(text: str, style: str = "", *, end: str = "\n") -> None:
    """Progress and errors, on standard error."""
    console(stderr=True).print(inert(text), style=style or None, end=end, soft_wrap=True)


def answer(text: str, *, end: str = "\n") -> None:
    """What was asked for, on standard output."""
    print(inert(text), end=end, file=answers(), flush=True)


def answer_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    escaped = ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    # JSON is UTF-8, whatever the locale.
    answers().buffer.write(escaped.encode(errors="backslashreplace") + b"\n")
    answers().flush()


def diff_style(line: str) -> str:
    return {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")


def say_diff(diff: str) -> None:
    for line in diff.split("\n"):
        say(line, diff_style(line))


def dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}"
