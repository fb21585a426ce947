import hashlib

from hypothesis import example, given
from hypothesis import strategies as st

from iris.message import AssistantMessage, TextBlock, ToolCall
from iris_domain.model.request import message_digest, request_digest
from iris_domain.values import canonical_bytes, digest_of


@given(st.text())
@example("".join(map(chr, range(0x100))) + "\u2028\ufeff你好😀")
@example("\ud800")
def test_a_message_is_hashed_in_its_canonical_form(text):
    call = ToolCall(call_id="c", wire_id="w", name="n", arguments=text)
    message = AssistantMessage(content=(TextBlock(text=text),), tool_calls=(call,))
    expected = digest_of(b"head" + hashlib.sha256(canonical_bytes(message)).digest())
    assert request_digest("head", [message_digest(message)]) == expected
