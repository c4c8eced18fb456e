"""Times TPC-H's 22 queries and one large join, and compares their answers with DuckDB's."""

import argparse
import csv
import json
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from duck import connect, literal
from harness import MIB, print_row
from timing import Cost, process, with_output

Row = tuple[object, ...]


@dataclass(frozen=True)
class Workload:
    """Queries by name, over the Parquet files of a folder."""

    folder: Path
    queries: dict[str, str]
    options: Sequence[str] = ()


@dataclass
class Score:
    """How one binary did on one query."""

    costs: list[Cost] = field(default_factory=list)
    fault: str = ""

    @property
    def seconds(self) -> float:
        """The median time, which a query that never ran doesn't have."""
        times = [cost.seconds for cost in self.costs]
        return statistics.median(times) if times else math.nan

    def cells(self) -> list[str]:
        """Its columns of the table."""
        peak = max((cost.peak_bytes for cost in self.costs), default=0)
        return [f"{self.seconds:.2f}", str(peak // MIB), self.fault or "equal"]


def generate(folder: Path, script: str) -> None:
    """Save the tables that a script makes, unless an earlier run has."""
    if folder.exists():
        return
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    duck = connect("tpch").execute(script)
    for (table,) in duck.execute("show tables").fetchall():
        duck.execute(f"copy {table} to {literal(unfinished / f'{table}.parquet')}")
    unfinished.rename(folder)


def tpch(data: Path, scale: float) -> Workload:
    """TPC-H, within the default memory limit."""
    folder = data / f"tpch-{scale:g}"
    generate(folder, f"call dbgen(sf = {scale})")
    queries = connect("tpch").execute("from tpch_queries()").fetchall()
    return Workload(folder, {f"Q{number}": query for number, query in queries})


def join(data: Path, scale: float) -> Workload:
    """Two tables of 20M rows, each too large for its memory limit."""
    folder, rows = data / f"join-{scale:g}", round(20_000_000 * scale)
    # The multiplier is a prime, so each row of `b` meets one of `a`, far from its own place.
    script = f"""
        create table a as select n id, n % 1000 x, 'a' || n as label from range({rows}) r(n);
        create table b as select n * 7919 % {rows} id, n % 777 y from range({rows}) r(n)"""
    generate(folder, script)
    query = "select count(*), sum(x * y), max(label) from a join b using (id)"
    limit = f"{math.ceil(256 * scale)}MiB"
    return Workload(folder, {"join": query}, ["--memory-limit", limit])


JOBS: list[Callable[[Path, float], Workload]] = [tpch, join]


def load(binary: Path, workload: Workload, project: Path) -> None:
    """Read the workload's files into a new store."""
    project.mkdir()
    sections = (
        f'[publisher.load_{file.stem}]\nsource = {json.dumps(str(file))}\ntables = ["{file.stem}"]'
        for file in workload.folder.glob("*.parquet")
    )
    (project / "tablecast.toml").write_text("\n".join(sections))
    process([binary, "run"], project)


def is_same(ours: str, theirs: object) -> bool:
    """Compare exactly, but for the quotients and averages that DuckDB gives as floats."""
    if theirs is None or not ours:
        return ours == ("" if theirs is None else theirs)
    if isinstance(theirs, float):
        return math.isclose(float(ours), theirs, rel_tol=1e-12)
    if isinstance(theirs, int | Decimal):
        return Decimal(ours) == theirs
    return ours == str(theirs)


def difference(printed: str, expected: Sequence[Row]) -> str:
    """Say where an answer first differs, if it does."""
    rows = [row or [""] for row in csv.reader(printed.splitlines())][1:]
    if len(rows) != len(expected):
        return f"**{len(rows)} rows, not {len(expected)}**"
    for row, wanted in zip(rows, expected, strict=True):
        for ours, theirs in zip(row, wanted, strict=True):
            if not is_same(ours, theirs):
                return f"**{ours}, not {theirs}**"
    return ""


def play(workload: Workload, projects: dict[Path, Path], turns: int) -> bool:
    """Print a row for each query. Say whether the first binary answered all rightly."""
    duck = connect()
    for file in workload.folder.glob("*.parquet"):
        duck.execute(f"create view {file.stem} as from {literal(file)}")
    lake, on_lake = connect("sqlite_scanner", "ducklake"), []
    catalog = next(iter(projects)) / ".tablecast/catalog.db"
    lake.execute(f"attach {literal(f'ducklake:sqlite:{catalog}')} as lake (read_only)")
    lake.execute("use lake")

    def time_on_lake(query: str) -> float:
        started = time.perf_counter()
        lake.execute(query).fetchall()
        return time.perf_counter() - started

    table: list[list[Score]] = []
    for name, query in workload.queries.items():
        expected = duck.execute(query).fetchall()
        scores = [Score() for _ in projects]
        for _ in range(turns):
            for score, (project, binary) in zip(scores, projects.items(), strict=True):
                command = ["sql", query, "--format", "csv", *workload.options]
                try:
                    cost, printed = with_output([binary, *command], project)
                except SystemExit as failure:
                    score.fault = f"**{' '.join(str(failure).splitlines()[1:2])}**"
                else:
                    score.costs.append(cost)
                    score.fault = score.fault or difference(printed, expected)
        on_lake.append(statistics.median(time_on_lake(query) for _ in range(turns)))
        own = (cell for score in scores for cell in score.cells())
        print_row(name, f"{on_lake[-1]:.2f}", *own)
        table.append(scores)
    if len(table) > 1:
        ran = [scores for scores in table if all(score.costs for score in scores)]
        totals = [sum(it.seconds for it in column) for column in zip(*ran, strict=True)]
        cells = (cell for total in totals for cell in (f"{total:.2f}", "", ""))
        print_row(f"the {len(ran)} that all ran", "", *cells)
        ours = sum(scores[0].seconds for scores in table)
        print_row("all", f"{sum(on_lake):.2f}", f"{ours:.2f}")
    return not any(scores[0].fault for scores in table)


def arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="bench/run queries", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the rows")
    parser.add_argument("--turns", type=int, default=3, help="runs of each query")
    parser.add_argument("--job", action="append", choices=[it.__name__ for it in JOBS])
    parser.add_argument("--beside", type=Path, help="another binary, to run in turns")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path.home() / ".cache/tablecast/queries",
        help="the folder that keeps the generated rows",
    )
    return parser.parse_args()


def main() -> None:
    """Run the chosen jobs, and fail if an answer is wrong."""
    options = arguments()
    binaries = [Path(os.environ["TABLECAST_BINARY"]), *filter(None, [options.beside])]
    data = options.data.resolve()
    data.mkdir(parents=True, exist_ok=True)
    columns = ["seconds", "peak MiB", "answer"]
    beside = (f"its {it}" for it in columns if options.beside)
    print_row("query", "DuckDB on the lake", *columns, *beside)
    print("|---|--:|" + "--:|--:|---|" * len(binaries))
    is_right = True
    for job in JOBS:
        if options.job and job.__name__ not in options.job:
            continue
        workload = job(data, options.scale)
        with tempfile.TemporaryDirectory(dir=data) as scratch:
            projects = {
                Path(scratch, str(at)): binary.resolve()
                for at, binary in enumerate(binaries)
            }
            for project, binary in projects.items():
                load(binary, workload, project)
            is_right &= play(workload, projects, options.turns)
    if not is_right:
        raise SystemExit("an answer isn't DuckDB's")


if __name__ == "__main__":
    main()
