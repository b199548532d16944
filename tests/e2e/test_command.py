"""The perfjoule command."""

import fcntl
import json
import os
import re
import signal
import subprocess
import time

import pytest
from harness import COMMAND, WORKLOAD, runtimes, wait_for
from harness.command import ESTIMATE, perfjoule, stat
from harness.outcomes import near, needs_a_guarded_host
from harness.runtimes import container_id, pod_cgroup


@pytest.fixture
def shop(cgroups, host_root):
    """Flags for a tree with one pod of two containers, and a service."""
    for container in ("app", "proxy"):
        runtimes.containerd(host_root, container_id(container), "shop", "api-0", container)
        cgroups.make(pod_cgroup("api-0", container_id(container)))
    cgroups.make("cron.service")
    return ["--cgroup-root", str(cgroups.root), "--host-root", str(host_root)]


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "Usage:"),
        (["chek"], "Did you mean check?"),
        (["top", "--max-file", "3"], "Did you mean --max-files?"),
        (["top", "--count"], "--count needs a value"),
        (["bill", "--price=1", "--price-ends=false", "a.db"], "--price-ends takes no value"),
        (["top", "--count", "0"], "whole number from 1"),
        (["top", "--sort", "size"], "cpus, ipc"),
        (["check", "--depth=x"], "whole number from 0 to 32"),
        (["check", "--energy-source", "estimate", "--idle-watts=5"], "IdleWatts and BusyWatts"),
        (["cgroups", "--group-rule", "team", "web", "service_nginx"], "join them with commas"),
        (["check", "extra"], 'unexpected argument "extra"'),
        (["stat"], "give a command, --pid or --cgroup"),
        (["stat", "--pid", "1", "--cgroup", "/x"], "not both"),
        (["stat", "--duration=1", "true"], "a command is counted to its end"),
        (["stat", "--pid=1", "--repeat=2"], "--repeat needs a command or --duration"),
        (["record"], "--output FILE"),
        (["replay"], "give the recording"),
        (["explain"], "give the name"),
        (["explain", "a", "--sweep=1"], "go with --from"),
        (["explain", "a", "--from=f", "--at=noon"], "a time such as"),
        (["top", "--interval=0"], "a number from 0.1"),
        (["top", "--group=node"], "workload, pod, namespace, or a key"),
    ],
)
def test_a_usage_error_exits_2_and_says_what_would_be_right(words, message):
    result = perfjoule(*words)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


@pytest.mark.parametrize(
    "words, message",
    [
        (["stat", "--pid=4194305"], "process 4194305 is not running"),
        (["stat", "--output=/no/such/file", "true"], "cannot write /no/such/file"),
        (["stat", "--cgroup=/tmp"], "is not a cgroup directory"),
        (["top", "--cgroup-root=/tmp"], "is not a cgroup directory"),
        (["cgroups", "--cgroup-root=/tmp"], "is not a cgroup directory"),
        (["events", "--sysfs-root=/tmp"], "Set SysfsRoot"),
    ],
)
def test_what_cannot_be_done_exits_1_and_says_why(words, message):
    result = perfjoule(*words)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


def test_help_has_examples_and_version_a_number():
    for words in ([], ["check"], ["events"], ["cgroups"], ["top"], ["stat"], ["record"], ["replay"], ["explain"]):
        assert "Examples:\n  " in perfjoule(*words, "--help").stdout
    assert re.fullmatch(r"perfjoule \d+\.\d+\.\d+\n", perfjoule("--version").stdout)


def test_check_ends_with_a_config_that_works(prepare, shop):
    result = perfjoule("check", *shop, "--no-report-memory", "--max-files=500")
    assert result.returncode == 0 and "\x1b" not in result.stdout
    for topic in ("topology", "pmus", "hierarchy", "events", "cgroups", "descriptors", "workloads +3 found"):
        assert re.search(rf"^ok +{topic}", result.stdout, re.M), topic

    daemon = prepare(text=result.stdout.split("LoadPlugin perfjoule")[1]).start()
    assert len(daemon.last.names()) == 3 and not daemon.complaints()


def findings(*flags, **settings):
    found = json.loads(perfjoule("check", "--json", *flags, **settings).stdout)["findings"]
    return "\n".join(f"{finding['status']}: {finding['text']}" for finding in found)


def test_check_finds_a_missing_host_root_and_no_energy_source(cgroups, sysfs):
    found = findings("--cgroup-root", cgroups.root, "--sysfs-root", sysfs.root, "--host-root=/nonexistent")
    assert re.search("^warning: .*/nonexistent", found, re.M) and "warning: no energy source" in found


def test_check_names_a_dead_meter_and_a_dead_event(cgroups, sysfs):
    sysfs.acpi_meter(0, watts=0)
    flags = ["--cgroup-root", cgroups.root, "--sysfs-root", sysfs.root]
    found = findings(*flags, "--define-event=cycles,dummy", "--events=cycles,page-faults")
    assert re.search("warning: .*stays at 0 in .*hwmon0", found) and "measuring energy" not in found
    assert re.search('warning: .*cycles.* at 0 under load', found)


def test_check_names_selinux_and_seccomp_with_their_remedies(cgroups, sysfs):
    sysfs.set("fs/selinux/enforce", 1)
    assert re.search("SELinux.*spc_t", findings("--cgroup-root", cgroups.root, "--sysfs-root", sysfs.root))
    forbid = [WORKLOAD.with_name("forbid")]
    assert re.search("warning: .*CpuStat.*seccomp.*Unconfined", findings("--cgroup-root", cgroups.root, prefix=forbid))


def test_the_commands_only_read_the_state_file(cgroups, sysfs, tmp_path):
    sysfs.zone("0", "package-0", 50)
    (tmp_path / "state").write_text("the daemon's")
    flags = ["--cgroup-root", cgroups.root, "--sysfs-root", sysfs.root, "--state-file", tmp_path / "state"]
    assert perfjoule("top", *flags, "--count=2", "--interval=0.2").returncode == 0
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the daemon's"]


def test_top_gives_no_total_without_the_package(cgroups, sysfs):
    sysfs.zone("0", "package-0", 0)
    sysfs.zone("0:0", "dram", 8)
    flags = ["--cgroup-root", cgroups.root, "--sysfs-root", sysfs.root, "--count=1", "--interval=0.3"]
    assert perfjoule("top", *flags).stdout.startswith("Socket 0: power not known")


@needs_a_guarded_host
def test_check_without_root_gives_the_remedy_and_still_finds_workloads(shop, unprivileged):
    result = perfjoule("check", "--json", "--engine=groups", *shop, **unprivileged)
    check = json.loads(result.stdout)
    (problem,) = [finding for finding in check["findings"] if finding["status"] == "error"]
    assert (result.returncode, check["can_count"], check["workloads"]) == (1, False, 3) and "CAP_" in problem["text"]


def test_check_says_which_engine_auto_would_take(cgroups):
    cgroups.make(*map(str, range(50)))
    assert "with the groups engine" in perfjoule("check", "--cgroup-root", cgroups.root).stdout
    assert (
        "with the BPF engine"
        in perfjoule("check", "--cgroup-root", cgroups.root, "--max-files", 60 + 8 * os.cpu_count()).stdout
    )


def test_every_event_that_is_listed_can_be_counted(cgroups):
    events = json.loads(perfjoule("events", "--json", "--define-event", "mine,no-such,page-faults").stdout)["events"]
    by_name = {event["name"]: event for event in events}
    assert by_name["mine"]["resolves_to"] == by_name["page-faults"]["resolves_to"]
    assert by_name["cycles"]["available"] or by_name["cycles"]["reason"]

    names = [
        event["name"]
        for event in events
        if event["available"] and event["origin"] in ("generic", "sysfs") and event["option"] == "Events"
    ]
    assert len(stat("--events", ",".join(names[:30]), "true")["events"]) == len(names[:30])
    assert re.findall(r"^\S+", perfjoule("events", "*-CLOCK").stdout, re.M) == ["EVENT", "cpu-clock", "task-clock"]


def test_cgroups_gives_the_plugins_names_and_the_reason_for_each_that_is_left_out(collectd, cgroups, shop):
    cgroups.make("cron.service/inner", "a.b", "a_b", "unwanted", "parent/leaf")
    listed = {
        entry["path"]: entry
        for entry in json.loads(
            perfjoule("cgroups", "--json", *shop, "--cgroup", "unwanted", "--ignore-selected").stdout
        )["cgroups"]
    }

    assert {entry["series"] for entry in listed.values()} - {None} == collectd(
        Cgroup="unwanted", IgnoreSelected=True
    ).last.names()
    assert listed["/" + pod_cgroup("api-0", container_id("app"))]["pod"] == "shop_api-0"
    for path, words in [
        ("/", "root"),
        ("/kubepods.slice", "slice"),
        ("/cron.service/inner", "part of"),
        ("/unwanted", "IgnoreSelected"),
        ("/parent", "no processes"),
    ]:
        assert words in listed[path]["reason"]


def test_no_name_can_break_the_json_or_reach_the_terminal(cgroups):
    for name in (b"\x1b[2J", b"\xff\xc0", b'"\\', "\u009b\u202e".encode()):
        os.mkdir(os.fsencode(cgroups.root) + b"/" + name)
    for words in (["cgroups"], ["check", "--max-cgroups=1"], ["top", "--count=1", "--interval=0.1"]):
        text, data = (perfjoule(*words, "--cgroup-root", cgroups.root, *flag) for flag in ([], ["--json"]))
        assert json.loads(data.stdout) and re.fullmatch("[ -~\n]+", text.stdout + text.stderr + data.stdout)


def test_top_prints_plain_tables_without_the_columns_that_the_host_lacks(cgroups, shop):
    cgroups.start("cron.service", "spin", 30)
    tables = (
        perfjoule("top", *shop, *ESTIMATE, "--events=cs", "--count=2", "--interval=0.3").stdout.strip().split("\n\n")
    )
    socket, heading, first = tables[1].splitlines()[:3]

    assert len(tables) == 2 and re.fullmatch(
        r"Socket 0: ~[\d.]+ W \(estimated\) = 10.0 idle \+ [\d.]+ cgroups \+ [\d.]+ other", socket
    )
    assert (
        heading.split() == ["CPUS", "~WATTS", "WORKLOAD"]
        and first.endswith("service_cron")
        and float(first.split()[0]) > 0.3
    )


def test_top_gives_each_sockets_books_in_json(shop):
    (socket,) = json.loads(perfjoule("top", *shop, *ESTIMATE, "--count=1", "--interval=0.2", "--json").stdout)[
        "sockets"
    ]
    assert socket["idle_watts"] + socket["cgroups_watts"] + socket["other_watts"] == pytest.approx(socket["watts"])


def test_top_shares_the_floor_in_a_column_of_its_own(cgroups, shop):
    cgroups.start("cron.service", "spin", 30)
    flags = ["top", *shop, *ESTIMATE, "--share-idle", "--count=1", "--interval=0.3"]
    table = json.loads(perfjoule(*flags, "--json").stdout)
    (socket,), busiest = table["sockets"], table["workloads"][0]

    assert busiest["watts"] == pytest.approx(socket["cgroups_watts"])
    assert busiest["idle_watts"] == pytest.approx(10 * busiest["watts"] / (socket["watts"] - 10), rel=1e-4)
    assert "IDLE" in perfjoule(*flags).stdout


def test_debug_logs_each_cgroup_and_nothing_does_without_it(shop):
    assert re.search("tracking .*/cron.service", perfjoule("cgroups", *shop, "--debug").stderr)
    assert perfjoule("cgroups", *shop).stderr == ""


def test_top_sums_a_pods_counters(cgroups, shop):
    for container in ("app", "proxy"):
        cgroups.start(pod_cgroup("api-0", container_id(container)), "spin", 30, 0.3)
    stand_ins = [f"--define-event={name},cpu-clock" for name in ("cycles", "instructions", "cache-misses")]
    stand_ins.append("--events=cycles,instructions,instructions:u,cache-misses")
    (pod,) = json.loads(perfjoule("top", *shop, *stand_ins, "--group=pod", "--count=1", "--json").stdout)["workloads"]
    assert pod["name"] == "shop_api-0" and pod["ipc"] == near(1, 0.01)
    assert pod["misses_per_second"] == near(pod["cpus"] * 1e9, 0.01)


def test_top_can_be_stopped_although_each_sweep_outlasts_the_interval(cgroups):
    cgroups.make(*map(str, range(300)))
    top = subprocess.Popen([COMMAND, "top", "--cgroup-root", cgroups.root, "--interval=0.1"], stdout=subprocess.PIPE)
    cgroups.processes.append(top)
    fcntl.fcntl(top.stdout, fcntl.F_SETPIPE_SZ, 4096)

    def read_slowly():
        os.read(top.stdout.fileno(), 1024)
        return top.poll() is not None

    read_slowly()
    top.terminate()
    wait_for(read_slowly, "top to end", timeout=10, step=0.1)
    assert top.returncode == 0


@pytest.mark.parametrize(
    "words", [["top", "--count=1", "--interval=1"], ["stat", f"--pid={os.getpid()}", "--duration=1"]]
)
def test_under_nohup_a_hangup_ends_nothing(cgroups, words):
    command = ["nohup", COMMAND, *words, "--json", "--cgroup-root", cgroups.root, "--events=cs"]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    time.sleep(0.5)
    process.send_signal(signal.SIGHUP)
    assert json.loads(process.communicate(timeout=30)[0])["elapsed_seconds"] >= 1


class Terminal:
    def __init__(self, directory):
        self.tmux = ["tmux", "-S", directory / "tmux", "-f", "/dev/null"]
        self("new-session", "-d", "-x", "100", "-y", "20", "env PS1=ready: sh")

    def __call__(self, *words):
        return subprocess.check_output([*self.tmux, *words], text=True)

    def type(self, *keys):
        self("send-keys", *keys)

    def shows(self, pattern, *flags):
        return wait_for(
            lambda: re.search(pattern, self("capture-pane", "-p", *flags), re.S),
            lambda: f"{pattern} in\n{self('capture-pane', '-p')}",
            15,
        )


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal("kill-server")


@pytest.mark.parametrize("ending", ["q", "C-c"])
def test_top_sorts_filters_groups_follows_a_resize_and_restores_the_terminal(terminal, cgroups, shop, tmp_path, ending):
    cgroups.start("cron.service", "spin", 60, 0.5)
    terminal.type(
        f"clear; stty -g > {tmp_path}/before; {COMMAND} top {' '.join(shop + ESTIMATE)}; "
        f"echo status $?; stty -g > {tmp_path}/after",
        "Enter",
    )
    terminal.shows(r"Socket 0.*~WATTS  WORKLOAD\n[^\n]*service_cron\n.*_app.*\[w watts\]")
    terminal.type("n")
    terminal.shows(r"_app.*_proxy.*service_cron.*\[n name\]")
    terminal.type("/", "PROX", "Enter")
    terminal.shows(r"WORKLOAD\n[^\n]*_proxy\n\n")
    terminal.type("Escape")
    terminal.shows("service_cron")
    terminal.type("g")
    terminal.shows(r"POD\n[^\n]* shop_api-0\n\n")
    terminal.type("g")
    terminal.shows(r"NAMESPACE\n[^\n]* shop\n\n")
    terminal("resize-window", "-x", "40", "-y", "8")
    terminal.shows(r"\A([^\n]*\n){7}q quit[^\n]*\n\Z")

    terminal.type(ending)
    terminal.shows("status 0\nready:")
    assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


def test_colour_is_for_terminals_without_no_color(terminal):
    terminal.type(f"{COMMAND} chek; NO_COLOR=1 {COMMAND} evnts", "Enter")
    terminal.shows(r"\x1b\[31mperfjoule:.*chek.*\n(\x1b\[\d+m)*perfjoule: unknown command .evnts", "-e")


class TestProcessBlock:
    @pytest.fixture
    def daemon(self, collectd, cgroups, sysfs):
        self.pid_file = sysfs.root / "app.pid"  # in memory, as /run is
        return collectd(
            text=f'<Plugin perfjoule>\nCgroupRoot "{cgroups.root}"\nEvents "cpu-clock"\nReportTotals true\n'
            f'<Process "my.app">\nPidFile "{self.pid_file}"\n</Process>\n</Plugin>'
        )

    def name(self, process, written):
        draft = self.pid_file.with_suffix(".new")
        draft.write_text(str(process.pid))
        os.utime(draft, (written, written))
        draft.rename(self.pid_file)

    def test_it_is_waited_for_and_followed_through_a_restart(self, daemon):
        assert daemon.wait().names("process") == set()
        for run in (1, 2):
            process = subprocess.Popen(
                ["sh", "-c", f"(read go; {WORKLOAD} threads 2 0.1); true"], stdin=subprocess.PIPE
            )
            self.pid_file.write_text(f"{process.pid}\n")
            wait_for(lambda: daemon.messages(f"counting my_app, process {process.pid}"), "it to be found")
            process.communicate(b"\n")
            assert daemon.wait(2)["process/my_app/count-cpu-clock"] == near(run * 0.3e9, 0.2)
        assert daemon.wait(4).names("process") == set()

    def test_a_file_from_before_a_step_of_the_clock_is_believed(self, daemon, cgroups):
        self.name(cgroups.start(None, "spin", 30, 0.1), written=86400)
        assert daemon.wait(3)["process/my_app/gauge-cpus"] > 0

    def test_a_pid_that_was_reused_is_not_followed(self, daemon, cgroups):
        self.name(cgroups.start(None, "spin", 30, 0.1), written=time.time() - 10)
        assert daemon.wait(3).names("process") == set()

        self.pid_file.touch()
        assert daemon.wait(3)["process/my_app/gauge-cpus"] > 0
