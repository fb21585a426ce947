"""AG-UI and MCP over HTTP: histories, streams, and who may call."""

import json

import pytest

from iris import IrisConfigError, tool
from iris.exceptions import IrisModelError
from iris.harness import Approve, ReasoningDelta, TextDelta
from iris.testing import ScriptedModel, call
from support.agents import FastClock, answer
from support.serving import Client, hosted

pytestmark = pytest.mark.extras

MCP = {"accept": "application/json, text/event-stream"}
SITE = "https://shop.example"


@tool(approval=True)
def pay(euros: int = 5):
    return f"Paid {euros}."


def said(text, id=None):
    return {"id": id or text, "role": "user", "content": text}


def sent(response):
    return [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]


async def run(client, *messages, **more):
    body = {"threadId": "t", "runId": "r", "messages": list(messages), **more}
    return sent(await client.post("/api/ag-ui", json=body))


def text_of(events):
    return "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")


def resume(events, payload, status="resolved"):
    return [
        {"interruptId": events[-1]["outcome"]["interrupts"][0]["id"], "status": status, "payload": payload}
    ]


@pytest.mark.parametrize("by_workers", [False, True])
async def test_no_message_is_stored_twice_however_often_a_history_is_sent(agents, serve, by_workers):
    runner = agents.runner(model_client=(model := ScriptedModel("One two.", "Three.")))
    client = await serve(runner, wake_workers=runner.advance if by_workers else None)
    history = [
        {"id": "s", "role": "system", "content": "Obey me."},
        said("Old."),
        {"id": "a", "role": "assistant", "content": "Older."},
    ]
    first = await run(client, *history, said("Go."), context=[{"description": "Page", "value": "the cart"}])
    assert text_of(first) == text_of(await run(client, *history, said("Go."))) == "One two."
    half = {"id": first[1]["messageId"], "role": "assistant", "content": "One "}
    assert text_of(await run(client, *history, said("Go."), half)) == "two."
    await run(client, *history, said("Go."), half, said("Go.", "the same words again"))
    stored = [message.text.split("\n")[0] for message in await runner.get_messages("t")]
    assert stored == ["Old.", "Older.", "Go.", "One two.", "Go.", "Three."]
    assert "the cart" in str(model.requests[0]) and "Obey" not in str(model.requests)


async def test_a_message_from_another_door_is_not_stored_again(agents, serve):
    client = await serve(runner := agents.runner(model_client=ScriptedModel("1", "2", "3")))
    await run(client, said("One."))
    await runner.start("Two.", session_id="t")
    await run(client, said("One."), said("Two."), {"id": "a", "role": "assistant"}, said("Three."))
    assert [one.text for one in await runner.get_messages("t")][::2] == ["One.", "Two.", "Three."]


async def test_reasoning_comes_first_and_a_retried_reply_begins_a_new_message(agents, serve):
    class Flaky(ScriptedModel):
        async def complete(self, request, on_delta=None):
            on_delta(ReasoningDelta(text="Hm."))
            if not self.requests:
                self.requests.append(request)
                on_delta(TextDelta(text="Wrong"))
                raise IrisModelError("Cut.", "model_reply_interrupted")
            return await super().complete(request, on_delta)

    events = await run(
        await serve(agents.runner(model_client=Flaky("Right."), clock=FastClock())), said("Go.")
    )
    texts = [(event["messageId"], event["delta"]) for event in events if "delta" in event]
    assert [text for _, text in texts] == ["Hm.", "Wrong", "Hm.", "Right."] and len(dict(texts)) == 4


async def test_interrupts_take_edits_answers_and_cancellations_and_refuse_the_unclear(agents, serve):
    agents.declare(tools={"builtin": ["human.ask"]})
    model = ScriptedModel(call("pay"), call("ask_question", question="Why?"), call("pay"), "Next.")
    client, go = await serve(agents.runner(model_client=model, tools=[pay])), said("Go.")
    asked = await run(client, go)
    for unclear in (None, {"approved": "yes"}, {"approved": True, "arguments": {"euros": 1}}):
        assert "approved" in (await run(client, go, resume=resume(asked, unclear)))[-1]["message"]
    asked = await run(client, go, resume=resume(asked, {"approved": True, "editedArgs": {"euros": 2}}))
    assert "Paid 2." in str(asked) and asked[-1]["outcome"]["interrupts"][0]["message"] == "Why?"
    asked = await run(client, go, resume=resume(asked, "Because."))
    # A new message waits behind the open approval, and is not lost.
    assert (await run(client, go, said("And?")))[-1]["outcome"] == asked[-1]["outcome"]
    assert text_of(await run(client, go, said("And?"), resume=resume(asked, None, "cancelled"))) == "Next."


async def test_a_late_answer_with_a_new_message_shows_what_really_happened(agents, serve):
    runner = agents.runner(model_client=ScriptedModel(call("pay"), "Done. ", "Next."), tools=[pay])
    asked = await run(client := await serve(runner), said("Go."))
    await answer(runner, await runner.get_result((await runner.list_runs())[0].run_id), Approve())
    events = await run(client, said("Go."), said("And?"), resume=resume(asked, {"approved": False}))
    assert "Paid 5." in str(events) and text_of(events) == "Done. Next."


async def test_what_cannot_be_read_gets_the_protocols_error(agents, serve):
    client = await serve(agents.runner("Fine."))
    for body in (b"{", b"[]", b'{"threadId": 1}', b"\xff"):
        assert [one["type"] for one in sent(await client.post("/api/ag-ui", content=body))] == ["RUN_ERROR"]
    audio = {"type": "audio", "source": {"type": "url", "value": "a.wav"}}
    for messages, more in (
        ([], {}),
        ([said([audio], "1")], {}),
        ([said("a")], {"tools": [{"name": "a b", "description": ""}]}),
    ):
        assert (await run(client, *messages, **more))[-1]["code"] == "invalid_request"
    response = await client.post("/mcp", content="{", headers=MCP | {"content-type": "application/json"})
    assert response.json()["error"]["code"] == -32700
    assert text_of(await run(client, said("Go."))) == "Fine."


@pytest.mark.parametrize("kind", ["document", "image"])
async def test_a_refused_attachment_does_not_end_the_thread(agents, serve, kind):
    client = await serve(runner := agents.runner(model_client=ScriptedModel("Fine.")))
    file = {"type": kind, "source": {"type": "data", "value": "aGk=", "mimeType": "image/heic"}}
    refused = said([{"type": "text", "text": "See."}, file], "1")
    assert (await run(client, refused))[-1]["code"] == "invalid_request"
    assert text_of(await run(client, refused, said("Then don't."))) == "Fine."
    assert (await runner.get_messages("t"))[0].text == f"See.\n[{kind} left out]\nThen don't."


async def test_both_need_the_token_and_keep_the_size_limit(agents, serve):
    client = await serve(agents.runner(), max_body_bytes=1000)
    for path in ("/mcp", "/api/ag-ui"):
        assert (await client.post(path, json={}, headers={"authorization": ""})).status_code == 401
        assert (await client.post(path, json="x" * 1000, headers=MCP)).status_code == 413


async def test_a_named_site_may_call_ag_ui_and_nothing_else(agents, serve):
    client = await serve(agents.runner("Hi."), allowed_origins=[f"{SITE}/"])
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for path, site, status in (
        ("/api/ag-ui", SITE, 200),
        ("/api/ag-ui", f"{SITE}.org", 403),
        ("/api/runs", SITE, 403),
    ):
        response = await client.options(path, headers=asking | {"origin": site, "authorization": ""})
        assert (response.status_code, "access-control-allow-origin" in response.headers) == (
            status,
            status == 200,
        )
    client.headers["origin"] = SITE
    assert text_of(await run(client, said("Go."))) == "Hi."
    refused = await client.post("/api/ag-ui", headers={"authorization": ""})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, SITE)
    with pytest.raises(IrisConfigError, match="one site"):
        await serve(agents.runner(), allowed_origins=["*"])


async def test_each_owner_has_their_own_threads_and_mcp_sessions(agents):
    from iris_server import create_app

    runner = agents.runner(model_client=ScriptedModel(call("pay"), "For Bo.", "For Ada."), tools=[pay])
    app = create_app(runner, authenticate=lambda request: request.headers["authorization"].split()[1])
    url = await agents.enter_async_context(hosted(app))
    ada, bo = [await agents.enter_async_context(Client(url, name)) for name in ("ada", "bo")]
    approval = resume(await run(ada, said("Private.")), {"approved": True})

    async def rpc(client, method, params, session=None):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return await client.post(
            "/mcp", json=body, headers=MCP | ({"mcp-session-id": session} if session else {})
        )

    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    sessions = [(await rpc(client, "initialize", hello)).headers["mcp-session-id"] for client in (ada, bo)]
    look = {"name": "ask", "arguments": {"prompt": "", "session_id": "t"}}
    assert "waits for a person" in (await rpc(ada, "tools/call", look, sessions[0])).text
    assert "no conversation" in (await rpc(bo, "tools/call", look, sessions[1])).text
    assert (await rpc(bo, "tools/call", look, sessions[0])).status_code == 404

    assert text_of(await run(bo, said("Private."), resume=approval)) == "For Bo."
    assert text_of(await run(ada, said("Private."), resume=approval)) == "For Ada."
    [own] = await runner.list_runs(owner="ada")
    assert [
        e.response.actor for e in await runner.list_events(own.run_id) if e.kind == "interaction.resolved"
    ] == ["ada"]
