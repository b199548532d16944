"""Container runtimes' files, cut down to what we read. Each says where its shape comes from."""

import hashlib
import json
import uuid

from .sysfs import write


def container_id(seed):
    return hashlib.sha256(seed.encode()).hexdigest()


def pod_uid(seed):
    return str(uuid.UUID(container_id(seed)[:32]))


def docker(root, id, name, labels=None, data_root="var/lib/docker"):
    """As the real Docker writes it in lab/test_runtimes.py. Its shares are in hostconfig.json, beside this."""
    config = {"ID": id, "Config": {"Env": ["PASSWORD=hunter2"], "Labels": labels, "Name": "decoy"}, "Name": f"/{name}"}
    config["Config"]["Image"] = "nginx:1.27"
    path = root / data_root / "containers" / id / "config.v2.json"
    write(path, json.dumps(config))
    return path


def compose_labels(project, service, number):
    return {
        "com.docker.compose.project": project,
        "com.docker.compose.service": service,
        "com.docker.compose.container-number": str(number),
    }


def kubelet_labels(space, pod, container):
    """The kubelet's keys, which CRI-O and cri-dockerd pass on. Neither program has been run."""
    return {
        "io.kubernetes.pod.namespace": space,
        "io.kubernetes.pod.name": pod,
        "io.kubernetes.container.name": container or "POD",
    }


def bundle(annotations):
    return json.dumps({"process": {"rlimits": [{"hard": 2**64 - 1}]}, "annotations": annotations})


def containerd(root, id, space, pod, container, state="run/containerd", more=None):
    """The keys of containerd's cri/annotations package. lab/test_kubelet.py runs the real one."""
    annotations = {
        "sandbox-namespace": space,
        "sandbox-name": pod,
        "container-type": "container" if container else "sandbox",
    }
    if container:
        annotations["container-name"] = container
    write(
        root / state / "io.containerd.runtime.v2.task/k8s.io" / id / "config.json",
        bundle({f"io.kubernetes.cri.{key}": value for key, value in annotations.items()} | (more or {})),
    )


def crio(root, id, space, pod, container, labels=None, sandbox=None):
    """The keys of CRI-O's annotations package. The program has not been run."""
    own = kubelet_labels(space, pod, container)
    more = {"Labels": json.dumps(own | (labels or {})), "SandboxID": sandbox or id, "ImageName": "nginx:1.27"}
    write(
        root / "run/containers/storage/overlay-containers" / id / "userdata/config.json",
        bundle(own | {f"io.kubernetes.cri-o.{key}": value for key, value in more.items()}),
    )


def cri_dockerd(root, id, space, pod, container):
    docker(root, id, f"k8s_{container}_{pod}_{space}_0", kubelet_labels(space, pod, container))


def podman(root, names, storage="var/lib/containers/storage", file="containers.json"):
    """As the real Podman 4 writes it in lab/test_runtimes.py. e2e/test_podman.py has Podman 5."""
    path = root / storage / "overlay-containers" / file
    write(path, json.dumps([{"id": id, "names": [name]} for id, name in names.items()]))
    return path


def podman_config(root, id, hostname=None, sandbox=None, command="/app", shm_of=None):
    """An OCI bundle's config. lab/test_runtimes.py has a real pod's."""
    config = {
        "process": {"args": [command]},
        "annotations": {"io.kubernetes.cri-o.SandboxID": sandbox} if sandbox else {},
        "mounts": [{"source": f"/var/lib/containers/storage/overlay-containers/{shm_of or id}/userdata/shm"}],
        "linux": {"namespaces": [{"type": "pid"}, {"type": "uts"}]},
    } | ({"hostname": hostname} if hostname else {})
    write(root / "var/lib/containers/storage/overlay-containers" / id / "userdata/config.json", json.dumps(config))


def libvirt(root, id, name, driver="qemu"):
    """The start of a status file, as in libvirt's own qemuxml2xmltest.c. The program has not been run."""
    status = f"""<domstatus state='running' reason='booted' pid='{id}0'>
  <vcpus>
    <vcpu id='0' pid='{id}1'/>
  </vcpus>
  <domain type='kvm' id='{id}'>
    <name>{name}</name>"""
    write(root / "run/libvirt" / driver / f"{name}.xml", status)


def pod_cgroup(pod, id, prefix="cri-containerd", uid=None):
    slice = f"kubepods-burstable-pod{(uid or pod_uid(pod)).replace('-', '_')}.slice"
    return f"kubepods.slice/kubepods-burstable.slice/{slice}/{prefix}-{id}.scope"
