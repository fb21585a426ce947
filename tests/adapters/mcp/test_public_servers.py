import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from iris.harness import ElicitationReply, ToolProgress
from iris.testing import ToolSourceContract
from iris.testing import call as scripted
from support.agents import tool_results
from support.mcp_servers import declare_talkative, public_entry

pytestmark = pytest.mark.mcp_servers

# The server would listen on every interface, and not say which port it was given.
ON_LOOPBACK = """data:text/javascript,
import { Server } from "node:net";
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => console.log(this.address().port));
};"""


@contextmanager
def everything_over(kind, port=0):
    mode, path = ("sse", "sse") if kind == "sse" else ("streamableHttp", "mcp")
    command = ["node", "--import", ON_LOOPBACK, public_entry("everything")["command"], mode]
    environment = {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        try:
            port = next(int(line) for line in process.stdout if line.strip().isdigit())
            yield {"type": kind, "url": f"http://127.0.0.1:{port}/{path}"}, port
        finally:
            process.kill()


@pytest.fixture(scope="module", params=["stdio", "http", "sse"])
def everything(request):
    if request.param == "stdio":
        yield public_entry("everything")
    else:
        with everything_over(request.param) as (entry, _):
            yield entry


class TestEverything(ToolSourceContract):
    @pytest.fixture
    async def source(self, connect, everything):
        return await connect(s=everything)

    @pytest.fixture
    def sample_call(self):
        return "mcp__s__get-sum", {"a": 1, "b": 2}


async def test_text_images_resources_and_structured_results(connect, call, everything):
    tools = await connect(s=everything)
    assert (await call(tools, "echo", message="你好")).text == "Echo: 你好"
    (image,) = (await call(tools, "get-tiny-image")).images
    assert image.startswith(b"\x89PNG")
    assert "temperature" in json.loads((await call(tools, "get-structured-content", location="Chicago")).text)
    assert (await call(tools, "get-resource-links", count=2)).text.count("[Link to demo://") == 2
    assert "[Resource demo://" in (await call(tools, "get-resource-reference")).text


async def test_a_real_servers_restart_is_not_noticed(connect, call):
    with everything_over("http") as (entry, port):
        tools = await connect(s=entry)
        await call(tools, "echo", message="before")
    with everything_over("http", port):
        assert (await call(tools, "echo", message="after")).text == "Echo: after"


async def test_the_filesystem_server_works_in_the_workspace(connect, call, tmp_path):
    tools = await connect(
        {"s": {"trust_annotations": True}}, s=public_entry("filesystem", "${workspaceFolder}")
    )
    await call(tools, "write_file", path=str(tmp_path / "note.txt"), content="kept")
    assert (tmp_path / "note.txt").read_text() == "kept"
    assert (await call(tools, "read_text_file", path=str(tmp_path / "note.txt"))).text == "kept"
    assert (await call(tools, "read_text_file", path=str(tmp_path / "absent.txt"))).is_error
    approvals = {definition.name: definition.approval for definition in tools.definitions()}
    assert approvals["mcp__s__write_file"] and not approvals["mcp__s__read_text_file"]


async def test_the_time_server_converts_a_time(connect, call):
    tools = await connect(s=public_entry("time", "--local-timezone", "UTC"))
    result = await call(
        tools, "convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"
    )
    assert "T21:00:00+09:00" in result.text


async def test_a_real_server_instructs_reports_asks_and_has_resources_and_prompts(agents, everything):
    declare_talkative(agents, entry=everything)
    calls = [
        scripted("mcp__s__trigger-long-running-operation", duration=1, steps=2),
        scripted("mcp__s__trigger-elicitation-request"),
        scripted("mcp__s__list_resources"),
        scripted("mcp__s__read_resource", uri="demo://resource/dynamic/text/7"),
    ]
    reply = ElicitationReply(action="accept", content={"name": "Ada"})
    runner = agents.runner(calls, "done", elicitation_handler=lambda *_: reply)
    *items, result = [item async for item in runner.stream("go", run_id="r")]

    _, asked, listed, read = (message.text for message in await tool_results(runner, result))
    assert "Name: Ada" in asked and "demo://resource/static/" in listed and "Resource 7" in read
    assert any(isinstance(item, ToolProgress) and item.total == 2 for item in items)
    assert "Everything Server" in (await runner.explain("r", 0)).request.system
    assert "Oslo" in (await runner.mcp.get_prompt("mcp__s__args-prompt", {"city": "Oslo"}))[0].text
