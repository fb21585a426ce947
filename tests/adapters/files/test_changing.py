import stat
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iris.testing import call
from iris_files.diffs import unified_diff
from support.agents import FILE_TOOLS, tool_results


async def test_writes_a_new_file_and_its_folders(use, workspace):
    assert (await use("write_file", file_path="a/b/新.txt", content="你好\n")).text == "Created a/b/新.txt."
    assert [file.read_bytes() for file in (workspace / "a/b").iterdir()] == ["你好\n".encode()]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("write_file", {"content": "new"}), ("edit_file", {"old_string": "old", "new_string": "new"})],
)
async def test_a_file_must_have_been_read_and_be_unchanged(use, workspace, tool, arguments):
    """`use` builds a new runner each time, so this knowledge also survives a restart."""
    file = workspace / "run.sh"
    file.write_text("old")
    file.chmod(0o751)
    assert "Read it with read_file" in (await use(tool, file_path="run.sh", **arguments)).text
    await use("read_file", file_path="./run.sh")
    file.write_text("old!")
    assert "has changed since" in (await use(tool, file_path="run.sh", **arguments)).text
    assert file.read_text() == "old!"
    await use("read_file", file_path="run.sh")
    assert not (await use(tool, file_path="run.sh", **arguments)).is_error
    assert file.read_text().startswith("new") and stat.S_IMODE(file.stat().st_mode) == 0o751


async def test_one_conversations_reading_does_not_count_for_another(use, agents, workspace):
    (workspace / "a").write_text("old")
    await use("read_file", file_path="a")
    await agents.runner(call("write_file", file_path="a", content="new"), "done").start("go")
    assert (workspace / "a").read_text() == "old"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("copied_ending", ["\n", "\r\n"])
async def test_an_edit_matches_crlf_and_writes_it_back(use, workspace, encoding, copied_ending):
    file = workspace / "a.txt"
    file.write_bytes("第一行的内容\r\n第二行的内容\r\n第三行\r\n".encode(encoding))
    await use("read_file", file_path="a.txt")
    await use(
        "edit_file", file_path="a.txt", old_string=f"的内容{copied_ending}第二行", new_string="\n新的\n一行"
    )
    assert file.read_bytes() == "第一行\r\n新的\r\n一行的内容\r\n第三行\r\n".encode(encoding)


async def test_an_edit_changes_no_other_byte(use, workspace):
    rest = "中文".encode() * 20 + b"\xff mixed\r\nendings\rhere"
    (workspace / "a").write_bytes(b"one\n" + rest)
    await use("read_file", file_path="a")
    await use("edit_file", file_path="a", old_string="one", new_string=r"\1 $& two")
    assert (workspace / "a").read_bytes() == b"\\1 $& two\n" + rest


async def test_rewriting_a_file_keeps_its_mark_and_endings(use, workspace):
    (workspace / "a.csv").write_bytes(b"\xef\xbb\xbfa\r\n")
    await use("read_file", file_path="a.csv")
    await use("write_file", file_path="a.csv", content="b\nc\n")
    assert (workspace / "a.csv").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


@pytest.mark.usefixtures("either_protocol")
async def test_two_edits_in_one_reply_both_land_in_order(agents, workspace):
    agents.declare(tools={"builtin": FILE_TOOLS}, permissions={"writes": "allow"})
    (workspace / "a").write_text("one")
    edits = [
        call("edit_file", file_path="a", old_string=old, new_string=new)
        for old, new in [("one", "two"), ("two", "two three")]
    ]
    await agents.runner([call("read_file", file_path="a"), *edits], "done").start("go")
    assert (workspace / "a").read_text() == "two three"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("absent", "", "not in the file"),
        ("aa", "", "more than once"),
        ("", "x", "old_string"),
        ("é", "字", "has no '字'"),
    ],
)
async def test_an_edit_that_cannot_be_made_changes_nothing(use, workspace, old, new, cause):
    (workspace / "a").write_bytes(b"aaa caf\xe9")
    await use("read_file", file_path="a")
    result = await use("edit_file", file_path="a", old_string=old, new_string=new)
    assert result.is_error and cause in result.text
    assert (workspace / "a").read_bytes() == b"aaa caf\xe9"


async def test_a_write_through_a_link_changes_the_target_and_keeps_the_link(use, workspace):
    (workspace / "real").write_text("old")
    (workspace / "link").symlink_to("real")
    await use("read_file", file_path="real")
    await use("write_file", file_path="link", content="new")
    assert (workspace / "link").is_symlink() and (workspace / "real").read_text() == "new"


async def test_a_masked_secret_is_never_written_over_the_real_one(agents, workspace):
    agents.declare(tools={"builtin": FILE_TOOLS}, permissions={"writes": "allow"})
    (workspace / "app.ini").write_text("key=sk-very-secret\nport=1\n")

    def write_back(request):
        return call("write_file", file_path="app.ini", content=request["input"][-1]["output"] + "debug=1\n")

    edit = call("edit_file", file_path="app.ini", old_string="port=1", new_string="port=2")
    runner = agents.runner(
        call("read_file", file_path="app.ini"), write_back, edit, "done", api_key="sk-very-secret"
    )
    read, refused, _ = await tool_results(runner, await runner.start("go"))
    assert "sk-very-secret" not in read.text and "Not written" in refused.text
    assert (workspace / "app.ini").read_text() == "key=sk-very-secret\nport=2\n"


LINES = st.lists(st.sampled_from("abcd"), min_size=1, max_size=25).map(lambda lines: "\n".join(lines) + "\n")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(LINES, LINES, LINES, LINES)
def test_the_preview_is_a_patch_that_git_applies(tmp_path_factory, head, old, new, tail):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "a").write_text(head + old + tail)
    patch = unified_diff("a", head + old + tail, head + new + tail) + "\n"
    if old != new:
        subprocess.run(["git", "apply", "--unidiff-zero"], input=patch, text=True, cwd=folder, check=True)
    assert (folder / "a").read_text() == head + new + tail


def test_the_preview_shows_all_that_is_added_and_only_shortens_what_is_removed():
    added = [f"new {number} " * 20 for number in range(3000)]
    lines = unified_diff("a", "old\n" * 9000, "\n".join(added)).split("\n")
    assert [
        line[1:] for line in lines[3:] if line[0] == "+"
    ] == added and "[7,000 more lines are removed.]" in lines


async def test_a_file_that_ends_in_half_a_character_is_left_alone(use, workspace):
    (workspace / "a").write_bytes(data := "ab".encode("utf-16")[:-1])
    await use("read_file", file_path="a")
    result = await use("edit_file", file_path="a", old_string="a", new_string="b")
    assert "without loss" in result.text and (workspace / "a").read_bytes() == data


async def test_replace_all_changes_each_place_and_keeps_its_line_ending(use, workspace):
    (workspace / "a").write_bytes("Größe aaa\r\nkeine Änderung\naa\n".encode("cp1252"))
    await use("read_file", file_path="a")
    edit = {"file_path": "a", "old_string": "aa", "new_string": "b\nc"}
    assert "or set replace_all" in (await use("edit_file", **edit)).text
    assert (await use("edit_file", **edit, replace_all=True)).text == "Changed a in 2 places."
    assert (workspace / "a").read_bytes() == "Größe b\r\nca\r\nkeine Änderung\nb\nc\n".encode("cp1252")


async def test_a_change_to_a_hard_link_says_that_the_other_names_keep_the_old_text(use, workspace):
    (outside := workspace.parent / "outside").write_text("old")
    (workspace / "a").hardlink_to(outside)
    await use("read_file", file_path="a")
    assert "hard links" in (await use("edit_file", file_path="a", old_string="old", new_string="new")).text
    assert (outside.read_text(), (workspace / "a").read_text()) == ("old", "new")


async def test_a_file_with_a_stray_nul_is_read_searched_and_edited(use, workspace):
    (workspace / "a").write_text(text := "Order 7 ships on Monday.\0\nOrder 9 is paid.\n")
    assert (await use("read_file", file_path="a")).text == text
    assert (await use("grep_search", pattern="paid")).text == "a:2:Order 9 is paid."
    await use("edit_file", file_path="a", old_string="paid", new_string="payé")
    assert (workspace / "a").read_bytes() == text.replace("paid", "payé").encode()
