"""A docstring's notes on parameters, and all the rest of it as it was written."""

import inspect
import re
from collections.abc import Callable
from typing import Any

_TITLE = r"(?i:(?:keyword |other )?(?:args|arguments|parameters|params)|kwargs)"
_INDENTED = r"(?:\n*[ \t]+\S.*\n)"
_NUMPY_ENTRY = r"\n*\*{0,2}\w+(?:, *\*{0,2}\w+)*(?: *:.*)?\n(?!-{3})"
_FIELD = r"(?:param|parameter|arg|argument|key|keyword|type) .*\n"
# For each of docstring-parser's styles: a list of parameters, and the title that the parser knows it by.
_LISTS = {
    "GOOGLE": (rf"^{_TITLE}: *\n({_INDENTED}+)", "Args:\n"),
    "NUMPYDOC": (rf"^{_TITLE} *\n-{{3,}} *\n((?:{_NUMPY_ENTRY}{_INDENTED}*)+)", "Parameters\n----------\n"),
    "REST": (rf"^((?::{_FIELD}{_INDENTED}*)+)", ""),
    "EPYDOC": (rf"^((?:@{_FIELD}{_INDENTED}*)+)", ""),
}


def documentation(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The parser drops the sections that it doesn't know, so it is given only the lists of parameters."""
    text, notes = f"{inspect.getdoc(function) or ''}\n", dict[str, str]()
    for style, (pattern, title) in _LISTS.items():
        for found in re.finditer(pattern + r"\n*", text, re.MULTILINE):
            if listed := _notes(title + found[1], style):
                text, notes = text.replace(found[0], "", 1), notes | listed
    return text.strip(), notes


def _notes(listing: str, style: str) -> dict[str, str]:
    """None if it can't all be read, so that the list stays in the description."""
    from docstring_parser import DocstringStyle, ParseError, parse

    try:
        parameters = parse(f"\n{listing}", DocstringStyle[style]).params
    except ParseError:
        return {}
    notes = {name.strip(): one.description or "" for one in parameters for name in one.arg_name.split(",")}
    return notes if all(name.lstrip("*\\").isidentifier() and note for name, note in notes.items()) else {}
