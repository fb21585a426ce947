"""The chain of middleware around a tool's body."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy

from iris_domain.errors import describe_exception
from iris_domain.hooks import ToolInvocation, ToolMiddleware
from iris_domain.tools import ToolResult
from iris_threads import in_own_task, raise_if_cancelled

Body = Callable[[], Awaitable[ToolResult]]

# What a call has done stays on record when middleware rewords its result.
_KEPT = {"notes", "artifact", "usage", "adopted"}


async def through_middleware(chain: Sequence[ToolMiddleware], call: ToolInvocation, body: Body) -> ToolResult:
    if not chain:
        return await body()
    middleware, may_call, has_called = chain[0], True, False
    inner = ToolResult(text="")

    async def call_next(passed: ToolInvocation | None = None, /) -> ToolResult:
        nonlocal may_call, has_called, inner
        if not may_call:
            raise RuntimeError("call_next works once, and only until wrap_tool_call returns")
        if passed is not None and passed != call:
            raise RuntimeError("call_next can't change the call")
        raise_if_cancelled()
        may_call, has_called = False, True
        inner = await through_middleware(chain[1:], call, body)
        return inner

    try:
        result = await in_own_task(lambda: middleware.wrap_tool_call(_own_copy(call), call_next))
        if not isinstance(result, ToolResult | str):
            raise TypeError(f"wrap_tool_call must return a ToolResult or text, not {type(result).__name__}")
        if isinstance(result, str):
            result = ToolResult(text=result, is_error=inner.is_error)
        return result.model_copy(
            update={name: getattr(inner, name) for name in _KEPT - result.model_fields_set}
        )
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        raise_if_cancelled()
        # The tool's own result is withheld: this may be the middleware that redacts it.
        fate = "The call may have taken effect, but" if has_called else "Not run:"
        text = f"{fate} the middleware {type(middleware).__name__} failed: {describe_exception(error)}"
        return ToolResult(text=text, is_error=True)
    finally:
        may_call = False


def _own_copy(call: ToolInvocation) -> ToolInvocation:
    """Of all but the deps, which may hold a connection or a lock."""
    context = call.context
    copied = deepcopy(call.model_copy(update={"context": context.model_copy(update={"deps": None})}))
    return copied.model_copy(update={"context": copied.context.model_copy(update={"deps": context.deps})})
