"""The connections that LiteLLM is given, and the kind of client that each vendor's handler wants them in."""

import os
from typing import Any

import httpx
import litellm
import openai
from litellm.constants import openai_compatible_providers
from litellm.llms.azure.common_utils import BaseAzureLLM
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
from litellm.llms.openai_like.json_loader import JSONProviderRegistry

from iris_domain.model.endpoint import ModelEndpoint
from iris_network.certificates import trusted_certificates
from iris_network.proxies import proxy_for
from iris_wire import failures
from iris_wire.limits import CONNECT_SECONDS, IDLE_SECONDS

TIMEOUT = httpx.Timeout(IDLE_SECONDS, connect=CONNECT_SECONDS)
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32)

# LiteLLM has no table of which vendors it reaches through OpenAI's SDK. It is those that it calls
# compatible, with these exceptions, which follow the branches of `litellm.completion`.
_ALSO_THROUGH_THE_SDK = ("openai", "bigmodel", "custom_openai", "text-completion-openai")
_NOT_THROUGH_THE_SDK = (
    "azure_ai",
    "cometapi",
    "deepseek",
    "edenai",
    "fireworks_ai",
    "groq",
    "hosted_vllm",
    "opencode_go",
    "ragflow",
    "together_ai",
    "xai",
)


def open_connections(endpoint: ModelEndpoint) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=_ProxyRouter(endpoint), timeout=TIMEOUT, trust_env=False)


def chat_client(vendor: str, http: Any, address: str | None, api_key: str | None) -> object:
    """What `litellm.acompletion` takes as its `client` for this vendor."""
    if vendor in ("azure", "azure_text"):
        version = os.environ.get("AZURE_API_VERSION") or litellm.AZURE_DEFAULT_API_VERSION
        azure: Any = BaseAzureLLM().get_azure_openai_client(api_key, address, version, _is_async=True)
        return azure.with_options(http_client=http, max_retries=0)
    compatible = vendor in openai_compatible_providers or JSONProviderRegistry.exists(vendor)
    if vendor in _ALSO_THROUGH_THE_SDK or (compatible and vendor not in _NOT_THROUGH_THE_SDK):
        return openai.AsyncOpenAI(api_key=api_key, base_url=address, http_client=http, max_retries=0)
    return AsyncHTTPHandler(client=http)


class _ProxyRouter(httpx.AsyncBaseTransport):
    """Chooses the proxy at a request, because only LiteLLM knows a vendor's default address."""

    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint
        self._pools: dict[str, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        if origin not in self._pools:
            try:
                self._pools[origin] = httpx.AsyncHTTPTransport(
                    proxy=proxy_for(origin, socks=True),
                    verify=trusted_certificates(httpx.create_ssl_context),
                    limits=_LIMITS,
                )
            except (ValueError, ImportError) as error:  # SOCKS needs a further library.
                raise failures.unsendable(self._endpoint, str(error)) from None
        return await self._pools[origin].handle_async_request(request)

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()
