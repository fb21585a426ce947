"""`iris memory`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile
from iris_cli.terminal import answer, answer_json, say

if TYPE_CHECKING:
    from iris.memory import MemoryItem

app = typer.Typer(help="Read and change what the agent remembers.", no_args_is_help=True)

Namespace = Annotated[str | None, typer.Option(help="Default: those that the agent uses.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to show.")]


@app.command("list")
def list_items(
    config: ConfigPath,
    namespace: Namespace = None,
    limit: Limit = 50,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List items, the most recently changed first."""
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open()
    _show(within(runner, lambda opened: opened.memory.list(namespace=namespace, limit=limit)), as_json)


@app.command()
def search(
    config: ConfigPath,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Any text.")],
    namespace: Namespace = None,
    limit: Limit = 8,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Search as the model would."""
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open()
    _show(
        within(runner, lambda opened: opened.memory.search(query, namespace=namespace, limit=limit)), as_json
    )


@app.command()
def add(
    config: ConfigPath,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One fact or preference.")],
    category: Annotated[str, typer.Option(help="Any word.")] = "fact",
    namespace: Namespace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Add an item, and print its id."""
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open()
    item = within(runner, lambda opened: opened.memory.add(text, category=category, namespace=namespace))
    if as_json:
        answer_json(item.model_dump(mode="json"))
    else:
        answer(item.item_id)


@app.command()
def forget(
    config: ConfigPath,
    item_id: Annotated[str, typer.Argument(metavar="ITEM_ID", help="As `iris memory list` shows it.")],
    reason: Annotated[str, typer.Option(help="Kept in its history.", show_default=False)] = "",
    erase: Annotated[
        bool, typer.Option("--erase", help="Remove it for good, with its history, copies and overview.")
    ] = False,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Stop an item from being found. Its history stays, unless it is erased."""
    from iris_cli.opening import AgentChoice, within

    if erase and reason:
        raise typer.BadParameter("an erased item has no history to keep --reason in")
    runner = AgentChoice(config, env_file).open()
    if erase:
        within(runner, lambda opened: opened.memory.erase(item_id))
        fields = {"item_id": item_id, "erased": True}
    else:
        fields = within(runner, lambda opened: opened.memory.forget(item_id, reason=reason)).model_dump(
            mode="json"
        )
    if as_json:
        answer_json(fields)
    else:
        answer(f"{'Erased' if erase else 'Forgot'} {item_id}.")


def _show(items: "Sequence[MemoryItem]", as_json: bool) -> None:
    from iris_cli.views.layout import table

    if as_json:
        answer_json([item.model_dump(mode="json") for item in items])
    elif items:
        rows = ((i.item_id, i.namespace, i.category, i.origin, " ".join(i.text.split())) for i in items)
        table(rows, "item", "namespace", "category", "from", "text")
    else:
        say("There are no such items.", "dim")
