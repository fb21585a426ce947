"""Starting runs, going on with them and ending them."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from iris.harness._calls.base import Assembled
from iris_domain.interactions import Response
from iris_domain.journal.events import (
    CancelRequested,
    ElicitationRequested,
)
from iris_domain.messages import ImageBlock, TextBlock
from iris_domain.runs import (
    AgentRunRequest,
    Output,
    RunLimits,
    RunResult,
)
from iris_domain.tool_servers import ElicitationReply
from iris_domain.tools import ToolSpec
from iris_runtime.arguments import check_id, check_policy, check_request, check_response, checked
from iris_runtime.model.output_types import answer_type
from iris_runtime.runs.activation import is_held
from iris_runtime.runs.advancing import advance_session, due_sessions
from iris_runtime.runs.continuing import resume_run
from iris_runtime.runs.retrying import retry_run
from iris_runtime.runs.start import enqueue_run
from iris_runtime.service import StreamItem

if TYPE_CHECKING:
    from typing_extensions import TypeForm


Input = str | Sequence[TextBlock | ImageBlock] | AgentRunRequest


class RunOptions(TypedDict, total=False):
    """The fields of an `AgentRunRequest`, as keywords."""

    session_id: str | None
    run_id: str | None
    limits: RunLimits | None
    metadata: Mapping[str, Any] | None
    memory_namespace: str | None
    model: str | None
    owner: str | None
    external_tools: Sequence[ToolSpec | Mapping[str, Any]] | None


class RunCalls(Assembled):
    async def start(
        self,
        input: Input,
        *,
        deps: object = None,
        output_type: "TypeForm[Output] | None" = None,
        **options: Unpack[RunOptions],
    ) -> RunResult[Output]:
        """Run until the run waits or ends. A run that fails is a result, not an exception.

        No `session_id` means a new conversation. A repeated `run_id` starts nothing and returns that
        run's result. Cancelling this call ends the run as `cancelled`.
        `deps` reach tools, hooks and context sources, and are never stored.
        """
        return await self.service.run(
            self.service.starting(check_request(input, **options), deps=deps, output_type=output_type)
        )

    def stream(
        self, input: Input, *, deps: object = None, output_type: object = None, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[StreamItem, None]:
        """As `start`, but yields deltas and committed events, and last the `RunResult`.

        Closing the iterator early cancels the run.
        """
        return self.service.stream(
            self.service.starting(check_request(input, **options), deps=deps, output_type=output_type)
        )

    async def resume(
        self,
        run_id: str,
        *,
        interaction_id: str,
        response: Response,
        force: bool = False,
        deps: object = None,
        output_type: "TypeForm[Output] | None" = None,
    ) -> RunResult[Output]:
        """Answer a waiting run, and go on with this runner's configuration.

        The same response again runs nothing twice. It returns the result, or raises
        `IrisConflictError` while someone else is at work. A different one is an error.
        `force` answers the run of an agent with another name.
        """
        return await self.service.run(
            self.service.resuming(run_id, interaction_id, response, force, deps=deps, output_type=output_type)
        )

    def stream_resume(
        self,
        run_id: str,
        *,
        interaction_id: str,
        response: Response,
        force: bool = False,
        deps: object = None,
        output_type: object = None,
    ) -> AsyncGenerator[StreamItem, None]:
        return self.service.stream(
            self.service.resuming(run_id, interaction_id, response, force, deps=deps, output_type=output_type)
        )

    async def recover(
        self,
        run_id: str,
        *,
        on_unknown: str = "stop",
        force: bool = False,
        actor: str | None = None,
        deps: object = None,
        output_type: "TypeForm[Output] | None" = None,
    ) -> RunResult[Output]:
        """Go on with a run whose process died.

        For a call that began and has no result, `stop` ends the run as `outcome_unknown`, `report` tells
        the model, and `retry` runs it again. `force` displaces a holder that is still alive, and takes the
        run of an agent with another name.
        """
        return await self.service.run(
            self.service.recovering(run_id, on_unknown, force, actor, deps=deps, output_type=output_type)
        )

    def stream_recover(
        self,
        run_id: str,
        *,
        on_unknown: str = "stop",
        force: bool = False,
        actor: str | None = None,
        deps: object = None,
        output_type: object = None,
    ) -> AsyncGenerator[StreamItem, None]:
        return self.service.stream(
            self.service.recovering(run_id, on_unknown, force, actor, deps=deps, output_type=output_type)
        )

    async def retry(
        self,
        run_id: str,
        *,
        limits: RunLimits | None = None,
        model: str | None = None,
        deps: object = None,
        output_type: "TypeForm[Output] | None" = None,
    ) -> RunResult[Output]:
        """Go on from a conversation's last run, which failed or ran out of budget. The result is a new run's.

        It has that run's model and, afresh, its limits, unless others are given.
        """
        return await self.service.run(
            self.service.retrying(run_id, limits, model, deps=deps, output_type=output_type)
        )

    def stream_retry(
        self,
        run_id: str,
        *,
        limits: RunLimits | None = None,
        model: str | None = None,
        deps: object = None,
        output_type: object = None,
    ) -> AsyncGenerator[StreamItem, None]:
        return self.service.stream(
            self.service.retrying(run_id, limits, model, deps=deps, output_type=output_type)
        )

    async def cancel(self, run_id: str, *, reason: str | None = None, actor: str | None = None) -> RunResult:
        """End a run, whichever process holds it, and return how it ended. Needs no key."""
        return await self.service.cancel(run_id, checked(CancelRequested, reason=reason, actor=actor))

    async def enqueue(self, request: AgentRunRequest, *, output_type: object = None) -> RunResult:
        """Store a run for `advance`, behind the conversation's unfinished ones. Needs no key."""
        agent, kind = self._agent, answer_type(output_type)
        request = await self.service.located(check_request(request))
        return await self.service.run(
            lambda host: enqueue_run(agent, request, host._replace(output_type=kind))
        )

    async def enqueue_response(self, run_id: str, *, interaction_id: str, response: Response) -> RunResult:
        """As `resume`, but it only stores the answer, for `advance`. Needs no key."""
        await self.service.require_no_parent(run_id)
        arguments = (run_id, interaction_id, check_response(response))
        return await self.service.run(partial(resume_run, self._agent, *arguments, only_store=True))

    async def enqueue_retry(
        self, run_id: str, *, limits: RunLimits | None = None, model: str | None = None
    ) -> RunResult:
        """As `retry`, but it only stores the new run, for `advance`. Needs no key."""
        await self.service.require_no_parent(run_id)
        return await self.service.run(partial(retry_run, self._agent, run_id, limits, model, only_store=True))

    async def advance(
        self, session_id: str, *, on_unknown: str = "stop", deps: object = None, recover: bool = True
    ) -> list[RunResult]:
        """Work on a conversation's queued and crashed runs, in order, until one waits or none is left.

        It is safe to repeat, and does nothing while someone else is at work there.
        With `recover=False`, a crashed run is left as it is.
        """
        arguments = (check_id("session_id", session_id), check_policy(on_unknown), recover)
        work = self.service.when_ready(partial(advance_session, self._agent, *arguments), deps=deps)
        return [self.service.typed(result) for result in await self.service.run(work)]

    async def list_due_sessions(self, *, recover: bool = True) -> list[str]:
        """The conversations in which `advance` has work to do, the longest waiting first."""
        return await due_sessions(self._agent, self.service.expiries, recover)

    async def pause_runs(self) -> None:
        """Let each run at work finish its request or its calls, and leave it `queued`."""
        await self.service.pause()

    async def is_held(self, run_id: str) -> bool:
        """Whether a live process is at work on it. An `active` run that is not held needs `recover`."""
        return await is_held(self._agent, (await self._find(run_id)).run_id)

    async def list_elicitations(self, *, owner: str | None = None) -> list[ElicitationRequested]:
        """The questions of MCP servers that are open under `elicitation_handler="wait"`, oldest first."""
        return self.service.questions.list(owner)

    async def answer_elicitation(
        self, elicitation_id: str, reply: ElicitationReply, *, owner: str | None = None
    ) -> ElicitationRequested:
        """Returns the question. It stays open after an `IrisInputError`, for an answer that doesn't fit."""
        return self.service.questions.answer(elicitation_id, reply, owner)
