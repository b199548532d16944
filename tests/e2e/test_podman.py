"""Podman 5's database, as the real program writes it. Its containers are created and not started."""

import json
import os
import shutil
import sqlite3
import subprocess
import tarfile

import pytest
from harness.command import perfjoule
from harness.outcomes import need_from_conda_forge

STORE = "var/lib/containers/storage"
PODMAN = "podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A host's root, and the id of the container `web` in it."""
    root = tmp_path_factory.mktemp("podman")
    (root / "var/lib").mkdir(parents=True)
    # Podman imports no image without a policy, and the host may have none.
    policy = root / ".config/containers/policy.json"
    policy.parent.mkdir(parents=True)
    policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
    with tarfile.open(root / "image.tar", "w") as image:
        image.add(__file__, "app")
    steps = [
        f"mount --bind {root}/var/lib /var/lib; mount -t tmpfs none /run; mount -t tmpfs none /dev/shm",
        f"{PODMAN} import -q {root}/image.tar shop",
        # Podman makes a pod's cgroup at once, which must not reach the host. For shares, it has to see the real ones.
        "mount -t tmpfs none /sys/fs/cgroup",
        f"{PODMAN} pod create --name store --infra=false --share= --share-parent=false -l site=north -l team=pod",
        "umount /sys/fs/cgroup",
        "for point in $(findmnt -n -t cgroup,cgroup2 -o TARGET); do mount -o remount,bind,ro $point; done",
        f"{PODMAN} create --net none --pod store --name web -l team=shop -e KEY=hunter2 --cpu-shares 2048 shop /app",
    ]
    env = {"PATH": f"{need_from_conda_forge('podman')}/bin:/usr/bin:/usr/sbin", "HOME": root}
    command = ["unshare", "--mount", "--net", "sh", "-ec", "\n".join(steps)]
    return root, subprocess.check_output(command, env=env, text=True).split()[-1]


@pytest.fixture
def web(made, cgroups, host_root):
    root, id = made
    shutil.copytree(root / "var", host_root / "var", symlinks=True)
    cgroups.make(f"machine.slice/libpod-{id}.scope")

    def find():
        flags = ["--cgroup-root", cgroups.root, "--host-root", host_root, "--group-by=team", "--group-by=site"]
        output = perfjoule("cgroups", *flags, "--json").stdout
        assert "hunter2" not in output
        (found,) = (cgroup for cgroup in json.loads(output)["cgroups"] if cgroup["series"])
        return found

    return find


def test_labels_image_request_and_pod_come_from_the_database_even_while_it_is_locked(web, host_root):
    writer = sqlite3.connect(host_root / STORE / "db.sql")
    writer.execute("BEGIN EXCLUSIVE")
    found = web()
    assert (found["series"], found["pod"], found["cpus_requested"]) == ("container_web", "podman_store", 2)
    assert found["image"] == "localhost/shop:latest"
    assert {name: group["value"] for name, group in found["groups"].items()} == {"team": "shop", "site": "north"}


ENDLESS = """DROP TABLE ContainerConfig; CREATE VIEW ContainerConfig AS
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT 'a' ID, '' PodID, '{}' JSON FROM n"""


@pytest.mark.parametrize("damage", ["cut", "noise", "endless", "pipe"])
def test_a_database_that_cannot_be_read_costs_only_the_labels(web, host_root, damage):
    path = host_root / STORE / "db.sql"
    if damage == "cut":
        os.truncate(path, 5000)
    elif damage == "noise":
        path.write_bytes(b"not a database" * 1000)
    elif damage == "endless":
        sqlite3.connect(path).executescript(ENDLESS)
    else:
        path.unlink()
        os.mkfifo(path)
    found = web()
    assert (found["series"], found["groups"]["team"]["value"]) == ("container_web", "unassigned")
