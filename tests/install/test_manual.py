"""The man pages and the completion, against what the command and the option table say."""

import re
import shutil

import pytest

from harness import COMMAND, SOURCE
from install.support import CONTRIB, ENVIRONMENT, VERSION, commands, complete, flags, run


def render(page):
    return run("groff", "-man", "-Tascii", "-P-cbou", "-rLL=200n", SOURCE / "docs/man" / page)


@pytest.fixture
def tab(tmp_path):
    (tmp_path / "a-directory").mkdir()
    (tmp_path / "a-file").touch()
    return lambda line: complete(line, tmp_path, setup=f"source {CONTRIB}/completion/perfjoule",
                                 path=f"{COMMAND.parent}:{ENVIRONMENT['PATH']}")


@pytest.mark.parametrize("page", ["perfjoule.1", "collectd-perfjoule.5"])
def test_groff_has_no_warning(page):
    assert run("groff", "-man", "-Tutf8", "-ww", "-z", SOURCE / "docs/man" / page) == ""


def test_every_command_and_flag_has_an_entry_and_no_other_does():
    page = render("perfjoule.1")
    sections = dict(re.findall(r"^(?:   )?(\w.*)\n((?:(?: {7}.*)?\n)*)", page, re.MULTILINE))
    assert [name for name in sections if name.islower() and " " not in name] == commands()

    for command in commands():
        has_no_options = command in ("bill", "export")
        common = sections["OPTIONS"].split("Every command but")[0] if has_no_options else sections["OPTIONS"]
        entry = r"^ {7}(?!--no-(?!price|carbon|market))(--[a-z-]+) ?(\S*)"
        entries = dict(re.findall(entry, sections[command] + common, re.MULTILINE))
        assert entries.keys() == flags(command).keys()
        for flag, value in flags(command).items():
            assert "|" not in value or entries[flag] == value


def test_every_copy_of_the_version_is_that_of_configure_ac(tmp_path):
    """contrib/set-version must change nothing now, and must leave no trace of this version when it is raised."""
    for name in ("configure.ac", "README.md"):
        shutil.copy(SOURCE / name, tmp_path)
    for name in ("contrib", "docs"):
        shutil.copytree(SOURCE / name, tmp_path / name)

    run(tmp_path / "contrib/set-version", VERSION)
    for name in ("contrib", "docs"):
        run("diff", "--recursive", SOURCE / name, tmp_path / name)
    run(tmp_path / "contrib/set-version", "98.7.6")
    left = run("grep", "-rlIF", VERSION, ".", cwd=tmp_path).split()
    assert set(left) <= {"./docs/upgrading.md"} and run(COMMAND, "--version").split() == ["perfjoule", VERSION]


def test_every_option_has_an_entry():
    table = (SOURCE / "src/config/options.c").read_text()
    options = render("collectd-perfjoule.5").split("\nOPTIONS\n")[1].split("\nEVENTS\n")[0]
    entries = dict(re.findall(r"^ {7}<?([A-Z]\w+) (\S+)", options.replace("Of these", "of these"), re.MULTILINE))

    assert set(entries) == {*re.findall(r'\{"(\w+)", PJ_OPTION', table), "Process"}
    assert set(re.findall(r'\.keywords = "(.*?)"', table)) <= set(entries.values())


def test_commands_and_flags_complete(tab):
    assert tab("perfjoule ") == set(commands())
    for command in commands():
        assert {word for word in tab(f"perfjoule {command} --") if not word.startswith("--no-")} == \
            {word for word in (*flags(command), "--help") if not word.startswith("--no-")}


def test_every_negation_that_is_offered_is_taken(tab):
    offered = tab("perfjoule check --no-")
    assert "--no-report-memory" in offered
    run(COMMAND, "check", *offered, "--help")


@pytest.mark.parametrize("line, words", [
    ("perfjoule --v", "--version"),
    ("perfjoule check --engine ", "Auto Groups BPF CpuStat"),
    ("perfjoule check --engine=b", "BPF"),
    ("perfjoule check --energy-source P", "Perf Powercap"),
    ("perfjoule top --sort m", "misses memory mpki"),
    ("perfjoule top --json --group ", "workload pod namespace"),
    ("perfjoule top --count ", ""),
    ("perfjoule check --host-root a", "a-directory"),
    ("perfjoule stat --output a", "a-directory a-file"),
    ("perfjoule stat --cgroup a", "a-directory"),
    ("perfjoule stat --repeat 3 --engine=BPF --events cycles:u --js", "--json"),
    ("perfjoule stat --repeat 3 -- sha256s", "sha256sum"),
    ("perfjoule stat --repeat=3 sha256s", "sha256sum"),
    ("perfjoule stat -- perfjoule ev", "events"),
    ("perfjoule nonsense --e", "--e"),
])
def test_values_complete(tab, line, words):
    assert {word.rstrip("/") for word in tab(line)} == set(words.split())
