"""What is read of the store doesn't grow with a conversation's age."""

import pytest

from iris import AgentRunner
from iris.agents import AgentConfig
from iris.hooks import Hook
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from iris_domain.journal.fold import Conversation
from iris_domain.messages import UserMessage, text_content
from iris_runtime.journal.recent import RecentConversations
from support.stores import WrappedStore

RUNS = 150


class CountingStore(WrappedStore):
    records = 0

    async def read(self, *place, **page):
        self.records += len(found := await self.inner.read(*place, **page))
        return found

    async def cost_of(self, work):
        before = self.records
        await work
        return self.records - before


class Echo:
    """Every third input makes two calls."""

    async def complete(self, request, on_delta=None):
        self.request, last = request, request.messages[-1]
        calls = (
            last.role == "user" and last.text.endswith(("0", "3", "6")) and "purpose" not in request.metadata
        )
        return await ScriptedModel([call("look"), call("look")] if calls else "Noted.").complete(request)


def open_runner(store, budget=96_000, model=None):
    def look():
        return "Seen."

    config = AgentConfig(name="a", model="openai/m", system="s", compaction={"input_budget_tokens": budget})
    hook = Hook(name="h", event="tool.after", handler=lambda _: {"feedback": "Checked."})
    return AgentRunner.from_config(
        config, store=store, model_client=model or Echo(), tools=[look], hooks=[hook]
    )


async def aged(budget=96_000):
    runner = open_runner(store := CountingStore(InMemoryStore()), budget)
    await runner.import_messages("s", [{"role": "user", "content": str(number)} for number in range(20)])
    for number in range(RUNS):
        await runner.start(
            f"A reading that takes a few words to say: {number}", session_id="s", run_id=str(number)
        )
    return runner, store


async def test_a_run_reads_next_to_nothing_and_a_new_process_only_what_follows_a_checkpoint():
    runner, store = await aged()
    assert await store.get_version("s") > 1000
    assert await store.cost_of(runner.start("More.", session_id="s")) <= 2
    assert await store.cost_of(open_runner(store).start("More.", session_id="s")) < 300


async def test_a_kept_conversation_follows_what_others_add_and_delete():
    store, model = InMemoryStore(), Echo()
    ours, theirs = open_runner(store, model=model), open_runner(store)
    for deletes, said in ((False, ["ours"] * 5 + ["theirs"] * 9), (True, ["theirs"] * 9)):
        for _ in range(5):
            await ours.start("ours", session_id=str(deletes))
        if deletes:
            await theirs.delete_session(str(deletes))
        for _ in range(9):
            await theirs.start("theirs", session_id=str(deletes))
        await ours.start("last", session_id=str(deletes))
        assert [message.text for message in model.request.messages[::2]] == [*said, "last"]


async def test_every_page_is_the_slice_of_the_whole_and_costs_its_own_size():
    runner, store = await aged()
    whole = await runner.get_messages("s", limit=10**6)
    for after in (*range(0, len(whole), 7), len(whole), len(whole) + 50):
        assert await runner.get_messages("s", after, limit=5) == whole[after : after + 5]
    assert await store.cost_of(runner.get_messages("s", len(whole) - 5)) < 150


async def test_explain_reads_its_own_run_and_window():
    runner, store = await aged(budget=1500)
    assert await store.cost_of(runner.explain(str(RUNS - 1))) < await store.get_version("s") / 2
    assert all([(await runner.explain(str(number))).verified for number in range(0, RUNS, 7)])


@pytest.mark.parametrize(("chars", "kept"), [(1000, "abc"), (15_000, "bc"), (50_000, "")])
def test_the_oldest_kept_conversations_make_way(chars, kept):
    recent = RecentConversations(max_bytes=100_000)
    for name in "abc":
        recent.keep(name, Conversation(version=99, messages=[UserMessage(content=text_content("x" * chars))]))
    assert "".join(name for name in "abc" if recent.take(name)) == kept
