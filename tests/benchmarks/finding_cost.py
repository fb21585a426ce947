"""Searching, listing and renaming among 10,000 conversations. Pass a URL for an empty PostgreSQL database."""

import asyncio
import random
import sys
import tempfile
import time
from datetime import UTC
from itertools import accumulate
from pathlib import Path
from statistics import median

from iris import AgentRunner
from iris.agents import AgentConfig
from iris.ports import ModelReply
from iris.store import PostgresStore, SQLiteStore
from iris_hosting.spending import usage_by_day

CONVERSATIONS = 10_000
RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(30_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def text(words):
    return " ".join(RANDOM.choices(WORDS, cum_weights=ZIPF, k=words))


class Model:
    async def complete(self, request, on_delta=None):
        return ModelReply(text=text(400))


async def report(name, work, times=7):
    waited, spent = [], []
    for _ in range(times):
        began, cpu = time.perf_counter(), time.process_time()
        await work()
        waited.append(time.perf_counter() - began)
        spent.append(time.process_time() - cpu)
    print(
        f"{name:<28}{median(waited) * 1e3:8.1f} ms, with {median(spent) * 1e3:8.1f} ms of this process's CPU"
    )


async def index_all(runner):
    while not (await runner.search_sessions("nothing")).is_complete:
        pass


async def main(folder):
    store = PostgresStore(sys.argv[1]) if sys.argv[1:] else SQLiteStore(folder / "session.db")
    config = AgentConfig(name="a", model="openai/m", system="Answer.")
    async with AgentRunner.from_config(
        config, config_path=folder / "a.yaml", model_client=Model(), store=store
    ) as runner:
        for first in range(0, CONVERSATIONS, 50):
            await asyncio.gather(*[runner.start(text(40), session_id=str(first + n)) for n in range(50)])
        await report("indexing all, once", lambda: index_all(runner), times=1)
        await report("a word that none has", lambda: runner.search_sessions("nothingatall"))
        await report("a word that all have", lambda: runner.search_sessions(WORDS[0]))
        await report("the newest 30", lambda: runner.list_sessions(limit=30))
        await report("renaming", lambda: runner.rename_session("7", "Seven"))
        await report("the cost of all, by day", lambda: usage_by_day(runner, 30, UTC))
    await store.aclose()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
