import shutil
import tempfile
from contextlib import ExitStack, contextmanager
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


@contextmanager
def staged(scene_class, cleanup):
    """A scene that is ready to play. Its workloads and sensors end with the block, and its files with `cleanup`."""
    root = temporary_directory(cleanup)
    with ExitStack() as stage:
        sysfs = Sysfs(temporary_directory(stage, "/dev/shm"))
        stage.callback(sysfs.stop)
        yield scene_class(root, sysfs, stage)


@pytest.fixture(scope="session")
def scenes():
    """The scenes, played to their end. Only the stores are still running."""
    with ExitStack() as cleanup:
        with staged(Scenes, cleanup) as played:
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
