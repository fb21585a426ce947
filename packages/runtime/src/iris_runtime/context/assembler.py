"""Makes each step's request, and the record from which it can be rebuilt."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache
from typing import NamedTuple, Self

from pydantic import JsonValue

from iris_domain.cleaning import Cleaner
from iris_domain.config.agent import AgentConfig
from iris_domain.config.model import ToolChoice
from iris_domain.context import ContextContribution
from iris_domain.journal.events import OutputType, RunStarted
from iris_domain.journal.fold import Conversation
from iris_domain.journal.requests import (
    CONTRIBUTION,
    WHOLE_HISTORY,
    Insertion,
    RequestRecord,
    interleave,
    with_valid_reasoning,
)
from iris_domain.memory import readable_namespaces
from iris_domain.messages import Message, UserMessage, text_content
from iris_domain.model.request import ModelRequest, RequestHead, message_digest, request_digest
from iris_domain.model.vendors import family_of
from iris_domain.tools import ToolSpec
from iris_domain.values import Frozen, canonical_bytes, derive_all, digest_of
from iris_runtime.context.sections import RenderedContext
from iris_runtime.context.tokens import (
    Correction,
    estimate_message,
    estimate_messages,
    estimate_text,
    image_bytes_in,
)
from iris_runtime.model.output import OutputRule, format_for
from iris_runtime.tools.toolbox import Offer, Toolbox


class Assembled(NamedTuple):
    request: ModelRequest
    record: RequestRecord
    blobs: dict[str, bytes]
    image_bytes: int

    @property
    def tokens(self) -> int:
        return self.record.tokens or self.record.estimate


class _Head(NamedTuple):
    value: RequestHead
    data: bytes
    digest: str
    tokens: int


class _Generated(NamedTuple):
    """Text that a request carries as a user message, and that the history doesn't hold."""

    source: str
    message: UserMessage
    data: bytes
    digest: str

    @classmethod
    def of(cls, source: str, text: str) -> Self:
        return cls(source, UserMessage(content=text_content(text)), text.encode(), digest_of(text.encode()))


_NOTHING = _Generated.of("", "")


class _Terms(Frozen):
    """What one run adds to its requests."""

    output_type: OutputType | None
    external_tools: tuple[ToolSpec, ...]


def _terms_json(run: RunStarted) -> str:
    """As text, to be the key of a cache."""
    if not (run.output_type or run.external_tools):
        return ""
    return _Terms(output_type=run.output_type, external_tools=run.external_tools or ()).model_dump_json()


def _measure(message: Message) -> tuple[bytes, int, int]:
    return message_digest(message), estimate_message(message), image_bytes_in(message)


class ContextAssembler:
    def __init__(
        self,
        config: AgentConfig,
        sections: RenderedContext,
        toolbox: Toolbox,
        cleaner: Cleaner,
        output: OutputRule | None,
        system_asking_for: Callable[[dict[str, JsonValue]], str],
    ) -> None:
        self._toolbox, self._cleaner, self._system = toolbox, cleaner, sections.system
        self._format = output.response_format if output else "text" if config.model.response_format else None
        self._system_asking_for = system_asking_for
        self._before_history = _Generated.of("context.memory", cleaner.text(sections.memory))
        self._before_input = _Generated.of(
            "context.before_current_input", cleaner.text(sections.before_current_input)
        )
        self._use(config)

    def for_model(self, config: AgentConfig) -> Self:
        other = copy(self)
        other._use(config)  # noqa: SLF001 - it is of this very class
        return other

    def _use(self, config: AgentConfig) -> None:
        self._model, self._budget = config.model, config.compaction.input_budget_tokens
        self._memory, self._binds = config.memory, family_of(config.model.name).binds_reasoning
        self._head = lru_cache(maxsize=64)(self._make_head)

    def assemble(
        self,
        conversation: Conversation,
        contributions: Sequence[ContextContribution] = (),
        dropped: Sequence[str] = (),
    ) -> Assembled:
        window, end = conversation.window, conversation.end
        head = self._head_for(conversation, self._toolbox.offer_for(conversation), window.alternates)
        placed = [
            (0, self._before_history),
            (0, self._overview(conversation)),
            (
                window.start,
                _Generated.of("summary", conversation.summary) if conversation.summary else _NOTHING,
            ),
            (conversation.task_positions[0] if conversation.task_positions else end, self._before_input),
            # Last, because they change at each step and would spoil a provider's prompt cache.
            *((end, _Generated.of(CONTRIBUTION + c.key, c.text)) for c in contributions),
        ]
        placed = [(position, generated) for position, generated in placed if generated.data]
        inserted = [(at, text.message) for at, text in placed]
        messages = interleave(window, conversation.pinned, window.show(conversation.messages), inserted)
        messages, checksum = with_valid_reasoning(head.digest, messages) if self._binds else (messages, None)
        # One pass, since each touches the whole history.
        digests, sizes, image_sizes = zip((b"", 0, 0), *derive_all(messages, _measure), strict=True)
        estimate = head.tokens + sum(sizes)
        tokens = Correction.of(conversation.measured).tokens(estimate)
        record = RequestRecord(
            head=head.digest,
            window=None if window is WHOLE_HISTORY or window == WHOLE_HISTORY else window,
            end=end,
            insertions=tuple(
                Insertion(source=text.source, position=at, blob=text.digest) for at, text in placed
            ),
            dropped=tuple(dropped) or None,
            estimate=estimate,
            tokens=None if tokens == estimate else tokens,
            budget=self._budget,
            digest=request_digest(head.digest, digests),
            checksum=checksum,
        )
        blobs = {head.digest: head.data} | {text.digest: text.data for _, text in placed}
        request = head.value.with_messages(messages, record.passing_messages)
        return Assembled(request, record, blobs, sum(image_sizes))

    def fixed_tokens(self, conversation: Conversation, *, trimmed: bool) -> int:
        """The system text, the tools and the context's sections, which no trimming makes smaller."""
        offer = self._toolbox.offer_for(conversation)
        head = self._head_for(conversation, offer._replace(reads_back=True) if trimmed else offer, None)
        sections = (self._before_history, self._overview(conversation), self._before_input)
        return head.tokens + estimate_messages(section.message for section in sections if section.data)

    def _overview(self, conversation: Conversation) -> _Generated:
        overview, run = conversation.overview, conversation.run
        if overview is None:
            return _NOTHING
        readable = readable_namespaces(self._memory, run.started.memory_namespace if run else None)
        may_see = set(overview.namespaces) <= set(readable)
        return _Generated.of("memory_overview", overview.text) if may_see else _NOTHING

    def _tool_choice(self, conversation: Conversation) -> ToolChoice | None:
        declared, run = self._model.tool_choice, conversation.run
        if run and run.output_rejected:
            return "none"
        # A choice that stayed forced would never let the model answer.
        return "auto" if run and run.has_called and declared not in (None, "none") else declared

    def _head_for(self, conversation: Conversation, offer: Offer, alternates: bool | None) -> _Head:
        terms = conversation.run.started.derived(_terms_json) if conversation.run else ""
        return self._head(offer, self._tool_choice(conversation), alternates, terms)

    def _make_head(
        self, offer: Offer, tool_choice: ToolChoice | None, alternates: bool | None, of_the_run: str
    ) -> _Head:
        model, tools = self._model, tuple(tool.spec for tool in self._toolbox.offered(offer))
        system, response_format = self._system, self._format
        if terms := of_the_run and _Terms.model_validate_json(of_the_run):
            tools += tuple(self._toolbox.external(terms.external_tools))
            if output := terms.output_type:
                system, response_format = self._system_asking_for(output.json_schema), format_for(output)
        written = RequestHead(
            provider=model.provider,
            model=model.name,
            system="\n\n".join(filter(None, (system, self._toolbox.catalog.instructions))),
            tools=tools,
            tool_choice=tool_choice if tools else None,
            # Many servers enforce a format with a grammar that leaves no way to call a tool.
            response_format=None if tools and tool_choice != "none" else response_format,
            temperature=model.temperature,
            top_p=model.top_p,
            max_tokens=model.max_tokens,
            reasoning_effort=model.reasoning_effort,
            alternates=alternates,
            extra_body=model.extra_body,
            metadata=model.metadata,
        )
        head = self._cleaner.value(written)
        data = canonical_bytes(head)
        return _Head(head, data, digest_of(data), estimate_text(data.decode()))
