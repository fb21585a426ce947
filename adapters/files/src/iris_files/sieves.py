"""Quick tests that rule out most of a large workspace before Python's regular expressions see it."""

import math
import re
from collections.abc import Callable
from typing import Annotated

from pydantic import ConfigDict, StringConstraints, TypeAdapter
from pydantic_core import SchemaError

Test = Callable[[str], bool]

# The syntax that means the same to Python and to Rust. They fold the case of Turkish i differently.
_ESCAPE = r"\\[^\w<>]|\\[tnrwWdDsS]"
_ATOM = rf"{_ESCAPE}|\[\^?(?:{_ESCAPE}|(?!&&|--|~~)[^\\\[\]İı])+\]|[^\\\[(){{}}İı]"
_COUNT = r"\{(?:\d{1,3},)?\d{1,3},?\}"
# Each kind of piece, and what Rust is given for it: the same, or something that matches more.
_LOOSENED = (
    # Rust has no look-around, and is slow at \b outside ASCII.
    (rf"\\[bBAZ]|\(\?<?[=!](?:{_ATOM}|{_COUNT})*+\)", "(?:)"),
    (rf"{_ATOM}|{_COUNT}|\(\?:|\((?![?*])|\)", None),
    (r"\(\?P?<\w+>", "("),
    (r"\\[1-9](?!\d)", "(?:.*)"),
    (r"\[\^?(?:\[:\w+:\]|\\[^\w]|[^\\\[\]])+\]|\\[pP]\{\w+\}|\\[<>]|\{(?![\w,}])|\}", "."),
)
_PIECE = re.compile("|".join(f"({piece})" for piece, _ in _LOOSENED) + "|.", re.DOTALL)
# The time for a text grows with this, and can't be interrupted.
_MAX_STATES = 1000


def finder(pattern: str) -> Test | None:
    """By Rust's regex library, the engine of ripgrep, which pydantic ships. `None` if it refuses."""
    try:
        adapter = TypeAdapter[str](
            Annotated[str, StringConstraints(pattern=pattern)], config=ConfigDict(regex_engine="rust-regex")
        )
    except (SchemaError, UnicodeError):
        return None
    return adapter.validator.isinstance_python


def sieve_for(pattern: str, *, ignore_case: bool) -> Test:
    """It passes every text with a line that `pattern` matches, and perhaps others."""
    ignore_case, pattern = ignore_case or pattern.startswith("(?i)"), pattern.removeprefix("(?i)")
    loosened = ""
    for piece in _PIECE.finditer(pattern):
        if piece.lastindex is None:
            return _anything
        loosened += _LOOSENED[piece.lastindex - 1][1] or piece[0]
    if _states(pattern) > _MAX_STATES:
        return _anything
    if (finds := finder(f"(?mi){loosened}" if ignore_case else f"(?m){loosened}")) is None:
        return _anything
    return (lambda text: finds(text) or "İ" in text or "ı" in text) if ignore_case else finds


def _states(pattern: str) -> int:
    counts = re.findall(r"(\)?)\{(?:\d+,)?(\d+),?\}", pattern)
    of_groups = math.prod(max(int(count), 1) for group, count in counts if group)
    return (len(pattern) + sum(int(count) for group, count in counts if not group)) * of_groups


def _anything(text: str) -> bool:
    return True
