"""From the package of the last release, while its collectd runs with a config, a ledger and a state file."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import SOURCE, THOROUGH
from harness.ledger import bill, by_keys, total_uj
from install.support import VERSION, overlaid_system, run

pytestmark = pytest.mark.skipif(not THOROUGH, reason="it builds the last release: run tests/run --thorough upgrade")

LAST_RELEASE = "cfbd2bd"
CONFIG = "/etc/collectd/collectd.conf.d/perfjoule.conf"


@pytest.fixture
def old_deb(tmp_path):
    (tmp_path / "old").mkdir()
    run("git", "archive", "--output", tmp_path / "old.tar", LAST_RELEASE, cwd=SOURCE)
    run("tar", "-C", tmp_path / "old", "-xf", tmp_path / "old.tar")
    return run(tmp_path / "old/contrib/build-deb", tmp_path).splitlines()[-1]


def format_of(ledger):
    with closing(sqlite3.connect(f"file:{ledger}?mode=ro", uri=True)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_the_config_the_series_the_calibration_and_the_ledger_carry_on(old_deb, deb, prepare, cgroups, sysfs, tmp_path):
    cgroups.make("web.service")
    cgroups.start("web.service", "spin", 600, 0.3)
    sysfs.zone("0", "package-0", 60)
    (tmp_path / "layers").mkdir()

    with overlaid_system(tmp_path / "layers") as system:
        run(*system, "dpkg", "--no-triggers", "--install", old_deb)
        run(*system, "install", "-D", "/usr/share/perfjoule/collectd.conf.d/perfjoule.conf", CONFIG)
        own = f'CgroupRoot "{cgroups.root}"\nSysfsRoot "{sysfs.root}"\nIdleWatts 10\nGroupRule "team" "shop" "/web/"'
        text = f'Include "{CONFIG}"\n<Plugin perfjoule>\n{own}\n</Plugin>'
        daemon = prepare(text=text, prefix=system, plugin_dir="/usr/lib/collectd", has_books=True).start()
        ledger, state = daemon.directory / "perfjoule.db", daemon.directory / "perfjoule.state"
        daemon.wait(8)

        # The old plugin goes on running, and the new command reads its ledger.
        run(*system, "dpkg", "--no-triggers", "--install", deb)
        assert run(*system, "perfjoule", "--version").split() == ["perfjoule", VERSION]
        old_series = daemon.wait(4).keys()
        assert "shop" in run(*system, "perfjoule", "bill", "--by=team", ledger)
        daemon.stop()
        old_uj, old_bill = total_uj(ledger), by_keys(bill("--by=team", ledger))
        assert format_of(ledger) == 1 and json.loads(state.read_text()) and old_bill["shop"] > 0

        restarted = prepare(text=text, prefix=system, plugin_dir="/usr/lib/collectd", has_books=True)
        restarted.config.write_text(daemon.config.read_text())
        restarted.start().wait(8)
        restarted.stop()

    assert restarted.messages("carr(y|ies) on from") and not restarted.messages(r"^\[error\]")
    assert old_series <= set().union(*restarted.sweeps)
    assert format_of(ledger) == 2
    assert total_uj(ledger) == old_uj + round(restarted.total("socket/0/energy-package") * 1e6)
    new_joules = float(by_keys(bill("--by=team", ledger))["shop"] - old_bill["shop"])
    assert new_joules == pytest.approx(restarted.total("by_team/shop/energy-package"), abs=1e-5)
