"""One call of `ask`. Only a form's reply answers a waiting run, and never an argument of the tool."""

from contextlib import aclosing
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext

from iris.exceptions import IrisInputError, IrisNotFoundError
from iris.harness import (
    Event,
    ModelReplied,
    Response,
    RunQueued,
    RunResult,
    RunStarted,
    ToolClaimed,
)
from iris_hosting.dispatch import Dispatch
from iris_hosting.turns import (
    Act,
    WhereToAnswer,
    answer,
    is_open,
    new_id,
    new_request,
    turn,
    unfinished_run,
    while_open,
)
from iris_mcp_server.forms import form_for, response_to
from iris_mcp_server.tool import Arguments, result_of

# From this version on, a call returns its questions and is sent again with the replies.
_FIRST_WITHOUT_REQUESTS = "2026-07-28"
_OWN, _EARLIER = "own:", "earlier:"


class Asking:
    def __init__(
        self, served: Dispatch, context: ServerRequestContext[Any], given: Arguments, where: WhereToAnswer
    ) -> None:
        self._served, self._context, self._given, self._where = served, context, given, where
        client = context.session.client_params
        self._actor = f"a person, through {client.client_info.name[:100] if client else 'an MCP client'}"
        self._progress, self._seen = 0, dict[str, int]()

    async def run(
        self, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        """A run that the conversation still waits on is dealt with first, and then the prompt."""
        # The state only names a run, so it needs no seal, and still holds after a restart.
        state = call.request_state or await self._earlier_run()
        replies, session_id = call.input_responses or {}, self._given.session_id
        while True:
            is_own = not state or state.startswith(_OWN)
            if state:
                result = await self._go_on(state.partition(":")[2], replies)
            else:
                request = new_request(self._given.prompt, session_id, run_id := new_id("run"))
                result = await self._follow(run_id, partial(self._served.start, request))
            if result.pending_interaction and self._can_ask:
                if self._context.protocol_version < _FIRST_WITHOUT_REQUESTS:
                    result = await self._ask_now(result)
                elif replies.keys().isdisjoint(asked.interaction_id for asked in result.pending_interactions):
                    return self._input_required(result, _OWN if is_own else _EARLIER)
            if is_own or result.run.phase != "terminal":
                return result_of(result, self._where, is_prompt_left=not is_own)
            state = None

    async def _earlier_run(self) -> str | None:
        served, session_id, prompt = self._served, self._given.session_id, self._given.prompt
        if not prompt.strip():
            if session_id is None:
                raise IrisInputError("The prompt is empty.")
            if (
                latest := await unfinished_run(served, session_id) or await served.latest_run(session_id)
            ) is None:
                raise IrisNotFoundError(f"There is no conversation '{session_id}'.")
            return _OWN + latest.run_id
        if session_id is None or (run := await unfinished_run(served, session_id)) is None:
            return None
        [first] = await served.runner.list_events(run.run_id, limit=1)
        is_repeat = isinstance(first, RunStarted | RunQueued) and first.message.text == prompt
        return (_OWN if is_repeat else _EARLIER) + run.run_id

    async def _go_on(self, run_id: str, replies: dict[str, Any]) -> RunResult:
        pending = (await self._served.runner.get_result(run_id)).pending_interactions
        given = (
            (asked, response_to(asked, replies.get(asked.interaction_id), self._actor)) for asked in pending
        )
        return await self._answer(run_id, {asked.interaction_id: said for asked, said in given if said})

    async def _ask_now(self, result: RunResult) -> RunResult:
        served, run_id, session = self._served, result.run.run_id, self._context.session
        while asked := result.pending_interaction:
            form = form_for(served.agent_id, asked)
            asking = session.elicit_form(form.message, form.requested_schema, self._context.request_id)
            try:
                reply = await while_open(served, run_id, asked.interaction_id, asking)
            except MCPError:
                reply = None
            response = response_to(asked, reply, self._actor)
            if response is None and await is_open(served, run_id, asked.interaction_id):
                break
            result = await self._answer(run_id, {asked.interaction_id: response} if response else {})
        return result

    def _input_required(self, result: RunResult, whose: str) -> types.InputRequiredResult:
        forms = {
            asked.interaction_id: types.ElicitRequest(params=form_for(self._served.agent_id, asked))
            for asked in result.pending_interactions[:1]
        }
        return types.InputRequiredResult(input_requests={**forms}, request_state=whose + result.run.run_id)

    async def _answer(self, run_id: str, responses: dict[str, Response]) -> RunResult:
        return await self._follow(
            run_id, partial(answer, self._served, run_id, responses) if responses else None
        )

    async def _follow(self, run_id: str, act: Act | None) -> RunResult:
        async with aclosing(turn(self._served, run_id, act, self._seen.get(run_id, 0))) as items:
            async for item in items:
                if isinstance(item, Event):
                    self._seen[run_id] = item.sequence
                if isinstance(item, ModelReplied | ToolClaimed):
                    self._progress += 1
                    said = (
                        f"Calling {item.tool_name}"
                        if isinstance(item, ToolClaimed)
                        else f"Step {item.step + 1}"
                    )
                    await self._context.session.report_progress(self._progress, message=said)
        return await self._served.runner.get_result(run_id)

    @property
    def _can_ask(self) -> bool:
        capabilities = self._context.session.client_capabilities
        offered = capabilities.elicitation if capabilities else None
        return offered is not None and (offered.form is not None or offered.url is None)
