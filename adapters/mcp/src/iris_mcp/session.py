"""Opening the SDK's client over a transport."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import Context
from importlib.metadata import version
from typing import Any, Protocol

import anyio
from anyio.streams.memory import MemoryObjectSendStream
from mcp import Client, types
from mcp.client.context import ClientRequestContext
from mcp.shared.message import SessionMessage

Transport = AbstractAsyncContextManager[Any]

_IRIS = types.Implementation(name="iris", title="Iris", version=version("iris-agent-kit"))


class Watcher(Protocol):
    def on_message(self, message: types.JSONRPCMessage, read_in: Context | None) -> None:
        """In the order of the wire, before the SDK has it. `read_in` is of the task that read it."""
        ...

    async def on_question(
        self, context: ClientRequestContext, params: types.ElicitRequestParams
    ) -> types.ElicitResult: ...

    def on_end(self) -> None: ...


def client_over(transport: Transport, mode: str, watcher: Watcher) -> Client:
    return Client(
        _watched(transport, watcher),
        mode=mode,
        cache=None,
        client_info=_IRIS,
        elicitation_callback=watcher.on_question,
        # A result that misses its output schema is still what the call did, so the model gets it.
        validate_tool_results=False,
    )


@asynccontextmanager
async def _watched(transport: Transport, watcher: Watcher) -> AsyncIterator[Any]:
    """The SDK shows that a connection has ended only by failing a call, which may then have run."""
    sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception]()
    with sender, receiver:
        async with transport as (incoming, outgoing), anyio.create_task_group() as group:
            group.start_soon(_relay, incoming, sender, watcher)
            yield receiver, outgoing
            group.cancel_scope.cancel()


async def _relay(
    incoming: AsyncIterator[SessionMessage | Exception],
    sender: MemoryObjectSendStream[SessionMessage | Exception],
    watcher: Watcher,
) -> None:
    with sender, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
        async for item in incoming:
            if isinstance(item, SessionMessage):
                # Not public in the SDK. Without it, more questions would be declined as of unknown origin.
                watcher.on_message(item.message, getattr(incoming, "last_context", None))
                if isinstance(item.message, types.JSONRPCResponse):
                    _mend(item.message.result)
            await sender.send(item)
    watcher.on_end()


def _mend(result: dict[str, Any]) -> None:
    """The SDK would refuse a result that is only structured, and a whole list for one careless schema."""
    if "structuredContent" in result:
        result.setdefault("content", [])
    tools = result.get("tools")
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            tool.pop("outputSchema", None)
            schema = tool.get("inputSchema")
            tool["inputSchema"] = {**(schema if isinstance(schema, dict) else {}), "type": "object"}
