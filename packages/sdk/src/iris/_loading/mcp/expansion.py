"""The `${...}` references in a server's values."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iris_domain.documents import MAX_EXPANDED_CHARS
from iris_domain.errors import IrisConfigError

# Anything else, such as a shell's `${1}` or `${name%.txt}`, stays as it is.
_REFERENCE = re.compile(
    r"""\$\{ (?:
        input :(?!-) (?P<input>[^{}]++)
        | (?P<editor>command|config|workspaceFolder) :(?!-) [^{}]*+
        | (?P<env>env:)? (?P<name>[A-Za-z_]\w*+|/) (?: :- (?P<default>(?:[^{}]++|\{[^{}]*+\})*+) )?
    ) \}
    | \{env: (?P<bare>[A-Z_][A-Z0-9_]*+) \}  # opencode's
    """,
    re.VERBOSE,
)


@dataclass(repr=False)
class Expansion:
    text: str = ""
    used: dict[str, str] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)
    editor_only: list[str] = field(default_factory=list)
    """The kinds of reference, such as `command`, that only an editor can fill in."""


class Expander:
    def __init__(self, variables: Mapping[str, str], workspace: Path, file: str, data: Any) -> None:
        inputs = _inputs(data)
        self.passwords = {name for name, asked in inputs.items() if asked.get("password")}
        """The variables of the inputs that VS Code would not show."""
        defaults = {
            name: one["default"] for name, one in inputs.items() if isinstance(one.get("default"), str)
        }
        self._variables = {"CLAUDE_PLUGIN_ROOT": str(Path(file).parent), **defaults, **variables}
        self._file, self._chars = file, 0
        self._predefined = {
            "workspaceFolder": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": os.path.expanduser("~"),  # noqa: PTH111
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def variable(self, name: str) -> str | None:
        # Windows and Iris's dotenv reader both keep names in capitals.
        return self._variables.get(name, self._variables.get(name.upper()))

    def expand(self, text: str) -> Expansion:
        """A reference that can't be filled in is left as it is."""
        found = Expansion(text)
        if "{" not in text:
            return found

        def fill(reference: re.Match[str]) -> str:
            name = reference["name"] or reference["bare"] or _input_variable(reference["input"] or "")
            default = reference["default"]
            if reference["editor"]:
                found.editor_only.append(reference["editor"])
                return reference[0]
            if name in self._predefined and not reference["env"]:
                return self._counted(self._predefined[name])
            value = self.variable(name)
            if not value and default is not None:
                value = _REFERENCE.sub(fill, default)
            if value is None:
                found.unset.append(name)
                return reference[0]
            found.used[name] = value
            return self._counted(value)

        found.text = _REFERENCE.sub(fill, text)
        return found

    def _counted(self, value: str) -> str:
        self._chars += len(value)
        if self._chars > MAX_EXPANDED_CHARS:
            raise IrisConfigError.at(self._file, "expands to more than 16 MiB of text")
        return value


def _inputs(data: Any) -> dict[str, dict[str, Any]]:
    """What VS Code would ask a person for, by the variable that stands in for the answer."""
    match data:
        case {"inputs": list(inputs)} | {"mcp": {"inputs": list(inputs)}}:
            return {_input_variable(str(one.get("id"))): one for one in inputs if isinstance(one, dict)}
    return {}


def _input_variable(name: str) -> str:
    """One that a shell can set, whatever script the name is in."""
    spelt = (letter if letter.isascii() else f"U{ord(letter):04X}" for letter in name)
    return "MCP_INPUT_" + re.sub(r"\W", "_", "".join(spelt)).upper()


def is_reference(text: str) -> bool:
    """Whether the text only says where a value is to be found."""
    found = _REFERENCE.fullmatch(text)
    return found is not None and not found["default"]
