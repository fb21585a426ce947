"""What becomes of the input that a `SessionManager` accepts."""

import asyncio
from contextvars import Context
from typing import Literal, NamedTuple

from iris_domain.errors import (
    IrisRunStateError,
)
from iris_domain.messages import UserMessage
from iris_domain.runs import RunResult
from iris_domain.values import Frozen

Mode = Literal["steer", "follow_up"]


class InputUndelivered(Frozen):
    """Input that was accepted, and that no run will see."""

    kind: Literal["input.undelivered"] = "input.undelivered"
    text: str
    reason: str


class Caller(NamedTuple):
    """What a run takes from the request that asked for it."""

    deps: object
    context: Context


class Submission:
    """One piece of accepted input. `run_id` is set once it is stored in a run."""

    def __init__(self, message: UserMessage, mode: Mode, caller: Caller) -> None:
        self.caller = caller
        self.text, self.mode, self.message = message.text, mode, message
        self.run_id: str | None = None
        self._settled = asyncio.Event()
        self._outcome: RunResult | Exception | None = None

    async def result(self) -> RunResult:
        """Wait until its run waits or ends. Raises if it was not delivered, or the run could not go on."""
        await self._settled.wait()
        if not isinstance(self._outcome, RunResult):
            raise self._outcome or IrisRunStateError("The input was not delivered.")
        return self._outcome

    def settle(self, outcome: RunResult | Exception) -> None:
        self._outcome = outcome
        self._settled.set()
