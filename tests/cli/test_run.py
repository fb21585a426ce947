import json
import os
import re
import signal
import socket
import subprocess

import pytest

from iris.testing import call
from support.agents import FILE_TOOLS, never, until
from support.command_line import IRIS, environment, iris

pytestmark = pytest.mark.slow


async def test_a_model_reads_a_file_and_the_conversation_is_stored(agents):
    (agents.workspace / "notes.txt").write_text("The door code is 4711.")
    path = agents.declare(tools={"builtin": FILE_TOOLS})
    agents.server.add(["Let me look.", call("read_file", file_path="notes.txt")], "是 4711。")
    done = iris("run", path, "-", "--session-id", "s", stdin="门禁密码？".encode("utf-16"))
    assert (done.returncode, done.stdout) == (0, "是 4711。\n")
    assert "read_file" in done.stderr and "\x1b" not in done.stderr
    texts = [message.text for message in await agents.runner().get_messages("s")]
    assert texts == ["门禁密码？", "Let me look.", "The door code is 4711.", "是 4711。"]


def test_json_prints_the_result_alone_and_the_flags_take_effect(agents, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/here.txt").touch()
    (tmp_path / "keys.env").write_text("IRIS_API_KEY=from-the-file")
    path = agents.declare(tools={"builtin": FILE_TOOLS})
    agents.server.add(call("list_files"), call("list_files"))
    flags = "--json --run-id r --max-steps 2 --model openai/other --workspace other --env-file keys.env"
    done = iris("run", path, "go", *flags.split(), cwd=tmp_path)
    run, last = json.loads(done.stdout)["run"], agents.server.requests[-1]
    assert (done.returncode, run["run_id"], run["stop_reason"]) == (1, "r", "budget_exhausted")
    assert (last["model"], last["input"][-1]["output"]) == ("other", "here.txt")
    assert agents.server.headers[0]["authorization"] == "Bearer from-the-file"


def test_no_tools_offers_none_and_max_tokens_bounds_the_run(agents):
    path = agents.declare(tools={"builtin": FILE_TOOLS}, model={"tool_choice": "required"})
    agents.server.add(call("list_files"))
    done = iris("run", path, "go", "--no-tools", "--max-tokens", 5)
    assert (
        done.returncode == 1 and "its limit is 5" in done.stderr and "tools" not in agents.server.requests[0]
    )


def test_a_write_under_confirm_waits_and_holds_its_conversation(agents):
    path = agents.declare(tools={"builtin": FILE_TOOLS})
    agents.server.add(call("write_file", file_path="a.txt", content="[red]new\x1b[2J"))
    waiting = iris("run", path, "go", "--session-id", "s", "--run-id", "first")
    assert (waiting.returncode, waiting.stdout) == (3, "") and "+[red]new\\x1b[2J" in waiting.stderr
    blocked = iris("run", path, "go", "--session-id", "s")
    assert blocked.returncode == 4 and "'first' is waiting" in blocked.stderr


def test_escape_sequences_in_an_answer_stay_text(agents):
    agents.server.add("a\x1b]0;title\x07b\x9bc")
    assert iris("run", agents.declare(), "go").stdout == "a\\x1b]0;title\\x07b\\x9bc\n"


def test_a_wrong_yaml_gives_file_line_key_and_suggestion(tmp_path):
    (tmp_path / "agent.yaml").write_text("name: a\nmodel: openai/m\nsystem: b\npermisions: {}\n")
    done = iris("run", "agent.yaml", "go", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert (
        done.stderr
        == f"error: {tmp_path}/agent.yaml:4: permisions: is not a known key. Did you mean 'permissions'?\n"
    )
    assert "Traceback" in iris("run", "agent.yaml", "go", "--debug", cwd=tmp_path).stderr


def test_a_missing_key_names_the_variable_and_starts_no_run(agents):
    done = iris("run", agents.declare(model={"base_url": None}), "go")
    assert done.returncode == 2 and "IRIS_PROVIDER_API_KEYS__OPENAI" in done.stderr
    assert not agents.database.exists()


def test_a_model_that_cannot_be_reached_is_a_failed_run_with_a_one_line_cause(agents):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed_port.getsockname()[1]}/v1"
        done = iris(
            "run", agents.declare(model={"base_url": url, "provider_options": {"num_retries": 0}}), "go"
        )
    cause, _summary, _how_to_retry = done.stderr.splitlines()
    assert (done.returncode, cause) == (1, f"failed: {url} can't be reached: connection refused.")


async def test_ctrl_c_cancels_the_run(agents):
    agents.server.add(never)
    command = [*IRIS, "run", agents.declare(), "go", "--run-id", "r"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment(), preexec_fn=restore
    ) as process:
        await until(lambda: agents.server.requests)
        process.send_signal(signal.SIGINT)
        notice, summary = process.stderr.read().splitlines()
        assert (notice, summary.startswith("run r · session "), process.wait()) == ("interrupted", True, 130)
    assert (await agents.runner().get_run("r")).stop_reason == "cancelled"


async def test_an_interrupted_run_still_gives_its_json_and_says_how_the_call_ended(agents):
    path = agents.declare(tools={"builtin": ["exec.command"]}, permissions={"execute": "allow"})
    agents.server.add(call("exec_command", command="touch begun; sleep 60"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*IRIS, "run", path, "go", "--json"], env=environment(), **pipes) as process:
        await until((agents.workspace / "begun").exists)
        process.terminate()
        output, progress = process.communicate()
    assert (process.returncode, json.loads(output)["run"]["stop_reason"]) == (130, "cancelled")
    assert "✗ exec_command: status: cancelled" in progress


def test_a_pipe_gets_structured_output_without_its_code_fence(agents):
    agents.server.add('```json\n{"city": "北京"}\n```')
    done = iris("run", agents.declare(model={"response_format": "json_object"}), "go")
    assert json.loads(done.stdout) == {"city": "北京"}


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_reader_that_has_gone_causes_no_traceback(agents, flags):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        command = [*IRIS, "describe", agents.declare(), *flags]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, env=environment())
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_prompt_in_another_encoding_is_refused(agents):
    done = iris("run", agents.declare(), os.fsdecode("你好".encode("gbk")))
    assert done.returncode == 2 and "not UTF-8" in done.stderr and not agents.server.requests


def test_a_path_with_no_backend_is_warned_about(agents):
    agents.server.add("done")
    path = agents.declare(session={"path": "mine.db"})
    assert "nothing is stored" in iris("check", path).stderr
    assert "nothing is stored" in iris("run", path, "go").stderr


async def test_another_agent_on_the_same_store_takes_neither_a_run_id_nor_an_approval(agents):
    agents.server.add(call("write_file", file_path="a.txt", content="x"), "done")
    given = ["go", "--run-id", "job", "--session-id", "cli"]
    assert iris("run", agents.declare(name="hr", tools={"builtin": FILE_TOOLS}), *given).returncode == 3
    waiting = (await agents.runner().get_result("job")).pending_interaction
    approval = ["job", "--approve", "--interaction", waiting.interaction_id]

    other = agents.declare(name="sales")
    for done in (iris("run", other, *given), iris("resume", other, *approval)):
        assert done.returncode == 4 and "agent 'hr'" in done.stderr
    assert "was with the agent 'hr'" in iris("chat", other, "--session-id", "cli").stderr
    assert "hr · session cli" in iris("runs", other).stdout

    renamed = agents.declare(name="people", tools={"builtin": FILE_TOOLS})
    assert iris("resume", renamed, *approval).returncode == 4
    assert (
        iris("resume", renamed, *approval, "--force").returncode == 0
        and (agents.workspace / "a.txt").exists()
    )


@pytest.mark.parametrize("command", ["--help", "run"])
def test_nothing_unused_is_imported(agents, command):
    agents.server.add("done")
    arguments = [command] if command == "--help" else [command, agents.declare(), "go"]
    variables = environment(PYTHONPROFILEIMPORTTIME="1")
    done = subprocess.run([*IRIS, *arguments], env=variables, capture_output=True, text=True)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))
    used = {"iris_cli", "iris_hosting"}
    if command == "run":
        used |= {
            f"iris_{name}"
            for name in ("domain", "runtime", "wire", "disk", "network", "processes", "threads")
        }
        used |= {f"iris_{name}" for name in ("catalog", "clock", "documents", "direct", "sqlite")}
    assert done.returncode == 0 and {name for name in imported if name.startswith("iris_")} == used
    assert not imported & {"litellm", "openai", "ctranslate2", "jinja2", "jsonschema", "pytest"}


def test_what_a_tool_prints_does_not_spoil_standard_output(agents):
    (agents.folder / "noisy.py").write_text(
        "import os\nprint('loading')\ndef act(): os.system('echo child')\n"
    )
    agents.server.add(call("act"), "done")
    done = iris("run", agents.declare(tools={"python": {"functions": ["noisy:act"]}}), "go", "--json")
    assert json.loads(done.stdout)["text"] == "done" and "loading" in done.stderr and "child" in done.stderr


@pytest.mark.parametrize(
    ("redirection", "status", "said"), [("<&- >&-", 0, "1 step"), (">/dev/full", 1, "No space")]
)
def test_a_closed_or_full_stream_is_no_surprise(agents, redirection, status, said):
    agents.server.add("done")
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *IRIS, "run", agents.declare(), "go"]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == status and said in done.stderr and "Traceback" not in done.stderr


def test_a_folder_whose_name_is_not_utf8_works_and_replay_takes_the_runs_flags(agents):
    folder = agents.folder / os.fsdecode("资料".encode("gbk"))
    folder.mkdir()
    agents.server.add("done")
    flags = ["--workspace", folder, "--model", "openai/other"]
    assert iris("run", agents.declare(), "go", "--run-id", "r", *flags).stdout == "done\n"
    assert [iris("replay", agents.path, "r", *given).returncode for given in (flags, [])] == [0, 1]
    assert iris("describe", agents.path, "--json").returncode == 0
    assert iris("runs", agents.path, "--since", "29990101").stdout == ""
    assert iris("runs", "~nobody-at-all/a.yaml").returncode == 2
