import asyncio
import logging
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from iris import store as stores
from iris.exceptions import IrisConfigError, IrisConflictError, IrisStoreError
from iris.ports import Append, Lease, LeaseAction, Record, RunRow
from iris_domain.memory import MemoryItem
from iris_domain.values import digest_of
from support.command_line import environment
from support.postgres import execute, fresh_database, restart_server

pytestmark = pytest.mark.postgres

HELD = {"lease": Lease(holder="h", epoch=1, ttl_seconds=600), "lease_action": LeaseAction.TAKE}
NOW = datetime.now(UTC)


def one_record(session_id="s", version=0, blobs=(), **more):
    record = Record(id=f"{session_id}{version}", kind="test", version=1, data=b"{}")
    blobs = {digest_of(data): data for data in blobs}
    return Append(session_id=session_id, expected_version=version, records=(record,), blobs=blobs, **more)


def item(item_id, namespace="a", **more):
    fields = {"text": "text", "origin": "person", "change_id": "c", "at": NOW} | more
    return MemoryItem(item_id=item_id, namespace=namespace, **fields)


def at_port(url, port):
    return url.replace(f":{urlsplit(url).port}/", f":{port}/")


@pytest.fixture
def url():
    with fresh_database() as url:
        yield url


@pytest.fixture
async def connect(url):
    def connect(to=url, kind="PostgresStore", **options):
        closing.push_async_callback((store := getattr(stores, kind)(to, **options)).aclose)
        return store

    async with AsyncExitStack() as closing:
        yield connect


class Network:
    """Stands between a store and the server, and can lose what passes."""

    def __init__(self, port):
        self.port, self.loses_an_answer, self.is_down, self.links = port, False, False, set()
        self.is_frozen = False

    def cut(self):
        for writer in self.links:
            writer.close()

    async def serve(self, *client):
        server = await asyncio.open_connection("127.0.0.1", self.port)
        self.links |= {client[1], server[1]}
        await asyncio.gather(self.carry(client[0], server[1], False), self.carry(server[0], client[1], True))

    async def carry(self, reader, writer, is_answer):
        with suppress(ConnectionError):
            while not self.is_down and (data := await reader.read(65536)):
                if self.is_frozen:
                    continue
                if is_answer and self.loses_an_answer:
                    self.loses_an_answer = False
                    break
                writer.write(data)
        writer.close()


@asynccontextmanager
async def network_to(url):
    network = Network(urlsplit(url).port)
    async with await asyncio.start_server(network.serve, "127.0.0.1", 0) as server:
        yield network, at_port(url, server.sockets[0].getsockname()[1])
        network.cut()


async def test_many_may_start_on_an_empty_database_at_once(connect):
    await asyncio.gather(*(connect().append(one_record(f"s{n}")) for n in range(8)))
    assert len(await connect().list_sessions()) == 8


async def test_an_older_schema_is_upgraded_in_place_and_a_newer_one_is_refused(connect, url, monkeypatch):
    from iris_postgres import schema

    await connect().append(one_record())
    with monkeypatch.context() as later:
        later.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, "CREATE TABLE iris.more (a int)"))
        assert [len(await connect().read("s")) for _ in range(2)] == [1, 1]
    with pytest.raises(IrisStoreError, match="newer Iris"):
        await connect().append(one_record(version=1))
    assert execute(url, "SELECT version, (SELECT count(*) FROM iris.records) FROM iris.iris_schema") == [
        (len(schema.MIGRATIONS) + 1, 1)
    ]


async def test_another_programs_schema_is_left_alone_and_an_empty_one_is_used(connect, url):
    execute(url, "CREATE SCHEMA iris; CREATE TABLE iris.flowers (petals int)")
    with pytest.raises(IrisStoreError, match="another program's"):
        await connect().read("s")
    assert execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'iris'") == [("flowers",)]
    execute(url, "DROP TABLE iris.flowers")
    await connect().append(one_record())


async def test_a_database_that_cannot_hold_chinese_is_refused(connect):
    with (
        fresh_database("ENCODING LATIN1 LOCALE 'C' TEMPLATE template0") as url,
        pytest.raises(IrisStoreError, match="UTF8"),
    ):
        await connect(url).read("s")


_REFUSE_LAZY_COMMITS = "ALTER TABLE iris.records ADD CHECK (current_setting('synchronous_commit') = 'on')"


async def test_commits_are_durable_and_races_are_conflicts_whatever_the_defaults(connect, url):
    for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
        execute(url, f"ALTER DATABASE {urlsplit(url).path[1:]} SET {setting}")
    await (store := connect()).list_sessions()
    execute(url, _REFUSE_LAZY_COMMITS)
    for version in range(5):
        racing = (store.append(one_record(version=version)) for _ in range(10))
        outcomes = await asyncio.gather(*racing, return_exceptions=True)
        assert sum(isinstance(outcome, IrisConflictError) for outcome in outcomes) == 9


async def test_a_lease_lapses_by_the_databases_clock_and_a_renewal_revives_it(connect, url):
    await (store := connect()).append(one_record(**HELD))
    execute(url, "UPDATE iris.sessions SET lease_ends = lease_ends - interval '601 s'")
    assert (await store.get_lease("s")).expired
    await store.renew_lease("s", HELD["lease"])
    assert not (await store.get_lease("s")).expired


async def test_reads_and_writes_go_on_through_a_crash_of_the_server(connect):
    writer, reader, version = connect(), connect(), 0
    await asyncio.gather(*(reader.read("s") for _ in range(20)), writer.read("s"))
    restarting = asyncio.create_task(asyncio.to_thread(restart_server))
    while not restarting.done():
        await writer.append(one_record(version=version))
        version += 1
    await restarting
    for records in await asyncio.gather(*(reader.read("s") for _ in range(20))):
        assert [record.id for record in records] == [f"s{n}" for n in range(version)]


async def test_a_write_whose_answer_is_lost_is_stored_once_and_is_no_conflict(connect, url):
    async with network_to(url) as (network, through):
        store, memory = connect(through), connect(through, "PostgresMemoryStore")
        await store.append(one_record(**HELD))
        await memory.write([item("x")])
        network.loses_an_answer = True
        await store.append(one_record(version=1, **HELD | {"lease_action": LeaseAction.RELEASE}))
        assert not network.loses_an_answer and await store.get_version("s") == 2
        network.loses_an_answer = True
        written = await memory.write([item("y"), item("x", revision=2)])
        assert not network.loses_an_answer and written == await memory.list_changes("a", after=1)


async def test_a_database_that_stays_away_is_an_error_and_the_store_works_when_it_is_back(connect, url):
    async with network_to(url) as (network, through):
        await (store := connect(through, wait_seconds=0.2)).append(one_record())
        network.is_down = True
        network.cut()
        with pytest.raises(IrisStoreError, match=r"tried for 0\.2 s"):
            await store.append(one_record(version=1))
        network.is_down = False
        await store.append(one_record(version=1))


async def test_a_writer_that_is_frozen_at_any_instant_holds_nobody_up(connect, url):
    script = """
import asyncio, os, itertools
from iris.ports import Append, Record
from iris.store import PostgresStore
async def write(store=PostgresStore(os.environ["URL"])):
    for version in itertools.count():
        records = (Record(id="r", kind="test", version=1, data=b""),)
        await store.append(Append(session_id="s", expected_version=version, records=records))
asyncio.run(write())"""
    store, version = connect(), 0
    with subprocess.Popen([sys.executable, "-c", script], env=environment(URL=url)) as writer:
        try:
            for _ in range(15):
                before = version
                while (version := await store.get_version("s")) == before:
                    assert writer.poll() is None
                writer.send_signal(signal.SIGSTOP)
                execute(url, "SET lock_timeout = '30s'; SELECT FROM iris.sessions FOR UPDATE")
                writer.send_signal(signal.SIGCONT)
        finally:
            writer.kill()


async def test_first_uses_of_a_shared_blob_do_not_wait_for_each_other_and_a_deletion_waits(connect, url):
    import psycopg

    await (store := connect()).append(one_record("first", blobs=[b"shared"]))
    with psycopg.connect(url) as unfinished:
        unfinished.execute(
            "SELECT iris.append('slow', 0, false, NULL, NULL, NULL, NULL, '{a}', '{k}', '{1}', '{d}', "
            "NULL, NULL, NULL, NULL, NULL, NULL, %s, '{shared}')",
            [[digest_of(b"shared")]],
        )
        await store.append(one_record("quick", blobs=[b"shared"]))
        deleting = asyncio.gather(store.delete_session("first"), store.delete_session("quick"))
        while not deleting.done() and not execute(url, "SELECT 1 FROM pg_locks WHERE NOT granted"):
            await asyncio.sleep(0.01)
    await deleting
    assert await store.get_blob(digest_of(b"shared")) == b"shared"


async def test_conversations_that_come_and_go_lose_no_blob_and_leave_none(connect, url):
    async def come_and_go(name, blobs):
        for _ in range(25):
            await store.append(one_record(name, blobs=blobs))
            assert [await store.get_blob(digest_of(data)) for data in blobs] == blobs
            await store.delete_session(name)

    store, blobs = connect(), [b"a", b"b", b"c"]
    await asyncio.gather(*(come_and_go(f"s{n}", blobs[:: (-1) ** n]) for n in range(4)))
    assert execute(url, "SELECT (SELECT count(*) FROM iris.blobs), count(*) FROM iris.blob_uses") == [(0, 0)]


async def test_of_many_who_race_for_a_run_id_or_a_revision_one_wins(connect):
    def run_in(name):
        row = RunRow(run_id="r", session_id=name, phase="a", created_at=NOW, after_version=0, summary=b"")
        return store.append(one_record(name, runs=(row,)))

    store, memory = connect(), connect(kind="PostgresMemoryStore")
    for racing in (
        [run_in(f"s{n}") for n in range(10)],
        [memory.write([item(f"own{n}", "ab"[n % 2]), item("x", "ba"[n % 2])]) for n in range(10)],
    ):
        outcomes = await asyncio.gather(*racing, return_exceptions=True)
        assert sum(isinstance(outcome, IrisConflictError) for outcome in outcomes) == 9
    assert len(await store.list_sessions()) == len(await memory.latest("a", 9)) == 1


def test_a_store_serves_one_event_loop_after_another(url):
    store = stores.PostgresStore(url)
    for version in range(2):
        with asyncio.Runner() as loop:
            loop.run(store.append(one_record(version=version)))
            loop.run(store.aclose())
    assert execute(url, "SELECT version FROM iris.sessions") == [(2,)]


def everything_about(error):
    chain = [error]
    while cause := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(cause)
    return "".join(line for link in chain for line in (repr(link), *traceback.format_exception(link)))


async def test_a_database_that_cannot_be_used_is_a_clear_error_with_no_password(connect, url, caplog):
    caplog.set_level(logging.DEBUG, "psycopg")
    password, wrong = urlsplit(url).password, "wrong" + "password"
    with socket.socket() as nobody_listens:
        nobody_listens.bind(("127.0.0.1", 0))
        for broken, cause in {
            at_port(url, nobody_listens.getsockname()[1]): "Connection refused",
            url.replace(password, wrong): "password authentication failed",
            f"{url}_missing": "does not exist",
        }.items():
            with pytest.raises(
                IrisStoreError, match=rf"127\.0\.0\.1:\d+/test_\w+ can't be used: .*{cause}"
            ) as caught:
                await (store := connect(broken)).read("s")
            shown = everything_about(caught.value) + caplog.text + repr((store, vars(store), store.info))
            assert password not in shown and wrong not in shown


@pytest.mark.parametrize(
    "malformed",
    [
        "",
        "mysql://me:{}@127.0.0.1/db",
        "postgresql://me:a@{}@127.0.0.1/db",
        "postgresql://me:1/{}@127.0.0.1/db",
        "postgresql://me:{}%zz@127.0.0.1/db",
        "postgresql://me:{}%ff@127.0.0.1/db",
        "postgresql://me:{}/db",
        "postgresql://127.0.0.1?password=a@{}",
        "host=127.0.0.1 password=a {}",
        "host=127.0.0.1 dbname= password={}",
    ],
)
def test_a_malformed_url_is_refused_at_once_and_not_quoted(malformed):
    pytest.importorskip("psycopg")
    password = "open" + "sesame"
    with pytest.raises(IrisConfigError, match="must look like") as caught:
        stores.PostgresStore(malformed.format(password))
    assert password not in everything_about(caught.value)


def test_a_source_id_is_of_the_place_and_not_of_who_connects():
    pytest.importorskip("psycopg")
    ways = ["postgres://a:b@127.0.0.1/db", "host=127.0.0.1 port=5432 dbname=db", "postgres://127.0.0.1/other"]
    first, second, other = (stores.PostgresStore(way).info for way in ways)
    assert first == second and first.source_id != other.source_id and first.path == "127.0.0.1:5432/db"


async def test_a_server_that_is_frozen_is_an_error_for_all_who_wait_and_can_be_used_again(connect, url):
    async with network_to(url) as (network, address), asyncio.timeout(60):
        await (store := connect(f"{address}?connect_timeout=2", wait_seconds=1, max_connections=2)).append(
            one_record()
        )
        network.is_frozen = True
        errors = await asyncio.gather(*(store.read("s") for _ in range(5)), return_exceptions=True)
        assert all(isinstance(error, IrisStoreError) for error in errors)
        assert any("does not answer" in str(error) for error in errors)
        await store.aclose()
        network.is_frozen, records = False, None
        while records is None:
            await asyncio.sleep(0.1)
            with suppress(IrisStoreError):
                records = await store.read("s")
        assert len(records) == 1


async def test_a_slow_statement_of_a_server_that_answers_is_waited_for(connect, url):
    import psycopg

    await (store := connect(wait_seconds=0.4)).append(one_record())
    with psycopg.connect(url) as other:
        other.execute("LOCK iris.records")
        reading = asyncio.ensure_future(store.read("s"))
        await asyncio.sleep(1)
    assert len(await reading) == 1


async def test_windows_default_event_loop_gets_an_error_that_says_what_to_do(connect, monkeypatch):
    store = connect()
    # These two are what psycopg looks at.
    with monkeypatch.context() as windows, pytest.raises(IrisStoreError, match=r"SelectorEventLoop.*WSL"):
        windows.setattr(sys, "platform", "win32")
        windows.setattr(asyncio, "ProactorEventLoop", type(asyncio.get_running_loop()), raising=False)
        await store.read("s")
