"""What the groups of calls share: the assembled agent, and its parts that a host may use."""

from typing import TYPE_CHECKING

from dependency_injector import containers

from iris._assembly.adapters import require_speech
from iris._assembly.agent import assemble
from iris._assembly.container import Container, built_in_name
from iris.harness._reader import RunReader
from iris_domain.errors import IrisConfigError
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import Store
from iris_domain.runs import (
    RunResult,
)
from iris_runtime.agent import Agent
from iris_runtime.listeners import Listeners
from iris_runtime.model.output_types import AnswerType
from iris_runtime.service import Service

if TYPE_CHECKING:
    from iris.tools import McpServers
    from iris_runtime.features.memory.control import Memory


class Assembled(RunReader):
    def __init__(self, container: Container) -> None:
        if not isinstance(container, containers.Container):
            raise TypeError("Build a runner with AgentRunner.from_config_path or from_config.")
        self._container, self._assembly = container, assemble(container)
        agent = self._assembly.agent
        self.service = Service(agent, self._assembly, Listeners(container.listeners(), agent.cleaner))
        """For Iris's own classes. It is not part of the API."""
        super().__init__(agent.store)

    async def aprepare(self, *, require_key: bool = False) -> None:
        """Get the adapters ready. `start` does this by itself."""
        self.service.require_open()
        await (self._assembly.get_ready() if require_key else self._assembly.aprepare())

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

    def _typed(self, result: RunResult, given: AnswerType | None) -> RunResult:
        return self.service.typed(result, given)

    @property
    def _agent(self) -> Agent:
        return self.service.open_agent

    @property
    def _store(self) -> Store:
        return self._agent.store
