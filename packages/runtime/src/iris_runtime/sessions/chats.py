"""Which conversation a chat goes on with. Agents that share a store share one journal of their chats."""

from collections.abc import Sequence, Set
from secrets import token_hex

from iris_domain.journal.events import ChatOpened
from iris_domain.ports.store import RunQuery, RunRow, Store
from iris_domain.runs import RESERVED_PREFIX, Run, SessionSummary
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import read_events, read_rows
from iris_runtime.runs.start import require_a_conversation
from iris_runtime.sessions.grants import withdraw_grants
from iris_runtime.sessions.listing import list_sessions

CHATS = f"{RESERVED_PREFIX}chats"
_FIRST, _LATER = "cli", "chat-"
_RUNS_SEARCHED = 10_000


async def open_chat(agent: Agent, session_id: str | None, namespace: str | None, *, new: bool) -> str:
    require_a_conversation(session_id or "")
    while True:
        opened = [event async for event in read_events(agent.store, CHATS) if isinstance(event, ChatOpened)]
        ours = [
            e.chat_session_id for e in opened if (e.scope, e.memory_namespace) == (agent.scope, namespace)
        ]
        chosen = session_id or (None if new else await _latest(agent, ours, namespace))
        chosen = chosen or await _new_id(agent, is_first=not (new or opened))
        if ours[-1:] == [chosen]:
            return chosen
        if _is_chat(chosen) and all(event.chat_session_id != chosen for event in opened):
            # The first release's chats stored each `a` for good.
            await withdraw_grants(agent, chosen, None, lambda _: None)
        event = ChatOpened(chat_session_id=chosen, scope=agent.scope, memory_namespace=namespace)
        if await agent.writer(CHATS, len(opened)).write_beside(event, unless=lambda _: True):
            return chosen


async def list_chats(agent: Agent, namespace: str | None, query: RunQuery) -> list[SessionSummary]:
    ours = (agent.scope, namespace, None)
    return await list_sessions(
        agent.store, query, lambda run: (run.scope, run.memory_namespace, run.owner) == ours
    )


async def forget_chats_of(store: Store, owner: str, session_ids: Set[str]) -> None:
    """The whole journal goes if it names them. Without it, each chat is found by its runs."""
    opened = [event async for event in read_events(store, CHATS) if isinstance(event, ChatOpened)]
    if any(event.memory_namespace == owner or event.chat_session_id in session_ids for event in opened):
        await store.delete_session(CHATS)


async def _latest(agent: Agent, opened: Sequence[str], namespace: str | None) -> str | None:
    def is_ours(row: RunRow) -> bool:
        run = Run.model_validate_json(row.summary)
        return (run.scope, run.memory_namespace) == (agent.scope, namespace)

    for session_id in reversed(opened):
        # It may have been opened by name, and be someone else's.
        if all(map(is_ours, await agent.store.list_runs(RunQuery(session_id=session_id, limit=1)))):
            return session_id
    # A store that was upgraded or copied has chats, and no record of them.
    rows = await agent.store.list_runs(RunQuery(limit=_RUNS_SEARCHED))
    for session_id in dict.fromkeys(
        row.session_id for row in rows if _is_chat(row.session_id) and is_ours(row)
    ):
        if all([is_ours(row) async for row in read_rows(agent.store, RunQuery(session_id=session_id))]):
            return session_id
    return None


async def _new_id(agent: Agent, *, is_first: bool) -> str:
    if is_first and not await agent.store.get_version(_FIRST):
        return _FIRST
    return f"{_LATER}{agent.clock.now().astimezone():%Y%m%d-%H%M%S}-{token_hex(3)}"


def _is_chat(session_id: str) -> bool:
    return session_id == _FIRST or session_id.startswith(_LATER)
