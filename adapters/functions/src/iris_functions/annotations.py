"""Annotations that were written as text, as under `from __future__ import annotations`."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_args, get_type_hints

from iris_domain import tools
from iris_domain.tools import ToolContext

# A linter moves these under TYPE_CHECKING, since only annotations use them.
_OWN = {"ToolContext": ToolContext, "iris": SimpleNamespace(tools=tools, ToolContext=ToolContext)}


class _Unimported:
    """Stands for any other such name."""


def resolved(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    """One annotation at a time, so that a return type imported only for type checkers does no harm."""
    if parameter.annotation is parameter.empty:
        return Any
    owner = function if inspect.isroutine(function) else type(function).__call__
    holder = type("Holder", (), {"__annotations__": {"hint": parameter.annotation}})
    supplied: dict[str, Any] = {}
    while True:
        unknown = [name for name in supplied if name not in _OWN]
        try:
            hint = get_type_hints(holder, getattr(owner, "__globals__", {}), supplied, include_extras=True)
        except NameError as error:
            if not error.name or error.name in supplied:
                raise
            supplied[error.name] = _OWN.get(error.name, _Unimported)
            continue
        except (TypeError, AttributeError):
            if not unknown:
                raise
        else:
            # The type of a context's deps is never checked, so it need not be known.
            if not unknown or context_in(hint["hint"]):
                return hint["hint"]
        raise TypeError(
            f"the type of '{parameter.name}' uses '{unknown[0]}', which is not defined at run time. "
            "Import or define it at the top of the module, and not under TYPE_CHECKING."
        )


def context_in(hint: Any) -> type[ToolContext] | None:
    kinds = (kind for kind in (hint, *get_args(hint)) if isinstance(kind, type))
    return next((kind for kind in kinds if ToolContext in kind.__mro__), None)
