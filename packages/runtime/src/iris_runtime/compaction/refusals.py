"""A request that failed, and how the run goes on: with a repaired request, with another model, or not."""

import re
from collections.abc import Sequence

from iris_domain.errors import WORTH_ANOTHER_MODEL, ModelErrorCode
from iris_domain.journal.events import ContextTrimmed, ModelFailed, ReminderAdded
from iris_domain.journal.fold import Conversation
from iris_domain.journal.window import Window
from iris_domain.messages import AssistantMessage, Message, UserMessage, text_content
from iris_domain.model.reply import Usage
from iris_domain.runs import RunError
from iris_domain.values import derive_all
from iris_runtime.agent import Agent
from iris_runtime.context.assembler import Assembled
from iris_runtime.context.tokens import estimate_messages, image_bytes_in
from iris_runtime.journal.run_journal import Journal

# Providers have no code for it.
_ABOUT_IMAGES = re.compile("image|multi-?modal|vision", re.IGNORECASE)
_ALL_OF_THE_TEXT = 10**9
_OLD_IMAGES = "Earlier images are left out."


def stage_failure(agent: Agent, journal: Journal, sent: Assembled, error: RunError, usage: Usage) -> None:
    run, models = journal.run, len(agent.with_model(journal.run.started.model))
    window, repair = _repair(journal.conversation, sent, error)
    if error.code == ModelErrorCode.TOO_LARGE and window is None:
        error = error.model_copy(update={"code": ModelErrorCode.CONTEXT_OVERFLOW})
    moves_on = window is None and error.code in WORTH_ANOTHER_MODEL and run.fallbacks_tried + 1 < models
    is_told = error.code == ModelErrorCode.INVALID_CALL
    can_shorten = error.code == ModelErrorCode.CONTEXT_OVERFLOW and not run.overflow
    failed = ModelFailed(
        step=run.steps,
        request=sent.record,
        error=error,
        usage=usage,
        retried=window is not None or moves_on or is_told or can_shorten,
        model=agent.config.model.label,
        fallback=(run.fallback + 1) % models if moves_on else None,
    )
    journal.stage(failed, sent.blobs)
    if failed.retried:
        journal.streamed.clear()
    if window:
        _stage_window(journal, sent, window, repair)
    elif is_told:
        text = (
            f"[Your last tool call was refused, and nothing ran. Write it again, correctly. {error.message}]"
        )
        journal.stage(ReminderAdded(source="provider", message=UserMessage(content=text_content(text))))


def stage_fewer_images(agent: Agent, journal: Journal, request: Assembled) -> bool:
    """Before a request that has more bytes than its provider takes. Returns whether anything was staged."""
    # A tenth is left for the text.
    if not (most := agent.model.most_bytes) or request.image_bytes <= most * 0.9:
        return False
    if window := _with_fewer_images(journal.conversation, most // 2):
        _stage_window(journal, request, window, _OLD_IMAGES)
    return window is not None


def _repair(conversation: Conversation, sent: Assembled, error: RunError) -> tuple[Window | None, str]:
    """Each can be made only once, or leaves less, so repairs come to an end."""
    window, messages = conversation.window, sent.request.messages
    match error.code:
        case ModelErrorCode.STALE_REASONING if any(
            isinstance(m, AssistantMessage) and m.provider_state for m in messages
        ):
            return window.model_copy(
                update={"reasoning_from": conversation.end}
            ), "Earlier reasoning is left out."
        case ModelErrorCode.ROLE_ORDER if not window.alternates:
            return window.model_copy(update={"alternates": True}), "The user and the model take strict turns."
        case ModelErrorCode.TOO_LARGE:
            return _with_fewer_images(conversation, _image_bytes(messages) // 2), _OLD_IMAGES
    # Left in, they would end the conversation for good with a model that can't see.
    is_blind = error.code != ModelErrorCode.CONTEXT_OVERFLOW and _ABOUT_IMAGES.search(error.message)
    return _with_fewer_images(conversation, -1) if is_blind else None, _OLD_IMAGES


def _with_fewer_images(conversation: Conversation, most_bytes: int) -> Window | None:
    """The oldest go first, and the task's own stay. `None` if there is none to leave out."""
    old, shown = conversation.window, conversation.window.show(conversation.messages)
    cut, left = old.start, _image_bytes(shown)
    for size in derive_all(shown, image_bytes_in):
        if left > most_bytes:
            cut, left = cut + 1, left - size
    images_from = max(min(cut, conversation.task_positions[0]), old.images_from or 0)
    new = old.shortened(cut, _ALL_OF_THE_TEXT).model_copy(update={"images_from": images_from})
    before, after = (sum(len(m.images) for m in some) for some in (shown, new.show(conversation.messages)))
    return new if after < before else None


def _stage_window(journal: Journal, sent: Assembled, window: Window, repair: str) -> None:
    conversation = journal.conversation
    before, after = (estimate_messages(w.show(conversation.messages)) for w in (conversation.window, window))
    tokens = sent.tokens - before + after
    journal.stage(
        ContextTrimmed(window=window, tokens_before=sent.tokens, tokens_after=tokens, repair=repair)
    )


def _image_bytes(messages: Sequence[Message]) -> int:
    return sum(derive_all(messages, image_bytes_in))
