"""Files that people give an agent."""

from pathlib import Path
from secrets import token_hex
from unicodedata import category

from iris_disk.claiming import claim
from iris_domain.errors import IrisInputError, IrisRunStateError, IrisStoreError
from iris_domain.state_files import UPLOADS_FOLDER, uploads_of

MAX_NAME_BYTES = 200


def save_upload(workspace: Path, name: str, data: bytes, owner: str | None) -> str:
    # A screenshot's name has a narrow space, which Python doesn't count as printable.
    name = "".join(" " if category(character) == "Zs" else character for character in name)
    if not name.isprintable() or {*name} & {*"/\\:"} or not name.strip(". "):
        raise IrisInputError("name must be a file's name, with no folder, colon or control character.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise IrisInputError(f"name may have up to {MAX_NAME_BYTES} bytes.")
    relative = (uploads_of(owner) if owner else Path(UPLOADS_FOLDER)) / token_hex(6) / name
    path = workspace / relative
    # A command may have put a link there. Behind one, an owner's file would be anyone's.
    if not path.resolve().is_relative_to(path if owner else workspace):
        raise IrisRunStateError("The workspace's uploads folder leads out of the workspace.")
    try:
        if owner:
            claim(path.parents[3], [UPLOADS_FOLDER])
        path.parents[2].mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(parents=True)
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise IrisStoreError(f"The upload can't be saved: {error.strerror}.") from None
    return relative.as_posix()
