"""What this process knows of its runs before the store does. A follower that is slow costs it nothing."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Self

from iris.harness import CommandOutput, Event, ModelRetrying, ReasoningDelta, TextDelta, ToolProgress

Fragment = TextDelta | ReasoningDelta | ModelRetrying | ToolProgress | CommandOutput

_MOST_DRAFTS, _MOST_FAILURES = 64, 10_000


@dataclass
class Draft:
    """What has been streamed since a run's event. All followers read the same one."""

    after: int
    fragments: list[Fragment] = field(default_factory=list)


class Follower:
    def __init__(self, current: Draft | None) -> None:
        self.bell = asyncio.Event()
        # One that lags loses the oldest, which the stored events make up for.
        self.drafts = deque([current] if current else [], maxlen=_MOST_DRAFTS)
        self._reading, self._read = current, 0

    def take(self, before: int) -> list[Fragment]:
        """What it has not had yet of all that was streamed before that event."""
        taken: list[Fragment] = []
        while self.drafts and (draft := self.drafts[0]).after < before:
            taken += draft.fragments[self._read if draft is self._reading else 0 :]
            self._reading, self._read = draft, len(draft.fragments)
            if len(self.drafts) == 1:
                break
            self.drafts.popleft()
        return taken


class Progress:
    """Owners may use the same ids, so each sees only their own runs here."""

    def __init__(self) -> None:
        self._owner: str | None = None
        self._drafts: dict[tuple[str | None, str], Draft] = {}
        self._followers: dict[tuple[str | None, str], set[Follower]] = {}
        self._failures: dict[tuple[str | None, str], str] = {}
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
                self._failures.pop((self._owner, run_id), None)
                self._drafts[self._owner, run_id] = begun = Draft(item.sequence)
                for follower in self._followers.get((self._owner, run_id), ()):
                    follower.drafts.append(begun)
            self.wake(item.run_id)
        elif item.subagent_run_id is None and (draft := self.draft(run_id)):
            draft.fragments.append(item)
            self.wake(run_id)

    def failure(self, run_id: str) -> str | None:
        """Why this process dropped the run, which it could not store."""
        return self._failures.get((self._owner, run_id))

    def fail(self, run_id: str, why: str) -> None:
        self._failures[self._owner, run_id] = why
        if len(self._failures) > _MOST_FAILURES:
            del self._failures[next(iter(self._failures))]
        self.wake(run_id)

    def wake(self, run_id: str) -> None:
        for follower in self._followers.get((self._owner, run_id), ()):
            follower.bell.set()

    def forget(self, run_id: str) -> None:
        self._drafts.pop((self._owner, run_id), None)
        self.wake(run_id)

    def end(self) -> None:
        self.over.set()
        for followers in self._followers.values():
            for follower in followers:
                follower.bell.set()

    @contextmanager
    def follower(self, run_id: str) -> Iterator[Follower]:
        followers = self._followers.setdefault((self._owner, run_id), set())
        followers.add(follower := Follower(self.draft(run_id)))
        try:
            yield follower
        finally:
            followers.discard(follower)
            if not followers:
                del self._followers[self._owner, run_id]
