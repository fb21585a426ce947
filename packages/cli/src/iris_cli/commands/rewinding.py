"""`iris diff`, `undo` and `redo`. None needs a key."""

from typing import TYPE_CHECKING, Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, DryRun, EnvFile, RunId, Workspace, Yes
from iris_cli.terminal import answer_json, say

if TYPE_CHECKING:
    from iris_cli.opening import AgentChoice


def diff(
    config: ConfigPath,
    run_id: RunId,
    names_only: Annotated[bool, typer.Option("--names-only", help="Leave out the patches.")] = False,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show what a run changed in the workspace."""
    from iris_cli.opening import AgentChoice, within
    from iris_cli.views.changes import show_diff

    runner = AgentChoice(config, env_file, workspace=workspace).open_stored()
    found = within(runner, lambda opened: opened.diff(run_id, patches=not names_only))
    if as_json:
        answer_json(found.model_dump(mode="json"))
    else:
        show_diff(found, _answer, with_patches=not names_only)


def undo(
    config: ConfigPath,
    run_id: RunId,
    yes: Yes = False,
    dry_run: DryRun = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also what may be someone else's change, or can't be redone.")
    ] = False,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Take back what a run changed in the workspace. Exits 1 if something is left alone."""
    from iris_cli.opening import AgentChoice

    agent = AgentChoice(config, env_file, workspace=workspace)
    _rewind(agent, run_id, undoes=True, force=force, yes=yes, dry_run=dry_run, as_json=as_json)


def redo(
    config: ConfigPath,
    run_id: RunId,
    yes: Yes = False,
    dry_run: DryRun = False,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Take back the undo of a run. Exits 1 if something is left alone."""
    from iris_cli.opening import AgentChoice

    agent = AgentChoice(config, env_file, workspace=workspace)
    _rewind(agent, run_id, undoes=False, force=False, yes=yes, dry_run=dry_run, as_json=as_json)


def _rewind(
    agent: "AgentChoice", run_id: str, *, undoes: bool, force: bool, yes: bool, dry_run: bool, as_json: bool
) -> None:
    from functools import partial

    from iris.harness import AgentRunner, UndoReport
    from iris_cli.approvals import Interrupted, as_key, on_a_terminal, read_line
    from iris_cli.opening import within
    from iris_cli.views.changes import can_be_forced, has_work, show_outcome, show_plan

    write = say if as_json else _answer

    async def ask_and_do(runner: AgentRunner) -> UndoReport:
        act = partial(runner.undo, run_id, force=force) if undoes else partial(runner.redo, run_id)
        show_plan(plan := await act(dry_run=True), write)
        if undoes and can_be_forced(plan):
            say("--force takes back more of these.", "dim")
        if not has_work(plan):
            write(f"There is nothing to {'undo' if undoes else 'redo'}.", "")
        if dry_run or not has_work(plan):
            return plan
        if not yes and not on_a_terminal():
            raise typer.BadParameter("there is no terminal to ask on. Add --yes.")
        if not yes and as_key(await read_line("Go ahead? [y]es or [n]o: ") or "") not in ("y", "yes"):
            say("Nothing was changed.", "yellow")
            raise typer.Exit(Status.FAILED)
        show_outcome(plan, done := await act(), write)
        say(f"To take this back: {agent.command('redo' if undoes else 'undo', run_id)}", "dim")
        return done

    try:
        report = within(agent.open_stored(), ask_and_do)
    except Interrupted:
        raise typer.Exit(Status.INTERRUPTED) from None
    if as_json:
        answer_json(report.model_dump(mode="json"))
    raise typer.Exit(Status.FAILED if report.left_alone else Status.COMPLETED)


def _answer(line: str, style: str) -> None:
    from iris_cli.terminal import answer, answers, console, inert

    if answers().isatty():
        console(stderr=False).print(inert(line), style=style or None, soft_wrap=True)
    else:
        answer(line)
