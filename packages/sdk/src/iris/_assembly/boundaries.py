"""What no tool may read, and what none may change unasked."""

import inspect
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise, product
from pathlib import Path

from iris._assembly.features import features_of
from iris._assembly.open_ports import factory_modules
from iris._loading.agent_files import AgentFiles
from iris._loading.paths import absolute
from iris._loading.python_objects import module_places
from iris._process.settings import Settings
from iris_domain.hooks import Hook
from iris_domain.ports.store import StorageInfo
from iris_domain.simple_commands import simple_words
from iris_domain.state_files import database_files
from iris_runtime.features.base import Boundaries

_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".rb", ".pl")


def boundaries(
    files: AgentFiles, settings: Settings, stores: Iterable[StorageInfo], *injected: Iterable[object]
) -> Boundaries:
    """The same for a parent and its children, so that neither can rewrite the other."""
    places = [absolute(info.path, files.paths.base) for info in stores if info.path and not info.is_shared]
    hidden, folders = (
        [file for place in places for file in database_files(place)],
        list(filter(Path.is_dir, places)),
    )
    hidden += [settings.dotenv_path] if settings.dotenv_path else []
    guarded = list(_modules_of(chain(*injected)))
    for member in files.family:
        config, paths = member.config, member.paths
        hidden += member.mcp.env_files if member.mcp else ()
        # The declared store holds conversations even while another is injected.
        hidden += database_files(absolute(config.session.path, paths.base)) if config.session.path else ()
        guarded += _guarded(member)
        for feature in features_of(config):
            own = feature.boundaries(config, partial(absolute, base=paths.workspace))
            hidden += own.hidden
            folders += own.hidden_folders
            guarded += own.guarded
    return Boundaries(*(tuple(dict.fromkeys(paths)) for paths in (hidden, folders, guarded)))


def _guarded(files: AgentFiles) -> Iterator[Path]:
    config, paths = files.config, files.paths
    yield from filter(None, (config.source.path, paths.config_path, files.cases))
    yield from (Path(document.original_path) for document in files.captures.used)
    yield absolute(config.prompts.root, paths.workspace)
    # One may be a link to elsewhere.
    yield from (Path(skill.path).parent for skill in files.skills.entries)
    yield from factory_modules(files)
    references = [
        *config.tools.python.functions,
        *config.tools.python.registrars,
        *(hook.handler.factory for hook in config.hooks if hook.handler.factory),
        *(middleware.factory for middleware in config.middleware.tools),
        *(
            named
            for named in (config.deps_factory, config.model.response_format)
            if isinstance(named, str) and ":" in named
        ),
    ]
    yield from (agents := [Path(layer.keys.file or "") for layer in config.source.layers])
    for reference, folder in product(references, {paths.declared_in, *(file.parent for file in agents)}):
        yield from module_places(reference, folder)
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
