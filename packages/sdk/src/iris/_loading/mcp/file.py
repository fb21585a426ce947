"""Reading the MCP file, with all of its errors at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from iris._loading.captures import Captures
from iris._loading.mcp.credentials import setting_secrets
from iris._loading.mcp.expansion import Expander, is_reference
from iris._loading.mcp.json_reader import JsonReader
from iris._loading.mcp.redaction import redacted_text, written_secrets
from iris._loading.mcp.resolving import ServerResolver
from iris._loading.mcp.scanning import ScannedFile
from iris._loading.mcp.servers import declared_servers
from iris._loading.mcp.toml_reader import TomlReader
from iris._loading.paths import absolute
from iris_domain.cleaning import MIN_SECRET_CHARS, Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_domain.config.source import KeyLines
from iris_domain.config.tools import McpConfig, McpOverride
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError, nearest
from iris_domain.ports.documents import Documents

# A file in one of these belongs to the project around it.
_EDITOR_FOLDERS = {".vscode", ".cursor", ".codex"}
# Every text of a conversation is searched for each one.
_MAX_SECRETS = 1000


@dataclass(frozen=True)
class McpFile:
    servers: tuple[McpServer, ...]
    """Those that are enabled, in the file's order."""
    document: SourceDocument
    """Safe to show and to store, unlike the one that was captured."""
    secrets: frozenset[str] = field(repr=False)
    env_files: tuple[Path, ...]


def read_mcp(
    config: McpConfig,
    declared_in: Path,
    workspace: Path,
    keys: KeyLines,
    captures: Captures,
    variables: Mapping[str, str],
    documents: Documents,
) -> McpFile:
    """`declared_in` and `keys` are the folder and lines of the agent's YAML. `documents` reads `envFile`s."""
    path = absolute(config.path, declared_in)
    document = captures.read_named(path, "mcp", keys, "mcp.path")
    file = (TomlReader if path.suffix.lower() == ".toml" else JsonReader)(document).read()
    problems = list(file.problems)
    declared = declared_servers(file, problems)
    expander = Expander(variables, workspace, file.name, file.data)
    base = path.parent.parent if path.parent.name in _EDITOR_FOLDERS else path.parent
    resolvers = {name: ServerResolver(entry, expander, base, documents) for name, entry in declared.items()}
    servers = []
    for name, resolver in resolvers.items():
        try:
            if server := resolver.resolve(config.overrides.get(name, McpOverride())):
                servers.append(server)
        except IrisConfigError as error:
            problems += error.problems
    problems.sort(key=lambda problem: problem.line or 0)
    problems += _unknown_overrides(config, list(declared), path, keys)
    if problems:
        raise IrisConfigError(*dict.fromkeys(problems))
    secrets = _secrets(file, servers, expander)
    return McpFile(
        servers=tuple(server.model_copy(update={"secrets": secrets}) for server in servers),
        document=document.redacted(lambda _: Cleaner(secrets).text(redacted_text(file))),
        secrets=secrets,
        env_files=tuple(
            dict.fromkeys(filter(None, (resolver.env_file() for resolver in resolvers.values())))
        ),
    )


def _unknown_overrides(
    config: McpConfig, names: list[str], path: Path, keys: KeyLines
) -> Iterator[ConfigProblem]:
    for name in config.overrides:
        if name not in names:
            match = nearest(name, names)
            listed = "" if match else f". Its servers are: {', '.join(names) or 'none'}."
            yield keys.problem(f"mcp.overrides.{name}", f"is not a server in {path.name}{listed}", match)


def _secrets(file: ScannedFile, servers: Sequence[McpServer], expander: Expander) -> frozenset[str]:
    found = set(written_secrets(file, expander))
    found.update(secret for server in servers for secret in (server.oauth.secrets if server.oauth else ()))
    for name, value in {
        pair for server in servers for pair in (*server.env.items(), *server.headers.items())
    }:
        found.update(setting_secrets(name, value))
    secrets = frozenset(text for text in found if len(text) >= MIN_SECRET_CHARS and not is_reference(text))
    if len(secrets) > _MAX_SECRETS:
        raise IrisConfigError.at(
            file.name, f"holds more than {_MAX_SECRETS:,} values that may be credentials"
        )
    return secrets
