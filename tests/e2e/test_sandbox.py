"""The sandboxes, from a YAML file and the command line."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from iris import IrisConfigError
from iris.testing import call
from iris_native import NativeCommandEnv
from support.command_line import iris
from support.docker_engine import engine
from support.families import FamilyModel, declare_family, delegate, last_result
from support.sandboxes import SANDBOXES, command_keys

EXAMPLE = Path(__file__).parents[2] / "docs/examples/mend-a-test"
EXEC = {"builtin": ["exec.command", "exec.python"]}


def sh(command):
    return call("exec_command", command=command)


def results(server):
    return [item["output"] for item in server.requests[-1]["input"] if item["type"] == "function_call_output"]


def in_docker(image):
    return {"mode": "docker", "docker": {"endpoint": engine().endpoint, "image": image}}


@pytest.mark.docker
def test_the_example_mends_its_test_in_an_image_that_iris_built(tmp_path, model_server):
    variables = {"DOCKER_HOST": engine().endpoint, "IRIS_PROVIDERS__OPENAI__BASE_URL": model_server.url}
    built = iris("sandbox", "build", "--base-image", engine().python, "--json", **variables)
    assert json.loads(built.stdout)["tag"] == "iris-command:local"
    shutil.copytree(EXAMPLE, tmp_path / "example")
    tests = sh("python3 -B -m unittest")
    mend = call("edit_file", file_path="prices.py", old_string="* percent", new_string="* (100 - percent)")
    where = sh("pwd")
    model_server.add(tests, call("read_file", file_path="prices.py"), mend, [tests, where], "Mended.")
    done = iris("run", tmp_path / "example/agent.yaml", "Make the tests pass.", **variables)
    assert (done.returncode, done.stdout) == (0, "Mended.\n")
    before, _, _, after, place = results(model_server)
    assert "200 != 1800" in before and "exit_code: 0" in after and place.endswith("/workspace")


@pytest.mark.parametrize("mode", SANDBOXES)
def test_a_command_reaches_neither_the_store_nor_the_keys_nor_the_agents_own_files(agents, mode):
    (agents.folder / "keys.env").write_text("UNRELATED=only-in-dotenv")
    (agents.folder / "guard.sh").write_text("cat > seen.json")
    hook = {"name": "h", "event": "tool.before", "handler": {"type": "command", "command": "sh guard.sh"}}
    permissions = {"workspace": ".", "writes": "allow", "execute": "allow"}
    agents.declare(tools=EXEC, permissions=permissions, command=command_keys(mode), hooks=[hook])
    declared = agents.path.read_text()
    attempts = [
        "cat .iris/session.db*",
        "cat keys.env",
        "echo >> agent.yaml",
        "echo > guard.sh",
        "echo 1 > new",
    ]
    agents.server.add([*map(sh, attempts), call("run_python", code="print(1)")], "done")
    assert iris("run", agents.path, "go", "--env-file", agents.folder / "keys.env").returncode == 0
    store, keys, config, guard, new, python = results(agents.server)
    assert "exit_code: 1" in store and "only-in-dotenv" not in keys
    assert "Read-only" in config and "Read-only" in guard and agents.path.read_text() == declared
    assert "exit_code: 0" in new and (agents.folder / "new").read_text() == "1\n"
    assert ("python3: not found" if mode == "docker" else "stdout:\n1") in python
    assert json.loads((agents.folder / "seen.json").read_text())["tool_name"] == "run_python"


@pytest.mark.parametrize("mode", SANDBOXES)
async def test_under_writes_deny_the_workspace_is_read_only(agents, mode):
    agents.declare(tools=EXEC, permissions={"writes": "deny", "execute": "allow"}, command=command_keys(mode))
    await agents.runner(sh("touch new"), "done").start("go")
    assert "Read-only" in results(agents.server)[0] and not list(agents.workspace.iterdir())


@pytest.mark.docker
@pytest.mark.parametrize("missing", ["image", "engine"])
def test_without_its_image_or_engine_nothing_runs(agents, missing):
    command = in_docker("no-such-image:1")
    if missing == "engine":
        command["docker"]["endpoint"] = f"unix://{agents.folder}/none"
    agents.declare(tools=EXEC, permissions={"execute": "allow"}, command=command)
    done = iris("run", agents.path, "go")
    assert done.returncode == 2 and agents.server.requests == []
    assert ("iris sandbox build" if missing == "image" else "engine") in done.stderr


async def test_without_the_extra_it_can_be_described_but_nothing_runs(agents, monkeypatch):
    monkeypatch.setitem(sys.modules, "docker", None)
    agents.declare(tools=EXEC, permissions={"execute": "allow"}, command={"mode": "docker"})
    runner = agents.runner(sh("touch ran"))
    assert "iris_docker.DockerCommandEnv" in {
        d.type_name for d in runner.describe_configuration().dependencies
    }
    with pytest.raises(IrisConfigError, match="uv sync --extra sandbox"):
        await runner.start("go")
    assert agents.server.requests == []


def test_the_coding_template_runs_a_listed_command_and_shows_any_other(tmp_path, model_server):
    iris("init", tmp_path, "--template", "coding-agent")
    model_server.add(sh("ls"), sh("python3 -m unittest"))
    done = iris("run", tmp_path / "agent.yaml", "go", IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url)
    assert done.returncode == 3 and "\npython3 -m unittest\n" in done.stderr
    assert "test_prices.py" in results(model_server)[0]


@pytest.mark.parametrize("mode", SANDBOXES)
async def test_a_child_that_denies_writes_gets_a_read_only_sandbox_beside_its_parents(agents, mode):
    (agents.workspace / ".env").write_text("PASSWORD=hunter2")
    kid = {"tools": EXEC, "permissions": {"writes": "deny", "execute": "allow"}}
    free = {"writes": "allow", "execute": "allow"}
    declare_family(
        agents, {"kid": kid}, builtin=["exec.command"], permissions=free, command=command_keys(mode)
    )
    model = FamilyModel(
        parent=[sh("echo shared > before"), delegate(), sh("touch after"), "done"],
        kid=[sh("cat before .env; echo $GIT_EDITOR; touch new"), "looked"],
    )
    assert (await agents.runner(model_client=model).start("go")).text == "done"
    seen = last_result(model.requests[3])
    assert "shared\ntrue" in seen and "Read-only" in seen and "hunter2" not in seen
    assert (agents.workspace / "after").exists() and not (agents.workspace / "new").exists()


def test_such_a_child_is_refused_where_the_host_gives_its_own_place_for_commands(agents):
    kid = {"tools": EXEC, "permissions": {"writes": "deny"}}
    declare_family(agents, {"kid": kid}, permissions={"writes": "allow"}, command={"mode": "docker"})
    assert agents.runner().describe_configuration().tool_catalog[0].name == "subagent"
    with pytest.raises(IrisConfigError, match="could write despite"):
        agents.runner(command_env=NativeCommandEnv(agents.workspace, {}))


@pytest.mark.parametrize(
    ("docker", "problem"),
    [({"ports": [3000]}, "needs network: bridge"), ({"network": "bridge", "ports": [70000]}, "65535")],
)
def test_a_port_that_could_not_be_published_is_refused(agents, docker, problem):
    agents.declare(command={"mode": "docker", "docker": docker})
    with pytest.raises(IrisConfigError, match=rf"command\.docker\.ports.*{problem}"):
        agents.runner()
