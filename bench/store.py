"""Measures how the store's work grows with a table's size, its history and its width."""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from duck import connect, literal
from harness import MIB, BaseBench, print_row, run_jobs
from timing import Cost, process, with_output

SMALL = 100_000

# SQL for the key of row `n`.
KEYS = {"keys in order": "n", "random text keys": "md5(n::text)"}

MERGE = """
[publisher.t]
source = "rows.parquet"
tables = ["t"]
[table.t]
kind = "merge"
key = ["id"]
"""


@dataclass(frozen=True)
class Bench(BaseBench):
    """The size of a large table."""

    rows: int

    def merge(self, project: Path, key: str, numbers: str, turn: int) -> Cost:
        """Merge the rows that have these numbers, with values that differ in each turn."""
        rows = f"""select {key} id, (hash(n, {turn}) >> 1)::bigint amount, n % 1000 kind,
                   md5((n + {turn})::text) note from {numbers} r(n)"""
        connect().execute(f"copy ({rows}) to {literal(project / 'rows.parquet')}")
        return process([self.binary, "run"], project)

    def select(self, project: Path, key: str, number: int) -> Cost:
        """Select the row that has this number, by its key."""
        found = connect().execute(f"select {key}::text from (select {number} n)")
        value = found.fetchall()[0][0]
        query = f"select kind from t where id = {literal(value)}"
        cost, printed = with_output(
            [self.binary, "sql", query, "--format", "csv"], project
        )
        if printed.split() != ["kind", str(number % 1000)]:
            raise SystemExit(f"{query} gave {printed}")
        return cost


def ten_of(rows: int, turn: int) -> str:
    """SQL for the numbers of ten rows from all over a table."""
    return f"range({turn * 37}, {rows}, {rows // 10})"


def lookups(bench: Bench) -> None:
    """Merge ten rows and select one, in a small table and a large one."""
    for label, key in KEYS.items():
        projects = {rows: bench.project(MERGE) for rows in (SMALL, bench.rows)}
        times: dict[tuple[str, int], list[float]] = {}
        for rows, project in projects.items():
            bench.merge(project, key, f"range({rows})", 0)
            first = bench.merge(project, key, ten_of(rows, 1), 1)
        print_row(f"{label}: the first merge", f"{first.seconds:.2f} s")
        for turn in range(2, 11):
            for rows, project in projects.items():
                merge = bench.merge(project, key, ten_of(rows, turn), turn)
                select = bench.select(project, key, rows // 11 * turn)
                times.setdefault(("merge 10 rows", rows), []).append(merge.seconds)
                times.setdefault(("select one", rows), []).append(select.seconds)
        for job in ("merge 10 rows", "select one"):
            small, large = (statistics.median(times[job, rows]) for rows in projects)
            figures = f"{small * 1000:.0f} ms, then {large * 1000:.0f} ms"
            print_row(f"{label}: {job}", f"{figures}: {large / small:.2f}x")


def loopback_bytes() -> int:
    """All that this machine has sent to itself."""
    return int(Path("/sys/class/net/lo/statistics/rx_bytes").read_text())


@contextmanager
def database() -> Iterator[str]:
    """Make an empty Postgres database, and give its URL."""
    server, name = os.environ["TABLECAST_TEST_POSTGRES_URL"], f"b{uuid.uuid4().hex}"
    process(["psql", server, "--command", f"create database {name}"], Path())
    try:
        yield f"{server.rsplit('/', 1)[0]}/{name}"
    finally:
        process(["psql", server, "--command", f"drop database {name}"], Path())


def shared(bench: Bench) -> None:
    """Count the bytes that pass for those jobs, on Postgres and MinIO."""
    for ours, theirs in [
        ("ENDPOINT", "AWS_ENDPOINT_URL"),
        ("ACCESS_KEY_ID", "AWS_ACCESS_KEY_ID"),
        ("SECRET_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY"),
    ]:
        os.environ[theirs] = os.environ[f"TABLECAST_TEST_S3_{ours}"]
    for label, key in KEYS.items():
        with database() as url:
            data = f"s3://{os.environ['TABLECAST_TEST_S3_BUCKET']}/{uuid.uuid4()}"
            store = f"[store]\ncatalog = {json.dumps(url)}\ndata = {json.dumps(data)}"
            project = bench.project(store + MERGE)
            bench.merge(project, key, f"range({bench.rows})", 0)
            bench.merge(project, key, ten_of(bench.rows, 1), 1)
            sizes = "select sum(file_size_bytes) from ducklake_data_file"
            table = int(with_output(["psql", url, "-Atc", sizes], project)[1])
            start = loopback_bytes()
            bench.merge(project, key, ten_of(bench.rows, 2), 2)
            merged = loopback_bytes()
            bench.select(project, key, bench.rows // 3)
            shares = (merged - start) / table, (loopback_bytes() - merged) / table
            figures = f"{shares[0]:.2%} and {shares[1]:.2%} of {table // MIB} MiB"
            print_row(f"{label}: bytes moved by a merge and a select", figures)
            process([bench.binary, "drop", "t"], project)
            process([bench.binary, "gc"], project)


def history(bench: Bench) -> None:
    """Commit ten random updates at a time, ten thousand times, under `serve`."""

    def project_of(query: str) -> str:
        return f"""
            [serve]
            listen = "127.0.0.1:0"
            [generator.t]
            every = "1ms"
            sql = "select id, random() as amount from ({query}) as r(id)"
            [table.t]
            kind = "merge"
            key = ["id"]"""

    project = bench.project(
        project_of(f"select * from generate_series(1, {bench.rows})")
    )
    process([bench.binary, "run", "t"], project)
    ten = f"select ceil(random() * {bench.rows})::int8 from generate_series(1, 10)"
    (project / "tablecast.toml").write_text(project_of(ten))
    catalog = sqlite3.connect(project / ".tablecast/catalog.db")
    used = """select (select max(number) from tablecast_version),
        (select sum(file_size_bytes) from ducklake_data_file)
        + (select total(file_size_bytes) from ducklake_delete_file)
        + (select page_count * page_size from pragma_page_count, pragma_page_size)"""
    marks = []
    command = [str(bench.binary), "serve"]
    with subprocess.Popen(command, cwd=project, stderr=subprocess.DEVNULL) as serve:
        for commits in (1000, 2000, 9000, 10_000):
            head = "select head from tablecast_table"
            while catalog.execute(head).fetchall()[0][0] < commits:
                if serve.poll() is not None:
                    raise SystemExit("serve stopped")
                time.sleep(0.05)
            marks.append((*catalog.execute(used).fetchall()[0], time.perf_counter()))
        serve.terminate()
    for label, (start, end) in {"second": marks[:2], "last": marks[2:]}.items():
        count, size, seconds = (b - a for a, b in zip(start, end, strict=True))
        figures = f"{seconds / count * 1000:.1f} ms and {size / count:.0f} bytes"
        print_row(f"a commit of the {label} 1,000", figures)


def commit_rate(bench: Bench, store: str, snapshots: Callable[[Path], str]) -> float:
    """The commits a second of eight clocks under one `serve`, over ten seconds."""
    clocks = "".join(f'[generator.t{it}]\ntime = "1ms"\n' for it in range(8))
    project = bench.project(f"{store}\n{clocks}")
    command = [str(bench.binary), "serve", "--listen=127.0.0.1:0"]
    marks = []
    with subprocess.Popen(command, cwd=project, stderr=subprocess.DEVNULL) as serve:
        for pause in (3, 10):
            time.sleep(pause)
            if serve.poll() is not None:
                raise SystemExit("serve stopped")
            marks.append((int(snapshots(project)), time.perf_counter()))
        serve.terminate()
    (first, started), (last, ended) = marks
    return (last - first) / (ended - started)


def commits(bench: Bench) -> None:
    """Count the commits that a store takes, with its catalog in SQLite and in Postgres."""
    newest = "select max(snapshot_id) from ducklake_snapshot"

    def in_sqlite(project: Path) -> str:
        with closing(sqlite3.connect(project / ".tablecast/catalog.db")) as catalog:
            return str(catalog.execute(newest).fetchone()[0])

    print_row("commits a second, embedded", f"{commit_rate(bench, '', in_sqlite):.0f}")
    with database() as url:
        store = f'[store]\ncatalog = {json.dumps(url)}\ndata = "data"'
        psql: list[str | Path] = ["psql", url, "-Atc", newest]
        rate = commit_rate(bench, store, lambda it: with_output(psql, it)[1])
    print_row("commits a second, in Postgres", f"{rate:.0f}")


def memory(bench: Bench) -> None:
    """Load a very wide file, and build the indexes of ten times the large table."""
    project = bench.project('[publisher.t]\nsource = "wide.csv"')
    columns = range(20_000)
    lines = (",".join(f"{start}{it}" for it in columns) for start in ("c", "1", "2"))
    (project / "wide.csv").write_text("\n".join(lines))
    cost = process([bench.binary, "run"], project)
    print_row("20,000 columns", f"{cost.seconds:.2f} s, {cost.peak_bytes // MIB} MiB")

    project, rows = bench.project(MERGE), bench.rows * 10
    for numbers, amount in [(f"range({rows})", 0), (ten_of(rows, 1), 1)]:
        keys = f"select (hash(n) >> 1)::bigint id, {amount} amount from {numbers} r(n)"
        connect().execute(f"copy ({keys}) to {literal(project / 'rows.parquet')}")
        cost = process([bench.binary, "run"], project)
    figures = f"{cost.seconds:.2f} s, {cost.peak_bytes // MIB} MiB"
    print_row(f"indexing {rows:,} keys", figures)


JOBS: list[Callable[[Bench], None]] = [lookups, shared, history, commits, memory]


def main() -> None:
    """Run the chosen jobs."""
    parser = argparse.ArgumentParser(prog="bench/run store", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of a large table")
    run_jobs(parser, Bench, JOBS)


if __name__ == "__main__":
    main()
