"""What a change looks like, for the person who approves it."""

import difflib
from collections.abc import Iterator
from itertools import takewhile

_CONTEXT_LINES = 3
# difflib's time grows faster than the square of this.
_MAX_COMPARED_LINES = 2000
# Of what is already in the file. What is added is always shown whole.
_MAX_OLD_LINES = _MAX_OLD_LINE_CHARS = 2000


def unified_diff(name: str, before: str | None, after: str) -> str:
    old, new = _lines(before or ""), _lines(after)
    start = max(0, _shared(old, new) - _CONTEXT_LINES)
    old, new = old[start:], new[start:]
    if (tail := _shared(old[_CONTEXT_LINES:][::-1], new[_CONTEXT_LINES:][::-1]) - _CONTEXT_LINES) > 0:
        old, new = old[:-tail], new[:-tail]

    lines = ["--- /dev/null" if before is None else f"--- a/{name}", f"+++ b/{name}"]
    whole = [[("replace", 0, len(old), 0, len(new))]]
    small = max(len(old), len(new)) <= _MAX_COMPARED_LINES
    for group in (
        difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES) if small else whole
    ):
        first, last = group[0], group[-1]
        lines.append(f"@@ -{_span(start, first[1], last[2])} +{_span(start, first[3], last[4])} @@")
        for tag, old_start, old_end, new_start, new_end in group:
            lines += _old_lines(" " if tag == "equal" else "-", old[old_start:old_end])
            lines += [] if tag == "equal" else ["+" + line for line in new[new_start:new_end]]
    return "\n".join([*lines, *_ending_changes(before, after)])


def _ending_changes(before: str | None, after: str) -> Iterator[str]:
    """Lines are compared without their ends."""
    if before and after:
        if (ends := after.endswith("\n")) != before.endswith("\n"):
            yield f"\\ The newline at the end of the file is {'added' if ends else 'removed'}."
        if "\n" in before and "\n" in after and (is_crlf := "\r\n" in after) != ("\r\n" in before):
            yield f"\\ Line endings become {'CRLF' if is_crlf else 'LF'}."


def signed_lines(sign: str, text: str) -> list[str]:
    return [sign + line for line in _lines(text)]


def _old_lines(sign: str, lines: list[str]) -> list[str]:
    shown = [
        sign + line[:_MAX_OLD_LINE_CHARS] + "…" * (len(line) > _MAX_OLD_LINE_CHARS)
        for line in lines[:_MAX_OLD_LINES]
    ]
    more = len(lines) - len(shown)
    return [*shown, f"[{more:,} more lines are removed.]"] if more else shown


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _shared(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))


def _span(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"
