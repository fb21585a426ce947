"""The one JSON value in an answer that also has fences, prose or reasoning tags."""

import re
from contextlib import suppress
from typing import Any

from iris_runtime.model.json_text import parse_json

_TAG = r"(?:think|thinking|thought|reasoning|reflection|scratchpad|analysis)"
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SCALAR = rf"(?:{_STRING}|-?\d[\d.eE+-]*+|true|false|null)"
_PIECE = re.compile(
    rf"""(?P<reasoning> <(?P<tag>{_TAG})> (?s:.*?) (?:</(?P=tag)>|\Z) | \[THINK\] (?s:.*?) (?:\[/THINK\]|\Z) )
    | (?P<end_of_reasoning> </{_TAG}> )
    | (?: ```(?:json)? \s*+ ) (?P<fenced>{_SCALAR}) (?= \s*+ (?:```|\Z) )
    | (?P<opening> [\[{{] ) | (?P<closing> [\]}}] )""",
    re.VERBOSE | re.IGNORECASE,
)
_INSIDE_BRACKETS = re.compile(rf'{_STRING}|[\[\]{{}}]|"[^\n]*+')
_MEANT_AS_JSON = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+(?:["'\[\]{]|-?\d++\s*+,)""")
# A footnote, an index or a box to tick.
_MARK = re.compile(r"\[(?:\d*| )\]")


def parse_answer(text: str) -> Any:
    """Raises `ValueError` if there is no value, a broken one, or more than one."""
    try:
        return parse_json(text)
    except ValueError as error:
        found = _candidates(text)
        if not found:
            raise error from None
    if len(found) > 1:
        for candidate in found:
            parse_json(candidate)
        raise ValueError(f"it holds {len(found)} JSON values, and must hold one")
    return parse_json(found[0])


def _candidates(text: str) -> list[str]:
    """Only the outermost, so that a part of a broken value is never taken for the whole."""
    found: list[str] = []
    place = after_reasoning = 0
    while piece := _PIECE.search(text, place):
        place = piece.end()
        if piece["reasoning"]:
            after_reasoning = place
        elif piece["end_of_reasoning"]:
            # Some servers put the opening tag in the prompt.
            found, after_reasoning = [], place
        elif piece["opening"]:
            place = _end_of_brackets(text, piece.start())
            found += [text[piece.start() : place]] if _is_a_candidate(text, piece.start(), place) else []
        else:
            found.append(piece["fenced"] or piece["closing"])
    rest = text[after_reasoning:].strip().removesuffix("```")
    return found or ([rest] if re.fullmatch(rf"{_SCALAR}\s*", rest) else [])


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _INSIDE_BRACKETS.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not depth:
            return token.end()
    return len(text)


def _is_a_candidate(text: str, start: int, end: int) -> bool:
    if _MARK.fullmatch(text, start, end):
        before, after = text[max(0, start - 20) : start], text[end : end + 20]
        return bool(re.search(r"(?:\A|\n|```(?:json)?|>) *\Z", before) and re.match(r"\s*(?:```|\Z)", after))
    if _MEANT_AS_JSON.match(text, start):
        return True
    with suppress(ValueError):
        parse_json(text[start:end])
        return True
    return False
