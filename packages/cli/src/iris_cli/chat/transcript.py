"""What a run looks like in a chat on a terminal."""

import re
import time
from collections.abc import Callable

from iris import harness
from iris_cli.chat.markdown import InertMarkdown, MarkdownStream
from iris_cli.terminal import console, say
from iris_cli.views.command_output import OutputTail
from iris_cli.views.live_run import SubagentView, call_line, failure_line, progress_line, say_context_change

_STYLE_CODE = re.compile(r"\x1b\[[\d;]*m")


class Transcript:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._stream, self._subagents = MarkdownStream(), SubagentView()
        self._doing, self._since = "working", time.monotonic()
        self._has_streamed, self._output = False, OutputTail()

    @property
    def activity(self) -> str:
        return f"{self._doing} for {time.monotonic() - self._since:.0f} s"

    def show(self, item: object) -> None:
        self._output.show(item)
        if self._subagents.takes(item):
            self.on_change()
            return
        match item:
            case harness.TextDelta():
                self._has_streamed = True
                self.show_markdown(self._stream.add(item.text))
            case harness.ReasoningDelta():
                self._doing = "thinking"
            case harness.ModelRetrying():
                self._end_reply()
                say(f"{item.cause} Trying again in {item.delay_seconds:.1f} s.", "yellow")
            case harness.ModelReplied():
                # An adapter need not stream.
                self.show_markdown("" if self._has_streamed else item.message.text)
                self._end_reply()
                for call in item.message.tool_calls:
                    say(call_line(call), "cyan")
            case harness.ActivationStarted():
                self._start("working")
            case harness.ToolClaimed():
                self._start(f"running {item.tool_name}")
            case harness.ToolProgress():
                self._doing = f"running {progress_line(item)}"
            case harness.ToolFinished():
                self._start("working")
                if item.message.is_error:
                    say(failure_line(item.message), "yellow")
            case harness.RunResult() | Exception():
                self._end_reply()
                self._output.finish()
            case _:
                say_context_change(item)
        self.on_change()

    def arriving(self, columns: int, rows: int) -> str:
        """The end of the unfinished block, with the escape codes of its styles, or of a command's output."""
        text = "".join(_rendered(self._stream.tail, columns - 1)[-rows:])
        return text or self._output.arriving(columns - 1, rows)

    def _start(self, doing: str) -> None:
        self._doing, self._since = doing, time.monotonic()

    def _end_reply(self) -> None:
        self.show_markdown(self._stream.finish())
        self._has_streamed = False

    def show_markdown(self, markdown: str) -> None:
        if lines := _rendered(markdown):
            print("".join(lines))


def _rendered(markdown: str, width: int | None = None) -> list[str]:
    """Without the blank lines that rich puts around some blocks."""
    out = console(stderr=False)
    with out.capture() as captured:
        out.print(InertMarkdown(markdown), width=width)
    lines = captured.get().splitlines(keepends=True)
    filled = [number for number, line in enumerate(lines) if _STYLE_CODE.sub("", line).strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []
