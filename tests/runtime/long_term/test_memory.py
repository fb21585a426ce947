import asyncio
import json

import pytest

from iris import IrisConfigError
from iris.exceptions import IrisInputError
from iris.harness import Approve
from iris.ports import Ranking
from iris.store import InMemoryStore, SQLiteMemoryStore
from iris.testing import call
from support.agents import answer, tool_results
from support.command_line import iris
from support.crashes import Killed, MortalStore
from support.learning import Learner
from support.sandboxes import SANDBOXES, command_keys

CHANGING = ["memory.remember", "memory.update", "memory.forget"]


@pytest.fixture
def remembering(agents):
    def runner(model, *, builtin=CHANGING, keys=None, **injected):
        declared = {"memory": {"enabled": True}, "permissions": {"writes": "allow"}} | (keys or {})
        agents.declare(tools={"builtin": builtin}, **declared)
        return agents.runner(model_client=model, **injected)

    return runner


async def adoptions(runner, result):
    events = await runner.list_events(result.run.run_id)
    return [e.documents for e in events if e.kind == "source.adopted" and e.adopter == "memory_window"]


async def test_the_model_remembers_corrects_and_forgets_and_the_history_stays(agents, remembering):
    model = Learner(call("memory_remember", text="Deploy on Friday.", reason="Told so."))
    runner = remembering(model)
    await runner.start("go", session_id="s", run_id="r")
    (item,) = await runner.memory.list()
    assert (item.origin, item.citations[0].run_id, item.reason) == ("agent", "r", "Told so.")

    model.steps += [
        call("memory_update", item_id=item.item_id, text="周四发布。"),
        [call("memory_search", query='"发布" OR*'), call("memory_fetch", item_id=item.item_id)],
    ]
    _, found, fetched = await tool_results(runner, await runner.start("go"))
    assert found.text == f"[{item.item_id}, fact] 周四发布。" and "Earlier: Deploy on Friday." in fetched.text
    page = agents.workspace / ".iris/memory/project/0001.md"
    assert "周四发布。" in page.read_text()

    model.steps += [call("memory_forget", item_id=item.item_id), call("memory_fetch", item_id=item.item_id)]
    await runner.start("go")
    assert model.last_result.is_error and await runner.memory.list() == [] and "发布" not in page.read_text()
    assert [past.forgotten for past in await runner.memory.history(item.item_id)] == [False, False, True]
    assert (await runner.delete_session("s")).remaining_memory_items == (item.item_id,)


async def test_a_change_is_a_write_and_its_approval_shows_it(remembering):
    runner = remembering(model := Learner(), keys={"permissions": {}})
    item = await runner.memory.add("Old.")
    model.steps.append(call("memory_update", item_id=item.item_id, text="New."))
    waiting = await runner.start("go")
    assert waiting.pending_interaction.preview == "-Old.\n+New."
    await answer(runner, waiting, Approve())
    assert (await runner.memory.list())[0].text == "New."


@pytest.mark.parametrize("name", ["memory_remember", "memory_update", "memory_forget"])
async def test_a_change_that_is_run_again_after_a_crash_is_made_once(remembering, name):
    store, model = InMemoryStore(), Learner()
    item = await remembering(model).memory.add("Old.")
    arguments = {"item_id": item.item_id} if name != "memory_remember" else {}
    model.steps.append(call(name, **arguments, **({} if name == "memory_forget" else {"text": "New."})))
    with pytest.raises(Killed):
        await remembering(model, store=MortalStore(store, 2)).start("go", run_id="r")
    runner = remembering(model, store=store)
    assert (await runner.recover("r")).text == "done" and not model.last_result.is_error
    ids = {item.item_id, *(one.item_id for one in await runner.memory.list())}
    assert sum([len(await runner.memory.history(one)) for one in ids]) == 2


async def test_the_overview_enters_at_the_first_input_and_after_a_compaction_and_at_no_other_time(
    remembering,
):
    runner = remembering(model := Learner())
    assert await adoptions(runner, await runner.start("Empty.")) == []
    await runner.memory.add("First fact.")
    ((document,),) = await adoptions(runner, first := await runner.start("One.", session_id="s"))
    assert "First fact." in document.text and document.text in model.sent and document.revision == "1"

    await runner.memory.add("Second fact.")
    assert await adoptions(runner, await runner.start("Two.", session_id="s")) == []
    assert "First fact." in model.sent and "Second fact." not in model.sent
    await runner.compact("s")
    ((document,),) = await adoptions(runner, await runner.start("Three.", session_id="s"))
    assert "Second fact." in model.sent and document.revision == "2"
    assert (await runner.explain(first.run.run_id, 0)).message_sources == ("memory_overview", "history")
    assert (await runner.replay(first.run.run_id)).same


async def test_a_compaction_inside_a_run_renews_it_and_only_the_newest_items_that_fit_enter(remembering):
    keys = {"compaction": {"input_budget_tokens": 4000}, "context_policy": {"enabled": False}}
    model = Learner(call("memory_remember", text="Learned on the way."), *[call("filler")] * 4)

    def filler():
        return "x" * 3000

    runner = remembering(model, keys=keys, tools=[filler])
    for number in range(30):
        await runner.memory.add(f"Fact number {number}.")
    first, second = await adoptions(runner, await runner.start("go"))
    assert "number 29." in first[0].text and "number 0." not in first[0].text and len(first[0].text) <= 80 * 4
    assert "Learned on the way." in second[0].text and second[0].text in model.sent


async def test_one_users_namespace_never_reaches_another(agents, remembering):
    model = Learner(call("memory_remember", text="private to ada"))
    runner = remembering(model, builtin=[*CHANGING, "file.read", "file.list", "file.grep"])
    shared = await runner.memory.add("shared with all")
    await runner.start("go", memory_namespace="../Ada")
    (private,) = await runner.memory.list(namespace="../Ada")
    (page,) = (agents.workspace / ".iris/memory").glob("Ada+*/0001.md")
    await runner.start("go", session_id="s", memory_namespace="../Ada")
    assert "private to ada" in model.sent and "shared with all" in model.sent

    for options in ({"memory_namespace": "bob"}, {}):
        model.steps.append(
            [
                call("memory_search", query="private"),
                call("memory_search", query="private", namespace="../Ada"),
                call("memory_fetch", item_id=private.item_id),
                call("memory_update", item_id=private.item_id, text="mine"),
                call("read_file", file_path=str(page)),
                call("read_file", file_path=".iris/memory/memory.db"),
                call("grep_search", pattern="private"),
                call("list_files"),
            ]
        )
        await runner.start("go", **options)
        assert "to ada" not in model.sent and "Ada+" not in model.last_result.text
    model.steps.append(call("memory_forget", item_id=shared.item_id))
    await runner.start("go", memory_namespace="bob")
    assert "is shared" in model.last_result.text and len(await runner.memory.history(private.item_id)) == 1


@pytest.mark.parametrize("mode", SANDBOXES)
async def test_the_sandbox_sees_neither_the_database_nor_the_copy(remembering, mode):
    keys = {
        "memory": {"enabled": True, "root": "notes", "path": "db/memory.db"},
        "permissions": {"writes": "allow", "execute": "allow"},
        "command": command_keys(mode),
    }
    model = Learner(
        call("memory_remember", text="a"), call("exec_command", command="find . -type f; echo end")
    )
    await remembering(model, builtin=[*CHANGING, "exec.command"], keys=keys).start("go")
    assert model.last_result.text.endswith("stdout:\nend")


async def test_the_copy_follows_writers_side_by_side_and_keeps_what_a_person_wrote_in_it(agents, remembering):
    one, other = remembering(Learner()), remembering(Learner())
    await asyncio.gather(*(runner.memory.add(f"item {n}") for n in range(30) for runner in (one, other)))
    first, second = sorted((agents.workspace / ".iris/memory/project").iterdir())
    assert [page.read_text().count("\n- item") for page in (first, second)] == [50, 10]
    second.write_text(second.read_text() + "my own note")
    await one.memory.add("more")
    (aside,) = second.parent.glob("0002.edited-*.md")
    assert aside.read_text().endswith("my own note") and "- more" in second.read_text()


async def test_recall_goes_through_the_decider_which_sees_only_readable_items(agents, remembering):
    shown = []

    class Meaning:
        async def rank(self, query, candidates, limit):
            shown.extend(candidate.text for candidate in candidates)
            return Ranking(keys=tuple(c.key for c in candidates if "peanuts" in c.text))

    (agents.folder / "decision.yaml").write_text("provider: embedding\nmemory: {recall: true}")
    model = Learner(call("memory_search", query="dietary restrictions"))
    runner = remembering(model, keys={"decision": {"path": "decision.yaml"}}, decider=Meaning())
    for text, namespace in (
        ("Allergic to peanuts.", None),
        ("Likes blue.", None),
        ("Hates peanuts.", "other"),
    ):
        await runner.memory.add(text, namespace=namespace)
    await runner.start("go")
    assert model.last_result.text.endswith("] Allergic to peanuts.")
    assert sorted(shown) == ["Allergic to peanuts.", "Likes blue."]


async def test_an_injected_store_is_used_and_bad_input_is_refused(agents, remembering):
    store = SQLiteMemoryStore(agents.folder / "elsewhere.db")
    agents.push_async_callback(store.aclose)
    runner = remembering(Learner(), memory_store=store, api_key="the-hosts-key")
    await runner.memory.add("It is the-hosts-key ")
    assert (await store.latest("project", 9))[0].text == "It is (iris-masked-secret) "
    assert {d.kind: d.origin for d in runner.describe_configuration().dependencies}[
        "memory_store"
    ] == "injected"
    for text in (" ", "x" * 2001):
        with pytest.raises(IrisInputError, match="text"):
            await runner.memory.add(text)


@pytest.mark.parametrize(
    ("memory", "error"),
    [({}, "need memory.enabled"), ({"enabled": True, "root": "."}, "a folder of its own")],
)
def test_a_configuration_that_could_not_work_is_refused(remembering, memory, error):
    with pytest.raises(IrisConfigError, match=error):
        remembering(Learner(), keys={"memory": memory})


def test_a_person_adds_searches_lists_and_forgets(agents):
    assert "memory.enabled: true" in iris("memory", "list", agents.declare()).stderr
    agents.declare(memory={"enabled": True})
    assert "no such items" in iris("memory", "list", agents.path).stderr and not list(
        agents.workspace.iterdir()
    )
    item_id = iris("memory", "add", agents.path, "周五发布 [red]\x1b[2J", "--category", "rule").stdout.strip()
    assert "周五发布 [red]\\x1b[2J" in iris("memory", "search", agents.path, '发布 "AND').stdout
    assert [
        item["category"] for item in json.loads(iris("memory", "list", agents.path, "--json").stdout)
    ] == ["rule"]
    assert [iris("memory", "forget", agents.path, one).returncode for one in (item_id, item_id, "none")] == [
        0,
        4,
        2,
    ]
