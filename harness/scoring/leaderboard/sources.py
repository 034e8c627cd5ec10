"""Everything that a report reads: results folders, and the studies with their claims checked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from harness.audit.claims.audit import CLAIMS_FILE
from harness.audit.claims.read import read_claims
from harness.audit.inspection.summary import DataSummary
from harness.results.boards import Board, Row, boards_of, read_requests, row_of, unanswered
from harness.results.context import Picture, Pictures, StudyRecord, Subgroups
from harness.results.store import read_each, read_jobs, read_record
from harness.scoring.audits import DataAudit
from harness.scoring.claims import CheckedStudy
from harness.study.load import bundled_studies

R = TypeVar("R")


@dataclass(frozen=True)
class Source:
    """One results folder."""

    folder: Path
    bundled: bool
    boards: list[Board]
    studies: Mapping[str, CheckedStudy]
    datasets: list[DataSummary]
    audits: list[DataAudit]
    subgroups: Mapping[str, Subgroups]  # by fingerprint
    pictures: list[Picture]
    damaged: list[str]

    def ships(self, row: Row) -> bool:
        """Whether the row is a bundled result; a bundled board may also hold a user's outside rows."""
        return self.bundled and row.jobs[0].folder.is_relative_to(self.folder)


@cache
def checked_bundled_studies() -> Mapping[str, CheckedStudy]:
    checked = {}
    for name, found in bundled_studies().items():
        path = found.folder / CLAIMS_FILE
        checked[name] = CheckedStudy.of(found.study, read_claims(path) if path.is_file() else [])
    return checked


def bundled_papers() -> list[CheckedStudy]:
    return [one for one in checked_bundled_studies().values() if one.study.paper]


def with_outside_rows_placed(own: Source, shipped: Source) -> tuple[Source, Source]:
    """Outside rows that answer a bundled board stand on it, unless the user has trained that board too."""
    keys = {board.key for board in shipped.boards}
    outside = {board.key: board.rows for board in own.boards if board.key in keys and board.only_outside}
    return (
        replace(own, boards=[board for board in own.boards if board.key not in outside]),
        replace(shipped, boards=[replace(one, rows=one.rows + outside.get(one.key, ())) for one in shipped.boards]),
    )


def read_source(folder: Path, *, bundled: bool, images: bool = False) -> Source:
    jobs, damaged = read_jobs(folder)
    known = checked_bundled_studies()

    def records(name: str, kind: type[R]) -> dict[str, R]:
        found, messages = read_each(folder.glob(f"{name}/[!.]*.json"), lambda path: read_record(path, kind))
        damaged.extend(messages)
        return {path.stem: record for path, record in found.items()}

    stored = [one for one in records("studies", StudyRecord).values() if not (bundled and one.study.name in known)]
    albums = records("pictures", Pictures).values() if images else ()
    requests = read_requests(folder).values()
    boards = boards_of(jobs, requests)
    tried = {row_of(job.run) for job in jobs}
    displaced = [request.run for request in unanswered(jobs, requests) if row_of(request.run) in tried]
    damaged += dict.fromkeys(
        f"Earlier results of {run.model} in {run.study}/{run.task}: the version last asked for has no finished job."
        for run in displaced
    )
    shown = {None, *(job.run.key for board in boards for job in board.jobs)}
    return Source(
        folder=folder,
        bundled=bundled,
        boards=boards,
        studies={**known, **{one.study.name: CheckedStudy.of(one.study, one.claims) for one in stored}},
        datasets=list(records("datasets", DataSummary).values()),
        audits=list(records("audits", DataAudit).values()),
        subgroups=records("subgroups", Subgroups),
        pictures=[picture for album in albums for picture in album.items if picture.job_key in shown],
        # A report is sent around, so it names no local path.
        damaged=[message.replace(f"{folder}{os.sep}", f"results{os.sep}") for message in damaged],
    )
