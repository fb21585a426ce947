"""Each folder of `stored/` was written by a release, through `samples.py`."""

import gzip
import json
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from iris import init_config
from iris.harness import Approve
from iris_domain.config.origins import leaves
from iris_domain.journal.base import EVENT_TYPES
from iris_domain.journal.codec import UPGRADES, decode
from iris_runtime.journal.opening import open_conversation
from iris_sqlite import memory, schema
from promises.samples import open_agent, read_everything
from support.agents import answer
from support.learning import Learner
from support.postgres import execute, fresh_database

SAMPLES = sorted((Path(__file__).parent / "stored").iterdir(), key=lambda folder: int(folder.name))


def unpacked(sample, name):
    return gzip.decompress((sample / f"{name}.gz").read_bytes())


def unpack_sqlite(sample, home):
    (home / ".iris" / "memory").mkdir(parents=True)
    paths = [home / ".iris" / "session.db", home / ".iris" / "memory" / "memory.db"]
    for path in paths:
        path.write_bytes(unpacked(sample, path.name))
    return paths


@pytest.fixture(params=SAMPLES, ids=lambda folder: folder.name)
def sample(request):
    return request.param


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def backend(request, sample, tmp_path):
    if request.param == "sqlite":
        unpack_sqlite(sample, tmp_path)
        yield "sqlite"
        return
    with fresh_database() as url:
        execute(url, unpacked(sample, "postgres.sql"))
        init_config(database_url=url)
        yield "postgres"


async def test_it_opens_whole_and_its_runs_go_on(sample, backend, tmp_path):
    expected = dict(leaves(json.loads(unpacked(sample, "expected.json"))))
    async with open_agent(tmp_path, backend, Learner()) as runner:
        found, store = dict(leaves(await read_everything(runner))), runner.service.agent.store

        # A later release may say more, but nothing less.
        assert {key: found.get(key, "(lost)") for key in expected} == expected
        assert {value for key, value in found.items() if key.endswith(".verified")} == {True}
        for session_id in await store.list_sessions():
            for sequence, record in enumerate(await store.read(session_id), 1):
                assert decode(record, session_id, sequence).kind == record.kind
        assert (await open_conversation(store, "long")).summary.endswith("A summary.")

        assert (await answer(runner, await runner.get_result("waiting"), Approve())).text == "done"
        assert [result.run.run_id for result in await runner.advance("queue")] == ["paused", "queued"]
        assert (await runner.explain((await runner.start("More.", session_id="long")).run.run_id)).verified
        assert (await runner.memory.add("欧元 again")).revision == 1


async def test_what_was_learned_in_it_can_be_erased(sample, backend, tmp_path):
    async with open_agent(tmp_path, backend, Learner()) as runner:
        before = await observations_in(runner)
        for session_id in {cited.session_id for seen in before for cited in seen.citations}:
            await runner.delete_session(session_id)
        assert before and await observations_in(runner) == []


async def observations_in(runner):
    """The sample was made in another folder, so its journals are another agent's."""
    store = runner.service.agent.store
    journals = [name for name in await store.list_sessions() if name.startswith("iris:memory:")]
    events = [decode(record, name, 1) for name in journals for record in await store.read(name)]
    return [seen for event in events for seen in getattr(event, "observations", ())]


def test_the_latest_sample_has_every_format_that_is_written_today(tmp_path):
    journal, items = unpack_sqlite(SAMPLES[-1], tmp_path)
    with closing(sqlite3.connect(journal)) as ours, closing(sqlite3.connect(items)) as memorys:
        versions = [db.execute("PRAGMA user_version").fetchone()[0] for db in (ours, memorys)]
        records = set(ours.execute("SELECT kind, version FROM records"))
    import_module("iris_domain.journal.maintenance")
    kinds = [kind for kind, event in EVENT_TYPES.items() if event.__module__.startswith("iris_domain.")]

    assert records == {(kind, 1 + len(UPGRADES.get(kind, ()))) for kind in kinds}
    assert versions == [len(schema.MIGRATIONS), len(memory.MIGRATIONS)]


@pytest.mark.postgres
def test_the_latest_sample_has_todays_postgres_schema():
    with fresh_database() as url:
        from iris_postgres.schema import MIGRATIONS

        execute(url, unpacked(SAMPLES[-1], "postgres.sql"))
        assert execute(url, "SELECT version FROM iris.iris_schema") == [(len(MIGRATIONS),)]


@pytest.mark.parametrize("sample", SAMPLES[1:], ids=lambda folder: folder.name)
async def test_what_rewind_recorded_can_still_be_put_back(agents, sample):
    unpack_sqlite(sample, agents.folder)
    (record := Path(f"{agents.database}.rewind", "history.db")).parent.mkdir()
    record.write_bytes(unpacked(sample, record.name))
    # The sample was made in another folder.
    with closing(sqlite3.connect(record)) as db, db:
        for table in ("workspaces", "entries", "recordings"):
            db.execute(f"UPDATE {table} SET workspace = ?", (b"workspace",))
    agents.declare(name="aide", session={"backend": "sqlite", "rewind": True})
    await agents.runner().redo("undone")
    assert (agents.workspace / "note.txt").read_text() == "A note."
