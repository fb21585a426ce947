"""The `ModelClient` that reaches any vendor through LiteLLM."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import ModelReply
from iris_domain.model.request import ModelRequest
from iris_domain.ports.model import DeltaSink
from iris_litellm.library import load_litellm
from iris_wire.per_loop import PerLoop

if TYPE_CHECKING:
    import httpx


class LiteLLMModelClient:
    """Imports LiteLLM, and every module here that needs it, at its first request."""

    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint
        self._connections = PerLoop(self._open_connections)
        self._loaded = False

    async def aprepare(self) -> None:
        """Import LiteLLM now, so that it doesn't count against the first request's time limit."""
        if not self._loaded:
            await asyncio.to_thread(_load_modules)
            self._loaded = True

    async def complete(self, request: ModelRequest, on_delta: DeltaSink | None = None) -> ModelReply:
        await self.aprepare()
        from iris_litellm.attempt import Attempt

        return await Attempt(self._endpoint, request, on_delta).run(await self._connections.get())

    async def aclose(self) -> None:
        await self._connections.aclose()

    def _open_connections(self) -> "httpx.AsyncClient":
        from iris_litellm.connections import open_connections

        return open_connections(self._endpoint)


def _load_modules() -> None:
    load_litellm()
    import_module("iris_litellm.attempt")
