"""Whether a response can be stored. One that is refused leaves the run waiting as it was."""

from iris_domain.errors import IrisInputError, IrisRunStateError, describe_exception
from iris_domain.interactions import WANTED, Approve, PendingInteraction, Reject, Response, ToolOutput
from iris_domain.journal.events import InteractionResolved
from iris_domain.journal.run_state import RunState
from iris_domain.ports.tools import Arguments
from iris_domain.runs import RunPhase
from iris_domain.values import compact_json
from iris_runtime.agent import Agent
from iris_runtime.context.tokens import estimate_text
from iris_runtime.journal.run_journal import Journal
from iris_runtime.runs.fitness import deps_for
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import require_room
from iris_runtime.tools.admission import understand
from iris_runtime.tools.external import require_fitting_arguments


async def resolution(
    agent: Agent, journal: Journal, run: RunState, interaction_id: str, response: Response, host: Host
) -> InteractionResolved:
    asked = _awaited(agent, run, interaction_id)
    kind, wanted = WANTED[asked.kind]
    if not isinstance(response, kind | Reject):
        raise IrisInputError(f"'{interaction_id}' takes {wanted} or a rejection. Its kind is {asked.kind}.")
    edited = response.arguments if isinstance(response, Approve) else None
    words = compact_json(edited) if edited else getattr(response, "text", getattr(response, "reason", ""))
    # A tool's output is cut to size, like any result.
    if words and not isinstance(response, ToolOutput):
        require_room(
            agent, agent.context.fixed_tokens(journal.conversation, trimmed=False) + estimate_text(words)
        )
    if edited is not None:
        await _check_edit(agent, journal, asked, edited, await deps_for(agent, run, host))
    return InteractionResolved(
        interaction_id=interaction_id, call_id=asked.call_id, tool_name=asked.tool_name, response=response
    )


def _awaited(agent: Agent, run: RunState, interaction_id: str) -> PendingInteraction:
    if asked := run.pending.get(interaction_id):
        if asked.expires_at and agent.clock.now() >= asked.expires_at:
            raise IrisRunStateError(f"'{interaction_id}' has expired.")
        return asked
    if run.phase is not RunPhase.WAITING:
        state = f"has ended ({run.finished.stop_reason})" if run.finished else f"is {run.phase}"
        raise IrisRunStateError(f"Run '{run.run_id}' is not waiting for anyone. It {state}.")
    awaited = ", ".join(f"'{key}'" for key in run.pending)
    raise IrisRunStateError(f"Run '{run.run_id}' is waiting on {awaited}, not '{interaction_id}'.")


async def _check_edit(
    agent: Agent, journal: Journal, asked: PendingInteraction, edited: Arguments, deps: object
) -> None:
    """The call is judged again at its turn. This is so that a slip doesn't use the approval up."""
    entry = journal.run.open_calls[asked.call_id]
    if entry.child:
        if child := agent.delegations.children.get(entry.child.selector):
            await child.find_tools()
            ids = (entry.child.child_session_id, entry.child.child_run_id)
            own = await agent.open_journal(*ids, journal.publish)
            if its_own := own.run.pending.get(asked.interaction_id):
                await _check_edit(child.agent, own, its_own, edited, deps)
    elif any(tool.name == asked.tool_name for tool in agent.toolbox.definitions):
        journal.deps, call = deps, entry.call.model_copy(update={"arguments": compact_json(edited)})
        try:
            _, tool, arguments, context, _ = understand(agent, journal, call)
            await tool.source.review(call.name, arguments, context)
            require_fitting_arguments(tool.definition, arguments)
        except Exception as error:
            cause = agent.cleaner.text(describe_exception(error))[:1000]
            raise IrisInputError(f"The edited call can't run, so the run still waits. {cause}") from None
