"""TOML. `tomllib` gives the values, after a scan that finds their places and holds the limits."""

import re
import tomllib
from collections import Counter
from typing import Any

from iris._loading.mcp.scanning import ScannedFile, Scanner
from iris._loading.yaml_reader import KeyPath
from iris_domain.errors import IrisConfigError

_ONE_LINE_STRING = r""" "(?:[^"\\\r\n]++|\\.)*+" | '[^'\r\n]*+' """
_STRING = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{3,5} | '{3}.*?'{3,5} |''' + _ONE_LINE_STRING, re.DOTALL | re.VERBOSE
)
_KEY = re.compile("[A-Za-z0-9_-]++ |" + _ONE_LINE_STRING, re.VERBOSE)
_LITERAL = re.compile(r"[\w.:+-]++(?: [0-9]{2}:[\w.:+-]++)?")
_PLACE = re.compile(r" \(at (?:line ([0-9]+), column [0-9]+|end of document)\)$")


class TomlReader(Scanner):
    language = "TOML"
    comment = re.compile(r"#[^\r\n]*+")
    assignment = "="

    def read(self) -> ScannedFile:
        table: KeyPath = ()
        arrays: Counter[KeyPath] = Counter()
        self._skip()
        while self._at < len(self._text):
            if self._take("["):
                table = self._header(arrays)
            else:
                self._member(table)
            self._skip()
        try:
            self._file.data = tomllib.loads(self._with_plain_endings) or None
        except ValueError as error:
            raise self._refusal(str(error)) from None
        return self._file

    def _header(self, arrays: Counter[KeyPath]) -> KeyPath:
        is_array = self._take("[")
        *parents, name = self._key()
        path: KeyPath = ()
        for part in parents:
            path = (*path, part)
            path = (*path, arrays[path] - 1) if path in arrays else path
        path = self._enter((*path, name))
        if not self._take("]]" if is_array else "]"):
            raise self._unexpected("']' after the table's name")
        if not is_array:
            return path
        arrays[path] += 1
        return self._enter((*path, arrays[path] - 1))

    def _key(self) -> tuple[str, ...]:
        parts: list[str] = []
        while not parts or self._take("."):
            if parts:
                self._count(len(parts))
            self._skip()
            if not (written := self._match(_KEY)):
                raise self._unexpected("a key. Put one that isn't letters, digits, _ and - in quotes")
            parts.append(self._decode(written) if written[0] in "\"'" else written)
        return tuple(parts)

    def _scalar(self) -> Any:
        if written := self._match(_STRING):
            return self._decode(written)
        if written := self._match(_LITERAL):
            return written
        raise self._unexpected("a value, with text between two quotes")

    def _decode(self, written: str) -> str:
        if "\\" not in written and not written.startswith(('"""', "'''")):
            return written[1:-1]
        try:
            return str(tomllib.loads(f"text = {written}")["text"])
        except ValueError:
            raise self._error("is not valid TOML: use single quotes around text with backslashes.") from None

    def _refusal(self, message: str) -> IrisConfigError:
        place = _PLACE.search(message)
        cause = _PLACE.sub("", message).replace("Cannot overwrite a value", "a key is repeated")
        line = int(place[1]) if place and place[1] else self._line()
        return IrisConfigError.at(self._file.name, f"is not valid TOML: {cause}.", line=line)
