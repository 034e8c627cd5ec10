"""Storing what a report needs besides jobs, so that it needs no images and no study folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from harness.audit.claims.read import read_claims
from harness.audit.inspection_counts import summarise
from harness.data.dataset import DataSet
from harness.errors import unknown_name
from harness.jobs.plan import Plan
from harness.results.context import StudyRecord, Subgroups, dataset_path, study_path, subgroups_path
from harness.results.store import write_record


def gather_context(plan: Plan, by: Sequence[str], results: Path) -> dict[Path, msgspec.Struct]:
    """Read first and written later, so that bad claims or a misspelt column are refused before any training."""
    records: dict[Path, msgspec.Struct] = {}
    for found in plan.studies:
        path = found.folder / "claims.csv"
        claims = read_claims(path) if path.is_file() else []
        records[study_path(results, found.study.name)] = StudyRecord(study=found.study, claims=claims)
    subgroups = {fingerprint: _subgroups(dataset, by) for fingerprint, dataset in plan.datasets.items()}
    for name in by:
        if not any(name in columns for columns in subgroups.values()):
            known = {key for dataset in plan.datasets.values() for s in dataset.samples for key in s.attributes}
            raise unknown_name("manifest column", name, known)
    return records | {
        subgroups_path(results, f): Subgroups(columns=columns) for f, columns in subgroups.items() if columns
    }


def store_context(records: dict[Path, msgspec.Struct]) -> None:
    for path, record in records.items():
        write_record(path, record)


def store_inspections(datasets: Mapping[str, DataSet], results: Path) -> None:
    for fingerprint, dataset in datasets.items():
        write_record(dataset_path(results, fingerprint), summarise(dataset))


def _subgroups(dataset: DataSet, names: Sequence[str]) -> dict[str, dict[str, str]]:
    columns = {
        name: {
            sample.id: value
            for sample in dataset.samples
            for key, value in sample.attributes.items()
            if key.casefold() == name.casefold()
        }
        for name in names
    }
    return {name: values for name, values in columns.items() if values}
