"""The list of commands. Each imports the SDK inside its body, so that `--help` stays quick."""

import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import iris
from iris_cli.commands import (
    authoring,
    copying,
    doors,
    ending,
    histories,
    inspecting,
    maintaining,
    mcp,
    remembering,
    rerunning,
    rewinding,
    running,
    sandbox,
    serving,
    testing,
)
from iris_cli.exits import report_failure
from iris_cli.options import Debug
from iris_cli.terminal import close_answers

app = typer.Typer(
    name="iris",
    help="Run an LLM agent that one YAML file declares.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _add(panel: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


_add(
    "Run",
    running.run,
    running.chat,
    running.resume,
    running.recover,
    running.retry,
    ending.cancel,
    ending.delete,
    ending.prune,
    copying.copy,
    copying.backup,
    histories.import_,
    histories.export,
    running.transcribe,
)
_add("Serve", serving.serve, serving.worker, doors.acp)
_add("Rewind", rewinding.diff, rewinding.undo, rewinding.redo)
_add(
    "Inspect",
    inspecting.describe,
    inspecting.sessions,
    inspecting.runs,
    inspecting.explain,
    inspecting.replay,
    inspecting.usage,
)
_add("Test", rerunning.rerun, testing.test)
_add("Write", authoring.init, authoring.check, authoring.schema)
_add("Learn", maintaining.maintain)
app.add_typer(remembering.app, name="memory", rich_help_panel="Learn")
app.add_typer(maintaining.evolution, name="evolution", rich_help_panel="Learn")
app.add_typer(mcp.app, name="mcp", rich_help_panel="Write")
app.add_typer(sandbox.app, name="sandbox", rich_help_panel="Write")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(iris.__version__)
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
    debug: Debug = False,
) -> None:
    """The options do their work in their callbacks."""


def run_app() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # The shell closed it. Left so, the next file that is opened would take its place.
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r"))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app(prog_name="iris")
    except Exception as error:
        if logging.getLogger("iris").isEnabledFor(logging.DEBUG):
            raise
        sys.exit(report_failure(error))
    finally:
        close_answers()
