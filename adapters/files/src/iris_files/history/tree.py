"""Finds what has changed in a workspace since the last look, at about one `lstat` for each file."""

import os
import stat
import time
from collections.abc import Iterable, Set
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from iris_domain.errors import IrisStoreError
from iris_domain.ports.workspace_history import FileState, Kind, Place
from iris_files.history.scope import RULE_FILES, Scope
from iris_files.history.watching import Watcher
from iris_files.walking import Rules

MAX_ENTRIES = 500_000
IGNORED = FileState(Kind.IGNORED)

Signature = tuple[int, ...]
_signature = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")
_KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFLNK: Kind.LINK, stat.S_IFDIR: Kind.FOLDER}
_SECOND_NS = 10**9


class Entry(NamedTuple):
    state: FileState
    signature: Signature = ()
    """Empty if it must be looked at again, whatever `lstat` says."""


class Sighting(NamedTuple):
    """A path that may have changed."""

    path: str
    old: FileState | None
    status: os.stat_result | None
    """`None` if it is gone or ignored."""
    is_ignored: bool = False
    is_news: bool = True
    """Not if it has only come into view or left it, as when `.gitignore` changes."""


class _Folder:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.rules: Rules | None = None
        self.has_rules = True
        self.watch: int | None = None
        self.quick: _QuickCheck | None = None


class _QuickCheck(NamedTuple):
    paths: list[bytes]
    signatures: list[Signature]
    folders: list[str]


class _Visit(NamedTuple):
    folder: str
    """From the workspace, with a slash at its end. The top is empty."""
    above: Rules
    must_list: bool
    is_news: bool = True


class Tree:
    """The workspace as it was last seen. Whoever takes a sighting tells it the outcome, with `put`."""

    def __init__(self, root: str, entries: Iterable[tuple[str, Entry]]) -> None:
        self._root, self._folders = root, {"": _Folder()}
        self.kept_bytes = 0
        for path, entry in entries:
            self.put(path, entry)

    def put(self, path: str, entry: Entry | None) -> None:
        parent, name = _split(path)
        if entry is None and parent not in self._folders:
            return
        folder = self._folder(parent)
        old, folder.quick = folder.entries.pop(name, None), None
        if entry:
            folder.entries[name] = entry
        if old and old.state.kind is Kind.FOLDER and not (entry and entry.state.kind is Kind.FOLDER):
            self._folders.pop(f"{path}/", None)
        self.kept_bytes += _kept(entry) - _kept(old)

    def place(self, path: str) -> Place:
        parent, _ = _split(path)
        above, inside = self._state(parent[:-1]), self._folders.get(f"{path}/")
        is_in_a_folder = not parent or (above is not None and above.kind is Kind.FOLDER)
        return Place(self._state(path), is_in_a_folder, frozenset(inside.entries if inside else ()))

    def holds_only_the_ignored(self, path: str) -> bool:
        inside = self._folders.get(f"{path}/")
        return bool(inside and inside.entries and all(e.state is IGNORED for e in inside.entries.values()))

    def look(self, scope: Scope, watcher: Watcher, untouched: Set[int] | None) -> list[Sighting]:
        """A folder that is gone comes after all that it held. `untouched` watches are trusted."""
        found, pending = list[Sighting](), [_Visit("", scope.outer_rules(), must_list=True)]
        count = 0
        while pending:
            visit = pending.pop()
            folder = self._folder(visit.folder)
            is_watched = untouched is not None and folder.watch is not None
            is_quiet = untouched is not None and folder.watch in untouched
            # A quiet parent doesn't notice that a folder's entries have changed.
            must_list = visit.must_list or (is_watched and not is_quiet)
            if must_list or folder.watch is None:
                folder.watch = watcher.watch(self._root + visit.folder)
            if must_list or not self._is_as_it_was(visit, folder, scope, is_quiet=is_quiet):
                count += self._look_closely(visit, folder, scope, found, pending)
            elif folder.quick:
                count += len(folder.entries)
                pending += (_Visit(inner, folder.rules or [], False) for inner in folder.quick.folders)
            if count > MAX_ENTRIES:
                raise IrisStoreError(
                    f"The workspace has over {MAX_ENTRIES:,} files. List some in .gitignore, "
                    "or turn session.rewind off."
                )
        return found

    def _is_as_it_was(self, visit: _Visit, folder: _Folder, scope: Scope, *, is_quiet: bool) -> bool:
        own = scope.rules_in(self._root + visit.folder) if folder.has_rules else None
        if folder.rules != (visit.above + own if own else visit.above):
            return False
        if folder.quick is None:
            seen = {visit.folder + name: e for name, e in folder.entries.items() if e.state is not IGNORED}
            folder.quick = _QuickCheck(
                [os.fsencode(self._root + path) for path in seen],
                [entry.signature for entry in seen.values()],
                [f"{path}/" for path, entry in seen.items() if entry.state.kind is Kind.FOLDER],
            )
        try:
            return (
                is_quiet
                or list(map(_signature, map(os.lstat, folder.quick.paths))) == folder.quick.signatures
            )
        except OSError:
            return False

    def _look_closely(
        self, visit: _Visit, folder: _Folder, scope: Scope, found: list[Sighting], pending: list[_Visit]
    ) -> int:
        """Returns the number of its entries."""
        place = self._root + visit.folder
        try:
            names = set(os.listdir(place))  # noqa: PTH208 - a Path for each would triple the time
        except (FileNotFoundError, NotADirectoryError):
            names = set()
        except OSError:
            # What can't be listed is not gone.
            return 0
        folder.has_rules = not names.isdisjoint(RULE_FILES)
        rules = visit.above + scope.rules_in(place) if folder.has_rules else visit.above
        has_new_rules, folder.rules = rules != folder.rules, rules
        is_private = scope.privacy_test(place, names)
        for name in folder.entries.keys() - names:
            found += self._gone(visit.folder + name, is_news=True)
        for name in names:
            old, path = folder.entries.get(name), visit.folder + name
            try:
                status = os.lstat(place + name)
            except FileNotFoundError:
                found += self._gone(path, is_news=True)
                continue
            except OSError:
                continue
            is_same = old is not None and old.signature == _signature(status)
            kind = kind_of(status)
            if (has_new_rules or not is_same) and (
                kind is Kind.IGNORED
                or scope.ignores(place + name, rules, is_folder=kind is Kind.FOLDER)
                or is_private(name, status)
            ):
                if old is None or old.state is not IGNORED:
                    found += self._all_inside(path, is_news=False)
                    found.append(Sighting(path, old and old.state, None, is_ignored=True, is_news=False))
                continue
            is_news = visit.is_news and not (old and old.state is IGNORED)
            if kind is Kind.FOLDER:
                pending.append(_Visit(f"{path}/", rules, not is_same, is_news))
            elif not is_same:
                found += self._all_inside(path, is_news=True)
            if not is_same:
                found.append(Sighting(path, old and old.state, status, is_news=is_news))
        return len(names)

    def _gone(self, path: str, *, is_news: bool) -> list[Sighting]:
        """It and all that it held, the innermost first."""
        paths = [path]
        for one in paths:
            if inside := self._folders.get(f"{one}/"):
                paths += (f"{one}/{name}" for name in inside.entries)
        states = ((one, self._state(one)) for one in reversed(paths))
        return [
            Sighting(one, old, None, is_news=is_news and old is not IGNORED) for one, old in states if old
        ]

    def _all_inside(self, path: str, *, is_news: bool) -> list[Sighting]:
        return self._gone(path, is_news=is_news)[:-1]

    def _state(self, path: str) -> FileState | None:
        parent, name = _split(path)
        with suppress(KeyError):
            return self._folders[parent].entries[name].state
        return None

    def _folder(self, path: str) -> _Folder:
        return self._folders.get(path) or self._folders.setdefault(path, _Folder())


def kind_of(status: os.stat_result) -> Kind:
    return _KINDS.get(stat.S_IFMT(status.st_mode), Kind.IGNORED)


def signature_of(status: os.stat_result, looked_at_ns: int) -> Signature:
    """A second change within one tick of the file system's clock would leave the times as they are."""
    tick = _SECOND_NS // 40 if status.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS
    times = (status.st_ctime_ns, status.st_mtime_ns)
    is_fresh = any(looked_at_ns - tick < at < time.time_ns() + tick for at in times)
    return () if is_fresh else _signature(status)


def _split(path: str) -> tuple[str, str]:
    at = path.rfind("/") + 1
    return path[:at], path[at:]


def _kept(entry: Entry | None) -> int:
    return entry.state.size if entry and not entry.state.unkept else 0
