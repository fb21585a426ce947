"""What a host is shown of a command while it runs."""

from typing import Literal

from iris_domain.ports.commands import OutputStream
from iris_domain.values import Frozen


class CommandOutput(Frozen):
    """Streamed with secrets masked, and not stored. It may end in the middle of a line."""

    kind: Literal["command.output"] = "command.output"
    call_id: str
    tool_name: str
    stream: OutputStream
    text: str
    skipped_chars: int = 0
    """How much of this stream was left out before `text`, because it came too fast."""
    subagent_run_id: str | None = None
