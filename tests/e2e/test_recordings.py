"""record, Record, replay and explain."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import COMMAND, SOURCE, wait_for
from harness.command import ESTIMATE, perfjoule

SAMPLE = SOURCE / "tests/data/recording-v1.jsonl"
LINES = SAMPLE.read_bytes().splitlines(keepends=True)
SWEEPS = [line for line in map(json.loads, LINES) if "format" not in line]


def replay(path, *flags, **settings):
    result = perfjoule("replay", path, "--json", *flags, **settings)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def watts_of(table):
    return {row["name"]: row.get("watts") for row in table["workloads"]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recording"


@pytest.fixture
def host(cgroups, sysfs):
    cgroups.make("web", "db")
    cgroups.start("web", "spin", 60, 0.4)
    cgroups.start("db", "spin", 60, 0.1)
    sysfs.zone("0", "package-0", 80)
    sysfs.zone("0:0", "dram", 8)
    return ["--cgroup-root", cgroups.root, "--sysfs-root", sysfs.root, "--interval=0.15"]


def test_a_replay_prints_what_top_did_and_needs_no_privilege(host, cgroups, sysfs, unprivileged):
    for name in (b"\xff%41", b"\xfe%41", b'"\\\x1b'):
        os.mkdir(os.fsencode(cgroups.root) + b"/" + name)
    live = perfjoule("top", *host, "--json", "--count=4", "--share-idle", "--record", sysfs.root / "recording")
    os.chown(sysfs.root / "recording", 65534, 65534)
    again = perfjoule("replay", "--json", sysfs.root / "recording", **unprivileged)
    assert len(live.stdout.splitlines()) == 4 and (again.stdout, again.stderr) == (live.stdout, "")


def test_the_daemons_sweeps_replay_across_restarts_with_its_calibration(host, collectd, sysfs, path, tmp_path):
    published = []
    for _ in range(2):
        daemon = collectd(SysfsRoot=sysfs.root, Record=path, StateFile=tmp_path / "state", interval=0.17)
        daemon.wait(15)
        daemon.stop()
        published += daemon.sweeps
    assert daemon.messages("calibration carries on") and path.stat().st_mode & 0o77 == 0

    expected = [sweep["cgroup/web/power-package"] + sweep["cgroup/web/power-dram"] for sweep in published]
    assert [watts_of(table)["web"] for table in replay(path)] == pytest.approx(expected, rel=1e-12)
    why = json.loads(perfjoule("explain", "web", "--from", path, "--sweep=20", "--json").stdout)
    assert why["watts"] == pytest.approx(expected[19], rel=1e-12)


def test_record_appends_after_a_line_that_was_cut_and_ends_well_on_a_signal(host, path):
    assert perfjoule("record", *host, "--output", path, "--count=3").returncode == 0
    path.write_bytes(path.read_bytes()[:-20])

    process = subprocess.Popen([COMMAND, "record", *host, "--output", path, "--json"], stderr=subprocess.PIPE)
    wait_for(lambda: path.read_text().count("\n") >= 5, "a second recording")
    assert "another process is recording" in perfjoule("record", *host, "--output", path).stderr
    process.send_signal(signal.SIGTERM)
    assert len(replay(path)) >= 3 and json.loads(process.communicate(timeout=30)[1])["sweeps"] + 2 == len(replay(path))


@pytest.mark.parametrize(
    "output, words", [(None, "not a recording"), ("/no/such/file", "No such file"), ("/dev/full", "No space left")]
)
def test_record_says_why_it_cannot_write_and_harms_no_file(host, path, output, words):
    path.write_text("the only copy")
    result = perfjoule("record", *host, "--output", output or path)
    assert result.returncode == 1 and words in result.stderr and path.read_text() == "the only copy"


def test_at_its_size_limit_a_recording_stops_whole_and_the_series_go_on(collectd, cgroups, path):
    cgroups.make("a")
    path.write_bytes(b"".join(LINES) + b"\n" * (995_000 - len(b"".join(LINES))))
    daemon = collectd(Record=path, RecordMegabytes=1, interval=0.05)
    daemon.until_logged("RecordMegabytes")
    daemon.wait(3)
    assert len(daemon.complaints()) == 1 and path.stat().st_size <= 10**6 and len(replay(path)) > len(SWEEPS)


def test_a_test_run_of_collectd_records_nothing(prepare, path):
    assert prepare(Record=path).launch("-T").process.wait(30) == 0 and not path.exists()


def test_a_version_1_recording_gives_the_bill_that_its_facts_imply():
    """tests/data/recording-v1.jsonl must never be edited."""
    tables = replay(SAMPLE, "--attribution=cputime", "--idle-watts=12")
    assert len(tables) == len(SWEEPS) > 5

    n_checked = 0
    for sweep, table in zip(SWEEPS, tables):
        seconds = (sweep["end_ns"] - sweep["begin_ns"]) / 1e9
        joules = sum(part["energy_uj"] for part in sweep["energy"] if part["shared_by"] != "nothing") / 1e6
        assert table["sockets"][0]["watts"] == pytest.approx(joules / seconds)
        for row in table["workloads"]:
            n_checked += row["watts"] > 0
            part = row["cpus"] / sum(other["cpus"] for other in table["workloads"])
            assert row["watts"] == pytest.approx(part * table["sockets"][0]["cgroups_watts"], abs=1e-3)
    assert n_checked > 10 and "k8s_shop_api-0_app" in watts_of(tables[-1])


def test_a_replay_takes_other_options():
    def last(*flags):
        return replay(SAMPLE, *flags)[-1]

    by_time = last("--attribution=cputime")
    assert watts_of(by_time) != watts_of(last("--attribution=cycles"))
    assert last("--idle-watts=1")["sockets"][0]["idle_watts"] < last("--idle-watts=2")["sockets"][0]["idle_watts"]
    assert last(*ESTIMATE)["estimated"] and last("--energy-source=none")["sockets"] == []
    assert list(watts_of(last("--group=namespace"))) == ["shop"]

    alone = last("--attribution=cputime", "--cgroup=service_cron")
    assert watts_of(alone) == pytest.approx({"service_cron": watts_of(by_time)["service_cron"]}, rel=0.1)
    assert "--events changes nothing" in perfjoule("replay", SAMPLE, "--events=cs").stderr


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n" + text.replace(b"\n", b" \n\n"),
        lambda text: text.rstrip(),
        lambda text: b"".join(json.dumps(json.loads(line), sort_keys=True).encode() + b"\n" for line in LINES),
    ],
)
def test_a_recording_that_has_been_through_an_editor_gives_the_same(path, save):
    path.write_bytes(save(SAMPLE.read_bytes()))
    assert replay(path) == replay(SAMPLE)


@pytest.mark.parametrize("n_whole, rest", [(0, LINES[0][:30]), (1, LINES[1][:1]), (4, LINES[4][:-2]), (4, b"\0" * 999)])
def test_a_recording_that_is_cut_off_replays_up_to_there(path, n_whole, rest):
    path.write_bytes(b"".join(LINES[:n_whole]) + rest)
    assert replay(path) == replay(SAMPLE)[: max(n_whole - 1, 0)]
    assert f"cut off in line {n_whole + 1}" in perfjoule("replay", path).stderr


def spoil_line(number, old, new):
    assert old in LINES[number - 1]
    return b"".join(LINES[: number - 1] + [LINES[number - 1].replace(old, new, 1)] + LINES[number:])


@pytest.mark.parametrize(
    "content, n_tables, words",
    [
        (b"", 0, "is empty"),
        (gzip.compress(SAMPLE.read_bytes()), 0, "is not a recording"),
        (b"".join(LINES[1:]), 0, "is not a recording"),
        (spoil_line(1, b'"version":1', b'"version":2'), 0, "from a newer perfjoule"),
        (spoil_line(1, b'"Model"', b'"Guess"'), 0, '"Attribution" is missing or wrong'),
        (spoil_line(2, b'"labels"', b'"lables"'), 0, 'line 2: "labels"'),
        (spoil_line(4, b"]", b""), 2, "line 4: it is not JSON"),
        (spoil_line(4, b'"energy_uj":', b'"energy_uj":-'), 2, 'line 4: "energy_uj"'),
        (spoil_line(4, b'"domain":"package"', b'"domain":"fans"'), 2, 'shares a "domain"'),
        (b"".join(LINES[:3] + LINES[2:]), 2, 'line 4: "begin_ns"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_corrupt_or_newer_recording_is_a_clear_error(path, content, n_tables, words):
    path.write_bytes(content)
    result = perfjoule("replay", path, "--json")
    assert (result.returncode, len(result.stdout.splitlines())) == (1, n_tables) and words in result.stderr


def test_a_recording_with_a_device_past_the_last_is_refused(path):
    sample = (SOURCE / "tests/data/recording-gpus-v1.jsonl").read_bytes()
    path.write_bytes(sample.replace(b'"place":"device","index":1,', b'"place":"device","index":64,'))
    result = perfjoule("replay", path)
    assert result.returncode == 1 and 'line 2: "index"' in result.stderr


def test_a_stream_without_end_is_refused_and_a_pipe_is_read():
    assert "is not a recording" in perfjoule("replay", "/dev/zero").stderr
    piped = subprocess.run([COMMAND, "replay", "-"], input=SAMPLE.read_text(), capture_output=True, text=True)
    assert piped.stdout == perfjoule("replay", SAMPLE).stdout != ""


PREFIXES = dict(zip("fpnum kMGT", (10.0**power for power in range(-15, 13, 3))))


@pytest.mark.parametrize("name", ["service_cron", "shop_api-0", "shop"])
def test_a_reader_can_follow_the_arithmetic_of_an_explanation(name):
    explanation = perfjoule("explain", name, "--from", SAMPLE, "--platform-source=none").stdout
    headline, *domains, in_all = explanation.split("\n\n")
    shares = []
    for text in domains:
        measured, floor, shared, percent, share, *parts = map(float, re.findall(r"([\d.]+) [W%]  ", text))
        worked_out = measured - floor, shared * percent / 100, sum(parts)
        assert worked_out == pytest.approx((shared, share, shared), abs=0.03)

        terms = re.findall(r"([\d.]+) W  = ([\d.]+) (?:([fpnumkMGT]) )?.* x ([\d.]+) (\w?)J each", text)
        for watts, rate, rate_prefix, price, price_prefix in terms:
            product = float(rate) * PREFIXES[rate_prefix or " "] * float(price) * PREFIXES[price_prefix or " "]
            assert product == pytest.approx(float(watts), abs=0.01, rel=0.002)
        assert sum(float(term[0]) for term in terms) == pytest.approx(share, abs=0.03)
        shares.append(share)
    assert len(shares) == 2 and float(re.search(r"got ([\d.]+) W", headline)[1]) == pytest.approx(sum(shares), abs=0.02)


def test_explain_finds_a_sweep_by_its_time_and_suggests_a_name():
    def explain(*words):
        return perfjoule("explain", "--from", SAMPLE, "--json", *words)

    third = json.loads(explain("service_cron", "--sweep=3").stdout)
    assert json.loads(explain("service_cron", "--at", third["time"]).stdout) == third
    first = re.search(r"no such sweep: its first is at (\S+),", explain("service_cron", "--at=2001-01-01").stderr)[1]
    assert explain("service_cron", "--at", first).stdout == explain("service_cron", "--sweep=1").stdout != ""
    assert "Did you mean service_cron?" in explain("cron").stderr and explain("cron").returncode == 1


def test_explain_takes_a_sweep_of_its_own_and_only_reads_the_state_file(host, cgroups, tmp_path):
    cgroups.make("asleep")
    state = shutil.copy(SOURCE / "tests/data/calibration-v1.json", tmp_path)
    why = json.loads(perfjoule("explain", "web", *host, "--idle-watts=30", "--state-file", state, "--json").stdout)

    assert {domain["domain"]: domain["floor"] for domain in why["domains"]} == {"package": "given", "dram": "learned"}
    assert why["watts"] == pytest.approx(sum(domain["watts"] for domain in why["domains"]), abs=1e-3)
    assert "It did not run" in perfjoule("explain", "asleep", *host).stdout and len(list(tmp_path.iterdir())) == 1


def test_the_sample_with_groups_gives_what_the_daemon_published():
    published = {"shop": 12.042334, "data": 12.108436, "late": 5.011657, "platform": 2.512126, "unassigned": 0}
    tables = replay(SOURCE / "tests/data/recording-groups-v1.jsonl", "--group=team")
    joules = {team: sum(watts_of(t).get(team, 0) * t["elapsed_seconds"] for t in tables) for team in published}
    assert joules == pytest.approx(published, abs=1e-7)


def test_the_sample_of_a_guest_has_its_hosts_watts():
    (socket,) = replay(SOURCE / "tests/data/recording-guest-v1.jsonl")[-1]["sockets"]
    assert socket["watts"] == pytest.approx(19.9, rel=0.15) and socket["idle_watts"] == 0


def test_the_sample_with_gpus_has_their_shares_unless_they_are_left_out():
    sample = SOURCE / "tests/data/recording-gpus-v1.jsonl"
    shares = {row["name"]: row["accelerator_watts"] for row in replay(sample)[-1]["workloads"]}
    assert shares == pytest.approx({"train": 300, "serve": 100}, rel=1e-3)
    assert "accelerators" not in replay(sample, "--no-accelerators")[-1]


def test_the_sample_with_contention_and_metrics_gives_its_verdict():
    """In the lab, a and b shared a CPU, and the work of a was to retire in 47% of its slots."""
    sample = SOURCE / "tests/data/recording-performance-v1.jsonl"
    found = json.loads(perfjoule("why", "a", "--json", "--from", sample).stdout)
    assert found["verdict"] == "neighbours" and [suspect["name"] for suspect in found["suspects"]] == ["b"]
    assert found["metrics"]["topdown_retiring"] == pytest.approx(47, abs=0.5)


@pytest.mark.parametrize(
    "flag, status, words", [("--group=label:team", 0, "does not have label:team"), ("--state-file=/no", 1, "No such")]
)
def test_a_replay_says_what_it_lacks(flag, status, words):
    result = perfjoule("replay", SAMPLE, flag)
    assert result.returncode == status and result.stderr.count(words) == 1


def test_the_command_makes_a_recording_that_only_its_owner_can_read(cgroups, tmp_path):
    flags = ["--count=1", "--interval=0.1", "--cgroup-root", cgroups.root, "--output", tmp_path / "recording"]
    assert perfjoule("record", *flags, prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"]).returncode == 0
    assert (tmp_path / "recording").stat().st_mode & 0o777 == 0o600
