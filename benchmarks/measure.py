"""A Python command's time and memory."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_A_MIB = 2**20 if sys.platform == "darwin" else 2**10  # in the units of ru_maxrss


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float  # of all its processes
    peak_mib: float  # resident in its largest process, libraries and mapped files included
    status: int
    stdout: str
    stderr: str


def measure(*words: object, env: dict[str, str], cwd: Path | None = None, python: str = sys.executable) -> Measured:
    """Through a small process in between, since a child's peak starts from its parent's size."""
    command = [python, __file__, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    stdout, _, figures = done.stdout.rpartition("\n")
    seconds, cpu, peak = map(float, figures.split())
    return Measured(seconds, cpu, peak / _A_MIB, done.returncode, stdout, done.stderr)


if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.call([sys.executable, *sys.argv[1:]])
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\n{time.perf_counter() - started} {used.ru_utime + used.ru_stime} {used.ru_maxrss}", end="")
    sys.exit(status)
