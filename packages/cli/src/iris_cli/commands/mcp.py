"""`iris mcp`."""

from typing import Annotated

import typer

from iris_cli.commands.doors import serve_mcp
from iris_cli.options import AsJson, ConfigPath, Debug, EnvFile
from iris_cli.terminal import answer, answer_json, count, say

app = typer.Typer(help="Serve an agent over MCP, or see and log in to its own servers.", no_args_is_help=True)
app.command("serve")(serve_mcp)

Server = Annotated[
    str, typer.Argument(metavar="SERVER", help="As the MCP file names it.", show_default=False)
]
_LOGINS = {"logged_in": "logged in", "expired": "login expired", "client_credentials": "client credentials"}


@app.command("list")
def list_servers(
    config: ConfigPath, env_file: EnvFile = None, as_json: AsJson = False, debug: Debug = False
) -> None:
    """Connect to each server, and say whether it works and what it offers."""
    from iris_cli.opening import AgentChoice, within

    servers = within(AgentChoice(config, env_file).open(), lambda runner: runner.mcp.list())
    if as_json:
        answer_json([server.model_dump(mode="json") for server in servers])
        return
    for server in servers:
        offers = f"{count(len(server.tools), 'tool')}, {count(len(server.prompts), 'prompt')}"
        facts = (
            server.transport,
            server.login and _LOGINS[server.login],
            "failed" if server.problem else offers,
        )
        answer(f"{server.name}: {', '.join(filter(None, facts))}")
        if server.problem:
            answer("  " + server.problem.replace("\n", "\n  "))
    if not servers:
        say("The MCP file has no server that is enabled.")


@app.command()
def login(
    config: ConfigPath,
    server: Server,
    scope: Annotated[
        list[str] | None,
        typer.Option("--scope", metavar="SCOPE", help="Also ask for this. It may be repeated."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address to open.")] = False,
    env_file: EnvFile = None,
    debug: Debug = False,
) -> None:
    """Log in to a server with a browser, for all your agents that name its address."""
    import threading
    import webbrowser

    from iris_cli.opening import AgentChoice, within

    async def open_url(url: str) -> None:
        say(f"To log in, open this in a browser on this machine within five minutes:\n  {url}")
        if not no_browser:
            # Some browsers don't return until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    within(
        AgentChoice(config, env_file).open(),
        lambda runner: runner.mcp.login(server, open_url=open_url, scopes=scope or ()),
    )
    answer(f"Logged in to {server}.")


@app.command()
def logout(config: ConfigPath, server: Server, env_file: EnvFile = None, debug: Debug = False) -> None:
    """Forget a server's tokens, and ask their issuer to revoke them."""
    from iris_cli.opening import AgentChoice, within

    had_tokens = within(AgentChoice(config, env_file).open(), lambda runner: runner.mcp.logout(server))
    answer(f"Logged out of {server}." if had_tokens else f"You were not logged in to {server}.")
