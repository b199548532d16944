"""perfjoule serve: the daemon without collectd."""

import ctypes
import json
import os
import signal
import socket
import time

import pytest
from harness import wait_for
from harness.command import ESTIMATE, perfjoule
from harness.ledger import bill, by_keys, total_uj
from harness.metrics import Endpoint

ENERGY = "workload_energy_joules_total"
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_clean_stop_leaves_every_joule_in_the_ledger(serve, cgroups, sysfs, tmp_path, engine, ending):
    zone = sysfs.zone("0", "package-0", 0)
    ledger, state = tmp_path / "ledger.db", tmp_path / "state"
    flags = ["--ledger", ledger, "--state-file", state, "--hostname=node-7", "--sysfs-root", sysfs.root]
    daemon = serve("--interval=60", f"--engine={engine}", *flags, prefix=["env", "--default-signal"])
    daemon.until(lambda scrape: scrape.find("self_cgroups"))
    zone.watts = 80
    cgroups.make("late")
    time.sleep(0.05)
    cgroups.run("late", "burn", 0.4)
    with sysfs.lock:
        zone.watts = 0
    os.kill(daemon.pid, ending)

    assert daemon.process.wait(30) == 0, daemon.log
    assert total_uj(ledger) == zone.used_uj > 0 and json.loads(state.read_text())
    assert by_keys(bill("--by=host,workload", ledger))["node-7 late"] > 0


def test_it_logs_what_it_counts_and_its_counters_rise(serve, cgroups):
    cgroups.make("web")
    cgroups.start("web", "spin", 30, 0.3)
    daemon = serve(*ESTIMATE, "--group-rule=team,shop,web")
    first = daemon.until(lambda scrape: scrape.sum(ENERGY, team="shop") > 0)
    daemon.until(lambda scrape: scrape.sum(ENERGY) > first.sum(ENERGY))
    assert daemon.ask("/healthz") == (200, "ok\n")
    assert f"[info] perfjoule: /metrics is served on {daemon.address}" in daemon.log
    assert "[info] perfjoule: counting CPU time" in daemon.log


def test_a_ledger_that_cannot_be_written_shows_until_it_can(serve, tmp_path):
    daemon = serve(*ESTIMATE, "--ledger", tmp_path / "later/ledger.db")
    daemon.until(lambda scrape: scrape.sum("self_ledger_failing") == 1)
    (tmp_path / "later").mkdir()
    daemon.until(lambda scrape: scrape.value("self_ledger_failing") == 0)


def test_a_daemon_that_has_stopped_sweeping_is_unhealthy_and_serves_no_stale_counters(serve):
    """A tracer can stop the thread that sweeps, and leave the server's running."""
    daemon = serve()
    daemon.until(lambda scrape: scrape.find("self_cgroups"))
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, daemon.pid, None, None) == ptrace(PTRACE_INTERRUPT, daemon.pid, None, None) == 0
    try:
        wait_for(lambda: daemon.ask("/healthz")[0] == 503, "it to be unhealthy", timeout=60, step=0.5)
        assert daemon.ask("/metrics") == (503, "sweeps have stopped: see the log\n")
    finally:
        assert ptrace(PTRACE_DETACH, daemon.pid, None, None) == 0
    wait_for(lambda: daemon.ask("/healthz")[0] == 200, "it to recover")


def test_a_tenant_who_takes_the_port_does_not_stop_the_ledger(serve, cgroups, tmp_path):
    ledger, port = tmp_path / "ledger.db", Endpoint().port
    with socket.create_server(("127.0.0.1", port)):
        daemon = serve(*ESTIMATE, "--ledger", ledger, port=port)
        wait_for(lambda: perfjoule("bill", ledger).returncode == 0, lambda: daemon.log, step=0.2)
    wait_for(lambda: "is served on" in daemon.log, lambda: daemon.log)
    assert "another program has that port" in daemon.log


def test_with_no_ledger_it_does_not_start_without_its_port(cgroups):
    endpoint = Endpoint()
    with socket.create_server(("127.0.0.1", endpoint.port)):
        result = perfjoule("serve", "--cgroup-root", cgroups.root, "--state-file=", "--listen", endpoint.address)
    assert result.returncode == 1 and "another program has that port" in result.stderr


@pytest.mark.parametrize("address", ["http://127.0.0.1:28283", "127.0.0.1", "::1:28283", "a.example:1", ":0", ":65536"])
def test_an_address_that_is_not_one_is_refused_with_examples(address):
    result = perfjoule("serve", "--listen", address)
    assert result.returncode == 2 and f'Listen "{address}" is not allowed' in result.stderr
    assert '"127.0.0.1:28283"' in result.stderr


def test_other_commands_say_that_they_open_no_port(cgroups):
    result = perfjoule("top", "--cgroup-root", cgroups.root, "--count=1", "--interval=0.1", "--listen=28283")
    assert result.returncode == 0 and "--listen is not opened" in result.stderr
