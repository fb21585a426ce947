"""A server's question, to Iris's terms and back."""

import re
from functools import partial
from itertools import islice

from jsonschema import FormatChecker
from mcp import types
from referencing.exceptions import Unresolvable

from iris_domain.ports.tool_servers import Caller
from iris_domain.tool_servers import Elicitation, FormContent
from iris_mcp.schemas import Schema, argument_validator, offered_schema

DECLINED = types.ElicitResult(action="decline")
_MAX_QUESTION_CHARS = 100_000
_WEB_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)


async def put_to(caller: Caller, server: str, params: types.ElicitRequestParams) -> types.ElicitResult:
    if len(params.model_dump_json()) > _MAX_QUESTION_CHARS:
        caller.remark("The server asked a question that is too long to show, so it was declined.")
        return DECLINED
    if isinstance(params, types.ElicitRequestURLParams):
        # A host may make a link of it.
        if not _WEB_ADDRESS.fullmatch(params.url):
            caller.remark("The server asked the user to open something that is no web page. It was declined.")
            return DECLINED
        question = Elicitation(server=server, message=params.message, url=params.url)
    else:
        schema = offered_schema(params.requested_schema)
        question = Elicitation(server=server, message=params.message, requested_schema=schema)
    reply = await caller.ask(question, partial(_completed, question.requested_schema))
    if reply.action != "accept" or question.url:
        return types.ElicitResult(action=reply.action)
    return types.ElicitResult(action="accept", content={**(reply.content or {})})


def _completed(schema: Schema, given: FormContent) -> FormContent:
    fields = {name: field for name, field in schema.get("properties", {}).items() if isinstance(field, dict)}
    if unknown := given.keys() - fields.keys():
        raise ValueError(f"The form has no field '{min(unknown)}'.")
    defaults = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    content = defaults | given
    validator = argument_validator(schema, schema).evolve(format_checker=FormatChecker())
    try:
        errors = list(islice(validator.iter_errors(content), 10))
    except (Unresolvable, RecursionError, re.error):
        # The server is left to judge.
        return content
    if errors:
        raise ValueError("; ".join(": ".join((*map(str, error.path), error.message)) for error in errors))
    return content
