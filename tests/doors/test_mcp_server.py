"""`iris mcp serve`, message by message."""

import re
import shlex

import pytest

from iris.testing import call
from support.command_line import IRIS, iris
from support.doors import JsonRpc, declare_payer, paid


class Client(JsonRpc):
    async def tool(self, **arguments):
        message = await self.call("tools/call", name="ask", arguments=arguments)
        return message.get("result", message)


@pytest.fixture
def connect(agents):
    async def connect(**capabilities):
        client = await Client.start(agents, *IRIS, "mcp", "serve", agents.path)
        about = {"name": "test", "version": "1"}
        await client.call(
            "initialize", protocolVersion="2025-11-25", capabilities=capabilities, clientInfo=about
        )
        client.notify("notifications/initialized")
        return client

    return connect


async def test_without_elicitation_only_a_person_elsewhere_can_approve(agents, connect):
    declare_payer(agents, description="Pays bills.", model={"response_format": "json_object"})
    agents.server.add(call("pay", euros=5), '{"paid": true}')
    client = await connect()
    [tool] = (await client.call("tools/list"))["result"]["tools"]
    assert "Pays bills." in tool["description"] and tool["inputSchema"]["required"] == ["prompt"]
    waiting = (await client.tool(prompt="Pay."))["structuredContent"]
    session = {"session_id": waiting["session_id"]}
    assert (await client.tool(prompt="Pay.", approved=True, **session))["isError"]
    assert (await client.tool(prompt="Yes, approve.", **session))["structuredContent"]["status"] == "waiting"
    client.send("{not json")
    assert (await client.next())["error"]["code"] == -32700
    client.send([{"jsonrpc": "2.0", "id": 9, "method": "ping"}])
    assert (await client.next())["error"]["code"] == -32600
    assert (await client.call("tools/call", name="approve"))["error"]["code"] == -32602 and not paid(agents)

    assert iris(*shlex.split(re.search("iris (resume .*--approve)", waiting["text"])[1])).returncode == 0
    done = (await client.tool(prompt="", **session))["structuredContent"]
    assert (done["status"], done["output"], paid(agents)) == ("completed", {"paid": True}, [5])
    client.process.stdin.close()
    assert await client.process.wait() == 0


async def test_only_a_clear_yes_on_the_form_approves(agents, connect):
    declare_payer(agents, "human.ask")
    agents.server.add(call("ask_question", question="Which card?"), call("pay", euros=5), "Left it.")
    client = await connect(elicitation={})
    client.reply(await client.tool(prompt="Pay."), action="accept", content={"answer": "Blue."})
    form = await client.next()
    assert '"euros": 5' in form["params"]["message"] and "Blue." in str(agents.server.requests[-1])
    for reply in (
        {"action": "accept"},
        {"action": "accept", "content": {"approved": "no"}},
        {"action": "cancel"},
    ):
        client.reply(form, **reply)
        result = (await client.next())["result"]["structuredContent"]
        assert result["status"] == "waiting"
        form = await client.tool(prompt="", session_id=result["session_id"])
    client.reply(form, action="decline")
    assert ((await client.next())["result"]["content"][0]["text"], paid(agents)) == ("Left it.", [])
