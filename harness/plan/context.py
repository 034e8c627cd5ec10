"""What a report needs besides jobs, so that it needs no images and no study folder."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import msgspec

from harness.audit.claims.audit import CLAIMS_FILE
from harness.audit.claims.read import read_claims
from harness.data.dataset import DataSet
from harness.errors import unknown_name
from harness.plan.partition import column_of
from harness.plan.studies import Plan
from harness.results.context import StudyRecord, Subgroups, study_path, subgroups_path
from harness.scoring.outside import Dropped, dropped_path
from harness.tables.bins import binned


def gather_context(plan: Plan, by: Sequence[str], results: Path) -> dict[Path, msgspec.Struct]:
    """Read first and written later, so that bad claims or a misspelt column are refused before any training."""
    records = _dropped(plan, results)
    for found in plan.studies:
        path = found.folder / CLAIMS_FILE
        claims = read_claims(path) if path.is_file() else []
        records[study_path(results, found.study.name)] = StudyRecord(study=found.study, claims=claims)
    sites = sorted({column for each in plan.trainings.values() if (column := each.run.split.rule.column)})
    subgroups = {fingerprint: _subgroups(dataset, by, sites) for fingerprint, dataset in plan.datasets.items()}
    for name in by:
        if not any(name in columns for columns in subgroups.values()):
            known = {key for dataset in plan.datasets.values() for s in dataset.samples for key in s.attributes}
            raise unknown_name("manifest column", name, known)
    return records | {
        subgroups_path(results, f): Subgroups(columns=columns) for f, columns in subgroups.items() if columns
    }


def _dropped(plan: Plan, results: Path) -> dict[Path, msgspec.Struct]:
    """A fold drops the same images under every seed."""
    found: dict[str, dict[int, dict[str, str]]] = defaultdict(dict)
    for training in plan.trainings.values():
        if (run := training.run).split.dropped and not run.external and run.fold not in found[run.split_key]:
            images = plan.dropped(training)
            labels = (run.classes[label] for label in images.labels)
            found[run.split_key][run.fold] = dict(sorted(zip(images.ids.tolist(), labels, strict=True)))
    return {dropped_path(results, key): Dropped(folds=folds) for key, folds in found.items()}


def _subgroups(dataset: DataSet, names: Sequence[str], sites: Collection[str]) -> dict[str, dict[str, str]]:
    """The columns that a split holds out by are there unasked, and are never binned."""
    columns = {name: column_of(dataset, name) for name in (*names, *sites)}
    return {
        name: cells if name in sites else dict(zip(cells, binned(name, list(cells.values())), strict=True))
        for name, cells in columns.items()
        if cells
    }
