"""Reading, finding, and looking back at runs."""

import asyncio
import json
import re

import pytest
import yaml

from iris.harness import Usage
from iris.ports import ModelReply
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS
from support.browsing import expect
from support.fleet import Fleet
from support.postgres import fresh_database

pytestmark = pytest.mark.browser


async def test_output_is_live_and_a_reply_can_be_had_as_written(agents, serve, tab):
    said = "2*3*4 in __init__.py, at https://example.com/a.\n\n```py\nif a < b:\n\tpass\n```"
    waits = "mkdir out; echo begun | tee out/a.txt; timeout 90 sh -c 'until [ -e go ]; do sleep 0.05; done'"
    tools = {"builtin": [*FILE_TOOLS, "exec.command"]}
    agents.declare(tools=tools, permissions={"execute": "allow"}, session={"backend": "none"})
    agents.callback((agents.workspace / "go").touch)
    model = ScriptedModel(
        call("exec_command", command=waits), call("publish_artifact", file_path="out/a.txt"), said
    )
    await tab.open((await serve(agents.runner(model_client=model))).base_url)
    await tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await expect(tab.page.get_by_text("Nothing is kept")).to_be_visible()
    await tab.say("Go.")

    await expect(tab.page.get_by_label("Output so far")).to_have_text("begun")
    (agents.workspace / "go").touch()
    for button, copied in (("Copy", said), ("Copy code", "if a < b:\n\tpass")):
        await tab.button(button).click()
        await expect(tab.button("Copied").first).to_be_visible()
        assert await tab.page.evaluate("navigator.clipboard.readText()") == copied
    await expect(tab.main.locator(".reply a")).to_have_attribute("href", "https://example.com/a")
    await tab.button("As written").click()
    await tab.sees("2*3*4 in __init__.py")
    assert await tab.download(tab.main.locator(".download")) == ("a.txt", b"begun\n")
    await expect(tab.button("Speak")).to_have_count(0)


async def test_conversations_are_found_renamed_exported_and_followed(agents, serve, tab):
    runner = agents.runner(model_client=ScriptedModel("The herring is pickled.", *["Yes."] * 32))
    for number in range(33):
        await runner.start(f"Topic {number}", session_id=f"s{number}")
    await tab.open((await serve(runner)).base_url)
    listed, search = tab.page.get_by_role("navigation").locator("li bdi"), tab.page.get_by_role("searchbox")

    await search.fill("Pickl")
    await expect(listed).to_have_text(["Topic 0"])
    await listed.click()
    await tab.button("Rename").click()
    await tab.page.keyboard.type("<b>Lunch</b>\n")
    await expect(tab.page.get_by_role("heading", level=1)).to_have_text("<b>Lunch</b>")
    await expect(listed).to_have_text(["<b>Lunch</b>"])
    _, exported = await tab.download(tab.button("Export"))
    assert json.loads(exported)["messages"] == await runner.export_messages("s0")
    await search.fill("")
    await tab.button("Show more").click()
    await expect(listed).to_have_count(33)
    await runner.delete_session("s1")
    await expect(listed).to_have_count(32)


async def test_an_old_run_has_its_configuration_its_cost_a_rerun_and_a_case(agents, serve, tab):
    def declare(text, name):
        context = f"system:\n  slots:\n    - name: role\n      content: {text}\n"
        (agents.folder / "context.yaml").write_text(context)
        prices = {"input": 100, "output": 100}
        agents.declare(
            context={"path": "context.yaml"},
            model={"name": name, "prices": prices},
            tools={"builtin": FILE_TOOLS},
        )

    def priced(text):
        return ModelReply(text=text, usage=Usage(input_tokens=9000, output_tokens=1000))

    declare("Look first.", "old")
    old = agents.runner(model_client=ScriptedModel(call("list_files"), priced("Looked."), priced("Again.")))
    cost = (await old.start("Look.", run_id="r", session_id="s")).run.usage.cost_usd
    total = cost + (await old.start("More.", session_id="s")).run.usage.cost_usd
    declare("Guess.", "new")
    await tab.open(
        (await serve(agents.runner(model_client=ScriptedModel("Guessed.")))).base_url, "#/conversations/s"
    )

    await expect(tab.main.locator(".footer").first).to_contain_text(
        re.compile(rf"openai/old · .* \${cost:.2f}")
    )
    await tab.sees(re.compile(rf"This conversation: .* \${total:.2f}"))
    await tab.link("Timeline").first.click()
    await tab.link("Configuration then").click()
    await tab.sees("From then to today")
    await tab.unfold()
    await tab.sees("- old", "+ new", "-       content: Look first.", "+       content: Guess.")
    await tab.page.get_by_label("Filter values").fill("system.slots.0.content")
    await expect(tab.page.get_by_role("region", name="Values").get_by_role("cell")).to_have_text(
        ["context.system.slots.0.content", "Look first.", "context.yaml:4"]
    )
    await tab.link("Rerun and test").click()
    await tab.button("Rerun with today's configuration").click()
    await tab.sees("This call was not made.")
    await expect(tab.main.locator(".sides section")).to_contain_text(["Looked.", "Guessed."])
    name, case = await tab.download(tab.button("Download as a test case"))
    assert (name, yaml.safe_load(case)["turns"][0]["input"]) == ("case.yaml", "Look.")
    await tab.link("Cost").click()
    await expect(tab.page.get_by_role("img", name="Cost for each day")).to_be_visible()
    await expect(tab.main.locator(".figures dd").last).to_have_text(f"${total:.2f}")


async def test_a_runs_changes_are_shown_undone_and_redone(agents, serve, tab):
    session, file = {"backend": "sqlite", "rewind": True}, agents.workspace / "plan.txt"
    agents.declare(tools={"builtin": FILE_TOOLS}, permissions={"writes": "allow"}, session=session)
    runner = agents.runner(
        model_client=ScriptedModel(call("write_file", file_path="plan.txt", content="Go.\n"), "Done.")
    )
    await runner.start("Plan.", session_id="s")
    await tab.open((await serve(runner)).base_url, "#/conversations/s")

    await tab.link("Changes").click()
    await expect(tab.main.locator(".added")).to_have_text("+Go.")
    await tab.button("Undo…").click()
    await expect(tab.page.get_by_role("dialog")).to_contain_text("These will be removed:plan.txt")
    assert file.exists()
    await tab.button("Undo").click()
    await tab.sees(re.compile("^Removed:"))
    assert not file.exists()
    await tab.button("Redo…").click()
    await tab.button("Redo").click()
    await tab.sees(re.compile("^Restored:"))
    assert file.read_text() == "Go.\n"


@pytest.mark.postgres
async def test_a_worker_on_postgres_takes_a_chat_through_its_approval(agents, tab):
    agents.server.add(call("pay_if_approved"), "The invoice is settled.")
    async with Fleet(agents.folder, agents.enter_context(fresh_database()), agents.server.url) as fleet:
        client, _ = await asyncio.gather(fleet.server(), fleet.workers(1))
        await tab.open(client.base_url)
        await tab.say("Pay it.")
        await tab.button("Approve").click()
        await tab.sees("The invoice is settled.", "Completed")
        await tab.page.get_by_role("searchbox").fill("nothing")
        await expect(tab.link("Pay it.")).to_have_count(0)
        await tab.page.get_by_role("searchbox").fill("invoice")
        await expect(tab.link("Pay it.")).to_be_visible()
        assert len(fleet.effects) == 1
        await tab.page.close()
