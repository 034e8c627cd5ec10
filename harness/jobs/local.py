"""Running trainings on this machine, in workers that load their libraries once."""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from harness.jobs.attempt import Advance, attempt
from harness.jobs.process import Worker
from harness.jobs.spec import Training
from harness.jobs.stages import PROBE_SLOT, Slot, Stage

Chore = Callable[[], None]  # must survive pickling


@dataclass(frozen=True)
class Event:
    training: Training
    share: float = 1
    ended: bool = False
    error: str | None = None


class Crew:
    """A run's workers. None is left when a `with` block on it ends."""

    def __init__(self) -> None:
        self.workers: list[Worker] = []
        self._events: queue.SimpleQueue[Event | Exception | Chore] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.staff(())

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

    def staff_for(self, stages: Sequence[Stage], trainings: Sequence[Training]) -> None:
        """The first stage's workers, and one for the probes, which spares the others the import of scikit-learn."""
        has_probes = any(training.network is None for training in trainings)
        self.staff([*(stages[0].slots if stages else ()), *([PROBE_SLOT] if has_probes else ())])

    def dismiss(self) -> None:
        """Without waiting: a worker takes a while to hand back its GPU."""
        for worker in self.workers:
            worker.dismiss()

    def carry_out(
        self, stages: Sequence[Stage], trainings: Sequence[Training], chore: Chore | None = None
    ) -> Iterator[Event]:
        """Starts at once, so the caller may do other work before it follows the events.

        `chore` is done before the probes: by their worker, or here if there are none.
        """
        self._begin(stages, trainings)
        probes = deque(training for training in trainings if training.network is None)
        if probes:
            worker = next(worker for worker in self.workers if worker.slot == PROBE_SLOT)
            threading.Thread(target=self._assist, args=(worker, probes, chore), daemon=True).start()
        elif chore:
            chore()
        return self._gather(deque(stages), {training.key: training for training in trainings})

    def _gather(self, stages: deque[Stage], unfinished: dict[str, Training]) -> Iterator[Event]:
        while unfinished:
            event = self._events.get()
            if isinstance(event, Exception):
                raise event
            if not isinstance(event, Event):
                event()  # a chore that its worker failed at: here it succeeds, or raises its own error
                continue
            if event.ended:
                del unfinished[event.training.key]
                if len(stages) > 1 and stages[0].keys.isdisjoint(unfinished):
                    stages.popleft()
                    self._begin(stages, list(unfinished.values()))
            yield event

    def _begin(self, stages: Sequence[Stage], trainings: Sequence[Training]) -> None:
        """Hand out the first stage. Longest first, so that no long job is left to run alone at the end."""
        self.staff_for(stages, trainings)
        if not stages:
            return
        waiting = deque(sorted((t for t in trainings if t.key in stages[0].keys), key=lambda t: -t.gmacs))
        for worker in self.workers:
            if worker.slot != PROBE_SLOT:
                threading.Thread(target=self._serve, args=(worker, waiting, stages[0].threads), daemon=True).start()

    def _assist(self, worker: Worker, probes: deque[Training], chore: Chore | None) -> None:
        with self._passing_errors_on():
            if chore and worker.ask(partial(_attempt_chore, chore), lambda share: None):
                self._events.put(chore)
            self._serve(worker, probes, 1)
            worker.dismiss()

    def _serve(self, worker: Worker, waiting: deque[Training], threads: int) -> None:
        with self._passing_errors_on(), contextlib.suppress(IndexError):
            while True:
                self._train(worker, waiting.popleft(), threads)

    def _train(self, worker: Worker, training: Training, threads: int) -> None:
        request = partial(attempt, training, worker.slot.device, threads)
        error = worker.ask(request, lambda share: self._events.put(Event(training, share)))
        self._events.put(Event(training, ended=True, error=error))

    @contextlib.contextmanager
    def _passing_errors_on(self) -> Iterator[None]:
        """From a serving thread to the one that follows the events."""
        try:
            yield
        except Exception as error:
            self._events.put(error)


def _attempt_chore(chore: Chore, _: Advance) -> str | None:
    try:
        chore()
    except Exception as error:
        return repr(error)
    return None
