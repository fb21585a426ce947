"""Running an agent, and reading what it did."""

from typing import TYPE_CHECKING

from iris._lazy import lazy_exports
from iris.harness._reader import RunReader
from iris.harness._runner import AgentRunner
from iris_domain.command_output import CommandOutput
from iris_domain.config.origins import OriginKind, ValueOrigin
from iris_domain.documents import SourceDocument
from iris_domain.goals import Goal, GoalStatus
from iris_domain.interactions import (
    Answer,
    Approve,
    Grant,
    InteractionKind,
    PendingInteraction,
    Reject,
    Response,
    ToolOutput,
)
from iris_domain.journal.events import (
    ActivationCause,
    ActivationPaused,
    ActivationStarted,
    CancelRequested,
    CompactionFailed,
    ConfigurationApplied,
    ContextCompacted,
    ContextTrimmed,
    ElicitationRequested,
    ElicitationResolved,
    EndingNoted,
    Event,
    GoalChanged,
    GrantsWithdrawn,
    HistoryImported,
    InputSteered,
    InteractionRequested,
    InteractionResolved,
    ModelFailed,
    ModelReplied,
    OutputRejected,
    OverviewEntered,
    ReminderAdded,
    RunFinished,
    RunQueued,
    RunStarted,
    RunUndone,
    RunWaiting,
    SessionRenamed,
    SourceAdopted,
    SubagentReturned,
    SubagentStarted,
    ToolClaimed,
    ToolFeedback,
    ToolFinished,
    ToolsChanged,
)
from iris_domain.messages import Artifact
from iris_domain.model.reply import ModelRetrying, ReasoningDelta, TextDelta, Usage
from iris_domain.provenance.configuration import (
    Dependency,
    DependencyOrigin,
    EffectiveConfiguration,
    SkillEntry,
    SourceCompleteness,
)
from iris_domain.runs import (
    AgentRunRequest,
    Run,
    RunError,
    RunLimits,
    RunPhase,
    RunResult,
    SessionDeletion,
    SessionSearch,
    SessionSummary,
    StopReason,
)
from iris_domain.tool_servers import (
    Elicitation,
    ElicitationHandler,
    ElicitationReply,
    McpPrompt,
    McpPromptArgument,
    McpServerStatus,
    ToolProgress,
)
from iris_runtime.service import StreamItem

if TYPE_CHECKING:
    from iris.harness._owner_view import OwnerView
    from iris_domain.provenance.differences import Change
    from iris_domain.provenance.reports import (
        ReplayReport,
        RunConfiguration,
        RunExplanation,
        StepContext,
        StepExplanation,
    )
    from iris_domain.reruns import CallDifference, CallFate, CallMade, RerunReport, RerunVerdict, RunOutline
    from iris_domain.revisions import Revision, Verdict
    from iris_domain.rewind import FileChange, LeftAlone, RunDiff, UndoReport
    from iris_runtime.features.checklists.markdown import Checklist, Todo, TodoStatus
    from iris_runtime.features.goals.control import GoalControl
    from iris_runtime.features.learning.coordinator import MaintenanceCoordinator
    from iris_runtime.features.learning.reports import MaintenanceReport
    from iris_runtime.provenance.spending import UsageTotal
    from iris_runtime.sessions.manager import SessionManager
    from iris_runtime.sessions.submissions import InputUndelivered, Submission
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "MaintenanceCoordinator": "iris_runtime.features.learning.coordinator",
            "MaintenanceReport": "iris_runtime.features.learning.reports",
            "OwnerView": "iris.harness._owner_view",
            "UsageTotal": "iris_runtime.provenance.spending",
            **dict.fromkeys(("Revision", "Verdict"), "iris_domain.revisions"),
            **dict.fromkeys(
                ("CallDifference", "CallFate", "CallMade", "RerunReport", "RerunVerdict", "RunOutline"),
                "iris_domain.reruns",
            ),
            **dict.fromkeys(("FileChange", "LeftAlone", "RunDiff", "UndoReport"), "iris_domain.rewind"),
            "GoalControl": "iris_runtime.features.goals.control",
            "SessionManager": "iris_runtime.sessions.manager",
            **dict.fromkeys(("InputUndelivered", "Submission"), "iris_runtime.sessions.submissions"),
            "Change": "iris_domain.provenance.differences",
            **dict.fromkeys(("Checklist", "Todo", "TodoStatus"), "iris_runtime.features.checklists.markdown"),
            **dict.fromkeys(
                ("ReplayReport", "RunConfiguration", "RunExplanation", "StepContext", "StepExplanation"),
                "iris_domain.provenance.reports",
            ),
        },
    )

__all__ = [
    "ActivationCause",
    "ActivationPaused",
    "ActivationStarted",
    "AgentRunRequest",
    "AgentRunner",
    "Answer",
    "Approve",
    "Artifact",
    "CallDifference",
    "CallFate",
    "CallMade",
    "CancelRequested",
    "Change",
    "Checklist",
    "CommandOutput",
    "CompactionFailed",
    "ConfigurationApplied",
    "ContextCompacted",
    "ContextTrimmed",
    "Dependency",
    "DependencyOrigin",
    "EffectiveConfiguration",
    "Elicitation",
    "ElicitationHandler",
    "ElicitationReply",
    "ElicitationRequested",
    "ElicitationResolved",
    "EndingNoted",
    "Event",
    "FileChange",
    "Goal",
    "GoalChanged",
    "GoalControl",
    "GoalStatus",
    "Grant",
    "GrantsWithdrawn",
    "HistoryImported",
    "InputSteered",
    "InputUndelivered",
    "InteractionKind",
    "InteractionRequested",
    "InteractionResolved",
    "LeftAlone",
    "MaintenanceCoordinator",
    "MaintenanceReport",
    "McpPrompt",
    "McpPromptArgument",
    "McpServerStatus",
    "ModelFailed",
    "ModelReplied",
    "ModelRetrying",
    "OriginKind",
    "OutputRejected",
    "OverviewEntered",
    "OwnerView",
    "PendingInteraction",
    "ReasoningDelta",
    "Reject",
    "ReminderAdded",
    "ReplayReport",
    "RerunReport",
    "RerunVerdict",
    "Response",
    "Revision",
    "Run",
    "RunConfiguration",
    "RunDiff",
    "RunError",
    "RunExplanation",
    "RunFinished",
    "RunLimits",
    "RunOutline",
    "RunPhase",
    "RunQueued",
    "RunReader",
    "RunResult",
    "RunStarted",
    "RunUndone",
    "RunWaiting",
    "SessionDeletion",
    "SessionManager",
    "SessionRenamed",
    "SessionSearch",
    "SessionSummary",
    "SkillEntry",
    "SourceAdopted",
    "SourceCompleteness",
    "SourceDocument",
    "StepContext",
    "StepExplanation",
    "StopReason",
    "StreamItem",
    "SubagentReturned",
    "SubagentStarted",
    "Submission",
    "TextDelta",
    "Todo",
    "TodoStatus",
    "ToolClaimed",
    "ToolFeedback",
    "ToolFinished",
    "ToolOutput",
    "ToolProgress",
    "ToolsChanged",
    "UndoReport",
    "Usage",
    "UsageTotal",
    "ValueOrigin",
    "Verdict",
]
