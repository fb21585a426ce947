"""`module:factory` in place of a built-in adapter."""

import sys

import pytest
import yaml

from iris.exceptions import IrisConfigError
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS, tool_results
from support.families import FamilyModel, declare_family, delegate

FACTORIES = """
from contextlib import nullcontext
from iris.ports import AdapterContext, Ranking, StorageInfo
from iris.store import InMemoryStore, SQLiteMemoryStore

log = []

class Wrapped:
    def __init__(self, context: "AdapterContext", inner, **_):
        self.inner, self.context = context.built_in(inner), context
        log.append(self)

    def __getattr__(self, name):
        return getattr(self.inner, name)

class Spans:
    def span(self, name, kind, attributes):
        log.append(name)
        return nullcontext(self)

    def set(self, attributes): ...

    async def aprepare(self):
        log.append("prepared")

    async def aclose(self):
        log.append("closed")

class Last:
    def __init__(self, **_): ...

    async def rank(self, query, candidates, limit):
        return Ranking(keys=(candidates[-1].key,))

class Shared(InMemoryStore):
    info = StorageInfo(backend="cloud", source_id="cloud", path="host/db", is_shared=True)

def memory(context: AdapterContext):
    (context.workspace / "facts").mkdir(exist_ok=True)
    return SQLiteMemoryStore(context.workspace / "facts" / "m.db")

def broken(password):
    raise OSError(f"refused {password}")

async def eager(): ...

def a_class():
    return InMemoryStore
"""
PASSWORD = "planted-password"


@pytest.fixture(autouse=True)
def log(agents):
    (agents.folder / "mine.py").write_text(FACTORIES)

    def log():
        (module,) = (
            m for m in list(sys.modules.values()) if vars(m).get("__file__") == str(agents.folder / "mine.py")
        )
        return module.log

    return log


def wrapping(key, inner, **options):
    return {key: "mine:Wrapped", "options": {"inner": inner, **options}}


async def test_a_factory_can_wrap_each_built_in_adapter(agents):
    agents.declare(
        model=wrapping("transport", "auto"),
        session=wrapping("backend", "sqlite"),
        command=wrapping("mode", "native"),
        memory={"enabled": True} | wrapping("backend", "sqlite"),
        tools={"builtin": ["exec.command"]},
        permissions={"execute": "allow"},
    )
    runner = agents.runner(call("exec_command", command="echo 你好"), "done")
    await runner.memory.add("A fact.")

    (result,) = await tool_results(runner, await runner.start("go"))

    assert "你好" in result.text and agents.database.exists() and "A fact." in str(agents.server.requests[0])
    described = runner.describe_configuration()
    wrapped = {
        d.kind: (d.type_name.rpartition(".")[2], d.origin) for d in described.dependencies if d.factory
    }
    assert wrapped == dict.fromkeys(
        ("store", "model_client", "command_env", "memory_store"), ("Wrapped", "configured")
    )
    assert described.endpoint.base_url == agents.server.url


async def test_a_wrapped_client_still_says_which_key_is_missing(agents):
    agents.declare(model=wrapping("transport", "auto") | {"base_url": None})
    with pytest.raises(IrisConfigError, match="There is no API key for 'openai'"):
        await agents.runner().start("go")


def test_a_place_for_commands_is_told_what_to_hide_and_to_pass(agents, log, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", PASSWORD)
    agents.declare(
        command=wrapping("mode", "native") | {"pass_env": ["GITHUB_TOKEN"]},
        tools={"builtin": ["exec.command"]},
    )
    agents.runner()
    context = log()[0].context
    assert agents.database in context.hidden and agents.path in context.guarded
    assert context.variables == {"GITHUB_TOKEN": PASSWORD} and context.workspace == agents.workspace


async def test_the_runner_prepares_and_closes_it_once_for_the_whole_family(agents, log):
    declare_family(agents, {"aide": {}}, observability={"enabled": True, "exporter": "mine:Spans"})
    async with agents.runner(model_client=FamilyModel(parent=[delegate(), "done"], aide=["ok"])) as runner:
        await runner.start("go")
    assert (log()[0], log()[-1], log().count("closed")) == ("prepared", "closed", 1)
    assert {"invoke_agent tester", "invoke_agent aide"} <= set(log())


async def test_a_deciders_file_names_one_and_its_options_stay_out_of_the_record(agents):
    decision = {
        "provider": "mine:Last",
        "memory": {"recall": True},
        "options": {"api_key": PASSWORD, "pin": "77a"},
    }
    (agents.folder / "decision.yaml").write_text(yaml.safe_dump(decision))
    agents.declare(decision={"path": "decision.yaml"}, memory={"enabled": True, "backend": "mine:memory"})
    runner = agents.runner()
    oldest, _ = [await runner.memory.add(text) for text in (f"one {PASSWORD}", "two")]

    assert await runner.memory.search("anything") == [oldest] and PASSWORD not in oldest.text
    assert (agents.workspace / "facts/m.db").exists()
    assert not any("77a" in document.text for document in runner.describe_configuration().source_documents)


def test_options_are_hidden_and_only_a_credential_leaves_the_snapshot_id(agents):
    def described(**options):
        agents.declare(
            session=wrapping("backend", "sqlite", **{"region": "north-1", "token": PASSWORD} | options)
        )
        return agents.runner().describe_configuration()

    first = described()
    assert PASSWORD not in first.model_dump_json() and "north-1" not in first.model_dump_json()
    assert described(token="another-password").configuration_snapshot_id == first.configuration_snapshot_id
    assert described(region="south-1").configuration_snapshot_id != first.configuration_snapshot_id


async def test_its_module_is_guarded_like_a_tools(agents):
    agents.declare(
        session=wrapping("backend", "sqlite"),
        tools={"builtin": FILE_TOOLS},
        permissions={"workspace": ".", "writes": "allow"},
    )
    model = ScriptedModel(
        call("read_file", file_path="mine.py"), call("write_file", file_path="mine.py", content="")
    )
    assert (
        "own configuration"
        in (await agents.runner(model_client=model).start("go")).pending_interaction.prompt
    )


@pytest.mark.parametrize(
    ("session", "key", "cause"),
    [
        ({"backend": "mien:Shared"}, "backend", "there is no module 'mien'"),
        ({"backend": "mine:Shard"}, "backend", "has no 'Shard'"),
        ({"backend": "mine:"}, "backend", "must be written module:function"),
        ({"backend": "redis"}, "backend", "must be one of: none, sqlite, postgres, or module:factory"),
        (
            {"backend": "mine:broken", "options": {"password": PASSWORD}},
            "backend",
            "failed: OSError: refused",
        ),
        ({"backend": "mine:Shared", "options": {"size": 1}}, "backend", "unexpected keyword argument 'size'"),
        ({"backend": "mine:Last"}, "backend", "must return an object with info, append, read"),
        ({"backend": "mine:a_class"}, "backend", "not type"),
        ({"backend": "mine:eager"}, "backend", "must not be async"),
        ({"backend": "mine:Shared", "path": "a.db"}, "path", "would do nothing"),
        ({"backend": "sqlite", "options": {"size": 1}}, "options", "sqlite takes none"),
    ],
)
def test_a_factory_that_can_not_work_is_an_error_with_its_file_line_and_cause(agents, session, key, cause):
    lines = agents.declare(session=session).read_text().splitlines()
    with pytest.raises(IrisConfigError) as caught:
        agents.runner()
    (problem,) = caught.value.problems
    assert cause in problem.message and PASSWORD not in str(caught.value)
    assert problem.file == str(agents.path) and lines[problem.line - 1].startswith(f"  {key}:")


def test_memory_beside_a_shared_store_is_not_quietly_a_file_on_one_machine(agents):
    agents.declare(session={"backend": "mine:Shared"}, memory={"enabled": True})
    with pytest.raises(IrisConfigError, match=r"memory\.backend: is required, since the store is shared"):
        agents.runner()


def test_only_the_sandbox_is_trusted_with_a_read_only_workspace(agents):
    agents.declare(
        command=wrapping("mode", "native"),
        tools={"builtin": ["exec.command"]},
        permissions={"writes": "deny"},
    )
    with pytest.raises(IrisConfigError, match="could write despite"):
        agents.runner()
