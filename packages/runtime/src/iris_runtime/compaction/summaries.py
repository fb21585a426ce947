"""Asking the model for a summary, in as many requests as the budget calls for."""

import asyncio
from dataclasses import dataclass, field

from iris_domain.errors import ModelErrorCode
from iris_domain.journal.fold import Conversation
from iris_domain.journal.window import Window, reference
from iris_domain.model.reply import Usage
from iris_domain.runs import RunError
from iris_runtime.agent import Agent
from iris_runtime.context.reading_back import heading, written_out
from iris_runtime.context.templates import PromptSet
from iris_runtime.context.tokens import at_most, estimate_text, fitting_chars
from iris_runtime.model.retries import ask_side_question

_TASK_SHARE = 0.1
_SMALLEST_BATCH_TOKENS = 1000


@dataclass
class Summariser:
    agent: Agent
    prompts: PromptSet
    input_tokens: int
    summary_tokens: int
    usage: Usage = field(default_factory=Usage)

    async def summarise(self, conversation: Conversation, target: Window) -> str | RunError:
        """The text that will stand for all before `target.start`."""
        task = conversation.run.started.task if conversation.run else ""
        summary = await self._in_batches(task, conversation.summary, _transcript(conversation, target))
        if isinstance(summary, RunError):
            return summary
        framed = self.prompts.render(
            "compaction_summary",
            summary=summary,
            last=reference(target.start - 1),
            can_read_back=self.agent.toolbox.has_readers,
        )
        return self.agent.cleaner.text(framed) or summary

    async def _in_batches(self, task: str, summary: str, transcript: str) -> str | RunError:
        task = at_most(task, int(self.input_tokens * _TASK_SHARE))
        # It was written for a larger budget, if the budget has been lowered since.
        if estimate_text(summary) > self.input_tokens // 2:
            summary, transcript = "", f"{summary}\n\n{transcript}"
        while True:
            empty = self._prompt(task, summary, "")
            room = self.input_tokens - estimate_text(empty) - 50
            if room < self.input_tokens // 10:
                message = "The compaction prompt leaves no room in compaction.input_budget_tokens."
                return RunError(code=ModelErrorCode.CONTEXT_OVERFLOW, message=message)
            length = fitting_chars(transcript, room)
            answer = await self._ask(self._prompt(task, summary, transcript[:length]))
            overflowed = isinstance(answer, RunError) and answer.code == ModelErrorCode.CONTEXT_OVERFLOW
            if (
                overflowed
                and (sent := estimate_text(empty + transcript[:length])) >= 2 * _SMALLEST_BATCH_TOKENS
            ):
                # The model's real window is smaller than the budget says.
                self.input_tokens = sent // 2
                self.summary_tokens = min(self.summary_tokens, self.input_tokens // 4)
                return await self._in_batches(task, summary, transcript)
            if isinstance(answer, RunError) or not (transcript := transcript[length:]):
                return answer
            summary = answer

    def _prompt(self, task: str, summary: str, transcript: str) -> str:
        # A word is more than a token in every language.
        words = min(self.summary_tokens, self.agent.config.model.max_tokens or self.summary_tokens) // 2
        return self.agent.cleaner.text(
            self.prompts.render(
                "compaction", task=task, summary=summary, transcript=transcript, max_words=words
            )
        )

    async def _ask(self, prompt: str) -> str | RunError:
        seconds = self.agent.config.compaction.timeout_seconds
        try:
            async with asyncio.timeout(seconds):
                # With no limit of its own, which a thinking model would use up before it wrote a word.
                answer, usage = await ask_side_question(self.agent.model, prompt, "compaction")
        except TimeoutError:
            message = f"No summary came within compaction.timeout_seconds ({seconds:g} s)."
            return RunError(code=ModelErrorCode.TIMEOUT, message=message)
        self.usage += usage
        return answer if isinstance(answer, RunError) else at_most(answer, self.summary_tokens)


def _transcript(conversation: Conversation, target: Window) -> str:
    """As the model last saw it. What stays pinned is left out, and what ceases to be is put in."""
    window = conversation.window
    shown = window.show(conversation.messages[: target.start - window.start])
    leaving = [*zip(window.pinned, conversation.pinned, strict=True), *enumerate(shown, window.start)]
    return "\n\n".join(
        f"[{heading(index, message)}]\n{written_out(message)}{' (an image)' * len(message.images)}"
        for index, message in leaving
        if index not in target.pinned
    )
