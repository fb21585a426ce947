import asyncio
import re
import subprocess
import sys

import pytest

from iris import IrisConfigError
from iris.store import SQLiteStore
from iris.testing import call
from support.agents import FILE_TOOLS
from support.command_line import environment
from support.serving import TOKEN

pytestmark = pytest.mark.extras

JSON = {"Content-Type": "application/json"}


async def api_routes(client):
    paths = (await client.get("/openapi.json")).json()["paths"]
    routes = [(method, re.sub("{.*?}", "0", path)) for path in paths for method in paths[path]]
    return [route for route in routes if route[1].startswith("/api/")]


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Authorization": ""}, "unauthorized"),
        ({"Authorization": f"Bearer {TOKEN[:-1]}"}, "unauthorized"),
        ({"Authorization": f"Basic {TOKEN}"}, "unauthorized"),
        ({"Authorization": "Bearer 令牌".encode()}, "unauthorized"),
        ({"Origin": "https://elsewhere.example"}, "origin_not_allowed"),
        ({"Origin": "http://127.0.0.1:1"}, "origin_not_allowed"),
        ({"Origin": "null"}, "origin_not_allowed"),
        ({"Host": "elsewhere.example"}, "host_not_allowed"),
        (
            {"Host": "localhost.elsewhere.example", "Origin": "http://localhost.elsewhere.example"},
            "host_not_allowed",
        ),
        ({"Host": "192.0.2.1"}, "host_not_allowed"),
    ],
)
async def test_every_api_route_refuses_a_stranger(agents, serve, headers, code):
    client = await serve(runner := agents.runner())
    routes = await api_routes(client)
    assert len(routes) > 15
    for method, path in routes:
        response = await client.request(method, path, headers=headers, json={"input": "Go."})
        assert response.status_code in (401, 403) and response.json()["error"]["code"] == code, path
    assert await runner.list_runs() == []


async def test_its_own_page_and_a_named_host_are_let_in(agents, serve):
    client = await serve(agents.runner(), allowed_hosts=["Agent.example:443"])
    for host in ("agent.example", "localhost:9", "[::1]:8"):
        assert (await client.get("/api/runs", headers={"Host": host, "Origin": f"https://{host}"})).is_success
    assert (await client.get("/health", headers={"Host": "balancer", "Authorization": ""})).json() == {
        "status": "ok"
    }


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "not valid JSON"),
        (b"", "body: Field required"),
        (b"[" * 100_000, "pars"),
        (b"\xff\xfe\xfd", "pars"),
        (b'{"input": 3}', "input.text: Input should be a valid string"),
        (b'{"input": " "}', "The input is empty"),
        (b'{"input": "x", "sesion_id": "s"}', "sesion_id: Extra inputs"),
        (b'{"input": "x", "run_id": ".."}', "run_id: must be printable"),
        (b'{"input": "x", "run_id": "\\ud800"}', "run_id"),
        (b'{"input": "x", "session_id": "iris:x"}', "can't begin with"),
        (b'{"input": "x", "limits": {"max_model_steps": 0}}', "limits.max_model_steps"),
        (b'{"input": "x", "metadata": {"a": ' + b"[" * 400 + b"]" * 400 + b"}}", "metadata"),
        (b'{"input": "x", "metadata": {"a": ' + b"[" * 200 + b"]" * 200 + b"}}", "metadata"),
        (b'{"input": [{"type": "image", "data": "AAAA"}]}', "image"),
        (b'{"input": "' + b"word " * 200_000 + b'"}', "input_budget_tokens"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_malformed_request_gets_its_cause(agents, serve, body, cause):
    response = await (await serve(agents.runner())).post("/api/runs", content=body, headers=JSON)
    assert response.is_client_error and cause in response.json()["error"]["message"]


@pytest.mark.parametrize("text", [b'"a\\ud800\\u0000"', b"NaN", b"1e999", b"9" * 400, b'{"\\ud800": 1}'])
async def test_odd_values_are_refused_or_can_be_read_back(agents, serve, text):
    client = await serve(agents.runner("Hi."))
    body = b'{"input": "a\\ud800\\u0000", "run_id": "r", "metadata": {"a": %s}}' % text
    if (response := await client.post("/api/runs", content=body, headers=JSON)).is_success:
        assert (await client.events("r"))[-1].data["stop_reason"] == "completed"
        for path in ("runs", "runs/r", "runs/r/explain", "runs/r/explain/0", "sessions"):
            assert (await client.get(f"/api/{path}")).is_success
    assert response.status_code in (202, 422)


async def test_a_form_is_told_to_be_json(agents, serve):
    response = await (await serve(agents.runner())).post("/api/runs", data={"input": "x"})
    assert "Content-Type: application/json" in response.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/api/runs", "/api/uploads?name=a"])
async def test_an_oversized_body_is_refused_with_or_without_its_length(agents, serve, path):
    async def chunks():
        for _ in range(3):
            yield b" " * 400

    client = await serve(agents.runner(), max_body_bytes=1000)
    for content in (b" " * 1001, chunks()):
        response = await client.post(path, content=content, headers=JSON)
        assert (response.status_code, "1,000 bytes" in response.text) == (413, True)


async def test_a_missing_key_and_a_broken_store_are_named(agents, serve):
    agents.declare(model={"base_url": None})
    response = await (await serve(agents.runner())).post("/api/runs", json={"input": "Go."})
    assert response.status_code == 503 and "OPENAI_API_KEY" in response.text

    (damaged := agents.folder / "damaged.db").write_text("Not a database. " * 100)
    agents.push_async_callback((store := SQLiteStore(damaged)).aclose)
    client = await serve(agents.runner(store=store))
    assert "damaged" in (await client.get("/api/runs")).text
    assert (health := await client.get("/health")).status_code == 503 and "damaged" not in health.text


async def test_a_token_must_fit_a_header(agents):
    from iris_server import create_app

    for token in ("", "two words", "令牌"):
        with pytest.raises(IrisConfigError, match="token"):
            create_app(agents.runner(), token=token)


async def test_schemathesis_finds_no_server_error(agents, serve):
    agents.declare(tools={"builtin": FILE_TOOLS})
    client = await serve(agents.runner("Hi.", call("write_file", file_path="a", content=""), *["Hi."] * 1000))
    await client.events(await client.start(run_id="0"))
    await client.events(await client.start(run_id="1"), until="interaction.requested")
    (agents.folder / "schemathesis.toml").write_text(
        '[dictionaries.ids]\nvalues = ["0", "1"]\n'
        '[parameters]\n"path.run_id" = { dictionary = "ids", probability = 0.5 }\n"query.wait" = false\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--seed", "1", "--max-examples", "15"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "coverage,fuzzing"]

    done = await asyncio.to_thread(
        subprocess.run, command, cwd=agents.folder, env=environment(), capture_output=True, text=True
    )

    assert done.returncode == 0 and re.search(r"Tested: [3-9]\d", done.stdout), done.stdout + done.stderr
