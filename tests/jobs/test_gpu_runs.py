"""Whole runs on a GPU. Without one, the workers that start before the plan are tried on a pretended GPU."""

import re

import numpy as np
import pytest
import torch

from harness.errors import InputError
from harness.execute import gpus, pool
from harness.execute.run import only_run_in, run
from harness.plan.options import RunOptions
from tests.jobs.rig import MODEL

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

GREEDY = """
def net(classes):
    import torch

    torch.empty(2**42, device="cuda")
"""


@needs_gpu
def test_jobs_side_by_side_predict_as_they_do_one_at_a_time(lab):
    def scores(jobs):
        result = run(
            [lab.folder], RunOptions(out=lab.root / str(jobs), models=["b"], seeds=3, jobs=jobs, device="cuda")
        )
        assert not result.failures
        return [job.predictions().scores for job in result.jobs]

    assert np.array_equal(np.concatenate(scores(None)), np.concatenate(scores(1)))


@needs_gpu
def test_running_out_of_gpu_memory_fails_one_job_with_advice(lab):
    (lab.folder / "model.py").write_text(MODEL + GREEDY)
    result = run([lab.folder], RunOptions(out=lab.out, models=["a", "b"], seeds=1, jobs=1, device="cuda"))
    [reason] = result.failures.values()
    assert reason.startswith("Out of memory. Lower -j")
    assert {job.run.model for job in result.jobs if (job.folder / "run.json").is_file()} == {"b", "border-probe"}


@pytest.fixture
def workers(monkeypatch):
    """Every worker that is started, on a machine that seems to have a GPU."""
    started = []

    class Noted(pool.Worker):
        def __init__(self, slot):
            super().__init__(slot)
            self.processes = list(self.executor._processes.values())
            started.append(self)

    monkeypatch.setattr(pool, "Worker", Noted)
    monkeypatch.setattr(gpus, "_cards", lambda: [("Tesla V100, 535.1", 8)])
    monkeypatch.setattr(gpus, "_trial", lambda *_: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return started


def test_workers_start_before_the_plan_and_end_if_it_is_refused(lab, workers):
    with pytest.raises(InputError, match="Unknown model"):
        run([lab.folder], RunOptions(out=lab.out, models=["misspelt"]))
    assert [worker.slot.device for worker in workers] == ["cuda:0", "probes"]
    assert [process.is_alive() for worker in workers for process in worker.processes] == [False, False]


def test_no_worker_takes_gpu_memory_from_the_run_that_holds_the_folder(lab, workers):
    with only_run_in(lab.out), pytest.raises(InputError, match="Unknown model"):
        run([lab.folder], RunOptions(out=lab.out, models=["misspelt"]))
    assert workers == []


def test_a_dry_run_starts_no_worker(lab, workers):
    assert run([lab.folder], RunOptions(out=lab.out, dry_run=True)).planned
    assert workers == []


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_stops_working_fails_its_jobs_with_the_cause(lab, workers):
    result = run([lab.folder], RunOptions(out=lab.out, seeds=1))
    [reason] = result.failures.values()
    assert "cuda" in reason.lower() or "nvidia" in reason.lower()
    assert [worker.slot.device for worker in workers] == ["cuda:0", "probes"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_listed_gpu_that_torch_cannot_use_gives_way_to_the_cpu(lab, monkeypatch, capsys):
    monkeypatch.setattr(gpus, "_cards", lambda: [("Tesla P100, 470.1", 16)])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    run([lab.folder], RunOptions(out=lab.out, dry_run=True))
    out, err = capsys.readouterr()
    assert "on cpu" in out
    assert re.match(r"Using the CPU. torch \S+ cannot use cuda:0 \(Tesla P100, 470.1\): .*(CUDA|NVIDIA).*cu126", err)
    with pytest.raises(InputError, match=r"--device cuda: torch .*cu126"):
        gpus.find_gpus("cuda")


@pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's GPU")
def test_a_run_on_apples_gpu_learns(lab):
    lab.study(epochs=10, augment="{ flip = true, rotate = 10 }")
    result = run([lab.folder], RunOptions(out=lab.out, models=["b"], seeds=1, device="mps"))
    [found] = [job.predictions() for job in result.jobs if job.run.kind == "network"]
    assert np.mean(found.labels == found.scores.argmax(1)) > 0.8
