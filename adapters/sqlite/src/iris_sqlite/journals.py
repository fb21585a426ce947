"""The statements on journals. Each that writes runs inside the worker's transaction."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from sqlite3 import Connection
from typing import NamedTuple

from iris_domain.ports.store import (
    Append,
    Checkpoint,
    Lease,
    LeaseAction,
    LeaseStatus,
    Record,
    check_append,
    check_lease,
)
from iris_domain.runs import RESERVED_PREFIX

PLACES = 2**32
ERASED = f"{RESERVED_PREFIX}erased:"
"""Begins the name of a conversation that is being deleted."""
# A lease that was renewed this lately is not written again, which would take a page of its own.
_FRESH_SHARE = 0.95


class SessionRow(NamedTuple):
    id: int | None = None
    version: int = 0
    lease: LeaseStatus | None = None
    is_lease_fresh: bool = False


def places_of(session: str) -> str:
    """The condition for a conversation's records, given an expression for its id."""
    return f"place BETWEEN {session} * {PLACES} AND {session} * {PLACES} + {PLACES - 1}"


_FIND_SESSION = (
    f"SELECT id, ifnull((SELECT max(place) FROM records WHERE {places_of('sessions.id')}) % {PLACES}, 0), "
    "lease_holder, lease_epoch, lease_ttl, lease_ends FROM sessions WHERE name = ?"
)


def find_session(db: Connection, name: str) -> SessionRow:
    row = db.execute(_FIND_SESSION, (name,)).fetchone()
    if row is None or row[2] is None:
        return SessionRow(*row[:2]) if row else SessionRow()
    left = row[5] - time.time()
    return SessionRow(row[0], row[1], _lease_status(*row[2:5], left <= 0), left > row[4] * _FRESH_SHARE)


@lru_cache(maxsize=1024)
def _lease_status(holder: str, epoch: int, ttl_seconds: float, expired: bool) -> LeaseStatus:
    return LeaseStatus(lease=Lease(holder=holder, epoch=epoch, ttl_seconds=ttl_seconds), expired=expired)


def read_records(db: Connection, name: str, after: int, limit: int | None) -> list[Record]:
    rows = db.execute(
        "SELECT records.id, kind, version, CAST(data AS BLOB) FROM sessions JOIN records "
        f"ON place > sessions.id * {PLACES} + ? AND place < (sessions.id + 1) * {PLACES} "
        "WHERE name = ? ORDER BY place LIMIT ?",
        (max(after, 0), name, -1 if limit is None else limit),
    )
    return [Record(id=row[0], kind=row[1], version=row[2], data=row[3]) for row in rows]


def sortable(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def append(db: Connection, change: Append) -> None:
    session, version, lease, is_lease_fresh = find_session(db, change.session_id)
    owners = [
        db.execute("SELECT max(session_id) FROM runs WHERE run_id = ?", (run.run_id,)).fetchone()[0]
        for run in change.runs
    ]
    check_append(change, version, lease, owners)

    if session is None:
        session = db.execute("INSERT INTO sessions (name) VALUES (?)", (change.session_id,)).lastrowid or 0
    if change.lease and not (change.lease_action is LeaseAction.KEEP and is_lease_fresh):
        _hold(db, session, None if change.lease_action is LeaseAction.RELEASE else change.lease)
    db.executemany(
        "INSERT INTO records VALUES (?, ?, ?, ?, ?)",
        [
            (n, r.id, r.kind, r.version, r.data)
            for n, r in enumerate(change.records, session * PLACES + version + 1)
        ],
    )
    for run in change.runs:
        db.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (run_id) DO UPDATE SET phase = excluded.phase, created_at = excluded.created_at, "
            "after_version = excluded.after_version, summary = excluded.summary",
            (
                run.run_id,
                run.session_id,
                run.phase,
                sortable(run.created_at),
                run.after_version,
                run.summary,
                run.owner,
            ),
        )
    for digest, data in change.blobs.items():
        db.execute("INSERT OR IGNORE INTO blobs (digest, data) VALUES (?, ?)", (digest, data))
        db.execute(
            "INSERT OR IGNORE INTO blob_uses SELECT ?, id FROM blobs WHERE digest = ?", (session, digest)
        )


def renew_lease(db: Connection, name: str, lease: Lease) -> None:
    session = find_session(db, name)
    check_lease(name, lease, LeaseAction.KEEP, session.lease)
    _hold(db, session.id, lease)


def save_checkpoint(db: Connection, name: str, checkpoint: Checkpoint) -> None:
    session = find_session(db, name)
    if session.id is not None and session.version >= checkpoint.journal_version:
        db.execute(
            "INSERT OR REPLACE INTO checkpoints VALUES (:id, :journal_version, :format_version, :data)",
            {**dict(checkpoint), "id": session.id},
        )


def _hold(db: Connection, session: int | None, lease: Lease | None) -> None:
    values = (
        (lease.holder, lease.epoch, lease.ttl_seconds, time.time() + lease.ttl_seconds)
        if lease
        else (None,) * 4
    )
    db.execute(
        "UPDATE sessions SET lease_holder = ?, lease_epoch = ?, lease_ttl = ?, lease_ends = ? WHERE id = ?",
        (*values, session),
    )
