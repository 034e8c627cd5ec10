"""Reading a predictions file from any framework."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.data.labels import patient_key, usual_spellings
from harness.errors import InputError, unknown_name
from harness.results.records import Run
from harness.results.store import DamagedError, read_record
from harness.scoring.columns import read_roles
from harness.scoring.decisions import Decisions, filled, read_decisions, without_blanks
from harness.scoring.findings import by_finding
from harness.scoring.predictions import Coded, Predictions
from harness.stats.outcomes import Ints, Outcomes, components
from harness.tables.bins import binned
from harness.tables.frames import Frame
from harness.tables.roles import Columns, is_missing_id
from harness.tables.table import Table, header_key
from harness.text import quoted

Source = Path | str | Frame  # a file, a data frame, or a mapping of columns


@dataclass(frozen=True)
class PredictionsFile:
    models: dict[str, Predictions]  # under "" where the file names no model
    has_ids: bool
    job: Run | None  # the record of the job that wrote the file
    notes: list[str]


def read_predictions(
    source: Source,
    *,
    positive: str | None = None,
    threshold: float | None = None,
    logits: bool = False,
    by: Sequence[str] = (),
    columns: Columns = None,
) -> PredictionsFile:
    """The predictions of one task."""
    found = read_findings(source, positive=positive, threshold=threshold, logits=logits, by=by, columns=columns)
    if len(found) > 1:
        raise InputError(f"There are several findings: {quoted(found, 20)}. Pick one with --positive.")
    return found.popitem()[1]


def read_findings(
    source: Source, *, positive: str | None, threshold: float | None, logits: bool, by: Sequence[str], columns: Columns
) -> dict[str, PredictionsFile]:
    """The predictions of each finding; under "" where each image has one class."""
    file = Path(source) if isinstance(source, str | os.PathLike) else None
    job = _job_beside(file) if file else None
    roles = read_roles(file or source, columns, spare=by, from_job=job is not None)
    roles.table.notes.append(roles.note())
    positive = None if positive is None else str(positive)
    tables = ({} if job else by_finding(roles, positive)) or {"": roles}
    found = {}
    for name, one in tables.items():
        decided = read_decisions(one, positive=name or positive, threshold=threshold, logits=logits, job=job)
        found[name] = _read(one.table, decided, by, job)
    return found


def _read(table: Table, decided: Decisions, by: Sequence[str], job: Run | None) -> PredictionsFile:
    subgroups = dict(_subgroups(table, name) for name in by)
    ids = _ids(table)
    alone = np.zeros(len(table), np.int64)
    models = Coded.of(without_blanks(table, "model")) if "model" in table.columns else Coded([""], alone)
    seeds, folds = (filled(table, name) if name in table.columns else Coded(["0"], alone) for name in ("seed", "fold"))
    _refuse_repeats(table, ids, models, seeds, folds)
    _refuse_changes(table, ids, decided.labels, "label")
    patients, groups = _groups(table, "patient", ids), _groups(table, "group", ids)
    joined = _join(patients, groups) if patients and groups else (patients or groups or ids).codes
    outcomes = Outcomes(
        decided.labels,
        decided.predicted,
        decided.scores,
        joined,
        seeds.codes,
        folds.codes,
        positive=decided.positive,
        n_classes=len(decided.classes),
        patients=patients.codes if patients else None,
    )
    grouped = bool(patients or groups)
    whole = Predictions(decided.classes, outcomes, ids, seeds, folds, grouped, subgroups, decided.threshold)
    if headers := [name for name in decided.score_columns if name in table.others]:
        table.notes.append(f"Score columns: {quoted(headers, 10)}.")
    if unused := [name for name in table.others if name not in (*decided.score_columns, *subgroups)]:
        table.notes.append(f"Columns not used: {quoted(unused, 10)}.")
    parts = {name: whole.select(lines) if len(lines) < len(table) else whole for name, lines in models.lines().items()}
    return PredictionsFile(parts, "id" in table.columns, job, table.notes)


def _job_beside(path: Path) -> Run | None:
    if path.name != "predictions.csv":
        return None
    try:
        return read_record(path.with_name("run.json"), Run)
    except DamagedError:  # there is none, or it is another program's
        return None


def _subgroups(table: Table, name: str) -> tuple[str, Coded]:
    known = {header: column for column, header in table.headers.items()} | {header: header for header in table.others}
    for header, column in known.items():
        if header_key(name) in (header_key(header), header_key(column)):
            cells = binned(header, table.cells(column))
            usual = usual_spellings(cells, key=str.casefold)
            return header, Coded.of(cells, lambda cell: usual[cell] or "(blank)")  # noqa: B023
    raise unknown_name("column", name, known)


def _ids(table: Table) -> Coded:
    if "id" in table.columns:
        return Coded.of(without_blanks(table, "id"), lambda name: name.replace("\\", "/"))
    # Without ids, one image under several seeds would count as several images.
    if len(set(table.columns.get("seed", ()))) > 1:
        raise InputError(f"{table.source} has several seeds, so it needs an 'id' column.")
    table.notes.append("There is no 'id' column, so each row was taken for another image.")
    return Coded(list(map(str, table.row_numbers)), np.arange(len(table)))


def _refuse_repeats(table: Table, ids: Coded, *runs: Coded) -> None:
    place = ids.codes
    for column in runs:
        place = np.unique(place * len(column.names) + column.codes, return_inverse=True)[1]
    repeats, firsts = _changes(place, np.arange(len(place)))
    if len(repeats):
        raise table.error(
            int(repeats[0]),
            f"the id {ids[repeats[0]]!r} is also in row {table.row_numbers[firsts[0]]}. "
            "An id may repeat only under another model, seed or fold.",
        )


def _changes(keys: Ints, values: Ints) -> tuple[Ints, Ints]:
    """The lines whose value differs from that of the first line with their key, and those first lines."""
    first = np.unique(keys, return_index=True)[1][keys]
    lines = np.flatnonzero(values != values[first])
    return lines, first[lines]


def _refuse_changes(table: Table, ids: Coded, values: Ints, name: str) -> None:
    lines, firsts = _changes(ids.codes, values)
    if len(lines):
        row = table.row_numbers[firsts[0]]
        raise table.error(int(lines[0]), f"the id {ids[lines[0]]!r} has another {name} in row {row}.")


def _groups(table: Table, name: str, ids: Coded) -> Coded | None:
    if name not in table.columns:
        return None
    cells = table.columns[name]
    blanks = {cell for cell in set(cells) if is_missing_id(cell)}
    if len(set(cells)) == 1 or blanks.issuperset(cells):
        table.notes.append(f"The column {table.headers[name]!r} is blank or the same throughout, so it was not used.")
        return None
    if blanks:
        count = sum(cell in blanks for cell in cells)
        table.notes.append(f"{count:,} rows have no {name}. Each of their images was taken for a {name} of its own.")
        cells = [f"\0{ids[line]}" if cell in blanks else cell for line, cell in enumerate(cells)]
    column = Coded.of(cells, _patient_spelling)
    if merged := len(set(cells)) - len(column.names):
        table.notes.append(f"{merged:,} {name} ids differ from another only in case or a final .0, and were joined.")
    _refuse_changes(table, ids, column.codes, name)
    return column


def _patient_spelling(name: str) -> str:
    return name if name.startswith("\0") else patient_key(name)


def _join(patients: Coded, groups: Coded) -> Ints:
    """Images that share a patient or a group stay together."""
    links = np.stack([patients.codes, len(patients.names) + groups.codes], axis=1)
    return components(len(patients.names) + len(groups.names), links)[patients.codes]
