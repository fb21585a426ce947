"""Finding out whether a store can be written, without risking a run on it."""

from contextlib import suppress
from secrets import token_bytes

from iris_domain.errors import IrisConflictError, IrisStoreError
from iris_domain.ports.store import Append, Record, Store
from iris_runtime.ids import new_event_id
from iris_runtime.journal.writer import LOCKS_PREFIX

_JOURNAL = f"{LOCKS_PREFIX}write-check"
# A small write can still fit in what a full disk's files have already set aside.
_BYTES = 1024 * 1024


async def check_writable(store: Store) -> None:
    record = Record(id=new_event_id(), kind="write.checked", version=1, data=token_bytes(_BYTES))
    # Then another process has just written it.
    with suppress(IrisConflictError):
        version = await store.get_version(_JOURNAL)
        await store.append(Append(session_id=_JOURNAL, expected_version=version, records=(record,)))
    # The next check removes what is left.
    with suppress(IrisStoreError):
        await store.delete_session(_JOURNAL)
