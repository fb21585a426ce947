"""The decider that `decision.yaml` asks for."""

from collections.abc import Callable
from typing import cast

from iris._assembly import adapters
from iris._assembly.model_limits import within_the_window
from iris._assembly.open_ports import Adapters, Choice
from iris._loading.agent_files import AgentFiles
from iris_domain.config.decision import DecisionProvider
from iris_domain.config.model import ModelConfig
from iris_domain.errors import IrisConfigError
from iris_domain.ports.decider import Decider
from iris_runtime.context.templates import PromptSet
from iris_runtime.model.retries import ModelCaller


def deciding_model(files: AgentFiles) -> ModelConfig:
    """With the agent's own provider, it is reached in the same way as the agent's model."""
    own, decision = files.config.model, files.decision
    if decision is None or decision.provider != "model" or decision.model is None:
        return own
    provider, _, name = decision.model.partition("/")
    if not provider.strip() or not name.strip():
        message = "must be written provider/name, such as openai/gpt-5.4-mini"
        raise IrisConfigError(files.decision_keys.problem("model", message))
    if provider == own.provider:
        return (
            own
            if name == own.name
            else own.model_copy(update={"name": name, "prices": None, "context_window": None})
        )
    return ModelConfig(provider=provider, name=name)


def configured_decider(
    files: AgentFiles,
    caller: Callable[[], ModelCaller],
    prompts: Callable[[], PromptSet],
    built: Adapters,
) -> Decider | None:
    if (decision := files.decision) is None or not (decision.tools.discovery or decision.memory.recall):
        return None
    choice = Choice.of("decider", files)

    def built_in(name: str) -> Decider:
        if name == DecisionProvider.EMBEDDING:
            return adapters.embedding_decider(decision.model, choice.folder)
        from iris_runtime.model.decider import ModelDecider

        budget = within_the_window(files.config, caller().facts).compaction.input_budget_tokens
        return ModelDecider(caller(), prompts(), int(budget * 0.6))

    return cast(Decider, built.build(choice, built_in))
