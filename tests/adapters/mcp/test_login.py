import json
import logging
import re
import shlex
import sys

import pytest

from iris import IrisConfigError
from iris.exceptions import IrisNotFoundError
from iris.testing import call
from iris_domain.cleaning import MASK
from support.agents import FILE_TOOLS, tool_results
from support.command_line import iris
from support.mcp_servers import HttpServer, declare_talkative, slow, stdio_entry
from support.oauth_issuer import CLIENT_SECRET, Issuer, browse


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def issuer():
    with Issuer() as started:
        yield started


@pytest.fixture
def server(agents, issuer, log):
    with HttpServer("--talkative", "--issuer", issuer.url, "--log", log.path) as started:
        declare_talkative(agents, entry=started.entry())
        yield started


async def result_of(runner, agents, made):
    agents.server.add(made, "done")
    return (await tool_results(runner, await runner.start("go")))[0].text


async def test_a_login_is_asked_for_kept_privately_renewed_masked_and_ended(
    agents, server, issuer, home, caplog
):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(IrisConfigError) as raised:
        await agents.runner().start("go")
    assert str(raised.value) == f"The MCP server 's' needs a login. Type `iris mcp login {agents.path} s`."
    assert list(home.iterdir()) == [] and {path for path, _ in issuer.asked} == {"/scope"}

    await agents.runner().mcp.login("s", open_url=browse)
    runner, tokens = agents.runner(), [*issuer.access, *issuer.refresh]
    assert await result_of(runner, agents, call("mcp__s__leak")) == f"Bearer {MASK}"
    issuer.access.clear()
    assert await result_of(runner, agents, call("mcp__s__leak")) == f"Bearer {MASK}"

    tokens += [*issuer.access, *issuer.refresh]
    files = [path for path in agents.folder.rglob("*") if path.is_file()]
    everything = b"".join(map(type(home).read_bytes, files)).decode("latin-1") + caplog.text
    assert len(set(tokens)) == 4 and not any(token in everything for token in tokens)
    private = [home / ".iris/mcp-logins" / name for name in ("", "key", "oauth.sqlite3")]
    assert [path.stat().st_mode & 0o777 for path in private] == [0o700, 0o600, 0o600]

    assert [await agents.runner().mcp.logout("s") for _ in range(2)] == [True, False]
    assert issuer.refresh == {} and "needs a login" in await result_of(runner, agents, call("mcp__s__leak"))


@slow
async def test_more_rights_are_asked_for_by_name_and_the_call_is_not_run(agents, server, log, caplog):
    runner = agents.runner()
    await runner.mcp.login("s", open_url=browse)
    refusal = await result_of(runner, agents, call("mcp__s__pid"))
    command = f"Type `iris mcp login {agents.path} s --scope=admin`"
    assert refusal.startswith("The call was not run.") and command in refusal and command in caplog.text
    assert log.calls == []
    await agents.runner().mcp.login("s", open_url=browse, scopes=["admin"])
    assert (await result_of(runner, agents, call("mcp__s__pid"))).isdigit()


@slow
async def test_a_login_that_cannot_be_renewed_is_shown_as_expired(agents, server, issuer):
    await agents.runner().mcp.login("s", open_url=browse)
    issuer.access.clear()
    issuer.refresh.clear()
    (status,) = await agents.runner().mcp.list()
    assert status.login == "expired" and "iris mcp login" in status.problem


@slow
@pytest.mark.parametrize("keys", [{"type": "sse"}, {"type": None}])
async def test_a_server_that_speaks_sse_takes_a_login(agents, issuer, keys):
    with HttpServer("--issuer", issuer.url, "--sse-resource") as server:
        declare_talkative(agents, entry=server.entry("sse") | keys)
        runner = agents.runner()
        with pytest.raises(IrisConfigError, match="iris mcp login"):
            await runner.aprepare()
        await runner.mcp.login("s", open_url=browse)
        assert await result_of(runner, agents, call("mcp__s__echo", text="hi")) == "hi"


@slow
async def test_a_registered_client_without_a_secret_needs_only_its_id(agents, server, issuer):
    declare_talkative(agents, entry=server.entry(oauth={"clientId": "mine"}))
    await agents.runner().mcp.login("s", open_url=browse)
    asked = dict(issuer.asked)
    assert "/register" not in asked and asked["/authorize"]["client_id"] == "mine"
    assert re.fullmatch(r"http://localhost:\d+/callback", asked["/authorize"]["redirect_uri"])
    issuer.access.clear()
    assert await result_of(agents.runner(), agents, call("mcp__s__echo", text="hi")) == "hi"


async def test_client_credentials_need_no_person_and_go_only_to_a_named_issuer(agents, server, issuer, home):
    oauth = {
        "grant": "client_credentials",
        "client_id": "job",
        "client_secret": CLIENT_SECRET,
        "scopes": "use",
    }
    declare_talkative(agents, entry=server.entry(oauth=oauth))
    with pytest.raises(IrisConfigError, match=f'add "issuer": "{issuer.url}"'):
        await agents.runner().aprepare()
    assert CLIENT_SECRET not in repr(issuer.asked)

    declare_talkative(agents, entry=server.entry(oauth=oauth | {"issuer": issuer.url}))
    assert await result_of(agents.runner(), agents, call("mcp__s__leak")) == f"Bearer {MASK}"
    assert list(home.iterdir()) == []


@slow
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"client_secret": "another-secret"}, "could not be logged in to.*HTTP 400: 'invalid_grant'"),
        ({"private_key": "not a key at all"}, "has an oauth.private_key that is no PEM key for RS256"),
        ({"client_secret": "a", "issuer": "http://127.0.0.1:1"}, r"to http://127.0.0.1:1 failed\.$"),
        ({"client_secret": "a", "client_metadata_url": "x"}, "settings are not valid: client_metadata_url"),
    ],
)
async def test_wrong_client_credentials_are_explained(agents, server, issuer, keys, message):
    oauth = {"grant": "client_credentials", "client_id": "job", "issuer": issuer.url}
    declare_talkative(agents, entry=server.entry(oauth=oauth | keys))
    with pytest.raises(IrisConfigError, match=message):
        await agents.runner().aprepare()


async def test_only_a_known_server_at_an_address_takes_a_login(agents):
    declare_talkative(agents, entry=stdio_entry())
    servers = agents.runner().mcp
    with pytest.raises(IrisConfigError, match="takes no login: it is a program on this machine"):
        await servers.login("s", open_url=browse)
    with pytest.raises(IrisNotFoundError, match=r"no MCP server 't'\. Those that are enabled: s"):
        await servers.logout("t")


@slow
async def test_an_agent_whose_workspace_is_the_home_cannot_read_the_logins(agents, server, home):
    await agents.runner().mcp.login("s", open_url=browse)
    agents.declare(permissions={"workspace": "home"}, tools={"builtin": FILE_TOOLS})
    runner = agents.runner(call("read_file", file_path=".iris/mcp-logins/.gitignore"), "done")
    assert (home / ".iris/mcp-logins/.gitignore").exists()
    assert (await tool_results(runner, await runner.start("go")))[0].is_error


@slow
def test_the_command_that_a_run_names_logs_in(agents, server, issuer, tmp_path):
    opened = tmp_path / "opened"
    code = f"import sys, urllib.request as r; open({str(opened)!r}, 'w'); r.urlopen(sys.argv[1])"
    browser = {"BROWSER": shlex.join([sys.executable, "-c", code]) + " %s"}
    refused = iris("run", agents.path, "go", **browser)
    assert refused.returncode == 2 and not opened.exists()
    assert iris("mcp", "list", agents.path).stdout.startswith("s: http, failed\n  The MCP server 's' needs a")

    command = shlex.split(re.search("`iris (.*)`", refused.stderr)[1])
    assert iris(*command, **browser).stdout == "Logged in to s.\n"
    assert iris("mcp", "list", agents.path).stdout == "s: http, logged in, 17 tools, 1 prompt\n"
    assert json.loads(iris("mcp", "list", agents.path, "--json").stdout)[0]["login"] == "logged_in"
    assert iris("mcp", "logout", agents.path, "s").stdout == "Logged out of s.\n"
    assert iris("run", agents.path, "go").returncode == 2
