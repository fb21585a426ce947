"""Writing, attaching, speaking and sending."""

import asyncio
import io
import os
import re

import pytest
from PIL import Image

from iris import tool
from iris.exceptions import IrisModelError
from iris.testing import ScriptedModel, call
from support.agents import never
from support.browsing import expect, watched_tab
from support.speech import OTHER_SENTENCE, spoken, whisper_model
from support.traces import holding

pytestmark = pytest.mark.browser

_DROP = """target => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["dropped"], "dropped.txt"));
    return target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


async def test_a_file_is_checked_on_attaching_and_is_never_lost_in_silence(agents, serve, tab):
    model, chips = ScriptedModel("Seen."), tab.page.get_by_role("list", name="Attachments").locator("li")
    await tab.open((await serve(agents.runner(model_client=model), max_body_bytes=7_000_000)).base_url)
    tab.excuse("422")

    assert await tab.main.locator(".scroller").evaluate(_DROP) is False
    await expect(chips).to_contain_text(["dropped.txt"])
    await tab.page.reload()
    await tab.sees("Attach again: dropped.txt")
    await tab.attach("broken.png", b"no image", "image/png")
    await tab.sees("broken.png can't be attached.")
    await tab.attach("huge.bin", bytes(7_000_001))
    await tab.sees("huge.bin can't be attached. It has 7.0 MB")
    await expect(chips).to_have_count(0)
    # In base64, it would be over the server's limit.
    Image.frombytes("RGB", (1400, 1400), os.urandom(3 * 1400**2)).save(noise := io.BytesIO(), "PNG")
    await tab.attach("a\u00a0b\u3000c\u202fd:e.txt", b"a note")
    await tab.attach("noise.png", noise.getvalue(), "image/png")
    await tab.button("Send").click()

    await tab.sees("Seen.")
    [sent] = model.requests[0].messages
    assert (agents.workspace / sent.text.removeprefix("Attached file: ")).read_text() == "a note"
    assert len(sent.images) == 1
    await expect(tab.page.get_by_role("navigation").locator("li bdi")).to_have_text(["a b c d-e.txt"])


async def test_an_attached_file_is_deleted_with_its_conversation_though_another_names_it(agents, serve, tab):
    runner = agents.runner(model_client=(model := ScriptedModel("Seen.", "Me too.")))
    await tab.open((await serve(runner)).base_url)
    await tab.attach("note.txt", b"zq7secret")
    await tab.button("Send").click()
    await tab.sees("Seen.")
    # An upload that the page had saved for no conversation would stay for this one.
    await runner.start(model.requests[0].messages[0].text)
    assert len(holding(agents.folder, "zq7secret")) == 1

    await tab.button("Delete").click()
    await tab.button("Delete for good").click()

    await expect(tab.page.get_by_role("dialog")).to_contain_text("1 run")
    assert holding(agents.folder, "zq7secret") == []


async def test_a_slow_upload_is_shown_can_be_cancelled_and_outlives_its_view(agents, serve, tab):
    model, held = ScriptedModel("Seen."), asyncio.Queue()
    await tab.open((await serve(agents.runner(model_client=model))).base_url)
    await tab.page.route("**/uploads?*", held.put)
    for name in ("wrong.txt", "right.txt"):
        await tab.attach(name, b"text")
    await tab.composer.fill("Read it.")

    for way_out in ("Cancel sending", "Remove wrong.txt"):
        await tab.button("Send").click()
        await held.get()
        await tab.sees("Sending…", "0%")
        await tab.button(way_out).click()
    await tab.button("Send").click()
    upload = await held.get()
    await tab.link("Configuration").click()
    await tab.link("New conversation").click()
    await tab.sees("Sending…")
    await upload.continue_()

    await tab.sees("Seen.")
    await expect(tab.composer).to_have_value("")
    [request] = model.requests
    assert "right.txt" in request.messages[0].text and "wrong" not in request.messages[0].text


async def test_a_failure_is_tried_again_and_a_stop_holds_nothing_up(agents, serve, tab):
    async def wait():
        await never()

    model = ScriptedModel(IrisModelError("No key."), "Mended.", call("wait"), never)
    runner = agents.runner(model_client=model, tools=[tool(capabilities=["read"])(wait)])
    await tab.open((await serve(runner)).base_url)
    tab.excuse("ERR_FAILED|409|404")
    await tab.say("First.")
    await tab.sees("No key.")
    await expect(tab.page.get_by_role("navigation").locator("li small")).to_contain_text(["Failed · "])
    await tab.button("Try again").click()
    await tab.sees("Mended.")
    await expect(tab.main.locator(".said p")).to_have_text(["First."])
    await expect(tab.button("Try again")).to_have_count(0)

    await tab.say("Second.")
    await tab.sees("Running")
    await tab.page.route("**/cancel", lambda route: route.abort(), times=1)
    async with tab.page.expect_event("requestfailed", lambda request: request.url.endswith("cancel")):
        await tab.button("Stop").click()
    await tab.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(tab.main.get_by_text("can't be reached")).to_have_count(0)
    await tab.page.route("**/cancel", (held := asyncio.Queue()).put, times=1)
    await tab.button("Stop").click()
    async with tab.page.expect_response(lambda response: response.status == 409):
        await tab.say("Third.")
    await (await held.get()).continue_()
    await expect(tab.main.locator(".said p")).to_have_text(["First.", "Second.", "Third."])
    await expect(tab.main.locator(".call .state")).to_have_text("Stopped")

    await tab.button("Delete").click()
    await tab.button("Stop and delete").click()
    await expect(tab.page.get_by_role("dialog")).to_contain_text("It had 4 runs.")
    assert await runner.list_runs() == []


@pytest.mark.speech
async def test_speech_from_the_microphone_or_a_file_goes_into_the_composer(agents, serve, tmp_path):
    agents.declare(speech={"enabled": True, "model": str(whisper_model()), "language": "en"})
    client = await serve(runner := agents.runner())
    flags = (
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={spoken(tmp_path / 'said.wav', rate=48_000)}%noloop",
    )
    async with watched_tab(*flags) as tab:
        await tab.open(client.base_url)
        await tab.button("Speak").click()
        await expect(tab.button("Stop recording")).to_be_visible()
        # The device plays the sentence at its own pace.
        await asyncio.sleep(4)
        await tab.button("Stop recording").click()
        await expect(tab.composer).to_have_value(re.compile("close the door", re.I))
        await tab.attach("more.mp3", spoken(tmp_path / "more.mp3", OTHER_SENTENCE).read_bytes(), "audio/mpeg")
        await expect(tab.composer).to_have_value(re.compile("door.*thank you very much", re.I))
    assert await runner.list_runs() == []
