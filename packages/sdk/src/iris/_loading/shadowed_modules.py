"""Python has one module of each name, so two folders can't each give a process their `helper.py`."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


def usual_spec(name: str) -> ModuleSpec | None:
    """What a plain `import name` gives."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    return importlib.util.find_spec(name)


def locations(spec: ModuleSpec) -> list[Path]:
    places = spec.submodule_search_locations or ([spec.origin] if spec.origin and spec.has_location else [])
    return [Path(os.path.realpath(place)) for place in places]


def is_a_library(name: str) -> bool:
    places = locations(spec) if (spec := usual_spec(name)) else []
    return name in sys.stdlib_module_names or any(place.parent.name in _LIBRARY_FOLDERS for place in places)


def yields_to(local: ModuleSpec, usual: ModuleSpec) -> bool:
    """A plain folder is no rival to a real package of the same name."""
    return bool(usual.origin and not local.origin)


def refuse_shadowed_imports(top: str, folder: Path) -> None:
    """Raises `ImportError` if `top` would get someone else's module in place of its own neighbour."""
    neighbours = {
        name for entry in folder.iterdir() if (name := entry.name.removesuffix(".py")).isidentifier()
    }
    rivals = {name: place for name in neighbours if (place := _rival(name, folder))}
    seen, waiting = {top}, [top]
    while waiting and rivals:
        imported = neighbours.intersection(_imported_by(PathFinder.find_spec(waiting.pop(), [str(folder)])))
        for name in imported & rivals.keys():
            raise ImportError(
                f"it needs the '{name}' in {folder}, but in this process that name is {rivals[name]}. "
                "Rename one of them, or use relative imports within a package."
            )
        waiting += imported - seen
        seen |= imported


def _rival(name: str, folder: Path) -> Path | None:
    """A library is none: a `github.py` that imports `github` means the installed one."""
    local, usual = PathFinder.find_spec(name, [str(folder)]), usual_spec(name)
    if not local or not usual or name in sys.stdlib_module_names or yields_to(local, usual):
        return None
    place = next(iter(locations(usual)), None)
    is_rival = place and place not in locations(local) and place.parent.name not in _LIBRARY_FOLDERS
    return place if is_rival else None


def _imported_by(spec: ModuleSpec | None) -> Iterator[str]:
    """The top-level names, from within functions too."""
    for place in locations(spec) if spec else ():
        for file in place.rglob("*.py") if place.is_dir() else [place]:
            # Importing it will say what is wrong with it.
            with suppress(OSError, SyntaxError, ValueError):
                for node in ast.walk(ast.parse(file.read_bytes())):
                    if isinstance(node, ast.Import):
                        yield from (alias.name.partition(".")[0] for alias in node.names)
                    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                        yield node.module.partition(".")[0]
