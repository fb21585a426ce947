import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import iris
from iris.testing import call
from support.availability import require_opt_in
from support.command_line import environment

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
MEMBERS = {
    path.parent: tomllib.loads(path.read_text())
    for pattern in PROJECT["tool"]["uv"]["workspace"]["members"]
    for path in ROOT.glob(f"{pattern}/pyproject.toml")
}
# The members whose libraries come only with an extra.
EXTRA_OF = {
    "iris-kit-acp": "acp",
    "iris-kit-local": "local",
    "iris-kit-docker": "sandbox",
    "iris-kit-embeddings": "embeddings",
    "iris-kit-otel": "observability",
    "iris-kit-whisper": "speech",
    "iris-kit-postgres": "postgres",
    "iris-kit-worker": "postgres",
    "iris-kit-server": "server",
}


def libraries(*members):
    return {
        name
        for member in members
        for name in member["project"]["dependencies"]
        if not name.startswith("iris-")
    }


def test_the_root_lists_exactly_the_members_libraries():
    core = [member for member in MEMBERS.values() if member["project"]["name"] not in EXTRA_OF]
    assert set(PROJECT["project"]["dependencies"]) == libraries(*core)
    extras = PROJECT["project"]["optional-dependencies"]
    for extra in set(EXTRA_OF.values()):
        members = [member for member in MEMBERS.values() if EXTRA_OF.get(member["project"]["name"]) == extra]
        assert set(extras[extra]) == libraries(*members) - libraries(*core)
    assert set(re.findall(r"[\[,](\w+)", extras["all"][0])) == extras.keys() - {"all"}


def test_the_wheel_bundles_every_member_typed_and_at_one_version():
    bundled = {ROOT / path for path in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
    assert bundled == {marker.parent for folder in MEMBERS for marker in folder.glob("src/*/py.typed")}
    assert len(bundled) == len(MEMBERS)
    assert {member["project"]["version"] for member in (PROJECT, *MEMBERS.values())} == {iris.__version__}


@pytest.mark.packaging
@pytest.mark.parametrize("source", [pytest.param("wheel", marks=pytest.mark.exhaustive), "git"])
def test_plain_pip_installs_it_outside_the_checkout_and_it_runs(tmp_path, model_server, source):
    require_opt_in("RUN_PACKAGING_TESTS", "it downloads every dependency")

    def run(*command, **variables):
        return subprocess.check_output(command, cwd=tmp_path, text=True, env=environment(**variables))

    run(sys.executable, "-m", "venv", "venv")
    programs = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "-q", "--no-deps", "-w", "dist", ROOT)
        (target,) = (tmp_path / "dist").iterdir()
    run(programs / "pip", "install", "-q", "--no-compile", target)
    run(programs / "iris", "init", "agent")
    assert (tmp_path / "agent/.env.example").exists()
    (installed,) = tmp_path.glob("venv/**/site-packages")
    for package in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for name in run("git", "-C", ROOT / package, "ls-files").splitlines():
            assert (installed / Path(package).name / name).is_file()
    model_server.add(call("read_file", file_path="notes.md"), lambda request: request["input"][-1]["output"])
    answer = run(
        programs / "iris",
        "run",
        "agent/agent.yaml",
        "When?",
        IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url,
    )
    assert "14 March" in answer and (tmp_path / "agent/.iris/session.db").exists()
