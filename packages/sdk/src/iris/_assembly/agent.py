"""Builds the runtime's `Agent` from a container, and reports all that is wrong with it at once."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import TypeVar

from dependency_injector import providers

from iris._assembly import adapters
from iris._assembly.checks import database_problems, local_model_problems, tool_name_problems
from iris._assembly.container import Container, built_in_name, inject, is_injected, sharing
from iris._assembly.decider import deciding_model
from iris._assembly.description import Description
from iris._assembly.features import every_feature, features_of
from iris._assembly.models import Models
from iris._assembly.preparation import Assembly
from iris._loading.agent_files import collecting
from iris._loading.paths import absolute
from iris._loading.prompts import syntax_problems
from iris._loading.python_objects import load_callable
from iris._loading.skills import read_skill_body
from iris_disk.claiming import claim_file, claim_page
from iris_disk.locks import exclusively
from iris_disk.state_documents import StateDocuments
from iris_domain.config.decision import DECISION_SECONDS, DecisionConfig
from iris_domain.config.model import NamedTool, OutputSchema
from iris_domain.errors import IrisConfigError, IrisInputError
from iris_domain.ports.tools import ToolSource
from iris_processes.holders import ProcessHolders
from iris_runtime.agent import Agent, Child
from iris_runtime.context.assembler import ContextAssembler
from iris_runtime.context.reading_back import ContextRead, ContextSearch
from iris_runtime.context.sections import RenderedContext
from iris_runtime.context.templates import PromptSet
from iris_runtime.context.tokens import estimate_text, estimate_tool
from iris_runtime.features.base import Parts
from iris_runtime.model.output import OutputRule
from iris_runtime.model.output_types import AnswerType
from iris_runtime.subagents.delegation import ChildRuns
from iris_runtime.subagents.tool import SubagentTool
from iris_runtime.tools.deciding import TimedDecider
from iris_runtime.tools.discovery import Discovery
from iris_runtime.tools.toolbox import Toolbox

T = TypeVar("T")


def assemble(container: Container) -> Assembly:
    config, files, cleaner = container.config(), container.files(), container.cleaner()
    problems = [*files.problems, *database_problems(config)]

    def attempt(build: Callable[[], T]) -> T | None:
        with collecting(problems):
            return build()
        return None

    if attempt(container.store) is None:
        # So that the parts which need a store can still say what is wrong with them.
        inject(container, store=adapters.transient_store())
    attempt(container.model_caller)
    models = attempt(lambda: Models(container))
    output = attempt(lambda: _output_rule(container))
    deps_factory = attempt(container.deps_factory)
    prompts = attempt(container.prompts)
    attempt(container.asr)
    decider_home = attempt(lambda: _decider_home(container))
    parts = _parts(container, prompts) if prompts and decider_home else None
    features = attempt(lambda: [feature(parts) for feature in features_of(config)]) if parts else None
    problems += (problem for feature in features or () for problem in feature.problems())
    inject(container, features=features)
    for feature in features or ():
        container.closing().push_async_callback(feature.aclose)
    plain = attempt(lambda: _plain_sections(container))
    sections = attempt(lambda: _sections(container, plain, output, prompts)) if plain else None
    children, assemblies = {}, []
    for selector, entry in files.catalog.agents.items() if files.catalog else ():
        with collecting(problems):
            if selector in files.children:
                assemblies.append(child := assemble(sharing(container, files.children[selector])))
                children[selector] = Child(entry.description, child.agent, child.get_ready, child.find_tools)
    toolbox = attempt(lambda: _toolbox(container, children, sections)) if features is not None else None
    hooks = attempt(lambda: (*container.configured_hooks(), *container.hooks())) or ()
    middleware = attempt(lambda: (*container.configured_middleware(), *container.tool_middlewares())) or ()
    problems += (
        tool_name_problems(config, hooks, toolbox, more_may_come=bool(config.mcp or files.mcp))
        if toolbox
        else ()
    )
    problems += syntax_problems(prompts) if prompts else ()
    problems += () if is_injected(container.model_client) else local_model_problems(config)
    if problems or not (models and toolbox and prompts and plain and sections and decider_home and parts):
        in_order = sorted(
            dict.fromkeys(problems), key=lambda problem: (problem.file or "", problem.line or 0)
        )
        raise IrisConfigError(*cleaner.value(in_order))

    description = Description(
        container, toolbox, [*files.documents, *prompts.documents.values()], children, models.fallbacks
    )
    agent = Agent(
        **vars(parts),
        model=models.caller,
        tracer=container.tracer(),
        toolbox=toolbox,
        hooks=hooks,
        middleware=middleware,
        features=tuple(container.features()),
        context=ContextAssembler(
            parts.config,
            sections,
            toolbox,
            cleaner,
            output,
            lambda schema: _system(container, plain, [prompts.render("output_format", schema=schema)]),
        ),
        every_feature=every_feature,
        uploads=lambda workspace: resolve_name("iris_disk.uploads:UploadFiles")(workspace),
        deps_factory=deps_factory,
        output=output,
        context_source=container.context_source(),
        elicitation_handler=container.elicitation_handler(),
        snapshot_prompts=container.prompts_now,
        prepare_image=adapters.prepare_image,
        describe=description.shared,
        holders=ProcessHolders(),
        delegations=ChildRuns(children),
        with_model=models.agents,
        read_cases=lambda: resolve_name("iris._loading.cases:load_cases")(files.cases),
        rebuilt=lambda texts: resolve_name("iris._assembly.revised:revised")(container, assemble, texts),
        helping_models=[decider_home.model_caller()]
        if built_in_name(container, "decider") == "model"
        else [],
    )
    models.serve(agent)
    return Assembly(container, [decider_home, *models.fallbacks], agent, description, assemblies)


def _parts(container: Container, prompts: PromptSet) -> Parts:
    documents, workspace = container.documents(), container.paths().workspace
    private = partial(StateDocuments, documents, is_on_disk=not is_injected(container.documents))
    return Parts(
        config=container.config_in_effect(),
        workspace=workspace,
        resolve=partial(absolute, base=workspace),
        store=container.store(),
        clock=container.clock(),
        cleaner=container.cleaner(),
        prompts=prompts,
        documents=documents,
        state_files=private(claim_file),
        memory_pages=private(claim_page, prunes_folders=True),
        lock=exclusively,
        skills=container.files().skills.entries,
        read_skill=partial(read_skill_body, documents),
        memory_store=container.memory_store,
        workspace_history=container.workspace_history,
        recall_decider=lambda: _decider(container, lambda decision: decision.memory.recall),
        config_editor=lambda: resolve_name("iris._loading.config_editor:YamlEditor")(documents),
        command_place=container.command_place,
    )


def _decider_home(container: Container) -> Container:
    """The container of the model that decides, which is the agent's own unless another is named."""
    files, home = container.files(), container
    if (model := deciding_model(files)) != files.config.model and not is_injected(container.decider):
        home = sharing(container, replace(files, config=files.config.model_copy(update={"model": model})))
    container.decider_caller.override(providers.Callable(lambda: home.model_caller()))
    return home


def _decider(container: Container, is_wanted: Callable[[DecisionConfig], bool]) -> TimedDecider | None:
    """With no file to say what for, an injected one is used for everything."""
    decision = container.files().decision
    decider = container.decider() if decision is None or is_wanted(decision) else None
    return (
        TimedDecider(decider, decision.timeout_seconds if decision else DECISION_SECONDS) if decider else None
    )


def _toolbox(container: Container, children: dict[str, Child], sections: RenderedContext | None) -> Toolbox:
    config, files, store = container.config_in_effect(), container.files(), container.store()
    delegating = [SubagentTool(children, files.catalog.default)] if files.catalog else []
    of_features = (source for feature in container.features() for source in feature.tools)
    sources = [*container.configured_tools(), *of_features, *delegating, *container.tools()]
    policy = config.context_policy
    tools = (tool for source in sources for tool in source.definitions())
    carried = sum(estimate_tool(tool) for tool in tools if not (tool.deferred and policy.deferred_tools))
    free = config.compaction.input_budget_tokens - carried - sum(map(estimate_text, sections or ()))
    # With tools on offer, a request can't carry its `response_format`.
    reads_back = policy.enabled and (sources or config.model.response_format in (None, "text"))
    readers: list[ToolSource] = [ContextRead(store, free), ContextSearch(store)] if reads_back else []
    choice = config.model.tool_choice
    discovery = Discovery(
        free_tokens=free,
        forced_tool=choice.name if isinstance(choice, NamedTool) else None,
        decider=_decider(container, lambda decision: decision.tools.discovery),
        cleaner=container.cleaner(),
    )
    return Toolbox(sources, readers, discovery if policy.deferred_tools else None, container.mcp_tools())


def _plain_sections(container: Container) -> RenderedContext:
    files = container.files()
    return (
        files.context.render(container.cleaner())
        if files.context
        else RenderedContext(files.config.system or "")
    )


def _sections(
    container: Container, plain: RenderedContext, output: OutputRule | None, prompts: PromptSet | None
) -> RenderedContext:
    asking = [prompts.render("output_format", schema=output.schema)] if output and prompts else []
    return plain._replace(system=_system(container, plain, asking))


def _system(container: Container, plain: RenderedContext, last: list[str]) -> str:
    additions = [*(text for feature in container.features() if (text := feature.system_text())), *last]
    return "\n\n".join([plain.system.rstrip(), *additions]).strip() if additions else plain.system


def _output_rule(container: Container) -> OutputRule | None:
    config, key = container.config(), "model.response_format"
    declared, keys = config.model.response_format, config.source.keys
    if declared is None or declared == "text":
        return None
    try:
        if isinstance(declared, OutputSchema):
            return OutputRule.of_format(declared)
        if declared == "json_object":
            return OutputRule.of_format("json_object")
        found = load_callable(declared, container.paths().declared_in, keys, key, is_a_type=True)
        return OutputRule.of_type(AnswerType(found))
    except IrisInputError as error:
        raise IrisConfigError(keys.problem(key, str(error))) from None
    except ValueError as error:
        raise IrisConfigError(keys.problem(f"{key}.schema", str(error))) from None
