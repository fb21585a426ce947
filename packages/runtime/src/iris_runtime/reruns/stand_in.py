"""An agent with today's configuration, and with all taken away that could have an effect."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache

from iris_domain.config.tools import HookEvent
from iris_domain.context import ContextContribution
from iris_domain.hooks import ToolMiddleware
from iris_domain.model.prices import ModelFacts
from iris_domain.model.reply import ModelReply
from iris_domain.model.request import ModelRequest
from iris_domain.ports.model import DeltaSink
from iris_domain.ports.store import Store
from iris_runtime.agent import Agent
from iris_runtime.features.base import Feature, Parts
from iris_runtime.journal.recent import RecentConversations
from iris_runtime.journal.run_journal import Journal
from iris_runtime.model.retries import ModelCaller
from iris_runtime.reruns.script import Script
from iris_runtime.tracing.tracer import Tracer


def stand_in(agent: Agent, script: Script, store: Store, results: ToolMiddleware, *, offline: bool) -> Agent:
    """`results` is outermost, so a tool's body runs only if it says so."""
    tracer, skipped = Tracer(None, agent.config.observability, agent.cleaner), command_hooks(agent)
    guards = tuple(h for h in agent.hooks if h.event is HookEvent.TOOL_BEFORE and h.name not in skipped)
    features = (
        _RecordedContext(agent, script),
        *(_RecordedReminder(agent, *one) for one in script.reminders.items()),
    )
    replies = _RecordedReplies(script.replies)

    def caller(real: ModelCaller) -> ModelCaller:
        if offline:
            return real._replace(
                client=replies, tracer=tracer, facts=ModelFacts(), prepare=None, fallbacks=()
            )
        return real._replace(tracer=tracer, fallbacks=tuple(map(caller, real.fallbacks)))

    @cache
    def with_model(chosen: str | None) -> Sequence[Agent]:
        return [
            replace(
                one,
                is_rerun=True,
                store=store,
                holders=_Alone(),
                recent=RecentConversations(max_bytes=0),
                tracer=tracer,
                hooks=guards,
                middleware=(results, *agent.middleware),
                features=features,
                context_source=agent.context_source if script.context is None else None,
                elicitation_handler=None,
                model=caller(one.model),
                with_model=with_model,
            )
            for one in agent.with_model(chosen)
        ]

    return with_model(None)[0]


def command_hooks(agent: Agent) -> set[str]:
    return {hook.name for hook in agent.config.hooks if hook.handler.command}


def replies_so_far(journal: Journal) -> int:
    return journal.run.steps - journal.run.steps_repeated


class _RecordedContext(Feature):
    """Memory, the checklist and the host's context as they then stood."""

    name = "recorded"

    def __init__(self, parts: Parts, script: Script) -> None:
        super().__init__(parts)
        self._script = script

    async def stage_context(self, journal: Journal) -> None:
        if journal.conversation.is_overview_due and (overview := self._script.overview):
            journal.stage(overview)

    async def contribute(self, journal: Journal) -> Sequence[ContextContribution]:
        steps = self._script.context
        return steps[min(replies_so_far(journal), len(steps) - 1)] if steps else ()


class _RecordedReminder(Feature):
    def __init__(self, parts: Parts, source: str, text: str) -> None:
        super().__init__(parts)
        self.name, self._text = source, text

    async def reminder(self, journal: Journal) -> str:
        return self._text


class _RecordedReplies:
    def __init__(self, replies: Sequence[ModelReply]) -> None:
        self._replies, self._given = replies, 0

    async def complete(self, request: ModelRequest, on_delta: DeltaSink | None = None) -> ModelReply:
        if request.metadata.get("purpose") == "compaction":
            return ModelReply(text="No summary is made offline.")
        self._given += 1
        # An answer that no longer fits its schema is given again, and so fails as it would.
        return self._replies[min(self._given, len(self._replies)) - 1]


class _Alone:
    def new(self) -> AbstractContextManager[str]:
        return nullcontext("rerun")

    def is_gone(self, holder: str) -> bool:
        return False
