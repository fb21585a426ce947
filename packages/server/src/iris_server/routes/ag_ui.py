"""The AG-UI route."""

from fastapi import APIRouter, Request, Response

from iris_server.callers import Served

router = APIRouter()


@router.post("/ag-ui", include_in_schema=False)
async def ag_ui(served: Served, request: Request) -> Response:
    from iris_server.ag_ui.serving import respond

    return respond(served, await request.body())
