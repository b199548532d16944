"""Against a real kube-apiserver, as the shipped service account. The tests play the kubelet."""

import itertools
import json
import re
import shlex
import subprocess
import time

import pytest
from harness import SOURCE, runtimes, tutorial, wait_for
from harness.cluster import ACCOUNT, BINARIES, MANIFESTS, Cluster, make_certificate
from harness.command import perfjoule
from harness.ledger import query
from harness.runtimes import container_id, pod_cgroup

serial = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        cluster.namespace("shop", team="web", secret="hunter2")
        cluster.namespace("search", team="web")
        cluster.namespace("shared")
        yield cluster
    finally:
        cluster.close()


class Pod:
    def __init__(self, node, space, name, labels, owner, annotations, more):
        self.node, self.space, self.name = node, space, f"{name}-{next(serial)}"
        self.id, self.url = container_id(self.name), f"/api/v1/namespaces/{space}/pods/{self.name}"
        metadata = {"name": self.name, "labels": {"secret": "hunter2", **labels}, "annotations": annotations}
        if owner:
            reference = {"apiVersion": "v1", "kind": owner[0], "name": owner[1], "uid": "1", "controller": True}
            metadata["ownerReferences"] = [reference]
        container = {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "0.25"}}}
        container["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
        spec = {"nodeName": node.name, "containers": [container], "automountServiceAccountToken": False}
        container.update(more.pop("container", {}))
        spec.update(more)
        made = node.cluster.call("POST", self.url.rsplit("/", 1)[0], {"metadata": metadata, "spec": spec})
        uid = annotations.get("kubernetes.io/config.mirror", made["metadata"]["uid"])
        self.cgroup = pod_cgroup(None, self.id, uid=uid)
        self.series = f"k8s_{space}_{self.name.replace('.', '_')}_app"

    def start(self, with_files=True):
        if with_files:
            runtimes.containerd(self.node.host_root, self.id, self.space, self.name, "app")
        self.node.cgroups.make(self.cgroup)
        return self

    def work(self, seconds=0.05):
        time.sleep(0.05)  # for the groups engine to see its cgroup
        self.node.cgroups.run(self.cgroup, "burn", seconds)
        return self

    def end(self):
        self.node.cgroups.remove(self.cgroup.rsplit("/", 1)[0])

    def patch(self, body, part=""):
        self.node.cluster.call("PATCH", self.url + part, body)

    def delete(self):
        self.node.cluster.call("DELETE", self.url + "?gracePeriodSeconds=0")


class Node:
    def __init__(self, cluster, cgroups, host_root, collectd, token_file):
        self.cluster, self.cgroups, self.host_root, self.collectd = cluster, cgroups, host_root, collectd
        self.name, self.token_file = f"node-{next(serial)}", token_file
        token_file.write_text(cluster.token())
        self.options = {
            "KubernetesURL": cluster.url,
            "KubernetesTokenFile": token_file,
            "KubernetesCAFile": cluster.ca,
            "KubernetesNode": self.name,
        }
        self.flags = ["--cgroup-root", cgroups.root, "--host-root", host_root, "--kubernetes"]
        for flag, value in zip(("url", "token-file", "ca-file", "node"), self.options.values()):
            self.flags.append(f"--kubernetes-{flag}={value}")

    def pod(self, space, name="api", labels={}, owner=None, annotations={}, **more):
        return Pod(self, space, name, labels, owner, annotations, more)

    def daemon(self, **more):
        estimate = {"EnergySource": "Estimate", "IdleWatts": 10, "BusyWatts": 110, "Engine": "Groups"}
        settings = {"Kubernetes": True, "GroupBy": ["team", "controller"], **estimate, **self.options, **more}
        return self.collectd(**settings)

    def requests(self):
        return [e["requestURI"] for e in self.cluster.requests_of_the_plugin() if self.name in e["requestURI"]]


@pytest.fixture
def node(cluster, cgroups, host_root, collectd, tmp_path):
    return Node(cluster, cgroups, host_root, collectd, tmp_path / "token")


def joules_of(daemon, *pods):
    return sum(round(daemon.total(f"cgroup/{pod.series}/energy-estimated") * 1e6) for pod in pods)


def settled(daemon):
    """A sweep after which nothing is held, and in which the teams add up to all that was billed."""
    daemon.settle()
    daemon.until(lambda sweep: sweep["self/plugin/count-cgroups_awaiting_labels"] == 0, timeout=90)
    last = daemon.wait(2)
    assert sum(last.joules("by_team").values()) == sum(last.joules("balance", "estimated_cgroups").values())
    return last


def teams(daemon):
    return {team: joules for team, joules in settled(daemon).joules("by_team").items() if joules}


def test_a_team_with_two_namespaces_and_a_namespace_with_two_teams(node, tmp_path):
    daemon = node.daemon(Record=tmp_path / "recording")
    api = [
        node.pod("shop", f"api-{hash}", {"pod-template-hash": hash}, ("ReplicaSet", f"api-{hash}"))
        for hash in ("7d9f8", "5c6b4")
    ]
    index = node.pod("search", "index", owner=("StatefulSet", "index"))
    dotted = node.pod("shared", "ml.serve", {"team": "ml"})
    jobs = [node.pod("shared", "etl", {"team": "data"}, ("Job", f"etl-{29970000 + n}")) for n in range(2)]
    moved = node.pod("shop", "report", {"team": "data"})
    nobodys = node.pod("shared", "stray")
    for pod in [*api, index, dotted, *jobs, moved, nobodys]:
        pod.start().work().end()
        pod.delete()

    assert teams(daemon) == {
        "web": joules_of(daemon, *api, index),
        "ml": joules_of(daemon, dotted),
        "data": joules_of(daemon, *jobs, moved),
        "unassigned": joules_of(daemon, nobodys),
    }
    assert daemon.last.joules("by_controller") == {
        "shop_api": joules_of(daemon, *api),
        "search_index": joules_of(daemon, index),
        "shared_etl": joules_of(daemon, *jobs),
        "unassigned": joules_of(daemon, dotted, moved, nobodys),
    }
    daemon.stop()
    said = daemon.log + (tmp_path / "recording").read_text()
    assert not daemon.complaints() and "hunter2" not in said and node.token_file.read_text() not in said


def test_a_pod_that_comes_and_goes_between_two_sweeps(node):
    daemon = node.daemon(interval=600)
    pod = node.pod("shared", labels={"team": "brief"}).start().work()
    pod.end()
    pod.delete()
    time.sleep(0.5)
    daemon.stop()
    assert daemon.last.joules("by_team")["brief"] == joules_of(daemon, pod) > 0


def test_a_changed_label_of_a_pod_or_of_a_namespace_moves_only_later_joules(node):
    node.cluster.namespace("sold", team="first")
    pod = node.pod("sold").start()
    daemon, expected = node.daemon(), {}
    changes = {
        "first": lambda: None,
        "second": lambda: node.cluster.kubectl("label", "--overwrite", "namespace", "sold", "team=second"),
        "third": lambda: pod.patch({"metadata": {"labels": {"team": "third"}}}),
    }
    for team, change in changes.items():
        change()
        daemon.until(lambda sweep: team in sweep.names("by_team"))
        pod.work()
        daemon.settle()
        expected[team] = joules_of(daemon, pod) - sum(expected.values())
    assert teams(daemon) == expected

    pod.patch({"metadata": {"labels": {"team": None}}})
    daemon.wait(4)
    pod.work()
    assert teams(daemon)["third"] == expected["third"] and teams(daemon)["second"] > expected["second"]


def test_it_names_containers_that_no_file_does_and_knows_static_pods(node):
    mirror = {"kubernetes.io/config.mirror": container_id("static")[:32]}
    pods = [node.pod("shop"), node.pod("shared", "etcd", {"team": "platform"}, ("Node", node.name), mirror)]
    daemon = node.daemon()
    for pod in pods:
        status = {"name": "app", "containerID": f"containerd://{pod.id}", "image": "app:1", "imageID": ""}
        pod.patch({"status": {"containerStatuses": [status | {"ready": True, "restartCount": 0}]}}, "/status")
        pod.start(with_files=False).work()
    assert teams(daemon) == {"web": joules_of(daemon, pods[0]), "platform": joules_of(daemon, pods[1])}
    assert daemon.all_names() == {pod.series for pod in pods}


def test_the_commands_show_what_the_server_says(node):
    pod = node.pod("shop", owner=("DaemonSet", "agent")).start()
    listing = json.loads(perfjoule("cgroups", *node.flags, "--group-by=team", "--json").stdout)["cgroups"]
    (found,) = (cgroup for cgroup in listing if cgroup["series"] == pod.series)
    assert found["groups"] == {"team": {"value": "web", "source": "api", "from": "namespace_label:team"}}
    assert (found["controller"], found["image"], found["cpus_requested"]) == ("shop_agent", "app:1", 0.25)

    assert "shop_agent" in perfjoule("top", *node.flags, "--group=controller", "--count=1", "--interval=0.1").stdout
    assert f"lists 1 pod on node {node.name}" in " ".join(perfjoule("check", *node.flags).stdout.split())


def shipped_teams():
    (line,) = re.findall(r'^ *GroupBy ("team".*)', MANIFESTS.with_name("collectd.conf").read_text(), re.M)
    return tuple(shlex.split(line))


def test_with_the_shipped_config_no_label_or_padding_moves_a_tenants_bill(node):
    long = [{"name": "PAD", "value": "<" * 720_000}]
    many = [{"name": f"PAD{n}", "value": "<" * 250} for n in range(3500)]
    pods = [
        node.pod("shop", labels={"team": "rival"}),
        node.pod("shop", labels={"team": "unassigned"}),
        node.pod("shop", container={"env": long}),
        node.pod("shop", container={"env": many}),
    ]
    labelled = node.pod("shared", labels={"team": "ml"}, container={"env": long})
    daemon = node.daemon(GroupBy=shipped_teams(), LabelWait=3)
    for pod in [*pods, labelled]:
        pod.start().work()
    assert teams(daemon) == {"web": joules_of(daemon, *pods), "ml": joules_of(daemon, labelled)}


def test_a_flood_of_values_overflows_only_its_own(node):
    daemon = node.daemon(GroupBy=shipped_teams(), MaxGroupValues=3)
    flood = [node.pod("shared", labels={"team": f"fake{n}"}).start().work(0.01) for n in range(5)]
    settled(daemon)
    honest = node.pod("shop").start().work()
    found = teams(daemon)
    assert found.pop("web") == joules_of(daemon, honest) and sum(found.values()) == joules_of(daemon, *flood)
    assert len(found) == 4 and "overflow" in found


def test_an_annotation_can_name_the_owner(node):
    node.cluster.kubectl("annotate", "--overwrite", "namespace", "search", "example.org/owner=Search & Co")
    pods = [node.pod("shop", annotations={"example.org/owner": "ann"}), node.pod("search")]
    daemon = node.daemon(GroupBy=("team", "annotation:example.org/owner", "namespace_annotation:example.org/owner"))
    for pod in pods:
        pod.start().work()
    assert teams(daemon) == {"ann": joules_of(daemon, pods[0]), "Search___Co": joules_of(daemon, pods[1])}


def requested(node):
    listing = json.loads(perfjoule("cgroups", *node.flags, "--group-by=team", "--json").stdout)["cgroups"]
    return [cgroup["cpus_requested"] for cgroup in listing if cgroup.get("cpus_requested")]


def test_a_resize_counts_unless_the_kubelet_finds_it_infeasible(node):
    pod = node.pod("shop").start()
    status = {"name": "app", "image": "app:1", "imageID": "", "ready": True, "restartCount": 0}
    status |= {"allocatedResources": {"cpu": "250m"}, "resources": {"requests": {"cpu": "250m"}}}
    pod.patch({"status": {"containerStatuses": [status | {"state": {"running": {}}}]}}, "/status")
    bigger = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "500"}}}]}}
    node.cluster.kubectl("-n", "shop", "patch", "pod", pod.name, "--subresource=resize", "-p", json.dumps(bigger))
    assert requested(node) == [500]

    condition = {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
    pod.patch({"status": {"conditions": [condition]}}, "/status")
    assert requested(node) == [0.25]


def test_a_pods_own_request_counts(node):
    node.pod("shop", resources={"requests": {"cpu": "2"}}, container={"resources": {}}).start()
    assert requested(node) == [2]


def test_a_pod_that_cannot_pull_its_image_pays_for_what_it_holds(node, tmp_path):
    pod = node.pod("shop")
    runtimes.containerd(node.host_root, pod.id, pod.space, pod.name, None)
    daemon = node.daemon(Ledger=tmp_path / "ledger.db")
    pod.start(with_files=False)
    daemon.wait(12)
    daemon.stop()
    assert query(tmp_path / "ledger.db", "SELECT sum(requested_us) FROM energy")[0][0] > 0.25e6


def test_a_sandboxed_pod_requests_its_containers_cpus_and_its_overhead(node):
    kata = {"metadata": {"name": "kata"}, "handler": "kata", "overhead": {"podFixed": {"cpu": "500m"}}}
    node.cluster.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", kata)
    pod = node.pod("shop", runtimeClassName="kata")
    node.cgroups.make(pod.cgroup.rsplit("/", 1)[0] + f"/kata_{pod.id}")
    runtimes.containerd(node.host_root, pod.id, pod.space, pod.name, None)
    assert requested(node) == [0.75]


def test_it_lists_once_from_the_cache_and_then_only_watches(node):
    before = len(node.cluster.requests_of_the_plugin())
    daemon = node.daemon()
    for _ in range(20):
        node.pod("shop").start().delete()
    daemon.wait(8)

    pods, watch = node.requests()
    assert pods == f"/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D{node.name}"
    assert 300 <= int(re.search(r"watch=true&.*timeoutSeconds=(\d+)", watch)[1]) <= 600
    assert len(node.cluster.requests_of_the_plugin()) - before == 4


def test_namespaces_are_not_asked_for_unless_a_key_needs_them(node):
    before = len(node.cluster.requests_of_the_plugin())
    node.daemon(GroupBy=("team", "label:team")).wait(4)
    assert len(node.cluster.requests_of_the_plugin()) - before == len(node.requests()) == 2


def test_the_account_may_do_nothing_else(cluster):
    def rights(account):
        listed = cluster.kubectl("auth", "can-i", "--list", "--as", account)
        return {" ".join(line.split()) for line in listed.splitlines()}

    assert rights(ACCOUNT) - rights(f"{ACCOUNT}-not") == {"pods [] [] [list watch]", "namespaces [] [] [list watch]"}


def test_the_patch_that_collects_ledgers_applies(cluster):
    patch = MANIFESTS.with_name("collect-ledgers.yaml")
    words = ["-n", "perfjoule", "patch", "daemonset", "perfjoule", "--patch-file", patch, "--dry-run=server", "-o=json"]
    (container,) = json.loads(cluster.kubectl(*words))["spec"]["template"]["spec"]["containers"]
    assert {"/ledgers", "/var/lib/perfjoule"} < {mount["mountPath"] for mount in container["volumeMounts"]}


@pytest.mark.parametrize("token, words", [("expired", "401"), ("default", "403"), ("", "one token"), (None, "No such")])
def test_a_bad_token_costs_one_message_and_a_new_one_is_picked_up(node, token, words):
    good = node.token_file.read_text()
    node.token_file.unlink()
    if token is not None:
        node.token_file.write_text(node.cluster.token("default", "shop") if token == "default" else token)
    daemon = node.daemon()
    pod = node.pod("shop").start().work()
    pod.end()
    daemon.until_logged(words)
    assert daemon.wait(4).joules("by_team") == {"unassigned": 0}

    node.token_file.write_text(f"\ufeff{good}\r\n")
    assert teams(daemon) == {"web": joules_of(daemon, pod)}
    daemon.until_logged("answers again")
    assert len(daemon.complaints()) == 1 and good not in daemon.log


@pytest.mark.parametrize("wrong", ["authority", "name", "system"])
def test_a_server_that_is_not_trusted_never_gets_the_token(node, tmp_path, wrong):
    options = {
        "authority": {"KubernetesCAFile": make_certificate(tmp_path, "other")[0]},
        "name": {"KubernetesURL": node.cluster.url.replace("127.0.0.1", "localhost")},
        "system": {"KubernetesCAFile": ""},
    }
    daemon = node.daemon(LabelWait=1, **options[wrong])
    pod = node.pod("shop").start().work()
    assert teams(daemon) == {"unassigned": joules_of(daemon, pod)} and not node.requests()
    assert len(daemon.complaints()) == 1 and "KubernetesCAFile" in daemon.complaints()[0]


def test_a_wrong_node_name_is_pointed_out(node):
    daemon = node.daemon(LabelWait=0.5, KubernetesNode="elsewhere")
    node.pod("shop").start()
    daemon.until_logged("no pod on a node called elsewhere")


def test_a_pod_finds_the_server_and_its_node_in_its_environment(node):
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": node.cluster.port, "NODE_NAME": node.name}
    daemon = node.daemon(KubernetesURL=None, KubernetesNode=None, env=env | {"https_proxy": "http://127.0.0.1:1"})
    pod = node.pod("shop").start().work()
    assert teams(daemon) == {"web": joules_of(daemon, pod)}


def test_while_the_server_is_down_known_pods_keep_their_labels_and_new_ones_wait(node):
    known = node.pod("shared", labels={"team": "known"}).start()
    daemon = node.daemon()
    daemon.until(lambda sweep: "known" in sweep.names("by_team"))
    wait_for(lambda: len(node.requests()) == 2, "the watch")

    with daemon.frozen():
        node.cluster.kill("kube-apiserver")
        node.cluster.start_server()
        new = node.pod("shared", labels={"team": "new"})
        node.cluster.kill("kube-apiserver")
    try:
        new.start().work().end()
        daemon.until_logged("cannot get")
        known.work()
        assert daemon.settle().joules("by_team") == {"known": joules_of(daemon, known), "unassigned": 0}
    finally:
        node.cluster.start_server()

    assert teams(daemon) == {"known": joules_of(daemon, known), "new": joules_of(daemon, new)}
    assert len(daemon.complaints()) == 1


def test_the_patch_for_gpus_adds_to_the_daemonset_and_takes_nothing_away(cluster):
    def pod(*words):
        found = cluster.kubectl("-n", "perfjoule", *words, "daemonset/perfjoule", "-o", "json")
        spec = json.loads(found)["spec"]["template"]["spec"]
        (container,) = spec["containers"]
        settings = {item["name"] for item in container["env"]}
        return spec, settings | set(container["securityContext"]["capabilities"]["add"])

    spec, patched = pod("patch", "--dry-run=server", "--patch-file", MANIFESTS.with_name("accelerators.yaml"))
    assert spec["hostPID"] and patched >= pod("get")[1] | {"ACCELERATORS", "SYS_PTRACE"}
    assert "nvidia.com/gpu.deploy.client" in json.dumps(spec["affinity"])


def test_the_tutorials_commands_install_the_daemonset_with_ones_own_config(cluster):
    flags = shlex.join(["--kubeconfig", str(cluster.kubeconfig), "--cache-dir", str(cluster.directory)])
    lines = tutorial.kubectl_lines("apply", "create", "patch")
    steps = ["REGISTRY=registry.example", f'kubectl() {{ {BINARIES}/kubectl {flags} "$@"; }}', *lines]
    subprocess.run(["bash", "-eo", "pipefail", "-c", "\n".join(steps)], cwd=SOURCE, check=True)

    spec = cluster.call("GET", "/apis/apps/v1/namespaces/perfjoule/daemonsets/perfjoule")["spec"]["template"]["spec"]
    (container,), (volume,) = spec["containers"], [volume for volume in spec["volumes"] if "configMap" in volume]
    (mount,) = [mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == volume["name"]]
    (file,) = cluster.call("GET", f"/api/v1/namespaces/perfjoule/configmaps/{volume['configMap']['name']}")["data"]
    assert f"<{mount}/{file})" in MANIFESTS.with_name("entrypoint").read_text()
    assert container["image"].startswith("registry.example/perfjoule:") and len(lines) == 3
