"""Listen: /metrics from the plugin."""

import os
import re
import socket
import time
from contextlib import ExitStack, suppress

import pytest
from harness import SOURCE, runtimes, wait_for
from harness.metrics import Endpoint
from harness.outcomes import assert_between
from harness.runtimes import container_id, pod_cgroup

ESTIMATE = {"EnergySource": "Estimate", "IdleWatts": 10, "BusyWatts": 110}
ENERGY, CPU = "workload_energy_joules_total", "workload_cpu_seconds_total"
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: here\r\n\r\n"
DROP_ALL = '<Chain "PreCache">\nTarget "stop"\n</Chain>'


@pytest.fixture
def endpoint():
    return Endpoint()


@pytest.fixture
def listening(collectd, endpoint):
    return lambda **settings: collectd(Listen=endpoint.address, **settings)


@pytest.fixture
def connect(endpoint):
    with ExitStack() as sockets:

        def make():
            client = sockets.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect(("127.0.0.1", endpoint.port))
            return client

        yield make


def listening_ports(pid):
    inodes = {os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd") if entry.is_symlink()}
    rows = [line.split() for name in ("tcp", "tcp6") for line in open(f"/proc/{pid}/net/{name}")]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in inodes]


def test_every_series_has_a_twin_that_promtool_and_the_manual_accept(listening, endpoint, cgroups, sysfs, host_root):
    runtimes.containerd(host_root, container_id("app"), "shop", "api.v2", "app")
    cgroups.make(pod_cgroup("api.v2", container_id("app")))
    cgroups.start(pod_cgroup("api.v2", container_id("app")), "spin", 60, 0.2)
    sysfs.zone("0", "package-0", 50)
    sysfs.zone("1", "psys", 90)
    reports = {f"Report{name}": True for name in ("BySocket", "ByCpu", "Pressure", "Contention")}
    daemon = listening(
        SysfsRoot=sysfs.root,
        IdleWatts=10,
        ShareIdle=True,
        GroupBy="team",
        Ledger="ledger.db",
        DefineEvent=[("cycles", "cpu-clock"), ("instructions", "cpu-clock")],
        Events="cycles,instructions,cs:k",
        **reports,
    )
    daemon.wait(4)
    endpoint.scrape()
    scrape = endpoint.until(lambda scrape: scrape.sum(ENERGY) > 0 and scrape.sum("workload_idle_energy_joules_total"))
    scrape.assert_promtool_finds_nothing()

    name = "k8s_shop_api_v2_app"
    texts = {"kind": "k8s", "namespace": "shop", "pod": "api.v2", "container": "app", "team": "unassigned"}
    ((labels, _),) = scrape.find(ENERGY, domain="package")
    assert labels.items() >= {"workload": name, **texts}.items() and "controller" in labels

    daemon.wait(2)
    measured = scrape.value("socket_energy_joules_total", socket="0", domain="package")
    (sweep,) = (sweep for sweep in daemon.sweeps if sweep["socket/0/energy-package"] == measured)
    twins = {
        f"cgroup/{name}/energy-package": scrape.value(ENERGY, domain="package"),
        f"cgroup/{name}/energy-package_idle": scrape.value("workload_idle_energy_joules_total", domain="package"),
        f"cgroup/{name}/count-cs_k": scrape.value("workload_events_total", event="cs:k"),
        f"cgroup/{name}/ipc-all": scrape.value("workload_instructions_per_cycle"),
        f"cgroup_cpu/{name}/count-cycles_cpu1": scrape.value("workload_by_cpu_events_total", cpu="1", event="cycles"),
        "pod/shop_api_v2/energy-package": scrape.value("pod_energy_joules_total", pod="api.v2", domain="package"),
        "namespace/shop/energy-rest": scrape.value("namespace_energy_joules_total", namespace="shop", domain="rest"),
        "by_team/unassigned/energy-package": scrape.value("group_energy_joules_total", group="team", domain="package"),
        "host/all/energy-platform": scrape.value("host_energy_joules_total", domain="platform"),
        "self/plugin/count-ledger_failing": scrape.value("self_ledger_failing"),
        "self/plugin/duration-sweep": scrape.value("self_sweep_duration_seconds"),
    }
    assert twins == pytest.approx({key: sweep[key] for key in twins}, abs=1e-6)
    assert scrape.sum("balance_energy_joules_total", place="0") == pytest.approx(measured, abs=1e-9)
    assert scrape.value(CPU) == pytest.approx(scrape.value("workload_events_total", event="cycles") / 1e9, rel=0.2)

    manual = (SOURCE / "docs/reference/metrics.md").read_text()
    for metric, _ in scrape.samples:
        scope = max(re.findall(r"`perfjoule_(\w+_)`", manual) + [""], key=lambda it: len(it) * metric.startswith(it))
        assert f"{metric.removeprefix(scope)}`" in manual, metric


def test_an_event_has_its_own_text_even_if_its_series_name_is_cut(listening, endpoint, cgroups):
    cgroups.make("a")
    listening(Events="context-switches:k", MaxNameLength=16)
    assert endpoint.until(lambda scrape: scrape.find(CPU)).find("workload_events_total", event="context-switches:k")


def test_the_manual_has_every_measure():
    measures = re.findall(r'\{"(\w+)", "[A-Z1]', (SOURCE / "src/endpoint/measures.c").read_text())
    manual = (SOURCE / "docs/reference/metrics.md").read_text()
    assert len(measures) > 30 and not [name for name in measures if f"`{name}`" not in manual]


def test_listen_changes_none_of_collectds_series(listening, collectd, cgroups):
    cgroups.make("a")
    with_it, without = listening(ReportTotals=False, **ESTIMATE), collectd(ReportTotals=False, **ESTIMATE)
    assert with_it.wait(2).keys() == without.wait(2).keys()
    assert not listening_ports(without.pid)


def test_a_short_job_is_first_seen_at_0_and_stays_for_each_scraper(listening, endpoint, cgroups, engine):
    daemon = listening(Engine=engine, **ESTIMATE)
    for scraper in ("first", "second"):
        endpoint.scrape(scraper)
    cgroups.make("job")
    time.sleep(0.05)
    cgroups.run("job", "burn", 0.2)
    used = cgroups.cpu_seconds("job")
    cgroups.remove("job")
    daemon.until(lambda sweep: "job" in daemon.all_names() and "job" not in sweep.names())

    for scraper in ("first", "second"):
        at_first, at_last, later = (endpoint.scrape(scraper) for _ in range(3))
        assert at_first.value(ENERGY, workload="job") == at_first.value(CPU, workload="job") == 0
        assert at_last.value(ENERGY, workload="job") == daemon.total("cgroup/job/energy-estimated") > 0
        cgroups.assert_cpu_time(at_last.value(CPU, workload="job"), used, within=0.05)
        assert not later.find(ENERGY, workload="job")
        daemon.wait(2)


def test_a_tenants_text_stays_a_labels_value(listening, endpoint, cgroups, host_root):
    team = 'a"} 1\nperfjoule_self_cgroups 9\\ é 日本'
    runtimes.docker(host_root, container_id("web"), "web", {"team": team})
    cgroups.make(f"docker-{container_id('web')}.scope")
    for name in (b"\x1b[2J", b"\xff\xc0\xed\xa0\x80", b'"\\', "\u009b".encode()):
        os.mkdir(os.fsencode(cgroups.root) + b"/" + name)
    listening(GroupBy=["team", ("job", "label:team"), ("costCentre", "label:team"), ("9", "label:team")], **ESTIMATE)

    scrape = endpoint.until(lambda scrape: scrape.find(CPU, team=team))
    scrape.assert_promtool_finds_nothing()
    assert scrape.find(CPU, container="web", group_job=team, cost_centre=team, group_9=team)
    assert scrape.find("group_energy_joules_total", group="job", value=team) and scrape.value("self_cgroups") == 5
    names = {labels["container"].lstrip("/") for labels, _ in scrape.find(CPU)}
    assert names == {"web", r"\x1b[2J", r"\xff\xc0\xed\xa0\x80", '"\\', r"\xc2\x9b"}


def test_a_sleeper_is_in_every_scrape(listening, endpoint, cgroups):
    cgroups.make("sleeper")
    daemon = listening(SleepingInterval=60, **ESTIMATE)
    daemon.until(lambda sweep: "sleeper" not in sweep.names())
    for _ in range(4):
        assert endpoint.scrape().find(ENERGY, workload="sleeper")
        daemon.wait()


def test_no_client_holds_up_a_sweep_or_another_scrape_or_stays_for_ever(prepare, endpoint, cgroups, connect):
    """The page is larger than a socket's buffers can grow, so a client that does not read stalls it."""
    cgroups.make(*(f"{i}{'x' * 240}" for i in range(300)))
    groups = [(f"{'g' * 40}{i}", "workload") for i in range(16)]
    daemon = prepare(Listen=endpoint.address, GroupBy=groups, ReportByCpu=True, writers="LoadPlugin write_log",
                     extra=DROP_ALL, interval=1).launch("-f")
    daemon.until_logged("is served on")
    wait_for(lambda: len(endpoint.ask("/metrics")[1]) > 6 << 20, "a large page", step=0.5)
    n_files = len(daemon.descriptors())

    def sweep_duration():
        return re.search(r"^perfjoule_self_sweep_duration_seconds .*", endpoint.ask("/metrics")[1], re.M)[0]

    for _ in range(100):
        connect()
    deaf, dripping = connect(), connect()
    began = time.monotonic()
    deaf.sendall(REQUEST)
    dripping.sendall(REQUEST[:-2] + b"X: ")

    before = sweep_duration()
    wait_for(lambda: sweep_duration() != before, "another sweep", step=1)
    assert len(daemon.descriptors()) <= n_files + 17

    with suppress(ConnectionError):
        while time.monotonic() < began + 60:
            dripping.sendall(b"x")
            time.sleep(0.5)
    assert_between(29, time.monotonic() - began, 40)
    wait_for(lambda: len(daemon.descriptors()) <= n_files, "the connections to be closed")


def test_only_small_requests_for_its_two_paths_are_served(listening, endpoint, connect):
    listening()
    assert endpoint.ask("/healthz") == (200, "ok\n")
    assert endpoint.ask("/") == (404, "perfjoule serves /metrics and /healthz\n")
    assert endpoint.ask("/metrics", "HEAD") == (200, "")

    for request, status in (
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n", 501),
        (REQUEST[:-2] + b"X: " + b"x" * 70000, 431),
    ):
        client = connect()
        with suppress(ConnectionError):
            client.sendall(request)
        assert client.recv(12) == b"HTTP/1.1 %d" % status
    assert endpoint.scrape().find("self_cgroups")


@pytest.mark.parametrize("spelling", ["{}", ":{}", "localhost:{}", " 127.0.0.1:{} ", "[127.0.0.1]:{}"])
def test_it_listens_on_loopback_unless_told_otherwise(collectd, endpoint, spelling):
    daemon = collectd(Listen=spelling.format(endpoint.port))
    assert listening_ports(daemon.pid) == [f"0100007F:{endpoint.port:04X}"]


def test_metering_goes_on_while_the_port_is_taken_and_serving_begins_once_it_is_free(listening, endpoint):
    with socket.create_server(("127.0.0.1", endpoint.port)):
        daemon = listening()
        daemon.wait(3)
    daemon.until_logged("is served on")
    (complaint,) = daemon.complaints()
    assert f"cannot listen on {endpoint.address}: another program has that port" in complaint
    assert endpoint.until(lambda scrape: scrape.find("self_cgroups"))


def test_a_config_test_beside_the_daemon_leaves_the_port_alone(listening, prepare, endpoint):
    listening()
    trial = prepare(Listen=endpoint.address).launch("-T")
    assert trial.process.wait(30) == 0 and not trial.complaints()
