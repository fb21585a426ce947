"""The check of a final answer against `response_format`, or against a Python type."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple, Self

from pydantic import JsonValue

from iris_domain.cleaning import Cleaner
from iris_domain.config.model import OutputSchema, ResponseFormat
from iris_domain.journal.events import OutputRejected, OutputType
from iris_domain.messages import UserMessage, text_content
from iris_runtime.context.templates import PromptSet
from iris_runtime.model.output_types import AnswerType
from iris_runtime.model.schemas import schema_check
from iris_runtime.model.wrapped_json import parse_answer


class OutputRule(NamedTuple):
    response_format: ResponseFormat | None
    """What the provider is asked to enforce."""
    schema: dict[str, JsonValue] | None
    problems: Callable[[JsonValue], Iterable[str]]
    type: AnswerType | None = None

    @classmethod
    def of_format(cls, declared: ResponseFormat) -> Self:
        """Raises `ValueError` if the schema is not a usable JSON Schema."""
        if isinstance(declared, OutputSchema):
            return cls(declared, declared.json_schema, schema_check(declared.json_schema))
        return cls(declared, None, _object_check)

    @classmethod
    def of_type(cls, kind: AnswerType) -> Self:
        return cls(format_for(kind.recorded), kind.recorded.json_schema, kind.problems, kind)

    def parse(self, text: str, cleaner: Cleaner) -> JsonValue:
        """Raises `ValueError` with what the model should mend."""
        try:
            value: JsonValue = parse_answer(text)
        except ValueError as error:
            raise ValueError(f"it is not JSON ({error})") from None
        if problems := [cleaner.text(problem)[:300] for problem in islice(self.problems(value), 5)]:
            raise ValueError("; ".join(problems))
        return value


def format_for(output: OutputType) -> OutputSchema | None:
    """Providers enforce only a schema whose top is an object."""
    if output.json_schema.get("type") != "object":
        return None
    name = re.sub(r"[^A-Za-z0-9_-]", "", str(output.json_schema.get("title", "")))[:64]
    return OutputSchema(name=name or "answer", json_schema=output.json_schema)


def reject_output(problem: str, prompts: PromptSet, cleaner: Cleaner) -> OutputRejected:
    request = cleaner.text(prompts.render("output_repair", problem=problem) or problem)
    return OutputRejected(problem=cleaner.text(problem), message=UserMessage(content=text_content(request)))


def _object_check(value: JsonValue) -> Iterable[str]:
    return [] if isinstance(value, dict) else ["it is not a JSON object"]
