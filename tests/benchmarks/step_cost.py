"""What Iris itself costs, with every commit on disk. A step is a request over loopback HTTP, and a call.

    uv run python tests/benchmarks/step_cost.py [TRANSPORT/PROVIDER/NAME ...]

Each figure is the median of nine new processes, with the routes taking turns. The model's server is another
process, so its work is not counted.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from iris.testing import call
from support.steady_model import steady_model

REPEATS = 9
ROUTES = ("auto/openai/gpt-5.4-mini", "auto/anthropic/claude-sonnet-5-5", "auto/deepseek/deepseek-flash")
ROUTES += ("litellm/openai/gpt-5.4-mini",)
# Steps in a run, runs at once, and the model's delay in milliseconds.
COLD, SHORT, LONG, MANY = (0, 1, 0), (20, 1, 0), (200, 1, 0), (5, 200, 50)


async def reply(request):
    steps, delay = map(
        int, re.findall(r"tool: (\d+)-(\d+)", str(request.get("system") or request["messages"][0]))[0]
    )
    await asyncio.sleep(delay / 1000)
    results = sum(message["role"] == "assistant" for message in request["messages"])
    return call("echo", text="a") if results < steps else "done"


def once(url, route, case):
    command = [sys.executable, Path(__file__).with_name("step_cost_host.py"), url, route, *map(str, case)]
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "NO_PROXY": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.PIPE) as process:
            return json.loads(process.stdout.readline()) | {"since_spawn": time.perf_counter() - began}


def measure(url, routes, case):
    turns = [[once(url, route, case) for route in routes] for _ in range(REPEATS)]
    return [
        {name: median(row[name] for row in rows) for name in rows[0]} for rows in zip(*turns, strict=True)
    ]


if __name__ == "__main__":
    with steady_model(reply) as url:
        routes = sys.argv[1:] or ROUTES
        figures = [measure(url, routes, case) for case in (COLD, SHORT, LONG, MANY)]
        for route, cold, short, long, many in zip(routes, *figures, strict=True):
            print(f"{route}: {cold['since_spawn']:.2f} s from spawning to a first answer")
            print(f"  CPU a step: {short['cpu'] * 50:.2f} ms at 20 steps, {long['cpu'] * 5:.2f} ms at 200")
            print(f"  stored after 200 steps: {long['stored'] / 1e6:.2f} MB")
            print(f"  200 runs at once: {many['wall']:.1f} s, {many['peak'] / 1e6:.0f} MB at the peak")
