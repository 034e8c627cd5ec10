"""Running trainings on this machine, in workers that import torch once and are replaced if they die."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from harness.jobs.spec import Training
from harness.jobs.stages import Slot, Stage
from harness.jobs.worker import MEMORY_ADVICE, attempt


@dataclass(frozen=True)
class Event:
    training: Training
    share: float = 1
    ended: bool = False
    error: str | None = None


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

    def carry_out(self, training: Training, threads: int) -> Iterator[Event]:
        with self._changing:
            if self.dismissed:
                return
            if self.process.poll() is not None:
                self._stop()
                self.process = self._start()
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((training, threads), self.process.stdin)
            self.process.stdin.flush()
            while isinstance(reply := pickle.load(self.process.stdout), float):
                yield Event(training, share=reply)
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = _cause_of_death(self.process.wait())
        if reply is not None:
            self._stop()  # a failure can leave memory or the GPU in any state
        yield Event(training, ended=True, error=reply)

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


class Crew:
    """A run's workers. Those of the first stage start at once, and import torch while the pixels are made ready."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.stages = stages
        self.workers: list[Worker] = []

    def carry_out(self, trainings: Sequence[Training]) -> Iterator[Event]:
        """The first stage starts at once, so the caller may do other work before it follows the events."""

        def begin(stage: Stage) -> Iterator[Event]:
            self.staff(stage.slots)
            return _hand_out([t for t in trainings if t.key in stage.keys], self.workers, stage.threads)

        stages = map(begin, self.stages)
        first = next(stages, ())
        # This process fits the probes meanwhile, which spares each worker the import of scikit-learn.
        probes = (Event(t, ended=True, error=attempt(t, "cpu", lambda share: None)) for t in trainings if not t.network)
        return chain(probes, first, chain.from_iterable(stages))

    def staff(self, slots: Sequence[Slot]) -> None:
        """Keep the workers that suit these slots, end the others, and start those that are missing."""
        vacant, spare = list(slots), []
        for worker in self.workers:
            if worker.slot in vacant:
                vacant.remove(worker.slot)
            else:
                spare.append(worker)
                worker.dismiss()
        for worker in spare:
            worker.process.wait()
            self.workers.remove(worker)
        for slot in vacant:
            self.workers.append(Worker(slot))


@contextlib.contextmanager
def started(stages: Sequence[Stage]) -> Iterator[Crew]:
    crew = Crew(stages)
    try:
        crew.staff(stages[0].slots if stages else ())
        yield crew
    finally:
        crew.staff(())


def _hand_out(trainings: Sequence[Training], workers: Sequence[Worker], threads: int) -> Iterator[Event]:
    """Starts at once. Longest first, so that no long job is left to run alone at the end."""
    waiting = deque(sorted(trainings, key=lambda training: -training.gmacs))
    events: queue.SimpleQueue[Event | Exception] = queue.SimpleQueue()

    def serve(worker: Worker) -> None:
        try:
            with contextlib.suppress(IndexError):
                while True:
                    for event in worker.carry_out(waiting.popleft(), threads):
                        events.put(event)
        except Exception as error:
            events.put(error)

    def gather(left: int) -> Iterator[Event]:
        while left:
            event = events.get()
            if isinstance(event, Exception):
                raise event
            left -= event.ended
            yield event

    for worker in workers:
        threading.Thread(target=serve, args=(worker,), daemon=True).start()
    return gather(len(trainings))


def worker_environment(slot: Slot) -> dict[str, str]:
    defaults = {
        # glibc would hand every large tensor back to the system, and fault it in again at the next step.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**36),
        "MALLOC_ARENA_MAX": "1",
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "GOMP_SPINCOUNT": "20000",
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # needed for repeatable matrix products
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
