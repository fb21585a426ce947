"""What no tool may read, and what none may change unasked."""

import inspect
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from iris._loading.agent_files import AgentFiles
from iris._loading.paths import absolute
from iris._loading.python_objects import module_places
from iris._process.settings import Settings
from iris_domain.config.access import SessionBackend
from iris_domain.config.agent import source_of
from iris_domain.hooks import Hook
from iris_domain.ports.store import Store
from iris_domain.simple_commands import simple_words
from iris_domain.state_files import SQLITE_SUFFIXES

_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".rb", ".pl")


class Boundaries(NamedTuple):
    hidden: tuple[Path, ...]
    hidden_folders: tuple[Path, ...]
    guarded: tuple[Path, ...]


def boundaries(
    files: AgentFiles, settings: Settings, store: Store, *injected: Iterable[object]
) -> Boundaries:
    """The same for a parent and its children, so that neither can rewrite the other."""
    hidden = (path for member in files.family for path in _hidden(member, settings, store))
    guarded = [path for member in files.family for path in _guarded(member)]
    guarded += _modules_of(chain(*injected))
    # Its copy holds every namespace.
    folders = (
        absolute(m.config.memory.root, m.paths.workspace) for m in files.family if m.config.memory.enabled
    )
    return Boundaries(
        tuple(dict.fromkeys(hidden)), tuple(dict.fromkeys(folders)), tuple(dict.fromkeys(guarded))
    )


def _hidden(files: AgentFiles, settings: Settings, store: Store) -> Iterator[Path]:
    config, paths = files.config, files.paths
    yield from files.mcp.env_files if files.mcp else ()
    # The declared store too: it holds conversations even while another is injected.
    memory = str(absolute(config.memory.path, paths.workspace)) if config.memory.enabled else None
    in_use = None if store.info.backend == SessionBackend.POSTGRES else store.info.path
    for database in filter(None, (in_use, config.session.path, memory)):
        yield from (Path(f"{absolute(database, paths.base).resolve()}{suffix}") for suffix in SQLITE_SUFFIXES)
    if settings.dotenv_path:
        yield settings.dotenv_path


def _guarded(files: AgentFiles) -> Iterator[Path]:
    config, paths = files.config, files.paths
    yield from filter(None, (source_of(config).path, paths.config_path))
    yield from (Path(document.original_path) for document in files.captures.used)
    yield absolute(config.prompts.root, paths.workspace)
    if config.skills and config.skills.enabled:
        yield absolute(config.skills.root, paths.workspace)
        # One may be a link to elsewhere.
        yield from (Path(skill.path).parent for skill in files.skills.entries)
    references = [
        *config.tools.python.functions,
        *config.tools.python.registrars,
        *(hook.handler.factory for hook in config.hooks if hook.handler.factory),
        *(middleware.factory for middleware in config.middleware.tools),
    ]
    for reference in references:
        yield from module_places(reference, paths.declared_in)
    for hook in config.hooks:
        yield from _scripts(hook.handler.command or "", paths.workspace)


def _modules_of(injected: Iterable[object]) -> Iterator[Path]:
    """Of the host's tool sources, hooks and middleware."""
    for one in injected:
        for code in [one.handler] if isinstance(one, Hook) else getattr(one, "defined_by", [one]):
            module = inspect.getmodule(code.func if isinstance(code, partial) else code)
            if file := getattr(module, "__file__", None):
                yield absolute(file)


def _scripts(command: str, workspace: Path) -> Iterator[Path]:
    """The programs and scripts that a hook's command names. A guard that can be rewritten guards nothing."""
    for part in re.split(r"[;&|\n]", re.sub(r"\$PWD|\$\{PWD\}", ".", command)):
        words = simple_words(part) or re.findall(r"[^\s'\"<>()=]+", part)
        modules = (name.replace(".", "/") for flag, name in pairwise(words) if flag == "-m")
        named = [
            *words[:1],
            *(word for word in words if word.endswith(_SCRIPT_SUFFIXES)),
            *(f"{module}{end}" for module in modules for end in (".py", "/__main__.py")),
        ]
        yield from (workspace / name for name in named if os.path.isfile(workspace / name))  # noqa: PTH113
