"""Drives the real loop through one run, and gives its calls, waits and context from a script."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import cast

from iris_domain.errors import UnusableOption
from iris_domain.hooks import CallNext, ToolInvocation
from iris_domain.interactions import (
    Answer,
    Approve,
    InteractionKind,
    PendingInteraction,
    Reject,
    Response,
    ToolOutput,
)
from iris_domain.journal.events import ActivationCause, Event, InteractionResolved, RunStarted, ToolFinished
from iris_domain.messages import ToolCall, UserMessage, text_content
from iris_domain.ports.store import Store
from iris_domain.reruns import CallFate, CallMade, RunOutline
from iris_domain.runs import RunError
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent, Task
from iris_runtime.model.output_types import recorded_type
from iris_runtime.reruns.recording import outline_of
from iris_runtime.reruns.scratch import ScratchStore
from iris_runtime.reruns.script import Script, ScriptedCall, arguments_of, is_same, is_within
from iris_runtime.reruns.stand_in import replies_so_far, stand_in
from iris_runtime.runs.activation import activate
from iris_runtime.runs.host import Fits, Host
from iris_runtime.subagents.delegation import child_result
from iris_runtime.subagents.tool import SubagentTool
from iris_runtime.tools.admission import error_result
from iris_runtime.tools.builtin import BuiltinSource

_NO_RESULT = ToolResult(text="")


@dataclass
class Budget:
    """Shared by all that one command plays. Each run that is under way may pass it by one request."""

    most_usd: float | None = None
    spent_usd: float = 0.0

    @property
    def is_spent(self) -> bool:
        return self.most_usd is not None and self.spent_usd >= self.most_usd

    def require_prices(self, agent: Agent, model: str | None) -> None:
        if self.most_usd and (unpriced := agent.unpriced_models(model)):
            raise UnusableOption(
                f"There is a limit on the cost, but the price of {unpriced[0]} is unknown. Set model.prices."
            )


@dataclass(frozen=True)
class Rules:
    is_rerun: bool
    """Each call must be one of the script's, with all the same arguments, and is served once."""
    live_reads: bool = False
    offline: bool = False
    deps: object = None
    budget: Budget = field(default_factory=Budget)


class Halt(Enum):
    UNRECORDED = auto()
    NO_MONEY = auto()


@dataclass
class PlayedCall:
    made: CallMade
    scripted: ScriptedCall | None
    child: "Player | None" = None

    def note(self, **fields: object) -> None:
        self.made = self.made.model_copy(update=fields)


class Player:
    def __init__(
        self, agent: Agent, script: Script, rules: Rules, store: ScratchStore, subagent: str | None = None
    ) -> None:
        self.agent = stand_in(agent, script, cast(Store, store), self, offline=rules.offline)
        self.halt: Halt | None = None
        self.subagents_errors: list[RunError] = []
        self._script, self._rules, self._subagent = script, rules, subagent
        self._unused, self._steering = list(script.calls), list(script.steering)
        self._calls: dict[str, PlayedCall] = {}
        self._counted_usd = 0.0

    @property
    def calls(self) -> list[PlayedCall]:
        """A subagent's follow the call that started it."""
        return [
            one for call in self._calls.values() for one in (call, *(call.child.calls if call.child else ()))
        ]

    async def play(self, started: RunStarted) -> RunOutline:
        agent = self.agent
        self._journal = journal = await agent.open_journal(started.session_id, started.run_id, self._observe)
        kind = recorded_type(started.output_type) if started.output_type else None
        host = Host(
            self._observe,
            take_steering=self._take_steering,
            is_pausing=self._must_halt,
            deps=self._rules.deps,
            output_type=kind,
        )
        journal.stage(started.model_copy(update={"output_type": kind and kind.recorded}))
        result = await activate(agent, journal, host, ActivationCause.START)
        while result and (asked := result.pending_interaction) and (response := self._respond(asked)):
            answer = InteractionResolved(
                interaction_id=asked.interaction_id,
                call_id=asked.call_id,
                tool_name=asked.tool_name,
                response=response,
            )
            result = await activate(agent, journal, host, ActivationCause.RESUME, answer=answer)
        self._count_cost()
        return outline_of(journal.run, [call.made for call in self.calls])

    async def wrap_tool_call(self, call: ToolInvocation, call_next: CallNext) -> ToolResult:
        played, rules = self._calls[call.context.call_id], self._rules
        source, scripted = self.agent.toolbox.source_of(call.name), played.scripted
        played.note(fate=CallFate.RAN)
        if isinstance(source, SubagentTool) and scripted and scripted.child:
            return await self._delegate(played, scripted.child, source.task(call.arguments, None))
        is_stated = rules.offline or (not rules.is_rerun and scripted and scripted.result)
        if (
            isinstance(source, BuiltinSource)
            and not is_stated
            and (own := source.for_rerun(self.agent.store))
        ):
            try:
                return await own.call(call.name, call.arguments, call.context)
            except Exception as error:
                return error_result(
                    self.agent, self._journal.run.open_calls[call.context.call_id].call, error
                )
        if scripted:
            return scripted.result or _NO_RESULT
        if self._may_read(call.name):
            return await call_next()
        self._lacks_a_result(played)
        return _NO_RESULT

    async def _delegate(self, played: PlayedCall, script: Script, task: Task) -> ToolResult:
        parent = self._journal.run.started
        played.child = child = Player(task.child.agent, script, self._rules, ScratchStore(), task.selector)
        started = RunStarted(
            session_id=f"{parent.session_id}/{task.selector}",
            run_id=f"{parent.run_id}/{task.selector}",
            parent_run_id=parent.run_id,
            agent_id=child.agent.config.name,
            message=UserMessage(content=text_content(task.prompt)),
            limits=parent.limits.within(child.agent.limits),
            metadata=parent.metadata,
            owner=parent.owner,
            memory_namespace=parent.memory_namespace,
        )
        ended = await child.play(started)
        self.halt = self.halt or child.halt
        self.subagents_errors += [*child.subagents_errors, *filter(None, [ended.error])]
        self._counted_usd += ended.usage.cost_usd or 0
        result = child_result(task.selector, ended.text, ended.stop_reason, ended.error)
        played.note(refusal=result.text if result.is_error else "")
        return result.model_copy(update={"usage": ended.usage})

    def _must_halt(self) -> bool:
        """The loop asks this before it deals with a reply's calls, and before each request."""
        run = self._journal.run
        for call_id, entry in run.open_calls.items():
            if call_id not in self._calls:
                self._calls[call_id] = self._match(entry.call)
        self._count_cost()
        if self._rules.budget.is_spent and not (run.open_calls or run.answered):
            self.halt = self.halt or Halt.NO_MONEY
        return self.halt is not None

    def _match(self, call: ToolCall) -> PlayedCall:
        made = CallMade(tool=call.name, arguments=arguments_of(self.agent, call), subagent=self._subagent)
        is_rerun = self._rules.is_rerun
        fits = is_same if is_rerun else is_within
        # A case's last result for a call also serves when it is made again.
        candidates = self._unused if is_rerun else (*self._unused, *reversed(self._script.calls))
        found = (
            one
            for one in candidates
            if one.made.tool == made.tool and fits(one.made.arguments, made.arguments)
        )
        played = PlayedCall(made, next(found, None))
        if played.scripted in self._unused:
            self._unused.remove(played.scripted)
        elif is_rerun and not self._may_read(call.name):
            self._lacks_a_result(played)
        return played

    def _respond(self, asked: PendingInteraction) -> Response | None:
        played, is_approval = self._calls[asked.call_id], asked.kind is InteractionKind.PERMISSION
        played.note(asked_approval=is_approval or played.made.asked_approval)
        if (scripted := played.scripted) is None:
            # Nobody has approved this one, so not even a live read is made.
            self._lacks_a_result(played)
            return None
        if scripted.rejection is not None:
            played.note(fate=CallFate.REJECTED)
            return Reject(scripted.rejection)
        if is_approval:
            return Approve(arguments=scripted.edit)
        played.note(fate=CallFate.RAN)
        result = scripted.result or _NO_RESULT
        return (
            Answer(result.text)
            if asked.kind is InteractionKind.QUESTION
            else ToolOutput(result.text, result.is_error)
        )

    def _observe(self, event: Event) -> None:
        if isinstance(event, ToolFinished) and not self.halt:
            played = self._calls.get(event.message.call_id)
            if played and played.made.fate is CallFate.NOT_REACHED:
                played.note(fate=CallFate.REFUSED, refusal=event.message.text)

    def _take_steering(self, fits: Fits) -> Sequence[UserMessage]:
        replies = replies_so_far(self._journal)
        due = [message for after, message in self._steering if after <= replies]
        del self._steering[: len(due)]
        return due

    def _may_read(self, name: str) -> bool:
        return self._rules.live_reads and any(
            tool.name == name and tool.read_only and not (tool.needs_deps and self._journal.deps is None)
            for tool in self.agent.toolbox.catalog.tools
        )

    def _lacks_a_result(self, played: PlayedCall) -> None:
        played.note(fate=CallFate.UNRECORDED)
        self.halt = self.halt or Halt.UNRECORDED

    def _count_cost(self) -> None:
        spent = self._journal.run.usage.cost_usd or self._counted_usd
        self._rules.budget.spent_usd += spent - self._counted_usd
        self._counted_usd = spent
