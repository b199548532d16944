"""The manual names every option and every series."""

import re

from harness import SOURCE, runtimes
from harness.runtimes import container_id, pod_cgroup


def test_every_option_is_documented_and_no_other():
    options = re.findall(r'\{"(\w+)", PJ_OPTION_', (SOURCE / "src/config/options.c").read_text())
    table = (SOURCE / "docs/reference/configuration.md").read_text().split("## Options")[1].split("## ")[0]
    documented = [key for row in re.findall(r"^\| (`.*?) \|", table, re.M) for key in re.findall(r"`(\w+)", row)]
    assert len(options) > 20 and sorted(documented) == sorted(options)


def test_every_series_that_is_published_is_documented(collectd, cgroups, sysfs, host_root):
    runtimes.containerd(host_root, container_id("app"), "shop", "api", "app")
    cgroups.make(pod_cgroup("api", container_id("app")))
    cgroups.start(pod_cgroup("api", container_id("app")), "spin", 30, 0.2)
    sysfs.zone("0", "package-0", 50)
    sysfs.zone("1", "psys", 90)
    daemon = collectd(
        SysfsRoot=sysfs.root,
        IdleWatts=10,
        ShareIdle=True,
        ReportBySocket=True,
        ReportByCpu=True,
        DefineEvent=[("cycles", "cpu-clock"), ("instructions", "cpu-clock")],
        Events="cycles,instructions",
        GroupBy="team",
    )
    manual = (SOURCE / "docs/reference/series.md").read_text()

    for key in daemon.wait(4):
        scope, _, series = key.split("/")
        series = re.sub(r"_(socket|cpu)\d+$", "", series)
        series = re.sub("cycles|instructions", "<event>", series)
        series = re.sub("package|rest(?!_k)", "<domain>", series)
        assert f"`perfjoule_{scope.replace('team', '<name>')}`" in manual
        assert f"`{series.split('-')[1] if scope == 'balance' else series}`" in manual, key


def test_so_is_every_name_that_the_source_can_publish():
    source = (SOURCE / "src/accounting/values.c").read_text()
    manual = (SOURCE / "docs/reference/series.md").read_text()
    metrics = re.findall(r'PJ_UNIT_\w+,\s+"(\w+)"', source)
    assert len(metrics) > 15
    for metric in metrics:
        assert f"-{'pressure_<' if metric.startswith('pressure_') else metric}" in manual, metric


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {slug + (f"-{slugs[:n].count(slug)}" if slug in slugs[:n] else "") for n, slug in enumerate(slugs)}


def test_links_between_pages_lead_somewhere():
    for page in [SOURCE / "README.md", *SOURCE.glob("docs/**/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.exists() and (not anchor or anchor in anchors(path)), (page, target, anchor)
