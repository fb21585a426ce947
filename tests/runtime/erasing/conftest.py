import pytest

from support.backends import ON_POSTGRES, use_backend
from support.learning import Learner
from support.stores import WrappedStore
from support.traces import holding


class Keeper:
    """Agents on one kind of store, and a search of all that they keep."""

    def __init__(self, agents, backend, is_foreign):
        self._agents, self._backend, self._is_foreign = agents, backend, is_foreign

    def runner(self, model=None, **keys):
        self._agents.declare(**keys)
        foreign = {"store": WrappedStore(self._backend.durable())} if self._is_foreign else {}
        return self._agents.runner(model_client=model or Learner(), **foreign)

    def holding(self, text):
        return holding(self._agents.folder, text, self._backend.url)


@pytest.fixture(params=["sqlite", "only-the-port", pytest.param("postgres", marks=ON_POSTGRES)])
def keeper(request, agents, monkeypatch):
    backend = use_backend(request, agents, monkeypatch)
    return Keeper(agents, backend, is_foreign=request.param == "only-the-port")
