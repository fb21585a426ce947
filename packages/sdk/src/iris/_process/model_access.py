"""Which endpoint an agent's model is at, and which key goes there."""

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple
from urllib.parse import urlsplit

from iris._process.config import ProviderConfig
from iris._process.providers import builtin_names, builtin_provider, key_for, litellm_name, variable_name
from iris._process.settings import Settings
from iris._process.variables import Variable, environment_variables
from iris_domain.config.agent import AgentConfig
from iris_domain.config.model import Transport
from iris_domain.config.origins import OriginKind, ValueOrigin
from iris_domain.errors import IrisConfigError, nearest
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.vendors import Vendor, vendor_of
from iris_network.proxies import is_loopback

_CUSTOM = Vendor()
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")


class ModelAccess(NamedTuple):
    endpoint: ModelEndpoint
    transport: Transport
    origins: dict[str, ValueOrigin]
    """Of the process settings in use, by dotted key, and of the key under `api_key`."""
    obstacle: str | None
    """Why no request can be made. It doesn't stop a runner from being built or described."""


def resolve_model_access(
    config: AgentConfig,
    settings: Settings,
    api_key: str | None,
    ask_litellm: Callable[[], Set[str]],
    chosen: str,
) -> ModelAccess:
    model, keys = config.model, config.source.keys
    entry = key_for(model.provider, settings.config.providers) or model.provider
    registered = settings.config.providers.get(entry, ProviderConfig())
    given_url = model.base_url or registered.base_url or None
    name = model.provider.lower()
    if name in builtin_names() or (given_url is None and name in ask_litellm()):
        builtin = builtin_provider(name)
    elif given_url:
        builtin = _CUSTOM
    else:
        variable = f"IRIS_PROVIDERS__{variable_name(name)}__BASE_URL"
        message = (
            f"'{model.provider}' is not a built-in provider. For your own, set model.base_url or {variable}"
        )
        match = nearest(name, {*builtin_names(), *settings.config.providers} - {name})
        raise IrisConfigError(keys.problem("model.provider", message, match))

    is_set = "litellm_provider" in registered.model_fields_set
    litellm_provider = registered.litellm_provider if is_set or builtin is _CUSTOM else litellm_name(name)
    transport = Transport(chosen)
    if transport is Transport.AUTO:
        transport = Transport.DIRECT if vendor_of(litellm_provider).is_direct else Transport.LITELLM
    vendor_url = builtin.base_url
    if vendor_url and transport is Transport.DIRECT:
        is_compatibility_layer = builtin.format == "messages" and litellm_provider == "openai"
        vendor_url += "/v1" if is_compatibility_layer else builtin.openai_path
    base_url = given_url or vendor_url
    if base_url is None and transport is Transport.DIRECT:
        raise IrisConfigError(
            keys.problem("model.transport", f"direct needs a base_url for '{model.provider}'")
        )

    at_vendor = given_url is None or given_url.rstrip("/") == vendor_url
    key = next(_keys(model.provider, settings, api_key, builtin.key_variables if at_vendor else ()), None)
    endpoint = ModelEndpoint(
        provider=model.provider,
        litellm_provider=litellm_provider,
        api_style=model.api_style,
        base_url=base_url,
        api_key=key.value if key else None,
        headers=registered.headers,
        prompt_cache=model.prompt_cache,
    )
    used = [
        "litellm_provider",
        *([] if model.base_url else ["base_url"]),
        *(f"headers.{h}" for h in endpoint.headers),
    ]
    default = ValueOrigin(kind=OriginKind.DEFAULT)
    origins = {
        name: settings.origins.get(name, default) for name in (f"providers.{entry}.{field}" for field in used)
    }
    origins["api_key"] = key.origin if key else default
    return ModelAccess(endpoint, transport, origins, _obstacle(endpoint, builtin, key, at_vendor))


def _keys(
    provider: str, settings: Settings, explicit: str | None, vendor_variables: tuple[str, ...]
) -> Iterator[Variable]:
    """In the order in which they are tried."""
    process, python = settings.config, ValueOrigin(kind=OriginKind.PYTHON)
    entry = key_for(provider, process.provider_api_keys) or ""
    environment = environment_variables(named=vendor_variables.__contains__)
    candidates = [
        Variable(explicit or "", python),
        Variable(
            process.provider_api_keys.get(entry, ""),
            settings.origins.get(f"provider_api_keys.{entry}", python),
        ),
        Variable(process.api_key or "", settings.origins.get("api_key", python)),
        *(
            layer[name]
            for layer in (environment, settings.dotenv)
            for name in vendor_variables
            if name in layer
        ),
    ]
    return (Variable(key.value.strip(), key.origin) for key in candidates if key.value.strip())


def _obstacle(endpoint: ModelEndpoint, builtin: Vendor, key: Variable | None, at_vendor: bool) -> str | None:
    if key:
        if key.value.isascii() and key.value.isprintable():
            return None
        return f"The API key ({key.origin}) has a character that can't be sent in a header. Copy it again."
    url = urlsplit(endpoint.base_url or "")
    other_credential = url.password or any(name.lower() in _KEY_HEADERS for name in endpoint.headers)
    if not builtin.needs_key or other_credential or is_loopback(url.hostname or ""):
        return None
    own, vendor = f"IRIS_PROVIDER_API_KEYS__{variable_name(endpoint.provider)}", builtin.key_variables[:1]
    message = f"There is no API key for '{endpoint.provider}'. Set {own}"
    if vendor and at_vendor:
        return f"{message} or {vendor[0]}, in the environment or in a file named with --env-file."
    return f"{message}." + (f" {vendor[0]} is sent only to the vendor's own address." if vendor else "")
