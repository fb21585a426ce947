"""Deletion on SQLite: thorough, cheap, and safe beside other writers."""

import asyncio
import random
import re
import sqlite3
import sys
from contextlib import aclosing, closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from iris.exceptions import IrisStoreError
from iris.ports import Append, Record
from iris.store import SQLiteMemoryStore, SQLiteStore
from iris_disk.sqlite_gaps import Gaps
from iris_domain.memory import MemoryItem
from iris_domain.values import digest_of
from iris_sqlite.checkpoints import fold_the_log_in
from support.command_line import environment
from support.stores import SQLiteStoreWithAccess

SIZES = (10, 30, 60, 150, 300, 600)
WRITER = """
import asyncio, random, sys, threading
from iris.ports import Append, Record
from iris.store import SQLiteStore
async def main():
    store, chance, versions = SQLiteStore(sys.argv[1]), random.Random(2), {}
    (waiting := threading.Thread(target=sys.stdin.read)).start()
    while waiting.is_alive():
        name = f"s{chance.randrange(20) * 2 + 1}"
        record = Record(id="a", kind="k", version=1, data=b"written-" * chance.choice((9, 90, 400)))
        version = versions.get(name) or await store.get_version(name)
        await store.append(Append(session_id=name, expected_version=version, records=(record,)))
        versions[name] = version + 1
        print(name, flush=True)
    await store.aclose()
asyncio.run(main())
"""


async def add(store, name, *contents, blobs=()):
    records = tuple(Record(id="a", kind="k", version=1, data=data) for data in contents)
    version, blobs = await store.get_version(name), {digest_of(blob): blob for blob in blobs}
    await store.append(Append(session_id=name, expected_version=version, records=records, blobs=blobs))


async def grow(store):
    """Forty conversations side by side, which makes SQLite move rows between pages."""
    chance = random.Random(1)
    for _ in range(20):
        await asyncio.gather(
            *(add(store, f"s{n}", b"mark%03d-" % n * chance.choice(SIZES)) for n in range(40))
        )


@pytest.fixture
async def store(tmp_path):
    async with aclosing(SQLiteStoreWithAccess(tmp_path / "db")) as store:
        await grow(store)
        yield store


def marks_in(folder):
    found = re.findall(rb"mark(\d{3})-", b"".join(file.read_bytes() for file in folder.glob("db*")))
    return set(map(int, found))


async def start_writer(path):
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    return await asyncio.create_subprocess_exec(
        sys.executable, "-c", WRITER, path, env=environment(), **pipes
    )


def check_integrity(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_the_old_places_of_rows_that_sqlite_moved_are_cleared_too(store, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("iris_sqlite.stale_pages.clear_some", lambda db, file: True)
        for number in range(0, 38, 2):
            await store.delete_session(f"s{number}")
    assert marks_in(tmp_path) & set(range(0, 38, 2)), "secure_delete has become enough"
    monkeypatch.setattr("iris_sqlite.stale_pages._PAGES_AT_ONCE", 5)
    await store.delete_session("s38")
    assert marks_in(tmp_path) == set(range(1, 40, 2))
    check_integrity(tmp_path / "db")


async def test_another_process_that_writes_meanwhile_loses_nothing_and_brings_nothing_back(store, tmp_path):
    writer = await start_writer(tmp_path / "db")
    first = await writer.stdout.readline()
    await asyncio.gather(*(store.delete_session(f"s{number}") for number in range(0, 20, 2)))
    for number in range(20, 40, 2):
        await store.delete_session(f"s{number}")
    written = (first + (await writer.communicate(b" "))[0]).decode().split()
    assert writer.returncode == 0 and marks_in(tmp_path) == set(range(1, 40, 2))
    for name in await store.list_sessions():
        assert len(await store.read(name)) == 20 + written.count(name)
    check_integrity(tmp_path / "db")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_it_writes_what_it_deletes_and_nothing_for_an_unknown_id(store, tmp_path):
    async def written_by(name):
        before = int(Path("/proc/self/io").read_text().split()[3])
        await store.delete_session(name)
        return int(Path("/proc/self/io").read_text().split()[3]) - before

    await add(store, "large", *[bytes(100_000)] * 100)
    await store.delete_session("s0")
    assert await written_by("unknown") < 100 and await written_by("s1") < 500_000


@pytest.fixture
def whole_reads(monkeypatch):
    reads, find = [], Gaps.find
    monkeypatch.setattr(Gaps, "find", lambda self: reads.append(self) or find(self))
    return reads


def stale_and_listed(path):
    """Of a store that nobody has open."""
    with closing(sqlite3.connect(path)) as db:
        listed = {page for (page,) in db.execute("SELECT page FROM stale_pages")}
        own = {page for (page,) in db.execute("SELECT pageno FROM dbstat WHERE name = 'stale_pages'")}
    with path.open("rb") as file:
        return Gaps(file).find() - own, listed


async def test_stores_that_write_at_once_and_close_need_no_reading_of_the_whole_file(tmp_path, whole_reads):
    async def write(first):
        chance = random.Random(first)
        for _ in range(4):
            # With another timeout, it has a connection of its own, as another process has.
            async with aclosing(SQLiteStore(tmp_path / "db", busy_timeout_seconds=60 + first)) as store:
                for number in chance.choices(range(first, 30, 3), k=chance.randrange(20, 100)):
                    await add(store, f"s{number}", b"mark%03d-" % number * chance.choice(SIZES))

    await asyncio.gather(*map(write, range(3)))
    stale, listed = stale_and_listed(tmp_path / "db")
    assert set() < stale <= listed
    whole_reads.clear()
    for number in range(0, 30, 2):
        async with aclosing(SQLiteStore(tmp_path / "db")) as store:
            await store.delete_session(f"s{number}")
    assert not whole_reads and marks_in(tmp_path) == set(range(1, 30, 2))


@pytest.mark.parametrize("is_short_lived", [False, True])
async def test_writers_clear_stale_pages_before_many_gather(tmp_path, monkeypatch, is_short_lived):
    monkeypatch.setattr("iris_sqlite.checkpoints._STALE_PAGES", 5)
    chance, path = random.Random(1), tmp_path / "db"
    async with aclosing(SQLiteStore(path)) as store:
        for _ in range(150):
            names = (f"s{number}" for number in chance.sample(range(40), 10))
            await asyncio.gather(*(add(store, name, b"mark000-" * chance.choice(SIZES)) for name in names))
            if is_short_lived:
                await store.aclose()
        assert sum([await store.get_version(name) for name in await store.list_sessions()]) == 1500
    stale, listed = stale_and_listed(path)
    assert stale <= listed and len(listed) < 40
    check_integrity(path)


@pytest.mark.parametrize("header", [bytes(8), b"junkjunk"])
async def test_a_log_with_a_bad_header_counts_as_empty(store, tmp_path, header):
    await store.aclose()
    (tmp_path / "db-wal").write_bytes(header * 1000)
    await add(store, "s1", b"more")
    await store.delete_session("s0")
    assert await store.get_version("s1") == 21 and 0 not in marks_in(tmp_path)


async def killed_and_then_opened_by_another_program(store, path):
    writer = await start_writer(path)
    for _ in range(8):
        await writer.stdout.readline()
    writer.kill()
    await writer.communicate()
    check_integrity(path)


async def folded_in_by_another_program(store, path):
    await add(store, "s1", b"one")
    await add(store, "s1", b"two")
    await add(store, "s1", b"three")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


async def filled_by_another_program(store, path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("UPDATE records SET data = data || data")


async def filled_by_another_program_and_then_a_write_failed(store, path):
    def spill_and_fail(db):
        db.execute("PRAGMA cache_size = 1")
        db.execute("UPDATE records SET data = data || 'a'")
        raise sqlite3.OperationalError("disk I/O error")

    await filled_by_another_program(store, path)
    with pytest.raises(IrisStoreError):
        await store.on_connection(spill_and_fail, writes=True)


async def restored_from_a_backup(store, path):
    await store.back_up(copy := path.with_name("copy"))
    copy.replace(path)


async def written_before_pages_were_listed(store, path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("DROP TABLE stale_pages; DROP TABLE log_review; PRAGMA user_version = 3")


@pytest.mark.parametrize(
    "happening",
    [
        killed_and_then_opened_by_another_program,
        folded_in_by_another_program,
        filled_by_another_program,
        filled_by_another_program_and_then_a_write_failed,
        restored_from_a_backup,
        written_before_pages_were_listed,
    ],
)
async def test_the_whole_file_is_read_once_after_its_log_went_unread(store, tmp_path, whole_reads, happening):
    await store.aclose()
    await happening(store, tmp_path / "db")
    await store.delete_session("s0")
    assert len(whole_reads) == 1
    for number in range(2, 40, 2):
        await store.delete_session(f"s{number}")
    assert len(whole_reads) == 1 and marks_in(tmp_path) == set(range(1, 40, 2))
    await store.aclose()
    stale, listed = stale_and_listed(tmp_path / "db")
    assert stale <= listed


async def test_a_large_conversation_needs_little_free_space_and_its_own_is_used_again(store, tmp_path):
    async def fill():
        for number in range(50):
            await add(store, "large", b"mark999-" * 12_000, blobs=[b"mark999-%d" % number * 10_000])

    await fill()
    deleting, logs = asyncio.create_task(store.delete_session("large")), []
    while not deleting.done():
        await add(store, "s1", b"meanwhile")
        logs.append((tmp_path / "db-wal").stat().st_size)
    await deleting
    size = (tmp_path / "db").stat().st_size
    assert len(logs) > 5 and max(logs[:15]) < size / 5 and 999 not in marks_in(tmp_path)
    await fill()
    assert (tmp_path / "db").stat().st_size < size * 1.1


async def test_one_that_was_cut_short_is_out_of_sight_and_the_next_finishes_it(store, tmp_path):
    await add(store, "s39", b"own", blobs=[b"shared"])
    await store.eraser().remove_session("s39")
    assert len(await store.list_sessions()) == 39 and await store.read("s39") == []
    await add(store, "s39", b"begun again", blobs=[b"shared"])
    await store.delete_session("unknown")
    assert 39 not in marks_in(tmp_path) and [record.data for record in await store.read("s39")] == [
        b"begun again"
    ]
    assert await store.get_blob(digest_of(b"shared")) == b"shared"


async def test_a_reader_that_never_ends_is_an_error_and_deleting_again_finishes(store, tmp_path):
    async with aclosing(SQLiteStore(tmp_path / "db", busy_timeout_seconds=0.1)) as impatient:
        with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM records").fetchall()
            with pytest.raises(IrisStoreError, match="Delete it again"):
                await impatient.delete_session("s7")
        await impatient.delete_session("s7")
    assert 7 not in marks_in(tmp_path)


async def test_a_file_that_was_moved_away_is_not_taken_for_the_one_in_its_place(tmp_path):
    async with aclosing(SQLiteStore(path := tmp_path / "a" / "db")) as moved:
        await add(moved, "s", b"text")
        await moved.delete_session("s")
        path.parent.rename(tmp_path / "b")
        async with aclosing(SQLiteStore(path)) as new:
            await grow(new)
            for number in range(0, 40, 2):
                await new.delete_session(f"s{number}")
            assert marks_in(path.parent) == set(range(1, 40, 2))


async def test_the_log_stays_short_and_is_folded_in_only_under_the_write_lock(tmp_path, monkeypatch):
    """A commit beside a checkpoint can be lost, up to SQLite 3.51.2."""
    folds = []

    def watched(db):
        with (
            closing(sqlite3.connect(tmp_path / "db", timeout=0)) as other,
            pytest.raises(sqlite3.OperationalError),
        ):
            other.execute("BEGIN IMMEDIATE")
        folds.append(db)
        return fold_the_log_in(db)

    for module in ("checkpoints", "scrubbing"):
        monkeypatch.setattr(f"iris_sqlite.{module}.fold_the_log_in", watched)
    async with aclosing(SQLiteStoreWithAccess(tmp_path / "db")) as store:
        for _ in range(200):
            await add(store, "s", bytes(2000))
        assert (tmp_path / "db-wal").stat().st_size < 400_000
        assert await store.on_connection(lambda db: db.execute("PRAGMA wal_autocheckpoint").fetchone()) == (
            0,
        )
        await store.delete_session("s")
    assert len(folds) > 8


@pytest.mark.slow
async def test_memory_can_be_erased_from_more_than_a_thousand_times(tmp_path):
    class Unscrubbed(SQLiteMemoryStore):
        async def _scrub(self):
            pass

    fields = {"namespace": "a", "origin": "person", "change_id": "c", "at": datetime.now(UTC)}
    async with aclosing(Unscrubbed(tmp_path / "db")) as store:
        await store.write(
            [MemoryItem(item_id=str(n), text=f"word{n} and others", **fields) for n in range(1500)]
        )
        for number in range(1100):
            await store.erase("a", [str(number)])
        assert len(await store.search("others", ["a"], (), 1000)) == 400


@pytest.mark.parametrize(("page_size", "vacuum"), [(512, "FULL"), (4096, "FULL"), (65536, "NONE")])
def test_clearing_gaps_changes_no_row_of_any_kind_of_file(tmp_path, page_size, vacuum):
    chance, path = random.Random(page_size), tmp_path / "db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = {vacuum}; PRAGMA secure_delete = ON;"
            "CREATE TABLE t (id INTEGER PRIMARY KEY, key TEXT, data BLOB); CREATE INDEX by_key ON t (key)"
        )
        for number in chance.sample(range(1000), 1000):
            # Bytes that would pass for a page's header, wherever a page begins.
            data = bytes([13, 0, 0, 0, 1, 1, 0, 0]) * chance.choice(SIZES) + b"mark%03d-" % number
            db.execute("INSERT INTO t VALUES (?, ?, ?)", (number, f"mark{number:03}-" * 5, data))
        db.execute("DELETE FROM t WHERE id % 2")
        db.commit()
        rows = db.execute("SELECT * FROM t").fetchall()
    with path.open("r+b", buffering=0) as file:
        (gaps := Gaps(file)).clear(pages := gaps.find())
    assert pages and marks_in(tmp_path) == set(range(0, 1000, 2))
    check_integrity(path)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT * FROM t").fetchall() == rows
