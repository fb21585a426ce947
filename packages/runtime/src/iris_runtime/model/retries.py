"""Time limits and retries, the same for every model adapter."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from iris_domain.cleaning import Cleaner
from iris_domain.config.model import ModelConfig
from iris_domain.errors import WORTH_ANOTHER_MODEL, IrisModelError, ModelErrorCode, describe_exception
from iris_domain.messages import UserMessage, text_content
from iris_domain.model.prices import ModelFacts
from iris_domain.model.reply import NO_USAGE, Delta, FinishReason, ModelReply, ModelRetrying, Usage
from iris_domain.model.request import ModelRequest
from iris_domain.ports.clock import Clock
from iris_domain.ports.model import ModelClient
from iris_domain.runs import RunError
from iris_runtime.context.tokens import estimate_messages, estimate_text
from iris_runtime.log import log_failure
from iris_runtime.model.cut_prompts import cut_prompt_error
from iris_runtime.model.replies import to_message
from iris_runtime.tracing.tracer import Tracer
from iris_threads import in_own_task, raise_if_cancelled

ProgressSink = Callable[[Delta | ModelRetrying], None]

_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 8.0
# A provider that asks for longer has run out of quota. Failing tells the user sooner.
_MAX_RETRY_AFTER_SECONDS = 120.0
# With no hint, two retries outlast a quota that is counted by the minute.
_RATE_LIMIT_SECONDS = 20.0
_NO_FACTS = ModelFacts()


class ModelCaller(NamedTuple):
    client: ModelClient
    config: ModelConfig
    clock: Clock
    cleaner: Cleaner
    tracer: Tracer
    facts: ModelFacts = _NO_FACTS
    most_bytes: int | None = None
    """Of a request."""
    prepare: Callable[[], Awaitable[None]] | None = None
    """For a model that is got ready only when it is first needed."""
    fallbacks: "tuple[ModelCaller, ...]" = ()
    """For Iris's own questions. A run's steps go through its journal to another model."""


class ModelOutcome(NamedTuple):
    value: ModelReply | RunError
    usage: Usage


async def ask_model(
    caller: ModelCaller, request: ModelRequest, progress: ProgressSink | None
) -> ModelOutcome:
    if caller.prepare:
        await caller.prepare()
    with caller.tracer.request(request) as span:
        outcome = await _with_retries(caller, request, progress)
        if span:
            span.describe_usage(outcome.usage)
            if isinstance(reply := outcome.value, RunError):
                span.fail(reply)
            else:
                span.describe_reply(to_message(reply, set(), caller.cleaner), reply.finish_reason)
        return outcome


async def _with_retries(
    caller: ModelCaller, request: ModelRequest, progress: ProgressSink | None
) -> ModelOutcome:
    usage, attempt = NO_USAGE, 0
    while True:
        attempt += 1
        raise_if_cancelled()
        try:
            reply = _with_cost(caller, request, await _attempt(caller, request, progress))
            usage = usage + reply.usage if reply.usage else usage
            if reply.text.strip() or reply.tool_calls:
                return ModelOutcome(reply, usage)
            if error := unfinished_reply_error(reply.finish_reason):
                return ModelOutcome(error, usage)
            raise IrisModelError(
                "The model replied with neither text nor a call.", ModelErrorCode.EMPTY_REPLY
            )
        except IrisModelError as error:
            cause, delay = caller.cleaner.text(describe_exception(error)), _delay(error, attempt)
            if delay is None or attempt > caller.config.num_retries:
                tries = f" ({attempt} attempts)" if attempt > 1 else ""
                return ModelOutcome(RunError(code=error.code, message=cause + tries), usage)
        except Exception as error:
            log_failure("The model client raised", error, caller.cleaner, logging.INFO)
            cause = caller.cleaner.text(describe_exception(error))
            return ModelOutcome(RunError(code="model_client_error", message=cause), usage)
        if progress:
            progress(ModelRetrying(attempt=attempt, cause=cause, delay_seconds=delay))
        await caller.clock.sleep(delay)


async def ask_side_question(
    caller: ModelCaller, prompt: str, purpose: str, max_tokens: int | None = None
) -> tuple[str | RunError, Usage]:
    """One of Iris's own questions, outside the conversation. Only a whole, non-empty text is an answer."""
    usage = NO_USAGE
    for asked in (caller, *caller.fallbacks):
        answer, spent = await _ask_one(asked, prompt, purpose, max_tokens)
        usage += spent
        if not (isinstance(answer, RunError) and answer.code in WORTH_ANOTHER_MODEL):
            break
    return answer, usage


async def _ask_one(
    caller: ModelCaller, prompt: str, purpose: str, max_tokens: int | None
) -> tuple[str | RunError, Usage]:
    model = caller.config
    request = ModelRequest(
        provider=model.provider,
        model=model.name,
        max_tokens=max_tokens or model.max_tokens,
        reasoning_effort=model.reasoning_effort,
        extra_body=model.extra_body,
        metadata=model.metadata | {"purpose": purpose},
        messages=(UserMessage(content=text_content(prompt)),),
        passing_messages=1,
    )
    outcome = await ask_model(caller, caller.cleaner.value(request), None)
    if isinstance(reply := outcome.value, RunError):
        return reply, outcome.usage
    if cut := cut_prompt_error(request, reply.usage, estimate_text(prompt)):
        return cut, outcome.usage
    empty = RunError(code=ModelErrorCode.EMPTY_REPLY, message="The model's answer had no text.")
    text = caller.cleaner.text(reply.text).strip()
    return unfinished_reply_error(reply.finish_reason) or text or empty, outcome.usage


def unfinished_reply_error(reason: FinishReason) -> RunError | None:
    if reason is FinishReason.LENGTH:
        message = "The model reached its output limit before it finished. Raise model.max_tokens."
        return RunError(code="output_truncated", message=message)
    if reason is FinishReason.CONTENT_FILTER:
        return RunError(code="content_filtered", message="The provider's content filter stopped the reply.")
    return None


async def _attempt(caller: ModelCaller, request: ModelRequest, progress: ProgressSink | None) -> ModelReply:
    deltas = _CleanDeltas(caller.cleaner, progress) if progress else None
    seconds = caller.config.timeout
    if request.extra_body != caller.config.extra_body:
        # A credential in it is masked in the record, and the provider needs the real one.
        request = request.model_copy(update={"extra_body": caller.config.extra_body})
    asking = partial(caller.client.complete, request, deltas.add if deltas else None)
    try:
        async with asyncio.timeout(seconds) if seconds else nullcontext():
            reply = await (
                asking() if getattr(caller.client, "can_share_a_task", False) else in_own_task(asking)
            )
    except TimeoutError:
        within = f" within model.timeout ({seconds:g} s)" if seconds else " in time"
        raise IrisModelError(f"The model did not answer{within}.", ModelErrorCode.TIMEOUT) from None
    if deltas:
        deltas.flush()
    return reply


def _with_cost(caller: ModelCaller, request: ModelRequest, reply: ModelReply) -> ModelReply:
    """The YAML's prices come first, then what the vendor says that it charged, and then the list's."""
    usage = reply.usage
    if not caller.facts.tariffs or (usage and usage.cost_usd is not None and not caller.config.prices):
        return reply
    # A server that counts nothing must not make a limit on cost useless.
    counted = usage if usage and usage.total_tokens else _estimated_usage(request, reply)
    cost = caller.facts.cost(counted, caller.clock.now())
    return reply.model_copy(update={"usage": (usage or NO_USAGE).model_copy(update={"cost_usd": cost})})


def _estimated_usage(request: ModelRequest, reply: ModelReply) -> Usage:
    head = estimate_text(request.model_dump_json(include={"system", "tools"}))
    written = estimate_text("".join([reply.text, *(call.arguments for call in reply.tool_calls)]))
    return Usage(input_tokens=head + estimate_messages(request.messages), output_tokens=written)


def _delay(error: IrisModelError, attempt: int) -> float | None:
    """Seconds until the next attempt, or None if there should be none."""
    if not error.retryable:
        return None
    if (asked := error.retry_after_seconds) is not None:
        return asked if asked <= _MAX_RETRY_AFTER_SECONDS else None
    if error.code is ModelErrorCode.RATE_LIMITED:
        return _RATE_LIMIT_SECONDS * min(attempt, 3) * random.uniform(1, 1.2)
    backoff = min(_FIRST_BACKOFF_SECONDS * 2.0 ** min(attempt - 1, 10), _MAX_BACKOFF_SECONDS)
    return backoff * random.uniform(0.5, 1)


class _CleanDeltas:
    """Holds back the end of a delta while it may be the start of a secret."""

    def __init__(self, cleaner: Cleaner, progress: ProgressSink) -> None:
        self._cleaner, self._progress = cleaner, progress
        self._held: Delta | None = None

    def add(self, delta: Delta) -> None:
        if self._held and self._held.kind != delta.kind:
            self.flush()
        ready, rest = self._cleaner.split_stream((self._held.text if self._held else "") + delta.text)
        self._held = type(delta)(text=rest) if rest else None
        if ready:
            self._progress(type(delta)(text=ready))

    def flush(self) -> None:
        if held := self._held:
            self._progress(type(held)(text=self._cleaner.text(held.text)))
        self._held = None
