"""The keys of an agent's YAML: defaults, rules and paths."""

import pytest
from jsonschema import Draft202012Validator

from iris import AgentRunner, IrisConfigError
from iris.agents import AgentConfig, load_agent_config, parse_agent_config
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from iris.tools import ToolContext

MINIMAL = {"name": "a", "model": "deepseek/deepseek-flash", "system": "Help."}


@pytest.fixture
def parse(tmp_path):
    return lambda **keys: parse_agent_config(MINIMAL | keys, config_path=tmp_path / "agent.yaml")


def test_every_top_level_key_has_its_default(parse):
    config = parse().model_dump(mode="json")
    budgets = {
        f"{stage}_{way}_budget_tokens": size
        for stage in ("flush", "dream")
        for way, size in (("input", 32000), ("output", 4000))
    }
    for section in ("model", "session", "command", "memory", "observability", "speech"):
        assert config[section].pop("options") == {}
    assert (config["memory"].pop("backend"), config["observability"].pop("exporter")) == ("auto", "otlp")
    assert config == {
        "name": "a",
        "model": {
            "provider": "deepseek",
            "name": "deepseek-flash",
            "api_style": "responses",
            "transport": "auto",
            **dict.fromkeys(
                [
                    "base_url",
                    "temperature",
                    "top_p",
                    "max_tokens",
                    "timeout",
                    "tool_choice",
                    "response_format",
                    "reasoning_effort",
                    "context_window",
                    "prices",
                ]
            ),
            "provider_options": {},
            "metadata": {},
            "prompt_cache": True,
            "fallbacks": [],
        },
        "system": "Help.",
        **dict.fromkeys(["context", "skills", "mcp", "decision"]),
        "tools": {"builtin": [], "python": {"functions": [], "registrars": []}, "subagent": None},
        "permissions": {
            "workspace": ".",
            "writes": "confirm",
            "execute": "confirm",
            "allow_commands": [],
            "allow_secret_files": [],
        },
        "session": {"backend": "none", "path": None, "rewind": False, "rewind_max_mb": 1000},
        "compaction": {
            "input_budget_tokens": 96000,
            "keep_recent_ratio": 0.15,
            "summary_ratio": 0.1,
            "timeout_seconds": 300,
        },
        "context_policy": {
            "enabled": True,
            "preserve_recent_tool_groups": 2,
            "old_result_preview_chars": 512,
            "deferred_tools": False,
        },
        "limits": dict.fromkeys(
            ["max_model_steps", "max_total_tokens", "max_cost_usd", "interaction_timeout_seconds"]
        ),
        "deps_factory": None,
        "description": None,
        "hooks": [],
        "middleware": {"tools": []},
        "command": {
            "mode": "native",
            "timeout_seconds": 120,
            "pass_env": [],
            "docker": {
                "image": "iris-command:local",
                "endpoint": None,
                "network": "none",
                "cpus": 2,
                "memory_mb": 1024,
                "pids_limit": 128,
                "environment": {},
                "ports": [],
            },
            "bubblewrap": {"network": "none", "read_only": [], "environment": {}},
            "background": {"max_running": 4, "timeout_seconds": 3600},
        },
        "memory": {
            "enabled": False,
            "root": ".iris/memory",
            "path": ".iris/memory/memory.db",
            "read_namespaces": ["project"],
            "write_namespace": "project",
            "overview": {"input_budget_tokens": 96000, "max_tokens": 4096, "system_budget_ratio": 0.02},
            "generation": {"enabled": False, **budgets},
        },
        "prompts": {"root": ".iris/prompts"},
        "maintenance": {"idle_seconds": 300, "max_requests": 100},
        "evolution": {
            "enabled": False,
            "policy_skill": None,
            "skill_max_chars": 8000,
            "input_budget_tokens": 32000,
            "output_budget_tokens": 8000,
            "prompt_targets": [],
            "config_targets": [],
            "tests": None,
        },
        "goal": {"enabled": False, "max_rounds": 20},
        "todo": {"enabled": False},
        "observability": {"enabled": False, "capture_content": False, "max_content_chars": 65536},
        "speech": {
            "enabled": False,
            "adapter": "faster_whisper",
            "model": "base",
            "language": None,
            "device": "auto",
            "compute_type": "auto",
        },
    }


def test_small_rules_of_single_keys(parse):
    assert parse(skills={}).skills.enabled is False
    assert parse(maintenance={"idle_seconds": 0}).maintenance.idle_seconds == 0
    assert parse(session={"backend": "sqlite"}).session.path == ".iris/session.db"
    model = parse(model="openrouter/meta/llama:free").model
    assert (model.provider, model.name) == ("openrouter", "meta/llama:free")


def model(**fields):
    return {"model": {"provider": "openai", "name": "m", **fields}}


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ({"name": " "}, "name"),
        ({"model": "gpt"}, "model"),
        ({"system": None}, "system"),
        ({"context": {"path": "context.yaml"}}, "context"),
        ({"evolution": {"enabled": True}}, "evolution.enabled"),
        ({"evolution": {"enabled": True}, "skills": {}}, "evolution.enabled"),
        ({"evolution": {"config_targets": ["permissions.writes"]}}, "evolution.config_targets.0"),
        ({"goal": {"enabled": True}, "context_policy": {"enabled": False}}, "goal.enabled"),
        ({"todo": {"enabled": True}, "context_policy": {"enabled": False}}, "todo.enabled"),
        ({"tools": {"builtin": ["exec.command"]}, "permissions": {"writes": "deny"}}, "tools.builtin"),
        ({"tools": {"builtin": ["file.read", "file.read"]}}, "tools.builtin.1"),
        ({"tools": {"python": {"functions": ["tools.search"]}}}, "tools.python.functions.0"),
        ({"maintenance": {"idle_seconds": -1}}, "maintenance.idle_seconds"),
        (
            {"hooks": [{"name": "h", "event": "tool.before", "handler": {"type": "python"}}]},
            "hooks.0.handler",
        ),
        (model(provider_options={"api_style": "responses"}), "model.provider_options.api_style"),
        (model(provider_options={"num_retries": -1}), "model.provider_options.num_retries"),
        (model(provider_options={"thinking": True}), "model.provider_options.thinking"),
        (model(provider_options={"extra_body": {"messages": []}}), "model.provider_options.extra_body"),
        (model(max_tokens=True), "model.max_tokens"),
        (model(temperature=float("nan")), "model.temperature"),
        (model(base_url="localhost:8080"), "model.base_url"),
        (model(tool_choice="read_file"), "model.tool_choice"),
        (model(response_format={"name": "a"}), "model.response_format.schema"),
    ],
)
def test_a_broken_rule_is_one_problem_at_its_key(parse, keys, key):
    with pytest.raises(IrisConfigError) as caught:
        parse(**keys)
    assert [problem.key for problem in caught.value.problems] == [key]


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        (
            model(tool_choice={"name": "read_fil"}) | {"tools": {"builtin": ["file.read"]}},
            "model.tool_choice.name",
        ),
        (model(tool_choice="required"), "model.tool_choice"),
        ({"session": {"backend": "postgres"}}, "session.backend"),
        (model(response_format={"name": "a", "schema": {"type": "text"}}), "model.response_format.schema"),
        (model(provider="local", base_url="http://127.0.0.1:1"), "model.base_url"),
        (
            {"tools": {"builtin": ["file.read"]}, "permissions": {"workspace": __file__}},
            "permissions.workspace",
        ),
    ],
)
def test_what_only_assembly_can_know_is_a_problem_at_its_key(parse, keys, key):
    with pytest.raises(IrisConfigError) as caught:
        AgentRunner.from_config(parse(**keys))
    assert [problem.key for problem in caught.value.problems] == [key]


def test_the_json_schema_agrees_with_the_loader(parse):
    validator = Draft202012Validator(AgentConfig.model_json_schema())
    full = parse(**model(tool_choice={"name": "a"}, response_format={"name": "a", "schema": {}}))
    assert validator.is_valid(MINIMAL) and validator.is_valid(full.model_dump(mode="json"))
    assert not validator.is_valid(MINIMAL | {"permissions": {"writes": "maybe"}})
    assert not validator.is_valid(MINIMAL | {"sytem": ""})


def test_the_two_loaders_agree(parse, tmp_path):
    (tmp_path / "a.yaml").write_text("{name: a, model: deepseek/deepseek-flash, system: Help.}")
    assert load_agent_config(tmp_path / "a.yaml") == parse() != parse(name="b")


async def workspace_of(build):
    seen = []

    def where(context: ToolContext):
        seen.append(context.workspace)

    async with build(tools=[where], model_client=ScriptedModel(call("where"), "done")) as runner:
        await runner.start("go")
    return seen[0]


async def test_the_workspace_and_the_store_are_each_relative_to_the_yaml(agents, tmp_path, monkeypatch):
    agents.declare()
    monkeypatch.chdir(agents.workspace)
    assert (
        await workspace_of(lambda **more: AgentRunner.from_config_path("../agent.yaml", **more))
        == agents.workspace
    )
    assert agents.database.exists() and not list(agents.workspace.iterdir())


async def test_from_config_takes_its_base_from_config_path_or_the_working_directory(
    parse, tmp_path, monkeypatch
):
    config = parse(permissions={"workspace": "w"})
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    given = await workspace_of(
        lambda **more: AgentRunner.from_config(config, config_path=tmp_path / "x/a.yaml", **more)
    )
    assert given == tmp_path / "x/w"
    assert await workspace_of(lambda **more: AgentRunner.from_config(config, **more)) == tmp_path / "cwd/w"


async def test_paths_may_be_absolute_or_start_at_home(parse, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    config = parse(
        permissions={"workspace": "~/w"}, session={"backend": "sqlite", "path": str(tmp_path / "s.db")}
    )
    assert await workspace_of(lambda **more: AgentRunner.from_config(config, **more)) == tmp_path / "home/w"
    assert (tmp_path / "s.db").exists()


async def test_an_injected_store_wins_over_the_declared_one_and_stays_open(agents):
    class Store(InMemoryStore):
        async def aclose(self):
            pytest.fail("closed")

    store = Store()
    async with agents.runner("done", store=store, clock=None) as runner:
        await runner.start("go", run_id="r")
    assert await store.find_run("r") and not agents.database.exists()


async def test_runners_share_no_state(agents):
    agents.declare(session={})
    await agents.runner("done").start("go")
    assert await agents.runner().list_runs() == []


def test_a_misspelt_keyword_is_refused(agents):
    with pytest.raises(TypeError, match="Did you mean 'model_client'"):
        agents.runner(model_clinet=ScriptedModel())
