"""AUC's paired test against every possible swap, scored by scikit-learn."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from harness.stats.contrasts import contrast
from harness.stats.gate import Change, gate
from harness.stats.outcomes import Outcomes
from harness.stats.paired import difference
from harness.stats.tally import paired_tallies


def auc(labels, scores):
    positive = labels[:, None] == np.arange(scores.shape[1])
    return roc_auc_score(positive, scores) if scores.shape[1] > 2 else roc_auc_score(labels, scores[:, 1])


@pytest.mark.parametrize(("classes", "decimals", "size"), [(2, 0, 1), (2, 6, 1), (2, 1, 3), (3, 1, 2)])
def test_flipping_a_groups_part_is_swapping_its_scores(classes, decimals, size):
    rng, labels, groups = np.random.default_rng(size), np.arange(60) % classes, np.arange(60) // size
    old = (rng.normal(size=(60, classes)) + np.eye(classes)[labels]).round(decimals)
    new = np.where(groups[:, None] < 5, rng.normal(size=old.shape).round(decimals), old)
    how = {"positive": 1 if classes == 2 else None, "n_classes": classes}
    first, second = (Outcomes(labels, one.argmax(1), one, groups, **how) for one in (old, new))
    parts = contrast(*paired_tallies([first, second.select(rng.permutation(60))]), "auc").parts
    assert not parts[5:].any()
    swapped = []
    for signs in product((1, -1), repeat=5):
        swap = np.isin(groups, np.flatnonzero(np.array(signs) < 0))[:, None]
        swapped.append(auc(labels, np.where(swap, new, old)) - auc(labels, np.where(swap, old, new)))
        assert parts[:5] @ signs == pytest.approx(swapped[-1], abs=1e-12)
    exact = np.mean(np.abs(swapped) >= abs(swapped[0]) - 1e-12)
    assert difference(first, second, metrics=["auc"], draws=20_000)["auc"].p_value == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("rescale", [lambda scores: scores, lambda scores: scores**3 / 10])
@pytest.mark.parametrize("spread", [0, 0.2])
def test_four_images_cannot_fail_the_gate_whatever_the_scale(binary, rescale, spread):
    labels = np.repeat([1, 0], 20)
    old = 0.4 + 0.2 * labels + spread * np.random.default_rng(0).uniform(-1, 1, 40)
    new = np.where(np.isin(np.arange(40), np.argsort(-old)[:4]), old.min(), old)
    first = binary(labels, scores=old)
    second = replace(first, scores=binary(labels, scores=rescale(new)).scores)
    found = difference(first, second, metrics=["auc"], draws=20_000)["auc"]
    assert found.p_value == pytest.approx(2 / 2**4, abs=0.01)
    assert found.low < 0 < found.value
    drop = gate([Change(first, second)], metrics=["auc"])[0]["auc"]
    assert (drop.p_value, drop.regressed) == (pytest.approx(1 / 2**4, abs=0.01), False)


def test_a_recalibration_alone_is_no_difference(binary):
    labels, scores = np.arange(200) % 2, np.random.default_rng(0).random(200).round(2)
    assert not contrast(*paired_tallies([binary(labels, scores=one) for one in (scores, scores**4)]), "auc").parts.any()
