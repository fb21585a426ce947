"""Every credential that Iris knows of, so that none is stored, shown or sent to a model."""

import os
import re
from collections.abc import Iterator, Mapping, Set
from urllib.parse import unquote, unquote_plus, urlsplit

from iris._process.credential_signs import is_credential_variable, is_secret_setting, is_token
from iris._process.providers import vendor_key_variables
from iris._process.settings import Settings
from iris._process.variables import environment_variables
from iris_domain.cleaning import MASK, MIN_SECRET_CHARS
from iris_domain.config.agent import AgentConfig
from iris_domain.config.origins import leaves

# Masking these values would spoil ordinary text, and they are no secret.
_PUBLIC_HEADERS = {
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "http-referer",
    "openai-beta",
    "referer",
    "user-agent",
    "x-title",
}
_PUBLIC_PARAMETERS = {"api-version", "api_version", "sslmode", "application_name"}
_OPAQUE_KEY = re.compile(
    r"command\.(?:docker|bubblewrap)\.environment\."
    r"|hooks\.\d+\.handler\.options\.|middleware\.tools\.\d+\.options\."
    r"|(?:\w+\.|model\.fallbacks\.\d+\.)?options\."
)
_CREDENTIAL_NAME = re.compile(
    "key(?!word)|token(?!i[sz])|secret|passw|passphrase|pwd|auth(?!ors?(?![a-z]))|credential"
    "|(?<![a-z])(?:pass|pin|cookie)(?![a-z])",
    re.IGNORECASE,
)
# Stricter, since vendors have fields such as `prompt_cache_key` and `stop_token`.
_BODY_CREDENTIAL = re.compile(
    r"model\.(?:fallbacks\.\d+\.)?provider_options\.extra_body\.(?:.*\.)?"
    r"(?:key|token|authorization|[^.]*(?:api[_-]?key|access_token|secret|password|connection_string))",
    re.IGNORECASE,
)
_CONNINFO_PASSWORD = re.compile(r"password\s*=\s*(?:'((?:\\.|[^\\'])*)|((?:\\.|[^\s\\])*))")


def is_opaque(key: str) -> bool:
    """Whether Iris only passes this key's value on, and so can't tell if it is a credential.

    A description hides all such values. Conversations mask only those whose name says that they are one.
    """
    return bool(_OPAQUE_KEY.match(key))


def is_credential_key(key: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(key))


def url_without_credentials(text: str) -> str:
    def hide(pair: re.Match[str]) -> str:
        return pair[0] if pair[1].lower() in _PUBLIC_PARAMETERS else f"{pair[1]}={MASK}"

    text = re.sub(r"(?<=://)([^/?#:@]*:)?[^/?#]*@", rf"\1{MASK}@", text, count=1)
    return re.sub(r"(?<=[?&])([^=&]*)=[^&]+", hide, text)


def known_secrets(config: AgentConfig, settings: Settings, api_key: str | None) -> set[str]:
    process, vendor_variables = settings.config, vendor_key_variables()
    found = [api_key, process.api_key, process.server_token, *process.provider_api_keys.values()]
    for variables in (environment_variables(named=vendor_variables.__contains__), settings.dotenv):
        found += [variable.value for name, variable in variables.items() if name in vendor_variables]
    for provider in process.providers.values():
        found += [*_in_headers(provider.headers), *_in_url(provider.base_url)]
    found += _in_headers(process.observability.headers)
    found += _in_url(process.observability.traces_endpoint)
    found += _in_database_url(process.database_url or "")
    found += [os.environ.get("PGPASSWORD")] if process.database_url else []
    # As loaded too: the YAML's text keeps a value that Python has since replaced.
    found += [*configured_secrets(config.source.loaded), *configured_secrets(config.model_dump(mode="json"))]
    found += [
        *config.source.secrets,
        *(one for layer in config.source.layers for one in configured_secrets(layer.loaded)),
    ]
    for name, value in passed_variables(config, settings).items():
        if is_credential_variable(name, value) or is_secret_setting(name, value):
            found += [value, *_in_url(value)]
    if config.runs_commands:
        # A command may find one in a file. Masking a password such as `postgres` would spoil ordinary text.
        found += [v for name, v in os.environ.items() if is_token(v) and is_credential_variable(name, v)]
    return {secret.strip() for secret in found if secret}


def configured_secrets(values: Mapping[str, object]) -> Iterator[str]:
    for key, value in leaves(values):
        if isinstance(value, str) and (is_opaque(key) or key.endswith(("base_url", "endpoint"))):
            yield from [_without_scheme(value)] if is_credential_key(key) else _in_url(value)
            yield from _in_database_url(value)
        elif isinstance(value, str) and _BODY_CREDENTIAL.fullmatch(key):
            yield _without_scheme(value)


def passed_variables(config: AgentConfig, settings: Settings) -> dict[str, str]:
    """Those of `command.pass_env` that are set."""
    return {
        name: os.environ[name] if name in os.environ else settings.dotenv[name.upper()].value
        for name in config.command.pass_env
        if name in os.environ or name.upper() in settings.dotenv
    }


def variables_without(secrets: Set[str]) -> dict[str, str]:
    """This process's environment, less Iris's own variables and all that hold a credential."""
    long = [secret for secret in secrets if len(secret) >= MIN_SECRET_CHARS]
    return {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("IRIS_")
        and name.upper() not in vendor_key_variables()
        and not is_credential_variable(name, value)
        and not (value in secrets and is_credential_key(name))
        and not any(secret in value for secret in long)
    }


def _in_headers(headers: Mapping[str, str]) -> Iterator[str]:
    for name, value in headers.items():
        if name.lower().replace("_", "-") not in _PUBLIC_HEADERS:
            yield _without_scheme(value)


def _without_scheme(value: str) -> str:
    scheme, _, token = value.partition(" ")
    return token if scheme.lower() in ("bearer", "basic", "token") else value


def _in_database_url(text: str) -> Iterator[str]:
    """Only the passwords, in libpq's two forms. A user's or a host's name is often an ordinary word."""
    if not (url := re.match(r"\s*[\w+]+://(.*)", text, re.DOTALL)):
        for quoted, bare in _CONNINFO_PASSWORD.findall(text):
            yield from (quoted or bare, re.sub(r"\\(.)", r"\1", quoted or bare))
        return
    # To the first @ and to the last, since one that wasn't escaped leaves it unclear which was meant.
    users = (url[1].partition("@")[0], url[1].rpartition("@")[0]) if "@" in url[1] else ()
    passwords = [user.partition(":")[2] for user in users] + re.findall(r"[?&]\w*password=([^&]*)", url[1])
    for password in passwords:
        yield from (password, unquote(password))


def _in_url(text: str | None) -> Iterator[str]:
    try:
        url = urlsplit(text or "")
    except ValueError:
        yield text or ""
        return
    # A user name with no password is a token.
    credential = url.password or url.username or ""
    yield from (credential, unquote(credential))
    for name, _, value in (pair.partition("=") for pair in url.query.split("&")):
        if name.lower() not in _PUBLIC_PARAMETERS:
            yield from (value, unquote_plus(value))
