"""What this process knows of its runs before the store does. A follower that is slow costs it nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Self

from iris.harness import CommandOutput, Event, ModelRetrying, ReasoningDelta, TextDelta, ToolProgress

Fragment = TextDelta | ReasoningDelta | ModelRetrying | ToolProgress | CommandOutput


@dataclass
class Draft:
    """What has been streamed since a run's event. All followers read the same one."""

    after: int
    fragments: list[Fragment] = field(default_factory=list)


class Progress:
    """Owners may use the same ids, so each sees only their own runs here."""

    def __init__(self) -> None:
        self._owner: str | None = None
        self._drafts: dict[tuple[str | None, str], Draft] = {}
        self._followers: dict[tuple[str | None, str], set[asyncio.Event]] = {}
        self.over = asyncio.Event()

    def of(self, owner: str) -> Self:
        view = copy(self)
        view._owner = owner  # noqa: SLF001 - it is of this very class
        return view

    def draft(self, run_id: str) -> Draft | None:
        return self._drafts.get((self._owner, run_id))

    def note(self, run_id: str, item: Event | Fragment) -> None:
        if isinstance(item, Event):
            if item.run_id == run_id:
                self._drafts[self._owner, run_id] = Draft(item.sequence)
            self.wake(item.run_id)
        elif item.subagent_run_id is None and (draft := self.draft(run_id)):
            draft.fragments.append(item)
            self.wake(run_id)

    def wake(self, run_id: str) -> None:
        for bell in self._followers.get((self._owner, run_id), ()):
            bell.set()

    def forget(self, run_id: str) -> None:
        self._drafts.pop((self._owner, run_id), None)
        self.wake(run_id)

    def end(self) -> None:
        self.over.set()
        for bells in self._followers.values():
            for bell in bells:
                bell.set()

    @contextmanager
    def bell(self, run_id: str) -> Iterator[asyncio.Event]:
        bells = self._followers.setdefault((self._owner, run_id), set())
        bells.add(bell := asyncio.Event())
        try:
            yield bell
        finally:
            bells.discard(bell)
            if not bells:
                del self._followers[self._owner, run_id]
