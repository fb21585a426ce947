import asyncio
import base64
import io
import socket

import pytest
from PIL import Image

from iris import tool
from iris.harness import TextDelta
from iris.ports import ModelReply
from iris.testing import HttpReply, ScriptedModel, call
from support.agents import FILE_TOOLS, event_kinds, never, until
from support.serving import TOKEN, Client, hosted
from support.traces import holding

pytestmark = pytest.mark.extras

WRITE = call("write_file", file_path="a.txt", content="你好")


class Halting:
    """Streams half of its answer, and the rest when it is let go."""

    def __init__(self, first="One ", rest="two"):
        self.first, self.rest, self.go, self.has_begun = first, rest, asyncio.Event(), False

    async def complete(self, request, on_delta=None):
        on_delta(TextDelta(text=self.first))
        self.has_begun = True
        await self.go.wait()
        on_delta(TextDelta(text=self.rest))
        return ModelReply(text="Done.")


def committed(events):
    return [sent.kind for sent in events if sent.id]


async def test_a_run_is_accepted_streamed_and_read(agents, serve, either_protocol):
    runner = agents.runner("你好, world")
    client = await serve(runner)
    run_id = await client.start(session_id="s", metadata={"user": 7})

    events, result = await client.events(run_id), await client.result(run_id)

    assert committed(events) == await event_kinds(runner, run_id)
    assert result == (await runner.get_result(run_id)).model_dump(mode="json")
    assert (result["text"], result["run"]["metadata"]) == ("你好, world", {"user": 7})


async def test_a_stream_goes_on_from_any_event_with_none_lost_or_repeated(agents, serve):
    agents.declare(tools={"builtin": FILE_TOOLS})
    client = await serve(agents.runner(*[call("list_files")] * 70, "Done."))
    run_id = await client.start(limits={"max_model_steps": 100})
    whole = [sent for sent in await client.events(run_id) if sent.id]

    assert [sent.id for sent in whole] == list(range(1, 216))
    for seen in (0, 1, 15, 16, 214, 215):
        assert await client.events(run_id, seen) == whole[seen:]


async def test_a_client_that_leaves_stops_nothing_and_the_next_gets_the_reply_so_far(agents, serve):
    model = Halting()
    client = await serve(agents.runner(model_client=model))
    run_id = await client.start()
    before = await client.events(run_id, until="text.delta")
    texts = []

    async for sent in client.follow(run_id, before[-2].id):
        texts += [sent.data["text"]] if sent.kind == "text.delta" else []
        model.go.set()

    assert texts == ["One ", "two"] and sent.data["stop_reason"] == "completed"


async def test_a_commands_output_is_streamed_while_it_runs(agents, serve):
    agents.declare(tools={"builtin": ["exec.command"]}, permissions={"execute": "allow"})
    waiting = call("exec_command", command="echo one; until [ -e go ]; do sleep 0.01; done")
    client = await serve(agents.runner(waiting, "Done."))
    run_id = await client.start()

    *_, sent = await client.events(run_id, until="command.output")

    assert (sent.data["text"], sent.data["stream"]) == ("one\n", "stdout") and not sent.id
    (agents.workspace / "go").touch()
    assert (await client.events(run_id))[-1].data["stop_reason"] == "completed"


async def test_a_client_that_never_reads_delays_nobody(agents, serve):
    model = Halting(first="x" * 20_000_000)
    runner = agents.runner(model_client=model)
    client = await serve(runner)
    run_id = await client.start()
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as deaf:
        head = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}"
        deaf.sendall(f"GET /api/runs/{run_id}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
        deaf.setblocking(False)
        received = b""
        while b"text.delta" not in received:
            received += await asyncio.get_running_loop().sock_recv(deaf, 1000)
        model.first = "x"
        model.go.set()

        other = await client.events(await client.start())

        assert other[-1].kind == "run.finished" and (await runner.get_result(run_id)).text == "Done."


async def test_the_configuration_event_holds_only_its_two_ids(agents, serve):
    runner = agents.runner("Hi.")
    client = await serve(runner)
    run_id = await client.start()
    ids = {
        "configuration_snapshot_id": runner.describe_configuration().configuration_snapshot_id,
        "agent_id": "tester",
    }

    assert [sent.data for sent in await client.events(run_id) if sent.kind == "configuration.applied"] == [
        ids
    ]
    timeline = (await client.get(f"/api/runs/{run_id}/explain")).json()["timeline"]
    assert [e for e in timeline if e["kind"] == "configuration.applied"] == [
        {"kind": "configuration.applied"} | ids
    ]


async def test_an_approval_is_listed_and_one_stream_spans_the_wait(agents, serve):
    agents.declare(tools={"builtin": FILE_TOOLS})
    client = await serve(agents.runner(WRITE, "Written."))
    run_id = await client.start(session_id="s")
    following = asyncio.create_task(client.events(run_id))
    await client.events(run_id, until="interaction.requested")

    (waiting,) = (await client.get("/api/approvals")).json()
    assert "+你好" in waiting["pending_interaction"]["preview"]
    assert (await client.events(run_id, wait=False))[-1].kind == "interaction.requested"
    refused = await client.post("/api/runs", json={"input": "More.", "session_id": "s"})
    assert refused.status_code == 409 and run_id in refused.json()["error"]["message"]
    answers = await asyncio.gather(client.approve(run_id), client.approve(run_id))

    assert 202 in {answer.status_code for answer in answers} <= {202, 409}
    assert committed(await following).count("tool.claimed") == 1
    assert (agents.workspace / "a.txt").read_text() == "你好"
    assert (await client.get("/api/approvals")).json() == []


async def test_another_agents_run_is_neither_offered_nor_taken(agents, serve):
    for name in ("mine", "other"):
        agents.declare(name=name, tools={"builtin": FILE_TOOLS})
        await agents.runner(WRITE).start("Go.", run_id=name)
    agents.declare(name="mine", tools={"builtin": FILE_TOOLS})
    client = await serve(agents.runner())
    assert [one["run"]["run_id"] for one in (await client.get("/api/approvals?limit=1")).json()] == ["mine"]
    for refused in (await client.approve("other"), await client.post("/api/runs/other/recover")):
        assert refused.status_code == 409 and "agent 'other'" in refused.json()["error"]["message"]


async def test_a_run_of_another_process_is_followed_and_cancelled(agents, serve):
    elsewhere = agents.runner(model_client=(model := ScriptedModel(never)))
    client = await serve(agents.runner())
    running = asyncio.create_task(elsewhere.start("Go.", run_id="r"))
    await until(lambda: model.requests)
    following = asyncio.create_task(client.events("r"))

    assert (await client.post("/api/runs/r/recover")).json()["error"]["code"] == "conflict"
    assert (await client.get("/api/abandoned-runs")).json() == []
    cancelled = await client.post("/api/runs/r/cancel", json={"actor": "tester"})

    assert cancelled.json()["run"]["stop_reason"] == (await running).run.stop_reason == "cancelled"
    assert committed(await following)[-3:] == ["cancel.requested", "ending.noted", "run.finished"]


async def test_a_repeated_run_id_starts_nothing(agents, serve):
    client = await serve(agents.runner("Once."))
    assert await asyncio.gather(*(client.start(run_id="r") for _ in range(3))) == ["r"] * 3
    await client.events("r")

    assert len(agents.server.requests) == 1
    assert (await client.post("/api/runs", json={"input": "Other.", "run_id": "r"})).status_code == 409


async def test_conversations_are_listed_in_pages_read_and_deleted_whatever_their_ids(agents, serve):
    client = await serve(agents.runner(*"1234"))
    for number, session_id in enumerate(["a/b?", "100%2F", "会话", "a/b?"]):
        await client.events(
            await client.start(f"Input {number}", session_id=session_id, run_id=f"r/{number}%")
        )

    first = (await client.get("/api/sessions", params={"limit": 2})).json()
    rest = (await client.get("/api/sessions", params={"before": first[-1]["latest_run"]["run_id"]})).json()

    listed = [(session["session_id"], session["title"]) for session in first + rest]
    assert listed == [("a/b?", "Input 0"), ("会话", "Input 2"), ("100%2F", "Input 1")]
    assert len((await client.get("/api/sessions/a%2Fb%3F/messages")).json()) == 4
    assert (await client.delete("/api/sessions/100%252F")).json()["session_id"] == "100%2F"
    assert (await client.get("/api/sessions/100%252F/messages")).status_code == 404
    assert len((await client.get("/api/runs")).json()) == 3


async def test_a_stream_says_so_when_its_conversation_is_deleted(agents, serve):
    agents.declare(tools={"builtin": FILE_TOOLS})
    client = await serve(agents.runner(WRITE))
    async for sent in client.follow(await client.start(session_id="s")):
        if sent.kind == "interaction.requested":
            (await client.delete("/api/sessions/s")).raise_for_status()
    assert (sent.kind, sent.data["error"]["code"]) == ("error", "not_found")


async def test_a_step_is_explained_and_the_description_holds_no_key(agents, serve):
    client = await serve(agents.runner("Hi.", api_key="sk-planted-secret"))
    await client.events(await client.start("Why?", run_id="r"))

    step, described = (await client.get("/api/runs/r/explain/0")).json(), await client.get("/api/describe")

    assert step["verified"] and step["request"]["messages"][0]["content"][0]["text"] == "Why?"
    assert described.json()["value_origins"]["name"]["line"] == 1 and "planted" not in described.text
    assert (await client.get("/api/runs/r/explain/1")).status_code == 404


async def test_an_upload_can_be_read_by_the_agent_and_an_artifact_downloaded(agents, serve):
    agents.declare(tools={"builtin": FILE_TOOLS})
    client = await serve(agents.runner())
    one, two = [
        await client.post("/api/uploads", params={"name": "账.html"}, content=c) for c in (b"<b>1", b"2")
    ]
    agents.server.add(call("publish_artifact", file_path=one.json()["path"]), "Done.")
    await client.events(await client.start(run_id="r"))

    download = await client.get(f"/api/blobs/{(await client.result('r'))['artifacts'][0]['digest']}")

    assert (download.content, download.headers["content-disposition"]) == (b"<b>1", "attachment")
    assert (agents.workspace / two.json()["path"]).read_bytes() == b"2"


async def test_an_upload_is_deleted_with_the_conversation_that_it_names(agents, serve):
    client = await serve(agents.runner("Hi."))
    for session_id in ("gone/账", "kept"):
        named = {"name": "a.txt", "session_id": session_id}
        (await client.post("/api/uploads", params=named, content=f"zq7{session_id}")).raise_for_status()
    await client.events(await client.start(session_id="gone/账"))
    assert len(holding(agents.folder, "zq7")) == 2

    (await client.delete("/api/sessions/gone%2F账")).raise_for_status()

    assert holding(agents.folder, "zq7gone") == [] and len(holding(agents.folder, "zq7kept")) == 1


async def test_an_upload_never_leaves_the_workspace(agents, serve):
    client = await serve(agents.runner())
    for name in ("../agent.yaml", "..", "a\\b", "a\0", "长" * 100):
        assert (await client.post("/api/uploads", params={"name": name}, content=b"x")).status_code == 422
    (outside := agents.folder / "outside").mkdir()
    (agents.workspace / "uploads").symlink_to(outside)

    assert (await client.post("/api/uploads?name=a", content=b"x")).status_code == 409
    assert not list(outside.iterdir())


async def test_an_image_reaches_the_model(agents, serve):
    Image.new("RGB", (4, 3)).save(file := io.BytesIO(), "PNG")
    client = await serve(agents.runner(model_client=(model := ScriptedModel("Black."))))
    image = {"type": "image", "data": base64.b64encode(file.getvalue()).decode()}

    await client.events(await client.start([{"type": "text", "text": "Colour?"}, image]))

    assert model.requests[0].messages[0].images[0].width == 4


async def test_it_works_mounted_in_a_hosts_own_app(agents):
    from fastapi import FastAPI

    from iris_server import create_app

    host, app = FastAPI(), create_app(agents.runner("Hi."))
    host.mount("/agents/one", app)
    host.state.dispatch = app.state.dispatch
    async with hosted(host) as url, Client(f"{url}/agents/one", app.state.token) as client:
        assert (await client.events(await client.start(run_id="a/b")))[-1].kind == "run.finished"
        del client.headers["Authorization"]
        assert [(await client.get(path)).status_code for path in ("/", "/api/runs")] == [200, 401]


async def test_stopping_refuses_new_work_and_lets_a_call_finish(agents):
    from iris_server import create_app

    calls, go = [], asyncio.Event()

    @tool
    async def pay():
        calls.append(1)
        await go.wait()

    app = create_app(agents.runner(call("pay"), tools=[pay]), token=TOKEN)
    async with hosted(app) as url, Client(url) as client:
        await client.start(run_id="r")
        await until(lambda: calls)
        stopping = asyncio.create_task(app.state.dispatch.stop())
        refused = [await client.post("/api/runs", json={"input": "x"}), await client.get("/health")]
        go.set()
        await stopping

        assert [response.status_code for response in refused] == [503, 503]
        assert committed(await client.events("r"))[-2:] == ["tool.finished", "activation.paused"]


@pytest.mark.parametrize("is_queued", [False, True], ids=["in process", "queued"])
async def test_a_failed_run_is_retried_once_however_often_it_is_asked(agents, serve, is_queued):
    runner = agents.runner(HttpReply(status=400), "Done.")
    await runner.start("Go.", run_id="r")
    client = await serve(runner, wake_workers=runner.advance if is_queued else None)

    answers = [await client.post("/api/runs/r/retry", json={"model": "openai/other"}) for _ in range(2)]

    (run_id,) = {answer.raise_for_status().json()["run_id"] for answer in answers}
    await client.events(run_id)
    result = await client.result(run_id)
    assert (result["text"], result["run"]["retry_of"]) == ("Done.", "r")
    assert [request["model"] for request in agents.server.requests] == ["test", "other"]
    assert (await client.post(f"/api/runs/{run_id}/retry")).status_code == 409


@pytest.mark.parametrize("fields", [{"model": "nobody/x"}, {"model": "x"}, {"limits": {"max_cost_usd": 1}}])
async def test_a_model_or_a_limit_that_cannot_be_used_is_the_callers_fault(agents, serve, fields):
    client = await serve(runner := agents.runner())
    assert (await client.post("/api/runs", json={"input": "Go.", **fields})).status_code == 422
    assert await runner.list_runs() == []
