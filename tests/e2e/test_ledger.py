"""The ledger, as the daemon writes it."""

import fcntl
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from harness import COMMAND, SOURCE, runtimes, wait_for
from harness.bmc import Redfish
from harness.command import perfjoule
from harness.ledger import SAMPLE, MadeUp, bill, by_keys, export, query, run_sql, total_uj
from harness.runtimes import container_id, pod_cgroup


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture
def start(collectd, cgroups, sysfs, path):
    sysfs.zone("0", "package-0", 80)
    sysfs.zone("0:0", "dram", 8)
    cgroups.make("steady")
    cgroups.start("steady", "spin", 120, 0.1)
    usual = {"Ledger": path, "LedgerPeriod": 1, "SysfsRoot": sysfs.root, "IdleWatts": 20, "GroupBy": "team"}
    return lambda **options: collectd(**{"Engine": "Groups", **usual, **options})


def microjoules(daemon, subject, domain="package"):
    return round(daemon.total(f"{subject}/energy-{domain}") * 1e6)


def measured(daemon):
    return microjoules(daemon, "socket/0") + microjoules(daemon, "socket/0", "dram")


def await_write(path):
    def revision():
        try:
            return query(path, "SELECT revision FROM ledger")[0][0]
        except sqlite3.OperationalError:
            return 0

    known = revision()
    wait_for(lambda: revision() > known, "a write")


def test_after_clean_stops_it_has_every_microjoule_of_the_series_and_a_gap(start, cgroups, host_root, path, engine):
    runs = []
    for name in ("first", "second"):
        runs.append(start(Engine=engine, hostname="node.7"))
        runtimes.docker(host_root, container_id(name), name, {"team": "data"})
        cgroups.make(job := f"docker-{container_id(name)}.scope")
        time.sleep(0.05)
        cgroups.run(job, "burn", 0.1)
        cgroups.remove(job)
        runs[-1].wait(8)
        runs[-1].stop()

    assert total_uj(path) == sum(map(measured, runs))
    for domain in ("package", "dram"):
        found = dict(query(path, f"SELECT workload || line, sum({domain}_uj) FROM energy GROUP BY 1"))
        assert found["container_secondworkload"] == microjoules(runs[1], "cgroup/container_second", domain) > 0
        assert found["other"] == sum(microjoules(run, "balance/0", f"{domain}_other") for run in runs)

    found = bill("--by=host,team", path)
    teams = sum(microjoules(run, "by_team/data", domain) for run in runs for domain in ("package", "dram"))
    assert by_keys(found)["node.7 data"] * 10**6 == teams and 50 < found["coverage_percent"] < 100
    cgroups.assert_cpu_time(float(by_keys(found, "cpu_seconds")["node.7 data"]), 0.2, within=0.1)

    ((begin_ns, end_ns),) = query(path, "SELECT * FROM gaps")
    assert runs[0].last.time - 0.01 < begin_ns / 1e9 < end_ns / 1e9 < runs[1].sweeps[0].time
    assert query(path, "SELECT max(metered_ns) FROM books") == [(10**9,)]
    assert path.with_name("ledger.db-wal").stat().st_size == 0


def test_a_bill_says_that_it_is_early_and_can_wait_for_all_of_a_job(start, cgroups, path):
    cgroups.make("job")
    daemon = start(interval=2)
    await_write(path)
    cgroups.run("job", "burn", 0.3)
    early, whole = bill(path), bill("--wait=60", path)
    assert "is early" in str(early["warnings"]) and not whole["warnings"]

    daemon.wait()
    daemon.stop()
    last = bill(path)
    assert by_keys(whole)["job"] == by_keys(last)["job"] > 0 and not last["warnings"]


def test_late_labels_move_a_dead_containers_joules(start, cgroups, host_root, path):
    daemon = start()
    cgroups.make(job := f"docker-{container_id('late')}.scope")
    daemon.wait()
    cgroups.run(job, "burn", 0.1)
    cgroups.remove(job)
    daemon.wait(6)
    early = by_keys(bill("--by=workload,team", path))

    runtimes.docker(host_root, container_id("late"), "late", {"team": "web"})
    daemon.until(lambda sweep: "web" in sweep.names("by_team"))
    daemon.stop()
    late = by_keys(bill("--by=workload,team", path))
    assert late.keys() == {"container_late web", "steady unassigned"}
    assert late["container_late web"] == early[f"container_{container_id('late')[:12]} unassigned"] > 0


def test_requests_come_from_the_runtimes_files_and_count_while_a_container_sleeps(start, cgroups, host_root, path):
    runtimes.containerd(host_root, container_id("app"), "shop", "api", "app", shares=71)
    runtimes.docker(host_root, container_id("db"), "db", shares=2048)
    cgroups.make(pod_cgroup("api", container_id("app")), f"docker-{container_id('db')}.scope")
    daemon = start()
    daemon.wait(9)
    daemon.stop()

    found = dict(query(path, "SELECT workload, max(requested_us) FROM energy WHERE line = 'workload' GROUP BY 1"))
    assert found == pytest.approx({"k8s_shop_api_app": 70_000, "container_db": 2_000_000, "steady": 0}, abs=20)


def test_only_one_daemon_writes_and_a_successor_takes_over(start, prepare, sysfs, path):
    before_uj = sum(counter.used_uj for counter in sysfs.counters)
    first = start()
    await_write(path)
    assert prepare(Ledger=path, SysfsRoot=sysfs.root, has_books=False).launch("-T").process.wait(30) == 0
    assert "only the plugin" in perfjoule("top", "--count=1", "--interval=0.1", "--ledger", path).stderr
    second = start()
    second.wait(6)
    first.stop()
    second.until_logged("is written again")
    second.stop()

    assert len(second.complaints()) == 1 and "another daemon" in second.complaints()[0] and not first.complaints()
    assert measured(first) < total_uj(path) <= sum(counter.used_uj for counter in sysfs.counters) - before_uj
    spans = query(path, "SELECT min(begin_ns), max(end_ns) FROM entries GROUP BY run ORDER BY 1")
    assert len(spans) == 2 and spans[0][1] <= spans[1][0] + 10**6
    assert bill(path)["warnings"] == []


def spoil_a_page(path):
    shutil.copy(SAMPLE, path)
    ((page,),) = query(path, "SELECT rootpage FROM sqlite_master WHERE name = 'usage'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda path: path.write_text("the only copy\n" * 100), "damaged"),
        (spoil_a_page, "damaged"),
        (lambda path: run_sql(path, "CREATE TABLE theirs (a)"), "not a ledger"),
        (lambda path: run_sql(shutil.copy(SAMPLE, path), "PRAGMA user_version = 3"), "newer perfjoule"),
    ],
    ids=["text", "page", "foreign", "newer"],
)
def test_a_bad_file_is_left_as_it_is_and_joules_wait_until_it_is_moved(start, path, spoil, words):
    spoil(path)
    before = path.read_bytes()
    daemon = start()
    daemon.wait(5)
    refused = perfjoule("bill", path)
    assert path.read_bytes() == before and refused.returncode == 1 and words in refused.stderr

    path.rename(path.with_suffix(".bad"))
    daemon.until_logged("is written again")
    daemon.stop()
    assert total_uj(path) == measured(daemon) and len(daemon.complaints()) == 1 and words in daemon.complaints()[0]


@pytest.mark.parametrize("moved", ["ledger.db", "ledger.db*"])
def test_a_ledger_that_is_moved_away_is_begun_anew_and_the_two_have_all(start, cgroups, host_root, path, moved):
    """A container gets its labels only afterwards, so some of the joules to be moved are in the other file."""
    daemon = start()
    cgroups.make(job := f"docker-{container_id('late')}.scope")
    cgroups.start(job, "spin", 120, 0.1)
    daemon.wait(6)
    (old := path.parent / "old").mkdir()
    subprocess.run(f"mv {moved} old", shell=True, cwd=path.parent, check=True)
    daemon.wait(3)
    runtimes.docker(host_root, container_id("late"), "late", {"team": "web"})
    daemon.until(lambda sweep: "web" in sweep.names("by_team"))
    daemon.stop()
    assert bill(path, old / path.name)["metered_joules"] * 10**6 == measured(daemon)


def test_what_the_options_leave_out_once_it_has_a_name_becomes_other(start, cgroups, host_root, path):
    daemon = start(Cgroup="container_late", IgnoreSelected=True)
    cgroups.make(job := f"docker-{container_id('late')}.scope")
    daemon.wait()
    cgroups.run(job, "burn", 0.1)
    runtimes.docker(host_root, container_id("late"), "late")
    daemon.wait(8)
    daemon.stop()
    assert by_keys(found := bill(path)).keys() == {"steady"} and found["metered_joules"] * 10**6 == measured(daemon)


def test_readers_and_the_export_do_not_disturb_the_daemon(start, path, tmp_path):
    daemon = start()
    await_write(path)
    older = shutil.copy(export(path, tmp_path / "fleet"), tmp_path / "older.db")
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM energy").fetchall()
        for _ in range(3):
            await_write(path)
    daemon.stop()

    assert 0 < total_uj(older) < total_uj(export(path, tmp_path / "fleet")) == measured(daemon)
    assert bill(older, tmp_path / "fleet", path)["metered_joules"] * 10**6 == measured(daemon)
    assert not daemon.complaints()


@pytest.mark.parametrize("hold", ["flock", "lockf", "query"])
def test_a_reader_that_holds_on_across_a_start_costs_nothing(start, path, hold):
    first = start()
    first.stop()
    with path.open("rb") as file, closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as reader:
        if hold == "query":
            reader.execute("BEGIN").execute("SELECT * FROM energy").fetchone()
        else:
            getattr(fcntl, hold)(file, fcntl.LOCK_SH)
        second = start()
        second.wait(3)
        second.stop()
        assert bill(path)["metered_joules"] * 10**6 == measured(first) + measured(second) and not second.complaints()


def test_anyone_who_may_read_the_file_can_query_it_after_a_stop(start, sysfs, unprivileged):
    start(Ledger=sysfs.root / "ledger.db").stop()
    for file in sysfs.root.glob("ledger.db*"):
        file.chmod(0o644)
    shell = ["sqlite3", "-readonly", sysfs.root / "ledger.db", "SELECT sum(energy_uj) FROM energy"]
    assert int(subprocess.check_output([*unprivileged["prefix"], *shell])) == total_uj(sysfs.root / "ledger.db")


@pytest.mark.parametrize("name", ["clone", "test"])
def test_a_running_host_and_its_clone_are_billed_in_full_and_their_past_once(start, path, tmp_path, name):
    original = start(LedgerPeriod=3600)
    original.wait(2)
    subprocess.run(["sqlite3", "-readonly", path, f".backup {tmp_path}/clone.db"], check=True)
    clone = start(Ledger=tmp_path / "clone.db", hostname=name, LedgerPeriod=3600)
    original.stop()
    clone.wait(3)
    clone.stop()

    for ledger in (path, tmp_path / "clone.db"):
        export(ledger, tmp_path / "fleet")
    for files in ([tmp_path / "fleet"], [path, tmp_path / "clone.db"]):
        assert bill(*files)["metered_joules"] * 10**6 == measured(original) + measured(clone)


@pytest.mark.parametrize("backup", ["export", "cp"])
def test_a_backup_that_is_restored_after_a_kill_is_whole_and_no_export_loses_anything(start, path, tmp_path, backup):
    runs = [start()]
    runs[0].stop()
    saved = export(path, tmp_path / "backups") if backup == "export" else shutil.copy(path, tmp_path / "backup")
    start().stop()
    killed = start()
    await_write(path)
    killed.process.kill()
    killed.process.wait()
    exported_uj = total_uj(export(path, tmp_path / "fleet"))

    shutil.move(saved, path)
    runs.append(start())
    runs[1].stop()
    assert total_uj(path) == sum(map(measured, runs)) and query(path, "PRAGMA integrity_check") == [("ok",)]
    assert total_uj(export(path, tmp_path / "fleet")) == exported_uj + measured(runs[1])
    assert len(runs[1].complaints()) == 1 and "log of an earlier file" in runs[1].complaints()[0]


def test_the_manuals_backup_and_restore(start, path, tmp_path):
    def follow(script):
        script = script.replace("/var/lib/collectd/perfjoule.db", str(path)).replace("/srv/ledgers", str(tmp_path))
        shell = f"systemctl() {{ :; }}; PATH={COMMAND.parent}:$PATH; {script}"
        subprocess.run(["bash", "-ec", shell], check=True)

    back_up, restore = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/reference/ledger.md").read_text(), re.S)[:2]
    (first := start()).stop()
    follow(back_up)
    path.write_text("spoilt")
    follow(restore.replace("HOST-ID", "test-*"))
    (second := start()).stop()
    assert total_uj(path) == measured(first) + measured(second) and not second.complaints()


@pytest.mark.parametrize("script, words", [("rm $1", "deleted"), ("cp $0 $1", "overwritten"), ("mv $0 $1", "replaced")])
def test_a_ledger_that_is_lost_while_in_use_is_noticed_and_writing_goes_on(start, path, tmp_path, script, words):
    daemon = start()
    await_write(path)
    backup = export(path, tmp_path / "backups")
    daemon.wait(2)
    await_write(path)
    subprocess.run(["sh", "-c", script, backup, path], check=True)
    daemon.until_logged(words)
    daemon.stop()
    assert query(path, "PRAGMA integrity_check") == [("ok",)]
    assert 0 < bill(path)["metered_joules"] * 10**6 < measured(daemon)


def test_a_bmc_that_never_answers_shows_in_the_bill(start, path, tmp_path):
    with closing(Redfish(tmp_path)) as bmc:
        bmc.resources["/redfish/v1"] = lambda handler: bmc.is_over.wait(60)
        daemon = start(**bmc.options)
        daemon.wait(6)
    daemon.stop()

    found = bill(path)
    (host,) = found["hosts"]
    assert found["coverage_percent"] == 0 and found["metered_joules"] * 10**6 == measured(daemon)
    assert host["domains"]["rest"]["missing_seconds"] == host["domains"]["package"]["metered_seconds"] > 1
    assert len(found["warnings"]) == 1 and "missing the domain rest for" in found["warnings"][0]


def test_after_a_stop_the_file_alone_has_all_although_it_has_a_reader(start, path, tmp_path):
    daemon = start()
    await_write(path)
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as reader:
        reader.execute("SELECT * FROM energy").fetchall()
        daemon.stop()
        subprocess.run(["cp", path, tmp_path / "copy.db"], check=True)
    assert total_uj(tmp_path / "copy.db") == measured(daemon)


def test_a_clock_that_is_years_ahead_at_the_start_prunes_nothing(start, path):
    ledger = MadeUp(path, host="test")
    for hour in range(48):
        ledger.period(1_500_001_200 + hour * 3600, {"a": 1})
    ledger.db.close()
    daemon = start(LedgerDays=3)
    daemon.wait(6)
    daemon.stop()
    assert by_keys(bill(path))["a"] == 48


def test_old_periods_and_their_workloads_are_pruned(start, path):
    hour = int(time.time()) // 3600 * 3600
    ledger = MadeUp(path, host="test")
    for age in range(100, 1, -1):
        ledger.period(hour - age * 3600, {"ancient" if age > 60 else "recent": 1}, idle=1)
    ledger.db.close()

    daemon = start(LedgerDays=2)
    daemon.wait(6)
    daemon.stop()
    assert by_keys(bill(path))["recent"] == 48
    assert query(path, "SELECT min(period) FROM energy") == [(hour - 49 * 3600,)]
    assert by_keys(bill(path)).keys() == {name for (name,) in query(path, "SELECT workload FROM workloads")}
    assert "has been pruned" in perfjoule("bill", "--to=2020-01-02", "--from=2020-01-01", path, old_host(path)).stdout


def old_host(path):
    return MadeUp(path.with_name("old.db"), "old").period(1577880000, {"a": 1}).path


@pytest.mark.parametrize(
    "sample, published",
    [
        (SAMPLE, {"data": "110.024538", "shop": "37.476782", "unassigned": "18.893134"}),
        (SAMPLE.with_name("ledger-v2.db"), {"data": "41.298161", "shop": "16.020628", "unassigned": "15.621291"}),
    ],
    ids=["v1", "v2"],
)
def test_each_released_sample_is_billed_and_carried_on(start, path, tmp_path, sample, published):
    assert {team: str(joules) for team, joules in by_keys(bill("--by=team", sample)).items()} == published
    run_sql(shutil.copy(sample, path), "CREATE VIEW mine AS SELECT sum(energy_uj) FROM energy")
    daemon = start(LedgerDays=36500)
    daemon.stop()

    assert set(query(sample, "SELECT * FROM energy")) < set(query(path, "SELECT * FROM energy"))
    assert query(sample, "SELECT * FROM gaps") == query(path, "SELECT * FROM gaps")[:-1]
    assert query(path, "SELECT * FROM mine") == [(total_uj(sample) + measured(daemon),)]
    assert bill(sample, path)["metered_joules"] * 10**6 == total_uj(path)


def test_a_new_ledger_and_a_migrated_one_have_the_released_columns(start, path, tmp_path):
    def columns(file, kind):
        sql = "SELECT m.name, c.name FROM sqlite_master AS m, pragma_table_info(m.name) AS c WHERE m.type = ?"
        return query(file, sql, kind)

    start().stop()
    for file in (path, export(SAMPLE, tmp_path / "fleet")):
        assert columns(file, "view") == columns(SAMPLE, "view")
        assert set(columns(file, "table")) == set(columns(SAMPLE.with_name("ledger-v2.db"), "table"))


def test_without_a_sensor_it_has_cpu_time_and_says_that_nothing_was_metered(start, path):
    daemon = start(EnergySource="None", has_books=False)
    daemon.wait(2)
    daemon.stop()
    found = bill(path)
    assert found["coverage_percent"] == 0 == found["metered_joules"] and by_keys(found, "cpu_seconds")["steady"] > 0


@pytest.mark.parametrize("flag, words", [("--ledger=/no/such/db", "its directory"), ("--ledger-period=7", "divides")])
def test_check_says_what_is_wrong(flag, words):
    result = perfjoule("check", flag)
    assert words in result.stdout + result.stderr


def test_the_bill_of_a_host_without_an_energy_source_says_what_to_do(collectd, tmp_path):
    daemon = collectd(Ledger=tmp_path / "db")
    daemon.wait(2)
    daemon.stop()
    text = perfjoule("bill", tmp_path / "db").stdout
    assert text.startswith("No energy was metered") and "has no energy source" in text


def test_a_host_that_never_rests_says_everywhere_that_its_floor_is_assumed(collectd, cgroups, sysfs, path, tmp_path):
    sysfs.zone("0", "package-0", 90)
    cgroups.make("busy")
    cgroups.start("busy", "spin", 60)
    recording = tmp_path / "recording"
    daemon = collectd(Engine="Groups", Ledger=path, Record=recording, SysfsRoot=sysfs.root)
    daemon.wait(4)
    daemon.stop()

    idle_uj = microjoules(daemon, "balance/0", "package_idle")
    assert 0 < idle_uj < microjoules(daemon, "socket/0") / 3
    assert len(daemon.messages(r"the idle floor of package on socket 0 is assumed, at \d")) == 1
    assert '"floor_assumed": true' in perfjoule("replay", recording, "--json").stdout
    assert "(idle floor assumed)" in perfjoule("replay", recording).stdout
    assert "idle floor, assumed" in perfjoule("explain", "--from", recording, "busy").stdout

    stat = ("stat", f"--sysfs-root={sysfs.root}")
    assert "leaves out an assumed idle floor" in perfjoule(*stat, "--", "sleep", "0.3").stderr
    assert '"floor_assumed": true' in perfjoule(*stat, "--json", "--", "sleep", "0.3").stderr
    assert "floor_assumed" not in perfjoule(*stat, "--json", "--idle-watts=20", "--", "sleep", "0.3").stderr

    found = bill(path, "--by=workload")
    assert [(row["floor_unknown"], row["floor_assumed"]) for row in found["rows"]] == [(True, True)]
    assert found["floor_assumed_joules"] * 10**6 == idle_uj
    assert all(row["floor_assumed"] for row in found["unallocated_rows"])
    assert found["floor_unknown_joules"] == found["rows"][0]["joules"]

    heading, row = perfjoule("bill", path, "--csv").stdout.splitlines()[:2]
    assert ",floor_unknown,floor_assumed," in heading and ",true,true," in row
    assert "are assumed to be idle" in " ".join(perfjoule("bill", path).stdout.split())
