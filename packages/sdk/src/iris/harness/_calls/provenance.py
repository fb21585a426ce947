"""What a run ran with, and whether it would go the same way today."""

from collections.abc import AsyncGenerator, Iterable
from typing import TYPE_CHECKING

from iris.harness._calls.base import Assembled
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_runtime.arguments import check_id

if TYPE_CHECKING:
    from iris_domain.provenance.reports import ReplayReport, RunConfiguration
    from iris_domain.reruns import RerunReport


class ProvenanceCalls(Assembled):
    def describe_configuration(self) -> EffectiveConfiguration:
        """A copy of what this runner was built with. Reads no file."""
        return self._assembly.description.copy()

    async def get_configuration(self, run_id: str, *, activation_id: str | None = None) -> "RunConfiguration":
        """What a run had at that activation, or at its first, and how this runner's differs."""
        from iris_runtime.provenance.past_configuration import configuration_of

        return await configuration_of(self._agent, check_id("run_id", run_id), activation_id)

    async def replay(self, run_id: str) -> "ReplayReport":
        """Would this runner have sent the same requests? Asks no model, runs no tool and stores nothing."""
        from iris_runtime.provenance.replay import replay_run

        self.service.require_open()
        await self._assembly.find_tools()
        return await replay_run(self._agent, check_id("run_id", run_id))

    async def rerun(
        self,
        run_id: str,
        *,
        model: str | None = None,
        live_reads: bool = False,
        deps: object = None,
        max_cost_usd: float | None = None,
    ) -> "RerunReport":
        """Does this runner, with a live model, still make that run's calls? They get their recorded results.

        No tool runs and nothing is stored. `live_reads` lets read-only tools answer unrecorded calls.
        """
        reports = self.rerun_many(
            [run_id], model=model, live_reads=live_reads, deps=deps, max_cost_usd=max_cost_usd
        )
        [report] = [one async for one in reports]
        return report

    def rerun_many(
        self,
        run_ids: Iterable[str],
        *,
        model: str | None = None,
        live_reads: bool = False,
        deps: object = None,
        max_cost_usd: float | None = None,
        concurrency: int = 4,
    ) -> "AsyncGenerator[RerunReport, None]":
        """Yields their reports, in their order. `max_cost_usd` is for all of them together."""
        from iris_runtime.reruns import requests

        rules = requests.rules(max_cost_usd, model, is_rerun=True, live_reads=live_reads, deps=deps)
        return requests.rerun_many(self.service, run_ids, rules, model, concurrency)
