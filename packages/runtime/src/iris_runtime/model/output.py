"""The check of a final answer against `response_format`."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from pydantic import JsonValue

from iris_domain.cleaning import Cleaner
from iris_domain.config.model import OutputSchema, ResponseFormat
from iris_domain.journal.events import OutputRejected
from iris_domain.messages import UserMessage, text_content
from iris_runtime.context.templates import PromptSet
from iris_runtime.model.json_text import parse_answer


class OutputRule:
    def __init__(self, response_format: ResponseFormat, cleaner: Cleaner) -> None:
        """Raises `ValueError` if the schema is not a usable JSON Schema."""
        self.schema = response_format.json_schema if isinstance(response_format, OutputSchema) else None
        self._problems = _schema_check(self.schema) if self.schema is not None else _object_check
        self._cleaner = cleaner

    def parse(self, text: str) -> JsonValue:
        """Raises `ValueError` with what the model should mend."""
        try:
            value: JsonValue = parse_answer(text)
        except ValueError as error:
            raise ValueError(f"it is not JSON ({error})") from None
        if problems := [self._cleaner.text(problem)[:300] for problem in islice(self._problems(value), 5)]:
            raise ValueError("; ".join(problems))
        return value


def output_rule(response_format: ResponseFormat | None, cleaner: Cleaner) -> OutputRule | None:
    return OutputRule(response_format, cleaner) if response_format and response_format != "text" else None


def reject_output(problem: str, prompts: PromptSet, cleaner: Cleaner) -> OutputRejected:
    request = cleaner.text(prompts.render("output_repair", problem=problem) or problem)
    return OutputRejected(problem=cleaner.text(problem), message=UserMessage(content=text_content(request)))


def _object_check(value: JsonValue) -> Iterable[str]:
    return [] if isinstance(value, dict) else ["it is not a JSON object"]


def _schema_check(schema: dict[str, Any]) -> Callable[[JsonValue], Iterable[str]]:
    # Imported here, because it is slow to import and most agents have no schema.
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    draft = validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"is not a valid JSON Schema: at {error.json_path}, {error.message}") from None
    # An empty registry, so that a `$ref` is never fetched from the network.
    validator = draft(schema, registry=Registry())

    def problems(value: JsonValue) -> Iterable[str]:
        try:
            yield from (f"at {error.json_path}, {error.message}" for error in validator.iter_errors(value))
        except Unresolvable as error:
            yield f"the schema refers to '{error.ref}', which it doesn't define"

    return problems
