"""`iris prune`, `delete --owner` and `memory forget --erase`."""

import json
from datetime import timedelta

import pytest

from support.agents import FastClock
from support.command_line import iris
from support.terminal import Terminal
from support.traces import holding

pytestmark = pytest.mark.slow


async def test_prune_lists_asks_and_erases(agents):
    (clock := FastClock()).skipped = timedelta(days=-91)
    await agents.runner("a", clock=clock).start("zq7secret", session_id="old")
    await (runner := agents.runner("b")).start("go", session_id="new")
    command = ("prune", agents.path, "--older-than", "90d")
    assert iris(*command, "--dry-run").stdout == "old\nWould erase 1 conversation with 1 run.\n"
    assert iris(*command).returncode == iris(*command[:3], "90", "--yes").returncode == 2
    with Terminal(*command) as terminal:
        terminal.wait_for("Erase 1 conversation with 1 run for good?")
        terminal.type("\r")
        assert terminal.exit_status() == 1 and await runner.get_messages("old")
    assert json.loads(iris(*command, "--yes", "--json").stdout)["session_ids"] == ["old"]
    assert holding(agents.folder, "zq7secret") == [] and await runner.get_messages("new")


async def test_an_item_and_a_person_are_erased(agents):
    path = agents.declare(memory={"enabled": True})
    item = await (runner := agents.runner("a")).memory.add("zq7item")
    assert iris("memory", "forget", path, item.item_id, "--erase").stdout == f"Erased {item.item_id}.\n"
    await runner.start("zq7secret", owner="ada", session_id="s")
    assert iris("delete", path, "s", "--owner", "ada", "--yes").returncode == 2
    assert iris("delete", path, "--owner", "ada").returncode == 2 and await runner.get_messages("s")
    said = iris("delete", path, "--owner", "ada", "--yes").stdout
    assert said == "Erased 1 conversation with 1 run, and 0 memory items, of 'ada'.\n"
    assert holding(agents.folder, "zq7") == []
