"""A runner as one owner may see it. Only what is listed here can be reached through it."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast, overload

from iris.harness._calls import RunnerCalls
from iris_domain.errors import IrisInputError, IrisNotFoundError
from iris_domain.messages import Artifact
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.runs import AgentRunRequest
from iris_runtime.arguments import check_request
from iris_runtime.service import StreamItem
from iris_runtime.sessions.owners import Owner

if TYPE_CHECKING:
    from iris_domain.provenance.reports import RunExplanation, StepExplanation

P = ParamSpec("P")
T = TypeVar("T")


def _scoped(
    method: Callable[Concatenate[RunnerCalls, P], Awaitable[T]],
) -> "Callable[Concatenate[OwnerView, P], Coroutine[Any, Any, T]]":
    @wraps(method)
    async def scoped(view: "OwnerView", /, *positional: P.args, **named: P.kwargs) -> T:
        return cast(T, await view._call(method.__name__, positional, named))  # noqa: SLF001 - its own method

    return scoped


def _scoped_stream(
    method: Callable[Concatenate[RunnerCalls, P], AsyncGenerator[StreamItem, None]],
) -> "Callable[Concatenate[OwnerView, P], AsyncGenerator[StreamItem, None]]":
    @wraps(method)
    def scoped(
        view: "OwnerView", /, *positional: P.args, **named: P.kwargs
    ) -> AsyncGenerator[StreamItem, None]:
        return view._stream(method.__name__, positional, named)  # noqa: SLF001 - its own method

    return scoped


class OwnerView:
    """From `AgentRunner.for_owner`. Nobody else's runs, conversations or blobs exist in it."""

    def __init__(self, runner: RunnerCalls, owner: str) -> None:
        self._runner, self._owner = runner, Owner(runner.service.agent.store, owner)
        self.service = runner.service
        """For Iris's own classes. It is not part of the API."""

    @property
    def owner(self) -> str:
        return self._owner.name

    start = _scoped(RunnerCalls.start)
    resume = _scoped(RunnerCalls.resume)
    recover = _scoped(RunnerCalls.recover)
    retry = _scoped(RunnerCalls.retry)
    stream = _scoped_stream(RunnerCalls.stream)
    stream_resume = _scoped_stream(RunnerCalls.stream_resume)
    stream_recover = _scoped_stream(RunnerCalls.stream_recover)
    stream_retry = _scoped_stream(RunnerCalls.stream_retry)
    cancel = _scoped(RunnerCalls.cancel)
    enqueue = _scoped(RunnerCalls.enqueue)
    enqueue_response = _scoped(RunnerCalls.enqueue_response)
    enqueue_retry = _scoped(RunnerCalls.enqueue_retry)
    advance = _scoped(RunnerCalls.advance)
    is_held = _scoped(RunnerCalls.is_held)
    fork = _scoped(RunnerCalls.fork)
    compact = _scoped(RunnerCalls.compact)
    diff = _scoped(RunnerCalls.diff)
    undo = _scoped(RunnerCalls.undo)
    redo = _scoped(RunnerCalls.redo)
    delete_session = _scoped(RunnerCalls.delete_session)
    import_messages = _scoped(RunnerCalls.import_messages)
    export_messages = _scoped(RunnerCalls.export_messages)
    save_upload = _scoped(RunnerCalls.save_upload)
    list_grants = _scoped(RunnerCalls.list_grants)
    withdraw_grants = _scoped(RunnerCalls.withdraw_grants)
    list_elicitations = _scoped(RunnerCalls.list_elicitations)
    answer_elicitation = _scoped(RunnerCalls.answer_elicitation)
    get_checklist = _scoped(RunnerCalls.get_checklist)
    get_run = _scoped(RunnerCalls.get_run)
    get_result = _scoped(RunnerCalls.get_result)
    get_messages = _scoped(RunnerCalls.get_messages)
    list_runs = _scoped(RunnerCalls.list_runs)
    list_sessions = _scoped(RunnerCalls.list_sessions)
    get_session = _scoped(RunnerCalls.get_session)
    search_sessions = _scoped(RunnerCalls.search_sessions)
    rename_session = _scoped(RunnerCalls.rename_session)
    get_configuration = _scoped(RunnerCalls.get_configuration)
    prepare_image = _scoped(RunnerCalls.prepare_image)
    list_events = _scoped(RunnerCalls.list_events)
    replay = _scoped(RunnerCalls.replay)
    rerun = _scoped(RunnerCalls.rerun)

    @overload
    async def explain(self, run_id: str, step: None = None) -> "RunExplanation": ...
    @overload
    async def explain(self, run_id: str, step: int) -> "StepExplanation": ...
    async def explain(self, run_id: str, step: int | None = None) -> Any:
        return await self._call("explain", (run_id, step), {})

    async def read_artifact(self, artifact: Artifact) -> bytes:
        if not await self._owner.has_blob(artifact.digest):
            raise IrisNotFoundError(f"The store has no blob {artifact.digest}.")
        return await self._runner.read_artifact(artifact)

    async def stored_session_id(self, session_id: str) -> str:
        """The id by which the runner itself, and so a worker, knows this conversation."""
        return await self._owner.session_id(session_id)

    def describe_configuration(self) -> EffectiveConfiguration:
        return self._runner.describe_configuration()

    async def _call(self, name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._owner.errors():
            return self._owner.shown(await (await self._begin(name, positional, named)))

    async def _stream(
        self, name: str, positional: tuple[Any, ...], named: dict[str, Any]
    ) -> AsyncGenerator[StreamItem, None]:
        with self._owner.errors():
            async with aclosing(await self._begin(name, positional, named)) as items:
                async for item in items:
                    yield self._owner.shown(item)

    async def _begin(self, name: str, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Call the runner's method, with this owner and with each id as it is stored."""
        method, owner = getattr(self._runner, name), self._owner
        signature = inspect.signature(method)
        call = signature.bind(*positional, **named)
        given = call.arguments
        for key in given.keys() & {"input", "request"}:
            request: AgentRunRequest = check_request(given[key], **given.pop("options", {}))
            given[key] = await owner.request(request)
        for key in given.keys() & {"run_id", "before", "session_id"}:
            if given[key] is not None:
                given[key] = await (owner.session_id if key == "session_id" else owner.run_id)(given[key])
        if "owner" in signature.parameters:
            if given.get("owner") not in (None, owner.name):
                raise IrisInputError("owner: this is another owner's view.")
            given["owner"] = owner.name
        return method(*call.args, **call.kwargs)
