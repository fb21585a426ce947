"""Where accepted work is done: in this process, or by workers."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing, suppress
from copy import copy
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from iris.exceptions import IrisConflictError, IrisError, IrisRunStateError, IrisStoreError
from iris.harness import (
    AgentRunner,
    AgentRunRequest,
    Event,
    OwnerView,
    Response,
    Run,
    RunLimits,
    RunPhase,
    RunResult,
    RunStarted,
)
from iris.ports import ASR
from iris_hosting.health import Health
from iris_hosting.progress import Fragment, Progress
from iris_hosting.sweeping import Sweeper

logger = logging.getLogger("iris.server")

Said = TypeVar("Said", bound=BaseModel)
WakeWorkers = Callable[[str], Awaitable[object]]
_Items = AsyncGenerator[Event | Fragment | RunResult, None]


class Accepted(BaseModel):
    """It is stored, and goes on whether or not anyone follows it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    run_id: str
    session_id: str


class Stopping(IrisError):
    """The host takes no more work."""


class NotAllowed(IrisError):
    """Only the host may ask for that, and not one of its users."""


class Dispatch(ABC):
    def __init__(self, runner: AgentRunner) -> None:
        self.runner: AgentRunner | OwnerView = runner
        self.progress, self.health = Progress(), Health(runner)
        self.actor: str | None = None
        config = runner.describe_configuration().agent_config
        self.agent_id, self._limits, self._whole = config.name, config.limits, runner
        self._stopping = asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()

    def for_owner(self, owner: str, actor: str | None = None) -> Self:
        """It shares this one's work, and reaches only that owner's data."""
        view = copy(self)
        view.runner, view.progress = self._whole.for_owner(owner), self.progress.of(owner)
        view.actor = actor
        return view

    def require_allowed(self, limits: RunLimits | None, **chosen: str | None) -> None:
        """An end user may not choose what the host pays for, or another's memory."""
        if self.runner.owner is None:
            return
        refused = [name for name, value in chosen.items() if value]
        for name, most in self._limits:
            given = getattr(limits, name) if limits and name in limits.model_fields_set else None
            most = most or RunLimits.model_fields[name].default
            refused += [f"limits.{name} over {most:g}"] if given and most and given > most else []
        if refused:
            raise NotAllowed(f"Only the host may set {refused[0]}.")

    def require_host(self, deed: str) -> AgentRunner:
        if self.runner.owner is not None:
            raise NotAllowed(f"Only the host may {deed}.")
        return self._whole

    @property
    def asr(self) -> ASR | None:
        """It holds nobody's data, so owners share it."""
        return self._whole.asr

    def signed(self, said: Said) -> Said:
        return said.model_copy(update={"actor": self.actor}) if self.actor else said

    @abstractmethod
    async def start(self, request: AgentRunRequest) -> Accepted: ...

    @abstractmethod
    async def resume(self, run_id: str, interaction_id: str, response: Response) -> Accepted: ...

    @abstractmethod
    async def recover(
        self, run_id: str, on_unknown: str = "stop", *, force: bool = False, actor: str | None = None
    ) -> Accepted: ...

    @abstractmethod
    async def retry(self, run_id: str, limits: RunLimits | None, model: str | None) -> Accepted: ...

    @abstractmethod
    async def abandoned(self) -> list[Run]:
        """The runs whose process died, and that stay so until someone recovers them."""

    async def cancel(self, run_id: str, reason: str | None = None, actor: str | None = None) -> RunResult:
        with self.health.noting_failures():
            result = await self.runner.cancel(run_id, reason=reason, actor=self.actor or actor)
        self.progress.wake(run_id)
        return result

    async def begin(self) -> None:
        self._stopping.clear()
        self.progress.over.clear()
        for run in await self.abandoned():
            logger.warning(
                "Run '%s' was left by a crash. Recover it on the page, or with iris recover.", run.run_id
            )

    async def stop(self) -> None:
        """Take no more work, let each run reach the end of its step, and then end the streams."""
        self._stopping.set()
        while self._tasks:
            # A task that has just been made has no run to pause yet.
            await asyncio.sleep(0)
            await self._whole.pause_runs()
        self.progress.end()

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def require_running(self) -> None:
        if self.is_stopping:
            raise Stopping("The server is stopping.")

    async def is_stalled(self, run: Run) -> bool:
        """It is unfinished, waits for no answer, and nobody will take it up unasked."""
        return False

    async def raise_if_dropped(self, run_id: str) -> None:
        """The journal can't say that a commit failed. It stands until someone takes the run up."""
        why = self.progress.failure(run_id)
        if why and await self.is_stalled(await self.runner.get_run(run_id)):
            raise IrisStoreError(why)

    async def latest_run(self, session_id: str) -> Run | None:
        return next(iter(await self.runner.list_runs(session_id, limit=1)), None)

    async def require_own(self, run_id: str) -> None:
        """Agents may share a store. Nobody who answers here has chosen this one for another's run."""
        if (owner := (await self.runner.get_run(run_id)).agent_id) != self.agent_id:
            raise IrisRunStateError(f"Run '{run_id}' is of agent '{owner}', and this server runs another.")

    def spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        """In a task of its own, which no client's leaving can cancel."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(_log_failure)


class InProcess(Dispatch):
    _sweeping: asyncio.Task[None] | None = None

    async def start(self, request: AgentRunRequest) -> Accepted:
        return await self._accept(self.runner.stream(request), None)

    async def resume(self, run_id: str, interaction_id: str, response: Response) -> Accepted:
        items = self.runner.stream_resume(
            run_id, interaction_id=interaction_id, response=self.signed(response)
        )
        return await self._accept(items, run_id)

    async def recover(
        self, run_id: str, on_unknown: str = "stop", *, force: bool = False, actor: str | None = None
    ) -> Accepted:
        items = self.runner.stream_recover(
            run_id, on_unknown=on_unknown, force=force, actor=self.actor or actor
        )
        return await self._accept(items, run_id)

    async def retry(self, run_id: str, limits: RunLimits | None, model: str | None) -> Accepted:
        return await self._accept(self.runner.stream_retry(run_id, limits=limits, model=model), None)

    async def abandoned(self) -> list[Run]:
        return [run for run in await self._own_runs("active") if await self.is_stalled(run)]

    async def begin(self) -> None:
        await super().begin()
        # These were paused between two steps, so there is nothing for a person to decide.
        for run in await self._own_runs("queued"):
            if (await self.runner.list_events(run.run_id, limit=1))[0].kind == "run.started":
                own = self.for_owner(run.owner) if run.owner else self
                self.spawn(own.recover(run.run_id))
        self._sweeping = asyncio.create_task(Sweeper(self._whole, self._advance, self.spawn).run())
        self._sweeping.add_done_callback(_log_failure)

    async def stop(self) -> None:
        if self._sweeping:
            self._sweeping.cancel()
        await super().stop()

    async def _advance(self, session_id: str) -> bool:
        if self.is_stopping:
            return False
        try:
            with self.health.noting_failures():
                return bool(await self._whole.advance(session_id, recover=False))
        except Exception as error:
            # If the store can't be read either, followers find that out by themselves.
            with suppress(IrisError):
                for run in await self._whole.list_runs(session_id, phase="active"):
                    own = self.for_owner(run.owner) if run.owner else self
                    shown = (await own.runner.get_run(run.run_id)).run_id
                    own.progress.fail(shown, _why_dropped(error))
            raise

    async def _own_runs(self, phase: str) -> list[Run]:
        runs = await self.runner.list_runs(phase=phase, limit=10_000)
        return [run for run in runs if run.agent_id == self.agent_id]

    async def is_stalled(self, run: Run) -> bool:
        if run.phase not in (RunPhase.ACTIVE, RunPhase.QUEUED) or self.progress.draft(run.run_id):
            return False
        # It may have ended since it was listed.
        return not await self.runner.is_held(run.run_id) and (await self.runner.get_run(run.run_id)) == run

    async def _accept(self, items: _Items, run_id: str | None) -> Accepted:
        self.require_running()
        stored: asyncio.Future[Accepted] = asyncio.get_running_loop().create_future()
        self.spawn(self._drive(items, run_id, stored))
        return await asyncio.shield(stored)

    async def _drive(self, items: _Items, run_id: str | None, stored: asyncio.Future[Accepted]) -> None:
        followed = None
        try:
            with self.health.noting_failures():
                async with aclosing(items):
                    async for item in items:
                        if isinstance(item, RunResult):
                            if not stored.done():
                                stored.set_result(_accepted(item.run))
                            continue
                        # A new run may first have to end an expired one.
                        if not followed and isinstance(item, Event if run_id else RunStarted):
                            followed = item.run_id
                            stored.set_result(_accepted(item))
                        self.progress.note(followed or "", item)
        except Exception as error:
            # After a conflict, someone else goes on with it.
            if followed and not isinstance(error, IrisConflictError):
                self.progress.fail(followed, _why_dropped(error))
            if stored.done():
                raise
            stored.set_exception(error)
        finally:
            stored.cancel()
            if followed:
                self.progress.forget(followed)


class ToWorkers(Dispatch):
    def __init__(self, runner: AgentRunner, wake_workers: WakeWorkers) -> None:
        super().__init__(runner)
        self._wake_workers = wake_workers

    async def start(self, request: AgentRunRequest) -> Accepted:
        self.require_running()
        return await self._enqueue(self.runner.enqueue(request))

    async def resume(self, run_id: str, interaction_id: str, response: Response) -> Accepted:
        self.require_running()
        return await self._enqueue(
            self.runner.enqueue_response(
                run_id, interaction_id=interaction_id, response=self.signed(response)
            )
        )

    async def recover(
        self, run_id: str, on_unknown: str = "stop", *, force: bool = False, actor: str | None = None
    ) -> Accepted:
        if force or on_unknown != "stop":
            raise IrisRunStateError("Workers recover runs by themselves, under their own --on-unknown.")
        return await self._announce(await self.runner.get_run(run_id))

    async def retry(self, run_id: str, limits: RunLimits | None, model: str | None) -> Accepted:
        self.require_running()
        return await self._enqueue(self.runner.enqueue_retry(run_id, limits=limits, model=model))

    async def cancel(self, run_id: str, reason: str | None = None, actor: str | None = None) -> RunResult:
        result = await super().cancel(run_id, reason, actor)
        await self._announce(result.run)
        return result

    async def abandoned(self) -> list[Run]:
        return []

    async def _enqueue(self, storing: Awaitable[RunResult]) -> Accepted:
        with self.health.noting_failures():
            result = await storing
        return await self._announce(result.run)

    async def _announce(self, run: Run) -> Accepted:
        try:
            view = self.runner
            await self._wake_workers(
                await view.stored_session_id(run.session_id)
                if isinstance(view, OwnerView)
                else run.session_id
            )
        except Exception as error:
            logger.warning("Run '%s' is stored, but no worker was told: %s", run.run_id, _cause(error))
        self.progress.wake(run.run_id)
        return _accepted(run)


def _accepted(of: Run | Event) -> Accepted:
    return Accepted(run_id=of.run_id, session_id=of.session_id)


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, IrisError) else f"unexpected {type(error).__name__}"


def _why_dropped(error: Exception) -> str:
    return f"The run can't go on here: {_cause(error)}"


def _log_failure(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        trace = error if logger.isEnabledFor(logging.DEBUG) else None
        logger.error("A run can't go on here: %s", _cause(error), exc_info=trace)
