"""The work that a run hands to its probes' worker."""

import os
from functools import partial

import pytest

from harness.jobs.local import Crew
from harness.jobs.prepare import with_pixels


def note_process(path):
    path.write_text(str(os.getpid()))


def die_unless_in(process, path):
    if os.getpid() != process:
        os._exit(1)
    note_process(path)


def errors_with(lab, chore):
    plan = lab.plan()
    probes = with_pixels([training for training in plan.trainings.values() if not training.network], plan.datasets)
    with Crew() as crew:
        return [event.error for event in crew.carry_out([], probes, chore)]


def test_a_chore_leaves_the_runs_own_process_free(lab):
    assert errors_with(lab, partial(note_process, lab.root / "note")) == [None]
    assert (lab.root / "note").read_text() != str(os.getpid())


def test_a_chore_whose_worker_dies_is_done_all_the_same(lab):
    assert errors_with(lab, partial(die_unless_in, os.getpid(), lab.root / "note")) == [None]
    assert (lab.root / "note").read_text() == str(os.getpid())


def test_a_chore_that_fails_raises_its_own_error(lab):
    with pytest.raises(FileNotFoundError):
        errors_with(lab, partial(note_process, lab.root / "missing" / "note"))
