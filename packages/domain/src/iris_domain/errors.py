"""Every error that Iris raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from typing import Self

from pydantic import ValidationError

from iris_domain.values import Frozen


class IrisError(Exception):
    """The base of Iris's errors. Its message is written for the person who must act on it."""


class ConfigProblem(Frozen):
    """One thing that is wrong in a configuration, and where."""

    message: str
    file: str | None = None
    line: int | None = None
    key: str | None = None
    suggestion: str | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        text = ": ".join(part for part in (place, self.key, self.message) if part)
        return f"{text.rstrip('.')}. Did you mean '{self.suggestion}'?" if self.suggestion else text


class IrisConfigError(IrisError):
    """A configuration can't be used. `problems` holds everything that was found wrong."""

    def __init__(self, *problems: str | ConfigProblem) -> None:
        self.problems = tuple(ConfigProblem(message=p) if isinstance(p, str) else p for p in problems)
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @classmethod
    def at(cls, file: object, message: str, *, line: int | None = None) -> Self:
        return cls(ConfigProblem(file=str(file), line=line, message=message))

    @classmethod
    def needs_extra(cls, extra: str) -> Self:
        return cls(
            f"This needs Iris's '{extra}' extra. In a checkout, run: uv sync --extra {extra}\n"
            f'Where Iris is installed with pip, run: pip install "iris-agent-kit[{extra}]"'
        )


class IrisInputError(IrisError, ValueError):
    """An argument of a call is not acceptable."""


class UnusableOption(IrisInputError, IrisConfigError):
    """A run asks for what this agent's configuration can't give. Either can be mended."""


class IrisNotFoundError(IrisError, LookupError):
    """The store has no such run, step or blob."""


class IrisRunStateError(IrisError):
    """The run or its conversation is not in a state for what was asked."""


class IrisConflictError(IrisError):
    """Someone else got there first, or is still at work."""


class IrisVersionConflictError(IrisConflictError):
    """The journal has records that the writer has not seen."""


class IrisLeaseError(IrisConflictError):
    """The conversation's lease belongs to someone else."""


class IrisStoreError(IrisError):
    """The store can't be opened, read or written."""


class IrisToolError(IrisError):
    """A tool can't do what was asked. The model is given the message as it is."""


class ModelErrorCode(StrEnum):
    UNREACHABLE = "model_unreachable"
    TIMEOUT = "model_timeout"
    RATE_LIMITED = "model_rate_limited"
    SERVER_ERROR = "model_server_error"
    INTERRUPTED = "model_reply_interrupted"
    EMPTY_REPLY = "model_reply_empty"
    INVALID_REPLY = "model_reply_invalid"
    UNAUTHORIZED = "model_unauthorized"
    REJECTED = "model_request_rejected"
    CONTEXT_OVERFLOW = "context_overflow"
    QUOTA_EXHAUSTED = "model_quota_exhausted"
    TOO_LARGE = "request_too_large"
    STALE_REASONING = "reasoning_rejected"
    ROLE_ORDER = "role_order_rejected"
    INVALID_CALL = "model_call_invalid"


PASSING = {
    ModelErrorCode.UNREACHABLE,
    ModelErrorCode.TIMEOUT,
    ModelErrorCode.RATE_LIMITED,
    ModelErrorCode.SERVER_ERROR,
    ModelErrorCode.INTERRUPTED,
    ModelErrorCode.EMPTY_REPLY,
}
WORTH_ANOTHER_MODEL = {*PASSING, ModelErrorCode.QUOTA_EXHAUSTED}


class IrisModelError(IrisError):
    """One attempt at a model request failed. The code decides whether another is made."""

    def __init__(
        self,
        message: str,
        code: ModelErrorCode = ModelErrorCode.REJECTED,
        *,
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after_seconds = retry_after_seconds

    @property
    def retryable(self) -> bool:
        return self.code in PASSING


def nearest(word: str, names: Iterable[str]) -> str | None:
    """The valid name that `word` is most likely a misspelling of."""
    by_lower = {name.lower(): name for name in names}
    matches = get_close_matches(word[:200].lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def describe_exception(error: BaseException) -> str:
    """One line for an exception, with its type unless the message was written to stand alone."""
    text = " ".join((_without_input(error) if isinstance(error, ValidationError) else str(error)).split())
    if isinstance(error, IrisError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _without_input(error: ValidationError) -> str:
    """pydantic quotes the two ends of a long value, and a key that is cut so can't be masked."""
    places = ((".".join(map(str, (error.title, *one["loc"]))), one["msg"]) for one in error.errors())
    return "; ".join(f"{place}: {message}" for place, message in places)
