"""What a sandbox is shown of this machine. Only what is listed gets in."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from iris_disk.private_files import real_path
from iris_domain.errors import IrisConfigError
from iris_domain.state_files import STATE_FOLDER

_SYSTEM = "usr bin sbin lib lib32 lib64 libx32 nix/store gnu/store run/current-system/sw"
# Not all of /etc, where root could read every password and key.
_SETTINGS = """
    alternatives ld.so.* ld-musl-* passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf protocols
    services localtime timezone locale.alias os-release debian_version mime.types magic terminfo fonts
    ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates pki/ca-trust pki/tls/certs pki/tls/cert.pem
    pki/tls/openssl.cnf crypto-policies java* python3* perl maven/m2.conf R texmf
"""
# Not the whole prefix, which may be the home folder.
_OF_A_PYTHON = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
_MOST_LINKS = 40


class HostFiles:
    """Each thing is mounted only at its real path, so what hides a part of it there hides that everywhere."""

    def __init__(self, workspace: Path, more: Iterable[Path], hidden: Iterable[Path]) -> None:
        self._workspace, self._hidden = workspace, list(hidden)
        for path in (more := list(more)):
            if not (path.exists() or path.is_relative_to(workspace)):
                raise IrisConfigError(f"command.bubblewrap.read_only names {path}, which doesn't exist.")
        # A command could make a path in the workspace lead anywhere.
        wanted = [path for path in (*_tools(), *more) if path.exists() and not self._passes_workspace(path)]
        real = set(map(real_path, wanted))
        self.shown = sorted(real)
        named = {*wanted, *_links_from(Path(sys.executable))}
        places = {*real, *named, workspace}
        self.links = {
            path: real_path(path) for path in sorted(named - real) if places.isdisjoint(path.parents)
        }

    def covered(self) -> dict[Path, int]:
        """The private paths within what is shown, each with its inode, which tells of a replacement."""
        private = {real_path(path.parent if path.name.endswith("-wal") else path) for path in self._hidden}
        with suppress(OSError, RuntimeError):
            home = real_path(Path.home())
            private.add(real_path(home / STATE_FOLDER))
            # It is under /usr on some systems. A service's may be /bin, which it doesn't own.
            private |= {home} if home.stat().st_uid == os.getuid() and home not in self.shown else set()
        found = {}
        for path in private:
            if any(map(path.is_relative_to, self.shown)) and not path.is_relative_to(self._workspace):
                with suppress(OSError):
                    found[path] = path.stat().st_ino
        return found

    def _passes_workspace(self, path: Path) -> bool:
        return any(real_path(step).is_relative_to(self._workspace) for step in (path, *path.parents))


def _tools() -> Iterator[Path]:
    yield from (Path("/", name) for name in _SYSTEM.split())
    for pattern in _SETTINGS.split():
        yield from Path("/etc").glob(pattern)
    # Services keep their data under /opt too, so only what is on the PATH counts as a tool.
    for folder in map(Path, os.get_exec_path()):
        if folder.parts[:2] == ("/", "opt") and len(folder.parts) > 2 and ".." not in folder.parts:
            yield Path(*folder.parts[:3])
    for prefix in (sys.prefix, sys.base_prefix):
        yield from (Path(prefix, name) for name in _OF_A_PYTHON)


def _links_from(path: Path) -> Iterator[Path]:
    """A virtual environment's interpreter may reach the real one by way of any folder."""
    for _ in range(_MOST_LINKS):
        if not path.is_symlink():
            return
        yield path
        path = Path(os.path.normpath(path.parent / path.readlink()))
