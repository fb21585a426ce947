"""Scripted models and cases for testing an agent, and contract suites for testing an adapter."""

from typing import TYPE_CHECKING

from iris._lazy import lazy_exports
from iris.testing.script import call
from iris.testing.scripted_model import ScriptedModel

if TYPE_CHECKING:
    from iris._loading.cases import load_cases
    from iris.testing._case_files import save_case
    from iris.testing._cases import check_case, run_cases
    from iris.testing.contracts.asr import ASRContract
    from iris.testing.contracts.clock import ClockContract
    from iris.testing.contracts.command_env import CommandEnvContract
    from iris.testing.contracts.decider import DeciderContract
    from iris.testing.contracts.documents import DocumentsContract
    from iris.testing.contracts.exporter import ExporterContract, SeenSpan
    from iris.testing.contracts.memory_store import ErasingMemoryStoreContract, MemoryStoreContract
    from iris.testing.contracts.model_client import ModelClientContract
    from iris.testing.contracts.store import StoreContract
    from iris.testing.contracts.tool_source import ToolSourceContract
    from iris.testing.server import HttpReply, ModelServer
    from iris_domain.cases import Case
    from iris_domain.reruns import CaseFailure, CaseResult
else:
    # The suites import pytest, and the server aiohttp.
    __getattr__ = lazy_exports(
        __name__,
        {
            "ClockContract": "iris.testing.contracts.clock",
            "CommandEnvContract": "iris.testing.contracts.command_env",
            "DeciderContract": "iris.testing.contracts.decider",
            "DocumentsContract": "iris.testing.contracts.documents",
            "ModelClientContract": "iris.testing.contracts.model_client",
            "MemoryStoreContract": "iris.testing.contracts.memory_store",
            "ErasingMemoryStoreContract": "iris.testing.contracts.memory_store",
            "ASRContract": "iris.testing.contracts.asr",
            "ExporterContract": "iris.testing.contracts.exporter",
            "SeenSpan": "iris.testing.contracts.exporter",
            "StoreContract": "iris.testing.contracts.store",
            "ToolSourceContract": "iris.testing.contracts.tool_source",
            "Case": "iris_domain.cases",
            "CaseFailure": "iris_domain.reruns",
            "CaseResult": "iris_domain.reruns",
            "check_case": "iris.testing._cases",
            "run_cases": "iris.testing._cases",
            "load_cases": "iris._loading.cases",
            "save_case": "iris.testing._case_files",
            "HttpReply": "iris.testing.server",
            "ModelServer": "iris.testing.server",
        },
    )

__all__ = [
    "ASRContract",
    "Case",
    "CaseFailure",
    "CaseResult",
    "ClockContract",
    "CommandEnvContract",
    "DeciderContract",
    "DocumentsContract",
    "ErasingMemoryStoreContract",
    "ExporterContract",
    "HttpReply",
    "MemoryStoreContract",
    "ModelClientContract",
    "ModelServer",
    "ScriptedModel",
    "SeenSpan",
    "StoreContract",
    "ToolSourceContract",
    "call",
    "check_case",
    "load_cases",
    "run_cases",
    "save_case",
]
