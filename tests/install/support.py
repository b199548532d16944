import os
import re
import shlex
import subprocess
from contextlib import contextmanager

from harness import COMMAND, PARANOID, SOURCE, wait_for

VERSION = re.search(r"AC_INIT\(\[perfjoule\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]
CONTRIB = SOURCE / "contrib"
UNIT = "lib/systemd/system/perfjoule.service"
NOBODY = 65534

# What the drop-in and the manifest say to add where CAP_PERFMON is not enough.
FOR_THIS_KERNEL = {"CAP_SYS_ADMIN"} if PARANOID > 2 else set()

# The builds under test take nothing from a make, or a set of flags, that the tests were started under.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}


def run(*command, status=0, env=None, **settings):
    """Returns all that it printed."""
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            env={**ENVIRONMENT, **(env or {})}, timeout=1200, **settings)
    assert result.returncode == status, f"{command} exited with {result.returncode}:\n{result.stdout[-6000:]}"
    return result.stdout


def script(*commands):
    return " && ".join(shlex.join(map(str, command)) for command in commands)


@contextmanager
def overlaid_system(layers):
    """Gives a prefix that runs a command in a mount namespace with overlays, so the machine stays as it was."""
    steps = [["mount", "-t", "tmpfs", "none", layers]]
    for lower in ("/usr", "/etc", "/var/lib", "/var/log"):
        upper, work = f"{layers}{lower}/upper", f"{layers}{lower}/work"
        steps += [["mkdir", "-p", upper, work],
                  ["mount", "-t", "overlay", "-o", f"lowerdir={lower},upperdir={upper},workdir={work}", "none", lower]]
    steps += [["mount", "-t", "tmpfs", "none", SOURCE], ["echo", "ready"], ["cat"]]

    with subprocess.Popen(["unshare", "--mount", "bash", "-c", script(*steps)], cwd="/", text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == "ready\n"
        yield ["nsenter", "--mount", f"--target={holder.pid}"]


def files_below(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def expected_files(plugin_dir, man_suffix=""):
    """What `make install` puts below the prefix."""
    dashboards = [path for path in CONTRIB.glob("dashboards/*/*.json") if path.parent.name != "generator"]
    assert {path.parent.name for path in dashboards} == {"graphite", "influxdb", "labelled", "prometheus"}
    return {
        "bin/perfjoule",
        UNIT,
        f"{plugin_dir}/perfjoule.so",
        f"share/man/man1/perfjoule.1{man_suffix}",
        f"share/man/man5/collectd-perfjoule.5{man_suffix}",
        "share/bash-completion/completions/perfjoule",
        "share/perfjoule/collectd.conf.d/perfjoule.conf",
        "share/perfjoule/collectd.service.d/perfjoule.conf",
        "share/perfjoule/ledger/collectd-export.conf",
        "share/perfjoule/ledger/export",
        "share/perfjoule/selinux/perfjoule.cil",
        *(f"share/perfjoule/{path.relative_to(CONTRIB)}" for path in dashboards),
        *(f"share/perfjoule/rules/{name}.yml" for name in ("alerts", "kepler", "kepler-0.9")),
        *(f"share/perfjoule/stores/{name}" for name in files_below(CONTRIB / "stores")),
    }


def commands():
    listing = run(COMMAND, "--help").split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def flags(command):
    """From each flag to the word after it in the help."""
    found = dict(re.findall(r"^  (--[a-z-]+) ?(\S*)", run(COMMAND, command, "--help"), re.MULTILINE))
    assert "--json" in found and (command in ("bill", "export") or "--cgroup-root" in found)
    return found


def drop_in():
    lines = (CONTRIB / "systemd/perfjoule.conf").read_text().splitlines()
    return dict(line.split("=") for line in lines if re.match(r"\w+=", line))


def only(capabilities, uid):
    """A prefix that runs a command as that user, with these capabilities and no others."""
    wanted = ",".join(["-all", *(f"+{name.removeprefix('CAP_').lower()}" for name in capabilities)])
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--no-new-privs",
            f"--bounding-set={wanted}", f"--inh-caps={wanted}", f"--ambient-caps={wanted}"]


def assert_counts(daemon, cgroups, cgroup="job", name="job"):
    """The main job: work of a known size in a real cgroup comes out of collectd."""
    key = f"cgroup/{name}/count-page-faults"
    daemon.until(lambda sweep: key in sweep)
    before = daemon.settle()[key]
    cgroups.run(cgroup, "faults", 5000)
    daemon.settle()
    daemon.assert_count(key, before + 5000, before + 5300)


def assert_complains(daemon, words):
    """Of a collectd that may never get as far as a sweep."""
    wait_for(lambda: "Initialization complete" in daemon.log, lambda: f"collectd to start:\n{daemon.log}")
    assert any(words in line for line in daemon.complaints()), daemon.log


def complete(line, directory, setup="", prefix=(), path=ENVIRONMENT["PATH"]):
    """Types a line into an interactive bash, has readline insert every completion, and returns the new words."""
    keys = (f"source /usr/share/bash-completion/bash_completion; cd {directory}; {setup}\n"
            f"{line}\x1b*\x01echo typed: \n")
    output = run(*prefix, "setsid", "--wait", "bash", "--norc", "-i", input=keys,
                 env={"PATH": path, "TERM": "dumb", "INPUTRC": "/dev/null", "HISTFILE": "/dev/null"})
    assert "bash: " not in re.sub(r"bash: (cannot set terminal|no job control)", "", output), output
    result = re.search(r"^typed: (.*)", output, re.MULTILINE)[1]
    return set(result[len(re.match(r".*[ =]", line)[0]):].split())
