"""The building blocks of configuration models."""

from collections.abc import Callable, Collection
from enum import EnumType, StrEnum
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, cast, get_args, get_origin
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from iris_domain.errors import nearest
from iris_domain.values import Frozen


class Loading(NamedTuple):
    """The context in which a person's file is validated. A stored configuration has none."""

    installed: Callable[[str], Collection[str]]
    """The short names that packages have registered for a port."""
    is_child: bool = False


def rule_error(message: str, *, key: str | None = None, suggestion: str | None = None) -> PydanticCustomError:
    """An error in Iris's own words. `key` places it elsewhere than the field being validated."""
    return PydanticCustomError(
        "rule", "{message}", {"key": key, "message": message, "suggestion": suggestion}
    )


def folded(word: str) -> str:
    """The same for `chat_completions`, `Chat-Completions` and `chatCompletions`."""
    return "".join(word.lower().replace("_", "").replace("-", "").split())


def _choices_in(annotation: Any) -> list[str]:
    if isinstance(annotation, EnumType):
        return list(map(str, annotation))
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [choice for inner in get_args(annotation) for choice in _choices_in(inner)]


@cache
def _choices(model: type[Frozen], key: str) -> dict[str, str]:
    return {folded(choice): choice for choice in _choices_in(model.model_fields[key].annotation)}


def _respelt(value: Any, choices: dict[str, str]) -> Any:
    if isinstance(value, list | tuple):
        return [choices.get(folded(item), item) if isinstance(item, str) else item for item in value]
    return choices.get(folded(value), value) if isinstance(value, str) else value


class Section(Frozen):
    """A mapping in a YAML file. An empty key takes its default, and a choice may be in any letter case."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _as_people_write(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        read = dict(data)
        for key in cls.model_fields.keys() & data.keys():
            if data[key] is None:
                del read[key]
            elif isinstance(data[key], str | list | tuple) and (choices := _choices(cls, key)):
                read[key] = _respelt(data[key], choices)
        return read


SomeSection = TypeVar("SomeSection", bound=Section)


def defaults_of(section: type[SomeSection]) -> Callable[[], SomeSection]:
    """The factory of a section that is left out. Calling the class would build a schema for that alone."""
    return lambda: cast(SomeSection, section.model_construct())


ADDED_LATER = object()
"""Marks a key that the first release lacked. At its default, it doesn't move an agent's snapshot id."""


def unused_additions(section: Section) -> dict[str, Any]:
    """For `model_dump(exclude=...)`."""
    unused: dict[str, Any] = {}
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if ADDED_LATER in field.metadata and value == field.get_default(call_default_factory=True):
            unused[name] = True
        elif isinstance(value, Section):
            unused[name] = unused_additions(value)
    return unused


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise rule_error("must be a number")
    return value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise rule_error("must not be empty")
    return value


def _path_text(value: Any) -> Any:
    text = value.__fspath__() if hasattr(value, "__fspath__") else value
    if isinstance(text, str) and "\0" in text:
        raise rule_error("must not contain a NUL character")
    return text


def _reference(value: str) -> str:
    module, _, name = value.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
        raise rule_error(f"must be written module:function, such as my_tools:search, not '{value}'")
    return value


def adapter_for(port: str, built_in: type[StrEnum]) -> BeforeValidator:
    """For a key that takes a built-in adapter's name, an installed one's, or `module:factory`."""

    def check(value: Any, info: ValidationInfo) -> Any:
        if value in tuple(built_in):
            return built_in(value)
        if isinstance(value, str) and ":" in value:
            return _reference(value)
        names = [*built_in, *(info.context.installed(port) if info.context else ())]
        if isinstance(value, str) and (value in names or not info.context):
            return value
        message = f"must be one of: {', '.join(names)}, or module:factory"
        raise rule_error(message, suggestion=nearest(str(value), names))

    return BeforeValidator(check)


Options = Annotated[dict[str, JsonValue], ADDED_LATER]
"""The keywords for the factory of a section's adapter."""


def _http_url(value: str) -> str:
    try:
        url = urlsplit(value)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or not value.isprintable() or " " in value:
        raise rule_error("must be an http:// or https:// address, such as http://localhost:8080/v1")
    return value


_numeric = BeforeValidator(_not_boolean)
NOT_BLANK = AfterValidator(_not_blank)
Text = Annotated[str, NOT_BLANK]
PathText = Annotated[Text, BeforeValidator(_path_text)]
Reference = Annotated[str, AfterValidator(_reference)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
Number = Annotated[float, _numeric]
Integer = Annotated[int, _numeric]
Count = Annotated[int, Field(ge=0), _numeric]
PositiveCount = Annotated[int, Field(gt=0), _numeric]
PositiveNumber = Annotated[float, Field(gt=0), _numeric]
Ratio = Annotated[float, Field(gt=0, lt=1), _numeric]
BlankOrHttpUrl = Annotated[str, AfterValidator(lambda value: value.strip() and _http_url(value))]
