"""Running one process alone, for its time, its peak memory and what it prints."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
)
# These two tie OpenBLAS to an older processor's kernels, and the third makes every import slow.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
# Linux counts a parent's memory in its child's peak, so a small process stands between them.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
_, status, usage = os.wait4(child, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(status != 0)
"""
LMMKD = [sys.executable, "-m", "lmmkd"]


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float | None
    output: str
    error: str | None


def run(command, *, timeout=600, threads=None, folder=None) -> Finished:
    """A failure or a time-out is a result, with its `error`."""
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    environment |= dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
    with tempfile.NamedTemporaryFile("r") as usage:
        process = subprocess.Popen(
            [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=environment,
            cwd=folder,
            start_new_session=True,
        )
        start = time.perf_counter()
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            return Finished(timeout, None, "", f"over {timeout} s")
        finally:
            if process.poll() is None:
                os.killpg(process.pid, 9)
                process.communicate()
        if process.returncode:
            last_line = errors.strip().rpartition("\n")[2]
            return Finished(time.perf_counter() - start, None, output, last_line[:100] or "failed")
        seconds, peak = map(float, usage.read().split())
    return Finished(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), output, None)


def best_of(count, command, **options) -> Finished:
    """The quickest of a few runs, or the only one if it takes long."""
    runs = [run(command, **options)]
    while len(runs) < count and runs[0].seconds < 3 and not runs[0].error:
        runs.append(run(command, **options))
    return min(runs, key=lambda finished: finished.seconds)
