"""Finding credentials inside a text."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from iris._process.credential_signs import (
    NameSign,
    is_plain_word,
    is_secret_setting,
    is_token,
    names_credential,
    sign_of,
)

Place = tuple[int, int]

_URL = re.compile(r"://[^\s\"'<>]++")
_SCHEME = re.compile(r"(?:(?:bearer|basic|token) +)?", re.IGNORECASE)

_NAMED = re.compile(
    r"""(?<![\w-]) (?P<flag>-)?+ (?P<name>[\w-]{1,100}+)
    (?: \\?["']?[ \t]*+ (?P<sign>=|:(?!//)-?) [ \t]*+ | (?(flag)(?:[ \t]++|["'],[ \t]*+)|(?!)) )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r""" "((?:[^"\\\n]|\\.)*+) | '([^'\n]*+) | \\"([^"\\\n]*+)
    | (?i:bearer\ +|basic\ +|token\ +)? ((?:\$\{[^{}\s]*+\}|[^\s&;,"'}])*+)""",
    re.VERBOSE,
)
_BEARER = re.compile(r"\b[Bb]earer +([\w.~+/=-]++)")
_USER_INFO = re.compile(r"://(?:[^/:@]*+:(?![0-9]+(?:[/?]|$))(.+)|([^/?#:@]{16,}+))@")
_LONE_USER = re.compile(r"://([^/?#:@]++)@")
_QUERY_PAIR = re.compile(r"[?&#]([^=&?#]*+)=([^&#]++)")
_URL_SEGMENT = re.compile(r"(?<=/)[\w=~-]{16,}+")
_SHORT_WORD = re.compile(r"[\w.-]{0,15}")
_LOOSE_WORD = re.compile(r"(?<![^\s\"'=])\w[\w.+/=-]{15,}+(?![^\s\"',;])")


def setting_secrets(name: str, value: str) -> Iterator[str]:
    if is_secret_setting(name, value):
        yield from spellings(value)
    for start, end in credentials_in(value):
        yield from spellings(value[start:end])


def spellings(credential: str) -> set[str]:
    bare = _SCHEME.sub("", credential.strip(), count=1)
    return {bare, unquote(bare)}


def credentials_in(text: str) -> Iterator[Place]:
    """Where a command line, an address, a connection string or some JSON holds credentials."""
    if _SHORT_WORD.fullmatch(text):
        return
    yield from _named_values(text)
    yield from (found.span(1) for found in _BEARER.finditer(text) if not is_plain_word(found[1]))
    yield from (word.span() for word in _LOOSE_WORD.finditer(text) if _is_loose_token(word[0]))
    for url in _URL.finditer(text):
        if user := _USER_INFO.match(text, *url.span()):
            yield user.span(user.lastindex or 0)
        for segment in _URL_SEGMENT.finditer(text, url.start() + len("://") + 1, url.end()):
            if is_token(segment[0]):
                yield segment.span()
        for pair in _QUERY_PAIR.finditer(text, *url.span()):
            if is_secret_setting(pair[1], pair[2]):
                yield pair.span(2)


def address_values(text: str) -> Iterator[Place]:
    """Every query value and lone user name. They may be credentials too short to tell by their shape."""
    for url in _URL.finditer(text):
        if user := _LONE_USER.match(text, *url.span()):
            yield user.span(1)
        yield from (pair.span(2) for pair in _QUERY_PAIR.finditer(text, *url.span()))


def _named_values(text: str) -> Iterator[Place]:
    at = 0
    while named := _NAMED.search(text, at):
        name, at = named["name"], named.end()
        is_variable = name.isupper() and (named["sign"] == "=" or text.startswith(('"', "'"), at))
        sign = sign_of(name)
        if sign is NameSign.ORDINARY or (sign is NameSign.SILENT and not is_variable):
            continue
        # The length keeps a long chain of names from being read again for each of them.
        value = _VALUE.match(text, at, at + 256)
        if not value or value[0].startswith("--"):
            continue
        if (is_secret_setting if is_variable else names_credential)(name, value[value.lastindex or 0]):
            value = _VALUE.match(text, at) or value
            yield value.span(value.lastindex or 0)
            at = value.end()


def _is_loose_token(word: str) -> bool:
    # With a slash it is likelier a path, and `NAME=value` is judged by its name.
    return "/" not in word and "=" not in word.rstrip("=") and is_token(word)
