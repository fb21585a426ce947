"""Deleting one conversation from a SQLite store, at one and ten times the size, while another goes on."""

import asyncio
import os
import sqlite3
import tempfile
import time
from contextlib import aclosing, closing
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from iris import AgentRunner
from iris.agents import AgentConfig
from iris.exceptions import IrisNotFoundError
from iris.ports import ModelReply
from iris.store import SQLiteStore
from iris_clock import SystemClock
from iris_domain.journal.maintenance import (
    JOURNAL_PREFIXES,
    ChangeProposed,
    ChangeSettled,
    Material,
    MaterialObserved,
    Observation,
)
from iris_domain.memory import Citation, MemoryItem
from iris_runtime.journal.writer import Writer

CONFIG = AgentConfig(name="a", model="openai/m", system="Answer.", session={"backend": "sqlite"})
AT_ONCE, TURNS = 50, 5


class Model:
    async def complete(self, request, on_delta=None):
        return ModelReply(text="Noted.")


def written():
    return int(Path("/proc/self/io").read_text().split()[3])


async def cost(runner, session_id):
    """Milliseconds, and kilobytes written."""
    began, before = time.perf_counter(), written()
    try:
        await runner.delete_session(session_id)
    except IrisNotFoundError:
        assert session_id == "unknown"
    return (time.perf_counter() - began) * 1e3, (written() - before) / 1e3


async def slowest_run_during(runner, work):
    working, slowest = asyncio.create_task(work), 0
    while not working.done():
        began = time.perf_counter()
        await runner.start("Meanwhile.")
        slowest = max(slowest, time.perf_counter() - began)
    await working
    return slowest * 1e3


async def warm_up(folder):
    """So that the first deletion doesn't count the imports."""
    path = folder / "other" / "a.yaml"
    path.parent.mkdir()
    async with AgentRunner.from_config(CONFIG, config_path=path, model_client=Model()) as runner:
        await runner.start("Hello.", session_id="s")
        await runner.delete_session("s")


async def record_maintenance(store, runs):
    """An observation and an item for each five runs."""
    writer, now = Writer(store, SystemClock(), f"{JOURNAL_PREFIXES[0]}a", 0), datetime.now(UTC)
    for number in range(runs // 5):
        material = [Material(run_id=f"run_{os.urandom(12).hex()}", created_at=now) for _ in range(5)]
        said = {"namespace": "a", "text": "A fact. " * 15}
        said["citations"] = [Citation(session_id=f"other{number}", run_id=material[0].run_id)]
        item = MemoryItem(item_id=f"i{number}", origin="person", change_id="c", at=now, **said)
        events = (
            MaterialObserved(
                material=material, observations=[Observation(observation_id=f"o{number}", **said)]
            ),
            ChangeProposed(observation_ids=[f"o{number}"], items=[item]),
            ChangeSettled(applied=True),
        )
        await writer.append([writer.stamped(one, n) for n, one in enumerate(events, writer.version + 1)])


async def measure(folder, conversations):
    async with AgentRunner.from_config(CONFIG, config_path=folder / "a.yaml", model_client=Model()) as runner:
        for first in range(0, conversations, AT_ONCE):
            for turn in range(TURNS):
                names = map(str, range(first, first + AT_ONCE))
                size = 200 * 3**turn // 2
                await asyncio.gather(*(runner.start(os.urandom(size).hex(), session_id=n) for n in names))
        size = (folder / ".iris/session.db").stat().st_size / 1e6
        await warm_up(folder)
        first = await cost(runner, "0")
        later = [await cost(runner, str(number)) for number in range(1, 8)]
        later, unknown = list(map(median, zip(*later, strict=True))), await cost(runner, "unknown")
        slowest = await slowest_run_during(runner, runner.delete_session("9"))
        with closing(sqlite3.connect(folder / ".iris/session.db")) as other:
            other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        unread = await cost(runner, "10")
        async with aclosing(SQLiteStore(folder / ".iris/session.db")) as store:
            await record_maintenance(store, conversations * TURNS)
        learning = await cost(runner, "11")
    print(f"{conversations:,} conversations, {size:.0f} MB")
    for name, (milliseconds, kilobytes) in {
        "the first": first,
        "a later one": later,
        "an unknown id": unknown,
        "after another program's checkpoint": unread,
        "with maintenance's record of every run": learning,
    }.items():
        print(f"  {name}: {milliseconds:.0f} ms, {kilobytes:,.0f} KB written")
    print(f"  the slowest run meanwhile: {slowest:.0f} ms")


if __name__ == "__main__":
    for count in (2000, 20_000):
        with tempfile.TemporaryDirectory() as name:
            asyncio.run(measure(Path(name), count))
