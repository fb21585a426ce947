"""Memory's search, in a new database and in one that the first release indexed."""

import unicodedata
from contextlib import aclosing
from datetime import UTC, datetime
from functools import partial
from importlib import import_module

import pytest

from iris import store as stores
from iris_domain import words
from iris_domain.memory import MemoryItem
from iris_sqlite import memory
from iris_sqlite.checkpoints import LogKeeper
from support.postgres import fresh_database

FINDS = {
    "cafe": "Meet at the Café",
    "résumé": "Send the resume",
    "lodz": "Born in Łódź",
    "gpu": "Buy a ＧＰＵ",
    "ｶﾞｲﾄﾞ": "ガイド",
    "еж": "ёж",
    "мои": "мои",
    "мой": "мой",
}


def item(text, **more):
    at = datetime.now(UTC)
    return MemoryItem(item_id=text, namespace="a", text=text, origin="person", change_id="c", at=at, **more)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def database(request, tmp_path):
    """How to open it, its schema's module, and its last version whose words kept their accents."""
    if request.param == "sqlite":
        yield partial(stores.SQLiteMemoryStore, tmp_path / "memory.db"), memory, 1
        return
    with fresh_database() as url:
        yield partial(stores.PostgresMemoryStore, url), import_module("iris_postgres.schema"), 2


@pytest.mark.parametrize("is_old", [False, True])
async def test_accents_and_width_make_no_difference(database, monkeypatch, is_old):
    open_store, schema, old_version = database
    with monkeypatch.context() as earlier:
        if is_old:
            earlier.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:old_version])
            # That version had no table for the log's reviews.
            earlier.setattr(LogKeeper, "begin_writing", lambda self, db: db.execute("BEGIN IMMEDIATE"))
            earlier.setattr(words, "plain_letters", partial(unicodedata.normalize, "NFKC"))
        async with aclosing(open_store()) as store:
            await store.write([*map(item, FINDS.values()), item("A forgotten café")])
            await store.write([item("A forgotten café", revision=2, forgotten=True)])
            assert bool(await store.search("cafe", ["a"], [], 9)) is not is_old
    async with aclosing(open_store()) as store:
        for query, text in FINDS.items():
            assert [found.text for found in await store.search(query, ["a"], [query], 9)] == [text]
        await store.write([item(FINDS["cafe"], revision=2, forgotten=True)])
        assert not await store.search("café", ["a"], [], 9)
