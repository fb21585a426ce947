"""`iris rerun`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile, Jobs, Model, Since, TotalCost, Workspace
from iris_cli.terminal import answer_json, count, say

if TYPE_CHECKING:
    from iris.harness import AgentRunner

_PAGE = 200


def rerun(
    config: ConfigPath,
    run_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN_ID]...", help="As `iris runs` lists them.", show_default=False),
    ] = None,
    since: Since = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many, the newest.")] = None,
    live_reads: Annotated[
        bool, typer.Option("--live-reads", help="Let read-only tools answer calls that were not recorded.")
    ] = False,
    max_cost: TotalCost = None,
    jobs: Jobs = 4,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Do recorded runs again, with no side effect. Exits 1 unless all make the same calls."""
    from iris.harness import AgentRunner
    from iris_cli.opening import AgentChoice, within
    from iris_cli.signals import until_terminated
    from iris_cli.views.reruns import Summary, show_report

    if bool(run_ids) == bool(since or limit):
        raise typer.BadParameter("name runs, or choose them with --since or --limit")
    summary, reports = Summary(), []

    async def work(runner: AgentRunner) -> None:
        chosen = list(dict.fromkeys(run_ids or await _completed(runner, since, limit)))
        say(f"Running {count(len(chosen), 'run')} again.", "dim")
        async for report in runner.rerun_many(
            chosen, model=model, live_reads=live_reads, max_cost_usd=max_cost, concurrency=jobs
        ):
            summary.add(report)
            place = f"[{summary.verdicts.total()}/{len(chosen)}]"
            if as_json:
                reports.append(report.model_dump(mode="json"))
                say(f"{place} {report.run_id} {report.verdict}", "dim")
            else:
                show_report(place, report)

    within(
        AgentChoice(config, env_file, model, workspace).open_stored(),
        lambda runner: until_terminated(work(runner)),
    )
    if as_json:
        answer_json({"runs": reports, "summary": summary.as_json()})
    else:
        summary.show()
    raise typer.Exit(Status.COMPLETED if summary.verdicts.keys() == {"same"} else Status.FAILED)


async def _completed(runner: "AgentRunner", since: datetime | None, limit: int | None) -> list[str]:
    """This agent's, oldest first. One that was cut short has no whole course to compare with."""
    from iris.exceptions import IrisNotFoundError

    name, found, before = runner.describe_configuration().agent_config.name, list[str](), None
    while (limit is None or len(found) < limit) and (
        page := await runner.list_runs(phase="terminal", since=since, before=before, limit=_PAGE)
    ):
        found += [run.run_id for run in page if (run.agent_id, run.stop_reason) == (name, "completed")]
        before = page[-1].run_id
    if not found:
        raise IrisNotFoundError(f"The agent '{name}' has no completed run{' in that time' if since else ''}.")
    return found[:limit][::-1]
