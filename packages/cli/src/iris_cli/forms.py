"""Putting an MCP server's question to the person at the terminal, one field at a time."""

import asyncio
import math
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from iris.harness import Elicitation, ElicitationHandler, ElicitationReply
from iris.tools import ToolContext
from iris_cli.approvals import Interrupted, actor, as_key, on_a_terminal, read_line
from iris_cli.terminal import inert, one_line, say

ReadLine = Callable[[str], Awaitable[str | None]]
Field = dict[str, Any]

_YES, _NO = ("y", "yes"), ("n", "no")


def terminal_asker(wanted: bool) -> ElicitationHandler | None:
    """For a command that has no prompt of its own open."""
    return _ask_on_the_terminal if wanted and on_a_terminal() else None


async def _ask_on_the_terminal(question: Elicitation, context: ToolContext) -> ElicitationReply:
    try:
        return await fill_in(question, read_line)
    except Interrupted:
        # As at any other moment of the run, which then ends this wait.
        signal.raise_signal(signal.SIGINT)
        return await asyncio.Future[ElicitationReply]()


async def fill_in(question: Elicitation, read: ReadLine) -> ElicitationReply:
    async def ask(prompt: str) -> str:
        if (typed := await read(prompt)) is None:
            raise EOFError
        return typed.strip()

    try:
        content = await _content(question, ask)
    except EOFError:
        return ElicitationReply(action="cancel", actor=actor())
    except asyncio.CancelledError:
        say("That question is no longer open.", "yellow")
        raise
    return ElicitationReply(action="decline" if content is None else "accept", content=content, actor=actor())


async def _content(question: Elicitation, ask: Callable[[str], Awaitable[str]]) -> dict[str, Any] | None:
    async def choose(prompt: str, *others: str) -> str:
        while (key := as_key(await ask(prompt))) not in (*_YES, *_NO, *others):
            pass
        return key

    schema: dict[str, Any] = question.requested_schema
    fields = {
        name: one if isinstance(one, dict) else {} for name, one in schema.get("properties", {}).items()
    }
    if question.problem:
        say(f"That was not sent. {question.problem}", "yellow")
    say(f"The MCP server '{question.server}' asks:", "bold yellow")
    say("  | " + question.message.replace("\n", "\n  | "))
    if question.url:
        say(f"If you trust this address, open it in a browser: {question.url}")
    opening = "Have you done that?" if question.url else "Fill in its form?" if fields else "Accept?"
    if await choose(f"{opening} [y]es or [n]o: ") in _NO:
        return None
    content: dict[str, Any] = {}
    while fields:
        for name, field in fields.items():
            default = content.get(name, field.get("default"))
            value = await _value(name, field, default, name in schema.get("required", ()), ask)
            content |= {} if value is None else {name: value}
        if (key := await choose("Send it? [y]es, [n]o or [e]dit: ", "e", "edit")) in (*_YES, *_NO):
            return content if key in _YES else None
    return content


async def _value(
    name: str, field: Field, default: Any, is_required: bool, ask: Callable[[str], Awaitable[str]]
) -> Any:
    choices, kind = _choices(field), field.get("type")
    if field.get("description"):
        say(one_line(str(field["description"]), 500), "dim")
    for number, title in enumerate(choices.values(), 1):
        say(f"  {number}. {one_line(title, 200)}")
    shape = "y or n" if kind == "boolean" else "with commas" if kind == "array" else field.get("format")
    hints = filter(None, (shape, "" if is_required or default is not None else "optional"))
    label = " ".join([str(field.get("title") or name), *(f"({hint})" for hint in hints)])
    prompt = inert(one_line(label if default is None else f"{label} [{_shown(default)}]", 200)) + ": "
    while True:
        if not (typed := await ask(prompt)):
            if default is not None or not is_required:
                return default
            continue
        with suppress(ValueError, KeyError):
            return _parsed(typed, kind, choices)
        wanted = {"boolean": "y or n", "integer": "a whole number", "number": "a number"}
        say(f"Type {'one of those, or its number' if choices else wanted.get(str(kind))}.", "yellow")


def _choices(field: Field) -> dict[Any, str]:
    """Each value with its title, in any of the protocol's three spellings."""
    one = field["items"] if isinstance(field.get("items"), dict) else field
    titled = (option for option in one.get("oneOf") or one.get("anyOf") or () if isinstance(option, dict))
    pairs = [(option.get("const"), option.get("title")) for option in titled]
    values, titles = one.get("enum", []), one.get("enumNames", [])
    has_titles = isinstance(titles, list) and len(titles) == len(values)
    pairs += zip(values, titles if has_titles else values, strict=True)
    return {value: str(title or value) for value, title in pairs if isinstance(value, str | int | float)}


def _parsed(typed: str, kind: object, choices: dict[Any, str]) -> Any:
    key = as_key(typed)
    if kind == "array":
        parts = filter(None, map(str.strip, typed.replace("，", ",").split(",")))
        return [_parsed(part, "string", choices) for part in parts]
    if choices:
        # A choice that is itself a number wins over a place in the list.
        known = {str(place): value for place, value in enumerate(choices, 1)}
        known |= {as_key(title): value for value, title in choices.items()}
        return (known | {as_key(str(value)): value for value in choices})[key]
    if kind == "boolean":
        return (dict.fromkeys((*_YES, "true"), True) | dict.fromkeys((*_NO, "false"), False))[key]
    if kind == "number" and not key.lstrip("+-").isdigit():
        if not math.isfinite(number := float(key)):
            raise ValueError
        return number
    return int(key) if kind in ("integer", "number") else typed


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "y" if value else "n"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
