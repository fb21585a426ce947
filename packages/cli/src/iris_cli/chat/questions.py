"""A question that a command of the chat asks."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple


class Question(NamedTuple):
    prompt: str
    take: Callable[[str], Awaitable[None]]
    """Is given the next line."""
