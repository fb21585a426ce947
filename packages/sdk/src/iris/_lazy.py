"""Keeping imports cheap."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec


def lazy_exports(owner: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """Make a module's `__getattr__` from the module that defines each name."""

    def find(name: str) -> object:
        if name not in modules:
            # So that `iris.agents` works after a plain `import iris`.
            if owner == "iris" and name.isidentifier() and name[0] != "_" and find_spec(f"iris.{name}"):
                return import_module(f"iris.{name}")
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)

    return find
