"""Starting runs, acting on them, and reading them."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from sse_starlette import EventSourceResponse

from iris.harness import Run, RunPhase, RunResult, StepExplanation
from iris_hosting.dispatch import Accepted
from iris_server.bodies import (
    Before,
    Cancellation,
    Explanation,
    Id,
    Limit,
    NewRun,
    Recovery,
    Resumption,
    Retrial,
    json_response,
    on_the_network,
)
from iris_server.callers import Served
from iris_server.following import event_stream

SEND_SECONDS = 60.0
_NO_REASON, _CAUTIOUSLY, _AS_BEFORE = Cancellation(), Recovery(), Retrial()

router = APIRouter(tags=["runs"])


@router.post("/runs", status_code=202)
async def start_run(served: Served, body: NewRun) -> Accepted:
    served.require_allowed(body.limits, model=body.model, memory_namespace=body.memory_namespace)
    return await served.start(body.as_request())


@router.get("/runs")
async def list_runs(
    served: Served,
    session_id: str | None = None,
    phase: RunPhase | None = None,
    since: datetime | None = None,
    before: Before = None,
    limit: Limit = 100,
) -> list[Run]:
    """Newest first."""
    return await served.runner.list_runs(session_id, phase, since, before=before, limit=limit)


@router.get("/runs/{run_id}")
async def get_run(served: Served, run_id: Id) -> RunResult:
    return await served.runner.get_result(run_id)


@router.get(
    "/runs/{run_id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream_events(
    served: Served,
    run_id: Id,
    last_event_id: Annotated[int, Header(ge=0, lt=2**62)] = 0,
    wait: Annotated[bool, Query(description="If false, end after what is stored now.")] = True,
) -> Response:
    """Server-sent events, named by kind. It ends when the run does. Only committed events have an id."""
    has_ended = (await served.runner.get_run(run_id)).phase is RunPhase.TERMINAL
    events = event_stream(served, run_id, last_event_id, waits=wait and not has_ended)
    return EventSourceResponse(events, send_timeout=SEND_SECONDS)


@router.post("/runs/{run_id}/resume", status_code=202)
async def resume_run(served: Served, run_id: Id, body: Resumption) -> Accepted:
    await served.require_own(run_id)
    return await served.resume(run_id, body.interaction_id, body.response)


@router.post("/runs/{run_id}/cancel")
async def cancel_run(served: Served, run_id: Id, body: Cancellation = _NO_REASON) -> RunResult:
    return await served.cancel(run_id, body.reason, body.actor)


@router.post("/runs/{run_id}/recover", status_code=202)
async def recover_run(served: Served, run_id: Id, body: Recovery = _CAUTIOUSLY) -> Accepted:
    await served.require_own(run_id)
    return await served.recover(run_id, body.on_unknown, force=body.force, actor=body.actor)


@router.post("/runs/{run_id}/retry", status_code=202)
async def retry_run(served: Served, run_id: Id, body: Retrial = _AS_BEFORE) -> Accepted:
    """Go on from a run that failed or ran out of budget. The answer names the new run."""
    await served.require_own(run_id)
    served.require_allowed(body.limits, model=body.model)
    return await served.retry(run_id, body.limits, body.model)


@router.get("/runs/{run_id}/explain", response_model=Explanation)
async def explain_run(served: Served, run_id: Id) -> Response:
    explanation = await served.runner.explain(run_id)
    timeline = [{"kind": event.kind} | on_the_network(event) for event in explanation.timeline]
    return json_response(explanation.model_dump(mode="json", exclude={"timeline"}) | {"timeline": timeline})


@router.get("/runs/{run_id}/explain/{step}")
async def explain_step(served: Served, run_id: Id, step: int) -> StepExplanation:
    """That step's request, rebuilt from the store and checked. The first step is 0."""
    return await served.runner.explain(run_id, step)


@router.get("/approvals")
async def list_approvals(served: Served, before: Before = None, limit: Limit = 100) -> list[RunResult]:
    """This agent's runs that wait for an approval, an answer or an output, newest first."""
    waiting: list[Run] = []
    while len(waiting) < limit and (
        page := await served.runner.list_runs(phase=RunPhase.WAITING, before=before, limit=limit)
    ):
        waiting += [run for run in page if run.agent_id == served.agent_id]
        before = page[-1].run_id
    results = [await served.runner.get_result(run.run_id) for run in waiting[:limit]]
    return [result for result in results if result.pending_interaction]


@router.get("/abandoned-runs")
async def list_abandoned_runs(served: Served) -> list[Run]:
    """Those that a crash left behind. Empty where workers recover them."""
    return await served.abandoned()
