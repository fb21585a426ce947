"""Finding the engine as the Docker client would, and saying why it can't be reached."""

import os
import re
from typing import Any

from docker import APIClient
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env, parse_host

from iris_domain.errors import IrisConfigError
from iris_network.proxies import needs_bypass


class _Client(APIClient):
    def send(self, request: Any, **options: Any) -> Any:
        # Here and not after construction, which already asks the engine for its version.
        if needs_bypass(request.url):
            options["proxies"] = {}
        return super().send(request, **options)


def connect(endpoint: str | None) -> APIClient:
    address, tls = _locate(endpoint)
    shown = _without_credentials(address)
    # Nothing is chained, as the library's messages quote the whole address.
    try:
        parse_host(address)
    except (DockerException, ValueError):
        raise IrisConfigError(
            f"'{shown}' is not the address of a Docker engine. Write command.docker.endpoint or DOCKER_HOST "
            "as unix:///path, tcp://host:port or ssh://user@host, with no password or query."
        ) from None
    try:
        return _Client(address, version="auto", tls=tls or False)
    except Exception as error:
        if isinstance(error, DockerException) and "Install paramiko" in str(error):
            raise IrisConfigError(
                f"Reaching the Docker engine at {shown} needs paramiko. Run `pip install paramiko` where "
                "Iris is installed, or forward the engine's socket with `ssh -L` and name that."
            ) from None
        if isinstance(_root(error), PermissionError):
            raise IrisConfigError(
                f"This user may not use the Docker engine at {shown}. "
                "Add it to the group that owns the socket (usually `docker`), and log in again."
            ) from None
        raise IrisConfigError(
            f"No Docker engine answers at {shown} ({cause_of(error)}). "
            "Install and start Docker, or set command.docker.endpoint to where it runs."
        ) from None


def cause_of(error: BaseException) -> str:
    """In the engine's or the system's words, with no URL."""
    if isinstance(error, APIError):
        return str(error.explanation or f"status {error.status_code}").strip().rstrip(".")
    if isinstance(root := _root(error), ImportError):
        return str(error)
    return getattr(root, "strerror", None) or type(root).__name__


def _locate(endpoint: str | None) -> tuple[str, TLSConfig | None]:
    try:
        if address := endpoint or os.environ.get("DOCKER_HOST"):
            is_local = address.startswith(("unix:", "npipe:"))
            return address, None if is_local else kwargs_from_env().get("tls")
        context = ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
    except Exception as error:
        raise IrisConfigError(f"The Docker client's settings can't be used: {error}") from error
    if context is None or not context.Host:
        raise IrisConfigError(
            "The current Docker context does not exist. "
            "Choose one with `docker context use`, or set command.docker.endpoint."
        )
    return context.Host.removeprefix("http+"), context.TLSConfig


def _without_credentials(address: str) -> str:
    if address.startswith("unix:///"):
        return address
    return re.split("[?#]", re.sub(r"^(\w+://)?.*@", r"\1", address, flags=re.DOTALL))[0]


def _root(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error
