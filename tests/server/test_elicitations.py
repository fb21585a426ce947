import pytest

from iris.testing import call
from support.browsing import expect
from support.mcp_servers import ask, declare_talkative
from support.serving import Client, iris_serve

FIELDS = {
    "name": {"type": "string", "title": "Name"},
    "seats": {"type": "integer", "minimum": 1, "default": 2},
    "room": {"type": "string", "oneOf": [{"const": "n", "title": "North"}, {"const": "s", "title": "South"}]},
    "extras": {"type": "array", "items": {"type": "string", "enum": ["tea", "wifi"]}},
    "late": {"type": "boolean"},
    "note": {"type": "string"},
}


@pytest.mark.extras
async def test_only_the_runs_owner_sees_and_answers_a_question(agents, serve):
    log = declare_talkative(agents)
    runner = agents.runner([call("mcp__s__work", times="2"), ask(FIELDS)], "done", elicitation_handler="wait")
    client = await serve(runner, authenticate=lambda request: request.headers.get("User"))
    client.headers["User"], bob = "ada", {"User": "bob"}
    await client.start(run_id="r")
    asked = (await client.events("r", until="elicitation.requested"))[-1].data
    path, yes = f"/api/elicitations/{asked['elicitation_id']}", {"action": "accept", "actor": "forged"}

    assert (await client.get("/api/elicitations", headers=bob)).json() == []
    assert (await client.post(path, json=yes, headers=bob)).status_code == 404
    assert (await client.get("/api/elicitations")).json() == [asked]
    refused = await client.post(path, json=yes | {"content": {"room": "w"}})
    assert refused.status_code == 422 and "room" in refused.json()["error"]["message"]
    assert (await client.post(path, json=yes)).json()["run_id"] == "r"

    (resolved,) = (sent.data for sent in await client.events("r") if sent.kind == "elicitation.resolved")
    assert resolved["reply"]["actor"] == "ada" and log.answers == [
        {"action": "accept", "content": {"seats": 2}}
    ]


@pytest.mark.browser
async def test_a_form_is_filled_in_on_the_page(agents, tab):
    log = declare_talkative(agents)
    page = ask(message="Pay first.", mode="url", url="https://pay.example/1", elicitationId="1")
    agents.server.add(ask(FIELDS, ["name"], "<b>Who?</b>"), page, "All booked.", ask())
    form = tab.page.get_by_role("form", name="Question from an MCP server")
    async with iris_serve(agents.path) as server, Client(server.url) as client:
        await tab.open(server.url)
        tab.excuse("422")
        await tab.say("Go.")
        await expect(form).to_contain_text("<b>Who?</b>")
        await tab.button("Accept").click()
        await tab.sees("'name' is a required property")
        await form.get_by_label("Name").fill("李")
        for choice in ("South", "wifi", "No"):
            await form.get_by_label(choice, exact=True).check()
        await tab.button("Accept").click()
        await expect(form.get_by_role("link")).to_have_text("https://pay.example/1")
        await tab.link("Needs attention").click()
        await tab.sees("Needs attention", "Pay first.")
        await tab.button("Decline").click()
        await tab.sees("Nothing needs you")
        await tab.page.go_back()
        await tab.sees("It was answered.", "It was declined.", "All booked.")
        await expect(form).to_have_count(0)
        await tab.page.goto("about:blank")

        await client.events(await client.start(), until="elicitation.requested")
        assert await server.stop() == 0
    content = {"name": "李", "seats": 2, "room": "s", "extras": ["wifi"], "late": False}
    assert log.answers == [
        {"action": "accept", "content": content},
        {"action": "decline"},
        {"action": "cancel"},
    ]
