"""Telling a credential from an ordinary value, by its name and its shape."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CREDENTIAL_WORD = re.compile(
    r"\w*(?:key|token|secret|password|passwd|passphrase|authorization)|pass|pwd|pat|bearer|cookie|sig(?:nature)?"
)
# These also name a method or a file, as in `--auth interactive`.
_DOUBTFUL_WORD = re.compile("auth|authentication|credentials?|keys|tokens|secrets|session")
_ORDINARY_LAST_WORD = re.compile(
    "accept|agent|branch|bucket|collection|database|db|debug|dirs?|directory|domain|email|encoding|endpoint|env"
    "|environment|file|folder|format|home|host|hostname|id|index|lang|language|level|locale|method|mode|model"
    "|name|namespace|org|owner|paths?|port|profile|project|provider|region|repo|root|schema|scopes?|timeout"
    "|timezone|tools|toolsets|transport|type|tz|uri|url|user|username|vars?|version|workspace"
)
_FILE = re.compile(r"(?:[~.]{0,2}/|[A-Za-z]:[\\/]).*(?:\.[a-z]{2,5}|/id_\w+)")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,15}[.,]?|[A-Z]{1,15}")
_ORDINARY_VALUE = re.compile(
    r"""(?:[~.]{0,2}/|[A-Za-z]:[\\/]|\\\\|--|[\w+:]{1,30}://).*  # a path, an option or an address
    | [0-9.,:]{1,15}
    | (?:[\w.+-]++@)?(?:[a-z0-9-]++\.)++[a-z]{2,10}(?::[0-9]+)?  # a host, an e-mail address or a file's name
    | [^\W\d_]{1,15}+(?:[ ,]++[^\W\d_]{1,15}+)++\.?  # words""",
    re.VERBOSE | re.DOTALL,
)
_ONE_WORD = re.compile(r"\w[\w.+/=-]{15,}")
_VENDOR_PREFIX = "(?:sk|pk|rk|gh[opsu]|github_pat|glpat|xox[a-z]|hf|tvly)[-_]"
_KNOWN_TOKEN = re.compile(_VENDOR_PREFIX + ".*|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PLUMBING_VARIABLE = re.compile(r"PWD|SESSION_MANAGER|(?:XDG|DBUS|DESKTOP|GIT_CONFIG_KEY)_\w+")
# AWS's libraries fail on half of a pair, where they would otherwise read their own files.
_CREDENTIAL_VARIABLE = re.compile("ACCESS_KEY_ID$|WEBHOOK(?:_URL)?$|(?:^|_)JWT(?:$|_V)", re.IGNORECASE)
_CARRIES_CREDENTIAL = re.compile(
    rf"""^{_VENDOR_PREFIX}[\w-]{{16,}}$
    | ://(?:[^/\s@:]*+:[^/\s@]++|[^/\s@:]{{16,}}+)@  # an address with a password or a token
    | (?:password|pwd|secret|token|(?:account|access|api)_?key)=[^\s;&]
    | authorization: | PRIVATE\ KEY-----""",
    re.VERBOSE | re.IGNORECASE,
)
_IN_TEXT = re.compile(
    rf"""(?<![\w-])(?P<token>{_VENDOR_PREFIX}[\w-]{{16,}} | AKIA[A-Z0-9]{{16}}
        | eyJ[\w-]{{8,}}+\.[\w-]++\.[\w-]++)
    | ://[^/\s@:]*+:(?P<password>[^/\s@]++)@
    | BEGIN\ (?:[A-Z]++\ )?PRIVATE\ KEY(?:\ BLOCK)?-----\s*+(?P<key>(?:(?!\s?-----END)[^"']){{40,}}+)
    | (?<![\w-])(?=(?P<name>[A-Za-z_][\w-]{{0,60}}+)["']?[ \t]*+[=:][ \t]*+(?:Bearer\ |Basic\ )?
        (?: "(?P<quoted>[^"\n]{{8,4000}}+)" | '?(?P<bare>[^\s"',;&()]{{8,4000}}+)(?!\() ))""",
    re.VERBOSE,
)
_VARIABLE_SET = re.compile(r"[A-Z_0-9]++=(?!'?[$<]|os\.|process\.)")
_LONG_RUN = re.compile("[A-Za-z0-9]{16,}")
_DIGITS_THEN_LETTER = re.compile("[0-9][A-Za-z]")


class NameSign(Enum):
    CREDENTIAL = auto()
    DOUBTFUL = auto()
    SILENT = auto()
    ORDINARY = auto()


@lru_cache(maxsize=256)
def sign_of(name: str) -> NameSign:
    words = [word.lower() for word in _WORD.findall(name[:100])]
    if words and (_ORDINARY_LAST_WORD.fullmatch(words[-1]) or words[0] in ("no", "skip", "use")):
        return NameSign.ORDINARY
    if any(map(_CREDENTIAL_WORD.fullmatch, words)):
        return NameSign.CREDENTIAL
    return NameSign.DOUBTFUL if any(map(_DOUBTFUL_WORD.fullmatch, words)) else NameSign.SILENT


def names_credential(name: str, value: str) -> bool:
    """Whether a key, a flag or a variable says that its value is a credential."""
    if (sign := sign_of(name)) is NameSign.CREDENTIAL:
        return not _FILE.fullmatch(value)
    return sign is NameSign.DOUBTFUL and not _looks_ordinary(value)


def is_secret_setting(name: str, value: str) -> bool:
    """A variable's or a header's value is a secret unless it is evidently ordinary."""
    if names_credential(name, value) or (_ONE_WORD.fullmatch(value) and is_token(value)):
        return True
    return sign_of(name) is not NameSign.ORDINARY and not _looks_ordinary(value)


def is_variable_name(text: str) -> bool:
    """Rather than a token that was pasted in its place."""
    return text.isidentifier() and not is_token(text)


def is_plain_word(value: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(value))


def is_token(text: str) -> bool:
    runs = _LONG_RUN.findall(text)
    return bool(_KNOWN_TOKEN.fullmatch(text)) or any(len(_DIGITS_THEN_LETTER.findall(r)) > 1 for r in runs)


def _looks_ordinary(value: str) -> bool:
    return is_plain_word(value) or bool(_ORDINARY_VALUE.fullmatch(value))


def is_credential_variable(name: str, value: str) -> bool:
    """Of a process's environment, where most names say nothing and most values are ordinary."""
    if _PLUMBING_VARIABLE.fullmatch(name):
        return False
    is_named = names_credential(name, value) or _CREDENTIAL_VARIABLE.search(name)
    return bool(is_named or _CARRIES_CREDENTIAL.search(value))


def credentials_in(text: str) -> Iterator[str]:
    """Those that their shape, or the name before them, gives away."""
    for found in _IN_TEXT.finditer(text):
        value = found["quoted"] or found["bare"]
        if value is None:
            yield found["token"] or found["password"] or found["key"]
        # In source code, a bare word after `token =` is a variable.
        elif sign_of(found["name"]) is NameSign.CREDENTIAL and (
            found["quoted"] or re.search("[0-9]", value) or _VARIABLE_SET.match(text, found.start("name"))
        ):
            yield value
