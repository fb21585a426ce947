"""`iris acp` and `iris mcp serve`, which speak a protocol on standard input and output."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iris_cli.options import ConfigPath, Debug, EnvFile, Model, Workspace

if TYPE_CHECKING:
    from iris.harness import AgentRunner, RunResult
    from iris_cli.opening import AgentChoice


def acp(config: ConfigPath, model: Model = None, env_file: EnvFile = None, debug: Debug = False) -> None:
    """Be the agent of Zed, JetBrains or another editor that speaks the Agent Client Protocol."""
    from iris_cli.approvals import actor
    from iris_cli.opening import extra
    from iris_cli.protocol_pipes import protocol_pipes
    from iris_cli.signals import until_terminated

    with extra("acp"):
        from iris_acp import serve_editor

    (choice := _anywhere(config, env_file, model, None)).set_up()

    def open_runner(folder: Path | None, servers: Mapping[str, Any]) -> "AgentRunner":
        return replace(choice, workspace=folder).build(mcp_servers=servers)

    def where(folder: Path, result: "RunResult") -> str:
        return _by_command(replace(choice, workspace=folder), result)

    async def serve() -> None:
        async with protocol_pipes() as pipes:
            await serve_editor(open_runner, where, actor() or "a person", *pipes)

    asyncio.run(until_terminated(serve()))


def serve_mcp(
    config: ConfigPath,
    model: Model = None,
    workspace: Workspace = None,
    env_file: EnvFile = None,
    debug: Debug = False,
) -> None:
    """Offer the agent to another, as the MCP tool `ask`."""
    from iris_cli.opening import is_durable, within
    from iris_cli.protocol_pipes import protocol_pipes
    from iris_cli.signals import until_terminated
    from iris_mcp_server.stdio import serve_client

    choice = _anywhere(config, env_file, model, workspace)

    async def serve(runner: "AgentRunner") -> None:
        def where(result: "RunResult") -> str:
            if is_durable(runner):
                return _by_command(choice, result)
            return "in a client that has elicitation, or to set session.backend: sqlite and start again"

        async with protocol_pipes() as pipes:
            await serve_client(runner, where, *pipes)

    within(choice.open(), lambda runner: until_terminated(serve(runner)))


def _anywhere(
    config: Path, env_file: Path | None, model: str | None, workspace: Path | None
) -> "AgentChoice":
    """With paths that a person can use in any folder."""
    from iris_cli.opening import AgentChoice, at_home

    env_file, workspace = (path and at_home(path).absolute() for path in (env_file, workspace))
    return AgentChoice(at_home(config).absolute(), env_file, model, workspace)


def _by_command(choice: "AgentChoice", result: "RunResult") -> str:
    asked = result.pending_interactions[0]
    flags = {
        "permission": "--approve (or --reject)",
        "question": "--answer TEXT",
        "external": "--output TEXT",
    }
    command = choice.command("resume", result.run.run_id, "--interaction", asked.interaction_id)
    return f"in a terminal, with: {command} {flags[asked.kind]}"
