"""A worker's process, as the run sees it: started, asked, replaced if it dies, and ended."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator

from harness.jobs.attempt import MEMORY_ADVICE, Advance
from harness.jobs.stages import Slot
from harness.jobs.worker import Request


class Worker:
    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.dismissed = False
        self._changing = threading.Lock()
        self.process = self._start()

    def _start(self) -> "subprocess.Popen[bytes]":
        # -P keeps the user's folder off the path, where a `random.py` would hide the library.
        command = [sys.executable, "-P", "-m", "harness.jobs.worker", self.slot.device]
        with _deaf_to_ctrl_c():
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=worker_environment(self.slot)
            )

    def ask(self, request: Request, advance: Advance) -> str | None:
        """Returns the reason if it fails."""
        with self._changing:
            if self.dismissed:
                return "The run has ended."
            if self.process.poll() is not None:
                self._stop()
                self.process = self._start()
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            while isinstance(reply := pickle.load(self.process.stdout), float):
                advance(reply)
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = _cause_of_death(self.process.wait())
        if reply is None:
            return None
        self._stop()  # a failure can leave memory or the GPU in any state
        return str(reply)

    def dismiss(self) -> None:
        """End it for good: the thread that serves it may be about to start another process."""
        with self._changing:
            self.dismissed = True
            self.process.kill()

    def _stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()


def worker_environment(slot: Slot) -> dict[str, str]:
    defaults = {
        # glibc would hand every large tensor back to the system, and fault it in again at the next step.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**36),
        "MALLOC_ARENA_MAX": "1",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "GOMP_SPINCOUNT": "20000",
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # needed for repeatable matrix products
        "CUDA_DEVICE_MAX_CONNECTIONS": "1",  # a job uses one stream, and each further queue slows the start
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "HF_HUB_VERBOSITY": "error",
    }
    places = {"OMP_PLACES": ",".join(f"{{{core}}}" for core in slot.cores), "OMP_PROC_BIND": "true"}
    # Torch is told each job's threads; other libraries keep to one.
    return defaults | (places if slot.cores else {}) | dict(os.environ) | {"OMP_NUM_THREADS": "1"}


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process started meanwhile inherits this, so that Ctrl-C during its imports prints no traceback."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _cause_of_death(status: int) -> str:
    how = f"status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
    return f"Its worker ended with {how}. If memory ran out: {MEMORY_ADVICE}"
