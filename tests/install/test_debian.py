import re
from pathlib import Path

import pytest

from harness import SOURCE, wait_for
from harness.command import ESTIMATE
from harness.metrics import Endpoint, Serve
from install.support import UNIT, VERSION, assert_counts, complete, drop_in, expected_files, files_below, only, run

SHARED = "/usr/share/perfjoule"


def test_lintian_finds_nothing(deb):
    run("lintian", "--display-info", "--pedantic", "--no-override", "--fail-on", "error,warning,info,pedantic", deb)


def test_the_package_holds_what_it_should(deb, tmp_path):
    """And so nothing in /etc/collectd: installing it changes nothing in how collectd runs."""
    run("dpkg-deb", "--extract", deb, tmp_path)
    files = {name for name in files_below(tmp_path) if not name.startswith("usr/share/doc/perfjoule/")}
    below_usr = expected_files("lib/collectd", ".gz") - {UNIT}
    assert files == {UNIT, "etc/init.d/perfjoule", *(f"usr/{name}" for name in below_usr)}
    assert run("dpkg-deb", "--field", deb, "Version").strip() == VERSION


def test_it_installs_without_collectd_and_enables_nothing(deb, installed):
    plan = run("apt-get", "--simulate", "install", deb, "collectd-core-", "collectd-", "collectd-dev-")
    assert "Inst perfjoule " in plan and re.search(r"^Remv collectd-core ", plan, re.M)
    assert not run(*installed, "find", "/etc", "-name", "perfjoule.service", "-o", "-name", "S??perfjoule")


def test_the_init_script_starts_and_stops_it(installed, cgroups, tmp_path):
    endpoint = Endpoint()
    flags = f"--interval 0.25 --cgroup-root {cgroups.root} --listen {endpoint.port} --ledger {tmp_path}/ledger.db"
    run(*installed, "tee", "/etc/default/perfjoule", input=f'ARGS="{flags}"\nPIDFILE={tmp_path}/pid\n')
    env = {"SYSTEMCTL_SKIP_REDIRECT": "1"}

    run(*installed, "/etc/init.d/perfjoule", "start", env=env)
    try:
        wait_for(lambda: "counting" in run(*installed, "cat", "/var/log/perfjoule.log"), "it to start", step=0.2)
        endpoint.until(lambda scrape: scrape.find("self_ledger_failing"))
    finally:
        run(*installed, "/etc/init.d/perfjoule", "stop", env=env)
    with pytest.raises(ConnectionRefusedError):
        endpoint.ask("/healthz")


def test_the_unit_serves_and_keeps_a_ledger(installed, cgroups, tmp_path):
    """No systemd runs here, so the test starts the unit's command with the unit's capabilities."""
    assert not run(*installed, "systemd-analyze", "verify", "perfjoule.service")
    unit = dict(re.findall(r"^(\w+)=(.*)", run(*installed, "cat", f"/{UNIT}"), re.M))
    run(*installed, "mkdir", "-p", f"/var/lib/{unit['StateDirectory']}")
    command, _, *flags, _ = unit["ExecStart"].split()
    cgroups.make("job")
    cgroups.start("job", "spin", 60, 0.2)

    prefix = [*installed, *only(unit["CapabilityBoundingSet"].split(), 0)]
    daemon = Serve(tmp_path, *flags, *ESTIMATE, "--cgroup-root", cgroups.root, prefix=prefix, command=command)
    try:
        daemon.until(lambda scrape: scrape.sum("workload_energy_joules_total") and scrape.find("workload_events_total"))
    finally:
        assert daemon.stop() == 0, daemon.log
    assert "job" in run(*installed, "perfjoule", "bill", "--by=workload", "/var/lib/perfjoule/perfjoule.db")


def test_the_package_does_the_main_job(installed, collectd, cgroups, engine):
    cgroups.make("job")
    daemon = collectd(Engine=engine, prefix=installed, plugin_dir="/usr/lib/collectd")
    assert_counts(daemon, cgroups)
    assert "/usr/lib/collectd/perfjoule.so" in Path(f"/proc/{daemon.pid}/maps").read_text()
    assert run(*installed, "ls", "-A", SOURCE) == ""
    assert "Cgroups can be counted" in run(*installed, "/usr/bin/perfjoule", "check", "--cgroup-root", cgroups.root)


def test_the_snippet_works_with_every_example_in_it(installed, collectd, cgroups):
    snippet = run(*installed, "cat", f"{SHARED}/collectd.conf.d/perfjoule.conf")
    confine = f'<Plugin perfjoule>\nCgroupRoot "{cgroups.root}"\n</Plugin>'
    cgroups.make("job", "cron.service")

    plain = collectd(text=snippet + confine, prefix=installed, plugin_dir="/usr/lib/collectd")
    assert plain.wait().names() == {"job", "service_cron"}
    full = collectd(text=re.sub(r"#(?=\w)", "", snippet) + confine, prefix=installed, plugin_dir="/usr/lib/collectd")
    assert full.wait().names() == {"job"}
    assert "socket/0/power-estimated" in full.last


def test_man_and_bash_find_their_files(installed):
    assert run(*installed, "man", "-w", "1", "perfjoule").strip() == "/usr/share/man/man1/perfjoule.1.gz"
    assert run(*installed, "man", "-w", "collectd-perfjoule").strip() == "/usr/share/man/man5/collectd-perfjoule.5.gz"
    assert complete("perfjoule c", "/", prefix=installed) == {"check", "cgroups"}


def capabilities(unit, key):
    return set(re.search(rf"\t{key}: (.*)", unit)[1].upper().split())


def test_systemd_accepts_the_drop_in(installed):
    directory = "/etc/systemd/system/collectd.service.d"
    verify = [*installed, "systemd-analyze", "verify", "--man=no", "collectd.service"]
    run(*installed, "install", "-D", "-m", "644", "-t", directory, f"{SHARED}/collectd.service.d/perfjoule.conf")

    # A line that it cannot parse is only a warning.
    assert "perfjoule.conf" not in run(*verify)

    unit = run(*verify, env={"SYSTEMD_LOG_LEVEL": "debug"})
    for key in ("CapabilityBoundingSet", "AmbientCapabilities"):
        assert capabilities(unit, key) == set(drop_in()[key].split())
    assert ":".join(re.search(rf"\t{key}: (.*)", unit)[1] for key in ("LimitNOFILESoft", "LimitNOFILE")) == \
        drop_in()["LimitNOFILE"]

    assert "ProtectHome: read-only" in unit

    # Its commented lines add to the others.
    run(*installed, "sed", "-i", r"s/^#\(\w\)/\1/", f"{directory}/perfjoule.conf")
    unit = run(*verify, env={"SYSTEMD_LOG_LEVEL": "debug"})
    for key in ("CapabilityBoundingSet", "AmbientCapabilities"):
        assert capabilities(unit, key) == {*drop_in()[key].split(), "CAP_SYS_ADMIN"}
