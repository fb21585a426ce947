"""Goals: an objective that starts run after run. Its events and their fold are in the domain."""

from collections.abc import Sequence

from iris_domain.context import ContextContribution
from iris_domain.goals import GoalStatus
from iris_runtime.features.base import Feature, NextInput, Parts
from iris_runtime.features.goals.control import GoalControl, change_goal
from iris_runtime.features.goals.tools import GetGoal, ReportGoal, as_shown
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.run_journal import Journal
from iris_runtime.journal.writer import Publish

__all__ = ["GoalControl", "Goals"]


class Goals(Feature):
    name, if_off = "goal", "This agent has no goals. Set goal.enabled: true."

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self.tools = [GetGoal(parts.store), ReportGoal(parts.store, parts.prompts, parts.cleaner)]

    async def contribute(self, journal: Journal) -> Sequence[ContextContribution]:
        goal = journal.conversation.goal
        text = as_shown(self.parts.prompts, goal) if goal and goal.status is GoalStatus.ACTIVE else ""
        return [ContextContribution(key="iris:goal", text=text)] if text else []

    async def wants_a_run(self, session_id: str) -> bool:
        goal = (await open_conversation(self.parts.store, session_id)).goal
        return goal is not None and goal.status is GoalStatus.ACTIVE

    async def next_input(self, session_id: str, publish: Publish) -> NextInput | None:
        goal = await change_goal(self.parts, session_id, lambda old: old and old.within_its_rounds(), publish)
        if goal is None or goal.status is not GoalStatus.ACTIVE:
            return None
        text = self.parts.prompts.render("goal_round", objective=goal.objective, rounds=goal.rounds)
        return NextInput(text, {"goal_id": goal.goal_id}, lambda conversation: conversation.goal == goal)
