"""Ordering the input that arrives while a run is at work."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Self, TypeVar

from iris_domain.errors import (
    IrisConflictError,
    IrisError,
    IrisInputError,
    IrisRunStateError,
    describe_exception,
)
from iris_domain.interactions import Response
from iris_domain.journal.events import CancelRequested, Event, InputSteered, RunStarted
from iris_domain.messages import UserMessage
from iris_domain.ports.store import RunQuery, RunRow
from iris_domain.runs import RunLimits, RunPhase, RunResult
from iris_runtime.arguments import check_id, check_request
from iris_runtime.features.base import NextInput
from iris_runtime.features.goals import GoalControl, Goals
from iris_runtime.journal.reader import read_run, require_run
from iris_runtime.log import log_failure
from iris_runtime.runs.host import Fits
from iris_runtime.runs.limits import stop_due
from iris_runtime.runs.start import MAX_QUEUED_RUNS, InputOutdated, input_message, require_a_conversation
from iris_runtime.service import Runner, StreamItem, Work
from iris_runtime.sessions.owners import Owner
from iris_runtime.sessions.submissions import Caller, InputUndelivered, Mode, Submission

T = TypeVar("T")


class SessionManager:
    """Feeds one conversation. Its queue lives in this process.

    `on_item` is called on the event loop with all that the runs stream, with each `InputUndelivered`,
    and with the exception that stops a run, if one does. It must not block.
    `runner` may be an owner's view. `deps` are for the runs that are given none, such as a goal's rounds.
    """

    def __init__(
        self,
        runner: Runner,
        session_id: str,
        *,
        limits: RunLimits | None = None,
        on_item: Callable[[StreamItem | InputUndelivered | Exception], object] | None = None,
        max_queued: int = 32,
        memory_namespace: str | None = None,
        deps: object = None,
    ) -> None:
        check_id("session_id", session_id)
        self.session_id, self._namespace = session_id, memory_namespace
        self._service, self._limits, self._on_item = runner.service, limits, on_item
        self._max_queued, self._own = max_queued, Caller(deps, copy_context())
        self._owner = Owner(runner.service.agent.store, runner.owner) if runner.owner else None
        self._model: str | None = None
        self._queue: deque[Submission] = deque()
        self._continuation: tuple[Work, Caller] | None = None
        self._task: asyncio.Task[None] | None = None
        self._has_news = self._in_a_run = self._closed = False

    @property
    def is_working(self) -> bool:
        return self._task is not None and not self._task.done()

    @property
    def goal(self) -> GoalControl:
        """While the goal is active, this manager starts a round whenever it has no other input."""
        self._require_open()
        self._service.agent.feature(Goals)
        require_a_conversation(self.session_id)
        return GoalControl(self._service, self._stored_id, self._wake)

    @property
    def model(self) -> str | None:
        """As it was last chosen."""
        return self._model

    async def choose_model(self, model: str | None) -> None:
        """For the runs that begin from now on. `None` is the agent's own. One that lacks a key is refused."""
        self._require_open()
        chosen = self._service.open_agent.with_model(check_request("", model=model).model)[0]
        if chosen.model.prepare:
            await chosen.model.prepare()
        self._model = model

    async def submit(self, text: str, mode: Mode = "steer", *, deps: object = None) -> Submission:
        """Queue input, and return at once.

        `steer` joins the run at its next step, and `follow_up` waits for the next run. With no
        unfinished run, either starts one. Behind a run that waits for a person, both wait for `resume`.
        Input with other `deps` than the run's never joins it.
        """
        if not isinstance(text, str) or mode not in ("steer", "follow_up"):
            raise IrisInputError("submit takes text, and a mode of steer or follow_up.")
        self._require_open()
        if len(self._queue) >= self._max_queued:
            raise IrisRunStateError(
                f"{self._max_queued} inputs are already queued. This one was not accepted."
            )
        submission = Submission(input_message(self._service.agent, text), mode, self._caller(deps))
        self._queue.append(submission)
        self._wake()
        return submission

    async def resume(
        self, run_id: str, *, interaction_id: str, response: Response, deps: object = None
    ) -> None:
        """As the runner's, but it returns at once, and queued input joins or follows the run."""
        await self._continue(
            run_id, partial(self._service.resuming, interaction_id=interaction_id, response=response), deps
        )

    async def recover(
        self, run_id: str, *, on_unknown: str = "stop", force: bool = False, deps: object = None
    ) -> None:
        """As the runner's, but it returns at once, and queued input joins or follows the run."""
        await self._continue(
            run_id, partial(self._service.recovering, on_unknown=on_unknown, force=force), deps
        )

    async def retry(self, run_id: str, *, deps: object = None) -> None:
        """As the runner's, under this manager's limits, but it returns at once."""
        await self._continue(
            run_id, partial(self._service.retrying, limits=self._limits, model=self._model), deps
        )

    async def wait(self) -> None:
        """Until all input is dealt with, or a run waits for a person or is paused."""
        while self._task and self.is_working:
            await asyncio.wait([self._task])

    async def interrupt(self) -> list[InputUndelivered]:
        """Cancel the conversation's unfinished runs. Returns the queued input, which is dropped."""
        dropped = await self._stop("The conversation was interrupted.")
        # The queued ones first, so that no worker begins them.
        for phase in (RunPhase.QUEUED, RunPhase.WAITING, RunPhase.ACTIVE):
            for row in await self._runs(phase):
                self._tell(await self._service.cancel(row.run_id, CancelRequested()))
        return dropped

    async def aclose(self) -> list[InputUndelivered]:
        """Cancel a run that is at work here, and leave one that waits. Returns the input that is dropped."""
        self._closed = True
        return await self._stop("The session manager was closed.")

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _caller(self, deps: object) -> Caller:
        return Caller(self._own.deps if deps is None else deps, copy_context())

    async def _stored_id(self) -> str:
        return await self._owner.session_id(self.session_id) if self._owner else self.session_id

    async def _continue(self, run_id: str, work_on: Callable[..., Work], deps: object) -> None:
        self._require_open()
        caller, stored = self._caller(deps), await self._owner.run_id(run_id) if self._owner else run_id
        work = work_on(stored, deps=caller.deps)
        if (await require_run(self._service.open_agent.store, stored)).session_id != await self._stored_id():
            raise IrisInputError(f"Run '{run_id}' is not in conversation '{self.session_id}'.")
        if self._in_a_run or self._continuation:
            raise IrisConflictError(f"A run is already at work in conversation '{self.session_id}'.")
        self._continuation = (work, caller)
        self._wake()

    def _wake(self) -> None:
        self._has_news = True
        if not self.is_working:
            self._task = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while self._has_news or self._queue:
            self._has_news = False
            continuation, self._continuation = self._continuation, None
            try:
                session_id = await self._stored_id()
                if continuation:
                    await self._follow(*continuation, [])
                elif self._queue and not await self._a_run_is_waiting():
                    first = self._queue.popleft()
                    await self._follow(
                        self._starting(session_id, first.text, first.caller), first.caller, [first]
                    )
                elif not self._queue and (work := await self._work_of_a_feature(session_id)):
                    await self._follow(work, self._own, [])
                elif not self._has_news:
                    return
            except InputOutdated:
                self._has_news = True
            except Exception as error:
                self._tell(error)
                self._drop_queue(describe_exception(error))

    def _starting(
        self, session_id: str, text: str, caller: Caller, supplied: NextInput | None = None
    ) -> Work:
        options = {"session_id": session_id, "limits": self._limits, "memory_namespace": self._namespace}
        request = check_request(text, model=self._model, owner=self._owner and self._owner.name, **options)
        return self._service.starting(request, supplied, deps=caller.deps)

    async def _work_of_a_feature(self, session_id: str) -> Work | None:
        for feature in self._service.agent.features:
            if await feature.wants_a_run(session_id) and not await self._a_run_is_waiting():
                for row in await self._runs(RunPhase.ACTIVE) or await self._runs(RunPhase.QUEUED):
                    return self._service.recovering(row.run_id, deps=self._own.deps)
                if supplied := await feature.next_input(session_id, self._service.listeners.publish):
                    return self._starting(session_id, supplied.text, self._own, supplied)
        return None

    async def _a_run_is_waiting(self) -> bool:
        """Asked of the store, since another process may have answered. An expired wait doesn't count."""
        agent = self._service.agent
        for row in await self._runs(RunPhase.WAITING):
            return stop_due(await read_run(agent.store, row), agent.clock.now()) is None
        return False

    async def _runs(self, phase: RunPhase) -> Sequence[RunRow]:
        query = RunQuery(session_id=await self._stored_id(), phase=phase, limit=MAX_QUEUED_RUNS + 1)
        return await self._service.open_agent.store.list_runs(query)

    async def _result(self, run_id: str) -> RunResult:
        store = self._service.open_agent.store
        return self._service.typed((await read_run(store, await require_run(store, run_id))).result())

    async def _follow(self, work: Work, caller: Caller, taken: list[Submission]) -> None:
        """One activation. `taken` gains the input that steers it."""
        run_id: str | None = None

        def take_steering(fits: Fits) -> list[UserMessage]:
            steering = [
                one
                for one in self._queue
                if one.mode == "steer"
                and (one.caller.deps is self._own.deps or one.caller.deps == caller.deps)
            ]
            while steering and not fits([submission.message for submission in steering]):
                steering.pop()
            self._queue = deque(submission for submission in self._queue if submission not in steering)
            taken.extend(steering)
            return [submission.message for submission in steering]

        def observe(item: StreamItem) -> None:
            nonlocal run_id
            is_own = isinstance(item, Event) and self._shown(item.session_id) == self._shown(self.session_id)
            run_id = item.run_id if isinstance(item, Event) and is_own else run_id
            if isinstance(item, RunStarted | InputSteered) and is_own:
                # A goal's round comes from no submission.
                for submission in [submission for submission in taken if submission.run_id is None][:1]:
                    submission.run_id = self._shown(item.run_id)
            self._tell(item)

        outcome: RunResult | Exception = IrisRunStateError("The run was interrupted.")
        self._in_a_run = True
        try:
            outcome = await self._service.run(work, observe, take_steering, caller.context.copy())
        except asyncio.CancelledError:
            with suppress(IrisError):
                if run_id:
                    self._tell(outcome := await self._result(run_id))
            raise
        except Exception as error:
            outcome = error
            raise
        finally:
            self._in_a_run = False
            # What never reached the journal goes back, to be dropped and reported with the rest.
            self._queue.extendleft(reversed([submission for submission in taken if not submission.run_id]))
            for submission in (submission for submission in taken if submission.run_id):
                submission.settle(self._shown(outcome))
        self._tell(outcome)
        # After a pause, nothing more is started until the host asks.
        self._has_news = outcome.run.phase is not RunPhase.QUEUED
        if not self._has_news:
            self._drop_queue("The run was paused.")

    async def _stop(self, reason: str) -> list[InputUndelivered]:
        self._continuation = None
        if self._task and self.is_working:
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])
        return self._drop_queue(reason)

    def _drop_queue(self, reason: str) -> list[InputUndelivered]:
        submissions, self._queue = self._queue, deque()
        reports = [InputUndelivered(text=submission.text, reason=reason) for submission in submissions]
        for submission, report in zip(submissions, reports, strict=True):
            submission.settle(IrisRunStateError(f"The input was not delivered. {reason}"))
            self._tell(report)
        return reports

    def _tell(self, item: StreamItem | InputUndelivered | Exception) -> None:
        try:
            if self._on_item:
                self._on_item(self._shown(item))
        except Exception as error:
            log_failure("on_item raised", error, self._service.agent.cleaner)

    def _shown(self, value: T) -> T:
        return self._owner.shown(value) if self._owner else value

    def _require_open(self) -> None:
        if self._closed:
            raise IrisRunStateError("This session manager is closed.")
