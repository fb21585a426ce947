"""Which job comes next, and which check follows it."""

from collections import Counter
from itertools import count

from support.rewinding import tree
from support.soak import checks
from support.soak.worker import CALLS, Delete, Search, Task, Undo

# The others are deleted, so that neither a check nor a deletion slows down as the soak goes on.
MOST_KEPT = 8


class Plan:
    """`job` stays the same until a worker lives to report it done."""

    def __init__(self, site, chance):
        self.site, self.chance = site, chance
        self.figures, self.is_ending = Counter(lost=0, repeated=0), False
        self._undoing, self._was_killed = None, False
        self._jobs = self._conversations()
        self.advance()

    def advance(self):
        self.job = next(self._jobs, None)

    def after_a_kill(self):
        self._was_killed = True
        if self._undoing:
            self.figures["half_undone"] += checks.check_files_are_whole(self.site, *self._undoing)

    def _conversations(self):
        kept, markers = {}, {}
        for number in count():
            session_id, marker = f"s{number}", f"mark{self.chance.getrandbits(64):016x}"
            for turn, fails_at in enumerate([self.chance.randint(1, len(CALLS)), None]):
                answers_first = self.chance.choice([0, -1])
                yield from self._task(Task(session_id, f"r{number}-{turn}", marker, fails_at, answers_first))
            yield Search(marker)
            kept[session_id] = checks.read(self.site, checks.contents_of, session_id)
            markers[session_id] = marker
            # Few at first, so that a short soak comes to a deletion.
            if len(kept) > min(MOST_KEPT, 1 + number // 4):
                doomed = self.chance.choice(list(kept))
                del kept[doomed]
                yield from self._deletion(doomed, markers.pop(doomed))
            checks.check_kept(self.site, kept)
            if self.is_ending:
                return

    def _task(self, task):
        self.site.edit_by_hand(task.run_id)
        before, self._was_killed = tree(self.site.workspace), False
        yield task
        checks.check_task(self.site, task, self.figures)
        after = tree(self.site.workspace)
        self._undoing = before, after
        # After a kill in a call, Iris is not sure that the changes are the run's. After one between the
        # first claim and its call, nothing has changed, and Iris has no record of the run.
        yield Undo(
            task.run_id, force=self._was_killed, may_lack_a_record=self._was_killed and before == after
        )
        self._undoing = None
        checks.check_undone(self.site, task, before, after)
        self.figures["undos"] += before != after

    def _deletion(self, session_id, marker):
        assert checks.places_of(self.site, marker), "a marker can't be found even before its deletion"
        yield Delete(session_id)
        checks.check_deleted(self.site, marker)
        self.figures["deletions"] += 1
