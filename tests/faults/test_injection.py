"""The plugin's allocations and system calls fail, in a copy that is linked with inject.c."""

import http.client
import re
import shutil
import subprocess
import time
from contextlib import suppress

import pytest
from harness import FAULTY, IN_GUEST, PLAIN_BUILD, SOURCE, THOROUGH, free_port, runtimes, wait_for
from harness.collectd import block
from harness.command import perfjoule
from harness.metrics import Endpoint
from harness.runtimes import container_id

ID = container_id("web")
NO_FILES = {"Record": "", "Ledger": "", "GuestPowercap": None, "Listen": ""}

# From one call that fails to the next. In a guest, each takes seconds.
THOROUGH_STRIDE = 11 if IN_GUEST else 1
STRIDE = THOROUGH_STRIDE if THOROUGH else 53

CANNOT_FAIL = r"""
    _.* | (mem|str|stp|v?snprintf|qsort|fnmatch|basename|feof).* | f(max|min|abs) | (ll)?round | sqrt | floor
    | t(find|delete) | free(locale)? | f?close(dir)? | munmap | malloc_trim | reg(error|exec|free) | tolower
    | clock_gettime | getpagesize | sysconf | sigfillset | eventfd_write | pthread_(?!create).* | cdtime | plugin_.*
    | pfm_.* | cgroup_set_logger | libbpf_set_print | bpf_(map|program)__.* | .*destroy_skeleton
    | ring_buffer__(consume|free) | json_(array_(get|size)|object_(get|size|.*iter.*)|string_.*|number_value)
    | json_(equal|null|true|false|delete) | getpid | getrusage | uname | prctl | global_option_get
    | dl(sym|close) | hypot | explicit_bzero | bsearch | hostname_g | uc_get_value_by_name
    | toupper | getenv | envz_(get|remove) | argz_next | json_integer_value | json_object_del
    | curl_(.*_cleanup|slist_free_all)
    | curl_easy_(getinfo|strerror) | curl_multi_(info_read|remove_handle) | llabs | access | (__xpg_)?dirname
    | sqlite3_(bind_.*|column_.*|busy_timeout|close|db_config|errmsg|finalize|limit|progress_handler|reset|system_errno)
    | MHD_(get_.*|lookup_connection_value|destroy_response|stop_daemon) | getnameinfo | inet_pton | shutdown
    | sprintf | tdestroy
"""
# These are not wrapped. The builders fail when they are given what a failed call returned. libmicrohttpd
# cleans up after a connection that fails, and its start takes more arguments than a wrapper can pass on.
FAIL_IN_TURN = r"""
    json_(pack|unpack|array_append_new|object_set_new.*) | curl_easy_setopt | MHD_(run|add_connection|start_daemon)
"""


def test_every_function_that_can_fail_is_made_to():
    imported = subprocess.check_output(["nm", "-D", "-u", "-j", PLAIN_BUILD / ".libs/perfjoule.so"], text=True)
    wrapped = re.findall(r"^FAILS\([^,]*, (\w+),", (SOURCE / "tests/faults/inject.c").read_text(), re.M)
    names = {symbol.split("@")[0] for symbol in imported.split()} - set(wrapped)
    assert [name for name in names if not re.fullmatch(f"{CANNOT_FAIL}|{FAIL_IN_TURN}", name, re.X)] == []


@pytest.fixture
def whole_host(cgroups, sysfs, host_root):
    """Options that bring every part of the plugin into play, on a host that is easy to misread."""
    sysfs.set("devices/system/cpu/modalias", "cpu:type:x86,ven0002fam0019mod0011")
    for die in range(2):
        sysfs.zone(die, f"package-0-die-{die}", 50)
    sysfs.zone("0:0", "dram", 5)
    sysfs.zone("2", "psys", 150)
    event = {"events/reads": "event=0", "events/reads.scale": 2.0**-20, "events/reads.unit": "MiB"}
    sysfs.pmu("uncore_imc_0", cpumask=0, **event)
    runtimes.docker(host_root, ID, "web", runtimes.compose_labels("shop", "web", 1))
    cgroups.make(ID, "parent/leaf", "a.libvirt-qemu")
    worker = cgroups.start("parent/leaf", "spin", 1e5, 0.05, cpu=0)  # a second CPU would make a list grow
    (host_root / "pid").write_text(str(worker.pid))
    return {
        "SysfsRoot": sysfs.root,
        "UncoreEvents": "uncore_imc/reads/",
        "Cgroup": "/^unwanted/",
        "IgnoreSelected": True,
        "Record": "recording",
        "Ledger": "ledger.db",
        "Listen": "" if IN_GUEST else free_port(),  # a guest has no network
        "GuestPowercap": host_root / "trees",
        "GroupBy": [("project", "label:com.docker.compose.project"), "controller"],
        "GroupRule": ("project", "ours", "/leaf/"),
        "ReportBySocket": True,
        "ReportIO": True,
        "ReportContention": True,
        "more": block({}).replace("\n", f'\n<Process "worker">\nPidFile "{host_root}/pid"\n</Process>\n'),
        "plugin_dir": FAULTY,
    }


def problems_in_files(daemon):
    """Sweeps may be missing from its recording, but what is there must be whole. Its ledger must balance."""
    replay, bill = (
        perfjoule(*words, command=PLAIN_BUILD / "perfjoule")
        for words in (["replay", daemon.directory / "recording"], ["bill", daemon.directory / "ledger.db"])
    )
    return replay.stderr or bill.stderr or replay.returncode or bill.returncode


def is_sound(sweep, engine):
    return (
        sweep.names() == {"compose_shop_web_1", "parent_leaf", "born", "vm_a"}
        and sweep.get("cgroup/parent_leaf/gauge-cpus", 0) > 0
        and sweep.names("by_project") == {"shop", "ours", "unassigned"}
        and sweep.get("process/worker/gauge-cpus", 0) > 0
        and sweep["self/plugin/count-engine_bpf"] == (engine == "BPF")
        and 40 < sweep.get("socket/0/power-package", 0) < 60
        and 0.8e9 < sweep.get("socket/0/bytes-uncore_imc_reads_per_second", 0) < 1.2e9
    )


@pytest.mark.stress
@pytest.mark.skipif(IN_GUEST and not THOROUGH, reason="it takes minutes in a guest: run tests/run --thorough injection")
def test_each_call_of_a_whole_life_may_fail(prepare, cgroups, whole_host, engine, tmp_path):
    """A fault while the config is read stops collectd. After any other, all series come in the end."""
    state, first_state = tmp_path / "state", tmp_path / "first"

    def run(call, expected=frozenset()):
        def has_recovered():
            is_calibrated = not expected or daemon.messages("calibration carries on")
            return is_calibrated and any(is_sound(s, engine) and s.keys() >= expected for s in daemon.sweeps)

        def has_refused():
            assert "`perfjoule' failed" not in daemon.log, (call, daemon.log)
            return not daemon.is_running()

        cgroups.remove("born")
        cgroups.make("dies")
        if first_state.exists():
            shutil.copy(first_state, state)
        daemon = prepare(Engine=engine, StateFile=state, interval=0.03, env={"FAULT_AT": call}, **whole_host)
        daemon.launch("-f")
        wait_for(lambda: daemon.sweeps or has_refused(), lambda: daemon.log, step=0.005)
        cgroups.make("born")
        cgroups.remove("dies")
        wait_for(
            lambda: has_refused() or has_recovered(),
            lambda: f"recovery from call {call}:\n{daemon.log}\n{expected - daemon.last.keys()}\n{daemon.last}",
            step=0.005,
        )
        daemon.stop()

        assert has_recovered() or "Parsing the config file failed" in daemon.log, (call, daemon.log)
        assert daemon.process.returncode in (0, 1) and not list(tmp_path.glob("state.unused*")), (call, daemon.log)
        assert not (daemon.sweeps and problems_in_files(daemon)), (call, daemon.log)
        report = re.search(r"injected (\d+) faults in (\d+) calls; (\d+) descriptors", daemon.log)
        return daemon, *map(int, report.groups())

    run(0)
    shutil.copy(state, first_state)
    healthy, _, n_calls, n_left_open = run(0)
    sound = next(sweep for sweep in healthy.sweeps if is_sound(sweep, engine))
    series = {key for key in sound if "_idle" not in key and "model" not in key}
    assert healthy.messages("calibration carries on") and n_left_open == 3

    calls, n_faults, n_refusals = range(1, n_calls + 1, STRIDE), 0, 0
    for call in calls:
        daemon, faults, _, left_open = run(call, series)
        assert left_open == n_left_open, (call, daemon.log)
        n_faults, n_refusals = n_faults + faults, n_refusals + (not daemon.sweeps)
    print(f"\n{engine}: {n_faults} of {n_calls} calls failed in turn; {n_refusals} were in the config")
    assert n_faults > 0.8 * len(calls) and n_refusals < 0.15 * len(calls)


def test_no_list_that_fails_to_grow_in_the_first_sweep_spoils_the_ledger(prepare, cgroups):
    """A batch that cannot be written is tried again as it is, so it would hold up all later ones for ever."""
    cgroups.make("a")
    cgroups.start("a", "spin", 60, 0.5)
    settings = {"EnergySource": "Estimate", "Ledger": "ledger.db", "Record": "recording", "plugin_dir": FAULTY}

    def run(call):
        env = {"FAULT_AT": call, "FAULT_ONLY": "reallocarray"}
        daemon = prepare(Engine="Groups", interval=0.05, env=env, **settings).launch("-f")
        wait_for(lambda: len(daemon.sweeps) > 1, lambda: daemon.log, step=0.005)
        daemon.stop()
        assert not problems_in_files(daemon) and not daemon.messages("cannot write the ledger"), call
        return int(re.search(r"faults in (\d+) calls", daemon.log)[1])

    # The journal's lists are among the last to be made.
    n_calls = run(0)
    for call in range(n_calls - 20, n_calls + 1):
        run(call)


@pytest.mark.parametrize("period, span", [(7, 1), (1, 1)])
@pytest.mark.stress
def test_after_a_storm_of_faults_amid_births_and_deaths_all_is_well_again(
    collectd, cgroups, whole_host, tmp_path, engine, period, span
):
    storm = tmp_path / "storm"
    daemon = collectd(
        Engine=engine,
        interval=0.05,
        env={"FAULT_AT": 1, "FAULT_PERIOD": period, "FAULT_SPAN": span, "FAULT_WHILE": storm},
        **whole_host,
    )
    descriptors = daemon.wait(2)["self/plugin/file_handles-open"]

    storm.touch()
    for _ in range(8):
        cgroups.run(None, "churn", cgroups.root, 10, 0.001)
        cgroups.make("late")
        daemon.wait()
    storm.unlink()
    daemon.until(
        lambda sweep: sweep.names() == {"compose_shop_web_1", "parent_leaf", "vm_a", "late"}
        and "cgroup/late/power-package" in sweep
    )

    cgroups.remove("late")
    assert daemon.wait(4)["self/plugin/file_handles-open"] == descriptors
    daemon.stop()
    assert not problems_in_files(daemon)
    assert int(re.search(r"injected (\d+)", daemon.log)[1]) > 20 and len(daemon.messages()) < 60


@pytest.mark.parametrize(
    "calls, period",
    [
        ("malloc,reallocarray,tsearch,poll", 3),
        ("MHD_create_response_from_buffer,MHD_create_response_from_callback,MHD_queue_response", 3),
        ("MHD_add_response_header", 5),
        ("accept4", 3),
    ],
)
def test_metrics_are_served_again_after_a_storm_of_faults(prepare, cgroups, tmp_path, calls, period):
    storm, endpoint = tmp_path / "storm", Endpoint()
    env = {"FAULT_AT": 1, "FAULT_PERIOD": period, "FAULT_ONLY": calls, "FAULT_WHILE": storm}
    daemon = prepare(Listen=endpoint.address, Engine="Groups", plugin_dir=FAULTY, interval=0.05, env=env)
    daemon.launch("-f").wait()
    storm.touch()
    for n in range(20):
        cgroups.make(f"job{n}")
        with suppress(ConnectionError, http.client.HTTPException):
            endpoint.ask("/healthz")
            endpoint.scrape()
        time.sleep(0.05)
    storm.unlink()

    endpoint.until(lambda scrape: len(scrape.find("workload_cpu_seconds_total")) == 20)
    daemon.stop()
    n_faults, n_left_open = map(int, re.search(r"injected (\d+) faults in \d+ calls; (\d+) desc", daemon.log).groups())
    assert n_faults > 5 and n_left_open == 3


def test_a_start_that_is_short_of_descriptors_is_tried_again_ever_less_often(prepare, cgroups, tmp_path):
    short = tmp_path / "short"
    short.touch()
    cgroups.make("a")
    env = {"FAULT_AT": 1, "FAULT_PERIOD": 1, "FAULT_ONLY": "open", "FAULT_WHILE": short}
    daemon = prepare(plugin_dir=FAULTY, interval=0.02, env=env).launch("-f")
    daemon.until_logged("Too many open files")
    time.sleep(1)
    short.unlink()
    assert daemon.wait().names() == {"a"} and 3 <= len(daemon.complaints()) <= 9


@pytest.mark.parametrize(
    "function, sysctl", [("inotify_init1", "max_user_instances"), ("inotify_add_watch", "max_user_watches")]
)
def test_the_tree_is_scanned_in_each_sweep_until_inotify_is_to_be_had(collectd, cgroups, tmp_path, function, sysctl):
    short = tmp_path / "short"
    short.touch()
    env = {"FAULT_AT": 1, "FAULT_PERIOD": 1, "FAULT_ONLY": function, "FAULT_WHILE": short}
    daemon = collectd(Engine="Groups", plugin_dir=FAULTY, env=env, interval=0.6)
    cgroups.make("a/b")
    assert daemon.wait(2).names() == {"a_b"}

    short.unlink()
    daemon.until_logged("all cgroups are watched again")
    daemon.wait()
    cgroups.make("brief")
    time.sleep(0.15)
    cgroups.run("brief", "faults", 1000)
    cgroups.remove("brief")
    daemon.wait(2)
    assert daemon.total("cgroup/brief/count-page-faults") >= 1000
    assert len(daemon.complaints()) == 1 and f"fs.inotify.{sysctl}" in daemon.complaints()[0]


def test_a_steady_sweep_allocates_nothing(collectd, whole_host, tmp_path, engine):
    allocators = (
        "malloc,calloc,reallocarray,strdup,strndup,vasprintf,tsearch,opendir,fdopendir,fopen,json_object,json_array"
    )
    steady = tmp_path / "steady"
    env = {"FAULT_ONLY": allocators, "FAULT_WHILE": steady}
    daemon = collectd(Engine=engine, interval=0.05, env=env, StateFile="", IdleWatts=5, **whole_host | NO_FILES)
    daemon.wait(10)
    steady.touch()
    daemon.wait(10)
    steady.unlink()
    daemon.stop()
    assert "injected 0 faults in 0 calls" in daemon.log
