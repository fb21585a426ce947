"""MCP servers' questions that wait in this process for `answer_elicitation`."""

import asyncio
from typing import NamedTuple

from iris_domain.errors import IrisInputError, IrisNotFoundError
from iris_domain.journal.events import ElicitationRequested
from iris_domain.ports.tool_servers import CompleteForm
from iris_domain.tool_servers import ElicitationReply


class _Open(NamedTuple):
    asked: ElicitationRequested
    owner: str | None
    complete: CompleteForm
    reply: asyncio.Future[ElicitationReply | None]


class OpenQuestions:
    """An `owner` of `None` is the host, which reaches everyone's."""

    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}

    async def wait(
        self, asked: ElicitationRequested, owner: str | None, complete: CompleteForm
    ) -> ElicitationReply | None:
        """`None` if it was dropped."""
        question = _Open(asked, owner, complete, asyncio.get_running_loop().create_future())
        self._open[asked.elicitation_id] = question
        try:
            return await question.reply
        finally:
            del self._open[asked.elicitation_id]

    def list(self, owner: str | None) -> list[ElicitationRequested]:
        return [question.asked for question in self._of(owner).values()]

    def answer(self, elicitation_id: str, reply: ElicitationReply, owner: str | None) -> ElicitationRequested:
        if not isinstance(reply, ElicitationReply):
            raise IrisInputError("reply must be an ElicitationReply.")
        if (question := self._of(owner).get(elicitation_id)) is None:
            raise IrisNotFoundError(f"There is no open question '{elicitation_id}'.")
        try:
            question.reply.set_result(completed(reply, question.complete))
        except ValueError as problem:
            raise IrisInputError(f"The answer doesn't fit the form. {problem}") from None
        return question.asked

    def drop_all(self) -> None:
        for question in self._of(None).values():
            question.reply.set_result(None)

    def _of(self, owner: str | None) -> dict[str, _Open]:
        return {
            key: one for key, one in self._open.items() if owner in (None, one.owner) and not one.reply.done()
        }


def completed(reply: ElicitationReply, complete: CompleteForm) -> ElicitationReply:
    content = complete(reply.content or {}) if reply.action == "accept" else None
    return reply.model_copy(update={"content": content})
