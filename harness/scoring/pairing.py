"""Matching a baseline's models with the new ones, image by image."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.data.labels import label_key
from harness.errors import InputError
from harness.results.boards import BoardKey, Request, Row, board_name, boards_of, read_requests, row_of, unanswered
from harness.results.records import Run
from harness.results.store import read_jobs, results_in
from harness.scoring.predictions import Predictions, from_jobs
from harness.scoring.read import PredictionsFile
from harness.stats.outcomes import Ints, Outcomes
from harness.text import quoted

LENDING_SEEDS = 5  # from so many on, a baseline's noise is known well enough to judge a single new seed by


@dataclass(frozen=True)
class Pair:
    """With both sides and nothing `missing`, line i of one is the same image and seed as line i of the other."""

    model: str
    board: str
    base: Predictions | None
    new: Predictions | None
    missing: str = ""  # what an incomplete new side lacks
    notes: tuple[str, ...] = ()
    trained: bool = False  # both sides are jobs of `harness run`
    lender: Outcomes | None = None  # all of a baseline's seeds, where the new side has one


def pair_files(base: PredictionsFile, new: PredictionsFile) -> list[Pair]:
    if not (base.has_ids and new.has_ids):
        raise InputError("Both sides need an 'id' column, so that their images can be matched.")
    if len(base.models) == len(new.models) == 1:
        [(old_name, old)], [(new_name, ours)] = base.models.items(), new.models.items()
        name = " → ".join(dict.fromkeys(filter(None, (old_name, new_name)))) or "model"
        return [_aligned(Pair(name, "", old, ours, trained=_trained(base.job, new.job)), old, ours)]
    pairs = [
        Pair(name or "model", "", base.models.get(name), new.models.get(name)) for name in base.models | new.models
    ]
    return [_aligned(pair, pair.base, pair.new) if pair.base and pair.new else pair for pair in pairs]


def pair_folders(base: Path, new: Path) -> list[Pair]:
    (old_rows, unfinished), (new_rows, _) = _rows(base), _rows(new)
    if unfinished:
        raise InputError(f"The baseline of {unfinished[0].model} has no job of the version last asked for. Finish it.")
    if not old_rows:
        raise InputError(f"{base} holds no finished job of any model.")
    partners: dict[int, int] = {}
    # Rows that are the same in every way go first. What is left may differ in how it was trained, which is then said.
    for identity in (_exactly, _by_name, _by_test_set, _by_task):
        for i, old in enumerate(old_rows):
            free = (j for j in range(len(new_rows)) if j not in partners.values())
            found = [j for j in free if identity(new_rows[j].run) == identity(old.run)]
            if i not in partners and len(found) == 1:
                partners[i] = found[0]
    pairs = []
    for i, old in enumerate(old_rows):
        pairs.append(_pair_rows(old, new_rows[partners[i]]) if i in partners else _unpaired(old, is_new=False))
    for j, ours in enumerate(new_rows):
        if j not in partners.values():
            # Run again into a copy of the baseline, the old rows would match themselves and hide a change of data.
            for old in old_rows:
                if _by_name(old.run) == _by_name(ours.run) and old.run.finished_at < ours.run.finished_at:
                    _refuse_other_data(ours.name, old.run, ours.run)
            pairs.append(_unpaired(ours, is_new=True))
    return pairs


def _rows(folder: Path) -> tuple[list[Row], list[Run]]:
    """The rows that count, and the earlier jobs of models whose latest version has finished none."""
    if (results := results_in(folder)) is None:
        raise InputError(f"{folder} holds no results. Give the --out folder of a run, or its results folder.")
    jobs, damaged = read_jobs(results)
    if damaged:
        raise InputError(f"{damaged[0]} Run that job again.")
    requests = read_requests(results)
    failed = unanswered(jobs, requests.values())
    if not (failed or any(job.run.kind != "probe" for job in jobs)):
        raise InputError(f"{folder} holds no finished job of any model.")
    # A gate holds a model to its own baseline, whatever seeds the others have.
    rows = [replace(row, board_seeds=0) for board in boards_of(jobs, requests.values()) for row in board.rows]
    rows = [row for row in rows if not _is_overtaken(row.run, requests.get(row_of(row.run)), failed)]
    counted = {_by_task(row.run) for row in rows}
    return rows, [job.run for job in jobs if job.run.kind == "network" and _by_task(job.run) not in counted]


def _is_overtaken(run: Run, asked: Request | None, failed: list[Request]) -> bool:
    """Whether a later version has failed on another board, as one with other weights or another split does."""

    def name(of: Run) -> tuple[object, ...]:
        return *_by_task(of), of.kind, of.data, of.test, of.protocol, of.profile, of.overrides

    since = asked.asked_at if asked else run.finished_at
    return any(name(later.run) == name(run) and later.asked_at > since for later in failed)


def _trained(*runs: Run | None) -> bool:
    return all(run is not None and run.kind == "network" for run in runs)


def _by_task(run: Run) -> tuple[object, ...]:
    return run.study, run.task, run.model, run.variant, run.external


def _by_test_set(run: Run) -> tuple[object, ...]:
    return *_by_task(run), run.test_fingerprint, run.split_key


def _by_name(run: Run) -> tuple[object, ...]:
    return *_by_task(run), run.data, board_name(BoardKey.of(run))


def _exactly(run: Run) -> tuple[object, ...]:
    return *_by_task(run), BoardKey.of(run)


def _unpaired(row: Row, *, is_new: bool) -> Pair:
    board, predictions = board_name(BoardKey.of(row.run)), from_jobs(row.jobs)
    if not is_new:
        return Pair(row.name, board, predictions, None)
    missing = "" if row.complete else f"{len(row.jobs)} of {row.expected} jobs finished"
    return Pair(row.name, board, None, predictions, missing)


def _pair_rows(old: Row, new: Row) -> Pair:
    _refuse_other_data(new.name, old.run, new.run)
    pair = replace(_unpaired(new, is_new=True), base=from_jobs(old.jobs), trained=_trained(old.run, new.run))
    if pair.missing:
        return pair
    if not old.complete:
        raise InputError(
            f"The baseline of {pair.model} has only {len(old.jobs)} of its {old.expected} jobs. Finish it."
        )
    if (was := board_name(BoardKey.of(old.run))) != pair.board:
        pair = replace(pair, notes=(f"Its baseline is from {was}.",))
    assert pair.base and pair.new
    return _aligned(pair, pair.base, pair.new, same_files=True)


def _refuse_other_data(name: str, old: Run, new: Run) -> None:
    if (old.data_fingerprint, old.test_fingerprint) != (new.data_fingerprint, new.test_fingerprint):
        same = old.test_fingerprint == new.test_fingerprint
        was, now = (
            f"{run.data} ({run.data_fingerprint[:8]})" if same else f"{run.test} ({run.test_fingerprint[:8]})"
            for run in (old, new)
        )
        raise InputError(
            f"The data differ for {name}: the baseline has {was} and the new run {now}. "
            "An image, a label or a patient id changed, so the baseline must be run again."
        )
    if old.split_key != new.split_key:
        was, now = (f"{run.protocol} {run.split.rule.kind}" for run in (old, new))
        cause = f"the baseline's is {was} and the new run's {now}" if was != now else "their shares or classes changed"
        raise InputError(f"The splits differ for {name}: {cause}. The baseline must be run again.")


def _aligned(pair: Pair, base: Predictions, new: Predictions, *, same_files: bool = False) -> Pair:
    """`same_files`: the images have the same contents, so they may have been renamed."""
    old_seeds, new_seeds = base.seeds.lines(), new.seeds.lines()
    notes = list(pair.notes)
    if len(new_seeds) == 1 and len(old_seeds) >= LENDING_SEEDS:
        pair, [name] = replace(pair, lender=base.outcomes), new_seeds
        notes.append(f"Its one seed was judged by the noise between the baseline's {len(old_seeds)}.")
        if not _one_split(base):
            base = base.select(old_seeds.get(name, next(iter(old_seeds.values()))))
            old_seeds = base.seeds.lines()
        names = [name] * len(old_seeds)
    elif len(new_seeds) < len(old_seeds):
        return replace(pair, missing=f"{len(new_seeds)} of the baseline's {len(old_seeds)} seeds are there")
    else:
        names = list(old_seeds if old_seeds.keys() <= new_seeds.keys() else new_seeds)[: len(old_seeds)]
        if names != list(old_seeds):
            notes.append(f"Its seeds {quoted(names)} were paired with the baseline's {quoted(old_seeds)}.")
        elif len(new_seeds) > len(names):
            notes.append(f"Only the baseline's {len(names)} of its {len(new_seeds)} seeds were compared.")
    new = _with_classes_of(base, new, pair.model)
    order = np.empty(len(base.outcomes.labels), np.int64)
    for old_lines, name in zip(old_seeds.values(), names, strict=True):
        old_folds, new_folds = base.folds_of(old_lines), new.folds_of(new_seeds[name])
        if len(new_folds) < len(old_folds) and len(new_seeds[name]) < len(old_lines):
            return replace(pair, missing=f"{len(new_folds)} of the baseline's {len(old_folds)} folds are there")
        if len(new_folds) != len(old_folds):
            raise InputError(f"The splits differ for {pair.model}: {len(old_folds)} folds against {len(new_folds)}.")
        for theirs, ours in zip(old_folds, new_folds, strict=True):
            order[theirs] = _same_images(pair.model, base, theirs, new, ours, same_files=same_files)
    new = new.select(order)
    if (changed := np.flatnonzero(base.outcomes.labels != new.outcomes.labels)).size:
        raise InputError(f"The data differ for {pair.model}: {base.ids[changed[0]]!r} has another label.")
    groups = _shared_groups(pair.model, base, new)
    outcomes = replace(new.outcomes, seeds=base.outcomes.seeds, folds=base.outcomes.folds, groups=groups)
    base = replace(base, outcomes=replace(base.outcomes, groups=groups))
    return replace(pair, base=base, new=replace(new, outcomes=outcomes), notes=tuple(notes))


def _one_split(predictions: Predictions) -> bool:
    """Whether every seed tests the same images in the same folds."""
    places = predictions.folds.codes * len(predictions.ids.names) + predictions.ids.codes
    first, *others = (np.sort(places[lines]) for lines in predictions.seeds.lines().values())
    return all(np.array_equal(first, other) for other in others)


def _same_images(
    model: str, base: Predictions, theirs: Ints, new: Predictions, ours: Ints, *, same_files: bool
) -> Ints:
    """Our lines, in the order of theirs."""
    old_ids, new_ids = base.ids.select(theirs), new.ids.select(ours)
    # Jobs list their images in order of content, which a new name does not change.
    if same_files and np.array_equal(base.outcomes.groups[theirs], new.outcomes.groups[ours]):
        return ours
    if old_ids.names == new_ids.names:
        return ours[np.argsort(new_ids.codes)][old_ids.codes]
    gone, added = set(old_ids.names) - set(new_ids.names), set(new_ids.names) - set(old_ids.names)
    causes = [
        f"{len(ids):,} test images are only in the {side} ({quoted(sorted(ids), 3)})"
        for ids, side in ((gone, "baseline"), (added, "new predictions"))
        if ids
    ]
    what = "splits" if same_files or base.ids.names == new.ids.names else "data or splits"
    raise InputError(f"The {what} differ for {model}: {' and '.join(causes)}.")


def _with_classes_of(base: Predictions, new: Predictions, model: str) -> Predictions:
    old_keys, new_keys = ([label_key(name) for name in side.classes] for side in (base, new))
    if sorted(old_keys) != sorted(new_keys):
        raise InputError(
            f"The data differ for {model}: the classes {quoted(base.classes)} became {quoted(new.classes)}."
        )
    renumbered = new.renumbered(base.classes, np.array([old_keys.index(key) for key in new_keys]))
    if renumbered.positive != base.positive:
        raise InputError(f"The positive class of {model} differs: {base.positive!r} against {new.positive!r}.")
    return renumbered


def _shared_groups(model: str, base: Predictions, new: Predictions) -> Ints:
    old, ours = base.outcomes.groups, new.outcomes.groups
    if not (base.grouped and new.grouped):
        return ours if new.grouped else old
    if len({len(np.unique(groups)) for groups in (old, ours, old * (ours.max() + 1) + ours)}) > 1:
        raise InputError(f"The data differ for {model}: the images are grouped into other patients.")
    return old
