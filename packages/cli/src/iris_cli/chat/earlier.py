"""Earlier conversations: choosing one, and seeing where it stood."""

from collections.abc import Awaitable, Callable, Sequence

from iris.harness import AgentRunner
from iris.message import Message
from iris_cli.approvals import as_key
from iris_cli.chat.attachments import as_typed
from iris_cli.chat.questions import Question
from iris_cli.terminal import count, one_line, say
from iris_cli.views.layout import local_time

_LISTED, _SEARCHED = 15, 500
_EXCHANGES, _LINES = 3, 8


async def resume_command(
    runner: AgentRunner,
    namespace: str | None,
    current: str,
    text: str,
    go_to: Callable[[str], Awaitable[None]],
) -> Question | None:
    wanted = text.strip()
    chats = await runner.list_chats(memory_namespace=namespace, limit=_SEARCHED if wanted else _LISTED + 1)
    if any(chat.session_id == wanted for chat in chats):
        await go_to(wanted)
        return None
    others = (chat for chat in chats if chat.session_id != current)
    chats = [chat for chat in others if wanted.casefold() in chat.title.casefold()][:_LISTED]
    if not chats:
        say(
            f"No other conversation has '{wanted}' in its title."
            if wanted
            else "There is no other conversation."
        )
        return None
    numbered = {str(number): chat for number, chat in enumerate(chats, 1)}
    for number, chat in numbered.items():
        run, title = chat.latest_run, chat.title.partition(" [The ")[0]
        state = "" if run.phase == "terminal" else f" ({run.phase})"
        say(f"{number:>3}. {local_time(run.updated_at, '%Y-%m-%d %H:%M')}  {one_line(title, 56)}{state}")

    async def take(line: str) -> None:
        if chosen := numbered.get(as_key(line)):
            await go_to(chosen.session_id)
        else:
            say("That is none of the numbers, so this conversation goes on.", "yellow")

    return Question("Which one? Its number, or Ctrl-C: ", take)


def typed_by_the_person(messages: Sequence[Message]) -> list[str]:
    return [as_typed(message.text) for message in messages if _is_typed(message)]


def show_last_exchanges(messages: Sequence[Message], show_markdown: Callable[[str], None]) -> None:
    starts = [at for at, message in enumerate(messages) if _is_typed(message)][-_EXCHANGES:]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        say(f"> {_shortened(as_typed(messages[start].text))}", "bold")
        exchange = messages[start:end]
        if calls := sum(message.role == "tool" for message in exchange):
            say(f"→ {count(calls, 'call')}", "cyan")
        for answer in [m.text for m in exchange if m.role == "assistant" and m.text][-1:]:
            show_markdown(_shortened(answer))


def _is_typed(message: Message) -> bool:
    """Iris's own notes to the model are in square brackets."""
    return message.role == "user" and not (message.text.startswith("[") and message.text.endswith("]"))


def _shortened(text: str) -> str:
    short = "\n".join(text[: _LINES * 200].split("\n")[:_LINES])
    return short if short.rstrip() == text.rstrip() else f"{short} …"
