"""Stores that let a test watch or disturb their commits."""

from iris.store import SQLiteStore


class WrappedStore:
    """Passes everything to `inner`, but appends through `around(append, commit)`."""

    def __init__(self, inner, around=None):
        self.inner, self.around, self.appends = inner, around, []

    def __getattr__(self, name):
        return getattr(self.inner, name)

    async def append(self, append):
        async def commit():
            await self.inner.append(append)
            self.appends.append(append)

        await (self.around(append, commit) if self.around else commit())


def kinds(append):
    return [record.kind for record in append.records]


class SQLiteStoreWithAccess(SQLiteStore):
    """For settings that belong to the store's own connection."""

    async def on_connection(self, work, *, writes=False):
        return await self._run(work, writes=writes)
