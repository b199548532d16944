"""perfjoule bill at month end: maps, hosts, shares, one tenant's rows, and closing the month."""

import csv
import hashlib
import io
import json
import re
import shutil
from decimal import Decimal

import pytest
from harness import SOURCE
from harness.ledger import BERLIN, HOUR, KWH, MARCH, MadeUp, at, bill, by_keys, export, run

DAY = 24 * HOUR
API, ETL, DNS = "k8s_shop_api_app/web", "k8s_lake_etl_app/data", "k8s_system_dns_app/platform"


@pytest.fixture
def fleet(tmp_path):
    """Two hosts, for the first hour of 1 and 2 March. The teams have 8, 24 and 4 kWh, idle 16 and other 4."""
    (directory := tmp_path / "fleet").mkdir()
    for host, own in (("fra-1", {API: (4 * KWH, 3600, 7200)}), ("osl-1", {ETL: (12 * KWH, 3600, 0)})):
        ledger = MadeUp(directory / f"{host}.db", host)
        for day in range(2):
            ledger.period(MARCH + day * DAY, {**own, DNS: (KWH, 1200, 0)}, idle=4 * KWH, other=KWH)
    return directory


@pytest.fixture
def file(tmp_path):
    def write(text, name="file.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding, newline="")
        return tmp_path / name

    return write


def figures(found, name="cost"):
    return pytest.approx({keys: float(figure) for keys, figure in by_keys(found, name).items()}, rel=1e-13)


def assert_refused(result, remedy, status=1):
    assert (result.returncode, result.stdout) == (status, "") and remedy in result.stderr, result.stderr


def test_a_map_corrects_by_date_and_each_file_sees_the_last(fleet, file):
    teams = file("namespace,team,from,to,set:team\nshop,web,2026-03-01 00:15,2026-03-02,data\n", "teams.csv")
    centres = file("team,set:cost_centre\ndata,4711\n,4700\n", "centres.csv")
    found = bill("--by=team,cost-centre", "--map", teams, "--map", centres, fleet)
    assert by_keys(found, "kwh") == {"data 4711": 27, "web 4700": 5, "platform 4700": 4} and not found["warnings"]
    assert "web 4711" not in by_keys(found) and "data 4700" in by_keys(
        bill("--by=team,cost_centre", "--map", centres, "--map", teams, fleet)
    )


def test_for_each_key_the_first_row_with_a_value_wins(fleet, file):
    path = file("workload,set:a,set:b\n*api*,1,\nk8s_[s]hop*,2,3\n,4,5\n")
    assert by_keys(bill("--by=a,b", "--map", path, fleet), "kwh") == {"1 3": 8, "4 5": 28}


def test_a_maps_dates_are_local_and_its_part_has_its_own_price(fleet, file):
    prices = file("time,EUR/kWh\n2026-03-01T00:00Z,0.1\n2026-03-01T00:30Z,0.3\n2026-03-01T01:00Z,0\n", "prices.csv")
    path = file("team,to,set:team\nweb,2026-03-01 01:30,early\n")
    found = bill("--by=team", "--map", path, "--price", prices, "--to=2026-03-02", fleet, zone=BERLIN)
    assert [float(by_keys(found, "cost")[team]) for team in ("early", "web")] == [0.2, 0.6]


def test_every_row_that_does_nothing_is_named(fleet, file):
    rows = ["wbe,,,x", "web,2025-03-01,2025-04-01,x", "web,2026-03-05,,x", "data,,,y", "dat?,,,z", "platform,,,"]
    found = bill("--by=team", "--month=2026-03", "--map", file("\n".join(["team,from,to,set:team", *rows])), fleet)
    assert [re.sub(r"--map file.csv: | \(.*\)", "", warning) for warning in found["warnings"]] == [
        "line 2 matches nothing",
        "line 3 matches nothing, since its dates are outside the range",
        "line 4 matches nothing between its dates",
        "line 6 has no effect, since earlier rows come first. Move it up",
        "line 7 sets nothing",
    ]
    assert "only its headings" in bill("--map", file("job,set:user\n"), fleet)["warnings"][0]
    many = bill("--map", file("job,set:user\n" + "".join(f"{n},u\n" for n in range(5000))), fleet)["warnings"]
    assert len(many) == 21 and "5000 in all" in many[-1]


MAP = "team,from,set:team,set:cost_centre\nweb,2026-03-02,data,4711\nplatform,,,Küche\n"
HOSTS = "host,set:site,price,pue,cost-per-hour,embodied-kg\nfra-*,frankfurt,0.25,1.6,0.42,1300\nosl-*,oslo,0.08,1.1,,\n"
SAVED_AS = {
    "German": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")).replace("1300", "1.300"),
    "German dates": lambda text: text.replace(",", ";").replace("2026-03-02", "02.03.2026"),
    "tabs and CRLF": lambda text: text.replace(",", "\t").replace("\n", "\r\n"),
    "a title and empty rows": lambda text: "\ufeffCosts, March\n,,,\n" + text.replace("\n", "\n,,,\n\n"),
    "quotes and spaces": lambda text: re.sub(r"([^,\n]+)", r' "\1" ', text),
    "capitals": lambda text: re.sub(r"(?m)^[^,]*|set:\w+|from|pue|,data", lambda word: word[0].upper(), text),
    "a column of notes": lambda text: text.replace("\n", ',"a,\nb"\n').replace('"a,\nb"', "Note", 1),
    "two files joined": lambda text: text.replace("\n", "\n" + text.partition("\n")[0] + "\n", 1),
    "accounting format": lambda text: text.replace("0.42", "€ 0.42").replace("1300", '"1,300"'),
}


@pytest.mark.parametrize("how", [*SAVED_AS, "UTF-16"])
def test_how_a_spreadsheet_saved_the_files_changes_nothing(fleet, file, how):
    def statement(change, encoding):
        files = ["--map", file(change(MAP), "map.csv", encoding), "--hosts", file(change(HOSTS), "hosts.csv", encoding)]
        result = run("--by=team,cost_centre,site", "--csv", "--date-order=dmy", *files, fleet)
        assert result.returncode == 0 and "line" not in result.stderr, result.stderr
        return result.stdout.replace("DATA", "data")

    assert statement(SAVED_AS.get(how, str), "utf-16" if how == "UTF-16" else "utf-8") == statement(str, "utf-8")


@pytest.mark.parametrize(
    "flag, text, remedy",
    [
        ("map", "taem,set:x\nweb,1", "The keys are host, workload, kind, namespace, pod"),
        ("map", "team,form,set:x\nweb,2026-03-01,1", "is not from, to, note"),
        ("map", "namespace,set:taem\nshop,data", "Did you mean set:team?"),
        ("map", "team,cost_centre\nweb,1", 'no column such as "set:team"'),
        ("map", 'team,"set:x\nweb,1', "a quote in line 1 is never closed"),
        ("map", "", 'no column such as "set:team"'),
        ("map", "team,set:x,set:X\nweb,1,2", "twice"),
        ("map", "day,set:x\n2026-03-01,1", "columns from and to"),
        ("map", "team,set:host\nweb,a", "cannot be renamed"),
        ("map", "team,set:x\nweb,Sales, North", "put quotes around"),
        ("map", "from,to,set:x\n2026-03-01,2026-03-01,1", "`to` is not included"),
        ("map", "from,set:x\n03/04/2026,1", "--date-order dmy"),
        ("map", "from,set:x\nMonday,1", "is not a date"),
        ("map", 'team,set:x,note\nweb,1,"see mail\ndata,2,', "a quote in line 2 is never closed"),
        ("map", 'team,set:x,note\nweb,1,"see mail\ndata,2,"ok"\n', "a quote in line 2 is closed only"),
        ("map", "team,set:x\nweb,#N/A", "a formula's error"),
        ("hosts", "host,price\nfra-1,0.25\nams-1,0.08\n,0.33", "a row of totals"),
        ("hosts", "host,from,price\n*,2026-03-01,1", "cannot have dates"),
        ("hosts", "host,price,currency\nfra-1,1,\nosl-1,1,NOK", "has no currency"),
        ("hosts", "hots,price\n*,1", 'no column "host"'),
        ("hosts", "host,prize\n*,1", "Did you mean price? It can be host, set:KEY, note, price, price-unit"),
        ("hosts", "host,price\nfra-*,1", "the host osl-1 has no price"),
        ("hosts", "host,price\nfra-*,1\nosl-*,", "the host osl-1 has no price"),
        ("hosts", "host,cost-per-hour\n*,1", "has no price"),
        ("hosts", "host,price,carbon\n*,1,\nfra-1,,300", "the host osl-1 has no carbon"),
        ("hosts", "host,price\n*,gone.csv", "gone.csv: it is not a number, and cannot be read"),
        ("hosts", "host,pue\nunused,0.5", 'pue "0.5" in line 2 is not allowed: it takes a number from 1'),
        ("hosts", "host;price;embodied-kg\n*;1;1.300", "--decimal"),
        ("hosts", "host,price,currency\nfra-1,1,EUR\nosl-1,1,NOK", "Nothing is converted"),
        ("hosts", "host,price\nfra-1,€1\nosl-1,$1", "Nothing is converted"),
        ("hosts", "host,price,currency\n*,$1,EUR", "Nothing is converted"),
        ("hosts", "host,price,price-unit\nosl-1,0.08,\n*,250,MWh", 'in a column "price-unit"'),
    ],
)
def test_a_mistake_in_a_file_is_refused_with_its_remedy(fleet, file, flag, text, remedy):
    assert_refused(run("--by=team", f"--{flag}", file(text), fleet), remedy)


def test_a_name_in_an_unknown_code_page_is_not_guessed(fleet, file):
    assert_refused(run("--map", file(MAP, encoding="cp1252"), fleet), "CSV UTF-8")


def test_each_host_has_its_own_terms_and_the_flags_are_the_default(fleet, file):
    file("time,EUR/MWh\n2026-03-01T00:00Z,100\n2026-03-02T00:00Z,300\n", "prices.csv")
    hosts = file("host,set:site,price,pue,market-carbon,embodied-kg,life-years\nfra-*,fra,prices.csv,2,50,8766,\n"
                 "osl-*,oslo,,,,8766,1\n")
    found = bill("--by=site", "--hosts", hosts, "--price=0.5", "--carbon=100", "--market-carbon=0", fleet)
    assert by_keys(found, "kwh") == {"fra": 20, "oslo": 26} and figures(found) == {"fra": 4, "oslo": 13}
    assert figures(found, "co2_kg") == {"fra": 2, "oslo": 2.6} and by_keys(found, "market_co2_kg")["fra"] == 1
    idle = {row["keys"]["site"]: row["embodied_co2_kg"] for row in found["unallocated_rows"] if row["line"] == "idle"}
    assert idle == {"fra": 0.5, "oslo": 2} and found["currency"] == "EUR"


@pytest.mark.parametrize("rule, web, idle", [("separate", 0, 14), ("usage", 10.5, 0), ("requests", 12, 0)])
def test_a_machines_own_cost_is_for_metered_time_and_goes_as_the_floor_does(fleet, file, rule, web, idle):
    hosts = file("host,price,cost-per-hour\nfra-1,0,7\nosl-1,0,\n")
    found = bill("--by=team", f"--idle={rule}", "--month=2026-03", "--hosts", hosts, fleet)
    assert by_keys(found, "host_cost")["web"] == by_keys(found, "cost")["web"] == web
    assert (found["unallocated"]["idle_cost"], found["metered_cost"]) == (idle, 14)


def test_a_host_in_the_file_with_no_ledger_is_named(fleet, file):
    (warning,) = bill("--hosts", file("host,price\nams-1,1\n*,1\n"), fleet)["warnings"]
    assert '(host "ams-1") matches no host' in warning


def test_a_share_moves_cost_and_carbon_and_leaves_joules(fleet):
    found = bill("--by=team", "--price=1", "--carbon=1000", "--share=team=platform", "--share=other", fleet)
    assert by_keys(found, "kwh") == by_keys(found, "energy_cost") == {"data": 24, "web": 8, "platform": 4}
    assert by_keys(found, "cost") == by_keys(found, "co2_kg") == {"data": 30, "web": 10, "platform": 0}
    assert by_keys(found, "shared_cost") == {"data": 6, "web": 2, "platform": -4}
    assert [row["cost"] for row in found["unallocated_rows"]] == [16, 0] and found["metered_cost"] == 56


def test_a_share_goes_by_cost_or_else_by_joules(fleet, file):
    hosts = file("host,price\nfra-1,3\nosl-1,1\n")
    by_cost = bill("--by=namespace", "--hosts", hosts, "--share=team=platform", fleet)
    assert by_keys(by_cost, "shared_cost") == {"shop": 4, "lake": 4, "system": -8}
    by_joules = bill("--by=team", "--carbon=900", "--share=other", fleet)
    assert figures(by_joules, "co2_kg") == {"data": 24, "web": 8, "platform": 4}

    file("host,price\nfra-1,3.01\nosl-1,-1\n")
    cancelling = bill("--by=team", "--hosts", hosts, "--share=team=platform", fleet)
    assert "goes by their joules" in cancelling["warnings"][0]
    assert figures(cancelling, "shared_cost") == {"web": 1.005, "data": 3.015, "platform": -4.02}


def test_a_share_stays_within_its_day(fleet):
    MadeUp(fleet / "late.db", "late").period(MARCH + 2 * DAY, {DNS: KWH})
    flags = ["--price=1", "--share=team=platform", fleet]
    assert_refused(run("--by=team,day", *flags), "in the rows from 2026-03-03")
    assert by_keys(bill("--by=team,day", "--to=2026-03-03", *flags), "cost")["web 2026-03-02"] == 4.5


@pytest.mark.parametrize(
    "words, status, remedy",
    [
        (["--share=team=platfrom"], 1, "matches no row"),
        (["--share=kind=container"], 1, "no row can take it"),
        (["--share=idle"], 2, "--idle usage"),
        (["--share=platform"], 2, "KEY=VALUE"),
        (["--share=taem=platform"], 2, "job, team"),
        (["--only=team=wbe"], 1, "matches no row"),
        (["--only=taem=web"], 2, "job, team"),
        (["--only=day=2026-03-01"], 2, "--from and --to"),
        (["--min-coverage=101"], 2, "up to 100"),
        (["--min-coverage=0.99"], 2, "such as 99.5"),
        (["--against=/no/such.json"], 1, "No such file"),
        ([f"--against={SOURCE}/README.md"], 1, "bill --json"),
        (["--html", "--csv"], 2, "only one"),
        (["--carbon=0.4", "--carbon-unit=kg/kWh", "--market-carbon=0.1"], 1, "--market-carbon-unit"),
        (["--wait=1"], 1, "has not been metered up to"),
    ],
)
def test_a_mistake_in_a_flag_is_refused_with_its_remedy(fleet, words, status, remedy):
    assert_refused(run("--price=1", *words, fleet), remedy, status)


def test_sharing_with_nothing_to_share_is_refused(fleet):
    assert_refused(run("--by=team", "--share=team=platform", fleet), "Add --price", 1)


def test_only_has_the_figures_of_the_whole_statement(fleet):
    flags = ["--by=team,day", "--price=0.337", "--idle=usage", "--share=team=platform", fleet]
    whole, own = bill(*flags), bill("--only=team=web", *flags)
    assert own["rows"] == [row for row in whole["rows"] if row["keys"]["team"] == "web"] and not own["unallocated_rows"]
    assert own["rounded_cost"] == sum(row["rounded_cost"] for row in own["rows"])
    either = ["--only=team=web", "--only=team=data"]
    assert by_keys(bill("--by=team", *either, "--only=host=OSL-1", fleet)).keys() == {"data"}


@pytest.mark.parametrize("form", [[], ["--json"], ["--csv"], ["--focus"], ["--html"]])
def test_only_names_no_other_tenant(fleet, file, form):
    MadeUp(fleet / "secret-vm.db", "secret-vm", inside="fra-1").period(MARCH, {"secret/secret": KWH})
    MadeUp(fleet / "secret-1.db", "secret-1").period(MARCH, {"k8s_secret_a_b/secret": KWH}, has_floor=False)
    (fleet / "secret.db.gz").touch()
    file("time,price\n2026-03-01T00:00Z,1\n2026-03-02T00:00Z,1\n", "secret-prices.csv")
    flags = ["--by=team", "--share=team=platform", "--map", file("team,set:x\nsecret-gone,1\n", "secret.csv")]
    flags += ["--hosts", file("host,price\nsecret-gone,1\n*,secret-prices.csv\n", "secret-hosts.csv"), fleet]
    earlier = file(run("--json", *flags).stdout, "earlier.json")
    (fleet / "osl-1.db").unlink()

    against = [] if form == ["--focus"] else ["--against", earlier]
    result = run("--only=team=web", *form, *against, *flags)
    said = (result.stdout + result.stderr).replace("data-heading", "")
    assert result.returncode == 0 and "web" in said and "more warnings" in said
    assert not re.findall("secret|platform|data|lake|osl-1", said)


def test_the_same_facts_and_terms_give_the_same_bytes(tmp_path, file):
    """The second fleet has other names, another order, version 2, and stale copies."""
    (first := tmp_path / "first").mkdir()
    for n in range(5):
        ledger = MadeUp(first / f"{n}.db", f"host{n}")
        for hour in range(30):
            usage = {f"w{(i + hour) % 7}/t{i % 3}": (KWH / (3 + i + n), 1 + i % 2, 0) for i in range(7)}
            ledger.period(MARCH + hour * HOUR, usage, idle=KWH / 7, other=1 / 3)
            if hour == 9:
                shutil.copy(ledger.path, tmp_path / f"stale{n}")
        export(ledger.path, tmp_path / "second").rename(tmp_path / f"second/{9 - n}.db")
    terms = ["--by=team,day", "--idle=usage", "--price=0.317", "--carbon=123.4", "--map", file("team,set:x\nt9,1")]
    shares = ["--share=other", "--share=team=t1"]

    for form in ([], ["--json"], ["--csv"], ["--html"]):
        once = run(*form, *terms, *shares, first)
        again = run(*shares[::-1], *terms, *form, *tmp_path.glob("stale*"), tmp_path / "second")
        assert once.returncode == 0 and once.stdout == again.stdout


def test_the_json_says_what_it_was_made_from(fleet, file):
    path = file(MAP)
    inputs = bill("--by=team", "--price=0.25", "--pue=1.2", "--map", path, "--share=other", fleet)["inputs"]
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert inputs["files"] == [{"flag": "map", "name": path.name, "sha256": digest}]
    terms = {"by": ["team"], "idle": "separate", "share": ["other"], "only": [], "price": "0.25", "pue": "1.2"}
    assert inputs["terms"] == terms and inputs["version"] and str(fleet) not in json.dumps(inputs)
    assert inputs["hosts"] == bill("--idle=usage", "--by=day", fleet)["inputs"]["hosts"] and len(inputs["hosts"]) == 2


def test_against_last_month(fleet, file):
    MadeUp(fleet / "old.db", "old").period(at("2026-02-10"), {API: 5 * KWH, "x/gone": 2 * KWH}, idle=KWH)
    flags = ["--by=team,month", "--price=1", fleet]
    february = file(run("--json", "--month=2026-02", *flags).stdout, "february.json")
    found = bill("--month=2026-03", "--against", february, *flags)
    rows = {row["keys"]["team"]: (row["cost"], row["previous"] and row["previous"]["cost"]) for row in found["rows"]}
    assert rows == {"web": (8, 5), "gone": (0, 2), "data": (24, None), "platform": (4, None)}
    assert found["previous"]["metered_cost"] == 8
    assert ["old is missing" in change for change in found["previous"]["changes"]] == [True]

    table = run("--month=2026-03", "--against", february, *flags).stdout
    assert re.search(r"^Total .* 8\.00 +\+48\.00$", table, re.M) and re.search(r"^gone .* 2\.00 +-2\.00$", table, re.M)
    assert bill("--month=2026-03", "--against", february, "--only=team=web", *flags)["previous"]["metered_cost"] == 5


def test_against_an_invoice_says_what_has_changed_since(fleet, file):
    flags = ["--by=team,day", "--month=2026-03", "--map", file(MAP), fleet]
    invoice = file(run("--json", "--price=1", *flags).stdout, "invoice.json")
    same = bill("--against", invoice, "--price=1", *flags)
    assert not same["warnings"] and all(row["previous"]["cost"] == row["cost"] for row in same["rows"])

    (fleet / "osl-1.db").unlink()
    MadeUp(fleet / "late.db", "fra-1", id="late").period(MARCH + 5 * DAY, {API: KWH})
    MadeUp(fleet / "new.db", "ams-1").period(MARCH, {API: KWH})
    file(MAP.replace("4711", "4712"))
    found = bill("--against", invoice, "--price=2", *flags)
    assert found["warnings"][-5:] == found["previous"]["changes"] == [
        "--map file.csv is new, or has changed since the earlier statement",
        "--price was 1 in the earlier statement, and is now 2",
        "the host ams-1 is new since the earlier statement",
        "the host osl-1 is missing: the earlier statement has it, and this one has nothing from it",
        "the ledger of fra-1 has changed for this range since the earlier statement",
    ]
    assert by_keys(found, "previous")["data 2026-03-01"]["cost"] == 12 and by_keys(found)["data 2026-03-01"] == 0


@pytest.mark.parametrize(
    "before, now, remedy",
    [
        (["--by=team"], ["--by=host"], "--by team"),
        (["--by=team,day"], ["--by=team"], "--by team,day"),
        (["--currency=USD"], ["--currency=EUR"], "Nothing is converted"),
        (["--only=team=web"], ["--only=team=data"], "another --only"),
        (["--only=team=web"], [], "another --only"),
        ([], ["--only=team=web"], "do not have the key of --only"),
    ],
)
def test_statements_that_cannot_be_compared_are_refused(fleet, file, before, now, remedy):
    earlier = file(run("--json", "--price=1", *before, fleet).stdout)
    assert_refused(run("--price=1", "--against", earlier, *now, fleet), remedy)


def test_against_a_statement_of_the_last_release():
    """That release wrote it from the sample ledger, with --by=team --price=1000 in UTC."""
    data = SOURCE / "tests/data"
    found = bill("--by=team", "--price=1000", "--against", data / "statement-v1.json", data / "ledger-v1.db")
    for row in found["rows"] + found["unallocated_rows"]:
        assert row["previous"]["joules"] == row["joules"]
    assert float(found["previous"]["metered_cost"]) == pytest.approx(float(found["metered_cost"]))


@pytest.mark.parametrize("before", [[], ["--only=team=web"]])
def test_a_tenant_is_told_that_the_shares_have_changed(fleet, file, before):
    flags = ["--by=team", "--price=1", fleet]
    invoice = file(run("--json", "--share=team=platform", *before, *flags).stdout)
    flags += ["--only=team=web", "--against", invoice]
    assert not bill("--share=team=platform", *flags)["previous"]["changes"]
    assert "--share has changed since the earlier statement" in bill("--share=team=data", *flags)["warnings"]


def test_hosts_that_swap_their_files_of_rates_are_noticed(fleet, file):
    cheap, dear = (f"time,price\n2026-03-01T00:00Z,{price}\n2026-03-02T00:00Z,{price}\n" for price in (0.1, 0.2))
    flags = ["--hosts", file("host,price\nfra-1,a.csv\nosl-1,b.csv\n"), fleet]
    file(cheap, "a.csv"), file(dear, "b.csv")
    invoice = file(run("--json", *flags).stdout, "invoice.json")
    file(dear, "a.csv"), file(cheap, "b.csv")
    assert ["other files of rates" in text for text in bill("--against", invoice, *flags)["warnings"]] == [True, True]


def test_a_row_that_has_gone_is_shown_once(fleet, file):
    MadeUp(fleet / "old.db", "fra-1", id="old").period(MARCH - DAY, {"x/gone": KWH})
    statement = []
    for day in ("02-28", "03-01", "03-02"):
        text = run("--json", "--by=team", f"--from=2026-{day}", f"--to=2026-{day}T01:00", *statement, fleet).stdout
        assert ("gone" in text) == (day != "03-02")
        statement = ["--against", file(text)]


def test_two_spellings_that_a_map_joins_are_named(fleet, file):
    MadeUp(fleet / "more.db", "more").period(MARCH, {"x/Web": KWH})
    assert by_keys(bill("--by=team", fleet), "kwh")["web"] == 8
    found = bill("--by=team", "--map", file("team,set:team\ndata,DATA\n"), fleet)
    assert by_keys(found, "kwh")["web"] == 9 and 'team "web" in more than one letter case' in found["warnings"][0]


def test_a_sites_statement_counts_its_host_that_was_not_metered(fleet, file):
    MadeUp(fleet / "fra-2.db", "fra-2").period(MARCH - DAY, {API: KWH})
    flags = ["--hosts", file("host,set:site\nfra-*,fra\n"), "--from=2026-03-01", "--to=2026-03-01T01:00", fleet]
    assert bill("--only=site=fra", *flags)["coverage_percent"] == 50


def test_a_lost_export_fails_the_least_coverage(fleet, file):
    flags = ["--to=2026-03-01T01:00", "--min-coverage=99%", fleet]
    earlier = file(run("--json", *flags).stdout)
    (fleet / "osl-1.db").unlink()
    assert_refused(run("--against", earlier, *flags), "only 50.00% of the range")


def test_too_little_coverage_gives_no_statement(fleet):
    MadeUp(fleet / "whole.db", "whole").period(MARCH, {"a/lab": 1}).period(MARCH + HOUR, {"a/lab": 1})
    hours = ["--from=2026-03-01", "--to=2026-03-01T02:00", fleet]
    assert run("--min-coverage=66", *hours).returncode == 0
    assert_refused(run("--min-coverage=67", "--json", *hours), "fra-1 was metered for 50.00%")
    assert_refused(run("--min-coverage=67", "--only=team=lab", *hours), "only 66.66%")
    assert_refused(run("--min-coverage=66", "--only=team=web", *hours), "only 50.00%")


def test_the_new_figures_come_after_the_released_columns(fleet, file):
    flags = ["--by=team", "--carbon=1", "--market-carbon=2", "--hosts", file(HOSTS), fleet]
    rows = list(csv.DictReader(io.StringIO(run("--csv", *flags).stdout)))
    assert ",".join(rows[0]).startswith("team,line,kwh,cost,co2_kg,joules,cpu_seconds,idle_joules,estimated_joules,")
    focus = list(csv.DictReader(io.StringIO(run("--focus", *flags).stdout)))
    for name in ("energy_cost", "host_cost", "market_co2_kg", "embodied_co2_kg", "requested_cpu_seconds"):
        found = bill(*flags)
        wanted = [row[name] for row in found["rows"] + found["unallocated_rows"]]
        assert [Decimal(row[name]) for row in rows] == wanted and any(wanted)
        assert [Decimal(row["x_" + name.title().replace("_", "")]) for row in focus] == wanted


def test_a_range_that_cuts_an_hour_says_so(fleet):
    assert "cuts a period" in bill("--from=2026-03-01T00:10", fleet)["warnings"][0]
