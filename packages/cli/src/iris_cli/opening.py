"""From a command's arguments to a runner."""

import asyncio
import gc
import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from iris import AgentRunner, IrisConfigError, init_config, reset
from iris.agents import (
    AgentConfig,
    ContextPolicyConfig,
    EvolutionConfig,
    GoalConfig,
    MemoryConfig,
    ModelConfig,
    TodoConfig,
    ToolsConfig,
    load_agent_config,
)
from iris.harness import ElicitationHandler, RunReader
from iris_cli.terminal import answers

Opened = TypeVar("Opened")
T = TypeVar("T")

_SQLITE_HEADER = b"SQLite format 3\0"
# These say how to reach the YAML's provider, and would be wrong for another.
_PROVIDER_SPECIFIC = {"base_url", "api_style", "transport", "options", "provider_options"}


@dataclass(frozen=True)
class AgentChoice:
    """The agent that a command line names, with the flags that change it."""

    path: Path
    env_file: Path | None = None
    model: str | None = None
    workspace: Path | None = None
    no_tools: bool = False

    def open(
        self, spare_server_token: str | None = None, asker: ElicitationHandler | Literal["wait"] | None = None
    ) -> AgentRunner:
        self.set_up(spare_server_token)
        return self.build(elicitation_handler=asker)

    def set_up(self, spare_server_token: str | None = None) -> None:
        """Once in a process, before any `build`."""
        # The libraries are loaded, and stay. Not collecting them saves a tenth of a command's time.
        gc.freeze()
        gc.enable()
        # Before any of the agent's own code can print.
        answers()
        env_file = None if self.env_file is None else str(self.env_file)
        if not init_config(env_file=env_file).server_token and spare_server_token:
            # As a setting, it is masked like any other credential.
            reset()
            init_config(env_file=env_file, server_token=spare_server_token)

    def build(self, **injected: Any) -> AgentRunner:
        return AgentRunner.from_config(
            self._apply(load_agent_config(self.path)), config_path=self.path, **injected
        )

    def open_stored(
        self, *, memory_will_do: bool = False, asker: ElicitationHandler | None = None
    ) -> AgentRunner:
        """For the commands that act on runs which an earlier process made."""
        runner = self.open(asker=asker)
        if not is_durable(runner) and not (memory_will_do and has_memory(runner)):
            raise IrisConfigError.at(
                self.path, "keeps no runs after its process ends. Set session.backend: sqlite."
            )
        return runner

    def command(self, name: str, *arguments: str) -> str:
        """A line to copy, which reaches the same agent with the same flags."""
        flags = {"--env-file": self.env_file, "--model": self.model, "--workspace": self.workspace}
        given = [f"{flag}={value}" for flag, value in flags.items() if value]
        if self.no_tools:
            given.append("--no-tools")
        return shlex.join(["iris", name, str(self.path), *arguments, *given])

    def _apply(self, config: AgentConfig) -> AgentConfig:
        changes: dict[str, Any] = {}
        model = config.model if self.model is None else _other_model(config.model, self.model)
        if self.workspace is not None:
            folder = at_home(self.workspace).absolute()
            if not folder.is_dir():
                raise IrisConfigError(f"--workspace: {folder} is not a folder")
            changes["permissions"] = config.permissions.model_copy(update={"workspace": str(folder)})
        if self.no_tools:
            hooks = tuple(hook for hook in config.hooks if hook.tools is None)
            changes |= {"tools": ToolsConfig(), "mcp": None, "skills": None, "decision": None, "hooks": hooks}
            changes |= {
                "memory": MemoryConfig(),
                "goal": GoalConfig(),
                "todo": TodoConfig(),
                "evolution": EvolutionConfig(),
            }
            changes["context_policy"] = ContextPolicyConfig(enabled=False)
            model = model.model_copy(update={"tool_choice": None})
        return config.model_copy(update={**changes, "model": model})


def is_durable(runner: AgentRunner) -> bool:
    return runner.describe_configuration().storage.backend != "none"


def has_memory(runner: AgentRunner) -> bool:
    return runner.describe_configuration().agent_config.memory.enabled


@asynccontextmanager
async def open_reader(path: Path, env_file: Path | None) -> AsyncIterator[RunReader]:
    """`path` is an agent's YAML, or the database itself."""
    if is_database(at_home(path)):
        from iris.store import SQLiteStore

        async with aclosing(SQLiteStore(path)) as store:
            yield RunReader(store)
    else:
        async with AgentChoice(path, env_file).open_stored() as runner:
            yield runner


def within(opening: AbstractAsyncContextManager[Opened], work: Callable[[Opened], Awaitable[T]]) -> T:
    async def open_and_work() -> T:
        async with opening as opened:
            return await work(opened)

    return asyncio.run(open_and_work())


def at_home(path: Path) -> Path:
    """`Path.expanduser` raises for `~name` where there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_database(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return False


def _other_model(declared: ModelConfig, given: str) -> ModelConfig:
    provider, _, name = given.partition("/")
    if not provider.strip() or not name.strip():
        raise IrisConfigError("--model must be PROVIDER/NAME, such as openai/gpt-5.4-mini")
    dropped = set() if provider == declared.provider else _PROVIDER_SPECIFIC
    if given != declared.label:
        dropped = dropped | {"prices", "context_window"}
    kept = declared.model_dump(exclude_unset=True, exclude=dropped)
    return ModelConfig.model_validate({**kept, "provider": provider, "name": name})


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the import of what that extra installs."""
    try:
        yield
    except ModuleNotFoundError:
        raise IrisConfigError.needs_extra(name) from None
