"""Files in and out."""

from base64 import b64encode
from typing import Annotated

import fastapi
from fastapi import APIRouter, Query, Request, Response

from iris.exceptions import IrisInputError, IrisRunStateError
from iris.harness import Artifact
from iris_server.bodies import ImageInput, Transcription, Upload, json_response
from iris_server.callers import Served

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_TAKES_A_FILE = {"requestBody": {"content": _BYTES}}

router = APIRouter(tags=["files"])


@router.post("/uploads", status_code=201, openapi_extra=_TAKES_A_FILE)
async def upload(
    served: Served,
    request: Request,
    name: Annotated[str, Query(min_length=1)],
    session_id: Annotated[str | None, Query(min_length=1)] = None,
) -> Upload:
    """Keep the body as a new file for the agent's tools, until that conversation is deleted."""
    data = await _file_in(request)
    return Upload(path=await served.runner.save_upload(name, data, session_id=session_id), size=len(data))


@router.post("/images", response_model=ImageInput, openapi_extra=_TAKES_A_FILE)
async def prepare_image(served: Served, request: Request) -> Response:
    """Check the body as an image, and give it back scaled down, as a block for `input`. Nothing is kept."""
    image = await served.runner.prepare_image(await _file_in(request))
    return json_response({"type": "image", "data": b64encode(image.data).decode()})


@router.post("/transcriptions", openapi_extra=_TAKES_A_FILE)
async def transcribe(served: Served, request: Request) -> Transcription:
    """The speech in the body, which is an audio file. Nothing is kept."""
    if (asr := served.asr) is None:
        raise IrisRunStateError("This agent takes no speech. Set speech.enabled: true.")
    return Transcription(text=await asr.transcribe(await _file_in(request)))


@router.get("/blobs/{digest}", response_class=Response, responses={200: {"content": _BYTES}})
async def download(
    served: Served, digest: Annotated[str, fastapi.Path(pattern="^[0-9a-f]{64}$")]
) -> Response:
    """An artifact, an image or a whole result, by its `digest`."""
    data = await served.runner.read_artifact(Artifact(name="", digest=digest, size=0))
    return Response(
        data, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"}
    )


async def _file_in(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/form-data"):
        raise IrisInputError("Send the file itself as the body, and not a form.")
    return await request.body()
