"""What every stored event has, and the traits that say how the journal treats each kind."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import AwareDatetime

from iris_domain.messages import Message
from iris_domain.values import Frozen

EVENT_TYPES: "dict[str, type[Event]]" = {}
"""The class that each kind is stored as: the first to declare it."""


class Event(Frozen):
    """The journal fills in these fields as it takes an event."""

    kind: str
    event_id: str = ""
    session_id: str = ""
    run_id: str = ""
    sequence: int = 0
    """Its place in the conversation's journal, from 1."""
    at: AwareDatetime = datetime.fromtimestamp(0, UTC)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if not cls.model_fields["kind"].is_required():
            EVENT_TYPES.setdefault(kind_of(cls), cls)


class Outcome(Event):
    """It says what has happened. That stays true whatever others wrote, so a conflict never drops it."""


class Decision(Event):
    """It was worked out from the journal. If someone else wrote first, it is dropped and worked out again."""


class MessageEvent(Event):
    """It adds its `message` to the history."""

    is_iris_speaking: ClassVar[bool] = False

    message: Message


def kind_of(event: type[Event]) -> str:
    return str(event.model_fields["kind"].default)
