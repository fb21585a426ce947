"""The messages of a conversation."""

from typing import Annotated, Literal

from pydantic import Field

from iris_domain.values import Frozen


class TextBlock(Frozen):
    type: Literal["text"] = "text"
    text: str


class ImageBlock(Frozen):
    """As input it needs only `data`, the bytes of an image file. Iris fills in the rest."""

    type: Literal["image"] = "image"
    media_type: str = ""
    width: int = 0
    height: int = 0
    digest: str = ""
    """Of the bytes, which are stored once, as a blob."""
    data: bytes = Field(default=b"", exclude=True, repr=False)
    """Filled in for a model's adapter. Empty in a message that was read from the store."""


Content = tuple[TextBlock | ImageBlock, ...]


def text_content(text: str) -> Content:
    return (TextBlock(text=text),) if text else ()


class Artifact(Frozen):
    """A file that the store keeps. `AgentRunner.read_artifact` gives its bytes."""

    name: str
    digest: str
    size: int


class ToolCall(Frozen):
    """A model's request to run a tool."""

    call_id: str
    """Iris's own id, unique everywhere. Results and approvals are keyed by it."""
    wire_id: str
    """The id in requests: the provider's, unless that was empty or had been used before."""
    name: str
    arguments: str
    """JSON text as the model wrote it. It may be invalid."""
    truncated: bool = False
    """The output limit fell in this call, so it is never run."""


class ProviderState(Frozen):
    """What a provider wants back with its own reply: reasoning, signatures, encrypted items."""

    origin: str
    """Names the provider. The data is sent to no other."""
    data: str
    """ASCII text that only the adapter understands."""
    bound_to: int | None = None
    """A checksum of all that came before it, if the provider refuses it after any change to that."""


class _Message(Frozen):
    content: Content = ()

    @property
    def text(self) -> str:
        return "\n".join([block.text for block in self.content if isinstance(block, TextBlock)])

    @property
    def images(self) -> list[ImageBlock]:
        return [block for block in self.content if isinstance(block, ImageBlock)]


class UserMessage(_Message):
    role: Literal["user"] = "user"


class AssistantMessage(_Message):
    role: Literal["assistant"] = "assistant"
    tool_calls: tuple[ToolCall, ...] = ()
    provider_state: ProviderState | None = None


class ToolMessage(_Message):
    """The one result of a call."""

    role: Literal["tool"] = "tool"
    call_id: str
    wire_id: str
    tool_name: str
    is_error: bool = False
    whole_result: Artifact | None = None
    """All of a result that was too long for the model, which got its beginning."""


Message = Annotated[UserMessage | AssistantMessage | ToolMessage, Field(discriminator="role")]


def blobs_of(message: Message) -> list[str]:
    whole = message.whole_result if isinstance(message, ToolMessage) else None
    return [stored.digest for stored in (*message.images, whole) if stored]
