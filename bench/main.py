"""Runs Tablecast and its peers side by side, and prints a table of medians."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import documents
from contest import OURS, Job, Score, play
from data import CHANGING, SOURCES, TARGETS, Data
from harness import MIB, print_row
from jobs import JOBS


def arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--scale", type=float, default=0.2, help="TPC-H's scale factor")
    parser.add_argument("--turns", type=int, default=5, help="runs of each contender")
    parser.add_argument(
        "--job", action="append", choices=[job.__name__ for job in JOBS]
    )
    parser.add_argument("--peer", action="append", help="only this peer, or `none`")
    return parser.parse_args()


def report(title: str, job: Job, scores: Sequence[Score]) -> None:
    """Print a row for each contender. Ours is the first."""
    for score in scores:
        cost, ratio = score.cost, scores[0].cost.seconds / score.cost.seconds
        verdict = "" if score.name == OURS else f"{ratio:.2f}"
        if job.must and job.must[0] == score.name:
            verdict += (
                f" ({'meets' if ratio <= job.must[1] else '**misses**'} {job.must[1]})"
            )
        files = f"{score.file_bytes / MIB:.1f}" if score.file_bytes else ""
        figures = (
            f"{cost.seconds:.2f}",
            verdict,
            f"{cost.cpu:.2f}",
            cost.peak_bytes // MIB,
            files,
        )
        print_row(title if score.name == OURS else "", score.name, *figures)


def main() -> None:
    """Run the chosen jobs."""
    options = arguments()
    print(
        "| job | tool | seconds | ours ÷ theirs | CPU seconds | peak MiB | Parquet MiB |"
    )
    print("|---|---|--:|---|--:|--:|--:|")
    # Not the system's folder for temporary files, which may be in memory.
    with tempfile.TemporaryDirectory(dir=Path.home() / ".cache/tablecast") as scratch:
        data = Data(Path(scratch), options.scale)
        try:
            for make in JOBS:
                if options.job and make.__name__ not in options.job:
                    continue
                job = make(data)
                chosen = [
                    it
                    for it in job.contenders
                    if not options.peer or it.name in [OURS, *options.peer]
                ]
                report(
                    make.__doc__ or "",
                    job,
                    play(job, chosen, options.turns, data.folder),
                )
        finally:
            for database in (*SOURCES, *TARGETS, CHANGING):
                database.drop()
            documents.drop()


if __name__ == "__main__":
    main()
