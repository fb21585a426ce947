"""The snapshot id follows what a description hides, and holds nothing of a credential."""

import json

import pytest

from iris.testing import ScriptedModel
from support.families import declare_family

GUARDS = """
class Guard:
    def __init__(self, **options): ...
    def __call__(self, event): ...
    async def wrap_tool_call(self, call, call_next): ...
"""


def declare(agents, place, options):
    (agents.folder / "guards.py").write_text(GUARDS)
    made = {"factory": "guards:Guard", "options": options}
    hooks = [{"name": "guard", "event": "run.started", "handler": {"type": "python", **made}}]
    if place == "child":
        declare_family(agents, {"aide": {"hooks": hooks}})
        return
    server = {"command": "none", "required": False, "env": options}
    (agents.folder / "mcp.json").write_text(json.dumps({"mcpServers": {"files": server}}))
    keys = {
        "hook": {"hooks": hooks},
        "middleware": {"middleware": {"tools": [made]}},
        "docker": {"command": {"docker": {"environment": options}}},
        "mcp": {"mcp": {"path": "mcp.json"}},
    }
    agents.declare(**keys[place])


def snapshot(agents):
    return agents.runner().describe_configuration().configuration_snapshot_id


@pytest.mark.parametrize("place", ["hook", "middleware", "docker", "mcp", "child"])
def test_an_option_moves_the_id_and_a_credential_does_not(agents, place):
    def id_with(**changes):
        options = {
            "folder": "drafts",
            "keywords": "cats",
            "api_token": "abc",
            "pin": "1234",
            "db": "x://u:one@h/",
        }
        declare(agents, place, options | changes)
        return snapshot(agents)

    first = id_with()
    assert len({first, id_with(folder="public"), id_with(keywords="dogs")}) == 3
    assert {id_with(), id_with(api_token="xyz"), id_with(pin="9876"), id_with(db="x://u:two@h/")} == {first}


def test_each_of_a_subagents_files_moves_its_parents_id(agents):
    ids = []
    for model, text in (("openai/a", "One."), ("openai/b", "One."), ("openai/b", "Two.")):
        (agents.folder / "c.yaml").write_text(
            json.dumps({"system": {"slots": [{"name": "a", "content": text}]}})
        )
        declare_family(agents, {"aide": {"model": model, "system": None, "context": {"path": "c.yaml"}}})
        ids.append(snapshot(agents))
    assert len(set(ids)) == 3


async def test_explain_names_the_options_that_changed(agents):
    for folder in ("drafts", "public"):
        declare(agents, "hook", {"folder": folder})
        runner = agents.runner(model_client=ScriptedModel("ok"))
        await runner.start("Go.", session_id="s", run_id=folder)
    [change] = (await runner.explain("public")).activations[0].changes
    assert change.name == "fingerprints.hooks.0.handler.options"


async def test_a_credential_in_extra_body_is_sent_and_not_recorded(agents):
    body = {"source": {"authentication": {"key": "search-7731-abcdef"}}, "prompt_cache_key": "customers"}
    agents.declare(model={"provider_options": {"extra_body": body}})
    runner = agents.runner("ok")
    await runner.start("Go.", run_id="r")

    assert agents.server.requests[-1]["source"] == body["source"]
    step = await runner.explain("r", 0)
    assert step.verified and step.request.extra_body["prompt_cache_key"] == "customers"
    assert not any(b"search-7731" in path.read_bytes() for path in agents.database.parent.iterdir())
