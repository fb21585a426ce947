"""A server on the official SDK that speaks only the protocol of 2026, where nothing is sent unasked."""

from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer


async def refuse_the_handshake(context, call_next):
    if context.method == "initialize":
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    return await call_next(context)


server = MCPServer("modern", instructions="Greet first.", middleware=[refuse_the_handshake])


@server.tool()
async def greet(context: Context) -> str | types.InputRequiredResult:
    if answers := context.input_responses:
        return f"Hello, {answers['who'].content['name']}."
    form = {"type": "object", "properties": {"name": {"type": "string"}}}
    asked = types.ElicitRequest(params=types.ElicitRequestFormParams(message="Who?", requested_schema=form))
    return types.InputRequiredResult(input_requests={"who": asked})


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await context.notify_tools_changed()
    return "grown"


if __name__ == "__main__":
    server.run()
