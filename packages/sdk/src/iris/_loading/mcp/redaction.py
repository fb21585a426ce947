"""The credentials written anywhere in an MCP file, and its text without them."""

import json
import re
from collections.abc import Iterable, Iterator

from iris._loading.mcp.credentials import Place, address_values, credentials_in, setting_secrets, spellings
from iris._loading.mcp.expansion import Expander, is_reference
from iris._loading.mcp.layouts import SERVER_TABLES, Table, own_key, server_tables
from iris._loading.mcp.scanning import Scalar, ScannedFile
from iris._loading.yaml_reader import KeyPath
from iris._process.credential_signs import (
    is_plain_word,
    is_secret_setting,
    is_variable_name,
    names_credential,
)
from iris_domain.cleaning import MASK

# `set` and `query_params` are Codex's, for its shell and its model providers.
_SETTING_TABLES = {"env", "environment", "headers", "http_headers", "set", "query_params"}
_VARIABLE_NAMES = {"env_key", "env_vars", "env_http_headers"}
_SETTING_FLAGS = {"-e", "--env", "-H", "--header", "--headers"}
_ASSIGNMENT = re.compile(r"(?:--env=|--header=)?([\w.-]{1,100}+)(?:=|:(?!//) *+)(.+)", re.DOTALL)
_FLAG = re.compile(r"--?[\w-]{1,100}")
_AFTER_P = re.compile(r"""(?<!\S)-p[ =]++(?:"([^"]++)|'([^']++)|(\S++))""")
_NO_PASSWORD = re.compile(
    r"""(?:(?:[0-9.]{7,15}|\[[0-9a-f:]++\]|localhost):)?(?:\d{0,5}[:-]){0,3}\d{1,5}(?:/[a-z]+)?  # ports
    | (?:[~.]{0,2}/|[A-Za-z]:[\\/]|-|@[\w.-]++/).* | \.{1,2}  # a path, an option or a scoped package
    | (?:python)?[0-9](?:\.[0-9]{1,2}){1,2}  # a version""",
    re.VERBOSE,
)
_PACKAGE_OR_PROFILE = re.compile(r"[a-z]++(?:[-_./][a-z]++)*+(?:@(?:latest|[0-9.]++))?")
_NOT_LINE_END = re.compile(r"[^\r\n]+")


def redacted_text(file: ScannedFile) -> str:
    """Replaces values by their place, which also finds those that are short or escaped."""
    changes = {}
    for scalar, name in _named_scalars(file):
        if (safe := _without_credentials(scalar, name, file)) != scalar.text:
            changes[scalar.start, scalar.end] = _quoted(safe, file.text[scalar.start : scalar.end])
    for start, end in file.comments:
        comment = file.text[start:end]
        body = comment.removesuffix("*/")
        changes[start, end] = (
            _masked(body, [*credentials_in(body), *address_values(body)]) + comment[len(body) :]
        )
    return _replaced(file.text, sorted(changes.items()))


def written_secrets(file: ScannedFile, expander: Expander) -> Iterator[str]:
    """Those of disabled servers and of other programs too, since a tool may read the file."""
    for scalar, name in _named_scalars(file):
        expansion = expander.expand(scalar.text)
        text = expansion.text
        for variable, value in expansion.used.items():
            if names_credential(variable, value) or variable in expander.passwords:
                yield from spellings(value)
        if _is_setting(scalar.path):
            yield from setting_secrets(str(scalar.path[-1]), text)
            continue
        if name in _SETTING_FLAGS and (setting := _ASSIGNMENT.fullmatch(text)):
            yield from setting_secrets(*setting.groups())
        is_prose = not {"args", "command", "url"}.intersection(scalar.path)
        yield from _secrets_at(text, credentials_in(text), is_prose=is_prose)
        yield from _secrets_at(text, _named_places(scalar, name, text, file), is_prose=False)
        # Masking the name in `npx -p mcp-remote` would spoil conversations.
        given = (text[start:end] for start, end in _after_p(name, text))
        yield from (one for one in given if not _PACKAGE_OR_PROFILE.fullmatch(one))
    for start, end in file.comments:
        comment = file.text[start:end]
        yield from _secrets_at(comment, credentials_in(comment), is_prose=True)


def _secrets_at(text: str, places: Iterable[Place], *, is_prose: bool) -> Iterator[str]:
    for start, end in places:
        # In prose, "token: required" gives away nothing.
        if not (is_prose and is_plain_word(text[start:end])):
            yield from spellings(text[start:end])


def _named_scalars(file: ScannedFile) -> Iterator[tuple[Scalar, str]]:
    """Each value with its key or, in a list, with the flag before it."""
    previous, tables = Scalar((), "", 0, 0), server_tables(file.data)
    for scalar in (_in_own_layout(scalar, tables) for scalar in file.scalars):
        *parent, last = scalar.path or ("",)
        if isinstance(last, str):
            yield scalar, last
        else:
            follows = previous.path == (*parent, last - 1) and not scalar.text.startswith("--")
            yield scalar, previous.text if follows and _FLAG.fullmatch(previous.text) else ""
        previous = scalar


def _in_own_layout(scalar: Scalar, tables: Iterable[Table]) -> Scalar:
    for table in (table for table in tables if scalar.path[: len(table)] == table):
        match scalar.path[len(table) :]:
            case (str(server), str(key), *rest):
                return scalar._replace(path=(SERVER_TABLES[0], server, own_key(key), *rest))
    return scalar


def _without_credentials(scalar: Scalar, name: str, file: ScannedFile) -> str:
    text, path = scalar.text, scalar.path
    # What VS Code would ask for may have a default.
    if _is_setting(path) or ("inputs" in path[:2] and path[-1] == "default"):
        return text and MASK
    places = [*credentials_in(text), *address_values(text), *_named_places(scalar, name, text, file)]
    places += _after_p(name, text)
    if name in _SETTING_FLAGS and (setting := _ASSIGNMENT.fullmatch(text)):
        places.append(setting.span(2))
    return _masked(text, places)


def _named_places(scalar: Scalar, name: str, text: str, file: ScannedFile) -> Iterator[Place]:
    """A name that stands for the whole value covers it to its end, whatever it holds."""
    in_list = bool(scalar.path) and isinstance(scalar.path[-1], int)
    # Outside lists, `"password": true` and `token_limit = 1000` are switches and sizes.
    is_text = in_list or file.text[scalar.start] in "\"'"
    is_named = is_text and names_credential(name, text) and _VARIABLE_NAMES.isdisjoint(scalar.path)
    if is_named or (name == "bearer_token_env_var" and not is_variable_name(text)):
        yield 0, len(text)
    elif in_list and (given := _ASSIGNMENT.fullmatch(text)):
        is_secret = is_secret_setting if text.startswith(("--env=", "--header=")) else names_credential
        if is_secret(given[1], given[2]):
            yield given.span(2)


def _after_p(name: str, text: str) -> list[Place]:
    """`-p` gives a password as often as a port, so only the value can tell."""
    within = [found.span(found.lastindex or 0) for found in _AFTER_P.finditer(text)]
    places = [(0, len(text))] if name == "-p" else within
    return [place for place in places if not _NO_PASSWORD.fullmatch(text, *place)]


def _is_setting(path: KeyPath) -> bool:
    # A server may itself be called `env`.
    within = path[2:] if path and path[0] in SERVER_TABLES else path
    return not _SETTING_TABLES.isdisjoint(within)


def _masked(text: str, places: Iterable[Place]) -> str:
    merged: list[Place] = []
    for start, end in sorted(places):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end and not is_reference(text[start:end]):
            merged.append((start, end))
    return _replaced(text, [(place, MASK) for place in merged])


def _quoted(text: str, written: str) -> str:
    """On as many lines as it was written on, so that line numbers stay right. Only TOML has several."""
    quoted = json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
    line_ends = _NOT_LINE_END.sub("", written)
    return f'""{quoted[:-1]}\\{line_ends}"""' if line_ends else quoted


def _replaced(text: str, changes: Iterable[tuple[Place, str]]) -> str:
    parts, at = [], 0
    for (start, end), replacement in changes:
        parts += [text[at:start], replacement]
        at = end
    return "".join([*parts, text[at:]])
