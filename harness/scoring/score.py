"""Metrics and intervals of anybody's predictions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct, structs

from harness.errors import InputError, as_list, unknown_name
from harness.metrics import METRICS
from harness.scoring.claims import HeldClaim, find_claim, hold
from harness.scoring.decisions import NoPositiveError
from harness.scoring.outside import place, positive_of_boards
from harness.scoring.predictions import Predictions
from harness.scoring.read import PredictionsFile, Source, read_findings
from harness.scoring.scorer import MAX_SUBGROUPS, Scorer, Scoring, Unit
from harness.stats.curves import Calibration, calibration, confusion_matrix
from harness.stats.intervals import Estimate, estimate
from harness.stats.means import estimate_mean
from harness.stats.outcomes import MIN_SEEDS, Outcomes
from harness.stats.pooling import RULES, Rule
from harness.tables.display import Tabular
from harness.tables.roles import Columns
from harness.text import quoted


class Subgroup(Struct, frozen=True):
    n: int
    metrics: dict[str, Estimate]


class Score(Struct, Tabular, frozen=True, kw_only=True):
    """One model's result. Seeds are averaged in the metrics, and added up in the confusion matrix."""

    format: int = 1
    model: str | None
    n: int  # distinct images, or patients
    unit: Unit
    groups: int
    seeds: int
    folds: int
    classes: tuple[str, ...]
    positive: str | None  # None: the metrics are macro averages
    threshold: float | None
    pooling: str | None
    metrics: dict[str, Estimate]
    confusion_matrix: list[list[int]]  # rows are true classes
    calibration: Calibration | None
    per_class: dict[str, dict[str, Estimate]]  # each against the rest; only with more than two classes, or findings
    subgroups: dict[str, dict[str, Subgroup]]  # column → value
    findings: bool = False  # if so, `classes` are findings, each scored by itself, and the metrics are their means
    claim: HeldClaim | None = None
    board: str | None = None  # that the predictions were added to
    notes: list[str]


class Scores(list[Score], Tabular):
    """One for each model."""


def score(
    file: Source,
    *,
    columns: Columns = None,
    positive: str | None = None,
    threshold: float | None = None,
    logits: bool = False,
    unit: Unit = "image",
    pool: Rule | None = None,
    by: Sequence[str] = (),
    model: str | None = None,
    claim: Sequence[str] = (),
    add_to: Path | str | None = None,
    name: str | None = None,
    board: str | None = None,
) -> Scores:
    """Score a file, a data frame or a mapping of columns: one result a model. The options are `harness score`'s."""
    asked = Scoring(unit, threshold, pool or "mean")
    if pool is not None and unit != "patient":
        raise InputError("--pool goes with --unit patient.")
    if add_to is None and (name is not None or board is not None):
        raise InputError("--name and --board go with --add-to.")
    wanted = find_claim(as_list(claim)) if claim else None
    read = partial(read_findings, file, threshold=threshold, logits=logits, by=as_list(by), columns=columns)
    try:
        tasks = read(positive=positive)
    except NoPositiveError as error:
        if add_to is None or not (positive := positive_of_boards(error.classes, Path(add_to), board or "")):
            raise
        tasks = read(positive=positive)
    found = next(iter(tasks.values()))
    if model is not None and model not in found.models:
        raise unknown_name("model", model, filter(None, found.models))
    models = found.models if model is None else {model: found.models[model]}
    if len(tasks) > 1:
        if wanted or add_to is not None:
            raise InputError(f"--claim and --add-to take one task. Pick one of {quoted(tasks, 20)} with --positive.")
        return Scores(_over_findings(own_name, tasks, asked, pool) for own_name in models)
    path = Path(file) if isinstance(file, str | os.PathLike) else None
    if add_to is not None and not (name or path or all(models)):
        raise InputError("Give the row a name, with name=.")
    if add_to is not None and not found.has_ids:
        raise InputError(f"{path or 'The table'} needs an 'id' column to be added to a board.")
    if name is not None and len(models) > 1:
        raise InputError(f"{path or 'The table'} has several models. Pick one with --model, or leave out --name.")

    scores, placements = Scores(), []
    for own_name, predictions in models.items():
        notes, job, placement = list(found.notes), found.job, None
        if add_to is not None:
            placement = place(predictions, Path(add_to), name or own_name or (path.stem if path else ""), board or "")
            predictions, job = placement.predictions, placement.jobs[0][0]
            notes += placement.notes
            placements.append(placement)
        scorer = _scorer(predictions, asked, pool)
        result = _score(own_name or None, predictions, scorer, notes)
        rescored = (asked if job else replace(asked, threshold=None)).obstacles
        held = wanted and hold(wanted, scorer(predictions.outcomes), predictions.classes, job, rescored)
        if wanted and not (job and wanted.study):
            notes.append("The verdict takes for granted that the paper's model, data and protocol were used.")
        scores.append(structs.replace(result, claim=held, board=placement and placement.board))
    for placement in placements:  # last, so that a refused file leaves nothing behind
        placement.write()
    return scores


def _scorer(predictions: Predictions, asked: Scoring, pool: Rule | None) -> Scorer:
    scorer = Scorer(predictions.outcomes, asked, {predictions.threshold}, has_ids=predictions.grouped)
    if scorer.not_by_patient:
        hint = "" if predictions.grouped else " It needs a 'patient' or 'group' column with ids in it."
        raise InputError(f"Cannot score by patient: {scorer.not_by_patient}.{hint}")
    if pool not in (None, scorer.scoring.rule):
        raise InputError("Pooling by the mean needs scores; without them, pool by 'vote' or 'max'.")
    return scorer


def _over_findings(model: str, tasks: Mapping[str, PredictionsFile], asked: Scoring, pool: Rule | None) -> Score:
    each, wholes, parts = {}, [], dict[tuple[str, str], list[Outcomes]]()
    for name, task in tasks.items():
        scorer = _scorer(predictions := task.models[model], asked, pool)
        each[name] = _score(model or None, predictions, scorer, list(task.notes))
        wholes.append(scorer(predictions.outcomes))
        for column, values in predictions.subgroups.items():
            for value, _, part in scorer.subgroups(predictions.outcomes, predictions.ids.codes, values):
                parts.setdefault((column, value), []).append(part)
    first = next(iter(each.values()))
    return structs.replace(
        first,
        n=max(one.n for one in each.values()),
        classes=tuple(each),
        positive=None,
        findings=True,
        metrics=estimate_mean(wholes, METRICS),
        confusion_matrix=[],
        calibration=None,
        per_class={name: one.metrics for name, one in each.items()},
        subgroups={
            column: {
                value: Subgroup(subgroup.n, estimate_mean(parts[column, value], METRICS))
                for value, subgroup in subgroups.items()
                if len(parts[column, value]) == len(tasks)
            }
            for column, subgroups in first.subgroups.items()
        },
        notes=list(dict.fromkeys(note for one in each.values() for note in one.notes)),
    )


def _score(model: str | None, predictions: Predictions, scorer: Scorer, notes: list[str]) -> Score:
    outcomes, classes = scorer(predictions.outcomes), predictions.classes
    notes += [*scorer.notes, *_caveats(predictions, scorer.scoring.unit)]
    metrics, whole = estimate(outcomes, METRICS), (predictions.outcomes, predictions.ids.codes)
    for column, values in predictions.subgroups.items():
        if len(values.names) > MAX_SUBGROUPS:
            raise InputError(f"--by {column} gives {len(values.names):,} subgroups; the limit is {MAX_SUBGROUPS}.")
    if (auc := metrics["auc"].value) is not None and auc < 0.5 and len(classes) == 2:
        notes.append(f"AUC is below 0.5. Check that the score is the probability of {predictions.positive!r}.")
    several = enumerate(classes) if len(classes) > 2 else ()
    return Score(
        model=model,
        n=scorer.size(*whole),
        unit=scorer.scoring.unit,
        groups=len(np.unique(outcomes.groups)),
        seeds=len(predictions.seeds.names),
        folds=len(predictions.folds.names),
        classes=classes,
        positive=predictions.positive,
        threshold=predictions.threshold,
        pooling=RULES[scorer.scoring.rule] if scorer.scoring.unit == "patient" else None,
        metrics=metrics,
        confusion_matrix=confusion_matrix(outcomes),
        calibration=calibration(outcomes),
        per_class={name: estimate(replace(outcomes, positive=number), METRICS) for number, name in several},
        subgroups={
            column: {value: Subgroup(n, estimate(part, METRICS)) for value, n, part in scorer.subgroups(*whole, values)}
            for column, values in predictions.subgroups.items()
        },
        notes=notes,
    )


def _caveats(predictions: Predictions, unit: Unit) -> Iterator[str]:
    outcomes, classes, seeds = predictions.outcomes, predictions.classes, predictions.seeds.lines().values()
    if not predictions.grouped:
        yield "Without patient ids, the intervals take every image for another patient."
    if unit == "patient" and outcomes.patients is None:
        yield "Without patient ids, each group was taken for a patient."
    if len(seeds) < MIN_SEEDS:
        yield f"With fewer than {MIN_SEEDS} seeds, the intervals leave out training noise."
    if len(folds := {len(np.unique(predictions.folds.codes[lines])) for lines in seeds}) > 1:
        yield f"The file is incomplete: its seeds have {min(folds)} to {max(folds)} folds."
    if len(classes) > 2:
        labelled, called = (np.bincount(one, minlength=len(classes)) for one in (outcomes.labels, outcomes.predicted))
        if rare := [classes[i] for i in np.flatnonzero((labelled == len(seeds)) | (called == 0))]:
            yield f"These classes have one image or are never predicted, as a misspelt label would: {quoted(rare)}."
        if predictions.positive is not None:
            yield "All metrics, accuracy too, are of the positive class against the rest."
