"""Starting a run, now or in its turn."""

import json

from iris_domain.errors import (
    IrisConfigError,
    IrisConflictError,
    IrisInputError,
    IrisRunStateError,
    UnusableOption,
)
from iris_domain.journal.events import ActivationCause, RunQueued
from iris_domain.journal.fold import Conversation
from iris_domain.journal.run_state import RunState
from iris_domain.messages import Content, ImageBlock, UserMessage, text_content
from iris_domain.ports.store import RunRow
from iris_domain.runs import RESERVED_PREFIX, AgentRunRequest, RunPhase, RunResult
from iris_domain.tools import ToolSpec
from iris_domain.values import canonical_bytes
from iris_runtime.agent import Agent
from iris_runtime.context.tokens import estimate_message, estimate_tool
from iris_runtime.features.base import NextInput
from iris_runtime.ids import new_id
from iris_runtime.journal.reader import read_run
from iris_runtime.journal.run_journal import Journal
from iris_runtime.model.schemas import schema_check
from iris_runtime.runs.activation import activate, has_live_holder
from iris_runtime.runs.host import Host
from iris_runtime.runs.limits import stop_due
from iris_runtime.sessions.binding import binding
from iris_threads import call_user_code

MAX_INPUT_IMAGES = 20
MAX_QUEUED_RUNS = 100


class InputOutdated(IrisRunStateError):
    """A feature's input no longer holds, so no run was started."""


def require_a_conversation(session_id: str) -> None:
    if session_id.startswith(RESERVED_PREFIX):
        raise IrisInputError(
            f"A session_id can't begin with '{RESERVED_PREFIX}', which is kept for Iris's own journals."
        )


async def start_run(
    agent: Agent,
    request: AgentRunRequest,
    host: Host,
    *,
    parent_run_id: str | None = None,
    supplied: NextInput | None = None,
) -> RunResult:
    agent = agent.with_model(request.model)[0]
    given = await accepted_input(agent, request, host)
    if agent.model.prepare:
        await agent.model.prepare()
    while True:
        journal = await _open_for_input(agent, request, given, host, supplied)
        if isinstance(journal, RunResult):
            return journal
        latest, given = journal.conversation.run, await _bound(agent, journal, request, given)
        if latest and not latest.finished:
            journal.run_id = latest.run_id
            if not stop_due(latest, agent.clock.now()) or await has_live_holder(agent, given.session_id):
                raise _unfinished(latest)
            await activate(agent, journal, host, ActivationCause.CLOSE)
            continue
        for queued in journal.conversation.queued.values():
            raise _unfinished(RunState.of(queued))

        changes = {"queued": None, "parent_run_id": parent_run_id, **(supplied.fields if supplied else {})}
        journal.stage(given.as_started().model_copy(update=changes), _images(given))
        _require_a_request_that_fits(agent, journal.conversation, given.message)
        try:
            if result := await activate(agent, journal, host, ActivationCause.START):
                return result
        except IrisConflictError:
            # Someone started the same run_id in another conversation. The next pass finds that run.
            if journal.has_lease or not request.run_id:
                raise


async def enqueue_run(
    agent: Agent, request: AgentRunRequest, host: Host, *, supplied: NextInput | None = None
) -> RunResult:
    given = await accepted_input(agent.with_model(request.model)[0], request, host)
    given = given.model_copy(update=supplied.fields if supplied else {})
    while True:
        journal = await _open_for_input(agent, request, given, host, supplied)
        if isinstance(journal, RunResult):
            return journal
        given = await _bound(agent, journal, request, given)
        if len(journal.conversation.queued) >= MAX_QUEUED_RUNS:
            raise IrisRunStateError(
                f"Conversation '{given.session_id}' has {MAX_QUEUED_RUNS} runs queued, and takes no more."
            )
        try:
            if result := await journal.append_unheld(None, given, _images(given)):
                return result
        except IrisConflictError:
            if not request.run_id:
                raise


async def accepted_input(agent: Agent, request: AgentRunRequest, host: Host) -> RunQueued:
    given = RunQueued(
        session_id=request.session_id or new_id("ses"),
        run_id=request.run_id or new_id("run"),
        agent_id=agent.config.name,
        message=input_message(agent, await _with_prepared_images(agent, request.input)),
        limits=request.limits.over(agent.limits),
        metadata=agent.cleaner.value(request.metadata),
        scope=agent.scope,
        model=request.model,
        output_type=agent.cleaner.value(host.output_type.recorded) if host.output_type else None,
        external_tools=_external_tools(agent, request.external_tools) or None,
    )
    if given.limits.max_cost_usd and (unpriced := agent.unpriced_models(request.model)):
        raise UnusableOption(
            f"The run has a limit on its cost, but the price of {unpriced[0]} is unknown. Set model.prices."
        )
    require_a_conversation(given.session_id)
    return given


def _external_tools(agent: Agent, given: tuple[ToolSpec, ...]) -> tuple[ToolSpec, ...]:
    taken = {tool.name for tool in agent.toolbox.definitions} if given else set()
    require_room(agent, sum(map(estimate_tool, given)))
    for tool in given:
        if tool.name in taken:
            raise IrisInputError(f"external_tools: there is already a tool named '{tool.name}'.")
        taken.add(tool.name)
        try:
            schema_check(tool.parameters)
        except ValueError as error:
            raise IrisInputError(f"external_tools: the schema of '{tool.name}' {error}") from None
    return tuple(agent.cleaner.value(tool.spec) for tool in given)


async def _open_for_input(
    agent: Agent, request: AgentRunRequest, given: RunQueued, host: Host, supplied: NextInput | None
) -> Journal | RunResult:
    """A result, if the run exists already."""
    journal = await agent.open_journal(given.session_id, given.run_id, host.publish)
    if request.run_id and (row := await agent.store.find_run(given.run_id)):
        return await _repeated(agent, row, request, given)
    if (latest := journal.conversation.run) and latest.started.parent_run_id:
        raise IrisRunStateError(
            f"Conversation '{given.session_id}' is a subagent's, and takes no more input."
        )
    if supplied and not supplied.still_holds(journal.conversation):
        raise InputOutdated("The conversation changed just before the run began.")
    return journal


async def _bound(agent: Agent, journal: Journal, request: AgentRunRequest, given: RunQueued) -> RunQueued:
    fields = await binding(
        agent, journal.session_id, journal.conversation, request.owner, request.memory_namespace
    )
    return given.model_copy(update=fields)


def _images(given: RunQueued) -> dict[str, bytes]:
    return {image.digest: image.data for image in given.message.images}


def input_message(agent: Agent, given: str | Content) -> UserMessage:
    """Its images have been prepared."""
    blocks = text_content(given) if isinstance(given, str) else given
    cleaned = tuple(agent.cleaner.value(b) for b in blocks if isinstance(b, ImageBlock) or b.text.strip())
    if not cleaned:
        raise IrisInputError("The input is empty.")
    message = UserMessage(content=cleaned)
    require_room(agent, estimate_message(message))
    return message


async def _with_prepared_images(agent: Agent, given: str | Content) -> str | Content:
    if isinstance(given, str):
        return given
    if sum(isinstance(block, ImageBlock) for block in given) > MAX_INPUT_IMAGES:
        raise IrisInputError(f"An input may have up to {MAX_INPUT_IMAGES} images.")
    return tuple(
        [await call_user_code(agent.prepare_image, b.data) if isinstance(b, ImageBlock) else b for b in given]
    )


def _require_a_request_that_fits(agent: Agent, conversation: Conversation, message: UserMessage) -> None:
    fixed = agent.context.fixed_tokens(conversation, trimmed=False)
    if fixed >= (budget := agent.config.compaction.input_budget_tokens):
        raise IrisConfigError(
            f"The system text and the tools alone are about {fixed:,} tokens, over "
            f"compaction.input_budget_tokens ({budget:,}). Raise that, offer fewer tools, or defer some "
            "with context_policy.deferred_tools."
        )
    require_room(agent, fixed + estimate_message(message))


def require_room(agent: Agent, tokens: int) -> None:
    """What a person says is sent word for word, so it must fit."""
    if tokens > (budget := agent.config.compaction.input_budget_tokens):
        raise IrisInputError(
            f"With this input a request would be {tokens:,} tokens or more, over "
            f"compaction.input_budget_tokens ({budget:,}). Shorten it, or raise that."
        )


async def _repeated(agent: Agent, row: RunRow, request: AgentRunRequest, given: RunQueued) -> RunResult:
    run = await read_run(agent.store, row)
    if request.session_id not in (None, row.session_id):
        raise IrisRunStateError(f"Run '{row.run_id}' already exists in conversation '{row.session_id}'.")
    if (owner := run.started.agent_id) != agent.config.name and not run.started.parent_run_id:
        raise IrisRunStateError(f"Run '{row.run_id}' already exists, for agent '{owner}'. Use a new run_id.")
    first, default = run.started, agent.config.memory.write_namespace
    # Naming no namespace means the conversation's, but only to a caller who names that conversation.
    namespace = request.memory_namespace or (first.memory_namespace if request.session_id else request.owner)
    schemas = [run.output_type and run.output_type.json_schema for run in (first, given)]
    is_same = {
        "another owner": first.owner == (request.owner or (first.owner if request.session_id else None)),
        "another output_type": bool(first.retry) or schemas[0] == schemas[1],
        "other external_tools": first.external_tools == given.external_tools,
        "another input": canonical_bytes(first.message) == canonical_bytes(given.message),
        "another model": first.model == given.model,
        "other metadata": json.dumps(first.metadata, sort_keys=True)
        == json.dumps(given.metadata, sort_keys=True),
        "another memory namespace": (first.memory_namespace or default) == (namespace or default),
    }
    if other := next((what for what, same in is_same.items() if not same), None):
        raise IrisRunStateError(f"Run '{row.run_id}' already exists, with {other}. Use a new run_id.")
    return run.result()


def _unfinished(run: RunState) -> IrisRunStateError:
    if run.phase is RunPhase.WAITING:
        state = "is waiting for a person. Resume it or cancel it."
    elif run.phase is RunPhase.QUEUED:
        state = f"is queued. Let a worker take it{', recover it' if run.has_begun else ''} or cancel it."
    else:
        state = "is still active. Wait for it, cancel it, or recover it if its process has died."
    return IrisRunStateError(
        f"Conversation '{run.started.session_id}' has an unfinished run: '{run.run_id}' {state}"
    )
