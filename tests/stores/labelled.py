"""A host with `perfjoule serve`, and a real Prometheus that scrapes it and has all our rules.

The recipe's ten seconds are one here. A second target serves a scrape from the lab, for the hardware's metrics."""

import http.server
import threading
import time

import yaml
from harness import SOURCE, runtimes
from harness.cgroups import Cgroups
from harness.gpus import Nvml
from harness.ledger import query
from harness.metrics import Scrape, Serve
from harness.sysfs import DRAM_RANGE

from .recipes import unique_port
from .servers import Prometheus, Server

RULES = SOURCE / "contrib/helm/perfjoule/rules"
LAB_SCRAPE = Scrape((SOURCE / "tests/data/lab-metrics.txt").read_text())

API, JOB, DATABASE, VM = "k8s_shop_api_v2_app", "k8s_batch_etl-1_run", "container_db", "vm_guest"
WEB, DATA = "front.end (1)", "data"
PACKAGE_WATTS, IDLE_WATTS, DRAM_WATTS, GPU_WATTS, PLATFORM_WATTS = 50, 20, 8, 150, 400


class LabTarget(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(LAB_SCRAPE.text.encode())

    def log_message(self, *words):
        pass


class Labelled(Prometheus):
    kind, step = "labelled", 1

    def __init__(self, root, port, lab_port):
        Server.__init__(self, root)
        self.site.ports[28283] = port
        self.http_port, self.senders = self.site.ports[9090], [port, lab_port]

        config = yaml.safe_load(self.site.text("prometheus/labelled.yml").replace("10s", "1s"))
        assert config["rule_files"] == ["/usr/share/perfjoule/rules/alerts.yml"]
        config["rule_files"] = [f"{root}/rules/*.yml"]
        config["scrape_configs"].append(
            {"job_name": "lab", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{lab_port}"]}]})
        self.config = root / "prometheus.yml"
        self.config.write_text(yaml.safe_dump(config))
        for path in RULES.iterdir():
            text = path.read_text().replace("interval: 10s", "interval: 1s").replace("[1m]", "[6s]")
            (self.site.directory("rules") / path.name).write_text(text)

    def numbers(self, text, time, *labels):
        return {" ".join(tags.get(label, "") for label in labels): points[0][1]
                for tags, points in self.query(text, end=time)}


class Scene:
    """Steady work, and one job that is over within a sweep. At the end the sensors stand still."""

    def __init__(self, root, sysfs, cleanup):
        self.root, self.sysfs, self.cleanup, self.cgroups = root, sysfs, cleanup, Cgroups()
        cleanup.callback(self.cgroups.close)
        lab = http.server.HTTPServer(("127.0.0.1", 0), LabTarget)
        threading.Thread(target=lab.serve_forever, daemon=True).start()
        cleanup.callback(lab.shutdown)

        self.port = unique_port()
        self.host, self.lab = f"127.0.0.1:{self.port}", f"127.0.0.1:{lab.server_port}"
        self.store = Labelled(root / "prometheus", self.port, lab.server_port)

    def pod(self, space, pod, container):
        runtimes.containerd(self.root / "host", runtimes.container_id(pod), space, pod, container)
        return runtimes.pod_cgroup(pod, runtimes.container_id(pod))

    def start_work(self):
        runtimes.docker(self.root / "host", runtimes.container_id("db"), "db", {"team": DATA})
        runtimes.libvirt(self.root / "host", 1, "guest")
        paths = [self.pod("shop", "api.v2", "app"), f"docker-{runtimes.container_id('db')}.scope",
                 r"machine.slice/machine-qemu\x2d1\x2dguest.scope"]
        self.cgroups.make(*paths)
        self.paths = dict(zip((API, DATABASE, VM), paths))
        return [self.cgroups.start(path, "spin", 300, duty) for path, duty in zip(paths, (0.2, 0.1, 0.05))]

    def start_daemon(self, gpu_user):
        self.zones = [self.sysfs.zone("0", "package-0", PACKAGE_WATTS), self.sysfs.zone("1", "psys", PLATFORM_WATTS),
                      self.sysfs.zone("0:0", "dram", DRAM_WATTS, wrap=DRAM_RANGE)]
        nvml = Nvml(self.root)
        nvml.add(GPU_WATTS, compute=[{"pid": gpu_user.pid, "sm": 70}], memory=2**30)
        flags = ["--cgroup-root", self.cgroups.root, "--host-root", self.root / "host", "--sysfs-root", self.sysfs.root,
                 "--ledger", self.root / "ledger.db", f"--idle-watts={IDLE_WATTS}", "--idle-dram-watts=2",
                 "--idle-platform-watts=100", "--share-idle", "--accelerators", "--report-contention",
                 "--group-by=team", f"--group-rule=team,{WEB},/^k8s_shop_/", f"--group-rule=team,{DATA},/^k8s_batch_/"]
        daemon = Serve(self.root, *flags, port=self.port, prefix=nvml.prefix)
        self.cleanup.callback(daemon.stop)
        return daemon

    def await_scrapes(self, count):
        since = time.time()
        self.store.until(lambda: len(self.scrape_times(since)) >= count)

    def scrape_times(self, since):
        found = self.store.query(f'perfjoule_self_cgroups{{instance="{self.host}"}}[5m]')
        return [time for _, points in found for time, _ in points if time > since]

    def measure_cpus(self, n_scrapes):
        """By cpu.stat, since on a busy host the workloads get less than they ask for."""
        began, before = time.monotonic(), {name: self.cgroups.cpu_seconds(path) for name, path in self.paths.items()}
        self.await_scrapes(n_scrapes)
        return {name: (self.cgroups.cpu_seconds(path) - before[name]) / (time.monotonic() - began)
                for name, path in self.paths.items()}

    def play(self):
        self.store.launch()
        workers = self.start_work()
        self.store.await_ready()
        self.start = time.time()
        daemon = self.start_daemon(workers[0])
        self.await_scrapes(2)

        job = self.pod("batch", "etl-1", "run")
        self.cgroups.make(job)
        time.sleep(0.05)
        self.cgroups.run(job, "burn", 0.1)
        self.cgroups.remove(job.rsplit("/", 1)[0])
        self.await_scrapes(10)
        self.cpus = self.measure_cpus(n_scrapes=4)
        self.steady = time.time()

        with self.sysfs.lock:
            for zone in self.zones:
                zone.watts = 0
        self.await_scrapes(3)
        self.end = self.scrape_times(0)[-1] + 0.001
        assert daemon.stop() == 0, daemon.log

    def joules(self):
        """Each workload's, from the ledger: of package and DRAM, above the floor."""
        sql = "SELECT workload, sum(package_uj + dram_uj) / 1e6 FROM energy WHERE line = 'workload' GROUP BY 1"
        return dict(query(self.root / "ledger.db", sql))
