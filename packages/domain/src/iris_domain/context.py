"""Text that a host adds to a single request."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field, JsonValue

from iris_domain.values import Frozen


class ContextScope(Frozen):
    """The step that is about to be taken."""

    agent_id: str
    session_id: str
    run_id: str
    step: int
    input: str
    workspace: Path
    metadata: dict[str, JsonValue]
    owner: str | None = None
    deps: Any = Field(default=None, exclude=True, repr=False)


class ContextContribution(Frozen):
    key: str = Field(min_length=1, max_length=200)
    text: str
    required: bool = True
    priority: int = 100
    """Of those that are not required, the lowest is the first to be left out of a full request."""


class ContextSource(Protocol):
    async def collect(self, scope: ContextScope) -> Iterable[ContextContribution]:
        """Asked before each step. What it gives goes into that request only."""
        ...
