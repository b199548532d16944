"""Debian's Slurm, with its accounting, runs two users' jobs in a guest. The recipes are those of docs/slurm.md."""

import csv
import json
import re
import subprocess
from decimal import Decimal

import pytest
from harness import COMMAND, SOURCE, THOROUGH, wait_for
from harness.guest import CACHE, LAB, Guest, kernel

pytestmark = pytest.mark.skipif(not THOROUGH, reason="it takes a minute and a half: run tests/run --thorough")

MAP_RECIPE, EPILOG = re.findall(r"```sh\n([^`]*)", (SOURCE / "docs/slurm.md").read_text())
LEDGER, REPORTS = "/var/lib/collectd/perfjoule.db", "/var/log/job-energy"
ACCOUNTS = {"user1": "chemistry", "user2": "physics"}
PATIENCE = 300

# The guest has no systemd, and no network but the loopback.
FILES = {
    "slurm.conf": """ClusterName=lab
SlurmctldHost=node1(127.0.0.1)
StateSaveLocation=/var/lib/slurmctld
SlurmdSpoolDir=/var/lib/slurmd
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
Epilog=/etc/slurm/both-epilogs
MessageTimeout=60
MailProg=/bin/true
NodeName=node1 NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=node1 Default=YES
""",
    "cgroup.conf": "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n",
    "slurmdbd.conf": """DbdHost=node1
DbdAddr=127.0.0.1
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
MessageTimeout=60
""",
    "epilog": EPILOG,
    "both-epilogs": f"""#!/bin/sh
/usr/bin/perfjoule bill --by job --json {LEDGER} >{REPORTS}/$SLURM_JOB_ID.early
exec /etc/slurm/epilog
""",
}


@pytest.fixture(scope="module")
def booted():
    subprocess.run([LAB / "fetch-slurm", CACHE / "slurm"], check=True)
    guest = Guest("6.1", smp="2", megabytes=2048)
    guest.connection.settimeout(PATIENCE)
    yield guest
    guest.close()


def install_slurm(guest):
    root, version = kernel("6.1")
    guest.sh(f"modprobe -d {root} -S {version} overlay && hostname node1 && busybox ip link set lo up")
    guest.sh("busybox ip address add 127.0.0.2/8 dev lo")  # With only 127.0.0.1, getaddrinfo() gives Slurm no IPv4.
    for top in ("usr", "etc"):
        layers = f"lowerdir={CACHE}/slurm/root/{top}:/{top},upperdir=/run/{top}/upper,workdir=/run/{top}/work"
        guest.sh(f"mkdir -p /run/{top}/upper /run/{top}/work && mount -t overlay -o {layers} none /{top}")

    for name, text in FILES.items():
        (guest.share / name).write_text(text)
        guest.sh(f"install -D -m {600 if 'dbd' in name else 755} {guest.share}/{name} /etc/slurm/{name}")
    guest.sh(
        "for name in slurmd slurmstepd slurmctld; do ln -s $name-wlm /usr/sbin/$name; done && "
        f"ln -sf {COMMAND} /usr/bin/perfjoule && echo '127.0.0.1 localhost node1' >/etc/hosts && "
        f"mkdir -p /run/munge /run/mysqld /var/lib/munge /var/log/munge /var/lib/collectd {REPORTS} && "
        "mkdir -p /etc/munge /var/lib/slurmctld /var/lib/slurmd /var/lib/mysql /sys/fs/cgroup/system.slice && "
        "mungekey && munged --force"
    )
    for cgroup in (guest.root, guest.root / "system.slice"):
        guest.sh(f"echo +cpuset +cpu +memory >{cgroup}/cgroup.subtree_control")


def start_slurm(guest):
    def wait_until(command):
        wait_for(lambda: guest.sh(f"({command}) >/dev/null 2>&1 && echo up", check=False), log, PATIENCE, 1)

    log = (guest.share / "background").read_text
    database = "--no-defaults --user=root --datadir=/var/lib/mysql --innodb-use-native-aio=0"
    guest.sh(f"mariadb-install-db {database} --skip-test-db")
    guest.start(f"mariadbd {database} --skip-grant-tables --bind-address=127.0.0.1")
    wait_until("mariadb-admin --no-defaults -h 127.0.0.1 ping")
    guest.start("slurmdbd -D")
    wait_until("sacctmgr -i add cluster lab")
    for user, account in ACCOUNTS.items():
        guest.sh(f"echo {user}:x:200{user[-1]}:100::/tmp:/bin/sh >>/etc/passwd")
        guest.sh(f"sacctmgr -i add account {account} && sacctmgr -i add user {user} account={account}")
    guest.start("slurmctld -D")
    guest.start("slurmd -D")
    wait_until("sinfo -h -o %T | grep -x idle")


def submit(guest, user, kind, seconds):
    """Returns the job's id. Its work is of one of the lab's kinds, whose true CPU time is known."""
    work = f"/tmp/workload -n kind{kind} spin {seconds}"
    as_user = f"setpriv --reuid {user} --regid 100 --clear-groups"
    return guest.sh(f"cd /tmp && {as_user} sbatch --parsable --output /dev/null --wrap '{work}'")


def read_json(guest, path):
    text = wait_for(lambda: guest.sh(f"cat {path} 2>/dev/null", check=False), path, PATIENCE, 1)
    return json.loads(text, parse_float=Decimal)


def test_jobs_are_billed_by_user_and_account_and_each_is_whole_at_its_epilog(booted):
    guest = booted
    install_slurm(guest)
    start_slurm(guest)
    guest.sh(f"install {guest.workload} /tmp/workload")
    guest.collectd(Ledger=LEDGER, Attribution="Cycles", IdleWatts=20, IdleDramWatts=4, interval=10)

    before, jobs, reports = guest.truth(), {}, {}
    for user, kind, seconds in (("user1", 2, 4), ("user2", 3, 8)):
        job = submit(guest, user, kind, seconds)
        jobs[job], reports[job] = (user, kind), read_json(guest, f"{REPORTS}/{job}.json")
    truth = guest.truth() - before

    # Slurm kills the epilog's process group when the script ends, which can take bill with it.
    for job in [submit(guest, "user1", 1, 0.1) for _ in range(12)]:
        assert read_json(guest, f"{REPORTS}/{job}.json")["rows"]

    (guest.share / "recipe").write_text(MAP_RECIPE)
    dates = "from=$(date -d yesterday +%F) to=$(date -d '2 days' +%F)"
    guest.sh(f"cd /tmp && perfjoule bill --wait 60 {LEDGER} >/dev/null")
    guest.sh(f"{dates} ledgers={LEDGER} sh -e {guest.share}/recipe >{guest.share}/bill.csv")
    rows = {row["job"]: row for row in csv.DictReader((guest.share / "bill.csv").read_text().splitlines())}

    for job, (user, kind) in jobs.items():
        early = read_json(guest, f"{REPORTS}/{job}.early")
        early_joules = sum(row["joules"] for row in early["rows"] if row["keys"]["job"] == job)
        print(f"job {job}: {early_joules} J at its epilog without --wait, and {rows[job]['joules']} J in all")

        assert (rows[job]["user"], rows[job]["account"]) == (user, ACCOUNTS[user])
        assert reports[job]["metered_joules"] == Decimal(rows[job]["joules"]) >= early_joules
        assert "is early" in str(early["warnings"]) and not reports[job]["warnings"]
        assert float(rows[job]["cpu_seconds"]) >= 0.95 * truth.of("ns", kind=kind) / 1e9 > 0
