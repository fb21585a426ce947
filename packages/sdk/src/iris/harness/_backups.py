"""A copy of an agent's stores, made while they are in use."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from iris._loading.paths import absolute
from iris_domain.errors import IrisConfigError, IrisInputError
from iris_runtime.agent import Agent


async def back_up(agent: Agent, target: str | os.PathLike[str]) -> list[Path]:
    folder, stores = absolute(target), _stores(agent)
    if os.path.lexists(folder):
        raise IrisInputError(f"{folder} exists. Name a new folder for each backup.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # So that a backup which was cut short can't be taken for a whole one.
        unfinished = Path(tempfile.mkdtemp(".unfinished", f"{folder.name}.", folder.parent))
        try:
            if not (
                made := [name for name, store in stores.items() if await store.back_up(unfinished / name)]
            ):
                raise IrisInputError("Nothing is stored yet, so there is nothing to back up.")
            unfinished.rename(folder)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
    except OSError as error:
        raise IrisInputError(f"{folder} can't be written: {error.strerror}.") from None
    return [folder / name for name in made]


def _stores(agent: Agent) -> dict[str, Any]:
    """Conversations first. A change of memory can be made again, so its copy may be the newer."""
    stores: dict[str, Any] = {} if agent.store.info.backend == "none" else {"session.db": agent.store}
    for number, member in enumerate(agent.family):
        memory = member.memory_store() if member.config.memory.enabled else None
        if memory and all(memory.info.source_id != other.info.source_id for other in stores.values()):
            stores[f"memory-{number}.db" if number else "memory.db"] = memory
    for store in (store for store in stores.values() if not hasattr(store, "back_up")):
        raise IrisConfigError(
            f"A {store.info.backend} store is backed up with its own tools, such as pg_dump. "
            "Or move its data to a file with iris copy."
        )
    return stores
