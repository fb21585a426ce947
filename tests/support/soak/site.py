"""What outlives a kill: the store, the workspace, and the ledgers that they are checked against."""

import shutil

import iris.store
from support.rewinding import lay_out

# A file becomes a folder here, or the reverse, so an undo has to remove before it can restore.
REPLACED = {"draft", "old"}


class Ledger:
    """Lines that workers write and the soak reads, each once."""

    def __init__(self, path):
        self._path, self._taken = path, 0
        path.touch()

    def write(self, line):
        with self._path.open("ab", buffering=0) as file:
            file.write(f"{line}\n".encode())

    def take(self):
        with self._path.open("rb") as file:
            file.seek(self._taken)
            text = file.read()
        self._taken += len(text)
        return text.decode().splitlines()


class Site:
    def __init__(self, folder, url=None):
        self.url, self.home, self.workspace = url, folder / "home", folder / "workspace"
        self.home.mkdir(parents=True)
        self.effects, self.seen = Ledger(folder / "effects"), Ledger(folder / "seen")
        lay_out(self.workspace, {"draft": "Draft.", "run.sh": "true", "old/deep/2019": "Closed."})
        (self.workspace / "latest").symlink_to("draft")

    def store(self):
        return iris.store.PostgresStore(self.url) if self.url else iris.store.SQLiteStore(self.home / "db")

    def edit_by_hand(self, text):
        """So that an undo that restores an older version is seen."""
        lay_out(self.workspace, {f"books/{number}": f"{number}: {text}" for number in range(4)})

    def rearrange(self, marker):
        """Each kind of change that an undo takes back."""
        root = self.workspace
        shutil.rmtree(root / "old")
        for name in ("draft", "latest", "books/0"):
            (root / name).unlink()
        # The record compresses contents, so only in a name does the marker show there.
        names = ("books/1", "books/2", "old", "draft/one", f"new/{marker}")
        lay_out(root, {name: f"{name} {marker}" for name in names})
        (root / "latest").symlink_to("books/1")
        (root / "run.sh").chmod(0o755)
