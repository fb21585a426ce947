"""Every client scenario of the protocol's official suite, against a real agent."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import support
from support.availability import path_from_environment
from support.command_line import environment

pytestmark = pytest.mark.mcp_servers

CLIENT = Path(support.__file__).with_name("conformance_client.py")
AUTHORIZATION = """
metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration
scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined scope-step-up
scope-retry-limit token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
2025-03-26-oauth-metadata-backcompat 2025-03-26-oauth-endpoint-fallback resource-mismatch
offline-access-scope offline-access-not-supported
client-credentials-jwt client-credentials-basic cross-app-access-complete-flow
"""
SCENARIOS = [
    *("initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"),
    *(f"auth/{name}" for name in AUTHORIZATION.split()),
]
NOT_PASSED = {
    # Its metadata names another issuer than the one that was asked, which RFC 8414 says to refuse.
    "auth/2025-03-26-oauth-metadata-backcompat": "has a different issuer",
    # An extension for a company's single sign-on, which Iris lacks.
    "auth/cross-app-access-complete-flow": "unsupported_grant_type",
}
# A client passes these by giving up, which it must do for the right reason.
GIVEN_UP = {
    "auth/resource-mismatch": "for a different resource",
    "auth/scope-retry-limit": "--scope=mcp:admin",
}


def conformance(home, *arguments):
    folder = path_from_environment("TEST_MCP_CONFORMANCE", "the folder that .ci/mcp-conformance filled")
    command = [folder / "node/bin/node", folder / "suite/node_modules/.bin/conformance", *arguments]
    variables = environment(HOME=str(home), DO_NOT_TRACK="1")
    return subprocess.run(command, env=variables, cwd=home, capture_output=True, text=True, timeout=180)


def test_no_scenario_is_left_out(tmp_path):
    listed = conformance(tmp_path, "list", "--client").stdout
    assert sorted(re.findall(r"^ +- (\S+)", listed, re.MULTILINE)) == sorted(SCENARIOS)


def test_the_client_refuses_any_host_but_this_machine():
    from support.conformance_client import refuse_other_hosts

    refuse_other_hosts("socket.connect", (None, ("127.0.0.1", 80)))
    with pytest.raises(PermissionError):
        refuse_other_hosts("socket.getaddrinfo", (b"conformance-test.local", 443))
    with pytest.raises(PermissionError):
        refuse_other_hosts("socket.connect", (None, ("192.0.2.1", 80)))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(tmp_path, scenario):
    client = shlex.join([sys.executable, str(CLIENT)])
    flags = ["--command", client, "--scenario", scenario, "--timeout", "120000", "-o", "out"]
    done = conformance(tmp_path, "client", *flags)
    (results,) = (path.parent for path in tmp_path.glob("out/**/checks.json"))
    said, checks = (results / "stderr.txt").read_text(), json.loads((results / "checks.json").read_text())
    missed = {check["id"] for check in checks if check["status"] in ("FAILURE", "WARNING")}

    assert "Traceback" not in said and (NOT_PASSED | GIVEN_UP).get(scenario, "") in said
    if scenario in NOT_PASSED:
        assert missed
    elif missed == {"client-sse-retry-timing"}:
        # A busy machine may be late, but never early.
        assert not any(check.get("details", {}).get("tooEarly") for check in checks)
    else:
        assert (missed, done.returncode) == (set(), 0), said
