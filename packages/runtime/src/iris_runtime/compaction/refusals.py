"""A request that the provider refused, and whether one with less in it is worth a try."""

import re

from iris_domain.errors import ModelErrorCode
from iris_domain.journal.events import ContextTrimmed, ModelFailed
from iris_domain.journal.fold import Conversation
from iris_domain.journal.window import Window
from iris_domain.model.reply import Usage
from iris_domain.runs import RunError
from iris_runtime.context.assembler import Assembled
from iris_runtime.context.tokens import estimate_messages
from iris_runtime.journal.run_journal import Journal

# Providers have no code for it.
_ABOUT_IMAGES = re.compile("image|multi-?modal|vision", re.IGNORECASE)
_ALL_OF_THE_TEXT = 10**9


def stage_failure(journal: Journal, sent: Assembled, error: RunError, usage: Usage) -> None:
    conversation, too_long = journal.conversation, error.code == ModelErrorCode.CONTEXT_OVERFLOW
    window = _without_images(conversation) if not too_long and _ABOUT_IMAGES.search(error.message) else None
    retried = window is not None or (too_long and not journal.run.overflow)
    failed = ModelFailed(
        step=journal.run.steps, request=sent.record, error=error, usage=usage, retried=retried
    )
    journal.stage(failed, sent.blobs)
    if retried:
        journal.streamed.clear()
    if window:
        before, after = (
            estimate_messages(w.show(conversation.messages)) for w in (conversation.window, window)
        )
        journal.stage(
            ContextTrimmed(
                window=window, tokens_before=sent.tokens, tokens_after=sent.tokens - before + after
            )
        )


def _without_images(conversation: Conversation) -> Window | None:
    """Left in, they would end the conversation for good with a model that can't see. The task's own stay."""
    old = conversation.window
    new = old.shortened(conversation.end, _ALL_OF_THE_TEXT)
    new = new.model_copy(update={"images_from": conversation.task_positions[0]})
    before, after = (sum(len(m.images) for m in window.show(conversation.messages)) for window in (old, new))
    return new if after < before else None
