"""How a run shares out this machine: each job's threads, and how many jobs run at once, and where."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import accumulate

from harness.errors import InputError
from harness.execute import machine
from harness.execute.gpus import find_gpus, try_gpus
from harness.train.network import Network
from harness.train.spec import Training

MOST_JOBS_A_GPU = 4  # they overlap one job's setting up with another's arithmetic
_USUAL_JOB_GIGABYTES = 4
_OUR_SHARE_OF_MEMORY = 0.8
_SERIAL = 0.05  # the share of a job that more threads do not shorten
_WORTHWHILE = 0.95  # a smaller gain is not worth other rounding
_GMACS_A_SECOND = {"fp32": 60, "bf16": 150, "mps": 400, "cuda": 5000}  # a core's or a GPU's, for the first estimate


@dataclass(frozen=True)
class Slot:
    """Where one worker runs."""

    device: str
    ring: tuple[int, ...] = ()  # where jobs have several threads: the run's cores, of which a job takes the first


PROBE_SLOT = Slot("probes")  # in place of a device, for the worker that trains no networks


@dataclass(frozen=True)
class Schedule:
    """Networks start in order, each as soon as a worker and its cores are free. Probes are not in it."""

    threads: Mapping[str, int] = field(default_factory=dict)  # by training's key
    slots: Sequence[Slot] = ()
    seconds: float = 5
    advice: str = ""


def make_schedule(
    planned: Sequence[Training], left: Sequence[Training], device: str, jobs: int | None, threads: int | None
) -> Schedule:
    gpus = find_gpus(device) if left else {}
    networks = [training for training in left if training.run.kind == "network"]
    if not networks:
        return Schedule()
    if gpus:
        return _on_gpus(networks, gpus, jobs)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    pinned = threads or (int(asked) if asked.isdecimal() else 0)
    cores = machine.usable_cores()
    planned = [training for training in planned if training.run.kind == "network"]
    counts = {training.key: pinned for training in planned} if pinned else _share_out(planned, cores)
    networks.sort(key=lambda training: (-counts[training.key], -training.gmacs))
    widths = [counts[training.key] for training in networks]
    fitting = max(1, int(machine.free_gigabytes() // max(training.gigabytes for training in networks)))
    slots = _cpu_slots(widths, jobs or fitting, max(cores, (jobs or 1) * (pinned or 1)))
    work = [(counts[one.key], one.gmacs / _GMACS_A_SECOND[_cpu_precision(one)]) for one in networks]
    seconds = 5 + len(networks) / len(slots) + _duration(work, len(slots), max(cores, pinned))
    # Threads do not grow where -j or free memory holds jobs back, or where few jobs are left.
    idle = not pinned and 2 * sum(widths[: len(slots)]) <= cores
    advice = f"Cores are left idle. --threads {cores // len(slots)} would use them, and round differently."
    return Schedule({one.key: counts[one.key] for one in networks}, slots, seconds, advice if idle else "")


def _cpu_slots(widths: Sequence[int], most: int, cores: int) -> list[Slot]:
    """Workers start where jobs of these many threads would, if they were laid end to end around the cores."""
    count = min(most, sum(total <= cores for total in accumulate(reversed(widths))))
    if max(widths) == 1:
        return [Slot("cpu")] * count
    cores = min(cores, sum(widths[:count]))
    firsts = dict.fromkeys(total % cores for total in accumulate(widths[:-1], initial=0))
    return [Slot("cpu", (*range(first, cores), *range(first))) for first in list(firsts)[:count]]


def likely_slots(device: str, jobs: int | None) -> list[Slot]:
    """Workers to start before the plan is known. Beside a GPU, starting is much of a short run and cores are spare."""
    try:
        gpus = try_gpus(device)
    except InputError:  # it matters only if something is left to train
        return []
    return [*_gpu_slots(gpus, _USUAL_JOB_GIGABYTES, None)[:MOST_JOBS_A_GPU][:jobs], PROBE_SLOT] if gpus else []


def _share_out(planned: Sequence[Training], cores: int) -> dict[str, int]:
    """One thread a job, unless the run would end clearly sooner if its longest jobs had more.

    Another count would round sums differently. So it never depends on -j, free memory or what is done already.
    """
    memory = _OUR_SHARE_OF_MEMORY * machine.total_gigabytes()
    workers = max(1, min(cores, int(memory // max(training.gigabytes for training in planned))))
    # Among equals the last seed gets more first, which leaves the earlier ones as they are with any number of seeds.
    ordered = sorted(planned, key=lambda one: (-one.gmacs, -one.run.seed, -one.run.fold, one.run.model))
    best = first = [(cores // workers, training.gmacs) for training in ordered]
    to_beat = _WORTHWHILE * _duration(first, workers, cores)
    for may_grow in (len(first) % workers, len(first)):  # as many jobs as a short last round has, or any
        work = first[:]
        # More threads only add to the cores' total time, so a search ends once that alone is too long.
        while sum(count * _time(count, size) for count, size in work) / cores < to_beat:
            if not (growing := [i for i in range(may_grow) if work[i][0] < cores]):
                break
            longest = max(growing, key=lambda i: _time(*work[i]))
            work[longest] = (work[longest][0] + 1, work[longest][1])
            if (duration := _duration(sorted(work, reverse=True), workers, cores)) < to_beat:
                best, to_beat = work[:], duration
    return {training.key: count for training, (count, _) in zip(ordered, best, strict=True)}


def _time(threads: int, size: float) -> float:
    return size * (_SERIAL + (1 - _SERIAL) / threads)


def _duration(work: Sequence[tuple[int, float]], workers: int, cores: int) -> float:
    """When the last job ends, given each one's threads and size, in the order in which they start."""
    now, running = 0.0, list[tuple[float, int]]()
    for threads, size in work:
        while len(running) == workers or cores < threads:
            now, freed = heappop(running)
            cores += freed
        heappush(running, (now + _time(threads, size), threads))
        cores -= threads
    return max(running)[0]


def _cpu_precision(training: Training) -> str:
    may = isinstance(training.method, Network) and training.method.precision != "fp32"
    return "bf16" if may and machine.has_bf16() else "fp32"


def _on_gpus(networks: Sequence[Training], gpus: Mapping[str, float], jobs: int | None) -> Schedule:
    slots = _gpu_slots(gpus, max(training.gigabytes for training in networks), jobs)[: len(networks)]
    threads = {one.key: min(machine.usable_cores(), 2) for one in sorted(networks, key=lambda one: -one.gmacs)}
    speed = sum(_GMACS_A_SECOND[device.partition(":")[0]] for device in {slot.device for slot in slots})
    seconds = 5 + len(networks) / len(slots) + sum(training.gmacs for training in networks) / speed
    return Schedule(threads, slots, seconds)


def _gpu_slots(gpus: Mapping[str, float], job_gigabytes: float, jobs: int | None) -> list[Slot]:
    fitting = int(min(min(gpus.values()) // (2 * job_gigabytes), machine.free_gigabytes() // (4 * len(gpus))))
    each = max(1, min(MOST_JOBS_A_GPU, fitting, machine.usable_cores() // len(gpus)))
    return [Slot(list(gpus)[i % len(gpus)]) for i in range(jobs or len(gpus) * each)]
