"""`iris.eval`, inside real Inspect evaluations."""

import asyncio
import base64
import gc
import io
import logging
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from PIL import Image

from iris import init_config
from iris.eval import iris_agent, sample_run
from iris.exceptions import IrisConfigError, IrisInputError, IrisModelError, IrisStoreError
from iris.harness import RunLimits, RunReader
from iris.ports import ModelReply, Usage
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS, never, until
from support.command_line import environment
from support.families import FamilyModel, declare_family, delegate
from support.postgres import fresh_database

pytestmark = [
    pytest.mark.extras,
    pytest.mark.skipif(not find_spec("inspect_ai"), reason="needs Inspect AI: uv sync --group eval"),
]

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "evaluation"
WRITE = call("write_file", file_path="out.txt", content="written")
LIST = call("list_files")
SLEEP = call("exec_command", command="echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600")


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """Inspect keeps traces in the user's data folder."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.getbasetemp() / "inspect"))
    monkeypatch.setenv("INSPECT_DISPLAY", "none")


@pytest.fixture
def evaluate(agents, caplog):
    """Returns the log as it was written. `look` is given each sample's workspace during scoring."""
    from inspect_ai import Task, eval_async
    from inspect_ai.dataset import Sample
    from inspect_ai.log import read_eval_log_async
    from inspect_ai.scorer import Score, accuracy, scorer

    async def run(solver, *samples, look=lambda workspace: None, log_dir=agents.folder / "logs", **options):
        @scorer(metrics=[accuracy()])
        def looking():
            async def score(state, target):
                return Score(value=1, metadata={"seen": look(sample_run(state).workspace)})

            return score

        dataset = [Sample(**{"input": "Go."} | sample) for sample in samples or [{}]]
        task = Task(dataset=dataset, solver=solver, scorer=looking())
        logs = await eval_async(task, model="none", log_dir=str(log_dir), ctl_server=False, **options)
        return await read_eval_log_async(logs[0].location, resolve_attachments=True) if logs else None

    # What earlier tests left must not be laid to this one.
    gc.collect()
    yield run
    gc.collect()
    records = [*caplog.get_records("call"), *caplog.records]
    warnings = [record.getMessage() for record in records if record.levelno >= logging.WARNING]
    assert [warning for warning in warnings if "Sample error" not in warning] == []


def events(sample, kind):
    return [event for event in sample.events if event.event == kind]


def seen(sample):
    return sample.scores["looking"].metadata["seen"]


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def iris_tasks():
    modules = (task.get_coro().cr_frame.f_globals["__name__"] for task in asyncio.all_tasks())
    return [module for module in modules if module.startswith("iris")]


async def test_the_log_has_the_transcript_the_usage_and_the_result(agents, evaluate):
    (agents.workspace / "a.txt").write_text("alpha")
    calls = (call("read_file", file_path="a.txt"), call("read_file", file_path="missing.txt"))
    usage = Usage(input_tokens=100, output_tokens=7, cached_tokens=60)
    model, heard = ScriptedModel(ModelReply(tool_calls=calls, usage=usage), "It says alpha."), []
    path = agents.declare(tools={"builtin": FILE_TOOLS})

    log = await evaluate(iris_agent(path, model_client=model, listeners=iter([heard.append])))

    (sample,) = log.samples
    assert sample.output.completion == sample_run(sample).result.text == "It says alpha."
    assert [message.role for message in sample.messages] == ["user", "assistant", "tool", "tool", "assistant"]
    tools = {event.arguments["file_path"]: event for event in events(sample, "tool")}
    assert "alpha" in tools["a.txt"].result and not tools["a.txt"].error and not tools["a.txt"].pending
    assert "missing.txt" in tools["missing.txt"].error.message
    first, last = events(sample, "model")
    assert [message.role for message in last.input] == ["system", "user", "assistant", "tool", "tool"]
    assert first.output.stop_reason == "tool_calls" and "read_file" in [tool.name for tool in first.tools]
    total = log.stats.model_usage["openai/test"]
    assert (total.input_tokens, total.input_tokens_cache_read, total.output_tokens) == (50, 60, 12)
    assert sample.model_usage == log.stats.model_usage and total.total_tokens == 122
    applied = next(event for event in heard if event.kind == "configuration.applied")
    assert sample.store["iris:configuration_snapshot_id"] == applied.configuration_snapshot_id
    assert sample.store["iris:stop_reason"] == "completed"


@pytest.mark.parametrize("memory_is_elsewhere", [False, True])
async def test_samples_and_epochs_share_nothing(agents, evaluate, memory_is_elsewhere):
    (agents.workspace / "kept.txt").write_text("kept")
    elsewhere = {"path": str(agents.folder / "m" / "m.db"), "root": str(agents.folder / "m")}
    path = agents.declare(
        tools={"builtin": [*FILE_TOOLS, "memory.remember"]},
        memory={"enabled": True} | (elsewhere if memory_is_elsewhere else {}),
        todo={"enabled": True},
    )
    changes = [
        WRITE,
        call("memory_remember", text="Zebras are striped.", reason="asked"),
        call("write_todos", todos=[{"text": "Look", "status": "done"}]),
    ]
    model = ScriptedModel(*[[LIST, call("memory_search", query="zebras")], changes, "Done."] * 4)
    before = names_in(agents.folder)

    log = await evaluate(
        iris_agent(path, on_approval="approve", model_client=model),
        {"id": "one", "files": {"in/one.txt": "1"}},
        {"id": "two", "files": {"in/two.txt": "data:text/plain;base64,Mg=="}},
        look=lambda workspace: {p.name: p.read_text() for p in workspace.rglob("*.txt")},
        epochs=2,
        max_samples=1,
    )

    assert len(log.samples) == 4
    for sample in log.samples:
        own = {"one": {"one.txt": "1"}, "two": {"two.txt": "2"}}[sample.id]
        assert seen(sample) == {"kept.txt": "kept", "out.txt": "written"} | own
        results = {event.function: event for event in events(sample, "tool")}
        assert len(results) == 5 and not any(event.error for event in results.values())
        assert "out.txt" not in results["list_files"].result
        assert "striped" not in results["memory_search"].result
        assert not sample_run(sample).workspace.parent.exists()
    assert [name for name in names_in(agents.folder) if not name.startswith("logs")] == before


async def test_what_the_copy_leaves_out_and_where_its_links_lead(agents, evaluate, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "shared.txt"
    outside.write_text("theirs")
    left_out = [".git/HEAD", "env/pyvenv.cfg", ".iris/session.db", ".iris/memory/memory.db", "keys.env"]
    left_out += ["chats.db", "logs/old.json", "earlier/old.eval", ".iris/todos/a.md"]
    for name in [*left_out, "a.txt", ".iris/prompts/notes.md"]:
        (agents.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (agents.folder / name).write_text("")
    init_config(env_file=str(agents.folder / "keys.env"))
    os.mkfifo(agents.folder / "pipe")
    (agents.folder / "inner").symlink_to(agents.folder / "a.txt")
    for name in ("outer", "replaced"):
        (agents.folder / name).symlink_to(os.path.relpath(outside, agents.folder))
    path = agents.declare(permissions={"workspace": "."}, session={"backend": "sqlite", "path": "chats.db"})

    def look(workspace):
        return names_in(workspace), str((workspace / "inner").readlink()), (workspace / "outer").read_text()

    solver = iris_agent(path, model_client=ScriptedModel("Done."))
    log = await evaluate(solver, {"files": {"replaced": "mine"}}, look=look)

    names = [".iris/prompts/notes.md", "a.txt", "agent.yaml", "inner", "outer", "replaced"]
    assert seen(log.samples[0]) == [names, "a.txt", "theirs"]
    assert outside.read_text() == "theirs"


async def test_skills_beside_the_workspace_are_still_found(agents, evaluate):
    agents.workspace.rmdir()
    (skill := agents.folder / "skills" / "release").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: release\ndescription: How to ship.\n---\nTag it.")
    path, model = agents.declare(skills={"enabled": True, "root": "../skills"}), ScriptedModel("Done.")

    await evaluate(iris_agent(path, model_client=model))

    assert "How to ship." in model.requests[0].system and not agents.workspace.exists()


async def test_a_sample_that_cannot_be_set_up_is_an_error(agents, evaluate):
    from inspect_ai.model import ChatMessageAssistant, ChatMessageUser

    log = await evaluate(
        iris_agent(agents.declare(), model_client=ScriptedModel()),
        {"files": {str(agents.folder / "escaped.txt"): "x"}},
        {"input": [ChatMessageAssistant(content="Hi."), ChatMessageUser(content="Go.")]},
        fail_on_error=False,
    )

    outside, with_history = (sample.error.message for sample in log.samples)
    assert "outside its workspace" in outside and not (agents.folder / "escaped.txt").exists()
    assert "assistant messages" in with_history


async def test_earlier_solvers_and_images_reach_the_model(agents, evaluate):
    from inspect_ai.model import ChatMessageUser, ContentImage, ContentText
    from inspect_ai.solver import system_message

    Image.new("RGB", (3, 2)).save(png := io.BytesIO(), "PNG")
    image = ContentImage(image=f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")
    model = ScriptedModel("Black.")

    log = await evaluate(
        [system_message("One word."), iris_agent(agents.declare(), model_client=model)],
        {"input": [ChatMessageUser(content=[ContentText(text="Colour?"), image])]},
    )

    (sent,) = model.requests[0].messages
    assert sent.text == "One word.\nColour?" and sent.images[0].width == 3
    assert events(log.samples[0], "model")[0].input[-1].content[-1].type == "image"


@pytest.mark.parametrize("policy", ["approve", "reject"])
async def test_the_policy_answers_approvals_and_declines_questions(agents, evaluate, policy):
    path = agents.declare(tools={"builtin": ["file.write", "human.ask"]})
    model = ScriptedModel(call("ask_question", question="Which?"), WRITE, "Done.")
    chosen = {"on_approval": policy} if policy == "approve" else {}

    (sample,) = (await evaluate(iris_agent(path, model_client=model, **chosen), look=names_in)).samples

    question, write = events(sample, "tool")
    assert "Nobody is here to answer" in question.result
    assert [event.decision for event in events(sample, "approval")] == [policy]
    expected = (["out.txt"], None) if policy == "approve" else ([], "approval")
    assert (seen(sample), write.error and write.error.type) == expected


async def test_a_subagent_has_its_own_span_and_usage(agents, evaluate):
    declare_family(agents, {"writer": {"tools": {"builtin": ["file.write"]}}})
    model = FamilyModel(parent=[delegate(), "Done."], writer=[WRITE, LIST, "Written."])

    log = await evaluate(iris_agent(agents.path, on_approval="approve", model_client=model), look=names_in)

    (sample,) = log.samples
    (span,) = (event for event in events(sample, "span_begin") if event.type == "agent")
    delegation = events(sample, "tool")[0]
    assert (span.name, span.id, span.parent_id) == ("writer", delegation.agent_span_id, delegation.span_id)
    assert [e.model for e in events(sample, "model") if e.span_id == span.id] == ["openai/child"] * 3
    assert {e.id for e in events(sample, "span_begin")} == {e.id for e in events(sample, "span_end")}
    totals = {name: usage.total_tokens for name, usage in log.stats.model_usage.items()}
    assert totals == {"openai/test": 30, "openai/child": 45}
    assert len(sample.messages) == 4 and len(events(sample, "approval")) == 1 and seen(sample) == ["out.txt"]


async def test_summaries_count_towards_the_usage(agents, evaluate):
    steps = iter(range(8))

    def reply(request):
        if request.metadata.get("purpose"):
            return "A summary."
        return ["word " * 600, LIST] if next(steps, None) is not None else "Done."

    path = agents.declare(tools={"builtin": ["file.list"]}, compaction={"input_budget_tokens": 4000})
    model = ScriptedModel(*[reply] * 30)

    (sample,) = (await evaluate(iris_agent(path, model_client=model))).samples

    assert "summary" in [event.type for event in events(sample, "compaction")]
    assert sample.model_usage["openai/test"].total_tokens == 15 * len(model.requests)
    assert len(sample.messages) == 18 > len(events(sample, "model")[-1].input)


async def test_an_injected_store_keeps_the_runs_and_a_key_stays_out_of_the_log(agents, evaluate):
    store = InMemoryStore()
    agents.server.add("Done.")

    log = await evaluate(iris_agent(agents.declare(), store=store, api_key="sk-planted-0123456789"))

    (run,) = await RunReader(store).list_runs()
    assert run == sample_run(log.samples[0]).result.run and run.metadata == {"sample_id": 1, "epoch": 1}
    assert "sk-planted" in agents.server.headers[0]["authorization"]
    assert "sk-planted" not in log.model_dump_json()


class FullStore(InMemoryStore):
    is_full = False

    async def append(self, append):
        if self.is_full:
            raise IrisStoreError("The disk is full.")
        await super().append(append)


@pytest.mark.parametrize("fault", ["The model is down.", "The disk is full."])
async def test_a_fault_is_a_sample_error_and_is_not_scored(agents, evaluate, fault):
    store = FullStore()

    def work() -> str:
        """Do the work."""
        store.is_full = "disk" in fault
        return "Worked."

    model = ScriptedModel(call("work"), IrisModelError("The model is down."))
    solver = iris_agent(
        agents.declare(), on_approval="approve", model_client=model, store=store, tools=[work]
    )

    (sample,) = (await evaluate(solver, fail_on_error=False)).samples

    assert fault in sample.error.message and not sample.scores
    assert [event.pending for event in events(sample, "tool")] == [None]
    assert "disk" in fault or fault in events(sample, "model")[-1].error
    assert not sample_run(sample).workspace.exists()


async def test_an_agent_that_runs_out_of_steps_is_scored(agents, evaluate):
    path, limits = agents.declare(tools={"builtin": FILE_TOOLS}), RunLimits(max_model_steps=1)

    (sample,) = (await evaluate(iris_agent(path, limits=limits, model_client=ScriptedModel(LIST)))).samples

    assert sample.store["iris:stop_reason"] == "budget_exhausted"
    assert sample.scores and not sample.error and sample.output.completion == ""


@pytest.mark.parametrize(("kind", "limit"), [("token", 20), ("message", 4)])
async def test_inspects_limits_stop_the_run(agents, evaluate, kind, limit):
    path = agents.declare(tools={"builtin": FILE_TOOLS})
    solver = iris_agent(path, model_client=ScriptedModel(LIST, LIST, never))

    (sample,) = (await evaluate(solver, **{f"{kind}_limit": limit})).samples

    assert sample.limit.type == kind and sample.store["iris:stop_reason"] == "cancelled"
    assert (
        sample.scores and len(sample.messages) == 6 and sample.model_usage["openai/test"].total_tokens == 30
    )


@pytest.mark.parametrize("cause", ["time limit", "another sample fails", "interrupt"])
async def test_a_cancelled_sample_ends_in_good_order(agents, evaluate, cause):
    import anyio
    from inspect_ai.log import list_eval_logs, read_eval_log_async
    from inspect_ai.util import sample_limits

    workspaces, commands, limits = [], [], []

    async def note(event):
        if event.kind == "configuration.applied":
            workspaces.append(Path(event.configuration.workspace))

    async def command_is_running():
        await until(lambda: any((workspace / "pid").exists() for workspace in workspaces))
        commands.extend(int((w / "pid").read_text()) for w in workspaces if (w / "pid").exists())

    async def reply(request):
        if request.messages[-1].text == "Fail.":
            await command_is_running()
            raise IrisModelError("The model is down.")
        limits.append(sample_limits().time)
        return SLEEP

    path = agents.declare(tools={"builtin": ["exec.command"]})
    solver = iris_agent(
        path, on_approval="approve", model_client=ScriptedModel(reply, reply), listeners=[note]
    )
    samples = [{}, {"input": "Fail."}] if cause == "another sample fails" else [{}]
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: evaluate(solver, *samples, time_limit=600))
        await command_is_running()
        if cause == "time limit":
            # Brought forward, so that the test depends on no duration.
            limits[0]._cancel_scope.deadline = anyio.current_time()  # noqa: SLF001 - Inspect's
        elif cause == "interrupt":
            group.cancel_scope.cancel()

    (written,) = await asyncio.to_thread(list_eval_logs, str(agents.folder / "logs"))
    sample = (await read_eval_log_async(written, resolve_attachments=True)).samples[0]
    assert sample_run(sample).result.run.stop_reason == "cancelled"
    assert cause != "time limit" or (sample.limit.type == "time" and sample.scores)
    assert [message.role for message in sample.messages] == ["user", "assistant", "tool", "assistant"]
    assert sample.model_usage["openai/test"].total_tokens == 15 and not events(sample, "tool")[0].pending
    assert not psutil.pid_exists(commands[0]) and not any(workspace.exists() for workspace in workspaces)
    assert iris_tasks() == []


@pytest.mark.postgres
async def test_a_sample_never_reaches_the_memory_in_postgresql(agents, evaluate, monkeypatch):
    keys = {"memory": {"enabled": True}, "tools": {"builtin": ["memory.remember"]}}
    with fresh_database() as url:
        monkeypatch.setenv("IRIS_DATABASE_URL", url)
        path = agents.declare(**keys, session={"backend": "postgres"})
        async with agents.runner() as real:
            item = await real.memory.add("Zebras are striped.")
            remember = call("memory_remember", text="Zebras are blue.", reason="asked")
            model = ScriptedModel([call("memory_search", query="zebras"), remember], "Done.")
            log = await evaluate(iris_agent(path, on_approval="approve", model_client=model))
            assert [event.error for event in events(log.samples[0], "tool")] == [None, None]
            assert "striped" not in str(model.requests) and await real.memory.list() == [item]


def test_mistakes_are_reported_before_any_sample_runs(agents):
    with pytest.raises(IrisInputError, match="reject, approve"):
        iris_agent(agents.declare(), on_approval="ask")
    with pytest.raises(TypeError, match="Did you mean 'store'"):
        iris_agent(agents.path, stor=InMemoryStore())
    declare_family(agents, {"child": {"memory": {"enabled": True}, "session": {"backend": "postgres"}}})
    with pytest.raises(IrisConfigError, match=r"session\.backend.*shared by all samples"):
        iris_agent(agents.path)
    declare_family(agents, {"child": {"memory": {"enabled": True, "path": str(agents.workspace / "m.db")}}})
    with pytest.raises(IrisConfigError, match="shared by all samples"):
        iris_agent(agents.path)


def test_without_inspect_the_error_says_how_to_get_it(agents, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai", None)

    with pytest.raises(IrisConfigError, match=r"(?s)uv sync --group eval.*pip install inspect-ai"):
        iris_agent(agents.declare())


def test_importing_iris_does_not_import_inspect():
    code = "import sys, iris, iris.harness, iris.eval; sys.exit('inspect_ai' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], env=environment()).returncode == 0


def test_the_inspect_command_scores_the_example(tmp_path, model_server):
    from inspect_ai.log import read_eval_log

    write = call("write_file", file_path="stock.csv", content="apples,4\n")
    model_server.add(*[call("read_file", file_path="stock.csv"), write, "Done."] * 2)
    command = [
        Path(sys.executable).with_name("inspect"),
        "eval",
        os.path.relpath(EXAMPLE / "task.py", tmp_path),
    ]

    done = subprocess.run(
        [*command, "--model", "none", "--max-samples", "1"],
        cwd=tmp_path,
        env=environment(IRIS_PROVIDERS__OPENAI__BASE_URL=model_server.url),
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    log = read_eval_log(next((tmp_path / "logs").glob("*.eval")))
    assert {s.id: s.scores["stock_matches"].value for s in log.samples} == {"delivery": "I", "sale": "C"}
    assert log.results.scores[0].metrics["accuracy"].value == 0.5
    assert names_in(EXAMPLE / "workspace") == ["rules.md"]
