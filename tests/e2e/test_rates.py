"""Files of prices and of carbon intensities, as publishers and spreadsheets write them."""

import csv
import json
import re
import shlex
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness import PRELOAD, SOURCE
from harness.command import perfjoule
from harness.ledger import BERLIN, HOUR, KWH, MadeUp, at, bill, run

PUBLISHED = SOURCE / "tests/data/rates"
CASES = {case["file"]: case for case in csv.DictReader((PUBLISHED / "cases.tsv").open(), delimiter="\t")}
CAUSES = {
    "entsoe-old-one-cell.csv": "each row is one quoted cell",
    "omie-by-rows.txt": "the hours run across the columns",
    "omie-marginalpdbc.1": "are in separate columns",
}


@pytest.fixture
def ledger(tmp_path):
    return MadeUp(tmp_path / "ledger.db")


def bill_case(ledger, case):
    """Returns a function that bills constant power by the case's file, with the flags that it is given."""
    for start in range(at(case["from"], case["TZ"]), at(case["to"], case["TZ"]), HOUR):
        ledger.period(start, {"a": KWH})
    words = ["--json", case["flag"], PUBLISHED / case["file"], ledger.path]
    return lambda flags: run(*words, *flags, zone=case["TZ"])


def assert_right(result, case):
    assert result.returncode == 0, result.stderr
    found, is_price = json.loads(result.stdout), case["flag"] == "--price"
    mean = (found["metered_cost"] if is_price else found["metered_co2_kg"] * 1000) / found["metered_kwh"]
    assert mean == pytest.approx(float(case["mean_for_a_kwh"]), rel=1e-8)
    assert found["mean_price_per_kwh" if is_price else "mean_co2_g_per_kwh"] == pytest.approx(mean)


@pytest.mark.parametrize("name", CASES)
def test_a_publishers_file_is_right_and_without_a_flag_that_it_needs_is_refused(ledger, name):
    case = CASES[name]
    billed, flags = bill_case(ledger, case), re.findall(r"--\S+(?: '[^']*'| [^-]\S*)?", case["more_flags"])
    result = billed(shlex.split(case["more_flags"]))
    if name in CAUSES:
        assert result.returncode == 1 and CAUSES[name] in result.stderr
        return
    assert_right(result, case)

    for flag in flags:
        if "-zone" not in flag:  # local time is the documented default
            result = billed(shlex.split(case["more_flags"].replace(flag, "")))
            if result.returncode == 0:
                assert_right(result, case)
            else:
                assert flag.split()[0] in result.stderr


@pytest.mark.parametrize("name", ["elexon.csv", "nordpool-old.csv", "ercot-real-time.csv", "nyiso-real-time.csv"])
def test_the_flag_that_a_refusal_spells_out_gives_the_right_bill(ledger, name):
    billed = bill_case(ledger, CASES[name])
    flags = shlex.split(re.sub(r"--price-(step \d+|where '.*')", "", CASES[name]["more_flags"]))
    (advice,) = re.findall(r"--price-(?:step \d+|where '.*')", billed(flags).stderr)
    assert_right(billed(flags + shlex.split(advice)), CASES[name])


@pytest.fixture
def priced(ledger, tmp_path):
    """Bills 1, 10 and 100 kWh in the first three hours of 2 March, UTC, by a file."""
    for hour in range(3):
        ledger.period(at("2026-03-02") + hour * HOUR, {"a": 10**hour * KWH})

    def priced(text, *flags, kind="price", zone="UTC"):
        (tmp_path / "rates.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("--json", f"--{kind}", tmp_path / "rates.csv", *flags, ledger.path, zone=zone)

    return priced


def lines(form, values=("0.1", "0.2", "0.3"), first=0):
    return "".join(form.format(h=first + hour, v=value) + "\n" for hour, value in enumerate(values))


ISO = "2026-03-02T0{h}:00:00Z,{v}"
GERMAN = "02.03.2026;0{h}:00;0{h}:59;{v} €"
MARKET = '"02.03.2026 0{h}:00 - 02.03.2026 09:00","{v}"'
HALF_HOURS = (-0.1, 0.3, 0.2, 0.2, 0, 0.6)
SAME_PRICES = {
    "plain": [lines(ISO)],
    "titles": ['Prices\nExported,2026-04-01 09:00\n\n"time","price"\n' + lines(ISO) + "\n,\nMean,0.2\n"],
    "windows": [("\ufefftime,price\n" + lines(ISO)).replace("\n", "\r\n")],
    "old mac": [lines(ISO).replace("\n", "\r")],
    "unicode text": [lines("2026-03-02 0{h}:00\t{v}").encode("utf-16")],
    "german": [("sep=;\nDatum;von;bis;Preis in €\n" + lines(GERMAN, ("0,1", "0,2", "0,3"))).encode("cp1252")],
    "american": [lines('3/2/26 {h}:00 AM,"${v}"').replace(" 0:", " 12:"), "--date-order=mdy"],
    "a later day tells": [lines("02/03/2026 0{h}:00,{v}") + "13/03/2026 00:00,9\n"],
    "newest first": ["".join(reversed(lines(ISO).splitlines(keepends=True)))],
    "offset": [lines("2026-03-02T0{h}:00:00.000+01:00,{v}", first=1)],
    "zone flag": [lines("2026-03-02 0{h}:00,{v}", first=1), f"--price-zone={BERLIN}"],
    "market": ['"MTU (CET/CEST)","Price [EUR/MWh]"\n' + lines(MARKET, (100, 200, 300), 1)],
    "pence": ["from,p/kWh\n" + lines(ISO, (10, 20, 30))],
    "cents in words": ["time,Price (cents per kWh)\n" + lines(ISO, (10, 20, 30))],
    "cent sign": [("time,¢/kWh\n" + lines(ISO, (10, 20, 30))).encode("cp1252")],
    "øre": ["time,Pris (øre/kWh)\n" + lines(ISO, (10, 20, 30))],
    "unit in a title": ["Day-ahead prices in EUR/MWh\ntime,price\n" + lines(ISO, (100, 200, 300))],
    "row of units": ["time,load,price\n,MWh,c€/kWh\n" + lines("2026-03-02 0{h}:00,7,{v}", (10, 20, 30))],
    "column of units": ["time,price,unit\n" + lines(ISO + ",EUR/MWh", (100, 200, 300))],
    "another's unit": ["time,load (MWh),price\n" + lines("2026-03-02 0{h}:00,7,{v}")],
    "offset in a heading": ["date,time (UTC+01:00),price\n" + lines("2026-03-02,0{h}:00,{v}", first=1)],
    "western offset": [lines("2026-03-01 2{h}:00-03:00,{v}", first=1)],
    "words like zones and units": ["Date et heure,State,Prix\n" + lines("2026-03-02 0{h}:00,CT,{v}")],
    "ranges": ["".join(f"2026-03-02,{n}:00-0{n + 1}:00,0.{n + 1}\n" for n in range(3))],
    "hour ending": ["Date,Hour Ending,Price\n" + lines("2026-03-02,0{h}:00,{v}", first=1)],
    "unix": ["".join(f"{at('2026-03-02') + n * HOUR},0.{n + 1}\n" for n in range(3))],
    "half hours": ["".join(f"2026-03-02 0{n // 2}:{n % 2 * 3}0,{v}\n" for n, v in enumerate(HALF_HOURS))],
    "columns": ["time,load,rate\n" + lines("2026-03-02 0{h}:00,7,{v}"), "--price-column=RATE"],
    "converted": ["time (converted to UTC),price\n" + lines("2026-03-02 0{h}:00,{v}")],
    "words like cents": ["time,EUR/kWh incl. 19 per cent VAT\n" + lines(ISO)],
    "the flag wins": ["time,Tarif (Rp/kWh)\n" + lines(ISO, (10, 20, 30)), "--price-unit=c/kWh"],
    "not ends": ["Date,Hour Ending,Price\n" + lines("2026-03-02,0{h}:00,{v}"), "--no-price-ends"],
    "two filters": [
        "time,area,kind,price\n" + lines("2026-03-02 0{h}:00,A,buy,{v}\n2026-03-02 0{h}:00,A,sell,1"),
        "--price-where=AREA=a",
        "--price-where=3=buy",
    ],
    "headings again": ["time,EUR/kWh\n" + lines(ISO + "\ntime,EUR/kWh")],
    "publication first": ["Published,Delivery start,price\n" + lines("2026-03-01T1{h}:00Z," + ISO)],
    "spaced offset": ["time (UTC + 1),price\n" + lines("2026-03-02 0{h}:00,{v}", first=1)],
    "place in a heading": ["time (Europe/Berlin),price\n" + lines("2026-03-02 0{h}:00,{v}", first=1)],
    "milliseconds": ["".join(f"{at('2026-03-02') + n * HOUR}000,0.{n + 1}\n" for n in range(3))],
    "held": [lines(ISO, ("0.1", "0.2", "0.3")).replace("T00:00", "T00:30"), "--hold"],
}


@pytest.mark.parametrize("name", SAME_PRICES)
def test_prices_as_people_save_them(priced, name):
    result = priced(*SAME_PRICES[name])
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["rows"][0]["cost"] == pytest.approx(32.1, rel=1e-12)


@pytest.mark.parametrize(
    "text, words",
    [
        (lines("02/03/2026 0{h}:00,{v}"), "--date-order"),
        ("time,buy,sell\n" + lines(ISO + ",1"), '2 "buy", 3 "sell". Choose one with --price-column'),
        ("time,price\n" + lines(ISO, ("0,1", "0,2", "0,3")), "quote the numbers"),
        (lines("2026-03-02 0{h}:00;{v}", ("1.234", "2", "3")), "--decimal"),
        (lines(ISO, ("0.1", "0.2")), "no value for 2026-03-02T02:00"),
        (lines(ISO, first=1), "no value for 2026-03-02T00:00"),
        (lines(ISO, ("0.1", "", "0.3")), "--hold"),
        (lines(ISO) + "2026-03-02T01:00Z,9\n", "lines 2 and 4"),
        (lines(ISO, ("0.1", "0.2x", "0.3")), 'line 2 has "0.2x"'),
        (lines(ISO).replace("03-02T01", "02-31T01"), "line 2"),
        ("time,load,price\n" + lines("2026-03-02 0{h}:00,7,{v} EUR"), 'column "price" has "0.1 EUR"'),
        ("time (CET),price\n" + lines("2026-03-02 0{h}:00,{v}"), "--price-zone"),
        (lines("46083.{h},{v}"), "format them as dates"),
        (lines(ISO, ("0.1", "cheap", "0.3")), 'line 2 has "cheap"'),
        ("time,price\n" + lines(ISO, ("cheap", "0.2", "0.3")), 'line 2 has "cheap"'),
        (lines(ISO, ("0.1", "n/a", "0.3")), "missing in line 2"),
        (lines(ISO, ("0.1", "-9999", "0.3")), 'line 2 has "-9999"'),
        (lines(ISO).replace("2026-03-02T01:00:00Z", "later"), 'line 2 has "later" where a time should be'),
        (lines(ISO, (10, 20, 30)), "--price-unit"),
        ("time,EUR/kWh\n" + lines(ISO, (100, 200, 300)), "too high"),
        ("time,Price (cents)\n" + lines(ISO, (1, 1, 1)), "--price-unit"),
        ("time,price,unit\n" + lines(ISO + ",EUR/MWh") + "2026-03-02T03:00Z,1,ct/kWh\n", "--price-where '3=ct/kWh'"),
        ("time,EUR/kWh\n" + lines(ISO) + "time,EUR/MWh\n" + lines(ISO, first=3), "another table"),
        ("Time (end of interval),price\n" + lines(ISO), "--no-price-ends"),
        ("Times are hour ending\ntime,price\n" + lines(ISO), "--no-price-ends"),
        ("month,price\n2026-02-28,0.1\n2026-03-31,0.2\n", "--no-price-ends"),
        ("time (UTC+1/UTC+2),price\n" + lines("2026-03-02 0{h}:00,{v}"), "--price-zone"),
        ("All times are UTC+10\ntime,price\n" + lines("2026-03-02 0{h}:00,{v}"), "--price-zone"),
        ("time,Time zone,price\n" + lines("2026-03-02 0{h}:00,EST,{v}"), "--price-zone"),
        (lines("2026-03-02 0{h}:00 CET,{v}"), "a zone's letters"),
        ("time,Day-ahead price,Intraday price\n" + lines("2026-03-02T0{h}:00Z,,{v}"), "--price-column"),
        ("time,price,Currency\n" + lines(ISO + ",BGN") + "2026-03-02T03:00Z,1,EUR\n", "3=EUR"),
        ("from,to,price\n2025-01-01,2026-01-01,0.1\n2026-01-01,2026-03-02,0.2\n", "it ends earlier"),
        ("from,to,price\n2026-03-01 08:00,20:00,0.1\n2026-03-02 08:00,20:00,0.2\n", "lacks rows after line 2"),
        ("2026-01-15 00:00 - 2026-01-15 01:00,0.1\n", "it ends earlier"),
        ("", "a time and a number"),
        (b"PK\3\4\0\0", "not text"),
    ],
)
def test_what_is_ambiguous_or_missing_is_named(priced, text, words):
    result = priced(text)
    assert result.returncode == 1 and words in result.stderr and "rates.csv" in result.stderr and not result.stdout


def test_electricity_maps(priced):
    intensity = "Carbon intensity gCO₂eq/kWh"
    text = f"Datetime (UTC),Country,Zone id,{intensity} (direct),{intensity} (Life cycle),Renewable percentage,Source\n"
    text += lines("2026-03-02 0{h}:00:00,Germany,DE,100,{v},55.5,entsoe.eu", (100, 200, 300))
    assert "--carbon-column" in priced(text, kind="carbon").stderr
    found = json.loads(priced(text, "--carbon-column=life cycle", kind="carbon", zone=BERLIN).stdout)
    assert found["rows"][0]["co2_kg"] == pytest.approx(32.1) and not found["warnings"]


@pytest.mark.parametrize("unit, grams", [("kg/kWh", 1e3), ("lbs/MWh", 0.45359237), ("tCO2/MWh", 1e3), ("g/kWh", 1)])
def test_units_of_carbon(priced, unit, grams):
    found = json.loads(priced(f"time,Intensity ({unit})\n" + lines(ISO), kind="carbon").stdout)
    assert found["rows"][0]["co2_kg"] == pytest.approx(32.1 * grams / 1000)


def test_rows_that_are_missing_within_the_range_are_refused(priced):
    text = "".join(f"2026-03-02T0{hour}:00Z,1\n" for hour in (0, 2, 3, 4, 5, 6))
    assert priced(text).returncode == 1 and "lacks rows after line 1" in priced(text).stderr
    assert not priced(text, "--from=2026-03-02T02:00").stderr and not priced(text, "--hold").stderr


def test_local_prices_tell_the_repeated_hour_by_its_place_and_say_that_they_are_local(ledger, tmp_path):
    for hour in range(3):
        ledger.period(at("2026-10-25") + hour * HOUR, {"a": 10**hour * KWH})
    (tmp_path / "p.csv").write_text("2026-10-25 02:00,1\n2026-10-25 02:00,2\n2026-10-25 03:00,3\n")
    found = bill("--price", tmp_path / "p.csv", "--price-unit=kWh", ledger.path, zone=BERLIN)
    assert float(found["rows"][0]["cost"]) == pytest.approx(321) and "--price-zone" in found["warnings"][0]


def test_the_head_shows_the_means_and_the_units_that_were_read(priced, tmp_path, ledger):
    (tmp_path / "p.csv").write_text("time,EUR/MWh\n" + lines(ISO, (80, 80, 80)))
    (tmp_path / "c.csv").write_text(lines(ISO, (300, 300, 300)))
    flags = ["--price", tmp_path / "p.csv", "--carbon", tmp_path / "c.csv", ledger.path]
    head = [
        "Mean price: 0.08 EUR per kWh, from p.csv, which has EUR/MWh",
        "Mean carbon intensity: 300 g per kWh, from c.csv, which names no unit",
    ]
    assert all(line.startswith(start) for line, start in zip(run(*flags).stdout.splitlines()[1:], head))
    assert all(start in run("--csv", *flags).stderr for start in head)


@pytest.mark.parametrize(
    "heading, named", [("EUR/MWh", "EUR"), ("\u00a3/MWh", "GBP"), ("SpotPriceDKK", "DKK"), ("price,Currency", "PLN")]
)
def test_prices_are_not_billed_in_another_currency_than_the_files(priced, heading, named):
    text = f"time,{heading}\n" + lines(ISO + ",PLN" * ("," in heading))
    assert f"is in {named}, and --currency is USD" in priced(text, "--currency=usd", "--price-unit=MWh").stderr
    assert json.loads(priced(text, "--price-unit=MWh").stdout)["currency"] == named


@pytest.mark.parametrize("end", ["2026-03-02", "2027-01-01", ""])
def test_a_tariff_holds_until_its_own_end(priced, end):
    """Its first row ends on the day before the second begins, so an end includes its day."""
    result = priced(f"valid from,valid to,price\n2026-01-01,2026-01-01,9\n2026-01-02,{end},0.1\n", "--price-unit=kWh")
    assert json.loads(result.stdout)["metered_cost"] == pytest.approx(11.1)


@pytest.mark.parametrize("order", ["as they come", "newest first", "by local time", "newest day first"])
def test_the_repeated_hour_is_told_apart_in_any_order_of_rows(ledger, tmp_path, order):
    start = at("2026-10-24", BERLIN)
    times = [datetime.fromtimestamp(start + 900 * n, ZoneInfo(BERLIN)).strftime("%F %R") for n in range(292)]
    rows = [f"{time},{n / 1000}\n" for n, time in enumerate(times)]
    orders = {
        "newest first": rows[::-1],
        "by local time": sorted(rows, key=lambda row: row[:16]),
        "newest day first": sorted(rows, key=lambda row: -int(row[8:10])),
    }
    (tmp_path / "p.csv").write_text("".join(orders.get(order, rows)))
    found = bill("--price", tmp_path / "p.csv", ledger.period(start + 27 * HOUR, {"a": KWH}).path, zone=BERLIN)
    assert float(found["metered_cost"]) == pytest.approx(0.1095)


@pytest.mark.parametrize(
    "values, words",
    [((200, -9999, 200), "line 2"), ((200, 200, -1), "line 3"), ((0.2, 0.3, 0.2), "--carbon-unit")],
)
def test_an_intensity_that_cannot_be_is_refused(priced, values, words):
    result = priced(lines(ISO, values), kind="carbon")
    assert result.returncode == 1 and words in result.stderr


def test_a_step_must_fill_each_day(priced):
    day = "".join(f"2026-03-02,0.{hour % 3 + 1}\n" for hour in range(24))
    assert json.loads(priced(day, "--price-step=60").stdout)["metered_cost"] == pytest.approx(32.1)
    assert "has 23 rows, but 24 of 60 minutes" in priced(day.split("\n", 1)[1], "--price-step=60").stderr
    assert "oldest first" in priced(day + day.replace("03-02", "03-01"), "--price-step=60").stderr


@pytest.mark.parametrize(
    "hours", [range(24, 0, -1), sorted(range(1, 25), key=str), [1, *range(1, 24)], [*range(1, 7), 6, *range(8, 25)]]
)
def test_a_step_is_refused_if_the_rows_own_numbers_are_out_of_order(priced, hours):
    text = "date,hour,price\n" + "".join(f"2026-03-02,{hour},0.1\n" for hour in hours)
    assert "out of order" in priced(text, "--price-step=60").stderr


def test_a_step_passes_over_the_empty_row_of_the_hour_that_the_clocks_skip(ledger, tmp_path):
    ledger.period(at("2026-03-29T03:00", BERLIN), {"a": KWH})
    (tmp_path / "p.csv").write_text("".join(f"2026-03-29,{hour / 100 if hour != 2 else ''}\n" for hour in range(24)))
    found = bill("--price", tmp_path / "p.csv", "--price-step=60", ledger.path, zone=BERLIN)
    assert float(found["metered_cost"]) == pytest.approx(0.03)


def test_the_last_of_monthly_prices_holds_for_its_month_and_no_longer(ledger, tmp_path):
    ledger.period(at("2026-03-01"), {"a": KWH})
    (tmp_path / "p.csv").write_text("2026-01-01,0.1\n2026-02-01,0.2\n")
    assert "it ends earlier, in line 2" in run("--price", tmp_path / "p.csv", ledger.path).stderr


def run_in_little_memory(*words):
    return perfjoule("bill", "--json", *words, prefix=["prlimit", "--data=300000000", "--cpu=20", "env", "TZ=UTC"])


ODD_FILES = {
    "spaces and quotes": (lambda: ' "' * 500_000, "longer than"),
    "an open quote": (lambda: lines(ISO) + '"' + "x\n" * 500_000, "line 4"),
    "newlines": (lambda: "\n" * 31_000_000, "a time and a number"),
    "commas": (lambda: lines(ISO) + ",\n" * 15_000_000, "more than 3000000 rows"),
    "1,000 columns": (lambda: lines(ISO + ",1" * 998) * 3000, "--price-column"),
    "1,001 columns": (lambda: lines(ISO + ",1" * 999), "more than 1000 columns"),
}


@pytest.mark.skipif(bool(PRELOAD), reason="a sanitizer needs more memory than the limit")
class TestLimits:
    @pytest.mark.parametrize("name", ODD_FILES)
    def test_an_odd_file_is_refused(self, ledger, tmp_path, name):
        make, words = ODD_FILES[name]
        (tmp_path / "odd.csv").write_text(make())
        result = run_in_little_memory("--price", tmp_path / "odd.csv", ledger.period(at("2026-03-02"), {"a": 1}).path)
        assert result.returncode == 1 and words in result.stderr

    def test_half_hours_since_2009_in_34_columns_are_read(self, ledger, tmp_path):
        with (tmp_path / "mix.csv").open("w") as file:
            file.write("DATETIME,CARBON_INTENSITY" + "".join(f",FUEL_{n}" for n in range(32)) + "\n")
            for n in range(310_000):
                file.write(f"{datetime(2009, 1, 1) + timedelta(minutes=30 * n)},{200 + n % 2}{',123.0' * 32}\n")
        assert (tmp_path / "mix.csv").stat().st_size > 63e6
        result = run_in_little_memory("--carbon", tmp_path / "mix.csv", ledger.period(at("2026-03-02"), {"a": 1}).path)
        assert json.loads(result.stdout)["mean_co2_g_per_kwh"] == pytest.approx(200.5)
