"""A test case, as its YAML file declares it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, Tag, model_validator

from iris_domain.config.fields import PathText, PositiveCount, PositiveNumber, Section, Text, rule_error
from iris_domain.config.source import KeyLines
from iris_domain.tools import ToolSpec

NEED_A_MODEL = ("max_cost_usd", "rubric")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise rule_error(f"is not a regular expression: {error}") from None
    return pattern


_OneOrMore = Annotated[
    Annotated[Text, Tag("<one>")] | Annotated[tuple[Text, ...], Tag("<more>")],
    Discriminator(lambda given: "<more>" if isinstance(given, list | tuple) else "<one>"),
]
# A scalar is text, so that `3.50` stays as it was typed.
_TextOrJson = Annotated[
    Annotated[str, Tag("<text>")] | Annotated[JsonValue, Tag("<json>")],
    Discriminator(lambda given: "<json>" if given is None or isinstance(given, dict | list) else "<text>"),
]


def _as_reason(given: object) -> object:
    return ("No." if given else None) if isinstance(given, bool) else given


class CallPattern(Section):
    tool: Text
    """With `*` as a wildcard."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """The call may have more."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, data: Any) -> Any:
        return {"tool": data} if isinstance(data, str) else data


class Expectations(Section):
    calls: tuple[CallPattern, ...] = ()
    in_order: bool = False
    never: tuple[CallPattern, ...] = ()
    refused: tuple[CallPattern, ...] = ()
    approvals: tuple[CallPattern, ...] | None = None
    contains: _OneOrMore = ()
    matches: Annotated[Text, AfterValidator(_compiles)] | None = None
    output: JsonValue = None
    max_steps: PositiveCount | None = None
    max_cost_usd: PositiveNumber | None = None
    rubric: Text | None = None

    @property
    def stated(self) -> list[str]:
        """The keys that could fail."""
        fields = type(self).model_fields
        return [key for key, value in self if key != "in_order" and value != fields[key].default]


class CaseCall(Section):
    """A call that the model may make, and what then happens. Offline, the model makes it."""

    tool: Text
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    ignore: tuple[Text, ...] = ()
    """The arguments that a live model may word differently."""
    together: bool = False
    """It is in the same reply as the call before it."""
    reject: Annotated[Text | None, BeforeValidator(_as_reason)] = None
    edit: dict[str, JsonValue] | None = None
    result: _TextOrJson = None
    is_error: bool = False
    images: tuple[PathText, ...] = ()
    calls: "tuple[CaseCall, ...] | None" = None
    """A subagent's. With them it is run, and `result` is its answer offline."""

    @model_validator(mode="after")
    def _has_one_response(self) -> Self:
        if self.reject and self.edit is not None:
            raise rule_error("can't have both reject and edit")
        return self


class Turn(Section):
    input: str = ""
    images: tuple[PathText, ...] = ()
    context: dict[Annotated[Text, Field(max_length=200)], Text] | None = None
    """In place of what the host's context source gives."""
    reminders: dict[Annotated[Text, Field(max_length=200)], Text] = Field(default_factory=dict)
    """What the model is told, once, when it first answers."""
    calls: tuple[CaseCall, ...] = ()
    answer: _TextOrJson = None
    """The model's, offline."""
    expect: Expectations = Field(default_factory=Expectations)

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if not (self.input.strip() or self.images):
            raise rule_error("needs an input")
        return self


class CaseFile(Section):
    owner: Text | None = None
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    output_schema: dict[str, JsonValue] | None = None
    external_tools: tuple[ToolSpec, ...] = ()
    history: tuple[dict[str, JsonValue], ...] = ()
    """In OpenAI's chat format."""
    turns: tuple[Turn, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not any(turn.expect.stated for turn in self.turns):
            raise rule_error("has no turn with anything under expect, so the case can't fail", key="turns")
        return self


@dataclass(frozen=True, repr=False)
class Case:
    """From `iris.testing.load_cases`."""

    name: str
    declared: CaseFile
    keys: KeyLines
    images: Mapping[str, bytes]
    """By the path that names each."""

    def __repr__(self) -> str:
        return self.name
