"""Which files plainly hold secrets."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from iris_domain.path_patterns import matches

KEY_SEARCH_BYTES = 1024 * 1024

_COPY = r"(?:\.(?:bak|backup|old|orig|save|swp|local|txt)|~)*"
_EXAMPLE = re.compile(
    rf".*[._-](?:example|sample|template|tmpl|tpl|dist){_COPY}|\.?(?:example|sample|template)\.env"
)
_SECRET = re.compile(
    rf"""(?: \.env(?:rc)?(?:[._-].*)? | .+\.env | \.flaskenv | \.dev\.vars(?:\..*)?
    | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | .+\.(?:p12|pfx|ppk|jks|keystore|kdbx) | master\.key
    | [._]netrc | \.npmrc | \.pypirc | \.pgpass | pgpass\.conf | \.my\.cnf | \.git-credentials | \.htpasswd
    | \.s3cfg | \.boto | \.dockercfg | \.vault-token | \.terraformrc | credentials\.tfrc\.json
    | application_default_credentials\.json | client_secret.*\.json ){_COPY}""",
    re.VERBOSE | re.DOTALL,
)
_SECRET_IN = {
    ".aws": ("credentials",),
    ".cargo": ("credentials", "credentials.toml"),
    ".docker": ("config.json",),
    ".gem": ("credentials",),
    ".kube": ("config",),
    ".streamlit": ("secrets.toml",),
    "gh": ("hosts.yml",),
}
# Certificates, public keys and slides have such names too.
_PERHAPS_A_KEY = re.compile(
    rf"""(?: .*\.(?:pem|key|p8|der|asc) | id_[\w-]+ | [\w-]*[_-](?:key|rsa|ecdsa|ed25519)
    | .*(?:credentials|service.?account|adminsdk|key).*\.json ){_COPY}""",
    re.VERBOSE | re.DOTALL,
)
_KEY_AS_TEXT = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY")
# A sequence that begins with its version, which no certificate does.
_KEY_AS_DER = re.compile(rb"\x30(?:\x82..|\x81.|.)\x02\x01[\x00\x01]", re.DOTALL)


def has_secret_name(folder: str, name: str) -> bool:
    """`folder` is the name of the one that the file is in."""
    name = name.casefold()
    if _SECRET.fullmatch(name):
        # A `.local` file holds real values, whatever it was copied from.
        return name.endswith(".local") or not _EXAMPLE.fullmatch(name)
    return name in _SECRET_IN.get(folder.casefold(), ())


def may_be_private_key(folder: str, name: str) -> bool:
    """Whether to ask `holds_private_key` about the file's first `KEY_SEARCH_BYTES`."""
    return folder.casefold() == ".ssh" or bool(_PERHAPS_A_KEY.fullmatch(name.casefold()))


def holds_private_key(data: bytes) -> bool:
    # Without its zero bytes, UTF-16 reads as ASCII.
    return bool(_KEY_AS_DER.match(data) or _KEY_AS_TEXT.search(data.replace(b"\0", b"")))


class Exemption(NamedTuple):
    """One agent's `permissions.allow_secret_files`."""

    workspace: Path
    patterns: tuple[str, ...]


def is_exempt(file: PurePath, exemptions: Iterable[Exemption]) -> bool:
    """Only if each of these agents exempts it."""
    verdicts = [
        file.is_relative_to(root) and matches(patterns, file.relative_to(root))
        for root, patterns in exemptions
    ]
    return bool(verdicts) and all(verdicts)
