"""A board's stored predictions, read once and scored in one way."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from harness.files import digest
from harness.results.boards import Board, Row
from harness.results.store import JobPredictions, StoredJob
from harness.scoring.leaderboard.sources import Source
from harness.scoring.predictions import stacked
from harness.scoring.scorer import Scorer, Scoring
from harness.stats.outcomes import Outcomes
from harness.stats.tally import tally


class BoardScores:
    def __init__(self, board: Board, source: Source, asked: Scoring) -> None:
        self.board, self.source, self.asked = board, source, asked
        self._predictions: dict[Path, JobPredictions] = {}
        self._outcomes: dict[tuple[Path, ...], Outcomes] = {}

    @cached_property
    def scorer(self) -> Scorer:
        jobs = self.board.jobs
        cuts = {None if job.run.threshold == 0.5 else job.run.threshold for job in jobs}
        has_ids = all(job.run.split.test.patients is not None for job in jobs)
        return Scorer(self.stacked(jobs), self.asked, cuts, has_ids=has_ids)

    def predictions(self, job: StoredJob) -> JobPredictions:
        if job.folder not in self._predictions:
            self._predictions[job.folder] = job.predictions()
        return self._predictions[job.folder]

    def stacked(self, jobs: Sequence[StoredJob]) -> Outcomes:
        """As stored: by image, at each job's own threshold."""
        return stacked([job.run for job in jobs], [self.predictions(job) for job in jobs])

    def outcomes(self, jobs: Sequence[StoredJob]) -> Outcomes:
        """The same jobs give the same object, so that they are counted only once."""
        if (key := tuple(job.folder for job in jobs)) not in self._outcomes:
            self._outcomes[key] = self.scorer(self.stacked(jobs))
        return self._outcomes[key]

    def forget_outcomes(self) -> None:
        """Their counts take much memory where test sets are large."""
        self._outcomes.clear()

    def highest(self, metric: str) -> Row:
        """Of the ranked rows; there must be one."""
        seeds, rows = self.board.shared_seeds, [row for row in self.board.rows if row.ranked]
        return max(rows, key=lambda row: tally(self.outcomes(row.on(seeds))).value(metric) or 0)

    def row_id(self, row: Row) -> str:
        return f"r-{digest(self.source.ships(row), self.board.key, row.model, row.variant, row.run.kind)[:10]}"
