"""The checks that real providers make on a conversation."""

from collections.abc import Iterable, Iterator

from iris.testing.server.content import chat_content_problem, responses_content_problem
from iris_wire.fields import JsonObject, as_object, as_objects, as_text, is_object_text


class InvalidHistoryError(ValueError):
    """A provider would answer HTTP 400."""


def check_chat_history(body: JsonObject) -> None:
    messages = as_objects(body.get("messages"))
    _refuse_first(map(chat_content_problem, messages))
    check_items(list(_as_items(messages)))


def check_responses_history(body: JsonObject) -> None:
    if not as_text(body.get("input")):
        items = as_objects(body.get("input"))
        _refuse_first(map(responses_content_problem, items))
        check_items(items)


def _refuse_first(problems: Iterable[str | None]) -> None:
    if problem := next(filter(None, problems), None):
        raise InvalidHistoryError(problem)


def _as_items(messages: list[JsonObject]) -> Iterator[JsonObject]:
    """Chat messages as Responses items, so that one set of rules serves both."""
    for message in messages:
        calls = as_objects(message.get("tool_calls"))
        if message.get("role") == "tool":
            yield {"type": "function_call_output", "call_id": message.get("tool_call_id")}
        else:
            yield {"role": message.get("role"), "content": message.get("content") or calls}
        for call in calls:
            yield as_object(call.get("function")) | {"type": "function_call", "call_id": call.get("id")}


def check_items(items: list[JsonObject]) -> None:
    if not items:
        raise InvalidHistoryError("The conversation is empty.")
    used: set[str] = set()
    unanswered: set[str] = set()
    for item in items:
        call_id = as_text(item.get("call_id"))
        if item.get("type") == "function_call":
            if not call_id or call_id in used:
                raise InvalidHistoryError(f"The call id '{call_id}' is empty or used twice.")
            if not is_object_text(as_text(item.get("arguments"))):
                raise InvalidHistoryError(f"The arguments of the call {call_id} are not a JSON object.")
            used.add(call_id)
            unanswered.add(call_id)
        elif item.get("type") == "function_call_output":
            if call_id not in unanswered:
                raise InvalidHistoryError(f"The result for '{call_id}' follows no open call.")
            unanswered.remove(call_id)
        elif item.get("role") == "assistant" and not item.get("content"):
            raise InvalidHistoryError("An assistant message has neither content nor calls.")
        # In Responses, one reply's text and reasoning may stand between its calls.
        elif unanswered and not (item.get("type") and item.get("role") in ("assistant", None)):
            break
    if unanswered:
        raise InvalidHistoryError(f"The call {min(unanswered)} has no result.")
