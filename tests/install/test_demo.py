import os
import re
import subprocess

from harness import SOURCE, wait_for
from harness.cgroups import unified_mount
from harness.outcomes import assert_between


def test_the_demo_shows_counters_and_watts_and_cleans_up():
    demo = subprocess.Popen([SOURCE / "contrib/demo"], stdout=subprocess.PIPE, text=True)

    def crunchers():
        procs = unified_mount() / f"perfjoule-demo-{demo.pid}/cruncher.service/cgroup.procs"
        return procs.exists() and procs.read_text().split()

    # tests/run gives this test, and its build, only spare time. Beside other tests that is too little to be measured.
    wait_for(lambda: demo.poll() is not None or crunchers(), "the demo's workloads", timeout=1200, step=0.1)
    for pid in crunchers() or ():
        os.setpriority(os.PRIO_PROCESS, int(pid), 0)
    output = demo.communicate()[0]
    assert demo.returncode == 0, output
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
