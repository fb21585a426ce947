"""The arguments that several commands take."""

import logging
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


def _turn_on_debugging(wanted: bool) -> bool:
    if wanted:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("iris").setLevel(logging.DEBUG)
    return wanted


ConfigPath = Annotated[
    Path, typer.Argument(metavar="CONFIG", help="The agent's YAML file.", show_default=False)
]
EnvFile = Annotated[
    Path | None, typer.Option("--env-file", help="Read keys and settings from this dotenv file.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Debug = Annotated[bool, typer.Option("--debug", callback=_turn_on_debugging, help="Show tracebacks.")]
RunId = Annotated[str, typer.Argument(metavar="RUN_ID", help="As `iris runs` lists it.", show_default=False)]


def _if_typed(context: typer.Context, steps: int) -> int | None:
    """The flag's default must not override the YAML's `limits`."""
    source = context.get_parameter_source("max_steps")
    return steps if source and source.name == "COMMANDLINE" else None


MaxSteps = Annotated[
    int | None,
    typer.Option("--max-steps", min=1, callback=_if_typed, help="The most model requests in a run."),
]
MaxTokens = Annotated[
    int | None, typer.Option("--max-tokens", min=1, help="The most tokens, in and out, in a run.")
]


def _an_amount(dollars: float | None) -> float | None:
    if dollars is not None and not 0 < dollars < 1e12:
        raise typer.BadParameter("must be an amount over 0")
    return dollars


MaxCost = Annotated[
    float | None,
    typer.Option("--max-cost", metavar="USD", callback=_an_amount, help="The most dollars in a run."),
]
NoTools = Annotated[bool, typer.Option("--no-tools", help="Offer the model no tools.")]
Model = Annotated[str | None, typer.Option("--model", metavar="PROVIDER/NAME", help="Use another model.")]
Workspace = Annotated[Path | None, typer.Option("--workspace", help="Use another workspace folder.")]


class ApprovalPolicy(StrEnum):
    ASK = "ask"
    WAIT = "wait"
    REJECT = "reject"


OnApproval = Annotated[
    ApprovalPolicy,
    typer.Option(
        "--on-approval", help="ask on a terminal and wait elsewhere; always wait; or reject and go on."
    ),
]
MemoryNamespace = Annotated[
    str | None, typer.Option("--memory-namespace", help="Write memory here, and read it too.")
]
Owner = Annotated[
    str | None, typer.Option("--owner", metavar="ID", help="The person whose conversation it is.")
]


class UnknownOutcome(StrEnum):
    STOP = "stop"
    REPORT = "report"
    RETRY = "retry"


OnUnknown = Annotated[
    UnknownOutcome,
    typer.Option(
        "--on-unknown", help="For a call that may have run: end the run, tell the model, or run it again."
    ),
]


def _local_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("write a date such as 2026-03-14, or 2026-03-14T09:30") from None


Since = Annotated[
    datetime | None, typer.Option(metavar="DATE", parser=_local_time, help="Only from this local time on.")
]
TotalCost = Annotated[
    float | None,
    typer.Option("--max-cost", metavar="USD", callback=_an_amount, help="The most dollars for all of them."),
]
Jobs = Annotated[int, typer.Option("--jobs", min=1, max=256, help="How many to run at once.")]
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask first.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what it would do.")]
