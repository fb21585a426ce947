"""An agent that pays, and clients in processes of their own that speak to it in lines of JSON."""

import asyncio
import json
import os
import signal
from contextlib import suppress

from support.command_line import environment

PAYING = """
from iris import tool
from iris.tools import ToolContext

@tool(approval=True)
def pay(euros: int, context: ToolContext):
    print("A tool may print.")
    with (context.workspace / "paid").open("a") as file:
        print(euros, file=file)
    return "Paid."
"""


def declare_payer(agents, *builtin, **keys):
    (agents.folder / "paying.py").write_text(PAYING)
    return agents.declare(tools={"builtin": list(builtin), "python": {"functions": ["paying:pay"]}}, **keys)


def paid(agents):
    return [int(line) for file in agents.workspace.glob("paid") for line in file.read_text().split()]


async def latest_run_becomes(agents, state):
    reader = agents.runner()
    async with asyncio.timeout(60):
        while not ((runs := await reader.list_runs()) and state in (runs[0].phase, runs[0].stop_reason)):
            await asyncio.sleep(0.05)
    return await reader.get_result(runs[0].run_id)


async def actors(agents, run_id):
    timeline = (await agents.runner().explain(run_id)).timeline
    return [event.response.actor for event in timeline if event.kind == "interaction.resolved"]


class Lines:
    """A process that is killed with all that it started."""

    @classmethod
    async def start(cls, agents, *command, cwd=None, **variables):
        self, pipe = cls(), asyncio.subprocess.PIPE
        self.process = await asyncio.create_subprocess_exec(
            *map(str, command),
            stdin=pipe,
            stdout=pipe,
            cwd=cwd,
            env=environment(**variables),
            start_new_session=True,
            limit=2**24,
        )
        agents.push_async_callback(self.kill)
        return self

    def send(self, line):
        self.process.stdin.write((line if isinstance(line, str) else json.dumps(line)).encode() + b"\n")

    async def read(self):
        return json.loads(await asyncio.wait_for(self.process.stdout.readline(), 60))

    async def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        await self.process.wait()


class JsonRpc(Lines):
    """Every line that it reads must be the protocol's."""

    def __init__(self):
        self.notifications, self._id = [], 0

    def ask(self, method, **params):
        self._id += 1
        self.send({"jsonrpc": "2.0", "id": self._id, "method": method, "params": params})

    def notify(self, method, **params):
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def reply(self, request, **result):
        self.send({"jsonrpc": "2.0", "id": request["id"], "result": result})

    async def next(self):
        """A response, or a request of the other side's."""
        while "id" not in (message := await self.read()):
            self.notifications.append(message["params"])
        return message

    async def call(self, method, **params):
        self.ask(method, **params)
        return await self.next()
