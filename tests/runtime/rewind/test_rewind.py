import asyncio
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from iris import tool
from iris.exceptions import IrisConfigError, IrisInputError, IrisNotFoundError, IrisRunStateError
from iris.harness import Answer
from iris.hooks import Hook
from iris.testing import call
from support.agents import answer, tool_results, until
from support.mortal_rewinds import go_on, in_a_process, undo
from support.rewinding import lay_out, left_alone, rewinding_agent, shell, tree

FILES = {"a.txt": "one\ntwo\n", "b.txt": "b\n", "src/c.py": "c = 1\n", "src/deep/d.py": "d = 1\n"}


@pytest.fixture
def root(tmp_path):
    return lay_out(tmp_path / "workspace", FILES)


async def run_of(root, command, run_id="r", session_id="s", **options):
    async with rewinding_agent(root.parent, shell(command), "Done.", **options) as runner:
        await runner.start("Do it.", run_id=run_id, session_id=session_id)
    return rewinding_agent(root.parent, **options)


def changed(diff):
    return {file.path: file.change for file in diff.files}


def kept_contents(home):
    with closing(sqlite3.connect(home / ".iris/session.db.rewind/history.db")) as database:
        return database.execute("SELECT count(*) FROM contents").fetchone()[0]


async def test_what_tools_commands_and_hooks_did_is_shown_undone_told_and_redone(tmp_path, root, backend):
    def scribble():
        (root / "b.txt").write_bytes(b"\x00\xff\x00\x01")

    def tidy(_):
        (root / "new/e.txt").write_text("tidied")

    (root / "link").symlink_to("a.txt")
    (root / "empty").mkdir(0o750)
    before = tree(root)
    replies = [
        call("write_file", file_path="new/e.txt", content="e"),
        shell("echo three >> a.txt; chmod 750 src/c.py; rm -r src/deep empty; ln -sf b.txt link"),
        shell("echo file > src/deep; touch \"$(printf 'caf\\351')\""),
        call("scribble"),
        "Done.",
        "I see.",
    ]
    hook = Hook(name="format", event="tool.after", tools=["write_file"], handler=tidy)
    options = {"tools": [scribble], "hooks": [hook], "store": backend.quickest()}
    async with rewinding_agent(tmp_path, *replies, **options) as runner:
        await runner.start("Change things.", run_id="r", session_id="s")
        after, files = tree(root), {file.path: file for file in (await runner.diff("r")).files}
        assert files["a.txt"].patch == "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,3 @@\n one\n two\n+three\n"
        assert "+tidied\n\\ No newline" in files["new/e.txt"].patch
        assert files["src/c.py"].notes[0].endswith("became 750") and files["b.txt"].notes == ("not text",)
        assert (files["empty/"].change, files["caf\ufffd"].change) == ("deleted", "created")

        plan = await runner.undo("r", dry_run=True)
        assert tree(root) == after and plan.removed == ("caf\ufffd", "new/", "new/e.txt")
        assert await runner.undo("r") == plan and tree(root) == before
        assert not (await runner.undo("r")).restored

        await runner.start("And now?", run_id="next", session_id="s")
        step = await runner.explain("next", 0)
        note = step.request.messages[-2].text
        assert step.verified and "taken back" in note and "'a.txt'" in note and "Change things." in note
        assert not (await runner.diff("next")).files

        assert not (await runner.redo("r")).left_alone and tree(root) == after


async def test_a_persons_edits_before_during_a_wait_and_after_are_never_lost(tmp_path, root):
    replies = [
        shell("echo x >> a.txt; echo x >> b.txt; echo x >> src/c.py; mkdir made; touch made/x"),
        call("ask_question", question="Go on?"),
        shell("echo y >> b.txt"),
        "Done.",
    ]
    async with rewinding_agent(tmp_path, *replies) as runner:
        waiting = await runner.start("Go.", run_id="r")
        with pytest.raises(IrisRunStateError, match="has not ended"):
            await runner.undo("r")
        lay_out(root, {"b.txt": "mine\n", "notes.txt": "mine"})
        await answer(runner, waiting, Answer("Yes."))
        mine = tree(lay_out(root, {"src/c.py": "mine", "made/mine": "mine"}))
        assert not any("+mine" in file.patch for file in (await runner.diff("r")).files)
        assert left_alone(await runner.undo("r", force=True)) == {
            "b.txt": "someone else changed it between two of the run's calls",
            "made/": "it holds other files",
            "src/c.py": "it has changed since",
        }
    del mine["made/x"]
    assert tree(root) == mine | {"a.txt": (mine["a.txt"][0], b"one\ntwo\n")}


async def test_git_and_what_it_ignores_are_left_alone_even_when_the_run_changes_the_rules(
    tmp_path, root, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(lay_out(tmp_path / "config", {"git/ignore": "*.swp"})))
    lay_out(root, {".gitignore": "build/\n*.log\n", "build/old.o": "old", "x.log": "old"})
    subprocess.run(["git", "init", "-q", root], check=True)
    command = "git add .; echo new > x.log; touch y.swp; mkdir .cache; echo '*' > .cache/.gitignore"
    async with await run_of(root, f"{command}; printf 'src/\\n*.log\\n' > .gitignore") as runner:
        after = tree(root)
        assert changed(await runner.diff("r")) == {".gitignore": "modified"}
        await runner.undo("r")
    assert tree(root) == after | {".gitignore": (after[".gitignore"][0], b"build/\n*.log\n")}


async def test_secret_and_large_files_are_named_and_never_copied(tmp_path, root, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-real-key-123")
    lay_out(root, {".env": "TOKEN=hunter2", "notes.md": "sk-a-real-key-123", "src/values": "PIN=1"})
    (root / ".env.local").symlink_to("src/values")
    command = "echo more >> .env; rm notes.md; truncate -s 21M big.bin"
    async with await run_of(root, command) as runner:
        diff = await runner.diff("r")
        assert len(diff.files) == 3 and not any(file.patch for file in diff.files)
        assert kept_contents(tmp_path) == len([*FILES, "the link"])
        assert left_alone(await runner.undo("r")) == {
            ".env": "it may hold secrets, so it was not kept",
            "big.bin": "it is over 20 MB, so it was not kept, and could not be brought back",
            "notes.md": "it may hold secrets, so it was not kept",
        }
        assert (await runner.undo("r", force=True)).removed == ("big.bin",)
        assert "over 20 MB" in left_alone(await runner.redo("r"))["big.bin"]


async def test_iriss_own_state_is_neither_recorded_nor_open_to_tools(root):
    keys = {"permissions": {"writes": "allow", "execute": "allow"}, "todo": {"enabled": True}}
    replies = [
        call("write_todos", todos=[{"text": "Go"}]),
        shell("echo x > a.txt"),
        call("read_file", file_path="state/my.db.rewind/history.db"),
        "Done.",
    ]
    async with rewinding_agent(root, *replies, keys=keys, session={"path": "state/my.db"}) as runner:
        result = await runner.start("Go.", run_id="r")
        assert changed(await runner.diff("r")) == {"a.txt": "modified"}
        assert "closed to tools" in (await tool_results(runner, result))[-1].text
    assert (root / "state/my.db.rewind").stat().st_mode & 0o077 == 0


async def test_an_undo_never_writes_through_a_link(tmp_path, root):
    async with await run_of(root, "rm src/deep/d.py") as runner:
        (root / "src/deep").rmdir()
        (root / "src/deep").symlink_to(lay_out(tmp_path / "elsewhere", {}))
        assert "its folder is gone" in left_alone(await runner.undo("r"))["src/deep/d.py"]
    assert not tree(tmp_path / "elsewhere")


async def test_a_subagents_changes_are_its_parents(tmp_path, root):
    aide = {"name": "aide", "model": "openai/scripted", "system": "Help."}
    aide |= {"tools": {"builtin": ["exec.command"]}}
    aide |= {"permissions": {"workspace": "workspace/src", "execute": "allow", "writes": "allow"}}
    catalog = {"default": "aide", "agents": {"aide": {"path": "aide.yaml", "description": "Helps."}}}
    lay_out(tmp_path, {"aide.yaml": json.dumps(aide), "catalog.yaml": json.dumps(catalog)})

    def a_person_edits_while_it_thinks(_):
        lay_out(root, {"b.txt": "mine"})
        return "Helped."

    replies = [call("subagent", prompt="Go."), shell("echo 2 >> c.py"), a_person_edits_while_it_thinks]
    keys = {"tools": {"builtin": ["exec.command"], "subagent": "catalog.yaml"}}
    async with rewinding_agent(tmp_path, *replies, shell("echo 3 >> src/c.py"), "Done.", keys=keys) as runner:
        await runner.start("Go.", run_id="r")
        [change] = (await runner.diff("r")).files
        assert change.patch.endswith("+2\n+3\n")
        child = next(run for run in await runner.list_runs(subagents=True) if run.parent_run_id)
        with pytest.raises(IrisRunStateError, match="Act on its parent"):
            await runner.undo(child.run_id)
        assert (await runner.undo("r")).restored == ("src/c.py",)


async def test_a_change_made_while_two_runs_have_a_call_open_is_unsure_and_withheld_from_owners(
    tmp_path, root
):
    began, release = asyncio.Event(), asyncio.Event()

    @tool
    async def slow():
        lay_out(root, {"early.txt": "Ada's"})
        began.set()
        await release.wait()

    async with (
        rewinding_agent(tmp_path, call("slow"), "Done.", tools=[slow]) as one,
        rewinding_agent(tmp_path, shell("echo Bo > b.txt"), "Done.") as other,
    ):
        ada = one.for_owner("ada")
        working = asyncio.create_task(ada.start("Go.", run_id="r"))
        await began.wait()
        await other.start("Go.", run_id="bo's", owner="bo")
        release.set()
        await working
        diff = await ada.diff("r")
        assert (diff.run_id, changed(diff), diff.withheld) == ("r", {"early.txt": "created"}, 1)
        report = await ada.undo("r", force=True)
        assert (report.removed, report.restored, report.left_alone) == (("early.txt",), (), ())
        for act in (ada.diff, ada.undo, ada.redo):
            with pytest.raises(IrisNotFoundError):
                await act("bo's")
        assert [one.session_id for one in await ada.list_sessions()] == [working.result().run.session_id]
        assert "may not be this run's" in left_alone(await other.undo("bo's"))["b.txt"]
        assert (await other.undo("bo's", force=True)).restored == ("b.txt",)


async def test_a_cancelled_commands_changes_are_the_runs(tmp_path, root):
    before = tree(root)
    async with rewinding_agent(tmp_path, shell("rm a.txt; touch began; sleep 60")) as runner:
        working = asyncio.create_task(runner.start("Go.", run_id="r"))
        await until((root / "began").exists)
        working.cancel()
        await asyncio.wait([working])
        assert not (await runner.undo("r")).left_alone and tree(root) == before


async def test_contents_are_stored_once_and_erased_with_the_last_conversation_that_needs_them(tmp_path, root):
    await (await run_of(root, "cp a.txt copy.txt; echo first > b.txt", "r1", "s1")).aclose()
    async with await run_of(root, "echo second > b.txt; echo passing > gone.txt", "r2", "s2") as runner:
        assert kept_contents(tmp_path) == len(FILES) + 3
        await runner.delete_session("s1")
        assert kept_contents(tmp_path) == 3
        await runner.undo("r2")
        assert (root / "b.txt").read_text() == "first\n"
        await runner.delete_session("s2")
    assert kept_contents(tmp_path) == 0
    assert not any(b"gone.txt" in file.read_bytes() for file in tmp_path.glob(".iris/*.rewind/*"))


async def test_the_oldest_runs_make_room_and_what_does_not_fit_is_named(tmp_path, root):
    replies = [one for _ in range(5) for one in (shell("head -c 300000 /dev/urandom > noise"), "Done.")]
    replies += [shell("head -c 600000 /dev/urandom > more"), "Done."]
    async with rewinding_agent(tmp_path, *replies, session={"rewind_max_mb": 1}) as runner:
        for number in range(6):
            await runner.start("Go.", run_id=f"r{number}")
            assert (tmp_path / ".iris/session.db.rewind/history.db").stat().st_size <= 10**6
        with pytest.raises(IrisNotFoundError, match="rewind_max_mb"):
            await runner.undo("r0")
        assert (await runner.undo("r4")).restored == ("noise",)
        assert "no room" in (await runner.diff("r5")).files[0].notes[0]


async def test_a_call_that_cannot_be_recorded_is_not_run(tmp_path, root):
    lay_out(tmp_path / ".iris", {"session.db.rewind/history.db": "Not a database, by any means." * 9})
    async with rewinding_agent(tmp_path, shell("rm a.txt"), "Done.") as runner:
        [result] = await tool_results(runner, await runner.start("Go."))
    assert result.text.startswith("Not run: Rewind can't use") and (root / "a.txt").exists()


async def test_a_project_can_be_moved_but_another_workspace_is_refused(tmp_path):
    root = lay_out(lay_out(tmp_path / "old", {}) / "workspace", FILES)
    await (await run_of(root, "rm a.txt")).aclose()
    home = (tmp_path / "old").rename(tmp_path / "new")
    async with rewinding_agent(home, keys={"permissions": {"workspace": "workspace/src"}}) as runner:
        with pytest.raises(IrisInputError, match=r"worked in .*new/workspace\."):
            await runner.undo("r")
    async with rewinding_agent(home) as runner:
        assert (await runner.undo("r")).restored == ("a.txt",)


async def test_without_rewind_nothing_is_kept_and_each_error_says_so(tmp_path, root):
    async with await run_of(root, "rm a.txt", session={"rewind": False}) as runner:
        with pytest.raises(IrisConfigError, match=r"Set session\.rewind: true"):
            await runner.diff("r")
    async with rewinding_agent(tmp_path) as runner:
        with pytest.raises(IrisNotFoundError, match="Rewind was off"):
            await runner.diff("r")
    assert not list(tmp_path.glob(".iris/*rewind"))
    with pytest.raises(IrisConfigError, match=r"needs session\.rewind"):
        rewinding_agent(tmp_path, session={"rewind": False, "rewind_max_mb": 5})


async def test_no_change_is_missed_in_folders_that_have_long_been_quiet(tmp_path, root):
    os.link(root / "src/c.py", lay_out(root / "other", {"deep/d.py": "e = 1\n"}) / "hard.py")
    commands = [
        "echo 2 >> src/deep/d.py",
        "touch src/deep/new",
        "mv src x; mv other src; mv x other",
        "echo 3 >> src/deep/d.py",
        "echo 4 >> src/hard.py",
        "rm -r src/deep; mkdir src/deep",
        "echo 5 > src/deep/d.py",
        # More events than the kernel keeps, and then one more.
        "for i in $(seq 9000); do : >> src/p; : >> src/q; done; rm other/deep/d.py",
    ]
    replies = [one for command in commands for one in (shell("sleep 0.05"), shell(command), "Done.")]
    async with rewinding_agent(tmp_path, *replies) as runner:
        for command in commands:
            before, run = tree(root), (await runner.start("Go.")).run
            expected = {path for path, (mode, _) in before.items() ^ tree(root).items() if mode[0] != "d"}
            assert set(changed(await runner.diff(run.run_id))) == expected, command


async def test_what_changed_after_a_kill_in_a_call_is_undone_only_by_force(tmp_path, root):
    before = tree(root)
    calls = [shell("rm b.txt"), call("act", script="echo half > a.txt", then_die=True)]
    assert await in_a_process(go_on, tmp_path, calls) == -signal.SIGKILL
    async with rewinding_agent(tmp_path) as runner:
        assert [(f.path, f.is_unsure) for f in (await runner.diff("r")).files] == [
            ("a.txt", True),
            ("b.txt", False),
        ]
        await runner.cancel("r")
        report = await runner.undo("r")
        assert report.restored == ("b.txt",) and report.left_alone[0].can_be_forced
        await runner.undo("r", force=True)
    assert tree(root) == before


async def test_an_undo_that_is_killed_between_a_removal_and_its_replacement_is_finished_by_the_next(
    tmp_path, root
):
    before = tree(root)
    await go_on(tmp_path, [shell("rm a.txt; mkdir a.txt; echo x > b.txt"), "Done."])
    assert await in_a_process(undo, tmp_path, 2) == -signal.SIGKILL
    assert not (root / "a.txt").exists() and (root / ".iris-undo.tmp").exists()
    assert not (await undo(tmp_path)).left_alone and tree(root) == before


async def test_files_and_folders_that_the_run_made_read_only_are_undone_and_redone(root):
    before = tree(root)
    async with await run_of(
        root, "rm src/c.py; mkdir m; echo x > m/x; chmod 444 m/x a.txt; chmod 555 m src"
    ) as runner:
        after = tree(root)
        assert not (await runner.undo("r")).left_alone and tree(root) == before
        assert not (await runner.redo("r")).left_alone and tree(root) == after
