"""Which cgroups are counted, under which names, and within which limits."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import IN_GUEST, PRELOAD, THOROUGH, wait_for
from harness.outcomes import assert_between


def test_leaves_and_cgroups_with_processes_are_counted_by_path(collectd, cgroups):
    cgroups.make("empty/a", "empty/b/c", "busy/child")
    cgroups.start("busy", "hold", 1)
    daemon = collectd()
    assert daemon.last.names() == {"empty_a", "empty_b_c", "busy"}

    cgroups.stop()
    daemon.until(lambda sweep: sweep.names() == {"empty_a", "empty_b_c", "busy_child"})


def test_two_hundred_services_inside_a_system_container_are_one_workload(collectd, cgroups, engine):
    services = [f"lxc.payload.guest/system.slice/s{i}.service" for i in range(200)]
    cgroups.make(*services[:100])
    daemon = collectd(Engine=engine)
    cgroups.make(*services[100:])
    for service in (services[0], services[-1]):
        cgroups.run(service, "faults", 1000)

    daemon.wait(2)
    daemon.assert_count("cgroup/container_guest/count-page-faults", 2000, 3000)
    assert daemon.all_names() == {"container_guest"} and daemon.last["self/plugin/count-cgroups"] == 1


def test_a_parent_that_gains_a_process_is_counted_at_once(collectd, cgroups):
    cgroups.make("parent/child")
    daemon = collectd(interval=2)
    cgroups.run("parent", "burn", 0.5)
    daemon.wait(2)
    cgroups.assert_cpu_time(daemon.total("cgroup/parent/count-cpu-clock") / 1e9, cgroups.cpu_seconds("parent"))


@pytest.mark.parametrize("depth, names", [(0, {"root"}), (1, {"a", "x_service"}), (2, {"a_b"}), (4, set())])
def test_depth_counts_exactly_one_level(collectd, cgroups, engine, depth, names):
    cgroups.make("a/b/c", "x.service")
    daemon = collectd(Depth=depth, Engine=engine)
    cgroups.run("a/b/c", "faults", 500)

    assert daemon.settle().names() == names
    for name in names - {"x_service"}:
        daemon.assert_count(f"cgroup/{name}/count-page-faults", 500)


@pytest.mark.at_rest
def test_the_top_of_the_hierarchy_is_not_charged_for_idle_time(collectd, cgroups, engine):
    cgroups.start(None, "spin", 30, 0.5)
    daemon = collectd(CgroupRoot=cgroups.root.parent, Depth=0, Engine=engine, interval=0.5)
    daemon.wait(4)
    assert_between(0.3, min(daemon.series("cgroup/root/gauge-cpus")[1:]), os.cpu_count() - 0.5)


@pytest.mark.parametrize(
    "options, names",
    [
        ({"Cgroup": "service_web"}, {"service_web"}),
        ({"Cgroup": ["x/one", "/x/two"]}, {"x_one", "x_two"}),
        ({"Cgroup": "/^x/t/"}, {"x_two"}),
        ({"Cgroup": "/^service_/", "IgnoreSelected": True}, {"x_one", "x_two"}),
        ({"IgnoreSelected": True}, {"service_web", "x_one", "x_two"}),
    ],
)
def test_selection_goes_by_series_name_or_path(collectd, cgroups, options, names):
    cgroups.make("web.service", "x/one", "x/two")
    sweep = collectd(**options).last
    assert sweep.names() == names and sweep["self/plugin/count-cgroups"] == len(names)


def test_a_parent_that_is_a_leaf_for_a_moment_gets_no_series(collectd, cgroups, engine):
    daemon = collectd(Engine=engine, interval=1)
    for path in ("a", "a/b", "a/b/c"):
        cgroups.make(path)
        time.sleep(0.02)
    daemon.wait(2)
    assert daemon.all_names() == {"a_b_c"}


def test_a_root_is_waited_for_and_may_be_removed_and_made_again(collectd, cgroups, engine):
    daemon = collectd(CgroupRoot=cgroups.root / "not/yet", Engine=engine, interval=0.5)
    assert daemon.last.names() == set()

    for round in (1, 2):
        cgroups.make("not/yet/a")
        time.sleep(0.05)
        cgroups.run("not/yet/a", "faults", 1000)
        cgroups.remove("not")
        assert "a" in daemon.wait(2).names()
        daemon.assert_count("cgroup/a/count-page-faults", 1000 * round, 1000 * (round + 1))
    assert len(daemon.messages("waiting for it")) == 3


def test_a_root_behind_symlinks_is_waited_for_too(collectd, cgroups, tmp_path):
    (tmp_path / "absolute").symlink_to(f"{cgroups.root}/not/")
    (tmp_path / "relative").symlink_to("absolute/yet")
    daemon = collectd(CgroupRoot=tmp_path / "relative")
    cgroups.make("not/yet/a")
    assert daemon.wait(2).names() == {"a"} and daemon.messages(f"{cgroups.root}/not/yet has appeared")


def test_names_that_would_collide_stay_apart(collectd, cgroups):
    long = "n" * 149
    faults = {"a.b": 1000, "a_b": 2000, "a b": 3000, long + "1": 4000, long + "2": 5000}
    cgroups.make(*faults)
    daemon = collectd()
    for name, count in faults.items():
        cgroups.run(name, "faults", count)

    sweep = daemon.settle()
    found = {int(sweep[f"cgroup/{name}/count-page-faults"]) // 1000: name for name in sweep.names()}
    assert found[2] == "a_b"
    assert re.fullmatch("a_b_[0-9a-f]{8}", found[1]) and re.fullmatch("a_b_[0-9a-f]{8}", found[3])
    assert re.fullmatch("n{118}_[0-9a-f]{8}", found[4]) and re.fullmatch("n{118}_[0-9a-f]{8}", found[5])
    assert collectd().last.names() == sweep.names()


def test_a_brief_run_and_a_long_run_of_a_delegated_service_are_one_series(collectd, cgroups):
    daemon = collectd(interval=0.5)
    for is_brief in (True, False):
        cgroups.make("ci.service")
        time.sleep(0.05)
        os.chown(cgroups.root / "ci.service", 1000, 1000)
        cgroups.run("ci.service", "burn", 0.05)
        if is_brief:
            cgroups.remove("ci.service")
        assert daemon.wait().names() == {"service_ci"}


def test_hostile_names_stay_text_in_series_and_logs(collectd, cgroups):
    for name in (b"\x1b[31mred", b"\xff\xfe", b"%s%n", b'q"\\', "é日".encode(), b".hidden"):
        os.mkdir(os.fsencode(cgroups.root) + b"/" + name)
    assert collectd().last.names() >= {"__31mred", "__", "_s_n", "q__", "_hidden"}

    cgroups.remove()
    cgroups.make("\x1b]0;a\x07", "\x1b]0;b\x07")
    log = collectd(MaxCgroups=1).log
    assert "\\x1b]0;" in log and "\x1b" not in log


def test_max_name_length_bounds_both_instances(collectd, cgroups):
    cgroups.make("x" * 80)
    sweep = collectd(MaxNameLength=63, ReportByCpu=True, DefineEvent=("e" * 70, "cpu-clock"), Events="e" * 70).last
    instances = [part for key in sweep for part in (key.split("/")[1], key.split("/")[2].split("-", 1)[1])]
    assert max(map(len, instances)) == 63


def test_past_max_cgroups_the_rest_are_skipped_counted_and_taken_up_later(collectd, cgroups, engine):
    cgroups.make(*"abcde")
    daemon = collectd(MaxCgroups=3, Engine=engine)
    sweep = daemon.wait(2)
    assert len(sweep.names()) == 3 and sweep["self/plugin/count-cgroups_skipped"] == 2

    waiting = set("abcde") - sweep.names()
    for name in sweep.names():
        cgroups.remove(name)
    daemon.until(lambda sweep: sweep.names() == waiting and sweep["self/plugin/count-cgroups_skipped"] == 0)
    assert len(daemon.messages("MaxCgroups")) == 1 and len(daemon.messages("no cgroup is skipped")) == 1


def test_within_max_files_a_cgroup_is_opened_whole_or_not_at_all(collectd, cgroups):
    each = 2 * os.cpu_count()
    cgroups.make(*(f"c{i}" for i in range(30)))
    nothing = collectd(Engine="Groups", Cgroup="none").last["self/plugin/file_handles-open"]
    daemon = collectd(Engine="Groups", MaxFiles=int(nothing) + 10 * each + 1)

    sweep = daemon.wait()
    assert (sweep["self/plugin/count-cgroups"], sweep["self/plugin/count-cgroups_skipped"]) == (10, 20)
    assert sweep["self/plugin/file_handles-open"] == nothing + 10 * each
    assert len(daemon.complaints()) == 1 and "Raise MaxFiles" in daemon.complaints()[0]


def test_the_count_of_descriptors_is_true(collectd, cgroups, engine):
    cgroups.make("a", "b")
    daemon = collectd(Engine=engine, interval=1)
    ours = [target for target in daemon.descriptors().values() if target.startswith(("anon_inode", "socket"))]
    assert daemon.last["self/plugin/file_handles-open"] == pytest.approx(len(ours), abs=1)


def test_under_a_hard_limit_of_1024_other_plugins_keep_a_reserve(collectd, cgroups):
    cgroups.make(*(f"c{i}" for i in range(100)))
    events = ("cpu-clock", "task-clock", "page-faults", "minor-faults", "context-switches", "cpu-migrations")
    settings = {"Events": events, "prefix": ["prlimit", "--nofile=1024"], "interval": 1}

    groups = collectd(Engine="Groups", **settings)
    counted, skipped = (groups.last[f"self/plugin/count-cgroups{which}"] for which in ("", "_skipped"))
    assert len(groups.descriptors()) < 530 and groups.messages("LimitNOFILE")
    assert counted + skipped == 100 and skipped > 0 and len(groups.last.names()) == counted

    auto = collectd(**settings).last
    assert (auto["self/plugin/count-engine_bpf"], auto["self/plugin/count-cgroups"]) == (1, 100)


def test_counters_stay_above_what_select_can_take_and_raise_the_limit_no_further_than_needed(collectd, cgroups):
    cgroups.make(*(f"c{i}" for i in range(50)))
    daemon = collectd(Engine="Groups", prefix=["prlimit", "--nofile=1024:"])

    assert min(fd for fd, target in daemon.descriptors().items() if "perf_event" in target) >= 1024
    soft = int(re.search(r"open files\s+(\d+)", Path(f"/proc/{daemon.pid}/limits").read_text())[1])
    assert soft <= 2048 + daemon.last["self/plugin/file_handles-open"]


def test_after_an_inotify_overflow_the_tree_is_scanned_again(collectd, cgroups):
    daemon = collectd()
    with daemon.frozen():
        cgroups.run(
            None, "churn", cgroups.root, int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1, 0
        )
        cgroups.make("after")

    daemon.until(lambda sweep: sweep.names() == {"after"})
    assert len(daemon.complaints()) == 1 and "fs.inotify.max_queued_events" in daemon.complaints()[0]


@pytest.mark.stress
def test_a_tenant_who_makes_cgroups_without_end_meets_a_limit_and_harms_nobody(collectd, cgroups, engine):
    cgroups.make("tenant", "web.service")
    os.chown(cgroups.root / "tenant", 4242, 4242)
    daemon = collectd(Engine=engine, MaxCgroups=1100, interval=1, ReportTotals=False, ReportMemory=False)
    cgroups.make("tenant/" + "/".join(["deep"] * 200), *(f"tenant/{i}" for i in range(1500)), "late.service")

    sweep = daemon.wait(2)
    assert {"service_web", "service_late"} <= sweep.names()
    assert sweep["self/plugin/count-cgroups"] <= 1002 and sweep["self/plugin/count-cgroups_skipped"] >= 500
    assert len(daemon.complaints()) == 1 and "made by one user" in daemon.complaints()[0]


@pytest.mark.stress
def test_past_the_limit_on_cgroups_that_end_in_one_interval_new_ones_wait(collectd, cgroups, engine):
    cgroups.make("kept")
    daemon = collectd(Engine=engine, MaxCgroups=10, interval=25 if IN_GUEST else 3, Events="cs", ReportTotals=False)

    # BPF learns of every cgroup, however brief. With groups, one counts only if it has been seen.
    if engine == "BPF":
        began = time.monotonic()
        cgroups.run(None, "churn", cgroups.root, 1500, 0.0002)
    else:
        cgroups.make(*(f"jobs/{i}" for i in range(1500)))
        daemon.until(lambda sweep: sweep["self/plugin/count-cgroups_skipped"] > 1400)
        began = time.monotonic()
        cgroups.remove("jobs")
    churn_s = time.monotonic() - began
    cgroups.make("late")

    daemon.until(lambda sweep: {"kept", "late"} <= sweep.names(), timeout=60)
    messages = daemon.messages("1010 cgroups ended within one interval")
    if not messages:  # A slow machine may not end so many in time.
        assert_between(0, churn_s, 0.9 * daemon.interval)
    assert len(messages) == 1


@pytest.mark.stress
def test_ten_times_the_usual_size_fits_under_a_cap_on_memory(prepare, cgroups):
    size = 10000 if THOROUGH else 2000
    cgroups.make(*(f"c{i}" for i in range(size)))
    cap = [] if PRELOAD else ["prlimit", "--nofile=1024", f"--data={128 << 20}", "--stack=1048576"]
    daemon = prepare(prefix=cap, interval=3, ReportTotals=False, Events="page-faults").start()
    assert len(daemon.last.names()) == size and not daemon.complaints()
    print(f"\n{size} cgroups: {daemon.resident_kb()} kB")


def test_a_removed_cgroup_is_not_kept_in_the_kernels_memory(collectd, cgroups, engine):
    daemon = collectd(Engine=engine)
    cgroups.run(None, "churn", cgroups.root, 50, 0.002)
    daemon.wait(2)
    wait_for(lambda: "nr_dying_descendants 0" in (cgroups.root / "cgroup.stat").read_text(), "dying cgroups to go")
