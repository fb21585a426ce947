"""Reads. They need no lease, and work while a run is being written."""

import json
from collections.abc import AsyncIterator
from typing import Any, TypeVar, cast

from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisNotFoundError, IrisStoreError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    ConfigurationApplied,
    Event,
    RunFinished,
    RunQueued,
    RunStarted,
    SourceAdopted,
    StoredAdoption,
    StoredConfiguration,
)
from iris_domain.journal.run_state import RunState
from iris_domain.messages import ImageBlock, Message
from iris_domain.ports.store import Record, RunQuery, RunRow, Store
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.runs import Run, RunPhase
from iris_domain.values import digest_of

SomeMessage = TypeVar("SomeMessage", bound=Message)

_PAGE_RECORDS = 500


async def read_events(store: Store, session_id: str, after: int = 0) -> AsyncIterator[Event]:
    async for sequence, record in read_records(store, session_id, after):
        yield decode(record, session_id, sequence)


async def read_records(store: Store, session_id: str, after: int = 0) -> AsyncIterator[tuple[int, Record]]:
    while True:
        records = await store.read(session_id, after=after, limit=_PAGE_RECORDS)
        for record in records:
            yield (after := after + 1), record
        if len(records) < _PAGE_RECORDS:
            return


async def require_run(store: Store, run_id: str) -> RunRow:
    if row := await store.find_run(run_id):
        return row
    raise IrisNotFoundError(f"There is no run '{run_id}' in {store.info.path or 'this store'}.")


async def require_blob(store: Store, digest: str) -> bytes:
    if (data := await store.get_blob(digest)) is None:
        raise IrisNotFoundError(f"The store has no blob {digest}.")
    return data


async def with_images(store: Store, message: SomeMessage) -> SomeMessage:
    content = [
        block.model_copy(update={"data": await _intact_blob(store, block.digest)})
        if isinstance(block, ImageBlock)
        else block
        for block in message.content
    ]
    return cast(SomeMessage, message.model_copy(update={"content": tuple(content)}))


async def with_content(store: Store, event: Event) -> Event:
    """The event as listeners got it, with what its record keeps in blobs."""
    try:
        if type(event) is StoredConfiguration:
            fields = json.loads(await _intact_blob(store, event.blob))
            configuration = EffectiveConfiguration(**fields, constructed_at=event.constructed_at)
            return ConfigurationApplied(**dict(event), configuration=configuration)
        if type(event) is StoredAdoption:
            documents = [
                SourceDocument.model_validate_json(await _intact_blob(store, b)) for b in event.blobs
            ]
            return SourceAdopted(**dict(event), documents=tuple(documents))
    except (ValueError, IrisStoreError) as error:
        raise IrisStoreError(
            f"What record {event.sequence} of conversation '{event.session_id}' ({event.kind}) "
            "keeps in blobs is missing or has been changed."
        ) from error
    return event


async def _intact_blob(store: Store, digest: str) -> bytes:
    data = await store.get_blob(digest)
    if data is None or digest_of(data) != digest:
        raise IrisStoreError(f"Blob {digest} is missing from the store, or has been changed.")
    return data


async def read_run_events(store: Store, row: RunRow, after: int = 0) -> AsyncIterator[Event]:
    async for event in read_events(store, row.session_id, max(after, row.after_version)):
        if event.run_id == row.run_id:
            yield event
            if isinstance(event, RunFinished):
                return
        elif isinstance(event, RunStarted) and (event.queued or event).sequence > row.after_version + 1:
            # A later run has begun. Those that were ahead in the queue are passed over.
            return


async def read_run(store: Store, row: RunRow) -> RunState:
    run = None
    async for event in read_run_events(store, row):
        if isinstance(event, RunQueued | RunStarted):
            run = RunState.of(event)
        elif run:
            run.apply(event)
    if run is None:
        raise IrisStoreError(f"The store lists run '{row.run_id}' but has none of its events.")
    return run


async def summarise_run(store: Store, row: RunRow) -> Run:
    # A row is written when the phase changes, so an active run has moved on since.
    if row.phase == RunPhase.ACTIVE:
        return (await read_run(store, row)).summary()
    return Run.model_validate_json(row.summary)


async def read_rows(store: Store, query: RunQuery) -> AsyncIterator[RunRow]:
    """All that match, newest first, in pages of the query's limit."""
    while True:
        rows = await store.list_runs(query)
        for row in rows:
            if query.owner is None or query.owner == row.owner:
                yield row
        if len(rows) < query.limit:
            return
        query = query.model_copy(update={"before": rows[-1].run_id})


async def list_runs(store: Store, query: RunQuery, *, subagents: bool) -> list[Run]:
    if query.before is not None:
        await require_run(store, query.before)
    runs: list[Run] = []
    async for row in read_rows(store, query):
        if (run := await summarise_run(store, row)).parent_run_id is None or subagents:
            runs.append(run)
        if len(runs) == query.limit:
            break
    return runs


async def parent_of(store: Store, run_id: str) -> str | None:
    return Run.model_validate_json((await require_run(store, run_id)).summary).parent_run_id


async def read_session_ids(store: Store, prefix: str = "") -> AsyncIterator[str]:
    """Those that go on from `prefix`. The first page is short, since most prefixes have few."""
    after, limit = prefix, 10
    while page := await store.list_sessions(after=after, limit=limit):
        for after in page:
            if not after.startswith(prefix):
                return
            yield after
        limit = 1000


def offered_by(store: Store, name: str) -> Any:
    """What Iris's own stores have beside the port. Never a subclass's or a wrapper's, which may encrypt."""
    make = vars(type(store)).get(name)
    return make(store) if make else None
