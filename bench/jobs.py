"""The jobs, each with its contenders."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import documents
from contest import OURS, Contender, Job
from data import ADD_KEY, CHANGING, COLUMNS, CREATE, TARGETS, Data
from databases import Database
from duck import connect, literal
from results import in_database, in_delta, in_duckdb, in_files, in_store
from timing import Cost, peer, process, shell

FLOOR = "floor"
CORES = str(len(os.sched_getaffinity(0)))
POSTGRES, MYSQL = TARGETS


def tablecast(folder: Path, *arguments: str) -> Cost:
    """Time one command."""
    return process([os.environ["TABLECAST_BINARY"], *arguments], folder)


def project(folder: Path, *sections: str) -> Cost:
    """Write a project file, and time a run of it."""
    (folder / "tablecast.toml").write_text("\n".join(sections))
    return tablecast(folder, "run")


def publisher(source: Path | Database, table: str = "lineitem") -> str:
    """The section that reads a file, or a database's table."""
    if isinstance(source, Path):
        return f'[publisher.load]\nsource = {json.dumps(str(source))}\ntables = ["{table}"]'
    return (
        f'[publisher.load]\nsource = {{ url = "{source.url}", select = ["{table}"] }}'
    )


def subscriber(url: str, **options: str) -> str:
    """The section that mirrors `lineitem`."""
    keys = ", ".join(f'{key} = "{it}"' for key, it in {"url": url, **options}.items())
    return f'[subscriber.export]\ndestination = {{ {keys} }}\ntables = ["lineitem"]'


def exporting(data: Data, url: str, folder: Path, **options: str) -> Cost:
    """Fill the store, and time only the delivery from it."""
    project(folder, publisher(data.parquet))
    (folder / "tablecast.toml").write_text(
        f"{publisher(data.parquet)}\n{subscriber(url, **options)}"
    )
    return tablecast(folder, "run", "export")


def storing(source: Path | Database, table: str = "lineitem") -> Contender:
    """Ours, reading into the store."""
    return Contender(
        OURS,
        lambda it: project(it, publisher(source, table)),
        partial(in_store, table=table),
    )


def saving(name: str, function: str, *arguments: str | Path) -> Contender:
    """A peer that writes Parquet."""
    written = "out/*/lineitem/*.parquet" if name == "dlt" else "out.parquet"
    return Contender(
        name,
        lambda it: peer(function, it, *arguments),
        lambda it: in_files(it / written),
    )


def loading(
    name: str, target: Database, run: Callable[[Path], Cost], *tables: str
) -> Contender:
    """Whatever writes tables into an empty database."""

    def on_empty(folder: Path) -> Cost:
        target.recreate()
        return run(folder)

    return Contender(
        name, on_empty, lambda _: in_database(target, *(tables or ["lineitem"]))
    )


def csv_to_store(data: Data) -> Job:
    """CSV → store"""
    peers = [
        saving("DuckDB", "duckdb_csv", data.csv),
        saving("Polars", "polars_csv", data.csv),
    ]
    return Job(
        [storing(data.csv), *peers], in_files(data.parquet), must=("DuckDB", 0.9)
    )


def postgres_to_store(data: Data) -> Job:
    """Postgres → store"""
    source = data.postgres
    copy = source.client("copy lineitem to stdout binary") + " >/dev/null"
    contenders = [
        storing(source),
        saving("DuckDB", "duckdb_read", source.kind, source.duckdb_address, "lineitem"),
        saving("connectorx", "connectorx_read", source.url, CORES),
        saving("dlt", "dlt_read", source.url),
        Contender(FLOOR, partial(shell, copy), None),
    ]
    return Job(contenders, in_files(data.parquet), must=("DuckDB", 1.0))


def mysql_to_store(data: Data) -> Job:
    """MySQL → store"""
    source = data.mysql
    contenders = [
        storing(source),
        saving("connectorx", "connectorx_read", source.bare_url, CORES),
        saving("DuckDB", "duckdb_read", source.kind, source.duckdb_address, "lineitem"),
        Contender(
            FLOOR,
            partial(shell, source.client("select * from lineitem") + " >/dev/null"),
            None,
        ),
    ]
    return Job(contenders, in_files(data.parquet), must=("connectorx", 0.9))


def mongodb_to_store(data: Data) -> Job:
    """MongoDB → store"""
    url = documents.load(data.parquet)
    section = f'[publisher.load]\nsource = "{url}"'
    contenders = [
        Contender(
            OURS, lambda it: project(it, section), partial(in_store, table="lineitem")
        ),
        saving("pymongo", "pymongo_read", url),
        saving("dlt", "dlt_mongodb", url),
    ]
    return Job(contenders, in_files(data.parquet), must=("dlt", 0.3))


def _writers(data: Data, target: Database) -> list[Contender]:
    def floor(folder: Path) -> Cost:
        target.execute(CREATE)
        return shell(target.client(target.load_csv(data.csv)), folder)

    def duckdb(folder: Path) -> Cost:
        return peer(
            "duckdb_write", folder, target.kind, target.duckdb_address, data.parquet
        )

    return [
        loading(OURS, target, partial(exporting, data, target.url)),
        loading("DuckDB", target, duckdb),
        loading(FLOOR, target, floor),
    ]


def store_to_postgres(data: Data) -> Job:
    """store → Postgres, no index"""
    contenders = [
        *_writers(data, POSTGRES),
        loading(
            "ADBC",
            POSTGRES,
            lambda it: peer("adbc_write", it, POSTGRES.url, data.parquet),
        ),
        loading(
            "dlt",
            POSTGRES,
            lambda it: peer("dlt_write", it, POSTGRES.url, data.parquet),
        ),
    ]
    return Job(contenders, in_files(data.parquet), must=("DuckDB", 1.0))


def store_to_mysql(data: Data) -> Job:
    """store → MySQL, no index"""
    return Job(_writers(data, MYSQL), in_files(data.parquet), must=(FLOOR, 1.1))


def store_to_duckdb(data: Data) -> Job:
    """store → DuckDB, no index"""
    wrote = partial(in_duckdb, table="lineitem")
    contenders = [
        Contender(OURS, partial(exporting, data, "duckdb://out.duckdb"), wrote),
        Contender("DuckDB", lambda it: peer("duckdb_load", it, data.parquet), wrote),
        Contender(
            "dlt",
            lambda it: peer("dlt_load_duckdb", it, data.parquet),
            partial(in_duckdb, table="loaded.lineitem"),
        ),
    ]
    return Job(contenders, in_files(data.parquet), must=("DuckDB", 1.1))


def store_to_delta(data: Data) -> Job:
    """store → Delta Lake"""
    runs: dict[str, Callable[[Path], Cost]] = {
        OURS: partial(exporting, data, "lake/", format="delta"),
        "deltalake": lambda it: peer("deltalake_write", it, data.parquet),
        "dlt": lambda it: peer("dlt_delta", it, data.parquet),
    }
    contenders = [
        Contender(name, run, lambda it: in_delta(it / "lake/lineitem"))
        for name, run in runs.items()
    ]
    return Job(contenders, in_files(data.parquet), must=("deltalake", 1.1))


def _sync(source: Database, folder: Path, *options: str) -> Cost:
    return tablecast(folder, "sync", source.url, POSTGRES.url, *options)


def _piped(source: Database) -> Contender:
    def floor(folder: Path) -> Cost:
        POSTGRES.execute(f"{CREATE}; {ADD_KEY}")
        columns = ", ".join(COLUMNS)
        read = source.client(f"copy lineitem ({columns}) to stdout binary")
        return shell(
            f"{read} | {POSTGRES.client('copy lineitem from stdin binary')}", folder
        )

    return loading(FLOOR, POSTGRES, floor)


def first_sync(data: Data) -> Job:
    """Postgres → Postgres with its key, first sync"""
    ours = loading(
        OURS, POSTGRES, lambda it: _sync(data.postgres, it, "--table=lineitem")
    )
    return Job(
        [ours, _piped(data.postgres)], in_files(data.parquet), must=(FLOOR, 1.25)
    )


def _second_sync(
    data: Data, setup: list[str], change: str, options: list[str], most: float
) -> Job:
    source = data.load(CHANGING, ADD_KEY, *setup, "vacuum analyze")

    def ours(folder: Path) -> Cost:
        _sync(source, folder, "--table=lineitem", *options)
        source.execute(
            f"update lineitem set l_tax = l_tax + 0.01{change} where l_partkey % 100 = 0"
        )
        for database in (source, POSTGRES):
            database.execute("vacuum analyze")
        source.execute("checkpoint")
        return _sync(source, folder, "--table=lineitem", *options)

    contenders = [loading(OURS, POSTGRES, ours), _piped(source)]
    return Job(contenders, in_database(source, "lineitem"), must=(FLOOR, most))


def changed_no_cursor(data: Data) -> Job:
    """the same after 1% changed, no cursor"""
    return _second_sync(data, [], "", [], most=0.6)


def changed_by_cursor(data: Data) -> Job:
    """the same after 1% changed, by an indexed cursor"""
    setup = ["alter table lineitem add n bigserial", "create index on lineitem (n)"]
    return _second_sync(data, setup, ", n = default", ["--cursor=n"], most=0.15)


def hundred_rows(data: Data) -> Job:
    """100 rows through publisher, transformer and subscriber (dlt: one hop)"""
    path = data.folder / "hundred.csv"
    connect().execute(
        f"copy (from {literal(data.parquet)} limit 100) to {literal(path)}"
    )
    transformer = (
        '[transformer.copy]\nsql.lineitem = "select * from raw where l_quantity > 0"'
    )
    sections = publisher(path, "raw"), transformer, subscriber(POSTGRES.url)
    contenders = [
        loading(OURS, POSTGRES, lambda it: project(it, *sections)),
        loading("dlt", POSTGRES, lambda it: peer("dlt_write", it, POSTGRES.url, path)),
    ]
    return Job(contenders, in_files(path), must=("dlt", 0.15))


def wide_rows(_: Data) -> Job:
    """Postgres → Postgres, 2,000 rows of 1 MB"""
    CHANGING.recreate()
    CHANGING.execute(
        "create table wide as select id, repeat(md5(id::text), 31250) as body "
        "from generate_series(1, 2000) id"
    )
    ours = loading(
        OURS, POSTGRES, lambda it: _sync(CHANGING, it, "--table=wide"), "wide"
    )
    return Job(
        [ours], in_database(CHANGING, "wide"), columns={"id": "integer", "body": "text"}
    )


def small_tables(_: Data) -> Job:
    """Postgres → Postgres, 500 tables of 100 rows"""
    tables = [f"t{number}" for number in range(500)]
    CHANGING.recreate()
    CHANGING.execute(
        "".join(
            f"create table {table} (id integer primary key, body text);"
            f"insert into {table} select id, '{table}' || id from generate_series(1, 100) id;"
            for table in tables
        )
    )
    ours = loading(
        OURS, POSTGRES, lambda it: _sync(CHANGING, it, "--table=public.*"), *tables
    )
    return Job(
        [ours],
        in_database(CHANGING, *tables),
        columns={"id": "integer", "body": "text"},
    )


def large_difference(data: Data) -> Job:
    """Parquet → store, the difference of 100 million × scale keyed rows after 1% changed"""
    before, after = data.folder / "before.parquet", data.folder / "after.parquet"
    for path, step in [(before, 0), (after, 1)]:
        amount = f"id * 7 + if(id % 100 = 0, {step}, 0) as amount"
        rows = f"select id, {amount}, 'n' || id as name from range({int(data.scale * 1e8)}) t(id)"
        connect().execute(f"copy ({rows}) to {literal(path)}")

    def ours(folder: Path) -> Cost:
        project(folder, publisher(before, "t"), '[table.t]\nkey = ["id"]')
        return project(folder, publisher(after, "t"), '[table.t]\nkey = ["id"]')

    columns = {"id": "bigint", "amount": "bigint", "name": "text"}
    return Job(
        [Contender(OURS, ours, partial(in_store, table="t"))],
        in_files(after),
        columns=columns,
    )


JOBS = [
    csv_to_store,
    postgres_to_store,
    store_to_postgres,
    mysql_to_store,
    store_to_mysql,
    mongodb_to_store,
    store_to_duckdb,
    store_to_delta,
    first_sync,
    changed_no_cursor,
    changed_by_cursor,
    hundred_rows,
    wide_rows,
    small_tables,
    large_difference,
]
