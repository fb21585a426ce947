"""Deleting a conversation leaves its text nowhere, and everything else as it was."""

import asyncio

import pytest

from iris.exceptions import IrisModelError, IrisNotFoundError
from iris.harness import MaintenanceCoordinator
from iris.store import InMemoryStore
from iris.testing import call
from support.crashes import Killed, MortalStore
from support.learning import LEARNING, Learner, adds_each, observes, takes_lessons
from support.traces import holding

SECRET = "zq7secret"
MEMORY = {"memory": LEARNING["memory"]}
EVOLUTION = {key: LEARNING[key] for key in ("skills", "evolution")}


async def maintain(runner):
    return await MaintenanceCoordinator(runner).run_once(retry=True)


async def remembered(runner):
    return sorted(item.text for item in await runner.memory.list())


async def two_conversations(runner):
    await runner.start(f"My code is {SECRET}.", session_id="gone")
    await runner.start("Keep this.", session_id="kept")


async def test_its_uploads_checklist_changes_and_observations_go_with_it(agents, keeper):
    writes = call("write_file", file_path="note.txt", content="harmless")
    model = Learner(
        call("write_todos", todos=[{"text": SECRET}]), writes, "a", "b", writes, memory_dream="No."
    )
    keys = MEMORY | {"todo": {"enabled": True}, "tools": {"builtin": ["file.write"]}}
    session = {"backend": agents.backend, "rewind": True}
    runner = keeper.runner(model, session=session, permissions={"writes": "allow"}, **keys)
    await runner.save_upload(f"{SECRET}.csv", SECRET.encode(), session_id="gone")
    kept = await runner.save_upload("other.csv", b"other", session_id="kept")
    await two_conversations(runner)
    await maintain(runner)
    await runner.search_sessions(SECRET)
    assert len(keeper.holding(SECRET)) >= 3

    # By an agent that has none of those features on any more.
    await keeper.runner().delete_session("gone")
    assert keeper.holding(SECRET) == []
    assert (agents.workspace / kept).read_bytes() == b"other"
    await maintain(later := keeper.runner(**MEMORY))
    assert await remembered(later) == ["Keep this."]


async def test_the_items_that_remain_are_named_and_erasing_them_leaves_nothing(keeper):
    await two_conversations(runner := keeper.runner(**MEMORY))
    await maintain(runner)
    (item_id,) = (await runner.delete_session("gone")).remaining_memory_items
    assert SECRET not in str(await MaintenanceCoordinator(runner).list_events())
    await runner.memory.erase(item_id)
    assert keeper.holding(SECRET) == []
    (report,) = await maintain(runner)
    assert (report.runs, report.problems, await remembered(runner)) == ((), (), ["Keep this."])


async def test_a_revision_that_was_not_published_is_erased(agents, keeper):
    skill = agents.workspace / ".agents/skills/project-experience/SKILL.md"

    def while_a_person_writes(prompt):
        skill.parent.mkdir(parents=True)
        skill.write_text("---\nname: project-experience\ndescription: Mine.\n---\n")
        return takes_lessons(prompt)

    await two_conversations(
        runner := keeper.runner(Learner(project_skill_update=while_a_person_writes), **EVOLUTION)
    )
    await maintain(runner)
    assert SECRET in str(await MaintenanceCoordinator(runner).list_events())
    assert (await runner.delete_session("gone")).remaining_revisions == ()
    assert keeper.holding(SECRET) == []
    await maintain(keeper.runner(**EVOLUTION))
    assert skill.read_text().endswith("- Keep this.\n")


async def test_a_published_revision_is_named_loses_its_reason_and_can_be_undone(agents, keeper):
    answer = {"add": ["Ask for codes."], "messages": [1], "reason": f"They said {SECRET}."}
    await two_conversations(runner := keeper.runner(Learner(project_skill_update=answer), **EVOLUTION))
    await maintain(runner)
    (revision_id,) = (await runner.delete_session("gone")).remaining_revisions
    assert keeper.holding(SECRET) == [] and (await maintain(runner))[0].runs == ()
    await MaintenanceCoordinator(runner).undo_revision(revision_id)
    assert not list(agents.workspace.rglob("SKILL.md"))


@pytest.mark.parametrize(
    ("operation", "answer"),
    [
        ("memory_flush", observes),
        ("memory_flush", lambda prompt: IrisModelError(f"Refused {SECRET}.")),
        ("memory_dream", adds_each),
    ],
    ids=["observing", "failing", "dreaming"],
)
async def test_a_deletion_while_the_model_is_asked_about_it_leaves_nothing(keeper, operation, answer):
    async def deletes_first(prompt):
        await keeper.runner().delete_session("gone")
        return answer(prompt)

    await two_conversations(runner := keeper.runner(Learner(**{operation: deletes_first}), **MEMORY))
    await maintain(runner)
    assert keeper.holding(SECRET) == []
    await maintain(later := keeper.runner(**MEMORY))
    assert await remembered(later) == ["Keep this."]


async def test_deletions_at_once_do_not_bring_back_each_others_text(keeper):
    runner = keeper.runner(Learner(memory_dream="No."), **MEMORY)
    for name in "abcd":
        await runner.start(f"{SECRET if name != 'd' else 'Keep'} this.", session_id=name)
    await maintain(runner)
    await asyncio.gather(*(keeper.runner().delete_session(name) for name in "abc"))
    assert keeper.holding(SECRET) == []
    await maintain(later := keeper.runner(**MEMORY))
    assert await remembered(later) == ["Keep this."]


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("commit", range(4))
async def test_a_kill_while_a_foreign_store_is_rewritten_loses_nothing(agents, commit, after):
    agents.declare(**MEMORY)
    store = InMemoryStore()
    await two_conversations(runner := agents.runner(model_client=Learner(memory_dream="No."), store=store))
    await maintain(runner)
    with pytest.raises(Killed):
        await agents.runner(store=MortalStore(store, commit, after)).delete_session("gone")
    runner = agents.runner(model_client=(model := Learner()), store=store)
    await runner.delete_session("gone")
    await maintain(runner)
    assert await remembered(runner) == ["Keep this."] and "memory_flush" not in model.prompts
    assert SECRET not in str([await store.read(name) for name in await store.list_sessions()])
    assert await MaintenanceCoordinator(runner).list_events()


async def test_an_upload_of_no_conversation_goes_with_the_last_that_attached_it(agents, keeper):
    runner = keeper.runner()
    attached, named = [await runner.save_upload("a.csv", b"data") for _ in range(2)]
    for name in "ab":
        await runner.start(f"Compare with {named}\n\nAttached file: {attached}", session_id=name)
    await runner.delete_session("a")
    assert (agents.workspace / attached).exists()
    await runner.delete_session("b")
    assert list((agents.workspace / "uploads").iterdir()) == [(agents.workspace / named).parent]


async def test_a_fork_with_no_run_keeps_such_an_upload_until_it_goes_too(agents):
    ada = agents.runner(model_client=Learner()).for_owner("ada")
    await ada.start(
        f"Attached file: {(path := await ada.save_upload('a.csv', b'data'))}", session_id="s", run_id="r"
    )
    for session_id in ("s", await ada.fork("r"), await ada.fork("r")):
        assert (agents.workspace / path).exists()
        await ada.delete_session(session_id)
    assert not (agents.workspace / path).exists()


async def test_its_files_are_found_in_another_agents_workspace_but_not_from_a_copy_of_the_store(agents):
    agents.declare(todo={"enabled": True})
    runner = agents.runner(model_client=Learner(call("write_todos", todos=[{"text": SECRET}])))
    await runner.save_upload("a.txt", SECRET.encode(), session_id="s")
    await runner.start("go", session_id="s")
    (copy,) = await runner.back_up(agents.folder / "copy")
    elsewhere = {"permissions": {"workspace": "other"}}
    for path, left in ((copy, 2), (agents.database, 0)):
        agents.declare(session={"backend": "sqlite", "path": str(path)}, **elsewhere)
        await agents.runner().delete_session("s")
        assert len(holding(agents.workspace, SECRET)) == left


async def test_no_conversation_takes_along_a_file_that_is_not_its_own(agents):
    runner = agents.runner(model_client=Learner())
    (outside := agents.folder / "0123456789ab" / "mine.txt").parent.mkdir()
    outside.write_text("mine")
    paths = [
        await runner.for_owner("ada").save_upload("a.csv", b"hers"),
        await runner.for_owner("ada").save_upload("b.csv", b"hers", session_id="s"),
        await runner.save_upload("c.csv", b"the host's"),
        await runner.save_upload("d.csv", b"the host's", session_id="s"),
        "../0123456789ab/mine.txt",
    ]
    bob = runner.for_owner("bob")
    await bob.start("\n".join(f"Attached file: {path}" for path in paths), session_id="s")
    await bob.delete_session("s")
    assert all((agents.workspace / path).exists() for path in paths)
    # Its conversation never began.
    with pytest.raises(IrisNotFoundError):
        await runner.for_owner("ada").delete_session("s")
    assert [(agents.workspace / path).exists() for path in paths] == [True, False, True, True, True]


async def test_a_link_in_the_place_of_its_uploads_is_not_followed(agents):
    runner = agents.runner(model_client=Learner())
    await runner.start("go", session_id="s")
    path = await runner.save_upload("a.csv", b"data", session_id="s")
    (agents.workspace / "uploads").rename(agents.folder / "uploads")
    (agents.workspace / "uploads").symlink_to(agents.folder / "uploads")
    await runner.delete_session("s")
    assert (agents.folder / path).exists()
