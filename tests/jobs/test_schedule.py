"""How many jobs run at once, where, and with how many threads."""

import os
from types import SimpleNamespace

import psutil
import pytest

from harness.errors import InputError
from harness.execute import gpus, machine, pool
from harness.execute.pool import Pool, worker_environment
from harness.execute.progress import Pace
from harness.execute.run import run
from harness.execute.schedule import Slot, make_schedule
from harness.plan.options import RunOptions


def row(seeds, gmacs=1000, gigabytes=5, model="a"):
    return [
        SimpleNamespace(
            key=f"{model}{seed}",
            gmacs=gmacs,
            gigabytes=gigabytes,
            method=None,
            run=SimpleNamespace(kind="network", model=model, seed=seed, fold=0),
        )
        for seed in range(seeds)
    ]


def models(*sizes):
    return [training for number, size in enumerate(sizes) for training in row(1, size, model=f"m{number}-")]


def pace(schedule):
    return len(schedule.slots), list(schedule.threads.values())


@pytest.fixture
def schedule_on(monkeypatch):
    def schedule(planned, *, cores, left=None, total=1000, free=None, cards=(), device="auto", jobs=None, threads=None):
        monkeypatch.setattr(machine, "usable_cores", lambda: cores)
        monkeypatch.setattr(machine, "total_gigabytes", lambda: total)
        monkeypatch.setattr(machine, "free_gigabytes", lambda: free or total)
        monkeypatch.setattr(gpus, "_cards", lambda: [("card", free) for free in cards])
        monkeypatch.setattr(gpus, "_fault", lambda *_: None)
        return make_schedule(planned, left or planned, device, jobs, threads)

    for name in ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)
    return schedule


@pytest.mark.parametrize(
    ("cores", "planned", "expected"),
    [
        (1, row(3), (1, [1, 1, 1])),
        (2, row(4), (2, [1] * 4)),
        (2, row(3), (2, [2, 1, 1])),
        (2, models(400, 300, 200, 100), (2, [1] * 4)),
        (2, models(1500, 400, 200, 100), (1, [2, 2, 2, 2])),
        (2, models(1500, 200, 200, 100, 100), (2, [2, 1, 1, 1, 1])),
        (16, row(4), (4, [4] * 4)),
        (16, models(1500, 400, 200, 100), (4, [11, 3, 1, 1])),
        (32, row(1), (1, [32])),
        (64, row(500), (64, [1] * 500)),
    ],
)
def test_a_job_has_one_thread_unless_jobs_are_few_or_uneven(schedule_on, cores, planned, expected):
    assert pace(schedule_on(planned, cores=cores)) == expected


def test_where_few_jobs_fit_in_memory_each_gets_more_threads(schedule_on):
    assert pace(schedule_on(row(16), cores=16, total=16, free=12)) == (2, [8] * 16)
    assert pace(schedule_on(row(4), cores=4, total=2)) == (1, [4] * 4)


def test_threads_depend_on_neither_j_nor_free_memory_nor_what_is_done(schedule_on):
    planned = row(5)
    usual = schedule_on(planned, cores=4).threads
    assert usual == {"a0": 1, "a1": 1, "a2": 1, "a3": 1, "a4": 4}
    for other in ({"jobs": 1}, {"jobs": 9}, {"free": 1}):
        assert schedule_on(planned, cores=4, **other).threads == usual
    assert schedule_on(planned, cores=4, left=planned[3:]).threads == {"a3": 1, "a4": 4}


def test_free_memory_and_j_limit_the_jobs_at_a_time(schedule_on):
    assert pace(schedule_on(row(8), cores=8, free=11)) == (2, [1] * 8)
    assert pace(schedule_on(row(8), cores=8, jobs=3)) == (3, [1] * 8)


def test_a_run_that_is_held_back_says_how_to_use_the_idle_cores(schedule_on):
    assert "--threads 4" in schedule_on(row(8), cores=8, jobs=2).advice
    assert not schedule_on(row(8), cores=8).advice


def test_threads_can_be_pinned(schedule_on, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert pace(schedule_on(row(5), cores=4)) == (2, [2] * 5)
    assert pace(schedule_on(row(5), cores=4, threads=6)) == (1, [6] * 5)


def test_the_option_reaches_the_job(lab):
    result = run([lab.folder], RunOptions(out=lab.out, seeds=1, threads=3, device="cpu"))
    [record] = [(job.folder / "run.json").read_text() for job in result.jobs if job.run.kind == "network"]
    assert "threads: 3" in record


def test_a_jobs_threads_are_bound_to_different_processors(schedule_on, monkeypatch):
    monkeypatch.setattr(machine, "allowed_cores", lambda: list(range(8)))
    places = [worker_environment(slot)["OMP_PLACES"] for slot in schedule_on(row(2), cores=4).slots]
    assert places == ["{0,4},{1,5},{2,6},{3,7}", "{2,6},{3,7},{0,4},{1,5}"]


def test_jobs_share_no_core_and_leave_none_idle(schedule_on, monkeypatch):
    class Pretended(pool.Worker):
        failure = None

        def __init__(self, slot):
            self.slot, self.busy = slot, False
            self.executor = SimpleNamespace(submit=lambda _: None, shutdown=lambda **_: None)

        def events(self):
            self.share += 0.5
            self.busy = self.share < 1
            yield pool.Event(self.training, self.share, not self.busy)

    def wait(*_):
        in_use.append(sorted(core for one in workers.workers if one.busy for core in one.cores))

    monkeypatch.setattr(pool, "Worker", Pretended)
    monkeypatch.setattr(pool, "wait", wait)
    planned, in_use = row(10), []
    with Pool() as workers:
        ended = [event.training.key for event in workers.run(schedule_on(planned, cores=8), planned) if event.ended]
    assert sorted(ended) == [training.key for training in planned]
    assert in_use == [list(range(8))] * 4


def test_resizing_keeps_the_workers_that_suit_and_ends_the_rest():
    with Pool() as workers:
        workers.resize([Slot("probes"), Slot("probes")])
        kept, spare = (psutil.Process(one.executor.submit(os.getpid).result()) for one in workers.workers)
        workers.resize([Slot("probes")])
        assert (kept.is_running(), spare.is_running()) == (True, False)
    assert not kept.is_running()


def test_the_time_left_follows_the_pace():
    clock = Pace(estimate=120)
    assert clock.left(0, 0) == 120
    quick = [clock.left(second, second / 60) for second in range(1, 31)]
    assert quick[-1] == pytest.approx(30)
    slow = [clock.left(30 + second, 0.5 + second / 1000) for second in range(1, 101)]
    assert slow[-1] == pytest.approx(400)
    assert clock.left(600, 0.6) > 10 * slow[-1]  # it stands still


def test_gpus_take_jobs_side_by_side(schedule_on, monkeypatch):
    def devices(**options):
        return [slot.device for slot in schedule_on(row(20), cores=16, cards=[24, 24], **options).slots]

    assert devices() == ["cuda:0", "cuda:1"] * 2
    assert set(devices(device="cuda:1")) == {"cuda:1"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="no such GPU"):
        devices(device="cuda")
    assert set(devices()) == {"cpu"}
