"""The crash and race tests run twice: on a local store, and on PostgreSQL."""

import pytest

from iris import store as stores
from support.postgres import execute, fresh_database

ON_POSTGRES = pytest.mark.postgres
_EMPTY_THE_JOURNAL = """
    DELETE FROM iris.sessions; DELETE FROM iris.records; DELETE FROM iris.runs;
    DELETE FROM iris.blobs; DELETE FROM iris.blob_uses; DELETE FROM iris.checkpoints;
    DELETE FROM iris.postings; DELETE FROM iris.citations; DELETE FROM iris.revisions;
    DELETE FROM iris.items; DELETE FROM iris.namespaces"""


class Backend:
    def __init__(self, agents, url):
        self._agents, self.url = agents, url

    def durable(self):
        """Another connection to what the agents use."""
        return self._closing(
            stores.PostgresStore(self.url) if self.url else stores.SQLiteStore(self._agents.database)
        )

    def quickest(self):
        """For a test that hands one store to all of its runners."""
        return self.durable() if self.url else stores.InMemoryStore()

    def _closing(self, store):
        self._agents.push_async_callback(store.aclose)
        return store


def empty_the_journal(url):
    """Much quicker than a new database."""
    if execute(url, "SELECT to_regnamespace('iris')")[0][0]:
        execute(url, _EMPTY_THE_JOURNAL)


@pytest.fixture(scope="session")
def reused_database():
    with fresh_database() as url:
        yield url


@pytest.fixture(params=["local", pytest.param("postgres", marks=ON_POSTGRES)])
def backend(request, agents, monkeypatch):
    """Agents that are declared after this keep their conversations there."""
    return use_backend(request, agents, monkeypatch)


def use_backend(request, agents, monkeypatch):
    url = request.getfixturevalue("reused_database") if request.param == "postgres" else None
    if url:
        empty_the_journal(url)
        monkeypatch.setenv("IRIS_DATABASE_URL", url)
        agents.backend = "postgres"
    return Backend(agents, url)


def every_commit(commits, endings):
    """Locally each death meets each ending. On PostgreSQL, which is slower, the endings take turns."""
    deaths = [(commit, after) for commit in range(commits) for after in (False, True)]
    cases = [("local", *death, ending) for death in deaths for ending in endings]
    cases += [
        pytest.param("postgres", *death, endings[number % len(endings)], marks=ON_POSTGRES)
        for number, death in enumerate(deaths)
    ]
    return pytest.mark.parametrize(("backend", "commit", "after", "ending"), cases, indirect=["backend"])
