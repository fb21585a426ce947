"""One run of the agent on one sample, from its input to its runner's closing."""

import asyncio
from contextlib import suppress

import anyio
from inspect_ai.solver import TaskState

from iris.eval._inspect_internals import check_limits
from iris.eval._transcript import SampleTranscript
from iris.harness import AgentRunner
from iris_domain.errors import IrisError
from iris_domain.interactions import Approve, InteractionKind, PendingInteraction, Reject
from iris_domain.journal.events import Event
from iris_domain.ports.store import Store
from iris_domain.runs import AgentRunRequest, RunResult
from iris_runtime.listeners import Listener

_ACTOR = "iris.eval"


class Attempt:
    def __init__(self, state: TaskState, run_id: str, store: Store, *, approves: bool) -> None:
        self._state, self._run_id, self._approves = state, run_id, approves
        self._transcript = SampleTranscript(state, run_id, store)
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self.result: RunResult | None = None
        """Set even when `run` raises, if the run began and its store still works."""

    def listener(self) -> Listener:
        async def enqueue(event: Event) -> None:
            self._events.put_nowait(event)

        return enqueue

    async def run(self, runner: AgentRunner, request: AgentRunRequest) -> None:
        # AnyIO cancels its tasks again at every await, which would break into the commit of the
        # cancellation. It doesn't know of this task, so that is cancelled only once.
        driver = asyncio.create_task(self._drive(runner, request))
        driver.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            while event := await self._events.get():
                with anyio.CancelScope(shield=True):
                    await self._transcript.add(event)
                messages = self._state.messages
                check_limits(len(messages), needs_another=messages[-1].role != "assistant")
            driver.result()
        finally:
            with anyio.CancelScope(shield=True):
                await self._finish(runner, driver)

    async def _drive(self, runner: AgentRunner, request: AgentRunRequest) -> None:
        result = await runner.start(request)
        while asked := result.pending_interaction:
            result = await runner.resume(
                self._run_id, interaction_id=asked.interaction_id, response=self._response(asked)
            )
        self.result = result

    def _response(self, asked: PendingInteraction) -> Approve | Reject:
        if asked.kind is not InteractionKind.PERMISSION:
            return Reject("Nobody is here to answer. Decide for yourself.", actor=_ACTOR)
        return Approve(actor=_ACTOR) if self._approves else Reject("Nobody is here to approve.", actor=_ACTOR)

    async def _finish(self, runner: AgentRunner, driver: asyncio.Task[None]) -> None:
        async with runner:
            driver.cancel()
            await asyncio.gather(driver, return_exceptions=True)
            # It may be waiting, or not have begun. An error here would hide the reason for stopping.
            with suppress(IrisError):
                self.result = self.result or await runner.cancel(self._run_id, actor=_ACTOR)
        while not self._events.empty():
            if event := self._events.get_nowait():
                await self._transcript.add(event)
        self._transcript.close()
