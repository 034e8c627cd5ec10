"""Classifiers on the features of a frozen network. Their settings are fixed, so no test image can shape them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.audit.probes import Features
from harness.data.splits import Ints
from harness.train.network import Network

BLANKED = 0.75  # of each side, in the middle, for the rim
_INVERSE_PENALTY = 0.03
_TILE = 1024

Scores = NDArray[np.float64]  # (images, classes)
Classify = Callable[[Features, Ints, Features, int], Scores]  # from training features, their labels, test features


def linear(train: Features, labels: Ints, test: Features, classes: int) -> Scores:
    """Logistic regression on standardised features."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000))
    scores = np.zeros((len(test), classes))
    scores[:, np.unique(labels)] = model.fit(train, labels).predict_proba(test)
    return scores


def lookup(train: Features, labels: Ints, test: Features, classes: int) -> Scores:
    """The label of the nearest training image, by cosine. A class's score falls with its nearest image's distance."""
    nearest, test = np.full((len(test), classes), -1.0), _unit(test)
    for label in range(classes):
        rows = np.flatnonzero(labels == label)
        for first in range(0, len(rows), _TILE):  # in tiles, which bound the memory and stay in the processor's cache
            members = _unit(train[rows[first : first + _TILE]]).T
            for start in range(0, len(test), _TILE):
                best = nearest[start : start + _TILE, label]
                np.maximum(best, (test[start : start + _TILE] @ members).max(1), out=best)
    closeness = 1 / (1 - nearest).clip(1e-6)
    return np.asarray(closeness / closeness.sum(1, keepdims=True))


def _unit(features: Features) -> Features:
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12))


@dataclass(frozen=True)
class Head:
    name: str
    classify: Classify
    blanked: bool = False


LOOKUP, LINEAR, RIM = Head("lookup", lookup), Head("linear", linear), Head("rim", linear, blanked=True)


@dataclass(frozen=True)
class Frozen:
    network: Network
    head: Head


def middle(size: int) -> slice:
    """The rows and columns that the rim lacks."""
    depth = max(1, round(size * (1 - BLANKED) / 2))
    return slice(depth, size - depth)
