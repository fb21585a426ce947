"""A run with parallel reads, writes and every kind of wait, and a way to kill it at any commit."""

from collections import Counter

from iris import AgentRunner, tool
from iris.agents import AgentConfig
from iris.harness import Answer, Approve, InteractionRequested, ModelReplied, ToolClaimed, ToolOutput
from iris.message import ToolMessage
from iris.testing import ScriptedModel, call
from iris.tools import ToolContext
from iris_functions import FunctionTools

CONFIG = AgentConfig(
    name="clerk",
    model="openai/scripted",
    system="Do the books.",
    tools={"builtin": ["human.ask"]},
    permissions={"writes": "allow"},
)
REPLIES = [
    [call("look"), call("look"), call("write")],
    [call("look"), call("pay", euros=500), call("fetch"), call("write")],
    call("ask_question", question="Which account?"),
    "done",
]


class Killed(BaseException):
    """Not an `Exception`, so that nothing in Iris can tidy up after it."""


class MortalStore:
    """Dies just before or just after its `commits`-th append, and is dead from then on."""

    def __init__(self, inner, commits=None, after=False):
        self.inner, self.left, self.after, self.is_dead = inner, commits, after, False

    def __getattr__(self, name):
        if self.is_dead:
            raise Killed
        return getattr(self.inner, name)

    async def append(self, append):
        dies = self.left == 0
        if not self.is_dead and (self.after or not dies):
            await self.inner.append(append)
        self.left = None if self.left is None else self.left - 1
        self.is_dead = self.is_dead or dies
        if self.is_dead:
            raise Killed


class World:
    """What lasts from one process to the next: the effects of tools, and the model."""

    def __init__(self):
        self.effects = Counter()
        self.steps_asked = []

        @tool(capabilities=["read"])
        async def look():
            return "seen"

        @tool(capabilities=["write"])
        async def write(context: ToolContext):
            self.effects[context.call_id] += 1
            return "written"

        @tool(approval=True)
        async def pay(euros: int, context: ToolContext):
            self.effects[context.call_id] += 1
            return f"paid {euros}"

        @tool(external=True)
        async def fetch(): ...

        self._tools = FunctionTools([look, write, pay, fetch])

    def runner(self, store):
        model = ScriptedModel(*[self._reply] * len(REPLIES) * 2)
        return AgentRunner.from_config(CONFIG, store=store, model_client=model, tools=[self._tools])

    def _reply(self, request):
        roles = [message.role for message in request.messages]
        step = roles[len(roles) - roles[::-1].index("user") :].count("assistant")
        self.steps_asked.append(step)
        return REPLIES[step]


def agree(pending):
    edited = Approve(arguments={"euros": 150})
    return {"permission": edited, "question": Answer("Savings."), "external": ToolOutput("Here.")}[
        pending.kind
    ]


def check_run(events, effects, *, retried=()):
    """The promise, for one run's events as they stand."""
    replies = [event for event in events if isinstance(event, ModelReplied)]
    calls = {call.call_id: call.name for reply in replies for call in reply.message.tool_calls}
    results = [event.message for event in events if isinstance(getattr(event, "message", None), ToolMessage)]
    claimed = Counter(event.call_id for event in events if isinstance(event, ToolClaimed))
    approved = {e.call_id for e in events if isinstance(getattr(e, "response", None), Approve)}
    asked = Counter(e.interaction.call_id for e in events if isinstance(e, InteractionRequested))
    answered = Counter(result.call_id for result in results)

    assert [reply.step for reply in replies] == list(range(len(replies)))
    assert set(asked.values()) <= {1}, "a person was asked twice"
    assert set(answered.values()) <= {1} and answered.keys() <= calls.keys()
    if events[-1].kind == "run.finished":
        assert answered.keys() == calls.keys(), "a call has no result"
    for call_id, name in calls.items():
        assert effects[call_id] <= 1 + list(retried).count(call_id), "an effect was repeated"
        assert name == "look" or claimed[call_id] <= 1 + list(retried).count(call_id), "a call began twice"
        assert call_id in claimed or not effects[call_id], "an effect has no claim"
        assert call_id in approved or name != "pay" or not effects[call_id], "an effect was not approved"
    for result in results:
        assert "paid 500" not in result.text, "an edit was lost"
        if result.text.endswith(("written", "paid 150")):
            assert effects[result.call_id], "a result has no effect behind it"
        elif result.text.startswith("Not run"):
            assert not effects[result.call_id]


def unknown_calls(events):
    finished = {event.message.call_id for event in events if event.kind == "tool.finished"}
    return {e.call_id for e in events if isinstance(e, ToolClaimed) and not e.repeatable} - finished


async def continue_run(runner, policy):
    """What a host does at each start: it can't know how far the last process got."""
    result = await runner.start("Do it.", session_id="s", run_id="r")
    if result.run.phase == "active":
        result = await runner.recover("r", on_unknown=policy)
    while result.pending_interactions:
        pending = result.pending_interactions[-1]
        result = await runner.resume("r", interaction_id=pending.interaction_id, response=agree(pending))
    return result
