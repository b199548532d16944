"""Configs as people type them, and what happens when they are wrong."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, wait_for
from harness.outcomes import near, needs_a_guarded_host


@pytest.mark.parametrize(
    "line, named",
    [
        ('Event "cycles"', ["unknown option Event", '"cycles"', "Did you mean Events?", "MaxFiles"]),
        ('Depth "deep"', ["Depth", '"deep"', "whole number from 0 to 32"]),
        ("Depth -1", ["Depth", '"-1"', "0 to 32"]),
        ("Depth 1.5", ["Depth", '"1.5"', "whole number"]),
        ("Depth 1 2", ["Depth", '"1" "2"', "whole number"]),
        ("MaxCgroups 0", ["MaxCgroups", '"0"', "from 1"]),
        ("MaxNameLength 128", ["MaxNameLength", '"128"', "16 to 127"]),
        ('IdleWatts "nan"', ["IdleWatts", '"nan"', "number from 0"]),
        ('IdleWatts "12,5"', ["IdleWatts", '"12,5"', "number"]),
        ('UserOnly "perhaps"', ["UserOnly", '"perhaps"', "true or false"]),
        ('Engine "turbo"', ["Engine", '"turbo"', "Auto|Groups|BPF"]),
        ('CPUs "3-1"', ["CPUs", '"3-1"', "0-3,8"]),
        ('CgroupRoot "relative"', ["CgroupRoot", '"relative"', "absolute path"]),
        ('Cgroup "/(/"', ["Cgroup", '"/(/"', "regex"]),
        ('Events ""', ["Events", "one or more events"]),
        ("Events 5", ["Events", '"5"', "one or more events"]),
        ('DefineEvent "alone"', ["DefineEvent", '"alone"', "events to try"]),
        ("Interval 5", ["Interval belongs in <LoadPlugin perfjoule>"]),
        ('<Process "x">\n</Process>', ["PidFile"]),
        ('<Process "x">\nPid 5\n</Process>', ["unknown option Pid", "PidFile"]),
        ('<Process "x">\nPidFile "/a"\n</Process>\n<Process "x">\nPidFile "/b"\n</Process>', ['two <Process "x">']),
        ('<Process>\nPidFile "/a"\n</Process>', ["Process takes one name"]),
        ('<Events>\nName "cycles"\n</Events>', ["<Events> is not a block"]),
    ],
)
def test_a_wrong_option_is_a_config_error_that_says_what_is_allowed(prepare, line, named):
    daemon = prepare(text=f"<Plugin perfjoule>\n{line}\n</Plugin>")
    assert daemon.launch("-f").process.wait(30) != 0
    assert all(words in daemon.log for words in named), daemon.log


@pytest.mark.parametrize(
    "options, named",
    [
        ({"CgroupRoot": "/tmp"}, ['CgroupRoot "/tmp" is not a cgroup', "/sys/fs/cgroup"]),
        ({"CgroupRoot": "/no/such/place"}, ["is not a cgroup"]),
        ({"Events": ("no-such-event", "nopmu/x/")}, ["none of the events", "no-such-event", 'no PMU "nopmu"']),
        ({"Events": ("/x/", "msr/tsc/z", ":u")}, ["write it as pmu/event/", "only u or k", "it has no name"]),
        ({"CPUs": "4000"}, ["CPU 4000", "cannot exist"]),
        ({"EnergySource": "Estimate", "IdleWatts": 5}, ["IdleWatts and BusyWatts"]),
        ({"IdleWatts": 50, "BusyWatts": 5}, ["BusyWatts 5", "IdleWatts 50"]),
        ({"SysfsRoot": "/no/sysfs"}, ["/no/sysfs", "SysfsRoot"]),
        pytest.param(
            {"prefix": ["setpriv", "--bounding-set=-all"], "Engine": "Groups"},
            ["permission denied", "CAP_"],
            marks=needs_a_guarded_host,
        ),
    ],
)
def test_when_init_fails_it_gives_cause_and_remedy_and_other_plugins_carry_on(prepare, options, named):
    daemon = prepare(extra="LoadPlugin load", **options).launch("-f")
    wait_for(lambda: daemon.output.read_text().count('"plugin":"load"') >= 2, "another plugin's values")

    assert len(daemon.complaints()) == 1 and all(words in daemon.complaints()[0] for words in named), daemon.log
    assert not daemon.sweeps


def test_load_plugin_alone_is_enough(prepare, cgroups):
    cgroups.make("system.slice/zero-config.service")
    daemon = prepare(text="").start()
    assert "service_zero-config" in daemon.last.names()
    assert not daemon.messages("error") and 2 <= len(daemon.messages()) <= 7


def test_the_first_read_has_values(collectd, cgroups):
    cgroups.make("busy")
    cgroups.start("busy", "spin", 30)
    assert collectd().sweeps[0]["cgroup/busy/gauge-cpus"] > 0.2


CLEAN = """<Plugin perfjoule>
CgroupRoot "{root}"
Depth 1
Events "cpu-clock" "page-faults"
CPUs "0-1"
EnergySource "Estimate"
IdleWatts 10
BusyWatts 50
ReportTotals true
ReportByCpu true
</Plugin>
"""

TYPINGS = {
    "letter case": lambda text: text.replace("Depth", "DEPTH")
    .replace("Estimate", "estimate")
    .replace("cpu-clock", "CPU-Clock"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "quoted values": lambda text: text.replace("Depth 1", 'Depth "1"')
    .replace("true", '"Yes"')
    .replace(" 10", ' " 10.0 "'),
    "bare words": lambda text: text.replace('"Estimate"', "Estimate").replace("true", "on").replace('"0-1"', "0 1"),
    "commas and spaces": lambda text: text.replace('" "page', " , page")
    .replace('faults"', 'faults,"')
    .replace("0-1", "1, 0"),
    "slashes": lambda text: text.replace('{root}"', '/{root}//"'),
    "a symlink": lambda text: text.replace("{root}", "{link}"),
    "several blocks": lambda text: text.replace(
        "IdleWatts", "</Plugin>\n<Plugin perfjoule>\n</Plugin>\n<Plugin perfjoule>\nIdleWatts"
    ),
    "said twice": lambda text: text + text,
}


@pytest.mark.parametrize("typing", TYPINGS)
def test_a_config_as_people_type_it_gives_the_clean_result(collectd, cgroups, tmp_path, typing):
    cgroups.make("a/b")
    (tmp_path / "link").symlink_to(cgroups.root)
    clean, typed = (
        collectd(text=text.format(root=cgroups.root, link=tmp_path / "link"))
        for text in (CLEAN, TYPINGS[typing](CLEAN))
    )

    assert typed.last.keys() == clean.last.keys() and typed.messages() == clean.messages()
    assert "cgroup_cpu/a/count-cpu-clock_cpu1" in clean.last


def test_every_spelling_of_an_event_counts_the_same(collectd, cgroups, sysfs):
    sysfs.pmu("soft_1", **{"events/flt": "event=0x2", "events/open": "event=?"})
    spellings = {
        "page-faults": "page-faults",
        "faults:u": "faults_u",
        "software/config=2/": "software_config_2",
        "1/config=0x2,name=by_number/": "by_number",
        "soft_1/flt/": "soft_1_flt",
        "soft/event=2,name=terms/u": "terms",
        "flt": "flt",
        "soft_1/open,event=2,name=filled/": "filled",
        "PERF_COUNT_SW_PAGE_FAULTS": "PERF_COUNT_SW_PAGE_FAULTS",
        "perf::PAGE-FAULTS": "perf__PAGE-FAULTS",
        "mine": "mine",
        "page-faults:H": "page-faults_H",
        "page-faults:G": "page-faults_G",
        "page-faults:D": "page-faults_D",
        "page-faults:upp": "page-faults_upp",
        "page-faults/period=1000,name=sampled/": "sampled",
    }
    cgroups.make("a")
    daemon = collectd(
        SysfsRoot=sysfs.root,
        has_books=False,
        Events=[",".join(spellings), "page-faults:k"],
        DefineEvent=("mine", "no-such-event", "nopmu/x/", "page-faults", "cpu-clock"),
    )
    cgroups.run("a", "faults", 20000)

    sweep = daemon.settle()
    for name in spellings.values():
        assert sweep[f"cgroup/a/count-{name}"] == pytest.approx(20000, abs=200), name
    assert sweep["cgroup/a/count-page-faults_k"] < 100 and not daemon.complaints()


def test_braces_make_a_group_as_in_perf(collectd, cgroups):
    cgroups.make("a")
    daemon = collectd(Events=["{page-faults,cs,cpu-migrations}", "{faults,minor-faults}:k"])
    cgroups.run("a", "faults", 5000)

    counts = daemon.settle().of("cgroup/a")
    assert counts["count-page-faults"] >= 5000 and {"count-cs", "count-cpu-migrations"} <= counts.keys()
    assert counts["count-faults_k"] < 100 > counts["count-minor-faults_k"] and not daemon.complaints()


@pytest.mark.parametrize(
    "selector, meaning",
    [
        ("service_*", '"/^service_/"'),
        ("Service_X", '"service_x"'),
        ("x.service", '"service_x"'),
        ("a,b", 'Cgroup "a" "b"'),
        ("\u201cservice_x\u201d", "quotes"),
    ],
)
def test_a_selector_that_matches_nothing_is_one_warning_with_the_likely_meaning(collectd, cgroups, selector, meaning):
    cgroups.make("system.slice/x.service", "y")
    daemon = collectd(Cgroup=[selector, "y"])
    daemon.wait(2)
    (warning,) = daemon.complaints()
    assert "matches nothing" in warning and meaning in warning


def test_a_test_run_sends_no_totals_and_writes_no_file(prepare, cgroups, sysfs):
    cgroups.make("a")
    sysfs.zone("0", "package-0", 50)
    daemon = prepare(SysfsRoot=sysfs.root, writers="LoadPlugin csv\n<Plugin csv>\nDataDir stdout\n</Plugin>")
    assert daemon.launch("-T").process.wait(30) == 0

    assert not re.search("/(energy|count)-", daemon.log)
    assert {path.name for path in daemon.directory.iterdir()} == {"collectd.conf", "output"}


@pytest.mark.parametrize("options", [{"Events": "no-such-event"}, {"CgroupRoot": "/tmp"}])
def test_a_test_run_fails_for_a_config_that_cannot_work(prepare, options):
    assert prepare(**options).launch("-T").process.wait(30) != 0


def test_an_event_that_this_host_lacks_is_one_warning_and_the_rest_runs(collectd, cgroups):
    cgroups.make("a")
    daemon = collectd(Events=["cpu-clock,no-such-event", "no-such-event"])
    assert "cgroup/a/operations_per_second-cpu-clock" in daemon.wait(2)
    assert len(daemon.complaints()) == 1 and '"no-such-event"' in daemon.complaints()[0]


def test_user_only_leaves_out_kernel_mode_for_the_events_that_can(collectd, cgroups):
    has_tsc = Path("/sys/bus/event_source/devices/msr/events/tsc").exists()
    cgroups.make("a")
    settings = {"Events": ("page-faults", "context-switches", *["msr/tsc/"] * has_tsc)}
    everything, user = collectd(**settings), collectd(UserOnly=True, **settings)
    subprocess.run(
        f"echo 0 > {cgroups.root}/a/cgroup.procs; dd if=/dev/zero of=/dev/null bs=8M count=1 status=none; sleep 0.01",
        shell=True,
        check=True,
    )

    all_modes, user_mode = everything.settle().of("cgroup/a"), user.settle().of("cgroup/a")
    assert 0 < user_mode["count-page-faults"] < all_modes["count-page-faults"]
    assert user_mode["count-context-switches"] == all_modes["count-context-switches"] > 0
    assert user_mode.get("count-msr_tsc", 1) > 0 and not user.complaints()


def test_uncore_events_are_scaled_by_their_units_and_summed_over_a_family(collectd, sysfs):
    a_byte_each_nanosecond = {
        "cpumask": 0,
        "events/cas_count_read": "event=0",
        "events/cas_count_read.unit": "MiB",
        "events/cas_count_read.scale": 2.0**-20,
    }
    for name in ("uncore_imc_1", "uncore_imc_10", "uncore_imc_free_running_0"):
        sysfs.pmu(name, **a_byte_each_nanosecond)
    daemon = collectd(
        SysfsRoot=sysfs.root,
        has_books=False,
        interval=0.5,
        Events=("cpu-clock", "uncore_imc/cas_count_read/"),
        UncoreEvents=("memory_read", "uncore_imc_1/cas_count_read/", "uncore_imc/event=0,name=raw/"),
    )

    socket = daemon.wait(2).of("socket/0")
    assert socket["bytes-memory_read_per_second"] == near(2e9, 0.05)
    assert socket["bytes-uncore_imc_1_cas_count_read_per_second"] == near(1e9, 0.05)
    assert socket["operations_per_second-raw"] == near(2e9, 0.05)
    assert len(daemon.complaints()) == 1 and "list the event in UncoreEvents" in daemon.complaints()[0]


def test_a_hierarchy_may_be_mounted_at_a_path_with_a_space(collectd, cgroups, tmp_path):
    point = tmp_path / "a b"
    point.mkdir()
    cgroups.make("a")
    script = f'mount --bind {cgroups.root} "{point}" && exec "$@"'
    daemon = collectd(CgroupRoot=point, prefix=["unshare", "-m", "sh", "-c", script, "sh"])
    assert daemon.last.names() == {"a"} and not daemon.complaints()


def test_the_plugin_exports_nothing_but_its_entry_point():
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", "-j", BUILD / ".libs/perfjoule.so"], text=True
    ).split()
    assert [name for name in symbols if not name.startswith(("_", "mangle_path"))] == ["module_register"]
