"""The port to storage. A store holds opaque records, and knows no rule of a run's life."""

import json
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Protocol, cast

from pydantic import AwareDatetime, Field

from iris_domain.errors import IrisConflictError, IrisLeaseError, IrisVersionConflictError
from iris_domain.values import Frozen


class StorageInfo(Frozen):
    backend: str
    source_id: str
    """The same for any two stores that hold the same data."""
    path: str | None = None
    """A file, or a server's `host:port/database`."""
    # The first release's records don't say, and then only PostgreSQL was.
    is_shared: bool = Field(default_factory=lambda info: info.get("backend") == "postgres")
    """Whether other machines reach it too. Workers need that, and `path` is then no file."""


class Record(Frozen):
    id: str
    kind: str
    version: int
    """The format of `data`. A journal's version is another thing: the number of its records."""
    data: bytes


class RunRow(Frozen):
    """An index entry that the writer computes. A later one for the same run replaces it."""

    run_id: str
    session_id: str
    phase: str
    created_at: AwareDatetime
    after_version: int
    """The run's records come after this version of the journal."""
    summary: bytes

    @property
    def owner(self) -> str | None:
        """For a store that keeps an index of each owner's runs."""
        with suppress(ValueError, AttributeError):
            return cast(str | None, json.loads(self.summary).get("owner"))
        return None


class RunQuery(Frozen):
    session_id: str | None = None
    phase: str | None = None
    since: AwareDatetime | None = None
    before: str | None = None
    """Only runs that were first stored before the one with this id."""
    limit: int = Field(default=100, gt=0, le=10_000)
    owner: str | None = Field(default=None, exclude=True)
    """Only a hint, to be quick. A store may ignore it, since Iris checks each row itself."""


class Lease(Frozen):
    """The right to advance a conversation. It lapses, by the store's clock, unless it is renewed."""

    holder: str
    epoch: int
    ttl_seconds: float


class LeaseStatus(Frozen):
    lease: Lease
    expired: bool


class LeaseAction(StrEnum):
    TAKE = "take"
    """Displaces any holder. The writer has judged that it may, at the version that it expects."""
    KEEP = "keep"
    """Fails unless this is the stored lease, expired or not. Renews it."""
    RELEASE = "release"
    """Fails as `KEEP` does, and leaves no lease."""


class Append(Frozen):
    """One transaction: all of it is stored, or none."""

    session_id: str
    expected_version: int
    records: tuple[Record, ...] = Field(min_length=1)
    runs: tuple[RunRow, ...] = ()
    blobs: dict[str, bytes] = Field(default_factory=dict)
    """By SHA-256. Each is stored once, and marked as used by this conversation."""
    lease: Lease | None = None
    """`None` appends beside whoever holds the lease."""
    lease_action: LeaseAction = LeaseAction.KEEP


class Checkpoint(Frozen):
    """A disposable copy of the fold up to `journal_version`."""

    journal_version: int
    format_version: int
    data: bytes


class Store(Protocol):
    """Any method raises `IrisStoreError` when the storage itself fails."""

    @property
    def info(self) -> StorageInfo:
        """Does no I/O."""
        ...

    async def append(self, append: Append) -> None:
        """Return once the append is durable.

        Raises, checked in this order: `IrisLeaseError`; `IrisVersionConflictError` if the journal is
        not at `expected_version`; `IrisConflictError` if a run's id belongs to another conversation.
        """
        ...

    async def read(self, session_id: str, *, after: int = 0, limit: int | None = None) -> Sequence[Record]:
        """The records that follow version `after`, in order."""
        ...

    async def get_version(self, session_id: str) -> int:
        """The number of the journal's records."""
        ...

    async def list_sessions(self, *, after: str = "", limit: int = 1000) -> Sequence[str]:
        """The ids that sort after `after`, in the order of their code points."""
        ...

    async def find_run(self, run_id: str) -> RunRow | None: ...

    async def list_runs(self, query: RunQuery) -> Sequence[RunRow]:
        """Newest first."""
        ...

    async def get_blob(self, digest: str) -> bytes | None: ...

    async def list_blobs(self, session_id: str) -> Sequence[str]:
        """The digests of the blobs that this conversation uses, in any order."""
        ...

    async def get_lease(self, session_id: str) -> LeaseStatus | None: ...

    async def renew_lease(self, session_id: str, lease: Lease) -> None:
        """Raises `IrisLeaseError` unless this is the stored lease."""
        ...

    async def load_checkpoint(self, session_id: str) -> Checkpoint | None: ...

    async def save_checkpoint(self, session_id: str, checkpoint: Checkpoint) -> None:
        """Replace the conversation's checkpoint. One that is ahead of the journal is dropped."""
        ...

    async def delete_session(self, session_id: str) -> None:
        """Erase the conversation, its index rows, lease and checkpoint, and the blobs only it uses."""
        ...

    async def aclose(self) -> None: ...


def check_lease(session_id: str, lease: Lease, action: LeaseAction, stored: LeaseStatus | None) -> None:
    """The rule of `LeaseAction`, for a store to apply inside its transaction."""
    if action is not LeaseAction.TAKE and (stored is None or stored.lease != lease):
        raise IrisLeaseError(f"Someone else has taken over conversation '{session_id}'.")


def check_append(
    append: Append, version: int, lease: LeaseStatus | None, owners: Sequence[str | None]
) -> None:
    """The rules of `Store.append`. `owners` has the stored `session_id` for each of `append.runs`."""
    if append.lease:
        check_lease(append.session_id, append.lease, append.lease_action, lease)
    if version != append.expected_version:
        raise IrisVersionConflictError(
            f"Conversation '{append.session_id}' is at version {version}, not {append.expected_version}."
        )
    for run, owner in zip(append.runs, owners, strict=True):
        if owner not in (None, append.session_id):
            raise IrisConflictError(f"Run '{run.run_id}' already exists in conversation '{owner}'.")
