"""The plugin's output in the lab, which has the hardware series, and its replay through collectd."""

import contextlib
import itertools
import json
import socket
import subprocess
import time

from harness import SOURCE, wait_for
from harness.collectd import Sweep

from .servers import STEP

RECORDING = SOURCE / "tests/data/lab-recording.jsonl"
PERFORMANCE = SOURCE / "tests/data/lab-performance.jsonl"  # of another run, with Metrics and ReportContention

CONFIG = """\
Hostname "replay"
FQDNLookup false
BaseDir "{directory}"
PIDFile "{directory}/pid"
TypesDB "/usr/share/collectd/types.db"
PluginDir "/usr/lib/collectd"
{text}
"""

UNIXSOCK = """\
# Keeps a value on offer to Prometheus while the replay waits.
Timeout 120
# A backlog must reach the stores in order.
WriteThreads 1
LoadPlugin unixsock
<Plugin unixsock>
  SocketFile "{path}"
</Plugin>
"""


class PlainCollectd:
    """A collectd that has never heard of perfjoule."""

    def __init__(self, directory, text):
        directory.mkdir()
        (directory / "collectd.conf").write_text(CONFIG.format(directory=directory, text=text))
        with (directory / "output").open("wb") as output:
            self.process = subprocess.Popen(["/usr/sbin/collectd", "-f", "-C", directory / "collectd.conf"],
                                            stdout=output, stderr=subprocess.STDOUT)
        wait_for(lambda: "entering read-loop" in (directory / "output").read_text(), (directory / "output").read_text)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


def read(path):
    sweeps = {}
    for line in path.read_text().splitlines():
        value, = json.loads(line)
        key = "{plugin}/{plugin_instance}/{type}-{type_instance}".format(**value).removeprefix("perfjoule_")
        sweeps.setdefault(value["time"], Sweep(value["time"]))[key] = value["values"][0]
    return list(sweeps.values())


def load():
    """The sweeps from the first that has every total: the idle floor's come late."""
    sweeps = read(RECORDING)
    totals = {key for key in sweeps[-1] if "/energy-" in key}
    sweeps = [sweep for sweep in sweeps if totals <= sweep.keys()]
    for sweep, more in zip(sweeps, itertools.cycle(read(PERFORMANCE))):
        sweep.update(more)
    return sweeps


def shift(sweeps, start):
    offset = start - sweeps[0].time
    for sweep in sweeps:
        sweep.time = round(sweep.time + offset, 3)
    return sweeps


@contextlib.contextmanager
def player(directory, writers, host):
    """Gives a function that hands a sweep to a collectd with these writers."""
    def put(sweep):
        for key, value in sweep.items():
            scope, instance, kind = key.split("/")
            stream.write(f"PUTVAL {host}/perfjoule_{scope}-{instance}/{kind} interval=1 {sweep.time:.3f}:{value!r}\n")
            stream.flush()
            reply = stream.readline()
            assert reply.startswith("0 "), reply

    daemon = PlainCollectd(directory, UNIXSOCK.format(path=directory / "socket") + writers)
    try:
        with socket.socket(socket.AF_UNIX) as link:
            wait_for(lambda: link.connect_ex(str(directory / "socket")) == 0, "collectd's socket")
            with link.makefile("rw") as stream:
                yield put
    finally:
        daemon.stop()


def replay(directory, stores, host):
    """At its own pace, since Prometheus sees only what is on offer when it scrapes."""
    # The first sweep is the last of one of whisper's steps, so that no later one replaces it.
    sweeps = shift(load(), round(time.time() / STEP) * STEP - 1)
    with player(directory, stores.writers(host), host) as put:
        for sweep in sweeps:
            time.sleep(max(0, sweep.time - time.time()))
            put(sweep)
            if sweep is sweeps[0] or sweep is sweeps[-1]:
                stores.await_sweep(host, sweep)
    return sweeps
