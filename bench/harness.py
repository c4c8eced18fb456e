"""What the benchmarks share: a place to work, the choice of jobs, and a table of results."""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

MIB = 1 << 20


@dataclass(frozen=True)
class BaseBench:
    """A binary, and a folder to work in. A subclass has a field for each option."""

    binary: Path
    folder: Path

    def fresh(self) -> Path:
        """Make an empty folder."""
        return Path(tempfile.mkdtemp(dir=self.folder))

    def project(self, text: str) -> Path:
        """Make a folder with this project file."""
        project = self.fresh()
        (project / "tablecast.toml").write_text(text)
        return project


B = TypeVar("B", bound=BaseBench)


def run_jobs(
    parser: argparse.ArgumentParser, bench: type[B], jobs: Sequence[Callable[[B], None]]
) -> None:
    """Run the jobs that `--job` chooses, each in a folder of its own."""
    parser.add_argument("--job", action="append", choices=[it.__name__ for it in jobs])
    options = vars(parser.parse_args())
    chosen, binary = options.pop("job"), Path(os.environ["TABLECAST_BINARY"]).resolve()
    print("| job | result |\n|---|---|")
    for job in jobs:
        if not chosen or job.__name__ in chosen:
            # Not the system's folder for temporary files, which may be in memory.
            with tempfile.TemporaryDirectory(dir=Path.home() / ".cache") as folder:
                job(bench(binary, Path(folder), **options))


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
