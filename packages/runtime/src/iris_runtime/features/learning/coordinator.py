"""Background work that learns from finished runs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from iris_domain.errors import IrisConflictError, IrisNotFoundError, describe_exception
from iris_domain.journal.events import Event
from iris_domain.journal.maintenance import EVOLUTION, MEMORY
from iris_domain.revisions import Revision
from iris_domain.values import digest_of
from iris_runtime.features.learning.allowance import is_resting
from iris_runtime.features.learning.cycle import Cycle, journal_id, read_founded_ledger, read_ledger
from iris_runtime.features.learning.evolution import evolve
from iris_runtime.features.learning.memory_generation import maintain_memory
from iris_runtime.features.learning.reports import MaintenanceReport, report_of
from iris_runtime.features.learning.revising import EvolutionFiles, undo_revision
from iris_runtime.features.memory import MemoryFeature
from iris_runtime.journal.reader import read_events, with_content
from iris_runtime.journal.writer import Publish
from iris_runtime.log import log_failure, logger
from iris_runtime.service import Runner, Service


class MaintenanceCoordinator:
    """One for each host. Inside `async with`, it works once its runners have been idle for a while.

    A run that begins interrupts it, and nothing is lost. Close it before its runners.
    """

    def __init__(self, runner: Runner, *more: Runner) -> None:
        self._services = [one.service for one in (runner, *more)]
        self._stirred = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def run_once(self, *, retry: bool = False) -> list[MaintenanceReport]:
        """One cycle for each resource, now. What goes wrong is in the reports.

        With `retry`, what was set aside is tried too.
        """
        return [
            await _maintain(service, resource, retry=retry)
            for service in self._services
            for resource in _resources(service)
        ]

    async def list_revisions(self, *, rejected: bool = False) -> list[Revision]:
        """What evolution has published or undone, the oldest first. `rejected` adds what broke a case."""
        found = []
        for agent in (service.agent for service in self._services):
            ledger, files = await read_ledger(agent, EVOLUTION), EvolutionFiles(agent)
            listed = (*ledger.revisions, *(ledger.rejected if rejected else ()))
            found += [one.model_copy(update={"path": str(files.path_of(one))}) for one in listed]
        return sorted(found, key=lambda one: one.at) if rejected else found

    async def undo_revision(self, revision_id: str) -> Revision:
        """Put those lines back, unless they have changed since. Returns the revision that does so."""
        for service in self._services:
            if any(
                one.revision_id == revision_id
                for one in (await read_ledger(service.agent, EVOLUTION)).revisions
            ):
                async with _cycle(service, EVOLUTION, service.listeners.publish) as cycle:
                    return await undo_revision(cycle, EvolutionFiles(service.agent), revision_id)
        raise IrisNotFoundError(f"There is no revision '{revision_id}'.")

    async def list_events(self) -> list[Event]:
        """All that past cycles have stored, with the sources that they adopted."""
        return [
            await with_content(service.open_agent.store, event)
            for service in self._services
            for resource in (MEMORY, EVOLUTION)
            async for event in read_events(service.open_agent.store, journal_id(service.agent, resource))
        ]

    def start(self) -> None:
        if self._task is None and any(map(_resources, self._services)):
            for service in self._services:
                service.watchers.add(self._stirred.set)
            self._task = asyncio.create_task(self._work())

    async def aclose(self) -> None:
        for service in self._services:
            service.watchers.discard(self._stirred.set)
        if task := self._task:
            self._task = None
            task.cancel()
            await asyncio.wait([task])

    async def __aenter__(self) -> Self:
        self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _work(self) -> None:
        seconds = max(service.agent.config.maintenance.idle_seconds for service in self._services)
        clock = self._services[0].agent.clock

        async def when_idle() -> None:
            has_more = True
            while has_more:
                await clock.sleep(seconds)
                reports = [
                    await _maintain(service, resource, may_rest=True)
                    for service in self._services
                    for resource in _resources(service)
                ]
                for report in reports:
                    for problem in report.problems:
                        logger.warning("Maintenance of %s: %s", report.resource, problem)
                has_more = any(report.has_more and not report.problems for report in reports)

        while not any(service.closed for service in self._services):
            self._stirred.clear()
            is_idle = not any(service.is_busy for service in self._services)
            work = asyncio.create_task(when_idle()) if is_idle else None
            try:
                await self._stirred.wait()
            finally:
                if work:
                    work.cancel()
                    await asyncio.wait([work])


def _resources(service: Service) -> list[str]:
    config = service.agent.config
    is_on = {
        MEMORY: config.memory.enabled and config.memory.generation.enabled,
        EVOLUTION: config.evolution.enabled,
    }
    return [resource for resource in is_on if is_on[resource]]


@asynccontextmanager
async def _cycle(
    service: Service, resource: str, publish: Publish, *, retry: bool = False
) -> AsyncIterator[Cycle]:
    agent = service.open_agent
    guarded = agent.resolve(agent.config.memory.path if resource == MEMORY else ".iris/evolution")
    with agent.lock(guarded.with_name(f"{guarded.name}.lock"), resource), agent.holders.new() as holder:
        await agent.note_origin()
        ledger = await read_founded_ledger(agent, resource)
        cycle = Cycle(agent, resource, ledger, holder, publish, _shared_as(service, resource), retries=retry)
        try:
            yield cycle
        finally:
            await cycle.finish()


def _shared_as(service: Service, resource: str) -> str | None:
    """A file's lock doesn't reach the other machines that use a database server."""
    if not service.agent.store.info.is_shared:
        return None
    if resource == MEMORY:
        return MEMORY
    return f"{EVOLUTION}:{digest_of(bytes(service.agent.workspace))[:16]}"


async def _maintain(
    service: Service, resource: str, *, retry: bool = False, may_rest: bool = False
) -> MaintenanceReport:
    agent, events = service.agent, list[Event]()

    def publish(event: Event) -> None:
        events.append(event)
        service.listeners.publish(event)

    is_busy, problem, allowance = False, None, None
    try:
        service.readiness.require_a_model()
        async with _cycle(service, resource, publish, retry=retry) as cycle:
            allowance = cycle.allowance
            if may_rest and is_resting(cycle.ledger, agent.clock.now()):
                logger.info("Maintenance of %s rests, since its last answers could not be used.", resource)
            elif resource == MEMORY:
                await maintain_memory(cycle, agent.feature(MemoryFeature).service)
            else:
                await evolve(cycle, EvolutionFiles(service.agent))
    except IrisConflictError:
        is_busy = True
    except Exception as error:
        log_failure(f"Maintenance of {resource} stopped", error, agent.cleaner, logging.INFO)
        problem = agent.cleaner.text(describe_exception(error))
    await service.listeners.settle()
    return report_of(agent.config.name, resource, events, allowance, is_busy=is_busy, problem=problem)
