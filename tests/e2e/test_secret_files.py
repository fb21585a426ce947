"""Files that plainly hold secrets need their own approval, and no cut lets a part of a known key through."""

import random
import string
from pathlib import PurePath

import pytest

from iris.exceptions import IrisConfigError
from iris.harness import Approve
from iris.testing import ScriptedModel, call
from iris_domain.path_patterns import matches
from support.agents import FILE_TOOLS, answer, tool_results
from support.families import FamilyModel, declare_family, delegate
from support.sandboxes import SANDBOXES, command_keys

PLANTED = "planted-value"
PRIVATE_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{PLANTED}\n"
SECRET = [".env", ".env.production", "api/.ENV.local", "prod.env", ".netrc", ".npmrc", ".pypirc", "id_rsa"]
SECRET += [".aws/credentials", "tls/server.pem", "service-account.json", ".env.example.local"]
ORDINARY = [".env.example", ".env.sample", "id_rsa.pub", "environment.py", "tls/chain.pem", "slides.key"]


def write(folder, names, text):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def workspace(agents):
    write(agents.workspace, SECRET, PRIVATE_KEY)
    write(agents.workspace, ORDINARY, "ordinary-value")
    agents.declare(tools={"builtin": FILE_TOOLS}, permissions={"writes": "allow"})
    return agents.workspace


async def waits(agents, name, **arguments):
    result = await agents.runner(model_client=ScriptedModel(call(name, **arguments), "done")).start("go")
    return result.pending_interaction is not None


@pytest.mark.parametrize("tool", ["read_file", "publish_artifact"])
async def test_only_a_secret_file_needs_approval(agents, workspace, tool):
    (workspace / "innocent.txt").symlink_to(".env")
    asked = [
        name for name in (*SECRET, "innocent.txt", *ORDINARY) if await waits(agents, tool, file_path=name)
    ]
    assert asked == [*SECRET, "innocent.txt"]


async def test_an_approval_covers_one_call_and_no_preview_shows_the_file(agents, workspace):
    edit = call("edit_file", file_path=".env", old_string="BEGIN", new_string="START")
    read = call("read_file", file_path=".env")
    runner = agents.runner(model_client=(model := ScriptedModel(read, edit, read, "done")))
    waiting = await answer(runner, await runner.start("go"), Approve(always=True))
    assert PLANTED in model.requests[-1].messages[-1].text
    preview = waiting.pending_interaction.preview
    assert "+START" in preview and PLANTED not in preview
    assert (await answer(runner, waiting, Approve())).pending_interaction.tool_name == "read_file"


@pytest.mark.parametrize("path", [".", ".env"])
async def test_search_skips_them_and_says_so(agents, workspace, path):
    runner = agents.runner(call("grep_search", pattern="-value", path=path), "done")
    (found,) = await tool_results(runner, await runner.start("go"))
    assert PLANTED not in found.text and "may hold secrets: .env" in found.text
    assert found.text.count("ordinary-value") == (len(ORDINARY) if path == "." else 0)


async def test_patterns_exempt_some(agents, workspace):
    agents.declare(tools={"builtin": FILE_TOOLS}, permissions={"allow_secret_files": ["tls/", ".env.*"]})
    unasked = [name for name in SECRET if not await waits(agents, "read_file", file_path=name)]
    assert unasked == [".env.production", "tls/server.pem", ".env.example.local"]


def test_a_pattern_that_can_match_nothing_is_refused(agents):
    agents.declare(permissions={"allow_secret_files": ["../.env"]})
    with pytest.raises(IrisConfigError, match=r"allow_secret_files.*\.gitignore"):
        agents.runner()


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        ([".env"], [".env", "a/.env", "a/b/.env"]),
        (["/.env"], [".env"]),
        (["a/**/.env"], ["a/.env", "a/b/.env"]),
        (["a/", "!b"], ["a/.env"]),
    ],
)
def test_patterns_read_as_in_gitignore(patterns, matched):
    assert [name for name in (".env", "a/.env", "a/b/.env") if matches(patterns, PurePath(name))] == matched


async def test_a_child_is_exempt_from_no_more_than_its_parent(agents, workspace):
    child = {"tools": {"builtin": ["file.read"]}, "permissions": {"allow_secret_files": [".env"]}}
    declare_family(agents, {"reader": child})
    model = FamilyModel(parent=[delegate(), "done"], reader=[call("read_file", file_path=".env"), "read"])
    waiting = await agents.runner(model_client=model).start("go")
    assert waiting.pending_interaction.tool_name == "read_file"


@pytest.mark.parametrize("mode", SANDBOXES)
async def test_the_sandbox_hides_them_even_if_they_appear_later(agents, workspace, mode):
    agents.declare(
        tools={"builtin": ["exec.command"]},
        permissions={"execute": "allow", "allow_secret_files": [".npmrc"]},
        command=command_keys(mode),
    )
    look = call("exec_command", command=f"grep -rl {PLANTED} .; echo end")
    runner = agents.runner(look, "done", look, "done")
    for later in ([], ["new/deep/.env"]):
        write(workspace, later, PLANTED)
        (found,) = await tool_results(runner, await runner.start("go"))
        assert found.text.endswith("stdout:\n./.npmrc\nend")


@pytest.mark.parametrize("seed", range(4))
async def test_no_cut_at_any_offset_lets_a_part_of_a_key_through(agents, monkeypatch, seed):
    chance = random.Random(seed)
    key = "".join(chance.choices(string.ascii_uppercase, k=56))
    monkeypatch.setenv("OPENAI_API_KEY", key)
    agents.declare(
        tools={"builtin": [*FILE_TOOLS, "exec.command"]}, permissions={"writes": "allow", "execute": "allow"}
    )
    calls = []
    # Where a search's line, a preview, a stream's head, a page and a piece of a file end.
    for edge in (300, 2000, 8000, 48_000, 65_536):
        start, name = edge - chance.randrange(1, len(key)), f"{edge}.txt"
        (agents.workspace / name).write_text("x" * start + key + "y" * (16_000 - chance.randrange(len(key))))
        calls += [
            call("read_file", file_path=name),
            call("read_file", file_path=name, column=start + chance.randrange(len(key))),
            call("exec_command", command=f"cat {name}"),
        ]
    calls += [call("grep_search", pattern=pattern) for pattern in ("^x", "y{100}", "y$", "[A-Z]")]
    runner = agents.runner(model_client=ScriptedModel(calls, "done"))

    result = await runner.start("go")

    stored = "".join(event.model_dump_json() for event in await runner.list_events(result.run.run_id))
    assert result.text == "done" and "iris-masked-secret" in stored
    assert [key[at : at + 6] for at in range(len(key) - 5) if key[at : at + 6] in stored] == []
