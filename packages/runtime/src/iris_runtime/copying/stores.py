"""Copying from one store or runner to another."""

from collections.abc import Callable, Iterable
from typing import cast

from iris_domain.errors import IrisInputError
from iris_domain.ports.store import Store
from iris_runtime.arguments import check_id
from iris_runtime.copying.journals import JournalCopy
from iris_runtime.copying.reports import CopyReport
from iris_runtime.features.memory import MemoryCopy, MemoryFeature, MemoryService
from iris_runtime.service import Runner, Service


async def copy_between(
    source: Store | Runner,
    target: Store | Runner,
    session_ids: Iterable[str] | None,
    is_gone: Callable[[str], bool],
) -> CopyReport:
    chosen = [session_ids] if isinstance(session_ids, str) else session_ids
    named = None if chosen is None else [check_id("session_id", session_id) for session_id in chosen]
    (ours, our_memory), (theirs, their_memory) = _parts(source), _parts(target)
    if ours.info.source_id == theirs.info.source_id:
        raise IrisInputError(
            f"The source and the target are the same store: {ours.info.path or 'in memory'}."
        )
    sessions = await JournalCopy(ours, theirs, is_gone).run(named)
    if named is not None or our_memory is None or their_memory is None:
        return CopyReport(sessions=sessions)
    return CopyReport(sessions=sessions, memory_items=await MemoryCopy(our_memory.store, their_memory).run())


def _parts(side: Store | Runner) -> tuple[Store, MemoryService | None]:
    if not isinstance(service := getattr(side, "service", None), Service):
        return cast(Store, side), None
    agent = service.open_agent
    return agent.store, agent.feature(MemoryFeature).service if agent.config.memory.enabled else None
