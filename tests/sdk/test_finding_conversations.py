"""Titles and search, with a store's index and through the port alone."""

import pytest

from iris.exceptions import IrisInputError, IrisNotFoundError
from iris.harness import Approve
from iris.testing import ScriptedModel, call
from iris_domain.ports.search_index import SearchEntry
from iris_runtime.sessions import search
from iris_runtime.sessions.titles import caught_up
from support.agents import FILE_TOOLS, answer
from support.families import FamilyModel, declare_family, delegate
from support.stores import WrappedStore


async def found(runner, text):
    return [one.session_id for one in (await runner.search_sessions(text)).sessions]


@pytest.mark.parametrize("has_index", [True, False])
async def test_words_and_titles_are_found_by_their_owner_until_deleted(agents, backend, has_index):
    store = backend.durable()
    model = ScriptedModel("Crème brûlée, with getUserName.", "请看账本", "A private herring.", "Herring too.")
    runner = agents.runner(model_client=model, store=store if has_index else WrappedStore(store))
    ada, bo = runner.for_owner("ada"), runner.for_owner("bo")
    await runner.start("Dessert?", session_id="a")
    await runner.start("Dessert 100%?", session_id="b")
    await ada.start("Fish?", session_id="s")

    assert await found(runner, "DESS") == ["b", "a"]
    for text, ids in {
        "creme dessert": "a",
        "getUserN": "a",
        "user": "a",
        "账本": "b",
        "本": "b",
        "%_": "",
    }.items():
        assert await found(runner, text) == list(ids), text
    assert (await found(ada, "herring"), await found(bo, "herring")) == (["s"], [])
    await runner.start("And fish?", session_id="a")
    assert await found(runner, "dessert") == ["a", "b"] and await found(runner, "brulee herring") == ["a"]

    for title in ("Quince", " Sweet\n things "):
        await runner.rename_session("b", title)
        assert await found(runner, title) == ["b"]
    assert await found(runner, "quince") == [] and (await runner.get_session("b")).title == "Sweet things"
    await runner.rename_session("b", "")
    assert [one.title for one in await runner.list_sessions()] == ["Dessert?", "Fish?", "Dessert 100%?"]
    with pytest.raises(IrisNotFoundError):
        await bo.rename_session("s", "Mine")
    with pytest.raises(IrisInputError, match="200"):
        await runner.rename_session("b", "x" * 201)

    late = await caught_up(store, SearchEntry("a"))
    await runner.delete_session("a")
    model.add("New.")
    await runner.start("Afresh.", session_id="a")
    await store.search_index().save([late])
    assert await found(runner, "brulee") == [] and await found(runner, "afresh") == ["a"]
    assert not any(b"brulee" in file.read_bytes() for file in agents.database.parent.glob("session.db*"))


async def test_a_search_that_runs_out_of_time_says_so_and_the_next_goes_on(agents, monkeypatch):
    runner = agents.runner(model_client=ScriptedModel("Yes.", "Yes."))
    for name in "ab":
        await runner.start("Herring?", session_id=name)
    monkeypatch.setattr(search, "SECONDS", -1)

    searches = [await runner.search_sessions("herring") for _ in range(2)]

    assert [(len(one.sessions), one.is_complete) for one in searches] == [(1, False), (2, True)]


async def test_a_subagent_is_not_found_and_a_waiting_run_can_be_renamed(agents):
    declare_family(agents, {"scout": {"tools": {"builtin": FILE_TOOLS}}})
    writing = call("write_file", file_path="a", content="b")
    runner = agents.runner(
        model_client=FamilyModel(parent=[delegate("Herring."), "Done."], scout=[writing, "Yes."])
    )
    waiting = await runner.start("Go.", session_id="s")

    await runner.rename_session("s", "Scouting")

    assert (await answer(runner, waiting, Approve())).text == "Done."
    assert (await found(runner, "herring"), await found(runner, "scouting")) == ([], ["s"])
