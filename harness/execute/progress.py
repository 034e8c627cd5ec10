"""Telling the user what will run and how far it is: bars on a terminal, plain lines elsewhere."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from harness.execute.pool import Event
from harness.results.records import lacking_patient_ids, missing_ids
from harness.stats.planning import what_a_plan_detects
from harness.text import counted, duration
from harness.train.spec import Job, Training

_LINE_SECONDS = 60  # the longest silence without a terminal
_PACE_SECONDS = 10  # of measuring, before the first estimate gives way

console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_plan(planned: Sequence[Training], left: Sequence[Training]) -> None:
    """A paragraph for each way that data is split, with each model's jobs."""
    to_do = {job.run.key for training in left for job in training.jobs}
    work = [(training, job) for training in planned for job in training.jobs]
    runs = [job.run for _, job in work]
    sections: dict[tuple[str, ...], list[int]] = {}
    for index, run in enumerate(runs):
        sections.setdefault((run.study, run.task, run.split_key, run.test), []).append(index)
    for indices in sections.values():
        first = runs[indices[0]]
        split, tested = first.split, f", tested on {first.test}" if first.external else ""
        total = split.train.images + split.validation.images + split.test.images
        sizes = ", ".join(
            f"{size.images} {name}" + ("" if first.external else f" ({size.images / total:.0%})")
            for name, size in (("training", split.train), ("validation", split.validation), ("test", split.test))
            if size.images
        )
        positive = f", positive class {first.positive}" if first.positive else ""
        console.print(f"{first.study}/{first.task} on {first.data}{tested}", style="bold", end=": ")
        console.print(f"{first.protocol} protocol, {first.profile} profile{positive}")
        largest = counted(split.largest_group, "image")
        console.print(f"  {split.rule.kind} split: {sizes}; the largest group has {largest}")
        for line in _detectable([work[i] for i in indices]):
            console.print(f"  {line}")
        if split.dropped:
            console.print(f"  {split.dropped} relatives of test images are dropped from training")
        if split.excluded:
            console.print(
                f"  {split.excluded} external images share a patient id or a picture with {first.data}: left out"
            )
        if lacking := lacking_patient_ids([runs[i].split for i in indices]):
            console.print(f"  patient leakage is unknown: {missing_ids(lacking)}")
        labels = [f"{runs[i].model}{f' ({runs[i].variant})' if runs[i].variant else ''}" for i in indices]
        jobs, new = (
            Counter(labels),
            Counter(label for label, i in zip(labels, indices, strict=True) if runs[i].key in to_do),
        )
        for heading, counts in (("to run", new), ("finished already", jobs - new)):
            if counts:
                listed = ", ".join(label if count == 1 else f"{label} ×{count}" for label, count in counts.items())
                console.print(f"  jobs {heading}: {listed}")


def _detectable(work: Sequence[tuple[Training, Job]]) -> list[str]:
    tests = {(job.run.seed, job.run.fold): (job.test.labels, job.test.groups) for _, job in work}
    training, job = work[0]
    # Folds would neither change an external test set nor answer a question about sites.
    refoldable = not job.run.external and job.run.split.rule.kind in ("given", "holdout")
    parts = [(part.labels, part.groups) for part in (training.train, training.validation, job.test)]
    return what_a_plan_detects(list(tests.values()), parts if refoldable else ())


@contextmanager
def sharing(title: str) -> Iterator[Callable[[float], None]]:
    """Progress of work in this process. What it yields is told the share that is done."""
    spoke = time.monotonic()
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task(title, total=1)

        def advance(share: float) -> None:
            nonlocal spoke
            progress.update(bar, completed=share)
            if not console.is_terminal and time.monotonic() - spoke > _LINE_SECONDS:
                console.print(f"{title}: {share:.0%}")
                spoke = time.monotonic()

        yield advance


class Pace:
    """The time left, at the pace of the latest third of the run, so that it follows the machine's load."""

    def __init__(self, estimate: float) -> None:
        self.estimate, self.seen = estimate, deque[tuple[float, float]]()

    def left(self, spent: float, share: float) -> float:
        if share > (self.seen[-1][1] if self.seen else 0):
            self.seen.append((spent, share))
        while len(self.seen) > 2 and self.seen[1][0] < min(2 / 3 * spent, spent - _PACE_SECONDS):
            self.seen.popleft()
        if len(self.seen) < 2 or spent - self.seen[0][0] < _PACE_SECONDS:
            return max(0, 1 - share) * max(self.estimate, spent)
        then, before = self.seen[0]
        return max(0, 1 - share) * (spent - then) / (self.seen[-1][1] - before)


def follow(events: Iterable[Event], trainings: Sequence[Training], estimate: float) -> dict[str, str]:
    """Show progress until the events end. Returns the reason for each failure, by its training's title."""
    total, begun, spoke = sum(t.gmacs for t in trainings), time.monotonic(), time.monotonic()
    done: dict[str, float] = {}
    bars: dict[str, TaskID] = {}
    failures: dict[str, str] = {}
    ended, pace = 0, Pace(estimate)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        whole = progress.add_task("starting", total=total)
        for event in events:
            training = event.training
            done[training.key] = event.share * training.gmacs
            share = sum(done.values()) / total
            left = pace.left(time.monotonic() - begun, share)
            ended += event.ended
            status = f"[{ended}/{len(trainings)}, about {duration(max(left, 1))} left]"
            progress.update(whole, completed=share * total, description=status)
            if training.key not in bars:
                bars[training.key] = progress.add_task(training.title, total=1)
            progress.update(bars[training.key], completed=event.share, visible=not event.ended)
            if event.error:
                failures[training.title] = event.error
                console.print(f"{status} FAILED {training.title}: {event.error}", style="red")
            elif not console.is_terminal and (event.ended or time.monotonic() - spoke > _LINE_SECONDS):
                console.print(f"{status} {training.title}: {'done' if event.ended else f'{event.share:.0%}'}")
                spoke = time.monotonic()
    return failures
