import pytest

from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS
from support.browsing import expect
from support.serving import TOKEN, hosted

pytestmark = pytest.mark.browser


async def test_the_keyboard_alone_goes_from_the_token_to_a_steps_request(agents, serve, tab):
    agents.declare(tools={"builtin": FILE_TOOLS})
    model, keys = ScriptedModel(call("write_file", file_path="a", content="b"), "Written."), tab.page.keyboard
    tab.excuse("401")
    await tab.open((await serve(agents.runner(model_client=model))).base_url, token=None)

    await expect(tab.page.get_by_role("dialog").get_by_label("Token")).to_be_focused()
    await keys.type(f"{TOKEN}\n")
    await expect(tab.composer).to_be_focused()
    await keys.type("Write it.\n")
    await tab.tab_to(tab.button("Approve"), "Shift+Tab")
    await keys.press("Space")
    await expect(tab.page.locator("[aria-live]")).to_have_text("Written.")
    await expect(tab.composer).to_be_focused()
    await tab.tab_to(tab.link("Timeline"), "Shift+Tab")
    await keys.press("Enter")
    await expect(tab.page.get_by_role("heading", name="Run")).to_be_focused()
    await tab.tab_to(tab.page.get_by_role("slider"))
    await keys.press("ArrowRight")
    await tab.sees("Sources in force")
    await tab.tab_to(tab.link("Step 1"))
    await keys.press("Enter")
    await expect(tab.page.get_by_role("heading", name="Step 1")).to_be_focused()
    await tab.tab_to(tab.link("Configuration").first, "Shift+Tab")
    await keys.press("Enter")
    await tab.sees("Dependencies")
    await tab.tab_to(tab.button("Skip to the content"), "Shift+Tab")
    await keys.press("Enter")
    await expect(tab.page.get_by_role("heading", name="Configuration")).to_be_focused()


async def test_the_keyboard_alone_finds_edits_renames_undoes_and_reruns(agents, serve, tab):
    agents.declare(tools={"builtin": FILE_TOOLS}, session={"backend": "sqlite", "rewind": True})
    model, keys = (
        ScriptedModel(call("write_file", file_path="a", content="b"), "Written.", "No."),
        tab.page.keyboard,
    )
    await (runner := agents.runner(model_client=model)).start("Write it.")
    await tab.open((await serve(runner)).base_url)

    async def press(target, key="Tab"):
        await tab.tab_to(target, key)
        await keys.press("Enter")

    await press(tab.link("Needs attention"), "Shift+Tab")
    await press(tab.button("Edit"))
    await keys.press("End")
    await keys.type(".txt")
    await press(tab.button("Approve as edited"))
    await expect(tab.main.get_by_text("Edited and approved")).to_be_focused()
    await tab.tab_to(tab.page.get_by_role("searchbox"), "Shift+Tab")
    await keys.type("write")
    await press(tab.page.get_by_role("navigation").get_by_role("link", name="Write it."))
    await tab.sees("Completed")
    await press(tab.button("Rename"), "Shift+Tab")
    await keys.type("Mine\n")
    await expect(tab.page.get_by_role("heading", level=1)).to_have_text("Mine")
    await press(tab.button("As written"))
    await press(tab.link("Changes"))
    await tab.sees("a.txt")
    await press(tab.button("Undo…"))
    await press(tab.button("Undo"))
    await expect(tab.button("Undo…")).to_be_focused()
    await press(tab.link("Rerun and test"), "Shift+Tab")
    await press(tab.button("Rerun with today's configuration"))
    await tab.sees("It diverged.")
    await press(tab.link("Cost"), "Shift+Tab")
    await tab.sees("By day")
    assert not (agents.workspace / "a.txt").exists()


async def test_no_view_scrolls_sideways_on_a_narrow_dark_screen(agents, serve, tab):
    long = "x" * 200
    agents.declare(name=long[:60], system=long, tools={"builtin": FILE_TOOLS})
    said = f"{long} {'汉字' * 50}\n\n```\n{long}\n```\n\n| {long} | b |\n| - | - |\n| 1 | 2 |"
    model = ScriptedModel([said, call("write_file", file_path=long, content=long)])
    runner = agents.runner(model_client=model)
    await runner.start(long, run_id=long)
    await tab.page.set_viewport_size({"width": 375, "height": 700})
    await tab.open((await serve(runner)).base_url)
    menu, body = tab.page.get_by_role("button", name="Menu"), tab.page.locator("body")

    await expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    await tab.page.emulate_media(color_scheme="dark")
    await expect(body).to_have_css("background-color", "rgb(23, 23, 29)")
    await expect(menu).to_have_text("Menu1")
    for in_menu, link, shown in (
        (True, "Needs attention", tab.approval),
        (True, "Configuration", tab.main.get_by_text("Dependencies")),
        (True, long[:80], tab.main.get_by_role("table")),
        (False, "Timeline", tab.page.get_by_role("slider")),
        (False, "Step 0", tab.main.get_by_text("Sources in force")),
    ):
        if in_menu:
            await menu.click()
            assert await tab.sideways_scroll() == 0
        await tab.link(link).click()
        await expect(shown).to_be_visible()
        await tab.unfold()
        assert await tab.sideways_scroll() == 0, link


async def test_a_user_whom_the_host_knows_by_a_cookie_is_asked_for_no_token(agents, tab):
    from iris_server import create_app

    agents.declare(tools={"builtin": FILE_TOOLS})
    runner = agents.runner(model_client=ScriptedModel("Read it."))
    app = create_app(runner, authenticate=lambda request: request.cookies.get("user"))
    url = await agents.enter_async_context(hosted(app))
    await tab.page.context.add_cookies([{"name": "user", "value": "ada", "url": url}])

    await tab.open(url, token=None)
    await tab.attach("notes.txt", b"Teal.")
    await tab.say("Read this.")
    await tab.sees("Read it.")
    await expect(tab.page.get_by_role("dialog")).to_have_count(0)
