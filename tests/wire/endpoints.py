import json

from iris_domain.model.endpoint import ModelEndpoint
from iris_wire.decoder import BodyDecoder
from iris_wire.protocols import protocol_for


def endpoint_for(style, **settings):
    defaults = {"provider": "gateway", "litellm_provider": "openai", "base_url": "https://models.example/v1"}
    return ModelEndpoint(api_style=style, **defaults | settings)


CHAT, RESPONSES = endpoint_for("chat_completions"), endpoint_for("responses")
MESSAGES = endpoint_for("responses", litellm_provider="anthropic")


def stream_of(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def decode(endpoint, *chunks, on_delta=None, max_tokens=None):
    decoder = BodyDecoder(protocol_for(endpoint).reader(endpoint, on_delta, max_tokens))
    for chunk in chunks:
        decoder.feed(chunk)
    return decoder.reply()


def body_of(endpoint, request):
    return protocol_for(endpoint).body(endpoint, request, False)
