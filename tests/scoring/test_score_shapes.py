"""Predictions in the shapes that tools write, or hold in memory."""

import shlex

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from sklearn.metrics import roc_auc_score

from harness.errors import InputError
from harness.report.score_text import scores_text
from harness.results.store import JobPredictions, write_job
from harness.scoring.read import read_predictions
from harness.scoring.score import score

TRUTH = np.repeat([1, 0], 20)
P = np.r_[0.62 + 0.02 * np.arange(18), 0.45, 0.44, 0.1 + 0.02 * np.arange(16), 0.55, 0.56, 0.57, 0.58]
CALLED, CONFIDENCE = (P >= 0.5).astype(int), np.maximum(P, 1 - P)


def assert_right(source, **options):
    outcomes = read_predictions(source, **options).models[""].outcomes
    assert (outcomes.labels.tolist(), outcomes.predicted.tolist()) == (TRUTH.tolist(), CALLED.tolist())
    assert outcomes.scores[:, 1] == pytest.approx(P)
    assert len(set(outcomes.groups)) == 40


@pytest.mark.parametrize(
    "columns",
    [
        {"target": TRUTH, "prediction_label": CALLED, "prediction_score": CONFIDENCE},
        {"label": TRUTH, "index": CALLED, "prob": CONFIDENCE},
        {"label": TRUTH, "index_0": CALLED, "index_1": 1 - CALLED, "prob_0": CONFIDENCE, "prob_1": 1 - CONFIDENCE},
        {"label": TRUTH, "confidence": P},
        {"label": TRUTH, "score": np.log(P)},
        {"label": TRUTH, "log_prob_0": np.log(1 - P), "log_prob_1": np.log(P)},
        {"x": range(40), "y": range(40), "Target": TRUTH, "score": P},
        {"label": TRUTH, "score": P, "group": np.where(TRUTH, "case", "control")},
        {"label": TRUTH, "score": P, "patient": ["NA"] * 20 + ["unknown"] * 20},
        {"NORMAL": 1 - TRUTH, "tumour": TRUTH, "NORMAL_prob": 1 - P, "tumour_prob": P},
        {"label": np.where(TRUTH, "tumour", "NORMAL"), "NORMAL": 1 - P, "tumour": P},
        {"label": [*TRUTH, 1], "score": [*P, ""], "part": ["test"] * 40 + ["train"]},
    ],
)
def test_files_that_need_no_option(table, columns):
    assert_right(table(**columns))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"diagnosis": TRUTH, "Label": CALLED, "Score": CONFIDENCE}, {}),
        ({"Outcome": TRUTH, "Label": CALLED, "Score": CONFIDENCE}, {}),
        ({"label": TRUTH, "top 1": CALLED, "prob": CONFIDENCE}, {}),
        ({"label": TRUTH, "score": np.log(P)}, {"logits": True}),
        ({"biopsy": TRUTH, "score": P}, {}),
        ({"label": TRUTH, "output": P}, {}),
    ],
)
def test_the_advice_leads_to_the_right_figures(table, columns, options):
    with pytest.raises(InputError, match="--columns") as refused:
        score(path := table(**columns), **options)
    [option] = shlex.split(str(refused.value).rpartition("--columns")[2])
    assert_right(path, columns=option, **options)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"target": P}, {}, "true classes are missing"),
        ({"label": TRUTH, "confidence": CONFIDENCE}, {}, "confidence in the predicted class"),
        ({"label": TRUTH, "score": 100 * P}, {}, r"with a % sign\.$"),
        ({"label": TRUTH, "score": P}, {"logits": True}, "no logits"),
        ({"label": TRUTH, "score": P, "Usage": ["TRAIN", "TEST"] * 20}, {}, "mixes the splits"),
        ({"label": TRUTH, "score": P[1:]}, {}, "different lengths"),
        ({"label": [None, *TRUTH[1:]], "score": P}, {}, "row 1: label is empty"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(InputError, match=message):
        score(columns, **options)


def test_arrays_frames_and_parquet_read_like_text(tmp_path):
    frame = pd.DataFrame({"label": TRUTH.astype(float), "score": P}, pd.Index([f"i{i}" for i in range(40)], name="id"))
    frame.to_parquet(tmp_path / "p.parquet")
    both = np.c_[1 - P, P]
    pd.DataFrame({"label": TRUTH, "probs": list(both)}).to_parquet(tmp_path / "q.parquet")
    for source in (frame, tmp_path / "p.parquet", tmp_path / "q.parquet", {"y_true": list(TRUTH), "y_prob": both}):
        assert_right(source)
    assert read_predictions(frame).has_ids


@pytest.mark.parametrize("listed", [True, False])
def test_each_finding_and_their_mean(listed):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, (60, 2))
    scores = 0.3 * truth + 0.7 * rng.random((60, 2))
    names = np.array(["Effusion", "Mass"])
    columns = {f"score_{name}": scores[:, i] for i, name in enumerate(names)}
    joined = ["|".join(names[row == 1]) or "No Finding" for row in truth]
    columns |= {"label": joined} if listed else dict(zip(names, truth.T, strict=True))
    [result] = score(columns)
    each = roc_auc_score(truth, scores, average=None)
    assert [one["auc"].value for one in result.per_class.values()] == pytest.approx(each)
    assert result.metrics["auc"].value == pytest.approx(each.mean())
    assert "Mean of 2 findings" in scores_text([result])
    assert score(columns, positive="Mass")[0].metrics == result.per_class["Mass"]


@pytest.mark.parametrize("classes", [("<50%", ">50%", "0%"), ("+", "++", "-"), ("NA", "a|b", "test")])
def test_a_jobs_own_file_is_read_whatever_its_classes_are_called(trained, tmp_path, classes):
    run = structs.replace(trained("out", seeds=1)[0].run, classes=classes, positive=None, threshold=None)
    labels = np.arange(12) % 3
    own = JobPredictions(tuple("abcdefghijkl"), labels, labels, 0.1 + 0.7 * np.eye(3)[labels], labels)
    write_job(tmp_path / "own", run, own)
    [result] = score(next((tmp_path / "own").rglob("predictions.csv")))
    assert (result.classes, result.metrics["auc"].value) == (classes, 1)


def test_series_in_different_orders_are_not_paired_by_position():
    with pytest.raises(InputError, match="same index in different orders"):
        score({"label": pd.Series(TRUTH), "score": pd.Series(P).sort_values()})
    assert_right({"label": pd.Series(TRUTH, range(80, 0, -2)), "score": pd.Series(P)})


def test_ranges_go_from_low_to_high():
    [result] = score({"label": TRUTH, "score": P, "weight": [None, *range(65, 182, 3)]}, by=["weight"])
    assert list(result.subgroups["weight"]) == ["under 100", "100 to 149", "150 and over", "(blank)"]


@pytest.mark.parametrize("header", ["MRN", "patient_no", "Patient Number"])
def test_patients_go_by_the_same_names_as_in_a_manifest(header):
    [found] = score({"label": TRUTH, "score": P, header: np.arange(40) // 4})
    assert found.groups == 10
