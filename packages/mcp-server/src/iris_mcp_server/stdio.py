"""Serving one client over a pair of streams."""

import asyncio
import json
from typing import Any, Self, cast

from mcp.server.stdio import stdio_server
from mcp.types import INVALID_REQUEST, PARSE_ERROR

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
        """The SDK would pass in silence over a line that is no JSON object."""
        while True:
            try:
                if line := (await anext(self._reader)).decode(errors="replace").strip():
                    if isinstance(json.loads(line), dict):
                        return line
                    await self._refuse(INVALID_REQUEST, "A message must be one JSON object.")
            except (ValueError, RecursionError):
                await self._refuse(PARSE_ERROR, "Parse error")

    async def _refuse(self, code: int, message: str) -> None:
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
        await self.write(f"{json.dumps(error)}\n")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()
