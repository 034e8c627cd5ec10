"""Every kind of split, with groups kept whole. Each depends on its seed and nothing else."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.study.schema import Split

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Fold:
    train: Mask
    validation: Mask
    test: Mask


def draw_folds(rule: Split, labels: Ints, units: Ints, seed: str, given: Sequence[str] = ()) -> list[Fold]:
    """Images with one number in `units` stay together. `given` is each one's part or site, if the rule asks for it."""
    places = np.array(given)

    def fold(test: Mask, seed: str) -> Fold:
        train = ~np.isin(units, units[test])  # a given test part or a site may share units with the rest
        if rule.kind == "given" and (validation := train & (places == "val")).any():
            return Fold(train & ~validation, validation, test)
        return _carve_validation(train, test, rule.validation, labels, units, seed)

    if rule.kind == "given":
        return [fold(places == "test", seed)]
    if rule.kind == "all":
        return [fold(np.zeros(len(labels), bool), seed)]
    if rule.column:
        tests = [places == site for site in np.unique(places)]
    elif rule.kind == "kfold":
        parts = deal(labels, units, [1 / rule.folds] * rule.folds, seed)
        tests = [parts == part for part in range(rule.folds)]
    else:
        tests = [deal(labels, units, [1 - rule.test, rule.test], seed) == 1]
    return [fold(test, f"{seed} {number}") for number, test in enumerate(tests)]


def _carve_validation(train: Mask, test: Mask, share: float, labels: Ints, units: Ints, seed: str) -> Fold:
    """Validation comes out of training afterwards, so asking for it never changes the test set."""
    validation = np.zeros_like(train)
    if share and train.any():
        of_training = min(share / float(train.mean()), 1)
        validation[train] = deal(labels[train], units[train], [1 - of_training, of_training], seed) == 1
    return Fold(train & ~validation, validation, test)


def deal(labels: Ints, units: Ints, shares: Sequence[float], seed: str) -> Ints:
    """Each image's part. Units go largest first, each to a random part with room, so small ones even out the shares."""
    # Python promises that this stream never changes; NumPy's generators make no such promise.
    draw = random.Random(seed).random
    _, unit_of = np.unique(units, return_inverse=True)
    counts = np.zeros((unit_of.max() + 1, labels.max() + 1), dtype=np.int64)
    np.add.at(counts, (unit_of, labels), 1)
    room = [_apportion(total, shares) for total in counts.sum(axis=0).tolist()]
    lacking = [list(range(len(shares))) for _ in room]
    units_left = (counts > 0).sum(axis=0).tolist()
    order = np.lexsort(([draw() for _ in counts], -counts.sum(axis=1))).tolist()
    main_class, members = counts.argmax(axis=1).tolist(), counts.tolist()
    part_of = np.empty(len(counts), dtype=np.int64)
    for unit in order:
        label = main_class[unit]
        # The last units of a class go where it is still missing.
        open_parts = lacking[label] if units_left[label] <= len(lacking[label]) else range(len(shares))
        part = part_of[unit] = _pick(open_parts, room[label], members[unit][label], draw())
        for other, count in enumerate(members[unit]):
            if count:
                room[other][part] -= count
                units_left[other] -= 1
                if part in lacking[other]:
                    lacking[other].remove(part)
    return part_of[unit_of]


def _pick(parts: Sequence[int], room: list[int], size: int, chance: float) -> int:
    fitting = [part for part in parts if room[part] >= size]
    point = chance * sum([room[part] for part in fitting])
    for part in fitting:
        point -= room[part]
        if point < 0:
            return part
    return max(parts, key=room.__getitem__)


def _apportion(total: int, shares: Sequence[float]) -> list[int]:
    edges = np.round(np.cumsum([0, *shares]) * total).astype(int)
    return [int(size) for size in np.diff(edges)]
