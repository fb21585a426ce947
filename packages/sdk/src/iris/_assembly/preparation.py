"""An assembled agent, and the slow work that comes before its first run."""

from dataclasses import dataclass

from iris._assembly import adapters
from iris._assembly.checks import tool_name_problems
from iris._assembly.container import Container, built_in_name, is_injected
from iris._assembly.description import Description
from iris._assembly.models import require_a_model
from iris._assembly.workspace import make_workspace, workspace_warnings
from iris_domain.config.access import CommandMode
from iris_domain.errors import IrisConfigError
from iris_runtime.agent import Agent
from iris_runtime.log import logger


@dataclass
class Assembly:
    container: Container
    other_models: list[Container]
    agent: Agent
    description: Description
    children: "list[Assembly]"
    _has_its_tools: bool = False
    _is_ready: bool = False

    async def get_ready(self) -> None:
        """Without a key or an extra, an agent can still be checked, described and read, but not run."""
        if not self._is_ready:
            for home in (self.container, *self.other_models):
                require_a_model(home)
            await self.aprepare()
            self._is_ready = True

    async def get_ready_to_rerun(self, *, offline: bool) -> None:
        await self.find_tools()
        if not offline:
            for home in (self.container, *self.other_models):
                require_a_model(home)
            await self.prepare_decider()
            if not is_injected(self.container.model_client):
                await _prepare(self.container.model_client())
        for child in self.children:
            await child.get_ready_to_rerun(offline=offline)

    def require_a_model(self) -> None:
        require_a_model(self.container)

    async def aprepare(self) -> None:
        if self.description.prepared:
            return
        container, config = self.container, self.agent.config
        for warning in self.description.warnings:
            logger.warning("%s", warning)
        try:
            self._make_workspace()
            if config.runs_commands and not is_injected(container.command_env):
                if built_in_name(container, "command_env") == CommandMode.DOCKER:
                    adapters.require_extra("command.mode is docker", "sandbox", "docker")
                await _prepare(container.command_env())
            await self.find_tools()
            await self.prepare_decider()
            await self._prepare_tracing()
            if not is_injected(container.model_client):
                await _prepare(container.model_client())
        except IrisConfigError as error:
            raise IrisConfigError(*self.agent.cleaner.value(error.problems)) from None
        self.description.update(prepared=True)

    def _make_workspace(self) -> None:
        outdated = set(map(str, workspace_warnings(self.container.files())))
        make_workspace(self.container.files())
        self.description.update(warnings=tuple(w for w in self.description.warnings if w not in outdated))

    async def prepare_decider(self) -> None:
        container, decision = self.container, self.container.files().decision
        if decision and not is_injected(container.decider) and container.decider():
            if built_in_name(container, "decider") == "embedding":
                modules = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
                adapters.require_extra("The decider is an embedding model", "embeddings", *modules)
            await _prepare(container.decider())

    async def _prepare_tracing(self) -> None:
        if not self.agent.tracer.config.enabled or is_injected(self.container.exporter):
            return
        if self.agent.tracer.exporter is None:
            logger.warning("Nothing is traced, since IRIS_OBSERVABILITY__TRACES_ENDPOINT is not set.")
            return
        if built_in_name(self.container, "exporter"):
            modules = ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http")
            adapters.require_extra("observability is enabled", "observability", *modules)
        await _prepare(self.agent.tracer.exporter)

    async def find_tools(self) -> None:
        if (mcp := self.container.mcp_tools()) is None:
            return
        agent = self.agent
        try:
            await mcp.aprepare()
        except IrisConfigError as error:
            raise IrisConfigError(*agent.cleaner.value(error.problems)) from None
        if self._has_its_tools:
            return
        agent.toolbox.refresh()
        warnings = agent.cleaner.value(tuple(mcp.warnings))
        if problems := list(
            tool_name_problems(agent.config, agent.hooks, agent.toolbox, more_may_come=mcp.lacks_a_server)
        ):
            raise IrisConfigError(*problems)
        for warning in warnings:
            logger.warning("%s", warning)
        self.description.update(warnings=(*self.description.warnings, *warnings))
        self._describe_tools()
        agent.toolbox.on_change, self._has_its_tools = self._describe_tools, True

    def _describe_tools(self) -> None:
        self.description.update(tool_catalog=self.agent.cleaner.value(self.agent.toolbox.definitions))


async def _prepare(adapter: object) -> None:
    """An adapter with slow work before its first use has an `aprepare`. Injected ones are the host's."""
    if prepare := getattr(adapter, "aprepare", None):
        await prepare()
