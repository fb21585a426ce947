"""A chat on a terminal. Finished text scrolls up, and the prompt stays open under what is arriving."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, redirect_stderr, redirect_stdout, suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import StdoutProxy

from iris.message import Message
from iris_cli.chat.completion import ChatCompleter
from iris_cli.chat.earlier import show_last_exchanges, typed_by_the_person
from iris_cli.chat.mcp import OpenForm
from iris_cli.chat.session import COMMANDS, ChatOptions, ChatSession
from iris_cli.chat.transcript import Transcript
from iris_cli.exits import Status
from iris_cli.terminal import say

_REDRAW_SECONDS = 0.08
_MENU_ROWS = 8


async def chat_on_a_terminal(options: ChatOptions) -> Status:
    transcript, form, history = Transcript(), OpenForm(), _History()

    def on_opening(messages: list[Message]) -> None:
        history.lines = typed_by_the_person(messages)
        history.on_change()
        show_last_exchanges(messages, transcript.show_markdown)

    async with aclosing(ChatSession(options, transcript.show, form.ask, on_opening)) as chat:
        await chat.begin()
        prompt = _Prompt(chat, transcript, form, history)
        with (
            StdoutProxy(sleep_between_writes=0.02, raw=True) as above_the_prompt,
            redirect_stdout(above_the_prompt),
            redirect_stderr(above_the_prompt),
        ):
            await prompt.read_until_over()
    return Status.COMPLETED


class _History(History):
    """From the store and not from a file of its own, so that deleting a conversation leaves nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.on_change: Callable[[], None] = lambda: None

    async def load(self) -> AsyncGenerator[str, None]:
        for line in self.load_history_strings():
            yield line

    def load_history_strings(self) -> Iterable[str]:
        return self.lines[::-1]

    def store_string(self, string: str) -> None:
        self.lines.append(string)


class _Prompt:
    def __init__(self, chat: ChatSession, transcript: Transcript, form: OpenForm, history: _History) -> None:
        self._chat, self._transcript, self._form = chat, transcript, form
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._question: str | None = None
        self._draft, self._is_for_form = "", False
        self._session: PromptSession[str] = PromptSession(
            self._message,
            history=history,
            key_bindings=self._keys(),
            completer=ChatCompleter(chat.runner, COMMANDS),
            reserve_space_for_menu=0,
            prompt_continuation="  ",
            erase_when_done=True,
            refresh_interval=0.5,
        )
        self._session.app.min_redraw_interval = _REDRAW_SECONDS
        transcript.on_change = form.on_change = self._session.app.invalidate
        # The buffer reads the history again when it is reset.
        buffer = self._session.default_buffer
        history.on_change = lambda: buffer.reset(buffer.document)

    async def read_until_over(self) -> None:
        """One prompt stays open throughout, so that no key is lost or echoed between two lines."""
        worker = asyncio.create_task(self._handle_lines())
        try:
            with suppress(EOFError):
                await self._session.prompt_async()
        finally:
            worker.cancel()
            with suppress(asyncio.CancelledError):
                await worker

    async def _handle_lines(self) -> None:
        settling = asyncio.create_task(self._settle())
        try:
            while not self._chat.is_over:
                line = await self._lines.get()
                await (self._chat.interrupt() if line is None else self._chat.handle(line))
                if settling.done():
                    settling = asyncio.create_task(self._settle())
        finally:
            settling.cancel()
            if self._session.app.is_running and not self._session.app.is_done:
                self._session.app.exit(exception=EOFError)

    async def _settle(self) -> None:
        self._session.app.invalidate()
        await self._chat.settle()
        self._session.app.invalidate()

    def _message(self) -> StyleAndTextTuples:
        self._notice_a_new_question()
        if self._question:
            return [("bold ansiyellow", self._question)]
        size = self._session.output.get_size()
        arriving = to_formatted_text(ANSI(self._transcript.arriving(size.columns, max(size.rows - 7, 1))))
        status = f"{self._chat.gauge}\n"
        if self._chat.is_working:
            status += f"{self._transcript.activity}… type to steer, Ctrl-C to cancel\n"
        elif self._chat.is_on_an_errand:
            status += "Ctrl-C stops it\n"
        # The list of completions needs room, even at the bottom of the screen.
        self._session.reserve_space_for_menu = (
            _MENU_ROWS if self._session.default_buffer.complete_state else 0
        )
        return [*arriving, ("ansibrightblack", status), ("bold", "> ")]

    def _notice_a_new_question(self) -> None:
        """What was half typed for the agent is put aside, so that it can't be taken for an answer."""
        buffer, question = self._session.default_buffer, self._form.question or self._chat.question
        if self._is_for_form and not self._form.question:
            # The rest of an answer to a server is not for the model.
            buffer.text = ""
        if question and not self._question:
            self._draft, buffer.text = buffer.text, ""
        elif self._question and not question and self._draft:
            buffer.insert_text(self._draft)
            self._draft = ""
        self._question, self._is_for_form = question, self._form.question is not None

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("enter", filter=has_focus(DEFAULT_BUFFER))
        def send(event: KeyPressEvent) -> None:
            if (self._chat.question and not self._question) or self._is_for_form != bool(self._form.question):
                # Typed before the question was on the screen, or after it was withdrawn.
                return
            if (menu := event.current_buffer.complete_state) and (chosen := menu.current_completion):
                event.current_buffer.apply_completion(chosen)
                if chosen.text.startswith("@"):
                    event.current_buffer.insert_text(" ")
                    return
            line = event.current_buffer.text
            event.current_buffer.reset(append_to_history=not self._question)
            if self._is_for_form:
                say(f"{self._question}{line}", "bold")
                self._form.answer(line)
            elif line.strip():
                say(f"{self._question or '> '}{line}", "bold")
                self._lines.put_nowait(line)

        @keys.add("escape", "enter")
        def add_a_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("c-c", filter=has_focus(DEFAULT_BUFFER))
        @keys.add("<sigint>")
        def cancel(event: KeyPressEvent) -> None:
            if self._chat.stop_a_command():
                return
            if self._chat.has_own_run:
                self._lines.put_nowait(None)
            elif event.current_buffer.text:
                event.current_buffer.reset()
            else:
                say("Ctrl-D or /exit leaves.", "dim")

        return keys
