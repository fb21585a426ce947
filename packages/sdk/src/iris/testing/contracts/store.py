"""What every `Store` does."""

import asyncio
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

import pytest

from iris_domain.errors import IrisConflictError, IrisLeaseError, IrisVersionConflictError
from iris_domain.ports.store import Append, Checkpoint, Lease, LeaseAction, Record, RunQuery, RunRow, Store
from iris_domain.values import digest_of

_NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
_FIRST = Lease(holder="first", epoch=1, ttl_seconds=600)
_SECOND = Lease(holder="second", epoch=2, ttl_seconds=600)
_LAPSED = Lease(holder="first", epoch=1, ttl_seconds=0)


def _record(name: str) -> Record:
    return Record(id=name, kind="test", version=7, data=b"\x00\xff" + name.encode())


def _append(session_id: str, version: int, *names: str, **more: Any) -> Append:
    records = tuple(map(_record, names or (f"r{version}",)))
    return Append(session_id=session_id, expected_version=version, records=records, **more)


def _run(run_id: str, session_id: str = "s", phase: str = "active", hour: int = 0) -> RunRow:
    at = _NOON + timedelta(hours=hour)
    return RunRow(
        run_id=run_id, session_id=session_id, phase=phase, created_at=at, after_version=0, summary=b"{}"
    )


def _blobs(*contents: bytes) -> dict[str, bytes]:
    return {digest_of(data): data for data in contents}


class StoreContract:
    """Give it a `store` fixture that is empty. Needs pytest-asyncio."""

    pytestmark = pytest.mark.asyncio

    async def test_an_empty_store_has_nothing(self, store: Store) -> None:
        assert not await store.read("s")
        assert not await store.list_runs(RunQuery())
        found = [
            await ask("s") for ask in (store.find_run, store.get_blob, store.get_lease, store.load_checkpoint)
        ]
        assert found == [None] * 4

    async def test_reads_forward_from_a_version(self, store: Store) -> None:
        await store.append(_append("会话 'a'", 0, "a", "b"))
        await store.append(_append("other", 0, "x"))
        await store.append(_append("会话 'a'", 2, "c"))
        assert list(await store.read("会话 'a'")) == [_record("a"), _record("b"), _record("c")]
        assert list(await store.read("会话 'a'", after=1, limit=1)) == [_record("b")]
        assert not await store.read("会话 'a'", after=3)

    async def test_lists_conversations_in_pages_and_what_each_holds(self, store: Store) -> None:
        names = ["B", "a", "a\0", "a\1", "a b", "iris:own", "会话"]
        for name in reversed(names):
            await store.append(_append(name, 0, blobs=_blobs(b"shared", name.encode())))
        await store.append(_append("a", 1, "b", "c", blobs=_blobs(b"shared", b"")))
        assert list(await store.list_sessions()) == names
        assert list(await store.list_sessions(after="a\0", limit=2)) == names[3:5]
        assert [await store.get_version(name) for name in ("a", "a\0", "none")] == [3, 1, 0]
        assert sorted(await store.list_blobs("a")) == sorted(_blobs(b"shared", b"a", b""))
        assert not await store.list_blobs("none")

    async def test_a_refused_append_makes_no_conversation(self, store: Store) -> None:
        await store.append(_append("s", 0, runs=(_run("r"),)))
        for refused in (
            _append("t", 1),
            _append("t", 0, lease=_FIRST),
            _append("t", 0, runs=(_run("r", "t"),)),
        ):
            with pytest.raises(IrisConflictError):
                await store.append(refused)
        assert list(await store.list_sessions()) == ["s"]

    async def test_an_append_that_a_writer_repeats_is_a_conflict(self, store: Store) -> None:
        await store.append(_append("s", 0))
        with pytest.raises(IrisVersionConflictError):
            await store.append(_append("s", 0))

    @pytest.mark.parametrize("wrong_version", [0, 2])
    async def test_a_conflict_stores_no_part_of_the_append(self, store: Store, wrong_version: int) -> None:
        await store.append(_append("s", 0, "a"))
        whole = {
            "runs": (_run("r"),),
            "blobs": _blobs(b"x"),
            "lease": _FIRST,
            "lease_action": LeaseAction.TAKE,
        }
        with pytest.raises(IrisVersionConflictError):
            await store.append(_append("s", wrong_version, "b", **whole))
        assert list(await store.read("s")) == [_record("a")]
        assert [
            await store.find_run("r"),
            await store.get_blob(digest_of(b"x")),
            await store.get_lease("s"),
        ] == [None] * 3

    async def test_one_of_many_writers_wins_and_other_conversations_go_on(self, store: Store) -> None:
        appends = [_append(session, 0, f"w{n}") for n in range(20) for session in ("shared", f"own{n}")]
        outcomes = await asyncio.gather(*map(store.append, appends), return_exceptions=True)
        assert outcomes[1::2] == [None] * 20
        assert sum(isinstance(outcome, IrisVersionConflictError) for outcome in outcomes) == 19
        assert list(await store.read("shared")) == [_record(f"w{outcomes[::2].index(None)}")]

    async def test_a_run_id_is_unique_in_the_store(self, store: Store) -> None:
        await store.append(_append("s", 0, runs=(_run("r"),)))
        with pytest.raises(IrisConflictError):
            await store.append(_append("other", 0, runs=(_run("r", "other"),)))
        assert not await store.read("other")
        assert await store.find_run("r") == _run("r")

    async def test_a_query_for_an_owner_misses_none_of_their_runs(self, store: Store) -> None:
        theirs = _run("b").model_copy(update={"summary": '{"owner":"艾达"}'.encode()})
        await store.append(_append("s", 0, runs=(_run("a"), theirs)))
        assert theirs in await store.list_runs(RunQuery(owner="艾达"))

    async def test_lists_runs_newest_first_with_filters_and_pages(self, store: Store) -> None:
        await store.append(_append("s", 0, runs=(_run("a"),)))
        await store.append(_append("t", 0, runs=(_run("b", "t", hour=1),)))
        await store.append(_append("s", 1, runs=(_run("c", hour=2), _run("a", phase="terminal"))))

        async def ids(**query: Any) -> str:
            return "".join(run.run_id for run in await store.list_runs(RunQuery(**query)))

        in_beijing = (_NOON + timedelta(hours=1)).astimezone(timezone(timedelta(hours=8)))
        assert [await ids(), await ids(limit=2), await ids(before="b")] == ["cba", "cb", "a"]
        assert [await ids(session_id="s"), await ids(phase="terminal"), await ids(since=in_beijing)] == [
            "ca",
            "a",
            "cb",
        ]

    async def test_a_lease_is_not_taken_from_an_old_version(self, store: Store) -> None:
        await store.append(_append("s", 0, lease=_FIRST, lease_action=LeaseAction.TAKE))
        with pytest.raises(IrisVersionConflictError):
            await store.append(_append("s", 0, lease=_SECOND, lease_action=LeaseAction.TAKE))
        status = await store.get_lease("s")
        assert status and (status.lease, status.expired) == (_FIRST, False)

    @pytest.mark.parametrize("held", [_LAPSED, _FIRST])
    async def test_a_displaced_holder_writes_nothing(self, store: Store, held: Lease) -> None:
        await store.append(_append("s", 0, lease=held, lease_action=LeaseAction.TAKE))
        await store.append(_append("s", 1, lease=_SECOND, lease_action=LeaseAction.TAKE))
        for version in (1, 2):
            with pytest.raises(IrisLeaseError):
                await store.append(_append("s", version, lease=held))
        with pytest.raises(IrisLeaseError):
            await store.renew_lease("s", held)
        assert len(await store.read("s")) == 2

    async def test_an_expired_lease_still_serves_while_nobody_takes_it(self, store: Store) -> None:
        await store.append(_append("s", 0, lease=_LAPSED, lease_action=LeaseAction.TAKE))
        status = await store.get_lease("s")
        assert status and status.expired
        await store.renew_lease("s", _LAPSED)
        await store.append(_append("s", 1, lease=_LAPSED))
        assert len(await store.read("s")) == 2

    async def test_a_released_lease_is_gone(self, store: Store) -> None:
        await store.append(_append("s", 0, lease=_FIRST, lease_action=LeaseAction.TAKE))
        await store.append(_append("s", 1, lease=_FIRST, lease_action=LeaseAction.RELEASE))
        assert await store.get_lease("s") is None
        with pytest.raises(IrisLeaseError):
            await store.append(_append("s", 2, lease=_FIRST))

    async def test_an_append_without_a_lease_leaves_the_lease_alone(self, store: Store) -> None:
        await store.append(_append("s", 0, lease=_FIRST, lease_action=LeaseAction.TAKE))
        await store.append(_append("s", 1))
        await store.append(_append("s", 2, lease=_FIRST))
        assert len(await store.read("s")) == 3

    async def test_keeps_the_latest_checkpoint_that_the_journal_has_reached(self, store: Store) -> None:
        await store.append(_append("s", 0, "a", "b"))
        checkpoints = [Checkpoint(journal_version=n, format_version=1, data=bytes([n])) for n in (1, 2, 3)]
        for checkpoint in checkpoints:
            await store.save_checkpoint("s", checkpoint)
        assert await store.load_checkpoint("s") == checkpoints[1]

    async def test_deleting_spares_other_conversations_and_shared_blobs(self, store: Store) -> None:
        held = {"lease": _FIRST, "lease_action": LeaseAction.TAKE}
        await store.append(_append("s", 0, runs=(_run("r"),), blobs=_blobs(b"own", b"shared"), **held))
        await store.append(_append("t", 0, runs=(_run("q", "t"),), blobs=_blobs(b"shared")))
        await store.save_checkpoint("s", Checkpoint(journal_version=1, format_version=1, data=b""))
        await store.delete_session("s")
        assert not await store.read("s")
        assert [await store.get_lease("s"), await store.load_checkpoint("s")] == [None, None]
        assert [await store.get_blob(digest_of(data)) for data in (b"own", b"shared")] == [None, b"shared"]
        assert list(await store.list_runs(RunQuery())) == [_run("q", "t")]
        await store.append(_append("s", 0, "again"))
        assert list(await store.read("s")) == [_record("again")]
