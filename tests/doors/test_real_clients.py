"""Each door, driven by a client that nobody here wrote."""

import asyncio
import json
import os
import shlex
import shutil
import threading
from pathlib import Path

import pytest

from iris.harness import Approve
from iris.testing import call
from support.agents import answer, until
from support.availability import path_from_environment
from support.command_line import IRIS
from support.doors import Lines, actors, declare_payer, latest_run_becomes, paid
from support.serving import TOKEN, iris_serve

pytestmark = pytest.mark.protocol_clients

PAY = call("pay", euros=5)
DOORS = [
    "ag-ui",
    *(f"mcp {way} {version}" for way in ("stdio", "http") for version in ("2025-11-25", "2026-07-28")),
]


@pytest.fixture
def node(agents):
    """Starts a program with the clients on its path, and a home of its own."""
    clients = path_from_environment("TEST_PROTOCOL_CLIENTS", "what .ci/protocol-clients installs")
    folder = shutil.copytree(Path(__file__).with_name("clients"), agents.folder / "clients")
    (folder / "node_modules").symlink_to(clients / "node_modules")
    path = f"{clients}/node/bin:{clients}/node_modules/.bin:{os.environ['PATH']}"
    declare_payer(agents)
    return lambda *command: Lines.start(
        agents, *command, cwd=folder, PATH=path, HOME=str(folder), DO_NOT_TRACK="1"
    )


@pytest.fixture
def stalled(agents):
    """A reply that comes only when the test is over."""
    over = threading.Event()

    async def reply(_request):
        while not over.is_set():
            await asyncio.sleep(0.02)
        return "Too late."

    yield reply
    over.set()


class Door:
    def __init__(self, agents, node, name):
        self.agents, self.node, self.name, self.server, self.port, self.session = (
            agents,
            node,
            name,
            None,
            0,
            None,
        )

    async def open(self):
        if "stdio" not in self.name:
            self.server = await self.agents.enter_async_context(iris_serve(self.agents.path, port=self.port))
            self.port = self.server.url.rpartition(":")[2]

    async def say(self, prompt):
        place = (
            {"url": self.server.url}
            if self.server
            else {"command": [*IRIS, "mcp", "serve", str(self.agents.path)]}
        )
        given = place | {
            "token": TOKEN,
            "version": self.name.split()[-1],
            "prompt": prompt,
            "session": self.session,
        }
        return await self.node("node", f"{self.name.split()[0]}.mjs", json.dumps(given))

    async def talk(self, prompt, *replies):
        client = await self.say(prompt)
        for reply in replies:
            assert "pay needs approval" in (await client.read())["asked"]
            client.send(reply)
        done = await client.read()
        self.session = done["session"]
        return done


@pytest.fixture
async def door(request, agents, node):
    await (opened := Door(agents, node, request.param)).open()
    return opened


@pytest.mark.parametrize("door", DOORS, indirect=True)
async def test_it_approves_rejects_goes_on_with_an_old_conversation_and_cancels(agents, door, stalled):
    agents.server.add(["Paying.", PAY], call("pay", euros=6), "付了一次。", "Once.", stalled)
    done = await door.talk("Pay twice.", "approve", "reject")
    assert (done["text"], paid(agents)) == ("付了一次。", [5]) and "Calling pay" in done.get(
        "progress", "Calling pay"
    )
    assert (await door.talk("How often?"))["text"] == "Once."
    run = (await latest_run_becomes(agents, "completed")).run
    assert len(await agents.runner().get_messages(run.session_id)) == 8

    client = await door.say("Think for ever.")
    await until(lambda: len(agents.server.requests) == 5)
    client.send("cancel")
    assert await client.read() == {"cancelled": True}
    await latest_run_becomes(agents, "cancelled")


@pytest.mark.parametrize("door", DOORS, indirect=True)
async def test_an_approval_outlives_a_kill(agents, door):
    agents.server.add(PAY, "Done.")
    client = await door.say("Pay.")
    await client.read()
    run = (await latest_run_becomes(agents, "waiting")).run
    if door.server:
        door.server.process.kill()
        door.server.process.wait()
        await door.open()
    if door.name in ("ag-ui", "mcp http 2026-07-28"):
        # These keep no connection, so the same client simply answers.
        client.send("approve")
        done = await client.read()
    else:
        await client.kill()
        door.session = run.session_id
        done = await door.talk("Pay.", "approve")
    assert (done["text"], paid(agents), len(agents.server.requests)) == ("Done.", [5], 2)
    assert "a person, through" in (await actors(agents, run.run_id))[0]


@pytest.mark.parametrize("door", ["ag-ui"], indirect=True)
async def test_the_front_ends_tools_run_in_the_front_end(agents, door):
    agents.server.add([call("confetti"), PAY], "Done.")
    done = await door.talk("Pay and celebrate.", "approve")
    assert [message.get("content") for message in done["session"][2:]] == ["Thrown.", "Paid.", "Done."]
    assert "Thrown." in str(agents.server.requests[-1])


@pytest.mark.parametrize("door", ["ag-ui"], indirect=True)
async def test_what_one_door_asked_another_answers(agents, node, door):
    agents.server.add(PAY, "Done.")
    browser = await door.say("Pay.")
    await browser.read()
    await (other := Door(agents, node, "mcp stdio 2026-07-28")).open()
    other.session = "thread"
    assert (await other.talk("", "approve"))["text"] == "Done."
    browser.send("reject")
    assert ((await browser.read())["text"], paid(agents)) == ("Done.", [5])
    run = (await latest_run_becomes(agents, "completed")).run
    assert await actors(agents, run.run_id) == ["a person, through the TypeScript client"]


@pytest.mark.parametrize("door", ["mcp stdio 2025-11-25"], indirect=True)
async def test_an_open_form_is_withdrawn_when_it_is_answered_elsewhere(agents, door):
    agents.server.add(PAY, "Done.")
    await (client := await door.say("Pay.")).read()
    await answer(agents.runner(), await latest_run_becomes(agents, "waiting"), Approve())
    assert ((await client.read())["text"], paid(agents)) == ("Done.", [5])


async def test_acpx_approves_rejects_goes_on_with_an_old_conversation_and_cancels(agents, node, stalled):
    def start(*words):
        agent = shlex.join([*IRIS, "acp", str(agents.path)])
        return node(
            "acpx", "--agent", agent, "--cwd", agents.workspace, "--ttl", 1, "--format", "json", *words
        )

    async def acpx(*words):
        output, _ = await (process := (await start(*words)).process).communicate()
        return process.returncode, output.decode()

    async def until_its_agent_has_gone():
        async with asyncio.timeout(60):
            while '"pid"' in (await acpx("status"))[1]:
                await asyncio.sleep(0.5)

    agents.server.add(PAY, "Paid it.", PAY, "Left it.", "Noted.", "It was teal.", stalled)
    status, output = await acpx("--approve-all", "exec", "Pay.")
    assert (status, paid(agents)) == (0, [5]) and "end_turn" in output
    assert ((await acpx("--deny-all", "exec", "Pay."))[0], paid(agents)) == (5, [5])

    await acpx("sessions", "new")
    await acpx("prompt", "I like teal.")
    await until_its_agent_has_gone()
    _, output = await acpx("prompt", "Which colour?")
    assert "session/load" in output and "I like teal." in str(agents.server.requests[-1])

    # acpx loses a prompt that reaches its helper process just as that one times out.
    await until_its_agent_has_gone()
    thinking = await start("prompt", "Think for ever.")
    await until(lambda: len(agents.server.requests) == 7)
    await acpx("cancel")
    assert '"stopReason":"cancelled"' in (await thinking.process.communicate())[0].decode()
    await latest_run_becomes(agents, "cancelled")
    await until_its_agent_has_gone()
