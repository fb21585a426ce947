from contextlib import closing
from pathlib import Path

import pytest

from support import docker_engine
from support.sandboxes import Sandboxes


@pytest.fixture
def engine():
    return docker_engine.engine()


@pytest.fixture
def client(engine):
    import docker

    with closing(docker.APIClient(engine.endpoint)) as client:
        yield client


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


@pytest.fixture
def containers(client, workspace):
    """Lists only this test's, as others may share the engine."""

    def over_workspace(container):
        return any(Path(mount["Source"]) == workspace for mount in container["Mounts"])

    return lambda: [found["Id"] for found in client.containers(all=True) if over_workspace(found)]


@pytest.fixture
async def sandbox(workspace):
    async with Sandboxes("docker", workspace) as make:
        yield make


@pytest.fixture(params=["busybox", "python"])
def either_image(request, engine):
    return getattr(engine, request.param)
