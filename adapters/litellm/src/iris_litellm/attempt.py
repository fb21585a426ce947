"""One request through LiteLLM."""

import asyncio

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
from litellm.utils import ProviderConfigManager

from iris_domain.config.model import ApiStyle
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import ModelReply
from iris_domain.model.request import ModelRequest
from iris_domain.ports.model import DeltaSink
from iris_litellm.connections import TIMEOUT, chat_client
from iris_litellm.exchange import NO_KEY, Answered, Exchange
from iris_litellm.library import load_openai_tokenizer
from iris_litellm.translated import LiteLLMError, litellm_call, model_error, read_result
from iris_network.proxies import needs_bypass
from iris_wire.body import merge_fields, output_limit
from iris_wire.decoder import BodyDecoder
from iris_wire.fields import JsonObject, parse_object
from iris_wire.protocols import PROTOCOLS
from iris_wire.stalling import unless_stalled

# LiteLLM takes an HTTP client for these, and for any Responses endpoint. Other vendors' handlers differ.
_ANSWER_AS_OPENAI = ("openai", "deepseek", "openrouter", "groq", "mistral", "cerebras")
_ANSWER_IN_OWN_FORMAT = ("anthropic", "gemini", "ollama_chat")
_HOST_NO_OPENAI_MODELS = ("anthropic", "gemini")
# Anthropic's own SDK streams whatever may be longer.
_UNSTREAMED_TOKENS = 21_333


class Attempt:
    def __init__(self, endpoint: ModelEndpoint, request: ModelRequest, on_delta: DeltaSink | None) -> None:
        self._vendor = endpoint.litellm_provider
        self._request = request
        is_long = (
            endpoint.vendor.needs_output_limit and (output_limit(endpoint, request) or 0) > _UNSTREAMED_TOKENS
        )
        self._streamed = on_delta is not None or is_long
        # Where a vendor has no /responses, LiteLLM serves it by way of Chat Completions. So does this.
        self._responses = endpoint.api_style is ApiStyle.RESPONSES and self._vendor_has_responses()
        style = ApiStyle.RESPONSES if self._responses else ApiStyle.CHAT_COMPLETIONS
        self._protocol = PROTOCOLS[style]
        self._reader = self._protocol.reader(endpoint, on_delta, request.max_tokens)
        self._endpoint = endpoint
        # For error messages: a 404 brings advice about /responses only if that was asked for.
        self._as_spoken = endpoint.model_copy(update={"api_style": style})
        self._api_key = endpoint.api_key or (NO_KEY if endpoint.base_url else None)

    async def run(self, pool: httpx.AsyncClient) -> ModelReply:
        return await unless_stalled(self._reader, self._run(pool))

    async def _run(self, pool: httpx.AsyncClient) -> ModelReply:
        try:
            if self._responses or self._vendor in _ANSWER_AS_OPENAI:
                return await self._ask_over(pool, BodyDecoder(self._reader))
            if self._vendor not in _HOST_NO_OPENAI_MODELS:
                await asyncio.to_thread(load_openai_tokenizer)
            if self._vendor in _ANSWER_IN_OWN_FORMAT:
                return await self._ask_over(pool, None)
            return await self._ask(
                api_base=self._endpoint.base_url,
                extra_headers=dict(self._endpoint.headers) or None,
                extra_body=dict(self._request.extra_body) or None,
                **self._proxy_bypass(pool),
            )
        except LiteLLMError as error:
            raise model_error(self._as_spoken, error.__cause__ or error) from None

    def _vendor_has_responses(self) -> bool:
        find = ProviderConfigManager.get_provider_responses_api_config
        return find(provider=self._vendor, model=self._request.model) is not None

    def _proxy_bypass(self, pool: httpx.AsyncClient) -> dict[str, object]:
        """LiteLLM connects to the other vendors by itself, unless it would wrongly use a proxy."""
        with litellm_call():
            _, vendor, key, address = litellm.get_llm_provider(
                f"{self._vendor}/{self._request.model}",
                api_base=self._endpoint.base_url,
                api_key=self._api_key,
            )
            if not (address and needs_bypass(address)):
                return {}
            return {"client": chat_client(vendor, pool, address, self._api_key or key or NO_KEY)}

    async def _ask_over(self, pool: httpx.AsyncClient, decoder: BodyDecoder | None) -> ModelReply:
        # LiteLLM would only pretend to stream from a model that is not in its tables.
        really_streamed = {"stream": True} if decoder and self._streamed else {}
        extra = merge_fields(_window_fields(self._endpoint), self._request.extra_body | really_streamed)
        exchange = Exchange(self._as_spoken, pool, extra, self._reader, decoder)
        address = self._endpoint.base_url and self._endpoint.address
        async with httpx.AsyncClient(transport=exchange, trust_env=False) as http:
            try:
                return exchange.judged(await self._ask(api_base=address, client=self._wrapped(http, address)))
            except Answered as answered:
                return answered.reply
            except LiteLLMError:
                if exchange.failure:
                    raise exchange.failure from None
                raise

    def _wrapped(self, http: httpx.AsyncClient, address: str | None) -> object:
        if self._responses:
            return AsyncHTTPHandler(client=http)
        with litellm_call():
            return chat_client(self._vendor, http, address, self._api_key)

    async def _ask(self, **route: object) -> ModelReply:
        arguments = self._arguments() | route
        with litellm_call():
            result = await (litellm.aresponses if self._responses else litellm.acompletion)(**arguments)
        return await read_result(result, self._reader)

    def _arguments(self) -> JsonObject:
        # LiteLLM would take fields of `extra_body` for settings of its own.
        plain = self._request.model_copy(update={"extra_body": {}})
        # Parsed afresh each time, because LiteLLM edits what it is given.
        arguments = parse_object(self._protocol.body(self._endpoint, plain, self._streamed)) or {}
        arguments["model"] = f"{self._vendor}/{self._request.model}"
        if not self._responses:
            arguments["_skip_responses_api_bridge"] = True
        if self._vendor == "ollama_chat":
            _adapt_to_ollama(arguments)
        return arguments | {"api_key": self._api_key, "timeout": TIMEOUT, "num_retries": 0, "max_retries": 0}


def _window_fields(endpoint: ModelEndpoint) -> JsonObject:
    """Untold, Ollama takes a small window, and drops the oldest messages without a word."""
    if endpoint.vendor.window is None:
        return {}
    return {
        "options": {"num_ctx": endpoint.context_window or endpoint.vendor.window},
        "truncate": False,
        "shift": False,
    }


def _adapt_to_ollama(arguments: JsonObject) -> None:
    # Ollama has no tool choice, so `none` can only be kept by offering nothing.
    if arguments.pop("tool_choice", None) == "none":
        del arguments["tools"]
    # For a model that it has no price for, LiteLLM blocks to ask Ollama, and at the default address.
    free = {
        "litellm_provider": "ollama_chat",
        "mode": "chat",
        "input_cost_per_token": 0,
        "output_cost_per_token": 0,
    }
    litellm.model_cost.setdefault(arguments["model"], free)
