"""`ConfigurationApplied`, `SourceAdopted`, and the listeners that get them."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from iris.harness import ConfigurationApplied, SourceAdopted
from iris.testing import ScriptedModel
from iris_runtime import listeners
from support.agents import never


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


async def test_each_activation_publishes_its_whole_configuration_to_listeners_and_the_store(agents):
    heard = []
    runner = agents.runner("a", "b", listeners=[heard.append])
    results = [await runner.start("go", session_id="s") for _ in range(2)]
    first, second = only(ConfigurationApplied, heard)
    described = runner.describe_configuration()
    assert (first.configuration, first.configuration_snapshot_id) == (
        described,
        described.configuration_snapshot_id,
    )
    assert (first.run_id, first.session_id, first.agent_id) == (results[0].run.run_id, "s", "tester")
    assert first.activation_id != second.activation_id
    later = agents.runner()
    assert [event for result in results for event in await later.list_events(result.run.run_id)] == heard


async def test_a_thousand_runs_of_one_runner_store_its_configuration_once(agents):
    runner = agents.runner(model_client=ScriptedModel(*["done"] * 1000))
    for _ in range(10):
        await asyncio.gather(*(runner.start("go") for _ in range(100)))
    await agents.runner(model_client=ScriptedModel("done")).start("go")
    with closing(sqlite3.connect(agents.database)) as db:
        stored = [data for (data,) in db.execute("SELECT data FROM records UNION ALL SELECT data FROM blobs")]
    assert len(stored) > 5000 and sum(b"value_origins" in data for data in stored) == 1


@pytest.fixture
def repair_prompt(agents):
    agents.declare(model={"response_format": "json_object"})
    path = agents.workspace / ".iris/prompts/output_repair.j2"
    path.parent.mkdir(parents=True)
    return path


async def test_a_source_is_adopted_when_an_operation_takes_its_snapshot_and_not_when_it_is_written(
    agents, repair_prompt
):
    heard = []
    repair_prompt.write_text("At construction.")
    runner = agents.runner("{}", "not JSON", "{}", listeners=[heard.append])
    repair_prompt.write_text("Edited later: {{ problem }}")
    await runner.start("go")
    assert not only(SourceAdopted, heard)
    result = await runner.start("go")
    (adopted,) = only(SourceAdopted, heard)
    assert agents.server.requests[-1]["input"][-1]["content"].startswith("Edited later: it is not JSON")
    assert (adopted.adopter, adopted.run_id, adopted.step) == ("output_repair", result.run.run_id, 1)
    assert adopted.activation_id == only(ConfigurationApplied, heard)[-1].activation_id
    assert result.run.created_at <= adopted.at <= result.run.finished_at
    assert only(SourceAdopted, await agents.runner().list_events(result.run.run_id)) == [adopted]

    (frozen,) = (d for d in runner.describe_configuration().source_documents if d.kind == "prompt")
    (replaced,) = (document for document in adopted.documents if document.kind == "prompt")
    assert (frozen.text, replaced.text) == ("At construction.", repair_prompt.read_text())
    assert frozen.revision != replaced.revision


async def test_a_snapshot_is_what_the_operation_could_use_and_not_what_reached_a_request(
    agents, repair_prompt
):
    repair_prompt.with_name("unrelated.j2").write_text("Never sent.")
    runner = agents.runner("not JSON", "{}")
    (adopted,) = only(SourceAdopted, await runner.list_events((await runner.start("go")).run.run_id))
    assert "Never sent." in [d.text for d in adopted.documents] and "Never sent." not in str(
        agents.server.requests
    )


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\xff\xff", "is not UTF-8"), (b"\n{{ absent }}", ":2: UndefinedError")]
)
async def test_a_bad_template_fails_when_it_is_used_and_its_adoption_is_still_recorded(
    agents, repair_prompt, content, cause
):
    repair_prompt.write_bytes(content)
    runner = agents.runner("not JSON")
    result = await runner.start("go")
    assert result.error.code == "invalid_configuration"
    assert "output_repair.j2" in result.error.message and cause in result.error.message
    assert only(SourceAdopted, await runner.list_events(result.run.run_id))


async def test_no_host_changes_the_description_through_an_event(agents):
    def meddles(event):
        if getattr(event, "kind", "") == "configuration.applied":
            event.configuration.value_origins.clear()

    runner = agents.runner("a", "b", listeners=[meddles])
    await runner.start("go")
    async for item in runner.stream("go"):
        meddles(item)
    assert runner.describe_configuration().value_origins


async def test_a_listener_gets_an_event_only_after_it_is_committed(agents):
    found, reader = [], agents.runner()

    async def check(event):
        found.append(event in await reader.list_events(event.run_id))

    async with agents.runner("done", listeners=[check]) as runner:
        await runner.start("go")
    assert found == [True] * 5


async def test_a_listener_that_raises_or_hangs_is_logged_and_harms_no_run_or_other_listener(
    agents, caplog, monkeypatch
):
    monkeypatch.setattr(listeners, "PATIENCE_SECONDS", 0.05)
    heard, release = [], threading.Event()

    def raises(event):
        raise ValueError("broken")

    def blocks(event):
        release.wait()

    async with agents.runner("one", "two", listeners=[raises, blocks, never, heard.append]) as runner:
        assert [(await runner.start("go")).text for _ in range(2)] == ["one", "two"]
    release.set()
    assert [event.kind for event in heard].count("run.finished") == 2
    for part in (
        "raises raised on run.started: ValueError: broken",
        "blocks has not returned",
        "never has not returned",
    ):
        assert part in caplog.text


async def test_a_listener_that_falls_far_behind_misses_events_and_that_is_logged(agents, caplog, monkeypatch):
    monkeypatch.setattr(listeners, "MAX_WAITING_EVENTS", 2)
    assert (await agents.runner("done", listeners=[never]).start("go")).text == "done"
    assert "is missing events" in caplog.text
