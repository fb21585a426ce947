"""The container that is asked for, in the terms of the engine's API."""

import os
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from iris_disk.mounts import Access, Mount
from iris_domain.config.access import DockerConfig
from iris_domain.errors import IrisConfigError

WORKSPACE = PurePosixPath("/workspace")
OWNER_LABEL = "iris.owner"
_HOME = "/home/iris"


def specify(
    config: DockerConfig, engine: dict[str, Any], mounts: Iterable[Mount], owner: str, entrypoint: list[str]
) -> dict[str, Any]:
    """`engine` is the engine's description of itself."""
    if engine["OSType"] != "linux":
        raise IrisConfigError("The Docker engine runs Windows containers. Switch it to Linux containers.")
    uid, gid = _user(engine)
    memory = config.memory_mb << 20
    # These folders count as memory, so filling both must still leave some for processes.
    scratch = f"exec,nosuid,nodev,size={memory * 2 // 5}"
    variables = {"HOME": _HOME, "USER": "iris", **config.environment}
    ports = {f"{port}/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(port)}] for port in config.ports}
    return {
        "Image": config.image,
        "Entrypoint": entrypoint,
        "Healthcheck": {"Test": ["NONE"]},
        "User": f"{uid}:{gid}",
        "WorkingDir": "/",
        "Env": [f"{name}={value}" for name, value in variables.items()],
        "ExposedPorts": {port: {} for port in ports},
        "Labels": {OWNER_LABEL: owner},
        # Its input ends when the host dies, and that stops it.
        "OpenStdin": True,
        "StdinOnce": True,
        "HostConfig": {
            "Init": False,
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "NetworkMode": config.network.value,
            "PortBindings": ports,
            "NanoCpus": round(_cpus(config, engine["NCPU"]) * 1e9),
            "Memory": memory,
            "MemorySwap": memory,
            "PidsLimit": config.pids_limit,
            "LogConfig": {"Type": "none"},
            "Tmpfs": {"/tmp": f"{scratch},mode=1777", _HOME: f"{scratch},mode=700,uid={uid},gid={gid}"},
            # Unlike `Binds`, these never make a missing source, and take any character in a path.
            "Mounts": [_mount(mount) for mount in mounts],
        },
    }


def _user(engine: dict[str, Any]) -> tuple[int, int]:
    # Under a rootless engine, the container's root is the host's user.
    if "name=rootless" in (engine.get("SecurityOptions") or ()):
        return 0, 0
    return (os.getuid(), os.getgid()) if os.name == "posix" else (1000, 1000)


def _cpus(config: DockerConfig, available: int) -> float:
    """The default has to work on any machine."""
    if config.cpus > available and config.cpus != DockerConfig().cpus:
        raise IrisConfigError(
            f"command.docker.cpus is {config.cpus:g}, but the Docker engine has {available}. Lower it."
        )
    return min(config.cpus, available)


def _mount(mount: Mount) -> dict[str, Any]:
    place = {"Target": str(WORKSPACE / mount.place), "ReadOnly": mount.access is not Access.WRITABLE}
    if mount.access is not Access.HIDDEN:
        return {**place, "Type": "bind", "Source": str(mount.path)}
    if mount.is_folder:
        return {**place, "Type": "tmpfs"}
    return {**place, "Type": "bind", "Source": "/dev/null"}
