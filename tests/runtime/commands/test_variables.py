"""What a command inherits of the host's environment."""

import pytest

from iris import init_config
from iris.exceptions import IrisConfigError
from iris.testing import call
from support.agents import tool_results
from support.sandboxes import MODES, command_keys

TOKEN = "ghp_" + "a1b2c3" * 6
WITHHELD = {
    "GITHUB_TOKEN": TOKEN,
    "AWS_SECRET_ACCESS_KEY": "wJalr/K7MDENG/bPxRfi",
    "AWS_ACCESS_KEY_ID": "AKIAEXAMPLE",
    "AWS_SESSION_TOKEN": "abc",
    "PGPASSWORD": "postgres",
    "MYSQL_PWD": "x",
    "DB_PASS": "x",
    "SECRET_KEY_BASE": "x",
    "npm_config__authToken": "x",
    "DATABASE_URL": "postgresql://app:hunter2@db.example/shop",
    "SENTRY_DSN": "https://0123456789abcdef0123@errors.example/1",
    "SLACK_WEBHOOK_URL": "https://hooks.example/T0/B0/x",
    "STORAGE": "AccountName=a;AccountKey=abc==",
    "MINE": TOKEN,
    "SIGNING": "-----BEGIN PRIVATE KEY-----",
}
PASSED = {
    "SSH_AUTH_SOCK": "/tmp/ssh-x/agent.1",
    "XAUTHORITY": "/run/user/1/xauth",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/1/bus",
    "GIT_AUTHOR_NAME": "Ada",
    "GIT_CONFIG_KEY_0": "user.name",
    "TOKENIZERS_PARALLELISM": "false",
    "MAX_TOKENS": "100",
    "KEYBOARD": "us",
    "AUTH_MODE": "oidc",
    "TOKEN_FILE": "/etc/token",
    "REDIS_URL": "redis://cache.example:6379/0",
    "REPOSITORY": "ssh://git@code.example/shop.git",
    "COMMIT": "3b1f0c9e7a5d4c2b8e6f1a0d9c7b5e3f2a4c6d8e",
    "GREETING": "你好",
}


async def output_of(agents, script, **command):
    agents.declare(tools={"builtin": ["exec.command"]}, permissions={"execute": "allow"}, command=command)
    runner = agents.runner(call("exec_command", command=script), "done")
    [result] = await tool_results(runner, await runner.start("Go."))
    return result.text.partition("stdout:\n")[2]


async def test_credentials_are_withheld_and_ordinary_variables_pass(agents, monkeypatch):
    for name, value in (WITHHELD | PASSED).items():
        monkeypatch.setenv(name, value)
    script = "; ".join(f'echo "{name}=${name}"' for name in WITHHELD | PASSED)
    seen = dict(line.split("=", 1) for line in (await output_of(agents, script)).splitlines())
    assert seen == dict.fromkeys(WITHHELD, "") | PASSED


async def test_a_withheld_token_is_masked_where_a_command_finds_it(agents, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("PGPASSWORD", "postgres")
    (agents.workspace / "notes").write_text(f"postgres {TOKEN}")
    assert await output_of(agents, "cat notes") == "postgres (iris-masked-secret)"


@pytest.mark.parametrize("mode", MODES)
async def test_what_pass_env_names_is_passed_and_masked(agents, monkeypatch, mode):
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:hunter2222@db.example/shop")
    monkeypatch.setenv("STAGE", "production")
    (agents.folder / "keys").write_text("SHOP_SECRET=plainword\n")
    init_config(env_file=str(agents.folder / "keys"))
    script = 'echo ${#SHOP_SECRET} $SHOP_SECRET $DATABASE_URL ${DATABASE_URL#*app:} $STAGE "[$UNSET]"'
    where = command_keys(mode)

    said = await output_of(
        agents, script, pass_env=["SHOP_SECRET", "DATABASE_URL", "STAGE", "UNSET"], **where
    )
    mask = "(iris-masked-secret)"
    assert said == f"9 {mask} {mask} {mask}@db.example/shop production []"


def test_pass_env_takes_only_names(agents):
    agents.declare(command={"pass_env": ["AWS_*"]})
    with pytest.raises(
        IrisConfigError, match=r"agent.yaml:\d+: command.pass_env.0: must be one variable's name"
    ):
        agents.runner()
