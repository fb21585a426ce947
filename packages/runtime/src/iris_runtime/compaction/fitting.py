"""A step's request, made to fit its budget by the cheapest relief that is enough."""

from collections.abc import Sequence

from iris_domain.config.context import RELIEF_SHARE
from iris_domain.context import ContextContribution
from iris_domain.errors import ModelErrorCode
from iris_domain.journal.events import CompactionFailed, ContextCompacted, ContextTrimmed
from iris_domain.journal.fold import Conversation
from iris_domain.messages import UserMessage
from iris_domain.runs import RunError
from iris_runtime.agent import Agent
from iris_runtime.compaction.planning import Plan, Planner
from iris_runtime.compaction.summaries import Summariser
from iris_runtime.context.assembler import Assembled
from iris_runtime.context.templates import PromptSet
from iris_runtime.context.tokens import Correction, estimate_messages, estimate_text
from iris_runtime.journal.opening import save_checkpoint
from iris_runtime.journal.run_journal import Journal
from iris_runtime.provenance.recording import adopt_prompts

# After a provider's refusal, the share of the refused history that the next request may hold.
_AFTER_OVERFLOW = 0.6


async def fit_request(
    agent: Agent, journal: Journal, contributions: Sequence[ContextContribution]
) -> Assembled | RunError | None:
    """`None` if someone else wrote meanwhile, so that the loop must look again."""
    assembled, overflow = agent.context.assemble(journal.conversation, contributions), journal.run.overflow
    if assembled.tokens <= assembled.record.budget * RELIEF_SHARE and not overflow:
        return assembled
    if not (overflow and journal.run.is_shorter) and not await _relieve(agent, journal, contributions):
        return None
    kept = list(contributions)
    while True:
        dropped = [contribution.key for contribution in contributions if contribution not in kept]
        assembled = agent.context.assemble(journal.conversation, kept, dropped)
        optional = [contribution for contribution in reversed(kept) if not contribution.required]
        if not optional or (assembled.tokens <= assembled.record.budget * RELIEF_SHARE and not overflow):
            break
        kept.remove(min(optional, key=lambda contribution: contribution.priority))
    if overflow and assembled.record.estimate >= overflow.request.estimate:
        return _with_cause(overflow.error, journal.run.compaction_failure)
    if assembled.tokens > assembled.record.budget:
        message = (
            f"The request would be about {assembled.tokens:,} tokens, over compaction.input_budget_tokens "
            f"({assembled.record.budget:,}). The system text and the tools take about "
            f"{agent.context.fixed_tokens(journal.conversation, trimmed=False):,} of them."
        )
        error = RunError(code=ModelErrorCode.CONTEXT_OVERFLOW, message=message)
        return _with_cause(error, journal.run.compaction_failure)
    return assembled


async def summarise(
    agent: Agent, conversation: Conversation, planner: Planner, plan: Plan, prompts: PromptSet
) -> ContextCompacted | CompactionFailed:
    assert plan.compacted is not None
    summariser = Summariser(agent, prompts, int(planner.budget * RELIEF_SHARE), plan.summary_tokens)
    with agent.tracer.compaction() as span:
        summary = await summariser.summarise(conversation, plan.compacted)
        if span and isinstance(summary, RunError):
            span.fail(summary)
    if isinstance(summary, RunError):
        return CompactionFailed(error=summary, usage=summariser.usage, model=agent.config.model.label)
    in_tokens = Correction.of(conversation.measured).tokens
    return ContextCompacted(
        window=plan.compacted,
        summary=summary,
        usage=summariser.usage,
        model=agent.config.model.label,
        tokens_before=in_tokens(planner.size(conversation.window)),
        tokens_after=in_tokens(planner.size(plan.compacted, estimate_text(summary))),
    )


def planner_for(agent: Agent, conversation: Conversation, required: int = 0) -> Planner:
    fixed = agent.context.fixed_tokens(conversation, trimmed=True) + required
    budget = Correction.of(conversation.measured).estimate(agent.config.compaction.input_budget_tokens)
    planner = Planner(agent.config, conversation, fixed, budget)
    if (run := conversation.run) and run.overflow and not run.finished:
        lowered = planner.least + int((run.overflow.request.estimate - planner.least) * _AFTER_OVERFLOW)
        return Planner(agent.config, conversation, fixed, min(budget, lowered))
    return planner


def can_join_the_task(agent: Agent, conversation: Conversation, messages: Sequence[UserMessage]) -> bool:
    """Steering stays word for word until the run ends."""
    planner = planner_for(agent, conversation)
    return planner.least + estimate_messages(messages) <= planner.budget * RELIEF_SHARE


async def _relieve(agent: Agent, journal: Journal, contributions: Sequence[ContextContribution]) -> bool:
    required, optional = (
        sum(estimate_text(c.text) + 4 for c in contributions if c.required is wanted)
        for wanted in (True, False)
    )
    planner = planner_for(agent, journal.conversation, required)
    plan = planner.plan(optional, forced=journal.run.overflow is not None)
    # After a failure, the summariser is left alone for as long as requests fit without it.
    can_wait = journal.run.compaction_failure and planner.size(plan.trimmed) <= planner.budget
    if plan.compacted and not can_wait:
        prompts = adopt_prompts(agent, journal, "compaction")
        if not await journal.commit():
            return False
        journal.stage(outcome := await summarise(agent, journal.conversation, planner, plan, prompts))
        if not await journal.commit():
            return False
        if isinstance(outcome, ContextCompacted):
            await save_checkpoint(agent.store, journal.session_id, journal.conversation)
            for feature in agent.features:
                await feature.stage_context(journal)
            return True
    before, after = planner.size(journal.conversation.window), planner.size(plan.trimmed)
    if after < before:
        in_tokens = Correction.of(journal.conversation.measured).tokens
        journal.stage(
            ContextTrimmed(
                window=plan.trimmed, tokens_before=in_tokens(before), tokens_after=in_tokens(after)
            )
        )
    return await journal.commit()


def _with_cause(error: RunError, failure: RunError | None) -> RunError:
    if failure is None:
        return error
    return RunError(code="compaction_failed", message=f"{error.message} A summary failed: {failure.message}")
