"""The one way from predictions to what statistics take: by image or by patient, and at any threshold."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError, one_of
from harness.results.records import missing_ids
from harness.scoring.predictions import Coded
from harness.stats.outcomes import Ints, Outcomes, decide
from harness.stats.pooling import RULES, Rule, pool
from harness.tables.bins import range_order

MAX_SUBGROUPS = 100  # values of one column

Unit = Literal["image", "patient"]


@dataclass(frozen=True)
class Scoring:
    unit: Unit = "image"
    threshold: float | None = None
    rule: Rule = "mean"

    def __post_init__(self) -> None:
        one_of("unit", self.unit, get_args(Unit))
        one_of("pooling rule", self.rule, RULES)
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"--threshold is a probability between 0 and 1, also with --logits; got {self.threshold}.")

    @property
    def obstacles(self) -> list[str]:
        """What keeps figures scored in this way from being held against a paper's."""
        found = {"scores by patient": self.unit == "patient", "another threshold": self.threshold is not None}
        return [reason for reason, applies in found.items() if applies]


class Scorer:
    """Scores any part of `whole` in one way. `scoring` is as much of `asked` as these predictions allow."""

    def __init__(self, whole: Outcomes, asked: Scoring, own_thresholds: Set[float | None], *, has_ids: bool) -> None:
        self.scoring, self.notes = asked, list[str]()
        self.not_by_patient: str | None = None  # why, if it was asked for
        self._left_out: Ints = np.empty(0, np.int64)
        if asked.threshold is not None and (whole.positive is None or whole.scores is None):
            self.notes.append("The threshold was not applied: it needs a positive class, and scores in every row.")
            self.scoring = replace(asked, threshold=None)
        cuts = own_thresholds if self.scoring.threshold is None else {self.scoring.threshold}
        self._cut = next(iter(cuts))
        if asked.unit == "patient":
            # A mean of scores needs one place to cut it.
            self._settle_unit(whole, can_average=len(cuts) == 1 and whole.scores is not None, has_ids=has_ids)

    def __call__(self, outcomes: Outcomes) -> Outcomes:
        if (threshold := self.scoring.threshold) is not None and outcomes.scores is not None:
            outcomes = replace(outcomes, predicted=decide(outcomes.scores, outcomes.positive, threshold))
        if self.scoring.unit == "image":
            return outcomes
        kept = outcomes.select(self._counts(outcomes))
        return pool(kept, self.scoring.rule, patients=kept.patients, threshold=self._cut)

    def size(self, outcomes: Outcomes, images: Ints) -> int:
        """How many distinct images or patients are scored. `images` numbers each line's image."""
        units = images if self.scoring.unit == "image" else outcomes.patient_numbers
        return len(np.unique(units[self._counts(outcomes)]))

    def subgroups(self, outcomes: Outcomes, images: Ints, values: Coded) -> Iterator[tuple[str, int, Outcomes]]:
        """Each value of a column, with its size and its outcomes."""
        for value, lines in sorted(values.lines().items(), key=lambda each: range_order(each[0])):
            if size := self.size(part := outcomes.select(lines), images[lines]):
                yield value, size, self(part)

    def _counts(self, outcomes: Outcomes) -> NDArray[np.bool_]:
        return ~np.isin(outcomes.patient_numbers, self._left_out)

    def _settle_unit(self, whole: Outcomes, *, can_average: bool, has_ids: bool) -> None:
        pairs = np.unique(whole.patient_numbers * whole.n_classes + whole.labels)
        patients, labels = np.unique(pairs // whole.n_classes, return_counts=True)
        if not has_ids:
            self.not_by_patient = missing_ids(["test"])
        elif (labels > 1).all():
            self.not_by_patient = "every patient has images with different labels"
        elif self.scoring.rule == "max" and whole.positive is None:
            self.not_by_patient = "pooling by the maximum needs a positive class"
        if self.not_by_patient:
            self.notes.append(f"Scored by image, not by patient: {self.not_by_patient}.")
            self.scoring = replace(self.scoring, unit="image")
            return
        if self.scoring.rule == "mean" and not can_average:
            self.scoring = replace(self.scoring, rule="vote")
        self._left_out = patients[labels > 1]
        if len(self._left_out):
            self.notes.append(f"Patients left out because their images have different labels: {len(self._left_out)}.")
