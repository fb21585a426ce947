"""Following a run to its end, for the commands that work on one."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

import typer

from iris.exceptions import IrisError, IrisInputError, IrisRunStateError
from iris.harness import AgentRunner, Event, PendingInteraction, RunResult
from iris_cli.approvals import (
    NOBODY_TO_ASK,
    Grants,
    Interrupted,
    Response,
    as_key,
    on_a_terminal,
    question_for,
    read_line,
    show_pending,
    understand,
)
from iris_cli.exits import Status
from iris_cli.opening import AgentChoice, is_durable
from iris_cli.options import ApprovalPolicy
from iris_cli.signals import until_terminated
from iris_cli.terminal import answer_json, say
from iris_cli.views.live_run import RunView, say_cost

_FLAGS = {"permission": "--approve", "question": "--answer TEXT", "external": "--output TEXT"}


class Driver:
    def __init__(
        self,
        agent: AgentChoice,
        runner: AgentRunner,
        policy: ApprovalPolicy,
        as_json: bool,
        force: bool = False,
    ) -> None:
        self._force = force
        self._agent, self._runner, self._policy, self._as_json = agent, runner, policy, as_json
        self._view, self._grants = RunView(answers=not as_json), Grants()
        self._waiting: RunResult | None = None
        self._cancelled: RunResult | None = None

    def drive(self, begin: Callable[[], Awaitable[RunResult]]) -> None:
        try:
            result = asyncio.run(until_terminated(self._to_the_end(begin)))
        except (KeyboardInterrupt, Interrupted, asyncio.CancelledError):
            self._view.close_line()
            say("interrupted", "yellow")
            if left := self._waiting or self._cancelled:
                self._report(left)
                say_cost(left.run)
            raise typer.Exit(Status.INTERRUPTED) from None
        self._report(result)
        raise typer.Exit(self._finish(result))

    def _report(self, result: RunResult) -> None:
        if self._as_json:
            answer_json(result.model_dump(mode="json"))
        say_how_to_resume(self._agent, self._runner, result)

    def _finish(self, result: RunResult) -> Status:
        status = self._view.finish(result)
        if result.run.stop_reason in ("failed", "budget_exhausted") and is_durable(self._runner):
            say(f"To go on from where it stopped: {self._agent.command('retry', result.run.run_id)}", "dim")
        return status

    async def follow(self, items: AsyncGenerator[object, None]) -> RunResult:
        self._waiting = None
        latest: Event | None = None
        try:
            async with aclosing(items):
                async for item in items:
                    self._view.show(item)
                    if isinstance(item, Event) and (latest is None or latest.run_id == item.run_id):
                        latest = item
        except asyncio.CancelledError:
            if latest:
                await self._show_how_it_ended(latest)
            raise
        assert isinstance(item, RunResult)
        return item

    async def _show_how_it_ended(self, latest: Event) -> None:
        """A call that was cut short may have taken effect, which its result says."""
        with suppress(IrisError):
            for event in await self._runner.list_events(latest.run_id, after=latest.sequence):
                self._view.show(event)
            self._cancelled = await self._runner.get_result(latest.run_id)

    async def resume(self, run_id: str, interaction_id: str | None, response: Response | None) -> RunResult:
        if interaction_id is None or response is None:
            result = await self._runner.get_result(run_id)
            if (pending := result.pending_interaction) is None:
                raise IrisRunStateError(
                    f"Run '{run_id}' is not waiting. It is {result.run.stop_reason or result.run.phase}."
                )
            if response is None:
                return result
            if not on_a_terminal():
                raise IrisInputError(
                    "Name what you are answering with --interaction. "
                    f"The run is waiting on {pending.interaction_id}: {pending.prompt}"
                )
            self._waiting, interaction_id = result, pending.interaction_id
            edited = getattr(response, "arguments", None)
            show_pending(
                pending if edited is None else pending.model_copy(update={"arguments": edited, "preview": ""})
            )
            # The flag was typed before the call was seen.
            if response.type == "approve":
                typed = await read_line("Approve this? [y/N] ")
                if as_key(typed or "") not in ("y", "yes"):
                    raise Interrupted
        return await self.follow(
            self._runner.stream_resume(
                run_id, interaction_id=interaction_id, response=response, force=self._force
            )
        )

    async def _to_the_end(self, begin: Callable[[], Awaitable[RunResult]]) -> RunResult:
        async with self._runner:
            result = await begin()
            while pending := result.pending_interaction:
                self._waiting = result
                if (response := await self._decide(pending)) is None:
                    break
                result = await self.resume(result.run.run_id, pending.interaction_id, response)
            return result

    async def _decide(self, pending: PendingInteraction) -> Response | None:
        if self._policy is ApprovalPolicy.REJECT:
            return NOBODY_TO_ASK
        if granted := self._grants.answer(pending):
            return granted
        show_pending(pending)
        while self._policy is ApprovalPolicy.ASK and on_a_terminal():
            if (typed := await read_line(question_for(pending))) is None:
                break
            if response := understand(pending, typed):
                return self._grants.note(pending, response)
        return None


def say_how_to_resume(agent: AgentChoice, runner: AgentRunner, result: RunResult) -> None:
    if not result.pending_interactions:
        return
    if not is_durable(runner):
        say(
            "This run ends here with its process. To be able to resume one, set session.backend: sqlite.",
            "yellow",
        )
        return
    say("The run is waiting. This goes on with it, and so does --reject in place of the last flag:", "yellow")
    for pending in result.pending_interactions:
        # What is approved must be what was seen.
        if pending is not result.pending_interactions[0]:
            show_pending(pending)
        command = agent.command("resume", result.run.run_id, "--interaction", pending.interaction_id)
        say(f"  {command} {_FLAGS[pending.kind]}")
