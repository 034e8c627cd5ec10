from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from benchmarks.coverage_population import Cohort, Model, simulate
from harness.errors import InputError
from harness.stats.curves import calibration, confusion_matrix, precision_recall_curve, roc_curve
from harness.stats.outcomes import Outcomes
from harness.stats.pooling import pool


@pytest.fixture
def outcomes():
    return simulate(np.random.default_rng(0), Cohort(300, 500), [Model(0.8, 0.9)])[0]


@pytest.fixture
def patients(binary):
    return binary([1, 1, 1, 0, 0], scores=[0.9, 0.4, 0.4, 0.1, 0.7], groups=[5, 5, 5, 8, 8])


def test_curves_agree_with_scikit_learn(outcomes):
    tied = replace(outcomes, scores=outcomes.scores.round(2))
    false, true, _ = sk.roc_curve(tied.labels, tied.scores[:, 1], drop_intermediate=False)
    precision, recall, _ = sk.precision_recall_curve(tied.labels, tied.scores[:, 1])
    roc, pr = roc_curve(tied, points=200), precision_recall_curve(tied, points=200)
    np.testing.assert_allclose([roc.x, roc.y], [false, true])
    np.testing.assert_allclose([pr.x[1:], pr.y[1:]], [recall[-2::-1], precision[-2::-1]])


def test_a_thinned_curve_keeps_its_ends_and_area(outcomes):
    curve = roc_curve(outcomes, points=50)
    assert len(curve.x) <= 50
    assert (curve.x[0], curve.y[0], curve.x[-1], curve.y[-1]) == (0, 0, 1, 1)
    assert sk.auc(curve.x, curve.y) == pytest.approx(sk.roc_auc_score(outcomes.labels, outcomes.scores[:, 1]), abs=2e-3)


def test_no_curve_without_scores_or_with_one_class(outcomes):
    assert roc_curve(replace(outcomes, scores=None)) is calibration(replace(outcomes, scores=None)) is None
    assert roc_curve(outcomes.select(outcomes.labels == 1)) is None


def test_calibration_and_confusion_agree_with_scikit_learn(outcomes):
    found = calibration(outcomes)
    assert found.brier == pytest.approx(sk.brier_score_loss(outcomes.labels, outcomes.scores[:, 1]))
    expected = calibration_curve(outcomes.labels, outcomes.scores[:, 1], n_bins=10)
    np.testing.assert_allclose(np.transpose([(one.observed, one.score) for one in found.bins]), expected)
    assert confusion_matrix(outcomes) == sk.confusion_matrix(outcomes.labels, outcomes.predicted).tolist()


def test_brier_score_of_three_classes():
    scores, labels = np.random.default_rng(0).dirichlet([1, 1, 1], 30), np.arange(30) % 3
    found = calibration(Outcomes(labels, scores.argmax(1), scores, np.arange(30), positive=None, n_classes=3))
    assert found.brier == pytest.approx(sum(sk.brier_score_loss(labels == one, scores[:, one]) for one in range(3)))


@pytest.mark.parametrize(
    ("rule", "threshold", "predicted", "scores"),
    [
        ("mean", None, [1, 0], [1.7 / 3, 0.4]),
        ("mean", 0.4, [1, 1], [1.7 / 3, 0.4]),
        ("max", None, [1, 1], [0.9, 0.7]),
        ("vote", None, [0, 0], [1.7 / 3, 0.4]),
    ],
)
def test_pooling_rules(patients, rule, threshold, predicted, scores):
    pooled = pool(patients, rule, threshold=threshold)
    assert (pooled.labels.tolist(), pooled.groups.tolist(), pooled.predicted.tolist()) == ([1, 0], [5, 8], predicted)
    assert pooled.scores[:, 1] == pytest.approx(scores)


def test_pooling_joins_folds_but_not_seeds_or_repeated_test_sets(patients):
    assert len(pool(replace(patients, folds=np.array([0, 1, 2, 0, 1]))).labels) == 2
    twice = patients.select(np.tile(np.arange(5), 2))
    for column in ("seeds", "folds"):
        assert getattr(pool(replace(twice, **{column: np.repeat([0, 1], 5)})), column).tolist() == [0, 0, 1, 1]


def test_pooling_refuses_what_it_cannot_decide(patients):
    with pytest.raises(InputError, match="different labels"):
        pool(patients, patients=np.zeros(5, int))
    with pytest.raises(InputError, match="needs scores"):
        pool(replace(patients, scores=None))
    with pytest.raises(InputError, match="positive class"):
        pool(replace(patients, positive=None), "max")
