"""Checks of a call's arguments."""

from typing import TypeVar

from pydantic import ValidationError

from iris_domain.errors import IrisInputError
from iris_domain.interactions import Answer, Approve, Reject, Response, ToolOutput
from iris_domain.runs import AgentRunRequest, UnknownOutcomePolicy
from iris_domain.values import Frozen

Value = TypeVar("Value", bound=Frozen)


def checked(model: type[Value], /, **values: object) -> Value:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = "must not contain control characters" if "pattern" in problem["type"] else problem["msg"]
        reason = reason.removeprefix("Value error, ")
        raise IrisInputError(f"{problem['loc'][0]}: {reason}") from None


def check_id(name: str, value: str) -> str:
    if value is None:
        raise IrisInputError(f"{name} is required.")
    checked(AgentRunRequest, input="", **{name: value})
    return value


def check_count(name: str, value: int, minimum: int = 0) -> None:
    if not isinstance(value, int) or not minimum <= value < 2**62:
        raise IrisInputError(f"{name} must be a whole number, {minimum} or more.")


def check_request(input: object, **options: object) -> AgentRunRequest:
    for name in options.keys() - AgentRunRequest.model_fields.keys():
        raise TypeError(f"A run takes no argument '{name}'.")
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(input, AgentRunRequest):
        return checked(AgentRunRequest, input=input, **given)
    if given:
        raise IrisInputError(f"Put {', '.join(given)} in the AgentRunRequest, not beside it.")
    return input


def check_response(response: Response) -> Response:
    if not isinstance(response, Approve | Reject | Answer | ToolOutput):
        raise IrisInputError("response must be Approve(), Reject(reason), Answer(text) or ToolOutput(text).")
    return response


def check_policy(on_unknown: str) -> UnknownOutcomePolicy:
    if on_unknown not in tuple(UnknownOutcomePolicy):
        raise IrisInputError(f"on_unknown must be one of: {', '.join(UnknownOutcomePolicy)}.")
    return UnknownOutcomePolicy(on_unknown)
