"""Metrics against the lab's truth, and the verdicts of `why` that need a controller."""

import json
from statistics import median

import pytest
from harness import BUILD, COMMAND, THOROUGH
from harness.checks import Window
from harness.metrics import Scrape
from harness.outcomes import assert_between, near
from harness.pipelines import DESIGNS, Work

MACHINE = {"smp": "2"}
PARAMETERS = "/sys/module/pjlab/parameters"
MODEL, EVENTS = "/sys/devices/system/cpu/modalias", "/sys/bus/event_source/devices/cpu/events"
PARTS = ("frontend", "backend", "speculation", "retiring")
CYCLES_PER_MICROSECOND = 3000
COMPUTING, STREAMING = Work(0.22, 0.13, 0.18, 0.47, 0.02), Work(0.05, 0.71, 0.09, 0.15, 0.005)


def play(guest, design, counters=7, filtered=()):
    """Tasks of kind 3 are STREAMING, and all others COMPUTING."""
    model, count = DESIGNS[design]
    by_kind = [count(STREAMING if kind == 3 else COMPUTING) for kind in range(5)]
    rates = [
        0 if code in filtered else round(CYCLES_PER_MICROSECOND * counts[code])
        for code in by_kind[0]
        for counts in by_kind
    ]
    guest.sh(
        f"echo {','.join(map(str, by_kind[0]))} > {PARAMETERS}/codes && echo {counters} > {PARAMETERS}/counters && "
        f"echo {','.join(map(str, rates))} > {PARAMETERS}/code_rates && "
        f"echo {model} > /run/model && mount --bind /run/model {MODEL}"
    )
    if model.startswith("0x"):
        list_events(guest, "stall_slot")


def list_events(guest, *names):
    guest.sh(f"mount -t tmpfs none {EVENTS}" + "".join(f" && echo event=0x3f > {EVENTS}/{name}" for name in names))


@pytest.fixture(autouse=True)
def two_cgroups_and_all_restored(guest):
    guest.make("a", "b")
    yield
    guest.sh(f"umount {MODEL}; umount {EVENTS}; echo 4 > {PARAMETERS}/counters; echo 1 > {PARAMETERS}/codes")


def why(guest, name, flags=""):
    return json.loads(guest.sh(f"{COMMAND} why {name} --json --interval 1 {flags}"))


def shares(work):
    return {part: 100 * getattr(work, part) for part in PARTS}


@pytest.mark.parametrize("design", DESIGNS if THOROUGH else ["Zen 4", "N2 r0p0"])
def test_each_formula_finds_the_true_shares(guest, design):
    play(guest, design)
    guest.start(guest.task("a", "spin", 600, 0.5, kind=2, cpu=1))
    metrics = why(guest, "a", "--metrics topdown --events cs")["metrics"]
    assert {part: metrics[f"topdown_{part}"] for part in PARTS} == near(shares(COMPUTING), 0, abs=0.5)
    assert ("topdown_smt" in metrics) == design.startswith("Zen")


def test_all_metrics_take_turns_with_the_events_and_change_nobodys_joules(guest):
    play(guest, "Ice Lake", counters=4)
    options = {"Attribution": "Cycles", "IdleWatts": 20, "IdleDramWatts": 4, "GroupRule": ("team", "both", "a", "b")}
    daemon = guest.collectd(Metrics=("frequency", "cache", "branch", "topdown"), interval=1, **options)
    window = Window(guest, daemon)
    guest.run(guest.task("a", "spin", 3, 0.6, kind=2, cpu=0), guest.task("b", "spin", 3, 0.6, kind=3, cpu=1))
    busy = [sweep for sweep in daemon.sweeps if sweep["cgroup/a/gauge-cpus"] > 0.3]
    truth = window.close().truth

    def found(key):
        return median(sweep[key] for sweep in busy)

    def ratio(above, below, kind):
        return truth.of(above, kind=kind) / truth.of(below, kind=kind)

    for name, kind, work in (("a", 2, COMPUTING), ("b", 3, STREAMING)):
        assert found(f"cgroup/{name}/frequency-effective") == near(1e9 * ratio("cycles", "ns", kind))
        assert found(f"cgroup/{name}/gauge-cache_misses_per_kilo_instruction") == near(
            1000 * ratio("cache-misses", "instructions", kind)
        )
        assert found(f"cgroup/{name}/percent-branch_misses") == near(100 * ratio("branch-misses", "branches", kind))
        assert {part: found(f"cgroup/{name}/percent-topdown_{part}") for part in PARTS} == near(shares(work), 0, abs=1)

    assert_between(30, found("by_team/both/percent-topdown_backend"), 55)
    assert window.grown("cgroup/a/energy-package") / window.grown("cgroup/b/energy-package") == near(
        truth.of("cycles", kind=2) / truth.of("cycles", kind=3)
    )
    assert not daemon.complaints()


def test_tops_columns_have_the_metrics_and_so_has_a_recording(guest):
    play(guest, "Ice Lake", counters=8)
    guest.start(guest.task("b", "spin", 600, 0.5, kind=3, cpu=1))
    recording = guest.share / "recording"
    flags = f"--metrics frequency,cache,branch,topdown --interval 1 --count 1 --record {recording}"
    table = json.loads(guest.sh(f"{COMMAND} top --json {flags}"))

    row = next(row for row in table["workloads"] if row["name"] == "b")
    assert {part: row[f"topdown_{part}"] for part in PARTS} == near(shares(STREAMING), 0, abs=1)
    assert row["cache_misses_per_kilo_instruction"] == near(40)
    assert json.loads(guest.sh(f"{COMMAND} replay --json {recording}"))["workloads"] == table["workloads"]
    assert {"GHZ", "MPKI", "FRONT%", "RETIRE%"} <= set(guest.sh(f"{COMMAND} replay {recording}").split())


def test_the_hardwares_figures_are_served_with_labels(guest):
    """tests/data/lab-metrics.txt is a copy of the file that this leaves in the build."""
    play(guest, "Ice Lake", counters=8)
    guest.sh(f"ip link set lo up && echo +cpu +memory > {guest.root}/cgroup.subtree_control")
    guest.start(guest.task("a", "spin", 600, 0.5, kind=2, cpu=1))
    reports = {"ReportContention": True, "ReportThrottling": True}
    daemon = guest.collectd(Listen=28283, Metrics=("frequency", "cache", "branch", "topdown"), interval=1, **reports)
    daemon.wait(2)
    fetch = "busybox wget -qO- http://127.0.0.1:28283/metrics"
    scrape = Scrape(guest.sh(f"{fetch} >/dev/null && {fetch}") + "\n")
    (BUILD / "lab-metrics.txt").write_text(scrape.text)

    scrape.assert_promtool_finds_nothing()
    found = {part: 100 * scrape.value("workload_topdown_ratio", workload="a", part=part) for part in PARTS}
    assert found == near(shares(COMPUTING), 0, abs=1)
    assert scrape.value("workload_frequency_hertz", workload="a") == near(1e6 * CYCLES_PER_MICROSECOND)
    assert scrape.value("socket_event_bytes_total", event="memory_read") > 0


def test_where_turns_may_be_timed_wrongly_a_metric_joins_the_events_or_is_refused(guest):
    play(guest, "Ice Lake", counters=8)
    kernel = f"KERNEL_RELEASE=6.12.100 LD_PRELOAD={guest.build}/tests/faults/.libs/other_kernel.so"
    check = f"{kernel} {COMMAND} check --engine groups --metrics frequency,cache,branch,topdown"
    assert "no series for Metrics" not in guest.sh(check)

    guest.start(guest.task("b", "spin", 600, 0.5, kind=3, cpu=1))
    metrics = why(guest, "b")["metrics"]
    assert {part: metrics[f"topdown_{part}"] for part in PARTS} == near(shares(STREAMING), 0, abs=1)
    assert metrics["cache_misses_per_kilo_instruction"] == near(40)

    guest.sh(f"echo 4 > {PARAMETERS}/counters")
    assert "Metrics branch, since it would take turns" in " ".join(guest.sh(check).split())


def test_BPF_counts_top_down_from_general_counters(guest):
    play(guest, "Sierra Forest")
    guest.start(guest.task("b", "spin", 600, 0.5, kind=3, cpu=1))
    metrics = why(guest, "b", "--engine bpf")["metrics"]
    assert {part: metrics[f"topdown_{part}"] for part in PARTS} == near(shares(STREAMING), 0, abs=1)
    assert metrics["frequency_hz"] == near(2.5e9)


def test_intels_shares_open_only_behind_slots(guest):
    play(guest, "Ice Lake")
    assert "<not supported>" in guest.sh("perf stat -a -e r8000 true", check=False)


@pytest.mark.parametrize(
    "scene, flags, cause",
    [
        (lambda guest: None, "", "no formula for this CPU"),
        (lambda guest: play(guest, "Ice Lake"), "--engine bpf", 'needs Engine "Groups"'),
        (lambda guest: (play(guest, "Ice Lake"), list_events(guest)), "", "has no event slots"),
        (lambda guest: play(guest, "Zen 4", counters=5), "", "6 events cannot be counted as one group"),
        (lambda guest: play(guest, "Zen 4", filtered=[0xC1]), "", "count nothing"),
    ],
    ids=["Skylake", "BPF", "a VM", "few counters", "filtered"],
)
def test_what_cannot_give_top_down_gets_one_message_and_no_guess(guest, scene, flags, cause):
    scene(guest)
    guest.start(guest.task("a", "spin", 600, 0.3, kind=2, cpu=1))
    message, answer = guest.sh(f"{COMMAND} why a --json --interval 0.3 --metrics topdown,cache {flags}").splitlines()
    assert "no series for Metrics topdown" in message and cause in message
    assert list(json.loads(answer)["metrics"]) == ["cache_misses_per_kilo_instruction"]


def test_a_quota_is_the_verdict_whether_on_it_around_it_or_inside_it(guest):
    guest.sh(f"mkdir -p {guest.root}/pod/inner && echo +pids +cpu > {guest.root}/pod/cgroup.subtree_control")
    guest.sh(f"echo 20000 100000 | tee {guest.root}/a/cpu.max {guest.root}/pod/cpu.max")
    guest.start(guest.task("a", "spin", 600, cpu=0))
    guest.start(guest.task("pod/inner", "spin", 600, cpu=1))
    guest.start(guest.task("b", "spin", 600, 0.1, cpu=0))

    answer = why(guest, "a")
    assert answer["verdict"] == "throttled" and answer["suspects"] == []
    assert_between(60, answer["lost_percent"]["throttled"], 85)
    assert 100 * answer["cpus"] + sum(answer["lost_percent"].values()) == near(100)
    text = guest.sh(f"{COMMAND} why pod_inner --depth 2 --interval 1")
    assert "the CPU quota of a cgroup around it" in text and "limit of the pod or slice" in text

    guest.sh(f"echo max > {guest.root}/pod/cpu.max; echo 20000 100000 > {guest.root}/pod/inner/cpu.max")
    guest.start(guest.task("b", "spin", 600, 0.5, cpu=1))
    assert why(guest, "pod", "--depth 1")["verdict"] == "throttled"


def start_reading(guest, how):
    loop = f"while :; do dd if=/dev/vda of=/dev/null {how}; done"
    guest.start(f"sh -c 'echo 0 > {guest.root}/a/cgroup.procs; exec 3</dev/vda; {loop}'")


def test_a_slow_disk_is_the_verdict(guest):
    guest.sh(f"echo $(cat /sys/block/vda/dev) rbps=1000000 > {guest.root}/a/io.max")
    start_reading(guest, "bs=64k iflag=direct")
    answer = why(guest, "a")
    guest.sh(f"echo 1 > {guest.root}/a/cgroup.kill")
    assert answer["verdict"] == "io", answer


def test_a_lack_of_memory_is_the_verdict(guest):
    guest.sh(f"echo 8M > {guest.root}/a/memory.high")
    guest.start(guest.task("a", "churn_pages", 2400))
    answer = why(guest, "a", "--interval 2")
    assert answer["verdict"] == "memory", answer
