"""What one turn costs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    """Wall and CPU seconds, without the servers' CPU, and the most memory held."""

    seconds: float
    cpu: float
    peak_bytes: int


def process(command: Sequence[str | Path], folder: Path) -> Cost:
    """Time a whole process."""
    return with_output(command, folder)[0]


def shell(pipeline: str, folder: Path) -> Cost:
    """Time a pipeline of programs."""
    return process(["bash", "-o", "pipefail", "-c", pipeline], folder)


def peer(name: str, folder: Path, *arguments: str | Path) -> Cost:
    """Time a function of peers.py in a new process, without Python's start and imports."""
    script = Path(__file__).with_name("peers.py").resolve()
    whole, printed = with_output([sys.executable, script, name, *arguments], folder)
    seconds, cpu = map(float, printed.splitlines()[-1].split())
    return replace(whole, seconds=seconds, cpu=cpu)


def with_output(command: Sequence[str | Path], folder: Path) -> tuple[Cost, str]:
    """Time a whole process, and give what it printed."""
    # A child of this process would inherit its peak memory, and a child of `time` doesn't.
    with tempfile.NamedTemporaryFile("r") as usage:
        measured = ["time", "--format=%U %S %M", f"--output={usage.name}", *command]
        started = time.perf_counter()
        done = subprocess.run(
            measured, cwd=folder, capture_output=True, text=True, check=False
        )
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
        user, system, peak = map(float, usage.read().split())
    return Cost(seconds, user + system, int(peak) * 1024), done.stdout
