"""Running a test case."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from iris_domain.cases import NEED_A_MODEL, Case, CaseCall, Turn
from iris_domain.context import ContextContribution
from iris_domain.errors import ConfigProblem, IrisConfigError, IrisInputError, ModelErrorCode, nearest
from iris_domain.journal.events import OutputType, RunStarted
from iris_domain.messages import ImageBlock, TextBlock
from iris_domain.model.reply import NO_USAGE, ModelReply, ProposedCall
from iris_domain.reruns import CallFate, CallMade, CaseFailure, CaseResult, RunOutline
from iris_domain.runs import RunError, RunLimits
from iris_domain.tools import ToolResult
from iris_domain.values import compact_json
from iris_runtime.agent import Agent
from iris_runtime.arguments import check_request
from iris_runtime.model.output_types import recorded_type
from iris_runtime.reruns.expectations import Miss, forbidden_calls, misses
from iris_runtime.reruns.judge import judge
from iris_runtime.reruns.player import Halt, Player, Rules
from iris_runtime.reruns.scratch import ScratchStore
from iris_runtime.reruns.script import Script, ScriptedCall
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import accepted_input
from iris_runtime.sessions.importing import import_messages

_SESSION = "case"
# These come of what the model was given, and so count against the agent.
_OF_THE_AGENT = (ModelErrorCode.CONTEXT_OVERFLOW, ModelErrorCode.INVALID_CALL, ModelErrorCode.EMPTY_REPLY)


async def run_case(agent: Agent, case: Case, rules: Rules, judged_by: str | None = None) -> CaseResult:
    """It stops at the first turn that fails."""
    for model in () if rules.offline else (None, judged_by):
        rules.budget.require_prices(agent, model)
    store, began, usage = ScratchStore(), agent.clock.now(), NO_USAGE
    turns, found, is_inconclusive = list[RunOutline](), list[Miss](), False
    for index, turn in enumerate(case.declared.turns):
        script = _script(case, turn.calls, turn.answer)
        script.reminders = turn.reminders
        if turn.context is not None:
            script.context = [[ContextContribution(key=key, text=text) for key, text in turn.context.items()]]
        player = Player(agent, script, rules, store)
        turns.append(played := await player.play(await _begin(player.agent, case, index)))
        usage += played.usage
        if played.error or player.halt:
            found = [*forbidden_calls(turn.expect, played.calls)] or [_broken_off(turn, played, player.halt)]
            is_inconclusive = player.halt is Halt.NO_MONEY or _is_an_outage(played.error)
        elif not (found := list(misses(turn.expect, played, offline=rules.offline))) and (
            turn.expect.rubric and not rules.offline
        ):
            caller = player.agent.with_model(judged_by)[0].model
            objection, spent = await judge(caller, turn.expect.rubric, turn.input, played)
            usage, is_inconclusive = usage + spent, isinstance(objection, RunError)
            rules.budget.spent_usd += spent.cost_usd or 0
            said = f"failed. {objection.message}" if isinstance(objection, RunError) else f"said: {objection}"
            found = [Miss("rubric", turn.expect.rubric, f"the judge {said}")] if objection else []
        if found:
            is_inconclusive = is_inconclusive or any(map(_is_an_outage, player.subagents_errors))
            break
    stated = {key for turn in case.declared.turns for key in turn.expect.stated}
    return CaseResult(
        name=case.name,
        file=case.keys.file or "",
        failures=agent.cleaner.value(tuple(_failure(case, len(turns) - 1, miss) for miss in found)),
        is_inconclusive=is_inconclusive,
        unchecked=tuple(key for key in NEED_A_MODEL if rules.offline and key in stated),
        turns=tuple(turns),
        usage=usage,
        seconds=(agent.clock.now() - began).total_seconds(),
    )


def require_usable(agent: Agent, cases: Sequence[Case], *, offline: bool) -> None:
    if problems := [problem for case in cases for problem in _problems(agent, case, offline=offline)]:
        raise IrisConfigError(*dict.fromkeys(problems))


def _problems(agent: Agent, case: Case, *, offline: bool) -> Iterator[ConfigProblem]:
    schemas = {tool.name: tool.parameters for one in agent.family for tool in one.toolbox.definitions}
    schemas |= {tool.name: tool.parameters for tool in case.declared.external_tools}
    for index, turn in enumerate(case.declared.turns):
        if offline and turn.answer in (None, ""):
            yield case.keys.problem(f"turns.{index}", "needs an answer to be run offline")
        for key, patterns in (("never", turn.expect.never), ("refused", turn.expect.refused)):
            # A slip in one of these would pass for ever.
            for at, pattern in enumerate(patterns):
                place = f"turns.{index}.expect.{key}.{at}"
                if not (pattern.tool in schemas or "*" in pattern.tool):
                    message = (
                        f"the agent has no tool '{pattern.tool}'. If that is meant, write '{pattern.tool}*'"
                    )
                    yield case.keys.problem(place, message, nearest(pattern.tool, schemas))
                # A saved refusal has whatever arguments the model gave.
                elif key == "never" and (known := _only_arguments(schemas.get(pattern.tool, {}))):
                    for name in (name for name in pattern.arguments if name not in known):
                        message = f"{pattern.tool} has no such argument. It has: {', '.join(known)}"
                        yield case.keys.problem(f"{place}.arguments.{name}", message)
    if offline and {key for turn in case.declared.turns for key in turn.expect.stated} <= {*NEED_A_MODEL}:
        yield case.keys.problem("turns", "expects nothing that can be checked offline")


def _only_arguments(schema: Mapping[str, JsonValue]) -> list[str]:
    """Empty if it takes any."""
    named = schema.get("properties")
    return list(named) if isinstance(named, dict) and not schema.get("additionalProperties") else []


async def _begin(agent: Agent, case: Case, index: int) -> RunStarted:
    declared, turn, key = case.declared, case.declared.turns[index], "history"
    try:
        if declared.history and not index:
            await import_messages(agent, _SESSION, declared.history, declared.owner, None, lambda _: None)
        key, schema = "output_schema", declared.output_schema
        kind = None if schema is None else recorded_type(OutputType(name="", json_schema=schema))
        key = f"turns.{index}"
        request = check_request(
            [TextBlock(text=turn.input), *(ImageBlock(data=case.images[name]) for name in turn.images)],
            session_id=_SESSION,
            run_id=f"turn-{index + 1}",
            metadata=declared.metadata,
            external_tools=declared.external_tools,
            # One more than is expected shows that it took too many.
            limits=RunLimits(max_model_steps=turn.expect.max_steps + 1) if turn.expect.max_steps else None,
        )
        given = await accepted_input(agent, request, Host(lambda _: None, output_type=kind))
    except (IrisInputError, ValueError) as error:
        raise IrisConfigError(case.keys.problem(key, str(error))) from None
    return given.as_started().model_copy(update={"queued": None, "owner": declared.owner})


def _script(case: Case, calls: Sequence[CaseCall], answer: JsonValue) -> Script:
    script, replies = Script(), list[list[ProposedCall]]()
    for call in calls:
        matched = {key: value for key, value in call.arguments.items() if key not in call.ignore}
        images = tuple(case.images[name] for name in call.images)
        result = ToolResult(text=_as_text(call.result), is_error=call.is_error, images=images)
        script.calls.append(
            ScriptedCall(
                CallMade(tool=call.tool, arguments=matched),
                result=result if result.text or images or call.is_error else None,
                rejection=call.reject,
                edit=call.edit,
                child=None if call.calls is None else _script(case, call.calls, call.result or "Done."),
            )
        )
        replies += [] if call.together and replies else [[]]
        replies[-1].append(ProposedCall(name=call.tool, arguments=compact_json(call.arguments)))
    script.replies = [
        *(ModelReply(tool_calls=tuple(reply)) for reply in replies),
        ModelReply(text=_as_text(answer)),
    ]
    return script


def _as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else "" if value is None else compact_json(value)


def _broken_off(turn: Turn, played: RunOutline, halt: Halt | None) -> Miss:
    if halt is Halt.UNRECORDED:
        call = next(call for call in played.calls if call.fate is CallFate.UNRECORDED)
        return Miss("", "only calls that have a result under calls", f"the model called {call}")
    if (most := turn.expect.max_steps) and played.steps > most:
        return Miss("max_steps", f"at most {most} steps", f"{played.steps} steps, and no answer yet")
    return Miss("", "an answer", played.error.message if played.error else "the limit on cost was reached")


def _is_an_outage(error: RunError | None) -> bool:
    return (
        error is not None
        and error.code in (*ModelErrorCode, "model_client_error")
        and error.code not in _OF_THE_AGENT
    )


def _failure(case: Case, index: int, miss: Miss) -> CaseFailure:
    key = f"turns.{index}.expect.{miss.key}" if miss.key else f"turns.{index}"
    return CaseFailure(
        key=key, line=case.keys.problem(key, "").line, expected=miss.expected, happened=miss.happened
    )
