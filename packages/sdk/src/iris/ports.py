"""The protocols that an adapter implements, and the types in their signatures."""

from iris_domain.documents import DocumentStatus, SourceDocument
from iris_domain.memory import MemoryItem, MemoryOverview
from iris_domain.model.reply import FinishReason, ModelReply, ProposedCall, ReasoningDelta, TextDelta, Usage
from iris_domain.model.request import ModelRequest
from iris_domain.ports.clock import Clock
from iris_domain.ports.commands import Command, CommandEnv, CommandEnvInfo, OutputSink
from iris_domain.ports.decider import Candidate, Decider, Ranking
from iris_domain.ports.documents import Documents
from iris_domain.ports.factories import AdapterContext
from iris_domain.ports.memory import ErasingMemoryStore, MemoryStore
from iris_domain.ports.model import DeltaSink, ModelClient
from iris_domain.ports.speech import ASR, TranscriptionEvent
from iris_domain.ports.store import (
    Append,
    Checkpoint,
    Lease,
    LeaseAction,
    LeaseStatus,
    Record,
    RunQuery,
    RunRow,
    StorageInfo,
    Store,
)
from iris_domain.ports.tools import Arguments, ToolSource
from iris_domain.ports.tracing import Attributes, Exporter, Span, SpanKind
from iris_domain.tools import CallReview, ToolContext, ToolDefinition, ToolResult, ToolSpec

__all__ = [
    "ASR",
    "AdapterContext",
    "Append",
    "Arguments",
    "Attributes",
    "CallReview",
    "Candidate",
    "Checkpoint",
    "Clock",
    "Command",
    "CommandEnv",
    "CommandEnvInfo",
    "Decider",
    "DeltaSink",
    "DocumentStatus",
    "Documents",
    "ErasingMemoryStore",
    "Exporter",
    "FinishReason",
    "Lease",
    "LeaseAction",
    "LeaseStatus",
    "MemoryItem",
    "MemoryOverview",
    "MemoryStore",
    "ModelClient",
    "ModelReply",
    "ModelRequest",
    "OutputSink",
    "ProposedCall",
    "Ranking",
    "ReasoningDelta",
    "Record",
    "RunQuery",
    "RunRow",
    "SourceDocument",
    "Span",
    "SpanKind",
    "StorageInfo",
    "Store",
    "TextDelta",
    "ToolContext",
    "ToolDefinition",
    "ToolResult",
    "ToolSource",
    "ToolSpec",
    "TranscriptionEvent",
    "Usage",
]
