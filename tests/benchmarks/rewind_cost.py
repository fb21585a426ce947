"""What rewind adds to a call that changes one file, beside `git status` on the same tree.

uv run python tests/benchmarks/rewind_cost.py [FILES]
"""

import asyncio
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from iris.testing import call
from iris_files.history import watching
from support.rewinding import lay_out, rewinding_agent

ROUNDS = 31


def make_repository(root, files, per_folder):
    chance = random.Random(0)
    texts = {
        f"p{n // per_folder // 30}/d{n // per_folder}/f{n}.py": f"x = {chance.randbytes(1000).hex()!r}\n"
        for n in range(files)
    }
    lay_out(root, texts | {".gitignore": "*.pyc\n__pycache__/\nbuild/\n"})
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "."]):
        subprocess.run(["git", "-c", "gc.auto=0", *words], cwd=root, check=True, capture_output=True)
    # So that git's index, like rewind's, is not in doubt about files that are as new as itself.
    time.sleep(2)


async def milliseconds(work):
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1000


async def git_status(root):
    subprocess.run(["git", "status"], cwd=root, check=True, capture_output=True)


async def measure(home, files, per_folder):
    make_repository(root := home / "workspace", files, per_folder)

    def agent(name, rewind):
        writes = (call("write_file", file_path=f"p0/d0/{name}{n}.py", content=f"{n}") for n in range(ROUNDS))
        replies = [reply for write in writes for reply in (write, "Done.")]
        return rewinding_agent(home, *replies, session={"rewind": rewind})

    async with agent("on", True) as on, agent("off", False) as off:
        rounds = [
            [await milliseconds(work) for work in (off.start("Go."), git_status(root), on.start("Go."))]
            for _ in range(ROUNDS)
        ]
    async with agent("again", True) as again:
        new_process = await milliseconds(again.start("Go."))
    without, git, with_rewind = (median(times) for times in zip(*rounds[1:], strict=True))
    size = (home / ".iris/session.db.rewind/history.db").stat().st_size
    added = with_rewind - without
    print(f"{files:,} files, {per_folder} a folder, {size / 1e6:.0f} MB kept")
    print(f"  git status {git:.0f} ms. Rewind adds {added:.0f} ms ({added / git:.1f}x) to {without:.0f} ms.")
    print(f"  The first call takes {rounds[0][2]:.0f} ms, and a new runner's first {new_process:.0f} ms.")


if __name__ == "__main__":
    for per_folder, has_inotify in ((10, True), (100, True), (10, False)):
        if not has_inotify:
            watching.MAX_WATCHES = 0
            print("Without inotify:")
        with TemporaryDirectory() as folder:
            asyncio.run(measure(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 10_000, per_folder))
