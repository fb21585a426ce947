"""`iris run --goal`: run after run, until the goal stops."""

from secrets import token_hex

from iris.exceptions import IrisRunStateError
from iris.harness import Goal, RunLimits, RunResult, SessionManager
from iris_cli.approvals import Response
from iris_cli.driving import Driver
from iris_cli.exits import Status
from iris_cli.terminal import say
from iris_cli.views.live_run import describe_goal


class GoalDriver(Driver):
    _manager: SessionManager
    _goal: Goal | None = None
    _last: RunResult | Exception | None = None

    async def run_goal(
        self, objective: str, session_id: str | None, limits: RunLimits, namespace: str | None
    ) -> RunResult:
        """The same objective in the same conversation goes on with that goal."""
        session_id = session_id or f"ses_{token_hex(12)}"
        self._manager = SessionManager(
            self._runner, session_id, limits=limits, on_item=self._observe, memory_namespace=namespace
        )
        old, latest = await self._manager.goal.status(), await self._runner.list_runs(session_id, limit=1)
        self._last = await self._runner.get_result(latest[0].run_id) if latest else None
        if old is None or not await self._manager.goal.is_set_to(objective):
            if old and old.status != "complete":
                raise IrisRunStateError(
                    f"This conversation has another goal, which is {old.status}. "
                    "Use a new --session-id, or type /goal clear in iris chat."
                )
            await self._manager.goal.create(objective)
        elif old.status not in ("complete", "exhausted"):
            await self._manager.goal.resume()
        return await self._settled()

    async def resume(self, run_id: str, interaction_id: str | None, response: Response | None) -> RunResult:
        assert interaction_id and response
        self._waiting = None
        await self._manager.resume(run_id, interaction_id=interaction_id, response=response)
        return await self._settled()

    async def _settled(self) -> RunResult:
        try:
            await self._manager.wait()
        except BaseException:
            await self._manager.aclose()
            raise
        self._goal = await self._manager.goal.status()
        if not isinstance(self._last, RunResult):
            raise self._last or IrisRunStateError("The goal has stopped, with no run to show.")
        return self._last

    def _observe(self, item: object) -> None:
        self._view.show(item)
        if isinstance(item, RunResult | Exception):
            self._last = item

    def _finish(self, result: RunResult) -> Status:
        status = super()._finish(result)
        say(describe_goal(self._goal), "dim")
        if status is Status.WAITING:
            say(
                f"Then, to go on with the goal, repeat this with --session-id {result.run.session_id}",
                "yellow",
            )
            return status
        return Status.COMPLETED if self._goal and self._goal.status == "complete" else Status.FAILED
