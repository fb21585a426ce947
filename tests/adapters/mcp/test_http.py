import asyncio
import logging

import pytest

from iris_domain.errors import IrisConfigError, IrisToolError
from support.mcp_servers import HttpServer, is_connected, until
from support.proxies import refusing_proxy, set_proxy

KEY = "planted-key-of-the-server"
either_transport = pytest.mark.parametrize("kind", ["http", "sse"])


@pytest.fixture
def server(log):
    with HttpServer("--log", log.path) as started:
        yield started


@either_transport
async def test_credentials_are_sent_and_never_logged_or_quoted(connect, call, caplog, monkeypatch, kind):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("TOKEN", KEY)
    with HttpServer("--token", KEY) as server:
        entry = server.entry(kind)
        entry["url"] += f"?key={KEY}"
        tools = await connect(s={**entry, "bearer_token_env_var": "TOKEN"})
        assert (await call(tools, "echo", text=KEY)).text == KEY
        with pytest.raises(IrisConfigError) as raised:
            await connect(s={**entry, "headers": {"Authorization": "Bearer stale"}})
        await tools.aclose()
    assert str(raised.value) == (
        "The MCP server 's' answered HTTP 401 Unauthorized. Check its headers or bearer_token_env_var."
    )
    assert [record.name for record in caplog.records if record.name != "asyncio"] == []


@either_transport
async def test_only_another_machine_is_reached_through_the_proxy(connect, call, server, monkeypatch, kind):
    with refusing_proxy(monkeypatch) as proxied:
        tools = await connect(s=server.entry(kind))
        assert (await call(tools, "echo", text="hi")).text == "hi" and proxied == []
        with pytest.raises(IrisConfigError, match="HTTP 403"):
            await connect(s={"type": kind, "url": "http://mcp.invalid/mcp"})
    assert proxied == ["http://mcp.invalid/mcp"]


@either_transport
async def test_a_malformed_proxy_variable_is_explained(connect, monkeypatch, kind):
    set_proxy(monkeypatch, "http://someone:pass/word@127.0.0.1:1")
    with pytest.raises(IrisConfigError, match="a proxy variable is not an address like"):
        await connect(s={"type": kind, "url": "http://mcp.invalid/mcp"})


@either_transport
async def test_a_result_may_be_larger_than_a_mebibyte(connect, call, server, kind):
    tools = await connect(s=server.entry(kind))
    assert len((await call(tools, "echo", text="x" * 1_100_000)).text) == 1_100_000


async def test_an_address_with_no_type_may_speak_sse(connect, call, server):
    tools = await connect(s={"url": server.entry("sse")["url"]})
    assert (await call(tools, "echo", text="hi")).text == "hi"


async def test_a_server_without_the_old_handshake_works(connect, call):
    with HttpServer("--modern") as server:
        assert (await call(await connect(s=server.entry()), "echo", text="hi")).text == "hi"


@pytest.mark.parametrize("status", [400, 404])
async def test_after_a_restart_calls_that_were_turned_away_run_once(connect, call, log, status):
    with HttpServer("--log", log.path, "--unknown-session", status) as server:
        tools = await connect(s=server.entry())
        server.stop()
        server.start()
        answers = await asyncio.gather(*(call(tools, "echo", text=word) for word in "abc"))
    assert [answer.text for answer in answers] == list("abc")
    assert log.calls == ["echo"] * 3 and log.methods.count("initialize") == 2


@either_transport
async def test_a_forgotten_session_is_replaced(connect, call, server, log, kind):
    tools = await connect(s=server.entry(kind))
    server.forget_sessions()
    assert (await call(tools, "echo", text="hi")).text == "hi"
    assert log.calls == ["echo"]


@either_transport
async def test_a_server_that_is_down_runs_nothing_until_it_is_back(connect, call, server, kind):
    tools = await connect(s=server.entry(kind))
    server.stop()
    await until(lambda: kind == "http" or not is_connected("s"))
    with pytest.raises(IrisToolError, match=r"The call was not run. The MCP server 's' could not be reached"):
        await call(tools, "echo", text="hi")
    with pytest.raises(IrisConfigError, match="'s' could not be reached"):
        await connect(s=server.entry(kind))
    server.start()
    assert (await call(tools, "echo", text="hi")).text == "hi"


@either_transport
async def test_a_call_cut_off_by_a_restart_is_not_sent_again(connect, call, server, log, kind):
    tools = await connect(s=server.entry(kind))
    hanging = asyncio.create_task(call(tools, "hang"))
    await until(lambda: log.calls)
    server.stop()
    server.start()
    with pytest.raises(IrisToolError, match=r"'s' (hung up|ended the connection).*may have taken effect"):
        await hanging
    await call(tools, "pid")
    assert log.calls == ["hang", "pid"]


@either_transport
async def test_a_cancelled_call_leaves_the_connection_usable(connect, call, server, log, kind):
    tools = await connect(s=server.entry(kind))
    hanging = asyncio.create_task(call(tools, "hang"))
    await until(lambda: log.calls)
    hanging.cancel()
    await until(lambda: "notifications/cancelled" in log.methods)
    assert (await call(tools, "echo", text="hi")).text == "hi"
    assert hanging.cancelled() and log.methods.count("initialize") == 1
