"""Patterns for paths, written as in `.gitignore`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

_ESCAPED = re.compile(r"\\(.)")
_WELL_FORMED = re.compile(r"(?:\\.|\[[!^]?+\]?+[^\]/]*+\]|[^\\\[])++")


class Pattern(NamedTuple):
    names: tuple[str, ...]
    negated: bool
    only_folders: bool


@lru_cache(maxsize=1024)
def parse_pattern(text: str) -> Pattern:
    """Raises `ValueError` for one that could match nothing."""
    body = text.rstrip(" ").removeprefix("!")
    anchored, names = "/" in body.rstrip("/"), body.removeprefix("./").strip("/").split("/")
    if text.startswith("#") or not _WELL_FORMED.fullmatch(body) or {"", ".", ".."}.intersection(names):
        raise ValueError(text)
    # In fnmatch's spelling.
    names = [
        _ESCAPED.sub(
            lambda found: f"[{found[1]}]" if found[1] in "*?[" else found[1], name.replace("[^", "[!")
        )
        for name in names
    ]
    if names[-1] == "**":
        names.append("*")
    return Pattern(tuple(names if anchored else ["**", *names]), text.startswith("!"), body.endswith("/"))


def matches(patterns: Iterable[str], file: PurePath) -> bool:
    """The last pattern that fits the file, or a folder that it is in, decides."""
    fitting = [pattern for pattern in map(parse_pattern, patterns) if _fits(pattern, file.parts)]
    return bool(fitting) and not fitting[-1].negated


def _fits(pattern: Pattern, parts: tuple[str, ...]) -> bool:
    # How many parts the names so far may have used up.
    used = {0}
    for name in pattern.names:
        if name == "**" and used:
            used = set(range(min(used), len(parts)))
        else:
            used = {at + 1 for at in used if at < len(parts) and fnmatchcase(parts[at], name)}
    return bool(used - {len(parts)} if pattern.only_folders else used)
