"""The Markdown copy, for people to read. It is in pages, so that a write's cost doesn't grow."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConflictError
from iris_domain.memory import MemoryItem, MemoryOverview
from iris_domain.ports.documents import Documents
from iris_domain.ports.memory import MemoryStore
from iris_domain.state_files import COPY_HEADING, COPY_PAGE, file_name_for
from iris_domain.values import digest_of
from iris_threads import call_user_code

PAGE_ITEMS = 50


@dataclass(frozen=True)
class MarkdownCopy:
    store: MemoryStore
    documents: Documents
    root: Path

    async def renew_items(self, items: Iterable[MemoryItem]) -> None:
        for namespace, page in sorted(
            {(item.namespace, (item.position - 1) // PAGE_ITEMS) for item in items}
        ):
            path = self.root / file_name_for(namespace) / f"{page + 1:04}.md"
            while True:
                # The file is read first. A writer that knows more then either comes later or is a conflict.
                before = await call_user_code(self._read, path)
                listed = await self.store.placed(namespace, page * PAGE_ITEMS + 1, (page + 1) * PAGE_ITEMS)
                with suppress(IrisConflictError):
                    await call_user_code(self._replace, path, f"# {namespace}\n\n{_lines(listed)}", before)
                    break

    async def renew_overview(self, overview: MemoryOverview) -> None:
        path = self.root / file_name_for(overview.namespace) / "overview.md"
        with suppress(IrisConflictError):
            await call_user_code(lambda: self._replace(path, f"{overview.text}\n", self._read(path)))

    async def erase(self, namespace: str, item_ids: Collection[str]) -> None:
        """Take their lines out of each page, also of those that were set aside, and remove the overview."""
        is_gone = namespace not in await self.store.list_namespaces()
        for path in await self._pages(namespace):
            await call_user_code(self._take_out, path, set(item_ids), is_gone)

    async def remove(self, namespace: str) -> None:
        """With what a person has written in it."""
        for path in await self._pages(namespace):
            await call_user_code(self.documents.delete, path)

    async def _pages(self, namespace: str) -> list[Path]:
        paths = await call_user_code(self.documents.list, self.root / file_name_for(namespace))
        return [path for path in paths if COPY_PAGE.fullmatch(path.name)]

    def _take_out(self, path: Path, item_ids: set[str], is_gone: bool) -> None:
        while before := self._read(path):
            text = before.require_text()
            if path.name.startswith("overview") or (is_gone and _is_unedited(text)):
                self.documents.delete(path)
                return
            kept = "".join(
                line for line in text.splitlines(keepends=True) if item_ids.isdisjoint(line.split("`"))
            )
            with suppress(IrisConflictError):
                if kept != text:
                    kept = _signed(kept.partition("\n")[2]) if _is_unedited(text) else kept
                    self.documents.replace(path, kept, expected=before)
                return

    def _read(self, path: Path) -> SourceDocument | None:
        return self.documents.read(path, kind="memory") if self.documents.exists(path) else None

    def _replace(self, path: Path, body: str, before: SourceDocument | None) -> None:
        if before and not _is_unedited(text := before.require_text()):
            # A person has written in it. That changes no item, and isn't lost either.
            with suppress(IrisConflictError):
                self.documents.replace(
                    path.with_suffix(f".edited-{before.revision[:8]}.md"), text, expected=None
                )
        self.documents.replace(path, _signed(body.replace("\r", " ").replace("\0", " ")), expected=before)


def _is_unedited(text: str) -> bool:
    return text == _signed(text.partition("\n")[2])


def _signed(body: str) -> str:
    return f"{COPY_HEADING} {digest_of(body.encode())[:12]} -->\n{body}"


def _lines(items: Sequence[MemoryItem]) -> str:
    return "".join(
        f"- {' '.join(i.text.split())} ({' '.join(i.category.split())}, `{i.item_id}`)\n" for i in items
    )
