"""The protocols that Iris speaks by itself."""

from collections.abc import Callable
from typing import NamedTuple

from iris_domain.config.model import ApiStyle
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.request import ModelRequest
from iris_domain.ports.model import DeltaSink
from iris_wire.chat.reply import ChatReader
from iris_wire.chat.request import chat_body
from iris_wire.headers import json_headers
from iris_wire.reader import ReplyReader
from iris_wire.responses.reply import ResponsesReader
from iris_wire.responses.request import responses_body


class WireProtocol(NamedTuple):
    path: str
    """Follows the base URL."""
    body: Callable[[ModelEndpoint, ModelRequest, bool], bytes]
    """The last argument asks for a stream."""
    reader: Callable[[ModelEndpoint, DeltaSink | None, int | None], ReplyReader]
    """The last argument is the request's `max_tokens`."""
    headers: Callable[[ModelEndpoint], dict[str, str]] = json_headers


PROTOCOLS = {
    ApiStyle.CHAT_COMPLETIONS: WireProtocol("/chat/completions", chat_body, ChatReader),
    ApiStyle.RESPONSES: WireProtocol("/responses", responses_body, ResponsesReader),
}


def protocol_for(endpoint: ModelEndpoint) -> WireProtocol:
    """A vendor that has only one is spoken to in that, whatever `api_style` says."""
    if (only := endpoint.vendor.format) != "messages":
        return PROTOCOLS[endpoint.api_style if only == "either" else ApiStyle(only)]
    from iris_wire.messages.reply import MessagesReader
    from iris_wire.messages.request import messages_body, messages_headers

    # People write this vendor's address with and without the parts of its path.
    rest = next(
        (rest for end, rest in (("/messages", ""), ("/v1", "/messages")) if endpoint.address.endswith(end)),
        None,
    )
    return WireProtocol(
        "/v1/messages" if rest is None else rest, messages_body, MessagesReader, messages_headers
    )
