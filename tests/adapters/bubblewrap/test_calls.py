"""A call's processes, and how long the sandbox lives."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from iris.sandbox import Command
from iris.testing.contracts.command_env import CommandEnvContract
from iris_domain.errors import IrisToolError
from support.agents import until
from support.sandboxes import cancel

pytestmark = pytest.mark.bubblewrap

NAMES = "cat /proc/[0-9]*/comm"
HOST = """
import asyncio, pathlib, sys
from iris.agents import BubblewrapConfig
from iris.sandbox import BubblewrapCommandEnv, Command

env = BubblewrapCommandEnv(BubblewrapConfig(), pathlib.Path(sys.argv[1]))
script = "(setsid sleep 100 &); echo; exec sleep 100"
asyncio.run(env.run(Command(script=script), lambda *_: print(flush=True)))
"""


class TestTheContract(CommandEnvContract):
    @pytest.fixture
    def env(self, sandbox):
        return sandbox()


def our_sandboxes():
    return [child for child in psutil.Process().children() if child.name() == "bwrap"]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


async def test_cancelling_finds_a_child_that_cut_every_tie(sandbox):
    env = sandbox()
    await env.sh("tail -f /dev/null &")
    daemon = "(env -i /bin/sh -c 'setsid sleep 100' </dev/null >/dev/null 2>&1 &)"
    await cancel(await env.begun(f"{daemon}; until {NAMES} | grep sleep; do :; done 2>/dev/null; exec yes"))
    assert {"tail", "sleep", "yes"} & set((await env.sh(NAMES)).stdout.split()) == {"tail"}


async def test_a_command_that_kills_all_it_can_spares_the_sandbox(sandbox):
    env = sandbox()
    await env.sh("echo kept > /tmp/a; sleep 100 &")
    assert (await env.sh("kill -INT 1; kill -9 1; kill -9 -1; kill -9 $$")).code == 137
    assert (await env.sh("cat /tmp/a")).stdout == "kept\n"


async def test_a_script_has_only_its_three_streams_and_the_usual_signals(sandbox):
    env = sandbox()
    other = await env.begun("echo; sleep 100")
    ended = await env.sh("ls /proc/$$/fd; yes | head -1; echo named > /dev/stderr")
    await cancel(other)
    assert (ended.stdout.split(), ended.stderr) == (["0", "1", "2", "y"], "named\n")


async def test_a_failing_sink_kills_the_call(sandbox):
    env = sandbox()
    with pytest.raises(ZeroDivisionError):
        await env.run(Command(script="echo; exec sleep 100"), lambda *_: 1 / 0)
    assert "sleep" not in (await env.sh(NAMES)).stdout


async def test_a_script_that_no_shell_can_take_costs_nothing_else(sandbox):
    env = sandbox()
    await env.sh("touch /tmp/kept")
    for script in ("echo \0", "#" * 131_072):
        with pytest.raises(IrisToolError, match="shorter than 128 KB"):
            await env.sh(script)
    assert (await env.sh("ls /tmp/kept #".ljust(131_071, "\1"))).stdout == "/tmp/kept\n"


async def test_closing_ends_running_calls_and_leaves_no_process_or_descriptor(sandbox):
    descriptors, env = psutil.Process().num_fds(), sandbox()
    await env.sh("sleep 100 &", stdin=bytes(500_000))
    calls = [await env.begun(script) for script in ("yes", "echo; sleep 100")]
    inside = our_sandboxes()[0].children(recursive=True)
    await env.aclose()
    assert len(inside) >= 4 and not any(map(is_alive, inside))
    for call in calls:
        with pytest.raises(IrisToolError, match="sandbox stopped"):
            await call
    assert psutil.Process().num_fds() <= descriptors


@pytest.mark.parametrize("delay", [0, 0.01, 0.03, 0.1])
async def test_closing_during_the_start_leaves_nothing(sandbox, delay):
    env = sandbox()
    waiting = asyncio.create_task(env.sh("sleep 100"))
    await asyncio.sleep(delay)
    await env.aclose()
    with pytest.raises(IrisToolError):
        await waiting
    assert our_sandboxes() == []


async def test_a_lost_sandbox_fails_only_the_call_that_ran_in_it(sandbox):
    env = sandbox()
    call = await env.begun("echo; sleep 100")
    our_sandboxes()[0].kill()
    with pytest.raises(IrisToolError, match="sandbox stopped"):
        await call
    assert (await env.sh("echo second")).stdout == "second\n"
    [keeper] = our_sandboxes()[0].children()
    keeper.kill()
    await until(lambda: not is_alive(keeper))
    assert (await env.sh("echo third")).stdout == "third\n"


async def test_nothing_outlives_a_killed_host(sandbox, workspace):
    with subprocess.Popen([sys.executable, "-c", HOST, workspace], stdout=subprocess.PIPE) as host:
        assert os.read(host.stdout.fileno(), 1) == b"\n"
        inside = psutil.Process(host.pid).children(recursive=True)
        host.kill()
    assert len(inside) >= 4
    await until(lambda: not any(map(is_alive, inside)))
