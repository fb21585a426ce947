"""`iris import` and `export`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from iris_cli.commands.inspecting import ConfigOrDatabase
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile, MemoryNamespace, Owner
from iris_cli.terminal import answer, answer_json, count, say

_MAX_FILE_BYTES = 64 * 1024 * 1024


def import_(
    config: ConfigPath,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="JSON: OpenAI-style chat messages.")],
    session_id: Annotated[str, typer.Option(metavar="ID", help="The new conversation.", show_default=False)],
    owner: Owner = None,
    memory_namespace: MemoryNamespace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Begin a conversation with a history from elsewhere."""
    from iris.exceptions import IrisInputError
    from iris_cli.opening import AgentChoice, at_home, within

    try:
        with at_home(file).open("rb") as opened:
            if len(data := opened.read(_MAX_FILE_BYTES + 1)) > _MAX_FILE_BYTES:
                raise IrisInputError(f"{file} is over the limit of 64 MiB.")
        given = json.loads(data)
    except OSError as error:
        raise IrisInputError(f"{file} can't be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise IrisInputError(f"{file} is not JSON in Unicode: {error}.") from None
    messages: Any = given.get("messages") if isinstance(given, dict) else given
    imported = within(
        AgentChoice(config, env_file).open_stored(),
        lambda runner: runner.import_messages(
            session_id, messages, owner=owner, memory_namespace=memory_namespace
        ),
    )
    if left_out := imported.system_messages_left_out:
        say(f"Left out {count(left_out, 'system message')}: the agent has its own system text.", "yellow")
    if as_json:
        answer_json(
            {
                "session_id": imported.session_id,
                "messages": len(imported.messages),
                "system_messages_left_out": left_out,
            }
        )
    else:
        answer(
            f"Imported {count(len(imported.messages), 'message')} into conversation '{imported.session_id}'."
        )


def export(
    config: ConfigOrDatabase,
    session_id: Annotated[str, typer.Argument(metavar="SESSION_ID", help="The conversation.")],
    form: Annotated[
        Literal["json", "markdown"], typer.Option("--format", help="`iris import` reads the JSON.")
    ] = "json",
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Print a conversation's messages."""
    from iris_cli.opening import open_reader, within
    from iris_cli.views.exported import as_markdown

    if as_json and form != "json":
        raise typer.BadParameter("--json can't go with --format markdown")
    messages = within(open_reader(config, env_file), lambda reader: reader.export_messages(session_id))
    if form == "json":
        answer_json(messages)
    else:
        answer(as_markdown(messages))
