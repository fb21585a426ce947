"""What each span holds. Without `capture_content`, that is no text of a conversation's, even in an error."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

from iris_domain.cleaning import Cleaner
from iris_domain.config.hosting import ObservabilityConfig
from iris_domain.errors import describe_exception
from iris_domain.journal.events import ActivationCause
from iris_domain.journal.run_state import RunState
from iris_domain.messages import AssistantMessage, ToolCall
from iris_domain.model.reply import FinishReason, Usage
from iris_domain.model.request import ModelRequest
from iris_domain.ports.tracing import Attributes, Exporter, Span, SpanKind
from iris_domain.runs import RunError, RunResult
from iris_domain.tools import ToolResult
from iris_runtime.log import log_failure
from iris_runtime.tracing.content import instructions_json, messages_json

# Where the conventions' name for a provider is not Iris's.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
_OFF: AbstractContextManager[None] = nullcontext()


@dataclass(frozen=True)
class OpenSpan:
    span: Span
    content_chars: int
    """0 where content is not captured."""
    cleaner: Cleaner

    def set(self, attributes: Attributes) -> None:
        with _harmless(self.cleaner):
            self.span.set(self.cleaner.value(attributes))

    def fail(self, error: RunError) -> None:
        self.set({"error.type": str(error.code)})
        with _harmless(self.cleaner):
            self.span.fail(self.cleaner.text(error.message)[: self.content_chars] or None)

    def describe_run(self, result: RunResult) -> None:
        self.set(
            {
                "iris.run.phase": str(result.run.phase),
                "iris.run.stop_reason": str(result.run.stop_reason or ""),
            }
        )
        if result.error:
            self.fail(result.error)

    def describe_reply(self, message: AssistantMessage, reason: FinishReason) -> None:
        finish = "tool_call" if message.tool_calls and reason is FinishReason.STOP else str(reason)
        self.set({"gen_ai.response.finish_reasons": [finish]})
        if self.content_chars:
            self.set(
                {"gen_ai.output.messages": messages_json([message], self.content_chars, finish_reason=finish)}
            )

    def describe_usage(self, usage: Usage) -> None:
        self.set(
            {
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
                "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
                **({} if usage.cost_usd is None else {"iris.usage.cost_usd": usage.cost_usd}),
            }
        )

    def describe_result(self, result: ToolResult) -> None:
        if result.is_error:
            self.fail(RunError(code="tool_error", message=result.text))
        elif self.content_chars:
            self.set({"gen_ai.tool.call.result": self.cleaner.text(result.text)[: self.content_chars]})


@dataclass(frozen=True)
class Tracer:
    """With no exporter, each of these gives `None`."""

    exporter: Exporter | None
    config: ObservabilityConfig
    cleaner: Cleaner

    def activation(
        self, run: RunState, cause: ActivationCause, provider: str, snapshot_id: str
    ) -> AbstractContextManager[OpenSpan | None]:
        def attributes() -> Attributes:
            return {
                "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
                "gen_ai.agent.name": run.started.agent_id,
                "gen_ai.conversation.id": run.started.session_id,
                "iris.run.id": run.run_id,
                "iris.activation.id": run.activation_id,
                "iris.activation.cause": str(cause),
                "iris.configuration.snapshot_id": snapshot_id,
            }

        return self._span("invoke_agent", run.started.agent_id, "internal", attributes)

    def request(self, request: ModelRequest) -> AbstractContextManager[OpenSpan | None]:
        def attributes() -> Attributes:
            settings = {
                name: getattr(request, name) for name in ("model", "max_tokens", "temperature", "top_p")
            }
            known = {f"gen_ai.request.{name}": value for name, value in settings.items() if value is not None}
            known["gen_ai.provider.name"] = _PROVIDERS.get(request.provider, request.provider)
            if chars := self._content_chars:
                known["gen_ai.input.messages"] = messages_json(request.messages, chars)
                known["gen_ai.system_instructions"] = instructions_json(request.system, chars)
            return known

        return self._span("chat", request.model, "client", attributes)

    def tool(self, call: ToolCall) -> AbstractContextManager[OpenSpan | None]:
        def attributes() -> Attributes:
            known = {
                "gen_ai.tool.name": call.name,
                "gen_ai.tool.call.id": call.wire_id,
                "gen_ai.tool.type": "function",
            }
            return known | (
                {"gen_ai.tool.call.arguments": call.arguments[:chars]}
                if (chars := self._content_chars)
                else {}
            )

        return self._span("execute_tool", call.name, "internal", attributes)

    def compaction(self) -> AbstractContextManager[OpenSpan | None]:
        return self._span("compact", "", "internal", dict)

    @property
    def _content_chars(self) -> int:
        return self.config.max_content_chars if self.config.capture_content else 0

    def _span(
        self, operation: str, subject: str, kind: SpanKind, attributes: Callable[[], Attributes]
    ) -> AbstractContextManager[OpenSpan | None]:
        if self.exporter is None:
            return _OFF
        given = self.cleaner.value({"gen_ai.operation.name": operation, **attributes()})
        return self._opened(self.exporter, self.cleaner.text(f"{operation} {subject}".strip()), kind, given)

    @contextmanager
    def _opened(
        self, exporter: Exporter, name: str, kind: SpanKind, attributes: Attributes
    ) -> Iterator[OpenSpan | None]:
        closing, span = ExitStack(), None
        with _harmless(self.cleaner):
            span = OpenSpan(
                closing.enter_context(exporter.span(name, kind, attributes)),
                self._content_chars,
                self.cleaner,
            )
        try:
            yield span
        except BaseException as error:
            if span:
                span.fail(RunError(code=type(error).__name__, message=describe_exception(error)))
            raise
        finally:
            with _harmless(self.cleaner):
                closing.close()


@contextmanager
def _harmless(cleaner: Cleaner) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure("The exporter raised", error, cleaner)
