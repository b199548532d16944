import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness.sysfs import Sysfs

from stores.scenes import Scenes
from stores.servers import NAMES


def temporary_directory(cleanup, parent=None):
    directory = Path(tempfile.mkdtemp(prefix="perfjoule-", dir=parent))
    directory.chmod(0o755)  # carbon runs as a user of its own
    cleanup.callback(shutil.rmtree, directory)
    return directory


@pytest.fixture(scope="session")
def scenes():
    """The scenes, played to their end. Only the stores are still running."""
    with ExitStack() as cleanup:
        root = temporary_directory(cleanup)
        with ExitStack() as stage:
            sysfs = Sysfs(temporary_directory(stage, "/dev/shm"))
            stage.callback(sysfs.stop)
            played = Scenes(root, sysfs, stage)
            cleanup.callback(played.stores.stop)
            cleanup.callback(played.frail_stores.stop)
            played.play()
        yield played


@pytest.fixture(params=NAMES)
def store_name(request):
    return request.param


@pytest.fixture
def store(scenes, store_name):
    return scenes.stores[store_name]
