"""`iris serve` and `iris worker`."""

from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile, OnUnknown, UnknownOutcome
from iris_cli.terminal import answer, answer_json, count, say

if TYPE_CHECKING:
    from iris.harness import AgentRunner, RunResult

_STOPPING = "Stopping once each run has finished its step. Do that again to stop at once."


def serve(
    config: ConfigPath,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Answer to this host name too. Repeatable.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Let this site's pages call /api/ag-ui. Repeatable."),
    ] = None,
    queue: Annotated[bool, typer.Option("--queue", help="Only accept work, for `iris worker`.")] = False,
    env_file: EnvFile = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Offer the agent over HTTP, with a page to talk to it."""
    from iris.harness import MaintenanceCoordinator
    from iris_cli.opening import AgentChoice, extra, is_durable, within
    from iris_cli.signals import asked_to_stop

    with extra("server"):
        from iris_server import create_app, hosting
        from iris_server.app import configured_token, new_token

    spare_token = new_token()
    runner = AgentChoice(config, env_file).open(spare_token, None if queue else "wait")

    async def run(runner: "AgentRunner") -> None:
        async with AsyncExitStack() as stack:
            listener, wake = stack.enter_context(hosting.listen(host, port)), None
            if queue:
                with extra("postgres"):
                    from iris_worker import open_queue
                wake = (await stack.enter_async_context(open_queue(runner))).wake
            else:
                await stack.enter_async_context(MaintenanceCoordinator(runner))
            app = create_app(
                runner,
                allowed_hosts=[host, *(allow_host or ())],
                allowed_origins=allow_origin or (),
                wake_workers=wake,
            )
            stop = stack.enter_context(asked_to_stop(_STOPPING))
            await stack.enter_async_context(app.router.lifespan_context(app))
            if not is_durable(runner):
                say(
                    "Conversations end with this process. To keep them, set session.backend: sqlite.",
                    "yellow",
                )
            name = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
            # A token that was configured is kept out of logs.
            fragment = f"#token={spare_token}" if configured_token() == spare_token else ""
            url = f"http://{name}:{listener.getsockname()[1]}/{fragment}"
            if as_json:
                answer_json({"url": url})
            else:
                answer(f"Iris is at {url}")
            await hosting.serve(app, listener, stop)

    within(runner, run)


def worker(
    config: ConfigPath,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, help="How many conversations at once.")] = 16,
    on_unknown: OnUnknown = UnknownOutcome.STOP,
    env_file: EnvFile = None,
    debug: Debug = False,
) -> None:
    """Do the work that `iris serve --queue` accepts, and recover what other workers drop."""
    from iris.harness import MaintenanceCoordinator
    from iris_cli.opening import AgentChoice, extra, within
    from iris_cli.signals import asked_to_stop

    with extra("postgres"):
        from iris_worker import open_queue, work

    async def run(runner: "AgentRunner") -> None:
        async with open_queue(runner) as queue, MaintenanceCoordinator(runner):
            await runner.aprepare(require_key=True)
            with asked_to_stop(_STOPPING) as stop:
                say(f"Ready for {count(concurrency, 'conversation')} at once.")
                await work(
                    runner, queue, stop, concurrency=concurrency, on_unknown=on_unknown, report=_report
                )

    within(AgentChoice(config, env_file).open(), run)


def _report(result: "RunResult") -> None:
    run, cause = result.run, f": {result.error.message}" if result.error else ""
    say(f"run {run.run_id} · session {run.session_id} · {run.stop_reason or run.phase}{cause}", "dim")
