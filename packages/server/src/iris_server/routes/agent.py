"""The agent itself, and the server's health."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Body, Response

from iris.harness import EffectiveConfiguration
from iris_server.bodies import json_response
from iris_server.callers import Served
from iris_server.markdown import MAX_CHARS, as_tree
from iris_server.problems import Refusal

router = APIRouter(tags=["agent"])


@router.get("/describe", response_model=EffectiveConfiguration)
async def describe(served: Served) -> Response:
    """The effective configuration, with each value's origin. It holds no credential."""
    return json_response(served.runner.describe_configuration().model_dump(mode="json"))


@router.post("/page/markdown", include_in_schema=False)
async def parse_markdown(text: Annotated[str, Body(embed=True, max_length=MAX_CHARS)]) -> Response:
    return json_response(await asyncio.to_thread(as_tree, text))


async def health(served: Served) -> dict[str, str]:
    """200 while the store works and work is taken. It needs no token."""
    served.require_running()
    if problem := await served.health.problem():
        raise Refusal(503, "unavailable", problem)
    return {"status": "ok"}
