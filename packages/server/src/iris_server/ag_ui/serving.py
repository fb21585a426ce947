"""One request. The client sends all its messages each time, and only what is new in them is acted on."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from functools import partial

from ag_ui import core as ui
from ag_ui.encoder import EventEncoder
from fastapi import Response
from pydantic import ValidationError
from sse_starlette import EventSourceResponse

from iris.exceptions import IrisError, IrisInputError
from iris.harness import RunResult
from iris_hosting.dispatch import Dispatch
from iris_hosting.turns import Act, answer, new_request, turn, unfinished_run, why_unfinished
from iris_server.ag_ui.events import Translator
from iris_server.ag_ui.inputs import (
    as_history,
    as_input,
    new_messages,
    run_id_for,
    tools_of,
    without_attachments,
)
from iris_server.ag_ui.interrupts import is_for_the_front_end, outcome_of, responses_in
from iris_server.problems import as_refusal
from iris_server.routes.runs import SEND_SECONDS

_ENCODER = EventEncoder()
_ACTOR = "a person, through AG-UI"


def respond(served: Dispatch, body: bytes) -> Response:
    try:
        given = ui.RunAgentInput.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        message = f"{'.'.join(map(str, problem['loc'])) or 'The body'}: {problem['msg']}"
        event = ui.RunErrorEvent(message=message[:500], code="invalid_request")
        return Response(_ENCODER.encode(event), 422, media_type=_ENCODER.get_content_type())
    return EventSourceResponse(_encoded(served, given), send_timeout=SEND_SECONDS, sep="\n")


async def _encoded(served: Dispatch, given: ui.RunAgentInput) -> AsyncIterator[bytes]:
    yield _ENCODER.encode(ui.RunStartedEvent(thread_id=given.thread_id, run_id=given.run_id)).encode()
    try:
        async with aclosing(_Request(served, given).events()) as events:
            async for event in events:
                yield _ENCODER.encode(event).encode()
    except IrisError as error:
        yield _ENCODER.encode(ui.RunErrorEvent(message=str(error), code=as_refusal(error).code)).encode()


class _Request:
    def __init__(self, served: Dispatch, given: ui.RunAgentInput) -> None:
        self._served, self._given, self._thread = served, given, given.thread_id

    async def events(self) -> AsyncGenerator[ui.BaseEvent, None]:
        """A run that the thread still waits on is dealt with first, and then any new input."""
        served, given, result = self._served, self._given, None
        new = await new_messages(served, given)
        earlier = await unfinished_run(served, self._thread)
        # What the client answers may have been answered elsewhere, and it must then see what came of that.
        if earlier := earlier or (
            None if new and not given.resume else await served.latest_run(self._thread)
        ):
            act = self._going_on(await served.runner.get_result(earlier.run_id), has_new_input=bool(new))
            async with aclosing(self._follow(earlier.run_id, act)) as events:
                async for event in events:
                    yield event
            result = await served.runner.get_result(earlier.run_id)
        if new and (result is None or result.run.phase == "terminal"):
            run_id = run_id_for(self._thread, new[-1])
            async with aclosing(self._follow(run_id, partial(self._start, run_id, new))) as events:
                async for event in events:
                    yield event
            result = await served.runner.get_result(run_id)
        if result is None:
            raise IrisInputError("messages must end with a message of the user's.")
        yield self._last_event(result)

    def _going_on(self, result: RunResult, *, has_new_input: bool) -> Act | None:
        served, run_id, pending = self._served, result.run.run_id, result.pending_interactions
        dropped = {entry.interrupt_id for entry in self._given.resume or () if entry.status == "cancelled"}
        if any(asked.interaction_id in dropped for asked in pending):
            return partial(served.cancel, run_id, None, _ACTOR)
        if responses := responses_in(self._given, pending, _ACTOR):
            return partial(answer, served, run_id, responses)
        if has_new_input and pending and all(is_for_the_front_end(self._given, asked) for asked in pending):
            return partial(served.cancel, run_id, "the user went on without the front end's result", _ACTOR)
        return None

    async def _start(self, run_id: str, new: list[ui.UserMessage]) -> None:
        old = self._given.messages[: self._given.messages.index(new[0])]
        try:
            await self._start_after(old, run_id, new)
        except IrisInputError:
            # A client sends a refused attachment again with every later message, which would end the thread.
            plain = [*map(without_attachments, new[:-1]), new[-1]]
            await self._start_after(list(map(without_attachments, old)), run_id, plain)

    async def _start_after(self, old: list[ui.Message], run_id: str, new: list[ui.UserMessage]) -> None:
        served, given = self._served, self._given
        request = new_request(as_input(new, given), self._thread, run_id, external_tools=tools_of(given))
        history = as_history(old)
        if history and not await served.runner.get_messages(self._thread, limit=1):
            await served.runner.import_messages(self._thread, history)
        await served.start(request)

    async def _follow(self, run_id: str, act: Act | None) -> AsyncGenerator[ui.BaseEvent, None]:
        translator = Translator(run_id, self._given.messages)
        async with aclosing(turn(self._served, run_id, act)) as items:
            async for item in items:
                for event in translator.take(item):
                    yield event
        for event in translator.close():
            yield event

    def _last_event(self, result: RunResult) -> ui.BaseEvent:
        finished = partial(ui.RunFinishedEvent, thread_id=self._thread, run_id=self._given.run_id)
        if result.pending_interactions:
            return finished(outcome=outcome_of(self._given, result.pending_interactions))
        if result.run.stop_reason == "cancelled":
            return finished(outcome=ui.RunFinishedCancelledOutcome())
        if result.run.stop_reason == "completed":
            return finished(result=result.model_dump(mode="json", include={"output"})["output"])
        return ui.RunErrorEvent(
            message=why_unfinished(result), code=result.error.code if result.error else "stopping"
        )
