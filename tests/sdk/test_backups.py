"""`back_up`, and reading a store that can't be written."""

import asyncio
import gzip
import json
import os
import subprocess
from contextlib import aclosing
from pathlib import Path

import pytest

from iris import IrisConfigError, tool
from iris.exceptions import IrisInputError
from iris.harness import Approve, RunReader
from iris.store import SQLiteMemoryStore, SQLiteStore
from iris.testing import ScriptedModel, call
from support.agents import answer
from support.command_line import IRIS, environment, iris
from support.stores import WrappedStore


@tool(approval=True)
def pay():
    return "Paid."


async def test_a_backup_under_load_has_all_that_was_committed_before_it(agents):
    agents.declare(memory={"enabled": True})
    runner = agents.runner(model_client=ScriptedModel(call("pay"), *["Done."] * 41), tools=[pay])
    item = await runner.memory.add("We use euros.")
    await answer(runner, await runner.start("Pay.", run_id="paid"), Approve())
    others = (runner.start("Go.") for _ in range(40))
    files, *_ = await asyncio.gather(runner.back_up(agents.folder / "备份" / "one"), *others)
    assert [(file.name, file.stat().st_mode & 0o77) for file in files] == [
        ("session.db", 0),
        ("memory.db", 0),
    ]
    async with aclosing(SQLiteStore(files[0])) as store, aclosing(SQLiteMemoryStore(files[1])) as memory:
        reader = RunReader(store)
        assert (await reader.get_result("paid")).text == "Done." and await memory.history(item.item_id) == [
            item
        ]
        assert all([(await reader.explain(run.run_id)).verified for run in await reader.list_runs()])
    with pytest.raises(IrisInputError, match="exists"):
        await runner.back_up(files[0].parent)


async def test_a_backup_that_cannot_be_made_leaves_nothing(agents):
    class Foreign(WrappedStore):
        def __getattr__(self, name):
            return self.inner.info if name == "info" else object.__getattribute__(self, name)

    backups = agents.folder / "backups"
    done = iris("backup", agents.declare(), backups / "one")
    assert (done.returncode, list(backups.iterdir())) == (2, []) and "Nothing is stored" in done.stderr
    with pytest.raises(IrisConfigError, match="own tools"):
        await agents.runner(store=Foreign(SQLiteStore(agents.database))).back_up(backups / "one")


def without_the_right_to_write(*arguments):
    """Root may write anywhere, unless it gives that up."""
    lowered = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*lowered, *IRIS, *map(str, arguments)]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def protect(folder):
    for path in (*folder.iterdir(), folder):
        path.chmod(0o500)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("is_in_use", [False, True])
@pytest.mark.slow
async def test_a_read_only_store_can_be_listed_explained_and_replayed(agents, is_in_use):
    await (runner := agents.runner("Hello.")).start("Go.", run_id="r")
    if not is_in_use:
        await runner.aclose()
    before = protect(folder := agents.database.parent)
    commands = [
        ("explain", agents.database, "r"),
        ("replay", agents.path, "r"),
        ("run", agents.path, "Again."),
    ]
    explained, replayed, refused = (without_the_right_to_write(*words) for words in commands)
    assert "Hello." in explained.stdout and replayed.returncode == 0 and "read-only" in refused.stderr
    assert protect(folder) == before
    folder.chmod(0o700)


def test_a_read_only_store_of_the_first_release_is_read_as_it_is(tmp_path):
    sample = Path(__file__).parents[1] / "promises/stored/1/session.db.gz"
    (tmp_path / "session.db").write_bytes(gzip.decompress(sample.read_bytes()))
    before = protect(tmp_path)
    listed = json.loads(without_the_right_to_write("runs", tmp_path / "session.db", "--json").stdout)
    assert "waiting" in [run["run_id"] for run in listed] and protect(tmp_path) == before
    (path := tmp_path.parent / f"{tmp_path.name}.yaml").write_text(
        f"{{name: a, model: ollama/m, system: s, session: {{backend: sqlite, path: {tmp_path}/session.db}}}}"
    )
    assert "read-only" in without_the_right_to_write("delete", path, listed[0]["session_id"], "--yes").stderr
    tmp_path.chmod(0o700)
