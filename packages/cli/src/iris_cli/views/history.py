"""`iris sessions`, `runs`, `explain` and `replay`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from iris import harness
from iris.harness import Event, ReplayReport, Run, RunExplanation, StepExplanation
from iris.message import AssistantMessage, Message, ToolMessage
from iris_cli.terminal import count, one_line
from iris_cli.views.layout import (
    as_text,
    heading,
    local_time,
    short_id,
    show,
    show_change,
    styled,
    table,
)
from iris_cli.views.live_run import and_cost, describe_relief, describe_tool_changes, describe_usage

_WIDTH = 200
_UNNAMED = "someone unnamed"
_UNDER_AN_ENTRY = 19


class _Headline(NamedTuple):
    label: str
    text: str
    style: str = ""


def show_sessions(sessions: Sequence[harness.SessionSummary]) -> None:
    for session in sessions:
        run = session.latest_run
        show(styled(session.session_id, "bold"), f"  {local_time(run.updated_at)}  ", _state(run))
        show(one_line(session.title, 76), indent=2)


def show_runs(runs: Sequence[tuple[Run, str]]) -> None:
    for run, text in runs:
        show(styled(run.run_id, "bold"), f"  {local_time(run.created_at)}  ", _state(run))
        cost = f"{count(run.model_steps, 'step')} · {count(run.usage.total_tokens, 'token')}"
        show(
            styled(f"{run.agent_id} · session {run.session_id} · {cost}{and_cost(run.usage)}", "dim"),
            indent=2,
        )
        show(one_line(text, 76), indent=2)


def show_explanation(explanation: RunExplanation) -> None:
    run, tokens = explanation.run, describe_usage(explanation.run.usage)
    show(styled(f"Run {run.run_id}", "bold"), f" of {run.agent_id}, session {run.session_id}: ", _state(run))
    show(styled(f"{local_time(run.created_at)} · {count(run.model_steps, 'step')} · {tokens}\n", "dim"))
    day = local_time(run.created_at, "%Y-%m-%d")
    for event in explanation.timeline:
        if day != (day := local_time(event.at, "%Y-%m-%d")):
            heading(day)
        for line in _entry(event, explanation):
            if isinstance(line, harness.Change):
                show_change(line, indent=_UNDER_AN_ENTRY)
            elif isinstance(line, _Headline):
                label = Text.assemble(
                    styled(local_time(event.at, "%H:%M:%S  "), "dim"),
                    styled(line.label, f"bold {line.style}"),
                )
                show(one_line(line.text, _WIDTH), indent=_UNDER_AN_ENTRY, label=label)
            else:
                show(line, indent=_UNDER_AN_ENTRY)
    if explanation.verified:
        show(styled("\nEvery request was rebuilt from the store and verified. --step N shows one.", "green"))
    else:
        steps = ", ".join(map(str, explanation.unverified_steps))
        what = (
            f"the requests of steps {steps} don't match their digests"
            if steps
            else "a stored source was changed"
        )
        show(styled(f"\nNOT VERIFIED: {what}.", "bold red"))


def _entry(event: Event, explanation: RunExplanation) -> Iterator[_Headline | Text | harness.Change]:
    """A headline, then the lines that go under it."""
    match event:
        case harness.RunQueued():
            yield _Headline("queued", "", "magenta")
        case harness.ActivationPaused():
            yield _Headline("paused", "Its host was stopping.", "magenta")
        case harness.RunStarted() if event.retry:
            yield _Headline("retry", f"of {event.retry.run_id}: {event.task}")
        case harness.RunStarted():
            yield _Headline("input", event.message.text)
        case harness.ActivationStarted():
            for activation in (a for a in explanation.activations if a.activation_id == event.activation_id):
                changed = ", changed since the activation before:" if activation.changes else ""
                yield _Headline(
                    activation.cause,
                    f"with configuration {short_id(activation.configuration_snapshot_id)}{changed}",
                    "magenta",
                )
                yield from activation.changes
        case harness.SourceAdopted():
            yield _Headline("adopted", f"by {event.adopter}", "magenta")
            yield from (styled(f"{d.original_path} @ {d.revision[:12]}", "dim") for d in event.documents)
        case harness.ModelReplied():
            yield _Headline(
                f"step {event.step}",
                f"{event.usage.input_tokens:,} tokens in, {event.usage.output_tokens:,} out"
                + and_cost(event.usage),
            )
            yield _against_budget(explanation.steps[event.step])
            if event.message.text:
                yield styled(one_line(event.message.text, _WIDTH))
            yield from (
                styled(f"→ {c.name} {one_line(c.arguments, _WIDTH)}", "cyan")
                for c in event.message.tool_calls
            )
        case harness.ModelFailed():
            yield _Headline(f"step {event.step}", event.error.message, "red")
            yield _against_budget(explanation.steps[event.step])
        case harness.ContextTrimmed() | harness.ContextCompacted():
            yield _Headline("context", describe_relief(event), "magenta")
        case harness.CompactionFailed():
            yield _Headline("context", f"A summary failed: {event.error.message}", "yellow")
        case harness.OutputRejected():
            yield _Headline("invalid", event.problem, "yellow")
        case harness.ToolFinished():
            label, style = ("error", "yellow") if event.message.is_error else ("result", "cyan")
            yield _Headline(label, f"{event.message.tool_name}: {event.message.text}", style)
        case harness.ToolsChanged():
            yield _Headline("tools", describe_tool_changes(event), "magenta")
        case harness.ElicitationRequested(elicitation=asked):
            yield _Headline("asked", f"by the MCP server '{asked.server}': {asked.message}", "yellow")
            yield from [styled(asked.url)] if asked.url else ()
        case harness.ElicitationResolved(reply=reply):
            verb = {"accept": "answered", "decline": "declined", "cancel": "dropped"}[reply.action]
            yield _Headline(verb, event.reason or f"by {reply.actor or _UNNAMED}", "yellow")
            yield from (
                styled(one_line(f"{k}: {value}", _WIDTH)) for k, value in (reply.content or {}).items()
            )
        case harness.SubagentStarted():
            yield _Headline("subagent", f"{event.selector}, as {event.child_run_id}", "magenta")
        case harness.ToolFeedback():
            yield from (_Headline("hook", text, "yellow") for text in event.texts)
        case harness.InteractionRequested():
            yield _Headline("waiting", event.interaction.prompt, "yellow")
        case harness.InteractionResolved(response=response):
            verb = {"approve": "approved", "reject": "rejected", "answer": "answered", "output": "output"}[
                response.type
            ]
            detail = getattr(response, "reason", "always" if getattr(response, "always", False) else "")
            yield _Headline(
                verb,
                f"{event.tool_name}, by {response.actor or _UNNAMED}{f': {detail}' if detail else ''}",
                "yellow",
            )
            if (edited := getattr(response, "arguments", None)) is not None:
                yield from _edit(event.interaction_id, edited, explanation)
        case harness.InputSteered():
            yield _Headline("steered", event.message.text)
        case harness.ReminderAdded():
            yield _Headline("reminded", event.message.text)
        case harness.EndingNoted() if event.partial_text:
            yield _Headline("partial", event.partial_text, "yellow")
        case harness.SessionRenamed():
            yield _Headline("renamed", event.title, "dim")
        case harness.GrantsWithdrawn():
            yield _Headline("withdrawn", ", ".join(grant.tool_name for grant in event.grants), "yellow")
        case harness.GoalChanged():
            yield _Headline("goal", event.goal.status if event.goal else "cleared", "magenta")
        case harness.CancelRequested():
            yield _Headline("cancel", f"asked for by {event.actor or _UNNAMED}", "yellow")
        case harness.RunFinished():
            yield _Headline(
                event.stop_reason,
                event.error.message if event.error else "",
                "red" if event.error else "green",
            )


def _edit(interaction_id: str, edited: object, explanation: RunExplanation) -> Iterator[Text]:
    for event in explanation.timeline:
        if (
            isinstance(event, harness.InteractionRequested)
            and event.interaction.interaction_id == interaction_id
        ):
            yield styled(f"asked for:  {as_text(event.interaction.arguments)}", "dim")
    yield styled(f"changed to: {as_text(edited)}", "yellow")


def _against_budget(context: harness.StepContext) -> Text:
    parts = [f"about {context.tokens:,} of {context.budget:,} tokens ({context.tokens / context.budget:.0%})"]
    parts += [context.model] if context.model else []
    if context.summarised_messages:
        parts.append(f"{count(context.summarised_messages, 'message')} summarised")
    if refs := context.shortened:
        named = ", ".join(refs) if len(refs) <= 3 else f"{refs[0]} … {refs[-1]}"
        parts.append(f"{count(len(refs), 'result')} shortened ({named})")
    if context.dropped:
        parts.append(f"dropped: {', '.join(context.dropped)}")
    return styled(" · ".join(parts), "dim")


def _state(run: Run) -> Text:
    style = "yellow" if run.stop_reason is None else "green" if run.stop_reason == "completed" else "red"
    return styled(run.stop_reason or run.phase, style)


def show_step(step: StepExplanation) -> None:
    verdict = styled("verified", "green") if step.verified else styled("NOT VERIFIED", "bold red")
    show(styled(f"Step {step.step} of {step.run_id}: ", "bold"), verdict)
    show(
        styled(
            f"configuration {short_id(step.configuration_snapshot_id)} · request {step.digest[:12]}", "dim"
        )
    )
    show(_against_budget(step.context))
    if (request := step.request) is None:
        show("A part of this request is missing from the store, or can't be read.")
        return
    heading("Settings")
    settings = request.model_dump(mode="json", exclude={"system", "tools", "messages"}, exclude_defaults=True)
    table(
        (styled(key, "dim"), value if isinstance(value, str) else as_text(value))
        for key, value in settings.items()
    )
    if request.tools:
        heading("Tools")
        table((tool.name, one_line(tool.description, _WIDTH)) for tool in request.tools)
    heading("system")
    show(request.system.rstrip(), indent=2)
    for message, source in zip(request.messages, step.message_sources, strict=False):
        role = f"tool {message.tool_name}" if isinstance(message, ToolMessage) else message.role
        _show_message(role if source == "history" else f"{role} (from {source})", message)
    if step.reply:
        _show_message("The reply", step.reply)
    elif step.error:
        show("\n", styled(f"No reply: {step.error.message}", "red"))


def _show_message(title: str, message: Message) -> None:
    heading(title)
    if message.text:
        show(message.text.rstrip(), indent=2)
    for image in message.images:
        show(
            styled(f"({image.media_type}, {image.width} × {image.height}, {image.digest[:12]})", "dim"),
            indent=2,
        )
    for call in message.tool_calls if isinstance(message, AssistantMessage) else ():
        show(styled(f"→ {call.name} {call.arguments}", "cyan"), indent=2)


def show_replay(report: ReplayReport) -> None:
    if report.difference is None:
        show(
            styled(
                f"Same: today's configuration would have sent the same {count(report.steps, 'request')}.",
                "green",
            )
        )
    else:
        step = f"step {report.step}" + (
            f" of subagent {report.subagent_run_id}" if report.subagent_run_id else ""
        )
        show(styled(f"Different: the request of {step} is the first that would change.", "bold red"))
        show_change(report.difference, indent=2)
    for kind, title in (("document", "Documents that changed"), ("value", "Values that changed")):
        if changes := [change for change in report.changes if change.kind == kind]:
            heading(title)
        for change in changes:
            show_change(change, indent=2)
