"""AMD's and Intel's GPUs, against trees of files."""

import re
import subprocess
import threading
import time

import pytest
from harness import COMMAND
from harness.gpus import DrmProcess, drm_card
from harness.outcomes import near

CARD = "0000:03:00.0"


@pytest.fixture
def process(cgroups, host_root):
    def make(pid, name):
        cgroups.make(name)
        return DrmProcess(host_root, pid, f"/{cgroups.root.name}/{name}")

    return make


@pytest.fixture
def working():
    """Calls each function that it is given again and again, with the nanoseconds so far."""
    steps, stopping, began = [], threading.Event(), time.monotonic_ns()

    def run():
        while not stopping.wait(0.01):
            for step in steps:
                step(time.monotonic_ns() - began)

    thread = threading.Thread(target=run)
    thread.start()
    yield steps.append
    stopping.set()
    thread.join()


def mean_watts(daemon, *subjects):
    first, last = daemon.wait(2), daemon.wait(6)
    keys = [f"{subject}/energy-accelerator" for subject in subjects]
    return [(last[key] - first[key]) / (last.time - first.time) for key in keys]


def test_amd_is_shared_by_engine_time_and_each_client_counts_once(collectd, sysfs, process, working):
    files = {"power1_average": 200 * 10**6, "device/gpu_busy_percent": 80, "device/mem_info_vram_used": 4096}
    drm_card(sysfs, 3, "amdgpu", CARD, in0_label="vddgfx", **files)
    game, child, video = process(100, "game"), process(101, "game"), process(200, "video")

    def work(ns):
        for holder, fd in ((game, 3), (game, 4), (child, 3)):
            holder.client(fd, CARD, 7, engine_gfx=f"{int(ns * 0.6)} ns")
        video.client(5, CARD, 8, engine_enc=f"{int(ns * 0.4)} ns", engine_capacity_enc=2)

    work(0)
    working(work)
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    assert mean_watts(daemon, "accelerator/0", "cgroup/game", "cgroup/video") == near([200, 150, 50], 0.1)
    assert daemon.total("accelerator/0/percent-busy") == pytest.approx(80)
    assert daemon.total("accelerator/0/memory-used") == 4096 and not daemon.complaints()


def test_xe_is_shared_by_cycles_and_its_package_is_not_added(collectd, sysfs, process, working):
    card = drm_card(sysfs, 3, "xe", CARD)
    sysfs.drive(f"{card}/energy1_input", 120)
    sysfs.drive(f"{card}/energy2_input", 90)
    shares = {process(100, "a"): 0.1, process(200, "b"): 0.3}

    def work(ns):
        for id, (holder, share) in enumerate(shares.items()):
            holder.client(3, CARD, id, cycles_rcs=int(ns * share) // 52, total_cycles_rcs=10**12 + ns // 52)

    work(0)
    working(work)
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    assert mean_watts(daemon, "accelerator/0", "cgroup/a", "cgroup/b") == near([120, 30, 90], 0.1)


def test_a_count_that_steps_back_and_returns_is_no_work(collectd, sysfs, process):
    sysfs.drive(drm_card(sysfs, 3, "i915", CARD) + "/energy1_input", 40)
    holder = process(100, "a")
    holder.client(3, CARD, 1, engine_render="900000000 ns")
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    for busy_ns in (800000000, 900000000):
        holder.client(3, CARD, 1, engine_render=f"{busy_ns} ns")
        daemon.wait(2)
    assert daemon.last["cgroup/a/energy-accelerator"] == 0 < daemon.last["accelerator/0/energy-accelerator"]


def test_rocm_goes_to_those_who_have_memory_there(collectd, sysfs, process):
    drm_card(sysfs, 3, "amdgpu", CARD, power1_input=300 * 10**6, **{"device/gpu_busy_percent": 99})
    for pid, name, memory in ((100, "train", "9000 MiB"), (200, "onlooker", "12 KiB")):
        holder = process(pid, name)
        holder.open(3, "/dev/kfd")
        holder.client(4, CARD, pid, memory_vram=memory)
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    assert mean_watts(daemon, "cgroup/train", "cgroup/onlooker") == near([300, 0])


def test_what_lies_in_a_package_is_not_counted_again(collectd, sysfs):
    drm_card(sysfs, 1, "amdgpu", "0000:c4:00.0", power1_input=30 * 10**6, in1_label="vddnb")
    drm_card(sysfs, 2, "amdgpu", "0001:02:00.0", power1_input=500 * 10**6, **{"device/device": "0x74a0"})
    sysfs.drive(drm_card(sysfs, 3, "i915_gt0", CARD) + "/energy1_input", 25)
    sysfs.drive(drm_card(sysfs, 4, "i915", CARD) + "/energy1_input", 40)
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    assert mean_watts(daemon, "accelerator/0") == near([40], 0.1) and daemon.all_names("accelerator") == {"0"}


def test_a_card_on_the_root_bus_of_a_guest_is_measured(collectd, sysfs):
    sysfs.drive(drm_card(sysfs, 0, "xe", "0000:00:06.0") + "/energy1_input", 40)
    assert mean_watts(collectd(Accelerators=True, SysfsRoot=sysfs.root), "accelerator/0") == near([40], 0.1)


def mi250(sysfs, number, address, watts, busy):
    """As the kernel's aldebaran_ppt.c has it, only the first die gives power."""
    files = {"device/device": "0x740c", "device/gpu_busy_percent": busy, "device/mem_info_vram_used": 1000}
    drm_card(sysfs, number, "amdgpu", address, power1_average="" if watts is None else watts * 10**6, **files)


@pytest.mark.parametrize("second_die", [0, None])
def test_the_two_dies_of_an_mi250_are_one_device(collectd, sysfs, process, second_die):
    mi250(sysfs, 9, "0000:c1:00.0", 500, 100)
    mi250(sysfs, 2, "0000:c6:00.0", second_die, 100)
    mi250(sysfs, 10, "0000:c9:00.0", second_die, 100)
    mi250(sysfs, 4, "0000:ce:00.0", 300, 0)
    for pid, (name, bus) in enumerate({"a": "c1", "b": "c6", "c": "c9"}.items(), 100):
        holder = process(pid, name)
        holder.open(3, "/dev/kfd")
        holder.client(4, f"0000:{bus}:00.0", pid, memory_vram="9000 MiB")
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    assert mean_watts(daemon, "cgroup/a", "cgroup/b", "cgroup/c") == near([250, 250, 300], 0.1)
    assert daemon.all_names("accelerator") == {"0", "1"} and not daemon.complaints()
    assert daemon.total("accelerator/1/percent-busy") == pytest.approx(50)
    assert daemon.total("accelerator/1/memory-used") == 2000


def test_a_card_without_holders_is_left_alone_so_that_it_can_suspend(collectd, sysfs, process):
    """The files are those of the kernel's sysfs-devices-power. A reading shows as a series."""
    power = {"control": "auto", "autosuspend_delay_ms": 1000, "runtime_status": "active"}
    may_suspend = {f"device/power/{name}": value for name, value in power.items()}
    for number, files in enumerate([may_suspend, may_suspend, {**may_suspend, "device/power/control": "on"}]):
        drm_card(sysfs, number, "amdgpu", f"0000:0{number + 3}:00.0", power1_input=30 * 10**6, **files)
    process(100, "a").client(3, "0000:04:00.0", 1, memory_vram="900 MiB")
    unheld, held, always_on = (f"accelerator/{number}/power-accelerator" for number in range(3))

    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    daemon.until(lambda sweep: unheld in sweep)
    left = daemon.until(lambda sweep: "accelerator/0/energy-accelerator" not in sweep or unheld not in sweep)
    back = daemon.until(lambda sweep: unheld in sweep)
    assert back.time - left.time > 2 and not daemon.complaints()
    between = [sweep for sweep in daemon.sweeps if left.time <= sweep.time < back.time]
    assert all(any(key in sweep for sweep in between) for key in (held, always_on))


def test_a_card_that_is_powered_down_is_not_woken(collectd, sysfs):
    card = drm_card(sysfs, 3, "amdgpu", CARD, power1_input=30 * 10**6)
    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    daemon.until(lambda sweep: "accelerator/0/power-accelerator" in sweep)
    sysfs.set(f"{card}/device/power/runtime_status", "suspended")
    assert "accelerator/0/power-accelerator" not in daemon.wait(3) and not daemon.complaints()


def test_descriptors_are_not_searched_in_each_sweep_yet_a_late_client_is_found(
    collectd, cgroups, sysfs, host_root, process, working, tmp_path
):
    card = drm_card(sysfs, 3, "amdgpu", CARD, power1_input=30 * 10**6)
    late, *_ = [process(pid, "a") for pid in range(100, 149)]
    desktop = process(99, "desktop")
    working(lambda ns: desktop.client(3, CARD, 2, engine_gfx=f"{ns // 100} ns"))
    flags = [f"--cgroup-root={cgroups.root}", f"--sysfs-root={sysfs.root}", f"--host-root={host_root}"]
    top = [COMMAND, "top", "--accelerators", "--count=10", "--interval=0.1", "--json", *flags]
    traced = ["strace", "-f", "-e", "readlink", "-E", "ASAN_OPTIONS=detect_leaks=0", "-o", tmp_path / "calls"]
    subprocess.run([*traced, *top], check=True, capture_output=True)
    assert len(re.findall(r"/fd/0", (tmp_path / "calls").read_text())) == 50

    daemon = collectd(Accelerators=True, SysfsRoot=sysfs.root)
    daemon.wait(2)
    sysfs.set(f"{card}/power1_input", 200 * 10**6)
    working(lambda ns: late.client(3, CARD, 1, engine_gfx=f"{ns} ns"))
    daemon.until(lambda sweep: sweep.get("cgroup/a/power-accelerator", 0) > 150, timeout=10)
