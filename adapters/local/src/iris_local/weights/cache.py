"""The user's folder of converted models. Each is converted once, and then needs no network."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from iris_domain.values import compact_json, digest_of
from iris_local.weights.profile import read_profile
from iris_local.weights.sources import folder_files, hub_files, model_folder

# Raise it whenever a conversion's output changes.
_FORMAT_VERSION = 1


def converted_model(name: str, base_dir: Path, raise_if_closed: Callable[[], None]) -> Path:
    folder = model_folder(name, base_dir)
    target = _cache_root() / _entry_name(name, folder)

    def convert_into(staging: Path) -> None:
        files = folder_files(name, folder) if folder else hub_files(name, raise_if_closed)
        profile = read_profile(files)
        _announce(f"Preparing local/{name}. This happens once, and is kept in {target.parent}.")
        # Imported only now, like the hub's client, because later runs need neither.
        from iris_local.weights.conversion import convert

        convert(profile, files.path("tokenizer.json"), files.weights(), staging, raise_if_closed)

    build_once(target, convert_into, raise_if_closed)
    return target


def build_once(target: Path, build: Callable[[Path], None], raise_if_closed: Callable[[], None]) -> None:
    """Have `build` fill a folder that then becomes `target`, whole or not at all, unless that exists."""
    if target.is_dir():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(target.with_name(f"{target.name}.lock"), raise_if_closed):
        if target.is_dir():
            return
        staging = target.with_name(f"{target.name}.partial")
        shutil.rmtree(staging, ignore_errors=True)  # Left by a process that was killed.
        staging.mkdir()
        try:
            build(staging)
            for file in staging.iterdir():
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
            staging.rename(target)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _locked(file: Path, raise_if_closed: Callable[[], None]) -> Iterator[None]:
    lock, announced = FileLock(file), False
    while not lock.is_locked:
        raise_if_closed()
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            if not announced:
                _announce("Waiting for another process that is preparing the same model.")
            announced = True
    try:
        yield
    finally:
        lock.release()


def _cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "iris" / "models"


def _entry_name(name: str, folder: Path | None) -> str:
    """A folder's entry changes with its files, so a model that is trained further is converted again."""
    identity: object = name
    if folder:
        stats = [(file.name, file.stat()) for file in sorted(folder.iterdir()) if file.is_file()]
        identity = [str(folder), [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]]
    label = re.sub(r"[^\w.-]+", "--", folder.name if folder else name)[:80]
    return f"{label}-{digest_of(compact_json([_FORMAT_VERSION, identity]).encode())[:12]}"


def _announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
