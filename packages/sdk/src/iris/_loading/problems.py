"""pydantic's errors, put into a person's words and placed in their file."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from iris_domain.config.source import KeyLines
from iris_domain.errors import ConfigProblem, nearest

MAX_PROBLEMS = 100
"""Of one kind, in one file. The wrong file altogether could have thousands."""
_NEAR = 0.75
_WORDING = {
    "missing": "is required",
    "model_type": "must be a mapping of keys and values",
    "dict_type": "must be a mapping of keys and values",
    "tuple_type": "must be a list, such as [a, b]",
    "string_type": "must be text. If it starts with { or [, or contains ': ', put it in quotes.",
    "string_pattern_mismatch": "must be 1 to 64 letters, digits, _ or -",
    "too_short": "must not be empty",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "invalid-json-value": "must be text, a number, a boolean, null, or a list or mapping of those",
}


def key_path(error: ErrorDetails) -> tuple[str | int, ...]:
    """Without the `<tags>` that name a union's branches."""
    return tuple(part for part in error["loc"] if not re.fullmatch(r"<\w+>|\[key\]", str(part)))


def explain_errors(error: ValidationError, model: type[BaseModel], keys: KeyLines) -> list[ConfigProblem]:
    found = error.errors()[:MAX_PROBLEMS]
    # A list whose only item is wrong is also said to be empty.
    above = {details["loc"][:end] for details in found for end in range(len(details["loc"]))}
    problems = [
        _explain(one, model, keys) for one in found if one["type"] != "too_short" or one["loc"] not in above
    ]
    if (more := error.error_count() - MAX_PROBLEMS) > 0:
        problems.append(keys.problem("", f"has {more:,} more problems than are listed"))
    # A misspelt key is one mistake, not also a missing key.
    meant = {_sibling(p.key, p.suggestion) for p in problems if p.key and p.suggestion}
    return [p for p in problems if p.key not in meant or not p.message.startswith("is required")]


def _sibling(key: str, name: str) -> str:
    return ".".join([*key.split(".")[:-1], name])


def _explain(error: ErrorDetails, model: type[BaseModel], keys: KeyLines) -> ConfigProblem:
    path, context = key_path(error), error.get("ctx", {})
    key = context.get("key") or ".".join(map(str, path))
    if error["type"] == "extra_forbidden":
        return keys.problem(key, *_unknown_key(model, path))
    if error["type"] in ("enum", "literal_error"):
        choices, given = re.findall(r"'([^']*)'", context["expected"]), error["input"]
        match = nearest(given, choices) if isinstance(given, str) else None
        return keys.problem(key, f"must be one of: {', '.join(choices)}", match)
    if error["type"] == "too_long":
        return keys.problem(key, f"has more than {context['max_length']:,} entries")
    fallback = error["msg"].replace("Input should be", "must be").removeprefix("Value error, ")
    return keys.problem(key, _WORDING.get(error["type"], fallback), context.get("suggestion"))


def _unknown_key(model: type[BaseModel], path: Sequence[str | int]) -> tuple[str, str | None]:
    name, owner = str(path[-1]), model
    for part in path[:-1]:
        owner = _sections(owner).get(str(part)) or owner
    if name.lower().replace("-", "_") in ("api_key", "apikey") and "api_key" not in owner.model_fields:
        return "doesn't belong in this file. Set IRIS_PROVIDER_API_KEYS__<PROVIDER> in the environment.", None
    # Wrong indentation moves a key up or down. In another branch, the name most likely means something else.
    here = "".join(f"{part}." for part in path[:-1] if isinstance(part, str))
    homes = [key.removesuffix(name) for key in _dotted_keys(model) if key.rpartition(".")[2] == name]
    in_line = [home for home in homes if home.startswith(here) or here.startswith(home)]
    if 0 < len(in_line) <= 2:
        return "is not a key at this level", in_line[0] + name
    if match := nearest(name, (key for key in _sections(owner) if _is_near(name, key))):
        return "is not a known key", match
    return f"is not a known key. The keys here are: {', '.join(_sections(owner))}.", None


def _is_near(written: str, key: str) -> bool:
    """A slip of the fingers, or a word more or fewer."""
    written, key = written[:200].lower(), key.lower()
    ours, theirs = (set(re.split(r"[-_ ]", one)) for one in (written, key))
    return ours <= theirs or theirs <= ours or SequenceMatcher(None, written, key).ratio() >= _NEAR


def _sections(model: type[BaseModel]) -> dict[str, type[BaseModel] | None]:
    """Each key of a model, with the model of what is under it."""
    return {field.alias or name: _model_in(field.annotation) for name, field in model.model_fields.items()}


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _dotted_keys(model: type[BaseModel], prefix: str = "", above: tuple[type, ...] = ()) -> Iterator[str]:
    for name, section in _sections(model).items():
        yield prefix + name
        if section and section not in (model, *above):
            yield from _dotted_keys(section, f"{prefix}{name}.", (model, *above))
