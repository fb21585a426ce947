"""Keeping other processes off a resource, even those that share no store with this one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iris_disk.claiming import claim_file
from iris_domain.errors import IrisConfigError, IrisConflictError


@contextmanager
def exclusively(path: Path, resource: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    claim_file(path)
    lock = FileLock(path, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise IrisConflictError(f"Someone else is maintaining {resource}.") from None
    except OSError as error:
        raise IrisConfigError.at(path, f"can't be locked: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
