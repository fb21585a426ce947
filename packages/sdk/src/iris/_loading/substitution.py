"""`${NAME}` and `${NAME:-default}` in an agent's YAML."""

import os
import re
from functools import cached_property
from typing import Any

from iris._loading.yaml_reader import KeyPath, YamlFile, dotted, unquoted_value
from iris._process.credential_signs import is_credential_variable, is_secret_setting
from iris._process.settings import current_settings
from iris._process.variables import Variables
from iris_domain.config.origins import OriginKind, ValueOrigin
from iris_domain.config.source import KeyLines
from iris_domain.documents import MAX_EXPANDED_CHARS
from iris_domain.errors import IrisConfigError

# The last choice is a reference that is written wrongly.
_REFERENCE = re.compile(r"\$\$\{|\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\}|\$\{")
# Prose, schemas and shell commands have their own uses for `${`.
_LITERAL = re.compile(
    r"system|model\.response_format\.schema|hooks\.\d+\.handler\.command|permissions\.allow_commands"
)


class Substitution:
    def __init__(self) -> None:
        self.origins: dict[str, ValueOrigin] = {}
        self.secrets: set[str] = set()
        self.keys: set[str] = set()
        """Of the values that were written with a reference."""
        self._chars = 0

    def apply(self, file: YamlFile) -> None:
        """A value that can't be filled in is added to the file's problems."""
        file.data = self._filled(file, file.data, ())

    def text(self, text: str, keys: KeyLines, key: str) -> str:
        def refusal(message: str) -> IrisConfigError:
            return IrisConfigError(keys.problem(key, message))

        def fill(reference: re.Match[str]) -> str:
            name, default = reference["name"], reference["default"]
            if reference[0] == "$${":
                return "${"
            if name is None:
                raise refusal(
                    "has a ${ that is not ${NAME} or ${NAME:-default}. Write $${ for those characters."
                )
            value, kind = self._variable(name)
            if not value and default is not None:
                value = default
            elif value is None:
                raise refusal(
                    f"needs the variable {name}, which is not set. Set it, or write ${{{name}:-default}}."
                )
            else:
                place = keys.problem(key, "")
                earlier = self.origins.get(key)
                names = f"{earlier.variable}, {name}" if earlier else name
                self.origins[key] = ValueOrigin(kind=kind, variable=names, file=place.file, line=place.line)
            if value and (is_credential_variable(name, value) or is_secret_setting(name, value)):
                self.secrets.add(value)
            self._chars += len(value)
            if self._chars > MAX_EXPANDED_CHARS:
                raise refusal("expands to more than 16 MiB of text")
            return value

        self.keys.add(key)
        return _REFERENCE.sub(fill, text)

    def _filled(self, file: YamlFile, value: Any, path: KeyPath) -> Any:
        if _LITERAL.fullmatch(dotted(path)):
            return value
        if isinstance(value, dict):
            return {key: self._filled(file, item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(file, item, (*path, at)) for at, item in enumerate(value)]
        if not (isinstance(value, str) and "${" in value):
            return value
        try:
            text = self.text(value, file.keys, dotted(path))
        except IrisConfigError as error:
            file.problems += error.problems
            return value
        if path not in file.unquoted or text in self.secrets:
            return text
        # As if it had been typed there, unless that would change it, as it would `007`.
        if isinstance(read := unquoted_value(text), int | float) and str(read).lower() == text.lower():
            file.typed[path] = text
            return read
        # Only the file can say that nothing means the key's own default. A variable may be empty by mistake.
        return None if not text and value.endswith(":-}") else text

    def _variable(self, name: str) -> tuple[str | None, OriginKind]:
        if name in os.environ:
            return os.environ[name], OriginKind.ENVIRONMENT
        found = self._dotenv.get(name.upper())
        return found.value if found else None, OriginKind.DOTENV

    @cached_property
    def _dotenv(self) -> Variables:
        return current_settings().dotenv


def only_names_a_variable(text: object) -> bool:
    found = _REFERENCE.fullmatch(text) if isinstance(text, str) else None
    return bool(found and found["name"] and not found["default"])
