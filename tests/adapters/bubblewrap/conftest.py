import pytest

from support.sandboxes import Sandboxes


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


@pytest.fixture
async def sandbox(workspace):
    async with Sandboxes("bubblewrap", workspace) as make:
        yield make
