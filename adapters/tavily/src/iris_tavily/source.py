"""The `ToolSource` over Tavily's API."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from pydantic import ValidationError

from iris_domain.cleaning import NO_SECRETS, Cleaner
from iris_domain.config.tools import BuiltinTool
from iris_domain.ports.tools import Arguments
from iris_domain.tools import (
    CallReview,
    Capability,
    ToolContext,
    ToolDefinition,
    ToolResult,
    argument_error,
    described_by,
)
from iris_tavily.endpoint import DEFAULT_URL, TavilyEndpoint
from iris_tavily.operations import Operation, WebFetch, WebSearch

if TYPE_CHECKING:
    from iris_tavily.client import TavilyClient

_OPERATIONS: dict[BuiltinTool, type[Operation]] = {
    BuiltinTool.WEB_SEARCH: WebSearch,
    BuiltinTool.WEB_FETCH: WebFetch,
}


class TavilyTools:
    def __init__(
        self,
        enabled: Iterable[BuiltinTool],
        *,
        api_key: str | None,
        base_url: str | None,
        headers: Mapping[str, str],
        cleaner: Cleaner = NO_SECRETS,
    ) -> None:
        self._cleaner = cleaner
        self._endpoint = TavilyEndpoint(
            base_url or DEFAULT_URL, api_key and api_key.strip(), dict(headers), cleaner.secrets
        )
        self._by_name = {_OPERATIONS[key].tool_name: _OPERATIONS[key] for key in enabled}
        self._client: TavilyClient | None = None

    def definitions(self) -> Sequence[ToolDefinition]:
        return tuple(map(_definition, self._by_name.values()))

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        self._checked(name, arguments)
        return CallReview()

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        operation = self._checked(name, arguments)
        if self._client is None:
            # Imported only now, because aiohttp is slow to import.
            from iris_tavily.client import TavilyClient

            self._client = TavilyClient(self._endpoint)
        reply = await self._client.post(operation.path, operation.request())
        return operation.result(reply, self._cleaner)

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    def _checked(self, name: str, arguments: Arguments) -> Operation:
        self._endpoint.require_key()
        try:
            return self._by_name[name].model_validate(arguments)
        except ValidationError as error:
            raise argument_error(error, _definition(self._by_name[name])) from None


@cache
def _definition(operation: type[Operation]) -> ToolDefinition:
    description, parameters = described_by(operation)
    return ToolDefinition(
        name=operation.tool_name,
        description=description,
        parameters=parameters,
        capabilities=(Capability.READ, Capability.NETWORK),
    )
