"""Stored jobs sorted into boards and rows. Of each model, only the version that was last asked for counts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from harness.files import digest
from harness.results.records import RESULTS_FORMAT, Run
from harness.results.store import StoredJob, read_record, write_record
from harness.study.schema import Profile, Protocol, Weights
from harness.study.variants import SweepPoint

READING = "reading-"  # starts the name of a variant that reads a paper's silence in another way


class Request(Struct, frozen=True, kw_only=True):
    """Stored before training, so that it holds if that fails."""

    format: int = RESULTS_FORMAT
    asked_at: str
    run: Run  # one of the row's jobs, as planned; without a `setting` if the model could not even be read


def row_of(run: Run) -> str:
    """Equal for the jobs of one model on one board, whatever its version."""
    board = (run.study, run.task, run.data, run.test, run.test_fingerprint, run.split_key, run.protocol, run.profile)
    return digest(board, run.weights, run.overrides, run.model, run.variant, run.kind)


def read_requests(results: Path) -> dict[str, Request]:
    """By row. A damaged one is an error: to skip it could let an older version stand in."""
    requests = (read_record(path, Request) for path in sorted(results.glob("requests/[!.]*.json")))
    return {row_of(request.run): request for request in requests}


def write_requests(results: Path, runs: Iterable[Run]) -> None:
    now = datetime.now(UTC).isoformat(timespec="microseconds")
    for row, run in {row_of(run): run for run in runs}.items():
        write_record(results / "requests" / f"{row}.json", Request(asked_at=now, run=run))


def wanted_settings(jobs: Iterable[StoredJob], requests: Iterable[Request]) -> dict[str, str]:
    """By row, the setting that was last asked for or, where no request is stored, that of the newest job."""
    by_age = sorted((job.run for job in jobs), key=lambda run: run.finished_at)
    return {row_of(run): run.setting for run in (*by_age, *(request.run for request in requests))}


def unanswered(jobs: Iterable[StoredJob], requests: Iterable[Request]) -> list[Request]:
    """The requests of which no job has finished."""
    finished = {(row_of(job.run), job.run.setting) for job in jobs}
    return [request for request in requests if (row_of(request.run), request.run.setting) not in finished]


def is_reading(variant: str | None) -> bool:
    return (variant or "").startswith(READING)


def row_name(model: str, variant: str | None) -> str:
    return f"{model} ({variant})" if variant else model


def competes(variant: str | None, sweep: SweepPoint | None) -> bool:
    """Sweep points and other readings are never ranked: that would choose a setting by its test figure."""
    return sweep is None and not is_reading(variant)


class BoardKey(NamedTuple):
    study: str
    task: str
    data: str
    test: str
    test_fingerprint: str
    split_key: str
    protocol: Protocol
    profile: Profile
    weights: Weights
    overrides: tuple[tuple[str, int | str], ...]

    @classmethod
    def of(cls, run: Run) -> "BoardKey":
        where = (run.study, run.task, run.data, run.test, run.test_fingerprint, run.split_key)
        return cls(*where, run.protocol, run.profile, run.weights, tuple(sorted(run.overrides.items())))


@dataclass(frozen=True)
class Row:
    """The jobs of one model with one setting on one board."""

    jobs: tuple[StoredJob, ...]  # one for each seed and fold, in that order
    others_tried: int = 0  # further settings of this model on this board
    board_seeds: int = 0  # how many it needs to be ranked there

    @cached_property
    def run(self) -> Run:
        """The newest job's record."""
        return max((job.run for job in self.jobs), key=lambda run: run.finished_at)

    @property
    def model(self) -> str:
        return self.jobs[0].run.model

    @property
    def variant(self) -> str | None:
        return self.jobs[0].run.variant

    @property
    def name(self) -> str:
        return row_name(self.model, self.variant)

    @cached_property
    def seeds(self) -> tuple[int, ...]:
        return tuple(sorted({job.run.seed for job in self.jobs}))

    @property
    def expected(self) -> int:
        return max(self.asked_seeds, self.board_seeds) * self.run.folds

    @property
    def asked_seeds(self) -> int:
        """A reused job remembers an earlier, smaller request."""
        return max(len(self.seeds), *(job.run.seeds for job in self.jobs))

    @cached_property
    def complete(self) -> bool:
        return len(self.jobs) >= self.expected

    @property
    def ranked(self) -> bool:
        return self.complete and competes(self.variant, self.run.sweep)

    def on(self, seeds: Collection[int]) -> tuple[StoredJob, ...]:
        return tuple(job for job in self.jobs if job.run.seed in seeds)


@dataclass(frozen=True)
class Board:
    key: BoardKey
    rows: tuple[Row, ...]  # by model and variant
    probes: tuple[StoredJob, ...]  # the newest border probe of each seed and fold of this board's splits

    @property
    def run(self) -> Run:
        """For what all its jobs share."""
        return self.rows[0].run

    @property
    def jobs(self) -> list[StoredJob]:
        return [job for row in self.rows for job in row.jobs]

    @property
    def only_outside(self) -> bool:
        return all(row.run.kind == "outside" for row in self.rows)

    @cached_property
    def shared_seeds(self) -> tuple[int, ...]:
        """The seeds that every ranked row has; without ranked rows, those that all rows have."""
        rows = [row for row in self.rows if row.ranked] or self.rows
        return tuple(sorted(set(rows[0].seeds).intersection(*(row.seeds for row in rows))))

    def floor_on(self, seeds: Collection[int]) -> tuple[StoredJob, ...]:
        """The probes of these seeds, or none unless every one of their folds is there."""
        found = tuple(job for job in self.probes if job.run.seed in seeds)
        return found if len(found) == len(seeds) * self.run.folds else ()


def boards_of(jobs: Collection[StoredJob], requests: Iterable[Request] = ()) -> list[Board]:
    """A row is the version of a model that was last asked for. If that has no finished job, there is no row."""
    wanted = wanted_settings(jobs, requests)
    by_board: dict[BoardKey, list[StoredJob]] = defaultdict(list)
    probes: dict[tuple[str, ...], list[StoredJob]] = defaultdict(list)
    for job in jobs:
        (probes[_splits(job.run)] if job.run.kind == "probe" else by_board[BoardKey.of(job.run)]).append(job)
    boards = [Board(key, _rows(own, wanted), _newest(probes[_splits(key)])) for key, own in by_board.items()]
    return sorted((board for board in boards if board.rows), key=lambda board: repr(board.key))


def _rows(jobs: Collection[StoredJob], wanted: Mapping[str, str]) -> tuple[Row, ...]:
    # Outside predictions never take the place of a trained model with the same name.
    by_name: dict[tuple[str, ...], list[StoredJob]] = defaultdict(list)
    for job in jobs:
        by_name[job.run.model, job.run.variant or "", job.run.kind].append(job)
    rows = []
    for _, tried in sorted(by_name.items()):
        setting = wanted[row_of(tried[0].run)]
        if current := _newest(job for job in tried if job.run.setting == setting):
            rows.append(Row(current, others_tried=len({job.run.setting for job in tried}) - 1))
    most = max((row.asked_seeds for row in rows if row.ranked), default=0)
    seeds = min(most, _seeds_reached(jobs))
    return tuple(replace(row, board_seeds=seeds) if competes(row.variant, row.run.sweep) else row for row in rows)


def _seeds_reached(jobs: Iterable[StoredJob]) -> int:
    """The most seeds that all of a board's models had at one time. A row that comes later with fewer cannot cut it."""
    reached = 0
    seeds: dict[str, int] = {}
    for run in sorted((job.run for job in jobs), key=lambda run: run.finished_at):
        if run.kind == "network" and competes(run.variant, run.sweep):
            seeds[row_of(run)] = max(run.seeds, seeds.get(row_of(run), 0))
            reached = max(reached, min(seeds.values()))
    return reached


def _splits(of: Run | BoardKey) -> tuple[str, ...]:
    return of.study, of.task, of.split_key, of.test_fingerprint


def _newest(jobs: Iterable[StoredJob]) -> tuple[StoredJob, ...]:
    by_age = sorted(jobs, key=lambda job: job.run.finished_at)
    latest = {(job.run.seed, job.run.fold): job for job in by_age}
    return tuple(latest[place] for place in sorted(latest))


def board_name(key: BoardKey) -> str:
    overrides = (f"{name}={value}" for name, value in key.overrides)
    return "/".join([key.study, key.task, key.test, key.protocol, key.profile, key.weights, *overrides])
