"""What is wrong with an agent that shows only when its parts are put together."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from iris._loading.agent_files import AgentFiles
from iris._loading.problems import MAX_PROBLEMS
from iris._process.providers import LOCAL
from iris_domain.config.access import SessionBackend, SessionConfig
from iris_domain.config.agent import AgentConfig
from iris_domain.config.features import MemoryBackend, MemoryConfig
from iris_domain.config.model import ApiStyle, NamedTool, Transport
from iris_domain.errors import ConfigProblem, nearest
from iris_domain.hooks import Hook
from iris_domain.journal.fold import Conversation
from iris_runtime.tools.toolbox import Toolbox

_PROSE_KEYS = {"description", "content", "attributes"}


def tool_name_problems(
    config: AgentConfig, hooks: Sequence[Hook], toolbox: Toolbox, *, more_may_come: bool
) -> Iterator[ConfigProblem]:
    """A guard with a misspelt tool would silently guard nothing. `more_may_come` from MCP servers."""
    keys, choice = config.source.keys, config.model.tool_choice
    names = [definition.name for definition in toolbox.definitions]

    def is_unknown(pattern: str) -> bool:
        may_match_later = more_may_come and pattern.startswith(("mcp", "*"))
        return not may_match_later and not any(fnmatchcase(name, pattern) for name in names)

    for index, hook in enumerate(hooks):
        for position, pattern in enumerate(hook.tools or ()):
            if is_unknown(pattern):
                message = f"the hook '{hook.name}' names '{pattern}', and the model has no tool of that name"
                key, suggestion = f"hooks.{index}.tools.{position}", nearest(pattern, names)
                if index < len(config.hooks):
                    yield keys.problem(key, message, suggestion)
                else:
                    yield ConfigProblem(message=message, suggestion=suggestion)
    if isinstance(choice, NamedTool) and is_unknown(choice.name):
        message = f"this agent has no tool named '{choice.name}'"
        yield keys.problem("model.tool_choice.name", message, nearest(choice.name, names))
    elif (
        choice == "required" and not more_may_come and not toolbox.offered(toolbox.offer_for(Conversation()))
    ):
        yield keys.problem("model.tool_choice", "is required, but this agent has no tools")


def hash_warnings(files: AgentFiles) -> Iterator[ConfigProblem]:
    """Only of what the model reads. Elsewhere a `#` is a comment, as its writer most likely knows."""
    message = "ends at ' #', which starts a comment in YAML. To keep the rest, put the text in quotes."
    for keys in (
        files.config.source.keys,
        files.catalog_keys,
        *([files.context.keys] if files.context else []),
    ):
        prose = (key for key in keys.cut_short if key == "system" or _PROSE_KEYS & {*key.split(".")})
        yield from (keys.problem(key, message) for key in islice(prose, MAX_PROBLEMS))


def database_problems(config: AgentConfig) -> Iterator[ConfigProblem]:
    session, memory = config.session, config.memory
    chosen = "session.backend" if memory.backend == MemoryBackend.AUTO else "memory.backend"
    backends = {"session.backend": session.backend, "memory.backend": memory.backend}
    if session.rewind_max_mb != SessionConfig.model_fields["rewind_max_mb"].default and not session.rewind:
        yield config.source.keys.problem("session.rewind_max_mb", "needs session.rewind: true")
    for key, is_set, backend in (
        ("session.path", session.path, "session.backend"),
        ("memory.path", memory.path != MemoryConfig.model_fields["path"].default, chosen),
    ):
        if is_set and backends[backend] == SessionBackend.POSTGRES:
            message = f"names a file, but {backend} is postgres. Remove it; `iris copy` moves the data."
            yield config.source.keys.problem(key, message)


def local_model_problems(config: AgentConfig) -> Iterator[ConfigProblem]:
    model = config.model
    over_http = {
        "base_url": model.base_url,
        "transport": model.transport in (Transport.DIRECT, Transport.LITELLM),
        "api_style": model.api_style is not ApiStyle.RESPONSES,
        "reasoning_effort": model.reasoning_effort,
        "provider_options.extra_body": model.extra_body,
    }
    for key in (key for key, is_set in over_http.items() if is_set and model.provider.lower() == LOCAL):
        message = (
            "has no meaning for 'local', which runs in this process. For a server, use provider: openai."
        )
        yield config.source.keys.problem(f"model.{key}", message)
