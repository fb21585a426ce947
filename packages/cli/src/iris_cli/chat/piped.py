"""A chat whose input or output is not a terminal: one line at a time, and answers as plain text."""

import asyncio
import io
import sys

from iris.harness import RunResult
from iris_cli.chat.session import ChatOptions, ChatSession
from iris_cli.exits import Status
from iris_cli.forms import terminal_asker
from iris_cli.signals import until_terminated
from iris_cli.terminal import say
from iris_cli.views.live_run import RunView


def chat_through_pipes(options: ChatOptions) -> Status:
    """The exit status is that of the last run."""
    view = RunView(answers=True)

    def show(item: object) -> None:
        view.show(item)
        if isinstance(item, RunResult):
            view.show_answer(item)

    chat = ChatSession(options, show, terminal_asker(wanted=True))

    async def take(line: str) -> None:
        await chat.handle(line)
        await chat.settle()

    # The loop runs only between lines, so that Ctrl-C also breaks a wait for input.
    with asyncio.Runner() as loop:
        try:
            loop.run(chat.begin())
            loop.run(chat.settle())
            lines = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", errors="replace")
            while not chat.is_over:
                if chat.question:
                    say(chat.question)
                if not (line := lines.readline()):
                    break
                loop.run(until_terminated(take(line.rstrip("\n"))))
        finally:
            loop.run(chat.aclose())
    return chat.status
