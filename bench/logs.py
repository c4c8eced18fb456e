"""Measures following a database's log, beside Postgres's own subscription and Debezium."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psycopg2
from databases import Database, MySql, Postgres
from harness import MIB, BaseBench, print_row, run_jobs
from results import Rows, in_database, in_store
from timing import Cost, process

SOURCE, MYSQL = Postgres("bench_log", has_log=True), MySql("bench_log", has_log=True)
TARGET, SUBSCRIBER = Postgres("bench_log"), Postgres("bench_subscriber")

COLUMNS = {
    "id": "bigint",
    "customer": "integer",
    "amount": "decimal(12,2)",
    "status": "text",
    "note": "text",
    "day": "date",
}
TABLE = f"create table orders ({', '.join(map(' '.join, COLUMNS.items()))}, primary key (id))"

ROWS, TRANSACTIONS = 1_000_000, 500
RATE = 300


@dataclass(frozen=True)
class Bench(BaseBench):
    """How often the backlog is timed, and for how long the log is followed."""

    turns: int
    minutes: float

    def sync(self, *flags: str) -> list[str | Path]:
        """The command that follows the source into the target."""
        return [self.binary, "sync", SOURCE.url, TARGET.url, "--cdc", *flags]


def insert(source: Database, first: int, last: int) -> str:
    """The SQL that adds these orders."""
    numbers = f"generate_series({first}, {last}) n"
    if source.kind == "mysql":
        counting = f"select {first} union all select n + 1 from r where n < {last}"
        numbers = f"(with recursive r (n) as ({counting}) select n from r) r"
    note = "concat('note ', n % 100003 * 7919)"
    values = f"n, n % 9973, n % 99991 / 100.0, 'open', {note}, date '2026-01-01'"
    deep = "/*+ set_var(cte_max_recursion_depth = 1G) */"
    return f"insert into orders select {deep} {values} from {numbers};"


@contextmanager
def orders(source: Database, rows: int) -> Iterator[None]:
    """A source with this many orders, and empty targets."""
    for database in (source, TARGET, SUBSCRIBER):
        database.recreate()
    try:
        source.execute(f"{TABLE}; {insert(source, 1, rows)}")
        yield
    finally:
        SUBSCRIBER.execute("drop subscription if exists bench")
        for database in (source, TARGET, SUBSCRIBER):
            database.drop()


def change(source: Database) -> None:
    """Make transactions of 400 inserts, and 400 updates and 200 deletes all over the table."""
    ids, statements = random.Random(1).sample(range(1, ROWS), TRANSACTIONS * 600), []
    for number in range(TRANSACTIONS):
        chosen, first = ids[number * 600 :][:600], ROWS + number * 400 + 1
        updated, deleted = (
            ",".join(map(str, it)) for it in (chosen[:400], chosen[400:])
        )
        statements.append(
            f"begin; update orders set amount = amount + 1, status = 'paid' where id in ({updated});"
            f"delete from orders where id in ({deleted});"
            f"{insert(source, first, first + 399)} commit;"
        )
    for start in range(0, TRANSACTIONS, 20):
        source.execute("".join(statements[start : start + 20]))


@contextmanager
def connected(database: Postgres) -> Iterator[Callable[[str], Any]]:
    """A way to run SQL, which gives its first value."""
    with closing(psycopg2.connect(database.url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()

        def run(sql: str) -> Any:
            cursor.execute(sql)
            return cursor.fetchone()[0] if cursor.description else None

        yield run


def require_same(source: Database, copy: Rows) -> None:
    """Stop unless a copy has the source's very rows."""
    if copy.digest(COLUMNS) != in_database(source, "orders").digest(COLUMNS):
        raise SystemExit(f"{copy.relation} differs from the source")


def debezium(source: Database, folder: Path, count: int) -> Cost:
    """Time Debezium on this many changes."""
    script = Path(__file__).with_name("debezium.py").resolve()
    command: list[str | Path] = [sys.executable, script, source.bare_url, str(count)]
    whole = process(command, folder)
    seconds, cpu = map(float, (folder / "cost").read_text().split())
    return replace(whole, seconds=seconds, cpu=cpu)


def subscription() -> Cost:
    """Time a subscription that was disabled, until it has the last order."""
    with connected(SUBSCRIBER) as run:
        started = time.perf_counter()
        run("alter subscription bench enable")
        while run("select max(id) from orders") < ROWS + TRANSACTIONS * 400:
            time.sleep(0.02)
        return Cost(time.perf_counter() - started, 0, 0)


def subscribe() -> None:
    """Make a subscription with the table's rows, and disable it."""
    SOURCE.execute("create publication bench for table orders")
    with connected(SUBSCRIBER) as run:
        run(TABLE)
        run(f"create subscription bench connection '{SOURCE.url}' publication bench")
        while not run("select srsubstate = 'r' from pg_subscription_rel"):
            time.sleep(0.1)
        run("alter subscription bench disable")


def backlog(bench: Bench) -> None:
    """Catch up with 500,000 changes. All readers of a source start from the same place."""
    costs: dict[str, list[Cost]] = defaultdict(list)
    for source in [SOURCE, MYSQL] * bench.turns:
        with orders(source, ROWS):
            project = f'[publisher.p]\nsource = {{ url = "{source.url}", cdc = true }}'
            stored, theirs = bench.project(project), bench.fresh()
            name = type(source).__name__
            process([bench.binary, "run"], stored)
            debezium(source, theirs, 0)
            if source == SOURCE:
                process(bench.sync(), synced := bench.fresh())
                subscribe()
            change(source)
            costs[f"{name} → store"].append(process([bench.binary, "run"], stored))
            costs[f"{name}, Debezium"].append(
                debezium(source, theirs, TRANSACTIONS * 1000)
            )
            require_same(source, in_store(stored, "orders"))
            if source == SOURCE:
                TARGET.execute("vacuum analyze")
                SUBSCRIBER.execute("vacuum analyze")
                TARGET.execute("checkpoint")
                costs["Postgres → Postgres"].append(process(bench.sync(), synced))
                TARGET.execute("checkpoint")
                costs["Postgres, subscription"].append(subscription())
                for copy in (TARGET, SUBSCRIBER):
                    require_same(source, in_database(copy, "orders"))
    for name, turns in costs.items():
        seconds = statistics.median(it.seconds for it in turns)
        peak = max(it.peak_bytes for it in turns) // MIB
        print_row(name, f"{seconds:.2f} s" + (f", {peak} MiB" if peak else ""))


def transaction(bench: Bench) -> None:
    """Follow one transaction of 5,000,000 rows."""
    with orders(SOURCE, ROWS):
        process(bench.sync(), folder := bench.fresh())
        update = "update orders set status = 'paid';"
        SOURCE.execute(update + insert(SOURCE, ROWS + 1, 5_000_000))
        cost = process(bench.sync(), folder)
        require_same(SOURCE, in_database(TARGET, "orders"))
    figures = f"{cost.seconds:.1f} s, {cost.peak_bytes // MIB} MiB"
    print_row("one transaction of 5,000,000 rows", figures)


def write(rows: int, committed: list[float], stop: threading.Event) -> None:
    """Update a random order and add the next, at a steady rate, and note each commit's time."""
    with connected(SOURCE) as run:
        started = time.perf_counter()
        while not stop.is_set():
            time.sleep(max(0, started + len(committed) / RATE - time.perf_counter()))
            old, new = random.randint(1, rows), rows + len(committed) + 1
            update = f"update orders set amount = amount + 1 where id = {old};"
            run(update + insert(SOURCE, new, new))
            committed.append(time.perf_counter())


def latencies(rows: int, committed: list[float], seconds: float) -> list[float]:
    """How long each transaction of the next seconds takes to show in the target."""
    waits: list[float] = []
    first, end = len(committed), time.perf_counter() + seconds
    with connected(TARGET) as run:
        while time.perf_counter() < end:
            arrived, now = run("select max(id) from orders") - rows, time.perf_counter()
            waits += (now - it for it in committed[first + len(waits) : arrived])
            time.sleep(0.01)
    return waits


def size(folder: Path) -> int:
    """The bytes in a folder whose files come and go."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def following(bench: Bench) -> None:
    """Follow 300 transactions a second on 10,000,000 rows, and report each sixth of the time."""
    rows, folder, stop = 10_000_000, bench.fresh(), threading.Event()
    committed: list[float] = []
    held = "select pg_current_wal_lsn() - restart_lsn from pg_replication_slots"
    with orders(SOURCE, rows), connected(SOURCE) as run:
        process(bench.sync(), folder)
        for database in (SOURCE, TARGET):
            database.execute("vacuum analyze")
        command = bench.sync("--follow", "--keep=1m")
        with (
            subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as ours,
            ExitStack() as at_end,
        ):
            writer = threading.Thread(target=write, args=(rows, committed, stop))
            writer.start()
            for end in (ours.terminate, writer.join, stop.set):
                at_end.callback(end)
            for part in range(1, 7):
                waits = latencies(rows, committed, bench.minutes * 10)
                cuts = statistics.quantiles(waits, n=100)
                status = Path(f"/proc/{ours.pid}/status").read_text()
                memory = int(status.split("RssAnon:")[1].split()[0]) // 1024
                print_row(
                    f"following, to minute {bench.minutes * part / 6:g}",
                    f"{len(waits) / bench.minutes / 10:.0f} a second, "
                    f"median {cuts[49] * 1000:.0f} ms, 99th percentile {cuts[98] * 1000:.0f} ms, "
                    f"{memory} MiB of memory, {run(f'{held} where active') // MIB} MiB of log, "
                    f"a store of {size(folder) // MIB} MiB",
                )
        process(bench.sync(), folder)
        require_same(SOURCE, in_database(TARGET, "orders"))


JOBS: list[Callable[[Bench], None]] = [backlog, transaction, following]


def main() -> None:
    """Run the chosen jobs."""
    parser = argparse.ArgumentParser(prog="bench/run logs", description=__doc__)
    parser.add_argument("--turns", type=int, default=3, help="of the backlog")
    parser.add_argument("--minutes", type=float, default=30, help="of following")
    run_jobs(parser, Bench, JOBS)


if __name__ == "__main__":
    main()
