"""The agent itself, and the server's health."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from iris.exceptions import IrisConfigError
from iris.harness import EffectiveConfiguration
from iris_server.bodies import Abilities, json_response
from iris_server.callers import Served
from iris_server.problems import Refusal

router = APIRouter(tags=["agent"])


@router.get("/describe", response_model=EffectiveConfiguration)
async def describe(served: Served) -> Response:
    """The effective configuration, with each value's origin. It holds no credential."""
    return json_response(served.runner.describe_configuration().model_dump(mode="json"))


@router.get("/abilities")
async def abilities(served: Served, request: Request) -> Abilities:
    """What this server offers to this caller."""
    # If its extra is missing, a transcription says so.
    hears = True
    with suppress(IrisConfigError):
        hears = served.asr is not None
    return Abilities(
        max_body_bytes=request.app.state.max_body_bytes,
        speech=hears,
        rewind=served.runner.describe_configuration().agent_config.session.rewind,
        reruns=served.runner.owner is None,
    )


async def health(served: Served) -> dict[str, str]:
    """200 while the store works and work is taken. It needs no token."""
    served.require_running()
    if problem := await served.health.problem():
        raise Refusal(503, "unavailable", problem)
    return {"status": "ok"}
