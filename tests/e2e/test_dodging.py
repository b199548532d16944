"""A tenant who tries to move work into `other`, and work that is in no workload's own cgroup."""

import os
import time

import pytest
from harness.ledger import bill, by_keys
from harness.outcomes import assert_between, near
from harness.runtimes import container_id, docker

ESTIMATE = {"EnergySource": "Estimate", "IdleWatts": 10, "BusyWatts": 110}
HOME = "user.slice/user-1000.slice"
OWN = f"{HOME}/user@1000.service"
ID = container_id("decoy")


@pytest.fixture(params=["Groups", "BPF", "CpuStat"])
def engine(request):
    return request.param


def cpu_seconds(daemon, name):
    return daemon.integral(f"cgroup/{name}/gauge-cpus")


TRICKS = {
    "a container below": (f"{OWN}/app.slice/job.scope", f"{OWN}/app.slice/job.scope/{ID}"),
    "a slice": (f"{OWN}/hidden.slice", None),
    "a helper": (f"{OWN}/app.slice/hidden.mount", None),
    "below a helper": (f"{OWN}/conmon/a/b", None),
    "a pod": (f"{OWN}/pod{ID[:32]}", f"{OWN}/pod{ID[:32]}/{ID}"),
}


@pytest.mark.parametrize("trick", TRICKS)
def test_a_user_pays_wherever_in_their_slice_they_work(collectd, cgroups, tmp_path, engine, trick):
    place, decoy = TRICKS[trick]
    cgroups.make(OWN)
    os.chown(cgroups.root / OWN, 1000, 1000)
    daemon = collectd(Engine=engine, GroupBy="user", Ledger=tmp_path / "ledger.db", **ESTIMATE)
    daemon.wait()
    cgroups.make(place, decoy or place)
    daemon.wait()
    cgroups.run(place, "burn", 0.5)
    daemon.settle()
    daemon.stop()

    cgroups.assert_cpu_time(daemon.integral("by_user/1000/gauge-cpus"), cgroups.cpu_seconds(HOME), within=0.05)
    billed = by_keys(bill("--by=user", tmp_path / "ledger.db"))
    assert float(billed["1000"]) == pytest.approx(daemon.last["balance/0/energy-estimated_cgroups"])


@pytest.mark.parametrize("outer, name", [("system.slice/ci.service", "service_ci"), ("plain", "plain")])
def test_an_outer_workload_keeps_its_work_and_none_counts_twice(collectd, cgroups, host_root, engine, outer, name):
    inner = f"{outer}/{ID}"
    docker(host_root, ID, "build")
    cgroups.make(outer)
    daemon = collectd(Engine=engine)
    daemon.wait()
    own = cgroups.start(outer, "spin", 3, 0.3)
    time.sleep(0.5)
    cgroups.make(inner)
    cgroups.run(inner, "spin", 1.5, 0.5)
    daemon.settle()
    inner_seconds = cgroups.cpu_seconds(inner)
    cgroups.remove(inner)
    own.wait()
    daemon.settle()

    counted = cpu_seconds(daemon, "container_build")
    cgroups.assert_cpu_time(counted, inner_seconds, within=0.05)
    cgroups.assert_cpu_time(counted + cpu_seconds(daemon, name), cgroups.cpu_seconds(outer), within=0.05)
    assert not daemon.complaints() or daemon.has_missed_switches()


def test_a_delegated_subtree_pays_for_a_slice_in_it(collectd, cgroups):
    cgroups.make("tenants/bob")
    daemon = collectd(Engine="Groups")
    os.chown(cgroups.root / "tenants/bob", 1000, 1000)
    cgroups.make("tenants/bob/hidden.slice")
    daemon.wait(2)
    cgroups.run("tenants/bob/hidden.slice", "burn", 0.5)
    daemon.settle()
    (name,) = (name for name in daemon.last.names() if cpu_seconds(daemon, name) > 0)
    assert name.startswith("tenants_bob") and cpu_seconds(daemon, name) == near(cgroups.cpu_seconds("tenants"), 0.05)


def test_a_container_that_is_not_selected_is_not_billed_to_the_service_around_it(collectd, cgroups):
    cgroups.make(f"ci.service/{ID}")
    daemon = collectd(Engine="Groups", Cgroup="/^service_/")
    daemon.wait(4)
    cgroups.run(f"ci.service/{ID}", "burn", 0.6)
    cgroups.run("ci.service", "burn", 0.2)
    daemon.settle()
    own = cgroups.cpu_seconds("ci.service") - cgroups.cpu_seconds(f"ci.service/{ID}")
    assert_between(own - 0.01, cpu_seconds(daemon, "service_ci"), own + 0.03)


def test_slurms_jobs_have_the_user_that_their_path_names(collectd, cgroups):
    cgroups.make("slurm/uid_1234/job_4713")
    assert collectd(GroupBy="user").wait(2).names("by_user") == {"1234", "unassigned"}


def work_unseen(daemon, cgroups, name):
    """Makes a cgroup and works in it, while the daemon is stopped just after a sweep."""
    daemon.wait()
    with daemon.frozen():
        cgroups.make(name)
        cgroups.run(name, "burn", 0.2)


@pytest.mark.parametrize("engine", ["Groups", "CpuStat"])
def test_work_from_before_a_new_cgroup_was_seen_is_taken_from_its_file(collectd, cgroups, engine):
    daemon = collectd(Engine=engine)
    work_unseen(daemon, cgroups, "job")
    daemon.settle()
    assert cpu_seconds(daemon, "job") == near(cgroups.cpu_seconds("job"), 0.02)


@pytest.mark.parametrize("engine", ["Groups", "CpuStat"])
def test_work_from_before_a_cgroup_was_seen_is_kept_if_it_ends_before_the_sweep(collectd, cgroups, engine):
    daemon = collectd(Engine=engine, interval=3)
    work_unseen(daemon, cgroups, "job")
    booked = cgroups.cpu_seconds("job")
    time.sleep(0.5)
    cgroups.remove("job")
    daemon.wait()
    assert cpu_seconds(daemon, "job") == near(booked, 0.02)


def test_early_work_is_counted_once_if_the_new_cgroups_parent_was_being_counted(collectd, cgroups, engine):
    cgroups.make("parent")
    daemon = collectd(Engine=engine)
    work_unseen(daemon, cgroups, "parent/job")
    daemon.settle()
    counted = cpu_seconds(daemon, "parent") + cpu_seconds(daemon, "parent_job")
    cgroups.assert_cpu_time(counted, cgroups.cpu_seconds("parent"))


def test_jobs_of_2_and_20_ms_in_fresh_cgroups_get_their_cpu_time_with_groups(collectd, cgroups):
    """Each job makes its own cgroup and starts at once, so it has begun before its counters are open."""
    daemon = collectd(Engine="Groups")
    daemon.wait()
    for milliseconds in (2, 20):
        jobs = [f"{milliseconds}ms-{n}" for n in range(40)]
        for job in jobs:
            cgroups.run(None, "-m", cgroups.root / job, "burn", milliseconds / 1000)
        daemon.settle()

        counted = sum(cpu_seconds(daemon, job) for job in jobs)
        booked = sum(cgroups.cpu_seconds(job) for job in jobs)
        print(f"jobs of {milliseconds} ms got {counted / booked:.2%} of their cpu.stat")
        assert booked >= 0.9 * len(jobs) * milliseconds / 1000
        cgroups.assert_cpu_time(counted, booked, within=0.01)
