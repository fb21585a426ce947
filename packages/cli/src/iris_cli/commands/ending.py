"""`iris cancel`, `delete` and `prune`."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, DryRun, EnvFile, RunId, Yes
from iris_cli.terminal import answer, answer_json, count, inert, say

if TYPE_CHECKING:
    from iris.harness import Deletion, SessionDeletion


def cancel(
    config: ConfigPath,
    run_id: RunId,
    reason: Annotated[str | None, typer.Option(help="Recorded with the cancellation.")] = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """End a run, whichever process holds it. The conversation stays."""
    from iris_cli.approvals import actor
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open_stored()
    result = within(runner, lambda opened: opened.cancel(run_id, reason=reason, actor=actor()))
    if as_json:
        answer_json(result.model_dump(mode="json"))
    if result.run.stop_reason != "cancelled":
        say(f"Run '{run_id}' had already ended: {result.run.stop_reason}.", "yellow")
        raise typer.Exit(Status.WRONG_STATE)
    if not as_json:
        answer(f"Run '{run_id}' is cancelled.")


def delete(
    config: ConfigPath,
    session_id: Annotated[
        str | None, typer.Argument(metavar="[SESSION_ID]", help="The conversation to erase.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="ID", help="Erase all of this person's data instead.")
    ] = None,
    yes: Yes = False,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Erase a conversation for good, or all that is one person's."""
    from iris_cli.opening import AgentChoice, within

    if (session_id is None) == (owner is None):
        raise typer.BadParameter("name either a conversation or an --owner")
    runner = AgentChoice(config, env_file).open_stored()
    deletion: Deletion | SessionDeletion
    if session_id is not None:
        _confirm(f"Erase conversation '{session_id}' for good?", yes)
        deletion = within(runner, lambda opened: opened.delete_session(session_id))
        said = f"Erased conversation '{session_id}' and its {count(deletion.runs, 'run')}."
    else:
        _confirm(f"Erase all conversations, uploads and memory of '{owner}' for good?", yes)
        deletion = within(runner, lambda opened: opened.delete_owner(owner or ""))
        items = count(len(deletion.memory_items), "memory item")
        said = f"Erased {_amount(deletion)}, and {items}, of '{owner}'."
    _report(deletion, said, as_json)


def _ago(text: str) -> datetime:
    units = {"h": "hours", "d": "days", "w": "weeks"}
    if not (found := re.fullmatch(r"([0-9]{1,4})([hdw])", text)):
        raise typer.BadParameter("write up to 9999 hours, days or weeks, such as 12h, 90d or 4w")
    return datetime.now(UTC) - timedelta(**{units[found[2]]: int(found[1])})


def prune(
    config: ConfigPath,
    before: Annotated[
        datetime,
        typer.Option(
            "--older-than", metavar="AGE", parser=_ago, help="How long they have been idle, such as 90d."
        ),
    ],
    dry_run: DryRun = False,
    yes: Yes = False,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Erase the agent's old conversations for good. It takes none that has an unfinished run."""
    from iris_cli.opening import AgentChoice, within

    def pruned(*, dry_run: bool) -> "Deletion":
        runner = AgentChoice(config, env_file).open_stored()
        return within(runner, lambda opened: opened.prune(before, dry_run=dry_run))

    if dry_run:
        found = pruned(dry_run=True)
        _report(found, "\n".join([*found.session_ids, f"Would erase {_amount(found)}."]), as_json)
        return
    if not yes and (found := pruned(dry_run=True)).session_ids:
        _confirm(f"Erase {_amount(found)} for good?", yes)
    _report(deletion := pruned(dry_run=False), f"Erased {_amount(deletion)}.", as_json)


def _confirm(question: str, yes: bool) -> None:
    from iris_cli.approvals import on_a_terminal

    if not yes and not on_a_terminal():
        raise typer.BadParameter("there is no terminal to ask on. Add --yes.")
    if not yes:
        typer.confirm(inert(question), abort=True, err=True)


def _amount(deletion: "Deletion") -> str:
    return f"{count(len(deletion.session_ids), 'conversation')} with {count(deletion.runs, 'run')}"


def _report(deletion: "Deletion | SessionDeletion", said: str, as_json: bool) -> None:
    if as_json:
        answer_json(deletion.model_dump(mode="json"))
        return
    answer(said)
    for fork in deletion.remaining_forks:
        answer(f"Its fork '{fork}' remains, with its own copy of the history.")
    if items := deletion.remaining_memory_items:
        answer(f"These memory items cite it, and remain: {', '.join(items)}")
    if revisions := deletion.remaining_revisions:
        answer(f"These revisions were learned from it, and remain: {', '.join(revisions)}")
