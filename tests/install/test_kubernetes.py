"""No cluster and no image: the pod is put together from the DaemonSet, the Dockerfile and the installed package."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest
import yaml

from harness import SOURCE, runtimes, tutorial, wait_for
from harness.gpus import Nvml
from harness.ledger import bill, by_keys
from install.support import CONTRIB, ENVIRONMENT, FOR_THIS_KERNEL, VERSION, only, run, script

NAMESPACE, *_, DAEMONSET = yaml.safe_load_all((CONTRIB / "kubernetes/daemonset.yaml").read_text())
POD = DAEMONSET["spec"]["template"]
[CONTAINER] = POD["spec"]["containers"]
[FOR_GPUS] = yaml.safe_load((CONTRIB / "kubernetes/accelerators.yaml").read_text())["spec"]["template"]["spec"][
    "containers"]
VOLUMES = {volume["name"]: volume for volume in POD["spec"]["volumes"]}
IMAGE = (CONTRIB / "kubernetes/Dockerfile").read_text().split("\nFROM ")[-1]
FIELDS = {"spec.nodeName": "node-7", "status.podIP": "127.0.0.1"}
PORT = CONTAINER["ports"][0]["containerPort"]

SCRAPE = f"""
import http.client
connection = http.client.HTTPConnection("127.0.0.1", {PORT})
try:
    connection.request("GET", "/metrics")
    print(connection.getresponse().read().decode())
except ConnectionRefusedError:
    pass
"""


def test_the_parts_refer_to_each_other():
    assert DAEMONSET["metadata"]["namespace"] == NAMESPACE["metadata"]["name"]
    assert DAEMONSET["spec"]["selector"]["matchLabels"].items() <= POD["metadata"]["labels"].items()
    assert {mount["name"] for mount in CONTAINER["volumeMounts"]} == set(VOLUMES)
    assert all(mount["readOnly"] for mount in CONTAINER["volumeMounts"] if mount["mountPath"].startswith("/host"))
    assert CONTAINER["image"] == f"perfjoule:{VERSION}"
    assert POD["metadata"]["annotations"]["prometheus.io/port"] == str(PORT)
    assert f"EXPOSE {PORT} " in IMAGE


def lay_out_image(root, engine):
    """As in the image, but for a short interval, a named engine and no API server."""
    for source, target in re.findall(r"^COPY (\w\S*) /(\S+)", IMAGE, re.MULTILINE):
        (root / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / source, root / target)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    config = root / "etc/perfjoule/collectd.conf"
    config.write_text(config.read_text().replace("Interval 10", "Interval 0.25")
                      + f'<Plugin perfjoule>\nEngine "{engine}"\nKubernetes false\n</Plugin>\n')


def mount_steps(root, node, scratch):
    """node maps each hostPath to its stand-in."""
    steps = [["mount", "--bind", root, root]]
    binds = [(path, path, path in ("/usr", "/sys")) for path in ("/usr", "/proc", "/dev", "/sys")]
    for mount in CONTAINER["volumeMounts"]:
        volume = VOLUMES[mount["name"]]
        if "emptyDir" in volume or volume["hostPath"]["type"] == "DirectoryOrCreate":
            source = scratch / mount["name"]
            source.mkdir()
        else:
            source = node[volume["hostPath"]["path"]]
        binds.append((source, mount["mountPath"], mount.get("readOnly")))
    if (scratch / "ledgers").exists():
        binds.append((scratch / "ledgers", "/ledgers", False))
    for source, target, read_only in binds:
        steps += [["mkdir", "-p", f"{root}{target}"],
                  ["mount", "-o", "bind,ro" if read_only else "bind", source, f"{root}{target}"]]
    return steps + [["mount", "-o", "remount,bind,ro", root]]


def test_the_pod_names_counts_and_meters_a_container(installed, cgroups, sysfs, tmp_path, engine):
    app = runtimes.container_id("app")
    cgroup, own_cgroup = runtimes.pod_cgroup("api-0", app), runtimes.pod_cgroup("agent", runtimes.container_id("own"))
    cgroups.make(cgroup, own_cgroup)
    worker = cgroups.start(cgroup, "spin", 120, 0.2)
    sysfs.zone(0, "package-0", watts=40)
    (sysfs.root / "fs/cgroup").mkdir(parents=True)
    node = {"/sys": sysfs.root, "/sys/fs/cgroup": cgroups.root,
            "/var/log/containers": tmp_path / "containers", "/var/log/pods": tmp_path / "pods"}
    (tmp_path / f"pods/shop_api-0_{runtimes.pod_uid('api-0')}").mkdir(parents=True)
    (tmp_path / "containers").mkdir()
    (tmp_path / f"containers/api-0_shop_app-{app}.log").symlink_to("/var/log/pods/0.log")

    root, log = tmp_path / "root", tmp_path / "log"
    lay_out_image(root, engine)
    is_collected = engine == "Groups"
    if is_collected:
        (tmp_path / "ledgers").mkdir()
    context = CONTAINER["securityContext"]
    has_gpu = engine == "BPF"
    capabilities = [*(FOR_GPUS if has_gpu else CONTAINER)["securityContext"]["capabilities"]["add"], *FOR_THIS_KERNEL]
    # write_prometheus resolves with AI_ADDRCONFIG, for which 127.0.0.1 alone is no IPv4 at all.
    steps = script(*mount_steps(root, node, tmp_path),
                   ["ip", "link", "set", "lo", "up"], ["ip", "address", "add", "127.0.0.2/8", "dev", "lo"],
                   ["exec", "chroot", root, *only(capabilities, context["runAsUser"]),
                    re.search(r'ENTRYPOINT \["(.*)"\]', IMAGE)[1]])
    join = ["bash", "-c", 'echo $$ >"$0" && exec "$@"', cgroups.root / own_cgroup / "cgroup.procs"]
    env = {item["name"]: FIELDS[item["valueFrom"]["fieldRef"]["fieldPath"]] for item in CONTAINER["env"]}
    if has_gpu:
        Nvml(root).add(250, compute=[{"pid": worker.pid, "sm": 90}])
        env |= {item["name"]: item["value"] for item in FOR_GPUS["env"]}
        env |= {"LD_LIBRARY_PATH": "/nvml", "NVML_SCENE": "/nvml/scene"}

    with log.open("w") as output:
        pod = subprocess.Popen([*installed, *join, "unshare", "--mount", "--net", "--cgroup", "bash", "-c", steps],
                               start_new_session=True,
                               env={**ENVIRONMENT, **env}, stdout=output, stderr=subprocess.STDOUT)
    values = {}

    def scrape():
        assert pod.poll() is None, log.read_text()
        text = run("nsenter", "--net", f"--target={pod.pid}", "/usr/bin/python3", "-I", "-c", SCRAPE)
        pattern = r'^collectd_perfjoule_(\w+)\{\w+="([^"]*)",type="([^"]*)",instance="node-7"\} (\S+)'
        values.update({"/".join(key): float(value) for *key, value in re.findall(pattern, text, re.MULTILINE)})
        return (values.get("cgroup_gauge/k8s_shop_api-0_app/cpus") and values.get("namespace_energy/shop/package")
                and values.get("socket_power/0/package") == pytest.approx(40, rel=0.1)
                and values.get("namespace_power/shop/accelerator", 0) == pytest.approx(250 * has_gpu, rel=0.1))

    try:
        wait_for(lambda: pod.poll() is not None or "Initialization complete" in log.read_text(), log.read_text)
        wait_for(scrape, lambda: f"the series:\n{log.read_text()}\n{values}", step=0.25)
        (line,) = tutorial.kubectl_lines("exec")
        in_pod = ["nsenter", "--mount", "--root", f"--target={pod.pid}"]
        assert "unassigned" in run(*in_pod, *line.split(" -- ")[1].split())
    finally:
        pod.terminate()
        status = pod.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(pod.pid, signal.SIGKILL)  # as the end of a real pod's first process does
    assert values["self_count/plugin/engine_bpf"] == (engine == "BPF")
    assert status == 0 and not re.search(r"\[(warning|error)\] perfjoule", log.read_text()), log.read_text()
    assert (tmp_path / "state/perfjoule.state").exists()

    kept = by_keys(bill("--by=host,namespace", tmp_path / "state/perfjoule.db"))
    assert kept["node-7 shop"] > 0
    assert not is_collected or by_keys(bill("--by=host,namespace", *(tmp_path / "ledgers").iterdir())) == kept


def test_the_pod_asks_for_what_selinux_and_seccomp_would_forbid():
    context = CONTAINER["securityContext"]
    assert (context["seLinuxOptions"]["type"], context["seccompProfile"]["type"]) == ("spc_t", "Unconfined")


def test_the_entry_point_names_a_missing_variable():
    assert "NODE_NAME" in run(CONTRIB / "kubernetes/entrypoint", status=1)
