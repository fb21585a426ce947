import json
import re

import pytest

from iris.harness import McpPrompt, McpPromptArgument
from iris.testing import call
from iris_cli.chat.mcp import prompt_arguments
from support.command_line import iris
from support.mcp_servers import ask, declare_talkative, slow
from support.terminal import Terminal

FIELDS = {
    "name": {"type": "string", "title": "Name"},
    "seats": {"type": "integer", "default": 2},
    "room": {"type": "string", "oneOf": [{"const": "n", "title": "North"}, {"const": "s", "title": "South"}]},
    "extras": {"type": "array", "items": {"type": "string", "enum": ["tea", "wifi", "map"]}},
    "late": {"type": "boolean"},
    "note": {"type": "string"},
}
TYPED = [
    ("[y]es or [n]o:", "y"),
    ("Name:", "/tmp"),
    ("seats [2]:", ""),
    ("room (optional):", "9"),
    ("room (optional):", "2"),
    ("extras (with commas) (optional):", "1，map"),
    ("late (y or n) (optional):", "n"),
    ("note (optional):", ""),
    ("[e]dit:", "y"),
]


@slow
@pytest.mark.parametrize("command", ["run", "chat"])
def test_a_form_is_filled_in_on_a_terminal_and_explained_afterwards(agents, command):
    log = declare_talkative(agents)
    agents.server.add(ask(FIELDS, ["name"], "Who?\x1b[2J"), "All booked.")
    with Terminal(command, agents.path, *(["go"] if command == "run" else [])) as terminal:
        if command == "chat":
            terminal.wait_for_prompt()
            terminal.type("go\r")
        for question, typed in TYPED:
            terminal.wait_for_prompt(question)
            terminal.type(f"{typed}\r")
            terminal.wait_for("Type one of those" if typed == "9" else "")
        terminal.wait_for("All booked.")
        assert r"| Who?\x1b[2J" in terminal.text
    content = {"name": "/tmp", "seats": 2, "room": "s", "extras": ["tea", "map"], "late": False}
    assert log.answers == [{"action": "accept", "content": content}]
    (run,) = json.loads(iris("runs", agents.path, "--json").stdout)
    explained = iris("explain", agents.path, run["run_id"]).stdout
    assert "by the MCP server 's': Who?" in explained and "room: s" in explained


@slow
@pytest.mark.parametrize("command", ["run", "chat"])
def test_no_declines_and_ctrl_c_cancels_the_run(agents, command):
    log = declare_talkative(agents)
    agents.server.add(ask(FIELDS), ask(mode="url", url="https://pay.example/1", elicitationId="1"), "Fine.")
    with Terminal(command, agents.path, *(["go"] if command == "run" else [])) as terminal:
        if command == "chat":
            terminal.wait_for_prompt()
            terminal.type("go\r")
        terminal.wait_for_prompt("Fill in its form? [y]es or [n]o:")
        terminal.type("n\r")
        terminal.wait_for_prompt("Have you done that? [y]es or [n]o:")
        terminal.wait_for("open it in a browser: https://pay.example/1")
        terminal.type("half an answer\x03")
        if command == "run":
            assert terminal.exit_status() == 130
        else:
            terminal.wait_for_prompt()
    assert log.answers[0] == {"action": "decline"} and len(agents.server.requests) == 2
    assert json.loads(iris("runs", agents.path, "--json").stdout)[0]["stop_reason"] == "cancelled"


@slow
def test_without_a_terminal_a_run_shows_progress_and_changes_and_declines(agents):
    declare_talkative(agents)
    agents.server.add([call("mcp__s__work", times="2"), ask(), call("mcp__s__change", json="[]")], "done")
    done = iris("run", agents.path, "go", "--run-id", "r")
    assert done.stdout == "done\n" and r"mcp__s__work (1 of 2) part 1\x1b[2J" in done.stderr
    for shown in (done.stderr, iris("explain", agents.path, "r").stdout):
        assert "nobody can be asked here" in shown and "removed mcp__s__echo" in shown


def test_describe_names_the_servers_and_starts_none(agents):
    log = declare_talkative(agents)
    assert re.search(r"^MCP servers +s$", iris("describe", agents.path).stdout, re.MULTILINE) and not log.pids


@slow
def test_a_prompt_is_a_command_in_chat(agents):
    declare_talkative(agents)
    agents.server.add("Looks fine.")
    lines = "/prompts\n/mcp__s__review_code\n/mcp__s__review_code 甲.py what's slow\n"
    done = iris("chat", agents.path, stdin=lines.encode())
    assert (
        "/mcp__s__review_code file [focus]  Ask for a review." in done.stderr and "needs: file" in done.stderr
    )
    (request,) = agents.server.requests
    assert """Review {\\"file\\": \\"甲.py\\", \\"focus\\": \\"what's slow\\"}""" in json.dumps(
        request, ensure_ascii=False
    )


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", {}),
        ("a.py", {"file": "a.py"}),
        ('"a b.py" is x=1,  or "y"?', {"file": "a b.py", "focus": 'is x=1,  or "y"?'}),
        ('focus="the loop" C:\\my file', {"focus": "the loop", "file": "C:\\my file"}),
        ('focus="" file=a', {"focus": "", "file": "a"}),
    ],
)
def test_a_prompts_arguments_go_by_name_or_in_order(typed, expected):
    prompt = McpPrompt(name="p", arguments=[McpPromptArgument(name=name) for name in ("file", "focus")])
    assert prompt_arguments(prompt, typed) == expected
