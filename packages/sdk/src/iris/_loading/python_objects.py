"""`module:name` references, to modules beside the YAML, installed, or in the YAML's own package."""

import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from iris._loading.shadowed_modules import (
    is_a_library,
    locations,
    refuse_shadowed_imports,
    usual_spec,
    yields_to,
)
from iris_domain.config.source import KeyLines
from iris_domain.errors import IrisConfigError, describe_exception, nearest
from iris_domain.values import digest_of

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


def installed_adapters(port: str) -> "dict[str, list[EntryPoint]]":
    from importlib.metadata import entry_points

    found = entry_points(group=f"iris.{port}")
    return {name: list(found.select(name=name)) for name in sorted(found.names)}


def call_factory(
    factory: Callable[..., Any], options: Mapping[str, Any], members: Iterable[str], keys: KeyLines, key: str
) -> Any:
    """What it returns must have these members."""
    try:
        made = factory(**deepcopy(options))
        lacking = [name for name in members if not hasattr(made, name)]
    except (Exception, SystemExit) as error:
        raise IrisConfigError(keys.problem(key, f"the factory failed: {describe_exception(error)}")) from None
    if inspect.iscoroutine(made):
        made.close()
        raise IrisConfigError(keys.problem(key, "the factory must not be async. Connect at the first use."))
    if lacking or isinstance(made, type):
        wanted = (
            "a function" if lacking == ["__call__"] else f"an object with {', '.join(lacking or members)}"
        )
        raise IrisConfigError(keys.problem(key, f"must return {wanted}, not {type(made).__name__}"))
    return made


def load_callable(
    reference: str, folder: Path | None, keys: KeyLines, key: str, *, is_a_type: bool = False
) -> Any:
    """Without a folder, only installed packages are searched."""
    folder = folder and keys.folder_of(key, folder)
    module_name, _, attribute = reference.partition(":")
    try:
        module = _import(module_name, folder) if folder else importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        missing = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        if missing and folder:
            match = nearest(module_name, (file.stem for file in folder.glob("*.py")))
            message = f"there is no module '{module_name}', in {folder} or installed"
            raise IrisConfigError(keys.problem(key, message, match and f"{match}:{attribute}")) from None
        raise IrisConfigError(
            keys.problem(key, f"importing '{module_name}' failed: {describe_exception(error)}")
        ) from error
    try:
        found = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        match = nearest(attribute, (name for name, value in vars(module).items() if callable(value)))
        message = f"module '{module_name}' has no '{attribute}'"
        raise IrisConfigError(keys.problem(key, message, match and f"{module_name}:{match}")) from None
    if is_a_type and (inspect.isroutine(found) or isinstance(found, str)):
        raise IrisConfigError(keys.problem(key, f"'{reference}' is not a type"))
    if not (is_a_type or callable(found)):
        raise IrisConfigError(keys.problem(key, f"'{reference}' is not a function"))
    return found


def module_places(reference: str, folder: Path) -> list[Path]:
    """Where the reference's module is, and where a file would take its place at the next start."""
    top = reference.partition(":")[0].partition(".")[0]
    places = [folder / top, folder / f"{top}.py"]
    if root := _package_root(reference.partition(":")[0], folder):
        places += [root / top, root / f"{top}.py"]
    if spec := usual_spec(top):
        places += locations(spec)
        # Python would load a planted compiled file in place of the source.
        places += [Path(spec.cached).parent] if spec.cached else []
    return places


def _package_root(name: str, folder: Path) -> Path | None:
    """The folder above the package that holds both the YAML and this module."""
    top = name.partition(".")[0]
    for root in (above.parent for above in (folder, *folder.parents) if above.name == top):
        module = root.joinpath(*name.split("."))
        if os.path.isfile(module / "__init__.py") or (name != top and os.path.isfile(f"{module}.py")):  # noqa: PTH113
            return root
    return None


def _import(name: str, folder: Path) -> ModuleType:
    top, dot, rest = name.partition(".")
    importlib.invalidate_caches()
    if PathFinder.find_spec(top, [str(folder)]) is None and not is_a_library(top):
        folder = _package_root(name, folder) or folder
    local = PathFinder.find_spec(top, [str(folder)])
    if local is None:
        return importlib.import_module(name)
    # Last, so that the module can import its neighbours while none of them can hide a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    refuse_shadowed_imports(top, folder)
    usual = usual_spec(top)
    if usual and (locations(usual) == locations(local) or yields_to(local, usual)):
        return importlib.import_module(name)
    # The name is taken, perhaps by another agent's `tools.py`.
    alias = f"iris_agent_{digest_of(os.fsencode(folder))[:12]}"
    if alias not in sys.modules:
        package = ModuleSpec(alias, None, is_package=True)
        package.submodule_search_locations = [str(folder)]
        sys.modules[alias] = importlib.util.module_from_spec(package)
    return importlib.import_module(f"{alias}.{top}{dot}{rest}")
