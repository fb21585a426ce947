"""Follows each page as a reader would. `docs/contributing.md` says what each kind of block means."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from iris import AgentRunner
from iris.testing import call
from support.command_line import environment, iris
from support.mcp_servers import public_entry
from support.postgres import fresh_database
from support.tavily_server import Page, TavilyServer
from support.terminal import Terminal

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
NEEDS = {
    "postgresql.md": [pytest.mark.postgres],
    "mcp.md": [pytest.mark.mcp_servers],
    "server.md": [
        pytest.mark.extras,
        pytest.mark.skipif(not find_spec("fastapi"), reason="needs the server extra"),
    ],
}
# After these, the model answers every request with text.
FIRST_REPLIES = {
    "README.md": [call("write_file", file_path="haiku.txt", content="Five, seven, then five.")],
    "applications.md": [call("my_orders"), '{"orders": [7]}'],
    "reruns.md": [call("find_order", number=7)],
    "cases.md": [call("read_file", file_path="notes.md"), "In March."],
    "rewind.md": [call("write_file", file_path="plan.txt", content="Step one.\n")],
    "commands.md": [call("exec_command", command="ls")],
    "hooks.md": [call("write_file", file_path="drafts/hello.txt", content="Hello.")],
    "mcp.md": [call("mcp__time__get_current_time", timezone="Asia/Tokyo")],
    "skills.md": [call("load_skill", name="release")],
    "subagents.md": [call("subagent", prompt="Find the release date.")],
    "web.md": [call("web_search", query="irises")],
    "deciders.md": [call("tool_search", queries=["rain"]), "[1]", call("get_forecast", city="Oslo")],
    "memory.md": [call("memory_search", query="发布")],
    "learning.md": [
        "Understood.",
        '{"observations": []}',
        '{"add": ["Install with uv, never with pip."], "messages": [1]}',
    ],
    "goals.md": [
        call("write_todos", todos=[{"text": "Book the van", "status": "done"}]),
        call("report_goal", status="complete"),
    ],
    "tutorial.md": [call("read_file", file_path="notes.md"), "A date.", call("refund", order=7, euros=25)],
    "tools.md": [call("find_order", number=7)],
    "recovery.md": [
        call("ask_question", question="Which currency?"),
        call("write_file", file_path="a", content=""),
    ],
}


@pytest.fixture
def tavily():
    with TavilyServer(Page("https://a.example/", "Irises", "Irises flower in May."), key=None) as server:
        yield server


@pytest.fixture
def database(request, monkeypatch):
    with ExitStack() as stack:
        if request.node.get_closest_marker("postgres"):
            monkeypatch.setenv("IRIS_DATABASE_URL", stack.enter_context(fresh_database()))
        yield


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=NEEDS.get(page.name, ()))
        for page in PAGES
        if "```" in page.read_text()
    ],
)
@pytest.mark.slow
@pytest.mark.usefixtures("database")
def test_the_examples_work(page, tmp_path, model_server, tavily):
    model_server.add(*FIRST_REPLIES.get(page.name, []), *["A scripted answer."] * 10)
    variables = environment(
        IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url, IRIS_PROVIDERS__TAVILY__BASE_URL=tavily.url
    )
    programs = [sys.executable, *([public_entry("time")["command"]] if page.name == "mcp.md" else [])]
    variables["PATH"] = ":".join([*(str(Path(program).parent) for program in programs), variables["PATH"]])
    output = ""

    def run(command, status=0):
        if command[0] == "iris":
            done = iris(*command[1:], cwd=tmp_path, **variables)
        else:
            done = subprocess.run(
                command, cwd=tmp_path, env=variables, text=True, capture_output=True, input=""
            )
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        assert "✗" not in done.stderr, "a call failed"
        return done.stdout

    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(body)
        elif language == "yaml":
            (tmp_path / "example.yaml").write_text(body)
            AgentRunner.from_config_path(tmp_path / "example.yaml")
        elif language == "python":
            output += run([sys.executable, "-c", body])
        elif language == "sh":
            for line in body.splitlines():
                command = ["sh", "-c", line] if re.search("[|>]", line) else shlex.split(line, comments=True)
                output += run(command, int(line.partition("# exits ")[2] or 0))
        elif language == "text":
            assert body.rstrip() in output
        elif page.name == "tutorial.md":
            with Terminal(*shlex.split(body)[1:], cwd=tmp_path, **variables) as terminal:
                terminal.wait_for("Approve this?")
                terminal.type("y\r")
                assert terminal.exit_status() == 0 and "Refunded 25" in str(model_server.requests[-1])
        else:
            assert language == "bash" and page.name in (
                "README.md",
                "local-model.md",
                "commands.md",
                "evaluation.md",
                "media.md",
                "server.md",
                "deployment.md",
            )
    assert len(model_server.requests) >= len(FIRST_REPLIES.get(page.name, []))


def test_the_readmes_hosted_example_works(tmp_path, model_server):
    line = re.search(r"^\.venv/bin/(iris run .*)$", PAGES[0].read_text(), re.MULTILINE)[1]
    subprocess.run(["cp", "-r", ROOT / "docs", tmp_path], check=True)
    model_server.add(call("read_file", file_path="notes.txt"), lambda request: request["input"][-1]["output"])
    variables = environment(IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url)
    command = f"{Path(sys.executable).parent}/{line}"
    assert "14 March" in subprocess.check_output(command, shell=True, cwd=tmp_path, env=variables, text=True)


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            titles = (
                re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor and file.is_file() else []
            )
            anchors = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []
