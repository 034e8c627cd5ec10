from dataclasses import replace

import pytest
from PIL import Image

from harness.data.known import KNOWN
from harness.data.open import open_dataset
from harness.data.releases import is_resized_release
from harness.plan.options import RunOptions
from harness.plan.task_data import open_task
from harness.study.schema import Task


def copy_of_kermany(tmp_path, name, whole):
    folders = [tmp_path / part / label for part in ("train", "test") for label in ("NORMAL", "PNEUMONIA")]
    for i, folder in enumerate(folders):
        folder.mkdir(parents=True)
        Image.new("L", (16, 16), 50 * i).save(folder / f"{name}{i}.jpeg")
    release = replace(KNOWN["kermany"].release, test_counts={"NORMAL": 1, "PNEUMONIA": 1})
    return replace(KNOWN["kermany"], counts={"NORMAL": 2, "PNEUMONIA": whole}, release=release)


@pytest.mark.parametrize(
    ("name", "size", "whole", "accepted"),
    [("IM-", 16, 2, True), ("IM-", 32, 2, False), ("IM-", 16, 3, False), ("scan", 16, 2, False)],
)
def test_only_the_whole_release_at_the_recipes_size_is_accepted(tmp_path, name, size, whole, accepted):
    known = copy_of_kermany(tmp_path, name, whole)
    assert is_resized_release(open_dataset(tmp_path), known, [size]) == accepted


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_dry_run_judges_a_resized_copy_as_the_run_does(tmp_path, monkeypatch, dry_run):
    monkeypatch.setitem(KNOWN, "kermany", copy_of_kermany(tmp_path, "IM-", 2))
    monkeypatch.setattr("harness.plan.task_data._check_blanks", lambda *_: [])
    assert "unless its images have the very size" in open_dataset(tmp_path).notes[-1]
    options = RunOptions(data=tmp_path, profile="paper", dry_run=dry_run)
    data = open_task(Task(data="kermany", paper_data=True), tmp_path, options, [(16, "bilinear")])
    assert data.paper_data
    assert not any("does not count" in note for note in data.notes)
