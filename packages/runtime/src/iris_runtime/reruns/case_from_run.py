"""A finished run as the data of a test case, which needs no database."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from iris_domain.errors import IrisRunStateError
from iris_domain.journal.fold import Conversation
from iris_domain.messages import Message, TextBlock
from iris_domain.ports.store import Store
from iris_domain.reruns import CallFate, CallMade
from iris_domain.runs import StopReason
from iris_domain.values import digest_of
from iris_runtime.agent import Agent
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.reader import with_images
from iris_runtime.reruns.recording import Recording, read_recording, require_finished
from iris_runtime.reruns.rerun import was_forbidden
from iris_runtime.reruns.scratch import ScratchStore
from iris_runtime.reruns.script import Script, ScriptedCall, is_within
from iris_runtime.sessions.exporting import exported_message
from iris_runtime.tools.builtin import BuiltinSource

_SPARE_STEPS = 2
_SUFFIXES = {b"\x89P": "png", b"\xff\xd8": "jpg"}
_MOST_EXACT_CHARS = 80
# A live model never words these the same way twice.
_PROSE = {"subagent": ("prompt",), "ask_question": ("question", "options"), "write_todos": ("todos",)}


class CaseData(NamedTuple):
    declared: dict[str, Any]
    images: dict[str, bytes]
    """By the paths that it names."""


async def case_from_run(agent: Agent, run_id: str) -> CaseData:
    recording = await read_recording(agent, await require_finished(agent.store, run_id))
    started, script = recording.run.started, recording.script
    if started.parent_run_id:
        raise IrisRunStateError(f"Run '{run_id}' is a subagent's. Make a case of '{started.parent_run_id}'.")
    if (ending := recording.outline.stop_reason) is not StopReason.COMPLETED:
        raise IrisRunStateError(f"Run '{run_id}' gave no answer ({ending}), so its case could never pass.")
    then = cast(Store, ScratchStore(agent.store, started.sequence - 1))
    conversation, images = await open_conversation(then, started.session_id), dict[str, bytes]()
    inputs = (started.message, *(message for _, message in script.steering))
    said = [await with_images(agent.store, message) for message in inputs]
    overview = script.overview or conversation.overview
    context = {"memory": overview.text if overview else ""}
    context |= {one.key: one.text for one in (script.context or [()])[0]}
    turn = _stated(
        input="\n\n".join(message.text for message in said),
        images=_keep([image.data for message in said for image in message.images], images),
        context=_stated(**context),
        reminders=dict(script.reminders),
        calls=list(_calls(agent, script, images)),
        answer=script.answer,
        expect=_expectations(agent, recording, has_grants=bool(conversation.grants)),
    )
    declared = _stated(
        owner=started.owner,
        metadata=started.metadata,
        output_schema=started.output_type and started.output_type.json_schema,
        external_tools=[tool.model_dump() for tool in started.external_tools or ()],
        history=await _history(agent.store, conversation),
        turns=[turn],
    )
    return CaseData(declared, images)


def _calls(agent: Agent, script: Script, images: dict[str, bytes]) -> Iterator[dict[str, Any]]:
    step = None
    for call in (call for call in script.calls if isinstance(call.made.arguments, dict)):
        result = None if call.rejection is not None or _runs_anyway(agent, call) else call.result
        stated = _stated(
            tool=call.made.tool,
            arguments=call.made.arguments,
            ignore=_free_arguments(call.made),
            together=call.step == step,
            reject=None if call.rejection is None else call.rejection or "No.",
        )
        if call.edit is not None:
            stated["edit"] = call.edit
        if call.child:
            stated["calls"] = list(_calls(agent, call.child, images))
        if result:
            stated |= _stated(
                result=result.text, is_error=result.is_error, images=_keep(result.images, images)
            )
        yield stated
        step = call.step


def _runs_anyway(agent: Agent, call: ScriptedCall) -> bool:
    sources = (one.toolbox.source_of(call.made.tool) for one in agent.family)
    return any(isinstance(source, BuiltinSource) and source.for_rerun(agent.store) for source in sources)


def _expectations(agent: Agent, recording: Recording, *, has_grants: bool) -> dict[str, Any]:
    calls, run = list(recording.script.all_calls()), recording.run
    wanted = [
        call.made
        for call in calls
        if call.made.fate is CallFate.REJECTED or (call.result and not call.result.is_error)
    ]
    expect = _stated(
        calls=list(map(_pattern, wanted)),
        never=[] if calls else ["*"],
        refused=list(_refusals(agent, [call.made for call in calls])),
    )
    # An `always` answers for later calls, and a case has none.
    has_grants = has_grants or any(getattr(one, "always", False) for one in run.responses.values())
    if calls and not (has_grants or any(_may_ask_in_a_case(agent, call.made) for call in calls)):
        expect["approvals"] = [call.made.tool for call in calls if call.made.asked_approval]
    if isinstance(output := recording.outline.output, dict):
        expect |= _stated(output={key: value for key, value in output.items() if not _is_prose(value, " ")})
    return expect | {"max_steps": run.steps + _SPARE_STEPS}


def _may_ask_in_a_case(agent: Agent, call: CallMade) -> bool:
    """It failed before anyone was asked, perhaps on the state of a file, which a case doesn't look at."""
    return call.fate is CallFate.REFUSED and not (call.asked_approval or was_forbidden(agent, call))


def _refusals(agent: Agent, calls: Sequence[CallMade]) -> Iterator[Any]:
    """Each as the loosest pattern that takes in no call that was allowed."""
    for call in (call for call in calls if was_forbidden(agent, call) and isinstance(call.arguments, dict)):
        allowed = [one.arguments for one in calls if one.tool == call.tool and not was_forbidden(agent, one)]
        if not any(is_within(_exact_arguments(call), other) for other in allowed):
            yield _pattern(call)
        elif not any(is_within(call.arguments, other) for other in allowed):
            yield {"tool": call.tool, "arguments": call.arguments}


def _pattern(call: CallMade) -> Any:
    return {"tool": call.tool, "arguments": exact} if (exact := _exact_arguments(call)) else call.tool


def _exact_arguments(call: CallMade) -> dict[str, Any]:
    given, free = call.arguments if isinstance(call.arguments, dict) else {}, _free_arguments(call)
    return {key: value for key, value in given.items() if key not in free}


def _free_arguments(call: CallMade) -> list[str]:
    given = call.arguments if isinstance(call.arguments, dict) else {}
    return [key for key, value in given.items() if key in _PROSE.get(call.tool, ()) or _is_prose(value, "\n")]


def _is_prose(value: object, sign: str) -> bool:
    if isinstance(value, list | dict):
        return any(_is_prose(item, sign) for item in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and (sign in value or len(value) > _MOST_EXACT_CHARS)


async def _history(store: Store, conversation: Conversation) -> list[dict[str, Any]]:
    """What a request carried of it, and not all that was ever said."""
    shown = (*conversation.pinned, *conversation.window.show(conversation.messages))
    history = [await exported_message(store, _as_shown(message)) for message in shown]
    return [{"role": "user", "content": conversation.summary}, *history] if conversation.summary else history


def _as_shown(message: Message) -> Message:
    content = [
        block if isinstance(block, TextBlock) else TextBlock(text="[An image]") for block in message.content
    ]
    return message.model_copy(update={"content": tuple(content), "whole_result": None})


def _keep(given: Sequence[bytes], images: dict[str, bytes]) -> list[str]:
    names = [f"images/{digest_of(data)[:12]}.{_SUFFIXES.get(data[:2], 'webp')}" for data in given]
    images.update(zip(names, given, strict=True))
    return names


def _stated(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
