"""`iris check`, `init` and `schema`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from iris_cli.exits import Status
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile
from iris_cli.terminal import answer, answer_json, say


def check(
    config: ConfigPath, env_file: EnvFile = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Validate the agent and every file that it refers to. Needs no key, and writes nothing."""
    from iris import IrisConfigError
    from iris_cli.opening import AgentChoice

    # Importing the agent's tool modules would leave __pycache__ folders.
    sys.dont_write_bytecode = True
    try:
        described = AgentChoice(config, env_file).open().describe_configuration()
    except IrisConfigError as error:
        if not as_json:
            raise
        answer_json({"ok": False, "problems": [p.model_dump() for p in error.problems], "warnings": []})
        raise typer.Exit(Status.BAD_USAGE) from None
    documents = described.source_documents
    warnings = [
        *described.warnings,
        *(f"{d.original_path}: is not UTF-8, and fails when it is used" for d in documents if d.text is None),
        *(
            f"{d.original_path}: Iris has no prompt of this name"
            for d in documents
            if d.kind == "unused_prompt"
        ),
    ]
    if as_json:
        answer_json({"ok": True, "problems": [], "warnings": warnings})
    else:
        for warning in warnings:
            say(f"warning: {warning}", "yellow")
        answer(f"{config}: ok")


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the new agent.")],
    template: Annotated[str, typer.Option(help="file-agent or coding-agent.")] = "file-agent",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Start a new agent from a template."""
    from iris.templates import scaffold_template

    files = [str(path) for path in scaffold_template(template, directory, overwrite=overwrite)]
    if as_json:
        answer_json({"files": files})
        return
    answer("\n".join(files))
    config = shlex.quote(str(directory / "agent.yaml"))
    say(f"Choose a model in agent.yaml and set its key. Then: iris chat {config}", "dim")


def schema(as_json: AsJson = True, debug: Debug = False) -> None:
    """Print the JSON Schema of an agent's YAML, for editors."""
    from iris.agents import AgentConfig

    described = AgentConfig.model_json_schema()
    described["properties"]["extends"] = {"type": "string", "description": "The YAML that this one changes."}
    # With it, the other file may have what is required.
    described["anyOf"] = [{"required": described.pop("required")}, {"required": ["extends"]}]
    answer_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **described})
