"""`iris maintain` and `iris evolution`."""

from typing import Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile
from iris_cli.terminal import answer, answer_json, count, say

evolution = typer.Typer(help="List and undo what the agent has revised.", no_args_is_help=True)


def maintain(
    config: ConfigPath,
    retry: Annotated[bool, typer.Option("--retry", help="Also try what was set aside.")] = False,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Learn from finished runs now."""
    from iris import IrisConfigError
    from iris.harness import MaintenanceCoordinator
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open_stored()
    if not (reports := within(runner, lambda opened: MaintenanceCoordinator(opened).run_once(retry=retry))):
        raise IrisConfigError.at(config, "has nothing to maintain. Turn on memory.generation or evolution.")
    if as_json:
        answer_json([report.model_dump(mode="json") for report in reports])
    for report in reports:
        if report.is_busy:
            say(f"{report.resource}: someone else is at work on it.", "yellow")
        elif not as_json:
            changes = count(len(report.items) + len(report.revisions), "change")
            runs = count(len(report.runs), "run")
            answer(f"{report.resource}: {runs}, {changes}, {report.usage.total_tokens:,} tokens")
            for item in report.items:
                answer(f"  {'-' if item.forgotten else '+'} {item.item_id} {' '.join(item.text.split())}")
            for revision in report.revisions:
                answer(f"  ~ {revision.revision_id} {revision.path}")
            for revision in report.rejected:
                broken = ", ".join(revision.verdict.broken if revision.verdict else ())
                answer(f"  ✗ {revision.revision_id} {revision.path}: not published, since it breaks {broken}")
        if report.set_aside:
            say(
                f"{report.resource}: {len(report.set_aside):,} set aside, which --retry tries again.",
                "yellow",
            )
        if report.has_more:
            say(
                f"{report.resource}: maintenance.max_requests is used up. Run this again for the rest.",
                "yellow",
            )
        for problem in report.problems:
            say(f"{report.resource}: {problem}", "red")
    if any(report.problems for report in reports):
        raise typer.Exit(Status.FAILED)
    raise typer.Exit(Status.WRONG_STATE if any(report.is_busy for report in reports) else Status.COMPLETED)


@evolution.command("list")
def list_revisions(
    config: ConfigPath, env_file: EnvFile = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Show each revision, with its lines before and after."""
    from iris.harness import MaintenanceCoordinator
    from iris_cli.opening import AgentChoice, within
    from iris_cli.views.revisions import show_revisions

    runner = AgentChoice(config, env_file).open_stored()
    revisions = within(runner, lambda opened: MaintenanceCoordinator(opened).list_revisions(rejected=True))
    if as_json:
        answer_json([revision.model_dump(mode="json") for revision in revisions])
    elif revisions:
        show_revisions(revisions)
    else:
        say("There are no revisions.", "dim")


@evolution.command()
def undo(
    config: ConfigPath,
    revision_id: Annotated[
        str, typer.Argument(metavar="REVISION_ID", help="As `iris evolution list` shows it.")
    ],
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Put a revision's lines back as they were."""
    from iris.harness import MaintenanceCoordinator
    from iris_cli.opening import AgentChoice, within

    runner = AgentChoice(config, env_file).open_stored()
    revision = within(runner, lambda opened: MaintenanceCoordinator(opened).undo_revision(revision_id))
    if as_json:
        answer_json(revision.model_dump(mode="json"))
    else:
        answer(f"Undid {revision_id} in {revision.path}.")
