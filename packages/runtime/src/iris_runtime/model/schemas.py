"""Checking a value against a JSON Schema."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import JsonValue


def schema_check(schema: dict[str, Any]) -> Callable[[JsonValue], Iterable[str]]:
    """The check gives a value's problems. Raises `ValueError` for a schema that can't be used."""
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
