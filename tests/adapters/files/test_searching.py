import subprocess

import pytest
import regex
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from iris_files import searching
from iris_files.sieves import sieve_for


def create(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


async def test_lists_exactly_what_git_does_not_ignore(use, workspace):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    rules = {
        ".gitignore": "*.log\r\n!keep.log\r\nbuild/\r\n/top.txt\r\ndocs/**/*.tmp\r\n",
        "src/.gitignore": "\ufeffgenerated*\n!debug.log\n",
        ".git/info/exclude": "private\n",
    }
    names = "a.log keep.log build/x.py top.txt src/top.txt src/generated.py src/debug.log src/b.log"
    names += " docs/a/b.tmp docs/a/c.md private 中文.txt src/build/y"
    create(workspace, rules | dict.fromkeys(names.split(), ""))
    command = ["git", "-c", "core.excludesFile=", "ls-files", "-zo", "--exclude-standard"]
    by_git = subprocess.check_output(command, cwd=workspace, text=True).split("\0")[:-1]
    assert sorted((await use("list_files")).text.split("\n")) == sorted(by_git)
    assert sorted((await use("list_files", path="src")).text.split("\n")) == [
        n for n in by_git if "src/" in n
    ]
    assert (await use("list_files", path="build")).text == "build/x.py"


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.py"}, "a.py src/b.py src/deep/c.py"),
        ({"pattern": "src/*.py"}, "src/b.py"),
        ({"pattern": "deep/*", "path": "src"}, "src/deep/c.py"),
        ({"pattern": "**/*.md"}, "z.md"),
        ({"pattern": "*.rs"}, "No files found."),
    ],
)
async def test_a_pattern_filters_the_list(use, workspace, arguments, found):
    create(workspace, dict.fromkeys(["a.py", "z.md", "src/b.py", "src/deep/c.py"], ""))
    assert (await use("list_files", **arguments)).text.replace("\n", " ") == found


async def test_a_cut_off_list_says_so(use, workspace):
    create(workspace, dict.fromkeys("abc", ""))
    assert (await use("list_files", max_results=2)).text.startswith("a\nb\n[There are more")
    assert (await use("list_files", max_results=3)).text == "a\nb\nc"


async def test_grep_reads_every_encoding_and_skips_binaries_and_ignored_files(use, workspace):
    create(
        workspace,
        {
            ".gitignore": "ignored\n",
            "ignored": "价格 1",
            "binary": b"\x7fELF\0\0" + "价格 2".encode(),
            "crlf": "x\r\n价格 3\r\n",
            "wide": "价格 4".encode("utf-16"),
        },
    )
    assert (await use("grep_search", pattern=r"价格 \d$")).text == "crlf:2:价格 3\nwide:1:价格 4"


async def test_grep_shows_the_matching_part_of_a_huge_line(use, workspace):
    create(workspace, {"min.js": "x" * 100_000 + "needle" + "y" * 100_000})
    text = (await use("grep_search", pattern="needle", path="min.js")).text
    assert "needle" in text and len(text) < 400


@pytest.mark.parametrize(
    ("pattern", "cause"), [("(open", "not a valid"), ("((a{999}){999}){999}", "too many times")]
)
async def test_a_bad_pattern_is_an_error(use, pattern, cause):
    result = await use("grep_search", pattern=pattern)
    assert result.is_error and cause in result.text


async def test_a_pattern_that_would_run_for_ever_meets_the_time_limit(use, workspace, monkeypatch):
    monkeypatch.setattr(searching, "SEARCH_SECONDS", 0.2)
    create(workspace, {"a": "a" * 60 + "!"})
    result = await use("grep_search", pattern=r"(?s)^(a|aa|a?a)+$")
    assert result.is_error and "time limit" in result.text


async def test_a_pattern_without_capitals_matches_names_in_any_case(use, workspace):
    create(workspace, {"A.CSV": "", "b.csv": ""})
    found = [(await use("list_files", pattern=pattern)).text for pattern in ("*.csv", "*.CSV")]
    assert found == ["A.CSV\nb.csv", "A.CSV"]


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"glob": "*.py"}, "a.py:1:straße"),
        ({"glob": "*.{js,ts}"}, "web/b.js:1:straße web/c.ts:1:straße"),
        ({"glob": "!web/**"}, "a.py:1:straße"),
        ({"glob": "web/*.js", "path": "web"}, "web/b.js:1:straße"),
        ({"glob": "*.py", "ignore_case": True}, "a.py:1:straße a.py:2:Straße"),
    ],
)
async def test_grep_takes_a_glob_and_can_ignore_case(use, workspace, arguments, found):
    create(workspace, dict.fromkeys(["a.py", "web/b.js", "web/c.ts"], "straße\nStraße\n"))
    assert (await use("grep_search", pattern="straße", **arguments)).text.replace("\n", " ") == found


async def test_context_is_what_grep_prints_across_the_blocks_of_a_large_file(use, workspace):
    # 4,096 of these lines fill a block.
    marked = {0, 2, 9, 4094, 4096, 4102, 8193, 8999}
    lines = (f"{'needle' * (n in marked):<63}\n" for n in range(9000))
    create(workspace, {"a": "".join(lines), "b": "x\nneedle"})
    printed = subprocess.check_output(["grep", "-nC2", "needle", "a", "b"], cwd=workspace, text=True)
    assert (await use("grep_search", pattern="needle", context=2)).text == printed.removesuffix("\n")
    cut = await use("grep_search", pattern="needle", context=1, max_results=1, path="a")
    assert "a-2-" in cut.text and "a:3:" not in cut.text and "more than these 1" in cut.text


PIECES = r"""
    a k s i é İ _ 1 . ^ $ | ( ) (?: * + ? {2} {1,2} [a-k] [^a] [^\w] [\s\d] \b \B \w \W \d \D \s \S
    \. \A \Z \1 (?=a) (?!a) (?<!s) (?i) (?s) (?x) [[:alpha:]] \p{Lu} (?P<a> \n - ] { } # \< &&
""".split()  # noqa: SIM905


@settings(max_examples=150, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join),
    st.lists(st.text("aAkKKsſiIİıéÉ_1٣².<- \t\x1c\xa0\u0301\u200d", max_size=3), min_size=1, max_size=3),
    st.booleans(),
)
def test_the_quick_test_never_rules_out_a_line_that_matches(pattern, lines, ignore_case):
    try:
        compiled = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error:
        assume(False)
    sieve = sieve_for(pattern, ignore_case=ignore_case)
    for line in filter(compiled.search, lines):
        assert sieve(line) and sieve("\n".join(lines))
