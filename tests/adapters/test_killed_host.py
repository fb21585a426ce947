"""What a host started ends with it: Native commands, and MCP servers over stdio."""

import asyncio
import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from iris.ports import Command
from iris_domain.errors import IrisToolError
from iris_native import NativeCommandEnv
from support.mcp_servers import ServerLog, stdio_entry, until, write_mcp_file

NATIVE_HOST = """
import asyncio, os, pathlib, sys, time
from iris_domain.ports.commands import Command
from iris_native import NativeCommandEnv

async def main():
    env = NativeCommandEnv(pathlib.Path.cwd(), os.environ)
    for script in sys.argv[1:]:
        if script != "fork":
            await env.run(Command(script=script), lambda *_: None)
        elif os.fork() == 0:
            time.sleep(600)

asyncio.run(main())
"""
MCP_HOST = """
import asyncio, os, pathlib
from iris._loading.captures import Captures
from iris._loading.mcp import read_mcp
from iris_documents import FileDocuments
from iris_domain.config.source import KeyLines
from iris_domain.config.tools import McpConfig
from iris_domain.tools import ToolContext
from iris_mcp import McpTools

async def main():
    here, documents = pathlib.Path.cwd(), FileDocuments()
    config = McpConfig(path=here / "mcp.json")
    file = read_mcp(config, here, here, KeyLines(), Captures(documents), os.environ, documents)
    tools = McpTools(file.servers)
    await tools.aprepare()
    await tools.call("mcp__s__hang", {}, ToolContext(session_id="s", run_id="r", call_id="c", workspace=here))

asyncio.run(main())
"""
SLEEPER = "sh -c 'echo $$ >> pids; exec sleep 600'"
DETACHED = f"{sys.executable} -c 'import os, sys; os.setsid(); os.execvp(\"sh\", sys.argv[1:])' {SLEEPER}"


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def watchdogs(host):
    return [p for p in host.children() if is_running(p) and "iris_processes.watching" in p.cmdline()]


@pytest.fixture
def start_host(tmp_path):
    hosts = []

    def start(program, *arguments):
        command = [sys.executable, "-c", program, *arguments]
        hosts.append(psutil.Popen(command, cwd=tmp_path, start_new_session=True))
        return hosts[-1]

    yield start
    for host in hosts:
        with suppress(ProcessLookupError):
            os.killpg(host.pid, signal.SIGKILL)
        host.wait()


async def sleepers(folder, count):
    file = folder / "pids"
    await until(lambda: file.exists() and len(file.read_text().split()) == count)
    return [psutil.Process(int(pid)) for pid in file.read_text().split()]


async def assert_all_end(processes):
    try:
        await until(lambda: not any(map(is_running, processes)))
    finally:
        for process in filter(is_running, processes):
            process.kill()


@pytest.mark.parametrize(("kill", "fork"), [(os.kill, []), (os.killpg, []), (os.kill, ["fork"])])
async def test_every_process_of_a_command_ends_with_a_killed_host(start_host, tmp_path, kill, fork):
    # In the background, without its variables, in a session of its own, and under a shell that still runs.
    ended = [f"{SLEEPER} &", f"env -i {SLEEPER} &", f"{DETACHED} &"]
    host = start_host(NATIVE_HOST, *ended, *fork, f"{SLEEPER}; touch paid")
    processes = [*await sleepers(tmp_path, 4), *watchdogs(host)]

    kill(host.pid, signal.SIGKILL)

    await assert_all_end(processes)
    assert len(processes) == 5 and not (tmp_path / "paid").exists()


async def test_a_command_is_watched_from_its_first_instant(start_host, tmp_path):
    hide = "exec env -i sh -c 'echo $$ > pids; kill -9 $PPID; exec sleep 600'"
    host = start_host(NATIVE_HOST, hide)
    await until(lambda: not is_running(host))

    with suppress(psutil.NoSuchProcess):
        await assert_all_end(await sleepers(tmp_path, 1))
    assert host.wait() == -signal.SIGKILL


async def test_an_mcp_server_in_mid_call_ends_with_a_killed_host(start_host, tmp_path):
    log = ServerLog(tmp_path / "log")
    write_mcp_file(tmp_path, s=stdio_entry("--log", log.path, "--child"))
    host = start_host(MCP_HOST)
    await until(lambda: log.calls)
    processes = [*map(psutil.Process, log.running), *watchdogs(host)]

    os.killpg(host.pid, signal.SIGKILL)

    await assert_all_end(processes)
    assert len(processes) == 3


async def test_one_watchdog_runs_from_the_first_command_to_closing_and_is_replaced_if_killed(tmp_path):
    before = set(watchdogs(psutil.Process()))
    env = NativeCommandEnv(tmp_path, os.environ)

    async def after_commands(count):
        codes = await asyncio.gather(*(env.run(Command(script="true"), print) for _ in range(count)))
        assert not any(codes)
        return set(watchdogs(psutil.Process())) - before

    assert not await after_commands(0)
    [first] = await after_commands(3)
    first.kill()
    await until(lambda: not is_running(first))
    [second] = await after_commands(1)
    await env.aclose()
    assert not second.is_running()


async def test_no_command_runs_without_a_watchdog(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    env = NativeCommandEnv(tmp_path, os.environ)
    with pytest.raises(IrisToolError, match="could not run Iris's watchdog"):
        await env.run(Command(script="touch ran"), print)
    await env.aclose()
    assert not (tmp_path / "ran").exists()
