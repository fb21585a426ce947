"""A call's processes and output, under both families of shell."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from iris_domain.errors import IrisToolError
from iris_domain.ports.commands import Command
from support.sandboxes import cancel

pytestmark = pytest.mark.docker

NAMES = "cat /proc/[0-9]*/comm"


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def test_cancelling_finds_a_child_that_cut_every_tie(sandbox, either_image):
    env = sandbox(image=either_image)
    await env.sh("tail -f /dev/null &")
    daemon = "(env -i /bin/sh -c 'setsid sleep 100' </dev/null >/dev/null 2>&1 &)"
    call = await env.begun(f"{daemon}; until {NAMES} | grep sleep; do :; done 2>/dev/null; exec yes")
    await cancel(call)
    assert {"tail", "sleep", "yes"} & set((await env.sh(NAMES)).stdout.split()) == {"tail"}


async def test_cancelling_works_at_the_process_limit(sandbox, either_image, workspace):
    env = sandbox(image=either_image, pids_limit=32)
    other = await env.begun("echo; until [ -e go ]; do :; done")
    # The subshell ends when it can't fork, and its place is then filled too.
    full = await env.begun("(while :; do sleep 100 & done) 2>/dev/null; sleep 100 & echo; wait")
    for stdin in (b"", b"input"):
        with pytest.raises(IrisToolError, match=r"limit of 32 processes.*other commands"):
            await env.sh("true", stdin=stdin)
    await cancel(full)
    assert "sleep" not in (await env.sh(NAMES)).stdout
    (workspace / "go").touch()
    assert await other == 0


async def test_background_processes_cannot_block_calls_for_ever(sandbox, workspace):
    env = sandbox(pids_limit=24)
    fill = "until [ -e go ]; do :; done; (while :; do sleep 100 & done); : > full; exec sleep 100"
    await env.sh(f"({fill}) >/dev/null 2>&1 &")
    await asyncio.sleep(0.3)
    (workspace / "go").touch()
    await until((workspace / "full").exists)
    with pytest.raises(IrisToolError, match="have now been killed"):
        await env.sh("true")
    assert (await env.sh("echo again")).stdout == "again\n"


async def test_orphans_are_reaped(sandbox, either_image):
    script = "for n in $(seq 100); do (true &) || exit; sleep 0.002; done"
    assert (await sandbox(image=either_image, pids_limit=32).sh(script)).code == 0


async def test_a_printing_child_outlives_the_engines_patience(sandbox, engine, workspace):
    """The engine closes a process's pipes between two and three seconds after it exits."""
    noise = "for n in $(seq 40); do head -c 20000 /dev/zero && echo >&2 || exit; sleep 0.1; done"
    for number, image in enumerate([engine.busybox, engine.python]):
        script = f"(until [ -e go ]; do sleep 0.02; done; {noise}; : > lived{number}) &"
        assert (await sandbox(image=image).sh(script)).code == 0
    (workspace / "go").touch()
    await until(lambda: len(list(workspace.glob("lived*"))) == 2)


async def test_finished_calls_hold_no_process(sandbox, either_image, client, containers):
    env = sandbox(image=either_image)
    await asyncio.gather(env.sh("sleep 0.2 &"), env.sh("true", stdin=bytes(500_000)), env.sh("false"))
    await until(lambda: len(client.top(*containers())["Processes"]) == 2)


async def test_a_script_that_signals_its_group_has_its_own_exit_code(sandbox, either_image):
    env = sandbox(image=either_image)
    for stdin in (b"", b"input"):
        ended = await env.sh("trap 'exit 7' TERM; kill 0", stdin=stdin)
        assert (ended.code, ended.stderr) == (7, "")
    ended = await env.sh("kill -9 $$")
    assert (ended.code, ended.stderr) == (137, "")


async def test_killing_everything_invents_no_code_and_spares_the_container(sandbox, either_image):
    env = sandbox(image=either_image)
    with pytest.raises(IrisToolError, match="exit code is unknown"):
        await env.sh("echo kept > /tmp/a; kill -9 -1")
    await cancel(await env.begun("echo; sleep 100"))
    assert (await env.sh("cat /tmp/a")).stdout == "kept\n"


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
    assert (await env.sh("ls /tmp #".ljust(131_071, "x"))).stdout == "kept\n"


async def test_long_calls_leave_the_default_executor_free(sandbox):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    env = sandbox()
    calls = [await env.begun("echo; sleep 100") for _ in range(3)]
    assert await asyncio.wait_for(asyncio.to_thread(int), 60) == 0
    await asyncio.gather(*map(cancel, calls))
