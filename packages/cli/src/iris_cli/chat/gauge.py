"""The line that keeps the model, the cost and the use of the context in sight."""

from iris import harness
from iris.harness import AgentRunner, Usage
from iris_cli.terminal import count, dollars, inert


class Gauge:
    def __init__(self, session_id: str) -> None:
        self._session_id, self._used = session_id, Usage()
        self._tokens = self._budget = 0

    async def load(self, runner: AgentRunner) -> None:
        runs = await runner.list_runs(self._session_id, limit=10_000)
        for run in [run for run in runs if run.model_steps][:1]:
            for event in await runner.list_events(run.run_id, limit=10**9):
                self.observe(event)
        self._used = sum((run.usage for run in runs), Usage())

    def observe(self, item: object) -> None:
        # A subagent's use comes with its return.
        if not isinstance(item, harness.Event) or item.session_id != self._session_id:
            return
        self._used += getattr(item, "usage", None) or Usage()
        if isinstance(item, harness.ModelReplied):
            request = item.request
            sent = item.input_tokens or item.usage.input_tokens or request.tokens or request.estimate
            self._tokens, self._budget = sent + item.usage.output_tokens, request.budget
        elif isinstance(item, harness.ContextCompacted | harness.ContextTrimmed):
            self._tokens = item.tokens_after

    def line(self, model: str) -> str:
        parts = [inert(model)]
        if self._used.cost_usd is not None:
            parts.append(dollars(self._used.cost_usd))
        elif self._used.total_tokens:
            parts.append(count(self._used.total_tokens, "token"))
        if self._budget:
            parts.append(f"context {self._tokens / self._budget:.0%} of {self._budget:,}")
        return " · ".join(parts)
