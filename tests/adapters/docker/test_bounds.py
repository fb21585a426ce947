"""What a command can reach and use."""

import json
import socket

import pytest

pytestmark = pytest.mark.docker


async def test_there_is_no_network(sandbox, engine, client, containers):
    env = sandbox(image=engine.python)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()}, 5)"
        assert "ConnectionRefusedError" in (await env.sh("python3", stdin=connect.encode())).stderr
    assert (await env.sh("ls -d /sys/class/net/*/device /sys/class/net/eth*")).stdout == ""
    assert (await env.sh("tail -n +2 /proc/net/route")).stdout == ""
    # The tests' engine has no bridge, so only this tells `none` from `bridge`.
    assert client.inspect_container(*containers())["HostConfig"]["NetworkMode"] == "none"


async def test_the_engine_is_given_the_configured_bounds(sandbox, client, containers):
    await sandbox(network="bridge", cpus=0.5, memory_mb=100, ports=[38123]).aprepare()
    bounds = client.inspect_container(*containers())["HostConfig"]
    assert (bounds["NetworkMode"], bounds["NanoCpus"]) == ("bridge", 500_000_000)
    assert bounds["Memory"] == bounds["MemorySwap"] == 100 << 20
    assert bounds["PortBindings"] == {"38123/tcp": [{"HostIp": "127.0.0.1", "HostPort": "38123"}]}


async def test_the_memory_limit_kills_only_the_greedy_process(sandbox, engine):
    env = sandbox(image=engine.python, memory_mb=64)
    assert (await env.sh("""exec python3 -c 'b"x" * (200 << 20)'""")).code == 137
    assert (await env.sh("""exec python3 -c 'b"x" * (20 << 20)'""")).code == 0


async def test_the_process_limit_holds(sandbox):
    ended = await sandbox(pids_limit=24).sh("for n in $(seq 60); do sleep 100 & echo $n; done")
    assert "can't fork" in ended.stderr
    assert 10 < len(ended.stdout.split()) < 24


async def test_has_no_privileges(sandbox):
    status = (await sandbox().sh("grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status")).stdout
    assert status.split() == ["CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1"]


async def test_nothing_outside_the_workspace_is_visible(sandbox, workspace, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "needle").write_text("private")
    (workspace / "link").symlink_to(outside)
    (workspace / ".git").symlink_to(outside)
    (workspace / "needle").write_text("shared")
    env = sandbox(guarded=["link", "../outside"], hidden=["../outside/missing"])
    search = "find / -name needle -not -path '/proc/*'; cat link/needle .git/needle ../outside/needle"
    assert (await env.sh(search)).stdout == "/workspace/needle\n"
    assert [path.name for path in outside.iterdir()] == ["needle"]


async def test_variables_are_only_the_configured_ones(sandbox, tmp_path, monkeypatch):
    proxies = {"proxies": {"default": {"httpProxy": "http://name:private@127.0.0.1:1"}}}
    (tmp_path / "config.json").write_text(json.dumps(proxies))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("OF_THE_HOST", "private")
    variables = (await sandbox(environment={"GIVEN": "a $b 'c'"}).sh("env")).stdout
    assert "GIVEN=a $b 'c'\n" in variables
    assert "private" not in variables


async def test_a_configured_path_need_not_hold_the_basic_utilities(sandbox, engine):
    env = sandbox(image=engine.python, environment={"PATH": "/nowhere"})
    assert (await env.sh('read line; echo "$line $PATH"', stdin=b"in\n")).stdout == "in /nowhere\n"
