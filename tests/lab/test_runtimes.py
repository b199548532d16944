"""Debian's Podman and Docker, with a busybox image made on the spot."""

import json

import pytest
from harness import COMMAND, wait_for
from harness.guest import Guest

PODMAN = "podman --runtime runc --cgroup-manager cgroupfs --storage-driver vfs --events-backend none"
DOCKER = "/usr/bin/docker"
WORK = "/busybox sh -c '/busybox dd if=/dev/zero of=/dev/null bs=8M count=1; exec /busybox sleep 600'"
FAULTS = 4  # at least, for those 8 MB, even in huge pages


@pytest.fixture(scope="module")
def booted():
    guest = Guest("6.1", smp="2", module=None)
    guest.sh("mkdir /run/image; cp /bin/busybox /run/image; tar -C /run/image -cf /run/image.tar .")
    yield guest
    guest.close()


def start_restart_and_remove(guest, daemon, runtime, container, name):
    def faults():
        return daemon.settle()[f"cgroup/{name}/count-page-faults"]

    first = daemon.until(lambda sweep: sweep.get(f"cgroup/{name}/memory-used", 0) > 0) and faults()
    guest.sh(f"{runtime} restart -t 0 {container}")
    assert faults() >= first + FAULTS > FAULTS
    guest.sh(f"{runtime} kill {container}; {runtime} rm -f {container}")
    daemon.until(lambda sweep: name not in sweep.names())
    assert not daemon.complaints()


def test_podman_containers_and_pods(guest):
    daemon = guest.collectd(Events="page-faults", Engine="Groups", interval=1)
    guest.sh(f'{PODMAN} import --change \'ENTRYPOINT ["/busybox", "sleep", "600"]\' /run/image.tar pause')
    guest.sh(f"{PODMAN} pod create --name shop --network none --infra-image pause")
    # Podman 4.3 gives a pod's cgroup a filter that denies all devices. runc makes the cgroup anew.
    guest.sh(f"rmdir {guest.root}/libpod_parent/????????*/")
    guest.sh(f"{PODMAN} run -d --pod shop --name web --entrypoint '' pause {WORK}")

    start_restart_and_remove(guest, daemon, PODMAN, "web", "container_web")
    guest.sh(f"{PODMAN} pod rm -f -t 0 shop")
    assert daemon.all_names() == {"container_web"} and daemon.all_names("pod") == {"podman_shop"}


def test_docker_containers_and_compose_projects(guest):
    daemon = guest.collectd(Events="page-faults", Engine="BPF", interval=1)
    guest.sh("mount -t tmpfs none /etc/docker; mount -t tmpfs none /opt")
    guest.start("dockerd --storage-driver vfs --bridge none --iptables=false --exec-opt native.cgroupdriver=cgroupfs")
    wait_for(
        lambda: "Server:" in guest.sh(f"{DOCKER} version", check=False), (guest.share / "background").read_text, 45, 1
    )
    labels = " ".join(
        f"-l com.docker.compose.{label}" for label in ("project=shop", "service=db", "container-number=1")
    )
    guest.sh(
        f"{DOCKER} import /run/image.tar busybox; {DOCKER} run --rm --network none --name brief busybox /busybox true"
    )
    guest.sh(f"{DOCKER} run -d --network none --name shop-db-1 --cpu-shares 2048 {labels} busybox {WORK}")
    listing = json.loads(guest.sh(f"{COMMAND} cgroups --group-by=image --json"))["cgroups"]
    (found,) = (cgroup for cgroup in listing if cgroup["series"] == "compose_shop_db_1")
    assert (found["cpus_requested"], found["image"]) == (2, "busybox")

    start_restart_and_remove(guest, daemon, DOCKER, "shop-db-1", "compose_shop_db_1")
    assert daemon.all_names() == {"container_brief", "compose_shop_db_1"} and daemon.all_names("namespace") == {
        "compose_shop"
    }
