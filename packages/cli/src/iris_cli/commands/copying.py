"""`iris copy` and `iris backup`."""

import re
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile
from iris_cli.terminal import answer, answer_json, count, say

if TYPE_CHECKING:
    from iris import AgentRunner
    from iris.store import CopyReport, LifecycleStore

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_CONNECTION_STRING = re.compile(r"^\s*[\w+]+://|password\s*=")


def copy(
    source: Annotated[str, typer.Argument(help="An agent's YAML, or a SQLite file.", show_default=False)],
    target: Annotated[str, typer.Argument(help="The same. A new *.db file is made.", show_default=False)],
    session_ids: Annotated[
        list[str] | None,
        typer.Option("--session-id", metavar="ID", help="Only this conversation. It may be repeated."),
    ] = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Copy conversations and memory to another store."""
    import asyncio

    if any(map(_CONNECTION_STRING.search, (source, target))):
        # Not quoted, since it may hold a password.
        raise typer.BadParameter(
            "a database's URL goes in IRIS_DATABASE_URL. Name a YAML with session.backend: postgres here."
        )
    report = asyncio.run(_copy(source, target, session_ids or None, env_file))
    tallies = {"conversation": report.sessions, "memory item": report.memory_items}
    if as_json:
        answer_json(report.model_dump(mode="json"))
    for noun, tally in tallies.items():
        if tally and not as_json:
            answer(f"Copied {count(tally.copied, noun)}; {tally.unchanged:,} already there.")
        for skipped in tally.skipped if tally else ():
            say(f"Skipped {noun} '{skipped.id}'. {skipped.message}", "yellow")
    if any(tally and tally.skipped for tally in tallies.values()):
        raise typer.Exit(Status.WRONG_STATE)


def backup(
    config: ConfigPath,
    target: Annotated[Path, typer.Argument(help="A new folder.", show_default=False)],
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Make a consistent copy of the store and of memory, even while they are in use."""
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open_stored(memory_will_do=True)
    files = list(map(str, within(runner, lambda opened: opened.back_up(target))))
    if as_json:
        answer_json({"files": files})
    else:
        answer("\n".join(files))


async def _copy(
    source: str, target: str, session_ids: list[str] | None, env_file: Path | None
) -> "CopyReport":
    from iris.store import copy_sessions

    async with AsyncExitStack() as closing:
        ours = _open(source, env_file, closing, is_target=False)
        theirs = _open(target, env_file, closing, is_target=True)
        report = await copy_sessions(ours, theirs, session_ids=session_ids)
        if _has_memory(ours) and not _has_memory(theirs) and not session_ids:
            say("Memory was not copied, since the target is not an agent with memory enabled.", "yellow")
        return report


def _open(
    given: str, env_file: Path | None, closing: AsyncExitStack, *, is_target: bool
) -> "AgentRunner | LifecycleStore":
    from iris import reset
    from iris.store import SQLiteStore
    from iris_cli.opening import AgentChoice, at_home, is_database

    path = at_home(Path(given))
    opened: AgentRunner | LifecycleStore
    if is_database(path) or (is_target and path.suffix in _DATABASE_SUFFIXES):
        opened = SQLiteStore(path)
    else:
        # Opening an agent sets the process's configuration, which the other side may have done.
        reset()
        agent = AgentChoice(path, env_file)
        # An agent that stores no conversations may still have memory to give.
        opened = agent.open_stored(memory_will_do=not is_target)
    closing.push_async_callback(opened.aclose)
    return opened


def _has_memory(side: "AgentRunner | LifecycleStore") -> bool:
    from iris import AgentRunner
    from iris_cli.opening import has_memory

    return isinstance(side, AgentRunner) and has_memory(side)
