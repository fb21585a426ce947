"""One conversation in an editor."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from functools import partial

import acp
from acp import schema

from iris import harness
from iris.exceptions import IrisConflictError, IrisError, IrisInputError, IrisNotFoundError
from iris.harness import Answer, Approve, PendingInteraction, Reject, Response, RunResult
from iris.message import ImageBlock, TextBlock
from iris_acp import calls
from iris_acp.transcript import Transcript
from iris_hosting.dispatch import Dispatch
from iris_hosting.turns import (
    Act,
    WhereToAnswer,
    answer,
    last_sequence,
    new_id,
    new_request,
    turn,
    unfinished_run,
    while_open,
    why_unfinished,
)

_STOP_REASONS = {
    "completed": "end_turn",
    "cancelled": "cancelled",
    "budget_exhausted": "max_turn_requests",
    "output_truncated": "max_tokens",
    "content_filtered": "refusal",
}
_ONCE = schema.PermissionOption(option_id="approve", name="Approve", kind="allow_once")
_ALWAYS = schema.PermissionOption(
    option_id="always", name="Always, in this conversation", kind="allow_always"
)
_REJECT = schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once")


class Session:
    def __init__(
        self, client: acp.Client, served: Dispatch, session_id: str, where: WhereToAnswer, actor: str
    ) -> None:
        self._client, self._served, self.session_id = client, served, session_id
        self.transcript, self._actor = Transcript(client, served, session_id, where), actor
        self._prompting: asyncio.Task[RunResult] | None = None
        self._acting: asyncio.Future[object] | None = None
        self._run_id, self._seen = "", 0

    @property
    def is_busy(self) -> bool:
        return self._prompting is not None

    async def prompt(self, blocks: Sequence[TextBlock | ImageBlock]) -> schema.PromptResponse:
        if self._prompting:
            raise IrisConflictError("This conversation is still at work on the last prompt.")
        self._prompting = task = asyncio.create_task(self._take(blocks))
        try:
            await asyncio.wait([task])
            if task.cancelled():
                await self._end_the_run()
                return schema.PromptResponse(stop_reason="cancelled")
            result = task.result()
        finally:
            task.cancel()
            self._prompting = None
        if result.pending_interaction:
            await self.transcript.say_what_waits(result)
            return schema.PromptResponse(stop_reason="end_turn")
        ending = result.error.code if result.error else result.run.stop_reason
        if ending not in _STOP_REASONS:
            raise IrisError(why_unfinished(result))
        return schema.PromptResponse.model_validate({"stopReason": _STOP_REASONS[ending or ""]})

    async def cancel(self) -> None:
        if self._prompting:
            self._prompting.cancel()

    async def _end_the_run(self) -> None:
        """Unlike a lost connection, this also ends a run that waits."""
        if self._acting:
            await asyncio.wait([self._acting])
        with suppress(IrisNotFoundError):
            if self._run_id:
                await self._served.cancel(self._run_id, None, self._actor)
                await self._follow(None)

    async def _take(self, blocks: Sequence[TextBlock | ImageBlock]) -> RunResult:
        """A run that the conversation still waits on is dealt with first. The prompt may be its answer."""
        served, self._run_id = self._served, ""
        if run := await unfinished_run(served, self.session_id):
            self._run_id, self._seen = run.run_id, await last_sequence(served, run.run_id)
            asked = (await served.runner.get_result(run.run_id)).pending_interaction
            if asked and asked.kind == "question":
                if any(isinstance(one, ImageBlock) for one in blocks):
                    raise IrisInputError("This message answers a question, so it can't have an image.")
                said = Answer(
                    "\n".join(one.text for one in blocks if isinstance(one, TextBlock)), actor=self._actor
                )
                return await self._with_approvals(
                    partial(answer, served, run.run_id, {asked.interaction_id: said})
                )
            if (result := await self._with_approvals(None)).run.stop_reason in (None, "cancelled"):
                await self.transcript.say(
                    "\n\nYour last message was not taken, since the one before it is not done.\n\n"
                )
                return result
        self._run_id, self._seen = new_id("run"), 0
        return await self._with_approvals(
            partial(served.start, new_request(blocks, self.session_id, self._run_id))
        )

    async def _with_approvals(self, act: Act | None) -> RunResult:
        served, run_id = self._served, self._run_id
        while (
            asked := (result := await self._follow(act)).pending_interaction
        ) and asked.kind == "permission":
            response = await while_open(served, run_id, asked.interaction_id, self._ask(asked))
            act = partial(answer, served, run_id, {asked.interaction_id: response}) if response else None
        return result

    async def _ask(self, asked: PendingInteraction) -> Response | None:
        options = [_ONCE, _ALWAYS, _REJECT] if asked.can_be_granted else [_ONCE, _REJECT]
        outcome = (
            await self._client.request_permission(
                self.session_id, calls.to_approve(asked, self.transcript.workspace), options
            )
        ).outcome
        if not isinstance(outcome, schema.AllowedOutcome):
            await self._served.cancel(self._run_id, None, self._actor)
            return None
        if not any(one.option_id == outcome.option_id and one is not _REJECT for one in options):
            return Reject(actor=self._actor)
        return Approve(always=outcome.option_id == _ALWAYS.option_id, actor=self._actor)

    async def _follow(self, act: Act | None) -> RunResult:
        def begin() -> asyncio.Future[object]:
            assert act is not None
            self._acting = asyncio.ensure_future(act())
            return self._acting

        async with aclosing(
            turn(self._served, self._run_id, act and begin, self._seen, cancels=False)
        ) as items:
            async for item in items:
                await self.transcript.show(item)
                self._seen = item.sequence if isinstance(item, harness.Event) else self._seen
        return await self._served.runner.get_result(self._run_id)
