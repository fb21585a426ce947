"""`extends`, `${VAR}` and `limits`."""

import pytest

from iris import AgentRunner, IrisConfigError, init_config
from iris.agents import load_agent_config
from iris.harness import RunLimits
from iris.testing import ScriptedModel, call
from support.command_line import iris

BASE = """name: desk
model: openai/gpt-5.4-mini
system: Help.
tools:
  builtin: [file.read, file.list]
permissions:
  workspace: files
  writes: deny
"""


@pytest.fixture
def write(tmp_path):
    (tmp_path / "common" / "files").mkdir(parents=True)
    (tmp_path / "common" / "base.yaml").write_text(BASE)

    def write(text, name="agent.yaml", extends="common/base.yaml"):
        (tmp_path / name).write_text(f"extends: {extends}\n{text}")
        return tmp_path / name

    return write


async def test_mappings_merge_lists_replace_and_paths_start_from_their_own_file(write, tmp_path):
    (tmp_path / "common" / "files" / "a.txt").write_text("From the base's folder.")
    path = write("model: {temperature: 0}\ntools: {builtin: [file.read]}\npermissions: {execute: deny}\n")
    model = ScriptedModel(call("read_file", file_path="a.txt"), lambda request: request.messages[-1].text)
    async with AgentRunner.from_config_path(path, model_client=model) as runner:
        config = runner.describe_configuration().agent_config
        assert "From the base's folder." in (await runner.start("Read.")).text
    assert (config.model.name, config.model.temperature) == ("gpt-5.4-mini", 0)
    assert (list(config.tools.builtin), config.permissions.writes) == (["file.read"], "deny")


def test_an_error_names_the_file_that_has_it(write, tmp_path):
    (tmp_path / "common" / "base.yaml").write_text(BASE.replace("deny", "never"))
    with pytest.raises(IrisConfigError, match=r"base\.yaml.*8.*permissions\.writes"):
        load_agent_config(write(""))


@pytest.mark.parametrize(
    ("extends", "cause"),
    [("other.yaml", "circle"), ("none.yaml", r"none\.yaml"), ("[a, b]", "one YAML file")],
)
def test_a_wrong_extends_is_an_error(write, extends, cause):
    write("", "other.yaml", "agent.yaml")
    with pytest.raises(IrisConfigError, match=cause):
        load_agent_config(write("", extends=extends))


def test_variables_fill_values_but_not_prose_or_commands(write, monkeypatch, tmp_path):
    monkeypatch.setenv("STEPS", "7")
    monkeypatch.setenv("NAME", "007: {x}")
    (tmp_path / "settings.env").write_text("MODEL=gpt-5.4\n")
    init_config(env_file=tmp_path / "settings.env")
    config = load_agent_config(
        write(
            "name: ${NAME}\nsystem: Say ${NAME}.\n"
            "model:\n  name: ${MODEL}\n  metadata:\n    tag: $${NAME} ${UNSET:-plain}\n"
            "limits:\n  max_model_steps: ${STEPS}\n"
            "hooks:\n- {name: h, event: run.started, handler: {type: command, command: 'echo ${UNSET}'}}\n"
        )
    )
    assert (config.name, config.system, config.limits.max_model_steps) == ("007: {x}", "Say ${NAME}.", 7)
    assert (config.model.name, config.model.metadata) == ("gpt-5.4", {"tag": "${NAME} plain"})
    assert config.hooks[0].handler.command == "echo ${UNSET}"


@pytest.mark.parametrize(("value", "cause"), [("${DATA_DIR}/a.db", "DATA_DIR"), ("${1}", r"\$\$\{")])
def test_an_unset_or_malformed_variable_is_an_error_with_its_line(write, tmp_path, value, cause):
    with pytest.raises(IrisConfigError, match=rf"agent\.yaml.*4.*session\.path.*{cause}"):
        load_agent_config(write(f"session:\n  backend: sqlite\n  path: {value}\n"))


def test_describe_gives_each_values_file_or_variable_and_no_credential(write):
    path = write("model:\n  name: ${MODEL}\n  metadata:\n    tenant: ${SHOP_TOKEN}\n")
    variables = {"MODEL": "gpt-5.4", "SHOP_TOKEN": "tok-0123456789abcdef"}
    shown = iris("describe", path, **variables).stdout
    line_of = {line.split()[0]: line for line in shown.splitlines() if line.strip()}
    assert "MODEL" in line_of["model.name"] and "base.yaml:8" in line_of["permissions.writes"]
    assert "0123456789" not in shown + iris("describe", path, "--json", **variables).stdout


async def test_limits_in_the_yaml_are_the_defaults_of_each_run(agents):
    agents.declare(tools={"builtin": ["file.list"]}, limits={"max_model_steps": 2})
    runner = agents.runner(model_client=ScriptedModel(*[call("list_files")] * 9))
    given = [None, RunLimits(max_total_tokens=10**9), RunLimits(max_model_steps=3)]
    assert [(await runner.start("Go.", limits=one)).run.model_steps for one in given] == [2, 2, 3]
