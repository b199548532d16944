import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness.cgroups import Cgroups  # noqa: E402
from harness.collectd import Collectd  # noqa: E402
from harness.sysfs import Sysfs  # noqa: E402

SOFTWARE_EVENTS = ("cpu-clock", "page-faults")


@pytest.fixture(params=["Groups", "BPF"])
def engine(request):
    return request.param


@pytest.fixture
def cgroups():
    assert os.geteuid() == 0, "these tests make cgroups and count them, so they need root"
    tree = Cgroups()
    yield tree
    tree.close()


@pytest.fixture
def sysfs():
    """In memory, so that a busy disk cannot hold its sensors up."""
    directory = Path(tempfile.mkdtemp(prefix="perfjoule-", dir="/dev/shm"))
    tree = Sysfs(directory)
    yield tree
    tree.stop()
    shutil.rmtree(directory)


@pytest.fixture
def host_root(tmp_path):
    (tmp_path / "host").mkdir()
    return tmp_path / "host"


@pytest.fixture
def prepare(tmp_path, cgroups, host_root):
    """Makes a collectd that is not yet running. Capitalised keywords are the plugin's options."""
    daemons = []
    serial = itertools.count()

    def make(**settings):
        options = {
            "CgroupRoot": cgroups.root,
            "Events": SOFTWARE_EVENTS,
            "ReportTotals": True,
            "HostRoot": host_root,
            "EnergySource": "Auto" if "SysfsRoot" in settings else "None",
        }
        options.update({key: settings.pop(key) for key in list(settings) if key[0].isupper()})
        options = {key: value for key, value in options.items() if value is not None}
        daemons.append(Collectd(tmp_path / f"collectd{next(serial)}", options, **settings))
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.stop()


@pytest.fixture
def collectd(prepare):
    """The same, running."""

    def start(**settings):
        daemon = prepare(**settings).start()
        if settings.get("Engine") == "BPF":
            assert daemon.last["self/plugin/count-engine_bpf"] == 1, daemon.log
        return daemon

    return start
