"""What is committed, when, and what a writer does when a commit goes wrong."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from iris.exceptions import IrisInputError, IrisLeaseError, IrisNotFoundError, IrisStoreError
from iris.harness import ModelReplied, RunLimits
from iris.ports import Append, Lease, LeaseAction, Record
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from iris_domain.journal import codec
from iris_domain.journal.requests import rebuild_request
from iris_runtime.journal import writer
from support.agents import never, until
from support.stores import WrappedStore, kinds


def echo(text: str = "") -> str:
    return text


async def test_a_step_is_two_commits_and_the_claim_comes_before_the_body(agents):
    store, seen_by_body = WrappedStore(InMemoryStore()), []

    async def act():
        seen_by_body.extend(kinds(store.appends[-1]))

    result = await agents.runner(call("act"), "done", tools=[act], store=store).start("go")
    assert [kinds(append) for append in store.appends[1:]] == [
        ["model.replied", "tool.claimed"],
        ["tool.finished"],
        ["model.replied", "run.finished"],
    ]
    assert seen_by_body == ["model.replied", "tool.claimed"]
    assert kinds(store.appends[0])[:2] == ["run.started", "activation.started"]
    assert {append.lease.epoch for append in store.appends} == {2}
    assert await store.get_lease(result.run.session_id) is None


async def test_only_the_call_that_starts_now_is_claimed(agents):
    store = WrappedStore(InMemoryStore())
    await agents.runner([call("echo"), call("echo")], "done", tools=[echo], store=store).start("go")
    assert [kinds(append).count("tool.claimed") for append in store.appends] == [0, 1, 0, 1, 0, 0]


async def test_each_request_can_be_rebuilt_from_the_store(agents):
    store, model = InMemoryStore(), ScriptedModel(*[call("echo", text="字")] * 30, "done")
    runner = agents.runner(tools=[echo], store=store, model_client=model)
    result = await runner.start("go", session_id="s")
    history = await runner.get_messages("s")
    records = [e.request for e in await runner.list_events(result.run.run_id) if isinstance(e, ModelReplied)]
    for record, sent in zip(records, model.requests, strict=True):
        blobs = {digest: await store.get_blob(digest) for digest in record.blobs}
        assert rebuild_request(record, history, blobs) == sent and record.digest == sent.digest
    assert len({record.digest for record in records}) == 31
    assert len(records[-1].model_dump_json()) - len(records[0].model_dump_json()) <= 3


async def test_each_message_is_stored_once(agents):
    def fetch():
        return "a distinctive result"

    runner = agents.runner(call("fetch"), *[call("echo")] * 5, "done", "again", tools=[fetch, echo])
    await runner.start("a distinctive question", session_id="s")
    await runner.start("more", session_id="s")
    await runner.aclose()
    with closing(sqlite3.connect(agents.database)) as db:
        stored = b"".join(
            data for (data,) in db.execute("SELECT data FROM records UNION ALL SELECT data FROM blobs")
        )
    assert stored.count(b"a distinctive question") == stored.count(b"a distinctive result") == 1


async def test_a_writer_knows_its_own_commit_when_the_acknowledgement_is_lost(agents):
    async def lose_acknowledgement(append, commit):
        await commit()
        raise IrisStoreError("The connection dropped.")

    ran, store = [], WrappedStore(InMemoryStore(), lose_acknowledgement)

    async def act():
        ran.append(1)

    result = await agents.runner(call("act"), "done", tools=[act], store=store).start("go")
    assert (result.text, ran, len(store.appends)) == ("done", [1], 4)


async def test_a_call_does_not_start_when_its_claim_cannot_be_stored(agents):
    async def full_disk(append, commit):
        if "tool.claimed" in kinds(append):
            raise IrisStoreError("The disk is full.")
        await commit()

    ran = []

    async def act():
        ran.append(1)

    with pytest.raises(IrisStoreError, match="disk is full"):
        await agents.runner(call("act"), tools=[act], store=WrappedStore(InMemoryStore(), full_disk)).start(
            "go"
        )
    assert not ran


@pytest.mark.parametrize("commit_number", range(4))
@pytest.mark.parametrize("lands", [True, False])
async def test_a_cancellation_in_the_middle_of_any_commit_leaves_a_usable_conversation(
    agents, commit_number, lands
):
    reached = []

    async def hang_once(append, commit):
        if len(store.appends) != commit_number or reached:
            return await commit()
        if lands:
            await commit()
        reached.append(1)
        return await never()

    store, model = WrappedStore(InMemoryStore(), hang_once), ScriptedModel(call("echo"), "done")
    running = asyncio.create_task(
        agents.runner(tools=[echo], store=store, model_client=model).start("go", session_id="s")
    )
    await until(lambda: reached)
    running.cancel()
    await asyncio.wait([running])
    later = agents.runner("Later.", store=store)
    assert (await later.start("again", session_id="s")).text == "Later."
    assert {run.phase for run in await later.list_runs()} == {"terminal"}
    ids = [record.id for record in await store.read("s")]
    assert len(ids) == len(set(ids))


async def test_the_lease_is_renewed_during_a_long_request_and_its_loss_stops_the_run(agents, monkeypatch):
    monkeypatch.setattr(writer, "RENEW_EVERY_SECONDS", 0)
    store = InMemoryStore()
    running = asyncio.create_task(agents.runner(never, store=store).start("go", session_id="s"))
    await until(lambda: agents.server.requests)
    records = await store.read("s")
    other = Lease(holder="other", epoch=99, ttl_seconds=60)
    takeover = {"records": records[1:2], "lease": other, "lease_action": LeaseAction.TAKE}
    await store.append(Append(session_id="s", expected_version=len(records), **takeover))
    with pytest.raises(IrisLeaseError, match="taken over"):
        await running
    assert len(await store.read("s")) == len(records) + 1


@pytest.mark.parametrize(
    ("kind", "version", "data", "cause"),
    [
        ("run.started", 3, b"{}", "newer Iris"),
        ("new.kind", 1, b"{}", "newer Iris"),
        ("run.started", 1, b"{oops", "damaged"),
    ],
)
async def test_a_record_that_cannot_be_read_is_refused_with_its_place(agents, kind, version, data, cause):
    store, record = InMemoryStore(), Record(id="x", kind=kind, version=version, data=data)
    await store.append(Append(session_id="s", expected_version=0, records=(record,)))
    with pytest.raises(IrisStoreError, match=f"Record 1 of conversation 's'.*{cause}"):
        await agents.runner(store=store).start("go", session_id="s")
    assert list(await store.read("s")) == [record]


async def test_an_old_event_is_upgraded_as_it_is_read(agents, monkeypatch):
    store = InMemoryStore()
    runner = agents.runner("a", "b", store=store)
    await runner.start("go", session_id="s", run_id="old")
    monkeypatch.setitem(
        codec.UPGRADES, "run.started", (dict, lambda fields: fields | {"agent_id": "upgraded"})
    )
    await runner.start("go", session_id="s", run_id="new")
    assert [(await runner.get_result(run_id)).run.agent_id for run_id in ("old", "new")] == [
        "upgraded",
        "tester",
    ]
    assert json.loads((await store.read("s"))[0].data)["agent_id"] == "tester"


async def test_reads_come_in_pages(agents):
    model = ScriptedModel("a", *[call("echo")] * 200, "b", "c")
    runner = agents.runner(tools=[echo], model_client=model, store=InMemoryStore())
    for run_id, session_id in ("1s", "2s", "3t"):
        await runner.start("go", session_id=session_id, run_id=run_id, limits=RunLimits(max_model_steps=999))

    async def ids(**query):
        return "".join(run.run_id for run in await runner.list_runs(**query))

    assert [
        await ids(limit=2),
        await ids(before="2"),
        await ids(session_id="s"),
        await ids(phase="waiting"),
    ] == ["32", "1", "21", ""]
    events, first_page = await runner.list_events("2"), await runner.list_events("2", limit=550)
    assert (events[0].kind, events[-1].kind, {event.run_id for event in events}) == (
        "run.started",
        "run.finished",
        {"2"},
    )
    assert first_page + await runner.list_events("2", first_page[-1].sequence) == events
    assert await runner.list_events("1", events[0].sequence - 1) == []
    assert [message.text for message in await runner.get_messages("s", 1, limit=2)] == ["a", "go"]


async def test_an_active_run_is_read_as_it_stands(agents):
    runner = agents.runner(call("echo"), never, tools=[echo])
    running = asyncio.create_task(runner.start("go", run_id="r"))
    await until(lambda: len(agents.server.requests) == 2)
    run = await agents.runner().get_run("r")
    running.cancel()
    assert (run.phase, run.model_steps) == ("active", 1)


async def test_bad_arguments_are_clear_errors(agents):
    runner = agents.runner()
    for arguments in (
        {"input": " \n"},
        {"input": 3},
        {"input": "go", "session_id": "a\nb"},
        {"input": "go", "metadata": {"a": object()}},
    ):
        with pytest.raises(IrisInputError, match=list(arguments)[-1]):
            await runner.start(**arguments)
    for asking in (
        runner.get_run(None),
        runner.cancel("\ud800"),
        runner.explain("r", "0"),
        runner.list_events("r", -1),
    ):
        with pytest.raises(IrisInputError):
            await asking
    with pytest.raises(IrisNotFoundError, match="no run 'absent'"):
        await runner.get_run("absent")
    assert not agents.database.exists()
