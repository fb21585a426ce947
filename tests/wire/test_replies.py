import json

import pytest
from adapters.http_models.samples import chunk, responses_reply
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from wire.endpoints import CHAT, MESSAGES, RESPONSES, decode, stream_of

from iris.testing.server.anthropic import render_messages
from iris.testing.server.rendering import render_chat, render_responses
from iris_domain.errors import IrisModelError
from iris_domain.model.reply import FinishReason, ModelReply, ProposedCall, Usage

TEXT = st.text('ab {}":\\\n\r\u2028é北😀', max_size=20)
CALLS = st.builds(
    ProposedCall, id=st.sampled_from(["", "a", "b"]), name=st.just("f"), arguments=TEXT.filter(bool)
)
REPLIES = st.builds(
    ModelReply,
    text=TEXT,
    tool_calls=st.lists(CALLS, max_size=3).map(tuple),
    finish_reason=st.sampled_from(FinishReason),
    usage=st.none() | st.just(Usage(input_tokens=9, output_tokens=2, cached_tokens=4)),
)
FIELDS = """choices delta message content tool_calls function name arguments id index finish_reason usage
    error type response output item status reasoning_details thinking_blocks text code"""
WORDS = """stop message function_call reasoning thinking reasoning.text completed response.completed
    response.output_item.done response.output_text.delta"""
KEYS = st.sampled_from(FIELDS.split())
JUNK = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
PROTOCOLS = st.sampled_from([(CHAT, render_chat), (RESPONSES, render_responses)])


def rendered(render, reply, streamed):
    http = render(reply, {"stream": streamed, "stream_options": {"include_usage": True}}, {})
    return stream_of(e for e in http.events if e != "[DONE]") if streamed else json.dumps(http.body).encode()


@seed(3)
@settings(deadline=None, database=None)
@given(PROTOCOLS, REPLIES, st.booleans(), st.integers(1, 200))
def test_any_reply_comes_back_as_it_was_sent(protocol, reply, streamed, size):
    data, deltas = rendered(protocol[1], reply, streamed), []

    chunks = [data[start : start + size] for start in range(0, len(data), size)]

    assert decode(protocol[0], *chunks, on_delta=deltas.append) == reply
    assert "".join(delta.text for delta in deltas) == reply.text


@seed(6)
@settings(deadline=None, database=None)
@given(REPLIES.filter(lambda reply: reply.usage), st.integers(1, 200), st.floats(0, 1))
def test_a_messages_stream_comes_back_as_it_was_sent_or_is_retryable_if_cut(reply, size, share):
    data = rendered(render_messages, reply, True)
    assert decode(MESSAGES, *(data[start : start + size] for start in range(0, len(data), size))) == reply
    try:
        assert decode(MESSAGES, data[: int(len(data) * share)]) == reply
    except IrisModelError as error:
        assert error.retryable


@seed(7)
@settings(deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["content_block_start", "content_block_delta", "message_delta"]), JUNK),
        max_size=5,
    )
)
def test_junk_in_a_messages_stream_is_a_reply_or_our_own_error(events):
    framed = [{"type": kind, "content_block": junk, "delta": junk, "usage": junk} for kind, junk in events]
    try:
        reply = decode(
            MESSAGES, stream_of([*framed, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}])
        )
    except IrisModelError as error:
        assert "models.example" in str(error)
    else:
        assert reply.finish_reason is FinishReason.STOP


@seed(4)
@settings(deadline=None, database=None)
@given(PROTOCOLS, REPLIES, st.booleans(), st.floats(0, 1))
def test_a_cut_body_is_retryable_or_lacks_only_usage(protocol, reply, streamed, share):
    data = rendered(protocol[1], reply, streamed)
    try:
        decoded = decode(protocol[0], data[: int(len(data) * share)])
    except IrisModelError as error:
        assert error.retryable
    else:
        assert decoded in (reply, reply.model_copy(update={"usage": None}))


@seed(5)
@settings(deadline=None, database=None)
@given(st.dictionaries(KEYS, JUNK, max_size=6))
def test_fields_of_the_wrong_type_give_a_reply_or_a_model_error(junk):
    calls = {"tool_calls": [junk, {"function": junk}], "reasoning_details": [junk], "thinking_blocks": [junk]}
    items = [junk | {"type": kind} for kind in ("message", "function_call", "reasoning")]
    bodies = [
        (CHAT, stream_of([chunk(junk), chunk(calls), junk, chunk({}, "stop")])),
        (RESPONSES, stream_of([junk, *responses_reply(True, items).events])),
        *((endpoint, json.dumps(junk).encode()) for endpoint in (CHAT, RESPONSES)),
    ]
    for endpoint, body in bodies:
        try:
            assert isinstance(decode(endpoint, body), ModelReply)
        except IrisModelError as error:
            assert str(error).startswith(endpoint.address)


def piece(arguments, **fields):
    name = {"name": fields.pop("name")} if "name" in fields else {}
    return {**fields, "function": {**name, "arguments": arguments}}


@pytest.mark.parametrize(
    "fragments",
    [
        pytest.param(
            [
                piece("{", index=0, id="a", name="f"),
                piece("[", index=1, id="b", name="f"),
                piece("}", index=0),
                piece("]", index=1),
            ],
            id="interleaved by index",
        ),
        pytest.param(
            [
                piece("{", index=0, id="a", name="f"),
                piece("[", index=0, id="b", name="f"),
                piece("}", index=0, id="a"),
                piece("]", index=0, id="b"),
            ],
            id="interleaved by id",
        ),
        pytest.param(
            [piece("{", id="a", name="f"), piece("}"), piece("[", id="b", name="f"), piece("]", id="")],
            id="no index",
        ),
        pytest.param(
            [piece("{}", index=0, name="f"), piece("[]", index=0, name="f")], id="one index and no ids"
        ),
        pytest.param(
            [piece("{", index=0, name="f"), piece("}", index=0, name="f"), piece("[]", index=1, name="f")],
            id="a repeated name",
        ),
        pytest.param(
            [piece("{}", index=0, id="a", name="f"), piece("[]", index=1, id="a", name="f")],
            id="a repeated id",
        ),
        pytest.param(
            [
                piece("{", index=0, name="f"),
                piece("}", index=0, id="a"),
                piece([], index=1, id="b", name="f"),
            ],
            id="a late id, and arguments that are not text",
        ),
    ],
)
def test_fragments_make_two_calls(fragments):
    reply = decode(
        CHAT, stream_of([*(chunk({"tool_calls": [f]}) for f in fragments), chunk({}, "tool_calls")])
    )

    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("f", "{}"), ("f", "[]")]


@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource"])
def test_a_finish_reason_that_means_failure(reason):
    with pytest.raises(IrisModelError, match=reason) as caught:
        decode(CHAT, stream_of([chunk({"content": "Half"}, reason)]))

    assert caught.value.retryable


def test_a_later_stop_does_not_hide_the_limit():
    reply = decode(CHAT, stream_of([chunk({"content": "Half"}, "length"), chunk({}, "stop")]))

    assert reply.finish_reason is FinishReason.LENGTH


@pytest.mark.parametrize(("written", "reason"), [(15, "stop"), (16, "length"), (40, "stop")])
def test_a_completed_response_that_used_exactly_its_limit_was_cut(written, reason):
    data = rendered(render_responses, ModelReply(text="Once", usage=Usage(output_tokens=written)), False)

    assert decode(RESPONSES, data, max_tokens=16).finish_reason == reason


def test_a_refusal_is_not_an_answer():
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "I can't."}]}

    chat = decode(CHAT, stream_of([chunk({"refusal": "I can't."}, "stop")]))
    responses = decode(RESPONSES, stream_of(responses_reply(True, [item]).events))

    assert chat == responses == ModelReply(text="I can't.", finish_reason=FinishReason.CONTENT_FILTER)


def test_items_that_the_last_event_leaves_out():
    item = {"type": "function_call", "call_id": "a", "name": "f", "arguments": ""}
    events = [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"output": []}},
    ]

    assert decode(RESPONSES, stream_of(events)).tool_calls == (
        ProposedCall(id="a", name="f", arguments="{}"),
    )


def test_blank_lines_before_a_whole_body():
    assert decode(CHAT, b"\n \n", b"\n", rendered(render_chat, ModelReply(text="Hi."), False)).text == "Hi."


def test_an_event_that_is_nested_too_deeply_to_be_written_again_is_refused():
    def nested(depth):
        delta = '{"extra_content":' + "[" * depth + "]" * depth + ',"other":[' + "{}," * 600 + "{}]}"
        return f'data: {{"choices":[{{"delta":{delta},"finish_reason":"stop"}}]}}\n\n'.encode()

    assert decode(CHAT, nested(400)).provider_state
    with pytest.raises(IrisModelError, match="can't be read"):
        decode(CHAT, nested(600))
