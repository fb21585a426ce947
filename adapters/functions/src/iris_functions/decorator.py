"""`@tool`, which marks a function and leaves it callable as it was."""

from collections.abc import Callable, Iterable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, TypeVar, cast, overload

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = "__iris_tool__"


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    capabilities: Iterable[str] = (),
    approval: bool | Callable[..., object] = False,
    external: bool = False,
    idempotent: bool = False,
    group: str = "core",
    deferred: bool = False,
    timeout_seconds: float | None = None,
) -> Callable[[Function], Function]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    capabilities: Iterable[str] = (),
    approval: bool | Callable[..., object] = False,
    external: bool = False,
    idempotent: bool = False,
    group: str = "core",
    deferred: bool = False,
    timeout_seconds: float | None = None,
) -> Function | Callable[[Function], Function]:
    """Say how a function runs as a tool.

    `capabilities` are `read`, `write`, `execute` and `network`. `write` and `execute` put it under that
    permission. `approval` asks a person: always, or when that function of the arguments says so.
    `idempotent` says that a repeat does no harm. An `external` tool's body never runs: the run
    waits for its output.
    """
    options = {
        "name": name,
        "description": description,
        "capabilities": (capabilities,) if isinstance(capabilities, str) else tuple(capabilities),
        "approval": approval,
        "external": external,
        "idempotent": idempotent,
        "group": group,
        "deferred": deferred,
        "timeout_seconds": timeout_seconds,
    }

    chosen = {key: value for key, value in options.items() if value is not None}

    def mark(target: Function) -> Function:
        marked: Any = target
        if isinstance(target, staticmethod | classmethod):
            # Reading the attribute gives the function inside.
            return cast(Function, type(target)(mark(marked.__func__)))
        if not callable(target):
            raise TypeError("tool takes a function, and its options by keyword, as in @tool(name=...).")
        if isinstance(target, MethodType) or hasattr(target, _OPTIONS):
            # A bound method takes no attributes, and a function that is a tool already must stay that tool.
            marked = update_wrapper(partial(target), target)
        setattr(marked, _OPTIONS, chosen)
        return cast(Function, marked)

    return mark if function is None else mark(function)


def layers_of(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """The function, and then each that it wraps."""
    inner = function.func if isinstance(function, partial) else getattr(function, "__wrapped__", None)
    return [function, *layers_of(inner)] if inner else [function]


def options_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Wrapping, marking again or overriding a tool takes no guard away. The outermost mark says the rest."""
    layers = layers_of(function)
    layers += [layer.__call__ for layer in layers if isinstance(layer.__call__, MethodType)]  # type: ignore[operator]
    marks = [getattr(layer, _OPTIONS) for layer in layers if hasattr(layer, _OPTIONS)]
    options = {key: value for mark in reversed(marks) for key, value in mark.items()}
    capabilities = set(options.get("capabilities", ()))
    approvals = []
    for mark in (*marks, *(getattr(one, _OPTIONS, {}) for layer in layers for one in _overridden_by(layer))):
        capabilities |= set(mark.get("capabilities", ())) - {"read"}
        approvals += [mark["approval"]] if mark.get("approval") else []
        options["external"] = options.get("external") or mark.get("external", False)
    options["approval"] = not all(map(callable, approvals))
    options["predicates"] = list(dict.fromkeys(filter(callable, approvals)))
    # Sorted, so that a set gives the same definition in every process.
    return options | {"capabilities": tuple(sorted(capabilities))}


def _overridden_by(method: object) -> list[object]:
    if not isinstance(method, MethodType):
        return []
    owner = method.__self__ if isinstance(method.__self__, type) else type(method.__self__)
    return [getattr(base, getattr(method, "__name__", ""), None) for base in owner.__mro__]
