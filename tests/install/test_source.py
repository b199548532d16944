"""From a clone and from the tarball. These build what is committed, not the working tree."""

import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from harness.ledger import SAMPLE, total_uj
from install.support import UNIT, VERSION, assert_complains, assert_counts, expected_files, files_below, run, script


@pytest.fixture(scope="module")
def builds(clone, tmp_path_factory):
    """Three installations from one build directory, which is then removed."""
    top = tmp_path_factory.mktemp("builds")
    (top / "build").mkdir()
    [pc] = [line for line in run("dpkg", "--listfiles", "libcgroup-dev").splitlines() if line.endswith(".pc")]
    lean = ["--without-bpf", "--without-libmicrohttpd", f"--with-plugindir={top}/lean/elsewhere"]
    for name, flags, hide in (
        ("usual", [], ["true"]),
        ("alone", ["--without-collectd"], ["mount", "-t", "tmpfs", "none", "/usr/include/collectd"]),
        ("lean", lean, ["mount", "--bind", "/dev/null", pc]),
    ):
        configure = [clone / "configure", f"--prefix={top / name}", "CFLAGS=-O0", *flags]
        steps = script(hide, configure, ["make", "-j2"], ["make", "install"])
        run("unshare", "--mount", "bash", "-c", steps, cwd=top / "build")
    run("rm", "-r", top / "build")
    return top


def test_a_prefix_gets_everything(builds):
    assert files_below(builds / "usual") == expected_files("lib/collectd")


def test_a_clone_does_the_main_job(builds, collectd, cgroups, engine):
    cgroups.make("job")
    assert_counts(collectd(Engine=engine, plugin_dir=builds / "usual/lib/collectd"), cgroups)
    assert "Cgroups can be counted" in run(builds / "usual/bin/perfjoule", "check", "--cgroup-root", cgroups.root)


def test_the_export_script_runs_its_own_installations_command(builds, tmp_path):
    run(builds / "usual/share/perfjoule/ledger/export", SAMPLE, tmp_path, env={"PATH": "/nowhere"})
    assert [total_uj(copy) for copy in tmp_path.iterdir()] == [total_uj(SAMPLE)]


def test_without_collectd_there_is_all_but_the_plugin(builds):
    assert files_below(builds / "alone") == expected_files("none") - {"none/perfjoule.so"}
    assert f"\nExecStart={builds}/alone/bin/perfjoule serve " in (builds / "alone" / UNIT).read_text()


def test_without_libmicrohttpd_serve_says_what_to_install(builds, cgroups):
    output = run(builds / "lean/bin/perfjoule", "serve", "--cgroup-root", cgroups.root, "--state-file=", status=1)
    assert "Install libmicrohttpd-dev" in output


def test_with_plugindir_is_honoured(builds):
    assert files_below(builds / "lean") == expected_files("elsewhere")


def test_without_bpf_and_libcgroup_it_counts_with_groups(builds, collectd, cgroups):
    cgroups.make("job")
    for library in ("libbpf", "libcgroup", "libmicrohttpd"):
        assert library in run("ldd", builds / "usual/lib/collectd/perfjoule.so")
        assert library not in run("ldd", builds / "lean/elsewhere/perfjoule.so")
    assert_counts(collectd(plugin_dir=builds / "lean/elsewhere"), cgroups)


def test_without_bpf_says_so_when_it_is_asked_for(builds, prepare, cgroups):
    cgroups.make("job")
    daemon = prepare(Engine="BPF", plugin_dir=builds / "lean/elsewhere").launch("-f")
    assert_complains(daemon, "--without-bpf")


@pytest.mark.parametrize("package, pattern", [
    ("collectd-dev", "/usr/include/collectd"),
    ("libpfm4-dev", "/usr/include/perfmon"),
    ("libjansson-dev", r".*/jansson\.pc"),
    ("libcsv-dev", "/usr/include/csv.h"),
    ("libmd-dev", r".*/libmd\.pc"),
    ("libncurses-dev", r".*/ncurses\.pc"),
    ("libbpf-dev", r".*/libbpf\.pc"),
    ("clang", "/usr/bin/clang"),
    ("bpftool", "/usr/sbin/bpftool"),
])
def test_configure_names_the_missing_package(clone, tmp_path, package, pattern):
    [path] = [line for line in run("dpkg", "--listfiles", package).splitlines() if re.fullmatch(pattern, line)]
    hide = ["mount", "--bind", tmp_path if Path(path).is_dir() else "/dev/null", path]

    output = run("unshare", "--mount", "bash", "-c", script(hide, [clone / "configure"]), cwd=tmp_path, status=1)
    assert f"install {package} (Debian)" in output.splitlines()[-1]


def test_distcheck_passes_and_the_tarball_is_whole(clone, tarball):
    with tarfile.open(tarball) as archive:
        names = {name.removeprefix(f"perfjoule-{VERSION}/") for name in archive.getnames()}
    assert set(run("git", "ls-files", "src", "contrib", "docs", "COPYING", "README.md", cwd=clone).split()) <= names
    assert not [name for name in names if "__pycache__" in name]


@pytest.fixture
def collectd_source(tmp_path):
    """Debian's copy of collectd's own tarball, fetched with lists of our own."""
    uri, suite = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Component: main",
                     "Identifier: Packages", "Codename: bookworm").split()[:2]
    (tmp_path / "lists/partial").mkdir(parents=True)
    (tmp_path / "sources.list").write_text(f"deb-src {uri} {suite} main\n")
    settings = {"Dir::Etc::SourceList": tmp_path / "sources.list", "Dir::Etc::SourceParts": "/dev/null",
                "Dir::State::Lists": tmp_path / "lists", "Dir::Cache": tmp_path, "APT::Sandbox::User": "root"}
    apt = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt, "update", env=os.environ)
    run(*apt, "source", "--download-only", "--tar-only", "collectd", cwd=tmp_path, env=os.environ)
    return next(tmp_path.glob("collectd_*.orig.tar.*"))


def test_the_rpm_builds_without_collectds_headers(tarball, collectd_source, collectd, cgroups, tmp_path):
    """Debian's rpm knows of no installed package, hence --nodeps. tar goes by what a file holds, not by its name."""
    rpm_flags = ["--dbpath", tmp_path / "database"]
    collectd_source.rename(tmp_path / "collectd-5.12.0.tar.bz2")
    build = ["rpmbuild", *rpm_flags, "-tb", "--nodeps", "--noclean", f"--define=_topdir {tmp_path}",
             "--define=optflags -O0", "--define=_libdir /usr/lib64", shutil.copy(tarball, tmp_path)]
    hide = ["mount", "-t", "tmpfs", "none", "/usr/include/collectd"]
    run("unshare", "--mount", "bash", "-c", script(hide, build), env={"HOME": str(tmp_path)})
    [package] = tmp_path.glob(f"RPMS/*/perfjoule-{VERSION}-*.rpm")

    listing = run("rpm", *rpm_flags, "--query", "--list", "--package", package).split()
    assert expected_files("lib64/collectd") <= {name.removeprefix("/usr/").removesuffix(".gz") for name in listing}
    assert "collectd" not in run("rpm", *rpm_flags, "-qp", "--requires", package)
    assert "collectd < 5.12" in run("rpm", *rpm_flags, "-qp", "--conflicts", package)

    cgroups.make("job")
    assert_counts(collectd(plugin_dir=next(tmp_path.glob("BUILDROOT/*/usr/lib64/collectd"))), cgroups)
