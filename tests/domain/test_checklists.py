import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iris_domain.revisions import hunks_between, with_hunks, without_hunks
from iris_runtime.features.checklists.markdown import Todo, TodoStatus, read_checklist, write_checklist

EDITED = """\
# What is left

Some prose, with [a link](x) and [ ] in the middle.
* [ ] star
+   [X] capital
\t- [-] tab
   12) [ x ] numbered and spaced
-[] tight
[~] no bullet
> - [✓] 引用
- [x](a link, and no item)
- [ ]
- a plain bullet
```
- [ ] an example
```
"""
seeded = settings(derandomize=True, deadline=None, database=None)
TEXTS = st.text("ab 字[]-\n`", min_size=1, max_size=6).filter(str.strip)
LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d"]), max_size=8).map("".join)


def test_a_checklist_reads_as_people_write_it():
    assert list(map(str, read_checklist(EDITED))) == [
        "[ ] star",
        "[x] capital",
        "[-] tab",
        "[x] numbered and spaced",
        "[ ] tight",
        "[-] no bullet",
        "[x] 引用",
    ]


@pytest.mark.parametrize(
    "line",
    ["\u3000-\u00a0[x]\u3000a", "- [✔\ufe0f] a", "\u2013 [✅] a", "1、【x】a", "- ［X］ a", r"- \[x\] a"],
)
def test_an_item_may_be_typed_on_any_keyboard(line):
    assert read_checklist(line) == [Todo(text="a", status=TodoStatus.DONE)]


@pytest.mark.parametrize("before", ["~~~\n```\n[ ] b\n~~~", "````\n```\n[ ] b\n```\n````", "```b``` c"])
def test_only_a_fence_like_its_own_closes_a_block_of_code(before):
    assert read_checklist(f"{before}\n[ ] a\n```\n[ ] c\n```") == [Todo(text="a")]


@seeded
@given(
    st.lists(st.sampled_from([*EDITED.splitlines(), "- [ ] a", "- [x] b"]), max_size=8),
    st.lists(st.builds(Todo, text=TEXTS, status=st.sampled_from(TodoStatus)), max_size=5),
)
def test_what_is_written_reads_back_and_all_else_stays(lines, todos):
    def prose(text):
        return [line for line in text.split("\n") if line and not read_checklist(line)]

    written = write_checklist(before := "\n".join(lines), todos)
    assert read_checklist(written) == todos and prose(written) == prose(before)


@seeded
@given(LINES, LINES)
def test_hunks_make_a_change_and_take_it_back(before, after):
    hunks = hunks_between(before, after)
    assert (with_hunks(before, hunks), without_hunks(after, hunks)) == (after, before)
