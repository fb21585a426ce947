"""Finished runs that a resource has yet to learn from, in batches that fit a budget."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from iris_domain.errors import IrisConfigError
from iris_domain.journal.base import MessageEvent
from iris_domain.journal.events import ModelFailed, ModelReplied, RunStarted
from iris_domain.journal.maintenance import Material
from iris_domain.journal.window import reference
from iris_domain.memory import Citation, owner_digest
from iris_domain.messages import AssistantMessage, Message, ToolMessage
from iris_domain.ports.store import RunQuery, RunRow
from iris_domain.runs import Run, RunPhase
from iris_runtime.context.reading_back import written_out
from iris_runtime.context.tokens import at_most, estimate_text, fitting_chars
from iris_runtime.features.learning.cycle import Cycle, UnusableAnswer
from iris_runtime.journal.reader import read_run_events

# Stored progress counts passages, so these can't depend on a budget.
_PASSAGE_TOKENS, _RESULT_TOKENS = 1000, 400
# What these give is not new evidence. Nor is what Iris or the model itself said.
_ECHOES = ("memory_", "load_skill", "context_read", "context_search", "get_goal")


@dataclass(frozen=True)
class Passage:
    speaker: str
    text: str
    citation: Citation | None


@dataclass
class Batch:
    namespace: str | None
    material: dict[str, Material] = field(default_factory=dict)
    citations: list[Citation] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    tokens: int = 0

    @property
    def transcript(self) -> str:
        return "\n\n".join(self.lines)

    def add(self, passage: Passage) -> None:
        if passage.citation:
            self.citations.append(passage.citation)
        label = f"[{len(self.citations)}] " if passage.citation else ""
        # Indented, so that no text can pass for a passage of its own.
        self.lines.append(f"{label}{passage.speaker}: " + passage.text.replace("\n", "\n "))
        self.tokens += estimate_text(self.lines[-1]) + 1

    def cited(self, numbers: Sequence[int]) -> tuple[Citation, ...]:
        if wrong := [number for number in numbers if not 1 <= number <= len(self.citations)]:
            raise UnusableAnswer(f"The answer cites message {wrong[0]}, which it was not shown.")
        return tuple(dict.fromkeys(self.citations[number - 1] for number in numbers))


async def pending_batches(
    cycle: Cycle, room: Callable[[], int], wanted: Callable[[Run], bool] = lambda _: True
) -> AsyncIterator[Batch]:
    """As many as the cycle's allowance has room for."""
    async with aclosing(_batches(cycle, room, wanted)) as batches:
        async for batch in batches:
            if not cycle.allowance.may_go_on():
                return
            yield batch


async def _batches(
    cycle: Cycle, room: Callable[[], int], wanted: Callable[[Run], bool]
) -> AsyncGenerator[Batch, None]:
    """A batch is of one namespace. Once one has failed, the rest of its runs wait for another cycle."""
    ledger, batch, is_alone = cycle.ledger, None, False
    for row, run in await _pending_runs(cycle, wanted):
        # One that has failed before goes alone, so that it holds up no other.
        was_alone, is_alone = is_alone, run.run_id in ledger.troubled
        if batch and (is_alone or was_alone or batch.namespace != run.memory_namespace):
            yield batch
            batch = None
        batch = batch or Batch(run.memory_namespace)
        known = ledger.progress.get(run.run_id)
        done = known.upto or 0 if known and known.created_at == run.created_at else 0
        for number, passage in list(enumerate(await _passages(cycle, row)))[done:]:
            if batch.lines and batch.tokens + estimate_text(passage.text) * 1.3 + 20 > room():
                yield batch
                begun, batch = batch.material.get(run.run_id), Batch(run.memory_namespace)
                if begun and ledger.progress.get(run.run_id) != begun:
                    break
            batch.add(Passage(passage.speaker, at_most(passage.text, int(room() * 0.7)), passage.citation))
            batch.material[run.run_id] = Material(
                run_id=run.run_id, created_at=run.created_at, upto=number + 1
            )
        else:
            batch.material[run.run_id] = Material(run_id=run.run_id, created_at=run.created_at)
        batch = batch if batch.material else None
    if batch:
        yield batch


def room_beside(empty_prompt: str, budget: int, key: str) -> int:
    if (room := budget - estimate_text(empty_prompt) - 20) < 200:
        raise IrisConfigError(f"{key} ({budget:,}) leaves no room beside its prompt. Raise it.")
    return room


async def _pending_runs(cycle: Cycle, wanted: Callable[[Run], bool]) -> list[tuple[RunRow, Run]]:
    pending, query = [], RunQuery(phase=RunPhase.TERMINAL, limit=1000)
    while rows := await cycle.agent.store.list_runs(query):
        for row in rows:
            known = cycle.ledger.progress.get(row.run_id)
            if not (known and known.upto is None and known.created_at == row.created_at):
                run = Run.model_validate_json(row.summary)
                # A subagent's user is a model.
                if run.scope == cycle.agent.scope and not run.parent_run_id and wanted(run):
                    pending.append((row, run))
        query = query.model_copy(update={"before": rows[-1].run_id})
    due = [(row, run) for row, run in reversed(pending) if cycle.allowance.is_due(run.run_id)]
    # What has failed before comes last, so that it uses up no allowance that the rest could use.
    return sorted(
        due, key=lambda entry: (entry[1].run_id in cycle.ledger.troubled, entry[1].memory_namespace or "")
    )


async def _passages(cycle: Cycle, row: RunRow) -> list[Passage]:
    events = [event async for event in read_run_events(cycle.agent.store, row)]
    said = [event for event in events if isinstance(event, MessageEvent)]
    # A step's record says how long the history was by then.
    step = next((event for event in events if isinstance(event, ModelReplied | ModelFailed)), None)
    first = step.request.end - sum(event.sequence < step.sequence for event in said) if step else None
    skills_root = cycle.agent.config.skills.root if cycle.agent.config.skills else None
    calls = {
        c.call_id: c.arguments for e in said if isinstance(e, ModelReplied) for c in e.message.tool_calls
    }
    passages, owner = list[Passage](), owner_digest(row.owner)
    for offset, event in enumerate(said):
        message = event.message
        if isinstance(event, RunStarted) and event.goal_id:
            passages.append(Passage("goal", at_most(message.text, _RESULT_TOKENS), None))
        elif isinstance(event, RunStarted) and event.retry:
            passages.append(Passage("task", at_most(event.task, _RESULT_TOKENS), None))
        elif not event.is_iris_speaking and not _is_an_echo(message, calls, skills_root):
            ref = None if first is None else reference(first + offset)
            passages += _split(
                message, Citation(session_id=row.session_id, run_id=row.run_id, ref=ref, owner_digest=owner)
            )
    return passages


def _is_an_echo(message: Message, calls: dict[str, str], skills_root: str | None) -> bool:
    if not isinstance(message, ToolMessage):
        return False
    arguments = calls.get(message.call_id, "")
    in_a_skill = "SKILL.md" in arguments + message.text or bool(
        skills_root and f"{skills_root.rstrip('/')}/" in arguments
    )
    return message.tool_name.startswith(_ECHOES) or in_a_skill


def _split(message: Message, citation: Citation) -> Iterator[Passage]:
    text = written_out(message)
    if isinstance(message, AssistantMessage):
        yield Passage("assistant", at_most(text, _RESULT_TOKENS), None)
    elif isinstance(message, ToolMessage):
        yield Passage(f"result of {message.tool_name}", at_most(text, _RESULT_TOKENS), citation)
    else:
        while text:
            length = fitting_chars(text, _PASSAGE_TOKENS)
            yield Passage("user", text[:length], citation)
            text = text[length:]
