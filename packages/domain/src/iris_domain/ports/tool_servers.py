"""What the loop needs of tools that a server runs, beyond a `ToolSource`."""

from collections.abc import Callable
from typing import Protocol

from iris_domain.ports.tools import Arguments, ToolSource
from iris_domain.tool_servers import Elicitation, ElicitationReply, FormContent
from iris_domain.tools import ToolResult

CompleteForm = Callable[[FormContent], FormContent]
"""Adds the defaults. Raises `ValueError` for an answer that doesn't fit."""


class Caller(Protocol):
    """The way back from a call that is under way to the run that made it."""

    @property
    def session_id(self) -> str: ...

    @property
    def owner(self) -> str | None: ...

    def report(self, progress: float, total: float | None, message: str | None) -> None: ...

    async def ask(self, question: Elicitation, complete: CompleteForm) -> ElicitationReply:
        """It takes a bounded time."""
        ...

    def remark(self, text: str) -> None:
        """For the model, beside the call's result."""
        ...


class ToolServers(ToolSource, Protocol):
    @property
    def instructions(self) -> str:
        """For the system text."""
        ...

    @property
    def edition(self) -> int:
        """It rises when `refresh` changes the definitions or the instructions."""
        ...

    async def refresh(self) -> None:
        """Take up what the servers have changed. It costs nothing if none has."""
        ...

    async def call_for(self, caller: Caller, name: str, arguments: Arguments) -> ToolResult: ...
