"""`context.yaml`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, field_validator

from iris_domain.config.fields import Integer, PathText, PositiveCount, Section, Text, rule_error

XML_NAME = re.compile(r"[^\W\d][\w.-]*")


def _shape(value: Any) -> str:
    return "<mapping>" if isinstance(value, dict) else "<list>" if isinstance(value, list) else "<text>"


SlotContent = Annotated[
    Annotated[str, Tag("<text>")]
    | Annotated[list[JsonValue], Tag("<list>")]
    | Annotated[dict[str, JsonValue], Tag("<mapping>")],
    Discriminator(_shape),
]


class Slot(Section):
    name: Text
    content: SlotContent
    order: Integer = 100
    attributes: dict[str, str] = Field(default_factory=dict)
    enabled: bool = True

    @field_validator("attributes")
    @classmethod
    def _names_fit_xml(cls, attributes: dict[str, str]) -> dict[str, str]:
        for name in attributes:
            if not XML_NAME.fullmatch(name):
                raise rule_error(
                    f"'{name}' must start with a letter, and hold only letters, digits, _ . and -"
                )
        return attributes


class PlainFile(Section):
    """A file whose text is given as it is. Its path starts from the workspace."""

    path: PathText
    required: bool = True


def _path_alone(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class ContextSection(Section):
    slots: tuple[Slot, ...] = ()
    files: tuple[Annotated[PlainFile, BeforeValidator(_path_alone)], ...] = ()
    template: PathText | None = None
    max_chars: PositiveCount | None = None


class ContextFile(Section):
    system: ContextSection
    memory: ContextSection = Field(default_factory=ContextSection)
    before_current_input: ContextSection = Field(default_factory=ContextSection)
