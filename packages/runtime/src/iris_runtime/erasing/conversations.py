"""Deleting conversations, with their subagents', their uploads and all that features keep of them."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from iris_domain.errors import IrisConflictError, IrisNotFoundError, IrisRunStateError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    CancelRequested,
    ForkCreated,
    StoredConfiguration,
    SubagentStarted,
    kind_of,
)
from iris_domain.journal.redaction import Erased
from iris_domain.ports.store import RunQuery, RunRow
from iris_domain.runs import Deletion, Run, RunPhase, SessionDeletion
from iris_runtime.agent import Agent
from iris_runtime.erasing import stores
from iris_runtime.erasing.attachments import LooseUploads, attached_uploads
from iris_runtime.erasing.maintenance import journal_versions, redact_journals
from iris_runtime.journal.opening import is_half_copied
from iris_runtime.journal.reader import read_records, read_rows
from iris_runtime.runs.activation import has_live_holder
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import require_a_conversation

AT_ONCE = 500
"""Conversations, where many are erased."""


@dataclass
class Doomed:
    """A conversation as it was found, just before its deletion."""

    agent: Agent
    session_id: str
    version: int = 0
    rows: list[RunRow] = field(default_factory=list)
    forks: list[str] = field(default_factory=list)
    attached: dict[str, str | None] = field(default_factory=dict)
    configurations: set[str] = field(default_factory=set)
    children: list["Doomed"] = field(default_factory=list)

    @property
    def unfinished(self) -> list[str]:
        return [row.run_id for row in self.rows if row.phase != RunPhase.TERMINAL]

    def family(self) -> Iterator["Doomed"]:
        """Children first, since only their parent knows of them."""
        for child in self.children:
            yield from child.family()
        yield self


async def delete_session(agent: Agent, session_id: str) -> SessionDeletion:
    require_a_conversation(session_id)
    await require_no_run_at_work(agent, session_id)
    for row in await agent.store.list_runs(RunQuery(session_id=session_id, limit=1)):
        # Its parent would find it missing, and start it again.
        if await _parent_is_unfinished(agent, row):
            raise IrisRunStateError(
                f"Conversation '{session_id}' is a subagent's, and its parent's run goes on."
            )
    # Even with no records: it may have uploads, or an earlier deletion may have been cut short.
    deletion = await erase(agent, [doomed := await survey(agent, session_id)])
    await stores.finish(agent.store)
    if not doomed.version:
        raise IrisNotFoundError(f"There is no conversation '{session_id}'.")
    return SessionDeletion(
        session_id=session_id, **deletion.model_dump(exclude={"session_ids", "memory_items"})
    )


async def require_no_run_at_work(agent: Agent, session_id: str) -> None:
    if await has_live_holder(agent, session_id) and not await is_half_copied(agent.store, session_id):
        raise IrisConflictError(f"A run is at work in conversation '{session_id}'. Cancel it first.")


async def _parent_is_unfinished(agent: Agent, row: RunRow) -> bool:
    try:
        parent_id = Run.model_validate_json(row.summary).parent_run_id
    except ValueError:
        return False
    parent = await agent.store.find_run(parent_id) if parent_id else None
    return parent is not None and parent.phase != RunPhase.TERMINAL


async def survey(agent: Agent, session_id: str) -> Doomed:
    doomed = Doomed(agent, session_id)
    # Few kinds are decoded, so that a damaged conversation can be deleted too.
    async for doomed.version, record in read_records(agent.store, session_id):
        doomed.attached.update(attached_uploads(record))
        if record.kind == kind_of(StoredConfiguration):
            with suppress(ValueError, KeyError, TypeError):
                doomed.configurations.add(json.loads(record.data)["blob"])
        elif record.kind in (kind_of(ForkCreated), kind_of(SubagentStarted)):
            note = decode(record, session_id, doomed.version)
            if isinstance(note, SubagentStarted):
                listed = agent.delegations.children.get(note.selector)
                doomed.children.append(await survey(listed.agent if listed else agent, note.child_session_id))
            elif isinstance(note, ForkCreated) and await agent.store.get_version(note.fork_session_id):
                doomed.forks.append(note.fork_session_id)
    doomed.rows = [row async for row in read_rows(agent.store, RunQuery(session_id=session_id))]
    return doomed


async def erase(agent: Agent, doomed: Sequence[Doomed], *, if_unchanged: bool = False) -> Deletion:
    """Call `stores.finish` after the last. Whatever instant it is cut short at, it can be done again."""
    members = [member for one in doomed for member in one.family()]
    erased = Erased({one.session_id for one in members}, {row.run_id for one in members for row in one.rows})
    versions, revisions = await journal_versions(agent.store), await redact_journals(agent, erased)
    gone, items, loose = list[Doomed](), list[str](), LooseUploads(agent, erased.sessions)
    for one in doomed:
        if if_unchanged and one.version != await agent.store.get_version(one.session_id):
            continue
        await _stop_runs(one)
        for path, owner in one.attached.items():
            await loose.erase_unless_shared(path, one.rows[0].owner if one.rows else owner)
        for member in one.family():
            items += await _erase_beside_the_store(member)
            version = member.version if if_unchanged else None
            await stores.remove_session(agent.store, member.session_id, version)
            member.agent.recent.take(member.session_id)
        if one.version and not (if_unchanged and await agent.store.get_version(one.session_id)):
            gone.append(one)
    # A cycle that commits from here on finds the runs gone, and takes its words back itself.
    if versions != await journal_versions(agent.store):
        revisions += await redact_journals(agent, erased)
    return deletion_of(gone, items, revisions)


def deletion_of(gone: Sequence[Doomed], items: Sequence[str] = (), revisions: Sequence[str] = ()) -> Deletion:
    members = [member for one in gone for member in one.family()]
    return Deletion(
        session_ids=tuple(one.session_id for one in gone),
        runs=sum(len(member.rows) for member in members),
        remaining_forks=tuple(fork for member in members for fork in member.forks),
        remaining_memory_items=tuple(dict.fromkeys(items)),
        remaining_revisions=tuple(dict.fromkeys(revisions)),
    )


def joined(deletions: Sequence[Deletion]) -> Deletion:
    def every(name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(value for one in deletions for value in getattr(one, name)))

    ids = set(every("session_ids"))
    return Deletion(
        session_ids=every("session_ids"),
        runs=sum(one.runs for one in deletions),
        remaining_forks=tuple(fork for fork in every("remaining_forks") if fork not in ids),
        remaining_memory_items=every("remaining_memory_items"),
        remaining_revisions=every("remaining_revisions"),
    )


async def _stop_runs(doomed: Doomed) -> None:
    """Or, if the deletion were cut short, an unfinished run could start an erased child again."""
    if doomed.children and not await is_half_copied(doomed.agent.store, doomed.session_id):
        request = CancelRequested(reason="it is being deleted")
        for run_id in doomed.unfinished:
            await cancel_run(doomed.agent, run_id, request, Host(lambda _: None))


async def _erase_beside_the_store(doomed: Doomed) -> list[str]:
    agent, session_id = doomed.agent, doomed.session_id
    items = [item for feature in agent.features for item in await feature.erase(session_id)]
    for workspace in {agent.workspace, *await _workspaces(doomed)}:
        # With no such conversation, a checklist of that name is another store's.
        for kind in agent.every_feature() if doomed.version else ():
            await kind.erase_files(replace(agent, workspace=workspace), session_id)
        await asyncio.to_thread(agent.uploads(workspace).erase_session, session_id)
    return items


async def _workspaces(doomed: Doomed) -> list[Path]:
    """Those that it ran in, perhaps with another agent. None if this store is only a copy of its own."""
    store, found = doomed.agent.store, []
    for digest in doomed.configurations:
        with suppress(ValueError, KeyError, TypeError):
            fields = json.loads(await store.get_blob(digest) or b"")
            if fields["storage"]["source_id"] == store.info.source_id:
                found.append(Path(fields["workspace"]))
    return found
