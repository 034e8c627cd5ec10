"""Somebody else's predictions on a board: finding it, listing its test images, and adding a labelled row."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from harness.data.labels import label_key, same_label
from harness.errors import InputError
from harness.files import digest, safe_name
from harness.paths import DEFAULT_OUT, bundled_root
from harness.results.boards import Board, BoardKey, board_name, boards_of, read_requests
from harness.results.records import RESULTS_FORMAT, Run
from harness.results.store import (
    JobPredictions,
    StoredJob,
    read_jobs,
    read_record,
    results_folder,
    results_in,
    write_job,
)
from harness.scoring.predictions import Predictions
from harness.stats.outcomes import Ints
from harness.text import itemised, quoted

# What an outside job shares with the board's own job of that seed and fold.
_SHARED = (
    *BoardKey._fields,
    *("seed", "fold", "folds", "n_train", "data_fingerprint", "external", "classes", "positive"),
    *("synthetic", "paper_data", "split"),
)


class Dropped(Struct, frozen=True, kw_only=True):
    """The relatives of test images that a leak-free split takes out of training."""

    format: int = RESULTS_FORMAT
    folds: dict[int, dict[str, str]]  # fold → id → label


def dropped_path(results: Path, split_key: str) -> Path:
    return results / "dropped" / f"{safe_name(split_key)}.json"


def offered_in(results: Path) -> Path:
    """Where `splits` notes a board that may have no row yet, as jobs without predictions. No report reads them."""
    return results / "offered"


@dataclass(frozen=True)
class Placement:
    results: Path
    board: str
    jobs: list[tuple[Run, JobPredictions]]
    predictions: Predictions  # with the board's groups
    notes: list[str]

    def write(self) -> None:
        for run, predictions in self.jobs:
            write_job(self.results, run, predictions)


class _MisfitError(InputError):
    """The predictions are not of this board's test images."""


def place(predictions: Predictions, folder: Path, name: str, board: str = "") -> Placement:
    """Find the one board whose test images these are. `board` narrows the choice by parts of a board's name."""
    fits, misfits = {}, []
    for named in find_boards(folder, board):
        for title, candidate in named.items():
            try:
                tested = _without_dropped(predictions, candidate)
                fits[title] = candidate, tested, _match(tested, candidate)
            except _MisfitError as error:
                misfits.append(f"{title}: {error}")
        if fits:
            break
    if len(fits) > 1:
        raise InputError(itemised("These images fit several boards. Pick one with --board", fits))
    if not fits:
        heading = "The ids are not those of any board's test images, which `harness score --test-ids BOARD` lists"
        raise InputError(itemised(heading, misfits[:10]))
    [(title, (chosen, predictions, matched))] = fits.items()
    if any(row.model == name and row.run.kind != "outside" for row in chosen.rows):
        raise InputError(f"The board has its own row {name!r}. Give yours another --name.")
    results = results_in(folder) or results_folder(folder)
    return _placement(predictions, results, name, title.rpartition("/")[0], chosen, matched)


def _dropped(board: Board) -> dict[int, dict[str, str]] | None:
    """None if the board drops images, but its folder does not say which."""
    if board.run.external or not any(job.run.split.dropped for job in board.jobs):
        return {}
    folders = dict.fromkeys(folder for job in board.jobs for folder in job.folder.parents[3:5])
    paths = [dropped_path(folder, board.key.split_key) for folder in folders]
    return next((read_record(path, Dropped).folds for path in paths if path.is_file()), None)


def _without_dropped(ours: Predictions, board: Board) -> Predictions:
    """`--test-ids` lists them, so a script may have predicted them too."""
    kept, folds = np.ones(len(ours.ids.codes), bool), list(ours.folds.lines().values())
    if len(folds) == board.run.folds:
        for fold, dropped in (_dropped(board) or {}).items():
            kept[folds[fold]] = [ours.ids[line] not in dropped for line in folds[fold]]
    return ours.select(np.flatnonzero(kept)) if kept.any() and not kept.all() else ours


class _Match(NamedTuple):
    job: StoredJob
    theirs: JobPredictions
    lines: Ints  # ours, in the order of theirs


def _match(ours: Predictions, board: Board) -> list[_Match]:
    """Give each of our seeds a seed of the board with the same test images: its namesake if that fits."""
    free = _finished_seeds(board)
    matched: list[_Match] = []
    for seed, lines in ours.seeds.lines().items():
        misfits = []
        for candidate in sorted(free, key=lambda number: str(number) != seed):
            try:
                matched += _match_seed(ours, lines, free[candidate])
            except _MisfitError as error:
                misfits.append(_MisfitError(f"under its seed {candidate}, {error}"))
            else:
                del free[candidate]
                break
        else:
            raise misfits[0] if misfits else _MisfitError("it has fewer finished seeds than the file.")
    return matched


def _match_seed(ours: Predictions, lines: Ints, jobs: Sequence[StoredJob]) -> list[_Match]:
    theirs = [job.predictions() for job in jobs]
    folds = ours.folds_of(lines)
    if len(folds) == 1:
        if sum(len(part.ids) for part in theirs) > len({name for part in theirs for name in part.ids}):
            raise _MisfitError(f"each of {len(jobs)} folds predicts every image, so the file needs a 'fold' column.")
        line_of = _lines_by_id(ours, lines, {name for part in theirs for name in part.ids})
        lookups = [line_of] * len(jobs)
    elif len(folds) == len(jobs):
        lookups = [_lines_by_id(ours, fold, set(part.ids)) for fold, part in zip(folds, theirs, strict=True)]
    else:
        raise _MisfitError(f"there are {len(jobs)} folds, and the file has {len(folds)}.")
    return [
        _Match(job, part, np.array([line_of[name] for name in part.ids]))
        for job, part, line_of in zip(jobs, theirs, lookups, strict=True)
    ]


def _lines_by_id(ours: Predictions, lines: Ints, wanted: set[str]) -> dict[str, int]:
    line_of = {ours.ids[line]: line for line in lines.tolist()}
    if missing := sorted(wanted - line_of.keys()):
        raise _MisfitError(f"the file lacks {len(missing):,} of {len(wanted):,} test images: {quoted(missing, 2)}.")
    if extra := sorted(line_of.keys() - wanted):
        raise _MisfitError(f"the file has {len(extra):,} images that are not tested: {quoted(extra, 2)}.")
    return line_of


def _board_classes(ours: Predictions, matched: Sequence[_Match]) -> Ints:
    """The board's number for each of our classes: by name, or for codes such as 0 and 1 by the images they label."""
    classes = matched[0].job.run.classes
    if len(classes) != len(ours.classes):
        raise InputError(f"The file has the classes {quoted(ours.classes)}, but the board has {quoted(classes)}.")
    together = np.zeros((len(classes), len(classes)), np.int64)
    for match in matched:
        np.add.at(together, (ours.outcomes.labels[match.lines], match.theirs.labels), 1)
    numbers: Ints = together.argmax(1)
    for ours_number, name in enumerate(ours.classes):
        namesakes = (i for i, theirs in enumerate(classes) if same_label(name, theirs))
        numbers[ours_number] = next(namesakes, numbers[ours_number])
    for match in matched:
        if (wrong := np.flatnonzero(numbers[ours.outcomes.labels[match.lines]] != match.theirs.labels)).size:
            line = match.lines[wrong[0]]
            label, theirs = ours.classes[ours.outcomes.labels[line]], classes[match.theirs.labels[wrong[0]]]
            raise InputError(f"{ours.ids[line]!r} has the label {label!r} in the file but {theirs!r} on the board.")
    if len(set(numbers)) < len(classes):
        raise InputError(f"Use the board's class names: {quoted(classes, 10)}.")
    return numbers


def _placement(
    ours: Predictions, results: Path, name: str, title: str, board: Board, matched: list[_Match]
) -> Placement:
    like = ours.renumbered(board.run.classes, _board_classes(ours, matched))
    outcomes, groups, parts = like.outcomes, np.empty(len(ours.ids.codes), np.int64), []
    for _, theirs, lines in matched:
        groups[lines] = theirs.groups
        scores = None if outcomes.scores is None else outcomes.scores[lines].astype(np.float64)
        parts.append(replace(theirs, predicted=outcomes.predicted[lines].astype(np.int64), scores=scores))
    setting = digest([(p.predicted.tolist(), None if p.scores is None else p.scores.tolist()) for p in parts])
    # Rows are ranked on the seeds they share, so a row with fewer seeds must not count as complete.
    covered = {match.job.run.seed for match in matched}
    seeds = len(covered.union(board.shared_seeds))
    jobs = []
    for match, part in zip(matched, parts, strict=True):
        own = match.job.run
        key = digest(setting, own.split_key, own.test_fingerprint, own.seed, own.fold)
        shared = {field: getattr(own, field) for field in _SHARED}
        run = Run(**shared, model=name, kind="outside", key=key, setting=setting, seeds=seeds, threshold=ours.threshold)
        jobs.append((run, part))
    notes, own = [], board.run
    if own.positive and like.positive not in (None, own.positive):
        notes.append(
            f"The file was read with {ours.positive!r} as the positive class, but the board's is {own.positive!r}. "
            "If a lone score is the probability of the board's, add the file again with --positive."
        )
    if len(covered) < seeds:
        notes.append(
            f"The file covers {len(covered)} of the board's {seeds} seeds: its row is incomplete and unranked."
        )
    return Placement(results, title, jobs, ours.with_groups(groups), notes)


def find_boards(folder: Path | None, words: str) -> list[dict[str, Board]]:
    """By title, the boards whose names hold these parts in this order: the user's first, then the bundled ones."""
    if folder and folder.is_file():
        raise InputError(f"{folder} is a file. Give the --out folder of a run, or a new folder.")
    own, shipped = folder and results_in(folder), results_folder(bundled_root())
    bundled = {} if own and own.resolve() == shipped.resolve() else _titled(shipped, "bundled/")
    # Outside rows that were added to a bundled board make no board of the user's.
    keys = {board.key for board in bundled.values()}
    users = _titled(own) if own else {}
    users = {title: board for title, board in users.items() if not (board.key in keys and board.only_outside)}
    # What `splits` handed out comes before a bundled board with the same test images, which may drop others.
    noted = (own or results_folder(folder or DEFAULT_OUT), results_folder(DEFAULT_OUT))
    offered = next(filter(None, (_titled(offered_in(results)) for results in noted)), {})
    taken = {(board.key.study, board.key.split_key) for board in users.values()}
    for title, board in offered.items():
        if (board.key.study, board.key.split_key) not in taken:
            users[title] = bundled.get(f"bundled/{title}", board)
    found = [_narrowed(boards, [part for part in words.split("/") if part]) for boards in (users, bundled, offered)]
    if not any(found):
        raise InputError(itemised(f"No board matches {words!r}. Boards", [*users, *bundled] or ["none"]))
    return found


def positive_of_boards(classes: Sequence[str], folder: Path, board: str = "") -> str | None:
    """The positive class of the boards that have these classes, if they agree."""
    runs = (one.run for named in find_boards(folder, board) for one in named.values())
    found = {run.positive for run in runs if set(map(label_key, run.classes)) == set(map(label_key, classes))}
    return found.pop() if len(found) == 1 else None


def _finished_seeds(board: Board) -> dict[int, tuple[StoredJob, ...]]:
    """For each seed, one job a fold: these hold the board's test images."""
    row = max(board.rows, key=lambda row: (row.run.kind != "outside", row.complete, len(row.jobs)))
    return {seed: row.on([seed]) for seed in row.seeds if len(row.on([seed])) == row.run.folds}


def list_test_ids(board: str, folder: Path | str | None = None) -> str:
    """A board's test images as CSV. With a score in each row, it is a file that `score` can add to the board.

    Where the board drops relatives of test images, they are listed too, so that all that is not listed is safe to
    train on. A `part` column then tells them apart.
    """
    named = next(filter(None, find_boards(None if folder is None else Path(folder), board)))
    tables = set(map(_test_images, named.values()))
    if len(tables) > 1:
        raise InputError(itemised(f"{board!r} matches boards with different test images. Name one", named))
    return tables.pop()


def _titled(results: Path, prefix: str = "") -> dict[str, Board]:
    boards = boards_of(read_jobs(results)[0], read_requests(results).values())
    return {f"{prefix}{board_name(b.key)}/{digest(b.key)[:8]}": b for b in boards}


def _narrowed(boards: dict[str, Board], wanted: Sequence[str]) -> dict[str, Board]:
    def in_order(title: str) -> bool:
        rest = iter(title.split("/"))
        return all(part in rest for part in wanted)

    return {title: board for title, board in boards.items() if in_order(title)}


def _test_images(board: Board) -> str:
    if (dropped := _dropped(board)) is None:
        raise InputError(
            "This board drops relatives of test images from training, and its "
            "folder does not say which. `harness splits`, with the run's options, lists every image's part."
        )
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    part, test = (["part"], ["test"]) if dropped else ([], [])
    writer.writerow(["id", "label", "seed", "fold", *part])
    for jobs in _finished_seeds(board).values():
        for job in jobs:
            run, tested = job.run, job.predictions()
            lines = sorted(zip(tested.ids, tested.labels, strict=True))
            writer.writerows((name, run.classes[label], run.seed, run.fold, *test) for name, label in lines)
            relatives = dropped.get(run.fold, {}).items()
            writer.writerows((name, label, run.seed, run.fold, "dropped") for name, label in relatives)
    return text.getvalue()
