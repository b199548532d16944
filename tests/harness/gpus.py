"""Stand-ins for GPUs: NVIDIA's library, and the files of AMD's and Intel's drivers."""

import json
import os
import subprocess
import time
from pathlib import Path

from . import SOURCE
from .outcomes import need_from_conda_forge
from .sysfs import write


def nvidia_files():
    return next(need_from_conda_forge("gpu").glob("targets/*"))


def compile_with_nvml(source, *flags):
    command = ["gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-isystem", nvidia_files() / "include"]
    return subprocess.run([*command, SOURCE / "tests/gpu" / source, *flags], capture_output=True, text=True)


class Nvml:
    """`env` makes a process load it. A process is its id, or a dict with its pid and its sm or part."""

    def __init__(self, directory, is_old=False):
        self.path = Path(directory) / "nvml/scene"
        self.scene = {"has_driver": True, "gpus": []}
        self.change()
        library = self.path.with_name("libnvidia-ml.so.1")
        built = compile_with_nvml("nvml.c", "-shared", "-fPIC", "-ljansson", "-o", library, *["-DOLD_DRIVER"] * is_old)
        assert built.returncode == 0, built.stderr
        self.env = {"LD_LIBRARY_PATH": library.parent, "NVML_SCENE": self.path}
        self.prefix = ["env", *(f"{key}={value}" for key, value in self.env.items())]

    def change(self, **facts):
        self.scene.update(facts)
        write(self.path, json.dumps(self.scene))
        os.utime(self.path, ns=(time.time_ns(),) * 2)

    def add(self, watts, **facts):
        count = len(self.scene["gpus"])
        gpu = {"name": "NVIDIA A100", "bus": 0x10 + count, "watts": 0, "joules": 5000, "since": time.monotonic()}
        self.scene["gpus"].append(gpu)
        self.set(count, watts=watts, **facts)

    def set(self, index, **facts):
        gpu, now = self.scene["gpus"][index], time.monotonic()
        gpu.update(joules=gpu["joules"] + gpu["watts"] * (now - gpu["since"]), since=now)
        for kind in facts.keys() & {"compute", "graphics", "mps"}:
            facts[kind] = [{"pid": process} if isinstance(process, int) else process for process in facts[kind]]
        gpu.update(facts)
        gpu["busy"] = facts.get("busy", min(100, sum(process.get("sm", 0) for process in gpu.get("compute", []))))
        self.change()


def drm_card(sysfs, number, driver, address, **files):
    """Returns its directory in the stand-in for /sys."""
    directory = f"class/hwmon/hwmon{number}"
    for name, value in {"name": driver, "device/uevent": f"DRIVER={driver}\nPCI_SLOT_NAME={address}", **files}.items():
        sysfs.set(f"{directory}/{name}", value)
    return directory


class DrmProcess:
    """A process in a stand-in for /proc."""

    def __init__(self, host_root, pid, cgroup):
        self.directory = host_root / f"proc/{pid}"
        write(self.directory / "cgroup", f"0::{cgroup}")
        (self.directory / "fd").mkdir()
        self.open(0, "/dev/null")

    def open(self, fd, target):
        (self.directory / f"fd/{fd}").symlink_to(target)

    def client(self, fd, address, id, **lines):
        """Opens the GPU, or changes what its fdinfo says."""
        lines = {"pdev": address, "client_id": id, **lines}
        text = "".join(f"\ndrm-{key.replace('_', '-')}:\t{value}" for key, value in lines.items())
        write(self.directory / f"fdinfo/{fd}", f"pos:\t0\nflags:\t02100002{text}")
        if not (self.directory / f"fd/{fd}").is_symlink():
            self.open(fd, "/dev/dri/renderD128")
