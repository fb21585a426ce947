"""Checking the store, copying it and erasing from it."""

import os
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from iris.harness._calls.base import Assembled
from iris_domain.runs import (
    Deletion,
    SessionDeletion,
)
from iris_runtime.arguments import check_id
from iris_runtime.journal.write_check import check_writable

if TYPE_CHECKING:
    pass


class StorageCalls(Assembled):
    async def check_store(self) -> None:
        """Write 1 MiB to the store, and remove it. Raises `IrisStoreError` if that can't be written."""
        await check_writable(self._agent.store)

    async def back_up(self, target: str | os.PathLike[str]) -> list[Path]:
        """Copy the SQLite store and memory into a new folder, while runs go on. Returns the files."""
        from iris.harness._backups import back_up

        return await back_up(self._agent, target)

    async def delete_session(self, session_id: str) -> SessionDeletion:
        """Erase a conversation for good, and say what was made from it and remains."""
        from iris_runtime.erasing.conversations import delete_session

        return await delete_session(self._agent, check_id("session_id", session_id))

    async def delete_owner(self, owner: str) -> Deletion:
        """Erase all of one person's conversations, uploads and memory."""
        from iris_runtime.erasing.owners import delete_owner

        return await delete_owner(self._agent, check_id("owner", owner))

    async def prune(self, before: datetime, *, dry_run: bool = False) -> Deletion:
        """Erase this agent's conversations that have been idle since then. None with an unfinished run."""
        from iris_runtime.erasing.pruning import prune

        return await prune(self._agent, before, dry_run=dry_run)
