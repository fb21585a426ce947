"""What a runner can be asked to do."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from dependency_injector import containers

from iris._assembly.adapters import find_files, read_file, require_speech
from iris._assembly.agent import assemble
from iris._assembly.container import Container, built_in_name
from iris.harness._reader import RunReader
from iris_domain.errors import IrisConfigError, IrisInputError, IrisNotFoundError
from iris_domain.interactions import Grant, Response
from iris_domain.journal.events import (
    CancelRequested,
    ContextCompacted,
    ElicitationRequested,
    HistoryImported,
)
from iris_domain.messages import ImageBlock, TextBlock
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import RunQuery, Store
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.runs import (
    AgentRunRequest,
    Deletion,
    Output,
    RunLimits,
    RunResult,
    SessionDeletion,
    SessionSummary,
)
from iris_domain.tool_servers import ElicitationReply
from iris_domain.tools import ToolSpec
from iris_runtime.agent import Agent
from iris_runtime.arguments import check_count, check_id, check_policy, check_request, check_response, checked
from iris_runtime.compaction.on_request import compact_session
from iris_runtime.journal.write_check import check_writable
from iris_runtime.listeners import Listeners
from iris_runtime.model.output_types import AnswerType, answer_type
from iris_runtime.runs.activation import is_held
from iris_runtime.runs.advancing import advance_session, due_sessions
from iris_runtime.runs.continuing import resume_run
from iris_runtime.runs.retrying import retry_run
from iris_runtime.runs.start import enqueue_run
from iris_runtime.service import Service, StreamItem
from iris_runtime.sessions.forking import fork_run
from iris_runtime.sessions.grants import withdraw_grants

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from iris.tools import McpServers
    from iris_domain.provenance.reports import ReplayReport, RunConfiguration
    from iris_domain.reruns import RerunReport
    from iris_domain.rewind import RunDiff, UndoReport
    from iris_runtime.features.checklists.markdown import Checklist
    from iris_runtime.features.memory.control import Memory
    from iris_runtime.features.rewind import Rewind

T = TypeVar("T")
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


class RunnerCalls(RunReader):
    """Apart from `AgentRunner`, so that an owner's view can be made of them too."""

    def __init__(self, container: Container) -> None:
        if not isinstance(container, containers.Container):
            raise TypeError("Build a runner with AgentRunner.from_config_path or from_config.")
        self._container, self._assembly = container, assemble(container)
        agent = self._assembly.agent
        self.service = Service(agent, self._assembly, Listeners(container.listeners(), agent.cleaner))
        """For Iris's own classes. It is not part of the API."""
        super().__init__(agent.store)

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

    async def check_store(self) -> None:
        """Write 1 MiB to the store, and remove it. Raises `IrisStoreError` if that can't be written."""
        await check_writable(self._agent.store)

    async def pause_runs(self) -> None:
        """Let each run at work finish its request or its calls, and leave it `queued`."""
        await self.service.pause()

    async def is_held(self, run_id: str) -> bool:
        """Whether a live process is at work on it. An `active` run that is not held needs `recover`."""
        return await is_held(self._agent, (await self._find(run_id)).run_id)

    async def fork(self, run_id: str) -> str:
        """The `session_id` of a new conversation, whose history ends with this finished run."""
        return await fork_run(self._agent, check_id("run_id", run_id))

    async def import_messages(
        self,
        session_id: str,
        messages: Sequence[Mapping[str, Any]],
        *,
        owner: str | None = None,
        memory_namespace: str | None = None,
    ) -> HistoryImported:
        """Begin a conversation with a history in OpenAI's chat format. The same again changes nothing."""
        from iris_runtime.sessions.importing import import_messages

        request = check_request(
            "", session_id=check_id("session_id", session_id), owner=owner, memory_namespace=memory_namespace
        )
        stored = (await self.service.located(request)).session_id or session_id
        return await import_messages(
            self._agent, stored, messages, owner, memory_namespace, self.service.listeners.publish
        )

    async def save_upload(
        self, name: str, data: bytes, *, session_id: str | None = None, owner: str | None = None
    ) -> str:
        """Keep a file for the agent's tools, until that conversation is deleted. Returns its path."""
        check_request("", session_id=session_id, owner=owner)
        uploads = self._agent.uploads(self._agent.workspace)
        return await asyncio.to_thread(uploads.save, name, data, owner, session_id)

    async def prepare_image(self, data: bytes) -> ImageBlock:
        """Checked and scaled as a run's input would be, so that a bad one can be refused sooner."""
        return await asyncio.to_thread(self._agent.prepare_image, data)

    async def rename_session(self, session_id: str, title: str) -> None:
        """With an empty title, its first input gives it one again."""
        from iris_runtime.sessions.titles import rename_session

        await rename_session(
            self._agent, check_id("session_id", session_id), title, self.service.listeners.publish
        )

    async def open_chat(
        self, session_id: str | None = None, *, memory_namespace: str | None = None, new: bool = False
    ) -> str:
        """The latest chat of this agent, workspace and namespace. A named or a `new` one becomes that."""
        from iris_runtime.sessions.chats import open_chat

        check_request("", session_id=session_id, memory_namespace=memory_namespace)
        return await open_chat(self._agent, session_id, memory_namespace, new=new)

    async def list_chats(
        self, *, memory_namespace: str | None = None, limit: int = 50
    ) -> list[SessionSummary]:
        """As `list_sessions`, but only those of this agent, workspace and namespace that have no owner."""
        from iris_runtime.sessions.chats import list_chats

        return await list_chats(self._agent, memory_namespace, checked(RunQuery, limit=limit))

    async def find_files(self, text: str = "", *, limit: int = 20) -> list[str]:
        """The workspace's paths that hold this text, best first, without those that git ignores."""
        check_count("limit", limit, 1)
        return await self._in_the_workspace(find_files, text, limit)

    async def read_file(self, path: str) -> str:
        """A text file of the workspace, masked, to put in an input. A secret file is refused."""
        return await self._in_the_workspace(read_file, path)

    async def _in_the_workspace(self, work: Callable[..., T], text: str, *more: object) -> T:
        if not isinstance(text, str):
            raise IrisInputError(f"A path must be text, and not {type(text).__name__}.")
        bounds = (self._container.files(), self._container.boundaries(), self._agent.cleaner)
        return await asyncio.to_thread(work, *bounds, text, *more)

    async def withdraw_grants(self, session_id: str, grant: Grant | None = None) -> list[Grant]:
        """Take back one of `list_grants`, or all. Returns those that were withdrawn."""
        return await withdraw_grants(
            self._agent, check_id("session_id", session_id), grant, self.service.listeners.publish
        )

    async def compact(self, session_id: str) -> ContextCompacted | None:
        """Summarise all but the latest messages now. `None` if there is nothing to summarise."""
        await self.service.get_ready()
        compacted = await compact_session(
            self._agent, check_id("session_id", session_id), self.service.listeners.publish
        )
        await self.service.listeners.settle()
        return compacted

    async def diff(self, run_id: str, *, patches: bool = True, owner: str | None = None) -> "RunDiff":
        """What a run changed in the workspace, with its subagents. It needs `session.rewind`.

        With an `owner`, here and in `undo` and `redo`, what may be another run's change is withheld.
        """
        rewind = await self._rewind(run_id, owner)
        return await rewind.diff(run_id, patches=patches, only_sure=owner is not None)

    async def undo(
        self, run_id: str, *, dry_run: bool = False, force: bool = False, owner: str | None = None
    ) -> "UndoReport":
        """Take back what a run changed, and tell the model. It is safe to repeat. Needs no key.

        `force` also takes back what may be someone else's change, and what a redo could not bring back.
        A file that has changed since is always left alone.
        """
        return await self._undo(run_id, owner, undoes=True, dry_run=dry_run, force=force)

    async def redo(self, run_id: str, *, dry_run: bool = False, owner: str | None = None) -> "UndoReport":
        """Take back the undo of a run."""
        return await self._undo(run_id, owner, undoes=False, dry_run=dry_run, force=False)

    async def _undo(self, run_id: str, owner: str | None, **how: bool) -> "UndoReport":
        rewind, listeners = await self._rewind(run_id, owner), self.service.listeners
        report = await rewind.undo(run_id, listeners.publish, only_sure=owner is not None, **how)
        await listeners.settle()
        return report

    async def _rewind(self, run_id: str, owner: str | None) -> "Rewind":
        from iris_runtime.features.rewind import Rewind

        rewind = self._agent.feature(Rewind)
        if owner not in (None, (await self._find(run_id)).owner):
            raise IrisNotFoundError(f"There is no run '{run_id}'.")
        await self.service.require_no_parent(run_id)
        return rewind

    async def delete_session(self, session_id: str) -> SessionDeletion:
        """Erase a conversation for good, and say what was made from it and remains."""
        from iris_runtime.erasing.conversations import delete_session

        return await delete_session(self._agent, check_id("session_id", session_id))

    async def delete_owner(self, owner: str) -> Deletion:
        """Erase all of one person's conversations, uploads and memory."""
        from iris_runtime.erasing.owners import delete_owner

        return await delete_owner(self._agent, check_id("owner", owner))

    async def prune(self, before: datetime, *, dry_run: bool = False) -> Deletion:
        """Erase this agent's conversations that have been idle since then. None with an unfinished run."""
        from iris_runtime.erasing.pruning import prune

        return await prune(self._agent, before, dry_run=dry_run)

    async def back_up(self, target: str | os.PathLike[str]) -> list[Path]:
        """Copy the SQLite store and memory into a new folder, while runs go on. Returns the files."""
        from iris.harness._backups import back_up

        return await back_up(self._agent, target)

    @property
    def asr(self) -> ASR | None:
        """The configured or injected one, for the host to use. A runner never listens by itself."""
        self.service.require_open()
        if (recogniser := self._container.asr()) and built_in_name(self._container, "asr"):
            require_speech()
        return recogniser

    @property
    def memory(self) -> "Memory":
        from iris_runtime.features.memory.control import Memory

        return Memory(self._agent, self._assembly.prepare_decider)

    @property
    def mcp(self) -> "McpServers":
        from iris.tools import McpServers

        self.service.require_open()
        if (tools := self._container.mcp_tools()) is None:
            raise IrisConfigError("This agent has no MCP servers. Name a file of them in mcp.path.")
        return McpServers(tools)

    async def list_elicitations(self, *, owner: str | None = None) -> list[ElicitationRequested]:
        """The questions of MCP servers that are open under `elicitation_handler="wait"`, oldest first."""
        return self.service.questions.list(owner)

    async def answer_elicitation(
        self, elicitation_id: str, reply: ElicitationReply, *, owner: str | None = None
    ) -> ElicitationRequested:
        """Returns the question. It stays open after an `IrisInputError`, for an answer that doesn't fit."""
        return self.service.questions.answer(elicitation_id, reply, owner)

    async def get_checklist(self, session_id: str) -> "Checklist":
        """As its file is now, with any edit by a person."""
        from iris_runtime.features.checklists import Checklists

        return await self.service.agent.feature(Checklists).get(check_id("session_id", session_id))

    def describe_configuration(self) -> EffectiveConfiguration:
        """A copy of what this runner was built with. Reads no file."""
        return self._assembly.description.copy()

    async def get_configuration(self, run_id: str, *, activation_id: str | None = None) -> "RunConfiguration":
        """What a run had at that activation, or at its first, and how this runner's differs."""
        from iris_runtime.provenance.past_configuration import configuration_of

        return await configuration_of(self._agent, check_id("run_id", run_id), activation_id)

    async def replay(self, run_id: str) -> "ReplayReport":
        """Would this runner have sent the same requests? Asks no model, runs no tool and stores nothing."""
        from iris_runtime.provenance.replay import replay_run

        self.service.require_open()
        await self._assembly.find_tools()
        return await replay_run(self._agent, check_id("run_id", run_id))

    async def rerun(
        self,
        run_id: str,
        *,
        model: str | None = None,
        live_reads: bool = False,
        deps: object = None,
        max_cost_usd: float | None = None,
    ) -> "RerunReport":
        """Does this runner, with a live model, still make that run's calls? They get their recorded results.

        No tool runs and nothing is stored. `live_reads` lets read-only tools answer unrecorded calls.
        """
        reports = self.rerun_many(
            [run_id], model=model, live_reads=live_reads, deps=deps, max_cost_usd=max_cost_usd
        )
        [report] = [one async for one in reports]
        return report

    def rerun_many(
        self,
        run_ids: Iterable[str],
        *,
        model: str | None = None,
        live_reads: bool = False,
        deps: object = None,
        max_cost_usd: float | None = None,
        concurrency: int = 4,
    ) -> "AsyncGenerator[RerunReport, None]":
        """Yields their reports, in their order. `max_cost_usd` is for all of them together."""
        from iris_runtime.reruns import requests

        rules = requests.rules(max_cost_usd, model, is_rerun=True, live_reads=live_reads, deps=deps)
        return requests.rerun_many(self.service, run_ids, rules, model, concurrency)

    async def aprepare(self, *, require_key: bool = False) -> None:
        """Get the adapters ready. `start` does this by itself."""
        self.service.require_open()
        await (self._assembly.get_ready() if require_key else self._assembly.aprepare())

    def _typed(self, result: RunResult, given: AnswerType | None) -> RunResult:
        return self.service.typed(result, given)

    @property
    def _agent(self) -> Agent:
        return self.service.open_agent

    @property
    def _store(self) -> Store:
        return self._agent.store
