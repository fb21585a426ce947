"""A message that holds images, as a list of parts. OpenAI's protocols put an image in a data URL."""

from base64 import b64encode
from collections.abc import Callable

from iris_domain.errors import IrisModelError
from iris_domain.messages import Content, ImageBlock
from iris_wire.fields import JsonObject


def content_parts(
    content: Content, text_type: str, image_part: Callable[[str], JsonObject]
) -> list[JsonObject]:
    """In the message's order. Empty text is left out, because Anthropic refuses it."""
    return [
        image_part(f"data:{block.media_type};base64,{image_data(block)}")
        if isinstance(block, ImageBlock)
        else {"type": text_type, "text": block.text}
        for block in content
        if isinstance(block, ImageBlock) or block.text
    ]


def image_data(image: ImageBlock) -> str:
    if not image.data:
        raise IrisModelError(f"The image {image.digest} can't be sent: its bytes were not loaded.")
    return b64encode(image.data).decode()
