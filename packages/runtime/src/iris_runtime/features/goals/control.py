"""A person's control of a conversation's goal."""

from collections.abc import Awaitable, Callable

from iris_domain.errors import IrisInputError, IrisRunStateError
from iris_domain.goals import Goal, GoalStatus
from iris_domain.journal.events import GoalChanged
from iris_runtime.arguments import check_count
from iris_runtime.context.tokens import estimate_text
from iris_runtime.features.base import Parts
from iris_runtime.ids import new_id
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.writer import Publish
from iris_runtime.service import Service

# An objective is in a request twice: as a round's input, and after the history.
_OBJECTIVE_SHARE = 0.2


async def change_goal(
    agent: Parts,
    session_id: str,
    change: Callable[[Goal | None], Goal | None],
    publish: Publish,
) -> Goal | None:
    """It works beside a run. If anything was written meanwhile, the change is worked out again."""
    while True:
        conversation = await open_conversation(agent.store, session_id)
        event = GoalChanged(goal=agent.cleaner.value(change(conversation.goal)))
        if event.goal == conversation.goal:
            return event.goal
        if stored := await agent.writer(session_id, conversation.version).write_beside(
            event, unless=lambda _: True
        ):
            publish(stored)
            return event.goal


class GoalControl:
    """`SessionManager.goal`. Each call returns at once, and leaves a run that is at work to finish."""

    def __init__(
        self, service: Service, session_id: Callable[[], Awaitable[str]], wake: Callable[[], None]
    ) -> None:
        self._service, self._session_id, self._wake = service, session_id, wake
        self._rounds = service.agent.config.goal.max_rounds

    async def status(self) -> Goal | None:
        return (await open_conversation(self._service.open_agent.store, await self._session_id())).goal

    async def create(self, objective: str, *, max_rounds: int | None = None) -> Goal:
        """Set a goal and start on it. One that is not complete must be cleared first."""
        self._check(objective, max_rounds)
        goal = Goal(goal_id=new_id("goal"), objective=objective, max_rounds=max_rounds or self._rounds)

        def create(old: Goal | None) -> Goal:
            if old and old.status is not GoalStatus.COMPLETE:
                raise IrisRunStateError(
                    f"This conversation has a goal, which is {old.status}. Edit, resume or clear it."
                )
            return goal

        return await self._store(create, wakes=True)

    async def edit(self, objective: str | None = None, *, max_rounds: int | None = None) -> Goal:
        self._check(objective, max_rounds)

        def edit(old: Goal) -> Goal:
            rounds = {"max_rounds": max_rounds, "extra_rounds": 0} if max_rounds else {}
            return old.model_copy(update={"objective": objective or old.objective, **rounds})

        return await self._change(edit)

    async def pause(self) -> Goal:
        return await self._change(
            lambda old: old.model_copy(update={"status": GoalStatus.PAUSED, "note": ""})
        )

    async def resume(self) -> Goal:
        """Go on, after a restart too. An exhausted goal is given its rounds again."""

        def resume(old: Goal) -> Goal:
            more = old.max_rounds - old.extra_rounds if old.status is GoalStatus.EXHAUSTED else 0
            rounds = {"max_rounds": old.max_rounds + more, "extra_rounds": old.extra_rounds + more}
            return old.model_copy(update={"status": GoalStatus.ACTIVE, "note": "", **rounds})

        return await self._change(resume, wakes=True)

    async def complete(self) -> Goal:
        return await self._change(
            lambda old: old.model_copy(update={"status": GoalStatus.COMPLETE, "note": ""})
        )

    async def is_set_to(self, objective: str) -> bool:
        """As it is stored, with any credential masked."""
        goal = await self.status()
        return goal is not None and goal.objective == self._service.agent.cleaner.text(objective)

    async def clear(self) -> None:
        await change_goal(
            self._service.open_agent,
            await self._session_id(),
            lambda _: None,
            self._service.listeners.publish,
        )

    async def _change(self, change: Callable[[Goal], Goal], *, wakes: bool = False) -> Goal:
        def checked(old: Goal | None) -> Goal:
            if old is None or old.status is GoalStatus.COMPLETE:
                raise IrisRunStateError("The goal is complete." if old else "This conversation has no goal.")
            return change(old)

        return await self._store(checked, wakes=wakes)

    async def _store(self, change: Callable[[Goal | None], Goal], *, wakes: bool) -> Goal:
        goal = await change_goal(
            self._service.open_agent, await self._session_id(), change, self._service.listeners.publish
        )
        assert goal is not None
        if wakes:
            self._wake()
        return goal

    def _check(self, objective: str | None, max_rounds: int | None) -> None:
        if max_rounds is not None:
            check_count("max_rounds", max_rounds, 1)
        if objective is not None and not objective.strip():
            raise IrisInputError("The objective is empty.")
        most = int(self._service.agent.config.compaction.input_budget_tokens * _OBJECTIVE_SHARE)
        if estimate_text(objective or "") > most:
            raise IrisInputError(f"The objective is over {most:,} tokens. Put the details in a file.")
