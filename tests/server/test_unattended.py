"""What a server does when nobody asks, and when its store fails."""

import asyncio
import json

import pytest

from iris import tool
from iris.exceptions import IrisStoreError
from iris.harness import AgentRunRequest, RunLimits
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from support.agents import FastClock
from support.serving import TOKEN, Client, hosted
from support.stores import WrappedStore, kinds

pytestmark = pytest.mark.extras


@tool(approval=True)
def pay():
    return "Paid."


@pytest.fixture
def serve(agents, monkeypatch):
    """With the app's lifespan, in which it sweeps."""
    from iris_server import create_app

    monkeypatch.setattr("iris_hosting.sweeping.SWEEP_SECONDS", 0.02)

    async def serve(runner):
        app = create_app(runner, token=TOKEN)
        await agents.enter_async_context(app.router.lifespan_context(app))
        return await agents.enter_async_context(Client(await agents.enter_async_context(hosted(app))))

    return serve


class FillingDisk(WrappedStore):
    """It is full from the first reply on, until a test makes room."""

    def __init__(self):
        super().__init__(InMemoryStore(), self.write)
        self.is_full = None

    async def write(self, append, commit):
        if self.is_full is None and "model.replied" in kinds(append):
            self.is_full = True
        if self.is_full:
            raise IrisStoreError("The disk is full.")
        await commit()


@pytest.mark.parametrize("is_enqueued", [False, True])
async def test_a_failed_commit_ends_the_stream_and_health_says_so_until_there_is_room(
    agents, serve, is_enqueued
):
    runner = agents.runner(model_client=ScriptedModel("Lost.", "Done."), store=(disk := FillingDisk()))
    client = await serve(runner)
    if is_enqueued:
        await runner.enqueue(AgentRunRequest(input="Go.", run_id="r"))
    else:
        await client.start(run_id="r")
    for _ in ("as it happens", "afterwards"):
        last = (await client.events("r"))[-1]
        assert last.kind == "error" and "disk is full" in last.data["error"]["message"]
    health = await client.get("/health")
    assert health.status_code == 503 and "can't be written" in health.text

    disk.is_full = False
    assert (await client.get("/health")).status_code == 200 and len(await disk.list_sessions()) == 1
    await client.post("/api/runs/r/recover", json={})
    assert (await client.events("r"))[-1].data["stop_reason"] == "completed"


async def test_a_failed_commit_ends_a_turn_of_ag_ui_and_of_mcp_with_its_cause(agents, serve):
    client = await serve(agents.runner(model_client=ScriptedModel("A.", "B."), store=(disk := FillingDisk())))
    body = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Go."}]}
    last = json.loads((await client.post("/api/ag-ui", json=body)).text.split("data:")[-1])
    assert (last["type"], last["code"]) == ("RUN_ERROR", "unavailable") and "disk is full" in last["message"]

    disk.is_full = None
    headers = {"accept": "application/json, text/event-stream"}

    async def rpc(method, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await client.post("/mcp", json=body, headers=headers)

    about = {"name": "test", "version": "1"}
    hello = await rpc("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
    headers["mcp-session-id"] = hello.headers["mcp-session-id"]
    answer = await rpc("tools/call", name="ask", arguments={"prompt": "Go."})
    result = json.loads(answer.text.split("data:")[-1])["result"]
    assert result["isError"] and "disk is full" in result["content"][0]["text"]


async def test_health_does_not_wait_for_a_store_that_is_silent(agents, serve, monkeypatch):
    monkeypatch.setattr("iris_hosting.health.ANSWER_WITHIN_SECONDS", 0.02)
    store, thawed, checks = WrappedStore(InMemoryStore()), asyncio.Event(), []

    async def list_runs(query):
        if query.phase == "terminal":
            checks.append(query)
            await thawed.wait()
        return await store.inner.list_runs(query)

    store.list_runs = list_runs
    client = await serve(agents.runner(store=store))
    assert [(await client.get("/health")).status_code for _ in range(3)] == [503] * 3 and len(checks) == 1
    monkeypatch.setattr("iris_hosting.health.ANSWER_WITHIN_SECONDS", 60)
    thawed.set()
    assert (await client.get("/health")).status_code == 200


async def test_it_ends_an_expired_wait_and_begins_the_run_that_was_queued_behind_it(agents, serve):
    clock, model = FastClock(), ScriptedModel(call("pay"), "Next.")
    client = await serve(runner := agents.runner(model_client=model, tools=[pay], clock=clock))
    await runner.start("Pay.", session_id="s", run_id="a", limits=RunLimits(interaction_timeout_seconds=600))
    await runner.enqueue(AgentRunRequest(input="Next.", session_id="s", run_id="b"))
    assert await runner.list_due_sessions() == []
    await clock.sleep(600)
    assert (await client.events("a"))[-1].data["stop_reason"] == "interaction_expired"
    assert (await client.events("b"))[-1].data["stop_reason"] == "completed"


async def test_it_leaves_a_crashed_run_for_a_person(agents, serve):
    runner = agents.runner(model_client=ScriptedModel("Lost.", "Done."), store=(disk := FillingDisk()))
    with pytest.raises(IrisStoreError):
        await runner.start("Go.", session_id="s", run_id="crashed")
    disk.is_full = False
    await runner.enqueue(AgentRunRequest(input="Behind it.", session_id="s"))
    await runner.enqueue(AgentRunRequest(input="Elsewhere.", run_id="other"))
    assert (await (await serve(runner)).events("other"))[-1].data["stop_reason"] == "completed"
    assert await runner.advance("s", recover=False) == [] and await runner.list_due_sessions() == ["s"]
    assert (await runner.get_run("crashed")).phase == "active"
