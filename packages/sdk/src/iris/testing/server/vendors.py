"""The rules that one vendor adds to its protocol's, and what it adds to a reply."""

import json
import re
from hashlib import sha256
from itertools import pairwise

from iris.testing.server.anthropic import blocks_of
from iris.testing.server.history import InvalidHistoryError
from iris.testing.server.rendering import fresh_id
from iris_domain.model.reply import ModelReply, Usage
from iris_wire.fields import JsonObject, as_objects, as_text

_IMAGE_TOKENS = 1500
_LEAST_CACHED_TOKENS, _LOOK_BACK_BLOCKS = 1024, 20


class Rules:
    most_bytes = 1 << 30

    def check(self, body: JsonObject) -> None:
        """Raises `InvalidHistoryError`."""

    def call_id(self) -> str:
        return fresh_id("call")

    def amend(self, reply: ModelReply, body: JsonObject) -> tuple[ModelReply, JsonObject]:
        """With more fields for the reply's message."""
        return reply, {}


class Anthropic(Rules):
    """It thinks, and binds that to all that came before. It counts tokens, and caches what is marked."""

    most_bytes = 32_000_000

    def __init__(self) -> None:
        self._cached: set[str] = set()

    def check(self, body: JsonObject) -> None:
        for block, before, _, _ in _prefixes(body):
            if block.get("type") == "thinking" and block.get("signature") != before:
                raise InvalidHistoryError(
                    "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                )

    def amend(self, reply: ModelReply, body: JsonObject) -> tuple[ModelReply, JsonObject]:
        prefixes, read, written = _prefixes(body), 0, 0
        marks = [at for at, (block, *_) in enumerate(prefixes) if "cache_control" in block]
        for at in marks:
            within_reach = prefixes[max(at - _LOOK_BACK_BLOCKS + 1, 0) : at + 1]
            read = max([read, *(tokens for _, _, digest, tokens in within_reach if digest in self._cached)])
        for _, _, digest, tokens in (prefixes[at] for at in marks):
            if tokens >= _LEAST_CACHED_TOKENS:
                self._cached.add(digest)
                written = tokens
        _, _, digest, tokens = prefixes[-1]
        output = reply.usage.output_tokens if reply.usage else 0
        usage = Usage(
            input_tokens=tokens,
            output_tokens=output,
            cached_tokens=read,
            cache_write_tokens=max(written - read, 0),
        )
        thinking = {"type": "thinking", "thinking": "Let me see.", "signature": digest}
        return reply.model_copy(update={"usage": usage}), {"thinking": thinking}


def _prefixes(body: JsonObject) -> list[tuple[JsonObject, str, str, int]]:
    """Each block, with a digest of the request before it and one up to its end, and the tokens so far."""
    blocks = [("tools", tool) for tool in as_objects(body.get("tools"))]
    blocks += (("system", block) for block in blocks_of(body.get("system")))
    blocks += (
        (m["role"], block) for m in as_objects(body.get("messages")) for block in blocks_of(m["content"])
    )
    found, digest, tokens = [], "", 0
    for role, block in blocks:
        text = json.dumps(
            [role, {key: block[key] for key in block if key != "cache_control"}], sort_keys=True
        )
        before, digest = digest, sha256(f"{digest}{text}".encode()).hexdigest()
        plain, images = re.subn(r'"data": "[^"]*"', "", text)
        tokens += len(plain) // 4 + images * _IMAGE_TOKENS
        found.append((block, before, digest, tokens))
    return found


class Mistral(Rules):
    def check(self, body: JsonObject) -> None:
        messages = as_objects(body.get("messages"))
        _refuse_fields([body, *messages], "stream_options", "reasoning_content", "reasoning")
        if ("tool", "user") in pairwise(message.get("role") for message in messages):
            raise InvalidHistoryError("Unexpected role 'user' after role 'tool'")
        for call in (call for message in messages for call in as_objects(message.get("tool_calls"))):
            if not re.fullmatch("[A-Za-z0-9]{9}", as_text(call.get("id"))):
                raise InvalidHistoryError("Tool call id must be a-z, A-Z, 0-9, with a length of 9.")

    def call_id(self) -> str:
        return fresh_id("")[1:10]


class DeepSeek(Rules):
    def check(self, body: JsonObject) -> None:
        if any(
            m.get("tool_calls") and "reasoning_content" not in m for m in as_objects(body.get("messages"))
        ):
            raise InvalidHistoryError(
                "The `reasoning_content` in the thinking mode must be passed back to the API."
            )

    def amend(self, reply: ModelReply, body: JsonObject) -> tuple[ModelReply, JsonObject]:
        return reply, {"reasoning_content": "Let me see."}


class NamesItReasoning(Rules):
    def check(self, body: JsonObject) -> None:
        _refuse_fields(as_objects(body.get("messages")), "reasoning_content", "thinking_blocks")

    def amend(self, reply: ModelReply, body: JsonObject) -> tuple[ModelReply, JsonObject]:
        return reply, {"reasoning": "Let me see."}


def _refuse_fields(objects: list[JsonObject], *names: str) -> None:
    for name in (name for name in names for one in objects if name in one):
        raise InvalidHistoryError(f"The property '{name}' is unsupported.")


RULES: dict[str, type[Rules]] = {
    "openai": Rules,
    "openrouter": Rules,
    "anthropic": Anthropic,
    "mistral": Mistral,
    "deepseek": DeepSeek,
    "groq": NamesItReasoning,
    "cerebras": NamesItReasoning,
}
