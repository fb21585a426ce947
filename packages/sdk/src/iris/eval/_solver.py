"""The solver: gives each sample a workspace and a runner, and reports how its run ended."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from uuid import uuid4

from anyio import to_thread
from inspect_ai.model import ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState, solver

from iris._loading.paths import absolute
from iris.agents import load_agent_config
from iris.eval import _inspect_internals as internals
from iris.eval._attempt import Attempt
from iris.eval._conversion import model_usage, run_input
from iris.eval._sample_run import SampleRun, save_sample_run
from iris.eval._workspace import FOLDER_PREFIX, SourceWorkspace
from iris.harness._injection import Injected, container_with
from iris.harness._runner import AgentRunner
from iris.store import InMemoryStore
from iris_domain.config.agent import AgentConfig
from iris_domain.errors import IrisConfigError, IrisError, IrisInputError
from iris_domain.runs import AgentRunRequest, RunLimits, RunResult, StopReason
from iris_runtime.arguments import checked

_POLICIES = ("reject", "approve")
_ITERABLES = ("tools", "hooks", "tool_middlewares", "listeners")
# The one failure that is the agent's answer, and not a fault of what it runs on.
_WRONG_ANSWER = "invalid_output"


class _Unlogged:
    """Inspect logs a solver's arguments, and these may hold a key. Of this object it logs only `name`."""

    def __init__(self, injected: Injected) -> None:
        self.injected, self.name = injected, ", ".join(injected)


def make_solver(
    config: str | os.PathLike[str], on_approval: str, limits: RunLimits | None, injected: Injected
) -> Solver:
    # Every sample reads them again.
    given: dict[str, Any] = {
        name: list(cast(Any, value)) if name in _ITERABLES else value
        for name, value in injected.items()
        if value is not None
    }
    reusable = cast(Injected, given)
    # A misspelt keyword fails now, and not in every sample.
    container_with(reusable)
    return iris_agent(str(absolute(config)), on_approval, limits, _Unlogged(reusable) if given else None)


@solver
def iris_agent(
    config: str, on_approval: str, limits: RunLimits | dict[str, Any] | None, injected: _Unlogged | str | None
) -> Solver:
    """Inspect calls it again with the logged arguments, to retry an evaluation."""
    if isinstance(injected, str):
        raise IrisConfigError(
            f"A log can't give back what was injected ({injected}). Run the evaluation anew."
        )
    if on_approval not in _POLICIES:
        raise IrisInputError(f"on_approval must be one of: {', '.join(_POLICIES)}.")
    path, declared, shared = Path(config), load_agent_config(config), injected.injected if injected else {}
    bounds = checked(AgentRunRequest, input="-", limits=limits or RunLimits()).limits
    SourceWorkspace(declared, path, InMemoryStore(), shared.get("documents"))

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        run_id, store = f"run_{uuid4().hex}", shared.get("store") or InMemoryStore()
        request = AgentRunRequest(
            input=run_input(state.messages),
            run_id=run_id,
            limits=bounds,
            metadata={"sample_id": state.sample_id, "epoch": state.epoch},
        )
        source = SourceWorkspace(declared, path, store, shared.get("documents"))
        workspace = await _new_workspace(source)
        attempt = Attempt(state, run_id, store, approves=on_approval == "approve")
        own: Injected = {**shared, "store": store}
        own["listeners"] = [*(shared.get("listeners") or ()), attempt.listener()]
        runner = AgentRunner.from_config(source.config_in(workspace), config_path=path, **own)
        snapshot_id = runner.describe_configuration().configuration_snapshot_id
        try:
            await attempt.run(runner, request)
        finally:
            run = SampleRun(workspace=workspace, configuration_snapshot_id=snapshot_id, result=attempt.result)
            save_sample_run(state, run)
            state.output = _output(declared, attempt.result)
        _raise_if_faulty(attempt.result)
        return state

    return solve


async def _new_workspace(source: SourceWorkspace) -> Path:
    folder = TemporaryDirectory(prefix=FOLDER_PREFIX)
    internals.after_scoring(lambda: to_thread.run_sync(folder.cleanup))
    workspace = Path(folder.name).resolve() / "workspace"
    files, log = await internals.sample_files(), Path(internals.log_location())
    await to_thread.run_sync(source.copy_to, workspace, files, log)
    return workspace


def _output(config: AgentConfig, result: RunResult | None) -> ModelOutput:
    output = ModelOutput.from_content(
        f"{config.model.provider}/{config.model.name}",
        result.text if result else "",
        stop_reason="stop" if result and result.run.stop_reason is StopReason.COMPLETED else "unknown",
        error=result.error.message if result and result.error else None,
    )
    output.usage = model_usage(result.run.usage) if result else None
    return output


def _raise_if_faulty(result: RunResult | None) -> None:
    failed = result and result.run.stop_reason in (StopReason.FAILED, StopReason.OUTCOME_UNKNOWN)
    if failed and result and result.error and result.error.code != _WRONG_ANSWER:
        raise IrisError(f"The run failed ({result.error.code}). {result.error.message}")
