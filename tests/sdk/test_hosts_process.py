"""Iris is a guest in its host's process."""

import subprocess
import sys

HOST = """
import asyncio, gc, ssl, sys

def refuse(*_):
    raise AssertionError("The garbage collector is the host's.")

gc.disable = gc.freeze = gc.unfreeze = gc.set_threshold = refuse
from dependency_injector import wiring

def state():
    return dict(vars(ssl)), dict(vars(ssl.SSLContext)), wiring.MARKER_EXTRACTORS[:]

before = state()
from iris import AgentRunner

async def main():
    async with AgentRunner.from_config_path(sys.argv[1]) as runner:
        print((await runner.start("go")).text)

asyncio.run(main())
assert state() == before
"""


def test_a_run_changes_no_other_module_and_not_the_garbage_collector(agents):
    agents.server.add("done")
    assert subprocess.check_output([sys.executable, "-c", HOST, agents.declare()], text=True) == "done\n"
