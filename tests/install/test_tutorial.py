"""The path through docs/tutorial.md, where the package is installed and the checkout is hidden."""

import re
import shutil

from harness import tutorial
from install.support import run

# The package is built and installed by fixtures, and there is no systemd here.
STAND_INS = r"""
set -e
trap 'kill $(jobs -p); wait' EXIT
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
sudo() { [[ $1 == contrib/build-deb ]] || "$@"; }
apt() {
    for name in "${@:3}"; do
        [[ $name == *.deb ]] && name=$(dpkg-deb --field "$name" Package)
        dpkg --status "$name" >/dev/null
    done
}
systemctl() {
    case $2 in
    collectd) collectd -f >collectd.log 2>&1 & ;;
    prometheus) source /etc/default/prometheus; prometheus $ARGS >prometheus.log 2>&1 & ;;
    esac
}
"""


def test_it_leads_to_watts_in_prometheus_and_a_bill(installed, deb, cgroups, tmp_path):
    cgroups.make("backup.service")
    cgroups.start("backup.service", "spin", 600, 0.05)
    (tmp_path / "build").mkdir()
    shutil.copy(deb, tmp_path / "build")

    own_settings = run(*installed, "cat", "/etc/default/prometheus")
    install, configure, *rest = tutorial.blocks("tutorial.md")
    confine = f"""printf '<Plugin perfjoule>\\nCgroupRoot "{cgroups.root}"\\n</Plugin>\\n' """
    confine += ">>/etc/collectd/collectd.conf.d/perfjoule.conf\n"

    # With the daemon running: the try passes again, and fails once there is a mistake.
    again = 'collectd -T -C "$PWD/try.conf"\n'
    mistake = "sed -i s/GroupBy/GropBy/ /etc/collectd/collectd.conf.d/perfjoule.conf\n"
    steps = [STAND_INS, f"cd {tmp_path}\n", install, configure, confine, *rest, again, mistake]
    output = run(*installed, "unshare", "--net", "--uts", "bash", "-c", "".join(steps) + f"{again.strip()} || echo no")

    assert "Cgroups can be counted" in output and "perfjoule_cgroup-service_backup" in output
    assert float(re.search(r'perfjoule_by_team="platform".*=> (\S+)', output)[1]) > 0
    assert float(re.search(r"^platform +\S+ +(\S+)", output, re.M)[1]) > 0 and "metered for 100" in output
    assert "Did you mean GroupBy?" in output and output.endswith("no\n")
    assert run(*installed, "cat", "/etc/default/prometheus.~1~") == own_settings
