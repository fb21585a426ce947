"""The built-in places where commands run, for a host to wrap, and the sandbox's image."""

from collections.abc import Callable

from iris._assembly.adapters import build_sandbox_image
from iris_bubblewrap import BubblewrapCommandEnv
from iris_docker import DockerCommandEnv
from iris_domain.config.access import DEFAULT_IMAGE
from iris_domain.ports.commands import Command, CommandEnv, CommandEnvInfo
from iris_native import NativeCommandEnv

__all__ = [
    "BubblewrapCommandEnv",
    "Command",
    "CommandEnv",
    "CommandEnvInfo",
    "DockerCommandEnv",
    "NativeCommandEnv",
    "build_image",
]


def build_image(
    *,
    tag: str = DEFAULT_IMAGE,
    base_image: str | None = None,
    endpoint: str | None = None,
    on_output: Callable[[str], None] | None = None,
) -> str:
    """Build the packaged Dockerfile, and return the image's id. The engine may pull the base image."""
    return build_sandbox_image(tag, base_image, endpoint, on_output or (lambda _: None))
