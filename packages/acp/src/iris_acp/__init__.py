"""An agent in Zed, JetBrains and other editors that speak the Agent Client Protocol."""

import asyncio
from contextlib import aclosing
from typing import cast

import acp

from iris_acp.agent import EditorAgent, OpenRunner, Where

__all__ = ["serve_editor"]


async def serve_editor(
    open_runner: OpenRunner,
    where: Where,
    person: str,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    """Until the editor closes its end. Runs at work are then cancelled, and those that wait stay."""
    async with aclosing(EditorAgent(open_runner, where, person)) as agent:
        await acp.run_agent(cast(acp.Agent, agent), writer, reader)
