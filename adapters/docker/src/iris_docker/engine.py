"""The requests that are made of a Docker engine. Each of them blocks."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from iris_docker.connection import cause_of, connect
from iris_docker.specification import OWNER_LABEL
from iris_domain.errors import IrisConfigError

logger = logging.getLogger(__name__)

_FAILURES = (DockerException, OSError, HTTPError)


class Engine:
    def __init__(self, endpoint: str | None) -> None:
        self._client = connect(endpoint)

    def describe(self) -> dict[str, Any]:
        with _trying_to("describe itself"):
            return dict(self._client.info())

    def image_id(self, image: str) -> str:
        with _trying_to(f"look up the image '{image}'"):
            try:
                return str(self._client.inspect_image(image)["Id"])  # type: ignore[no-untyped-call]
            except NotFound:
                raise IrisConfigError(
                    f"The Docker engine has no image '{image}', and Iris never pulls one. Build the default "
                    "with `iris sandbox build`, or set command.docker.image to one that the engine has."
                ) from None

    def build(self, dockerfile: bytes, tag: str, arguments: dict[str, str]) -> Iterator[str]:
        with _trying_to(f"build '{tag}'"):
            events = self._client.build(
                fileobj=BytesIO(dockerfile),
                tag=tag,
                buildargs=arguments,
                rm=True,
                forcerm=True,
                decode=True,
                use_config_proxy=False,
            )
            for event in events:
                if failure := event.get("errorDetail", {}).get("message") or event.get("error"):
                    raise IrisConfigError(f"Docker could not build '{tag}': {failure}")
                # A pull reports its progress many times a second.
                if not event.get("progressDetail"):
                    yield from filter(str.strip, event.get("stream", event.get("status", "")).splitlines())

    def create(self, name: str, specification: dict[str, Any]) -> None:
        with _trying_to("create the container"):
            try:
                created = self._client.create_container_from_config(specification, name)  # type: ignore[no-untyped-call]
            except APIError as error:
                if "source path does not exist" not in cause_of(error):
                    raise
                raise IrisConfigError(
                    f"The Docker engine can't see the workspace ({cause_of(error)}). "
                    "Use an engine on this machine, or share the folder with it at the same path."
                ) from None
        # Such as a limit that the kernel can't enforce.
        for warning in created.get("Warnings") or ():
            logger.warning("Docker: %s", warning)

    def attach(self, name: str) -> Any:
        with _trying_to("attach to the container"):
            return self._client.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})

    def start(self, name: str) -> None:
        with _trying_to("start the container"):
            try:
                self._client.start(name)
            except APIError as error:
                if re.search("port is already allocated|address already in use", cause_of(error)):
                    raise IrisConfigError(
                        f"A port of command.docker.ports is taken ({cause_of(error)}). "
                        "Stop what listens on it, such as another runner of this agent, or change it."
                    ) from None
                if "/bin/sh" not in cause_of(error):
                    raise
                raise IrisConfigError(
                    "The image has no /bin/sh that can run. Set command.docker.image to one with a POSIX "
                    "shell, or build the default with `iris sandbox build`."
                ) from None

    def execute(self, name: str, arguments: list[str]) -> Any:
        with _trying_to("start a process"):
            process = self._client.exec_create(name, arguments, stdin=True)
            return self._client.exec_start(process["Id"], socket=True)

    def remove(self, name: str) -> None:
        """Never fails: what stays is an orphan for a later start."""
        try:
            self._client.remove_container(name, v=True, force=True)
        except _FAILURES as error:
            # Gone already, or someone else is removing it.
            if getattr(error, "status_code", None) not in (404, 409):
                logger.warning("Docker could not remove the container %s: %s", name, cause_of(error))

    def remove_orphans(self, is_gone: Callable[[str], bool]) -> None:
        with _trying_to("list its containers"):
            containers = self._client.containers(all=True, filters={"label": OWNER_LABEL})
        for container in containers:
            if is_gone(container["Labels"][OWNER_LABEL]):
                self.remove(container["Id"])

    def close(self) -> None:
        self._client.close()


@contextmanager
def _trying_to(action: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        cause = str(error) if type(error) is DockerException else cause_of(error)
        raise IrisConfigError(f"Docker could not {action}: {cause}.") from None
