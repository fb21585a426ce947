"""Does today's configuration, with a live model, still make a recorded run's calls?"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from iris_domain.errors import IrisConfigError, IrisRunStateError, describe_exception
from iris_domain.journal.events import RunStarted
from iris_domain.reruns import CallDifference, CallFate, CallMade, RerunReport, RerunVerdict, RunOutline
from iris_domain.runs import RunError, StopReason
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import with_images
from iris_runtime.provenance.replay import agent_of
from iris_runtime.reruns.player import Halt, PlayedCall, Player, Rules
from iris_runtime.reruns.recording import Recording, read_recording, require_finished
from iris_runtime.reruns.scratch import ScratchStore
from iris_runtime.reruns.script import ScriptedCall, is_same
from iris_runtime.reruns.stand_in import command_hooks


async def rerun(root: Agent, run_id: str, model: str | None, rules: Rules) -> RerunReport:
    row = await require_finished(root.store, run_id)
    agent = await agent_of(root, run_id)
    recording = await read_recording(agent, row)
    started, before = await _started(agent, recording, model), recording.outline
    rules.budget.require_prices(agent, started.model)
    player = Player(agent, recording.script, rules, ScratchStore(agent.store, started.sequence - 1))
    try:
        after = await player.play(started)
    except (IrisConfigError, IrisRunStateError) as error:
        after = RunOutline(
            error=RunError(code="rerun_failed", message=agent.cleaner.text(describe_exception(error)))
        )
    # Two failures show no sameness: the model may just be down.
    has_ended = after.stop_reason in {StopReason.COMPLETED, before.stop_reason} - {StopReason.FAILED}
    recorded = list(recording.script.all_calls())
    difference = next(_differences(agent, recorded, player.calls, has_ended), None)
    if difference:
        verdict = RerunVerdict.DIVERGED
    elif player.halt is Halt.NO_MONEY:
        verdict = RerunVerdict.SKIPPED
    else:
        verdict = RerunVerdict.SAME if has_ended else RerunVerdict.FAILED
    return RerunReport(
        run_id=run_id, input=started.task, verdict=verdict, difference=difference, before=before, after=after
    )


async def _started(agent: Agent, recording: Recording, model: str | None) -> RunStarted:
    started, script = recording.run.started, recording.script
    model = model or started.model
    lifted = ["deadline_at", "interaction_timeout_seconds"]
    lifted += ["max_cost_usd"] if agent.unpriced_models(model) else []
    script.steering = [(after, await with_images(agent.store, message)) for after, message in script.steering]
    return started.model_copy(
        update={
            "agent_id": agent.config.name,
            "model": model,
            "limits": started.limits.model_copy(update=dict.fromkeys(lifted)),
            "message": await with_images(agent.store, started.message),
        }
    )


def _differences(
    agent: Agent, recorded: Sequence[ScriptedCall], played: Sequence[PlayedCall], has_ended: bool
) -> Iterator[CallDifference]:
    """Only the first means anything."""
    groups, due = _in_any_order(recorded), list[ScriptedCall]()
    for position, call in enumerate(played):
        due, after = due or next(groups, []), call.made
        if (same := next((one for one in due if _is_same_call(one.made, after)), None)) is None:
            before = due[0].made if due else None
            reason = (
                "The recorded calls came in another order."
                if call.scripted
                else "This call was never recorded."
            )
            yield CallDifference(position=position, before=before, after=after, reason=reason)
            return
        due.remove(same)
        if changed := _other_fate(agent, same, after):
            yield CallDifference(position=position, before=same.made, after=after, reason=changed)
    if has_ended and (due := due or next(groups, [])):
        yield CallDifference(
            position=len(played), before=due[0].made, after=None, reason="This call was not made."
        )


def _in_any_order(recorded: Sequence[ScriptedCall]) -> Iterator[list[ScriptedCall]]:
    """Among neighbouring reads, the order changes nothing."""
    for are_reads, group in groupby(recorded, lambda call: call.is_read):
        calls = list(group)
        yield from [calls] if are_reads else ([call] for call in calls)


def _is_same_call(one: CallMade, other: CallMade) -> bool:
    return (one.tool, one.subagent) == (other.tool, other.subagent) and is_same(
        one.arguments, other.arguments
    )


def _other_fate(agent: Agent, recorded: ScriptedCall, after: CallMade) -> str | None:
    went_well = recorded.made.fate is CallFate.RAN and not (recorded.result and recorded.result.is_error)
    if went_well and after.refusal:
        return f"It went through then, and fails today. {after.refusal}"
    if after.fate is not CallFate.RAN:
        return None
    if recorded.rejection is not None or (recorded.edit is not None and not after.asked_approval):
        return "A person stopped or changed it then. Today nobody would be asked."
    if was_forbidden(agent, recorded.made):
        return f"Today it would run. Then: {recorded.made.refusal}"
    return None


def was_forbidden(agent: Agent, call: CallMade) -> bool:
    """By a rule that a rerun applies too, and not by the state of the world or a mistake of the model's."""
    not_applied = (
        "Not run: this tool needs deps",
        *(f"Not run: the hook '{name}'" for one in agent.family for name in command_hooks(one)),
    )
    return call.refusal.startswith("Not run: ") and not call.refusal.startswith(not_applied)
