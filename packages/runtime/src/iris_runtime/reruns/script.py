"""What stands in for the world during one run. It is made from a journal, or from a test case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from iris_domain.context import ContextContribution
from iris_domain.journal.events import OverviewEntered
from iris_domain.messages import ToolCall, UserMessage
from iris_domain.model.reply import ModelReply
from iris_domain.ports.tools import Arguments
from iris_domain.reruns import CallMade
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent
from iris_runtime.tools.call_arguments import read_arguments


@dataclass(eq=False)
class ScriptedCall:
    made: CallMade
    """As it was then."""
    result: ToolResult | None = None
    rejection: str | None = None
    edit: Arguments | None = None
    child: "Script | None" = None
    step: int = 0
    is_read: bool = False


@dataclass
class Script:
    calls: list[ScriptedCall] = field(default_factory=list)
    replies: list[ModelReply] = field(default_factory=list)
    """For a run with no model."""
    context: list[Sequence[ContextContribution]] | None = None
    """For each step. The last one's serves for any more. `None` to ask the host's source."""
    overview: OverviewEntered | None = None
    steering: list[tuple[int, UserMessage]] = field(default_factory=list)
    """Each with the number of replies before it."""
    reminders: Mapping[str, str] = field(default_factory=dict)
    answer: str = ""

    def all_calls(self) -> Iterator[ScriptedCall]:
        """A subagent's follow the call that started it."""
        for call in self.calls:
            yield call
            yield from call.child.all_calls() if call.child else ()


def arguments_of(agent: Agent, call: ToolCall) -> JsonValue:
    schema = next((tool.parameters for tool in agent.toolbox.catalog.tools if tool.name == call.name), {})
    try:
        return read_arguments(call.arguments, schema)
    except ValueError:
        return call.arguments


def is_same(one: JsonValue, other: JsonValue) -> bool:
    return is_within(one, other) and is_within(other, one)


def is_within(part: JsonValue, whole: JsonValue) -> bool:
    """Equal as JSON, except that a mapping in `whole` may have more keys."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(is_within, part, whole))
    return part == whole and isinstance(part, bool) == isinstance(whole, bool)
