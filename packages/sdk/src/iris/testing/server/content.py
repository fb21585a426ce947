"""The checks that real providers make on a message's parts: where an image may stand, and in what form."""

import re
from base64 import b64decode

from iris_wire.fields import JsonObject, as_object, as_objects, as_text

_CHAT_PARTS = ("text", "image_url", "input_audio", "file", "refusal")
_INPUT_PARTS = ("input_text", "input_image", "input_audio", "input_file")
_OUTPUT_PARTS = ("output_text", "refusal")
_SIGNATURES = {"png": b"\x89PNG", "jpeg": b"\xff\xd8\xff", "webp": b"RIFF", "gif": b"GIF8"}
_DATA_URL = re.compile(rf"data:image/({'|'.join(_SIGNATURES)});base64,(.*)", re.DOTALL)
# Anthropic's limit, which is the lowest.
_MAX_BASE64_CHARS = 5 * 1024 * 1024


def chat_content_problem(message: JsonObject) -> str | None:
    for part in as_objects(message.get("content")):
        if part.get("type") not in _CHAT_PARTS:
            return _unknown(part, _CHAT_PARTS)
        if part["type"] == "image_url":
            if message.get("role") != "user":
                return f"Only a user message may hold an image, and this one's role is {message.get('role')}."
            if problem := image_problem(as_object(part.get("image_url")).get("url")):
                return problem
    return None


def responses_content_problem(item: JsonObject) -> str | None:
    if item.get("type") not in (None, "message", "function_call_output"):
        return None
    allowed = _OUTPUT_PARTS if item.get("role") == "assistant" else _INPUT_PARTS
    for part in as_objects(item.get("content") or item.get("output")):
        if part.get("type") not in allowed:
            return _unknown(part, allowed)
        inline = part["type"] == "input_image" and not part.get("file_id")
        if inline and (problem := image_problem(part.get("image_url"))):
            return problem
    return None


def _unknown(part: JsonObject, allowed: tuple[str, ...]) -> str:
    return f"A part of the type '{part.get('type')}' can't stand here. These can: {', '.join(allowed)}."


def image_problem(url: object) -> str | None:
    if as_text(url).startswith(("http://", "https://")):
        return None
    if not (match := _DATA_URL.fullmatch(as_text(url))):
        return "An image needs an HTTP URL, or a base64 data URL of a PNG, JPEG, WebP or GIF."
    kind, encoded = match.groups()
    if len(encoded) > _MAX_BASE64_CHARS:
        return "An image is over 5 MB."
    try:
        data = b64decode(encoded, validate=True)
    except ValueError:
        return "An image's base64 is invalid."
    return None if data.startswith(_SIGNATURES[kind]) else f"An image's data is not image/{kind}."
