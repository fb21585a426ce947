import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from iris_docker import DockerCommandEnv
from iris_docker.call import MarkedOutput
from iris_domain.config.access import DockerConfig

MARKER = b"\x1etoken"


def test_can_be_built_described_and_closed_without_the_library():
    program = """
import asyncio, pathlib, sys
sys.modules["docker"] = None
from iris_docker import DockerCommandEnv
from iris_domain.config.access import DockerConfig
missing = pathlib.Path("missing")
env = DockerCommandEnv(DockerConfig(), missing)
asyncio.run(env.aclose())
print(env.info.python)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "python3\n"


@pytest.mark.parametrize(
    ("network", "read_only", "words"),
    [
        ("none", False, "no network, where /workspace is writable"),
        ("bridge", True, "a network, where /workspace is read-only"),
    ],
)
def test_the_summary_gives_the_bounds(network, read_only, words):
    env = DockerCommandEnv(
        DockerConfig(network=network),
        Path(),
        read_only=read_only,
        hidden=[],
        guarded=[],
    )
    assert env.info.summary == f"Commands run in a Linux container with {words}."


@seed(1)
@given(st.lists(st.sampled_from([b"a", b"\0", b"\x1e", b"\x1etoke", b"7"])), st.sets(st.integers(0, 40)))
def test_the_end_of_the_output_is_found_wherever_it_is_cut(pieces, cuts):
    printed = b"".join(pieces)
    data, edges, output = printed + MARKER + b"042 later", [0, *sorted(cuts), None], MarkedOutput(MARKER)
    passed = b"".join(output.add(data[start:end]) for start, end in pairwise(edges))
    assert (passed, output.code) == (printed, 42)


@pytest.mark.extras
def test_an_ssh_address_without_paramiko_says_what_to_install():
    pytest.importorskip("docker", reason="needs the sandbox extra")
    program = """
import sys
sys.modules["paramiko"] = None
from iris_docker.connection import connect
connect("ssh://me@127.0.0.1:1")
"""
    said = subprocess.run([sys.executable, "-c", program], text=True, capture_output=True).stderr
    assert "IrisConfigError" in said and "pip install paramiko" in said
