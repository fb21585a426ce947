"""How a run ends. However it does, each call in the history has exactly one result."""

from typing import NamedTuple

from pydantic import JsonValue

from iris_domain.errors import IrisError
from iris_domain.interactions import InteractionKind, PendingInteraction, ToolOutput
from iris_domain.journal.events import EndingNoted, RunFinished
from iris_domain.journal.run_state import OpenCall, RunState
from iris_domain.messages import AssistantMessage, UserMessage, text_content
from iris_domain.runs import RunError, RunPhase, StopReason, UnknownOutcomePolicy
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent
from iris_runtime.hooks.firing import announce_finish
from iris_runtime.journal.run_journal import Journal
from iris_runtime.tools.results import MAYBE_DONE, stage_result


class Ending(NamedTuple):
    reason: StopReason
    error: RunError | None = None
    output: JsonValue = None

    @classmethod
    def because(cls, reason: StopReason, message: str, *, code: str | None = None) -> "Ending":
        return cls(reason, RunError(code=code or reason.value, message=message))


async def end_run(agent: Agent, journal: Journal, ending: Ending) -> None:
    """The ending stands, whatever others append meanwhile. A run that is no longer active is left so."""
    while True:
        if ends_it := journal.run.phase is RunPhase.ACTIVE:
            for call_id in list(journal.run.open_calls):
                await agent.delegations.account(agent, journal, call_id, ends_it=True)
            _stage_ending(agent, journal, ending)
        if await journal.commit():
            break
    if ends_it:
        await announce_finish(agent, journal)


def _stage_ending(agent: Agent, journal: Journal, ending: Ending) -> None:
    error = agent.cleaner.value(ending.error)
    for open_call in list(journal.run.open_calls.values()):
        text, result = f"{_fate(journal.run, open_call)} {error.message if error else ''}", open_call.response
        # What was done elsewhere stays done, though its turn never came.
        if open_call.child or not isinstance(result, ToolOutput):
            result = ToolOutput(text.rstrip(), is_error=True)
        stage_result(agent, journal, open_call.call, ToolResult(text=result.text, is_error=result.is_error))
    if ending.reason is not StopReason.COMPLETED:
        journal.stage(_note(journal, ending.reason))
    output = agent.cleaner.value(ending.output)
    journal.stage(RunFinished(stop_reason=ending.reason, error=error, output=output))


def _fate(run: RunState, open_call: OpenCall) -> str:
    if open_call.child:
        return "Interrupted. The agent may have done part of the task."
    if any(asked.kind is InteractionKind.EXTERNAL for asked in run.pending_for(open_call.call.call_id)):
        return f"It was handed over, and no result came. {MAYBE_DONE}"
    if open_call.claim is None:
        return "Not run."
    return "Interrupted." if open_call.claim.repeatable else f"Interrupted. {MAYBE_DONE}"


def _note(journal: Journal, reason: StopReason) -> EndingNoted:
    fate = "failed" if reason is StopReason.FAILED else f"was stopped ({reason})"
    text = f"[This turn {fate} before it was finished. Don't take its request up again unless asked to.]"
    if partial := "".join(journal.streamed).rstrip():
        text = f"{partial}\n[The text above is partial.]\n{text}"
    # It takes the place of the missing answer. Some providers refuse two answers in a row.
    role = UserMessage if journal.run.answered else AssistantMessage
    return EndingNoted(message=role(content=text_content(text)), partial_text=partial)


def settle_unknown_calls(agent: Agent, journal: Journal) -> Ending | None:
    """For calls whose process died after their claim. Stop the run, or tell the model and go on."""
    calls = journal.run.unknown_calls
    if journal.run.on_unknown is UnknownOutcomePolicy.STOP:
        names = ", ".join(call.name for call in calls)
        message = f"The process ended during {names}, so its outcome is unknown. Check before repeating it."
        return Ending.because(StopReason.OUTCOME_UNKNOWN, message)
    for call in calls:
        text = f"Outcome unknown: the process ended during this call. {MAYBE_DONE} Check before repeating it."
        stage_result(agent, journal, call, ToolResult(text=text, is_error=True))
    return None


class Suspension(BaseException):
    """A delegation has no result. Not an `Exception`, so that it passes through middleware."""

    def __init__(self, cause: list[PendingInteraction] | Ending | IrisError | None) -> None:
        """`None` for a child that was paused."""
        self.cause = cause
