"""Reads ledgers as the docs say, and writes made-up ones for bills whose answer is known."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

from . import SOURCE
from .command import perfjoule

SAMPLE = SOURCE / "tests/data/ledger-v1.db"
DOMAINS = ("package", "dram", "estimated", "rest", "accelerator")
KWH, HOUR, BERLIN = 3_600_000, 3600, "Europe/Berlin"


def at(text, zone="UTC"):
    return int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp())


MARCH = at("2026-03-01")


def query(path, sql, *values):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        return db.execute(sql, values).fetchall()


def run_sql(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


def total_uj(path, where="1"):
    return query(path, f"SELECT coalesce(sum(energy_uj), 0) FROM energy WHERE {where}")[0][0]


def run(*words, zone="UTC"):
    return perfjoule("bill", *words, prefix=["env", f"TZ={zone}"])


def export(ledger, directory):
    """Returns the file that it wrote."""
    directory.mkdir(exist_ok=True)
    result = perfjoule("export", "--json", ledger, directory)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return Path(json.loads(result.stdout)["file"])


def bill(*words, zone="UTC"):
    """With exact numbers. Every bill must add up."""
    result = run("--json", *words, zone=zone)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout, parse_float=Decimal)
    unallocated = found["unallocated"]["idle_joules"] + found["unallocated"]["other_joules"]
    assert sum(row["joules"] for row in found["rows"]) + unallocated == found["metered_joules"]
    assert sum(row["joules"] for row in found["unallocated_rows"]) == unallocated
    return found


def by_keys(found, figure="joules"):
    return {" ".join(row["keys"].values()): row[figure] for row in found["rows"]}


class MadeUp:
    """A ledger of version 1, with the released sample's schema. Its export is one of version 2."""

    def __init__(self, path, host="node1", id=None, inside=""):
        self.path, self.db, self.ids = path, sqlite3.connect(path, isolation_level=None), {}
        self.db.execute("PRAGMA synchronous = OFF")
        for (sql,) in query(SAMPLE, "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"):
            self.db.execute(sql)
        for pragma in ("application_id", "user_version"):
            self.db.execute(f"PRAGMA {pragma} = {query(SAMPLE, f'PRAGMA {pragma}')[0][0]}")
        self.db.execute("INSERT INTO ledger VALUES (?, ?, 0, '', 0, ?)", (id or f"id-{host}", host, inside))

    def clone(self, path, host):
        """A copy of the file, which goes on under this name."""
        clone = MadeUp(path)
        self.db.backup(clone.db)
        clone.db.execute("UPDATE ledger SET host = ?", (host,))
        clone.ids = dict(self.ids)
        return clone

    def workload(self, name):
        """A name is NAME or NAME/TEAM. One such as k8s_shop_api_app is in the namespace shop."""
        if name not in self.ids:
            own, _, team = name.partition("/")
            namespace = own.split("_")[1] if own.startswith("k8s_") else ""
            values = (own, namespace, json.dumps({"team": team or "unassigned"}, ensure_ascii=False))
            sql = "INSERT INTO workloads VALUES (NULL, ?, 'container', ?, '', '', '', '', '', ?, 0)"
            self.ids[name] = self.db.execute(sql, values).lastrowid
        return self.ids[name]

    def period(self, start, usage, idle=0, other=0, seconds=3600, domain="package", has_floor=True, part=None):
        """`usage` has for each name its joules, or those with CPU seconds and requested CPU seconds.

        `part` is from which second to which the period is metered. Several parts add up, as in the daemon.
        """
        first, last = (start + second for second in part or (0, seconds))
        rows = []
        self.db.execute("BEGIN")
        for name, figures in usage.items():
            joules, cpu, requested = figures if isinstance(figures, tuple) else (figures, 1, 0)
            rows.append((start, self.workload(name), *(round(x * 10**6) for x in (cpu, requested, joules))))
        energy = ", ".join("?" if column == domain else "0" for column in DOMAINS)
        sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in ("cpu_us", "requested_us", f"{domain}_uj"))
        sql = f"INSERT INTO usage VALUES (?, ?, ?, ?, {energy}, 0) ON CONFLICT DO UPDATE SET {sums}"
        self.db.executemany(sql, rows)

        shared, idle, other = sum(row[-1] for row in rows), round(idle * 10**6), round(other * 10**6)
        books = (start, domain, shared + idle + other, idle, other, 0 if has_floor else shared)
        sums = "measured_uj = measured_uj + ?3, idle_uj = idle_uj + ?4, other_uj = other_uj + ?5"
        sql = f"INSERT INTO books VALUES (?1, ?2, ?3, ?4, ?5, ?6, 'Model', 100) ON CONFLICT DO UPDATE SET {sums}"
        self.db.execute(sql, books)
        sql = """INSERT INTO periods SELECT ?1, ?2, (?4 - ?3) * 1000000000, ?3, ?4, inside_host FROM ledger WHERE true
            ON CONFLICT DO UPDATE SET metered_ns = metered_ns + excluded.metered_ns,
            first_second = min(first_second, ?3), last_second = max(last_second, ?4)"""
        self.db.execute(sql, (start, seconds, first, last))
        span = (first * 10**9, last * 10**9)
        if not self.db.execute("UPDATE metered SET end_ns = ?2 WHERE end_ns = ?1", span).rowcount:
            self.db.execute("INSERT INTO metered VALUES (?, ?)", span)
        self.db.execute("UPDATE ledger SET revision = revision + 1")
        self.db.execute("COMMIT")
        return self
