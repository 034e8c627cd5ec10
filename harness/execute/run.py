"""`harness run`: plan, train what is missing, render."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
from filelock import Timeout

from harness.audit.inspection.counts import summarise
from harness.data.dataset import DataSet
from harness.errors import InputError, as_list
from harness.execute.frozen import run_frozen
from harness.execute.pool import Pool
from harness.execute.prepare import with_pixels
from harness.execute.progress import console, follow, print_plan
from harness.execute.schedule import PROBE_SLOT, Schedule, likely_slots, make_schedule
from harness.execute.slurm import make_executor, run_on_slurm
from harness.files import lock_for, sweeping
from harness.paths import cache_dir
from harness.plan.context import gather_context
from harness.plan.models import UnusableModelError
from harness.plan.options import RunOptions
from harness.plan.reuse import ask_for, still_to_do
from harness.plan.studies import Plan, make_plan
from harness.report.render import page_in, report
from harness.results.boards import write_requests
from harness.results.context import dataset_path
from harness.results.store import StoredJob, job_folder, read_jobs, results_folder, write_record
from harness.scoring.leaderboard import leaderboard
from harness.scoring.leaderboard.records import Report
from harness.scoring.scorer import Scoring
from harness.study.code import is_loading
from harness.study.load import bundled_studies, find_study
from harness.tables.display import Lines, Shown, Tabular, lines_of, shown
from harness.text import counted, duration
from harness.train.spec import Training, work_folder


@dataclass(frozen=True)
class RunResult(Tabular):
    planned: int  # trainings, the probes' included
    trained: int
    failures: dict[str, str] = field(default_factory=dict)  # a training's title → the reason
    report: Report | None = None  # None after a dry run
    jobs: tuple[StoredJob, ...] = ()  # as planned


@lines_of.register
def _lines(result: RunResult) -> Lines:
    return [line for line in lines_of(result.report) if not line["bundled"]] if result.report else []


@shown.register
def _shown(result: RunResult) -> list[Shown]:
    failures = [f"Failed: {title}: {reason}" for title, reason in result.failures.items()]
    done = Shown(f"Trained {result.trained:,} of the {result.planned:,} planned", notes=failures)
    return [done, *(shown(result.report) if result.report else ())]


def run(studies: Sequence[str | Path] | str | Path = (), options: RunOptions | None = None) -> RunResult:
    """Run bundled studies by name, or study folders; without any, the bundled study of all models."""
    if is_loading():
        raise InputError('This file starts a run when it is loaded. Put that call under `if __name__ == "__main__":`.')
    options = options or RunOptions()
    with Pool() as pool:
        if not (options.dry_run or options.slurm or options.frozen or is_in_use(options.out)):
            pool.resize(likely_slots(options.device, options.jobs))
        with withdrawing_unusable(options):
            found = [find_study(name) for name in as_list(studies)]
            plan = make_plan(found or [one for one in bundled_studies().values() if one.study.paper is None], options)
        return run_plan(plan, options, pool)


def run_plan(
    plan: Plan, options: RunOptions, pool: Pool, conclude: Callable[[RunResult], None] = lambda _: None
) -> RunResult:
    """`conclude` may add to the results once the jobs have ended, before the page is made."""
    out, results = options.out, results_folder(options.out.absolute())
    context = gather_context(plan, options.by, results)
    planned = list(plan.trainings.values())
    for note in plan.notes:
        console.print(note)
    if options.dry_run:
        _schedule(planned, still_to_do(planned, results, write=False), options)
        return RunResult(len(planned), 0)
    scratch = (results, page_in(out).parent, out / "models", work_folder(out), cache_dir())
    with only_run_in(out), sweeping(*scratch), pool:  # no worker outlives the lock
        has_other_version = ask_for(planned, results)
        left = still_to_do(planned, results, write=True)
        schedule = _schedule(planned, left, options)
        slurm = options.slurm and make_executor(options.slurm, work_folder(out) / "slurm")
        if schedule.slots:  # the workers load their libraries while the pixels are made ready
            pool.resize([*schedule.slots, PROBE_SLOT])
        if has_other_version and left:  # the page must not go on showing it if this run is killed
            report(out, images=options.images)
        ready = with_pixels(left, plan.datasets)
        for path, record in context.items():
            write_record(path, record)
        failures = {}
        if left and options.frozen:
            failures = run_frozen(ready, plan.datasets, options.device)
        elif left and slurm:
            failures = follow(run_on_slurm(ready, slurm, options), left, schedule.seconds)
        elif left:
            events = pool.run(schedule, ready, partial(_prepare, plan.datasets, out))
            failures = follow(events, left, schedule.seconds)
        pool.resize((), waiting=False)  # a worker takes a while to hand back its GPU
        for fingerprint, dataset in plan.datasets.items():
            write_record(dataset_path(results, fingerprint), summarise(dataset))
        if options.images:
            from harness.execute.pictures import store_data_pictures

            store_data_pictures(plan, results)
        jobs = tuple(StoredJob(job_folder(results, job.run), job.run) for one in planned for job in one.jobs)
        conclude(result := RunResult(len(planned), len(left) - len(failures), failures, jobs=jobs))
        return replace(result, report=report(out, images=options.images))


def _prepare(datasets: Mapping[str, DataSet], out: Path) -> None:
    """Fill the cache with what needs none of this run's results, which takes seconds at first."""
    for dataset in datasets.values():
        summarise(dataset)
    leaderboard(results_folder(work_folder(out)), out, Scoring(), bundled=True, images=False)


def _schedule(planned: Sequence[Training], left: Sequence[Training], options: RunOptions) -> Schedule:
    """Say what will run and where."""
    is_pooled = not (options.slurm or options.frozen)
    schedule = make_schedule(planned, left if is_pooled else (), options.device, options.jobs, options.threads)
    print_plan(planned, left)
    if not left:
        console.print("Every job is finished already: nothing to train.")
        return schedule
    if options.frozen:
        console.print("No network is trained: each embeds the images once, and classifiers are fitted on its features.")
        return schedule
    if options.slurm:
        console.print(f"{len(left)} trainings go to Slurm.")
        return Schedule(seconds=options.slurm.minutes * 60)
    devices, pace = ", ".join(dict.fromkeys(slot.device for slot in schedule.slots)) or "cpu", ""
    if counts := schedule.threads.values():
        fewest = f"{min(counts)} to " if min(counts) < max(counts) else ""
        pace = f", {len(schedule.slots)} at a time with {fewest}{counted(max(counts), 'thread')}"
    console.print(f"{counted(len(left), 'training')} on {devices}{pace}: roughly {duration(schedule.seconds)}.")
    if schedule.advice:
        console.print(schedule.advice)
    return schedule


def is_in_use(out: Path) -> bool:
    if not work_folder(out).is_dir():
        return False
    try:
        with lock_for(work_folder(out) / "run").acquire(timeout=0):
            return False
    except Timeout:
        return True


@contextmanager
def only_run_in(out: Path) -> Iterator[None]:
    """A second run waits for the first, and then reuses its jobs."""
    if is_in_use(out):
        console.print(f"Another run is using {out}. Waiting for it to end.")
    with lock_for(work_folder(out) / "run"):
        yield


@contextmanager
def withdrawing_unusable(options: RunOptions) -> Iterator[None]:
    """A model whose code cannot even be read was asked for too."""
    try:
        yield
    except UnusableModelError as error:
        results = results_folder(options.out)
        runs = [job.run for job in read_jobs(results)[0] if error.is_about(job.run)]
        if runs and not options.dry_run:
            with only_run_in(options.out):
                write_requests(results, (msgspec.structs.replace(run, setting="") for run in runs))
                report(options.out, images=options.images)
        raise
