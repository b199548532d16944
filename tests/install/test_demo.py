import re
import subprocess

from harness import SOURCE
from harness.cgroups import unified_mount
from harness.outcomes import assert_between


def test_the_demo_shows_counters_and_watts_and_cleans_up():
    output = subprocess.run([SOURCE / "contrib/demo"], capture_output=True, text=True, check=True).stdout
    rows = {
        name: list(map(float, figures.split())) for name, figures in re.findall(r"^service_(\w+) (.*)", output, re.M)
    }

    cpus, watts = 0, -2
    assert_between(0.3, rows["cruncher"][cpus], 1.1)
    assert rows["cruncher"][watts] > 10 * rows["sleeper"][watts] >= 0
    assert ("an estimate" in output) != ("measuring energy: package" in output)
    costs = dict(re.findall(r"^(data|web) +\S+ +\S+ +(\S+)", output.split("The bill")[1], re.M))
    assert float(costs["data"]) > 10 * float(costs["web"])
    assert not list(unified_mount().glob("perfjoule-demo-*"))
    assert "service_cruncher" in (SOURCE / "build/demo/statement.html").read_text() and "statement.html" in output
