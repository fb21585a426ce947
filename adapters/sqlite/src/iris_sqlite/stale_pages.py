"""A list of the pages whose gaps hold old bytes, so that a deletion needn't read the whole file for them.

Every page reaches the file through the log. A *review* reads the log back to the review before it, and lists
such pages. Each review stores a new token, so one that can't find the last token knows that a part of the
log went unread, as when another program has folded it in. Only then must the whole file be read.

All of this happens under the write lock, and is committed with whatever else is being written.
"""

import os
from functools import cache
from pathlib import Path
from sqlite3 import Connection
from typing import BinaryIO

from iris_disk.sqlite_gaps import GapFinder, Gaps
from iris_sqlite.log_file import frames_from_the_last

# A step of both schemas' migrations, so it must never change.
TABLES = (
    "CREATE TABLE stale_pages (page INTEGER PRIMARY KEY)",
    "CREATE TABLE log_review (token BLOB NOT NULL, is_due INTEGER NOT NULL, closed_as TEXT, missed BLOB)",
    # A file that had a version before this step may have such pages anywhere.
    """INSERT INTO log_review
        SELECT randomblob(16), 0, NULL, CASE WHEN user_version THEN randomblob(16) END
        FROM pragma_user_version""",
)
_PAGES_AT_ONCE = 1000
_finder = cache(GapFinder)


def is_review_due(db: Connection) -> bool:
    """If so, the next commit must hold one, since it may overwrite a log that has been folded in."""
    return bool(db.execute("SELECT is_due FROM log_review").fetchone()[0])


def review_the_log(db: Connection, path: Path, *, is_next_due: bool = False, closes: bool = False) -> None:
    """`closes` is for a commit that holds nothing else, and so needs no review if it is the log's last."""
    token, closed_as, missed = db.execute("SELECT token, closed_as, missed FROM log_review").fetchone()
    pages, has_token, is_empty = set[int](), False, True
    for frame in frames_from_the_last(path):
        if frame.is_current:
            is_empty = False
            if token in frame.data:
                has_token = True
            elif has_token and frame.ends_a_commit:
                break
            if _finder(len(frame.data)).used_gap(frame.data, 0):
                pages.add(frame.page)
    if not (has_token or (is_empty and closed_as == _shape(db))):
        # Not the token: a commit that fails would leave it in the log, for the next review to find.
        missed = os.urandom(16)
    _add(db, pages)
    db.execute(
        "UPDATE log_review SET token = ?, is_due = ?, closed_as = ?, missed = ?",
        (os.urandom(16), is_next_due or closes, _shape(db) if closes else None, missed),
    )


def last_miss(db: Connection) -> bytes | None:
    """A name for the latest time that the log went unread. `None` if the list is whole."""
    missed: bytes | None = db.execute("SELECT missed FROM log_review").fetchone()[0]
    return missed


def make_up_for(db: Connection, miss: bytes, pages: set[int]) -> None:
    """`pages` were found in the file after that miss. It rewrites the token, so a review comes first."""
    _add(db, pages)
    db.execute("UPDATE log_review SET missed = nullif(missed, ?)", (miss,))


def count(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM stale_pages").fetchone()[0])


def clear_some(db: Connection, file: BinaryIO) -> bool:
    """Returns whether that was all. The whole log must be in the file, so that nobody has any to write there.

    A connection that has one of them in its cache may write it back as it was. Then it is listed again.
    """
    sql = "SELECT page FROM stale_pages ORDER BY page LIMIT ?"
    if pages := [page for (page,) in db.execute(sql, (_PAGES_AT_ONCE,))]:
        Gaps(file).clear(pages)
        os.fsync(file.fileno())
        db.execute("DELETE FROM stale_pages WHERE page <= ?", pages[-1:])
    return len(pages) < _PAGES_AT_ONCE


def _add(db: Connection, pages: set[int]) -> None:
    if pages:
        db.execute("INSERT OR IGNORE INTO stale_pages SELECT value FROM json_each(?)", (str(sorted(pages)),))


def _shape(db: Connection) -> str:
    """It tells the file that was closed from a compacted copy, or one that another program has filled."""
    names = ("schema_version", "page_count", "freelist_count")
    return " ".join(str(db.execute(f"PRAGMA {name}").fetchone()[0]) for name in names)
