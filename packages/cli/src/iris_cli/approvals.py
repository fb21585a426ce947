"""Putting a pending interaction to a person, and understanding the reply."""

import getpass
import json
import sys
import unicodedata
from contextlib import suppress

from iris.harness import Answer, Approve, PendingInteraction, Reject, ToolOutput
from iris_cli.terminal import one_line, say, say_diff

Response = Approve | Reject | Answer | ToolOutput

NOBODY_TO_ASK = Reject("Nobody is here to approve or answer. Go on without it.", actor="--on-approval reject")


def on_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def actor() -> str | None:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return None


def show_pending(pending: PendingInteraction) -> None:
    """Whole, because what is approved must be what was seen."""
    say(pending.prompt, "bold yellow")
    if pending.kind == "question":
        for number, option in enumerate(pending.options, 1):
            say(f"  {number}. {option}")
    elif pending.preview:
        say_diff(pending.preview)
    else:
        for name, value in pending.arguments.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            say(f"  {name}: " + text.replace("\n", "\n    | "))


def question_for(pending: PendingInteraction) -> str:
    words = {"question": "Your answer: ", "external": "Its output: "}
    return words.get(pending.kind, "Approve? [y]es, [n]o, [a]lways, or say why not: ")


class Grants:
    """What a person has answered `always` to. It lasts as long as this object, and is not stored."""

    def __init__(self) -> None:
        self.given: dict[tuple[str | None, ...], str] = {}
        """With words for each."""

    def note(self, pending: PendingInteraction, response: Response) -> Response:
        """Returns what to store, which approves this one call."""
        if not (isinstance(response, Approve) and response.always):
            return response
        which = f": {one_line(pending.preview, 200)}" if pending.subject else ""
        whose = f", for the subagent's run {pending.subagent_run_id}" if pending.subagent_run_id else ""
        self.given[_covered_as(pending)] = f"{pending.tool_name}{which}{whose}"
        return Approve(actor=response.actor)

    def answer(self, pending: PendingInteraction) -> Approve | None:
        if pending.can_be_granted and _covered_as(pending) in self.given:
            return Approve(actor=f"{actor() or 'the user'} (always)")
        return None


def _covered_as(pending: PendingInteraction) -> tuple[str | None, ...]:
    return pending.subagent_run_id, pending.workspace, pending.tool_name, pending.subject


def as_key(typed: str) -> str:
    """A choice, also as an input method for Chinese types it, in full-width letters."""
    return unicodedata.normalize("NFKC", typed).strip().lower()


def understand(pending: PendingInteraction, typed: str) -> Response | None:
    """Nothing but a clear yes approves. `None` means that nothing was said."""
    text, options = typed.strip(), pending.options
    if not text:
        return None
    key = as_key(text)
    if pending.kind == "external":
        return ToolOutput(text, actor=actor())
    if pending.kind == "question":
        numbered = (
            {} if text in options else {str(number): option for number, option in enumerate(options, 1)}
        )
        return Answer(numbered.get(key, text), actor=actor())
    if key in ("y", "yes", "a", "always"):
        return Approve(always=key.startswith("a"), actor=actor())
    return Reject("" if key in ("n", "no") else text, actor=actor())


async def read_line(question: str) -> str | None:
    """`None` at Ctrl-D. What was typed before the question appeared is thrown away."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.input.typeahead import clear_typeahead
    from prompt_toolkit.output import create_output

    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    session: PromptSession[str] = PromptSession(
        output=create_output(sys.stderr), interrupt_exception=Interrupted
    )
    clear_typeahead(session.input)
    try:
        return await session.prompt_async(question)
    except EOFError:
        return None


class Interrupted(Exception):
    """Ctrl-C at a prompt. A `KeyboardInterrupt` inside a task would tear down the event loop."""
