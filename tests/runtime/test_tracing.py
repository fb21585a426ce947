import asyncio
import json
import logging
import subprocess
import sys
from contextlib import aclosing, contextmanager

import pytest

from iris import IrisConfigError, tool
from iris.exceptions import IrisModelError
from iris.harness import Approve
from iris.testing import ExporterContract, HttpReply, SeenSpan, call
from iris_otel import OtlpExporter
from support.agents import answer, never, until
from support.collector import Collector, attributes_of
from support.command_line import IRIS, environment, iris
from support.families import FamilyModel, declare_family, delegate
from support.long_runs import Worker, long_runner

ON, CAPTURING = {"enabled": True}, {"enabled": True, "capture_content": True, "max_content_chars": 400}
PLANTED = "planted-文字"
extras = pytest.mark.extras


@pytest.fixture
def collector(monkeypatch):
    with Collector() as receiver:
        monkeypatch.setenv("IRIS_OBSERVABILITY__TRACES_ENDPOINT", receiver.url)
        yield receiver


@tool(capabilities=["read"])
async def look(text: str = ""):
    await asyncio.sleep(0.01)
    return text


@tool(capabilities=["read"])
def broken(text: str = ""):
    raise ValueError(text)


@extras
class TestOtlpExporter(ExporterContract):
    @pytest.fixture
    def exporter(self, collector):
        return OtlpExporter(collector.url, {}, "test", 60, str)

    @pytest.fixture
    def seen(self, exporter, collector):
        async def spans():
            await exporter.aclose()
            names = {span.span_id: span.name for span in collector.spans}
            assert not any(span.events for span in collector.spans)
            return {
                span.name: SeenSpan(
                    names.get(span.parent_span_id),
                    attributes_of(span),
                    span.status.message if span.status.code else None,
                )
                for span in collector.spans
            }

        return spans


@extras
async def test_the_tree_of_parallel_tools_a_subagent_a_resumed_run_and_a_failure(agents, collector):
    declare_family(agents, {"kid": {"tools": {"builtin": ["file.write"]}}}, observability=ON)
    model = FamilyModel(
        parent=[[call("look"), call("look"), call("broken")], delegate(), IrisModelError("Refused.")],
        kid=[call("write_file", file_path="a", content=""), "done"],
    )
    async with agents.runner(model_client=model, tools=[look, broken]) as runner:
        await answer(runner, await runner.start("go", session_id="s", run_id="r"), Approve())
        described = runner.describe_configuration()
    assert collector.tree() == [
        "invoke_agent tester",
        "  chat test",
        "  execute_tool look",
        "  execute_tool look",
        "  execute_tool broken !",
        "  chat test",
        "  execute_tool subagent",
        "    invoke_agent kid",
        "      chat child",
        "invoke_agent tester !",
        "  execute_tool subagent",
        "    invoke_agent kid",
        "      execute_tool write_file",
        "      chat child",
        "  chat test !",
    ]
    started, chat, first, second, *_ = collector.spans
    assert second.start_time_unix_nano < first.end_time_unix_nano and (started.kind, chat.kind) == (1, 3)
    _, resumed = (attributes_of(span) for span in collector.spans if not span.parent_span_id)
    assert (
        resumed.items()
        >= {
            "gen_ai.conversation.id": "s",
            "iris.run.id": "r",
            "iris.activation.cause": "resume",
            "iris.configuration.snapshot_id": described.configuration_snapshot_id,
            "error.type": "model_request_rejected",
        }.items()
    )
    assert (
        attributes_of(chat).items()
        >= {"gen_ai.usage.input_tokens": 10, "gen_ai.provider.name": "openai"}.items()
    )
    assert {d.kind: d.origin for d in described.dependencies}["exporter"] == "configured"


@extras
async def test_a_request_says_what_it_cost(agents, collector):
    agents.declare(observability=ON, model={"prices": {"input": 1000, "output": 0}})
    async with agents.runner("Done.") as runner:
        await runner.start("Go.")
    assert attributes_of(collector.spans[1])["iris.usage.cost_usd"] == 0.01


@extras
@pytest.mark.parametrize("settings", [ON, CAPTURING], ids=["off", "on"])
async def test_content_is_exported_only_when_captured(agents, collector, settings):
    from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

    agents.declare(system=PLANTED * 99, observability=settings, model={"temperature": 0.5})
    calls = [
        PLANTED,
        call("look", text=PLANTED * 99),
        call("broken", text=f"{PLANTED} the-hosts-key"),
        call(PLANTED),
    ]
    refusal = HttpReply(status=400, body={"error": {"message": PLANTED}})
    async with agents.runner(calls, refusal, never, tools=[look, broken], api_key="the-hosts-key") as runner:
        await runner.start(PLANTED, metadata={"note": PLANTED})
        running = asyncio.create_task(runner.start(PLANTED, run_id="r"))
        await until(lambda: len(agents.server.requests) == 3)
        await runner.cancel("r", reason=PLANTED)
        await running
    exported = b"".join(collector.bodies)
    assert (b"planted" in exported) == (settings is CAPTURING) and b"the-hosts-key" not in exported
    conventional = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    for key, value in (entry for span in collector.spans for entry in attributes_of(span).items()):
        assert key in conventional or key == "error.type" or key.startswith("iris.")
        assert len(str(value)) <= 400
        if key.endswith(("messages", "instructions")):
            assert json.loads(value)


@extras
async def test_a_compaction_has_its_request_under_it(collector):
    keys = {"observability": ON, "context_policy": {"enabled": False}}
    async with long_runner(Worker(30), keys=keys) as runner:
        await runner.start("go")
    assert collector.tree()[collector.tree().index("  compact") + 1] == "    chat scripted"


@extras
async def test_runs_and_closing_do_not_wait_for_a_collector_that_hangs(agents, collector, monkeypatch):
    monkeypatch.setenv("IRIS_OBSERVABILITY__TIMEOUT_SECONDS", "0.3")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
    collector.answers.clear()
    agents.declare(observability=ON)
    async with agents.runner("one", "two") as runner:
        await runner.start("go")
        await until(lambda: collector.bodies)
        assert (await runner.start("go")).text == "two"


@extras
def test_the_command_line_sends_its_headers_and_shows_no_credential_when_the_collector_is_gone(
    agents, collector
):
    address = collector.url.replace("//", "//me:planted-password@") + "?key=planted-query"
    variables = {
        "IRIS_OBSERVABILITY__TRACES_ENDPOINT": address,
        "IRIS_OBSERVABILITY__HEADERS__TEAM": "planted-header",
        "IRIS_OBSERVABILITY__SERVICE_NAME": "shop",
        "IRIS_OBSERVABILITY__TIMEOUT_SECONDS": "2",
    }
    agents.declare(observability=ON)
    agents.server.add("one", "two")
    iris("run", agents.path, "go", **variables)
    ((path, headers),) = collector.calls
    assert (path, headers["team"], headers["authorization"][:6]) == (
        "/v1/traces?key=planted-query",
        "planted-header",
        "Basic ",
    )
    assert attributes_of(collector.resources[0].resource)["service.name"] == "shop"
    collector.__exit__()
    done, shown = (
        iris("run", agents.path, "go", "--debug", **variables),
        iris("describe", agents.path, **variables),
    )
    assert (done.returncode, done.stdout) == (0, "two\n") and "planted" not in done.stderr + shown.stdout
    assert "IRIS_OBSERVABILITY__TRACES_ENDPOINT" in shown.stdout


@extras
async def test_a_hosts_provider_is_borrowed_and_a_stream_can_be_left_early(agents, collector, caplog):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from iris.tracing import OpenTelemetryExporter

    provider, memory, global_one = TracerProvider(), InMemorySpanExporter(), trace.get_tracer_provider()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    agents.declare(observability=ON)
    with provider.get_tracer("host").start_as_current_span("request") as own:
        async with agents.runner(never, exporter=OpenTelemetryExporter(provider)) as runner:
            async with aclosing(runner.stream("go")) as items:
                await anext(items)
                await until(lambda: agents.server.requests)
                assert trace.get_current_span() is own
            assert {d.kind: d.origin for d in runner.describe_configuration().dependencies}[
                "exporter"
            ] == "injected"
    _, activation, request = memory.get_finished_spans()
    assert activation.parent.span_id == request.context.span_id and trace.get_tracer_provider() is global_one
    assert collector.bodies == [] and not [
        record for record in caplog.records if record.levelno >= logging.WARNING
    ]


@pytest.mark.parametrize("stage", ["opening", "setting", "closing"])
async def test_an_exporter_that_raises_harms_no_run(agents, caplog, stage):
    class Faulty:
        def set(self, attributes):
            assert stage != "setting"

        @contextmanager
        def span(self, name, kind, attributes):
            assert stage != "opening"
            yield self
            assert stage != "closing"

    agents.declare(observability=ON)
    assert (
        await agents.runner(call("look"), "done", tools=[look], exporter=Faulty()).start("go")
    ).text == "done"
    assert "The exporter raised" in caplog.text


async def test_with_no_endpoint_it_warns_and_with_no_extra_it_says_what_to_install(
    agents, caplog, monkeypatch
):
    agents.declare(observability=ON)
    assert (
        await agents.runner("done").start("go")
    ).text == "done" and "TRACES_ENDPOINT is not set" in caplog.text
    monkeypatch.setenv("IRIS_OBSERVABILITY__TRACES_ENDPOINT", agents.server.url)
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    with pytest.raises(IrisConfigError, match="--extra observability"):
        await agents.runner().start("go")


@extras
def test_with_tracing_off_opentelemetrys_sdk_is_not_imported(agents, collector):
    agents.server.add("done")
    variables = environment(PYTHONPROFILEIMPORTTIME="1")
    done = subprocess.run(
        [*IRIS, "run", agents.declare(), "go"], env=variables, capture_output=True, text=True
    )
    # FastAPI, where it is installed, imports OpenTelemetry's light API.
    assert done.stdout == "done\n" and "opentelemetry.sdk" not in done.stderr and collector.bodies == []
