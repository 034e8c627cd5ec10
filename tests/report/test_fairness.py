"""What must stand beside a figure so that nobody misreads it."""

import csv
import html
import json

import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.metrics import accuracy_score, roc_auc_score

from benchmarks.simulated_results import simulate_row
from harness.paths import bundled_root
from harness.report import headlines
from harness.report.methods import methods_of
from harness.report.render import report
from harness.results.context import Picture, Pictures, pictures_path
from harness.results.records import Epoch
from harness.results.store import write_record
from harness.scoring import leaderboard
from harness.scoring.leaderboard.detail import validation_accuracy
from harness.study.schema import Recipe


def first_screen(made):
    return html.unescape(
        made.page.read_text(encoding="utf-8").partition("<h1>")[2].partition('<section id="boards"')[0]
    )


def markdown(made):
    return made.page.with_name("leaderboard.md").read_text(encoding="utf-8")


def test_a_verdict_comes_with_its_assumption_and_the_control_on_the_same_splits(tmp_path, as_the_paper):
    simulate_row(tmp_path, "deconv", 1, weights="none", **as_the_paper)
    jobs = simulate_row(tmp_path, "resnet18", 2, imagenet="timm/resnet18.tv_in1k", **as_the_paper)
    simulate_row(tmp_path, "other-splits", 9, split_key="other", **as_the_paper)
    simulate_row(tmp_path, "other-profile", 9, **as_the_paper | {"profile": "quick"})
    made = report(tmp_path, bundled=False)
    score = np.mean([np.mean(job.predictions().labels == job.predictions().predicted) for job in jobs])
    for text in (first_screen(made), markdown(made)):
        assert f"resnet18 from ImageNet weights scored {score:.3f}" in text
        assert "pretrained AlexNet" in text
        assert "our rebuild falls short for 1" in text


def test_a_run_on_stand_in_data_is_never_called_reproduced(tmp_path, as_the_paper):
    simulate_row(tmp_path, "deconv", 2.66, **as_the_paper | {"paper_data": False, "data": "lookalike"})
    made = report(tmp_path, bundled=False)
    assert "Stand-in run" in first_screen(made)
    assert "none of them has been rerun in full" in first_screen(made)
    for suffix in ("md", "tex"):
        assert "Not a reproduction: " in made.page.with_name(f"leaderboard.{suffix}").read_text(encoding="utf-8")


def test_data_that_the_study_has_replaced_get_no_verdict(tmp_path, as_the_paper, rows_of):
    for data in ("old", "new"):
        simulate_row(tmp_path, "deconv", 1, **as_the_paper | {"data": data})
        made = report(tmp_path, bundled=False)
    assert {row["data"]: row["verdict"] for row in rows_of(made)} == {"old": "not comparable", "new": "lower"}


def test_a_task_for_choosing_shows_validation_figures_and_decides_nothing(tmp_path, as_the_paper, rows_of, page_text):
    for variant, validation in {None: 0.611, "reading-he": 0.722}.items():
        fields = as_the_paper | {"task": "choosing", "curve": (Epoch(1, 1, 1, 1, 0.999), Epoch(2, 1, 1, 2, validation))}
        simulate_row(tmp_path, "deconv", 3, variant=variant, **fields)
    made = report(tmp_path, bundled=False)
    assert [(row["rank"], row["verdict"]) for row in rows_of(made)] == [(None, None)] * 2
    assert all(line.main is None for _, line in made.lead)
    assert "<b>0.722</b>" in page_text(made)
    assert "deconv: validation accuracy 0.611" in markdown(made)
    run = replace(simulate_row(tmp_path, "a", 1, curve=fields["curve"])[0].run, recipe=Recipe(keep_epoch="best"))
    assert validation_accuracy(run) == 0.999


def test_an_external_test_at_chance_is_on_the_first_screen(tmp_path):
    for model, skill in {"a": -0.2, "b": -0.1, "c": 3}.items():
        simulate_row(tmp_path, model, 3)
        simulate_row(tmp_path, model, skill, test="elsewhere", external=True)
    made = report(tmp_path, bundled=False)
    assert "tested on elsewhere, 2 of 3 rows are not shown to beat chance" in first_screen(made)
    assert markdown(made).count("**2 of 3 rows not shown to beat chance.**") == 1


def test_the_methods_count_images_left_out_of_an_external_test(rendered):
    board = rendered.boards[0]
    text = methods_of(replace(board, split=replace(board.split, excluded=7)))
    assert "7 images of" in text
    assert "excluded no image" not in text


def test_pictures_of_a_superseded_recipe_are_gone(tmp_path):
    for setting in ("old", "new"):
        [job] = simulate_row(tmp_path, "a", 1, setting=setting)
        picture = Picture(kind="errors", title=setting, caption="", png=b"", data_fingerprint="", job_key=job.run.key)
        write_record(pictures_path(tmp_path / "results", setting), Pictures(items=[picture]))
    assert [picture.title for picture in report(tmp_path, bundled=False, images=True).pictures] == ["new"]


def test_mcnemar_is_given_for_the_users_rows_alone(tmp_path, monkeypatch, rows_of):
    monkeypatch.setattr(leaderboard, "bundled_root", lambda: tmp_path / "checkout")
    for folder in ("checkout", "mine"):
        for model, skill in {"a": 2, "b": 1}.items():
            simulate_row(tmp_path / folder, model, skill)
    rows = rows_of(report(tmp_path / "mine"), model="b")
    assert {row["bundled"]: row["mcnemar"] is not None for row in rows} == {False: True, True: False}


def test_outside_rows_join_a_bundled_board_and_never_take_its_claim(tmp_path, monkeypatch, as_the_paper, rows_of):
    shipped, mine = tmp_path / "checkout", tmp_path / "mine"
    monkeypatch.setattr(leaderboard, "bundled_root", lambda: shipped)
    simulate_row(shipped, "deconv", 1, **as_the_paper)
    [job, *_] = simulate_row(mine, "deconv", 3, kind="outside", **as_the_paper)
    made = report(mine)
    guest, ours = rows_of(made)
    assert [(row["bundled"], row["rank"]) for row in (guest, ours)] == [(False, 1), (True, 2)]
    assert mine / "results" / guest["jobs"][0]["folder"] == job.folder
    assert made.lead[0][1].reproduced.row.id == ours["id"]
    assert "Your predictions" in first_screen(made)


def test_the_bundled_page_is_light_and_equals_the_stored_predictions(tmp_path, rows_of):
    made = report(tmp_path)
    assert made.page.stat().st_size < 10e6
    assert headlines.notes(*made.lead[0])
    for row in rows_of(made):
        seeds = {seed: [] for seed in row["seeds"]}
        for job in (job for job in row["jobs"] if job["seed"] in seeds):
            folder = bundled_root() / "results" / job["folder"]
            seeds[job["seed"]] += csv.DictReader((folder / "predictions.csv").read_text("utf-8").splitlines())
        positive = json.loads((folder / "run.json").read_bytes())["positive"]
        columns = [{name: np.array([one[name] for one in lines]) for name in lines[0]} for lines in seeds.values()]
        accuracy = np.mean([accuracy_score(one["label"], one["prediction"]) for one in columns])
        assert row["metrics"]["accuracy"]["value"] == pytest.approx(accuracy)
        if "score" in columns[0] and len(row["jobs"]) == len(seeds):
            auc = np.mean([roc_auc_score(one["label"] == positive, one["score"].astype(float)) for one in columns])
            assert row["metrics"]["auc"]["value"] == pytest.approx(auc, abs=1e-5)


def test_your_run_of_a_paper_stands_beside_the_bundled_one(tmp_path, monkeypatch, as_the_paper):
    monkeypatch.setattr(leaderboard, "bundled_root", lambda: tmp_path / "checkout")
    for folder, skill in {"checkout": 1, "mine": 2.66}.items():
        simulate_row(tmp_path / folder, "deconv", skill, weights="none", **as_the_paper)
    made = report(tmp_path / "mine")
    assert [(line.bundled, line.verdict) for _, line in made.lead[:2]] == [(True, "lower"), (False, "consistent")]
    ours, yours = first_screen(made).split('<details class="finding"')[1:3]
    assert ("lies above" in ours, "lies inside" in yours, "Your rebuild" in yours) == (True, True, True)
    assert len({board.title for board in made.boards}) == 2
