"""`iris acp`, message by message."""

import io
import sqlite3
from base64 import b64encode
from contextlib import closing
from importlib.util import find_spec

import pytest
from PIL import Image

from iris.harness import Approve
from iris.testing import HttpReply, call
from support.agents import FILE_TOOLS, answer
from support.command_line import IRIS
from support.doors import JsonRpc, actors, declare_payer, latest_run_becomes, paid
from support.mcp_servers import stdio_entry

pytestmark = [pytest.mark.extras, pytest.mark.skipif(not find_spec("acp"), reason="needs the acp extra")]


class Editor(JsonRpc):
    def prompt(self, *blocks):
        blocks = [{"type": "text", "text": one} if isinstance(one, str) else one for one in blocks]
        self.ask("session/prompt", sessionId=self.session, prompt=blocks)
        return self.next()

    def choose(self, request, kind):
        [option] = [one["optionId"] for one in request["params"]["options"] if one["kind"] == kind]
        self.reply(request, outcome={"outcome": "selected", "optionId": option})
        return self.next()

    def updates(self, kind):
        found = (one.get("update", {}) for one in self.notifications)
        return [update for update in found if update.get("sessionUpdate") == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "<image>") for update in self.updates(kind))


@pytest.fixture
def editor(agents):
    declare_payer(agents, *FILE_TOOLS, "human.ask", "exec.command", todo={"enabled": True})

    async def editor(session=None, folder=agents.workspace, servers=()):
        client = await Editor.start(agents, *IRIS, "acp", agents.path)
        await client.call("initialize", protocolVersion=1, clientInfo={"name": "Zed", "version": "1"})
        place = {"cwd": str(folder), "mcpServers": list(servers)}
        if session:
            assert "result" in await client.call("session/load", sessionId=session, **place)
        client.session = session or (await client.call("session/new", **place))["result"]["sessionId"]
        return client

    return editor


async def test_edits_show_as_diffs_in_the_editors_folder_and_the_checklist_as_a_plan(agents, editor):
    (project := agents.folder / "my project").mkdir()
    (file := project / "a.txt").write_text("old\nkept\n")
    Image.new("RGB", (2, 2)).save(image := io.BytesIO(), "PNG")
    agents.server.add(
        [
            "Looking.",
            call("write_todos", todos=[{"text": "Edit", "status": "done"}]),
            call("read_file", file_path="a.txt"),
        ],
        call("edit_file", file_path="a.txt", old_string="old", new_string="new"),
        call("write_file", file_path="a.txt", content="all\n"),
        call("exec_command", command="echo live; sleep 0.5; cat"),
        "改好了。",
    )
    zed = await editor(folder=project)
    asked = await zed.prompt(
        "Edit it.",
        {"type": "image", "mimeType": "image/png", "data": b64encode(image.getvalue()).decode()},
        {"type": "resource", "resource": {"uri": f"{file.as_uri()}#L1", "text": "unsaved ``` text"}},
    )
    shown = asked["params"]["toolCall"]
    assert shown["content"][0] == {"type": "diff", "path": str(file), "oldText": "old", "newText": "new"}
    assert (shown["kind"], shown["locations"]) == ("edit", [{"path": str(file)}])
    asked = await zed.choose(asked, "allow_once")
    assert "-kept" in str(asked["params"]["toolCall"]["content"])
    asked = await zed.choose(asked, "reject_once")
    assert (await zed.choose(asked, "allow_always"))["result"] == {"stopReason": "end_turn"}

    assert (file.read_text(), zed.said()) == ("new\nkept\n", "Looking.改好了。")
    assert [update["kind"] for update in zed.updates("tool_call")] == [
        "think",
        "read",
        "edit",
        "edit",
        "execute",
    ]
    assert zed.updates("plan")[-1]["entries"] == [
        {"content": "Edit", "priority": "medium", "status": "completed"}
    ]
    assert any("status" not in one and "live" in str(one) for one in zed.updates("tool_call_update"))
    assert all(part in str(agents.server.requests[0]) for part in ("a.txt (L1)", "unsaved", "image/png"))

    later = await editor(zed.session, project)
    assert (later.said(), len(later.updates("tool_call"))) == (zed.said(), 5)
    assert later.said("user_message_chunk").startswith("Edit it.<image>")
    listed = [
        (await later.call("session/list", cwd=str(one)))["result"]["sessions"]
        for one in (project, agents.workspace)
    ]
    assert [[one["sessionId"] for one in sessions] for sessions in listed] == [[zed.session], []]


async def test_an_approval_outlives_a_kill(agents, editor):
    agents.server.add(call("pay", euros=5), "Done.", "You're welcome.")
    await (zed := await editor()).prompt("Pay.")
    run = (await latest_run_becomes(agents, "waiting")).run
    await zed.kill()
    zed = await editor(zed.session)
    assert "pay needs approval" in zed.said()
    await zed.choose(await zed.prompt("Thanks."), "allow_once")
    assert paid(agents) == [5] and zed.said().endswith("Done.You're welcome.")
    assert (await actors(agents, run.run_id))[0].endswith("through Zed")


async def test_closing_the_editor_leaves_an_approval_and_cancelling_ends_it(agents, editor):
    agents.server.add(call("pay", euros=5))
    await (zed := await editor()).prompt("Pay.")
    zed.process.stdin.close()
    assert await zed.process.wait() == 0
    await latest_run_becomes(agents, "waiting")
    await (zed := await editor(zed.session)).prompt("Well?")
    zed.notify("session/cancel", sessionId=zed.session)
    assert (await zed.next())["result"] == {"stopReason": "cancelled"}
    assert "through Zed" in (await latest_run_becomes(agents, "cancelled")).error.message and not paid(agents)


async def test_an_approval_given_elsewhere_lets_the_prompt_end_and_a_prompt_answers_a_question(
    agents, editor
):
    agents.server.add(call("pay", euros=5), call("ask_question", question="Which card?"), "Done.")
    await (zed := await editor()).prompt("Pay.")
    await answer(agents.runner(), await latest_run_becomes(agents, "waiting"), Approve())
    assert (await zed.next())["result"] == {"stopReason": "end_turn"} and "Which card?" in zed.said()
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    assert "can't have an image" in (await zed.prompt("This one.", image))["error"]["message"]
    await zed.prompt("The blue one.")
    assert "The blue one." in str([one for one in agents.server.requests[-1]["input"] if "output" in one])


async def test_the_editors_mcp_servers_are_used_and_ask_and_their_keys_are_masked(agents, editor):
    entry, key = stdio_entry(), "sk-editor-0123456789abcdef"
    servers = [{"name": "small", **entry, "env": [{"name": "API_KEY", "value": key}]}]
    servers.append({"name": "broken", "command": "no-such-program", "args": [], "env": []})
    agents.server.add(call("mcp__small__echo", text="hello"), "Done.")
    zed = await editor(servers=servers)
    await zed.choose(await zed.prompt(f"Echo, with {key}."), "allow_once")
    assert "hello" in str(zed.updates("tool_call_update")[-1])
    assert not any(key.encode() in file.read_bytes() for file in agents.database.parent.glob("*.db*"))


async def test_what_cannot_be_read_or_done_gets_an_error_and_it_goes_on(agents, editor):
    agents.server.add(HttpReply(status=400), "Fine.")
    zed = await editor()
    zed.send("{not json")
    errors = [
        await zed.next(),
        await zed.call("no/such"),
        await zed.call("session/prompt", sessionId=zed.session),
        await zed.call("session/new", cwd="relative", mcpServers=[]),
        await zed.prompt({"type": "image", "mimeType": "image/png", "data": "AAAA"}),
        await zed.prompt({"type": "resource_link", "name": "a", "uri": "file://[a"}),
        await zed.call("session/load", sessionId="none", cwd=str(agents.workspace), mcpServers=[]),
        await zed.prompt("Fail."),
    ]
    assert [one["error"]["code"] for one in errors] == [-32700, -32601, *[-32602] * 4, -32002, -32603]
    assert (await zed.prompt("Go."))["result"] == {"stopReason": "end_turn"} and zed.said() == "Fine."


async def test_a_failed_commit_ends_the_turn_with_its_cause(agents, editor):
    agents.server.add("One.", "Two.")
    client = await editor()
    await client.prompt("Hello.")
    with closing(sqlite3.connect(agents.database)) as database:
        database.execute(
            "CREATE TRIGGER full BEFORE INSERT ON records WHEN new.kind = 'model.replied' "
            "BEGIN SELECT raise(ABORT, 'no room'); END"
        )
    assert "no room" in str((await client.prompt("Again."))["error"])
