"""A conversation's title and words. Both are read off its journal, and a store may keep them in an index."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from iris_domain.errors import IrisConflictError, IrisInputError, IrisNotFoundError, IrisStoreError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    HistoryCopied,
    HistoryImported,
    InputSteered,
    ModelReplied,
    RunQueued,
    RunStarted,
    SessionRenamed,
    kind_of,
)
from iris_domain.messages import Message
from iris_domain.ports.search_index import SearchEntry, SearchIndex
from iris_domain.ports.store import Store
from iris_domain.state_files import ATTACHED_FOLDER
from iris_domain.words import run_ends, words_of
from iris_runtime.agent import Agent
from iris_runtime.journal.opening import is_half_copied
from iris_runtime.journal.reader import offered_by, read_records
from iris_runtime.journal.writer import Publish
from iris_runtime.runs.start import require_a_conversation

MAX_TITLE_CHARS = 200
_OPENING_CHARS = 80
# A list saves an entry once reading this many records again would slow it.
_WORTH_SAVING = 200
_UPLOAD = re.compile(ATTACHED_FOLDER, re.MULTILINE)
_Opening = RunQueued | RunStarted | HistoryCopied | HistoryImported
_OPENINGS = set(map(kind_of, _Opening.__args__))
_WITH_WORDS = {*_OPENINGS, kind_of(InputSteered), kind_of(ModelReplied)}


def index_of(store: Store) -> SearchIndex | None:
    return cast(SearchIndex | None, offered_by(store, "search_index"))


async def title_of(store: Store, session_id: str) -> str:
    index = index_of(store)
    known = (index and await index.get(session_id)) or SearchEntry(session_id)
    entry = await caught_up(store, known, with_words=False)
    if index and entry.version - known.version >= _WORTH_SAVING:
        # Without it, the next list is only slower.
        with suppress(IrisStoreError):
            await index.save([await caught_up(store, known)])
    return entry.title or entry.opening


async def rename_session(agent: Agent, session_id: str, title: str, publish: Publish) -> None:
    require_a_conversation(session_id)
    if not isinstance(title, str) or len(title) > MAX_TITLE_CHARS:
        raise IrisInputError(f"title must be text of up to {MAX_TITLE_CHARS} characters.")
    event = SessionRenamed(title=" ".join(agent.cleaner.text(title).split()))
    version = await agent.store.get_version(session_id)
    if await is_half_copied(agent.store, session_id):
        raise IrisConflictError(f"Conversation '{session_id}' is still being copied.")
    if not (stored := version and await agent.writer(session_id, version).write_beside(event)):
        raise IrisNotFoundError(f"There is no conversation '{session_id}'.")
    publish(stored)


async def caught_up(store: Store, entry: SearchEntry, *, with_words: bool = True) -> SearchEntry:
    """With what its journal has gained. Only what people and the model said is searched, and no result."""
    words, place = dict.fromkeys(entry.words.split() if with_words else ()), None
    async for sequence, record in read_records(store, entry.session_id, entry.version):
        place = sequence, record.id
        wanted = _WITH_WORDS if with_words else () if entry.opening else _OPENINGS
        if record.kind in wanted or record.kind == kind_of(SessionRenamed):
            # One damaged conversation must not hide the others.
            with suppress(IrisStoreError):
                entry, said = _applied(entry, decode(record, entry.session_id, sequence))
                words |= dict.fromkeys(w for message in said if with_words for w in _words(message.text))
    if place is None:
        return entry
    return entry._replace(version=place[0], last_record_id=place[1], words="".join(f" {w}" for w in words))


def _applied(entry: SearchEntry, event: object) -> tuple[SearchEntry, list[Message]]:
    match event:
        case SessionRenamed(title=title):
            return entry._replace(title=title, title_words="".join(f" {w}" for w in _words(title))), []
        case HistoryCopied() | HistoryImported():
            said = [message for message in event.messages if message.role != "tool"]
            return _opened(entry, event, said), [*said]
        case RunQueued() | RunStarted() if not event.retry:
            return _opened(entry, event, [event.message]), [event.message]
        case InputSteered() | ModelReplied():
            return entry, [event.message]
    return entry, []


def _opened(entry: SearchEntry, event: _Opening, said: Sequence[Message]) -> SearchEntry:
    return entry._replace(
        owner=event.owner or entry.owner,
        is_subagents=entry.is_subagents or (isinstance(event, RunStarted) and bool(event.parent_run_id)),
        opening=entry.opening or (_opening(said[0]) if said else ""),
    )


def _opening(message: Message) -> str:
    text = _UPLOAD.sub("", message.text[: _OPENING_CHARS * 8])
    return " ".join(text.split())[:_OPENING_CHARS] or ("An image" if message.images else "")


def _words(text: str) -> list[str]:
    """`getUser` is found whole, and by its parts."""
    plain, others = list[str](), list[str]()
    # Most pieces are a word as they stand, and splitting is slow.
    for piece in dict.fromkeys(text.split()):
        (plain if piece.isascii() and piece.isalnum() and piece.islower() else others).append(piece)
    rest = " ".join(others)
    return [*plain, *words_of(rest), *words_of(rest.lower()), *(() if rest.isascii() else run_ends(rest))]
