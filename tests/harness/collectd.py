"""Runs Debian's collectd with the plugin, and reads what it dispatches."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from . import BUILD, IN_GUEST, PRELOAD, wait_for
from .outcomes import BrokenInvariant

SAFE = re.compile(r"[A-Za-z0-9_-]{1,127}")
SHARED = "package|dram|estimated"
LAST_OF_SWEEP = "self/plugin/duration-sweep"
SHORTEST_INTERVAL = 0.5 if IN_GUEST else 0  # emulated, this harness cannot read sweeps any faster

CONFIG = """\
Hostname "{hostname}"
FQDNLookup false
BaseDir "{directory}"
PIDFile "{directory}/pid"
TypesDB "/usr/share/collectd/types.db"
Interval {interval}
WriteThreads 1
PluginDir "/usr/lib/collectd"
LoadPlugin logfile
<Plugin logfile>
  File STDOUT
  Timestamp false
  PrintSeverity true
</Plugin>
{writers}
{extra}
PluginDir "{plugin_dir}"
LoadPlugin perfjoule
{block}
"""

LOG_WRITER = "LoadPlugin write_log\n<Plugin write_log>\n  Format JSON\n</Plugin>"


def block(options):
    """A list gives a line for each item, and a tuple several values on one line."""

    def spell(value):
        if isinstance(value, tuple):
            return " ".join(map(spell, value))
        if isinstance(value, (bool, int, float)):
            return str(value).lower()
        return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = [
        f"  {key} {spell(value)}\n"
        for key, values in options.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    return f"<Plugin perfjoule>\n{''.join(lines)}</Plugin>"


class Sweep(dict):
    """From "scope/instance/type-type_instance" to its value."""

    def __init__(self, time):
        super().__init__()
        self.time = time

    def names(self, scope="cgroup"):
        return {key.split("/")[1] for key in self if key.startswith(scope + "/")}

    def of(self, subject):
        return {key[len(subject) + 1 :]: value for key, value in self.items() if key.startswith(subject + "/")}

    def check_books(self):
        """Every joule that is shared out is idle, a cgroup's or other. Returns how many books it checked."""
        measured = {m.groups() for key in self if (m := re.fullmatch(rf"socket/(\d+)/energy-({SHARED})", key))}
        measured |= {("host", "rest")} if "host/all/energy-rest" in self else set()
        devices = (n for n in self.names("accelerator") if f"accelerator/{n}/energy-accelerator" in self)
        measured |= {(f"accelerator{n}", "accelerator") for n in devices}
        booked = {m.groups() for key in self if (m := re.match(r"balance/(\w+)/\w+-([a-z]+)_", key))}
        if not any("/energy-" in key for key in self):  # as in a config test, which sends no totals
            return 0
        assert measured == booked, (measured, booked)

        for socket, domain in measured:
            place = {"rest": "host/all", "accelerator": socket.replace(domain, f"{domain}/")}
            books, whole = self.of(f"balance/{socket}"), self.of(place.get(domain, f"socket/{socket}"))
            parts = [books.get(f"energy-{domain}_idle", 0)]
            parts += [books[f"energy-{domain}_{part}"] for part in ("cgroups", "other")]
            total = whole[f"energy-{domain}"]
            assert sum(round(part * 1e6) for part in parts) == round(total * 1e6), (socket, domain, books)
            if f"power-{domain}_other" in books:
                parts = [books.get(f"power-{domain}_{part}", 0) for part in ("idle", "cgroups", "other")]
                assert abs(sum(parts) - whole[f"power-{domain}"]) < 1e-6, books
        return len(measured)

    def joules(self, scope, metric="estimated"):
        """From each instance to its total, in microjoules."""
        return {name: round(self[f"{scope}/{name}/energy-{metric}"] * 1e6) for name in self.names(scope)}


class Collectd:
    """Whatever a test is about, every value and every sweep is checked against the invariants."""

    def __init__(
        self,
        directory,
        options=None,
        *,
        text=None,
        interval=0.25,
        extra="",
        more="",
        writers=LOG_WRITER,
        hostname="test",
        prefix=(),
        env=None,
        plugin_dir=BUILD / ".libs",
        keep=None,
        preload=PRELOAD,
        has_books=False,
    ):
        interval = max(interval, SHORTEST_INTERVAL)
        self.directory = Path(directory)
        self.directory.mkdir(exist_ok=True)
        self.config = self.directory / "collectd.conf"
        self.config.write_text(
            CONFIG.format(
                hostname=hostname,
                directory=directory,
                interval=interval,
                writers=writers,
                extra=extra,
                plugin_dir=plugin_dir,
                block=(block(options or {}) if text is None else text) + f"\n{more}",
            )
        )
        self.interval, self.prefix, self.keep = interval, list(prefix), keep
        self.env = {**({"LD_PRELOAD": preload} if preload else {}), **(env or {})}
        self.output = self.directory / "output"
        self.output.write_bytes(b"")
        self.process = None
        self._offset, self._partial = 0, None
        self._sweeps, self._lines, self.withheld_times = [], [], []
        self.has_books, self.n_books_checked = has_books, 0

    def command(self, *flags):
        settings = [f"{key}={value}" for key, value in self.env.items()]
        return [*self.prefix, "env", *settings, "/usr/sbin/collectd", "-C", str(self.config), *flags]

    def launch(self, *flags):
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(self.command(*flags), stdout=output, stderr=subprocess.STDOUT)
        self.pid = self.process.pid
        return self

    def start(self):
        self.launch("-f").wait(1)
        return self

    def now(self):
        return time.time()

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @contextlib.contextmanager
    def frozen(self):
        """Sending SIGSTOP is not enough: the other threads run on until the one that gets it has had a CPU."""

        def has_stopped():
            threads = Path(f"/proc/{self.pid}/task").iterdir()
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                return all("State:\tT" in (thread / "status").read_text() for thread in threads)

        os.kill(self.pid, signal.SIGSTOP)
        try:
            wait_for(has_stopped, "every thread to stop", step=0.001)
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def stop(self):
        if self.is_running():
            # In this order: LeakSanitizer stops the process at its exit, and hangs if a SIGCONT undoes that.
            os.kill(self.pid, signal.SIGCONT)
            os.kill(self.pid, signal.SIGTERM)
            try:
                status = self.process.wait(30)
            finally:
                self.process.kill()
            assert status in (0, 1), self.log
        assert "Sanitizer" not in self.log and "runtime error" not in self.log, self.log

    def assert_books_were_checked(self):
        if self.sweeps and self.has_books and not self.n_books_checked:
            raise BrokenInvariant(f"no sweep had books to check:\n{self.log}")

    def _take_value(self, value):
        assert value["dstypes"] == ["gauge"] and value["values"][0] >= 0, value
        assert SAFE.fullmatch(value["plugin_instance"]) and SAFE.fullmatch(value["type_instance"]), value
        key = "{}/{plugin_instance}/{type}-{type_instance}".format(value["plugin"][len("perfjoule_") :], **value)

        sweep = self._partial = self._partial or Sweep(value["time"])
        assert value["time"] == sweep.time and key not in sweep, value
        sweep[key] = value["values"][0]
        if key == LAST_OF_SWEEP:
            self._end_sweep(sweep)

    def _end_sweep(self, sweep):
        self._partial = None

        # While collectd's writer is far behind, as it can be in a starved guest, the plugin sends only this value.
        if list(sweep) == [LAST_OF_SWEEP]:
            self.withheld_times.append(sweep.time)
            return

        self.n_books_checked += sweep.check_books()
        before = self._sweeps[-1] if self._sweeps else {}
        for key in sweep.keys() & before.keys():
            if re.search(r"/(energy|count)-", key) and not key.startswith("self/"):
                assert sweep[key] >= before[key], f"{key} fell"
        if self.keep and len(self._sweeps) >= self.keep:
            self._sweeps[-self.keep].clear()
        self._sweeps.append(sweep)

    def _read(self):
        with self.output.open("rb") as output:
            output.seek(self._offset)
            data = output.read()
        data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        for line in data.decode(errors="backslashreplace").splitlines():
            if line.startswith('[{"values"'):
                value = json.loads(line)[0]
                if value["plugin"].startswith("perfjoule"):
                    try:
                        self._take_value(value)
                    except (AssertionError, KeyError) as error:
                        raise BrokenInvariant(error) from error
            elif not line.endswith("write_log values:"):
                self._lines.append(line)

    @property
    def sweeps(self):
        self._read()
        return self._sweeps

    @property
    def last(self):
        return self.sweeps[-1]

    @property
    def log(self):
        self._read()
        return "\n".join(self._lines)

    def messages(self, pattern=""):
        return [line for line in self.log.splitlines() if "perfjoule plugin: " in line and re.search(pattern, line)]

    def has_missed_switches(self):
        return bool(self.messages("at every context switch"))

    def assert_count(self, key, least, below=math.inf):
        """Where this host has hidden switches from BPF, and the plugin has said so, some events may be in `other`."""
        count = self.total(key)
        assert count < below and (count >= least or self.has_missed_switches()), f"{key} is {count}:\n{self.log}"

    def complaints(self):
        return self.messages(r"^\[(warning|error)\]")

    def wait(self, count=1, timeout=60):
        """Waits for so many sweeps to be taken from now on, and returns the last."""
        known, now = len(self.sweeps), self.now()

        def arrived():
            alive = self.is_running()
            later = [sweep for sweep in self.sweeps[known:] if sweep.time > now or not known]
            assert len(later) >= count or (alive and "`perfjoule' failed" not in self.log), self.log
            return later[count - 1 : count]

        return wait_for(arrived, lambda: f"a sweep:\n{self.log}", timeout + count * self.interval)[0]

    def settle(self):
        """Waits until the totals hold all that has happened so far."""
        return self.wait(3)

    def until(self, condition, timeout=30):
        return wait_for(
            lambda: condition(self.last) and self._sweeps[-1], lambda: f"a condition:\n{self.log}\n{self.last}", timeout
        )

    def until_logged(self, words):
        wait_for(lambda: words in self.log, lambda: f"{words}:\n{self.log}")

    def series(self, key):
        return [sweep[key] for sweep in self.sweeps if key in sweep]

    def total(self, key):
        return self.series(key)[-1]

    def integral(self, key):
        """The sum of a rate over time. The first sweep does not tell how long it was."""
        sweeps = self.sweeps
        return sum(now.get(key, 0) * (now.time - before.time) for before, now in zip(sweeps, sweeps[1:]))

    def all_names(self, scope="cgroup"):
        return set().union(*(sweep.names(scope) for sweep in self.sweeps))

    def descriptors(self):
        directory = Path(f"/proc/{self.pid}/fd")
        found = {}
        for entry in directory.iterdir():
            try:
                found[int(entry.name)] = os.readlink(entry)
            except FileNotFoundError:
                pass
        return found

    def resident_kb(self, figure="VmRSS"):
        return int(re.search(rf"{figure}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1])
