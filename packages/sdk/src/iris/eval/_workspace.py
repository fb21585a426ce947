"""A sample's own copy of an agent's workspace."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from iris._assembly.container import Container, inject
from iris._loading.agent_files import AgentFiles
from iris._loading.paths import AgentPaths, absolute
from iris_disk.private_files import PrivateFiles, is_store_file
from iris_domain.config.access import SessionConfig
from iris_domain.config.agent import AgentConfig
from iris_domain.config.features import MemoryBackend, MemoryConfig
from iris_domain.errors import ConfigProblem, IrisConfigError, IrisInputError
from iris_domain.ports.documents import Documents
from iris_domain.ports.store import Store
from iris_domain.state_files import STATE_FOLDER

FOLDER_PREFIX = "iris-sample-"

_DEFAULT_MEMORY = MemoryConfig()
_LEFT_OUT = (".git", "*.eval", f"{FOLDER_PREFIX}*")


class SourceWorkspace:
    """The workspace that the YAML names. It is only ever read."""

    def __init__(self, config: AgentConfig, path: Path, store: Store, documents: Documents | None) -> None:
        container, config = Container(), _with_private_storage(config)
        inject(container, config=config, paths=AgentPaths.of(config, path), store=store, documents=documents)
        files, boundaries = container.files(), container.boundaries()
        if problems := [*files.problems, *_shared_memory_problems(files)]:
            raise IrisConfigError(*container.cleaner().value(problems))
        self._config, self._root = config, files.paths.workspace
        # Their copies would be hidden from nobody.
        self._hidden = {hidden.resolve() for hidden in (*boundaries.hidden, *boundaries.hidden_folders)}
        self._exemptions, self._own_files = files.exemptions, boundaries.guarded

    def copy_to(self, workspace: Path, files: Mapping[str, bytes], log: Path) -> None:
        workspace.mkdir()
        if self._root.is_dir():
            self._copy(self._root, workspace, workspace, self._leaving_out(log))
        for name, content in files.items():
            _add_file(workspace, name, content)

    def config_in(self, workspace: Path) -> AgentConfig:
        config = self._config
        memory = {"path": _DEFAULT_MEMORY.path, "root": _DEFAULT_MEMORY.root}
        changes: dict[str, Any] = {
            "permissions": config.permissions.model_copy(update={"workspace": str(workspace)}),
            "memory": config.memory.model_copy(update=memory if config.memory.enabled else {}),
        }
        for key, part in (("prompts", config.prompts), ("skills", config.skills)):
            # `../skills` is not beside the copy.
            if part and not (root := absolute(part.root, self._root)).is_relative_to(self._root):
                changes[key] = part.model_copy(update={"root": str(root)})
        return config.model_copy(update=changes)

    def _leaving_out(self, log: Path) -> Callable[[Path], bool]:
        named = self._hidden | {log.resolve(), log.parent.resolve()}
        private = PrivateFiles(self._root, self._exemptions, self._own_files)

        def is_left_out(entry: Path) -> bool:
            is_private = private.is_state(entry) or private.is_secret(entry) or is_store_file(entry)
            return is_private or _is_left_out(entry) or (entry.parent.resolve() / entry.name) in named

        return is_left_out

    def _copy(
        self, folder: Path, destination: Path, workspace: Path, left_out: Callable[[Path], bool]
    ) -> None:
        for entry in folder.iterdir():
            copy = destination / entry.name
            if left_out(entry):
                continue
            # Through a link, the sample's memory and checklists would be written to the user's folder.
            if entry.is_symlink() and entry.name != STATE_FOLDER:
                copy.symlink_to(self._link_target(entry, copy, workspace), entry.is_dir())
            elif entry.is_dir():
                copy.mkdir()
                self._copy(entry, copy, workspace, left_out)
            elif entry.is_file():
                shutil.copy2(entry, copy)

    def _link_target(self, link: Path, copy: Path, workspace: Path) -> Path:
        """What was inside the workspace is now inside the copy, and what was outside stays where it is."""
        target = Path(os.path.realpath(link))
        if not target.is_relative_to(self._root):
            return target
        return Path(os.path.relpath(workspace / target.relative_to(self._root), copy.parent))


def _is_left_out(entry: Path) -> bool:
    return any(map(entry.match, _LEFT_OUT)) or (entry / "pyvenv.cfg").exists()


def _with_private_storage(config: AgentConfig) -> AgentConfig:
    """Or a sample's memory would be kept where the real agent's is."""
    memory = config.memory.model_copy(update={"backend": MemoryBackend.AUTO, "options": {}})
    session = config.session if config.session.is_local else SessionConfig()
    return config.model_copy(update={"memory": memory, "session": session})


def _add_file(workspace: Path, name: str, content: bytes) -> None:
    path = absolute(workspace / name)
    if not path.parent.resolve().is_relative_to(workspace):
        raise IrisInputError(f"The sample's file '{name}' would be outside its workspace.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():
        path.unlink()
    path.write_bytes(content)


def _shared_memory_problems(files: AgentFiles) -> Iterator[ConfigProblem]:
    """A subagent's YAML is read as it is, so its memory can't be moved."""
    for child in files.children.values():
        memory = child.config.memory
        is_local = {
            "session.backend": child.config.session.is_local,
            "memory.backend": memory.backend in (MemoryBackend.AUTO, MemoryBackend.SQLITE),
        }
        for key in (key for key in is_local if memory.enabled and not is_local[key]):
            yield child.config.source.keys.problem(
                key, "would have memory shared by all samples. Leave it to the parent's."
            )
        for key, given in (("memory.path", memory.path), ("memory.root", memory.root)):
            place = absolute(given, child.paths.workspace)
            stays_behind = absolute(given, child.paths.workspace / "moved") == place
            if memory.enabled and (stays_behind or not place.is_relative_to(files.paths.workspace)):
                yield child.config.source.keys.problem(
                    key, "would be shared by all samples. Make it a relative path inside the workspace."
                )
