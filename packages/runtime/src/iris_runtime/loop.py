"""The agent loop: look at the folded journal, and do whatever it says comes next.

The loop keeps no state of its own, so start, resume and recovery all enter it the same way. An ordinary
step makes two commits, both in `advance_calls`: the reply with the claim, and then the result.
"""

from functools import partial

from iris_domain.journal.events import ActivationPaused, InputSteered, ModelReplied
from iris_domain.model.reply import Delta, ModelRetrying, TextDelta
from iris_domain.runs import RunError, RunPhase, StopReason, UnknownOutcomePolicy
from iris_runtime.agent import Agent
from iris_runtime.compaction.fitting import can_join_the_task, fit_request
from iris_runtime.compaction.refusals import stage_failure, stage_fewer_images
from iris_runtime.context.assembler import Assembled
from iris_runtime.context.contributions import collect_contributions, stage_reminder
from iris_runtime.hooks.firing import gather_feedback
from iris_runtime.journal.run_journal import Journal
from iris_runtime.model.cut_prompts import cut_prompt_error
from iris_runtime.model.output import reject_output
from iris_runtime.model.replies import to_message
from iris_runtime.model.retries import ProgressSink, ask_model, unfinished_reply_error
from iris_runtime.provenance.recording import adopt_prompts
from iris_runtime.runs.ending import Ending, end_run, settle_unknown_calls
from iris_runtime.runs.host import Host
from iris_runtime.runs.limits import spent, stop_due
from iris_runtime.tools.execution import advance_calls
from iris_runtime.tools.servers import adopt_tools
from iris_threads import raise_if_cancelled


async def run_loop(agent: Agent, journal: Journal, host: Host) -> None:
    """Return when the run waits, is paused or has ended, and that is committed."""
    while journal.run.phase is RunPhase.ACTIVE:
        raise_if_cancelled()
        if ending := await _advance(agent.for_run(journal.run), journal, host):
            await end_run(agent, journal, ending)
        elif journal.run.phase is not RunPhase.ACTIVE:
            await journal.commit()


async def _advance(agent: Agent, journal: Journal, host: Host) -> Ending | None:
    run = journal.run
    if run.failure:
        return Ending(StopReason.FAILED, run.failure)
    if ending := stop_due(run, agent.clock.now()):
        return ending
    if run.unknown_calls and run.on_unknown is not UnknownOutcomePolicy.RETRY:
        return settle_unknown_calls(agent, journal)
    if run.awaiting_hooks:
        await gather_feedback(agent, journal)
        return None
    if host.is_pausing() and not run.answered:
        journal.stage(ActivationPaused())
        return None
    if run.open_calls:
        return await advance_calls(agent, journal, host)
    if not spent(run):
        await _add_input(agent, journal, host)
    if run.reply and run.answered:
        return _judge_answer(agent, journal, run.reply)
    return spent(run) or await _take_step(agent, journal, host.progress)


async def _add_input(agent: Agent, journal: Journal, host: Host) -> None:
    for message in host.take_steering(partial(can_join_the_task, agent, journal.conversation)):
        journal.stage(InputSteered(message=message))
    if journal.run.answered:
        await stage_reminder(agent, journal)


async def _take_step(agent: Agent, journal: Journal, progress: ProgressSink | None) -> Ending | None:
    await adopt_tools(agent, journal)
    if not await journal.commit():
        return None
    contributions = await collect_contributions(agent, journal)
    if isinstance(contributions, RunError):
        return Ending(StopReason.FAILED, contributions)
    fitted = await fit_request(agent, journal, contributions)
    if not isinstance(fitted, Assembled):
        return Ending(StopReason.FAILED, fitted) if fitted else None
    if ending := spent(journal.run):
        return ending
    if stage_fewer_images(agent, journal, fitted):
        return None

    outcome = await ask_model(agent.model, fitted.request, progress and partial(_pass_on, journal, progress))
    reply, usage = outcome.value, outcome.usage
    if not isinstance(reply, RunError):
        earlier, _ = journal.conversation.measured or (0, 0)
        reply = cut_prompt_error(fitted.request, reply.usage, fitted.record.estimate, earlier) or reply
    if isinstance(reply, RunError):
        stage_failure(agent, journal, fitted, reply, usage)
        if progress and not journal.run.failure:
            # So that whoever shows the stream drops what came of this request.
            progress(
                ModelRetrying(attempt=journal.run.fallbacks_tried or 1, cause=reply.message, delay_seconds=0)
            )
        return None
    journal.streamed.clear()
    replied = ModelReplied(
        step=journal.run.steps,
        request=fitted.record,
        message=to_message(reply, journal.conversation.wire_ids, agent.cleaner, fitted.record.checksum),
        finish_reason=reply.finish_reason,
        usage=usage,
        model=agent.config.model.label,
        input_tokens=reply.usage.input_tokens if reply.usage and reply.usage is not usage else None,
    )
    journal.stage(replied, fitted.blobs)
    return None


def _pass_on(journal: Journal, progress: ProgressSink, item: Delta | ModelRetrying) -> None:
    if isinstance(item, TextDelta):
        journal.streamed.append(item.text)
    elif isinstance(item, ModelRetrying):
        journal.streamed.clear()
    progress(item)


def _judge_answer(agent: Agent, journal: Journal, reply: ModelReplied) -> Ending | None:
    if error := unfinished_reply_error(reply.finish_reason):
        return Ending(StopReason.FAILED, error)
    try:
        rule = journal.output or agent.output
        output = rule.parse(reply.message.text, agent.cleaner) if rule else None
        return Ending(StopReason.COMPLETED, output=output)
    except ValueError as problem:
        if journal.run.output_rejected:
            wanted = "output_type" if journal.output else "model.response_format"
            message = f"The answer doesn't fit {wanted}: {problem}."
            return Ending.because(StopReason.FAILED, message, code="invalid_output")
        prompts = adopt_prompts(agent, journal, "output_repair")
        journal.stage(reject_output(str(problem), prompts, agent.cleaner))
        return None
