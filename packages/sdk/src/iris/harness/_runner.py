"""The runner: one agent, serving any number of conversations."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from iris._assembly.adapters import require_speech
from iris._assembly.agent import assemble
from iris._assembly.container import Container, inject, is_injected
from iris._assembly.injector import containers
from iris._loading.agent import read_agent_config
from iris._loading.paths import AgentPaths
from iris.harness._activations import Activations, Job, StreamItem, Work
from iris.harness._arguments import check_id, check_policy, check_request, check_response, checked
from iris.harness._injection import Injected, container_with
from iris.harness._memory import Memory
from iris.harness._reader import RunReader
from iris_domain.config.agent import AgentConfig
from iris_domain.errors import IrisConfigError, IrisRunStateError
from iris_domain.goals import Goal
from iris_domain.interactions import Grant, Response
from iris_domain.journal.events import CancelRequested, ContextCompacted
from iris_domain.messages import ImageBlock, TextBlock
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import Store
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.runs import AgentRunRequest, RunLimits, RunResult, SessionDeletion
from iris_domain.values import detached
from iris_runtime.compaction.on_request import compact_session
from iris_runtime.journal.reader import parent_of
from iris_runtime.listeners import Listeners
from iris_runtime.runs.activation import is_held
from iris_runtime.runs.advancing import advance_session, due_sessions
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.continuing import recover_run, resume_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import enqueue_run, start_run
from iris_runtime.sessions import delete_session, fork_run
from iris_runtime.tools.grants import withdraw_grants

if TYPE_CHECKING:
    from iris_domain.checklists import Checklist
    from iris_domain.provenance.reports import ReplayReport

T = TypeVar("T")
Input = str | Sequence[TextBlock | ImageBlock] | AgentRunRequest
PathLike = str | os.PathLike[str]


class AgentRunner(RunReader):
    """Build one with `from_config_path` or `from_config`, and close it with `aclose` or `async with`."""

    def __init__(self, container: Container) -> None:
        if not isinstance(container, containers.Container):
            raise TypeError("Build a runner with AgentRunner.from_config_path or from_config.")
        self._container = container
        self._assembly = assemble(container)
        self._agent = self._assembly.agent
        self._listeners = Listeners(container.listeners(), self._agent.cleaner)
        self._activations = Activations(self._listeners)
        super().__init__(self._agent.store)

    @classmethod
    def from_config_path(cls, path: PathLike, **injected: Unpack[Injected]) -> Self:
        """Load an agent's YAML and assemble it. Runs no tool, starts no process and needs no key."""
        container = container_with(injected)
        return cls._assemble(container, read_agent_config(path, container.documents()), path)

    @classmethod
    def from_config(
        cls, config: AgentConfig, *, config_path: PathLike | None = None, **injected: Unpack[Injected]
    ) -> Self:
        """The workspace and the store are relative to `config_path`'s folder, or to the working directory."""
        if not isinstance(config, AgentConfig):
            raise IrisConfigError("from_config takes an AgentConfig. Make one with parse_agent_config.")
        return cls._assemble(container_with(injected), config, config_path)

    @classmethod
    def _assemble(cls, container: Container, config: AgentConfig, config_path: PathLike | None) -> Self:
        inject(container, config=detached(config), paths=AgentPaths.of(config, config_path))
        return cls(container)

    async def start(
        self,
        input: Input,
        *,
        session_id: str | None = None,
        run_id: str | None = None,
        limits: RunLimits | None = None,
        metadata: Mapping[str, Any] | None = None,
        memory_namespace: str | None = None,
    ) -> RunResult:
        """Run until the run waits or ends. A run that fails is a result, not an exception.

        No `session_id` means a new conversation. A repeated `run_id` starts nothing and returns that
        run's result. Cancelling this call ends the run as `cancelled`.
        """
        work = self._starting(
            input,
            session_id=session_id,
            run_id=run_id,
            limits=limits,
            metadata=metadata,
            memory_namespace=memory_namespace,
        )
        return await self._activations.run(work)

    def stream(
        self,
        input: Input,
        *,
        session_id: str | None = None,
        run_id: str | None = None,
        limits: RunLimits | None = None,
        metadata: Mapping[str, Any] | None = None,
        memory_namespace: str | None = None,
    ) -> AsyncGenerator[StreamItem, None]:
        """As `start`, but yields deltas and committed events, and last the `RunResult`.

        Closing the iterator early cancels the run.
        """
        work = self._starting(
            input,
            session_id=session_id,
            run_id=run_id,
            limits=limits,
            metadata=metadata,
            memory_namespace=memory_namespace,
        )
        return self._activations.stream(work)

    async def resume(
        self, run_id: str, *, interaction_id: str, response: Response, force: bool = False
    ) -> RunResult:
        """Answer a waiting run, and go on with this runner's configuration.

        The same response again runs nothing twice. It returns the result, or raises
        `IrisConflictError` while someone else is at work. A different one is an error.
        `force` answers the run of an agent with another name.
        """
        return await self._activations.run(self._resuming(run_id, interaction_id, response, force))

    def stream_resume(
        self, run_id: str, *, interaction_id: str, response: Response, force: bool = False
    ) -> AsyncGenerator[StreamItem, None]:
        return self._activations.stream(self._resuming(run_id, interaction_id, response, force))

    async def recover(self, run_id: str, *, on_unknown: str = "stop", force: bool = False) -> RunResult:
        """Go on with a run whose process died.

        For a call that began and has no result, `stop` ends the run as `outcome_unknown`, `report` tells
        the model, and `retry` runs it again. `force` displaces a holder that is still alive, and takes the
        run of an agent with another name.
        """
        return await self._activations.run(self._recovering(run_id, on_unknown, force))

    def stream_recover(
        self, run_id: str, *, on_unknown: str = "stop", force: bool = False
    ) -> AsyncGenerator[StreamItem, None]:
        return self._activations.stream(self._recovering(run_id, on_unknown, force))

    async def cancel(self, run_id: str, *, reason: str | None = None, actor: str | None = None) -> RunResult:
        """End a run, whichever process holds it, and return how it ended. Needs no key."""
        self._require_open()
        request = checked(CancelRequested, reason=reason, actor=actor)
        await self._require_no_parent(check_id("run_id", run_id))
        return await self._activations.run(partial(cancel_run, self._agent, run_id, request))

    async def enqueue(self, request: AgentRunRequest) -> RunResult:
        """Store a run for `advance`, behind the conversation's unfinished ones. Needs no key."""
        self._require_open()
        return await self._activations.run(partial(enqueue_run, self._agent, check_request(request)))

    async def enqueue_response(self, run_id: str, *, interaction_id: str, response: Response) -> RunResult:
        """As `resume`, but it only stores the answer, for `advance`. Needs no key."""
        await self._require_no_parent(check_id("run_id", run_id))
        arguments = (run_id, interaction_id, check_response(response))
        return await self._activations.run(partial(resume_run, self._agent, *arguments, only_store=True))

    async def advance(self, session_id: str, *, on_unknown: str = "stop") -> list[RunResult]:
        """Work on a conversation's queued and crashed runs, in order, until one waits or none is left.

        It is safe to repeat, and does nothing while someone else is at work there.
        """
        arguments = (check_id("session_id", session_id), check_policy(on_unknown))
        return await self._activations.run(
            self._when_ready(partial(advance_session, self._agent, *arguments))
        )

    async def list_due_sessions(self) -> list[str]:
        """The conversations in which `advance` has work to do, the longest waiting first."""
        self._require_open()
        return await due_sessions(self._agent)

    async def pause_runs(self) -> None:
        """Let each run at work finish its request or its calls, and leave it `queued`."""
        await self._activations.pause()

    async def is_held(self, run_id: str) -> bool:
        """Whether a live process is at work on it. An `active` run that is not held needs `recover`."""
        return await is_held(self._agent, (await self._find(run_id)).run_id)

    async def fork(self, run_id: str) -> str:
        """The `session_id` of a new conversation, whose history ends with this finished run."""
        self._require_open()
        return await fork_run(self._agent, check_id("run_id", run_id))

    async def open_chat(
        self, session_id: str | None = None, *, memory_namespace: str | None = None, new: bool = False
    ) -> str:
        """The latest chat of this agent, workspace and namespace. A named or a `new` one becomes that."""
        from iris_runtime.chats import open_chat

        self._require_open()
        check_request("", session_id=session_id, memory_namespace=memory_namespace)
        return await open_chat(self._agent, session_id, memory_namespace, new=new)

    async def withdraw_grants(self, session_id: str, grant: Grant | None = None) -> list[Grant]:
        """Take back one of `list_grants`, or all. Returns those that were withdrawn."""
        self._require_open()
        return await withdraw_grants(
            self._agent, check_id("session_id", session_id), grant, self._listeners.publish
        )

    async def compact(self, session_id: str) -> ContextCompacted | None:
        """Summarise all but the latest messages now. `None` if there is nothing to summarise."""
        await self._get_ready()
        compacted = await compact_session(
            self._agent, check_id("session_id", session_id), self._listeners.publish
        )
        await self._listeners.settle()
        return compacted

    async def delete_session(self, session_id: str) -> SessionDeletion:
        """Erase a conversation for good, and say what was made from it and remains."""
        self._require_open()
        return await delete_session(self._agent, check_id("session_id", session_id))

    @property
    def asr(self) -> ASR | None:
        """The configured or injected one, for the host to use. A runner never listens by itself."""
        self._require_open()
        if (recogniser := self._container.asr()) and not is_injected(self._container.asr):
            require_speech()
        return recogniser

    @property
    def memory(self) -> Memory:
        self._require_open()
        if (shelf := self._assembly.long_term.shelf) is None:
            raise IrisConfigError("This agent has no memory. Set memory.enabled: true.")
        return Memory(shelf, self._assembly.prepare_decider)

    async def get_checklist(self, session_id: str) -> "Checklist":
        """As its file is now, with any edit by a person."""
        from iris_domain.checklists import Checklist

        if (checklists := self._assembly.long_term.checklists) is None:
            raise IrisConfigError("This agent keeps no checklist. Set todo.enabled: true.")
        todos = await checklists.read(check_id("session_id", session_id))
        return Checklist(path=checklists.path(session_id), todos=tuple(todos))

    def describe_configuration(self) -> EffectiveConfiguration:
        """A copy of what this runner was built with. Reads no file."""
        return self._assembly.description.copy()

    async def replay(self, run_id: str) -> "ReplayReport":
        """Would this runner have sent the same requests? Asks no model, runs no tool and stores nothing."""
        from iris_runtime.provenance.replay import replay_run

        self._require_open()
        await self._assembly.find_tools()
        return await replay_run(self._agent, check_id("run_id", run_id))

    async def aprepare(self, *, require_key: bool = False) -> None:
        """Get the adapters ready. `start` does this by itself."""
        self._require_open()
        await (self._assembly.get_ready() if require_key else self._assembly.aprepare())

    async def aclose(self) -> None:
        """Cancel the runs at work, and close what this runner built. What was injected stays open."""
        await self._activations.aclose()
        await self._container.closing().aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    @property
    def _store(self) -> Store:
        self._require_open()
        return super()._store

    def _require_open(self) -> None:
        if self._activations.closed:
            raise IrisRunStateError("This runner is closed.")

    async def _get_ready(self) -> None:
        self._require_open()
        await self._assembly.get_ready()

    async def _require_no_parent(self, run_id: str) -> None:
        """Here a child would run with its parent's configuration, and behind its back."""
        if parent := await parent_of(self._store, run_id):
            raise IrisRunStateError(f"Run '{run_id}' is a subagent's. Act on its parent, '{parent}'.")

    def _when_ready(self, work: Job[T], run_id: str | None = None) -> Job[T]:
        async def prepared_work(host: Host) -> T:
            await self._get_ready()
            if run_id:
                await self._require_no_parent(run_id)
            return await work(host)

        return prepared_work

    def _starting(self, input: Input, goal: Goal | None = None, /, **options: object) -> Work:
        return self._when_ready(partial(start_run, self._agent, check_request(input, **options), goal=goal))

    def _resuming(self, run_id: str, interaction_id: str, response: Response, force: bool = False) -> Work:
        arguments = (check_id("run_id", run_id), interaction_id, check_response(response))
        return self._when_ready(partial(resume_run, self._agent, *arguments, force=force), run_id)

    def _recovering(self, run_id: str, on_unknown: str, force: bool) -> Work:
        arguments = (check_id("run_id", run_id), check_policy(on_unknown), force)
        return self._when_ready(partial(recover_run, self._agent, *arguments), run_id)
