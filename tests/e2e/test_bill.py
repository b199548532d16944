"""perfjoule bill, on made-up ledgers whose answers are known."""

import csv
import io
import json
import re
import shutil
from decimal import Decimal

import pytest
from harness import SOURCE, month
from harness.command import perfjoule
from harness.ledger import BERLIN, HOUR, KWH, MARCH, MadeUp, at, bill, by_keys, export, query, run, run_sql

FOCUS_MANDATORY = """BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd BillingPeriodStart
    ChargeCategory ChargeClass ChargeDescription ChargePeriodEnd ChargePeriodStart ContractedCost EffectiveCost
    InvoiceIssuerName ListCost PricingQuantity PricingUnit ProviderName PublisherName ServiceCategory ServiceName"""


@pytest.fixture
def ledger(tmp_path):
    return MadeUp(tmp_path / "ledger.db")


def rows_of(result):
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_the_table(ledger):
    usage = {"api/web": (30 * KWH, 7200, 0), "db/web": (10 * KWH, 3600, 0), "cron": (KWH, 360, 0)}
    ledger.period(MARCH, usage, idle=20 * KWH, other=2 * KWH)
    ledger.period(MARCH + 3 * HOUR, {"etl/data": (4 * KWH, 3600, 0)}, domain="estimated", has_floor=False)
    assert run("--by=team", "--price=0.2", "--carbon=400", "--pue=1.5", ledger.path).stdout == TABLE


TABLE = """\
2026-03-01T00:00:00+00:00 to 2026-03-01T04:00:00+00:00: 1 host, metered for 50.00% of it. PUE 1.5
Mean price: 0.2 per kWh.
Mean carbon intensity: 400 g per kWh.

TEAM          CPU HOURS     KWH   COST  CO2 KG
web               3.000   60.00  12.00   24.00
data              1.000    6.00   1.20    2.40 ~ *
unassigned        0.100    1.50   0.30    0.60
(idle)                    30.00   6.00   12.00
(other)                    3.00   0.60    1.20
Total             4.100  100.50  20.10   40.20 ~ *

Idle is what the hosts draw at rest, and other is work outside the workloads.
~ 6 kWh are estimated, not measured.
* In 1 period the idle floor was not known, so it is part of 6 kWh that went to workloads.
node1 was metered for 50.00% of the range. It has a gap from 2026-03-01T01:00:00+00:00 to 2026-03-01T03:00:00+00:00.
"""


def test_pue_multiplies_all_but_joules(ledger):
    ledger.period(MARCH, {"a": 2 * KWH}, idle=KWH, other=KWH / 2)
    found = bill("--price=0,25", "--carbon=400", "--pue=1.5", ledger.path)
    figures = [float(found["rows"][0][key]) for key in ("joules", "kwh", "cost", "co2_kg")]
    assert figures == pytest.approx([2 * KWH, 3, 0.75, 1.2], rel=1e-14)
    assert float(found["unallocated"]["idle_cost"]) == 0.375 and float(found["unallocated"]["other_co2_kg"]) == 0.3
    assert "cost" not in bill(ledger.path)["rows"][0]


@pytest.mark.parametrize(
    "rule, shares, left",
    [("separate", (0, 0, 0), 107), ("usage", (10, 30, 60), 7), ("requests", (70, 20, 10), 7)],
)
def test_idle_is_shared_within_each_period(ledger, rule, shares, left):
    ledger.period(MARCH, {"a": (1, 1, 42), "b": (1, 3, 12), "no_request": (1, 6, 0)}, idle=100)
    ledger.period(MARCH + HOUR, {}, idle=7)
    found = bill(f"--idle={rule}", ledger.path)
    assert by_keys(found, "idle_joules") == dict(zip(("a", "b", "no_request"), shares))
    assert found["unallocated"]["idle_joules"] == left


def test_sums_neither_round_nor_overflow(ledger):
    huge = Decimal("300000000000.000001")
    for hour in range(100):
        ledger.period(MARCH + hour * HOUR, {"a": (huge, 1, 0), "b": (0, 1, 0), "c": (0, 1, 0)}, idle=Decimal("1e-5"))
    found = bill("--idle=usage", ledger.path)
    assert found["metered_joules"] == 100 * (huge + Decimal("1e-5")) > Decimal(2**64) / 10**6
    assert sum(Decimal(row["joules"]) for row in rows_of(run("--csv", ledger.path))) == found["metered_joules"]


def test_months_days_and_hours_are_local_across_daylight_saving(ledger):
    for start in range(at("2026-09-30"), at("2026-11-02"), HOUR):
        ledger.period(start, {"a": 1})
    october = bill("--month=2026-10", "--by=day", ledger.path, zone=BERLIN)
    assert october["metered_joules"] == 31 * 24 + 1 and october["coverage_percent"] == 100 and not october["warnings"]
    assert by_keys(october)["2026-10-25"] == 25 and len(october["rows"]) == 31

    night = bill("--from=2026-10-25 01:00", "--to=2026-10-25T02:00Z", "--by=hour", ledger.path, zone=BERLIN)
    times = ("01:00:00+02:00", "02:00:00+02:00", "02:00:00+01:00")
    assert list(by_keys(night)) == [f"2026-10-25T{time}" for time in times]


def test_a_period_that_a_month_or_a_day_cuts_is_divided_by_time(ledger):
    for start in range(at("2026-02-28"), at("2026-03-02"), HOUR):
        ledger.period(start, {"a": 2}, idle=4)
    february, march = (bill(f"--month=2026-0{n}", ledger.path, zone="Asia/Kolkata") for n in (2, 3))
    assert (february["metered_joules"], march["metered_joules"]) == (18.5 * 6, 29.5 * 6) and not march["warnings"]
    assert by_keys(bill("--by=month", ledger.path, zone="Asia/Kolkata")) == {"2026-02": 37, "2026-03": 59}
    assert list(by_keys(bill("--by=day", ledger.path, zone="Asia/Kolkata")).values()) == [37, 48, 11]


def test_a_cut_period_with_a_gap_inside_is_divided_by_its_metered_time(ledger):
    ledger.period(MARCH, {"a": 10}, part=(0, 600)).period(MARCH, {"a": 20}, part=(2400, 3600))
    sides = [bill(f"--{side}=2026-03-01T00:30", ledger.path)["metered_joules"] for side in ("to", "from")]
    assert sides == [10, 20]


def test_idle_and_other_are_split_by_host_and_by_time(ledger, tmp_path):
    ledger.period(MARCH, {"a/web": 1}, idle=2, other=3).period(MARCH + 24 * HOUR, {"a/web": 4}, idle=5, other=6)
    MadeUp(tmp_path / "second.db", "node2").period(MARCH, {"a/web": 7}, idle=8, other=9)

    def split(by):
        rows = bill(f"--by={by}", tmp_path)["unallocated_rows"]
        return {" ".join([row["line"], *row["keys"].values()]): row["joules"] for row in rows}

    assert split("team") == {"idle": 15, "other": 18}
    assert split("team,host") == {"idle node1": 7, "other node1": 9, "idle node2": 8, "other node2": 9}
    assert split("day") == {"idle 2026-03-01": 10, "other 2026-03-01": 12, "idle 2026-03-02": 5, "other 2026-03-02": 6}
    assert sum(Decimal(r["joules"]) for r in rows_of(run("--by=host", "--csv", tmp_path)) if r["host"] == "node2") == 24
    assert re.search(r"^node2 \(idle\) .*\n", run("--by=host", tmp_path).stdout, re.M)


def test_a_host_counts_unless_it_was_installed_after_the_range(ledger, tmp_path):
    for hour in range(24):
        ledger.period(MARCH + hour * HOUR, {"a": 1})
    MadeUp(tmp_path / "new.db", "new").period(MARCH + 48 * HOUR, {"a": 1})
    day = ["--from=2026-03-01", "--to=2026-03-02", tmp_path]
    assert bill(*day)["coverage_percent"] == 100 and "new is not counted" in run(*day).stdout

    MadeUp(tmp_path / "lost.db", "lost").period(MARCH - 48 * HOUR, {"a": 1})
    assert bill(*day)["coverage_percent"] == 50 and "its ledger ends at 2026-02-27T01:00" in run(*day).stdout


def test_a_virtual_machine_is_left_out_only_where_its_host_has_data(ledger, tmp_path):
    guest = MadeUp(tmp_path / "vm.db", "vm", inside="node1")
    for hour in range(744):
        guest.period(MARCH + hour * HOUR, {"a": KWH})
        if hour <= 240:
            ledger.period(MARCH + hour * HOUR, {"vm": KWH / 4 if hour == 240 else KWH}, part=(0, 900) * (hour == 240))
    assert by_keys(bill("--by=host", tmp_path), "kwh") == {"node1": 240.25, "vm": 503.75}


def test_no_warning_hides_another_and_every_damaged_file_is_named(ledger, tmp_path):
    for n in range(110):
        MadeUp(tmp_path / f"a{n}.db", f"a{n}", inside=f"metal{n}").period(MARCH, {"a": 1})
    ledger.period(MARCH, {"a": 1})
    MadeUp(tmp_path / "second.db", id="another").period(MARCH, {"a": 1})
    warnings = bill(tmp_path)["warnings"]
    assert len(warnings) == 111 and "billed twice" in warnings[-1]

    (tmp_path / "a3.db").write_text("no ledger\n" * 100)
    run_sql(tmp_path / "a40.db", "UPDATE usage SET package_uj = 7")
    run_sql(tmp_path / "a77.db", "DROP TABLE books")
    result = run(tmp_path)
    assert result.returncode == 1 and not result.stdout
    assert sorted(re.findall(r"cannot bill .*/(\w+)\.db", result.stderr)) == ["a3", "a40", "a77"]


@pytest.mark.parametrize("version, table", [(1, "periods"), (1, "usage"), (2, "entries"), (2, "metered")])
def test_a_view_that_never_ends_is_refused(ledger, tmp_path, version, table):
    path = ledger.period(MARCH, {"a": 1}).path
    path = path if version == 1 else export(path, tmp_path / "fleet")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT real.* FROM n, real"
    run_sql(path, f"ALTER TABLE {table} RENAME TO real; CREATE VIEW {table} AS {endless}")
    assert "a view where a ledger has a table" in run(path).stderr


def test_no_label_can_pose_as_one_of_the_tables_own_rows(ledger):
    names = ["Total", "(idle)", "total ", "web  1.00", "T\u043etal", "web"]
    ledger.period(MARCH, {f"w{n}/{name}": KWH for n, name in enumerate(names)}, idle=KWH)
    lines = run("--by=team", ledger.path).stdout.split("\n\n")[1].splitlines()[1:]
    assert sorted(line.split()[0] for line in lines if line[0] != '"') == ["(idle)", "(other)", "Total", "web"]


@pytest.mark.parametrize("zone, status", [("Europe/Berln", 2), ("Berlin", 2), (":UTC", 0), ("", 0), ("<+03>-3", 0)])
def test_a_time_zone_that_does_not_exist_is_refused(ledger, zone, status):
    result = run(ledger.period(MARCH, {"a": 1}).path, zone=zone)
    assert result.returncode == status and ("no time zone" in result.stderr) == bool(status)


def test_ledgers_are_billed_from_a_read_only_directory_and_it_stays_as_it_is(ledger, unprivileged, sysfs):
    """One is of version 1, one of version 2, and one is a copy of a crashed daemon's file with its log."""
    (fleet := sysfs.root / "fleet").mkdir()
    shutil.copy(ledger.period(MARCH, {"a": 1}).path, fleet)
    export(ledger.period(MARCH + HOUR, {"a": 2}).path, fleet).chmod(0o644)
    ledger.db.execute("PRAGMA journal_mode = WAL")
    ledger.period(MARCH + 2 * HOUR, {"a": 4})
    for suffix in ("", "-wal"):
        shutil.copy(f"{ledger.path}{suffix}", fleet / f"crashed.db{suffix}")
    shutil.copy(ledger.path, fleet / "without its log?.db")

    before = {file.name: file.read_bytes() for file in fleet.iterdir()}
    assert json.loads(perfjoule("bill", "--json", fleet, **unprivileged).stdout)["metered_joules"] == 7
    assert bill(fleet)["metered_joules"] == 7 and {file.name: file.read_bytes() for file in fleet.iterdir()} == before


def test_names_stay_text_in_every_format(ledger):
    names = ["=1+1", " @SUM(A1)", "-2", 'a,"b"', "x;=cmd", "\x1b[2J\n\x9bü", "\u202ebew", "'); DROP TABLE usage; --"]
    ledger.period(MARCH, {f"w{n}/{name}": n + 1 for n, name in enumerate(names)})
    assert list(by_keys(bill("--by=team", ledger.path))) == names[::-1]

    for flags in ([], ["--csv"], ["--focus", "--price=1"]):
        text = run("--by=team", *flags, ledger.path).stdout
        assert not {"\x1b", "\x9b", "\u202e"} & set(text) and "DROP" in text
        for delimiter in ",;" if flags else "":
            cells = [cell.strip(' "') for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
            assert not [cell for cell in cells if cell[:1] in ("=", "+", "-", "@")]
    assert rows_of(run("--by=team", "--csv", ledger.path))[4]["team"] == 'a,"b"'
    focus = rows_of(run("--by=team", "--focus", "--price=1", ledger.path))
    assert [json.loads(row["Tags"])["team"] for row in focus[:-2]] == names[::-1]


def test_focus_has_every_mandatory_column_and_adds_up(ledger):
    ledger.period(at("2026-03-29", BERLIN), {"a/web": 2 * KWH}, idle=KWH)
    flags = ["--focus", "--price=0.5", "--currency=eur", "--by=team,day", "--month=2026-03"]
    rows = rows_of(run(*flags, ledger.path, zone=BERLIN))
    mandatory = FOCUS_MANDATORY.split()
    assert len(mandatory) == 21 and all(row[name] for row in rows for name in mandatory if name != "ChargeClass")
    others = "ChargeFrequency ServiceSubcategory InvoiceId ResourceId ResourceName ResourceType Tags".split()
    assert {name for name in rows[0] if not name.startswith(("x_", "Consumed"))} == {*mandatory, *others}
    times = [rows[0][f"{kind}Period{end}"] for kind in ("Billing", "Charge") for end in ("Start", "End")]
    assert times == ["2026-02-28T23:00:00Z", "2026-03-31T22:00:00Z", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"]
    assert sum(float(row["BilledCost"]) for row in rows) == 1.5 and rows[0]["BillingCurrency"] == "EUR"


def test_focus_has_nulls_for_what_is_unassigned_and_a_prefix_on_our_own_tags(ledger):
    ledger.period(MARCH, {"a/web": 2 * KWH, "b": KWH})
    result = run("--focus", "--price=1", "--by=team,host,namespace", ledger.path)
    web, nobodys, idle, _ = rows_of(result)
    assert "unassigned" not in result.stdout and json.loads(web["Tags"]) == {"team": "web", "perfjoule/host": "node1"}
    assert [row["ResourceId"] for row in (web, nobodys, idle)] == ["web/node1/", "/node1/", ""]
    assert (web["ResourceName"], web["ResourceType"]) == ("team web, host node1", "team/host/namespace")


def test_focus_names_the_issuer_and_says_when_it_has_no_currency(ledger):
    ledger.period(at("2026-03-02"), {"a": KWH})
    bare = run("--focus", "--price=1", ledger.path)
    named = run("--focus", "--price=1", "--currency=EUR", "--issuer=Platform, Inc.", ledger.path)

    for result, issuer, currency in ((bare, "perfjoule", "XXX"), (named, "Platform, Inc.", "EUR")):
        row = rows_of(result)[0]
        assert row["InvoiceIssuerName"] == row["ProviderName"] == row["PublisherName"] == issuer
        assert row["BillingCurrency"] == currency
    assert "Give --currency" in bare.stderr and "--currency" not in named.stderr


@pytest.mark.parametrize(
    "words, status, remedy",
    [
        (["--by=taem"], 2, "job, team"),
        (["--month=March"], 2, "2026-03"),
        (["--month=2026-03", "--to=2026-04-01"], 2, "not both"),
        (["--from=2026-03-02", "--to=2026-03-01"], 2, "after --from"),
        (["--from=2026-02-30"], 2, "2026-03-01"),
        (["--idle=share"], 2, "separate, usage or requests"),
        (["--pue=0.5"], 2, "from 1"),
        (["--focus"], 2, "--price"),
        (["--csv", "--json"], 2, "only one"),
        (["--price=1", "--price-zone=Berlin"], 2, "Europe/Berlin"),
        (["--price=0.2.5"], 1, "not a number"),
        (["--price=1,234"], 1, "thousands"),
        (["/no/such.db"], 1, "No such file"),
        (["/usr/bin"], 1, "has no ledger in it"),
        (["--price=.3", "--price=.08"], 2, 'twice, as ".3" and ".08"'),
        (["--pue=1.2", "--pue=1.6"], 2, "give it once"),
        (["--carbon=1", "--carbon=2"], 2, "give it once"),
        (["--month=2026-03", "--month=2026-04"], 2, "give it once"),
        (["--currency=abc"], 2, "ISO 4217"),
        (["--issuer="], 2, "who bills"),
        (["--issuer= "], 2, "who bills"),
        (["--price=1", "--price-unit=Wh"], 2, "kWh, MWh, or c/kWh"),
        (["--carbon=1", "--carbon-unit=kWh"], 2, "g/kWh"),
        (["--price=1", "--price-step=7"], 2, "divide a day"),
        (["--price=1", "--price-where=DK2"], 2, "COLUMN=VALUE"),
        (["--price=1", "--price-ends", "--no-price-ends"], 2, "only one"),
        (["--price=1", "--carbon-unit=g/kWh"], 2, "needs --carbon"),
        (["--month=2025-01"], 1, "They reach from 2026-03-01T00:00:00+00:00 to 2026-03-01T01:00:00+00:00"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(ledger, words, status, remedy):
    result = run(*words, ledger.period(MARCH, {"a": 1}).path)
    assert result.returncode == status and remedy in result.stderr and not result.stdout


def test_books_that_were_tampered_with_are_refused(ledger):
    ledger.period(MARCH, {"a": 1}).db.execute("UPDATE usage SET package_uj = package_uj - 1")
    assert "do not balance in the period from 2026-03-01T00:00" in run(ledger.path).stderr


def test_the_month_in_the_manual(tmp_path):
    month.prepare(tmp_path)
    printed, shown = month.follow_manual(tmp_path)
    assert printed == shown and "web" in (tmp_path / "web.html").read_text()

    (fleet_query,) = re.findall(r"```sql\n([^`]*)", (SOURCE / "docs/reference/bill.md").read_text())
    host = tmp_path / "ledgers/osl-1.db"
    research_kwh = float(by_keys(bill("--by=team", host), "kwh")["research"])
    assert ("workload", "research", pytest.approx(research_kwh)) in query(host, fleet_query)
