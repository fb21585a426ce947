"""Commands that go on in the background."""

import asyncio
import re

import pytest

from iris import IrisConfigError
from iris.sandbox import NativeCommandEnv
from iris.testing import ScriptedModel, call
from iris_domain.cleaning import MASK
from support.agents import tool_results, until
from support.families import declare_family
from support.sandboxes import MODES, command_keys

TICKING = "while :; do : > tick; sleep 0.01; done"


class Chat:
    """Has the model make one call in each run."""

    def __init__(self, agents, command=None, permissions=None, **injected):
        tools = {"builtin": ["exec.command", "exec.background"]}
        agents.declare(tools=tools, permissions=permissions or {"execute": "allow"}, command=command)
        self._model, self.tick = ScriptedModel(), agents.workspace / "tick"
        self.owner = None
        self.runner = agents.runner(model_client=self._model, **injected)

    async def run(self, tool, session="s", **arguments):
        self._model.add(call(tool, **arguments), "done")
        return await self.runner.start("go", session_id=session, owner=self.owner)

    async def use(self, tool, session="s", **arguments):
        return (await tool_results(self.runner, await self.run(tool, session, **arguments)))[-1].text

    async def start(self, command, session="s", **arguments):
        said = await self.use("start_command", session, command=command, wait_seconds=0, **arguments)
        return re.match(r"id: (\w+)", said)[1]

    async def is_ticking(self):
        self.tick.unlink()
        await asyncio.sleep(0.1)
        return self.tick.exists()


@pytest.mark.parametrize("mode", MODES)
async def test_a_command_is_started_listed_read_and_stopped(agents, mode):
    chat = Chat(agents, command_keys(mode))
    script = f"echo up; ({TICKING}) &"
    server = await chat.start(script)
    await until(chat.tick.exists)
    build = await chat.start("until [ -e go ]; do sleep 0.01; done; echo broken >&2; exit 3")
    await chat.use("exec_command", command="touch go")

    ended = await chat.use("read_command", id=build, wait_seconds=60)
    assert ended == f"id: {build}\nstatus: exited with code 3\noutput:\nbroken"
    assert (await chat.use("read_command", id=server)).endswith("status: running\noutput:\nup")
    listed = await chat.use("list_commands")
    assert listed.startswith(f"{server} (running): {script}\n{build} (exited with code 3): until")
    assert (await chat.use("stop_command", id=server)).endswith("status: stopped\nNo new output.")
    assert not await chat.is_ticking()
    assert "exited with code 3" in await chat.use("stop_command", id=build)


async def test_it_belongs_to_its_conversation_and_is_erased_with_it(agents):
    chat = Chat(agents)
    started = await chat.start(TICKING)
    await until(chat.tick.exists)
    assert await chat.use("list_commands", "other") == "There are none."
    for tool in ("read_command", "stop_command"):
        assert "has no background command" in await chat.use(tool, "other", id=started)
    assert "(running)" in await chat.use("list_commands")

    await chat.runner.delete_session("s")
    assert not await chat.is_ticking()
    assert await chat.use("list_commands") == "There are none."


async def test_whoever_takes_the_id_of_a_deleted_conversation_gets_none_of_its_commands(agents):
    chat = Chat(agents)
    await chat.start("sleep 100")
    await agents.runner().delete_session("s")
    chat.owner = "bo"
    await chat.run("list_commands")
    assert "There are none." in [
        message.text for message in await chat.runner.for_owner("bo").get_messages("s")
    ]


async def test_it_ends_with_its_runner_even_in_an_environment_that_stays_open(agents):
    env = NativeCommandEnv(agents.workspace, {"PATH": "/usr/bin:/bin"})
    agents.push_async_callback(env.aclose)
    chat = Chat(agents, command_env=env)
    started = await chat.start(TICKING)
    await until(chat.tick.exists)
    await chat.runner.aclose()
    assert not await chat.is_ticking()
    assert "ends with the program that started it" in await Chat(agents).use("read_command", id=started)


async def test_cancelling_the_call_that_starts_it_kills_it(agents):
    chat = Chat(agents)
    starting = asyncio.create_task(chat.run("start_command", command=TICKING, wait_seconds=60))
    await until(chat.tick.exists)
    starting.cancel()
    await asyncio.wait([starting])
    assert not await chat.is_ticking()


async def test_their_number_and_time_are_bounded(agents):
    chat = Chat(agents, {"background": {"max_running": 1}})
    first = await chat.start("sleep 100")
    assert (
        await chat.use("start_command", command="true")
        == f"Not started: at most 1 may run at once. Stop one of {first}."
    )
    await chat.start("true", "other")
    chat = Chat(agents, {"background": {"timeout_seconds": 0.05}})
    said = await chat.use("start_command", command="sleep 100", timeout_seconds=500, wait_seconds=60)
    assert "status: killed at its limit of 0.05 s" in said


async def test_only_the_end_of_much_output_is_kept_and_it_is_masked(agents, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdefghij")
    (agents.workspace / "notes").write_text(key)
    said = await Chat(agents).use(
        "start_command", command="yes | head -c 3000000; cat notes", wait_seconds=60
    )
    assert "[2,984,020 characters left out]" in said and said.endswith(f"y\n{MASK}")


async def test_starting_one_asks_as_any_command_does(agents):
    chat = Chat(agents, permissions={"allow_commands": ["echo"]})
    assert "listed" in await chat.use("start_command", command="echo listed", wait_seconds=60)
    waiting = await chat.run("start_command", command="touch ran")
    assert waiting.pending_interaction.preview == "# in the background\ntouch ran"


def test_a_subagent_cannot_have_them(agents):
    declare_family(agents, {"kid": {"tools": {"builtin": ["exec.background"]}}})
    with pytest.raises(IrisConfigError, match="not for a subagent"):
        agents.runner()
