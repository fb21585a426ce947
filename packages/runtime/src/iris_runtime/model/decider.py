"""The `Decider` that asks a chat model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from iris_domain.errors import IrisModelError, ModelErrorCode
from iris_domain.model.reply import Usage
from iris_domain.ports.decider import Candidate, Ranking
from iris_domain.runs import RunError
from iris_runtime.context.templates import PromptSet
from iris_runtime.context.tokens import estimate_text
from iris_runtime.model.retries import ModelCaller, ask_side_question

_CANDIDATE_CHARS = 300
_NUMBERS = re.compile(r'\[(?:\s*"?[0-9]{1,9}"?\s*,?)*+\s*\]')


@dataclass(frozen=True)
class ModelDecider:
    caller: ModelCaller
    prompts: PromptSet
    batch_tokens: int

    async def rank(self, query: str, candidates: Sequence[Candidate], limit: int) -> Ranking:
        """Too many for one request are judged in batches, and then the winners against each other."""
        usage = Usage()
        while batches := list(self._batches(candidates, 2 * limit)):
            winners: list[Candidate] = []
            for batch in batches:
                chosen, spent = await self._choose(query, batch, limit)
                winners, usage = [*winners, *chosen], usage + spent
            candidates = winners
            if len(batches) == 1:
                break
        return Ranking(keys=tuple(candidate.key for candidate in candidates), usage=usage)

    def _batches(self, candidates: Sequence[Candidate], fewest: int) -> Iterator[list[Candidate]]:
        batch, tokens = list[Candidate](), 0
        for candidate in candidates:
            size = estimate_text(_line(candidate)) + 3
            # With fewer than this in a batch, a round might leave as many as it began with.
            if len(batch) >= fewest and tokens + size > self.batch_tokens:
                yield batch
                batch, tokens = [], 0
            batch.append(candidate)
            tokens += size
        if batch:
            yield batch

    async def _choose(self, query: str, batch: list[Candidate], limit: int) -> tuple[list[Candidate], Usage]:
        prompt = self.prompts.render("decision", query=query, candidates=list(map(_line, batch)), limit=limit)
        answer, usage = await ask_side_question(self.caller, prompt, "decision")
        if isinstance(answer, RunError):
            raise IrisModelError(f"The decider's model failed. {answer.message}")
        arrays = _NUMBERS.findall(answer)
        numbers = list(dict.fromkeys(map(int, re.findall("[0-9]+", arrays[-1])))) if arrays else [0]
        if not all(1 <= number <= len(batch) for number in numbers):
            message = f"The decider's model answered {answer[:100]!r}, which is no list of candidates."
            raise IrisModelError(message, ModelErrorCode.INVALID_REPLY)
        return [batch[number - 1] for number in numbers[:limit]], usage


def _line(candidate: Candidate) -> str:
    return " ".join(candidate.text[:_CANDIDATE_CHARS].split())
