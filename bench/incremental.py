"""Measures incremental SQL, beside our own full run and DuckDB recomputing to Parquet."""

import argparse
import csv
import json
import os
import random
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
from duck import connect, literal
from harness import BaseBench, print_row, run_jobs
from logs import SOURCE, TARGET, connected
from queries import difference, tpch
from timing import process, with_output

SMALL = 100_000
SHARES = [0.001, 0.01, 0.1, 0.3, 1, 2, 3, 10, 100]


@dataclass(frozen=True)
class Model:
    """A query, and the key of its table."""

    sql: str
    key: Sequence[str] = ()


JOINED = "from orders join customers on customers.id = customer_id"
MODELS = {
    "joined": Model(f"select orders.id, amount, day, name, region {JOINED}", ["id"]),
    "by_customer": Model(
        f"select customer_id, name, count(*) as n, sum(amount) as total {JOINED} group by 1, 2",
        ["customer_id"],
    ),
    "by_status": Model("select status, sum(amount) as total from orders group by 1"),
    "top_order": Model(
        """select customer_id, id, amount from (select *, row_number() over
           (partition by customer_id order by amount desc, id) as place from orders) ranked
           where place = 1""",
        ["customer_id"],
    ),
}

TPCH_KEYS = {
    "region": ["r_regionkey"],
    "nation": ["n_nationkey"],
    "supplier": ["s_suppkey"],
    "customer": ["c_custkey"],
    "part": ["p_partkey"],
    "partsupp": ["ps_partkey", "ps_suppkey"],
    "orders": ["o_orderkey"],
    "lineitem": ["l_orderkey", "l_linenumber"],
}
TPCH_TIMED = {
    "q1": ["l_returnflag", "l_linestatus"],
    "q3": ["l_orderkey"],
    "q5": ["n_name"],
    "q10": ["c_custkey"],
}


@dataclass(frozen=True)
class Bench(BaseBench):
    """How many orders there are, and how often each thing is timed."""

    rows: int
    turns: int


class Project:
    """Tables that are read from DuckDB's, and each model twice: as it is, and as `full_NAME`."""

    def __init__(
        self,
        bench: Bench,
        kind: str,
        keys: Mapping[str, Sequence[str]],
        models: Mapping[str, Model],
    ) -> None:
        """Write the project file. Every transformer is run by hand."""
        self.binary, self.duck = bench.binary, connect()
        sections = [
            f'[publisher.load_{table}]\nsource = "{table}.parquet"\ntables = ["{table}"]\n'
            f'[table.{table}]\nkind = "{kind}"\nkey = {json.dumps(key)}'
            for table, key in keys.items()
        ]
        for name, model in models.items():
            for table, option in [(name, ""), (f"full_{name}", "incremental = false")]:
                sections.append(
                    f"[transformer.{table}]\ntrigger_by = []\n{option}\n"
                    f"sql.{table} = {json.dumps(model.sql)}\n"
                    f"[table.{table}]\nkey = {json.dumps(model.key)}"
                )
        self.folder = bench.project("\n".join(sections))

    def load(self, table: str, rows: str) -> None:
        """Publish the rows of a query of DuckDB's."""
        file = self.folder / f"{table}.parquet"
        self.duck.execute(f"copy ({rows}) to {literal(file)}")
        self.run(f"load_{table}")

    def run(self, *functions: str) -> float:
        """Time a run, as a whole process."""
        return process([self.binary, "run", *functions], self.folder).seconds

    def csv(self, *command: str) -> str:
        """What a command prints."""
        return with_output([self.binary, *command, "--format=csv"], self.folder)[1]

    def last(self, function: str) -> dict[str, str]:
        """The record of a function's last run."""
        return next(csv.DictReader(self.csv("runs", function).splitlines()))

    def how(self, function: str) -> str:
        """How a function's last run computed its table."""
        return self.last(function)["computed"].split("` ", 1)[1]

    def run_both(self, name: str) -> tuple[float, ...]:
        """Time a model and its full run: as whole processes, and then by their records."""
        both = [name, f"full_{name}"]
        whole = [self.run(it) for it in both]
        return (*whole, *(float(self.last(it)["seconds"]) for it in both))

    def require_same(self, names: Iterable[str]) -> None:
        """Stop unless each model's table is that of its full run."""
        for name in names:
            rows = f"select * from {name} except select * from full_{name}"
            sizes = (
                f"(select count(*) from {name}) - (select count(*) from full_{name})"
            )
            query = f"select count(*) + abs({sizes}) as wrong from ({rows}) differing"
            if self.csv("sql", query).split() != ["wrong", "0"]:
                raise SystemExit(f"{name} differs from its full run")


def shop(bench: Bench, rows: int) -> Project:
    """Orders, each of one of a tenth as many customers, with every model computed."""
    project = Project(bench, "merge", {"orders": ["id"], "customers": ["id"]}, MODELS)
    project.duck.execute(f"""
        create table customers as select n id, 'customer ' || n as name, n % 50 region
        from range({rows // 10}) r(n);
        create table orders as select n id, (hash(n) % {rows // 10})::bigint customer_id,
            (hash(n, 1) % 100000 / 100)::decimal(12, 2) amount,
            ['open', 'paid', 'sent'][n % 3 + 1] status, date '2026-01-01' + (n % 365)::int as day
        from range({rows}) r(n)""")
    for table in ["customers", "orders"]:
        project.load(table, f"from {table}")
    project.run(*MODELS, *(f"full_{name}" for name in MODELS))
    return project


def change(project: Project, rows: int, count: int) -> None:
    """Give so many orders, from all over the table, other amounts."""
    chosen = f"(id * 7919 + {random.randrange(rows)}) % {rows} < {count}"
    project.duck.execute(f"update orders set amount = amount + 1 where {chosen}")
    project.load("orders", f"from orders where {chosen}")


def recompute(duck: duckdb.DuckDBPyConnection, folder: Path) -> float:
    """Time DuckDB on all the models, from Parquet to Parquet."""
    fresh = connect()
    for table in ["orders", "customers"]:
        file = literal(folder / f"all_{table}.parquet")
        duck.execute(f"copy {table} to {file}")
        fresh.execute(f"create view {table} as from {file}")
    started = time.perf_counter()
    for name, model in MODELS.items():
        fresh.execute(f"copy ({model.sql}) to {literal(folder / f'{name}.parquet')}")
    return time.perf_counter() - started


def ten_orders(bench: Bench) -> None:
    """Follow 10 changed orders through the four models, at two sizes."""
    for rows in [SMALL, bench.rows]:
        project, ours = shop(bench, rows), []
        for _ in range(10):
            change(project, rows, 10)
            ours.append(project.run(*MODELS))
        ways = {project.how(name) for name in MODELS}
        full = project.run(*(f"full_{name}" for name in MODELS))
        project.require_same(MODELS)
        duck = [recompute(project.duck, project.folder) for _ in range(bench.turns)]
        print_row(
            f"10 of {rows:,} orders",
            f"{statistics.median(ours[1:]):.3f} s {', '.join(ways)}, and {ours[0]:.2f} s the first "
            f"time; our full run {full:.2f} s; DuckDB {statistics.median(duck):.2f} s",
        )


def shares(bench: Bench) -> None:
    """Change ever more of the orders, and time each model beside its full run."""
    project = shop(bench, bench.rows)
    for share in SHARES:
        ratios: dict[str, list[float]] = {name: [] for name in MODELS}
        for turn in range(bench.turns):
            # A small change first, so that the groups are stored and the indexes built.
            change(project, bench.rows, 10)
            project.run(*MODELS)
            change(project, bench.rows, round(bench.rows * share / 100))
            for name, own in ratios.items():
                # Each goes first in turn.
                both = [name, f"full_{name}"][:: (-1) ** turn]
                seconds = {it: project.run(it) for it in both}
                own.append(seconds[name] / seconds[f"full_{name}"])
        cells = (
            f"{name} {statistics.median(own):.2f}"
            + ("" if project.how(name) == "incrementally" else " (in full)")
            for name, own in ratios.items()
        )
        print_row(f"{share:g}% changed, ÷ our full run", ", ".join(cells))
    project.require_same(MODELS)


def tpch_project(
    bench: Bench, models: Callable[[Mapping[str, str]], dict[str, Model]]
) -> tuple[Project, dict[str, Model]]:
    """TPC-H at scale 1, with these models of its queries computed."""
    data = Path.home() / ".cache/tablecast/queries"
    data.mkdir(parents=True, exist_ok=True)
    workload = tpch(data, 1)
    chosen = models(
        {name.lower(): sql.strip(";\n ") for name, sql in workload.queries.items()}
    )
    project = Project(bench, "snapshot", TPCH_KEYS, chosen)
    for table in TPCH_KEYS:
        file = literal(workload.folder / f"{table}.parquet")
        project.duck.execute(f"create table {table} as from {file}")
        project.load(table, f"from {table}")
    project.run(*chosen)
    return project, chosen


def change_newest(project: Project) -> None:
    """Of the newest 0.1% of orders, move a third to new keys, and change the rest and all their lines."""
    newest = "select o_orderkey from orders order by 1 desc limit 1500"
    project.duck.execute(f"""
        create or replace table newest as {newest};
        update orders set o_orderdate = o_orderdate + 1, o_totalprice = o_totalprice + 1
        where o_orderkey in (from newest);
        update lineitem set l_extendedprice = l_extendedprice + 1, l_quantity = l_quantity + 1
        where l_orderkey in (from newest);
        create or replace table moved as
        select o_orderkey was, (select max(o_orderkey) from orders) + row_number() over () fresh
        from newest where o_orderkey % 3 = 0;
        update orders set o_orderkey = fresh from moved where o_orderkey = was;
        update lineitem set l_orderkey = fresh from moved where l_orderkey = was""")
    for table in ["orders", "lineitem"]:
        project.load(table, f"from {table}")


def tpch_speed(bench: Bench) -> None:
    """Time four of TPC-H's queries, without `order by` and `limit`."""

    def models(queries: Mapping[str, str]) -> dict[str, Model]:
        return {
            name: Model(re.split("ORDER BY", queries[name])[0], key)
            for name, key in TPCH_TIMED.items()
        }

    project, chosen = tpch_project(bench, models)
    project.run(*(f"full_{name}" for name in chosen))
    times: dict[str, list[tuple[float, ...]]] = {name: [] for name in chosen}
    for _ in range(bench.turns + 1):
        change_newest(project)
        for name, own in times.items():
            own.append(project.run_both(name))
    project.require_same(chosen)
    for name, own in times.items():
        ours, full, our_run, full_run = map(
            statistics.median, zip(*own[1:], strict=True)
        )
        print_row(
            f"TPC-H {name}",
            f"{ours:.3f} s {project.how(name)}, {ours / full:.2f} of {full:.2f} s; "
            f"up to the commit {our_run:.3f} s, {our_run / full_run:.2f} of {full_run:.2f} s",
        )


def tpch_answers(bench: Bench) -> None:
    """Compare all 22 queries with DuckDB's answers, over ten rounds of changes to most tables."""
    project, models = tpch_project(
        bench, lambda queries: {name: Model(sql) for name, sql in queries.items()}
    )
    others = {
        "customer": "c_acctbal = c_acctbal + 500, c_nationkey = (c_nationkey + 1) % 25",
        "supplier": "s_acctbal = s_acctbal + 500, s_nationkey = (s_nationkey + 1) % 25",
        "part": "p_size = p_size % 50 + 1, p_brand = 'Brand#23'",
        "partsupp": "ps_supplycost = ps_supplycost + 7, ps_availqty = ps_availqty + 99",
    }
    followed = dict.fromkeys(models, 0)
    for turn in range(10):
        change_newest(project)
        for table, assignments in others.items():
            chosen = f"hash({TPCH_KEYS[table][0]}, {turn}) % 5000 = 0"
            project.duck.execute(f"update {table} set {assignments} where {chosen}")
            project.load(table, f"from {table}")
        project.run(*models)
        for name, model in models.items():
            rows = project.duck.execute(f"from ({model.sql}) order by all")
            order = ", ".join(str(at + 1) for at in range(len(rows.description)))
            ours = project.csv("sql", f"select * from {name} order by {order}")
            if fault := difference(ours, rows.fetchall()):
                raise SystemExit(f"{name} isn't DuckDB's in round {turn + 1}: {fault}")
            followed[name] += project.how(name) == "incrementally"
    for name, count in followed.items():
        why = "" if count == 10 else f"; last {project.how(name)}"
        print_row(f"TPC-H {name}", f"equal in 10 rounds, {count} incremental{why}")


def live(bench: Bench) -> None:
    """Time 1,200 commits, 20 a second, through the example of a live join."""
    example = Path(__file__).parent.parent / "examples/live_join"
    folder, rows = bench.project((example / "tablecast.toml").read_text()), bench.rows
    waits: list[float] = []
    os.environ.update(SHOP_URL=SOURCE.url, WAREHOUSE_URL=TARGET.url)
    for database in (SOURCE, TARGET):
        database.recreate()
    SOURCE.execute(f"""{(example / "shop.sql").read_text()}
        insert into customers select n, 'customer ' || n, 'region ' || n % 50
        from generate_series(4, {rows // 10}) n;
        insert into orders select n, n::bigint * 7919 % {rows // 10} + 1, n % 1000
        from generate_series(5, {rows}) n""")
    process([bench.binary, "run"], folder)
    for database in (SOURCE, TARGET):
        database.execute("vacuum analyze")
    serve: list[str | Path] = [bench.binary, "serve", "--listen=127.0.0.1:0"]
    with (
        subprocess.Popen(serve, cwd=folder, stderr=subprocess.DEVNULL) as ours,
        connected(SOURCE) as write,
        connected(TARGET) as read,
    ):
        committed: list[float] = []
        started = time.perf_counter()
        while len(waits) < 1200:
            if ours.poll() is not None:
                raise SystemExit("serve stopped")
            if time.perf_counter() - started > len(committed) / 20:
                new = f"{rows + len(committed) + 1}, {random.randint(1, rows // 10)}, 5"
                old = f"total = total + 1 where id = {random.randint(1, rows)}"
                write(f"insert into orders values ({new}); update orders set {old}")
                committed.append(time.perf_counter())
            arrived = int(read("select sum(orders) from revenue")) - rows
            waits += [
                time.perf_counter() - it for it in committed[len(waits) : arrived]
            ]
            time.sleep(0.005)
        ours.terminate()
        ours.wait()
        process([bench.binary, "run"], folder)
        if read("select sum(revenue) from revenue") != write(
            "select sum(total) from orders"
        ):
            raise SystemExit("the revenue differs from the source's")
    for database in (SOURCE, TARGET):
        database.drop()
    cuts = statistics.quantiles(waits, n=100)
    figures = (
        f"median {cuts[49] * 1000:.0f} ms, 99th percentile {cuts[98] * 1000:.0f} ms"
    )
    print_row("a commit, through a join and a sum, to another Postgres", figures)


JOBS: list[Callable[[Bench], None]] = [
    ten_orders,
    shares,
    tpch_speed,
    tpch_answers,
    live,
]


def main() -> None:
    """Run the chosen jobs."""
    parser = argparse.ArgumentParser(prog="bench/run incremental", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of orders")
    parser.add_argument("--turns", type=int, default=3, help="of each timing")
    random.seed(1)
    run_jobs(parser, Bench, JOBS)


if __name__ == "__main__":
    main()
