"""Every failure has one shape, and names its cause."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from iris import exceptions
from iris.harness import RunError
from iris_hosting.dispatch import NotAllowed, Stopping


class Problem(BaseModel):
    error: RunError


class Refusal(HTTPException):
    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code


DESCRIBED: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 503)
}
_KNOWN: tuple[tuple[type[Exception], int, str], ...] = (
    (NotAllowed, 403, "not_allowed"),
    (exceptions.IrisNotFoundError, 404, "not_found"),
    (exceptions.IrisInputError, 422, "invalid_request"),
    (exceptions.IrisRunStateError, 409, "wrong_state"),
    (exceptions.IrisConflictError, 409, "conflict"),
    (exceptions.IrisConfigError, 503, "invalid_configuration"),
    (exceptions.IrisError, 503, "unavailable"),
    (ClientDisconnect, 400, "bad_request"),
)
_MOST_CAUSES = 5


def answer_with_causes(app: FastAPI) -> None:
    async def answer(_: Request, error: Exception) -> Response:
        return refusal_response(as_refusal(error))

    for kind in (HTTPException, RequestValidationError, exceptions.IrisError, ClientDisconnect):
        app.add_exception_handler(kind, answer)


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Stopping):
        return Refusal(503, "stopping", str(error), {"Retry-After": "1"})
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        return Refusal(error.status_code, code, f"{error.detail}.", error.headers)
    if isinstance(error, RequestValidationError):
        return Refusal(422, "invalid_request", " ".join(map(_cause, error.errors()[:_MOST_CAUSES])))
    return next(Refusal(status, code, str(error)) for kind, status, code in _KNOWN if isinstance(error, kind))


def problem_json(refusal: Refusal) -> str:
    return json.dumps({"error": {"code": refusal.code, "message": refusal.detail}})


def refusal_response(refusal: Refusal) -> Response:
    return Response(problem_json(refusal), refusal.status_code, refusal.headers, "application/json")


def _cause(problem: Mapping[str, Any]) -> str:
    if isinstance(problem.get("input"), bytes):
        return "Send JSON, with Content-Type: application/json."
    if problem["type"] == "json_invalid":
        return f"The body is not valid JSON: {problem['ctx']['error']}, at character {problem['loc'][-1]}."
    place = ".".join(str(part)[:50] for part in problem["loc"][1:9] or problem["loc"])
    return f"{place}: {problem['msg'].removeprefix('Value error, ')[:200].rstrip('.')}."
