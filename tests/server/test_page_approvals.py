import asyncio
import re
from urllib.parse import urlsplit

import pytest

from iris import tool
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS, until
from support.browsing import expect
from support.serving import Client, iris_serve

pytestmark = pytest.mark.browser


def write(name):
    return call("write_file", file_path=name, content="你好\n")


async def test_what_is_approved_is_seen_whole_and_no_keystroke_approves_it(agents, serve, tab):
    @tool(approval=True)
    async def pay(account: int):
        return "Paid."

    async def when_typing(_request):
        await is_typing.wait()
        return call("edit_file", file_path="a.txt", old_string="old", new_string="new")

    (agents.workspace / "a.txt").write_text("old\n")
    agents.declare(tools={"builtin": [*FILE_TOOLS, "exec.command", "human.ask"]})
    is_typing = asyncio.Event()
    model = ScriptedModel(
        call("read_file", file_path="a.txt"),
        when_typing,
        call("exec_command", command="echo safe\u202e\x1b[2K\r\u200b; touch ran"),
        call("pay", account=12345678901234567891),
        [write("b.txt"), write("c.txt")],
        call("ask_question", question="Which currency?", options=["Euros", "Yen"]),
        call("ask_question", question="Which year?"),
        "All done.",
    )
    runner = agents.runner(model_client=model, tools=[pay])
    await tab.open((await serve(runner)).base_url)
    tab.excuse("409")
    await tab.say("Go.")
    await tab.sees("Working")
    await tab.page.keyboard.type("y a")
    is_typing.set()

    await expect(tab.approval.locator(".removed")).to_have_text("-old")
    await expect(tab.approval.locator(".added")).to_have_text("+new")
    await expect(tab.link("Needs attention")).to_have_text("Needs attention1")
    await tab.page.keyboard.type(" y\n")
    await tab.sees("Not sent")
    assert (agents.workspace / "a.txt").read_text() == "old\n" and await runner.list_runs(phase="waiting")
    await tab.button("Approve").click()

    await expect(tab.approval.locator("pre")).to_have_text(
        "echo safeU+202E U+001B[2KU+000D U+200B; touch ran"
    )
    await tab.approval.get_by_label("Reason").fill("不行")
    await tab.button("Reject").click()
    await expect(tab.approval).to_contain_text("12345678901234567891")
    await tab.link("Needs attention").click()
    await expect(tab.page.get_by_role("heading", name="Needs attention")).to_be_visible()
    await expect(tab.approval).to_contain_text("12345678901234567891")
    await tab.button("Approve").click()
    await expect(tab.approval).to_contain_text(["b.txt", "c.txt"])
    await tab.button("Always approve write_file in this conversation").first.click()
    await tab.button("Yen").click()
    await tab.sees("Which year?")
    await tab.page.get_by_label("Your answer").fill("二〇二六")
    await tab.button("Answer").click()
    await tab.sees("Nothing needs you")
    await tab.page.go_back()

    await tab.sees("All done.", "Rejected by the web page: 不行")
    results = [message.text for message in model.requests[-1].messages if message.role == "tool"]
    assert results[2:4] == ["The user declined. 不行", "Paid."] and results[-2:] == ["Yen", "二〇二六"]
    assert (agents.workspace / "a.txt").read_text() == "new\n"
    assert sorted(path.name for path in agents.workspace.iterdir()) == ["a.txt", "b.txt", "c.txt"]


async def test_an_approval_and_a_call_outlive_a_killed_server_and_its_token(agents, tab):
    slow = "echo once >> effects; timeout 90 sh -c 'until [ -e go ]; do sleep 0.05; done'"
    config = agents.declare(
        tools={"builtin": [*FILE_TOOLS, "exec.command"]}, permissions={"execute": "allow"}
    )
    agents.callback((agents.workspace / "go").touch)
    agents.server.add(write("a.txt"), call("exec_command", command=slow), "Written.", "Noted.")
    tab.excuse("401|ERR_CONNECTION|ERR_INCOMPLETE_CHUNKED|ERR_EMPTY_RESPONSE|ERR_SOCKET_NOT_CONNECTED")
    notice, token = tab.page.locator("#connection"), tab.page.get_by_role("dialog").get_by_label("Token")
    async with iris_serve(config) as server, Client(server.url) as client:
        await tab.open(server.url)
        await tab.say("Write it.")
        await tab.approval.get_by_label("Reason").fill("Undecided")
        await client.start("Be slow.", run_id="slow")
        await until((agents.workspace / "effects").exists)
        port, place = urlsplit(server.url).port, tab.page.url
    await expect(notice).to_have_text("Reconnecting…")
    await tab.button("Approve").click()
    await tab.sees("The server can't be reached.")

    async with iris_serve(config, port=port, IRIS_SERVER_TOKEN="") as server:
        await token.fill("wrong")
        await token.press("Enter")
        await expect(token).to_have_value("")
        await token.fill(re.search(r"Iris is at (\S+)", server.output)[1])
        await token.press("Enter")
        await expect(notice).to_be_empty()
        await expect(tab.link("Needs attention")).to_have_text("Needs attention2")
        await expect(tab.approval.get_by_label("Reason")).to_have_value("Undecided")
        assert tab.page.url == place
        await tab.button("Approve").click()
        await tab.sees("Written.")
        await expect(tab.main.locator(".call .state")).to_have_text(["Done"])

        await tab.link("Needs attention").click()
        await tab.sees("Interrupted run")
        await tab.main.get_by_role("link", name="Be slow.").click()
        await expect(tab.composer).to_be_visible()
        await tab.page.get_by_label("Report it to the model").check()
        await tab.button("Recover").click()
        await tab.sees("Noted.")
    assert (agents.workspace / "a.txt").read_text("utf-8") == "你好\n"
    assert (agents.workspace / "effects").read_text() == "once\n"


async def test_a_reply_that_waits_for_an_approval_and_an_output_gets_both(agents, serve, tab):
    @tool(external=True)
    def locate(): ...

    agents.declare(tools={"builtin": FILE_TOOLS})
    model = ScriptedModel(
        [write("a.txt"), call("locate")], lambda request: f"So: {request.messages[-1].text}"
    )
    await tab.open((await serve(agents.runner(model_client=model, tools=[locate]))).base_url)
    await tab.say("Go.")
    await tab.page.get_by_role("button", name="Approve", exact=True).click()
    await expect(tab.approval).to_have_count(0)
    await tab.page.get_by_label("Its output").fill("In Oslo.\nBy the fjord.")
    await tab.page.get_by_role("button", name="Send output").click()
    await tab.sees("So: In Oslo.")
