"""The example application, with its adapters swapped, and as a process that is killed at each wait."""

import json
import runpy
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from iris.store import InMemoryStore
from iris.testing import HttpReply, ScriptedModel, call
from iris_domain.model.reply import ModelReply, ProposedCall, Usage
from support.command_line import environment

pytestmark = pytest.mark.extras

EXAMPLE = Path(__file__).parents[2] / "docs/examples/support-desk"
ANSWER = '{"message": "Sorry about that.", "refunded": 150}'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    pytest.importorskip("fastapi")
    monkeypatch.setenv("DESK_USERS", json.dumps({"a": "ada", "b": "bo", "s": "staff/lead"}))
    return shutil.copytree(EXAMPLE, tmp_path / "desk")


def in_process(folder, *steps):
    from fastapi.testclient import TestClient

    desk, model = runpy.run_path(str(folder / "app.py"))["desk"], ScriptedModel(*steps)
    return TestClient(desk(str(folder / "agent.yaml"), model_client=model, store=InMemoryStore())), model


def say(client, token, text):
    return client.post("/tickets/1", json=text, headers={"token": token}).raise_for_status().json()


def reply(client, waiting, response, token="s", customer="ada"):
    path = f"/customers/{customer}/runs/{waiting['run']['run_id']}"
    asked = waiting["pending_interaction"]["interaction_id"]
    return client.post(f"{path}/{asked}", json=response, headers={"token": token})


def paid(folder):
    return [
        json.loads(line) for file in folder.glob("ledger.jsonl") for line in file.read_text().splitlines()
    ]


def test_it_is_short():
    assert len((EXAMPLE / "app.py").read_text().splitlines()) < 80


def test_customers_are_kept_apart_and_only_staff_approve_a_large_refund(folder):
    small, large = (call("refund", order=7, dollars=dollars) for dollars in (100, 101))
    client, model = in_process(folder, large, small, ANSWER)
    with client:
        history = [{"role": "user", "content": "My lamp broke."}]
        client.put("/tickets/1", json=history, headers={"token": "a"}).raise_for_status()
        waiting = say(client, "a", "Refund it.")
        assert say(client, "b", "Mine too.")["output"] == json.loads(ANSWER)
        tries = [("a", "ada"), ("s", "bo"), ("guess", "ada")]
        assert [reply(client, waiting, {"type": "approve"}, *who).status_code for who in tries] == [
            403,
            404,
            401,
        ]
    assert ["lamp" in str(request.messages) for request in model.requests] == [True, False, False]
    assert paid(folder) == [["bo", 7, 100]]


def test_a_run_stops_at_the_spend_cap(folder):
    dear = ModelReply(
        tool_calls=(ProposedCall(name="think", arguments="{}"),), usage=Usage(output_tokens=10**6)
    )
    client, model = in_process(folder, dear, ANSWER)
    with client:
        assert say(client, "a", "Think hard.")["run"]["stop_reason"] == "budget_exhausted"
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("backend", "config"),
    [("local", "agent.yaml"), pytest.param("postgres", "production.yaml", marks=pytest.mark.postgres)],
    indirect=["backend"],
)
def test_it_is_killed_at_each_wait_and_pays_the_edited_amount_once(folder, model_server, backend, config):
    @contextmanager
    def process():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [
                sys.executable,
                "-m",
                "uvicorn",
                "app:desk",
                "--factory",
                "--fd",
                str(listener.fileno()),
            ]
            variables = environment(IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url, DESK_CONFIG=config)
            server = subprocess.Popen(command, cwd=folder, env=variables, pass_fds=[listener.fileno()])
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                with httpx.Client(base_url=url, timeout=60) as client:
                    yield client
            finally:
                server.kill()
                server.wait()

    outage = [HttpReply(status=503, headers={"retry-after": "0"})] * 3
    model_server.add(*outage, call("inspect_parcel", order=7), call("refund", order=7, dollars=500), ANSWER)
    edit = {"type": "approve", "arguments": {"order": 7, "dollars": 150}}
    with process() as client:
        inspection = say(client, "a", "My lamp came broken.")
    with process() as client:
        approval = reply(client, inspection, {"type": "output", "text": "Only the shade is cracked."}).json()
    assert not paid(folder)
    for _ in range(2):
        with process() as client:
            assert reply(client, approval, edit).json()["output"] == json.loads(ANSWER)
    assert paid(folder) == [["ada", 7, 150]]
    assert [request["model"] for request in model_server.requests[2:4]] == ["gpt-5.4-mini", "gpt-5.4"]
    assert (folder / ".iris").exists() == (config == "agent.yaml")
