"""The process that is killed. It does each job as a host would that can't know how far the last one got."""

import time
from contextlib import aclosing, contextmanager, suppress
from typing import NamedTuple

from iris import AgentRunner, tool
from iris.agents import AgentConfig
from iris.exceptions import IrisModelError, IrisNotFoundError
from iris.harness import ToolOutput
from iris.testing import ScriptedModel, call
from iris.tools import ToolContext
from support.crashes import agree

STATES = ("retry", "edited_approval", "external_answer", "undo", "deletion")
CONNECTED, DONE = "connected", "done"
CALLS = (
    (call("look"), call("look"), call("rearrange")),
    (call("look"), call("pay", euros=500), call("fetch"), call("write")),
    (call("ask_question", question="Which account?"),),
)


class Task(NamedTuple):
    session_id: str
    run_id: str
    marker: str
    fails_at: int | None
    """The step at which the model is down, until the run is retried."""
    answers_first: int
    """An index into what the run waits for."""

    @property
    def input(self):
        return f"Do {self.run_id} for {self.marker}."

    @property
    def fetched(self):
        # Longer than a page of the database.
        return f"For {self.run_id}:" + f" {self.marker}" * 250


class Undo(NamedTuple):
    run_id: str
    force: bool
    may_lack_a_record: bool


class Search(NamedTuple):
    marker: str


class Delete(NamedTuple):
    session_id: str


class Worker:
    """It sends `CONNECTED`, `DONE` after each job, and the set of its states whenever that changes."""

    def __init__(self, site, pipe, policy):
        self.site, self.pipe, self.policy = site, pipe, policy
        self.states, self.task, self.model = set(), None, ScriptedModel()

    async def work(self, job):
        async with aclosing(self.site.store()) as store, self._runner(store) as self.runner:
            await store.list_sessions(limit=1)
            self.pipe.send(CONNECTED)
            while job:
                await self._do(job)
                self.pipe.send(DONE)
                job = self.pipe.recv()

    async def _do(self, job):
        match job:
            case Task():
                self.task = job
                self.model.add(*[self._reply] * (len(CALLS) + 2))
                start = self.runner.stream(job.input, session_id=job.session_id, run_id=job.run_id)
                if (await self._finish(start)).run.stop_reason == "failed":
                    with self._state("retry"):
                        await self._finish(self.runner.stream_retry(job.run_id))
            case Undo():
                with self._state("undo"), suppress(*[IrisNotFoundError] * job.may_lack_a_record):
                    report = await self.runner.undo(job.run_id, force=job.force)
                    assert not report.left_alone, f"an undo left files alone: {report.left_alone}"
            case Search():
                # This copies the conversation's words to the index, which a deletion must clear too.
                assert len((await self.runner.search_sessions(job.marker)).sessions) == 1
            case Delete():
                with self._state("deletion"), suppress(IrisNotFoundError):
                    await self.runner.delete_session(job.session_id)

    async def _finish(self, items):
        result = await self._follow(items)
        if result.run.phase == "active":
            result = await self._follow(self.runner.stream_recover(result.run.run_id, on_unknown=self.policy))
        while result.pending_interactions:
            result = await self._answer(
                result.run.run_id, result.pending_interactions[self.task.answers_first]
            )
        return result

    async def _answer(self, run_id, pending):
        response = ToolOutput(self.task.fetched) if pending.kind == "external" else agree(pending)
        items = self.runner.stream_resume(run_id, interaction_id=pending.interaction_id, response=response)
        if state := {"permission": "edited_approval", "external": "external_answer"}.get(pending.kind):
            # It lasts until the call has its result, or the run waits again.
            with self._state(state):
                item = await self._follow(items, until_result_of=pending.call_id)
            if not hasattr(item, "event_id"):
                return item
        return await self._follow(items)

    async def _follow(self, items, until_result_of=None):
        async for item in items:
            if hasattr(item, "event_id"):
                self.site.seen.write(item.event_id)
                if item.kind == "tool.finished" and item.message.call_id == until_result_of:
                    break
        return item

    @contextmanager
    def _state(self, name):
        self.states.add(name)
        self.pipe.send(self.states)
        yield
        self.states.remove(name)
        self.pipe.send(self.states)

    def _reply(self, request):
        begins = max(n for n, message in enumerate(request.messages) if message.text == self.task.input)
        step = sum(bool(getattr(message, "tool_calls", ())) for message in request.messages[begins:])
        if step == self.task.fails_at and "retry" not in self.states:
            raise IrisModelError("The vendor is down.")
        return CALLS[step] if step < len(CALLS) else f"Done for {self.task.marker}."

    def _effect(self, context, what):
        self.site.effects.write(f"{context.call_id} {what}")
        # Widens the moment between an effect and its result.
        time.sleep(0.002)

    def _runner(self, store):
        @tool(capabilities=["read"])
        async def look():
            return f"seen {self.task.marker}"

        @tool(capabilities=["write"])
        async def write(context: ToolContext):
            self._effect(context, "write")
            return "written"

        @tool(capabilities=["write"])
        async def rearrange(context: ToolContext):
            self._effect(context, "rearrange")
            self.site.rearrange(self.task.marker)
            return "written"

        @tool(approval=True)
        async def pay(euros: int, context: ToolContext):
            self._effect(context, f"pay {euros}")
            return f"paid {euros}"

        @tool(external=True)
        async def fetch(): ...

        config = AgentConfig(
            name="clerk",
            model="openai/scripted",
            system="Do the books.",
            tools={"builtin": ["human.ask"]},
            permissions={"workspace": str(self.site.workspace), "writes": "allow"},
            session={"rewind": True},
        )
        return AgentRunner.from_config(
            config,
            config_path=self.site.home / "agent.yaml",
            store=store,
            model_client=self.model,
            tools=[look, write, rearrange, pay, fetch],
        )
