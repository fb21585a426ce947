"""`iris describe`, `sessions`, `runs`, `explain`, `replay` and `usage`. None needs a key."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile, Model, NoTools, RunId, Since, Workspace
from iris_cli.terminal import answer_json, say

ConfigOrDatabase = Annotated[
    Path, typer.Argument(metavar="CONFIG", help="The agent's YAML file, or its database.", show_default=False)
]


class Phase(StrEnum):
    QUEUED = "queued"
    ACTIVE = "active"
    WAITING = "waiting"
    TERMINAL = "terminal"


def describe(
    config: ConfigPath,
    with_defaults: Annotated[
        bool, typer.Option("--all", help="List the keys at their defaults too.")
    ] = False,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="First get the tools ready, as a run would.")
    ] = False,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show the effective configuration, and where each value came from."""
    from iris.harness import AgentRunner, EffectiveConfiguration
    from iris_cli.opening import AgentChoice, within
    from iris_cli.views.configuration import show_configuration

    async def read(runner: AgentRunner) -> EffectiveConfiguration:
        if prepare:
            await runner.aprepare()
        return runner.describe_configuration()

    described = within(AgentChoice(config, env_file).open(), read)
    if as_json:
        answer_json(described.model_dump(mode="json"))
    else:
        show_configuration(described, with_defaults=with_defaults)


def sessions(
    config: ConfigOrDatabase,
    before: Annotated[str | None, typer.Option(metavar="RUN_ID", help="Only older than this run.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many to list.")] = 20,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List conversations with their titles, the most recently used first."""
    from iris_cli.opening import open_reader, within
    from iris_cli.views.history import show_sessions

    listed = within(open_reader(config, env_file), lambda one: one.list_sessions(before=before, limit=limit))
    if as_json:
        answer_json([session.model_dump(mode="json") for session in listed])
    elif not listed:
        say("There are no conversations.", "dim")
    else:
        show_sessions(listed)
        if len(listed) == limit:
            say(f"For older ones, add --before {listed[-1].latest_run.run_id}", "dim")


def runs(
    config: ConfigOrDatabase,
    session_id: Annotated[str | None, typer.Option(help="Only this conversation's runs.")] = None,
    phase: Annotated[Phase | None, typer.Option(help="Only the runs in this phase.")] = None,
    since: Since = None,
    before: Annotated[str | None, typer.Option(metavar="RUN_ID", help="Only older than this run.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many to list.")] = 20,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """List runs, newest first."""
    from iris.harness import Run, RunQueued, RunReader, RunStarted
    from iris_cli.opening import open_reader, within
    from iris_cli.views.history import show_runs

    async def read(reader: RunReader) -> list[tuple[Run, str]]:
        found = await reader.list_runs(session_id, phase, since, before=before, limit=limit)
        firsts = [None if as_json else (await reader.list_events(run.run_id, limit=1))[0] for run in found]
        inputs = [event.message.text if isinstance(event, RunQueued | RunStarted) else "" for event in firsts]
        return list(zip(found, inputs, strict=True))

    listed = within(open_reader(config, env_file), read)
    if as_json:
        answer_json([run.model_dump(mode="json") for run, _ in listed])
    elif not listed:
        say("There are no runs.", "dim")
    else:
        show_runs(listed)
        if len(listed) == limit:
            say(f"For older runs, add --before {listed[-1][0].run_id}", "dim")


def explain(
    config: ConfigOrDatabase,
    run_id: RunId,
    step: Annotated[int | None, typer.Option(min=0, help="Show this step's request. The first is 0.")] = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show a run's timeline, or the exact request of one step."""
    from iris.harness import RunExplanation, RunReader, StepExplanation
    from iris_cli.opening import open_reader, within
    from iris_cli.views.history import show_explanation, show_step

    async def read(reader: RunReader) -> RunExplanation | StepExplanation:
        return await reader.explain(run_id, step)

    explanation = within(open_reader(config, env_file), read)
    if as_json:
        answer_json(explanation.model_dump(mode="json"))
    elif isinstance(explanation, StepExplanation):
        show_step(explanation)
    else:
        show_explanation(explanation)


def replay(
    config: ConfigPath,
    run_id: RunId,
    no_tools: NoTools = False,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Say whether today's configuration would have sent the same requests. Exits 1 if not."""
    from iris_cli.opening import AgentChoice, within
    from iris_cli.views.history import show_replay

    report = within(
        AgentChoice(config, env_file, model, workspace, no_tools).open_stored(),
        lambda runner: runner.replay(run_id),
    )
    if as_json:
        answer_json(report.model_dump(mode="json"))
    else:
        show_replay(report)
    raise typer.Exit(Status.COMPLETED if report.same else Status.FAILED)


def usage(
    config: ConfigOrDatabase,
    by: Annotated[Literal["day", "model", "conversation"], typer.Option(help="What to sum by.")] = "day",
    since: Since = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Sum the tokens and the estimated cost of all that is stored."""
    from iris_cli.opening import open_reader, within
    from iris_cli.views.spending import show_totals

    totals = within(open_reader(config, env_file), lambda reader: reader.sum_usage(by, since=since))
    if as_json:
        answer_json([total.model_dump(mode="json") for total in totals])
    else:
        show_totals(totals, by)
