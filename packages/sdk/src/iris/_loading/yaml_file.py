"""A YAML file's plain values, with each key's line. An agent that is declared in Python imports no parser."""

import re
from dataclasses import dataclass
from typing import Any

from iris_domain.config.source import KeyLines
from iris_domain.errors import ConfigProblem

MAX_DEPTH = 64
MAX_NODES = 100_000
MAX_KEY_CHARS = 1024
"""With the keys above it. Each value under a key is recorded with all of that."""

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(?:[0-9]{1,100}\.[0-9]*|\.[0-9]+|[0-9]{1,100}(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?")

KeyPath = tuple[str | int, ...]


@dataclass
class YamlFile:
    data: Any
    keys: KeyLines
    typed: dict[KeyPath, str]
    """How each number and boolean was typed, for the fields that want text."""
    problems: list[ConfigProblem]
    """Repeated keys. They are reported with whatever else is wrong."""
    unquoted: set[KeyPath]


def unquoted_value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return int(text) if _INTEGER.fullmatch(text) else float(text) if _FLOAT.fullmatch(text) else text


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
