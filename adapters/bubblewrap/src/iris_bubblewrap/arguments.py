"""The sandbox that is asked for, in the terms of `bwrap`'s command line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from iris_bubblewrap.host_files import HostFiles
from iris_disk.mounts import Access, Mount
from iris_domain.config.access import BubblewrapNetwork

HOME = "/home/iris"


def isolation(network: BubblewrapNetwork, usage: str) -> list[str]:
    """`usage` is what this version of `bwrap` says of its options."""
    return [
        # `--unshare-all` alone would go on without a user namespace.
        *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
        *(["--disable-userns"] if "--disable-userns" in usage else []),
        *(["--share-net"] if network is BubblewrapNetwork.HOST else []),
        *("--new-session", "--die-with-parent", "--as-pid-1", "--chdir", "/"),
    ]


def file_system(
    host: HostFiles, covered: Iterable[Path], mounts: Iterable[Mount], empty_file: str
) -> Iterator[str]:
    """Hidden files get `empty_file`, not /dev/null, whose mode root could change through the mount."""
    steps = [
        *((Path(folder), ["--tmpfs"]) for folder in ("/tmp", HOME)),
        *((path, ["--ro-bind", str(path)]) for path in host.shown),
        *((path, ["--symlink", str(target)]) for path, target in host.links.items()),
        (Path("/proc"), ["--proc"]),
        (Path("/dev"), ["--dev"]),
    ]
    # Root needs no capability to change the kernel's settings in /proc/sys.
    sealed = ["/", "/proc"]
    private = [(path, Access.HIDDEN, path.is_dir()) for path in covered]
    for path, access, is_folder in (*private, *((one.path, one.access, one.is_folder) for one in mounts)):
        if access is not Access.HIDDEN:
            steps.append((path, ["--bind" if access is Access.WRITABLE else "--ro-bind", str(path)]))
        elif is_folder:
            steps.append((path, ["--tmpfs"]))
            sealed.append(str(path))
        else:
            steps.append((path, ["--ro-bind", empty_file]))
    for path, words in sorted(steps, key=lambda step: step[0]):
        yield from (*words, str(path))
    # Last, since the places of the mounts within them had to be made first.
    for folder in sealed:
        yield from ("--remount-ro", folder)
