"""A call's result, made fit for the history."""

from collections.abc import Sequence

from iris_domain.config.tools import HookEvent
from iris_domain.errors import IrisInputError
from iris_domain.journal.events import ToolFinished
from iris_domain.journal.window import reference
from iris_domain.messages import Artifact, ImageBlock, ToolCall, ToolMessage, text_content
from iris_domain.tools import ToolResult
from iris_domain.values import digest_of
from iris_runtime.agent import Agent
from iris_runtime.context.tokens import estimate_text
from iris_runtime.hooks.firing import hooks_for
from iris_runtime.journal.run_journal import Journal
from iris_runtime.provenance.recording import stage_adoption
from iris_threads import call_user_code

MAX_RESULT_CHARS, PREVIEW_CHARS = 50_000, 8_000
INSTRUCTIONS_SHARE = 0.6
MAX_IMAGES = 8
MAYBE_DONE = "It may or may not have taken effect."


async def stage_outcome(agent: Agent, journal: Journal, call: ToolCall, result: ToolResult) -> None:
    """For a call that ran. An image that can't be used doesn't undo that, so it is no error."""
    images, remarks = list[ImageBlock](), list[str]()
    for data in result.images[:MAX_IMAGES]:
        try:
            images.append(await call_user_code(agent.prepare_image, data))
        except IrisInputError as error:
            remarks.append(f"[An image was left out. {error}]")
    if len(result.images) > MAX_IMAGES:
        remarks.append(f"[Only the first {MAX_IMAGES} of {len(result.images)} images are shown.]")
    if remarks:
        result = result.model_copy(update={"text": "\n".join([result.text, *remarks]).lstrip()})
    if result.adopted:
        stage_adoption(agent, journal, call.name, result.adopted)
    awaits_hooks = bool(hooks_for(agent, HookEvent.TOOL_AFTER, call.name))
    stage_result(agent, journal, call, result, images, awaits_hooks=awaits_hooks)


def stage_result(
    agent: Agent,
    journal: Journal,
    call: ToolCall,
    result: ToolResult,
    images: Sequence[ImageBlock] = (),
    *,
    awaits_hooks: bool = False,
) -> None:
    if result.artifact and agent.cleaner.finds_secret(result.artifact.data):
        result = ToolResult(text="Not published: the file holds a credential.", is_error=True)
    blobs = {image.digest: image.data for image in images}

    def keep(name: str, data: bytes) -> Artifact:
        blobs[digest := digest_of(data)] = data
        return Artifact(name=agent.cleaner.text(name), digest=digest, size=len(data))

    artifact = keep(result.artifact.name, result.artifact.data) if result.artifact else None
    text, whole = agent.cleaner.text(result.text), None
    if (entry := journal.run.open_calls.get(call.call_id)) and entry.is_edited:
        text = f"[The person who approved this call changed its arguments to {entry.call.arguments}]\n{text}"
    if len(text) > MAX_RESULT_CHARS and not (result.adopted and _has_room_for(agent, text)):
        whole = keep(f"{call.call_id}.txt", text.encode())
        more = f'context_read(ref="{reference(journal.conversation.end)}", offset={PREVIEW_CHARS}) goes on.'
        advice = more if agent.config.context_policy.enabled else "Ask for less."
        text = f"{text[:PREVIEW_CHARS]}\n[Cut from {len(text):,} characters. {advice}]"
    message = ToolMessage(
        call_id=call.call_id,
        wire_id=call.wire_id,
        tool_name=call.name,
        # Some providers refuse an empty result.
        content=(*text_content(text), *images) or text_content("(no output)"),
        is_error=result.is_error,
        whole_result=whole,
    )
    finished = ToolFinished(
        message=message,
        notes=agent.cleaner.value(result.notes) if result.notes else None,
        artifact=artifact,
        usage=result.usage,
        awaits_hooks=awaits_hooks or None,
    )
    journal.stage(finished, blobs)


def _has_room_for(agent: Agent, instructions: str) -> bool:
    """Half of them can't be followed, so they are kept whole if that leaves room to work."""
    return estimate_text(instructions) <= agent.config.compaction.input_budget_tokens * INSTRUCTIONS_SHARE
