"""Each rule of `describe_configuration()`, by name."""

import subprocess
import sys

import pytest

from iris import AgentRunner, init_config, tool
from iris.agents import AgentConfig, load_agent_config, parse_agent_config
from iris.harness import EffectiveConfiguration
from iris.store import InMemoryStore, SQLiteStore
from iris.testing import ScriptedModel
from iris_documents import FileDocuments
from support.agents import FastClock
from support.command_line import environment

RAW = {"name": "a", "model": "openai/m", "system": "Help."}


@pytest.fixture
def sources(agents):
    """An agent with every kind of document. Gives their paths."""
    files = {
        "parts/context.yaml": "system:\n  template: system.j2\n",
        "parts/system.j2": "The first wording.",
        "workspace/.iris/prompts/output_repair.j2": "Mend it.",
    }
    for name, text in files.items():
        (agents.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (agents.folder / name).write_text(text)
    return [agents.declare(context={"path": "parts/context.yaml"}), *(agents.folder / name for name in files)]


def own_texts(described):
    return {d.original_path: d.text for d in described.source_documents if d.kind != "packaged_prompt"}


def test_it_gives_what_the_runner_was_built_with(agents, sources):
    clock = FastClock()
    before = clock.now()
    described = agents.runner(clock=clock).describe_configuration()
    assert isinstance(described, EffectiveConfiguration) and described.agent_config == load_agent_config(
        agents.path
    )
    assert (described.workspace, described.config_path) == (agents.workspace, agents.path)
    assert before <= described.constructed_at <= clock.now()
    assert own_texts(described) == {str(path): path.read_text() for path in sources}
    assert described.source_completeness == "complete"


def test_a_source_document_has_an_id_a_kind_a_path_its_text_and_a_status(agents, sources):
    documents = agents.runner().describe_configuration().source_documents
    assert list(dict.fromkeys(d.kind for d in documents)) == [
        "agent",
        "context",
        "context_template",
        "packaged_prompt",
        "prompt",
    ]
    assert len({d.document_id for d in documents}) == len(documents)
    assert {d.status for d in documents} == {"captured"}


def test_reading_it_reads_no_file_and_each_file_was_read_once(agents, sources):
    reads = []

    class Counting(FileDocuments):
        def read(self, path, *, kind):
            reads.append(path)
            return super().read(path, kind=kind)

        def list(self, folder):
            reads.append(folder)
            return super().list(folder)

    agents.runner(documents=Counting()).describe_configuration()
    assert sorted(reads) == sorted([*sources, sources[-1].parent])


def test_it_is_a_copy(agents):
    runner = agents.runner()
    described = runner.describe_configuration()
    described.value_origins.clear()
    described.agent_config.model.metadata["changed"] = True
    again = runner.describe_configuration()
    assert again.value_origins and not again.agent_config.model.metadata


async def test_an_old_runner_still_describes_and_uses_its_old_sources(agents, sources):
    runner = agents.runner("done")
    before = runner.describe_configuration()
    for path in sources:
        path.unlink()
    assert runner.describe_configuration() == before
    await runner.start("go")
    assert agents.server.requests[0]["instructions"] == "The first wording."


def test_sources_are_captured_when_the_loader_reads_them(agents, sources):
    config, loaded = load_agent_config(agents.path), {str(path): path.read_text() for path in sources}
    for path in sources[:3]:
        path.write_text("changed since")
    assert (
        own_texts(AgentRunner.from_config(config, config_path=agents.path).describe_configuration()) == loaded
    )


@pytest.mark.parametrize(
    "make", [lambda path: AgentConfig(**RAW), lambda path: parse_agent_config(RAW, config_path=path)]
)
def test_a_python_configuration_is_effective_only_and_no_yaml_is_invented(agents, make):
    path = agents.declare()
    described = AgentRunner.from_config(make(path), config_path=path).describe_configuration()
    assert (described.source_completeness, own_texts(described)) == ("effective_only", {})
    assert [described.value_origins[key].kind for key in ("model.name", "permissions.writes")] == [
        "python",
        "default",
    ]


def test_storage_is_the_real_store_while_agent_config_keeps_what_was_declared(agents, tmp_path):
    declared = agents.runner().describe_configuration().storage
    assert (declared.backend, declared.path) == ("sqlite", str(agents.database))
    for store in (InMemoryStore(), SQLiteStore(tmp_path / "other.db")):
        described = agents.runner(store=store).describe_configuration()
        assert described.storage == store.info and described.storage.source_id != declared.source_id
        assert described.agent_config.session.path == ".iris/session.db"


def test_the_tool_catalog_holds_the_real_definitions_with_deferred_and_group(agents):
    @tool(group="billing", deferred=True)
    def refund(amount: int):
        """Give money back."""

    agents.declare(tools={"builtin": ["file.read"]})
    described = agents.runner(tools=[refund]).describe_configuration()
    assert [(t.name, t.group, t.deferred) for t in described.tool_catalog] == [
        ("read_file", "core", False),
        ("refund", "billing", True),
        ("context_read", "context", False),
        ("context_search", "context", False),
    ]
    assert described.tool_catalog[1].parameters["required"] == ["amount"] and described.skill_catalog == ()


async def test_prepared_says_whether_preparing_is_done_and_the_snapshot_id_stays(agents):
    agents.declare(model={"base_url": None})
    runner = agents.runner()
    before = runner.describe_configuration()
    await runner.aprepare()
    assert not before.prepared and runner.describe_configuration() == before.model_copy(
        update={"prepared": True}
    )


def test_dependencies_give_each_ports_real_type_and_whether_it_was_injected(agents):
    def ping(): ...
    def pong(): ...

    agents.declare(tools={"builtin": ["file.read"]})
    runner = agents.runner(model_client=ScriptedModel(), store=None, clock=FastClock(), tools=[ping, pong])
    assert [(d.kind, d.type_name, d.origin) for d in runner.describe_configuration().dependencies] == [
        ("store", "iris_sqlite.SQLiteStore", "configured"),
        ("model_client", "iris.ScriptedModel", "injected"),
        ("documents", "iris_documents.FileDocuments", "configured"),
        ("clock", "support.FastClock", "injected"),
        ("tools", "iris_files.FileTools", "configured"),
        *[("tools", "iris_functions.FunctionTools", "injected")] * 2,
    ]


async def test_an_unused_source_that_is_not_utf8_is_marked_makes_it_partial_and_does_no_harm(agents, sources):
    sources[-1].write_bytes("请修正".encode("gbk"))
    runner = agents.runner("done")
    described = runner.describe_configuration()
    assert [(d.status, d.text) for d in described.source_documents if d.kind == "prompt"] == [
        ("not_utf8", None)
    ]
    assert described.source_completeness == "partial" and (await runner.start("go")).text == "done"


def test_a_credential_in_a_document_is_redacted_and_makes_it_partial(agents):
    agents.path.write_text(
        "name: a\r\nsystem: 你好\r\nmodel: {provider: 网关, name: m, base_url: 'http://me:pw@127.0.0.1:1/v1?key=k'}\r\n"
        'command:\r\n  docker:\r\n    environment:\r\n      A: &a "s\\x65cret"\r\n      B: *a\r\n'
        "      C: >\r\n        folded\r\n        words\r\n"
        "todo: {enabled: false}\r\n",
        "utf-8",
    )
    described = agents.runner().describe_configuration()
    document = described.source_documents[0]
    assert (document.status, described.source_completeness) == ("redacted", "partial")
    assert not any(
        part in described.model_dump_json() for part in (":pw", "key=k", "65cret", '"secret', "folded")
    )
    assert document.text.splitlines()[described.value_origins["todo.enabled"].line - 1].startswith("todo:")
    agents.path.write_text(document.text, "utf-8")
    assert load_agent_config(agents.path) == described.agent_config


def test_the_same_inputs_give_the_same_snapshot_id_in_any_process(agents, sources):
    script = (
        "import iris, sys; runner = iris.AgentRunner.from_config_path(sys.argv[1]);"
        "print(runner.describe_configuration().configuration_snapshot_id)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, agents.path], text=True, env=environment(IRIS_API_KEY="another-key")
    )
    assert output.strip() == agents.runner().describe_configuration().configuration_snapshot_id
    assert output.startswith("v1:")


def test_the_snapshot_id_follows_the_documents_the_workspace_the_endpoint_and_the_adapters(
    agents, sources, monkeypatch
):
    agents.declare(context={"path": "parts/context.yaml"}, model={"base_url": None})
    config = load_agent_config(agents.path)
    runners = [
        agents.runner(),
        agents.runner(store=InMemoryStore()),
        AgentRunner.from_config(config, config_path="/elsewhere/a.yaml"),
    ]
    for path in sources:
        path.write_text(path.read_text() + "\n# a remark")
        runners.append(agents.runner())
    monkeypatch.setenv("IRIS_PROVIDERS__OPENAI__BASE_URL", agents.server.url)
    runners.append(agents.runner())
    assert len({runner.describe_configuration().configuration_snapshot_id for runner in runners}) == len(
        runners
    )


def test_value_origins_name_a_default_a_line_python_a_variable_or_a_dotenv_file(
    agents, tmp_path, monkeypatch
):
    agents.path.write_text("name: a\nmodel: gateway/m\nsystem: Help.\nsession:\n  backend: sqlite\ntools:\n")
    (tmp_path / "keys.env").write_text("\nIRIS_PROVIDER_API_KEYS__GATEWAY=a-secret-key\n")
    monkeypatch.setenv("IRIS_PROVIDERS__GATEWAY__BASE_URL", agents.server.url)
    init_config(env_file=str(tmp_path / "keys.env"), providers={"gateway": {"headers": {"X-Team": "red"}}})
    config = load_agent_config(agents.path).model_copy(update={"name": "renamed"})
    origins = AgentRunner.from_config(config).describe_configuration().value_origins
    expected = {
        "name": "python",
        "model.name": f"{agents.path}:2",
        "session.backend": f"{agents.path}:5",
        "session.path": "default",
        "tools.builtin": "default",
        "providers.gateway.base_url": "IRIS_PROVIDERS__GATEWAY__BASE_URL",
        "providers.gateway.headers.X-Team": "python",
        "providers.gateway.litellm_provider": "default",
        "api_key": f"IRIS_PROVIDER_API_KEYS__GATEWAY in {tmp_path}/keys.env:2",
    }
    assert {key: str(origins[key]) for key in expected} == expected
    assert (origins["api_key"].kind, origins["providers.gateway.base_url"].kind) == ("dotenv", "environment")
