"""NVIDIA's GPUs, against a stand-in for their library. tests/unit/test_devices.c has the arithmetic."""

import json
import os
import time
from pathlib import Path

import pytest
from harness import SOURCE, runtimes
from harness.command import perfjoule, stat
from harness.gpus import Nvml, compile_with_nvml, nvidia_files
from harness.ledger import bill, by_keys
from harness.outcomes import assert_between, near
from harness.runtimes import container_id, pod_cgroup

TRAIN, SERVE = "k8s_ml_train_app", "k8s_ml_serve_app"


@pytest.fixture
def pids(cgroups, host_root):
    """A sleeping process in each of two containers, one of them deep inside; and one in neither."""
    for pod in ("train", "serve"):
        runtimes.containerd(host_root, container_id(pod), "ml", pod, "app")
    paths = pod_cgroup("train", container_id("train")) + "/a/b", pod_cgroup("serve", container_id("serve"))
    cgroups.make(*paths)
    return [cgroups.start(path, "nap", 600).pid for path in (*paths, None)]


@pytest.fixture
def metering(collectd, nvml, sysfs):
    def start(**settings):
        return collectd(**{"Accelerators": True, "env": nvml.env, "SysfsRoot": sysfs.root, **settings})

    return start


@pytest.fixture
def run(cgroups, sysfs, host_root, nvml):
    def command(name, *words):
        flags = [f"--cgroup-root={cgroups.root}", f"--sysfs-root={sysfs.root}", f"--host-root={host_root}"]
        return perfjoule(name, *flags, *words, prefix=nvml.prefix)

    return command


def learn_floor(daemon, index=0):
    daemon.until(lambda sweep: f"balance/accelerator{index}/power-accelerator_idle" in sweep)


def watts(sweep, *subjects, metric="accelerator"):
    return [sweep[f"{subject}/power-{metric}"] for subject in subjects]


def steady(daemon):
    """A sweep whose reading is all from after the last change."""
    daemon.wait(2)
    daemon.until(lambda sweep: "accelerator/0/power-accelerator" in sweep)
    return next(sweep for sweep in reversed(daemon.sweeps) if "accelerator/0/power-accelerator" in sweep)


def test_our_declarations_are_nvidias_and_a_wrong_one_is_caught(tmp_path):
    ours = "collect/accelerator/nvml_api.h"
    assert compile_with_nvml("declarations.c", "-fsyntax-only", "-I", SOURCE / "src").stderr == ""

    (tmp_path / ours).parent.mkdir(parents=True)
    for right, wrong in [("unsigned long long *))", "unsigned *))"), ("sm, memory", "memory, sm")]:
        (tmp_path / ours).write_text((SOURCE / "src" / ours).read_text().replace(right, wrong))
        assert "static assertion failed" in compile_with_nvml("declarations.c", "-fsyntax-only", "-I", tmp_path).stderr


def test_nvidias_own_stub_is_loaded_and_says_that_there_is_no_driver(sysfs, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").symlink_to(nvidia_files() / "lib/stubs/libnvidia-ml.so")
    sysfs.set("bus/pci/devices/0000:10:00.0/class", "0x030200")
    sysfs.set("bus/pci/devices/0000:10:00.0/vendor", "0x10de")

    def check(*words, **settings):
        result = perfjoule("check", f"--sysfs-root={sysfs.root}", *words, **settings)
        return " ".join((result.stdout + result.stderr).split())

    assert "has 1 GPU, whose energy is not measured. Set Accelerators true" in check()
    assert "Install NVIDIA's driver" in check("--accelerators")
    assert "the driver is not loaded" in check("--accelerators", prefix=["env", f"LD_LIBRARY_PATH={tmp_path}"])


def test_without_the_option_no_library_is_loaded(metering, nvml):
    nvml.add(60)
    daemon = metering(Accelerators=None, has_books=False)
    assert not daemon.wait().names("accelerator")
    with open(f"/proc/{daemon.pid}/maps") as maps:
        assert "libnvidia-ml" not in maps.read()


def test_a_shared_gpu_reaches_every_output(pids, metering, nvml, sysfs, tmp_path):
    train, serve, stranger = pids
    nvml.add(60, memory=3 << 30)
    nvml.add(40, bus=0x03)
    files = {"Ledger": tmp_path / "ledger.db", "Record": tmp_path / "recording"}
    daemon = metering(ShareIdle=True, GroupBy="pod", **files)
    learn_floor(daemon, 1)
    assert watts(steady(daemon), "accelerator/0", "accelerator/1") == near([40, 60])

    users = [{"pid": train, "sm": 60}, {"pid": serve, "sm": 20}, {"pid": stranger, "sm": 20}]
    nvml.set(0, watts=260, compute=users)
    nvml.set(1, graphics=[serve])
    sweep = steady(daemon)
    daemon.stop()
    assert watts(sweep, f"cgroup/{TRAIN}", f"cgroup/{SERVE}", "namespace/ml", "by_pod/ml_train") == near(
        [120, 40, 160, 120]
    )
    assert watts(sweep, f"cgroup/{TRAIN}", f"cgroup/{SERVE}", metric="accelerator_idle") == near([20, 60])
    assert sweep["balance/accelerator1/power-accelerator_other"] == near(40)
    assert (sweep["accelerator/1/percent-busy"], sweep["accelerator/1/memory-used"]) == (100, 3 << 30)
    assert not daemon.complaints()

    def microjoules(metric, *subjects):
        return sum(round(daemon.total(f"{subject}/energy-{metric}") * 1e6) for subject in subjects)

    found, shared = bill(files["Ledger"]), bill("--idle=usage", files["Ledger"])
    assert found["metered_joules"] * 10**6 == microjoules("accelerator", "accelerator/0", "accelerator/1")
    for name in (TRAIN, SERVE):
        assert by_keys(found)[name] * 10**6 == microjoules("accelerator", f"cgroup/{name}")
        assert (by_keys(shared)[name] - by_keys(found)[name]) * 10**6 == microjoules(
            "accelerator_idle", f"cgroup/{name}"
        )

    number = daemon.sweeps.index(sweep)
    table = json.loads(perfjoule("replay", "--json", files["Record"]).stdout.splitlines()[number])
    row = next(row for row in table["workloads"] if row["name"] == TRAIN)
    assert row["accelerator_watts"] == pytest.approx(sweep[f"cgroup/{TRAIN}/power-accelerator"]) and "watts" not in row
    assert [device["idle_watts"] for device in table["accelerators"]] == near([40, 60])
    assert "GPUIDLE" in perfjoule("replay", files["Record"]).stdout

    explain = ["explain", TRAIN, "--from", files["Record"], f"--sweep={number + 1}"]
    (domain,) = json.loads(perfjoule(*explain, "--json").stdout)["domains"]
    assert (domain["device"], domain["rule"], domain["weight_percent"]) == (1, "use", pytest.approx(60))
    assert domain["watts"] == pytest.approx(row["accelerator_watts"], abs=1e-4)
    assert "by the use of each process" in perfjoule(*explain).stdout


def test_the_rest_is_the_platform_less_the_gpus_too(pids, metering, nvml, sysfs):
    sysfs.zone("0", "package-0", 80)
    sysfs.acpi_meter(0, watts=500)
    nvml.add(300, compute=[{"pid": pids[0], "sm": 90}])
    daemon = metering(IdleWatts=20)
    first, last = daemon.wait(3), daemon.wait(12)
    assert (last["host/all/energy-rest"] - first["host/all/energy-rest"]) / (last.time - first.time) == near(120, 0.15)
    assert last[f"cgroup/{TRAIN}/energy-rest"] > 0 == last[f"cgroup/{SERVE}/energy-rest"]


@pytest.mark.parametrize("rule, percent", [("slices", 75), ("mps_clients", 50), ("holders", 50)])
def test_where_use_by_process_is_not_to_be_had_a_rule_is_named(pids, run, nvml, sysfs, cgroups, rule, percent):
    train, serve, server = *pids[:2], cgroups.start(None, "-n", "nvidia-cuda-mps", "nap", 600).pid
    if rule == "slices":
        compute = [{"pid": server, "part": 1}, {"pid": serve, "part": 0}]
        nvml.add(200, slices=[1, 3, 3], compute=compute, mps=[{"pid": train, "part": 1}])
    elif rule == "mps_clients":
        nvml.add(200, mps=[train], compute=[{"pid": server, "sm": 40}, {"pid": serve, "sm": 60}])
    else:
        Nvml(sysfs.root, is_old=True).add(200, compute=[{"pid": train, "sm": 90}], graphics=[serve, serve])

    (domain,) = json.loads(run("explain", TRAIN, "--accelerators", "--interval=0.5", "--json").stdout)["domains"]
    assert (domain["rule"], domain["floor"], domain["weight_percent"]) == (rule, "unknown", pytest.approx(percent))
    assert domain["watts"] == near(2 * percent)


def shares(daemon):
    return watts(steady(daemon), f"cgroup/{TRAIN}", f"cgroup/{SERVE}")


def test_entries_that_the_driver_did_not_fill_in_are_nobodys_use(pids, metering, nvml):
    train, serve, stranger = pids
    nvml.add(100, compute=[{"pid": stranger, "sm": 10}] * 3 + [{"pid": train, "sm": 30}, {"pid": serve, "sm": 40}])
    nvml.add(300, compute=[{"pid": train, "sm": 100}, serve], overcounts=True)
    assert shares(metering()) == near([330, 40])


def test_a_sample_of_a_process_that_does_not_hold_the_gpu_is_not_billed(pids, metering, nvml):
    train, serve = ({"pid": pid, "sm": 50} for pid in pids[:2])
    nvml.add(200, compute=[train], sampled=[train, serve], busy=100)
    sweep = steady(metering())
    assert sweep[f"cgroup/{TRAIN}/power-accelerator"] == near(100) and not sweep[f"cgroup/{SERVE}/energy-accelerator"]


def test_use_that_no_process_explains_is_other(pids, metering, nvml):
    nvml.add(400, compute=[{"pid": pids[0], "sm": 1}, {"pid": pids[1], "sm": 24}], busy=100)
    daemon = metering()
    assert shares(daemon) == near([4, 96])
    assert steady(daemon)["balance/accelerator0/power-accelerator_other"] == near(300)


def test_the_library_is_let_go_for_as_long_as_a_file_exists(pids, metering, nvml, host_root):
    nvml.add(200, compute=[{"pid": pids[0], "sm": 100}])
    daemon, release = metering(), host_root / "run/perfjoule-release-gpus"
    maps = Path(f"/proc/{daemon.pid}/maps")
    assert "libnvidia-ml" in maps.read_text()
    release.touch()
    daemon.until_logged("it is let go")
    assert "libnvidia-ml" not in maps.read_text()

    nvml.set(0, n_resets=1)
    release.unlink()
    daemon.until_logged("is read again")
    assert shares(daemon) == near([200, 0]) and len(daemon.complaints()) == 1


def test_a_superchips_cpu_is_not_counted_twice(run, nvml):
    nvml.add(100, name="NVIDIA GH200 480GB", module_watts=150)
    table = json.loads(run("top", "--accelerators", "--count=1", "--interval=0.5", "--json").stdout)
    assert table["accelerators"][0]["watts"] == near(100)
    assert "GH200 480GB at 0000:10:00.0, through NVML: its power is integrated" in " ".join(
        run("check", "--accelerators").stdout.split()
    )


def test_a_late_driver_a_lost_gpu_and_a_reset(pids, metering, nvml, sysfs):
    sysfs.set("bus/pci/devices/0000:10:00.0/class", "0x030200")
    sysfs.set("bus/pci/devices/0000:10:00.0/vendor", "0x10de")
    nvml.change(has_driver=False)
    nvml.add(100, compute=[{"pid": pids[0], "sm": 50}])
    nvml.add(50)
    daemon = metering()
    daemon.until_logged("the driver is not loaded")
    nvml.change(has_driver=True)
    began = daemon.until(lambda sweep: "accelerator/0/power-accelerator" in sweep).time

    nvml.set(0, is_lost=True)
    daemon.until_logged("accelerator 0 (NVIDIA A100 at 0000:10:00.0) has no joules: it is lost")
    daemon.settle()  # The log is ahead of the values.
    sweep = daemon.until(lambda sweep: "accelerator/1/power-accelerator" in sweep)
    assert "accelerator/0/power-accelerator" not in sweep

    nvml.set(0, is_lost=False, n_resets=1, joules=0.001)
    daemon.until_logged("accelerator 0 is read again")
    sweep = steady(daemon)
    assert watts(sweep, "accelerator/0", f"cgroup/{TRAIN}") == near([100, 100])
    assert sweep["accelerator/0/energy-accelerator"] < 100 * (sweep.time - began)
    assert_between(50 * (sweep.time - began) - 10, sweep["accelerator/1/energy-accelerator"], 1e9)
    assert len(daemon.complaints()) == 2


def test_a_call_that_hangs_holds_up_no_sweep_and_no_stop(pids, metering, nvml):
    nvml.add(100, compute=[{"pid": pids[0], "sm": 50}])
    daemon = metering()
    first = steady(daemon)
    nvml.change(hangs=True)
    assert f"cgroup/{TRAIN}/power-accelerator" not in daemon.wait(3)
    daemon.until_logged("NVML does not answer")

    # The counter has gone on meanwhile, so nothing is lost.
    nvml.change(hangs=False)
    daemon.until_logged("NVML answers again")
    last, key = steady(daemon), f"cgroup/{TRAIN}/energy-accelerator"
    assert last[key] - first[key] == near(100 * (last.time - first.time))

    nvml.change(hangs=True)
    daemon.wait(2)
    daemon.stop()
    assert daemon.process.returncode == 0 and len(daemon.complaints()) == 1


def test_work_during_a_hang_is_not_charged_to_one_who_came_later(pids, metering, nvml):
    nvml.add(300, compute=[{"pid": pids[0], "sm": 100}])
    daemon = metering()
    steady(daemon)
    nvml.change(hangs=True)
    daemon.wait(14)
    nvml.set(0, watts=10, compute=[{"pid": pids[1], "sm": 1}])
    nvml.change(hangs=False)
    sweep = steady(daemon)
    assert sweep[f"cgroup/{SERVE}/energy-accelerator"] < 50 < sweep["balance/accelerator0/energy-accelerator_other"]


def test_polls_that_take_about_as_long_as_a_sweep_waits_still_give_watts(pids, metering, nvml):
    nvml.add(100, compute=[{"pid": pids[0], "sm": 50}], delay=0.05)
    daemon = metering()
    daemon.wait(16)
    assert_between(13, len(daemon.series(f"cgroup/{TRAIN}/power-accelerator")), 20)


def test_what_a_driver_keeps_to_itself_is_said_and_costs_no_other_gpu(pids, metering, nvml):
    train, serve, _ = pids
    nvml.add(200, compute=[{"pid": train, "sm": 100}], has_no_samples=True)
    nvml.add(300, slices=[7], compute=[{"pid": serve, "part": 0}], hides_users=True)
    nvml.add(100, compute=[{"pid": serve, "sm": 100}])
    daemon = metering()
    steady(daemon)
    nvml.set(2, reads_zero=True)
    sweep = daemon.wait(4)
    assert watts(sweep, f"cgroup/{TRAIN}") == near([200]) and f"cgroup/{SERVE}/power-accelerator" not in sweep
    assert sweep["balance/accelerator1/power-accelerator_other"] == near(300)
    daemon.until_logged("its sensor reads 0")
    assert len(daemon.messages("the users of accelerator 1 may not be listed.*CAP_SYS_ADMIN")) == 1


def test_a_job_that_ends_between_sweeps_is_charged(metering, nvml, cgroups):
    nvml.add(50)
    cgroups.make("job")
    daemon = metering(interval=3)
    job = cgroups.start("job", "nap", 600)
    nvml.set(0, watts=300, compute=[{"pid": job.pid, "sm": 100}])
    time.sleep(1.8)
    nvml.set(0, watts=50, compute=[])
    cgroups.stop()
    cgroups.remove("job")
    sweep = daemon.wait()
    assert sweep["cgroup/job/energy-accelerator"] == sweep["balance/accelerator0/energy-accelerator_cgroups"] > 300


def test_a_learned_floor_is_kept_across_a_restart(pids, metering, nvml, tmp_path):
    nvml.add(60)
    daemon = metering(StateFile=tmp_path / "state")
    learn_floor(daemon)
    daemon.stop()
    nvml.set(0, watts=200, compute=[{"pid": pids[0], "sm": 80}])
    assert watts(steady(metering(StateFile=tmp_path / "state")), f"cgroup/{TRAIN}") == near([140])


def test_stat_gives_the_joules_of_one_training_run(nvml, sysfs):
    """The run's child has three quarters of the GPU's use."""
    nvml.add(200, compute=[{"pid": os.getpid(), "sm": 25}, {"pid": "CHILD", "sm": 75}])
    script = 'sleep 1.5 & sed -i s/\\"CHILD\\"/$!/ "$NVML_SCENE"; wait'
    found = stat("--accelerators", f"--sysfs-root={sysfs.root}", "--", "sh", "-c", script, prefix=nvml.prefix)
    assert found["energy_joules"]["accelerator"] == near(300, 0.1)
    assert found["share_joules"]["accelerator"] == near(225, 0.1)
