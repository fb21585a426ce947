"""Images and speech, as a run's input."""

from collections.abc import Sequence
from pathlib import Path

from iris import AgentRunner, IrisConfigError
from iris.exceptions import IrisInputError
from iris.message import ImageBlock, TextBlock
from iris_cli.terminal import say

_MAX_IMAGE_BYTES = 50 * 1024 * 1024


async def transcribed(runner: AgentRunner, audio: Path) -> str:
    if (asr := runner.asr) is None:
        raise IrisConfigError("This agent takes no speech. Set speech.enabled: true.")
    return await asr.transcribe(audio)


async def with_speech(runner: AgentRunner, prompt: str, audio: Path | None) -> str:
    if audio is None:
        return prompt
    if not (heard := await transcribed(runner, audio)):
        raise IrisInputError(f"There is no speech in {audio}.")
    say(f"Heard: {heard}", "dim")
    return f"{prompt}\n\n{heard}".strip()


async def with_images(runner: AgentRunner, text: str, images: Sequence[Path]) -> list[TextBlock | ImageBlock]:
    return [TextBlock(text=text), *[await _image(runner, path) for path in images]]


async def _image(runner: AgentRunner, path: Path) -> ImageBlock:
    data = _read(path)
    try:
        return await runner.prepare_image(data)
    except IrisInputError as error:
        raise IrisInputError(f"{path}: {error}") from None


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise IrisInputError(f"{path} can't be read: {error.strerror}.") from None
    if len(data) > _MAX_IMAGE_BYTES:
        raise IrisInputError(f"{path} is over the limit of 50 MB for an image.")
    return data
