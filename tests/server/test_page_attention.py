"""Approvals and recovery: nothing runs unread, and each card says what really happened."""

import re

import pytest

from iris import tool
from iris.harness import Approve, Reject, RunLimits
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS, FastClock, answer, never, until
from support.browsing import expect
from support.families import FamilyModel, declare_family, delegate
from support.serving import Client, iris_serve

pytestmark = pytest.mark.browser

_CLICK_ON_ARRIVAL = """() => new Promise(done => new MutationObserver((_, observer) => {
    const button = document.querySelector(".asking .primary");
    if (!button) return;
    observer.disconnect();
    done(button.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1})));
}).observe(document.body, {childList: true, subtree: true}) ?? (location.hash = "#/attention"))"""
_MOVE_AND_CLICK = """button => {
    button.closest("ul").style.marginTop = "40px";
    return button.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1}));
}"""


def write(name):
    return call("write_file", file_path=name, content="new\n")


async def test_a_card_keeps_its_place_says_its_outcome_and_takes_no_stray_click(agents, serve, tab):
    agents.declare(tools={"builtin": FILE_TOOLS})
    model, clock = ScriptedModel(*map(write, "abcd"), *["Yes."] * 40), FastClock()
    runner = agents.runner(model_client=model, clock=clock)
    waiting = [await runner.start(f"Write {name}.") for name in "abc"]
    await runner.start("Write d.", limits=RunLimits(interaction_timeout_seconds=3600))
    for number in range(31):
        await runner.start(f"Topic {number}")
    await tab.page.set_viewport_size({"width": 1280, "height": 1700})
    await tab.open((await serve(runner)).base_url)
    tab.excuse("409")
    cards, approve = tab.main.get_by_role("listitem"), tab.button("Approve")

    assert await tab.page.evaluate(_CLICK_ON_ARRIVAL) is False
    await expect(cards.get_by_role("link")).to_have_text([f"Write {name}." for name in "abcd"])
    await expect(approve.first).to_be_enabled()
    assert await approve.first.evaluate(_MOVE_AND_CLICK) is False
    places = [await card.bounding_box() for card in await cards.all()]
    spot = await approve.first.bounding_box()
    await approve.first.click()
    await expect(cards.nth(0)).to_contain_text("Approved by the web page.")
    await tab.page.mouse.click(spot["x"] + 5, spot["y"] + 5)
    await answer(runner, waiting[1], Reject("Not b.", actor="another tab"))
    await expect(cards.nth(1)).to_contain_text("Rejected by another tab: Not b.")

    async def approve_first(route):
        await answer(runner, waiting[2], Approve(actor="another tab"))
        await route.continue_()

    await tab.page.route("**/resume", approve_first, times=1)
    await tab.button("Reject").first.click()
    await expect(cards.nth(2)).to_contain_text("Your answer was not used. Approved by another tab.")
    await clock.sleep(4000)
    await approve.click()
    await expect(cards.nth(3)).to_contain_text("Your answer was not used. It had expired")
    assert [await card.bounding_box() for card in await cards.all()] == places
    assert sorted(path.name for path in agents.workspace.iterdir()) == ["a", "c"]


async def test_calls_wait_together_are_edited_and_say_how_they_ended(agents, serve, tab):
    @tool(approval=True)
    def pay(to: str, dollars: int):
        return f"Paid {to} {dollars}."

    (agents.workspace / "a").write_text("new")
    agents.declare(tools={"builtin": [*FILE_TOOLS, "human.ask"]})
    model = ScriptedModel(
        call("read_file", file_path="a"),
        [call("pay", to="shop", dollars=900), write("a")],
        call("ask_question", question="Which year?"),
        write(".env"),
    )
    await tab.open((await serve(agents.runner(model_client=model, tools=[pay]))).base_url)
    tab.excuse("422")
    await tab.say("Go.")

    await expect(tab.approval).to_contain_text(["900", "The newline at the end of the file is added."])
    approve = tab.button("Approve").first
    colour = await approve.evaluate("one => getComputedStyle(one).backgroundColor")
    await approve.hover()
    await expect(approve).to_have_css("background-color", colour)
    await tab.button("Edit").first.click()
    await expect(tab.approval.first.get_by_role("button", name="Approve", exact=True)).to_have_count(0)
    for text, problem in (
        ("{", "dollars must be valid JSON."),
        ('"many"', "the run still waits"),
        ("9", None),
    ):
        await tab.page.get_by_label("dollars").fill(text)
        await tab.button("Approve as edited").click()
        await tab.sees(problem or "Edited and approved")
    await expect(tab.approval).to_have_count(1)
    await tab.approval.get_by_label("Reason").fill(reason := "Not that one. " * 20 + "The end.")
    await tab.button("Reject").click()
    await tab.page.get_by_label("Your answer").fill("   ")
    await tab.button("Answer").click()
    await tab.sees("Write an answer, or decline.")
    await tab.say("2026")
    # It needs its own approval each time.
    await expect(tab.approval.get_by_role("button")).to_have_text(["Approve", "Edit", "Reject"])
    await tab.button("Stop").click()

    await expect(tab.main.locator(".call .state")).to_have_text(
        ["Done", "Done", "Rejected", "Done", "Not run"]
    )
    results = [message.text for message in model.requests[-1].messages if message.role == "tool"]
    assert "Paid shop 9." in results[1] and results[3] == "2026"
    await tab.link("Timeline").click()
    await tab.main.get_by_text("All of it").first.click()
    await tab.sees(reason, "Not run")


async def test_a_subagents_call_is_named_has_no_always_and_has_its_own_configuration(agents, serve, tab):
    declare_family(agents, {"scout": {"tools": {"builtin": ["file.write"]}}})
    model = FamilyModel(parent=[delegate(), "All clear."], scout=[write("notes.txt"), "Written."])
    await agents.runner(model_client=model).start("Scout.", session_id="s")
    await tab.open((await serve(agents.runner(model_client=model))).base_url, "#/conversations/s")

    await expect(tab.approval.get_by_role("button")).to_have_text(["Approve", "Edit", "Reject"])
    await tab.button("Approve").click()
    await tab.sees('write_file {"file_path":"notes.txt"', "All clear.")
    await tab.link("Open its run").click()
    await tab.sees("a subagent's work")
    await tab.link("Timeline").click()
    await tab.link("Step 0").click()
    await tab.sees("scout.yaml", "which is still today's")
    await tab.link("See its values").click()
    await tab.sees("Nothing has changed.", "scout.yaml:")


async def test_a_crash_names_its_call_and_the_timeline_shows_both_attempts(agents, serve, tab):
    slow = "echo once >> effects; timeout 90 sh -c 'until [ -e go ]; do sleep 0.05; done'"
    allowed, model = {"execute": "allow"}, {"provider": "openai", "name": "m", "base_url": agents.server.url}
    scout = {"model": model, "tools": {"builtin": ["exec.command"]}, "permissions": allowed}
    declare_family(agents, {"scout": scout}, builtin=["exec.command"], permissions=allowed)
    agents.callback((agents.workspace / "go").touch)
    its_own = call("exec_command", command=slow.replace("effects", "scouted"))
    agents.server.add(call("exec_command", command=slow), never, delegate(), its_own)
    async with iris_serve(agents.path) as server, Client(server.url) as client:
        await client.start("Be slow.", run_id="slow")
        await until((agents.workspace / "effects").exists)
        await client.start("Think.")
        await until(lambda: len(agents.server.requests) == 2)
        await client.start("Delegate.")
        await until((agents.workspace / "scouted").exists)
    (agents.workspace / "go").touch()
    runner = agents.runner(model_client=ScriptedModel("Done."))
    await tab.open((await serve(runner)).base_url, "#/attention")
    cards = tab.main.get_by_role("region", name="Interrupted run")

    await expect(cards).to_contain_text(
        ["echo once >> effects", "No call had begun.", "echo once >> scouted"]
    )
    assert [await card.get_by_role("radio").count() for card in await cards.all()] == [3, 0, 3]
    [child] = [run for run in await runner.list_runs(subagents=True) if run.parent_run_id]
    await tab.page.evaluate("id => { location.hash = `#/runs/${id}` }", child.run_id)
    await tab.sees("Left by a crash", "echo once >> scouted", "Recover")
    await tab.page.evaluate("location.hash = '#/runs/slow'")
    await tab.sees("Run slow", "Left by a crash", "1 tool call", "Crashed")
    await tab.page.get_by_label("Retry the call").check()
    await tab.button("Recover").click()
    await expect(cards).to_have_count(0)
    await until(lambda: (agents.workspace / "effects").read_text() == "once\nonce\n")
    await tab.page.reload()
    await expect(tab.page.get_by_role("region", name="Timeline")).to_contain_text(
        re.compile("Began.*Crashed.*by the web page, who chose to retry.*Began again.*attempt 2", re.S)
    )
