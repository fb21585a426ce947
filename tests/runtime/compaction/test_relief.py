import json
from contextlib import aclosing

import pytest

from iris import IrisConfigError, tool
from iris.context import ContextContribution
from iris.exceptions import (
    IrisConflictError,
    IrisInputError,
    IrisModelError,
    IrisRunStateError,
    ModelErrorCode,
)
from iris.harness import Approve, RunLimits, SessionManager
from iris.hooks import Hook
from iris.ports import ModelReply
from iris.store import InMemoryStore, SQLiteStore
from iris.testing import HttpReply, call
from support.agents import FastClock, answer, event_kinds, never
from support.command_line import iris
from support.crashes import Killed, MortalStore
from support.long_runs import (
    Worker,
    long_runner,
    page_text,
    page_tool,
    provider_tokens,
    read_back,
)
from support.stores import WrappedStore

MANY = RunLimits(max_model_steps=500)
NO_SHORTENING = {"context_policy": {"enabled": False}}
OVERFLOW = HttpReply(status=400, body={"error": {"code": "context_length_exceeded", "message": "Too long."}})


@tool(capabilities=["read"])
async def make(size: int):
    return "x" * size


def texts(request):
    return [message.text for message in request.messages]


async def test_a_short_run_pays_nothing_and_then_old_results_are_shortened_before_any_summary():
    model = Worker()
    runner = long_runner(model, tools=[make])
    model.add(call("make", size=4000))
    await runner.start("One.", session_id="s")
    assert [offered.name for offered in model.last.tools] == ["make"]

    model.add(*[call("make", size=4000)] * 5)
    await runner.start("More.", session_id="s", run_id="r")
    results = [message.text for message in model.last.messages if message.role == "tool"]
    assert results[0] == "x" * 512 + '\n[Shortened. context_read(ref="m2") has it all.]'
    assert results[-2:] == ["x" * 4000] * 2 and model.summaries == []
    assert [offered.name for offered in model.last.tools] == ["make", "context_read", "context_search"]
    assert (await runner.explain("r")).steps[-1].shortened[0] == "m2"


async def test_an_optional_contribution_goes_before_anything_is_summarised():
    class Source:
        async def collect(self, scope):
            return [ContextContribution(key="extra", text="e" * 8000, required=False)]

    model = Worker()
    model.add(*[call("make", size=4000)] * 4)
    runner = long_runner(model, tools=[make], keys=NO_SHORTENING, context_source=Source())
    await runner.start("go", run_id="r")
    steps = (await runner.explain("r")).steps
    assert (steps[0].dropped, steps[-1].dropped, model.summaries) == ((), ("extra",), [])
    assert (await runner.replay("r")).same


async def test_a_summary_is_adopted_counted_and_leaves_the_task_and_its_steering():
    model = Worker(60, summary="到目前为止的摘要")
    runner = long_runner(model, keys=NO_SHORTENING)
    async with SessionManager(runner, "s", limits=MANY) as manager:
        await manager.submit("The task.")
        await manager.submit("And this.")
        await manager.wait()
    assert texts(model.last)[:2] == ["The task.", "And this."] and texts(model.last)[2].endswith(
        "到目前为止的摘要"
    )
    assert (
        "到目前为止的摘要" in texts(model.summaries[1])[0] and "page-0-begins" in texts(model.summaries[0])[0]
    )
    (run,) = await runner.list_runs("s")
    events = await runner.list_events(run.run_id)
    adopted = [event for event in events if event.kind == "source.adopted"]
    assert [event.adopter for event in adopted] == ["compaction"] * len(model.summaries)
    assert "<iris>/compaction.j2" in [document.original_path for document in adopted[0].documents]
    in_steps = sum(event.usage.input_tokens for event in events if event.kind == "model.replied")
    assert run.usage.input_tokens == in_steps + sum(map(provider_tokens, model.summaries))


async def test_a_batch_larger_than_the_window_is_set_aside_and_read_back():
    model = Worker()
    model.add([call("make", size=size) for size in (45_000, 400_000, *[9000] * 10)])
    runner = long_runner(model, tools=[make])
    await runner.start("go", session_id="s")
    assert provider_tokens(model.last) < 8000 and len(model.last.messages) == 14
    assert await read_back(runner, model, "s", "m2") == "x" * 45_000
    model.add(call("context_read", ref="m3", offset=399_990))
    await runner.start("The end of it.", session_id="s")
    assert model.last_result.text == "x" * 10


async def test_text_larger_than_the_window_is_summarised_in_batches_that_each_fit():
    model = Worker()
    model.add(call("page", number=96))
    await long_runner(model, 2000, keys=NO_SHORTENING).start("go")
    assert len(model.summaries) > 4 and max(map(provider_tokens, model.summaries)) <= 2000
    batches = [
        texts(r)[0].partition("<conversation>\n")[2].removesuffix("\n</conversation>")
        for r in model.summaries
    ]
    assert "".join(batches).endswith(page_text(96))


@pytest.mark.parametrize(
    "summary",
    [
        IrisModelError("planted failure"),
        " \n",
        call("page", number=1),
        ModelReply(text="planted half of a", finish_reason="length"),
        never,
    ],
    ids=["error", "empty", "call", "cut", "timeout"],
)
async def test_a_failed_summary_changes_no_history_and_the_next_run_tries_again(summary):
    model, keys = Worker(60, summary=summary), NO_SHORTENING | {"compaction": {"timeout_seconds": 0.1}}
    store = InMemoryStore()
    runner = long_runner(model, keys=keys, clock=FastClock(), store=store)
    result = await runner.start("go", session_id="s", run_id="r", limits=MANY)
    kinds = await event_kinds(runner, "r")
    # Once at 80%, after which it went on while it could, and once more at the budget.
    assert (result.error.code, kinds.count("compaction.failed")) == ("compaction_failed", 2)
    *history, _call, _result, _note_of_failure = await runner.get_messages("s")
    assert list(model.last.messages) == history

    model.summary = "It works now."
    assert (
        await long_runner(model, store=store, keys=NO_SHORTENING).start("on", session_id="s", limits=MANY)
    ).text
    assert "planted" not in "".join(texts(model.last))


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("kind", ["source.adopted", "context.compacted"])
async def test_a_kill_in_the_middle_of_a_compaction_leaves_the_history_whole(tmp_path, kind, after):
    counted = WrappedStore(InMemoryStore())
    await long_runner(Worker(40), keys=NO_SHORTENING, store=counted).start("go")
    commit = next(at for at, append in enumerate(counted.appends) if append.records[0].kind == kind)
    async with aclosing(SQLiteStore(tmp_path / "db")) as store:
        model = Worker(40)
        with pytest.raises(Killed):
            dying = MortalStore(store, commit, after)
            await long_runner(model, keys=NO_SHORTENING, store=dying).start("go", session_id="s", run_id="r")
        runner = long_runner(model, keys=NO_SHORTENING, store=store)
        assert (await runner.recover("r")).text == "done" and (await runner.explain("r")).verified
        results = [message.text for message in await runner.get_messages("s") if message.role == "tool"]
        assert results == [page_text(number) for number in range(40)]


async def test_compacting_while_an_approval_waits_keeps_the_call():
    @tool(approval=True)
    def pay(note: str):
        return "paid"

    model = Worker(10)
    model.add([call("page", number=1), call("pay", note="n" * 9000)])
    runner = long_runner(model, tools=[page_tool(), pay])
    waiting = await runner.start("Pay.", session_id="s", run_id="r")
    assert (await runner.compact("s")).window.start == 21
    assert (await answer(runner, waiting, Approve())).text == "done"
    assert [message.role for message in model.last.messages] == ["user", "user", "assistant", "tool", "tool"]
    assert (
        texts(model.last)[0] == "Pay."
        and (await runner.explain("r")).verified
        and (await runner.replay("r")).same
    )


async def test_compact_refuses_an_active_run_and_reports_a_failure():
    async def meanwhile(request):
        with pytest.raises(IrisRunStateError, match="is active"):
            await runner.compact("s")
        return "refused"

    model = Worker(summary=IrisModelError("No."))
    model.add(meanwhile)
    runner = long_runner(model)
    assert await runner.compact("s") is None
    assert (await runner.start("go", session_id="s")).text == "refused"
    with pytest.raises(IrisModelError, match="nothing was changed"):
        await runner.compact("s")


@pytest.mark.usefixtures("either_protocol")
@pytest.mark.parametrize(("retry", "ending"), [("done", "completed"), (OVERFLOW, "failed")])
async def test_a_providers_overflow_causes_one_compaction_and_one_retry(agents, retry, ending):
    def reply(request):
        return retry if "tools" in request else "A summary."

    calls = [call("page", number=number) for number in range(1, 9)]
    runner = agents.runner(*calls, OVERFLOW, *[reply] * 9, tools=[page_tool()])
    result = await runner.start("go", run_id="r", limits=RunLimits(max_model_steps=9))
    refused, retried = (len(json.dumps(sent)) for sent in agents.server.requests[8:] if "tools" in sent)
    assert (await event_kinds(runner, "r")).count("context.compacted") == 1
    assert result.run.stop_reason == ending and retried < refused * 0.6
    assert (await runner.explain("r")).verified


async def test_a_summarisers_input_shrinks_until_the_provider_takes_it():
    def small_window(request):
        if provider_tokens(request) > 2500:
            raise IrisModelError("Too long.", ModelErrorCode.CONTEXT_OVERFLOW)
        return "It fits."

    runner = long_runner(Worker(40, summary=small_window), 96_000)
    await runner.start("go", session_id="s")
    assert (await runner.compact("s")).summary.endswith("It fits.")


async def test_an_overflow_with_nothing_to_remove_is_not_retried(agents):
    result = await agents.runner(OVERFLOW).start("go")
    assert (result.error.code, len(agents.server.requests)) == ("context_overflow", 1)


@pytest.mark.parametrize(
    ("factor", "fewest", "most"), [(2.5, 5000, 8000), (0.6, 5000, 8000), (0.01, 50, 100)]
)
async def test_estimates_follow_what_the_provider_reports_unless_that_is_absurd(factor, fewest, most):
    reported = []

    def count(request):
        reported.append(int(provider_tokens(request) * factor))
        return reported[-1]

    assert (await long_runner(Worker(90, count=count)).start("go", limits=MANY)).text == "done"
    assert fewest < max(reported) <= most


async def test_what_can_never_fit_is_refused_before_anything_is_stored():
    runner = long_runner(Worker(), 500, tools=[tool(description="long " * 900)(make)])
    with pytest.raises(IrisConfigError, match="the tools alone are about 1,"):
        await runner.start("go")
    runner = long_runner(Worker(), 500)
    with pytest.raises(IrisInputError, match="Shorten it"):
        await runner.start("字" * 480)
    assert await runner.list_runs() == []


async def test_a_fork_keeps_the_window_and_the_originals_after_its_source_is_deleted():
    hook = Hook(
        name="h", event="tool.after", tools=["page", "make"], handler=lambda event: {"feedback": "seen"}
    )
    model = Worker(80)
    model.add(call("make", size=60_000))
    runner = long_runner(model, tools=[page_tool(), make], hooks=[hook])
    await runner.start("go", session_id="s", run_id="r", limits=MANY)
    before, fork = texts(model.last), await runner.fork("r")
    await runner.delete_session("s")
    assert (await runner.explain((await runner.start("On.", session_id=fork)).run.run_id)).verified
    assert texts(model.last)[: len(before)] == before
    assert (
        await read_back(runner, model, fork, "m162") == "x" * 60_000 + "\n[Feedback from the hook 'h'] seen"
    )
    assert await read_back(runner, model, fork, "m2") == page_text(0) + "\n[Feedback from the hook 'h'] seen"


@pytest.mark.parametrize("damage", [None, "bytes", "version", "foreign"])
async def test_opening_reads_only_what_follows_a_checkpoint_that_can_be_trusted(damage):
    class Counting(WrappedStore):
        records = 0

        async def read(self, *arguments, **named):
            self.records += len(found := await self.inner.read(*arguments, **named))
            return found

    store, model = Counting(InMemoryStore()), Worker()
    for session_id in ("other", "s"):
        model.add(*(call("page", number=number) for number in range(90)))
        await long_runner(model, store=store, keys=NO_SHORTENING).start(
            session_id, session_id=session_id, limits=MANY
        )
    before, checkpoint = (
        texts(model.last),
        await store.load_checkpoint("other" if damage == "foreign" else "s"),
    )
    changes = {
        "bytes": {"data": checkpoint.data.replace(b"ledger", b"lodger")},
        "version": {"format_version": 99},
    }
    await store.save_checkpoint("s", checkpoint.model_copy(update=changes.get(damage, {})))
    store.records = 0
    await long_runner(model, 99_000, store=store).start("On.", session_id="s")
    assert texts(model.last) == [*before, "done", "On."]
    assert store.records > 270 if damage else store.records < 90


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (call("context_read", ref="m999"), "There is no message 'm999'"),
        (call("context_read", ref="../x"), "There is no message"),
        (call("context_read", ref="m0", offset=99), "has 11 characters"),
        (
            call("context_read", ref="m0", offset=3, limit=2),
            "核对\n[6 more characters. Go on with offset=5.]",
        ),
        (call("context_search", query="核对账本"), "[m0, user, offset 0] 请帮我核对一下这个账本"),
        (call("context_search", query='"(*'), "Nothing matches."),
    ],
)
async def test_reading_back_takes_any_arguments(asked, expected):
    model = Worker()
    model.add(asked)
    await long_runner(model).start("请帮我核对一下这个账本")
    assert expected in model.last_result.text


async def test_searching_back_ignores_accents_and_width():
    model = Worker()
    model.add(call("context_search", query="ＣＡＦＥ"))
    await long_runner(model).start("e\u0301" * 1000 + " at the café")
    assert model.last_result.text.endswith("at the café")


def test_the_command_line_compacts_and_explains_each_step_against_the_budget(agents):
    (agents.workspace / "big.txt").write_text("word " * 9000)
    agents.declare(tools={"builtin": ["file.read"]}, compaction={"input_budget_tokens": 8000})
    agents.server.add(call("read_file", file_path="big.txt"), "Read.", "The summary.", "Still here.")
    chat = iris("chat", agents.path, stdin=b"Read big.txt\n/compact\nAnd now?\n")
    assert "Shortened results: about" in chat.stderr and "Summarised 3 messages: about" in chat.stderr
    second, first = (run["run_id"] for run in json.loads(iris("runs", agents.path, "--json").stdout))
    assert "of 8,000 tokens" in (shown := iris("explain", agents.path, first).stdout)
    assert "1 result shortened (m2)" in shown
    shown = iris("explain", agents.path, second, "--step", "0").stdout
    assert "3 messages summarised" in shown and "user (from summary)" in shown


@pytest.mark.parametrize(("system", "reported"), [(10, 110_000), (12_000, 11_000)])
async def test_one_inflated_report_does_not_end_a_conversation(system, reported):
    reports = [reported]
    model = Worker(count=lambda request: reports.pop() if reports else 0)
    runner = long_runner(model, keys={"system": "s" * system})
    results = [await runner.start("Hi.", session_id="s") for _ in range(3)]
    assert results[-1].text == "done"


async def test_a_summary_is_asked_to_fit_the_output_limit_and_a_format_outlives_it():
    declared = {"provider": "openai", "name": "m", "max_tokens": 100, "response_format": "json_object"}
    model = Worker()
    model.add("{}", "{}")
    runner = long_runner(model, keys={"model": declared}, tools=[])
    await runner.start("One.", session_id="s")
    await runner.compact("s")
    await runner.start("Two.", session_id="s")
    assert "at most 50 words" in texts(model.summaries[0])[0]
    assert (model.last.response_format, model.last.tools) == ("json_object", ())


async def test_a_summary_never_lands_in_a_new_conversation_of_the_same_name():
    async def meanwhile(request):
        await runner.delete_session("s")
        await runner.start("New.", session_id="s")
        return "Of the deleted one."

    runner = long_runner(Worker(summary=meanwhile))
    await runner.start("Old.", session_id="s")
    with pytest.raises(IrisConflictError, match="moved on"):
        await runner.compact("s")


async def test_steering_that_the_run_has_no_room_for_starts_the_next():
    async with SessionManager(long_runner(Worker()), "s") as manager:
        submissions = [await manager.submit(letter * 18_000) for letter in "ab"]
        first, second = [await submission.result() for submission in submissions]
    assert (first.text, second.text) == ("done", "done") and first.run.run_id != second.run.run_id
