"""Copies, clones and restores of made-up ledgers, in bills and through perfjoule export."""

import itertools
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import COMMAND
from harness.command import perfjoule
from harness.ledger import HOUR, MARCH, MadeUp, bill, by_keys, export, run, run_sql, total_uj


@pytest.fixture
def ledger(tmp_path):
    return MadeUp(tmp_path / "ledger.db")


@pytest.fixture
def fleet(tmp_path):
    (tmp_path / "fleet").mkdir()
    return tmp_path / "fleet"


@pytest.fixture
def by_host(tmp_path):
    """Bills the files as they are, as exports made in either order, and both together. All must agree."""

    def by_host(*paths):
        found = bill("--by=host", *paths)
        for n, order in enumerate((paths, paths[::-1])):
            for path in order:
                export(path, tmp_path / f"exports{n}")
            for files in ([tmp_path / f"exports{n}"], [tmp_path / f"exports{n}", *order]):
                assert by_keys(bill("--by=host", *files)) == by_keys(found)
        return found

    return by_host


def test_copies_are_billed_once_and_an_old_one_gives_what_was_pruned(ledger, tmp_path, by_host):
    ledger.period(MARCH, {"a": 1}).period(MARCH + HOUR, {"a": 1}, part=(0, 900))
    old = shutil.copy(ledger.path, tmp_path / "old.db")
    ledger.period(MARCH + HOUR, {"a": 1}, part=(900, HOUR)).period(MARCH + 2 * HOUR, {"a": 4})
    for table in ("usage", "books", "periods"):
        ledger.db.execute(f"DELETE FROM {table} WHERE period = ?", (MARCH,))
    ledger.db.execute("UPDATE metered SET begin_ns = ?", ((MARCH + HOUR) * 10**9,))
    other = MadeUp(tmp_path / "other.db", "node2").period(MARCH, {"a": 8}).path

    found = by_host(old, ledger.path, other, old)
    assert by_keys(found) == {"node1": 7, "node2": 8} and not found["warnings"]
    assert [round(host["coverage_percent"]) for host in found["hosts"]] == [100, 33]


def test_a_ledger_that_went_on_from_a_backup_and_its_last_copy_are_both_billed(ledger, tmp_path, by_host):
    restored = ledger.period(MARCH, {"a": 1}).clone(tmp_path / "restored.db", "node1")
    ledger.period(MARCH + HOUR, {"a": 2}).period(MARCH + 2 * HOUR, {"a": 4}, part=(0, 600))
    restored.period(MARCH + 2 * HOUR, {"a": 8}, part=(600, HOUR))
    found = by_host(ledger.path, restored.path)
    assert found["metered_joules"] == 15 and found["coverage_percent"] == 100 and not found["warnings"]


def test_a_stale_copy_is_one_even_if_the_clock_was_then_set_back(ledger, tmp_path, by_host):
    old = shutil.copy(ledger.period(MARCH, {"a": 1}, part=(600, 700)).path, tmp_path / "old.db")
    assert by_host(old, ledger.period(MARCH, {"a": 2}, part=(100, 200)).path)["metered_joules"] == 3


def test_ledgers_that_a_directory_hides_are_pointed_out(ledger, tmp_path, fleet):
    export(ledger.period(MARCH, {"a": 1}).path, fleet)
    (tmp_path / "2025.db.gz").touch()
    warnings = bill(tmp_path)["warnings"]
    assert [re.search(r"([^/]*) is not billed", text)[1] for text in warnings] == ["2025.db.gz", "fleet"]


def test_a_host_that_was_renamed_is_billed_once_and_its_old_name_is_not_missed(ledger, tmp_path, by_host):
    old = shutil.copy(ledger.period(MARCH, {"a": 1}).path, tmp_path / "old.db")
    ledger.period(MARCH + 2 * HOUR, {"a": 2}).db.execute("UPDATE ledger SET host = 'renamed'")
    found = by_host(old, ledger.path)
    assert by_keys(found) == {"renamed": 3} and not found["warnings"]
    assert bill("--from=2026-03-01T02:00", old, ledger.path)["coverage_percent"] == 100


@pytest.mark.parametrize("shares_name", [False, True])
def test_ten_clones_are_billed_in_full_and_their_common_past_once(ledger, tmp_path, by_host, shares_name):
    """Each draws 1 W. They are made at 01:15, and the original is retired at 02:30."""
    ledger.period(MARCH, {"a": HOUR}).period(MARCH + HOUR, {"a": 900}, part=(0, 900))
    clones = [ledger.clone(tmp_path / f"{n}.db", "node1" if shares_name else f"clone{n}") for n in range(10)]
    ledger.period(MARCH + HOUR, {"a": 2700}, part=(900, HOUR)).period(MARCH + 2 * HOUR, {"a": 1800}, part=(0, 1800))
    for n, clone in enumerate(clones):
        clone.period(MARCH + HOUR, {"a": 2600 - n}, part=(1000 + n, HOUR)).period(MARCH + 2 * HOUR, {"a": HOUR})

    own = {"node1": 9000, **{f"clone{n}": 6200 - n for n in range(10)}}
    found = by_host(ledger.path, *(clone.path for clone in clones))
    assert by_keys(found) == ({"node1": sum(own.values())} if shares_name else own)


@pytest.mark.parametrize("has_silent_bmc", [False, True])
def test_clones_that_never_stopped_are_told_apart_by_their_joules(ledger, tmp_path, by_host, has_silent_bmc):
    clone = ledger.period(MARCH, {"a": 1}).clone(tmp_path / "clone.db", "clone").period(MARCH + HOUR, {"a": 2})
    for copy in (ledger.period(MARCH + HOUR, {"a": 4}), clone):
        copy.db.execute("DELETE FROM metered WHERE ?", (has_silent_bmc,))
    found = by_host(ledger.path, clone.path)
    assert found["metered_joules"] == 7 and "as clones do" in found["warnings"][0]


@pytest.mark.parametrize("version, table", [(1, "ledger"), (2, "entries")])
def test_copies_that_differ_in_a_label_are_refused_unless_one_is_the_later(ledger, tmp_path, fleet, version, table):
    ledger.period(MARCH, {"a/web": 1})
    first = ledger.path if version == 1 else export(ledger.path, fleet)
    second = shutil.copy(first, tmp_path / "second.db")
    run_sql(second, """UPDATE workloads SET group_values = '{"team":"data"}'""")
    refusals = [run("--by=team", *order) for order in itertools.permutations((first, second))]
    assert refusals[0].returncode == 1 and refusals[0].stderr == refusals[1].stderr
    assert "neither is the later" in refusals[0].stderr

    export(first, fleet)
    result = perfjoule("export", second, fleet)
    assert result.returncode == 1 and "edited" in result.stderr and by_keys(bill("--by=team", fleet)) == {"web": 1}

    run_sql(second, f"UPDATE {table} SET revision = revision + 1")
    for order in itertools.permutations((first, second)):
        assert by_keys(bill("--by=team", *order)) == {"data": 1}
    assert by_keys(bill("--by=team", export(second, fleet))) == {"data": 1}


def test_a_workload_whose_row_version_1_lost_is_unassigned_and_passes_to_nobody(ledger, fleet):
    ledger.period(MARCH, {"kept": 1, "lost": 2}).db.execute("DELETE FROM workloads WHERE workload = 'lost'")
    for path in (ledger.path, export(ledger.path, fleet)):
        found = bill(path)
        assert by_keys(found) == {"kept": 1, "unassigned": 2} and "lost a workload's labels" in found["warnings"][0]


def test_a_job_has_its_id_in_version_1_too(ledger, fleet):
    ledger.period(MARCH, {"job_4713": 2, "job_queue": 1})
    ledger.db.execute("UPDATE workloads SET kind = 'job' WHERE workload = 'job_4713'")
    for path in (ledger.path, export(ledger.path, fleet)):
        assert by_keys(bill("--by=job", path)) == {"4713": 2, "unassigned": 1}


def test_an_export_merges_into_a_copy_of_version_1(ledger, fleet):
    shutil.copy(ledger.period(MARCH, {"a": 1}).path, fleet / "node1-id-node1.db")
    ledger.db.executescript("DELETE FROM usage; DELETE FROM books; DELETE FROM periods; DELETE FROM metered")
    assert total_uj(export(ledger.period(MARCH + 5 * HOUR, {"b": 2}).path, fleet)) == 3 * 10**6
    assert by_keys(bill(fleet)) == {"a": 1, "b": 2}


def test_an_export_is_one_private_file_that_is_synced_with_its_directory(tmp_path, fleet):
    ledger = MadeUp(tmp_path / "ledger.db", "../it's", "7").period(MARCH, {"a": 1})
    (tmp_path / ".sqliterc").write_text(".mode box\n.headers on\n")
    trace = ["strace", "-y", "-o", tmp_path / "trace", "-e", "trace=fsync,/^rename"]
    env = ["env", f"HOME={tmp_path}", "ASAN_OPTIONS=detect_leaks=0"]  # LeakSanitizer cannot work under strace
    result = perfjoule("export", ledger.path, fleet, prefix=[*env, *trace])
    (copy,) = fleet.iterdir()
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert copy.name == "_._it_s-7.db" and copy.stat().st_mode & 0o777 == 0o640
    assert re.search(rf"fsync\(.*\.new>\).*\nrename.*\nfsync\(\d+<{fleet}>\)", (tmp_path / "trace").read_text())


def test_clones_that_export_under_one_name_at_once_lose_nothing_and_a_bill_can_read_meanwhile(ledger, tmp_path, fleet):
    export(ledger.period(MARCH, {"a": 1}).path, fleet)
    clones = [ledger.clone(tmp_path / f"{n}.db", "node1").period(MARCH + (n + 2) * HOUR, {"a": 1}) for n in range(12)]
    with ThreadPoolExecutor(len(clones)) as pool:
        exports = [pool.submit(export, clone.path, fleet) for clone in clones]
        seen = [bill(fleet)["metered_joules"]]
        while not all(job.done() for job in exports):
            seen.append(bill(fleet)["metered_joules"])
    assert {job.result() for job in exports} == set(fleet.iterdir())
    assert seen == sorted(seen) and bill(fleet)["metered_joules"] == 13


def test_an_export_that_fails_leaves_the_directory_as_it_was(ledger, fleet):
    before = export(ledger.period(MARCH, {"a": 1}).path, fleet)
    ledger.period(MARCH + HOUR, {"a": 1})
    script = f"""cd {fleet} && mount -t tmpfs -o size={before.stat().st_size + 8192} none {fleet} && cp * {fleet} &&
        ! {COMMAND} export {ledger.path} {fleet} && diff -r . {fleet}"""
    result = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0 and "full" in result.stderr, result

    before.write_text("the only copy\n" * 100)
    result = perfjoule("export", ledger.path, fleet)
    assert result.returncode == 1 and "Move it away" in result.stderr and list(fleet.iterdir()) == [before]
    assert before.read_text().startswith("the only copy")


@pytest.mark.parametrize("words, status, remedy", [([], 2, "the directory"), (["/no/such"], 1, "Name a directory")])
def test_a_mistake_in_an_export_is_refused_with_its_remedy(ledger, words, status, remedy):
    result = perfjoule("export", ledger.period(MARCH, {"a": 1}).path, *words)
    assert result.returncode == status and remedy in result.stderr
