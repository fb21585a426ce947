"""Iris as the conformance suite's client: a real agent whose scripted model calls each tool once.

This file also plays the person, who follows what Iris's errors say and accepts what a browser shows.
The suite passes its server's address as the argument, and a scenario's credentials in a variable.
"""

import asyncio
import json
import os
import re
import shlex
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from iris import AgentRunner, IrisConfigError
from iris.harness import ElicitationReply
from iris.testing import ScriptedModel, call
from support.oauth_issuer import browse

LOOPBACK = {"localhost", "127.0.0.1", "::1"}
MAX_LOGINS = 3


def refuse_other_hosts(event, arguments):
    """Some scenarios name outside hosts. No name is looked up, and nothing is sent, but to this machine."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        raise PermissionError(f"{host} is not this machine")


def oauth_settings(scenario, given):
    if scenario == "auth/basic-cimd":
        document = "https://conformance-test.local/client-metadata.json"
        return {"client_metadata_url": document, "redirect_uri": "http://127.0.0.1:0/callback"}
    settings = {
        key: given[key] for key in ("client_id", "client_secret", "signing_algorithm") if key in given
    }
    if "private_key_pem" in given:
        settings["private_key"] = given["private_key_pem"]
    return settings | ({"grant": "client_credentials"} if "client-credentials" in scenario else {})


async def use_every_tool(runner, model):
    """Returns what went wrong, if anything."""
    await runner.aprepare()
    tools = [tool for tool in runner.describe_configuration().tool_catalog if tool.group == "mcp:s"]
    calls = [call(tool.name, **dict.fromkeys(tool.parameters.get("required", ()), 2)) for tool in tools]
    model.add(*([calls] if calls else []), "done")
    result = await runner.start("Go.")
    assert result.text == "done", result
    messages = await runner.get_messages(result.run.session_id)
    return "\n".join(message.text for message in messages if message.role == "tool" and message.is_error)


async def main(home, url, oauth):
    mcp = {"path": "mcp.json", "overrides": {"s": {"approval": "allow"}}}
    agent = {"name": "conformance", "model": "openai/scripted", "system": "Help.", "mcp": mcp}
    (home / "agent.yaml").write_text(json.dumps(agent))
    logins, login = 0, None
    while True:
        (home / "mcp.json").write_text(json.dumps({"s": {"url": url, "oauth": oauth}}))
        async with AgentRunner.from_config_path(
            home / "agent.yaml",
            model_client=(model := ScriptedModel()),
            elicitation_handler=lambda question, context: ElicitationReply(action="accept"),
        ) as runner:
            try:
                if login:
                    logins += 1
                    scopes = [word.partition("=")[2] for word in login if word.startswith("--scope=")]
                    await runner.mcp.login(login[4], open_url=browse, scopes=scopes)
                problem = await use_every_tool(runner, model)
            except IrisConfigError as error:
                problem = str(error)
        print(problem, file=sys.stderr)
        if (issuer := re.search(r'add "issuer": "(.*?)"', problem)) and "issuer" not in oauth:
            oauth["issuer"] = issuer[1]
        elif (command := re.search("Type `(.*?)`", problem)) and logins < MAX_LOGINS:
            login = shlex.split(command[1])
        else:
            return bool(problem)


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        # A proxy on this machine would be a way out.
        del os.environ[name]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder
        settings = oauth_settings(os.environ["MCP_CONFORMANCE_SCENARIO"], context)
        sys.exit(asyncio.run(main(Path(folder), sys.argv[1], settings)))
