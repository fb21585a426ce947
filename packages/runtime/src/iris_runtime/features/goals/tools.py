"""What the model can do with a conversation's goal."""

from typing import Literal

from pydantic import Field

from iris_domain.cleaning import Cleaner
from iris_domain.config.fields import Section
from iris_domain.errors import IrisToolError
from iris_domain.goals import REPORT_NOTE, Goal, GoalReport, GoalStatus
from iris_domain.ports.store import Store
from iris_domain.tools import Capability, ToolContext, ToolResult
from iris_domain.values import digest_of
from iris_runtime.context.templates import PromptSet
from iris_runtime.journal.opening import open_conversation
from iris_runtime.tools.builtin import BuiltinSource


def as_shown(prompts: PromptSet, goal: Goal) -> str:
    return prompts.render("goal", **goal.model_dump(include={"objective", "rounds", "max_rounds"}))


class _Nothing(Section):
    """Show this conversation's goal, and how it stands."""


class GetGoal(BuiltinSource[_Nothing]):
    def __init__(self, store: Store) -> None:
        super().__init__("get_goal", _Nothing, capabilities=(Capability.READ,), group="context")
        self._store = store

    async def run(self, given: _Nothing, context: ToolContext) -> ToolResult:
        goal = (await open_conversation(self._store, context.session_id)).goal
        return ToolResult(text=goal.model_dump_json(exclude={"goal_id"}) if goal else "There is no goal.")


class _Report(Section):
    """Say that the goal is complete, once you have checked that it is, or that you are blocked."""

    status: Literal["complete", "blocked"]
    note: str = Field(default="", max_length=2000, description="The evidence, or what is in the way.")


class ReportGoal(BuiltinSource[_Report]):
    def __init__(self, store: Store, prompts: PromptSet, cleaner: Cleaner) -> None:
        super().__init__("report_goal", _Report, idempotent=True, group="context")
        self._store, self._prompts, self._cleaner = store, prompts, cleaner

    async def run(self, given: _Report, context: ToolContext) -> ToolResult:
        conversation = await open_conversation(self._store, context.session_id)
        goal, reply = conversation.goal, conversation.run.reply if conversation.run else None
        if goal is None or goal.status is not GoalStatus.ACTIVE:
            raise IrisToolError(
                f"The goal is {goal.status}, so there is nothing to report." if goal else "There is no goal."
            )
        text = self._cleaner.text(as_shown(self._prompts, goal))
        if text and reply and digest_of(text.encode()) not in reply.request.blobs:
            raise IrisToolError("Not reported: a person has changed the goal meanwhile. Read it again.")
        # As a note, it is committed with this result.
        report = GoalReport(goal_id=goal.goal_id, status=GoalStatus(given.status), note=given.note)
        return ToolResult(
            text=f"The goal is now {given.status}.", notes={REPORT_NOTE: report.model_dump_json()}
        )
