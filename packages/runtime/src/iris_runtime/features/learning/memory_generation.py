"""Flush, dream and overview: from runs to observations, to items, to a few paragraphs."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from iris_domain.config.fields import Integer, Section, Text
from iris_domain.errors import IrisConflictError
from iris_domain.journal.maintenance import (
    OVERVIEW,
    ChangeProposed,
    ChangeSettled,
    MaterialObserved,
    Observation,
)
from iris_domain.journal.redaction import Erased
from iris_domain.memory import Category, ItemText, MemoryItem, MemoryOrigin, MemoryOverview
from iris_runtime.context.templates import PromptSet
from iris_runtime.context.tokens import at_most, estimate_text
from iris_runtime.features.learning.cycle import Cycle, UnusableAnswer
from iris_runtime.features.learning.material import pending_batches, room_beside
from iris_runtime.features.memory import MemoryService, fitting_items, item_line, window_tokens
from iris_runtime.ids import new_id

_OBSERVATIONS_AT_ONCE = 30
Numbers = Annotated[list[Integer], Field(min_length=1)]


class _Observed(Section):
    text: ItemText
    messages: Numbers


class _Flushed(Section):
    observations: list[_Observed]


class _ItemChange(Section):
    action: Literal["add", "update", "forget"]
    item_id: Text | None = None
    text: ItemText | None = None
    category: Category | None = None
    observations: Numbers


class _Dreamed(Section):
    changes: list[_ItemChange]


async def maintain_memory(cycle: Cycle, memory: MemoryService) -> None:
    await _settle(cycle, memory)
    for steps_left, step in ((3, _flush), (2, _dream), (1, _renew_overviews)):
        cycle.allowance.begin_step(steps_left)
        await step(cycle, memory)


async def _flush(cycle: Cycle, memory: MemoryService) -> None:
    budgets, prompts = memory.config.generation, cycle.agent.snapshot_prompts()
    empty, key = prompts.render("memory_flush", transcript=""), "memory.generation.flush_input_budget_tokens"
    room = room_beside(empty, budgets.flush_input_budget_tokens, key)
    async for batch in pending_batches(cycle, lambda: room):
        await cycle.record_adoption("memory_flush", prompts.documents.values())
        try:
            prompt = prompts.render("memory_flush", transcript=batch.transcript)
            answer = await cycle.ask("memory_flush", prompt, budgets.flush_output_budget_tokens, _Flushed)
            observations = tuple(
                Observation(
                    observation_id=new_id("obs"),
                    namespace=batch.namespace or memory.config.write_namespace,
                    text=seen.text,
                    citations=batch.cited(seen.messages),
                )
                for seen in answer.observations
            )
        except UnusableAnswer as error:
            await cycle.fail("memory_flush", error, batch.material)
        else:
            cycle.allowance.note_success()
            await cycle.commit(
                MaterialObserved(material=tuple(batch.material.values()), observations=observations)
            )


async def _dream(cycle: Cycle, memory: MemoryService) -> None:
    budget, key = (
        memory.config.generation.dream_input_budget_tokens,
        "memory.generation.dream_input_budget_tokens",
    )

    def place(seen: Observation) -> tuple[bool, str]:
        return seen.observation_id in cycle.ledger.troubled, seen.namespace

    due = [seen for seen in cycle.ledger.pending.values() if cycle.allowance.is_due(seen.observation_id)]
    groups = [
        (is_troubled, list(group)) for (is_troubled, _), group in groupby(sorted(due, key=place), place)
    ]
    for is_troubled, waiting in groups:
        while waiting and cycle.allowance.may_go_on():
            prompts = await cycle.adopt("memory_dream")
            room = room_beside(prompts.render("memory_dream", observations="", items=""), budget, key)
            batch = [waiting.pop(0)]
            while (
                waiting
                and len(batch) < _OBSERVATIONS_AT_ONCE
                # One that has failed before goes alone, so that it holds up no other.
                and not is_troubled
                and estimate_text(_numbered([*batch, waiting[0]])) <= room / 2
            ):
                batch.append(waiting.pop(0))
            try:
                items = await _merged(cycle, memory, prompts, batch, room)
            except UnusableAnswer as error:
                await cycle.fail("memory_dream", error, (seen.observation_id for seen in batch))
            else:
                cycle.allowance.note_success()
                await cycle.commit(
                    ChangeProposed(observation_ids=tuple(s.observation_id for s in batch), items=items)
                )
                await _settle(cycle, memory)


async def _merged(
    cycle: Cycle, memory: MemoryService, prompts: PromptSet, batch: Sequence[Observation], room: int
) -> tuple[MemoryItem, ...]:
    namespace, observations = batch[0].namespace, at_most(_numbered(batch), room // 2)
    related = [item for seen in batch for item in await memory.store.search(seen.text, [namespace], (), 5)]
    candidates = {item.item_id: item for item in (*related, *await memory.store.latest(namespace, 50))}
    shown = {item.item_id: item for item in fitting_items(candidates.values(), int(room * 0.4))}
    lines = (item_line(item) + " (locked)" * (item.origin is MemoryOrigin.PERSON) for item in shown.values())
    prompt = prompts.render("memory_dream", observations=observations, items="\n".join(lines))
    answer = await cycle.ask(
        "memory_dream", prompt, memory.config.generation.dream_output_budget_tokens, _Dreamed
    )
    change_id, items = new_id("chg"), list[MemoryItem]()
    for change in answer.changes:
        if not all(1 <= number <= len(batch) for number in change.observations):
            raise UnusableAnswer("The answer cites an observation that it was not shown.")
        if (change.text is None) != (change.action == "forget") or (change.item_id is None) != (
            change.action == "add"
        ):
            raise UnusableAnswer(
                f"The answer's '{change.action}' lacks a text or an item_id, or has one too many."
            )
        citations = tuple(
            dict.fromkeys(c for number in change.observations for c in batch[number - 1].citations)
        )
        fields = change.model_dump(include={"text", "category"}, exclude_none=True)
        fields |= {"origin": MemoryOrigin.GENERATED, "citations": citations, "reason": ""}
        if change.item_id is None:
            items.append(memory.new_item(change_id, len(items), namespace=namespace, **fields))
        elif (old := shown.pop(change.item_id, None)) and old.origin is not MemoryOrigin.PERSON:
            items.append(memory.revised(old, change_id, **fields, forgotten=change.action == "forget"))
        else:
            raise UnusableAnswer(f"The answer changes '{change.item_id}', which is not its to change.")
    return tuple(items)


async def _settle(cycle: Cycle, memory: MemoryService) -> None:
    if proposal := cycle.ledger.proposal:
        await cycle.hold()
        try:
            await memory.apply(proposal.items)
        except IrisConflictError:
            # Someone has changed one of the items meanwhile.
            await cycle.commit(ChangeSettled(applied=False))
            if erased := await _erased(memory, (item for item in proposal.items if item.revision > 1)):
                await cycle.take_back(Erased(items=erased))
        else:
            await cycle.commit(ChangeSettled(applied=True))


async def _renew_overviews(cycle: Cycle, memory: MemoryService) -> None:
    for namespace in sorted({memory.config.write_namespace, *cycle.ledger.namespaces}):
        old = await memory.store.get_overview(namespace)
        if not (changed := await memory.store.latest(namespace, 1, changed_after=old.revision if old else 0)):
            continue
        # A change to the items makes it a new subject, which is tried afresh.
        subject = f"{OVERVIEW}{changed[0].item_id}:{changed[0].changed}"
        if cycle.allowance.is_due(subject) and cycle.allowance.may_go_on():
            try:
                await _renew_overview(cycle, memory, namespace, changed[0].changed)
            except UnusableAnswer as error:
                await cycle.fail("memory_overview", error, [subject])
            else:
                cycle.allowance.note_success()


async def _renew_overview(cycle: Cycle, memory: MemoryService, namespace: str, revision: int) -> None:
    limits = memory.config.overview
    # Read after the revision, so that the overview never claims to be newer than it is.
    if not (items := await memory.store.latest(namespace, 10_000)):
        await _publish_overview(cycle, memory, namespace, "", revision)
        return
    prompts, words = (
        await cycle.adopt("memory_overview"),
        min(limits.max_tokens, window_tokens(cycle.agent)) // 3,
    )
    empty = prompts.render("memory_overview", items="", max_words=words)
    room = room_beside(empty, limits.input_budget_tokens, "memory.overview.input_budget_tokens")
    prompt = prompts.render(
        "memory_overview", items="\n".join(map(item_line, fitting_items(items, room))), max_words=words
    )
    text = await cycle.ask_for_text("memory_overview", prompt, limits.max_tokens)
    await _publish_overview(cycle, memory, namespace, text, revision)
    # Asked afterwards, since an erasure that comes any later removes this overview itself.
    still = {item.item_id for item in await memory.store.latest(namespace, 10_000)}
    if await _erased(memory, (item for item in items if item.item_id not in still)):
        await memory.erase(namespace, ())


async def _erased(memory: MemoryService, items: Iterable[MemoryItem]) -> set[str]:
    return {item.item_id for item in items if not await memory.store.history(item.item_id)}


async def _publish_overview(
    cycle: Cycle, memory: MemoryService, namespace: str, text: str, revision: int
) -> None:
    await cycle.hold()
    await memory.store.put_overview(
        overview := MemoryOverview(namespace=namespace, text=text, revision=revision)
    )
    await memory.copy.renew_overview(overview)


def _numbered(observations: Sequence[Observation]) -> str:
    return "\n".join(
        f"[{number}] {' '.join(seen.text.split())}" for number, seen in enumerate(observations, 1)
    )
