import asyncio
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import aclosing, closing, contextmanager

import pytest

from iris.exceptions import IrisStoreError
from iris.ports import Append, Record, RunQuery
from iris.store import SQLiteStore
from iris_sqlite import schema
from support.command_line import environment
from support.stores import SQLiteStoreWithAccess


def one_record(session_id="s", version=0, data=b"{}"):
    record = Record(id="a", kind="test", version=1, data=data)
    return Append(session_id=session_id, expected_version=version, records=(record,))


@pytest.fixture
async def path(tmp_path):
    """A database that holds one record."""
    async with aclosing(SQLiteStore(tmp_path / "session.db")) as store:
        await store.append(one_record())
    return tmp_path / "session.db"


@contextmanager
def locked_by_another_process(path):
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None);"
        "db.execute('BEGIN IMMEDIATE'); print(flush=True); sys.stdin.read()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        yield


async def test_a_second_process_waits_for_a_locked_database(path):
    async with aclosing(SQLiteStore(path)) as store:
        with locked_by_another_process(path):
            assert len(await store.read("s")) == 1
            writing = asyncio.create_task(store.append(one_record(version=1)))
            done, _ = await asyncio.wait([writing], timeout=0.3)
            assert not done
        await writing
        assert len(await store.read("s")) == 2
    assert [file.name for file in path.parent.glob("session*")] == ["session.db"]


async def test_a_lock_that_never_lifts_is_an_error_and_resets_nothing(path):
    async with aclosing(SQLiteStore(path, busy_timeout_seconds=0.1)) as store:
        with (
            locked_by_another_process(path),
            pytest.raises(IrisStoreError, match="locked by another process"),
        ):
            await store.append(one_record(version=1))
        await store.append(one_record(version=1))
        assert len(await store.read("s")) == 2


def test_processes_can_create_the_database_at_once(tmp_path):
    script = (
        "import asyncio, sys\n"
        "from iris.ports import Append, Record\n"
        "from iris.store import SQLiteStore\n"
        "record = Record(id='a', kind='test', version=1, data=b'')\n"
        "print(flush=True); sys.stdin.read()\n"
        "append = Append(session_id=sys.argv[2], expected_version=0, records=[record])\n"
        "asyncio.run(SQLiteStore(sys.argv[1]).append(append))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": environment()}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path / "db", str(n)], **pipes) for n in range(5)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
        writer.stdout.close()
    assert [writer.wait() for writer in writers] == [0] * 5
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        assert db.execute("SELECT count(*) FROM records").fetchone() == (5,)


def make_newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def make_foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE invoices (total)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (make_newer, "newer Iris"),
        (make_foreign, "another program's database"),
        (lambda path: path.write_text("Dear diary, " * 100), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
    ],
)
async def test_a_file_that_cannot_be_trusted_is_refused_and_left_untouched(path, spoil, cause):
    spoil(path)
    before = path.read_bytes()
    async with aclosing(SQLiteStore(path)) as store:
        with pytest.raises(IrisStoreError, match=cause):
            await store.append(one_record("new"))
    assert path.read_bytes() == before


async def test_an_older_schema_migrates_in_place(path, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("CREATE TABLE later (value)",)))
    async with aclosing(SQLiteStore(path)) as store:
        assert len(await store.read("s")) == 1
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(schema.MIGRATIONS),)
        assert db.execute("SELECT * FROM later").fetchall() == []


async def test_reading_creates_nothing(tmp_path):
    async with aclosing(SQLiteStore(tmp_path / "new" / "session.db")) as store:
        assert not await store.list_runs(RunQuery())
    assert not list(tmp_path.iterdir())


async def test_the_file_is_private_and_fully_synchronous(path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    async with aclosing(SQLiteStoreWithAccess(path)) as store:
        sql = "SELECT * FROM pragma_journal_mode, pragma_synchronous"
        assert await store.on_connection(lambda db: db.execute(sql).fetchone()) == ("wal", 2)


@pytest.mark.parametrize("count", [1, 50])
async def test_concurrent_appends_share_commits_whichever_store_makes_them(path, count):
    statements, stores = [], [SQLiteStoreWithAccess(path) for _ in range(count)]
    await stores[0].on_connection(lambda db: db.set_trace_callback(statements.append))
    with locked_by_another_process(path):
        appends = [asyncio.create_task(stores[n % count].append(one_record(f"s{n}"))) for n in range(50)]
        await asyncio.sleep(0)
    await asyncio.gather(*appends)
    commits = statements.count("COMMIT")
    await asyncio.gather(*(store.aclose() for store in stores))
    assert sum(statement.startswith("INSERT INTO records") for statement in statements) == 50
    assert 1 <= commits <= 2
    assert [file.name for file in path.parent.glob("session*")] == ["session.db"]


async def test_closing_a_store_finishes_its_appends_and_leaves_others_working(path):
    async with aclosing(SQLiteStore(path)) as other:
        await other.read("s")
        async with aclosing(SQLiteStore(path)) as store:
            appending = asyncio.create_task(store.append(one_record(version=1)))
            await asyncio.sleep(0)
        assert appending.done()
        await other.append(one_record(version=2))
        assert len(await other.read("s")) == 3


async def test_a_new_store_refuses_a_file_that_was_migrated_while_another_had_it_open(path):
    async with aclosing(SQLiteStore(path)) as earlier, aclosing(SQLiteStore(path)) as store:
        await earlier.read("s")
        make_newer(path)
        with pytest.raises(IrisStoreError, match="newer Iris"):
            await store.append(one_record(version=1))


async def test_deleted_text_is_in_none_of_the_files(path):
    async with aclosing(SQLiteStore(path)) as store:
        await store.append(one_record("private", data=b"very private words " * 1000))
        await store.delete_session("private")
        assert not any(b"private" in file.read_bytes() for file in path.parent.iterdir())


async def test_a_folder_in_the_way_is_a_clear_error(tmp_path):
    async with aclosing(SQLiteStore(tmp_path)) as store:
        with pytest.raises(IrisStoreError, match="can't be used"):
            await store.append(one_record())


def test_the_source_id_comes_from_the_location(tmp_path):
    ids = [SQLiteStore(path).info.source_id for path in (tmp_path / "a", tmp_path / "x/../a", tmp_path / "b")]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("other_store_closes", [False, True])
async def test_code_that_merely_opens_the_stores_files_loses_no_commit(path, other_store_closes):
    """It makes this process lose its POSIX locks, after which another would delete the log as unused."""
    count = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "print(*db.execute(sys.argv[2]).fetchone()); db.close()"
    )
    command = [sys.executable, "-c", count, path, "SELECT count(*) FROM records"]
    async with aclosing(SQLiteStore(path)) as store:
        await store.append(one_record(version=1))
        if other_store_closes:
            async with aclosing(SQLiteStore(path)) as other:
                await other.read("s")
        for file in path.parent.iterdir():
            file.read_bytes()
        assert subprocess.check_output(command) == b"2\n"
        await store.append(one_record(version=2))
        assert subprocess.check_output(command) == b"3\n"
    assert [file.name for file in path.parent.glob("session*")] == ["session.db"]


async def test_a_store_whose_files_were_removed_does_not_pretend_to_commit(path):
    async with aclosing(SQLiteStore(path)) as store:
        await store.read("s")
        shutil.rmtree(path.parent)
        with pytest.raises(IrisStoreError, match="removed or replaced"):
            await store.append(one_record(version=1))
        async with aclosing(SQLiteStore(path)) as new:
            await new.append(one_record("again"))
            assert await new.list_sessions() == ["again"]


def test_a_store_that_was_open_before_a_fork_is_an_error_and_not_a_hang(path):
    script = (
        "import asyncio, os, sys\n"
        "from iris.store import SQLiteStore\n"
        "store = SQLiteStore(sys.argv[1]); asyncio.run(store.read('s'))\n"
        "os.wait() if os.fork() else asyncio.run(asyncio.wait_for(store.read('s'), 30))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], env=environment(), capture_output=True)
    assert b"before this process was forked" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
async def test_a_disk_with_no_room_at_all_is_named(path):
    program = (
        "import asyncio, resource, sys; from iris.store import SQLiteStore;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "asyncio.run(SQLiteStore(sys.argv[1]).read('s'))"
    )
    command = [sys.executable, "-B", "-c", program, path]
    done = await asyncio.to_thread(subprocess.run, command, env=environment(), capture_output=True, text=True)
    assert "the disk has no room" in done.stderr
