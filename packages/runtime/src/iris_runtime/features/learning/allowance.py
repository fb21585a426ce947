"""What a cycle may spend, and on what. Material whose answers can't be used gets less and less."""

from datetime import datetime, timedelta

from iris_domain.journal.maintenance import Ledger

TRIES = 3
"""Of one subject. The first is in a batch, and so may have failed for another's sake."""
FAILURES_IN_A_ROW = 3
_BEFORE_THE_LAST_TRY = timedelta(hours=1)
_FIRST_REST, _LONGEST_REST = timedelta(minutes=10), timedelta(days=1)


class Allowance:
    def __init__(self, ledger: Ledger, max_requests: int, now: datetime, *, retries: bool) -> None:
        self._ledger, self._now, self._retries = ledger, now, retries
        self._left = self._share = max_requests
        self._failures = 0
        self.set_aside: set[str] = set()
        self.has_more = False
        """Material was left for want of requests."""
        self.has_given_up = False

    def begin_step(self, steps_left: int) -> None:
        """Each gets an equal share, so that a backlog in the first doesn't starve the others."""
        self._share, self._failures = self._left // steps_left, 0

    def may_go_on(self) -> bool:
        """Ask when there is more to do in this step."""
        if self._failures >= FAILURES_IN_A_ROW:
            self.has_given_up = True
            return False
        self.has_more |= self._share <= 0
        return self._share > 0

    def spend(self, requests: int) -> None:
        self._left, self._share = self._left - requests, self._share - requests

    def note_success(self) -> None:
        self._failures = 0

    def note_failure(self, subjects: tuple[str, ...]) -> None:
        self._failures += 1
        self.set_aside.update(one for one in subjects if self._ledger.troubled[one].times >= TRIES)

    def is_due(self, subject: str) -> bool:
        failures = self._ledger.troubled.get(subject)
        if failures is None or self._retries:
            return True
        if failures.times >= TRIES:
            self.set_aside.add(subject)
            return False
        return failures.times < TRIES - 1 or self._now >= failures.last_at + _BEFORE_THE_LAST_TRY


def is_resting(ledger: Ledger, now: datetime) -> bool:
    """When nothing succeeds, the fault is the model's or a prompt's. Each rest is twice the last."""
    if ledger.failures is None or (rounds := ledger.failures.times // FAILURES_IN_A_ROW) == 0:
        return False
    rest: timedelta = min(_FIRST_REST * 2 ** min(rounds - 1, 10), _LONGEST_REST)
    return now < ledger.failures.last_at + rest
