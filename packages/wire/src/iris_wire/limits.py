"""The bounds that both HTTP adapters keep. `model.timeout` is the runtime's, and comes on top."""

CONNECT_SECONDS = 30
IDLE_SECONDS = 600
"""Without content. A reasoning model can be silent for minutes."""
DRAIN_SECONDS = 0.25
"""How long the body's end is awaited after the last event, so that the connection can be used again."""
MAX_ERROR_BYTES = 64 * 1024
MAX_EVENT_BYTES = 64 * 1024 * 1024
"""Also the bound on a reply that is not streamed."""
MAX_REPLY_CHARS = 64 * 1024 * 1024
"""Of a stream's content. Its framing is some fifty times that of an ordinary reply, and isn't kept."""
MAX_JSON_DEPTH = 500
"""What is kept of a reply is written again, and that must not run out of stack."""
