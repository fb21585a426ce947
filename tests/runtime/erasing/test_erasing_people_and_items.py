"""Erasing a memory item, and all that is one person's."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from iris.exceptions import IrisConfigError, IrisConflictError, IrisNotFoundError, IrisStoreError
from iris.harness import MaintenanceCoordinator
from iris.store import SQLiteMemoryStore, SQLiteStore
from iris.testing import call
from support.agents import never, until
from support.learning import LEARNING, Learner, between
from support.traces import holding

SECRET, ADA = "zq7secret", "ada7lovelace"
MEMORY = {"memory": LEARNING["memory"]}


async def maintain(runner):
    return await MaintenanceCoordinator(runner).run_once(retry=True)


async def test_an_erased_item_leaves_no_history_copy_overview_or_word_in_the_index(agents, keeper):
    runner = keeper.runner(**MEMORY)
    item = await runner.memory.add(f"The code is {SECRET}.")
    await maintain(runner)
    page = agents.workspace / ".iris/memory/project/0001.md"
    page.write_text(page.read_text() + "A person's note.\n")
    kept = await runner.memory.add("Tea, not coffee.")
    await runner.memory.update(item.item_id, f"It is still {SECRET}.", reason=SECRET)
    assert len(keeper.holding(SECRET)) >= 4

    await runner.memory.erase(item.item_id)
    assert keeper.holding(SECRET) == []
    assert "A person's note." in next(page.parent.glob("0001.edited-*")).read_text()
    assert await runner.memory.search("tea code") == [kept] and "Tea" in page.read_text()
    with pytest.raises(IrisNotFoundError):
        await runner.memory.erase(item.item_id)
    await runner.memory.add("Later.")
    await maintain(runner)
    assert "Tea" in (page.parent / "overview.md").read_text() and len(list(page.parent.iterdir())) == 3


async def test_a_generated_item_takes_its_observation_and_proposal_along(keeper):
    seen = {"observations": [{"text": SECRET, "messages": [1]}, {"text": "Other.", "messages": [2]}]}
    runner = keeper.runner(Learner(memory_flush=seen), **MEMORY)
    for text in "ab":
        await runner.start(text)
    await maintain(runner)
    await runner.memory.forget(item_id := (await runner.memory.search(SECRET))[0].item_id)
    await runner.memory.erase(item_id)
    assert keeper.holding(SECRET) == []
    assert "Other." in str(await MaintenanceCoordinator(runner).list_events())


@pytest.mark.parametrize("operation", ["memory_dream", "memory_overview"])
async def test_an_item_that_is_erased_while_the_model_reads_it_does_not_come_back(keeper, operation):
    async def erases_first(prompt):
        await keeper.runner(**MEMORY).memory.erase(item.item_id)
        update = {"action": "update", "item_id": item.item_id, "text": SECRET, "observations": [1]}
        return {"changes": [update]} if operation == "memory_dream" else between("items", prompt)

    seen = {"observations": [{"text": SECRET, "messages": [1]}]}
    await (runner := keeper.runner(Learner(memory_flush=seen), **MEMORY)).start("go", session_id="s")
    await maintain(runner)
    (item,) = await runner.memory.list()
    await (runner := keeper.runner(Learner(**{operation: erases_first}), **MEMORY)).start(
        "Again.", session_id="s"
    )
    await maintain(runner)
    assert keeper.holding(SECRET) == []


async def test_all_of_one_persons_data_goes_and_nobody_elses(agents, keeper):
    remembers = call("memory_remember", text=f"In the team's: {SECRET}", reason="asked")
    keys = MEMORY | {
        "tools": {"builtin": ["memory.remember", "human.ask"]},
        "permissions": {"writes": "allow"},
    }
    model = Learner(remembers, "ok", call("ask_question", question=SECRET))
    runner = keeper.runner(model, **keys)
    ada, bob = runner.for_owner(ADA), runner.for_owner("bob")
    team = await runner.memory.add("The team's own.", namespace="team")
    await ada.start("Remember.", memory_namespace="team")
    assert (await ada.start("Ask.", session_id=SECRET, run_id=SECRET)).pending_interactions
    hosts = await runner.start(SECRET, owner=ADA, session_id="by-the-host")
    fork = await ada.fork(hosts.run.run_id)
    await runner.delete_session("by-the-host")
    await ada.start(SECRET, session_id="own")
    await runner.import_messages("imported", [{"role": "user", "content": SECRET}], owner=ADA)
    await ada.save_upload("a.txt", SECRET.encode())
    await runner.memory.add(SECRET, namespace=ADA)
    await bob.start("Bob's.", session_id="own")
    upload = await bob.save_upload("b.txt", b"his")
    await maintain(runner)

    deletion = await runner.delete_owner(ADA)
    assert keeper.holding(SECRET) == keeper.holding(ADA) == []
    assert {fork, "imported"} < set(deletion.session_ids) and (len(deletion.session_ids), deletion.runs) == (
        5,
        3,
    )
    assert len(deletion.memory_items) == 4 and deletion.remaining_forks == ()
    assert await runner.memory.list(namespace="team") == [team]
    assert [item.text for item in await runner.memory.list(namespace="bob")] == ["Bob's."]
    assert len(await bob.get_messages("own")) == 2 and (agents.workspace / upload).exists()
    assert (await runner.delete_owner(ADA)).session_ids == ()


async def test_what_is_theirs_is_found_after_its_conversation_and_with_memory_off(keeper):
    runner = keeper.runner(**MEMORY)
    await runner.start(SECRET, owner=ADA, memory_namespace="team", session_id="s")
    await maintain(runner)
    await runner.delete_session("s")
    await (runner := keeper.runner(Learner(memory_dream="No."), **MEMORY)).start(
        "go", memory_namespace=ADA, session_id="t"
    )
    await maintain(runner)
    await runner.open_chat(memory_namespace=ADA)
    assert len((await keeper.runner().delete_owner(ADA)).memory_items) == 1
    await maintain(runner := keeper.runner(**MEMORY))
    assert await runner.memory.list(namespace=ADA) == []
    await runner.delete_session("t")
    assert keeper.holding(SECRET) == keeper.holding(ADA) == []


@pytest.mark.parametrize("namespace", ["张三", 'O"Hara\\x'])
async def test_what_was_observed_for_a_person_is_found_however_json_spells_their_name(agents, namespace):
    agents.declare(**MEMORY)
    runner = agents.runner(model_client=Learner(memory_dream="No."))
    await runner.start(SECRET, memory_namespace=namespace)
    await maintain(runner)
    assert SECRET in str(await MaintenanceCoordinator(runner).list_events())
    await runner.delete_owner(namespace)
    assert SECRET not in str(await MaintenanceCoordinator(runner).list_events())


async def test_a_reader_that_holds_up_the_scrubbing_holds_up_no_erasing(agents):
    agents.declare(**MEMORY)
    agents.push_async_callback((store := SQLiteStore(agents.database, busy_timeout_seconds=0.1)).aclose)
    await (runner := agents.runner(model_client=Learner(), store=store)).start(
        SECRET, owner=ADA, session_id="s"
    )
    await maintain(runner)
    with closing(sqlite3.connect(agents.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM records").fetchall()
        with pytest.raises(IrisStoreError, match="It is deleted"):
            await runner.delete_owner(ADA)
    assert not await runner.get_messages("s") and not await runner.memory.list(namespace=ADA)
    await runner.delete_owner(ADA)
    assert holding(agents.folder, SECRET) == []


async def test_a_persons_notes_outlive_the_last_item_of_their_page(agents):
    agents.declare(**MEMORY)
    item = await (runner := agents.runner()).memory.add(SECRET)
    page = agents.workspace / ".iris/memory/project/0001.md"
    page.write_text(page.read_text() + "A note.\n")
    await runner.memory.erase(item.item_id)
    assert "A note." in page.read_text() and SECRET not in page.read_text()


async def test_an_owner_with_the_name_of_the_shared_namespace_does_not_take_it_along(agents):
    agents.declare(**MEMORY)
    item = await (runner := agents.runner()).memory.add("Everyone's.")
    await runner.delete_owner("project")
    assert await runner.memory.list() == [item]


async def test_nothing_of_a_person_is_erased_while_a_run_of_theirs_is_at_work(agents):
    agents.declare(**MEMORY)
    runner = agents.runner("done", never)
    await runner.start("go", owner="ada", session_id="ended")
    item = await runner.memory.add("Hers.", namespace="ada")
    working = asyncio.create_task(runner.start("go", owner="ada", run_id="r"))
    await until(lambda: len(agents.server.requests) == 2)
    with pytest.raises(IrisConflictError, match="at work"):
        await runner.delete_owner("ada")
    assert await runner.get_messages("ended") and await runner.memory.list(namespace="ada") == [item]
    await runner.cancel("r")
    await working


async def test_a_memory_store_that_cannot_erase_says_so_before_anything_is_lost(agents):
    class Released(SQLiteMemoryStore):
        erase = None

    agents.declare(**MEMORY)
    agents.push_async_callback((store := Released(agents.folder / "memory.db")).aclose)
    runner = agents.runner("done", memory_store=store)
    await runner.start("go", owner="ada", session_id="s")
    item = await runner.memory.add("Kept.")
    for erasing in (runner.memory.erase(item.item_id), runner.delete_owner("ada")):
        with pytest.raises(IrisConfigError, match="Released can't erase"):
            await erasing
    assert await runner.get_messages("s") and await runner.memory.list() == [item]
