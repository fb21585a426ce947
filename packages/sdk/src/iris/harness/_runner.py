"""The runner: one agent, serving any number of conversations."""

import os
from typing import TYPE_CHECKING, Self, Unpack

from iris._assembly.container import Container, inject
from iris._loading.agent import read_agent_config
from iris._loading.paths import AgentPaths
from iris.harness._calls import RunnerCalls
from iris.harness._injection import Injected, container_with
from iris_domain.config.agent import AgentConfig
from iris_domain.errors import IrisConfigError

if TYPE_CHECKING:
    from iris.harness._owner_view import OwnerView

PathLike = str | os.PathLike[str]


class AgentRunner(RunnerCalls):
    """Build one with `from_config_path` or `from_config`, and close it with `aclose` or `async with`."""

    owner: None = None
    """Only a view has one."""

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
        inject(container, config=config.model_copy(deep=True), paths=AgentPaths.of(config, config_path))
        return cls(container)

    def for_owner(self, owner: str) -> "OwnerView":
        """This runner as one person may see it. It is cheap, and needs no closing."""
        from iris.harness._owner_view import OwnerView

        return OwnerView(self, owner)

    async def aclose(self) -> None:
        """Cancel the runs at work, and close what this runner built. What was injected stays open."""
        await self.service.aclose()
        await self._container.closing().aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
