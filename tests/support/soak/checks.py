"""What must hold after a job. These run in the soak's own process, where no kill can cut one short."""

import asyncio
import sqlite3
from collections import Counter
from contextlib import aclosing, closing

from iris.harness import RunReader, ToolOutput
from support.crashes import check_run
from support.rewinding import tree
from support.soak.site import REPLACED
from support.soak.worker import CALLS

UNKNOWN = "may or may not"


def read(site, reading, *arguments):
    """No connection may be left open, since none survives a fork."""

    async def with_a_store():
        async with aclosing(site.store()) as store:
            return await reading(store, *arguments)

    return asyncio.run(with_a_store())


def check_task(site, task, figures):
    explanations = read(site, _explain_latest, task)
    runs = [explanation.run for explanation in explanations]
    events = [event for explanation in explanations for event in explanation.timeline]
    done = [line.split(" ", 1) for line in site.effects.take()]
    effects, seen = Counter(call_id for call_id, _ in done), set(site.seen.take())
    claimed = {event.call_id for event in events if event.kind == "tool.claimed"}

    figures.update(effects=len(done), events_seen=len(seen))
    figures["lost"] += len(seen - {event.event_id for event in events}) + len(effects.keys() - claimed)
    # Not by the call's id, since a retry that began afresh would make new calls.
    figures["repeated"] += len(done) - len({what for _, what in done})
    assert not figures["lost"], "a committed event was lost"
    assert not figures["repeated"], f"an effect was repeated: {done}"
    assert all(what != "pay 500" for _, what in done), "a call ran with its original arguments"
    for explanation in explanations:
        assert explanation.verified
        check_run(explanation.timeline, effects)
        figures[f"runs_{explanation.run.stop_reason}"] += 1
        figures["recoveries"] += sum(activation.cause == "recover" for activation in explanation.activations)
    _check_endings(task, runs)
    _check_results(task, events, is_completed=runs[-1].stop_reason == "completed")
    figures["unknown_calls"] += sum(UNKNOWN in e.message.text for e in events if e.kind == "tool.finished")


async def _explain_latest(store, task):
    """The task's run, and those after it."""
    reader = RunReader(store)
    ids = [run.run_id for run in reversed(await reader.list_runs(task.session_id))]
    assert task.run_id in ids, "a run was lost"
    return [await reader.explain(run_id) for run_id in ids[ids.index(task.run_id) :]]


def _check_endings(task, runs):
    endings = [run.stop_reason for run in runs]
    failures = [] if task.fails_at is None else ["failed"]
    expected = [*failures, "completed"], [*failures, "outcome_unknown"], ["outcome_unknown"]
    assert endings in expected, f"a task's runs ended as {endings}"
    assert all(run.retry_of == task.run_id for run in runs[1:])


def _check_results(task, events, *, is_completed):
    calls = [call for event in events if event.kind == "model.replied" for call in event.message.tool_calls]
    names, scripted = [call.name for call in calls], [call.name for step in CALLS for call in step]
    assert names == (scripted if is_completed else scripted[: len(names)]), f"the calls were {names}"
    texts = {event.message.call_id: event.message.text for event in events if event.kind == "tool.finished"}
    results = {call.name: texts[call.call_id] for call in calls}
    outputs = [e.response.text for e in events if isinstance(getattr(e, "response", None), ToolOutput)]
    assert outputs in ([], [task.fetched]), "an external answer was changed, or stored twice"
    if outputs or is_completed:
        assert results["fetch"] == task.fetched, "an external answer is not its call's result"
    if is_completed:
        assert results["pay"].endswith("paid 150") or UNKNOWN in results["pay"], "an approved call never ran"
        assert results["ask_question"].endswith("Savings."), "an answer was lost"


def check_files_are_whole(site, before, after):
    """In the middle of an undo. Returns whether it has done some of its changes, and not all."""
    now = tree(site.workspace)
    for path in before.keys() | after.keys() | now.keys():
        allowed = [before.get(path), after.get(path), *[None] * (path in REPLACED)]
        assert now.get(path) in allowed or path.endswith(".iris-undo.tmp"), f"a kill left {path} broken"
    return now not in (before, after)


def check_undone(site, task, before, after):
    now = tree(site.workspace)
    wrong = sorted(path for path in now.keys() | before.keys() if now.get(path) != before.get(path))
    assert not wrong, f"an undo left these wrong: {wrong}"
    last = read(site, lambda store: store.read(task.session_id))[-1]
    assert last.kind == "run.undone" or before == after, "the model was not told of an undo"


def places_of(site, marker):
    """The files that hold it. PostgreSQL promises only that no query finds it, so there the tables."""
    if site.url:
        return _tables_with(site.url, marker)
    return [str(path) for path in _files(site) if marker.encode() in path.read_bytes()]


def _files(site):
    return [path for path in site.home.rglob("*") if path.is_file()]


def _tables_with(url, marker):
    import psycopg

    # As text, a row shows its bytes in hex.
    pattern = f"{marker}|{marker.encode().hex()}"
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'iris'").fetchall()
        return [
            table
            for (table,) in tables
            if connection.execute(f"SELECT 1 FROM iris.{table} t WHERE t::text ~ %s", [pattern]).fetchone()
        ]


async def contents_of(store, session_id):
    reader = RunReader(store)
    blobs = {digest: await store.get_blob(digest) for digest in await store.list_blobs(session_id)}
    return list(await store.read(session_id)), await reader.list_runs(session_id), blobs


def check_deleted(site, marker):
    # No connection is opened first, since that could tidy up what the deletion left.
    places = places_of(site, marker)
    assert not places, f"a deleted conversation's marker {marker} is still in {places}"


def check_kept(site, kept):
    """`kept` has the contents of each conversation as it ended."""

    async def compare(store):
        listed = {run.session_id for run in await RunReader(store).list_runs()}
        assert listed == set(await store.list_sessions()) == kept.keys(), "the wrong conversations remain"
        for session_id, contents in kept.items():
            assert await contents_of(store, session_id) == contents, f"conversation {session_id} has changed"

    read(site, compare)
    for path in [path for path in _files(site) if path.read_bytes().startswith(b"SQLite format 3\0")]:
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], f"{path} is damaged"
