"""A real kubelet and containerd in a guest, joined to a real control plane, run the DaemonSet and the chart."""

import json
import re
import shutil
import subprocess
from collections import defaultdict

import pytest
import yaml
from harness import COMMAND, SOURCE, THOROUGH, wait_for
from harness.cluster import BINARIES, MANIFESTS, SERVICE_ADDRESS, Cluster
from harness.guest import Guest, kernel
from harness.ledger import bill, by_keys
from harness.metrics import Scrape
from harness.outcomes import near

pytestmark = pytest.mark.skipif(not THOROUGH, reason="it takes six minutes: run tests/run --thorough")

*_, DAEMONSET = yaml.safe_load_all(MANIFESTS.read_text())
IMAGE = DAEMONSET["spec"]["template"]["spec"]["containers"][0]["image"]
NODE_ADDRESS = "10.96.0.15"
PATIENCE = 600

CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:1"
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "/run/cni.d"}
"""
CNI = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "ptp",
    "ipam": {"type": "host-local", "subnet": "10.96.0.128/25", "routes": [{"dst": "0.0.0.0/0"}]},
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "address": "127.0.0.1",
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "10Mi"},
    "imageGCHighThresholdPercent": 100,
    "volumePluginDir": "/var/lib/kubelet/volplugins",
    "resolvConf": "",
}

# Each team's pods are of one QoS class, whose cpu.stat keeps the time of pods that have gone.
BURSTABLE = {"requests": {"cpu": "50m"}}
GUARANTEED = {"limits": {"cpu": "500m", "memory": "128Mi"}}
BURN = "timeout 6 sh -c 'while :; do :; done'"


def template(script, resources={}, labels={}, **spec):
    container = {"name": "app", "image": "pause:1", "command": ["sh", "-c", script], "resources": resources}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1, "hostNetwork": True, **spec}
    return {"metadata": {"labels": labels}, "spec": spec}


def manifest(kind, space, name, spec):
    version = {"Deployment": "apps/v1", "CronJob": "batch/v1"}[kind]
    return {"apiVersion": version, "kind": kind, "metadata": {"namespace": space, "name": name}, "spec": spec}


def deployment(space, name, script, resources, replicas=1, **labels):
    pods = template(script, resources, {"app": name, **labels})
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pods}
    return manifest("Deployment", space, name, spec)


JOB = {"spec": {"template": template(f"{BURN}; true", labels={"team": "data"}, restartPolicy="Never")}}
WORKLOADS = [
    deployment("shop", "api", f"{BURN}; sleep 9999", BURSTABLE, replicas=2),
    manifest("CronJob", "shared", "etl", {"schedule": "* * * * *", "jobTemplate": JOB}),
    deployment("shared", "crash", f"{BURN}; exit 1", GUARANTEED, team="ml"),
]


def make_pause_image(directory):
    """Static busybox, which serves the workloads too."""
    (directory / "layer/bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", directory / "layer/bin")
    for name in ("sh", "sleep", "timeout"):
        (directory / "layer/bin" / name).symlink_to("busybox")
    subprocess.run(["tar", "-C", "layer", "-cf", "layer.tar", "."], cwd=directory, check=True)
    digest = subprocess.check_output(["sha256sum", "layer.tar"], cwd=directory, text=True).split()[0]
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": ["/bin/sleep", "999999"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    (directory / "config.json").write_text(json.dumps(config))
    listing = [{"Config": "config.json", "RepoTags": ["pause:1"], "Layers": ["layer.tar"]}]
    (directory / "manifest.json").write_text(json.dumps(listing))
    subprocess.run(["tar", "-cf", "pause.tar", "layer.tar", "config.json", "manifest.json"], cwd=directory, check=True)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    archive = tmp_path_factory.mktemp("image") / "perfjoule.tar"
    subprocess.run([SOURCE / "tests/kubernetes/build-image", BINARIES.parents[1], archive], check=True)
    return archive


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, image):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        cluster.kubectl("set", "image", "-n", "perfjoule", "daemonset/perfjoule", f"collectd=localhost/{IMAGE}")
        beside_it = {"image": {"repository": "localhost/perfjoule"}, "ledgers": {"hostPath": "/var/lib/chart"}}
        cluster.install_chart("chart", beside_it)
        flags = {"kubeconfig": cluster.kubeconfig, "secure_port": 0, "leader_elect": "false"}
        cluster.spawn("kube-controller-manager", root_ca_file=cluster.ca, node_monitor_grace_period="10m", **flags)
        cluster.spawn("kube-scheduler", **flags)
        cluster.namespace("shop", team="web")
        cluster.namespace("shared")
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def booted(cluster):
    """All that the guest can reach is the API server, at its service's address."""
    forward = f"tcp:{SERVICE_ADDRESS}:443-cmd:busybox nc 127.0.0.1 {cluster.port}"
    nic = f"user,model=virtio-net-pci,restrict=on,net=10.96.0.0/24,guestfwd={forward}"
    guest = Guest("6.1", smp="2", megabytes=4096, nic=nic)
    guest.connection.settimeout(PATIENCE)
    yield guest
    guest.close()


def join(guest, cluster, image):
    share, (root, version) = guest.share, kernel("6.1")
    make_pause_image(share)
    shutil.copy(image, share)
    shutil.copy(cluster.ca, share)
    config = cluster.write_kubeconfig(share / "kubeconfig", f"https://{SERVICE_ADDRESS}")
    config.write_text(config.read_text().replace(str(cluster.ca), cluster.ca.name))
    for name, text in {"containerd.toml": CONTAINERD, "kubelet.json": json.dumps(KUBELET)}.items():
        (share / name).write_text(text)

    guest.sh(
        f"modprobe -d {root} -S {version} -a virtio_net veth overlay && hostname node1 && mount --make-rshared / && "
        f"ip link set lo up && ip link set eth0 up && ip address add {NODE_ADDRESS}/25 dev eth0 && "
        f"ip route add default via {SERVICE_ADDRESS} && mkdir /run/cni.d && "
        f"echo '{json.dumps(CNI)}' >/run/cni.d/a.conf && "
        "sysctl -q net.ipv4.ip_forward=1 net.ipv4.conf.eth0.proxy_arp=1 kernel.perf_event_paranoid=2"
    )
    guest.spawn(f"containerd --config {share}/containerd.toml")
    guest.sh(
        f"until ctr version; do sleep 1; done; ctr -n k8s.io images import {share}/pause.tar && "
        f"ctr -n k8s.io images import {share}/{image.name}"
    )
    guest.spawn(f"{BINARIES}/kubelet --config {share}/kubelet.json --kubeconfig {config} --node-ip {NODE_ADDRESS}")


class Scrapes:
    """Gathers every sweep from the DaemonSet's pod, as Prometheus would."""

    def __init__(self, guest, address):
        self.file = guest.share / "scrapes"
        wanted = "^collectd_perfjoule_(by|self|balance|cgroup_g)"
        scrape = f"busybox wget -qO- http://{address}:9103/metrics | grep -E '{wanted}'"
        guest.spawn(f'sh -c "while sleep 2; do {scrape} >>{self.file}; done"')

    def sweeps(self):
        found = defaultdict(dict)
        pattern = r'^collectd_perfjoule_(\w+)\{\w+="([^"]*)",type="([^"]*)",instance="node1"\} (\S+) (\d+)\n'
        for *key, value, time_ms in re.findall(pattern, self.file.read_text() if self.file.exists() else "", re.M):
            found[int(time_ms) / 1e3]["/".join(key)] = float(value)
        return dict(sorted(found.items()))

    def wait(self, count):
        known = len(self.sweeps())
        wait_for(lambda: len(self.sweeps()) > known + count, "sweeps", PATIENCE, step=1)
        return list(self.sweeps().values())[-2]

    def cpu_seconds(self, group, value):
        times, sweeps = zip(*self.sweeps().items())
        spans = [now - before for before, now in zip(times, times[1:])]
        assert max(spans) < 18, "a sweep was not scraped"
        return sum(span * sweep.get(f"by_{group}_gauge/{value}/cpus", 0) for span, sweep in zip(spans, sweeps[1:]))


def test_each_teams_cpu_time_agrees_with_cpu_stat(booted, cluster, image):
    def pods(space):
        return cluster.call("GET", f"/api/v1/namespaces/{space}/pods")["items"]

    def statuses(space):
        return [status for pod in pods(space) for status in pod["status"].get("containerStatuses", [])]

    def until(condition, what):
        def explain():
            log = (booted.share / "background").read_text()[-3000:]
            return f"{what}:\n{cluster.kubectl('get', 'events', '-A')}\n{log}"

        wait_for(condition, explain, PATIENCE, step=2)

    def used(path):
        return int(booted.sh(f"cat {booted.root}/kubepods/{path}/cpu.stat").split()[1]) / 1e6

    join(booted, cluster, image)
    until(lambda: any(status["ready"] for status in statuses("perfjoule")), "the DaemonSet")
    until(lambda: any(status["ready"] for status in statuses("chart")), "the chart's pod")
    (agent,), (served,) = pods("perfjoule"), pods("chart")
    scrapes = Scrapes(booted, agent["status"]["podIP"])
    scrapes.wait(1)

    workloads = json.dumps({"apiVersion": "v1", "kind": "List", "items": WORKLOADS})
    cluster.kubectl("apply", "-f", "-", input=workloads)
    for words in (["status"], ["restart"], ["status"]):
        cluster.kubectl("rollout", *words, "-n", "shop", "deployment/api")
    until(lambda: sum(pod["status"]["phase"] == "Succeeded" for pod in pods("shared")) >= 2, "two jobs")
    until(lambda: any(status["restartCount"] >= 2 for status in statuses("shared")), "two crashes")
    cluster.kubectl("delete", "-f", "-", input=workloads)
    until(lambda: not pods("shop") and not pods("shared"), "the pods to go")
    last = scrapes.wait(3)

    booted.sh(f"{COMMAND} export /var/lib/perfjoule/perfjoule.db {booted.share}")
    billed = by_keys(bill("--by=team,controller", *booted.share.glob("node1-*.db")), "cpu_seconds")
    (booted.share / "chart").mkdir()
    booted.sh(f"{COMMAND} export /var/lib/chart/perfjoule.db {booted.share / 'chart'}")
    billed_by_chart = by_keys(bill("--by=team,controller", booted.share / "chart"), "cpu_seconds")
    scrape = f"busybox wget -qO- http://{served['status']['podIP']}:28283/metrics"
    labelled = Scrape(booted.sh(f"{scrape} >/dev/null && {scrape}") + "\n")

    # In this order, and net of the agents' own pods, which are still running.
    booted.sh(f"echo 1 >{booted.root}/kubepods/cgroup.freeze; sleep 2")
    burstable, best_effort = used("burstable"), used("besteffort")
    truth = {
        ("web", "shop_api"): burstable - sum(used(f"burstable/pod{pod['metadata']['uid']}") for pod in (agent, served)),
        ("data", "shared_etl"): best_effort,
        ("ml", "shared_crash"): used(".") - burstable - best_effort,
    }
    for (team, controller), seconds in truth.items():
        counted = scrapes.cpu_seconds("team", team)
        print(f"{team}: {counted:.2f} s, and {seconds:.2f} s in cpu.stat ({counted / seconds - 1:+.2%})")
        assert counted == near(seconds, 0.02)
        assert scrapes.cpu_seconds("controller", controller) == pytest.approx(counted)
        assert float(billed[f"{team} {controller}"]) == near(seconds, 0.02)

        by_chart = labelled.value("group_cpu_seconds_total", group="team", value=team)
        print(f"{team}, by the chart: {by_chart:.2f} s ({by_chart / seconds - 1:+.2%})")
        assert by_chart == near(seconds, 0.02)
        assert float(billed_by_chart[f"{team} {controller}"]) == pytest.approx(by_chart, abs=0.01)

    by_team = sum(value for key, value in last.items() if re.fullmatch("by_team_energy/.*/package", key))
    assert by_team == pytest.approx(last["balance_energy/0/package_cgroups"], abs=1e-5) and by_team > 0
    names = {key.split("/")[1] for sweep in scrapes.sweeps().values() for key in sweep if key.startswith("cgroup_")}
    assert sum(name.startswith("k8s_shop_api-") for name in names) == 4
    assert labelled.find("workload_energy_joules_total", namespace="shop", controller="shop_api", team="web")
    logs = booted.sh("cat /var/log/pods/perfjoule_*/collectd/*.log /var/log/pods/chart_*/perfjoule/*.log")
    assert not re.search(r"\[(warning|error)\] perfjoule", logs)
