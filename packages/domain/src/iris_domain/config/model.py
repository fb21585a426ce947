"""The `model` key."""

from enum import StrEnum
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator, Discriminator, Field, JsonValue, Tag, field_validator

from iris_domain.config.fields import (
    ADDED_LATER,
    HttpUrl,
    Number,
    Options,
    PositiveCount,
    PositiveNumber,
    Reference,
    Section,
    Text,
    adapter_for,
    rule_error,
)

DEFAULT_RETRIES = 2
# Replacing these would make the recorded request differ from the one that is sent.
_OWN_BODY_KEYS = ("model", "messages", "input", "instructions", "tools", "stream", "api_style")


class ApiStyle(StrEnum):
    RESPONSES = "responses"
    CHAT_COMPLETIONS = "chat_completions"


class Transport(StrEnum):
    AUTO = "auto"
    DIRECT = "direct"
    LITELLM = "litellm"


ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Dollars = Annotated[Number, Field(ge=0)]


class ModelPrices(Section):
    """In dollars for a million tokens. Those of the cache are `input`'s unless they are given."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class NamedTool(Section):
    name: Text


class OutputSchema(Section):
    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    json_schema: dict[str, JsonValue] = Field(alias="schema")
    strict: bool | None = None

    @property
    def schema(self) -> dict[str, JsonValue]:  # type: ignore[override]
        """The YAML's name for it. A field can't have it, since pydantic has a method of that name."""
        return self.json_schema


def _shape(value: Any) -> str:
    return "<mapping>" if isinstance(value, dict | Section) else "<word>"


ToolChoice = Annotated[
    Annotated[Literal["auto", "none", "required"], Tag("<word>")] | Annotated[NamedTool, Tag("<mapping>")],
    Discriminator(_shape),
]
ResponseFormat = Annotated[
    Annotated[Literal["text", "json_object"], Tag("<word>")] | Annotated[OutputSchema, Tag("<mapping>")],
    Discriminator(_shape),
]
DeclaredFormat = Annotated[
    Annotated[Literal["text", "json_object"], Tag("<word>")]
    | Annotated[OutputSchema, Tag("<mapping>")]
    | Annotated[Reference, Tag("<type>")],
    Discriminator(lambda value: "<type>" if isinstance(value, str) and ":" in value else _shape(value)),
]
"""In a configuration, it may also name a Python type."""


class ModelSettings(Section):
    """One model, and how it is asked."""

    provider: Text
    name: Text
    api_style: ApiStyle = ApiStyle.RESPONSES
    transport: Annotated[Transport | str, adapter_for("model_client", Transport)] = Transport.AUTO
    base_url: HttpUrl | None = None
    temperature: Number | None = None
    top_p: Number | None = None
    max_tokens: PositiveCount | None = None
    timeout: PositiveNumber | None = None
    reasoning_effort: Annotated[ReasoningEffort | None, ADDED_LATER] = None
    context_window: Annotated[PositiveCount | None, ADDED_LATER] = None
    prompt_cache: Annotated[bool, ADDED_LATER] = True
    prices: Annotated[ModelPrices | None, ADDED_LATER] = None
    provider_options: dict[str, JsonValue] = Field(default_factory=dict)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    options: Options = Field(default_factory=dict)

    @field_validator("provider_options")
    @classmethod
    def _check_options(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, value in options.items():
            if problem := _option_problem(name, value):
                is_own = "fallbacks" in cls.model_fields
                raise rule_error(problem, key=f"model.provider_options.{name}" if is_own else None)
        return options

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def num_retries(self) -> int:
        retries = self.provider_options.get("num_retries")
        return DEFAULT_RETRIES if retries is None else cast(int, retries)

    @property
    def extra_body(self) -> dict[str, JsonValue]:
        return cast(dict[str, JsonValue], self.provider_options.get("extra_body") or {})


def _option_problem(name: str, value: JsonValue) -> str | None:
    if name == "api_style":
        return "can't choose the protocol. Set model.api_style."
    if name == "num_retries":
        return None if value is None or (type(value) is int and value >= 0) else "must be 0 or more"
    if name != "extra_body":
        return "is not an option. Use num_retries, or extra_body for fields that the provider should get."
    if not isinstance(value, dict | None):
        return "must be a mapping"
    taken = [key for key in _OWN_BODY_KEYS if key in (value or {})]
    return f"can't set '{taken[0]}', which Iris writes itself" if taken else None


def _expand_short_form(value: Any) -> Any:
    if isinstance(value, dict | ModelSettings):
        return value
    provider, _, name = value.strip().partition("/") if isinstance(value, str) else ("", "", "")
    if not provider or not name:
        raise rule_error(
            "must be provider/name, such as openai/gpt-5.4-mini, or a mapping with provider and name"
        )
    return {"provider": provider, "name": name}


Fallback = Annotated[
    ModelSettings, BeforeValidator(_expand_short_form, json_schema_input_type=str | ModelSettings)
]


class ModelConfig(ModelSettings):
    """Which model the agent asks, and how."""

    tool_choice: ToolChoice | None = None
    response_format: DeclaredFormat | None = None
    fallbacks: Annotated[tuple[Fallback, ...], Field(max_length=10), ADDED_LATER] = ()

    def replaced_by(self, other: ModelSettings) -> "ModelConfig":
        """It keeps what the agent asks of any model, and with the same provider the way there too."""
        kept = {"tool_choice", "response_format", "timeout", "metadata"}
        if other.provider == self.provider and other.base_url in (None, self.base_url):
            kept |= {"base_url", "api_style", "transport", "options", "provider_options", "prompt_cache"}
        values = {key: getattr(self, key) for key in kept & self.model_fields_set}
        own = other.model_fields_set & ModelSettings.model_fields.keys()
        return ModelConfig(**values | {key: getattr(other, key) for key in own})


ModelField = Annotated[
    ModelConfig, BeforeValidator(_expand_short_form, json_schema_input_type=str | ModelConfig)
]
