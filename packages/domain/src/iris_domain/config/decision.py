"""`decision.yaml`."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from iris_domain.config.fields import Options, PositiveNumber, Section, Text, adapter_for

DECISION_SECONDS = 30.0


class DecisionProvider(StrEnum):
    MODEL = "model"
    EMBEDDING = "embedding"


class ToolDecisions(Section):
    discovery: bool = False


class MemoryDecisions(Section):
    recall: bool = False


class DecisionConfig(Section):
    provider: Annotated[DecisionProvider | str, adapter_for("decider", DecisionProvider)]
    model: Text | None = None
    timeout_seconds: PositiveNumber = DECISION_SECONDS
    tools: ToolDecisions = Field(default_factory=ToolDecisions)
    memory: MemoryDecisions = Field(default_factory=MemoryDecisions)
    options: Options = Field(default_factory=dict)
