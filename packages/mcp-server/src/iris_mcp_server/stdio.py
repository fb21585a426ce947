"""Serving one client over a pair of streams."""

import asyncio
from typing import Any, Self, cast

from mcp.server.stdio import stdio_server

import iris
from iris_hosting.dispatch import InProcess
from iris_hosting.turns import WhereToAnswer
from iris_mcp_server import mcp_server


async def serve_client(
    runner: iris.AgentRunner, where: WhereToAnswer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Until the client closes its end."""
    dispatch, lines = InProcess(runner), cast(Any, _Lines(reader, writer))
    server = mcp_server(dispatch, lambda _: dispatch, where)
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Lines:
    """What the SDK uses of a text file."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        try:
            return (await anext(self._reader)).decode(errors="replace")
        except ValueError:
            # The SDK then answers that it can't be parsed.
            return "a message over the limit"

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()
