"""Finding and reading the files that a person names in a message, within the bounds of the file tools."""

import heapq
import time
from contextlib import suppress

from iris_domain.encodings import encoding_of
from iris_domain.errors import IrisInputError, IrisNotFoundError, IrisToolError
from iris_files.walking import walk, with_slash
from iris_files.workspace import Workspace

MAX_BYTES = 200_000
_SEARCH_SECONDS = 1.0


def find_files(workspace: Workspace, text: str, limit: int) -> list[str]:
    """Those whose name or path begins with it come first, and then the shortest."""
    workspace, wanted, paths = workspace.for_call(""), text.casefold(), list[str]()
    top, deadline = len(with_slash(workspace.root)), time.monotonic() + _SEARCH_SECONDS
    with suppress(TimeoutError):
        for listing in walk(workspace, workspace.root, lambda path: wanted in path.casefold(), deadline):
            paths += (entry.path[top:] for entry in listing.files)

    def rank(path: str) -> tuple[bool, int, int, str]:
        begins = any(one.casefold().startswith(wanted) for one in (path, path.rpartition("/")[2]))
        return not begins, path.count("/"), len(path), path

    best = heapq.nsmallest(limit, paths, key=rank)
    return [path for path in best if not workspace.hides(workspace.root / path)]


def read_file(workspace: Workspace, given: str) -> str:
    workspace = workspace.for_call("")
    try:
        if not (path := workspace.resolve(given)).is_file():
            raise IrisNotFoundError(f"There is no file '{given}' in the workspace.")
        if reason := workspace.secret_reason(given):
            raise IrisInputError(f"{reason}.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except IrisToolError as error:
        raise IrisInputError(str(error)) from None
    except OSError as error:
        raise IrisInputError(f"'{given}' can't be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise IrisInputError(f"'{given}' is over {MAX_BYTES:,} bytes.")
    if (encoding := encoding_of(data)) is None:
        raise IrisInputError(f"'{given}' is not text.")
    return workspace.cleaner.text(encoding.decode(data))
