"""The Helm chart, with the real helm and the real API server. lab/test_kubelet.py runs its pod."""

import base64
import json
import re
import subprocess

import pytest
import yaml
from harness import SOURCE, runtimes
from harness.cluster import BINARIES, CHART, MANIFESTS, Cluster
from harness.command import perfjoule
from harness.metrics import Endpoint

*_, RELEASED = yaml.safe_load_all(MANIFESTS.read_text())
FOR_GPUS = yaml.safe_load(MANIFESTS.with_name("accelerators.yaml").read_text())["spec"]["template"]["spec"]
ESTIMATE = {"estimate": {"enabled": True, "idleWatts": 0, "busyWatts": 110.5}}
WRITER = {"collectd": {"writers": 'LoadPlugin write_log\n<Plugin write_log>\n  Format "JSON"\n</Plugin>\n'}}


def custom_resource(kind):
    """A stand-in for the Prometheus Operator's definition, which takes any fields."""
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return {
        "metadata": {"name": f"{names['plural']}.monitoring.coreos.com"},
        "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": names, "versions": versions},
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.start()
        for kind in ("ServiceMonitor", "PrometheusRule"):
            cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", custom_resource(kind))
        cluster.namespace("shop", team="web")
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def install(cluster):
    """Returns what the API server then has of the release, by kind."""

    def run(**values):
        cluster.install_chart("meter", values)
        kinds = "daemonsets,services,secrets,networkpolicies,servicemonitors,prometheusrules"
        found = cluster.kubectl("get", kinds, "-n", "meter", "-l", "app.kubernetes.io/name=perfjoule", "-o", "json")
        return {item["kind"]: item for item in json.loads(found)["items"]}

    return run


def pod_of(daemonset):
    pod = daemonset["spec"]["template"]["spec"]
    return pod, pod["containers"][0]


def test_by_default_it_serves_with_the_rights_of_the_released_manifests(cluster, install):
    assert "WARNING" not in cluster.helm("lint", "--strict", CHART)
    made = install()
    (pod, container), (released_pod, released) = pod_of(made["DaemonSet"]), pod_of(RELEASED)

    assert made.keys() == {"DaemonSet", "NetworkPolicy"} and container["args"][0] == "serve"
    for key in ("image", "securityContext", "volumeMounts", "resources"):
        assert container[key] == released[key]
    for key in ("volumes", "tolerations", "nodeSelector"):
        assert pod[key] == released_pod[key]

    (rule,) = made["NetworkPolicy"]["spec"]["ingress"]
    monitoring = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
    assert rule["from"] == [{"podSelector": {}}, monitoring]
    assert made["NetworkPolicy"]["spec"]["podSelector"] == made["DaemonSet"]["spec"]["selector"]


def test_gpus_a_volume_for_ledgers_and_the_operators_resources(install):
    made = install(
        interval=5,
        gpus={"enabled": True, "runtimeClassName": "nvidia"},
        ledgers={"claimName": "books"},
        serviceMonitor={"enabled": True, "labels": {"release": "stack"}},
        prometheusRule={"files": ["alerts", "kepler"], "labels": {"release": "stack"}},
    )
    pod, container = pod_of(made["DaemonSet"])
    assert (pod["hostPID"], pod["affinity"], pod["runtimeClassName"]) == (True, FOR_GPUS["affinity"], "nvidia")
    (patch,) = FOR_GPUS["containers"]
    assert container["securityContext"]["capabilities"]["add"] == patch["securityContext"]["capabilities"]["add"]
    assert container["env"][2:] == patch["env"][1:] and "--accelerators=true" in container["args"]
    assert {"name": "ledgers", "persistentVolumeClaim": {"claimName": "books"}} in pod["volumes"]
    assert {"name": "ledgers", "mountPath": "/ledgers"} in container["volumeMounts"]

    monitor, service, template = made["ServiceMonitor"], made["Service"], made["DaemonSet"]["spec"]["template"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert "prometheus.io/scrape" not in template["metadata"]["annotations"]
    assert {made[kind]["metadata"]["labels"]["release"] for kind in ("ServiceMonitor", "PrometheusRule")} == {"stack"}
    files = [yaml.safe_load((CHART / f"rules/{name}.yml").read_text()) for name in ("alerts", "kepler")]
    assert made["PrometheusRule"]["spec"]["groups"] == [*files[0]["groups"], files[1]["groups"][0] | {"interval": "5s"}]


@pytest.mark.parametrize("values", [{}, WRITER], ids=["serve", "collectd"])
def test_its_settings_give_a_pod_its_team(cluster, install, cgroups, host_root, tmp_path, serve, collectd, values):
    """The test plays the kubelet, and moves the node's paths to its own."""
    endpoint, node, name = Endpoint(), "node-7", f"api-{len(values)}"
    here = {
        "HostRoot": host_root,
        "SysfsRoot": "/sys",
        "CgroupRoot": cgroups.root,
        "Ledger": tmp_path / "ledger.db",
        "StateFile": "",
        "KubernetesURL": cluster.url,
        "KubernetesCAFile": cluster.ca,
        "KubernetesTokenFile": tmp_path / "token",
        "KubernetesNode": node,
    }
    options = {key: str(value) for key, value in here.items()} | {"GroupRule": [r'tier,a "b",/^k8s_\w+$|api/']}
    made = install(interval=1, port=endpoint.port, groups={"controller": None}, options=options, **ESTIMATE, **values)
    (tmp_path / "token").write_text(cluster.token("meter", "meter"))

    spec = {"nodeName": node, "containers": [{"name": "app", "image": "app:1"}], "automountServiceAccountToken": False}
    pod = cluster.call("POST", "/api/v1/namespaces/shop/pods", {"metadata": {"name": name}, "spec": spec})
    runtimes.containerd(host_root, runtimes.container_id(name), "shop", name, "app")
    path = runtimes.pod_cgroup(None, runtimes.container_id(name), uid=pod["metadata"]["uid"])
    cgroups.make(path)
    cgroups.start(path, "spin", 60, 0.2)

    container = pod_of(made["DaemonSet"])[1]
    if values:
        assert "args" not in container
        config = base64.b64decode(made["Secret"]["data"]["collectd.conf"]).decode()
        assert config.endswith(WRITER["collectd"]["writers"])
        block = re.search(r"<Plugin perfjoule>.*?</Plugin>", config, re.S)[0]
        collectd(text=block.replace("@POD_IP@", "127.0.0.1"))
    else:
        flags = [flag.replace("$(POD_IP)", "127.0.0.1").replace("$(NODE_NAME)", node) for flag in container["args"][1:]]
        serve(*flags, port=endpoint.port)

    labels = {"pod": name, "team": "web", "tier": 'a "b"', "domain": "estimated"}
    scrape = endpoint.until(lambda scrape: scrape.sum("workload_energy_joules_total", **labels) > 0)
    assert not scrape.find("group_cpu_seconds_total", group="controller")
    assert endpoint.ask(container["livenessProbe"]["httpGet"]["path"])[0] == 200


def test_every_option_becomes_its_flag(cluster):
    keys = re.findall(r'\{"(\w+)", PJ_OPTION_', (SOURCE / "src/config/options.c").read_text())
    settings = [f"--set=options.{key}=x" for key in keys]
    text = cluster.helm("template", CHART, "-s", "templates/daemonset.yaml", *settings)
    flags = {flag.removesuffix("=x") for flag in pod_of(yaml.safe_load(text))[1]["args"] if flag.endswith("=x")}
    assert len(flags) == len(keys) and flags <= set(perfjoule("serve", "--help").stdout.split())


@pytest.mark.parametrize(
    "mistake, named",
    [
        ("gpus.enable=true", "enable"),
        ("image.tag=20270101", "string"),
        ("prometheusRule.files={alert}", "alerts"),
        ("prometheusRule.files={kepler,kepler-0.9}", "twice"),
    ],
)
def test_a_mistyped_value_is_refused(cluster, mistake, named):
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        cluster.helm("template", CHART, "--set", mistake)
    assert named in refusal.value.output


def test_the_guides_commands_take_the_place_of_the_released_manifests(cluster, tmp_path):
    guide = (SOURCE / "docs/kubernetes.md").read_text()
    (tmp_path / "contrib").symlink_to(SOURCE / "contrib")
    (tmp_path / "my-values.yaml").write_text("".join(re.findall(r"```yaml\n(.*?)```", guide, re.S)))
    install, upgrade, remove = re.findall(r"^(?:helm|kubectl.* delete) (?:.*\\\n)*.*", guide, re.M)

    env = {"PATH": str(BINARIES), "HOME": tmp_path, "KUBECONFIG": cluster.kubeconfig, "REGISTRY": "registry.example"}
    subprocess.run(["/bin/bash", "-ec", f"{remove}\n{install}\n{upgrade}"], cwd=tmp_path, env=env, check=True)
    container = pod_of(cluster.call("GET", "/apis/apps/v1/namespaces/perfjoule/daemonsets/perfjoule"))[1]
    assert container["image"].startswith("registry.example/perfjoule:") and container["name"] == "perfjoule"
