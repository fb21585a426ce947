"""What a runner can be asked to do."""

from iris.harness._calls.files import FileCalls
from iris.harness._calls.provenance import ProvenanceCalls
from iris.harness._calls.runs import RunCalls
from iris.harness._calls.sessions import SessionCalls
from iris.harness._calls.storage import StorageCalls


class RunnerCalls(RunCalls, SessionCalls, FileCalls, StorageCalls, ProvenanceCalls):
    """Apart from `AgentRunner`, so that an owner's view can be made of them too."""
