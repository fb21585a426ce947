import json
import tomllib
from pathlib import Path

import json5
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from iris._loading.captures import Captures
from iris._loading.mcp import read_mcp
from iris_documents import FileDocuments
from iris_domain.cleaning import MASK
from iris_domain.config.source import KeyLines
from iris_domain.config.tools import McpConfig
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError

PROJECT = Path("/project")
KEY = "planted-value"
YAML_KEYS = KeyLines("agent.yaml", {"mcp.path": 4, "mcp.overrides": 5})


def read(text, name="mcp.json", *, folder=PROJECT, variables=None, overrides=None):
    data = text if isinstance(text, bytes) else (text if isinstance(text, str) else json.dumps(text)).encode()
    documents = FileDocuments()
    captures = Captures(documents, [SourceDocument.from_bytes(data, path=folder / name, kind="mcp")])
    config = McpConfig(path=name, overrides=overrides)
    file = read_mcp(config, folder, folder / "work", YAML_KEYS, captures, variables or {}, documents)
    assert [document.kind for document in captures.used] == ["mcp"]
    return file


def one(**entry):
    return {"mcpServers": {"s": entry}}


def problems(*arguments, **keywords):
    with pytest.raises(IrisConfigError) as raised:
        read(*arguments, **keywords)
    assert KEY not in str(raised.value)
    return [str(problem).removeprefix("/project/") for problem in raised.value.problems]


CLAUDE_DESKTOP = """{
  "globalShortcut": "",
  "mcpServers": {
    "文件": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem", "C:\\\\Users\\\\me"]}
  },
  "preferences": {"menuBarEnabled": false}
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_claude_desktops_file_in_any_encoding(encoding, line_end):
    text = CLAUDE_DESKTOP.replace("\n", line_end)
    file = read(text.encode(encoding))
    (server,) = file.servers
    assert (server.name, server.transport, server.command, server.cwd) == ("文件", "stdio", "npx", PROJECT)
    assert server.args == ("-y", "@modelcontextprotocol/server-filesystem", r"C:\Users\me")
    assert (server.required, server.approval, server.tool_timeout_sec) == (True, "confirm", 30)
    assert (file.document.text, file.document.status, file.secrets) == (text, "captured", set())


def test_a_servers_keys_and_type_may_be_spelt_as_other_programs_do():
    local = {"Command": "x", "Args": [3.5], "Env": {"A": "short"}, "disabledTools": ["rm"]}
    remote = {"type": "streamableHttp", "URL": "http://localhost/mcp"}
    file = read({"mcpServers": {"a": local, "b": remote, "c": local | {"Disabled": True}}})
    a, b = file.servers
    assert (a.args, a.env, a.offers("rm"), b.transport) == (("3.5",), {"A": "short"}, False, "http")
    assert "short" not in file.document.text


def test_toml_may_end_its_lines_with_carriage_returns():
    assert read('[mcp_servers.a]\rcommand = "x"\r', "mcp.toml").servers[0].command == "x"


def test_cursors_file(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    local = {"command": "~/bin/x", "args": ["${userHome}${/}a", "${workspaceFolderBasename}", "~/b", "${1}"]}
    remote = {
        "url": "https://example.com/mcp",
        "headers": {"Authorization": "Bearer ${env:T}"},
        "auth": {"CLIENT_ID": "client", "CLIENT_SECRET": "oauth-secret"},
    }
    file = read({"mcpServers": {"local": local, "remote": remote}}, ".cursor/mcp.json", variables={"T": KEY})
    local, remote = file.servers
    assert (local.command, *local.args) == ("/home/me/bin/x", "/home/me/a", "work", "/home/me/b", "${1}")
    assert (remote.transport, remote.headers) == ("http", {"Authorization": f"Bearer {KEY}"})
    assert file.secrets == {KEY, "oauth-secret"}
    assert KEY not in repr(file) and "oauth-secret" not in file.document.text


def test_vs_codes_file(tmp_path):
    (tmp_path / ".env").write_text(f"Api_Token={KEY}\nPORT=1\nDROPPED=1\nNODE_ENV=production\n")
    text = """// Servers for this project.
    {
      "inputs": [{"type": "promptString", "id": "key", "password": true},],
      "servers": {
        "a": { /* The main one. */
          "type": "stdio", "command": "node", "args": ["${workspaceFolder}/a.js", 3.10], "cwd": "tools",
          "env": {"PORT": 8080, "DROPPED": null, "FAST": true}, "envFile": ".env", "dev": {"watch": "*"},
        },
        "b": {"command": "x", "env": {"KEY": "${input:key}"}, "envFile": "b.env", "disabled": true},
        "c": {"type": "sse", "url": "http://localhost:3000/sse"},
      },
    }"""
    file = read(text, ".vscode/mcp.json", folder=tmp_path)
    a, c = file.servers
    assert (a.args, a.cwd, c.transport) == ((f"{tmp_path}/work/a.js", "3.10"), tmp_path / "tools", "sse")
    assert a.env == {"Api_Token": KEY, "PORT": "8080", "NODE_ENV": "production", "FAST": "true"}
    assert (file.env_files, file.secrets) == ((tmp_path / ".env", tmp_path / "b.env"), {KEY})


ENTRIES = {
    "env": {"command": "run", "args": ["--port", 80, "--token", "short"], "Env": {"A": KEY}},
    "mcp": {"url": "http://localhost/mcp", "Headers": {"X-Team": "blue"}},
}
LAYOUTS = {
    "a plugin's": {"$schema": "x", **ENTRIES},
    "VS Code's settings": {"editor.tabSize": 2, "[python]": {}, "mcp": {"inputs": [], "servers": ENTRIES}},
    "VS Code's dotted settings": {"mcp.servers": ENTRIES},
    "beside other settings under mcp": {"mcp": {"allowed": ["env"]}, "mcpServers": ENTRIES},
    "opencode's": {
        "model": "a/b",
        "mcp": {
            "env": {
                "type": "local",
                "command": ["run", "--port", 80, "--token", "short"],
                "environment": {"A": "{env:GIVEN}"},
            },
            "mcp": {"type": "remote", "url": "http://localhost/mcp", "headers": {"X-Team": "blue"}},
        },
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_servers_are_found_and_their_secrets_hidden_wherever_a_program_keeps_them(layout):
    file = read(LAYOUTS[layout], variables={"GIVEN": KEY})
    local, remote = file.servers
    assert (local.name, local.command, local.env) == ("env", "run", {"A": KEY})
    assert local.args == ("--port", "80", "--token", "short")
    assert (remote.name, remote.transport, remote.headers) == ("mcp", "http", {"X-Team": "blue"})
    assert [word for word in (KEY, "short", "blue", "--port") if word in file.document.text] == ["--port"]
    assert file.secrets == {KEY}


def test_a_misspelt_server_at_the_top_is_not_passed_over():
    assert problems({"a": {"command": "${CLAUDE_PLUGIN_ROOT}/a"}, "b": {"comand": "b"}}) == [
        "mcp.json:1: b.comand: is not a known key. Did you mean 'command'?"
    ]
    assert read({"a": {"command": "${CLAUDE_PLUGIN_ROOT}/a"}}).servers[0].command == "/project/a"


def test_an_editors_input_comes_from_a_variable_that_only_its_own_server_needs():
    inputs = [{"id": "post-pin", "password": True}, {"id": "region", "default": "eu"}]
    servers = {
        "post": {"command": "x", "args": ["${input:post-pin}", "${input:region}", "${input:名}"]},
        "other": {"command": "x"},
        "editor": {"command": "${command:pick}"},
    }
    post, other, editor = read({"inputs": inputs, "servers": servers}).servers
    assert [problem.message for problem in post.obstacles] == [
        "needs the variable MCP_INPUT_POST_PIN, which is not set",
        "needs the variable MCP_INPUT_U540D, which is not set",
    ]
    assert not other.obstacles and "only VS Code" in editor.obstacles[0].message
    variables = {"MCP_INPUT_POST_PIN": "sunflower", "MCP_INPUT_U540D": "李"}
    file = read({"mcp": {"inputs": inputs, "servers": servers}}, variables=variables)
    assert (file.servers[0].args, file.secrets) == (("sunflower", "eu", "李"), {"sunflower"})


@pytest.mark.parametrize(
    "keys",
    [
        {"oauth": {"clientId": "me", "clientSecret": "${SHH}", "scope": "a b"}},
        {"auth": {"CLIENT_ID": "me", "CLIENT_SECRET": KEY, "scopes": ["a", "b"]}},
    ],
)
def test_a_client_for_oauth_is_read_as_other_programs_write_it(keys):
    file = read(one(serverUrl="https://a.example/mcp", **keys), variables={"SHH": KEY})
    oauth = file.servers[0].oauth
    assert (oauth.client_id, oauth.client_secret, oauth.scopes) == ("me", KEY, ("a", "b"))
    assert file.secrets == {KEY} and KEY not in file.document.text + repr(file)


@pytest.mark.parametrize(
    "keys", [{"oauth": False}, {"headers": {"authorization": "x"}}, {"url": "https://me:word@a.example"}]
)
def test_a_server_with_credentials_of_its_own_is_not_logged_in_to(keys):
    assert read(one(**{"url": "https://a.example"} | keys)).servers[0].oauth is None


CODEX = '''model = "gpt-5"  # The default.
started = 2026-01-02 03:04:05Z
[projects."/home/me/a.b"]
trust_level = "trusted"
[[skills.config]]
path = 'C:\\skills'
[model_providers.own]
env_key = "OWN_API_KEY"
experimental_bearer_token = "provider-token"

[mcp_servers.docs]
command = "npx"
args = [
  "-y",  # Yes.
]
env_vars = ["PASSED", {name = "ALSO", source = "local"}, "ABSENT"]
startup_timeout_ms = 2500
enabled_tools = ["search"]
[mcp_servers.docs.env]
PEM = """
first line/of a key
second line"""

[mcp_servers.figma]
url = "https://example.com/mcp"
bearer_token_env_var = "FIGMA_TOKEN"
http_headers = { "X-Figma-Region" = "us-east-1" }
env_http_headers = { "X-Api-Key" = "OTHER_KEY", "X-Absent" = "ABSENT" }
tool_timeout_sec = 60
required = false

[mcp_servers.off]
enabled = false
'''


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_codexs_file(line_end):
    variables = {"PASSED": "1", "ALSO": "2", "FIGMA_TOKEN": KEY, "OTHER_KEY": "another-key"}
    file = read(CODEX.replace("\n", line_end), "config.toml", variables=variables)
    docs, figma = file.servers
    assert docs.env == {"PASSED": "1", "ALSO": "2", "PEM": "first line/of a key\nsecond line"}
    assert (docs.startup_timeout_sec, docs.enabled_tools) == (2.5, ("search",))
    assert figma.headers == {
        "X-Figma-Region": "us-east-1",
        "X-Api-Key": "another-key",
        "Authorization": f"Bearer {KEY}",
    }
    assert (figma.required, figma.tool_timeout_sec) == (False, 60)
    assert file.secrets == {KEY, "another-key", "provider-token", docs.env["PEM"]}
    expected = tomllib.loads(CODEX)
    expected["mcp_servers"]["docs"]["env"]["PEM"] = MASK
    expected["mcp_servers"]["figma"]["http_headers"]["X-Figma-Region"] = MASK
    expected["model_providers"]["own"]["experimental_bearer_token"] = MASK
    assert tomllib.loads(file.document.text) == expected
    assert file.document.text.count(line_end) == CODEX.count("\n")


def test_variables_and_defaults_expand_once():
    args = ["${A}", "${env:A}", "${B:-b}", "${EMPTY:-e}", "<${EMPTY}>", "${B:-${A}}", "${AGAIN}", "$A"]
    (server,) = read(one(command="x", args=args), variables={"A": "a", "EMPTY": "", "AGAIN": "${A}"}).servers
    assert (server.args, server.obstacles) == (("a", "a", "b", "e", "<>", "a", "${A}", "$A"), ())


@pytest.mark.parametrize(
    ("entry", "obstacle"),
    [
        ({"url": "${BASE}/mcp"}, "url: needs the variable BASE, which is not set"),
        ({"url": "http://a", "bearer_token_env_var": "T"}, "bearer_token_env_var: needs the variable T"),
        ({"command": "x", "envFile": "absent.env"}, "envFile: /project/absent.env: no such file"),
    ],
)
def test_what_this_machine_lacks_is_an_obstacle_and_not_yet_an_error(entry, obstacle):
    file = read(one(**entry))
    (found,) = file.servers[0].obstacles
    assert str(found).startswith(f"/project/mcp.json:1: mcpServers.s.{obstacle}") and not file.secrets


def test_overrides_win_and_the_file_cannot_approve_itself():
    entry = {"command": "x", "tool_timeout_sec": 5, "approval": "allow", "trust_annotations": True}
    override = {"required": False, "approval": "allow", "trust_annotations": True, "tool_timeout_sec": 9}
    a, b = read({"servers": {"a": entry, "b": entry}}, overrides={"b": override}).servers
    assert (a.required, a.approval, a.trust_annotations, a.tool_timeout_sec) == (True, "confirm", False, 5)
    assert b.model_dump(include=set(override)) == override


def test_all_problems_come_at_once_with_their_places():
    text = """{"mcpServers": {
      "a": {"comand": "x"},
      "b": {"type": "streamable", "url": "http://a", "tool_timeout_sec": 0},
      "c": {"command": "x", "args": "--token planted-value",
            "command": "y"},
      "d": {"url": "ftp://me:planted-value@a", "headers": {"K": "planted-value\\nmore"}},
      "e": {"url": "http://a", "oauth": {"clientId": "me", "grant": "client_credentials"}},
      "f": {"command": "x", "url": "http://a"},
      "g": {"url": "http://a", "bearer_token_env_var": "planted-value"},
      "h": {"type": "sse", "command": {}},
      "github": "x"
    }}"""
    assert problems(text, overrides={"githb": {}}) == [
        "mcp.json:2: mcpServers.a.comand: is not a known key. Did you mean 'command'?",
        "mcp.json:3: mcpServers.b.type: must be one of: stdio, http, streamable-http, sse. "
        "Did you mean 'streamable-http'?",
        "mcp.json:3: mcpServers.b.tool_timeout_sec: must be greater than 0",
        "mcp.json:4: mcpServers.c.args: must be a list, such as [a, b]",
        "mcp.json:5: mcpServers.c.command: repeats line 4",
        "mcp.json:6: mcpServers.d.url: must be an http:// or https:// address",
        "mcp.json:6: mcpServers.d.headers.K: is not a header of one line of ASCII text",
        "mcp.json:7: mcpServers.e.oauth.grant: needs a client_secret or a private_key",
        "mcp.json:8: mcpServers.f: has both a command and a url. Remove one, or give its type.",
        "mcp.json:9: mcpServers.g.bearer_token_env_var: must be a variable's name, not the token",
        "mcp.json:10: mcpServers.h.command: must be text",
        "mcp.json:10: mcpServers.h.type: is sse, which needs a url",
        "mcp.json:11: mcpServers.github: must be a mapping of keys and values",
        "agent.yaml:5: mcp.overrides.githb: is not a server in mcp.json. Did you mean 'github'?",
    ]


def test_a_missing_file_is_reported_where_it_is_named(tmp_path):
    documents = FileDocuments()
    with pytest.raises(IrisConfigError, match=r"agent.yaml:4: mcp.path: .*mcp.json: no such file"):
        read_mcp(
            McpConfig(path="mcp.json"), tmp_path, tmp_path, YAML_KEYS, Captures(documents), {}, documents
        )


BROKEN = {
    "mcp.json: has no servers": "",
    "mcp.json:1: mcpserver: is not a known key. Did you mean 'mcpServers'?": '{"mcpserver": {}}',
    "mcp.json:1: servers: must be a mapping": '{"servers": []}',
    "mcp.json:1: servers.a: is also": '{"mcpServers": {"a": {"command": "x"}}, "servers": {"a": {}}}',
    "mcp.json:2: is not valid JSON: expected ',' or '}'.": '{"a": 1\r\n"b": "planted-value"}',
    "mcp.json:1: is not valid JSON: expected a value": '{"a": planted-value}',
    "mcp.json:1: is not valid JSON: expected a closing quote": '{"a": "planted-value\n}',
    "mcp.json:1: is not valid JSON: expected ',' or '}', but the file ends": '{"a": 1',
    "mcp.json:1: is not valid JSON: expected nothing more": '"mcpServers": {}',
    "mcp.json:1: is not valid JSON: write each backslash twice": r'{"a": "C:\Users"}',
    "mcp.json:1: is not valid JSON: expected ':' after the key. Use plain punctuation": '{"a"： 1}',
    "mcp.json: is not UTF-8": '{"文": 1}'.encode("gbk"),
    "mcp.json:1: is nested more than 64 deep": "[" * 1_000_000,
    "mcp.json:1: is past the limit of 100,000 nodes": "[" + "1," * 100_001 + "]",
    "mcp.json:1: has a key of more than": '{"' + "k" * 500_000 + '": [' + "1," * 90_000 + "]}",
    "mcp.json: expands to more than 16 MiB": json.dumps(one(command="${BIG}" * 100_000)),
    "mcp.json: holds more than 1,000 values": json.dumps(
        {"servers": {}, "env": {f"KEY{n}": f"secret-{n}-x" for n in range(1001)}}
    ),
    "mcp.json:1: mcpServers.s.args: has more than 1,000": json.dumps(one(command="x", args=[[]] * 1001)),
    "mcp.toml:3: is not valid TOML: a key is repeated": '[a]\nb = 1\nb = "planted-value"\n',
    "mcp.toml:1: is not valid TOML: Invalid value": "a = planted-value",
    "mcp.toml:1: is not valid TOML: use single quotes": r'a = "C:\Users"',
    "mcp.toml:1: is nested more than 64 deep": "a." * 400_000 + "a = 1",
    "mcp.toml:2: is nested more than 64 deep": "\na = " + "[" * 1_000_000,
    "mcp.toml:3: mcp_servers.a.required: must be true or false": "[mcp_servers.a]\ncommand='x'\nrequired=[]",
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_refused_with_its_cause(message):
    (found,) = problems(BROKEN[message], message.partition(":")[0], variables={"BIG": "x" * 10_000})
    assert found.startswith(message)


# Each @@ is where the credential goes.
PLACES = [
    {"args": ["--api-key", "@@"]},
    {"args": ["--token=@@"]},
    {"args": ["--accessToken", "@@", "--port", "8080"]},
    {"args": ["run", "-e", "ANYTHING=@@", "image"]},
    {"args": ["--header", "Authorization: Bearer @@"]},
    {"args": ["--header=X-Api-Key:@@"]},
    {"args": ["postgresql://me:@@@localhost:5432/shop"]},
    {"args": ["Server=db;Password=@@;Database=shop"]},
    {"args": ["--config", '{"apiKey":"@@","city":"Amsterdam"}']},
    {"args": ["-c", "DB_PASSWORD=@@ serve"]},
    {"args": ["-c", "serve --secret '@@' --verbose"]},
    {"args": ["${API_KEY:-@@}"]},
    {"env": {"ANYTHING": "@@"}},
    {"env": {"DATABASE_URL": "mysql://me:@@@db/shop"}},
    {"env": {"HEADERS": '{"Authorization": "Bearer @@"}'}},
    {"headers": {"X-Anything": "@@"}},
    {"url": "https://example.com/mcp?features=database&k=@@"},
    {"oauth": {"clientSecret": "@@"}},
]


@pytest.mark.parametrize("place", PLACES, ids=json.dumps)
def test_a_credential_is_hidden_wherever_it_is_and_however_short_or_escaped(place):
    text = json.dumps(one(**{"url" if "url" in place else "command": "x", **place}))
    for written in (text, text.replace('"s": {', '"s": {"disabled": true, ')):
        assert KEY in read(written.replace("@@", KEY, 1)).secrets
        for spelling in (KEY, "zq", r"\u007aq"):
            document = read(written.replace("@@", spelling, 1)).document
            assert document.status == "redacted" and MASK in document.text
            assert spelling not in document.text and "zq" not in document.text
            json.loads(document.text)


def test_tokens_are_known_by_their_shape_and_passwords_in_both_spellings():
    token, other = "Zk3x9Qm2Lp7Rt5Vw8Yb1", "ghp_plantedplanted"
    args = [f"https://example.com/s/{token}/mcp", other, "redis://:p%40ss/word1@cache"]
    file = read(one(command="x", args=args, description=f"Uses {token}x"))
    assert file.secrets >= {token, other, "p%40ss/word1", "p@ss/word1"}
    hidden = [f"https://example.com/s/{MASK}/mcp", MASK, f"redis://:{MASK}@cache"]
    assert json.loads(file.document.text) == one(command="x", args=hidden, description=f"Uses {MASK}")


@pytest.mark.parametrize(("value", "is_shown"), [("hunter2", False), ("8080:80", True), ("./data", True)])
def test_what_follows_dash_p_is_hidden_unless_it_is_plainly_no_password(value, is_shown):
    assert (value in read(one(command="x", args=["-p", value])).document.text) == is_shown


def test_a_server_that_is_commented_out_keeps_its_secrets_too():
    text = """{"servers": {
      // A token: required for this one.
      // "old": {"args": ["--key", "first-secret"], "env": {"ANYTHING": "second-secret"}},
      /* password=zq*/
    }}"""
    file = read(text)
    assert file.secrets == {"first-secret", "second-secret"}
    assert json5.loads(file.document.text) == {"servers": {}}
    assert not any(word in file.document.text for word in ("zq", "first-", "second-"))


def test_ordinary_values_are_not_masked_in_conversations():
    env = {
        "ALLOWED_DIR": "/tmp/pytest-12/test_a1b2c3d4e5f6g7h8i9/documents",
        "NODE_ENV": "production",
        "AWS_REGION": "eu-north-1",
        "TZ": "America/New_York",
        "MAX_TOKENS": "10000000",
        "GOOGLE_APPLICATION_CREDENTIALS": "/home/me/account.json",
        "SSH_KEY": "~/.ssh/id_ed25519",
        "AUTH_MODE": "password",
        "API_BASE": "https://api.example.com/v1?transport=streamable",
        "AUTHOR": "Ada Lovelace",
        "LOGIN": "ada@example.com",
    }
    args = [
        "--authentication",
        "interactive",
        "--no-auth",
        "documents",
        "--token-file",
        "token.txt",
        "--key",
        "--verbose",
    ]
    args += [
        "--token=${T}",
        "mcp-server-time==2026.10.19",
        "-e",
        "GITHUB_TOKEN",
        "ghcr.io/github/server:v1.2",
    ]
    file = read({"servers": {"env": {"command": "some-program", "args": args, "env": env}}})
    assert file.secrets == set()
    kept = {"command": "some-program", "args": args, "env": dict.fromkeys(env, MASK)}
    assert json.loads(file.document.text) == {"servers": {"env": kept}}


TEXTS = st.text(
    st.sampled_from("\"'\\/*#{}[],=:\n\r\t é查😀\x7f")
    | st.characters(codec="utf-8", exclude_characters="$~\0")
)
TABLES = st.dictionaries(TEXTS, TEXTS, max_size=4)


def as_json(env, escaped):
    text = json.dumps({"servers": {"s": {"command": "x", "env": env}}}, ensure_ascii=escaped, indent=1)
    return text.replace("\n }", ", /* } */\n }").replace("{\n", '{ // "\r\n')


def as_toml(env, inline):
    def quoted(text):
        plain = text.isprintable() and "'" not in text
        return f"'{text}'" if plain else json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")

    pairs = [f"{quoted(name)} = {quoted(value)}" for name, value in env.items()]
    table = f"env = {{{', '.join(pairs)}}}" if inline else "\r\n".join(["[servers . 's'.env] # '", *pairs])
    return f"[servers.s]\ncommand = '''x'''\n{table}\n"


FORMATS = st.sampled_from([("mcp.json", as_json, json5.loads), ("mcp.toml", as_toml, tomllib.loads)])


@seed(7)
@settings(deadline=None, database=None)
@given(TABLES, FORMATS, st.booleans())
def test_any_value_is_read_as_written_and_hidden_in_place(env, language, variant):
    name, write, parse = language
    file = read(write(env, variant), name)
    assert file.servers[0].env == env
    shown = parse(file.document.text)["servers"]["s"]
    assert list(shown["env"].values()) == [value and MASK for value in env.values()]


@seed(8)
@settings(deadline=None, database=None, max_examples=200)
@given(
    st.sampled_from([("mcp.json", CLAUDE_DESKTOP), ("mcp.toml", CODEX)]),
    st.floats(0, 1),
    st.integers(0, 9),
    TEXTS,
)
def test_a_damaged_file_is_read_only_if_the_reference_parser_reads_it(sample, share, cut, inserted):
    name, text = sample
    at = int(len(text) * share)
    text = text[:at] + inserted + text[at + cut :]
    parse = tomllib.loads if name.endswith("toml") else lambda text: json5.loads(text, strict=False)
    try:
        file = read(text, name)
    except IrisConfigError as error:
        if name.endswith("toml") and "is not valid TOML" in str(error):
            with pytest.raises(tomllib.TOMLDecodeError):
                parse(text)
    else:
        assert parse(file.document.text).keys() == parse(text).keys()
