from dataclasses import fields
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from iris.harness import (
    ModelReplied,
    RunFinished,
    RunLimits,
    RunStarted,
    ToolClaimed,
    ToolFinished,
    Usage,
)
from iris.message import AssistantMessage, TextBlock, ToolCall, ToolMessage, UserMessage
from iris_domain.journal.base import EVENT_TYPES, Decision, Outcome
from iris_domain.journal.checkpoint import FORMAT_VERSION, from_checkpoint, to_checkpoint
from iris_domain.journal.codec import decode, encode
from iris_domain.journal.fold import Conversation
from iris_domain.journal.maintenance import CycleStarted
from iris_domain.journal.requests import RequestRecord
from iris_domain.journal.run_state import OpenCall, RunState
from iris_domain.values import digest_of

CONTENT = st.text(max_size=10).map(lambda text: (TextBlock(text=text),))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
RECORD = RequestRecord(head="h", end=0, estimate=1, budget=9, digest="d")


@st.composite
def journals(draw):
    """Valid journals, cut off at any point, as a crash would leave them."""
    events = []

    def add(event):
        number = len(events) + 1
        at = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(microseconds=number)
        stamp = {
            "event_id": f"e{number}",
            "session_id": "s",
            "run_id": f"r{run}",
            "sequence": number,
            "at": at,
        }
        events.append(event.model_copy(update=stamp))

    for run in range(draw(st.integers(1, 3))):
        add(
            RunStarted(
                agent_id="a",
                message=UserMessage(content=draw(CONTENT)),
                limits=RunLimits(),
                metadata={"m": draw(JSON)},
            )
        )
        for step in range(draw(st.integers(0, 3))):
            ids = [f"{run}.{step}.{n}" for n in range(draw(st.integers(0, 3)))]
            calls = [ToolCall(call_id=i, wire_id=i, name="t", arguments="{") for i in ids]
            message = AssistantMessage(content=draw(CONTENT), tool_calls=calls)
            usage = Usage(input_tokens=draw(st.integers(0, 99)))
            add(ModelReplied(step=step, request=RECORD, message=message, finish_reason="stop", usage=usage))
            for i in ids:
                add(ToolClaimed(call_id=i, tool_name="t", repeatable=False))
                add(
                    ToolFinished(
                        message=ToolMessage(call_id=i, wire_id=i, tool_name="t", content=draw(CONTENT))
                    )
                )
        add(RunFinished(stop_reason="completed", output=draw(JSON)))
    return events[: draw(st.integers(1, len(events)))]


def fold(events):
    conversation = Conversation()
    for event in events:
        conversation.apply(event)
    return conversation


seeded = settings(derandomize=True, deadline=None)


@seeded
@given(journals())
def test_events_come_back_from_their_records_unchanged(events):
    assert [decode(encode(event), "s", event.sequence) for event in events] == events


@seeded
@given(journals())
def test_a_call_is_open_exactly_until_it_has_a_result(events):
    conversation = fold(events)
    made = {call.call_id for message in conversation.messages for call in getattr(message, "tool_calls", ())}
    answered = {message.call_id for message in conversation.messages if isinstance(message, ToolMessage)}
    assert set(conversation.run.open_calls) == made - answered
    unknown = [call.call.call_id for call in conversation.run.open_calls.values() if call.claim]
    assert unknown == ([events[-1].call_id] if isinstance(events[-1], ToolClaimed) else [])


@seeded
@given(journals())
def test_a_run_folds_the_same_from_its_own_events_alone(events):
    started, *rest = [event for event in events if event.run_id == events[-1].run_id]
    alone = RunState(started=started, updated_at=started.at)
    for event in rest:
        alone.apply(event)
    assert alone == fold(events).run
    assert alone.usage.input_tokens == sum(e.usage.input_tokens for e in rest if isinstance(e, ModelReplied))
    assert (alone.phase == "terminal") == isinstance(events[-1], RunFinished)


@seeded
@given(journals(), st.data())
def test_folding_on_from_a_checkpoint_gives_the_same_state(events, data):
    cut = data.draw(st.integers(1, len(events)))
    conversation = from_checkpoint(to_checkpoint(fold(events[:cut])))
    for event in events[cut:]:
        conversation.apply(event)
    assert conversation == fold(events)


def test_the_checkpoints_version_is_raised_when_the_folds_fields_change():
    names = [field.name for kind in (Conversation, RunState, OpenCall) for field in fields(kind)]
    assert (FORMAT_VERSION, digest_of(" ".join(names).encode())[:8]) == (3, "45647158")


def test_each_kind_of_event_says_what_a_conflict_does_to_it():
    ours = [event for event in EVENT_TYPES.values() if event.__module__.startswith("iris_domain.")]
    assert CycleStarted in ours
    assert [event for event in ours if issubclass(event, Outcome) == issubclass(event, Decision)] == []


def test_a_stored_field_that_may_be_null_has_that_default_since_nulls_are_left_out():
    for event in EVENT_TYPES.values():
        schema = event.model_json_schema()
        for model in (schema, *schema.get("$defs", {}).values()):
            for name in model.get("required", ()):
                assert {"type": "null"} not in model["properties"][name].get("anyOf", ()), (
                    model["title"],
                    name,
                )
