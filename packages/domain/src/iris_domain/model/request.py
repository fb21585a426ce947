"""The request that is handed to a model's adapter."""

import hashlib
from collections.abc import Iterable

from pydantic import Field, JsonValue

from iris_domain.config.model import ReasoningEffort, ResponseFormat, ToolChoice
from iris_domain.messages import Message
from iris_domain.tools import ToolSpec
from iris_domain.values import Frozen, canonical_bytes, derive_all, digest_of, json_bytes


class RequestHead(Frozen):
    """Everything in a request but its messages. It rarely changes, so it is stored once, as a blob."""

    provider: str
    model: str
    system: str = ""
    tools: tuple[ToolSpec, ...] = ()
    tool_choice: ToolChoice | None = None
    response_format: ResponseFormat | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    reasoning_effort: ReasoningEffort | None = None
    alternates: bool | None = None
    """The provider takes a user's message only after a reply."""
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    """For the adapter and the record. The built-in adapters don't send it."""

    def with_messages(self, messages: Iterable[Message], passing: int = 0) -> "ModelRequest":
        return self.derived(_without_messages).model_copy(
            update={"messages": tuple(messages), "passing_messages": passing}
        )


class ModelRequest(RequestHead):
    messages: tuple[Message, ...]
    passing_messages: int = 0
    """So many at the end will be in no later request, and so are not worth caching."""

    @property
    def digest(self) -> str:
        """Identifies the whole request. The journal records it for each step."""
        head = digest_of(canonical_bytes(self, exclude={"messages", "passing_messages"}))
        return request_digest(head, derive_all(self.messages, message_digest))


def _without_messages(head: RequestHead) -> ModelRequest:
    return ModelRequest(**{name: getattr(head, name) for name in RequestHead.model_fields}, messages=())


def message_digest(message: Frozen) -> bytes:
    # A message holds no fraction, so this is its canonical form.
    return hashlib.sha256(json_bytes(message)).digest()


def request_digest(head_digest: str, message_digests: Iterable[bytes]) -> str:
    """A hash of hashes, so that a step hashes no old message again."""
    return digest_of(head_digest.encode() + b"".join(message_digests))
