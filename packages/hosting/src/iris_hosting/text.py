"""Text from a model, a tool or a file is shown, and never obeyed."""

import re

# Control characters, and the marks that reorder text so that it reads as something else.
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Spell out each character that a screen would act on."""
    return ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def fenced(text: str, language: str = "") -> str:
    """As a Markdown block that nothing in it can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
