"""Files for a run's input, and the changes that runs made to the workspace."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from iris._assembly.adapters import find_files, read_file
from iris.harness._calls.base import Assembled
from iris_domain.errors import IrisInputError, IrisNotFoundError
from iris_domain.messages import ImageBlock
from iris_runtime.arguments import check_count, check_request

if TYPE_CHECKING:
    from iris_domain.rewind import RunDiff, UndoReport
    from iris_runtime.features.rewind import Rewind

T = TypeVar("T")


class FileCalls(Assembled):
    async def save_upload(
        self, name: str, data: bytes, *, session_id: str | None = None, owner: str | None = None
    ) -> str:
        """Keep a file for the agent's tools, until that conversation is deleted. Returns its path."""
        check_request("", session_id=session_id, owner=owner)
        uploads = self._agent.uploads(self._agent.workspace)
        return await asyncio.to_thread(uploads.save, name, data, owner, session_id)

    async def prepare_image(self, data: bytes) -> ImageBlock:
        """Checked and scaled as a run's input would be, so that a bad one can be refused sooner."""
        return await asyncio.to_thread(self._agent.prepare_image, data)

    async def find_files(self, text: str = "", *, limit: int = 20) -> list[str]:
        """The workspace's paths that hold this text, best first, without those that git ignores."""
        check_count("limit", limit, 1)
        return await self._in_the_workspace(find_files, text, limit)

    async def read_file(self, path: str) -> str:
        """A text file of the workspace, masked, to put in an input. A secret file is refused."""
        return await self._in_the_workspace(read_file, path)

    async def _in_the_workspace(self, work: Callable[..., T], text: str, *more: object) -> T:
        if not isinstance(text, str):
            raise IrisInputError(f"A path must be text, and not {type(text).__name__}.")
        bounds = (self._container.files(), self._container.boundaries(), self._agent.cleaner)
        return await asyncio.to_thread(work, *bounds, text, *more)

    async def diff(self, run_id: str, *, patches: bool = True, owner: str | None = None) -> "RunDiff":
        """What a run changed in the workspace, with its subagents. It needs `session.rewind`.

        With an `owner`, here and in `undo` and `redo`, what may be another run's change is withheld.
        """
        rewind = await self._rewind(run_id, owner)
        return await rewind.diff(run_id, patches=patches, only_sure=owner is not None)

    async def undo(
        self, run_id: str, *, dry_run: bool = False, force: bool = False, owner: str | None = None
    ) -> "UndoReport":
        """Take back what a run changed, and tell the model. It is safe to repeat. Needs no key.

        `force` also takes back what may be someone else's change, and what a redo could not bring back.
        A file that has changed since is always left alone.
        """
        return await self._undo(run_id, owner, undoes=True, dry_run=dry_run, force=force)

    async def redo(self, run_id: str, *, dry_run: bool = False, owner: str | None = None) -> "UndoReport":
        """Take back the undo of a run."""
        return await self._undo(run_id, owner, undoes=False, dry_run=dry_run, force=False)

    async def _undo(self, run_id: str, owner: str | None, **how: bool) -> "UndoReport":
        rewind, listeners = await self._rewind(run_id, owner), self.service.listeners
        report = await rewind.undo(run_id, listeners.publish, only_sure=owner is not None, **how)
        await listeners.settle()
        return report

    async def _rewind(self, run_id: str, owner: str | None) -> "Rewind":
        from iris_runtime.features.rewind import Rewind

        rewind = self._agent.feature(Rewind)
        if owner not in (None, (await self._find(run_id)).owner):
            raise IrisNotFoundError(f"There is no run '{run_id}'.")
        await self.service.require_no_parent(run_id)
        return rewind
