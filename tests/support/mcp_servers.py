"""MCP servers for tests: the small one in `mcp_server.py`, and the public ones of `.ci/mcp-servers`."""

import asyncio
import json
import os
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

from iris.testing import call
from support.availability import path_from_environment

_COMMAND = [sys.executable, "-I", "-S", str(Path(__file__).with_name("mcp_server.py"))]

SLOW = [
    pytest.mark.mcp_servers,
    pytest.mark.skipif(
        "TEST_MCP_SERVERS" not in os.environ, reason="it runs with the public MCP servers' tests"
    ),
]


def slow(test):
    """For one that waits for a time limit, or starts many processes."""
    return SLOW[0](SLOW[1](test))


def stdio_entry(*flags, **keys):
    """The small server's entry in an MCP file. `flags` are its own; `keys` are the entry's, such as `env`."""
    return {"command": _COMMAND[0], "args": [*_COMMAND[1:], *map(str, flags)], **keys}


def write_mcp_file(folder, **entries):
    path = folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": entries}, indent=2), encoding="utf-8")
    return path


def ask(fields=None, required=(), message="Who is it for?", **more):
    """The model's call of the talkative server `s`, which then asks for these fields."""
    form = {"type": "object", "properties": fields or {}, "required": list(required)}
    return call("mcp__s__ask", json=json.dumps({"message": message, **(more or {"requestedSchema": form})}))


def declare_talkative(agents, *flags, entry=None, keys=None, **override):
    """An agent whose calls to the server `s` need no approval. Returns that server's log."""
    log = ServerLog(agents.folder / "server.log")
    write_mcp_file(agents.folder, s=entry or stdio_entry("--talkative", "--log", log.path, *flags))
    agents.declare(
        mcp={"path": "mcp.json", "overrides": {"s": {"approval": "allow", **override}}}, **keys or {}
    )
    return log


class ServerLog:
    """What the small server wrote with `--log`."""

    def __init__(self, path):
        self.path = path

    def _entries(self):
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def pids(self):
        return [entry["pid"] for entry in self._entries() if "pid" in entry]

    @property
    def methods(self):
        return [entry["method"] for entry in self._entries() if "method" in entry]

    @property
    def calls(self):
        return [entry["name"] for entry in self._entries() if entry.get("method") == "tools/call"]

    @property
    def clients(self):
        return [entry["client"] for entry in self._entries() if "client" in entry]

    @property
    def answers(self):
        return [json.loads(entry["answer"]) for entry in self._entries() if "answer" in entry]

    @property
    def running(self):
        return [pid for pid in self.pids if _is_running(pid)]


def _is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def is_connected(server):
    return any(task.get_name() == f"iris-mcp:{server}" for task in asyncio.all_tasks())


class HttpServer:
    """The small server on a loopback port, which it keeps when it is started again."""

    def __init__(self, *flags):
        self._flags, self.port = list(map(str, flags)), 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def entry(self, kind="http", **keys):
        return {
            "type": kind,
            "url": f"http://127.0.0.1:{self.port}/{'sse' if kind == 'sse' else 'mcp'}",
            **keys,
        }

    def start(self):
        command = [*_COMMAND, "--http", str(self.port), *self._flags]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with self._process.stdout as output:
            self.port = int(output.readline())

    def stop(self):
        self._process.kill()
        self._process.wait()

    def forget_sessions(self):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("DELETE", "/sessions")
        connection.getresponse().close()


def public_entry(name, *args):
    """The entry of `everything`, `filesystem` or `time`."""
    folder = path_from_environment("TEST_MCP_SERVERS", "the folder that .ci/mcp-servers filled")
    place = "time/bin" if name == "time" else "node/node_modules/.bin"
    return {"command": str(folder / place / f"mcp-server-{name}"), "args": list(map(str, args))}
