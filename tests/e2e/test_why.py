"""Real contention for this host's first two CPUs. The scenes that need a controller are in the lab."""

import json
import random
from statistics import median

import pytest
from harness.command import perfjoule
from harness.outcomes import assert_between, near


def why(cgroups, name, *flags, seconds=0.5):
    result = perfjoule("why", name, "--cgroup-root", cgroups.root, "--interval", seconds, *flags)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return json.loads(result.stdout) if "--json" in flags else result.stdout


def spin(cgroups, name, cpu, duty=1, count=1):
    cgroups.make(name)
    for _ in range(count):
        cgroups.start(name, "spin", 600, duty, cpu=cpu)


def crowd(cgroups):
    """The victim gets a third of its CPU. The bystander is busier than the culprit."""
    spin(cgroups, "victim", 1)
    spin(cgroups, "culprit", 1, count=2)
    spin(cgroups, "bystander", 0, 0.8)


def is_culprit_first(cgroups, seed):
    dice = random.Random(seed)
    victim, culprit, *bystanders = dice.sample(["a", "b", "c", "d"], 4)
    cpu = dice.randrange(2)
    spin(cgroups, victim, cpu, dice.uniform(0.4, 1))
    spin(cgroups, culprit, cpu, dice.uniform(0.7, 1), dice.randint(1, 3))
    for name in bystanders:
        spin(cgroups, name, 1 - cpu, dice.uniform(0.6, 1), dice.randint(1, 2))
    if dice.random() < 0.5:
        spin(cgroups, bystanders[0], cpu, dice.uniform(0.02, 0.1))

    answer = why(cgroups, victim, "--json", "--engine", dice.choice(["Groups", "BPF"]), seconds=0.4)
    cgroups.stop()
    return answer["verdict"] == "neighbours" and answer["suspects"][0]["name"] == culprit


@pytest.mark.at_rest
def test_the_culprit_comes_first_in_19_of_20_scenes(cgroups):
    missed = [seed for seed in range(20) if not is_culprit_first(cgroups, seed)]
    print("missed:", missed)
    assert_between(0, len(missed), 1)


@pytest.mark.at_rest
def test_the_series_agree_with_the_schedulers_own_figure(collectd, cgroups, engine):
    def waited_seconds():
        with open(f"/proc/{cgroups.processes[0].pid}/schedstat") as file:
            return int(file.read().split()[1]) / 1e9

    crowd(cgroups)
    daemon = collectd(Engine=engine, ReportContention=True, GroupRule=("team", "all", "/./"))
    first, before = daemon.wait(), waited_seconds()
    last, after = daemon.wait(5), waited_seconds()

    def percent(key):
        return median(daemon.series(key)[-5:])

    assert percent("cgroup/victim/percent-waiting") == near(100 * (after - before) / (last.time - first.time), 0.1)
    assert percent("cgroup/culprit/percent-waiting_caused") == near(percent("cgroup/victim/percent-waiting"), 0.1)
    assert_between(0, percent("cgroup/bystander/percent-waiting_caused"), 1)
    assert last["by_team/all/percent-waiting"] == pytest.approx(
        sum(last[f"cgroup/{name}/percent-waiting"] for name in last.names())
    )
    assert not any("pressure" in key for key in last) and not daemon.complaints()


@pytest.mark.at_rest
def test_a_quiet_host_blames_nobody(cgroups):
    spin(cgroups, "busy", 1)
    spin(cgroups, "light", 0, 0.1)
    cgroups.make("asleep")
    for name in ("busy", "light", "asleep"):
        answer = why(cgroups, name, "--json")
        assert_between(0, len(answer["suspects"]) + (answer["verdict"] not in ("none", "steal")), 0)
    assert "What to do: It hardly ran" in why(cgroups, "asleep", seconds=0.1)


@pytest.mark.at_rest
def test_its_own_threads_hold_it_back(cgroups):
    spin(cgroups, "crowded", 1, count=3)
    answer = why(cgroups, "crowded", "--json")
    assert answer["lost_percent"]["itself"] == near(100, 0.15)
    assert answer["verdict"] == "itself" and answer["suspects"] == []


@pytest.mark.at_rest
def test_a_recording_gives_the_verdict_and_the_columns_of_top(cgroups, tmp_path):
    crowd(cgroups)
    flags = ["--cgroup-root", cgroups.root, "--interval", 0.2, "--count", 3, "--report-contention"]
    assert perfjoule("record", "--output", tmp_path / "file", *flags).returncode == 0
    cgroups.stop()

    lines = perfjoule("why", "victim", "--from", tmp_path / "file").stdout.splitlines()
    assert lines[0] == "victim is held back by its neighbours."
    assert lines[-1].startswith("What to do: ") and lines[-1].endswith("Or give culprit a CPU limit.")

    table = perfjoule("replay", tmp_path / "file", "--sort", "caused").stdout.splitlines()
    assert "WAIT%" in table[0] and "CAUSED%" in table[0] and table[1].endswith("culprit")


def test_a_workload_that_had_ended_is_not_taken_for_a_recording_without_contention(collectd, cgroups):
    cgroups.make("job", "stays")
    daemon = collectd(ReportContention=True, Record="recording")
    daemon.wait(2)
    cgroups.remove("job")
    daemon.wait(2)
    daemon.stop()

    results = [perfjoule("why", "job", "--from", daemon.directory / "recording", "--sweep", n) for n in range(1, 20)]
    errors = "".join(result.stderr for result in results)
    assert "It may have ended by then" in errors and "Record with" not in errors


def test_an_engine_that_does_not_know_the_cpus_names_no_suspect(collectd, cgroups):
    spin(cgroups, "victim", 1, 0.5)
    spin(cgroups, "culprit", 1)
    assert why(cgroups, "victim", "--json", "--engine", "CpuStat")["suspects"] == []

    sweep = collectd(Engine="CpuStat", Events=None, ReportContention=True).wait(2)
    assert sweep["cgroup/victim/percent-waiting"] > 0 and not any("waiting_caused" in key for key in sweep)


def test_what_cannot_be_answered_is_refused_with_its_remedy(cgroups, tmp_path):
    cgroups.make("web")
    flags = ["--cgroup-root", cgroups.root, "--interval", 0.1]
    perfjoule("record", "--output", tmp_path / "file", "--count", 1, *flags)

    for words, remedy in (
        (["wbe", *flags], "Did you mean web?"),
        (["web", "--from", tmp_path / "file"], "--report-contention"),
    ):
        result = perfjoule("why", *words)
        assert result.returncode == 1 and remedy in result.stderr and not result.stdout


def test_metrics_that_cannot_be_counted_get_one_message_and_no_series(collectd, cgroups):
    spin(cgroups, "a", 0, 0.1)
    daemon = collectd(Engine="CpuStat", Events=None, Metrics=("frequency", "Cache, branch", "topdown"))
    (message,) = daemon.complaints()
    assert "Metrics frequency, cache, branch, topdown, since the CpuStat engine has no counters" in message
    assert not any(word in key for key in daemon.wait(2) for word in ("frequency", "misses", "topdown"))
