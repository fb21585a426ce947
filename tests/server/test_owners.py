"""`create_app(authenticate=...)`: every route, tried by a second user."""

import pytest

from iris import tool
from iris.testing import ScriptedModel, call
from support.serving import Client, hosted

pytestmark = pytest.mark.extras

USERS = {"Bearer ada": ("ada", "ada@laptop"), "Bearer bo": "bo"}


@tool(approval=True)
def pay():
    return "Paid."


@pytest.fixture(params=["in the server", "by workers"])
async def clients(request, agents, backend):
    from iris_server import create_app

    agents.declare(tools={"builtin": ["file.publish"]}, limits={"max_model_steps": 5})
    (agents.workspace / "bill.txt").write_text("Private.")
    model = ScriptedModel(call("publish_artifact", file_path="bill.txt"), call("pay"), "For Bo.", "For Ada.")
    runner = agents.runner(model_client=model, tools=[pay])
    app = create_app(
        runner,
        authenticate=lambda request: USERS.get(request.headers.get("authorization")),
        wake_workers=runner.advance if request.param == "by workers" else None,
    )
    url = await agents.enter_async_context(hosted(app))
    return runner, *[await agents.enter_async_context(Client(url, name)) for name in ("ada", "bo", "eve")]


async def test_every_route_is_scoped(clients):
    runner, ada, bo, stranger = clients
    await ada.start("Private.", run_id="r", session_id="s")
    await ada.events("r", until="interaction.requested")
    waiting, [stored] = await ada.result("r"), await runner.list_runs()
    digest = waiting["artifacts"][0]["digest"]
    asked = waiting["pending_interaction"]["interaction_id"]
    bodies = {
        "resume": {"interaction_id": asked, "response": {"type": "approve"}},
        "patch": {"title": "Mine now."},
        "e": {"action": "accept"},
        "import": {"messages": [{"role": "user", "content": "Bo's own."}]},
    }
    paths = (await ada.get("/openapi.json")).json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/api")]
    # An import makes a conversation of that name, which is then Bo's to read.
    for method, path in sorted(routes, key=lambda route: route[1].endswith("import")):
        for run_id, session_id in (("r", "s"), (stored.run_id, stored.session_id)):
            url = path.format(run_id=run_id, session_id=session_id, digest=digest, step=0, elicitation_id="e")
            sent = (
                {"json": bodies.get(method) or bodies.get(url.rpartition("/")[2], {})}
                if method in ("post", "patch")
                else {}
            )
            assert (await stranger.request(method, url, **sent)).status_code == 401, url
            response = await bo.request(method, url, params={"text": "private"}, **sent)
            assert "Private" not in response.text and asked not in response.text, url
            assert response.status_code == 404 or "{" not in path or path.endswith("import"), url
    assert len(routes) >= 20 and await ada.result("r") == waiting
    assert [(await bo.get(f"/api/{name}")).json() for name in ("runs", "approvals")] == [[], []]
    assert (await ada.get(f"/api/blobs/{digest}")).text == "Private."

    await bo.start("Mine.", run_id="r", session_id="s")
    assert "Private" not in str(await bo.events("r")) and (await bo.result("r"))["text"] == "For Bo."
    await ada.approve("r")
    [resolved] = [sent for sent in await ada.events("r") if sent.kind == "interaction.resolved"]
    assert (resolved.data["response"]["actor"], (await ada.result("r"))["text"]) == ("ada@laptop", "For Ada.")


async def test_a_user_cannot_choose_what_only_the_host_may(clients):
    runner, ada, *_ = clients
    for fields, status in (
        ({"model": "openai/dearer"}, 403),
        ({"memory_namespace": "bo"}, 403),
        ({"limits": {"max_model_steps": 6}}, 403),
        ({"owner": "bo"}, 422),
    ):
        assert (await ada.post("/api/runs", json={"input": "Go.", **fields})).status_code == status, fields
    assert not await runner.list_runs()


async def test_a_user_finds_and_counts_only_their_own_and_cannot_rerun(clients):
    _, ada, bo, _ = clients
    await ada.start("Private.", run_id="r", session_id="s")
    await ada.approve("r")
    await ada.events("r")
    assert (await ada.patch("/api/sessions/s", json={"title": "Bills"})).status_code == 204

    async def seen(client):
        found = (await client.get("/api/search?text=private")).json()["sessions"]
        tokens = sum(day["usage"]["input_tokens"] for day in (await client.get("/api/usage")).json())
        return [(one["session_id"], one["latest_run"]["run_id"], one["title"]) for one in found], tokens

    used = (await ada.result("r"))["run"]["usage"]["input_tokens"]
    assert used and (await seen(ada), await seen(bo)) == (([("s", "r", "Bills")], used), ([], 0))
    assert "Private." in (await ada.get("/api/runs/r/case")).text
    assert (await ada.get("/api/runs/r/configuration")).json()["changes"] == []
    assert (await ada.post("/api/runs/r/rerun")).status_code == 403
