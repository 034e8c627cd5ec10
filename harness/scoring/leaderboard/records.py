"""What a report shows. The page, the exports and the terminal all read these records and compute nothing."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from harness.audit.claims.misfits import Misfits
from harness.audit.inspection.summary import DataSummary
from harness.results.boards import competes, row_name
from harness.results.context import Picture
from harness.results.records import SplitSummary
from harness.scoring.answers import Answer, Answers
from harness.scoring.audits import DataAudit
from harness.scoring.claims import CheckedClaim, Match
from harness.scoring.leaderboard.detail import Detail, JobLine, Plot, Tuned
from harness.scoring.scorer import Unit
from harness.scoring.verdicts import VerdictName
from harness.stats.intervals import Estimate
from harness.stats.paired import Difference, McNemar
from harness.study.schema import Profile, Protocol, Study, Weights
from harness.study.variants import SweepPoint
from harness.tables.display import Tabular

Metrics = dict[str, Estimate]


class Published(Struct, frozen=True, kw_only=True):
    """A model's figures as one paper printed them."""

    study: str
    paper: str
    where: str
    task: str
    data: str
    about: str  # which class or average the figures describe; blank for the positive class
    anchor: str
    printed: dict[str, str]
    metrics: dict[str, float]
    differences: dict[str, float] = {}  # ours, read in the same way, minus printed
    arithmetic: str
    arithmetic_reason: str


class Judged(Struct, frozen=True, kw_only=True):
    """A row held against its own study's claim, on all its seeds."""

    claim: str
    metric: str
    ours: Estimate
    floor: Estimate | None
    seeds: int
    predicted_low: float | None
    predicted_high: float | None
    unnoticed: float | None  # for `consistent`: the excess over ours that would have passed too
    by_rounding: bool  # only that brings the printed figure inside a range of reruns
    shortcut: Answer  # from the floor


class Gap(Struct, frozen=True, kw_only=True):
    """The paper's protocol minus the leak-free one."""

    metric: str
    paper: float | None
    leak_free: float | None
    difference: Estimate
    leak_free_row: str
    seeds: int  # the fewer of the two rows'


class ExternalGap(Struct, frozen=True, kw_only=True):
    """The task's own test images minus a further data set, in the claim's metric."""

    test: str
    home: float | None
    external: float | None
    difference: Estimate
    external_row: str
    seeds: int


class OverFloor(Struct, frozen=True):
    """A row minus the shortcut floor on the same splits, in the board's primary metric."""

    value: float | None
    low: float | None
    high: float | None
    p: float | None

    @property
    def side(self) -> Literal["above", "below", "level"]:
        if (self.low or 0) > 0:
            return "above"
        return "below" if (self.high or 0) < 0 else "level"


class Standing(Struct, frozen=True, kw_only=True):
    """A row's place in one metric, and its difference from the best other row."""

    rank: int
    rank_interval: tuple[int, int]
    against: str | None
    difference: Difference | None


class Across(Struct, frozen=True, kw_only=True):
    """A row minus one on another board with the same splits."""

    row: str
    same_model: bool  # otherwise that board's highest row
    differences: dict[str, Difference]


class ByRelative(Struct, frozen=True, kw_only=True):
    kind: str  # of `relatives.KINDS`
    share: float  # of all test predictions
    accuracy: Estimate


class Subgroup(Struct, frozen=True, kw_only=True):
    column: str
    value: str
    images: int
    metrics: Metrics


class RowView(Struct, frozen=True, kw_only=True):
    id: str
    model: str
    variant: str | None
    variant_title: str
    sweep: SweepPoint | None
    outside: bool
    bundled: bool  # false for a user's outside row, even on a bundled board
    pretrained: bool
    initial_weights: str | None  # the name of the pretrained ones
    complete: bool
    jobs: list[JobLine]
    jobs_expected: int
    seeds: tuple[int, ...]  # those behind `metrics`
    tested: int  # distinct images or patients, over these seeds and all folds
    others_tried: int
    metrics: Metrics
    rank: int | None = None
    rank_interval: tuple[int, int] | None = None
    like_best: bool | None = None
    ranks: dict[str, Standing] = {}  # by metric
    over_floor: OverFloor | None = None
    across: list[Across] = []
    paired: dict[str, Difference] = {}  # this row minus the leading rows, by their ids
    mcnemar: McNemar | None = None  # against the first row; not for bundled rows
    published: list[Published] = []
    verdict: VerdictName | None = None
    verdict_reason: str | None = None  # also why a row with a claim has no verdict
    judged: Judged | None = None
    protocol_gap: Gap | None = None
    tuned: list[Tuned] = []
    external_gaps: list[ExternalGap] = []
    by_relative: list[ByRelative] = []
    superseded: bool  # its model has since been corrected
    assumed: str | None  # None where its study does not say
    train_accuracy: float | None
    validation_accuracy: float | None  # of the epoch kept, the mean over jobs
    parameters: int | None
    train_seconds: float | None  # of one job
    subgroups: list[Subgroup]
    finished_at: str
    detail: Detail

    @property
    def name(self) -> str:
        return row_name(self.model, self.variant)

    @property
    def competes(self) -> bool:
        return competes(self.variant, self.sweep)

    @property
    def has_verdict(self) -> bool:
        return self.verdict not in (None, "not comparable")

    @property
    def beats_chance(self) -> bool:
        """Whether the whole interval of its AUC, or without scores of its MCC, lies above chance."""
        auc, mcc = self.metrics["auc"].low, self.metrics["mcc"].low
        return (mcc or 0) > 0 if auc is None else auc > 0.5


class BoardView(Struct, frozen=True, kw_only=True):
    id: str
    study: str
    task: str
    task_title: str  # blank where other data replaced the task's
    data: str
    test: str
    data_fingerprint: str
    splits: str  # equal for boards whose rows trained and were tested on the same images
    protocol: Protocol
    profile: Profile
    weights: Weights
    overrides: dict[str, int | str]
    bundled: bool
    synthetic: bool
    stand_in: bool  # a paper's study, on other data than the paper's
    undeclared_data: bool  # a study with a paper or claims, which does not say whether these are the paper's data
    choosing: bool  # its task carries no claim and holds readings, to be chosen among on validation images
    classes: tuple[str, ...]
    positive: str | None
    primary: str  # the metric of ranks and paired differences
    unit: Unit
    threshold: float | None
    seeds: tuple[int, ...]
    folds: int
    split: SplitSummary  # of the first seed and fold
    related_share_at_least: float  # of test images, those found to have a relative; the mean over all splits
    lacking_patient_ids: tuple[str, ...]  # the parts that, in some split, hold an image without one
    floor: Metrics | None
    notes: list[str]
    rows: list[RowView]  # best first, unranked last
    qualifiers: tuple[str, ...] = ()  # what tells it from the report's other boards with its subject

    @property
    def title(self) -> str:
        return f"{self.subject} ({', '.join(self.qualifiers)})" if self.qualifiers else self.subject

    @property
    def subject(self) -> str:
        tested = "" if self.test == self.data else f", tested on {self.test}"
        return f"{self.study}{'' if self.task == self.data else f' / {self.task}'} on {self.data}{tested}"

    @property
    def finished_at(self) -> str:
        return max(row.finished_at for row in self.rows)

    @property
    def related_share(self) -> float | None:
        """None where patient ids are missing, since relatives may then have gone unseen."""
        return None if self.lacking_patient_ids else self.related_share_at_least

    @property
    def has_own_rows(self) -> bool:
        return not all(row.bundled for row in self.rows)

    @property
    def has_published(self) -> bool:
        return any(row.published for row in self.rows)

    @property
    def like_best(self) -> int:
        """How many rows cannot be told from the first."""
        return sum(bool(row.like_best) for row in self.rows[1:])

    @property
    def subgroups(self) -> list[tuple[RowView, Subgroup]]:
        return [(row, part) for row in self.rows if row.complete for part in row.subgroups]

    @property
    def published_elsewhere(self) -> bool:
        """Whether the published figures beside its rows were measured on other data or another task."""
        return self.stand_in or not any(row.judged for row in self.rows)

    def shares_splits_with(self, other: "BoardView") -> bool:
        """Such boards differ in their initial weights at most."""
        alike = ("bundled", "study", "task", "splits", "protocol", "profile", "overrides", "unit", "threshold")
        return all(getattr(self, name) == getattr(other, name) for name in alike)


class Placed(Struct, frozen=True):
    board: BoardView
    row: RowView


class Line(Struct, frozen=True, kw_only=True):
    """One claim beside one origin's runs: Published, Reproduced, Leak-free and Shortcut floor."""

    claim: Match
    task_title: str
    model_title: str
    reproduced: Placed | None = None
    leak_free: Placed | None = None
    controls: list[Placed] = []  # models without a claim on the same splits and seeds, best first
    readings: list[RowView]  # with a verdict: other readings of what the paper left unsaid
    commands: list[str]  # that get the data and run it
    unjudged: str = ""  # why the runs that there are do not count
    verdict: VerdictName | None = None  # the main row's, or `inconclusive` where readings disagree
    answers: Answers = {}

    @property
    def metric(self) -> str:
        return self.claim.metric

    @property
    def main(self) -> Placed | None:
        return self.reproduced or self.leak_free

    @property
    def bundled(self) -> bool:
        """False where it rests on the user's runs."""
        return self.main is None or self.main.board.bundled

    @property
    def tier(self) -> int:
        """0 with a verdict, 1 with runs that are not comparable, 2 without runs."""
        return 2 if self.main is None else int(not self.main.row.has_verdict)


class Summary(Struct, frozen=True, kw_only=True):
    """A paper's strongest established finding, with the answers of the claim that it is about."""

    headline: str
    answers: Answers  # `arithmetic` covers all of the paper's figures
    claim: str  # its id
    bundled: bool  # false where it rests on the user's runs


class StudyView(Struct, frozen=True, kw_only=True):
    id: str
    study: Study
    claims: list[CheckedClaim]
    misfits: Misfits
    summary: Summary | None  # None without a headline claim
    lead: list[Line]  # for the first screen: the summary's line, then the closest run of the other origin
    lines: list[Line]  # every claim about the study's own models
    boards: list[BoardView]
    sweeps: list[Plot]

    @property
    def name(self) -> str:
        return self.study.paper.short if self.study.paper else self.study.name


class Report(Struct, Tabular, frozen=True, kw_only=True):
    page: Path
    boards: list[BoardView]  # the user's first, newest first; then the bundled ones
    studies: list[StudyView]
    datasets: list[DataSummary]
    audits: list[DataAudit]
    own_audits: int  # so many of them, the first, are the user's
    pictures: list[Picture]
    damaged: list[str]
    is_checkout: bool  # the results folder is the bundled one

    @property
    def lead(self) -> list[tuple[StudyView, Line]]:
        """The first screen: papers with a verdict, then those with other runs on real data, then the rest."""
        papers = sorted(self.papers, key=lambda study: min(line.tier for line in study.lead))
        return [(study, line) for study in papers for line in study.lead]

    @property
    def papers(self) -> list[StudyView]:
        return [study for study in self.studies if study.summary]

    @property
    def own_boards(self) -> list[BoardView]:
        """Those with a row from the results folder."""
        return [board for board in self.boards if self.is_checkout or board.has_own_rows]

    @property
    def rows(self) -> list[Placed]:
        return [Placed(board, row) for board in self.boards for row in board.rows]
