"""The ledger under SIGKILL, failing disks and a clock that steps."""

import random
import shutil
import subprocess
import time

import pytest
from harness import THOROUGH, preloading, runtimes, wait_for
from harness.ledger import HOUR, MARCH, MadeUp, bill, by_keys, query, total_uj
from harness.outcomes import assert_between, near
from harness.runtimes import container_id

WATTS = 100
TOTAL = "socket/0/energy-package"


@pytest.fixture
def sensor(sysfs, cgroups):
    cgroups.make("a")
    cgroups.start("a", "spin", 600, 0.1)
    return sysfs.zone("0", "package-0", WATTS)


@pytest.fixture
def usual(sysfs, sensor):
    return {"Engine": "Groups", "SysfsRoot": sysfs.root, "IdleWatts": 20, "LedgerPeriod": 1, "StateFile": ""}


def published_uj(daemon):
    return [round(joules * 1e6) for joules in daemon.series(TOTAL)]


def test_two_hundred_kills_lose_a_sweep_each_at_most_and_repeat_nothing(prepare, usual, sensor, sysfs, cgroups):
    """The container never gets its labels, so its joules are always among those that wait."""
    path, dice, booked_uj, n_booked, n_lost = sysfs.root / "ledger.db", random.Random(1), 0, 0, []
    cgroups.make(unnamed := f"docker-{container_id('unnamed')}.scope")
    cgroups.start(unnamed, "spin", 600, 0.1)

    for _ in range(200):
        before_uj = sensor.used_uj
        daemon = prepare(Ledger=path, GroupBy="team", interval=0.12, **usual).launch("-f")
        if path.exists() and dice.random() < 0.1:
            time.sleep(dice.uniform(0, 0.25))
        else:
            wait_for(lambda: len(daemon.sweeps) > 1, lambda: daemon.log, step=0.002)
            time.sleep(daemon.interval + dice.uniform(-0.02, 0.02))  # around the next sweep and its write
        daemon.process.kill()
        daemon.process.wait()

        added_uj, totals = total_uj(path) - booked_uj, published_uj(daemon)
        booked_uj += added_uj
        n_booked += added_uj > 0
        assert 0 <= added_uj <= sensor.used_uj - before_uj + WATTS * 10**4
        assert added_uj in totals or added_uj > max(totals, default=-1) or added_uj < totals[1]
        n_lost.append(sum(total > added_uj for total in totals))

    metered_s = query(path, "SELECT sum(end_ns - begin_ns) FROM metered")[0][0] / 1e9
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert len(query(path, "SELECT * FROM gaps")) >= n_booked - 1
    assert_between(120, n_booked, 200)
    assert query(path, "SELECT sum(metered_ns) FROM books")[0][0] / 1e9 == pytest.approx(metered_s)
    joules = by_keys(bill(path))
    print(f"\n{booked_uj / 1e6:.1f} J in {metered_s:.2f} s; kills that lost a published sweep: {sum(n_lost)}")
    assert_between(0, max(n_lost), 1)
    assert booked_uj / 1e6 == near(WATTS * metered_s, 0.01)
    assert float(joules[f"container_{container_id('unnamed')[:12]}"]) == near(float(joules["a"]), 0.2)


@pytest.mark.parametrize("trouble, words", [("full", "Make room"), ("fills up", ""), ("read-only", "Read-only")])
def test_joules_wait_for_a_disk_that_is_full_or_read_only(collectd, usual, sensor, sysfs, tmp_path, trouble, words):
    def inside(script):
        command = ["nsenter", "--mount", f"--target={daemon.pid}", "sh", "-c", script]
        return subprocess.run(command, capture_output=True, text=True).stdout

    (disk := tmp_path / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=2m,{'ro' if trouble == 'read-only' else 'rw'} none {disk}"
    mount += f" && ! cat /dev/zero >{disk}/filler" if trouble == "full" else ""
    prefix = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    daemon = collectd(Ledger=disk / "ledger.db", prefix=prefix, interval=0.1, **usual)
    daemon.wait(3)
    inside(f"cat /dev/zero >>{disk}/filler")
    daemon.until_logged(words)
    assert "cgroup/a/power-package" in daemon.wait(15)

    inside(f"mount -o remount,rw {disk}; rm {disk}/filler")
    daemon.until_logged("is written again" if words else "")
    with sysfs.lock:
        sensor.watts = 0
    daemon.wait(4)
    inside(f"sqlite3 -readonly {disk}/ledger.db \"VACUUM INTO '{tmp_path}/copy.db'\"")
    assert bill(tmp_path / "copy.db")["metered_joules"] * 10**6 == published_uj(daemon)[-1]
    assert not query(tmp_path / "copy.db", "SELECT * FROM gaps") and len(daemon.complaints()) <= 1


@pytest.mark.parametrize("returns", [True, False])
def test_a_stalled_disk_holds_up_no_sweep_and_no_stop(collectd, usual, cgroups, host_root, tmp_path, returns):
    path, hang = tmp_path / "ledger.db", tmp_path / "hang"
    env = {"SLOW_PATH": "ledger.db", "SLOW_WHILE": hang}
    daemon = collectd(Ledger=path, preload=preloading("slow_file"), env=env, interval=0.1, **usual)
    daemon.wait(3)
    hang.touch()
    daemon.wait(2)
    stalled_uj = total_uj(path)
    runtimes.docker(host_root, container_id("job"), "job")
    cgroups.make(job := f"docker-{container_id('job')}.scope")
    daemon.wait()
    cgroups.run(job, "burn", 0.05)
    cgroups.remove(job)
    assert "cgroup/a/power-package" in daemon.wait(15) and total_uj(path) == stalled_uj

    if returns:
        hang.unlink()
    daemon.stop()
    assert (total_uj(path) == published_uj(daemon)[-1]) == returns == ("container_job" in by_keys(bill(path)))
    assert ("has a gap" in daemon.log) != returns


def test_the_ledger_goes_on_while_collectd_waits_for_a_clock_that_was_set_back(collectd, usual, tmp_path):
    path, offset = tmp_path / "ledger.db", tmp_path / "offset"
    offset.write_text("0")
    daemon = collectd(Ledger=path, preload=preloading("step_clock"), env={"CLOCK_OFFSET_FILE": offset}, **usual)
    offset.write_text("3600")
    daemon.until(lambda sweep: sweep.time > time.time() + 3000)
    offset.write_text("0")
    daemon.until_logged("the clock has been set back")

    n_sweeps, before = len(daemon.sweeps), total_uj(path)
    wait_for(lambda: total_uj(path) > 2 * before, "the ledger to grow")
    assert len(daemon.sweeps) == n_sweeps and "too old" not in daemon.log


def test_a_clock_that_steps_loses_repeats_and_prunes_nothing(collectd, usual, tmp_path):
    path, offset = tmp_path / "ledger.db", tmp_path / "offset"
    offset.write_text("0")
    env = {"CLOCK_OFFSET_FILE": offset}
    daemon = collectd(Ledger=path, LedgerDays=1, preload=preloading("step_clock"), env=env, interval=0.1, **usual)
    for seconds in (0, -2, 400 * 86400, 400 * 86400 - 1):
        offset.write_text(str(seconds))
        count = len(daemon.sweeps)
        wait_for(lambda: len(daemon.sweeps) > count + 12, "sweeps")
    offset.write_text("0")
    wait_for(lambda: query(path, "SELECT period < 1e4 + strftime('%s') FROM entries ORDER BY id DESC")[0][0], "today")
    offset.write_text(str(400 * 86400 + 1))
    count = len(daemon.sweeps)
    wait_for(lambda: len(daemon.sweeps) > count, "a sweep that is newer than all before")
    daemon.stop()

    assert total_uj(path) == published_uj(daemon)[-1] == bill(path)["metered_joules"] * 10**6
    assert query(path, "SELECT sum(metered_ns) FROM books")[0][0] / 1e9 * WATTS == near(total_uj(path) / 1e6, 0.02)
    assert query(path, "SELECT max(period) - min(period) FROM entries")[0][0] > 399 * 86400


def test_a_boot_in_1970_loses_nothing_even_if_a_name_comes_late(collectd, usual, cgroups, host_root, tmp_path):
    path, offset, began = tmp_path / "ledger.db", tmp_path / "offset", time.time()
    ledger = MadeUp(path, host="test")
    for age in range(50, 1, -1):
        ledger.period(int(began) // HOUR * HOUR - age * HOUR, {"old": 1})
    ledger.db.close()

    offset.write_text(str(100 - int(began)))
    daemon = collectd(Ledger=path, preload=preloading("step_clock"), env={"CLOCK_OFFSET_FILE": offset}, **usual)
    cgroups.make(job := f"docker-{container_id('late')}.scope")
    cgroups.start(job, "spin", 600, 0.1)
    wait_for(lambda: len(daemon.sweeps) > 3, "sweeps")
    runtimes.docker(host_root, container_id("late"), "late")
    daemon.until(lambda sweep: "container_late" in sweep.names())
    offset.write_text("0")
    daemon.wait(3)
    daemon.stop()

    found = bill(f"--from={time.strftime('%FT%TZ', time.gmtime(began - 2))}", path)
    assert found["metered_joules"] * 10**6 == published_uj(daemon)[-1] and not found["warnings"]
    assert by_keys(found).keys() == {"a", "container_late"} and by_keys(bill(path))["old"] == 49


@pytest.fixture(scope="module")
def old_ledger(tmp_path_factory):
    """Of version 1, and large enough for its migration to take a while."""
    ledger = MadeUp(tmp_path_factory.mktemp("old") / "ledger.db", host="test")
    for hour in range(6000):
        usage = {f"w{(hour + n) % 500}": n + 1 for n in range(8)}
        ledger.period(MARCH - hour * HOUR, usage, idle=5, part=(hour % 7, HOUR))
    ledger.db.close()
    return ledger.path


def old_rows(path):
    return query(path, "SELECT * FROM energy WHERE period <= ? ORDER BY period, line, workload", MARCH)


def test_kills_during_the_migration_lose_nothing(prepare, usual, old_ledger, tmp_path):
    """The kills come at random, from when the write-ahead log appears until a little after the commit."""
    expected, dice, versions = old_rows(old_ledger), random.Random(1), []

    def migrate(path, seconds):
        daemon = prepare(Ledger=shutil.copy(old_ledger, path), interval=0.1, **usual).launch("-f")
        wait_for(path.with_name(f"{path.name}-wal").exists, lambda: daemon.log, step=0.001)
        began = time.monotonic()
        wait_for(lambda: time.monotonic() > began + seconds or version(path) == 2, "the migration", step=0.001)
        daemon.process.kill()
        daemon.process.wait()
        return time.monotonic() - began

    def version(path):
        return query(path, "PRAGMA user_version")[0][0]

    whole_s = migrate(tmp_path / "whole.db", 30)
    for n in range(100 if THOROUGH else 12):
        migrate(path := tmp_path / f"{n}.db", dice.uniform(0, 1.3 * whole_s))
        versions.append(version(path))
        assert old_rows(path) == expected and query(path, "PRAGMA integrity_check") == [("ok",)]
        if n % 4 == 0:
            (daemon := prepare(Ledger=path, interval=0.1, **usual).start()).stop()
            assert version(path) == 2 and old_rows(path) == expected and not daemon.complaints()
            assert bill(path, old_ledger)["metered_joules"] * 10**6 == total_uj(path)
    print(f"\nthe migration took {whole_s:.2f} s, and {versions.count(1)} of {len(versions)} kills came before its end")
    assert_between(2, versions.count(1), len(versions))


@pytest.mark.parametrize("room_kb", [0, 64, 600])
def test_a_disk_that_fills_during_the_migration_loses_nothing(collectd, usual, old_ledger, tmp_path, room_kb):
    (disk := tmp_path / "disk").mkdir()
    size_kb = old_ledger.stat().st_size // 1024 + room_kb
    mount = f"mount -t tmpfs -o size={size_kb}k none {disk} && cp {old_ledger} {disk}"
    prefix = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    daemon = collectd(Ledger=disk / "ledger.db", prefix=prefix, interval=0.1, **usual)
    daemon.until_logged("Make room")
    daemon.wait(3)

    # A process of ours keeps the mount there once the daemon has gone.
    inside = ["nsenter", "--mount", f"--target={daemon.pid}", "sh", "-c"]
    script = f"mount -o remount,size=100m {disk} && read _; cp {disk}/ledger.db {tmp_path}"
    with subprocess.Popen([*inside, script], stdin=subprocess.PIPE):
        daemon.until_logged("is written again")
        daemon.stop()
    assert old_rows(tmp_path / "ledger.db") == old_rows(old_ledger)
    assert total_uj(tmp_path / "ledger.db") == total_uj(old_ledger) + published_uj(daemon)[-1]
