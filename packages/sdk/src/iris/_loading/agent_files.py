"""All that an agent's YAML names, read once, with the same for each of its subagents."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iris._loading.agent import read_agent_config
from iris._loading.captures import Captures
from iris._loading.context_file import CapturedContext, capture_context, with_plain_files
from iris._loading.paths import AgentPaths, absolute
from iris._loading.skills import SkillCatalog, discover_skills
from iris._loading.validation import parse_document
from iris_domain.config.access import Permission, PermissionsConfig
from iris_domain.config.agent import AgentConfig
from iris_domain.config.decision import DecisionConfig
from iris_domain.config.delegation import SubagentCatalog, stricter_permissions
from iris_domain.config.source import KeyLines
from iris_domain.config.tools import BuiltinTool, McpConfig
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError
from iris_domain.ports.documents import Documents
from iris_domain.secret_files import Exemption

if TYPE_CHECKING:
    from iris._loading.mcp import McpFile

Variables = Callable[[], Mapping[str, str]]


@dataclass
class AgentFiles:
    """A part that can't be read is left empty, with its errors in `problems`."""

    config: AgentConfig
    paths: AgentPaths
    captures: Captures
    exemptions: tuple[Exemption, ...]
    """Its own `allow_secret_files`, and its parent's."""
    context: CapturedContext | None = None
    mcp: "McpFile | None" = None
    decision: DecisionConfig | None = None
    decision_keys: KeyLines = field(default_factory=KeyLines)
    skills: SkillCatalog = field(default_factory=SkillCatalog)
    catalog: SubagentCatalog | None = None
    catalog_keys: KeyLines = field(default_factory=KeyLines)
    children: dict[str, "AgentFiles"] = field(default_factory=dict)
    problems: list[ConfigProblem] = field(default_factory=list)
    from_the_host: list[SourceDocument] = field(default_factory=list)

    @property
    def family(self) -> list["AgentFiles"]:
        return [self, *self.children.values()]

    @property
    def works_in_files(self) -> bool:
        return bool(self.config.tools.builtin_of("file") or self.config.runs_commands)

    @property
    def cases(self) -> Path | None:
        tests = self.config.evolution.tests
        return absolute(tests, self.paths.declared_in) if tests else None

    @property
    def decision_values(self) -> dict[str, Any]:
        return self.decision.model_dump(mode="json") if self.decision else {}

    @property
    def documents(self) -> list[SourceDocument]:
        used = [self.mcp.document if self.mcp and d.kind == "mcp" else d for d in self.captures.used]
        return [*used, *self.from_the_host]


@contextmanager
def collecting(problems: list[ConfigProblem]) -> Iterator[None]:
    try:
        yield
    except IrisConfigError as error:
        problems += error.problems


def read_agent_files(
    config: AgentConfig, paths: AgentPaths, documents: Documents, variables: Variables
) -> AgentFiles:
    keys, captures = config.source.keys, Captures(documents, config.source.documents)
    files = AgentFiles(
        config, paths, captures, (Exemption(paths.workspace, config.permissions.allow_secret_files),)
    )
    if config.context:
        with collecting(files.problems):
            context = capture_context(absolute(config.context.path, paths.declared_in), keys, captures)
            files.context = with_plain_files(context, paths.workspace, files.exemptions, captures)
    if config.mcp:
        from iris._loading.mcp import read_mcp

        with collecting(files.problems):
            files.mcp = read_mcp(
                config.mcp, paths.declared_in, paths.workspace, keys, captures, variables(), documents
            )
    if config.decision:
        with collecting(files.problems):
            path = absolute(config.decision.path, paths.declared_in)
            document = captures.read_named(path, "decision", keys, "decision.path")
            files.decision, files.decision_keys = parse_document(document, DecisionConfig)
    if config.skills and config.skills.enabled:
        with collecting(files.problems):
            root = absolute(config.skills.root, paths.workspace)
            files.skills = discover_skills(config.skills, root, documents, keys)
    if config.evolution.enabled and files.cases and not documents.exists(files.cases):
        files.problems.append(keys.problem("evolution.tests", f"there is no file or folder {files.cases}"))
    if config.tools.subagent:
        with collecting(files.problems):
            _read_children(files, absolute(config.tools.subagent, paths.declared_in), documents, variables)
    return files


def add_mcp_servers(files: AgentFiles, servers: object, documents: Documents, variables: Variables) -> None:
    """They are read as a file in the workspace would be. Of two with one name, the YAML's stays."""
    from iris._loading.mcp import read_mcp

    folder, text = files.paths.workspace, json.dumps({"mcpServers": servers}, default=str)
    document = SourceDocument.from_bytes(text.encode(), path=folder / "mcp_servers=", kind="mcp")
    with collecting(files.problems):
        config, captures = McpConfig(path=document.original_path), Captures(documents, [document])
        more = read_mcp(config, folder, folder, KeyLines(), captures, variables(), documents)
        own = files.mcp or more
        taken = {server.name for server in own.servers}
        files.mcp = replace(
            own,
            servers=(*own.servers, *(server for server in more.servers if server.name not in taken)),
            secrets=own.secrets | more.secrets,
            env_files=(*own.env_files, *more.env_files),
        )
        files.from_the_host.append(more.document)


def _read_children(parent: AgentFiles, path: Path, documents: Documents, variables: Variables) -> None:
    document = parent.captures.read_named(
        path, "subagent_catalog", parent.config.source.keys, "tools.subagent"
    )
    parent.catalog, keys = parse_document(document, SubagentCatalog)
    parent.catalog_keys = keys
    for selector, entry in parent.catalog.agents.items():
        try:
            declared = read_agent_config(absolute(entry.path, path.parent), documents, is_child=True)
            child = parent.children[selector] = read_agent_files(
                *_under(parent, declared), documents, variables
            )
            child.exemptions += parent.exemptions
        except IrisConfigError as error:
            parent.problems += (
                p if p.line else keys.problem(f"agents.{selector}.path", str(p)) for p in error.problems
            )


def _under(parent: AgentFiles, declared: AgentConfig) -> tuple[AgentConfig, AgentPaths]:
    """The child as it runs: in the narrower workspace, under the stricter permissions."""
    source, above = declared.source, parent.config
    paths = AgentPaths.of(declared, source.path)
    workspace = _narrower(parent, paths.workspace)
    permissions = stricter_permissions(above.permissions, declared.permissions)
    broken = dict(_beyond_its_parent(above, declared, permissions))
    if workspace is None:
        broken["permissions.workspace"] = (
            f"{paths.workspace} doesn't overlap the parent's workspace, {parent.paths.workspace}"
        )
    if broken or workspace is None:
        raise IrisConfigError(*(source.keys.problem(key, why) for key, why in broken.items()))
    tracing = above.observability if above.observability.enabled else declared.observability
    session = declared.session.model_copy(update={"rewind": above.session.rewind})
    config = declared.model_copy(
        update={
            "permissions": permissions,
            "command": above.command,
            "observability": tracing,
            "session": session,
        }
    )
    return config, paths._replace(workspace=workspace)


def _narrower(parent: AgentFiles, own: Path) -> Path | None:
    outer, written = parent.paths.workspace, parent.config.source.loaded.get("permissions")
    # A child follows the workspace that its parent's YAML names, when a host moves that.
    in_the_yaml = absolute(written["workspace"], parent.paths.base).resolve() if written else outer
    if own.is_relative_to(outer):
        return own
    if outer.is_relative_to(own) or in_the_yaml.is_relative_to(own):
        return outer
    return outer / own.relative_to(in_the_yaml) if own.is_relative_to(in_the_yaml) else None


def _beyond_its_parent(
    above: AgentConfig, child: AgentConfig, permissions: PermissionsConfig
) -> Iterator[tuple[str, str]]:
    if child.tools.subagent:
        yield "tools.subagent", "a subagent can't delegate further"
    for key, is_on in (
        ("evolution.enabled", child.evolution.enabled),
        ("memory.generation.enabled", child.memory.generation.enabled),
        ("goal.enabled", child.goal.enabled),
        ("deps_factory", child.deps_factory),
    ):
        if is_on:
            yield key, "is for an agent that a host runs, and not for a subagent"
    if BuiltinTool.EXEC_BACKGROUND in child.tools.builtin:
        yield (
            "tools.builtin",
            "exec.background is not for a subagent, as nobody could stop its commands later",
        )
    if child.session.rewind and not above.session.rewind:
        yield "session.rewind", "a subagent's changes are recorded with its parent's run, so set it there"
    if "command" in child.model_fields_set:
        yield "command", "a subagent shares its parent's, and can't declare one"
    parent_denies = above.permissions.writes is Permission.DENY
    can_write = not above.command.is_sandboxed
    if child.tools.builtin_of("exec") and permissions.writes is Permission.DENY and can_write:
        yield (
            "tools.builtin",
            (
                "its commands could write despite permissions.writes: deny. "
                "Remove the exec tools, or give its parent command.mode: docker or bubblewrap."
            ),
        )
    if any(hook.handler.command for hook in child.hooks) and (
        above.permissions.execute is Permission.DENY or (parent_denies and can_write)
    ):
        yield "hooks", "a command hook could do what its parent's permissions deny"
