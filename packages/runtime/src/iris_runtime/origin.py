"""Where a project's folder was at first. An agent is known by that path, so the folder can be moved."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from iris_domain.config.access import SessionBackend
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError, IrisConflictError
from iris_domain.ports.documents import Documents
from iris_domain.ports.store import StorageInfo
from iris_domain.state_files import PLACES_FILE, STATE_FOLDER


@dataclass(frozen=True)
class Origin:
    documents: Documents
    workspace: Path
    store: StorageInfo

    @cached_property
    def places(self) -> list[str]:
        """Each path that the workspace has had, ending with this one."""
        here, noted = str(self.workspace), self._noted()
        try:
            places = TypeAdapter(list[str]).validate_python(json.loads(noted.require_text())) if noted else []
        except ValueError:
            problem = "must be a JSON list of paths. Mend it, or remove it."
            raise IrisConfigError.at(_file(self.workspace), problem) from None
        if places[-1:] == [here]:
            return places
        return [*places, here] if places and not self._shares_its_store_with(Path(places[-1])) else [here]

    def note(self) -> None:
        """A folder that can't be written still works, as long as it stays where it is."""
        noted, text = self._noted(), f"{json.dumps(self.places, indent=2)}\n"
        if self.store.backend != SessionBackend.NONE and not (noted and noted.text == text):
            with suppress(IrisConfigError, IrisConflictError):
                self.documents.replace(_file(self.workspace), text, expected=noted)

    def _shares_its_store_with(self, original: Path) -> bool:
        """Such a copy is another project."""
        if not self.documents.exists(_file(original)):
            return False
        if self.store.is_shared or not (path := self.store.path):
            return True
        # A store that was copied along has its own original, at the same place beside that folder.
        ours, theirs = (self.workspace, *self.workspace.parents), (original, *original.parents)
        for folder, counterpart in zip(ours, theirs, strict=False):
            if Path(path).is_relative_to(folder):
                return folder == counterpart or not self.documents.exists(
                    counterpart / Path(path).relative_to(folder)
                )
        return True

    def _noted(self) -> SourceDocument | None:
        path = _file(self.workspace)
        return self.documents.read(path, kind="state") if self.documents.exists(path) else None


def _file(workspace: Path) -> Path:
    return workspace / STATE_FOLDER / PLACES_FILE
