"""Showing a run as it goes."""

import json
import time

from iris.harness import (
    CompactionFailed,
    ConfigurationApplied,
    ContextCompacted,
    ContextTrimmed,
    ElicitationResolved,
    Event,
    Goal,
    ModelReplied,
    ModelRetrying,
    OutputRejected,
    ReminderAdded,
    Run,
    RunPhase,
    RunResult,
    RunStarted,
    SourceAdopted,
    StopReason,
    TextDelta,
    ToolFinished,
    ToolProgress,
    ToolsChanged,
    Usage,
)
from iris.message import ToolCall, ToolMessage
from iris_cli import terminal
from iris_cli.exits import Status
from iris_cli.terminal import answer, count, dollars, inert, one_line, say
from iris_cli.views.command_output import OutputLines

_PROGRESS_EVERY_SECONDS = 2.0


class SubagentView:
    """A child's calls are shown under its name. Its text is not the answer, so it isn't shown."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def takes(self, item: object) -> bool:
        if isinstance(item, ConfigurationApplied) and item.parent_run_id:
            self._names[item.run_id] = item.agent_id
        if not isinstance(item, Event):
            return getattr(item, "subagent_run_id", None) is not None
        if (name := self._names.get(item.run_id)) is None:
            return False
        for call in item.message.tool_calls if isinstance(item, ModelReplied) else ():
            say(f"  [{name}] {call_line(call)}", "cyan")
        if isinstance(item, ToolFinished) and item.message.is_error:
            say(f"  [{name}] {failure_line(item.message)}", "yellow")
        return True


class RunView:
    """A terminal gets the text as it arrives. A pipe gets the final answer and nothing else."""

    def __init__(self, *, answers: bool) -> None:
        self._answers, self._subagents = answers, SubagentView()
        self._live = answers and terminal.answers().isatty()
        self._line_is_open = self._answer_is_shown = False
        self._progress_shown = ("", 0.0)
        self._output = OutputLines()

    def show(self, item: object) -> None:
        if lines := self._output.add(item):
            say("\n".join(lines), "dim")
        if self._subagents.takes(item):
            return
        match item:
            case TextDelta() if self._live:
                answer(item.text, end="")
                self._line_is_open, self._answer_is_shown = not item.text.endswith("\n"), True
            case ReminderAdded() | RunStarted():
                self._answer_is_shown = False
                say_context_change(item)
            case OutputRejected():
                self._answer_is_shown = False
                say(f"That answer can't be used: {item.problem}. Asking again.", "yellow")
            case ModelRetrying():
                self.close_line()
                self._answer_is_shown = False
                say(f"{item.cause} Trying again in {item.delay_seconds:.1f} s.", "yellow")
            case ModelReplied() if item.message.tool_calls:
                self.close_line()
                if item.message.text and not self._answer_is_shown:
                    say(item.message.text, "dim")
                self._answer_is_shown = False
                for call in item.message.tool_calls:
                    say(call_line(call), "cyan")
            case ModelReplied():
                self.close_line()
            case ToolFinished() if item.message.is_error:
                say(failure_line(item.message), "yellow")
            case ToolProgress():
                call_id, shown_at = self._progress_shown
                if item.call_id != call_id or time.monotonic() - shown_at >= _PROGRESS_EVERY_SECONDS:
                    self._progress_shown = item.call_id, time.monotonic()
                    say(f"  {progress_line(item)}", "dim")
            case _:
                say_context_change(item)

    def close_line(self) -> None:
        if self._line_is_open:
            answer("")
        self._line_is_open = False

    def show_answer(self, result: RunResult) -> None:
        self.close_line()
        if result.run.stop_reason is StopReason.COMPLETED and self._answers and not self._answer_is_shown:
            text = result.text.removesuffix("\n")
            is_fenced = result.output is not None and text.lstrip().startswith("```")
            answer(json.dumps(result.output, ensure_ascii=False) if is_fenced else text)
        self._answer_is_shown = False

    def finish(self, result: RunResult) -> Status:
        self.show_answer(result)
        run = result.run
        if result.error:
            say(f"{run.stop_reason}: {result.error.message}", "red")
        elif run.phase in (RunPhase.QUEUED, RunPhase.ACTIVE):
            say("This run was started before, and has not finished.", "yellow")
        say_cost(run)
        return status_of(result)


def say_cost(run: Run) -> None:
    steps = count(run.model_steps, "step")
    tokens = f"{run.usage.total_tokens:,} tokens{and_cost(run.usage)}"
    say(f"run {run.run_id} · session {run.session_id} · {steps} · {tokens}", "dim")


def say_context_change(item: object) -> None:
    match item:
        case ReminderAdded():
            say(f"Reminded the model: {one_line(item.message.text, 200)}", "dim")
        case RunStarted(goal_id=str()):
            say("A new round towards the goal.", "dim")
        case SourceAdopted(adopter="compaction"):
            say("Summarising the earlier messages…", "dim")
        case ContextCompacted() | ContextTrimmed():
            say(describe_relief(item), "dim")
        case ToolsChanged():
            say(f"MCP: {one_line(describe_tool_changes(item), 200)}", "dim")
        case ElicitationResolved(reason=str(reason)):
            say(f"An MCP server's question got no answer: {reason}.", "yellow")
        case CompactionFailed():
            say(f"The summary failed, and nothing was changed. {item.error.message}", "yellow")


def describe_goal(goal: Goal | None) -> str:
    if goal is None:
        return "There is no goal."
    state = f"Goal {goal.status}, after {goal.rounds} of {goal.max_rounds} rounds"
    return f"{state}: {one_line(goal.objective, 200)}\n{goal.note}".strip()


def describe_relief(event: ContextCompacted | ContextTrimmed) -> str:
    summarised = f"Summarised {count(event.window.start - len(event.window.pinned), 'message')}"
    what = (
        summarised
        if isinstance(event, ContextCompacted)
        else (event.repair or "Shortened results").rstrip(".")
    )
    return f"{what}: about {event.tokens_before:,} → {event.tokens_after:,} tokens."


def call_line(call: ToolCall) -> str:
    return f"→ {call.name} {one_line(call.arguments, 120)}"


def progress_line(report: ToolProgress) -> str:
    done = f"{report.progress:,g}" + (f" of {report.total:,g}" if report.total else "")
    return inert(f"{report.tool_name} ({done}) {one_line(report.message or '', 120)}".rstrip())


def describe_tool_changes(event: ToolsChanged) -> str:
    changed = [
        *(tool.name for tool in event.changed),
        *(["the instructions"] if event.instructions_changed else []),
    ]
    groups = {"added": [tool.name for tool in event.added], "removed": event.removed, "changed": changed}
    return "; ".join(f"{verb} {', '.join(names)}" for verb, names in groups.items() if names) or "a new order"


def failure_line(result: ToolMessage) -> str:
    # What follows a command's duration is its output, which has been shown.
    text = result.text.partition("\nduration_seconds: ")[0]
    return f"✗ {result.tool_name}: {one_line(text, 200)}"


def describe_usage(usage: Usage) -> str:
    given = f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached)"
    return f"{given}, {usage.output_tokens:,} out{and_cost(usage)}"


def and_cost(usage: Usage) -> str:
    return "" if usage.cost_usd is None else f" · {dollars(usage.cost_usd)}"


def status_of(result: RunResult) -> Status:
    if result.run.phase is RunPhase.TERMINAL:
        return Status.COMPLETED if result.run.stop_reason is StopReason.COMPLETED else Status.FAILED
    return Status.WAITING if result.run.phase is RunPhase.WAITING else Status.WRONG_STATE
