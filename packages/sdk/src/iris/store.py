"""The stores that a host can inject, what a store's author needs, and copying between stores."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from iris._lazy import lazy_exports
from iris_domain.ports.store import Store as LifecycleStore
from iris_domain.ports.store import check_append, check_lease
from iris_domain.words import words_of

if TYPE_CHECKING:
    from iris.harness import AgentRunner
    from iris_inmemory import InMemoryStore
    from iris_postgres import PostgresMemoryStore, PostgresStore
    from iris_runtime.copying.reports import CopyReport
    from iris_sqlite import SQLiteMemoryStore, SQLiteStore
else:
    _find = lazy_exports(
        __name__,
        {
            "CopyReport": "iris_runtime.copying.reports",
            "InMemoryStore": "iris_inmemory",
            "PostgresMemoryStore": "iris_postgres",
            "PostgresStore": "iris_postgres",
            "SQLiteMemoryStore": "iris_sqlite",
            "SQLiteStore": "iris_sqlite",
        },
    )

    def __getattr__(name: str) -> object:
        if name in ("PostgresMemoryStore", "PostgresStore"):
            from iris._assembly.adapters import require_postgres

            require_postgres(f"{name} uses psycopg")
        return _find(name)


__all__ = [
    "CopyReport",
    "InMemoryStore",
    "LifecycleStore",
    "PostgresMemoryStore",
    "PostgresStore",
    "SQLiteMemoryStore",
    "SQLiteStore",
    "check_append",
    "check_lease",
    "copy_sessions",
    "words_of",
]


async def copy_sessions(
    source: "LifecycleStore | AgentRunner",
    target: "LifecycleStore | AgentRunner",
    *,
    session_ids: Iterable[str] | None = None,
) -> "CopyReport":
    """Copy conversations byte for byte, with their subagents'. It is safe to interrupt and to repeat.

    Without `session_ids` it copies them all, and memory too if both sides are runners that have it.
    """
    from iris_processes.holders import ProcessHolders
    from iris_runtime.copying.stores import copy_between

    return await copy_between(source, target, session_ids, ProcessHolders().is_gone)
