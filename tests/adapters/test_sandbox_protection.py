"""Hidden and guarded paths, in both sandboxes."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from iris_domain.errors import IrisConfigError, IrisToolError
from support.sandboxes import SANDBOXES, Sandboxes


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


@pytest.fixture(params=SANDBOXES)
async def sandbox(request, workspace):
    async with Sandboxes(request.param, workspace) as make:
        yield make


def store(path):
    return [path + suffix for suffix in ("", "-wal", "-shm", "-journal")]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def replace(path, text):
    (draft := path.with_name("draft")).write_text(text)
    draft.replace(path)


async def test_the_default_layout_hides_a_store_that_is_opened_later(sandbox, workspace):
    write(workspace, {".iris/prompts/system.md": "prompt"})
    env = sandbox(hidden=store(".iris/session.db"), guarded=[".iris/prompts"])
    await env.sh("touch /tmp/first")
    for _ in range(2):
        with closing(sqlite3.connect(workspace / ".iris/session.db")) as database:
            database.executescript("pragma journal_mode=wal; create table if not exists a (b)")
            assert (workspace / ".iris/session.db-wal").exists()
            assert (await env.sh("ls -A .iris; cat .iris/prompts/*")).stdout == "prompts\nprompt"
    ended = await env.sh("touch .iris/session.db-wal .iris/prompts/new || mv .iris moved")
    assert (ended.code, ended.stderr.count("Read-only")) == (1, 2)
    assert (await env.sh("test -e /tmp/first")).code == 0


async def test_a_store_whose_folder_is_missing_cannot_be_planted(sandbox, workspace):
    env = sandbox(hidden=store("deep/er/a.db"), guarded=["deep/er/prompts"])
    await env.sh("mv deep moved; mkdir -p deep/er/prompts; echo planted > deep/er/a.db")
    assert files_in(workspace) == {}


async def test_a_store_directly_in_the_workspace_is_refused(sandbox):
    with pytest.raises(IrisConfigError, match=r"Move it .* \.iris/a\.db"):
        await sandbox(hidden=store("a.db")).aprepare()


async def test_protected_paths_survive_every_kind_of_change(sandbox, workspace):
    names = [".env", "a/b/.env", "agent.yaml", "c/d/tool.py", "prompts/p.md", "prompts/.env", ".git/config"]
    files = {name: "private" if ".env" in name else "public" for name in names}
    write(workspace, files)
    env = sandbox(
        hidden=[".env", "a/b/.env", "prompts/.env"], guarded=["agent.yaml", "c/d/tool.py", "prompts"]
    )
    assert (await env.sh(f"cat {' '.join(names)}")).stdout == "public" * 4
    await env.sh(
        f"for f in {' '.join(names)}; do ln $f linked; echo x >> linked; echo x > $f; rm -f $f; done;"
        "for d in a/b a c/d c prompts .git; do mv $d $d.moved; done; touch .git/hook prompts/new a/b/free"
    )
    assert files_in(workspace) == {**files, "linked": "x\n" * len(names), "a/b/free": ""}


async def test_missing_paths_cannot_be_made_and_leave_no_trace(sandbox, workspace):
    env = sandbox(hidden=["conf/.env"], guarded=["tools", "tools.py", "my/prompts"])
    await env.sh(
        "rm -rf conf tools tools.py my; mkdir -p conf tools my/prompts;"
        "for f in conf/.env tools/__init__.py tools.py my/prompts/a; do echo planted > $f; done"
    )
    await env.aclose()
    assert list(workspace.iterdir()) == []


async def test_what_the_host_puts_in_a_missing_place_is_protected_and_kept(sandbox, workspace):
    env = sandbox(hidden=[".env"], guarded=["prompts"])
    await env.aprepare()
    write(workspace, files := {".env": "private", "prompts/a": "public", ".git/config": "public"})
    assert (await env.sh("cat .env prompts/a; rm prompts/a .git/config")).stdout == "public"
    await env.aclose()
    assert files_in(workspace) == files


async def test_a_file_that_the_host_replaces_is_protected_again(sandbox, workspace):
    write(workspace, {".env": "old"})
    env = sandbox(hidden=[".env"])
    await env.aprepare()
    first = (workspace / ".env").stat().st_ino
    replace(workspace / ".env", "private")
    # The worst replacement is one that is given the first inode number again.
    for number in range(200):
        (draft := workspace / f"draft{number}").write_text("private")
        if draft.stat().st_ino == first:
            draft.replace(workspace / ".env")
            break
    assert (await env.sh("cat .env")).stdout == ""


async def test_a_new_sandbox_waits_for_the_calls_in_the_old_one(sandbox, workspace):
    write(workspace, {"agent.yaml": "old"})
    env = sandbox(guarded=["agent.yaml"])
    running = await env.begun("echo; until [ -e go ]; do sleep 0.05; done; touch finished")
    replace(workspace / "agent.yaml", "new")
    later = asyncio.create_task(env.sh("ls finished; echo x > agent.yaml; cat agent.yaml"))
    await asyncio.sleep(0.5)
    (workspace / "go").touch()
    assert (await running, (await later).stdout) == (0, "finished\nnew")


async def test_a_new_sandbox_does_not_wait_for_a_background_command(sandbox, workspace):
    write(workspace, {"agent.yaml": "old"})
    env = sandbox(guarded=["agent.yaml"])
    running = await env.begun("echo; sleep 100", in_background=True)
    replace(workspace / "agent.yaml", "new")
    assert (await env.sh("echo x > agent.yaml; cat agent.yaml")).stdout == "new"
    with pytest.raises(IrisToolError, match="stopped while it ran"):
        await running


async def test_a_links_target_stays_hidden_when_the_link_is_moved(sandbox, workspace):
    write(workspace, {"secrets/real": "private"})
    (workspace / ".env").symlink_to("secrets/real")
    env = sandbox(hidden=[".env"])
    assert (await env.sh("cat .env secrets/real; ln -sf elsewhere .env")).stdout == ""
    assert (await env.sh("cat secrets/real")).stdout == ""


async def test_a_link_named_git_does_not_uncover_the_store(sandbox, workspace):
    write(workspace, {".iris/session.db": "private"})
    env = sandbox(hidden=store(".iris/session.db"))
    assert (await env.sh("ln -s .iris/session.db .git")).code == 0
    assert (await env.sh("cat .git .iris/session.db")).stdout == ""


async def test_a_read_only_workspace_can_only_be_read(sandbox, workspace):
    (workspace / "sub").mkdir()
    (workspace / "sub/a").write_text("text")
    (workspace / "sub/.env").write_text("private")
    env = sandbox(read_only=True, hidden=["sub/.env", "missing"], guarded=["absent"])
    ended = await env.sh("touch new sub/new; rm sub/a; cat sub/a sub/.env; echo ! > /tmp/a && cat /tmp/a")
    assert (ended.stdout, ended.stderr.count("Read-only")) == ("text!\n", 3)
    assert sorted(path.name for path in workspace.rglob("*")) == [".env", "a", "sub"]
