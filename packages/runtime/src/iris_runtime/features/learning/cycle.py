"""One stretch of work on a resource, under the lease of that resource's journal."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NoReturn, TypeVar

from pydantic import ValidationError

from iris_domain.config.fields import Section
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConflictError, IrisError, IrisModelError, IrisStoreError
from iris_domain.journal.events import Event
from iris_domain.journal.maintenance import CycleFinished, CycleStarted, Ledger, OperationFailed
from iris_domain.journal.redaction import Erased
from iris_domain.model.reply import Usage
from iris_domain.runs import RESERVED_PREFIX, RunError
from iris_runtime.agent import Agent
from iris_runtime.context.templates import PromptSet
from iris_runtime.erasing import stores
from iris_runtime.erasing.maintenance import redact_journals
from iris_runtime.features.learning.allowance import Allowance
from iris_runtime.ids import new_id
from iris_runtime.journal.reader import read_events
from iris_runtime.journal.writer import LOCKS_PREFIX, RENEW_EVERY_SECONDS, Publish, Writer
from iris_runtime.model.retries import ask_side_question
from iris_runtime.model.wrapped_json import parse_answer
from iris_runtime.provenance.recording import adoption
from iris_runtime.runs.activation import has_live_holder

Shape = TypeVar("Shape", bound=Section)

# These come of what was asked, so other material may still go well.
_OF_THE_ANSWER = (
    "output_truncated",
    "content_filtered",
    "model_reply_empty",
    "context_overflow",
    "model_request_rejected",
)


class UnusableAnswer(IrisError):
    """It changes nothing, and its material stays pending."""


def journal_id(agent: Agent, resource: str) -> str:
    return f"{RESERVED_PREFIX}{resource}:{agent.scope}"


async def read_ledger(agent: Agent, resource: str) -> Ledger:
    ledger = Ledger()
    await stores.finish_rewrite(agent, journal_id(agent, resource))
    async for event in read_events(agent.store, journal_id(agent, resource)):
        ledger.apply(event)
    return ledger


async def read_founded_ledger(agent: Agent, resource: str) -> Ledger:
    """Without what waits to be applied from runs that are gone, which a crash in their deletion leaves."""
    ledger = await read_ledger(agent, resource)
    waiting = {cited.run_id for seen in ledger.pending.values() for cited in seen.citations}
    if not (gone := await _gone(agent, waiting | ledger.runs_behind(ledger.proposal))):
        return ledger
    await _redact(agent, Erased(runs=gone))
    return await read_ledger(agent, resource)


async def _gone(agent: Agent, run_ids: Iterable[str]) -> set[str]:
    return {run_id for run_id in run_ids if not await agent.store.find_run(run_id)}


async def _redact(agent: Agent, erased: Erased) -> None:
    await redact_journals(agent, erased)
    await stores.finish(agent.store)


class Cycle:
    """It takes the lease with its first event, so one that finds nothing to do stores nothing."""

    def __init__(
        self,
        agent: Agent,
        resource: str,
        ledger: Ledger,
        holder: str,
        publish: Publish,
        shared_as: str | None,
        *,
        retries: bool = False,
    ) -> None:
        """That journal is one agent's. `shared_as` names the resource to all agents that use the store."""
        self.agent, self.resource, self.ledger = agent, resource, ledger
        self.cycle_id, self.usage = new_id("cyc"), Usage()
        self.allowance = Allowance(
            ledger, agent.config.maintenance.max_requests, agent.clock.now(), retries=retries
        )
        self._holder, self._publish = holder, publish
        self._own = agent.writer(journal_id(agent, resource), ledger.version)
        self._lock = agent.writer(f"{LOCKS_PREFIX}{shared_as}", 0) if shared_as else None
        self._renewing: asyncio.Task[None] | None = None

    async def hold(self) -> None:
        """Before any change. Raises `IrisConflictError` if someone else is at work on the resource."""
        if self._renewing:
            for writer in self._writers:
                await writer.renew_lease()
            return
        if self._lock:
            self._lock.version = await self.agent.store.get_version(self._lock.session_id)
        if any([await has_live_holder(self.agent, writer.session_id) for writer in self._writers]):
            raise IrisConflictError(f"Someone else is maintaining {self.resource}.")
        snapshot = self.agent.describe().configuration_snapshot_id
        started = CycleStarted(
            cycle_id=self.cycle_id, resource=self.resource, configuration_snapshot_id=snapshot
        )
        for writer in self._writers:
            writer.take_lease(self._holder, writer.version + 1)
            await self._write(writer, started)
        self._renewing = asyncio.create_task(self._renew())

    async def commit(self, event: Event, blobs: Mapping[str, bytes] | None = None) -> None:
        """Raises as `hold` does."""
        if self._lock or not self._renewing:
            await self.hold()
        await self._write(self._own, event, blobs)
        # A deletion that has read the journal before this commit has removed the runs by now, or reads again.
        if gone := await _gone(self.agent, self.ledger.runs_behind(event)):
            await self.take_back(Erased(runs=gone))

    async def take_back(self, erased: Erased) -> NoReturn:
        """It ends the cycle, whose ledger is then out of date."""
        await _redact(self.agent, erased)
        raise IrisConflictError("Something that it was working on has been erased.")

    async def finish(self) -> None:
        if self._renewing:
            self._renewing.cancel()
        for writer in reversed(self._writers):
            # The lease then simply lapses.
            with suppress(IrisConflictError, IrisStoreError):
                if writer.has_lease:
                    await self._write(writer, CycleFinished(usage=self.usage), releases=True)

    async def adopt(self, operation: str, more: Iterable[SourceDocument] = ()) -> PromptSet:
        """An operation's one snapshot. It is on record even if the operation fails."""
        prompts = self.agent.snapshot_prompts()
        await self.record_adoption(operation, [*prompts.documents.values(), *more])
        return prompts

    async def record_adoption(self, operation: str, documents: Iterable[SourceDocument]) -> None:
        event, blobs = adoption(self.agent, operation, documents)
        await self.commit(
            event.model_copy(update={"cycle_id": self.cycle_id, "resource": self.resource}), blobs
        )

    async def fail(self, operation: str, error: UnusableAnswer, subjects: Iterable[str] = ()) -> None:
        problem = self.agent.cleaner.text(str(error))[:1000]
        failed = OperationFailed(operation=operation, problem=problem, subjects=tuple(subjects))
        await self.commit(failed)
        self.allowance.note_failure(failed.subjects)

    async def ask_for_text(self, operation: str, prompt: str, max_tokens: int) -> str:
        seconds = self.agent.config.compaction.timeout_seconds
        self.allowance.spend(1)
        try:
            async with asyncio.timeout(seconds):
                answer, usage = await ask_side_question(self.agent.model, prompt, operation, max_tokens)
        except TimeoutError:
            raise UnusableAnswer(f"The model did not answer within {seconds:g} s.") from None
        self.usage += usage
        if isinstance(answer, RunError):
            raise (UnusableAnswer if answer.code in _OF_THE_ANSWER else IrisModelError)(answer.message)
        return answer

    async def ask(self, operation: str, prompt: str, max_tokens: int, shape: type[Shape]) -> Shape:
        text = await self.ask_for_text(operation, prompt, max_tokens)
        try:
            return shape.model_validate(self.agent.cleaner.value(parse_answer(text)))
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "it"
            raise UnusableAnswer(
                f"The answer is not in the form asked for. {where}: {problem['msg']}."
            ) from None
        except ValueError as error:
            raise UnusableAnswer(f"The answer is not JSON: {error}.") from None

    @property
    def _writers(self) -> list[Writer]:
        return [self._lock, self._own] if self._lock else [self._own]

    async def _write(
        self,
        writer: Writer,
        event: Event,
        blobs: Mapping[str, bytes] | None = None,
        *,
        releases: bool = False,
    ) -> None:
        event = await writer.write(event, blobs, releases=releases)
        if writer is self._own:
            self.ledger.apply(event)
            self._publish(event)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(RENEW_EVERY_SECONDS)
            # The next commit finds out.
            with suppress(IrisConflictError, IrisStoreError):
                await self.hold()
