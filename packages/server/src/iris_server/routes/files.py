"""Files in and out."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Query, Request, Response

from iris.exceptions import IrisInputError
from iris.harness import Artifact
from iris_server.bodies import Upload
from iris_server.callers import Served

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

router = APIRouter(tags=["files"])


@router.post("/uploads", status_code=201, openapi_extra={"requestBody": {"content": _BYTES}})
async def upload(served: Served, request: Request, name: Annotated[str, Query(min_length=1)]) -> Upload:
    """Keep the body as a new file in the workspace, for the agent's tools to read."""
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise IrisInputError("Send the file itself as the body, and not a form.")
    data = await request.body()
    return Upload(path=await served.runner.save_upload(name, data), size=len(data))


@router.get("/blobs/{digest}", response_class=Response, responses={200: {"content": _BYTES}})
async def download(
    served: Served, digest: Annotated[str, fastapi.Path(pattern="^[0-9a-f]{64}$")]
) -> Response:
    """An artifact, an image or a whole result, by its `digest`."""
    data = await served.runner.read_artifact(Artifact(name="", digest=digest, size=0))
    return Response(
        data, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"}
    )
