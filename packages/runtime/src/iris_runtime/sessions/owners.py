"""One owner's part of a store. It needs nothing of the store but the port.

An id that an owner chooses is stored behind a prefix of theirs, so another may choose the same. An id that
Iris or the host made is stored as it is. Either way, the stored run or conversation says whose it is.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from iris_domain.errors import IrisError, IrisInputError, IrisNotFoundError
from iris_domain.ports.store import RunQuery, Store
from iris_domain.runs import RESERVED_PREFIX, AgentRunRequest
from iris_domain.values import Frozen, digest_of
from iris_runtime.arguments import check_id
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.reader import read_rows, read_session_ids

T = TypeVar("T")

MAX_ID_CHARS = 180
_WITH_IDS = frozenset(
    (
        "session_id",
        "run_id",
        "parent_run_id",
        "retry_of",
        "undone_run_id",
        "run",
        "latest_run",
        "sessions",
        "retry",
        "timeline",
        "elicitation",
    )
)


class Owner:
    def __init__(self, store: Store, name: str) -> None:
        self.name, self._store = check_id("owner", name), store
        self._prefix = f"@{digest_of(name.encode())[:16]}:"

    async def run_id(self, given: str) -> str:
        """As it is stored, or would be."""
        for stored in (own := self._own("run_id", given), given):
            if (row := await self._store.find_run(stored)) and row.owner == self.name:
                return stored
            if row and stored == own:
                raise IrisNotFoundError(f"There is no run '{given}'.")
        return own

    async def session_id(self, given: str) -> str:
        for stored in (own := self._own("session_id", given), given):
            exists, owner = await self._whose(stored)
            if owner == self.name:
                return stored
            if exists and stored == own:
                raise IrisNotFoundError(f"There is no conversation '{given}'.")
        return own

    async def request(self, given: AgentRunRequest) -> AgentRunRequest:
        if given.owner not in (None, self.name):
            raise IrisInputError("owner: this is another owner's view.")
        session_id = given.session_id and await self.session_id(given.session_id)
        run_id = given.run_id and await self.run_id(given.run_id)
        return given.model_copy(update={"owner": self.name, "session_id": session_id, "run_id": run_id})

    async def adopted(self, given: AgentRunRequest) -> AgentRunRequest:
        """The host's request, with the stored ids of what the owner has already."""
        found = {}
        if given.session_id and await self._store.get_version(own := self._prefix + given.session_id):
            found["session_id"] = own
        if given.run_id and await self._store.find_run(own := self._prefix + given.run_id):
            found["run_id"] = own
        return given.model_copy(update=found)

    async def has_blob(self, digest: str) -> bool:
        async for session_id in self._sessions():
            if digest in await self._store.list_blobs(session_id):
                return True
        return False

    def shown(self, value: T) -> T:
        """With the ids as the owner chose them."""
        if isinstance(value, str):
            return cast(T, value.removeprefix(self._prefix))
        if isinstance(value, list | tuple):
            return cast(T, type(value)(map(self.shown, value)))
        if isinstance(value, Frozen):
            ids: dict[str, Any] = {name: self.shown(item) for name, item in value if name in _WITH_IDS}
            return cast(T, value.model_copy(update=ids)) if ids else value
        return value

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except IrisError as error:
            error.args = tuple(a.replace(self._prefix, "") if isinstance(a, str) else a for a in error.args)
            raise

    def _own(self, name: str, given: str) -> str:
        chosen = check_id(name, given).removeprefix(self._prefix)
        if len(chosen) > MAX_ID_CHARS:
            raise IrisInputError(f"{name}: an owner's ids have up to {MAX_ID_CHARS} characters.")
        return self._prefix + chosen

    async def _whose(self, session_id: str) -> tuple[bool, str | None]:
        """Whether it has had any input, and from whom."""
        for row in await self._store.list_runs(RunQuery(session_id=session_id, limit=1)):
            return True, row.owner
        # Iris's own journals hold no conversation, and may be long.
        if session_id.startswith(RESERVED_PREFIX):
            return False, None
        conversation = await open_conversation(self._store, session_id)
        return bool(conversation.end), conversation.owner

    async def _sessions(self) -> AsyncIterator[str]:
        """The most recently used first."""
        seen = set()
        async for row in read_rows(self._store, RunQuery(owner=self.name)):
            if row.session_id not in seen:
                seen.add(row.session_id)
                yield row.session_id
        # One that was imported has no run yet.
        async for session_id in read_session_ids(self._store, self._prefix):
            if session_id not in seen and (await self._whose(session_id))[1] == self.name:
                yield session_id
