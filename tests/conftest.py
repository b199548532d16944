import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import COMMAND, IN_GUEST  # noqa: E402
from harness.cgroups import Cgroups  # noqa: E402
from harness.collectd import Collectd  # noqa: E402
from harness.command import NOBODY  # noqa: E402
from harness.gpus import Nvml  # noqa: E402
from harness.metrics import Serve  # noqa: E402
from harness.outcomes import may_be_chance  # noqa: E402
from harness.sysfs import Sysfs  # noqa: E402

SOFTWARE_EVENTS = ("cpu-clock", "page-faults")

failures = {}


def note_in_tally(item, report):
    path = item.config.getoption("--tally")
    if path and (report.when == "call" or not report.passed):
        reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""
        with path.open("a") as tally:
            tally.write(f"{report.outcome}\t{item.nodeid}\t{' '.join(reason.split())}\n")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    note_in_tally(item, report)
    if report.failed:
        guest = (item.funcargs or {}).get("booted")
        is_chance = call.excinfo and may_be_chance(call.excinfo.value, guest.console() if guest else "")
        name = item.nodeid.split("::")[0] if item.get_closest_marker("in_order") else item.nodeid
        failures[name] = failures.get(name, True) and is_chance


def pytest_addoption(parser):
    parser.addoption("--chance-list", type=Path, help="if all failures may be chance, list their tests in this file")
    parser.addoption("--tally", type=Path, help="add each test's outcome to this file, for tests/tally")


def stresses_bpf(item):
    engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
    return bool(item.get_closest_marker("stress")) and engine != "Groups"


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if stresses_bpf(item) != IN_GUEST])
    items[:] = [item for item in items if stresses_bpf(item) == IN_GUEST]


def pytest_sessionfinish(session, exitstatus):
    path = session.config.getoption("--chance-list")
    if path and exitstatus == pytest.ExitCode.TESTS_FAILED and failures and all(failures.values()):
        path.write_text("".join(f"{name}\n" for name in failures))


@pytest.fixture(params=["Groups", "BPF"])
def engine(request):
    return request.param


@pytest.fixture
def cgroups():
    assert os.geteuid() == 0, "these tests make cgroups and count them, so they need root"
    tree = Cgroups()
    yield tree
    tree.close()


@pytest.fixture(scope="session")
def in_memory():
    """A directory that outlives every test's processes, whatever the order of its fixtures."""
    with tempfile.TemporaryDirectory(prefix="perfjoule-", dir="/dev/shm") as directory:
        os.chmod(directory, 0o755)
        yield directory


@pytest.fixture
def sysfs(in_memory):
    """In memory, so that a busy disk cannot hold its sensors up."""
    directory = Path(tempfile.mkdtemp(dir=in_memory))
    tree = Sysfs(directory)
    yield tree
    tree.stop()
    shutil.rmtree(directory, ignore_errors=True)  # what is still being written goes at the end


@pytest.fixture
def nvml(sysfs):
    return Nvml(sysfs.root)


@pytest.fixture
def unprivileged(sysfs):
    """The build may lie where only root can reach it."""
    sysfs.root.chmod(0o755)
    return {"prefix": NOBODY, "command": shutil.copy(COMMAND, sysfs.root)}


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
        settings.setdefault("has_books", "SysfsRoot" in settings or settings.get("EnergySource") == "Estimate")
        options.update({key: settings.pop(key) for key in list(settings) if key[0].isupper()})
        options = {key: value for key, value in options.items() if value is not None}
        daemons.append(Collectd(tmp_path / f"collectd{next(serial)}", options, **settings))
        cgroups.daemons.append(daemons[-1])
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.stop()
        daemon.assert_books_were_checked()


@pytest.fixture
def collectd(prepare):
    """The same, running."""

    def start(**settings):
        daemon = prepare(**settings).start()
        if settings.get("Engine") == "BPF":
            assert daemon.last["self/plugin/count-engine_bpf"] == 1, daemon.log
        return daemon

    return start


@pytest.fixture
def serve(tmp_path, cgroups, host_root):
    """Starts `perfjoule serve` on a free port."""
    started = []

    def start(*flags, **settings):
        started.append(Serve(tmp_path, "--cgroup-root", cgroups.root, "--host-root", host_root, *flags, **settings))
        cgroups.daemons.append(started[-1])
        return started[-1]

    yield start
    for daemon in started:
        daemon.stop()
