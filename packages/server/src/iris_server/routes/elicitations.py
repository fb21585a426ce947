"""The questions that MCP servers ask in the middle of a call."""

from fastapi import APIRouter, Response

from iris.harness import ElicitationReply, ElicitationRequested
from iris_hosting.dispatch import Accepted
from iris_server.bodies import FormReply, Id, json_response, on_the_network
from iris_server.callers import Served

router = APIRouter(tags=["runs"])


@router.get("/elicitations", response_model=list[ElicitationRequested])
async def list_elicitations(served: Served) -> Response:
    """Those that are open in this process, oldest first, with subagents' too."""
    return json_response([on_the_network(asked) for asked in await served.runner.list_elicitations()])


@router.post("/elicitations/{elicitation_id}", status_code=202)
async def answer_elicitation(served: Served, elicitation_id: Id, body: FormReply) -> Accepted:
    """An answer that doesn't fit the form is refused, and the question stays open."""
    asked = await served.runner.answer_elicitation(
        elicitation_id, ElicitationReply(**dict(served.signed(body)))
    )
    return Accepted(run_id=asked.run_id, session_id=asked.session_id)
