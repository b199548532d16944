import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("install.support")

from harness import SOURCE  # noqa: E402
from install.support import CONTRIB, VERSION, overlaid_system, run  # noqa: E402


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """What is committed, ready for configure."""
    directory = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", SOURCE.as_uri(), directory)
    run("autoreconf", "-fi", cwd=directory)
    return directory


@pytest.fixture(scope="session")
def tarball(clone, tmp_path_factory):
    """Made by `make distcheck`."""
    directory = tmp_path_factory.mktemp("dist")
    (clone / "contrib/__pycache__").mkdir()
    (clone / "contrib/__pycache__/stray.pyc").touch()
    run(clone / "configure", cwd=directory)
    run("make", "-j2", "distcheck", "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0", cwd=directory)
    return directory / f"perfjoule-{VERSION}.tar.gz"


@pytest.fixture(scope="session")
def deb(tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    return Path(run(CONTRIB / "build-deb", ".", cwd=directory).splitlines()[-1])


@pytest.fixture(scope="session")
def installed(deb, tmp_path_factory):
    """A prefix that runs a command where the package is installed and the checkout is hidden."""
    with overlaid_system(tmp_path_factory.mktemp("layers")) as prefix:
        # Minimal systems tell dpkg to leave out man pages.
        run(*prefix, "dpkg", "--no-triggers", "--path-include=/*", "--install", deb)
        yield prefix


@pytest.fixture
def public_path():
    """Only root may enter tmp_path."""
    directory = Path(tempfile.mkdtemp(prefix="perfjoule-"))
    directory.chmod(0o755)
    yield directory
    shutil.rmtree(directory)
