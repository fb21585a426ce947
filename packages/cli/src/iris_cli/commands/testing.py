"""`iris test`."""

from pathlib import Path
from typing import Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile, Jobs, Model, TotalCost, Workspace
from iris_cli.terminal import answer, answer_json, say


def test(
    config: ConfigPath,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Cases, or folders of them.", show_default=False)
    ],
    add: Annotated[
        str | None,
        typer.Option("--add", metavar="RUN_ID", help="Write this run to PATH as a case, and run nothing."),
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use the recorded replies. It needs no key.")
    ] = False,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="Run each case this often.")] = 1,
    pass_rate: Annotated[
        float, typer.Option(min=0.01, max=1, help="The share of a case's repeats that must pass.")
    ] = 1.0,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a JUnit report.")] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="PROVIDER/NAME", help="The model that judges rubrics.")
    ] = None,
    max_cost: TotalCost = None,
    jobs: Jobs = 4,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Run test cases, with no side effect. Exits 1 if any fails."""
    from iris.harness import AgentRunner
    from iris.testing import CaseResult, load_cases, run_cases, save_case
    from iris_cli.junit import junit_report
    from iris_cli.opening import AgentChoice, at_home, within
    from iris_cli.signals import until_terminated
    from iris_cli.views.cases import Repeats, show_case, show_summary

    choice = AgentChoice(config, env_file, model, workspace)
    if add is not None:
        if len(paths) > 1:
            raise typer.BadParameter("--add takes one PATH")
        file = within(choice.open_stored(), lambda runner: save_case(runner, add, paths[0]))
        if as_json:
            answer_json({"file": str(file)})
        else:
            answer(str(file))
        say("Read it before you commit it: it holds what was said, and the tools' results.", "dim")
        return
    cases, done = load_cases(*paths), list[Repeats]()

    async def work(runner: AgentRunner) -> None:
        each, results = [case for case in cases for _ in range(repeat)], list[CaseResult]()
        async for result in run_cases(
            runner, each, offline=offline, judge=judge, max_cost_usd=max_cost, concurrency=jobs
        ):
            if len(results := [*results, result]) == repeat:
                done.append(Repeats(results, pass_rate))
                results = []
                if not as_json:
                    show_case(done[-1])

    within(choice.open(), lambda runner: until_terminated(work(runner)))
    if as_json:
        answer_json([one.as_json() for one in done])
    else:
        show_summary(done)
    if junit:
        at_home(junit).parent.mkdir(parents=True, exist_ok=True)
        at_home(junit).write_bytes(junit_report(config.stem, done))
    raise typer.Exit(Status.COMPLETED if all(one.passed for one in done) else Status.FAILED)
