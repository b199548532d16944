"""A real kernel under QEMU's software emulation, by default with no network, driven through a shell."""

import functools
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from . import BUILD, CACHES, PLAIN_BUILD, SOURCE, WORKLOAD, wait_for
from .collectd import Collectd
from .outcomes import TROUBLE, is_stale_int3

CACHE = CACHES / "lab"
LAB = SOURCE / "tests/lab"
BOOT_MODULES = ["virtio_pci", "virtio_console", "9pnet_virtio", "9p", "virtio_blk"]
FOR_SPEED = "quiet cryptomgr.notests mitigations=off init_on_alloc=0 norandmaps"
ONE_CPU_AT_FIRST = "maxcpus=1 noreplace-smp"  # see _hold_patches()
HELD = "held.mount"  # to the plugin, a helper that is not counted
QUANTITIES = ["ns", "cycles", "instructions", "cache-misses", "branches", "package_nj", "dram_nj", "branch-misses"]
IDLE_WATTS = {"package": 20, "dram": 4}
PLATFORM_EXTRA_WATTS = 30


@functools.cache
def kernel(name):
    subprocess.run([LAB / "fetch", CACHE], check=True)
    return CACHE / name, (CACHE / name / "version").read_text().strip()


@functools.cache
def build_module(name):
    root, version = kernel(name)
    directory = BUILD / "lab" / name
    shutil.copytree(LAB / "module", directory, dirs_exist_ok=True)
    subprocess.run(
        [
            "make",
            "-s",
            "-j2",
            "-C",
            root / f"usr/src/linux-headers-{version}",
            f"M={directory}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
            "modules",
        ],
        check=True,
    )
    return directory / "pjlab.ko"


@functools.cache
def build_for_arm64():
    root, directory = kernel("arm64")[0] / "root", BUILD / "lab/arm64"
    directory.mkdir(parents=True, exist_ok=True)
    libraries = f"{root}/usr/lib/aarch64-linux-gnu"
    if not (directory / "Makefile").exists():
        subprocess.run(
            [
                SOURCE / "configure",
                "-q",
                "--host=aarch64-linux-gnu",
                "--enable-werror",
                "CFLAGS=-O1",
                f"CC=aarch64-linux-gnu-gcc --sysroot={root}",
                f"LDFLAGS=-L{libraries}",
                f"COLLECTD_CFLAGS=-isystem {root}/usr/include/collectd",
                "PKG_CONFIG=pkg-config",
                f"PKG_CONFIG_LIBDIR={libraries}/pkgconfig",
            ],
            cwd=directory,
            check=True,
        )
    subprocess.run(
        ["make", "-s", "-j2", "perfjoule.la", "tests/tools/workload"],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return directory


class Truth:
    """What the lab's module says has happened. Subtract two for the time between."""

    def __init__(self, seconds, sums):
        self.seconds, self.sums = seconds, sums

    def __sub__(self, before):
        return Truth(self.seconds - before.seconds, self.sums - before.sums)

    def of(self, quantity, kind=None, socket=None):
        return sum(
            value
            for (s, k, q), value in self.sums.items()
            if q == quantity and kind in (None, k) and socket in (None, s)
        )

    def joules(self, domain, **where):
        """Above the idle floor."""
        return self.of(f"{domain}_nj", **where) / 1e9


class GuestCollectd(Collectd):
    def __init__(self, guest, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.guest, self.pid = guest, None

    def launch(self, *flags):
        command = shlex.join(self.command(*flags))
        # Each write to the host is slow, so cat gathers many lines into one.
        pipe = f"/dev/shm/{self.directory.name}"
        self.guest.sh(f"mkfifo {pipe}; (cat {pipe} >> {self.output} &)")
        self.pid = self.guest.spawn(f"{command} > {pipe} 2>&1")
        return self

    def now(self):
        return float(self.guest.sh("date +%s.%N"))

    def is_running(self):
        return self.pid is not None and self.guest.qemu.poll() is None

    def stop(self):
        if self.pid:
            self.guest.sh(f"kill {self.pid}; wait {self.pid}; [ $? -le 1 ]")
        self.pid = None


class Guest:
    """x86 guests see the host's root, read-only, and so run the host's collectd and our build."""

    def __init__(self, name, smp="4,sockets=2,cores=2", module="", cgroups="v2", megabytes=1536, nic="none", more=()):
        self.name, self.module, self.cgroups = name, module, cgroups
        self.megabytes, self.nic, self.more = megabytes, nic, more
        self.share = Path(tempfile.mkdtemp(prefix="perfjoule-lab-", dir="/tmp"))
        self.share.chmod(0o777)
        self.daemons, self.tasks, self.last_words = [], [], ""
        self.is_arm = name == "arm64"
        if not self.is_arm and module is not None:
            build_module(name)
        self.build = build_for_arm64() if self.is_arm else BUILD
        self.workload = self.build / WORKLOAD.relative_to(PLAIN_BUILD)

        command = self._command(smp)
        try:
            assert any(self._boot(command) for _ in range(2)), self.console()
            self._prepare()
        except BaseException:
            self.qemu.kill()
            raise

    def _boot(self, command):
        (self.share / "shell").unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.share / "shell"))
            listener.listen()
            listener.settimeout(60)
            self.qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)
            self.connection = listener.accept()[0]
        self.connection.settimeout(90)
        self.stream = self.connection.makefile("rw", errors="replace")
        if self.stream.readline() == "ready\n":
            return True

        self.qemu.wait()
        assert is_stale_int3(self.console()), self.console()
        return False

    def console(self):
        path = self.share / "console"
        return path.read_text(errors="replace") if path.exists() else self.last_words

    def _make_initramfs(self, root):
        tree = self.share / "initramfs"
        (tree / "modules").mkdir(parents=True)
        shutil.copy(root / "root/bin/busybox" if self.is_arm else "/bin/busybox", tree / "busybox")
        shutil.copy(LAB / "init", tree / "init")
        for index, path in enumerate(self._module_files()):
            shutil.copy(path, tree / "modules" / f"{index:02}-{Path(path).name}")
        subprocess.run("find . | cpio --quiet -o -H newc > ../initramfs.cpio", shell=True, cwd=tree, check=True)
        return self.share / "initramfs.cpio"

    def _module_files(self):
        root, version = kernel(self.name)
        order = subprocess.check_output(
            ["/sbin/modprobe", "-d", root, "-S", version, "-a", "--show-depends", *BOOT_MODULES], text=True
        )
        return dict.fromkeys(re.findall(r"^insmod (\S+)", order, re.M))

    def _command(self, smp):
        root, version = kernel(self.name)
        with open(self.share / "disk", "wb") as disk:
            disk.truncate(64 << 20)
        if self.is_arm:
            machine = [
                "qemu-system-aarch64",
                "-M",
                "virt",
                "-cpu",
                "cortex-a57",
                "-icount",
                "shift=0,sleep=off",
                "-accel",
                "tcg",
            ]
            arguments = f"console=ttyAMA0 system={root}/root"
        else:
            machine = ["qemu-system-x86_64", "-cpu", "Skylake-Server,check=off,erms=off", "-accel", "tcg"]
            arguments = "console=ttyS0 tsc=reliable clocksource=tsc no_timer_check nmi_watchdog=0 " + ONE_CPU_AT_FIRST
        return [
            *machine,
            "-smp",
            smp,
            "-m",
            str(self.megabytes),
            "-nodefaults",
            "-display",
            "none",
            "-no-reboot",
            "-nic",
            self.nic,
            "-kernel",
            root / f"boot/vmlinuz-{version}",
            "-initrd",
            self._make_initramfs(root),
            "-append",
            f"{arguments} {FOR_SPEED} panic=-1 share={self.share} source={SOURCE} build={BUILD} cache={CACHE}",
            "-serial",
            f"file:{self.share}/console",
            "-drive",
            f"file={self.share}/disk,format=raw,if=virtio",
            "-virtfs",
            "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
            "-virtfs",
            f"local,path={self.share},mount_tag=share,security_model=none",
            "-device",
            "virtio-serial-pci",
            "-chardev",
            f"socket,id=shell,path={self.share}/shell",
            "-device",
            "virtserialport,chardev=shell",
            *self.more,
        ]

    def _prepare(self):
        self.root = Path("/sys/fs/cgroup")
        if self.cgroups == "v2":
            self.sh(
                f"mount -t cgroup2 none {self.root}; echo +pids +memory +io +cpu > {self.root}/cgroup.subtree_control"
            )
        if not self.is_arm:
            self._hold_patches()
        if not self.is_arm and self.module is not None:
            self.sh(f"insmod {build_module(self.name)} {self.module}")

    def _hold_patches(self):
        """The kernel patches its own code when a feature gets its first user, or loses its last. Under QEMU
        another CPU may then die of a stale int3. So those users come while there is one CPU, and stay."""
        self.sh(f"mount -t tracefs none /sys/kernel/tracing && ({BUILD}/tests/tools/hold &) | grep -m1 held")
        if self.cgroups == "v2":
            self.sh(f"mkdir {self.root}/{HELD} && echo 10000 > {self.root}/{HELD}/cpu.max")
        self.sh("for cpu in /sys/devices/system/cpu/cpu[1-9]*; do echo 1 > $cpu/online; done")

    def sh(self, script, check=True):
        """Runs in one long-lived shell. Returns the output."""
        self.stream.write(f"{{ {script}\n}} </dev/null 2>&1; printf '\\n@%d\\n' $?\n")
        self.stream.flush()
        output = []
        while not (status := re.fullmatch(r"@(\d+)\n", line := self.stream.readline())):
            assert line, f"the guest died:\n{self.console()}"
            output.append(line)
        assert not check or status[1] == "0", f"{script}: {''.join(output)}"
        return "".join(output).strip()

    def spawn(self, command):
        return int(self.sh(f"{{ exec {command}; }} >> {self.share}/background 2>&1 & echo $!"))

    def make(self, *names):
        self.sh("mkdir -p " + " ".join(f"{self.root}/{name}" for name in names))

    def task(self, cgroup, *work, kind=0, cpu=None):
        """The command line of a task of one of the module's kinds."""
        pin = "" if cpu is None else f"-c {cpu}"
        return f"{self.workload} -g {self.root}/{cgroup} {pin} -n kind{kind} {' '.join(map(str, work))}"

    def run(self, *tasks):
        """Runs them side by side, to their end."""
        self.sh("(" + "".join(f"{task} & " for task in tasks) + "wait)")

    def start(self, task):
        self.tasks.append(self.spawn(task))

    def truth(self):
        first, *rows = self.sh("cat /proc/pjlab").splitlines()
        sums = Counter()
        for row in rows:
            socket, kind, *values = map(int, row.split())
            sums.update({(socket, kind, quantity): value for quantity, value in zip(QUANTITIES, values)})
        return Truth(int(first) / 1e9, sums)

    def set_online(self, state, *cpus):
        self.sh("; ".join(f"echo {int(state)} > /sys/devices/system/cpu/cpu{cpu}/online" for cpu in cpus))

    def prepare(self, **settings):
        options = {"ReportTotals": True, **{key: settings.pop(key) for key in list(settings) if key[0].isupper()}}
        directory = Path(tempfile.mkdtemp(dir=self.share))
        directory.chmod(0o777)
        settings = {"preload": "", "interval": 0.5, "plugin_dir": self.build / ".libs", **settings}
        settings.setdefault("has_books", not self.is_arm and self.module is not None)
        self.daemons.append(GuestCollectd(self, directory, options, **settings))
        return self.daemons[-1]

    def collectd(self, **settings):
        daemon = self.prepare(**settings).start()
        if settings.get("Engine") == "BPF":
            assert daemon.last["self/plugin/count-engine_bpf"] == 1, daemon.log
        return daemon

    def tidy(self):
        """Between two scenarios."""
        for task in self.tasks:
            self.sh(f"kill {task}; wait {task}", check=False)
        for daemon in self.daemons:
            daemon.stop()
        daemons, self.tasks, self.daemons = self.daemons, [], []
        self.sh(f"find {self.root} -mindepth 1 -depth -type d ! -name {HELD} -exec rmdir {{}} +", check=False)
        trouble = self.sh(f"dmesg -c | grep -A25 -E '{TROUBLE}'", check=False)
        assert not trouble, trouble
        for daemon in daemons:
            daemon.assert_books_were_checked()

    def close(self):
        self.qemu.kill()
        wait_for(lambda: self.qemu.poll() is not None, "QEMU to end")
        self.stream.close()
        self.connection.close()
        self.last_words = self.console()
        shutil.rmtree(self.share)
