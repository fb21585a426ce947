"""Looking back at a run: its configuration, its changes, a rerun, and a test case."""

import asyncio
import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, Response

from iris.exceptions import IrisRunStateError
from iris.harness import RerunReport, RunConfiguration, RunDiff, UndoReport
from iris_server.bodies import Id, Undoing, json_response
from iris_server.callers import Served

_FOR_REAL = Undoing()
_CASE, _YAML, _ZIP = "case.yaml", "application/yaml", "application/zip"

router = APIRouter(tags=["runs"])


@router.get("/runs/{run_id}/configuration", response_model=RunConfiguration)
async def get_configuration(served: Served, run_id: Id, activation_id: str | None = None) -> Response:
    """As it was at that activation, or at the first, and how today's differs."""
    if served.runner.owner:
        # Another agent on this store may be one that users are not shown.
        await served.require_own((await served.runner.get_run(run_id)).parent_run_id or run_id)
    found = await served.runner.get_configuration(run_id, activation_id=activation_id)
    return json_response(found.model_dump(mode="json"))


@router.get("/runs/{run_id}/diff", response_model=RunDiff)
async def diff_run(served: Served, run_id: Id) -> Response:
    """What it changed in the workspace. It needs `session.rewind`."""
    await _require_rewind(served, run_id)
    return json_response((await served.runner.diff(run_id)).model_dump(mode="json"))


@router.post("/runs/{run_id}/undo", response_model=UndoReport)
async def undo_run(served: Served, run_id: Id, body: Undoing = _FOR_REAL) -> Response:
    await _require_rewind(served, run_id)
    return json_response((await served.runner.undo(run_id, dry_run=body.dry_run)).model_dump(mode="json"))


@router.post("/runs/{run_id}/redo", response_model=UndoReport)
async def redo_run(served: Served, run_id: Id, body: Undoing = _FOR_REAL) -> Response:
    await _require_rewind(served, run_id)
    return json_response((await served.runner.redo(run_id, dry_run=body.dry_run)).model_dump(mode="json"))


@router.post("/runs/{run_id}/rerun")
async def rerun_run(served: Served, run_id: Id) -> RerunReport:
    """With today's configuration and a live model. No tool runs, and nothing is stored."""
    await served.require_own(run_id)
    served.require_running()
    # What it spends is in no journal, so a host could neither see nor bound an owner's.
    runner = served.require_host("rerun a run")
    most = runner.describe_configuration().agent_config.limits.max_cost_usd
    return await runner.rerun(run_id, max_cost_usd=most)


@router.get(
    "/runs/{run_id}/case", response_class=Response, responses={200: {"content": {_YAML: {}, _ZIP: {}}}}
)
async def download_case(served: Served, run_id: Id) -> Response:
    """The run as a test case. One that has images comes as a ZIP file."""
    from iris.testing import save_case

    await served.require_own(run_id)
    with TemporaryDirectory() as folder:
        await save_case(served.runner, run_id, Path(folder, _CASE))
        data, media_type = await asyncio.to_thread(_packed, Path(folder))
    return Response(data, media_type=media_type, headers={"Content-Disposition": "attachment"})


async def _require_rewind(served: Served, run_id: str) -> None:
    await served.require_own(run_id)
    # The SDK's own error would be a 503, which a client takes to be passing.
    if not served.runner.describe_configuration().agent_config.session.rewind:
        raise IrisRunStateError("This agent doesn't record what its runs change. Set session.rewind: true.")


def _packed(folder: Path) -> tuple[bytes, str]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    if len(files) == 1:
        return files[0].read_bytes(), _YAML
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in files:
            archive.write(path, path.relative_to(folder))
    return packed.getvalue(), _ZIP
