"""What went wrong with a server, as the end of a sentence that starts with its name."""

from mcp import InputRequiredRoundsExceededError, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import ValidationError

from iris_domain.config.mcp_file import McpServer
from iris_mcp.http import Delivery

# The SDK makes these up when it gets no answer that it can read.
_UNREAD_ANSWER = (types.CONNECTION_CLOSED, types.PARSE_ERROR, types.INVALID_REQUEST)


def was_answered(error: BaseException) -> bool:
    return isinstance(error, MCPError) and error.code not in _UNREAD_ANSWER


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def cause_of(error: BaseException, server: McpServer, delivery: Delivery, exit_code: int | None) -> str:
    is_lost = isinstance(error, ConnectionClosedError)
    if delivery.status in (401, 403):
        return f"{delivery.trouble}. Check its headers or bearer_token_env_var"
    if isinstance(error, MCPError) and not is_lost:
        return f"{delivery.trouble or 'answered with an error'}: {error.message}"
    if delivery.trouble:
        return delivery.trouble
    if is_lost:
        return "ended the connection" if exit_code is None else f"exited with code {exit_code}"
    if isinstance(error, OSError) and server.transport == "stdio":
        return _start_failure(error, server)
    if isinstance(error, ValidationError):
        detail = error.errors()[0]
        return f"sent an answer that is not valid: {'.'.join(map(str, detail['loc']))}: {detail['msg']}"
    if isinstance(error, InputRequiredRoundsExceededError):
        return f"still asked for more after {error.max_rounds} rounds"
    # Other libraries' messages can quote an address or a header.
    return f"failed: {error}" if type(error) is RuntimeError else f"failed with {type(error).__name__}"


def _start_failure(error: OSError, server: McpServer) -> str:
    if server.cwd and not server.cwd.is_dir():
        return f"could not be started: its cwd, {server.cwd}, is not a folder"
    program, *rest = server.command.split() or [""]
    if rest:
        # The rest may be arguments, with a key among them.
        return f"could not be started: {error.strerror}: '{program} ...'. Put its arguments in args"
    return f"could not be started: {error.strerror}: '{program}'"
