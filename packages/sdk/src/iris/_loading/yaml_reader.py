"""YAML to plain values, with each key's line.

PyYAML parses. The values are built here from its events, so that limits hold before anything expands,
and so that only `true`, `false`, `null` and numbers are anything but text, as in YAML 1.2.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from iris._loading.problems import MAX_PROBLEMS
from iris_domain.config.source import KeyLines, Span
from iris_domain.documents import MAX_EXPANDED_CHARS, SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError

MAX_DEPTH = 64
MAX_NODES = 100_000
MAX_KEY_CHARS = 1024
"""With the keys above it. Each value under a key is recorded with all of that."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(?:[0-9]{1,100}\.[0-9]*|\.[0-9]+|[0-9]{1,100}(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?")
_TIGHT_COLON = re.compile(r" *\w+:[^\s/\\]")
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# A real comment has a space after its #, and stands apart or follows a whole sentence.
_HASH_IN_PROSE = re.compile(r"[ \t]+#[^\s#]|(?<![.!?:。！？]) #+ +\S")
_STANDARD_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "map", "seq")
}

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


@dataclass
class _Node:
    value: Any
    line: int
    typed: str | None = None
    span: Span | None = None
    is_unquoted: bool = False
    key_lines: dict[str, int] = field(default_factory=dict)
    size: int = 1
    chars: int = 0
    depth: int = 0
    key_chars: int = 0
    """Of the longest dotted key under it."""


def read_yaml(document: SourceDocument) -> YamlFile:
    text, builder = document.require_text(), _Builder(document.original_path)
    try:
        root = builder.document(yaml.parse(text, Loader=_LOADER))
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, document.original_path) from None
    lines: dict[str, int] = {"": root.line}
    scalars: dict[KeyPath, _Node] = {}
    data = _plain(root, (), lines, scalars)
    typed = {path: node.typed or "" for path, node in scalars.items() if isinstance(node.value, int | float)}
    spans = {dotted(path): node.span for path, node in scalars.items() if node.span}
    rows = _LINE_BREAK.split(text)
    cut_short = tuple(dotted(path) for path, node in scalars.items() if _is_cut_short(node, rows))
    return YamlFile(
        data,
        KeyLines(document.original_path, lines, spans, cut_short=cut_short),
        typed,
        builder.problems,
        {path for path, node in scalars.items() if node.is_unquoted},
    )


def _is_cut_short(node: _Node, rows: list[str]) -> bool:
    if not (node.is_unquoted and node.span):
        return False
    _, _, row, column = node.span
    return row < len(rows) and bool(_HASH_IN_PROSE.match(rows[row], column))


class _Builder:
    def __init__(self, file: str) -> None:
        self.problems: list[ConfigProblem] = []
        self._file, self._nodes = file, 0
        self._anchors: dict[str, _Node] = {}

    def document(self, events: Iterator[Any]) -> _Node:
        self._events = events
        nodes = (
            self._node(next(events), ()) for event in events if isinstance(event, yaml.DocumentStartEvent)
        )
        written = (node for node in nodes if node.value is not None)
        root = next(written, _Node(None, 1))
        if second := next(written, None):
            raise self._error(second.line, "a second YAML document starts here. A file holds one.")
        return root

    def _node(self, event: Any, path: KeyPath) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(
                    line,
                    f"no anchor is defined for *{event.anchor}. Quote text that starts with *.",
                )
            node = self._anchors[event.anchor]
            self._check_limits(line, node.size, len(path) + node.depth)
            return node
        if event.tag not in (None, "!", *_STANDARD_TAGS):
            raise self._error(line, f"the tag {event.tag} is not supported. Quote text that starts with !.")
        self._check_limits(line, 1, len(path) + (not isinstance(event, yaml.ScalarEvent)))
        if isinstance(event, yaml.ScalarEvent):
            node = _scalar(event, line)
        else:
            node = (self._mapping if isinstance(event, yaml.MappingStartEvent) else self._sequence)(
                line, path
            )
            named = node.value if isinstance(node.value, dict) else dict(enumerate(node.value))
            children = named.values()
            node.key_chars = max((len(f".{key}") + c.key_chars for key, c in named.items()), default=0)
            node.size += sum(child.size for child in children)
            node.chars += sum(child.chars for child in children)
            node.depth = 1 + max((child.depth for child in children), default=0)
        if node.chars > MAX_EXPANDED_CHARS:
            raise self._error(line, "expands to more than 16 MiB of text")
        if node.key_chars > MAX_KEY_CHARS + 1:
            raise self._error(line, f"has a key of more than {MAX_KEY_CHARS:,} characters")
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _sequence(self, line: int, path: KeyPath) -> _Node:
        items: list[_Node] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*path, len(items))))
        return _Node(items, line)

    def _mapping(self, line: int, path: KeyPath) -> _Node:
        own = _Node({}, line)
        merged: list[_Node] = []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key_node = self._node(event, (*path, "?"))
            if (key := key_node.typed) is None:
                raise self._error(key_node.line, "a key must be text. Quote a value that starts with { or [.")
            value = self._node(next(self._events), (*path, key))
            if key == "<<" and not getattr(event, "style", None):
                merged += value.value if isinstance(value.value, list) else [value]
            elif key in own.value:
                name, message = dotted((*path, key)), f"repeats line {own.key_lines[key]}"
                if len(self.problems) < MAX_PROBLEMS:
                    self.problems.append(
                        ConfigProblem(file=self._file, line=key_node.line, key=name, message=message)
                    )
            else:
                own.value[key], own.key_lines[key] = value, key_node.line
        for source in merged:
            if not isinstance(source.value, dict):
                raise self._error(source.line, "<< can merge only mappings")
            for key in [key for key in source.value if key not in own.value]:
                own.value[key], own.key_lines[key] = source.value[key], source.key_lines[key]
        own.chars = sum(map(len, own.value))
        return own

    def _check_limits(self, line: int, nodes: int, depth: int) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise self._error(line, f"expands past the limit of {MAX_NODES:,} nodes")
        if depth > MAX_DEPTH:
            raise self._error(line, f"is nested more than {MAX_DEPTH} deep")

    def _error(self, line: int, message: str) -> IrisConfigError:
        return IrisConfigError.at(self._file, message, line=line)


def unquoted_value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    return int(text) if _INTEGER.fullmatch(text) else float(text) if _FLOAT.fullmatch(text) else text


def _scalar(event: Any, line: int) -> _Node:
    is_unquoted = not event.style if event.tag is None else not event.tag.endswith(("str", "!"))
    text, value = event.value, unquoted_value(event.value) if is_unquoted else event.value
    span = (event.start_mark.line, event.start_mark.column, event.end_mark.line, event.end_mark.column)
    return _Node(value, line, typed=text, span=span, is_unquoted=is_unquoted, chars=len(text))


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def _plain(node: _Node, path: KeyPath, lines: dict[str, int], scalars: dict[KeyPath, _Node]) -> Any:
    if not isinstance(node.value, dict | list):
        scalars[path] = node
        return node.value
    values = {}
    for key, child in node.value.items() if isinstance(node.value, dict) else enumerate(node.value):
        lines[dotted((*path, key))] = node.key_lines.get(str(key), child.line)
        values[key] = _plain(child, (*path, key), lines, scalars)
    return values if isinstance(node.value, dict) else list(values.values())


def _line(text: str, index: int) -> str:
    return "".join(text.split("\n")[index : index + 1])


def _syntax_error(error: yaml.YAMLError, text: str, file: str) -> IrisConfigError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        return IrisConfigError.at(file, "holds a control character, which YAML doesn't allow", line=line)
    problem, index = error.problem or "", error.problem_mark.line
    opened = error.context_mark.line if error.context_mark else index
    if "nesting depth" in problem:
        return IrisConfigError.at(file, f"is nested more than {MAX_DEPTH} deep", line=index + 1)
    if "expected ':'" in problem or "end of stream" in problem:
        index = opened
    source = _line(text, index)
    if "\t" in source[: len(source) - len(source.lstrip())]:
        hint = "Indent with spaces, not tabs."
    elif source.startswith("```"):
        hint = "Remove the Markdown fence."
    elif odd := re.search("(?:^ *|:)[\u00a0\u3000]", text, re.MULTILINE):
        line = text.count("\n", 0, odd.end()) + 1
        hint = f"Line {line} has a no-break or full-width space. Replace it with a plain one."
    elif separator := re.search("[\x85\u2028\u2029]", text):
        index = text.count("\n", 0, separator.start())
        hint = f"Replace the invisible line break U+{ord(separator[0]):04X} with a plain one."
    elif "：" in source and ":" not in source.partition("：")[0]:
        hint = "Use the plain colon ':' after a key, not the full-width '：'."
    elif tight := [at for at in (index - 1, index) if _TIGHT_COLON.match(_line(text, at))]:
        hint = f"Put a space after the colon in line {tight[0] + 1}."
    elif "${" in source and "flow" in (error.context or ""):
        hint = "Inside [...] or {...}, put quotes around ${NAME}."
    elif "mapping values" in problem:
        hint = "Quote text that contains ': ', or check the indentation."
    elif "escape" in problem or "hex" in problem:
        hint = "Use single quotes around text with backslashes."
    else:
        hint = f"Check the indentation, quotes and brackets from line {opened + 1} on."
    return IrisConfigError.at(file, f"is not valid YAML: {problem}. {hint}", line=index + 1)
