"""Sends real SIGKILLs to a working agent at random instants, and checks what is left.

    uv run python tests/benchmarks/kill_soak.py --kills 1000

Each worker is forked from this process, so that the kills fall in the work and not in Python's start-up.
It finishes the job that the last one left and takes the next: a run, with its answers and its retry, an
undo, or a deletion. It waits while this process checks each. A tool's effect is a line in a file, and so
is each event that a worker saw committed. With SOAK_POSTGRES_URL set, it uses that database, which must
be empty, and not SQLite. The first broken promise ends the soak, and its folder is kept.
"""

import argparse
import asyncio
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.soak.plan import Plan
from support.soak.site import Site
from support.soak.worker import CONNECTED, DONE, STATES, Worker

LONGEST_LIFE_SECONDS = 0.12
STUCK_SECONDS = 120
# Kills are aimed at a state that has had less than this share of them.
LEAST_SHARE = 0.05


class Killer:
    def __init__(self, plan, chance):
        self.plan, self.chance = plan, chance
        self.kills, self.hits = 0, Counter()
        # How long each state took when a worker last lived through it.
        self.lengths = dict.fromkeys(STATES, 0.005)

    def kill_one(self):
        wanted = {state for state in STATES if self.hits[state] <= self.kills * LEAST_SHARE}
        with self._worker(dies=True):
            if wanted:
                self._wait_for_one_of(wanted)
            else:
                self._wait_for_any_instant()
        self.kills += 1
        self.hits.update(self.states.keys())
        self.plan.after_a_kill()

    def finish(self):
        self.plan.is_ending = True
        with self._worker(dies=False):
            while self.plan.job:
                self._listen()

    def _wait_for_any_instant(self):
        # Logging in to a server can take longer than a worker lives.
        if self.plan.site.url:
            self._listen()
        left = self.chance.uniform(0, LONGEST_LIFE_SECONDS)
        while left > 0:
            began = time.monotonic()
            if not self.pipe.poll(left):
                return
            # The time that a check takes is not the worker's.
            left -= time.monotonic() - began
            self._listen()

    def _wait_for_one_of(self, wanted):
        """If the worker leaves the state before the chosen instant, it lives on until the next."""
        while True:
            self._listen()
            for state in wanted & self.states.keys():
                if not self.pipe.poll(self.chance.uniform(0, self.lengths[state])):
                    return

    def _listen(self):
        assert self.pipe.poll(STUCK_SECONDS), "a worker is stuck"
        if (message := self.pipe.recv()) == DONE:
            self.plan.advance()
            self.pipe.send(self.plan.job)
        elif message != CONNECTED:
            now = time.monotonic()
            self.lengths |= {state: now - at for state, at in self.states.items() if state not in message}
            self.states = {state: self.states.get(state, now) for state in message}

    @contextmanager
    def _worker(self, *, dies):
        policy = self.chance.choice(["stop", "report", "report"])
        (self.pipe, other_end), self.states = Pipe(), {}
        if (pid := os.fork()) == 0:
            self.pipe.close()
            try:
                asyncio.run(Worker(self.plan.site, other_end, policy).work(self.plan.job))
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        other_end.close()
        try:
            # The pipe ends if the worker fails, which its status then shows.
            with suppress(EOFError):
                yield
                if not dies:
                    self.pipe.poll(STUCK_SECONDS)
        finally:
            os.kill(pid, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status == (-signal.SIGKILL if dies else 0), f"a worker failed by itself, at {self.plan.job}"
        # Its last words say where the kill really fell.
        with self.pipe, suppress(EOFError, ConnectionResetError):
            while True:
                if isinstance(message := self.pipe.recv(), set):
                    self.states = dict.fromkeys(message)


def warm_up(folder):
    """Loads all that is loaded at first use, so that no worker has to."""
    plan = Plan(Site(folder), random.Random(0))
    plan.is_ending = True
    while plan.job:
        nobody = SimpleNamespace(send=lambda _: None, recv=lambda: None)
        asyncio.run(Worker(plan.site, nobody, "stop").work(plan.job))
        plan.advance()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="iris-soak-")).resolve()
    warm_up(folder / "warm-up")
    site = Site(folder, os.environ.get("SOAK_POSTGRES_URL"))
    # And the store's library.
    site.store()
    # Two sources, so that a seed gives the same jobs wherever the kills fall.
    plan = Plan(site, random.Random(f"jobs {arguments.seed}"))
    killer, began = Killer(plan, random.Random(arguments.seed)), time.monotonic()
    try:
        for _ in range(arguments.kills):
            killer.kill_one()
        killer.finish()
    except BaseException:
        print(f"Stopped at {plan.job}. The files are in {folder}.", file=sys.stderr)
        raise
    finally:
        print(f"kills={killer.kills}", *(f"in_{state}={killer.hits[state]}" for state in STATES))
        print(*(f"{name}={value}" for name, value in sorted(plan.figures.items())))
        print(f"seconds={time.monotonic() - began:.0f}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
