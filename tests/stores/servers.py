"""Debian's stores, set up from the recipes, and their query interfaces.

An answer is a list of (name or tags, [(time, value), ...]), without nulls."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from harness import wait_for

from .recipes import Site, unique_port

STEP = 10  # the interval for which the recipes are written
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

GRAPHITE_WEB_SETTINGS = """\
SECRET_KEY = "only for tests"
STORAGE_DIR = LOG_DIR = CONF_DIR = "{directory}"
WHISPER_DIR = "{whisper}"
STANDARD_DIRS = [WHISPER_DIR]
CARBONLINK_HOSTS = ["127.0.0.1:{port}"]
CARBONLINK_RETRY_DELAY = 0
FIND_TIMEOUT = FETCH_TIMEOUT = CARBONLINK_TIMEOUT = 60
LOG_ROTATION = False
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    step = STEP

    def __init__(self, root):
        self.site = Site(root)
        self.processes = []

    def spawn(self, *command, **env):
        with (self.site.root / "output").open("ab") as output:
            self.processes.append(subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT,
                                                   cwd=self.site.root, env={**os.environ, **env}))

    def until(self, condition):
        def output():
            return (self.site.root / "output").read_text()

        def ready():
            assert all(process.poll() is None for process in self.processes), output()
            return condition()
        wait_for(ready, output, timeout=90, step=0.2)

    def stop(self):
        for process in self.processes:
            process.terminate()
        while self.processes:
            process = self.processes.pop()
            try:
                process.wait(60)
            finally:
                process.kill()

    def fetch(self, path, post=False, **fields):
        url, data = f"http://127.0.0.1:{self.http_port}{path}", urllib.parse.urlencode(fields, doseq=True)
        try:
            with (DIRECT.open(url, data.encode(), 60) if post else DIRECT.open(f"{url}?{data}", timeout=60)) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{fields}: {error.read().decode()[-3000:]}") from None

    def ask(self, path, **fields):
        return json.loads(self.fetch(path, **fields))

    def host_name(self, host):
        return host


class Graphite(Server):
    kind = "graphite"

    def __init__(self, root):
        super().__init__(root)
        self.http_port = unique_port()
        self.config = self.site.install("graphite/carbon.conf", "etc/carbon")
        self.site.install("graphite/storage-schemas.conf", "etc/carbon")
        self.site.install("graphite/storage-aggregation.conf", "etc/carbon")
        self.whisper = self.site.directory("var/lib/graphite/whisper")
        for directory in (self.whisper, self.whisper.parent, root / "var/log/carbon", root / "var/run"):
            shutil.chown(directory, "_graphite")
        (self.site.directory("web") / "web_settings.py").write_text(GRAPHITE_WEB_SETTINGS.format(
            directory=root / "web", whisper=self.whisper, port=self.site.ports[7002]))
        self.web_env = {"GRAPHITE_SETTINGS_MODULE": "web_settings", "PYTHONPATH": str(root / "web")}
        self.has_tables = False

    def launch(self):
        self.spawn("carbon-cache", f"--config={self.config}", "--nodaemon", "start")
        self.spawn("graphite-manage", "runserver", "--noreload", f"127.0.0.1:{self.http_port}", **self.web_env)

    def find(self, pattern):
        if not self.has_tables:  # /render does without them
            subprocess.run(["graphite-manage", "migrate", "--run-syncdb"], env=os.environ | self.web_env, check=True)
            self.has_tables = True
        return {node["text"] for node in self.ask("/metrics/find", query=pattern)}

    def await_ready(self):
        self.until(lambda: all(map(listens, (self.site.ports[2003], self.site.ports[7002], self.http_port))))

    def writer(self, host):
        return self.site.text("collectd/graphite.conf")

    def host_name(self, host):
        return host.replace(".", "_")

    def send(self, points):
        with socket.create_connection(("127.0.0.1", self.site.ports[2003])) as carbon:
            carbon.sendall("".join(f"{path} {value} {time}\n" for path, time, value in points).encode())

    def query(self, target, start, end, width=1000):
        # Whisper files a point under the start of its step, and answers from the step after `from`.
        found = self.ask("/render", target=target, format="json", maxDataPoints=width,
                         **{"from": round(start) - STEP, "until": round(end)})
        return [(line["target"], [(time, value) for value, time in line["datapoints"] if value is not None])
                for line in found]

    def values(self, host, time, scope="*"):
        found = self.query(f"collectd.{self.host_name(host)}.perfjoule_{scope}.*.*.*", time, time)
        return {"{}/{}/{}-{}".format(*name.split(".")[2:]).removeprefix("perfjoule_"): points[0][1]
                for name, points in found if points}


class InfluxDB(Server):
    kind = "influxdb"

    def __init__(self, root, path):
        super().__init__(root)
        self.path, self.http_port = path, self.site.ports[8086]
        self.config = self.site.install("influxdb/influxdb.conf", "etc/influxdb")

    def launch(self, **env):
        self.spawn("influxd", "run", "-config", self.config, **env)

    def await_ready(self):
        self.until(lambda: listens(self.http_port))
        self.query(self.site.text("influxdb/retention.influxql"))

    def writer(self, host):
        return self.site.text(f"collectd/influxdb-{self.path}.conf")

    def table(self, text):
        result, = self.ask("/query", post=True, db="perfjoule", epoch="ms", q=text)["results"]
        assert "error" not in result, (text, result)
        return result.get("series", [])

    def query(self, text):
        return [(line.get("tags", {}), [(row[0] / 1000, row[1]) for row in line["values"] if row[1] is not None])
                for line in self.table(text)]

    def values(self, host, time, scope=""):
        found = self.table(f"SELECT *::field FROM /^perfjoule_{scope}/ WHERE host = '{host}' AND "
                           f"time > {round(time * 1000) - 5}ms AND time < {round(time * 1000) + 5}ms GROUP BY *")
        return {"{}/{instance}/{type}-{type_instance}".format(line["name"].removeprefix("perfjoule_"), **line["tags"]):
                next(value for value in line["values"][0][1:] if value is not None) for line in found}


class Prometheus(Server):
    kind = "prometheus"

    def __init__(self, root, senders):
        super().__init__(root)
        self.http_port = self.site.ports[9090]
        self.config = self.site.install("prometheus/prometheus.yml", "etc/prometheus")
        self.senders = {name: Site(root) for name in senders}
        for name, site in self.senders.items():
            site.install("prometheus/targets.yml", "etc/prometheus/perfjoule", f"{name}.yml")

    def launch(self):
        setting, = shlex.split(self.site.text("prometheus/default"), comments=True)
        self.spawn("prometheus", *setting.removeprefix("ARGS=").split(), f"--config.file={self.config}",
                   f"--storage.tsdb.path={self.site.directory('var/lib/prometheus')}")

    def await_ready(self):
        self.until(lambda: listens(self.http_port) and b"is ready" in (self.site.root / "output").read_bytes()
                   .rpartition(b"Starting Prometheus")[2])
        self.until(lambda: len(self.ask("/api/v1/targets")["data"]["activeTargets"]) == len(self.senders))

    def writer(self, host):
        return self.senders[host].text("collectd/prometheus.conf")

    def query(self, text, start=None, end=None):
        if start is None:
            found = self.ask("/api/v1/query", query=text, **({"time": end} if end else {}))
        else:
            found = self.ask("/api/v1/query_range", query=text, start=start, end=end, step=self.step)
        return [(line["metric"], [(time, float(value)) for time, value in line.get("values") or [line["value"]]])
                for line in found["data"]["result"]]

    def values(self, host, time, scope=""):
        def key(labels):
            plugin = next(label for label in labels if label.startswith("perfjoule_"))
            kind = labels["__name__"].removeprefix(f"collectd_{plugin}_").removesuffix("_seconds")
            return f"{plugin.removeprefix('perfjoule_')}/{labels[plugin]}/{kind}-{labels['type']}"
        found = self.query(f'{{__name__=~"collectd_perfjoule_{scope}.*", instance="{host}"}}[10ms]', end=time + 0.005)
        return {key(labels): points[0][1] for labels, points in found}


NAMES = ("graphite", "influxdb-network", "influxdb-udp", "prometheus")


class Stores(dict):
    """One server for each way in, so that no way can fill another's gaps."""

    def __init__(self, root, senders):
        super().__init__(zip(NAMES, (
            Graphite(root / "graphite"), InfluxDB(root / "influxdb-network", "network"),
            InfluxDB(root / "influxdb-udp", "udp"), Prometheus(root / "prometheus", senders))))

    def start(self):
        for store in self.values():
            store.launch()
        for store in self.values():
            store.await_ready()

    def stop(self):
        for store in self.values():
            store.stop()

    def writers(self, sender):
        return "\n".join(store.writer(sender) for store in self.values())

    def hold(self, host, sweep):
        return all(store.values(host, sweep.time, "self") and sweep.keys() <= store.values(host, sweep.time).keys()
                   for store in reversed(self.values()))

    def await_sweep(self, host, sweep):
        def missing():
            return {name: sorted(sweep.keys() - store.values(host, sweep.time).keys())[:5]
                    for name, store in self.items()}
        wait_for(lambda: self.hold(host, sweep), lambda: f"a sweep of {host}: {missing()}", timeout=60, step=0.5)
