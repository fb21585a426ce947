"""A search beside a bare FTS5 query on the same file, and a write with its copy as the memory grows."""

import asyncio
import random
import sqlite3
import tempfile
import time
from pathlib import Path
from statistics import median

from iris import AgentRunner
from iris.agents import AgentConfig
from iris_runtime.features.memory import MemoryFeature
from iris_sqlite.memory import match_expression

CONFIG = AgentConfig(name="a", model="openai/m", system="s", memory={"enabled": True})
BARE = "SELECT words FROM search WHERE search MATCH ? ORDER BY rank LIMIT 8"

chance = random.Random(0)
ENGLISH = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 9))) for _ in range(5000)]
CHINESE = ["".join(chr(0x4E00 + chance.randrange(2500)) for _ in range(2)) for _ in range(5000)]
# As in real text, a word's share falls with its rank.
SHARES = [1 / rank for rank in range(1, 5001)]


def sentence(words):
    vocabulary, gap = chance.choice([(ENGLISH, " "), (CHINESE, "")])
    return gap.join(chance.choices(vocabulary, SHARES, k=words))


async def timed(work):
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1e3


async def grown_to(folder, size):
    runner = AgentRunner.from_config(CONFIG, config_path=folder / "agent.yaml")
    memory = runner.service.agent.feature(MemoryFeature).service
    for start in range(0, size, 1000):
        texts = (f"{sentence(8)}. {sentence(6)}." for _ in range(1000))
        await memory.apply(
            [
                memory.new_item(str(start), n, namespace="project", origin="person", text=t)
                for n, t in enumerate(texts)
            ]
        )
    return runner


async def main(folder):
    async with (
        await grown_to(folder / "small", 3000) as small,
        await grown_to(folder / "large", 30_000) as large,
    ):
        writes = [
            [await timed(runner.memory.add(sentence(14))) for runner in (small, large)] for _ in range(300)
        ]
        before, after = map(median, zip(*writes, strict=True))
        print(
            f"a write: {before:.2f} ms at 3,000 items, {after:.2f} ms at 30,000: {after / before:.2f} times"
        )

        db = sqlite3.connect(folder / "large/.iris/memory/memory.db")

        async def bare(match):
            return db.execute(BARE, (match,)).fetchall()

        queries = [sentence(4) for _ in range(300)]
        pairs = [
            (await timed(bare(match_expression(q, ()))), await timed(large.memory.search(q))) for q in queries
        ]
        theirs, ours = map(median, zip(*pairs, strict=True))
        print(f"a search: bare {theirs:.2f} ms, Iris {ours:.2f} ms: {ours / theirs:.2f} times")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
