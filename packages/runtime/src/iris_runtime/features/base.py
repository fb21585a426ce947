"""How a feature takes part in an agent. The loop knows features only through this."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from iris_domain.cleaning import Cleaner
from iris_domain.config.agent import AgentConfig
from iris_domain.context import ContextContribution
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem
from iris_domain.journal.fold import Conversation
from iris_domain.ports.clock import Clock
from iris_domain.ports.documents import ConfigEditor, Documents
from iris_domain.ports.memory import MemoryStore
from iris_domain.ports.store import Store
from iris_domain.ports.tools import ToolSource
from iris_domain.ports.workspace_history import WorkspaceHistory
from iris_domain.provenance.configuration import SkillEntry
from iris_runtime.commands.running import CommandPlace
from iris_runtime.context.templates import PromptSet
from iris_runtime.journal.run_journal import Journal
from iris_runtime.journal.writer import Publish, Writer
from iris_runtime.origin import Origin
from iris_runtime.tools.deciding import TimedDecider
from iris_threads import call_user_code

Resolve = Callable[[str], Path]
Redact = Callable[[Set[str], Set[str]], Awaitable[object]]
"""Takes these memory items, and these whole namespaces, out of the journals of maintenance."""


@dataclass(frozen=True)
class Parts:
    """What features are built from. Those that are functions are made only when they are asked for."""

    config: AgentConfig
    workspace: Path
    resolve: Resolve
    """A path as the configuration writes it, from the workspace."""
    store: Store
    clock: Clock
    cleaner: Cleaner
    prompts: PromptSet
    documents: Documents
    state_files: Documents
    """What is written through this is hidden from tools, git and other accounts."""
    memory_pages: Documents
    lock: Callable[[Path, str], AbstractContextManager[None]]
    skills: Sequence[SkillEntry]
    read_skill: Callable[[Path], SourceDocument]
    memory_store: Callable[[], MemoryStore]
    workspace_history: Callable[[], WorkspaceHistory]
    recall_decider: Callable[[], TimedDecider | None]
    config_editor: Callable[[], ConfigEditor]
    command_place: Callable[[], CommandPlace]

    @cached_property
    def origin(self) -> Origin:
        return Origin(self.state_files, self.workspace, self.store.info)

    async def note_origin(self) -> None:
        """Before anything is kept that must outlive a move of the folder."""
        await call_user_code(self.origin.note)

    def writer(self, session_id: str, version: int, run_id: str = "") -> Writer:
        return Writer(self.store, self.clock, session_id, version, run_id)


class Boundaries(NamedTuple):
    hidden: tuple[Path, ...] = ()
    """Files that no tool may read."""
    hidden_folders: tuple[Path, ...] = ()
    guarded: tuple[Path, ...] = ()
    """Files and folders that no tool may change unasked."""


class NextInput(NamedTuple):
    text: str
    fields: Mapping[str, object]
    """For the run's `RunStarted`."""
    still_holds: Callable[[Conversation], bool]
    """Asked of the very version that the run would begin at."""


class Feature:
    """Override what the feature needs."""

    name: str
    if_off: ClassVar[str]
    """The error for a host that asks for it."""
    tools: Sequence[ToolSource] = ()
    described_tools: Sequence[ToolSource] = ()
    """Tools that a description lists among the adapters. They come before the YAML's Python tools."""

    def __init__(self, parts: Parts) -> None:
        self.parts = parts

    @staticmethod
    def boundaries(config: AgentConfig, resolve: Resolve) -> Boundaries:
        """Asked before any is built, since a parent's tools must keep to its children's too."""
        return Boundaries()

    def problems(self) -> Iterable[ConfigProblem]:
        return ()

    def system_text(self) -> str:
        return ""

    async def stage_context(self, journal: Journal) -> None:
        """Stage what requests carry until the next compaction. Asked before each, and after a compaction."""

    async def contribute(self, journal: Journal) -> Sequence[ContextContribution]:
        """What follows the history, in this step only."""
        return ()

    def around_effects(self, journal: Journal) -> AbstractAsyncContextManager[None]:
        """Around each hook, and each call that may change something. An `IrisStoreError` stops that."""
        return nullcontext()

    async def reminder(self, journal: Journal) -> str | None:
        """Asked when the model has answered. Only the first in a run is used."""
        return None

    async def wants_a_run(self, session_id: str) -> bool:
        """Asked by a `SessionManager` that has no input. It then recovers a run, or asks for `next_input`."""
        return False

    async def next_input(self, session_id: str, publish: Publish) -> NextInput | None:
        return None

    async def erase(self, session_id: str) -> Sequence[str]:
        """Drop what the feature holds of a conversation. Returns the memory items that remain."""
        return ()

    @staticmethod
    async def erase_files(parts: Parts, session_id: str) -> None:
        """Asked even if the feature is off, since it may have been on."""

    @staticmethod
    async def erase_owner(parts: Parts, owner: str, redact: Redact) -> Sequence[str]:
        """Remove what would outlive their conversations, even if it is off. Returns the memory items."""
        return ()

    async def aclose(self) -> None:
        """End what the feature keeps running. The runner's runs have ended."""
