"""An agent's models: the one that it declares, its fallbacks, and any that a run chooses."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from iris._assembly import adapters
from iris._assembly.container import Container, built_in_name, inject, is_injected, model_access, sharing
from iris._process.providers import LOCAL, builtin_names, key_for
from iris_domain.config.model import ModelConfig, ModelSettings
from iris_domain.errors import ConfigProblem, IrisConfigError, UnusableOption, nearest
from iris_runtime.agent import Agent
from iris_runtime.model.retries import ModelCaller

# Each keeps its connections until the runner closes.
MAX_CHOSEN_MODELS = 100


class Models:
    """Each model has a container of its own, so that no key or header of one reaches another."""

    def __init__(self, container: Container) -> None:
        self._container, self._ready = container, list[Container]()
        self.fallbacks = [
            self._fallback(at, one) for at, one in enumerate(container.config().model.fallbacks)
        ]
        self._agents: dict[str | None, list[Agent]] = {}

    @property
    def caller(self) -> ModelCaller:
        return self._container.model_caller()._replace(fallbacks=tuple(map(self._caller, self.fallbacks)))

    def serve(self, agent: Agent) -> None:
        self._agents[None] = [agent]
        self._agents[None] += map(self._agent, self.fallbacks)

    def agents(self, chosen: str | None) -> Sequence[Agent]:
        if chosen is not None and chosen not in self._agents:
            if len(self._agents) > MAX_CHOSEN_MODELS:
                raise UnusableOption(f"One runner's runs may choose up to {MAX_CHOSEN_MODELS} models.")
            provider, _, name = chosen.partition("/")
            first = next((one for one in self._agents[None] if one.config.model.label == chosen), None)
            first = first or self._agent(self._chosen(provider, name))
            self._agents[chosen] = [first, *(one for one in self._agents[None][1:] if one is not first)]
        return self._agents[chosen]

    def _chosen(self, provider: str, name: str) -> Container:
        # Asking LiteLLM about the name would hold up every other run for seconds.
        known = {
            *builtin_names(),
            *self._container.settings().config.providers,
            self._container.config().model.provider,
        }
        if not (key_for(provider, dict.fromkeys(known)) or is_injected(self._container.model_client)):
            raise UnusableOption(
                ConfigProblem(
                    message=f"model: there is no provider '{provider}'", suggestion=nearest(provider, known)
                )
            )
        try:
            return self._home(ModelSettings(provider=provider, name=name))
        except IrisConfigError as error:
            raise UnusableOption(*error.problems) from None

    def _fallback(self, index: int, settings: ModelSettings) -> Container:
        try:
            return self._home(settings)
        except IrisConfigError as error:
            keys, own = self._container.config().source.keys, f"model.fallbacks.{index}"
            moved = (
                keys.problem(own + (p.key or "").removeprefix("model"), p.message, p.suggestion)
                for p in error.problems
            )
            raise IrisConfigError(*moved) from None

    def _home(self, other: ModelSettings) -> Container:
        files, settings = self._container.files(), self._container.settings()
        model = files.config.model.replaced_by(other)
        home = sharing(
            self._container, replace(files, config=files.config.model_copy(update={"model": model}))
        )
        if not _is_same_service(model, files.config.model):
            # `IRIS_API_KEY` names no provider, so it is taken to be for the agent's own.
            inject(
                home, settings=replace(settings, config=settings.config.model_copy(update={"api_key": None}))
            )
        home.model_caller()
        return home

    def _caller(self, home: Container) -> ModelCaller:
        return home.model_caller()._replace(prepare=partial(self._prepare, home))

    def _agent(self, home: Container) -> Agent:
        own, config = self._agents[None][0], home.config_in_effect()
        others = tuple(self._caller(other) for other in self.fallbacks if other is not home)
        context = own.context.for_model(config)
        return replace(
            own, config=config, model=self._caller(home)._replace(fallbacks=others), context=context
        )

    async def _prepare(self, home: Container) -> None:
        if home not in self._ready:
            require_a_model(home)
            if not is_injected(home.model_client) and (
                prepare := getattr(home.model_client(), "aprepare", None)
            ):
                await prepare()
            self._ready.append(home)


def require_a_model(container: Container) -> None:
    if not built_in_name(container, "model_client"):
        return
    if (access := model_access(container)) is None:
        modules = ("ctranslate2", "filelock", "huggingface_hub", "ml_dtypes", "numpy", "tokenizers")
        adapters.require_extra("The model runs in this process", LOCAL, *modules)
    elif access.obstacle:
        raise IrisConfigError(access.obstacle)


def _is_same_service(one: ModelConfig, other: ModelConfig) -> bool:
    return (one.provider, one.base_url) == (other.provider, other.base_url)
