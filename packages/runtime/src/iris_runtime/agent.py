"""Everything that a runner's runs share."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
)
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from iris_domain.context import ContextSource
from iris_domain.errors import IrisConfigError
from iris_domain.hooks import Hook, ToolMiddleware
from iris_domain.interactions import Response
from iris_domain.journal.events import SubagentStarted
from iris_domain.journal.run_state import RunState
from iris_domain.messages import ImageBlock
from iris_domain.permissions import denial_reason
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.tool_servers import ElicitationHandler
from iris_domain.tools import ToolDefinition, ToolResult
from iris_domain.values import digest_of
from iris_runtime.context.assembler import ContextAssembler
from iris_runtime.context.templates import PromptSet
from iris_runtime.features.base import Feature, Parts
from iris_runtime.journal.recent import RecentConversations
from iris_runtime.journal.run_journal import Journal
from iris_runtime.journal.writer import Publish
from iris_runtime.model.output import OutputRule
from iris_runtime.model.retries import ModelCaller
from iris_runtime.runs.host import Host
from iris_runtime.tools.open_questions import OpenQuestions
from iris_runtime.tools.toolbox import Toolbox
from iris_runtime.tracing.tracer import Tracer

if TYPE_CHECKING:
    from iris_domain.cases import Case

SomeFeature = TypeVar("SomeFeature", bound=Feature)
DepsFactory = Callable[[Any, dict[str, Any]], object]
"""Of a run's owner, which may be `None`, and its metadata. It may be async."""


class Child(NamedTuple):
    description: str
    agent: "Agent"
    get_ready: Callable[[], Awaitable[None]]
    find_tools: Callable[[], Awaitable[None]]
    """Only connects to its MCP servers, which needs no key."""

    @property
    def only_reads(self) -> bool:
        """An MCP server's tools aren't known until it has been started."""
        tools = (tool for tool in self.agent.toolbox.definitions if not keeps_to_itself(tool))
        permissions = self.agent.config.permissions
        return not self.agent.config.mcp and all(t.read_only or denial_reason(t, permissions) for t in tools)


def keeps_to_itself(tool: ToolDefinition) -> bool:
    """Such as `tool_search` and `write_todos`, which change only their own conversation."""
    return tool.group == "context" and tool.idempotent and not tool.changes_things


class Task(NamedTuple):
    selector: str
    child: Child
    prompt: str


class Holders(Protocol):
    """Names the holders of leases, so that a dead one on this machine need not be waited for."""

    def new(self) -> AbstractContextManager[str]:
        """A name that counts as alive until the block ends."""
        ...

    def is_gone(self, holder: str) -> bool:
        """Only where that is certain."""
        ...


class Delegations(Protocol):
    """The loop's way into its children, whose runs are made by the same loop."""

    @property
    def children(self) -> Mapping[str, Child]: ...

    async def require_child(
        self, started: SubagentStarted, answers: Mapping[str, Response], deps: object
    ) -> None:
        """Before going on with a run, so that a child which has begun isn't lost to a missing key or tool."""
        ...

    async def enter(self, journal: Journal, host: Host, call_id: str, task: Task, share: int) -> ToolResult:
        """Start the child or go on with it. Raises `Suspension` if there is no result to give."""
        ...

    async def account(self, agent: "Agent", journal: Journal, call_id: str, *, ends_it: bool) -> None:
        """Stage what the call's child has used, if it has one. With `ends_it`, cancel it first."""
        ...


class Uploads(Protocol):
    """Each blocks. A loose upload is one that was saved for no conversation."""

    def save(self, name: str, data: bytes, owner: str | None, session_id: str | None) -> str: ...

    def erase_session(self, session_id: str) -> None: ...

    def erase_owner(self, owner: str) -> None: ...

    def is_loose(self, path: str, owner: str | None) -> bool: ...

    def erase_loose(self, path: str) -> None: ...


@dataclass(frozen=True)
class Agent(Parts):
    model: ModelCaller
    tracer: Tracer
    toolbox: Toolbox
    hooks: tuple[Hook, ...]
    middleware: tuple[ToolMiddleware, ...]
    features: tuple[Feature, ...]
    every_feature: Callable[[], Sequence[type[Feature]]]
    """With those that are off."""
    uploads: Callable[[Path], Uploads]
    """Those of a workspace."""
    context: ContextAssembler
    output: OutputRule | None
    context_source: ContextSource | None
    deps_factory: DepsFactory | None
    elicitation_handler: ElicitationHandler | OpenQuestions | None
    snapshot_prompts: Callable[[], PromptSet]
    """Reads the prompt templates as they are now. An operation does so once, when it begins."""
    prepare_image: Callable[[bytes], ImageBlock]
    describe: Callable[[], EffectiveConfiguration]
    holders: Holders
    delegations: Delegations
    with_model: "Callable[[str | None], Sequence[Agent]]"
    """This agent with the named model, or its own, and then with each fallback."""
    helping_models: Sequence[ModelCaller]
    """Those that its tools ask."""
    read_cases: "Callable[[], Sequence[Case]]"
    """Those of `evolution.tests`."""
    rebuilt: "Callable[[Mapping[Path, str | None]], AbstractAsyncContextManager[Agent]]"
    """This agent, ready for test cases, as it would be if these files had this text."""
    recent: RecentConversations = field(default_factory=RecentConversations)
    is_rerun: bool = False
    """Calls get recorded results. See `iris_runtime.reruns`."""

    @property
    def family(self) -> list["Agent"]:
        return [self, *(child.agent for child in self.delegations.children.values())]

    async def open_journal(self, session_id: str, run_id: str, publish: Publish) -> Journal:
        return await Journal.open(
            self.store, self.clock, session_id, run_id, publish, self.recent.take(session_id)
        )

    def for_run(self, run: RunState | None) -> "Agent":
        models = self.with_model(run.started.model if run else None)
        return models[run.fallback % len(models) if run else 0]

    def unpriced_models(self, chosen: str | None) -> list[str]:
        """Of all that a run may ask."""
        callers = (*(one.model for one in self.with_model(chosen)), *self.helping_models)
        children = (
            name for child in self.delegations.children.values() for name in child.agent.unpriced_models(None)
        )
        return [*(caller.config.label for caller in callers if not caller.facts.tariffs), *children]

    @property
    def limits(self) -> dict[str, float]:
        """Those that the configuration sets."""
        return {name: most for name, most in self.config.limits if most is not None}

    @cached_property
    def scope(self) -> str:
        parts = [self.config.name, self.origin.places[0], self.config.memory.write_namespace]
        return digest_of(json.dumps(parts).encode())[:16]

    @asynccontextmanager
    async def around_effects(self, journal: Journal) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for feature in self.features:
                await stack.enter_async_context(feature.around_effects(journal))
            yield

    def feature(self, kind: type[SomeFeature]) -> SomeFeature:
        for feature in self.features:
            if isinstance(feature, kind):
                return feature
        raise IrisConfigError(kind.if_off)
