"""OpenAI-style chat messages, imported and exported."""

import io
import json
from base64 import b64encode

import pytest
from PIL import Image

from iris.exceptions import IrisInputError, IrisRunStateError
from support.command_line import iris

Image.new("RGB", (2, 2)).save(_png := io.BytesIO(), "PNG")
IMAGE = {
    "type": "image_url",
    "image_url": {"url": f"data:image/png;base64,{b64encode(_png.getvalue()).decode()}"},
}
CALL = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
HISTORY = [
    {"role": "user", "content": [{"type": "text", "text": "我的订单呢？"}, IMAGE]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "content": "Shipped. ```", "tool_call_id": "call_1"},
    {"role": "assistant", "content": "It has shipped.\n## User"},
]


@pytest.mark.usefixtures("backend", "either_protocol")
async def test_a_history_comes_out_as_it_went_in_and_the_next_run_goes_on_from_it(agents):
    runner = agents.runner("Tomorrow.")
    given = [{"role": "system", "content": "Another's prompt."}, *HISTORY]
    imported = await runner.import_messages("s", given)
    assert imported.system_messages_left_out == 1 and await runner.list_runs() == []
    assert await runner.export_messages("s") == HISTORY
    result = await agents.runner().start("When?", session_id="s")
    sent = json.dumps(agents.server.requests[0], ensure_ascii=False)
    assert all(part in sent for part in ("我的订单", "image/png", "Shipped.")) and "Another's" not in sent
    assert (await runner.explain(result.run.run_id)).verified
    assert (await runner.import_messages("s", given)).event_id == imported.event_id
    with pytest.raises(IrisRunStateError, match="history already"):
        await runner.import_messages("s", HISTORY[:1])
    assert len(await runner.get_messages(await runner.fork(result.run.run_id))) == 6


async def test_a_call_without_a_result_is_never_run_and_an_address_is_never_fetched(agents):
    runner = agents.runner("Fine.")
    linked = {"type": "image_url", "image_url": {"url": f"{agents.server.url}/a.png"}}
    await runner.import_messages("s", [{"role": "user", "content": [linked]}, HISTORY[1]])
    said = [message.text for message in await runner.get_messages("s")]
    assert "not fetched" in said[0] and "No result" in said[2] and not agents.server.requests
    assert (await runner.start("Go on.", session_id="s")).text == "Fine."


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "at least 1"),
        ("hello", "list"),
        ([{"role": "robot", "content": "x"}], r"messages\.0\.role"),
        ([HISTORY[0], HISTORY[2]], r"messages\.1: .*no such call"),
        ([{"role": "user", "content": [{"type": "image_url", "image_url": "data:,AAAA"}]}], "image"),
        ([{"role": "user", "content": "x"}] * 20_001, "20000"),
    ],
)
async def test_a_wrong_history_is_refused_whole(agents, messages, cause):
    runner = agents.runner()
    with pytest.raises(IrisInputError, match=cause):
        await runner.import_messages("s", messages)
    assert await runner.get_messages("s") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_commands_take_a_file_in_and_write_json_or_markdown(agents, encoding):
    path, file = agents.declare(), agents.folder / "chat.json"
    file.write_text(json.dumps({"messages": HISTORY}, ensure_ascii=False), encoding)
    assert iris("import", path, file, "--session-id", "s").returncode == 0
    assert json.loads(iris("export", path, "s").stdout) == HISTORY
    lines = iris("export", path, "s", "--format", "markdown").stdout.splitlines()
    assert lines.count("## User") == 1 and {"> 我的订单呢？", "````"} <= set(lines)
    assert "no conversation 'other'" in iris("export", path, "other").stderr
