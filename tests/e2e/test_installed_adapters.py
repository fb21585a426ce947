"""A package of someone else's adapters works in every command, from YAML alone."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.availability import require_opt_in
from support.command_line import IRIS, environment

pytestmark = pytest.mark.slow

ACME = Path(__file__).parents[1] / "support" / "acme"
AGENT = """
name: parrot
model: {provider: acme, name: polly, transport: acme, options: {greeting: 你好}}
system: Repeat.
session: {backend: acme, options: {folder: kept}}
speech: {enabled: true, adapter: acme}
"""


@pytest.fixture(params=["unpacked", pytest.param("built", marks=pytest.mark.packaging)])
def site(request, tmp_path):
    site = tmp_path / "site"
    if request.param == "built":
        require_opt_in("RUN_PACKAGING_TESTS", "it downloads a build backend")
        source = shutil.copytree(ACME, tmp_path / "source")
        subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
        subprocess.run([tmp_path / "venv/bin/pip", "install", "-q", "--target", site, source], check=True)
        return site
    (record := site / "acme_iris-1.2.dist-info").mkdir(parents=True)
    shutil.copy(ACME / "acme_iris.py", site)
    groups = tomllib.loads((ACME / "pyproject.toml").read_text())["project"]["entry-points"]
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-iris\nVersion: 1.2\n")
    (record / "entry_points.txt").write_text("".join(f"[{g}]\nacme = {groups[g]['acme']}\n" for g in groups))
    return site


def test_its_store_model_and_recogniser_are_named_in_the_yaml(site, tmp_path):
    (tmp_path / "agent.yaml").write_text(AGENT, "utf-8")
    (tmp_path / "said.wav").write_text("two")

    def iris(command, *arguments, text="", status=0):
        line, variables = [*IRIS, command, "agent.yaml", *arguments], environment(PYTHONPATH=str(site))
        done = subprocess.run(line, cwd=tmp_path, env=variables, input=text, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert status or done.stderr.count("acme's store is closed") == 1
        return done.stderr if status else done.stdout

    assert iris("run", "one", "--session-id", "s", "--run-id", "r") == "你好 one\n"
    assert iris("transcribe", "said.wav") == "two\n"
    assert iris("chat", "--session-id", "s", text="three\n") == "你好 one + three\n"
    explained = json.loads(iris("explain", "r", "--json"))
    assert explained["verified"] and "acme_iris:FolderStore" in str(explained)
    assert "acme_iris.Parrot configured, acme_iris:Parrot, acme-iris 1.2" in " ".join(
        iris("describe").split()
    )

    (tmp_path / "agent.yaml").write_text(AGENT.replace("backend: acme", "backend: acne"), "utf-8")
    error = iris("check", status=2)
    assert "agent.yaml:5" in error and "Did you mean 'acme'?" in error
