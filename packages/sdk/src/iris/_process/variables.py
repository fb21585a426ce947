"""Variables from the environment and from a named dotenv file. Neither changes `os.environ`."""

import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from iris._loading.problems import MAX_PROBLEMS
from iris_domain.config.origins import OriginKind, ValueOrigin
from iris_domain.documents import MAX_EXPANDED_CHARS, SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError

_NAME = re.compile(r"[\w.-]+")


@dataclass(frozen=True, repr=False)
class Variable:
    value: str
    origin: ValueOrigin


Variables = dict[str, Variable]
"""By name in capitals, since letter case doesn't count."""


def environment_variables(*, named: Callable[[str], bool]) -> Variables:
    return {
        name.upper(): Variable(value, ValueOrigin(kind=OriginKind.ENVIRONMENT, variable=name))
        for name, value in os.environ.items()
        if value and named(name.upper())
    }


def read_dotenv(document: SourceDocument) -> Variables:
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    file, known = document.original_path, dict(os.environ)
    variables: Variables = {}
    problems, room = [], MAX_EXPANDED_CHARS
    for binding in parse_stream(io.StringIO(document.require_text())):
        written = binding.original.string
        line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        # The line itself is never quoted, since it may hold a key.
        if binding.error or (binding.key and binding.value is None):
            problems.append(
                ConfigProblem(file=file, line=line, message="is not NAME=value. Check its quotes.")
            )
        elif binding.key and not _NAME.fullmatch(binding.key):
            message = (
                "has a name with a character, perhaps an invisible one, other than letters, digits and _"
            )
            problems.append(ConfigProblem(file=file, line=line, message=message))
        elif binding.key and (first := variables.get(binding.key.upper())):
            problems.append(
                ConfigProblem(
                    file=file, line=line, key=binding.key, message=f"repeats line {first.origin.line}"
                )
            )
        elif binding.key:
            value = binding.value or ""
            if not written.partition("=")[2].lstrip().startswith("'"):
                parts = [atom.resolve(known) for atom in parse_variables(value)]
                if (room := room - sum(map(len, parts))) < 0:
                    raise IrisConfigError.at(file, "expands to more than 16 MiB of text", line=line)
                value = "".join(parts)
            known.setdefault(binding.key, value)
            origin = ValueOrigin(kind=OriginKind.DOTENV, file=file, line=line, variable=binding.key)
            variables[binding.key.upper()] = Variable(value, origin)
    if problems:
        raise IrisConfigError(*problems[:MAX_PROBLEMS])
    return {name: variable for name, variable in variables.items() if variable.value}
