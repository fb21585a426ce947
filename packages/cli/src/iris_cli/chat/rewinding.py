"""`/diff`, `/undo` and `/redo`."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from iris.exceptions import IrisError, IrisInputError, IrisNotFoundError
from iris.harness import AgentRunner, RunStarted, UndoReport
from iris_cli.approvals import as_key
from iris_cli.chat.attachments import as_typed
from iris_cli.chat.questions import Question
from iris_cli.terminal import one_line, say
from iris_cli.views.changes import can_be_forced, has_work, show_diff, show_outcome, show_plan

_RUNS_SEARCHED = 50


async def diff_command(runner: AgentRunner, session_id: str, text: str) -> None:
    for run_id in await _candidates(runner, session_id, text):
        if (diff := await runner.diff(run_id)).files or text:
            await _say_which(runner, run_id)
            show_diff(diff, say)
            return
    say("No recent run of this conversation changed a file.")


async def undo_command(runner: AgentRunner, session_id: str, text: str, undone: list[str]) -> Question | None:
    """Each `/undo` goes one run further back. The run is added to `undone`."""
    words = text.split()
    force, named = "--force" in words, " ".join(word for word in words if word != "--force")
    for run_id in await _candidates(runner, session_id, named):
        plan = await runner.undo(run_id, force=force, dry_run=True)
        is_due = has_work(plan) or (plan.left_alone and not await _is_undone(runner, run_id))
        if is_due or named:
            await _say_which(runner, run_id)
            question = _ask(plan, partial(runner.undo, run_id, force=force), "/redo takes this back.")
            if can_be_forced(plan):
                say(f"/undo --force {run_id} takes back more of these.", "dim")
            # One with nothing but conflicts must not bar the way to the earlier ones.
            if question or named:
                undone.append(run_id)
                return question
    say("There is nothing more to undo.")
    return None


async def redo_command(runner: AgentRunner, session_id: str, text: str, undone: list[str]) -> Question | None:
    """What this chat has undone last comes first."""
    candidates = await _candidates(runner, session_id, text)
    for run_id in dict.fromkeys([*(one for one in reversed(undone) if one in candidates), *candidates]):
        # An earlier run's record may have been dropped.
        with suppress(*([] if text else [IrisNotFoundError])):
            if has_work(plan := await runner.redo(run_id, dry_run=True)) or text:
                await _say_which(runner, run_id)
                return _ask(plan, partial(runner.redo, run_id), "/undo takes this back.")
    say("There is nothing to redo.")
    return None


async def say_what_changed(runner: AgentRunner, run_id: str) -> None:
    with suppress(IrisError):
        if paths := list(
            dict.fromkeys(file.path for file in (await runner.diff(run_id, patches=False)).files)
        ):
            more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
            say(f"Changed {one_line(', '.join(paths[:3]), 200)}{more} · /diff · /undo", "dim")


def _ask(plan: UndoReport, act: Callable[[], Awaitable[UndoReport]], hint: str) -> Question | None:
    async def take(line: str) -> None:
        if as_key(line) in ("y", "yes"):
            show_outcome(plan, await act(), say)
            say(hint, "dim")
        else:
            say("Nothing was changed.", "yellow")

    show_plan(plan, say)
    if not has_work(plan):
        say("None of its files can be changed." if plan.left_alone else "There is nothing to do.")
    return Question("Go ahead? [y]es or [n]o: ", take) if has_work(plan) else None


async def _candidates(runner: AgentRunner, session_id: str, named: str) -> list[str]:
    if not runner.describe_configuration().agent_config.session.rewind:
        raise IrisInputError("This agent doesn't record what its runs change. Set session.rewind: true.")
    if named.strip():
        return [named.strip()]
    return [run.run_id for run in await runner.list_runs(session_id, limit=_RUNS_SEARCHED)]


async def _is_undone(runner: AgentRunner, run_id: str) -> bool:
    return has_work(await runner.redo(run_id, dry_run=True))


async def _say_which(runner: AgentRunner, run_id: str) -> None:
    for event in await runner.list_events(run_id, limit=2):
        if isinstance(event, RunStarted):
            say(f"{run_id}: {one_line(as_typed(event.task), 70)}", "dim")
