"""What an activation has of whoever asked for it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from iris_domain.command_output import CommandOutput
from iris_domain.messages import UserMessage
from iris_domain.model.reply import Delta, ModelRetrying
from iris_domain.tool_servers import ToolProgress
from iris_runtime.journal.writer import Publish
from iris_runtime.model.output_types import AnswerType

Streamed = Delta | ModelRetrying | ToolProgress | CommandOutput
Fits = Callable[[Sequence[UserMessage]], bool]
Steering = Callable[[Fits], Sequence[UserMessage]]


def no_steering(fits: Fits) -> Sequence[UserMessage]:
    return ()


class Host(NamedTuple):
    publish: Publish
    """Given each event once it is committed."""
    progress: Callable[[Streamed], None] | None = None
    """With it, the model is asked to stream."""
    take_steering: Steering = no_steering
    """Hands over as much as fits of the input that has arrived since it was last asked."""
    is_displaced: Callable[[], bool] = bool
    """True for a child whose parent has been taken over. Its run is then the new holder's to end."""
    is_pausing: Callable[[], bool] = bool
    """Once true, the run starts nothing more, and is left `queued`."""
    deps: object = None
    output_type: AnswerType | None = None
