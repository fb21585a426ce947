"""Hashes of what shapes an agent and is not shown in its description, so that a change to it shows."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import parse_qsl

from iris._loading.agent_files import AgentFiles
from iris._process.credential_signs import is_secret_setting
from iris._process.secrets import is_credential_key, is_opaque, url_without_credentials
from iris_domain.cleaning import Cleaner
from iris_domain.config.origins import leaves

_GROUP = re.compile(r".*?\.(?:options|environment)")


def fingerprints(files: AgentFiles, cleaner: Cleaner) -> dict[str, str]:
    """No credential takes part, so none can be guessed from these, and renewing one changes none."""
    groups: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for group, key, value in _hidden_values(files):
        groups[group].append((key, cleaner.text(url_without_credentials(value))))
    return {group: _slow_hash(group, sorted(values)) for group, values in groups.items()}


def _hidden_values(files: AgentFiles) -> Iterator[tuple[str, str, str]]:
    for key, value in leaves(files.config.model_dump(mode="json") | {"decision": files.decision_values}):
        if isinstance(value, str) and is_opaque(key) and not is_credential_key(key):
            yield _GROUP.findall(key)[0], key, value
    for server in files.mcp.servers if files.mcp else ():
        for name, value in (
            *server.env.items(),
            *server.headers.items(),
            *parse_qsl(server.url.partition("?")[2]),
        ):
            if not (is_secret_setting(name, value) or is_credential_key(name)):
                yield f"mcp.{server.name}", name, value


def _slow_hash(salt: str, values: list[tuple[str, str]]) -> str:
    """Slow and short, in case a credential is there under a name that doesn't say so."""
    return hashlib.scrypt(
        json.dumps(values).encode(), salt=salt.encode(errors="replace"), n=2**12, r=8, p=1, dklen=4
    ).hex()
