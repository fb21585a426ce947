"""An agent as an MCP server, whose one tool is `ask`."""

from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from pydantic import ValidationError

import iris
from iris.exceptions import IrisError
from iris_hosting.dispatch import Dispatch
from iris_hosting.turns import WhereToAnswer
from iris_mcp_server.asking import Asking
from iris_mcp_server.tool import TOOL_NAME, Arguments, failure, tool_of

__all__ = ["mcp_server"]


def mcp_server(dispatch: Dispatch, served: Callable[[Any], Dispatch], where: WhereToAnswer) -> Server[Any]:
    """`served` gives the dispatch for an HTTP request, which is `None` over stdio."""
    tool = tool_of(dispatch.runner.describe_configuration().agent_config)

    async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if call.name != TOOL_NAME:
            raise MCPError(types.INVALID_PARAMS, f"There is one tool here, named {TOOL_NAME}.")
        try:
            given = Arguments.model_validate(call.arguments or {})
        except ValidationError as error:
            problem = error.errors()[0]
            return failure(
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}. It takes prompt and session_id."
            )
        try:
            return await Asking(served(context.request), context, given, where).run(call)
        except IrisError as error:
            return failure(str(error))

    return Server(
        dispatch.agent_id, version=iris.__version__, on_list_tools=list_tools, on_call_tool=call_tool
    )
