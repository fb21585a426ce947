"""A model's window and prices, and the budget that follows from them."""

from iris._assembly import adapters
from iris._process.providers import key_for, litellm_name
from iris._process.settings import Settings
from iris_domain.config.agent import AgentConfig
from iris_domain.model.prices import ModelFacts, Tariff
from iris_domain.model.vendors import family_of, vendor_of

_MOST_FOR_A_REPLY = 32_000


def vendor_name(config: AgentConfig, settings: Settings) -> str:
    """One's own provider is taken for the vendor whose format it names, unless that is OpenAI's."""
    provider = config.model.provider
    registered = settings.config.providers.get(key_for(provider, settings.config.providers) or "")
    if registered and registered.litellm_provider != "openai":
        return registered.litellm_provider
    return litellm_name(provider.lower())


def model_facts(config: AgentConfig, settings: Settings) -> ModelFacts:
    model, name = config.model, vendor_name(config, settings)
    known, window = adapters.listed_facts(name, model.name), model.context_window
    if (usual := vendor_of(name).window) and not window:
        options = model.extra_body.get("options")
        asked = options.get("num_ctx") if isinstance(options, dict) else None
        needed = config.compaction.input_budget_tokens * 4 // 3 if _has_a_budget(config) else usual
        window = asked if isinstance(asked, int) and asked > 0 else needed
    window = window or known.window
    most = known.max_output_tokens or (_MOST_FOR_A_REPLY if family_of(model.name).binds_reasoning else None)
    # Some vendors refuse a limit that doesn't fit beside the input.
    if most and window:
        most = min(most, max(window - _budget(config, window), window // 4))
    return ModelFacts(window, most, (Tariff.of(model.prices),) if model.prices else known.tariffs)


def within_the_window(config: AgentConfig, facts: ModelFacts) -> AgentConfig:
    compaction = config.compaction.model_copy(update={"input_budget_tokens": _budget(config, facts.window)})
    return config.model_copy(update={"compaction": compaction})


def _budget(config: AgentConfig, window: int | None) -> int:
    budget = config.compaction.input_budget_tokens
    if window is None or _has_a_budget(config):
        return budget
    for_the_reply = config.model.max_tokens or min(window // 4, _MOST_FOR_A_REPLY)
    return min(budget, max(window - for_the_reply, window // 4, 1))


def _has_a_budget(config: AgentConfig) -> bool:
    return "input_budget_tokens" in config.compaction.model_fields_set
