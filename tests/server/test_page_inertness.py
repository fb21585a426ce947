import socket

import pytest

from iris import tool
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS
from support.browsing import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def remote():
    """Another origin. Nothing may so much as connect to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_markup_from_models_tools_files_ids_and_titles_stays_text(agents, serve, tab, remote):
    markup = f'"><img src={remote}/a onerror=alert(1)><script>alert(2)</script>'
    name = "<img src=x onerror=alert(3)>.html"

    @tool(capabilities=["read"], description=markup)
    async def fetch(address: str):
        return f"Fetched {markup} ![x]({remote}/b)"

    async def is_inert():
        await tab.unfold()
        await expect(
            tab.page.locator("body :is(script, iframe, style, img:not([src$='icon.svg']))")
        ).to_have_count(0)
        assert markup in await tab.main.inner_text()

    (agents.workspace / name).write_text(markup)
    agents.declare(name=name, system=markup, tools={"builtin": FILE_TOOLS})
    said = (
        f"**Said** {markup}\n\n<iframe src={remote}/c></iframe>\n\n![cat]({remote}/d) "
        "[one](javascript:alert(4)) [two](data:text/html,x) [three](#/configuration) "
        f"[bank.example]({remote.replace('//', '//bank@')}/e)"
    )
    model = ScriptedModel(
        [said, call("fetch", address=markup), call("publish_artifact", file_path=name)],
        call("write_file", file_path=name + "2", content=markup),
    )
    runner = agents.runner(model_client=model, tools=[fetch])
    await runner.start(markup, session_id=f"{markup}/../?#%", run_id=f"%2F/{markup}")
    await tab.open((await serve(runner)).base_url)

    await tab.link(markup[:30]).click()
    await expect(tab.main.locator(".reply strong")).to_have_text("Said")
    await is_inert()
    links = tab.main.locator(".reply a")
    await expect(links).to_have_text([f"{remote}/a", f"{remote}/c", "bank.example"])
    link = links.last
    await expect(link).to_have_attribute("href", f"{remote}/e")
    await expect(link).to_have_attribute("rel", "noopener noreferrer")
    await tab.sees(f"bank.example ({remote}/e)", f"[image: cat] ({remote}/d)", f"Fetched {markup}")
    async with tab.page.expect_download():
        await tab.page.get_by_role("button", name=name).click()
    await tab.link("Timeline").click()
    await tab.link("Step 1").click()
    await tab.sees("Sources in force")
    await is_inert()
    for view, shown in (("Needs attention", "Approval needed"), ("Configuration", "Dependencies")):
        await tab.link(view).click()
        await tab.sees(shown)
        await is_inert()


async def test_markdown_that_is_too_deep_or_too_long_stays_readable(agents, serve, tab):
    deep, long = "> " * 5000 + "deep", "*long* " * 20_000
    agents.declare(compaction={"input_budget_tokens": 200_000})
    await tab.open((await serve(agents.runner(model_client=ScriptedModel(deep, long)))).base_url)
    await tab.say("One.")
    await tab.button("As written").click()
    await expect(tab.main.locator(".reply")).to_have_text(deep)
    await tab.say("Two.")
    await expect(tab.main.locator(".reply").last).to_have_text(long)
