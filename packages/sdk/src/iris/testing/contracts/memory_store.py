"""What every `MemoryStore` does."""

from datetime import UTC, datetime
from typing import Any

import pytest

from iris_domain.errors import IrisConflictError
from iris_domain.memory import Citation, MemoryItem, MemoryOrigin, MemoryOverview
from iris_domain.ports.memory import ErasingMemoryStore, MemoryStore


def _item(item_id: str, text: str = "text", namespace: str = "a", **more: Any) -> MemoryItem:
    at = datetime(2030, 1, 1, tzinfo=UTC)
    return MemoryItem(
        item_id=item_id,
        namespace=namespace,
        text=text,
        origin=MemoryOrigin.PERSON,
        change_id="c",
        at=at,
        **more,
    )


async def _found(store: MemoryStore, query: str, *required: str, namespaces: str = "a") -> list[str]:
    return [item.item_id for item in await store.search(query, list(namespaces), required, 8)]


class MemoryStoreContract:
    """Give it an empty `memory_store` fixture. Needs pytest-asyncio."""

    pytestmark = pytest.mark.asyncio

    async def test_an_item_keeps_its_position_and_its_history(self, memory_store: MemoryStore) -> None:
        first, second, elsewhere = await memory_store.write(
            [_item("x", "old"), _item("y"), _item("z", namespace="b")]
        )
        (changed,) = await memory_store.write([_item("x", "new \0 字", revision=2)])
        assert [(i.position, i.changed) for i in (first, second, elsewhere, changed)] == [
            (1, 1),
            (2, 2),
            (1, 1),
            (1, 3),
        ]
        assert list(await memory_store.history("x")) == [first, changed] and not await memory_store.history(
            "none"
        )
        assert (
            list(await memory_store.latest("a", 9))
            == list(await memory_store.placed("a", 1, 9))
            == [changed, second]
        )
        assert (
            list(await memory_store.latest("a", 1)) == list(await memory_store.placed("a", 1, 1)) == [changed]
        )
        assert (await _found(memory_store, "old"), await _found(memory_store, "new")) == ([], ["x"])

    @pytest.mark.parametrize("stale", [{}, {"revision": 3}, {"revision": 2, "namespace": "b"}])
    async def test_a_conflict_stores_none_of_a_write(
        self, memory_store: MemoryStore, stale: dict[str, Any]
    ) -> None:
        await memory_store.write([_item("x")])
        with pytest.raises(IrisConflictError):
            await memory_store.write([_item("y"), _item("x", **stale)])
        assert [item.item_id for item in await memory_store.latest("a", 9)] == ["x"]

    async def test_a_forgotten_item_is_found_only_by_its_id_or_as_a_change(
        self, memory_store: MemoryStore
    ) -> None:
        await memory_store.write([_item("x", citations=(Citation(session_id="s", run_id="r"),))])
        (gone,) = await memory_store.write([_item("x", revision=2, forgotten=True)])
        assert not (
            await _found(memory_store, "text")
            or await memory_store.latest("a", 9)
            or await memory_store.placed("a", 1, 9)
        )
        assert list(await memory_store.latest("a", 9, changed_after=1)) == [gone]
        assert not await memory_store.latest("a", 9, changed_after=2)
        assert (list(await memory_store.citing("s")), list(await memory_store.citing("t"))) == (["x"], [])

    async def test_lists_every_change_of_a_namespace_in_order(self, memory_store: MemoryStore) -> None:
        changes = [
            _item("x", "a\0"),
            _item("y"),
            _item("x", revision=2),
            _item("y", revision=2, forgotten=True),
        ]
        stored = [(await memory_store.write([item]))[0] for item in changes]
        await memory_store.write([_item("z", namespace="B")])
        await memory_store.put_overview(MemoryOverview(namespace="概要", text="", revision=0))
        assert list(await memory_store.list_namespaces()) == ["B", "a", "概要"]
        assert list(await memory_store.list_changes("a")) == stored
        assert list(await memory_store.list_changes("a", after=1, limit=2)) == stored[1:3]

    async def test_a_rare_word_and_a_short_item_count_for_more(self, memory_store: MemoryStore) -> None:
        texts = {"long": "common and then some more words", "short": "common too", "rare": "seldom seen"}
        await memory_store.write(
            [*(_item(*entry) for entry in texts.items()), *(_item(str(n)) for n in range(9))]
        )
        assert await _found(memory_store, "common seldom") == ["rare", "short", "long"]

    async def test_a_word_may_be_as_long_as_its_item(self, memory_store: MemoryStore) -> None:
        word = "".join(chr(0x10428 + n * n % 37) for n in range(2000))
        await memory_store.write([_item("x", word), _item("y", word[:-1])])
        assert await _found(memory_store, word) == ["x"]
        assert not await memory_store.history("\0" + word * 9)

    async def test_a_search_keeps_to_its_namespaces(self, memory_store: MemoryStore) -> None:
        await memory_store.write([_item(name, namespace=name) for name in "abc"])
        assert sorted(await _found(memory_store, "text", namespaces="acz")) == ["a", "c"]
        assert await _found(memory_store, "text", namespaces="") == []

    @pytest.mark.parametrize(
        ("query", "required", "expected"),
        [
            ("DEPLOY friday", [], ["both", "one"]),
            ("什么时候发布", [], ["zh"]),
            ("猫", [], ["zh"]),
            ("周", [], ["zh"]),
            ("deploy", ["on friday"], ["both"]),
            ("", ["周五发布"], ["zh"]),
            ("deploy", ["friday on"], []),
            ("deploying", ["hands"], ["one"]),
            ("deploy", ["fri"], []),
            ("", ["猫", "周"], ["zh"]),
            ('"deploy" AND NOT friday* OR (a:b ^ \' \0', [], ["both", "one"]),
            ('" - * ( NEAR', [], []),
            ("", [], []),
        ],
    )
    async def test_any_text_is_a_query(
        self, memory_store: MemoryStore, query: str, required: list[str], expected: list[str]
    ) -> None:
        texts = {
            "one": "We deploy by hand.",
            "both": "Never deploy on Friday.",
            "zh": "每周五发布v2，别忘了喂猫",
        }
        await memory_store.write(
            [*(_item(*entry) for entry in texts.items()), *(_item(str(n)) for n in range(9))]
        )
        assert await _found(memory_store, query, *required) == expected

    async def test_each_namespace_has_one_overview(self, memory_store: MemoryStore) -> None:
        for revision in (1, 2):
            await memory_store.put_overview(
                overview := MemoryOverview(namespace="a", text="概要", revision=revision)
            )
        assert (await memory_store.get_overview("a"), await memory_store.get_overview("b")) == (
            overview,
            None,
        )


class ErasingMemoryStoreContract:
    """For a store that has `erase`. Give it an empty `memory_store` fixture."""

    pytestmark = pytest.mark.asyncio

    async def test_an_erased_item_is_found_in_no_way_and_the_others_stay(
        self, memory_store: MemoryStore
    ) -> None:
        assert isinstance(memory_store, ErasingMemoryStore)
        cited = (Citation(session_id="s", run_id="r"),)
        await memory_store.write([_item("x", citations=cited), _item("y"), _item("z", namespace="b")])
        await memory_store.write([_item("x", revision=2)])
        for namespace in "ab":
            await memory_store.put_overview(MemoryOverview(namespace=namespace, text="All.", revision=1))
        await memory_store.erase("a", ["x", "z", "unknown"])
        assert not await memory_store.history("x") and not await memory_store.citing("s")
        assert sorted(await _found(memory_store, "text", namespaces="ab")) == ["y", "z"]
        assert [item.item_id for item in await memory_store.list_changes("a")] == ["y"]
        assert await memory_store.get_overview("a") is None and await memory_store.get_overview("b")
        (later,) = await memory_store.write([_item("w")])
        assert (later.position, later.changed) == (3, 4)

    async def test_a_namespace_goes_with_its_last_item(self, memory_store: MemoryStore) -> None:
        assert isinstance(memory_store, ErasingMemoryStore)
        await memory_store.erase("unknown", ["x"])
        await memory_store.write([_item("x"), _item("z", namespace="b")])
        await memory_store.erase("a", ["x"])
        assert list(await memory_store.list_namespaces()) == ["b"]
