"""A checklist reads back as it was written, and writing loses nothing else in the file."""

from spelling import spell

from iris_runtime.features.checklists.markdown import Todo, TodoStatus, read_checklist, write_checklist

WORDS = (
    *("\n", "\n- [ ] ", "\n- [x] ", "\n  * [-] ", "\n1. [ ] ", "\n> ", "[", "]", "(", "✓", "a", "b", "\n  "),
    *("\n```", "\n~~~", "\n````", "\n# ", "long " * 60, "【", "】", "\\[", "✅", "\ufe0f"),
)


def other_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line and not read_checklist(line)]


def check(data: bytes) -> None:
    text, *wanted = spell(data, WORDS).replace("\r", "\n").split("\0")
    old = read_checklist(text)
    assert read_checklist(write_checklist(text, old)) == old, text
    todos = []
    for wording in filter(str.strip, wanted):
        pick = ord(wording[0])
        said = old[pick % len(old)].text if old and len(wording) == 1 else wording.strip()[:500]
        todos.append(Todo(text=said, status=list(TodoStatus)[pick % 3]))
    written = write_checklist(text, todos)
    assert read_checklist(written) == todos, (text, todos, written)
    assert other_lines(written) == other_lines(text), (text, todos, written)
    assert write_checklist(written, todos) == written, (text, todos, written)
