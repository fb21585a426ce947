"""A finished run's events, as a script."""

from collections.abc import Sequence
from typing import NamedTuple

from iris_domain.context import ContextContribution
from iris_domain.errors import IrisRunStateError
from iris_domain.interactions import Answer, Approve, InteractionKind, Reject, ToolOutput
from iris_domain.journal import events as ev
from iris_domain.journal.fold import with_feedback
from iris_domain.journal.requests import CONTRIBUTION
from iris_domain.journal.run_state import RunState
from iris_domain.messages import Message
from iris_domain.ports.store import RunRow, Store
from iris_domain.reruns import CallFate, CallMade, RunOutline
from iris_domain.runs import RunPhase
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent
from iris_runtime.context.reading_back import original_text
from iris_runtime.journal.reader import read_run_events, require_blob, require_run, with_images
from iris_runtime.reruns.script import Script, ScriptedCall, arguments_of


class Recording(NamedTuple):
    run: RunState
    script: Script

    @property
    def outline(self) -> RunOutline:
        return outline_of(self.run, [call.made for call in self.script.all_calls()])


def outline_of(run: RunState, calls: list[CallMade]) -> RunOutline:
    result = run.result()
    return RunOutline(
        calls=tuple(calls),
        text=result.text,
        output=result.output,
        stop_reason=result.run.stop_reason,
        error=result.error,
        steps=run.steps,
        usage=run.usage,
    )


async def require_finished(store: Store, run_id: str) -> RunRow:
    if (row := await require_run(store, run_id)).phase != RunPhase.TERMINAL:
        raise IrisRunStateError(f"Run '{run_id}' is {row.phase}. Only a finished run can be done again.")
    return row


async def read_recording(agent: Agent, row: RunRow, subagent: str | None = None) -> Recording:
    reader, run = _Reader(agent, subagent), None
    async for event in read_run_events(agent.store, row):
        if isinstance(event, ev.RunStarted):
            run = RunState.of(event)
        elif run:
            run.apply(event)
            await reader.take(event)
    if run is None:
        raise IrisRunStateError(f"Run '{row.run_id}' never began, so there is nothing to do again.")
    reader.script.answer = run.result().text
    return Recording(run, reader.script)


class _Reader:
    def __init__(self, agent: Agent, subagent: str | None) -> None:
        self._agent, self._subagent = agent, subagent
        self._context: list[Sequence[ContextContribution]] = []
        self._reminders: dict[str, str] = {}
        self.script = Script(context=self._context, reminders=self._reminders)
        self._calls: dict[str, ScriptedCall] = {}
        self._results: dict[str, Message] = {}

    async def take(self, event: ev.Event) -> None:
        match event:
            case ev.ModelReplied():
                await self._take_reply(event)
            case ev.OverviewEntered():
                self.script.overview = self.script.overview or event
            case ev.InputSteered():
                self.script.steering.append((len(self._context), event.message))
            case ev.ReminderAdded():
                self._reminders[event.source] = event.message.text
            case ev.ToolClaimed():
                self._note(event.call_id, fate=CallFate.RAN)
            case ev.SubagentStarted() if row := await self._agent.store.find_run(event.child_run_id):
                child = self._agent.delegations.children.get(event.selector)
                recording = await read_recording(child.agent if child else self._agent, row, event.selector)
                self._calls[event.call_id].child = recording.script
            case ev.InteractionRequested(interaction=asked) if not asked.subagent_run_id:
                if asked.kind is InteractionKind.PERMISSION:
                    self._note(asked.call_id, asked_approval=True)
            case ev.InteractionResolved() if not self._calls[event.call_id].child:
                self._take_response(event)
            case ev.ToolFinished(message=message):
                await self._take_result(message.call_id, message, event.notes or {})
            case ev.ToolFeedback() if result := self._calls[event.call_id].result:
                await self._take_result(
                    event.call_id, with_feedback(self._results[event.call_id], event), result.notes
                )

    async def _take_reply(self, event: ev.ModelReplied) -> None:
        reads = {tool.name for tool in self._agent.toolbox.catalog.tools if tool.read_only}
        for call in event.message.tool_calls:
            made = CallMade(
                tool=call.name, arguments=arguments_of(self._agent, call), subagent=self._subagent
            )
            self._calls[call.call_id] = ScriptedCall(
                made, step=len(self._context), is_read=call.name in reads
            )
            self.script.calls.append(self._calls[call.call_id])
        self._context.append(
            [
                ContextContribution(
                    key=one.source.removeprefix(CONTRIBUTION),
                    text=(await require_blob(self._agent.store, one.blob)).decode(),
                )
                for one in event.request.insertions
                if one.source.startswith(CONTRIBUTION)
            ]
        )

    def _take_response(self, event: ev.InteractionResolved) -> None:
        call = self._calls[event.call_id]
        match event.response:
            case Reject(reason=reason):
                call.rejection = reason
                self._note(event.call_id, fate=CallFate.REJECTED)
            case Approve(arguments=edit) if edit not in (None, call.made.arguments):
                call.edit = edit
            case Answer() | ToolOutput():
                self._note(event.call_id, fate=CallFate.RAN)

    async def _take_result(self, call_id: str, message: Message, notes: dict[str, str]) -> None:
        call, store, self._results[call_id] = self._calls[call_id], self._agent.store, message
        text = await original_text(store, message)
        call.result = ToolResult(
            # The first line tells of the edit, and is added again.
            text=text if call.edit is None else text.partition("\n")[2],
            is_error=getattr(message, "is_error", False),
            images=tuple(image.data for image in (await with_images(store, message)).images)
            if message.images
            else (),
            notes=notes,
        )
        if call.made.fate is CallFate.NOT_REACHED and not text.startswith("Not run."):
            self._note(call_id, fate=CallFate.REFUSED, refusal=text)

    def _note(self, call_id: str, **fields: object) -> None:
        call = self._calls[call_id]
        call.made = call.made.model_copy(update=fields)
