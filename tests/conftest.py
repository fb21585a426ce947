import gc
import os
import signal

import pytest

import iris
from iris.testing import ModelServer
from support.agents import Agents
from support.backends import backend, reused_database  # noqa: F401

# Gives the contract suites' assertions the same detailed reports as a test's.
pytest.register_assert_rewrite("iris.testing.contracts")


MARKERS = {
    "local_model",
    "llama_server",
    "docker",
    "bubblewrap",
    "mcp_servers",
    "extras",
    "protocol_clients",
    "speech",
    "packaging",
    "browser",
    "postgres",
    "slow",
}


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if even a marked test is skipped")


def pytest_configure():
    # With LiteLLM loaded, each full collection takes half a second.
    gc.set_threshold(100_000, 20, 100)
    # A background job ignores Ctrl-C, and so would the processes that tests send it to.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not os.environ.get("RUN_SLOW_TESTS"):
        pytest.skip("set RUN_SLOW_TESTS=1")


def pytest_sessionfinish(session):
    """Only a marked test may ever be skipped, since those are the ones that CI runs again."""
    excused = set() if session.config.getoption("--no-skips") else MARKERS
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and any(not excused & set(report.keywords) for report in reporter.stats.get("skipped", [])):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def no_settings_from_this_machine(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith("IRIS_") or name.upper().endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    yield
    iris.reset()


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
async def agents(tmp_path, model_server):
    """Agents in `tmp_path` that talk to `model_server`."""
    async with Agents(tmp_path, model_server) as made:
        yield made


@pytest.fixture(params=["responses", "chat_completions"])
def either_protocol(request, agents):
    agents.api_style = request.param
