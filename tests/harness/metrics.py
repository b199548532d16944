"""Scrapes /metrics, and runs `perfjoule serve`."""

import http.client
import os
import re
import subprocess
from contextlib import closing

from . import COMMAND, free_port, wait_for
from .outcomes import BrokenInvariant

LABEL = r'([a-z_][a-z0-9_]*)="((?:[^"\\\n]|\\["\\n])*)"'
SAMPLE = re.compile(rf"(perfjoule_[a-z_]+)(?:\{{((?:{LABEL},?)+)\}})? (\d+(?:\.\d+)?)")


def unescape(text):
    return re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], text)


class Scrape:
    """Whatever a test is about, every line must be well formed, and no series may come twice."""

    def __init__(self, text):
        self.text, self.samples = text, {}
        for line in text.split("\n")[:-1]:
            if line.startswith("# "):
                continue
            if not (found := SAMPLE.fullmatch(line)):
                raise BrokenInvariant(line)
            labels = tuple((name, unescape(value)) for name, value in re.findall(LABEL, found[2] or ""))
            key = found[1].removeprefix("perfjoule_"), labels
            if key in self.samples:
                raise BrokenInvariant(f"twice: {line}")
            self.samples[key] = float(found[5])

    def find(self, metric, /, **wanted):
        return [
            (dict(labels), value)
            for (name, labels), value in self.samples.items()
            if name == metric and wanted.items() <= dict(labels).items()
        ]

    def sum(self, metric, /, **wanted):
        return sum(value for _, value in self.find(metric, **wanted))

    def value(self, metric, /, **wanted):
        ((_, value),) = self.find(metric, **wanted)
        return value

    def assert_promtool_finds_nothing(self):
        result = subprocess.run(["promtool", "check", "metrics"], input=self.text.encode(), capture_output=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


class Endpoint:
    def __init__(self, port=None, host="127.0.0.1"):
        self.host, self.port = host, port or free_port()
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    def ask(self, path, method="GET", agent="test", **headers):
        with closing(http.client.HTTPConnection(self.host, self.port, timeout=30)) as connection:
            connection.request(method, path, headers={"User-Agent": agent, **headers})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def scrape(self, agent="test"):
        status, text = self.ask("/metrics", agent=agent)
        assert status == 200, text
        return Scrape(text)

    def until(self, condition, agent="test"):
        """Returns the first scrape that meets it."""
        scrapes = [None]

        def met():
            scrapes[0] = self.scrape(agent)
            return condition(scrapes[0])

        wait_for(met, lambda: f"a condition:\n{scrapes[0].text[:20000]}", step=0.1)
        return scrapes[0]


class Serve(Endpoint):
    """It keeps no state file unless a flag names one."""

    def __init__(self, directory, *flags, prefix=(), command=COMMAND, port=None):
        super().__init__(port)
        self.output = directory / f"serve-{self.port}.log"
        words = [*prefix, command, "serve", "--listen", self.address, "--state-file=", "--interval=0.25", *flags]
        with self.output.open("wb") as output:
            self.process = subprocess.Popen(list(map(os.fspath, words)), stdout=output, stderr=output)
        self.pid = self.process.pid
        wait_for(lambda: "counting" in self.log or self.process.poll() is not None, lambda: self.log, timeout=120)

    @property
    def log(self):
        return self.output.read_text()

    def has_missed_switches(self):
        return "at every context switch" in self.log

    def stop(self):
        self.process.terminate()
        try:
            status = self.process.wait(30)
        finally:
            self.process.kill()
        assert "Sanitizer" not in self.log and "runtime error" not in self.log, self.log
        return status
