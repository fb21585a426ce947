"""Writes a sample of each stored format, with what reading it gives. A sample is never written again.

eval "$(.ci/postgres DIR)"; uv run python tests/promises/samples.py tests/promises/stored/NUMBER
"""

import asyncio
import gzip
import io
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from iris.harness import ToolOutput

sys.path.insert(0, str(Path(__file__).parents[1]))

from PIL import Image
from pydantic_core import to_jsonable_python

from iris import AgentRunner, init_config, reset, tool
from iris.exceptions import IrisModelError, IrisRunStateError
from iris.harness import (
    AgentRunRequest,
    Answer,
    Approve,
    ElicitationReply,
    MaintenanceCoordinator,
    Reject,
    SessionManager,
)
from iris.hooks import Hook
from iris.message import ImageBlock, TextBlock
from iris.store import copy_sessions
from iris.testing import ScriptedModel, call
from iris_runtime.copying.transfer import Transfer
from support import mcp_server
from support.agents import answer
from support.learning import LEARNING, Learner
from support.mcp_servers import ask, write_mcp_file
from support.postgres import fresh_database

# It is stored, in paths and in the names of maintenance's journals.
HOME = Path("/tmp/iris-sample")
AGENT = LEARNING | {
    "name": "sample",
    "model": "openai/scripted",
    "system": "Keep the books. 记账。",
    "tools": {"builtin": ["file.read", "file.publish", "human.ask"], "subagent": "catalog.yaml"},
    "compaction": {"input_budget_tokens": 6000},
    "goal": {"enabled": True},
    "todo": {"enabled": True},
}
FILES = {
    "catalog.yaml": {"default": "aide", "agents": {"aide": {"path": "aide.yaml", "description": "Helps."}}},
    "aide.yaml": {
        "name": "aide",
        "model": {"provider": "openai", "name": "scripted", "response_format": "json_object"},
        "system": "Help.",
    },
    "ledger.json": {"总计": 3},
}


@tool(approval=True)
async def pay():
    return "Paid."


async def page(size: int):
    return "A line. " * (size // 8)


def open_agent(home, backend, model, *tools, **injected):
    for name, content in (FILES | {"agent.yaml": AGENT | {"session": {"backend": backend}}}).items():
        (home / name).write_text(json.dumps(content))
    return AgentRunner.from_config_path(
        home / "agent.yaml", model_client=model, tools=[pay, page, *tools], **injected
    )


async def read_everything(runner):
    runs = await runner.list_runs(subagents=True)
    found = {
        "runs": runs,
        "memory": [await runner.memory.history(i.item_id) for i in await runner.memory.list()],
    }
    for run in runs:
        result = await runner.get_result(run.run_id)
        found[run.session_id] = await runner.get_messages(run.session_id)
        found[run.run_id] = {
            "result": result,
            "events": [event.model_dump(mode="json") for event in await runner.list_events(run.run_id)],
            "artifacts": [await runner.read_artifact(artifact) for artifact in result.artifacts],
        }
        with suppress(IrisRunStateError):
            found[run.run_id]["verified"] = (await runner.explain(run.run_id)).verified
    found["search"] = [item.item_id for item in await runner.memory.search("欧元")]
    return to_jsonable_python(found)


async def talk_to_an_mcp_server():
    shutil.copy(mcp_server.__file__, HOME)
    write_mcp_file(HOME, s={"command": "python3", "args": ["mcp_server.py", "--talkative"]})
    mcp = {"path": "mcp.json", "overrides": {"s": {"approval": "allow"}}}
    agent = FILES["aide.yaml"] | {"session": {"backend": "sqlite"}, "mcp": mcp}
    (path := HOME / "booker.yaml").write_text(json.dumps(agent))
    change = call("mcp__s__change", json=json.dumps([mcp_server.tool("fresh", "New.")]))
    async with AgentRunner.from_config_path(
        path,
        model_client=ScriptedModel(ask({"name": {"type": "string"}}), change, "{}"),
        elicitation_handler=lambda *_: ElicitationReply(action="accept", content={"name": "李"}, actor="ada"),
    ) as runner:
        await runner.start("Book a room.")


async def undo_a_run():
    async def scribble():
        (HOME / "desk" / "note.txt").write_text("A note.")

    (HOME / "desk").mkdir()
    agent = FILES["aide.yaml"] | {"session": {"backend": "sqlite", "rewind": True}}
    (path := HOME / "scribe.yaml").write_text(json.dumps(agent | {"permissions": {"workspace": "desk"}}))
    model = ScriptedModel(call("scribble"), "{}")
    async with AgentRunner.from_config_path(path, model_client=model, tools=[scribble]) as runner:
        await runner.undo((await runner.start("Take a note.", run_id="undone")).run.run_id)


async def live_through_everything():
    model, pausing = Learner(), []

    async def pause():
        pausing.append(asyncio.create_task(runner.pause_runs()))
        await asyncio.sleep(0)

    async def steer():
        await manager.submit("And be quick.")

    async def run(text, *steps, **options):
        model.steps[:] = steps
        return await runner.start(text, **options)

    hook = Hook(name="audit", event="tool.after", tools=["pay"], handler=lambda _: {"feedback": "Audited."})
    async with open_agent(HOME, "sqlite", model, pause, steer, hooks=[hook]) as runner:
        item = await runner.memory.add("我们用欧元。")
        await runner.memory.update(item.item_id, "我们只用欧元。")
        Image.new("RGB", (2, 2)).save(image := io.BytesIO(), "PNG")
        calls = [
            call("pay"),
            call("pay"),
            call("ask_question", question="Which?"),
            call("subagent", prompt="Add."),
        ]
        result = await run(
            [TextBlock(text="Pay in euros. 你好"), ImageBlock(data=image.getvalue())],
            [*calls, call("publish_artifact", file_path="ledger.json")],
            "Not JSON.",
            '{"sum": 3}',
            session_id="books",
            metadata={"user": 7},
        )
        for response in (Approve(actor="admin"), Reject("Once is enough."), Answer("Savings.")):
            result = await answer(runner, result, response)
        await run("Go on.", session_id=await runner.fork(result.run.run_id))
        chat = await runner.open_chat(memory_namespace="ada")
        await answer(
            runner,
            await run("Pay.", call("pay"), session_id=chat, memory_namespace="ada"),
            Approve(always=True),
        )
        await runner.withdraw_grants(chat)
        await runner.rename_session(chat, "Payments")
        await runner.import_messages("moved", [{"role": "user", "content": "Earlier."}], owner="bo")
        result = await run(
            "Pay twice.",
            [call("pay"), call("locate"), call("pay")],
            "[1]",
            session_id="moved",
            external_tools=[{"name": "locate", "description": "Finds it.", "parameters": {"type": "object"}}],
            output_type=list[int],
        )
        for response in (Approve(arguments={}), ToolOutput("In Oslo."), Reject()):
            result = await answer(runner, result, response)
        await run("Fail.", IrisModelError("Refused."))
        await runner.cancel((await run("Cancel.", call("pay"))).run.run_id, reason="Not now.")

        model.answers["memory_flush"], flush = "Not JSON.", model.answers["memory_flush"]
        await MaintenanceCoordinator(runner).run_once()
        model.answers["memory_flush"] = flush
        await MaintenanceCoordinator(runner).run_once()

        await run("Read.", call("page", size=51_000), *[call("page", size=3000)] * 5, session_id="long")
        model.answers["compaction"], summarise = "", model.answers["compaction"]
        with suppress(IrisModelError):
            await runner.compact("long")
        model.answers["compaction"] = summarise
        await runner.compact("long")
        await run("And then?", session_id="long")

        async with SessionManager(runner, "goal") as manager:
            todos = call("write_todos", todos=[{"text": "Count"}])
            model.steps[:] = [todos, call("steer"), "Soon.", call("report_goal", status="complete")]
            await manager.goal.create("Close the year.")
            await manager.wait()

        await talk_to_an_mcp_server()
        await undo_a_run()
        await run("Wait.", call("pay"), run_id="waiting")
        await run("Pause.", call("pause"), session_id="queue", run_id="paused")
        await runner.enqueue(AgentRunRequest(input="Next.", session_id="queue", run_id="queued"))
        return await read_everything(runner)


async def write(folder):
    folder.mkdir(parents=True)
    HOME.mkdir()
    try:
        files = {"expected.json": json.dumps(await live_through_everything(), ensure_ascii=False).encode()}
        with fresh_database() as url:
            init_config(database_url=url)
            async with (
                open_agent(HOME, "sqlite", Learner()) as ours,
                open_agent(HOME, "postgres", Learner()) as theirs,
            ):
                await copy_sessions(ours, theirs)
                # A copy leaves out what is queued.
                stores = (ours.service.agent.store, theirs.service.agent.store)
                end = await stores[0].get_version("queue")
                await Transfer(*stores, "queue", 0, end, False, None, ()).finish()
            reset()
            dump = subprocess.check_output(["pg_dump", "--no-owner", "--inserts", url])
        # Those lines are for psql alone.
        files["postgres.sql"] = b"".join(line for line in dump.splitlines(True) if not line.startswith(b"\\"))
        files |= {path.name: path.read_bytes() for path in HOME.glob(".iris/**/*.db")}
    finally:
        shutil.rmtree(HOME)
    for name, data in files.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    asyncio.run(write(Path(sys.argv[1])))
