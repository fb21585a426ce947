import asyncio
import io
import re

import pytest
from PIL import Image

from iris.exceptions import IrisModelError
from iris.harness import ReasoningDelta, TextDelta
from iris.ports import ModelReply
from iris.testing import ScriptedModel, call
from iris_domain.errors import ModelErrorCode
from support.agents import FILE_TOOLS, FastClock, never
from support.browsing import expect
from support.families import FamilyModel, declare_family, delegate
from support.serving import TOKEN, hosted

pytestmark = pytest.mark.browser


async def test_a_chat_shows_calls_markdown_attachments_and_artifacts(agents, serve, tab):
    (agents.workspace / "账本.txt").write_text("收入 42", "utf-8")
    agents.declare(tools={"builtin": FILE_TOOLS})
    model = ScriptedModel(
        [call("read_file", file_path="账本.txt"), call("read_file", file_path="absent.txt")],
        call("publish_artifact", file_path="账本.txt"),
        "总数是 **42**。\n\n| a | b |\n| - | - |\n| 1 | 2 |",
    )
    await tab.open((await serve(agents.runner(model_client=model))).base_url)
    Image.new("RGB", (30, 20), "red").save(picture := io.BytesIO(), "PNG")
    files = [
        {"name": "red.png", "mimeType": "image/png", "buffer": picture.getvalue()},
        {"name": "笔记 #1.txt", "mimeType": "text/plain", "buffer": b"a note"},
    ]
    async with tab.page.expect_file_chooser() as chooser:
        await tab.button("Attach").click()
    await (await chooser.value).set_files(files)

    await tab.composer.fill("请看账本")
    await tab.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    await tab.composer.press("Shift+Enter")
    await tab.say(await tab.composer.input_value() + "谢谢")

    await expect(tab.main.locator(".reply strong")).to_have_text("42")
    await expect(tab.main.get_by_role("cell")).to_have_text(["1", "2"])
    await expect(tab.main.locator(".call .state")).to_have_text(["Done", "Error", "Done"])
    await expect(tab.main.locator(".said img")).to_have_js_property("naturalWidth", 30)
    await expect(tab.link("请看账本 谢谢")).to_have_attribute("aria-current", "page")
    await expect(tab.composer).to_have_value("")
    sent = model.requests[0].messages[0]
    path = re.fullmatch(r"请看账本\n谢谢\n\nAttached file: (.*笔记 #1.txt)", sent.text)[1]
    assert (agents.workspace / path).read_text() == "a note" and len(sent.images) == 1
    assert "token" not in tab.page.url and "收入" not in await tab.main.inner_text()
    await tab.unfold()
    await tab.sees("收入 42")
    async with tab.page.expect_download() as download:
        await tab.page.get_by_role("button", name="账本.txt").click()
    assert (await (await download.value).path()).read_text("utf-8") == "收入 42"


class Stumbling:
    """Fails half way through its first attempt, and holds its second until it is let go."""

    def __init__(self):
        self.may_fail, self.may_end = asyncio.Event(), asyncio.Event()

    async def complete(self, request, on_delta=None):
        if not self.may_fail.is_set():
            on_delta(TextDelta(text="Void"))
            await self.may_fail.wait()
            raise IrisModelError("Overloaded.", ModelErrorCode.SERVER_ERROR)
        on_delta(ReasoningDelta(text="Let me count."))
        on_delta(TextDelta(text="**One** "))
        await self.may_end.wait()
        return ModelReply(text="**One** two")


async def test_the_text_before_a_stop_stays_and_is_marked(agents, serve, tab):
    replies = tab.main.locator(".reply")
    await tab.open((await serve(agents.runner(model_client=Stumbling()))).base_url)
    await tab.say("Count.")
    await expect(replies).to_have_text(["Void"])

    await tab.button("Stop").click()

    for _ in range(2):
        await tab.sees("This reply is partial.")
        await expect(replies).to_have_text(["Void"])
        await tab.page.reload()


async def test_a_retry_or_a_reload_in_the_middle_of_a_stream_repeats_nothing(agents, serve, tab):
    model, replies = Stumbling(), tab.main.locator(".reply")
    await tab.open((await serve(agents.runner(model_client=model, clock=FastClock()))).base_url)
    await tab.say("Count.")
    await expect(replies).to_have_text(["Void"])
    model.may_fail.set()
    await expect(replies).to_have_text(["One"])
    await expect(replies.locator("strong")).to_be_visible()
    await tab.composer.fill("Half a thought")

    await tab.page.reload()

    await tab.sees("Overloaded.", "Let me count.")
    await expect(replies).to_have_text(["One"])
    await expect(tab.composer).to_have_value("Half a thought")
    # A tab that is shown again opens a new connection, which sends the reply from its beginning.
    stale = await replies.element_handle()
    await tab.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await stale.wait_for_element_state("hidden")
    await expect(replies).to_have_text(["One"])
    model.may_end.set()
    await expect(replies).to_have_text(["One two"])
    await expect(tab.main.locator(".said p")).to_have_text(["Count."])


async def test_what_was_typed_survives_an_error_and_is_run_once(agents, serve, tab):
    model = ScriptedModel(never, IrisModelError("No such model."))
    runner = agents.runner(model_client=model)
    await tab.open((await serve(runner)).base_url)
    tab.excuse("ERR_FAILED|409")

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await tab.page.route("**/api/runs", lose_the_answer, times=1)
    await tab.say("First.")
    await tab.sees("The server can't be reached.")
    await expect(tab.composer).to_have_value("First.")
    await tab.composer.press("Enter")
    await tab.sees("Working")
    assert len(await runner.list_runs()) == 1

    await tab.say("Second.")
    await tab.sees("Not sent")
    await tab.button("Stop").click()
    await tab.sees("Stopped")
    await expect(tab.composer).to_have_value("Second.")
    await tab.button("Send").click()
    await tab.sees("Failed", "No such model.")


async def test_conversations_and_runs_come_in_pages_and_a_deletion_says_what_remains(agents, serve, tab):
    runner = agents.runner(model_client=ScriptedModel(*["Yes."] * 43))
    for number in range(31):
        await runner.start(f"Topic {number}")
    for number in range(12):
        last = await runner.start(f"Message {number}", session_id="a/b")
    fork = await runner.fork(last.run.run_id)
    await tab.open((await serve(runner)).base_url)
    listed, said = tab.page.get_by_role("navigation").get_by_role("listitem"), tab.main.locator(".said p")

    await expect(listed).to_have_count(30)
    await tab.button("Show more").click()
    await expect(listed).to_have_count(32)
    await tab.link("Message 0").click()
    await expect(said).to_have_text([f"Message {number}" for number in range(2, 12)])
    await expect(said.last).to_be_in_viewport()
    await tab.button("Show earlier messages").click()
    await expect(said).to_have_text([f"Message {number}" for number in range(12)])

    await tab.button("Delete").click()
    await tab.page.keyboard.press("Enter")
    await expect(tab.page.get_by_role("dialog")).to_have_count(0)
    assert len(await runner.list_runs("a/b")) == 12
    await tab.button("Delete").click()
    await tab.button("Delete for good").click()
    await expect(tab.page.get_by_role("dialog")).to_contain_text(re.compile(f"12 runs.*{fork}"))
    await expect(listed).to_have_count(31)
    assert await runner.list_runs("a/b") == []


async def test_under_a_prefix_queued_runs_hold_one_connection(agents, tab):
    from fastapi import FastAPI

    from iris_server import create_app

    async def nobody(_session_id):
        await asyncio.sleep(0)

    runner, host = agents.runner(model_client=ScriptedModel(*["Yes."] * 6)), FastAPI()
    host.mount("/agent", app := create_app(runner, token=TOKEN, wake_workers=nobody))
    host.state.dispatch = app.state.dispatch
    await tab.open(f"{await agents.enter_async_context(hosted(host))}/agent")
    states = tab.main.locator(".footer .state")

    # With a waiting stream for each, the browser would have no connection left for the seventh.
    for number in range(1, 8):
        await tab.say(f"Task {number}")
        await expect(states).to_have_text(["Queued"] * number)
    await tab.button("Withdraw").last.click()
    await expect(states.last).to_have_text("Stopped")
    session_id = (await runner.list_runs())[0].session_id
    while await runner.list_runs(phase="queued"):
        await runner.advance(session_id)

    await expect(states).to_have_text(["Completed"] * 6 + ["Stopped"])


async def test_a_subagent_has_a_view_of_its_own_and_is_answered_on_its_parent(agents, serve, tab):
    declare_family(agents, {"scout": {"tools": {"builtin": ["human.ask"]}}})
    asking = call("ask_question", question="Which way?", options=["North"])
    model = FamilyModel(parent=[delegate("Look around."), "All clear."], scout=[asking, "Nothing here."])
    runner = agents.runner(model_client=model)
    await runner.start("Scout.", session_id="s")
    await tab.open((await serve(runner)).base_url, "#/conversations/s")

    await tab.link("Open its run").click()
    await tab.sees("a subagent's work", "Look around.", "Answer it in its parent's conversation")
    await expect(tab.main.get_by_role("button")).to_have_count(0)
    await tab.page.go_back()
    await tab.button("North").click()
    await tab.sees("All clear.")
