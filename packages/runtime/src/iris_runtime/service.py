"""What a runner delegates to: its activations, its readiness and its listeners."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextvars import Context
from functools import partial
from typing import Any, Protocol, TypedDict, TypeVar, Unpack, cast
from weakref import WeakSet

from iris_domain.errors import IrisInputError, IrisRunStateError
from iris_domain.interactions import Response
from iris_domain.journal.events import CancelRequested, Event
from iris_domain.runs import AgentRunRequest, RunLimits, RunResult
from iris_runtime.agent import Agent
from iris_runtime.arguments import check_id, check_policy, check_response
from iris_runtime.features.base import NextInput
from iris_runtime.journal.reader import parent_of
from iris_runtime.listeners import Listeners, for_a_host
from iris_runtime.model.output_types import AnswerType, answer_type, with_typed_output
from iris_runtime.runs.advancing import Expiries
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.continuing import recover_run, resume_run
from iris_runtime.runs.host import Host, Steering, Streamed, no_steering
from iris_runtime.runs.retrying import retry_run
from iris_runtime.runs.start import start_run
from iris_runtime.sessions.owners import Owner
from iris_runtime.tools.open_questions import OpenQuestions

T = TypeVar("T")
StreamItem = Streamed | Event | RunResult
Observer = Callable[[StreamItem], None]
Job = Callable[[Host], Coroutine[Any, Any, T]]
Work = Job[RunResult]


class Given(TypedDict, total=False):
    """What a host gives one call, and no store can hold."""

    deps: object
    output_type: Any


class Readiness(Protocol):
    async def get_ready(self) -> None:
        """Raises `IrisConfigError` without a key or an extra."""
        ...

    async def get_ready_to_rerun(self, *, offline: bool) -> None:
        """It starts no sandbox, and makes no file."""
        ...

    def require_a_model(self) -> None: ...


class Service:
    """Each activation has a task of its own, so that closing the runner can end it in good order."""

    def __init__(self, agent: Agent, readiness: Readiness, listeners: Listeners) -> None:
        self.agent, self.readiness, self.listeners = agent, readiness, listeners
        self._tasks: set[asyncio.Task[Any]] = set()
        self._pausing: WeakSet[asyncio.Task[Any]] = WeakSet()
        handler = agent.elicitation_handler
        self.questions = handler if isinstance(handler, OpenQuestions) else OpenQuestions()
        self.expiries = Expiries()
        self.closed = False
        self.watchers: set[Callable[[], None]] = set()
        """Called when work begins or ends, and at closing."""

    def require_open(self) -> None:
        if self.closed:
            raise IrisRunStateError("This runner is closed.")

    @property
    def open_agent(self) -> Agent:
        self.require_open()
        return self.agent

    async def get_ready(self) -> None:
        self.require_open()
        await self.readiness.get_ready()

    def when_ready(self, work: Job[T], run_id: str | None = None, **given: Unpack[Given]) -> Job[T]:
        kind = answer_type(given.get("output_type"))

        async def prepared_work(host: Host) -> T:
            await self.get_ready()
            if run_id:
                await self.require_no_parent(run_id)
            result = await work(host._replace(deps=given.get("deps"), output_type=kind))
            return cast(T, self.typed(result, kind)) if isinstance(result, RunResult) else result

        return prepared_work

    def typed(self, result: RunResult, given: AnswerType | None = None) -> RunResult:
        rule = self.agent.output if result.run.agent_id == self.agent.config.name else None
        return with_typed_output(result, given, rule.type if rule else None)

    def starting(
        self, request: AgentRunRequest, supplied: NextInput | None = None, **given: Unpack[Given]
    ) -> Work:
        async def start(host: Host) -> RunResult:
            return await start_run(self.agent, await self.located(request), host, supplied=supplied)

        return self.when_ready(start, **given)

    async def located(self, request: AgentRunRequest) -> AgentRunRequest:
        """Ids that the owner's view has made mean the same here."""
        return await Owner(self.agent.store, request.owner).adopted(request) if request.owner else request

    def resuming(
        self,
        run_id: str,
        interaction_id: str,
        response: Response,
        force: bool = False,
        **given: Unpack[Given],
    ) -> Work:
        arguments = (check_id("run_id", run_id), interaction_id, check_response(response))
        return self.when_ready(partial(resume_run, self.agent, *arguments, force=force), run_id, **given)

    def recovering(
        self,
        run_id: str,
        on_unknown: str = "stop",
        force: bool = False,
        actor: str | None = None,
        **given: Unpack[Given],
    ) -> Work:
        arguments = (check_id("run_id", run_id), check_policy(on_unknown), force)
        if not isinstance(actor, str | None):
            raise IrisInputError("actor must be text.")
        named = actor and self.agent.cleaner.text(actor)
        return self.when_ready(partial(recover_run, self.agent, *arguments, actor=named), run_id, **given)

    def retrying(
        self, run_id: str, limits: RunLimits | None = None, model: str | None = None, **given: Unpack[Given]
    ) -> Work:
        work = partial(retry_run, self.agent, check_id("run_id", run_id), limits, model)
        return self.when_ready(work, run_id, **given)

    async def cancel(self, run_id: str, request: CancelRequested) -> RunResult:
        await self.require_no_parent(run_id)
        return await self.run(partial(cancel_run, self.agent, run_id, request))

    async def require_no_parent(self, run_id: str) -> None:
        """Here a child would run with its parent's configuration, and behind its back."""
        if parent := await parent_of(self.open_agent.store, check_id("run_id", run_id)):
            raise IrisRunStateError(f"Run '{run_id}' is a subagent's. Act on its parent, '{parent}'.")

    @property
    def is_busy(self) -> bool:
        return bool(self._tasks)

    async def run(
        self,
        work: Job[T],
        observe: Observer | None = None,
        steering: Steering = no_steering,
        context: Context | None = None,
    ) -> T:
        return await self._result(self._spawn(work, observe, steering, context))

    async def stream(self, work: Work) -> AsyncGenerator[StreamItem, None]:
        items: asyncio.Queue[StreamItem | None] = asyncio.Queue()
        task = self._spawn(work, items.put_nowait, no_steering)
        task.add_done_callback(lambda _: items.put_nowait(None))
        try:
            while (item := await items.get()) is not None:
                yield item
            yield await self._result(task)
        finally:
            await _cancel({task})

    async def pause(self) -> None:
        if tasks := set(self._tasks):
            self._pausing.update(tasks)
            self.questions.drop_all()
            await asyncio.wait(tasks)

    async def aclose(self) -> None:
        self.closed = True
        self._notify()
        await _cancel(set(self._tasks))
        await self.listeners.aclose()

    def _spawn(
        self, work: Job[T], observe: Observer | None, steering: Steering, context: Context | None = None
    ) -> asyncio.Task[T]:
        def publish(event: Event) -> None:
            if observe:
                observe(for_a_host(event))
            self.listeners.publish(event)

        host = Host(publish, observe, steering, is_pausing=lambda: task in self._pausing)
        task: asyncio.Task[T] = asyncio.create_task(work(host), context=context)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(self._notify)
        self._notify()
        return task

    def _notify(self, _: object = None) -> None:
        for watcher in list(self.watchers):
            watcher()

    async def _result(self, task: asyncio.Task[T]) -> T:
        try:
            result = await task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if self.closed and caller and not caller.cancelling():
                raise IrisRunStateError("The runner was closed, so the run was cancelled.") from None
            raise
        await self.listeners.settle()
        return result


class Runner(Protocol):
    """An `AgentRunner`, as the classes that a host builds on one see it."""

    service: Service

    @property
    def owner(self) -> str | None: ...


async def _cancel(tasks: set[asyncio.Task[Any]]) -> None:
    for task in tasks:
        # A second cancellation would interrupt the commit of the first.
        if not task.cancelling():
            task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
