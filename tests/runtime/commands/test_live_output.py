"""A command's output, while it runs."""

import asyncio

import pytest

from iris.harness import CommandOutput, ToolFinished
from iris.testing import ScriptedModel, call
from iris_domain.cleaning import MASK, Cleaner
from iris_runtime.commands.live import FLOOD_CHARS, PIECE_CHARS, TRICKLE_CHARS, LiveOutput
from support.sandboxes import MODES, command_keys

KEY = "sk-0123456789abcdefghij"


@pytest.mark.parametrize("mode", MODES)
async def test_a_host_sees_output_before_the_command_ends_and_never_a_secret(agents, monkeypatch, mode):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (agents.workspace / "notes").write_text(KEY)
    agents.declare(
        tools={"builtin": ["exec.command"]}, permissions={"execute": "allow"}, command=command_keys(mode)
    )
    script = "printf 'key: '; head -c 12 notes; until [ -e go ]; do sleep 0.01; done;"
    script += "tail -c +13 notes; echo 完 >&2"
    runner, items = (
        agents.runner(model_client=ScriptedModel(call("exec_command", command=script), "done")),
        [],
    )

    async for item in runner.stream("go", run_id="r"):
        items.append(item)
        if isinstance(item, CommandOutput):
            (agents.workspace / "go").touch()

    [end] = [item for item in items if isinstance(item, ToolFinished)]
    pieces = [item for item in items[: items.index(end)] if isinstance(item, CommandOutput)]
    texts = ["".join(piece.text for piece in pieces if piece.stream == name) for name in ("stdout", "stderr")]
    assert pieces[0].text == "key: " and texts == [f"key: {MASK}", "完\n"]
    assert {(piece.call_id, piece.tool_name) for piece in pieces} == {(end.message.call_id, "exec_command")}
    assert "command.output" not in [event.kind for event in await runner.list_events("r")]


async def test_no_way_of_cutting_the_bytes_splits_a_character_or_a_secret(monkeypatch):
    monkeypatch.setattr("iris_runtime.commands.live.SHOW_EVERY_SECONDS", 0)
    data = f"é{KEY}好{KEY} sk-01".encode()
    for size in range(1, len(data)):
        pieces = []
        live = LiveOutput(pieces.append, "c", "t", Cleaner([KEY]))
        for start in range(0, len(data), size):
            live.add("stdout", data[start : start + size])
            await asyncio.sleep(0)
        live.close()
        assert "".join(piece.text for piece in pieces) == f"é{MASK}好{MASK} sk-01"


async def test_a_flood_becomes_a_trickle_that_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr("iris_runtime.commands.live.SHOW_EVERY_SECONDS", 0)
    pieces = []
    live = LiveOutput(pieces.append, "c", "t", Cleaner())
    for _ in range(200):
        live.add("stdout", b"y\n" * 25_000)
        await asyncio.sleep(0)
    live.add("stdout", b"the end")
    live.close()
    shown = "".join(piece.text for piece in pieces)
    assert len(shown) <= FLOOD_CHARS + PIECE_CHARS + 200 * TRICKLE_CHARS and shown.endswith("y\nthe end")
    assert len(shown) + sum(piece.skipped_chars for piece in pieces) == 10_000_007
