"""bill --html in Chromium: on a desk, on a phone and on paper. Screenshots and PDFs go to BUILD/pages."""

import re
import subprocess
from decimal import Decimal

import pytest
from harness import BUILD, month
from harness.browser import Browser
from harness.ledger import BERLIN, HOUR, KWH, MARCH, MadeUp, bill, run

PAGES = BUILD / "pages"
DESK, PHONE = 1100, 360
NAMES = [
    "<script>document.title='x'</script>",
    "\"><img src=x onerror=alert(1)>",
    "</style></title>&amp;",
    "Total",
    "(idle)",
    "x" * 250,
    "\u05e9\u05dc\u05d5\u05dd",
    "K\u00fcche",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    PAGES.mkdir(exist_ok=True)
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def write_page(name, *flags, zone="UTC"):
    result = run("--html", *flags, zone=zone)
    assert result.returncode == 0, result.stderr
    (path := PAGES / f"{name}.html").write_text(result.stdout)
    return path


@pytest.fixture(scope="module")
def manual(tmp_path_factory, browser):
    """The month of docs/billing.md: the page, and the same statement as JSON."""
    month.prepare(directory := tmp_path_factory.mktemp("month"))
    flags = ["--by=team", "--idle=requests", "--currency=EUR", "--share=team=platform", "--share=other"]
    flags += ["--hosts", directory / "hosts.csv", directory / "ledgers"]
    (february := directory / "february.json").write_text(run("--json", "--month=2026-02", *flags, zone=BERLIN).stdout)
    flags += ["--month=2026-03", "--map", directory / "teams.csv", "--against", february]
    return write_page("month", "--issuer=Platform Engineering", *flags, zone=BERLIN), bill(*flags, zone=BERLIN)


@pytest.fixture(scope="module", params=[3, 300])
def teams(request, tmp_path_factory, browser):
    """A page with so many rows and every column, and its teams' names."""
    directory = tmp_path_factory.mktemp("teams")
    names = (NAMES + [f"team-{n}" for n in range(300)])[: request.param]
    ledger = MadeUp(directory / "ledger.db")
    for day in range(3):
        usage = {f"k8s_n{n}_w{k}-7d9f8c6b5-x2x4z_app/{name}": (KWH * 900 / (n + k + 1), HOUR, n % 3 * HOUR)
                 for n, name in enumerate(names) for k in range(1 + n % 6)}
        ledger.period(MARCH + day * 24 * HOUR, usage, idle=KWH, other=KWH, has_floor=day > 0)
    (directory / "hosts.csv").write_text("host,price,carbon,market-carbon,cost-per-hour,embodied-kg\n*,.3,380,45,1,900")
    flags = ["--by=team", "--idle=usage", "--share=other", "--hosts", directory / "hosts.csv", ledger.path]
    (directory / "before.json").write_text(run("--json", "--to=2026-03-02", *flags).stdout)
    flags += ["--against", directory / "before.json", f"--issuer={NAMES[0]}"]
    return write_page(f"{request.param}-rows", *flags), names


def number(text):
    return Decimal(text.replace(",", "").replace("\u2212", "-"))


def test_it_opens_with_the_total_the_change_and_the_coverage(browser, manual):
    page, found = manual
    browser.open(page)
    browser.screenshot(PAGES / "month.png", height=996)
    assert browser.each(".card, section", "node.id") == [
        *("total", "change", "coverage", "carbon", "energy", "rows", "workloads", "cpu", "method", "notes")
    ]
    total, change, coverage, _ = (text.split()[0] for text in browser.each(".card strong"))
    assert number(total) == found["rounded_cost"] and coverage == "98.92%"
    assert number(change) == number(total) - round(found["previous"]["metered_cost"], 2)
    assert "fra-2 was metered for 96.76%" in browser.each("#notes")[0]


def test_the_chart_the_workloads_and_the_cpu_time_are_the_statements(browser, manual):
    page, found = manual
    browser.open(page)
    kwh = [float(title.split()[-2]) for title in browser.each("#energy g title", "node.textContent")]
    heights = browser.each("#energy g", "node.getBoundingClientRect().height")
    assert len(kwh) == 31 and sum(kwh) == pytest.approx(float(found["metered_kwh"]), rel=0.002)
    assert [height / heights[0] for height in heights] == pytest.approx([each / kwh[0] for each in kwh], rel=0.01)

    web = found["rows"][0]
    names, parts = (browser.each(f"#workloads .blocks > :first-child .item > :nth-child({n})") for n in (1, 2))
    assert names == [f"k8s_shop_{name}_app" for name in ("api", "search", "cart", "images")]
    assert sum(float(part.split()[0]) for part in parts) == pytest.approx(float(web["kwh"]), rel=0.005)
    used, requested = (round(web[name] / HOUR) for name in ("cpu_seconds", "requested_cpu_seconds"))
    assert f"{used:,} of {requested:,}" in browser.each("#cpu .item")[0]


def test_every_column_adds_up(browser, teams):
    browser.open(teams[0])
    *rows, total = browser.each("#rows tbody tr", "[...node.querySelectorAll('td')].map(cell => cell.textContent)")
    assert len(total) == 10 and [sum(map(number, column)) for column in zip(*rows)] == list(map(number, total))


def test_names_stay_text_and_nothing_is_run_or_fetched(browser, teams):
    page, names = teams
    browser.open(page)
    assert sorted(browser.each("#rows tbody bdi", "node.textContent")) == sorted(names)
    assert not browser.each("script, img, link, iframe, [src], [onerror], bdi *, a:not([href^='#'])", "1")
    assert [request["request"]["url"] for request in browser.seen("Network.requestWillBeSent")] == [page.as_uri()]
    assert not browser.seen("Log.entryAdded") and not re.search(r"url\(|@import", page.read_text())


@pytest.mark.parametrize("width", [DESK, PHONE])
def test_nothing_runs_off_the_screen(browser, teams, width):
    browser.open(teams[0], width)
    browser.screenshot(teams[0].with_suffix(f".{width}.png"), height=5000)
    edges = browser.each("body *", "[node.getBoundingClientRect().left, node.getBoundingClientRect().right]")
    assert min(left for left, _ in edges) >= 0 and max(right for _, right in edges) <= width


def test_on_paper_every_row_is_whole_and_each_page_of_rows_has_the_headings(browser, teams):
    browser.open(teams[0])
    figures = browser.each("#rows tbody tr", "[...node.querySelectorAll('td')].map(cell => cell.textContent)")
    browser.print_on_a4(pdf := teams[0].with_suffix(".pdf"))
    pages = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True).split("\f")
    for row in figures:
        (page,) = [page for page in pages if re.search(" *".join(map(re.escape, row)), page)]
        assert "embodied" in page
    assert "How the figures were made" in "".join(pages[-3:])


def test_it_says_what_is_estimated_and_shows_what_cannot_be_seen(browser, tmp_path):
    ledger = MadeUp(tmp_path / "ledger.db").period(MARCH, {"a/\u202ebew\x1b": 3 * KWH}, domain="estimated")
    ledger.period(MARCH + HOUR, {"a/web": KWH}, has_floor=False)
    browser.open(write_page("estimated", "--by=team", ledger.path))
    assert browser.each("#rows tbody bdi")[0] == r"\xe2\x80\xaebew\x1b" and "75% estimated" in browser.each("#total")[0]
    (method,) = browser.each("#method")
    assert "3.00 kWh are estimated" in method and "not known while 1.00 kWh" in method
    assert browser.each("#energy h2") == ["Energy by hour in kWh"]
