"""A board's figures: metrics, ranks, the shortcut floor, comparisons and verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from statistics import fmean

from msgspec.structs import astuple, replace

from harness.cache import cached
from harness.errors import InputError, as_list
from harness.files import digest
from harness.results.boards import Board, Row, is_reading
from harness.results.records import TWIN_SUFFIX, lacking_patient_ids
from harness.results.store import StoredJob
from harness.scoring import claims
from harness.scoring.answers import chance_level, shortcut_answer, unknown
from harness.scoring.claims import Match, as_printed
from harness.scoring.leaderboard import comparisons
from harness.scoring.leaderboard.detail import (
    JobLine,
    detail_of,
    replaces_data,
    shown_command,
    tuned_values,
    validation_accuracy,
)
from harness.scoring.leaderboard.ranks import with_ranks
from harness.scoring.leaderboard.records import BoardView, Judged, Published, RowView, Subgroup
from harness.scoring.leaderboard.relatives import Relatives
from harness.scoring.leaderboard.scores import BoardScores
from harness.scoring.leaderboard.sources import Source, bundled_papers
from harness.scoring.predictions import Coded
from harness.scoring.scorer import MAX_SUBGROUPS, Scorer, Scoring
from harness.scoring.verdicts import judge
from harness.stats.intervals import estimate
from harness.stats.outcomes import MIN_SEEDS, Outcomes
from harness.stats.paired import Difference
from harness.stats.pooling import RULES
from harness.stats.tally import tally
from harness.study.load import bundled_studies, declared_model
from harness.study.schema import Model

SYNTHETIC = "These images are synthetic, so no row gets a verdict."


def measure_boards(source: Source, boards: Sequence[Board], scoring: Scoring) -> list[BoardView]:
    """`boards` may be held against any other board of their source."""
    every = {board.key: BoardScores(board, source, scoring) for board in source.boards}
    views = []
    for board in boards:
        meter = _Meter(every[board.key], list(every.values()))
        views.append(cached(__name__, BoardView, meter.inputs(), meter.view))
        for scores in every.values():
            scores.forget_outcomes()
    return views


class _Meter:
    """Measures one board. Until `view` is called, no prediction is read."""

    def __init__(self, scores: BoardScores, every: Sequence[BoardScores]) -> None:
        board, source = scores.board, scores.source
        self.scores, self.board, self.source = scores, board, source
        self.own = source.studies.get(board.key.study)
        study = self.own.study if self.own else None
        self.task = study.tasks.get(board.key.task) if study else None
        self.primary = self.task.primary if self.task else "accuracy"
        self.matches = [claims.matches(row.run, self.own, bundled_papers()) for row in board.rows]
        self.models = [None if row.run.kind == "outside" else declared_model(study, row.model) for row in board.rows]
        subgroups = source.subgroups.get(board.key.test_fingerprint)
        self.columns = subgroups.columns if subgroups else {}
        self.crowded = [name for name, values in self.columns.items() if len(set(values.values())) > MAX_SUBGROUPS]
        self.twin = next((one for one in every if comparisons.is_leak_free_twin(one.board, board)), None)
        self.externals = [one for one in every if comparisons.is_external_test(one.board, board)]
        self.siblings = [one for one in every if comparisons.shares_splits(one.board, board)]
        self.relatives = Relatives(scores, self.twin)
        # A verdict mostly asks for what the board's figures hold already.
        self.over_floor, self.estimate = cache(comparisons.over_floor), cache(estimate)

    def inputs(self) -> object:
        """All that `view` depends on."""
        related = (self.scores, self.twin, *self.externals, *self.siblings)
        boards = [_content(one.board) for one in related if one]
        origins = self.source.bundled, [self.source.ships(row) for row in self.board.rows]
        declared = self.own, self.matches, self.models, self.columns
        return boards, origins, declared, self.scores.asked, self.data_replaced

    @property
    def scorer(self) -> Scorer:
        return self.scores.scorer

    @cached_property
    def data_replaced(self) -> bool:
        """A folder keeps only a study's newest claims, so they are about the data that the task was last given."""
        key = self.board.key
        boards = [one for one in self.source.boards if (one.key.study, one.key.task) == (key.study, key.task)]
        runs = [row.run for one in boards for row in one.rows if row.run.paper_data and row.run.kind != "outside"]
        newest = max(runs, key=lambda run: run.finished_at, default=None)
        return newest is not None and newest.data_fingerprint != self.board.run.data_fingerprint

    @cached_property
    def choosing(self) -> bool:
        rows = self.board.rows
        claimed = self.own and any(one.claim.task == self.board.key.task for one in self.own.claims)
        readings = any(is_reading(row.variant) for row in rows)
        return readings and not claimed and all(validation_accuracy(row.run) is not None for row in rows)

    def _task_title(self) -> str:
        """A title describes the task's own data, and says nothing of what `--data` put in their place."""
        if self.task is None:
            return ""
        run = self.board.run
        same = run.paper_data or run.data == "+".join(as_list(self.task.data))
        replaced = any(replaces_data(row.run) for row in self.board.rows)
        return self.task.title if same or not replaced else ""

    def view(self) -> BoardView:
        board, key, run, seeds = self.board, self.board.key, self.board.run, self.board.shared_seeds
        views = [self._row(*each) for each in zip(board.rows, self.matches, self.models, strict=True)]
        ranked = {i: self.scores.outcomes(row.on(seeds)) for i, row in enumerate(board.rows) if row.ranked and seeds}
        views, rank_notes = with_ranks(views, {} if self.choosing else ranked, self.primary)
        probes = board.floor_on(seeds)
        splits = {(job.run.seed, job.run.fold): job.run.split for row in board.rows for job in self._shown(row)}
        has_paper, has_claims = bool(self.own and self.own.study.paper), bool(self.own and self.own.claims)
        unsaid = self.task is not None and self.task.paper_data is None
        undeclared = (has_paper or has_claims) and unsaid and not run.synthetic
        return BoardView(
            id=f"b-{digest(self.source.bundled, key)[:10]}",
            study=key.study,
            task=key.task,
            task_title=self._task_title(),
            data=key.data,
            test=key.test,
            data_fingerprint=run.data_fingerprint,
            splits=digest(key.split_key, key.test_fingerprint),
            protocol=key.protocol,
            profile=key.profile,
            weights=key.weights,
            overrides=dict(key.overrides),
            bundled=self.source.bundled,
            synthetic=run.synthetic,
            stand_in=has_paper and not (run.paper_data or run.synthetic or undeclared),
            undeclared_data=undeclared,
            choosing=self.choosing,
            classes=run.classes,
            positive=run.positive,
            primary=self.primary,
            unit=self.scorer.scoring.unit,
            threshold=self.scorer.scoring.threshold,
            seeds=seeds,
            folds=run.folds,
            split=splits[min(splits)],
            related_share_at_least=fmean(split.related_share for split in splits.values()),
            lacking_patient_ids=lacking_patient_ids(splits.values()),
            floor=estimate(self.scores.outcomes(probes)) if probes else None,
            notes=[*self.scorer.notes, *rank_notes, *self._notes(), *self._why_no_verdict()],
            rows=views,
        )

    def _notes(self) -> Iterator[str]:
        seeds, rows, how = self.board.shared_seeds, self.board.rows, self.scorer.scoring
        if how.threshold is not None:
            yield f"A score of {how.threshold} or more counts as positive, for every row."
        if how.unit == "patient":
            yield f"Scored by patient: {RULES[how.rule]}. Patients who share a duplicate count as one."
        if len(seeds) < MIN_SEEDS:
            yield f"With fewer than {MIN_SEEDS} seeds, intervals and ranks leave out training noise."
        if any(row.ranked and row.seeds != seeds for row in rows):
            yield "Rows are ranked on the seeds that they share; a verdict uses all of its row's."
        if any(row.complete and not row.ranked for row in rows):
            yield "Sweep points and other readings are not ranked: that would choose a setting by its test figure."
        for column in self.crowded:
            yield f"No subgroups by {column}: it has over {MAX_SUBGROUPS} values."

    def _why_no_verdict(self) -> Iterator[str]:
        """For a study with claims, the reasons that hold for the whole board."""
        if not (self.own and self.own.claims) or self.choosing:
            return
        study, run = self.own.study, self.board.run
        claimed = any(match.own for found in self.matches for match in found)
        if run.synthetic:
            yield SYNTHETIC
        if not claimed and study.name not in bundled_studies():
            task = f"task {run.task}, test {run.test}" if run.external else f"task {run.task}"
            yield f"No verdict: claims.csv has no headline claim with {task} and a row's model and variant."
        if claimed and "paper" not in (run.protocol, *study.protocols):
            yield "A verdict needs the paper protocol, which is not among the study's protocols."

    def _shown(self, row: Row) -> Sequence[StoredJob]:
        return (row.ranked and row.on(self.board.shared_seeds)) or row.jobs

    def _row(self, row: Row, matches: Sequence[Match], model: Model | None) -> RowView:
        run, shown = row.run, self._shown(row)
        outcomes = self.scores.outcomes(shown)
        jobs = [self._job(job) for job in row.jobs]
        variant = self.own and self.own.study.variants.get(run.sweep.name if run.sweep else run.variant or "")
        held = row.complete and not run.synthetic
        seeds = tuple(sorted({job.run.seed for job in shown}))
        columns = [column for column in self.columns if column not in self.crowded]
        images = Coded.of([name for job in shown for name in self.scores.predictions(job).ids])
        superseded = claims.is_superseded(run, model)
        assumptions = model.assumptions if model and not superseded else ()
        runs, stored = [job.run for job in shown], self.scores.stacked(shown)
        command = shown_command(runs[-1].command, len(seeds), columns, self.scorer.scoring)
        view = RowView(
            id=self.scores.row_id(row),
            model=row.model,
            variant=row.variant,
            variant_title=variant.title if variant else "",
            sweep=run.sweep,
            outside=run.kind == "outside",
            bundled=self.source.ships(row),
            pretrained=run.imagenet is not None,
            initial_weights=run.imagenet,
            tuned=tuned_values(runs),
            complete=row.complete,
            jobs=jobs,
            jobs_expected=row.expected,
            seeds=seeds,
            tested=self.scorer.size(stored, images.codes),
            others_tried=row.others_tried,
            metrics=estimate(outcomes),
            published=[_published(match, outcomes if held else None, run.classes) for match in matches],
            superseded=superseded,
            assumed=model.assumed if model else None,
            train_accuracy=_mean(job.run.train_accuracy for job in row.jobs),
            validation_accuracy=_mean(map(validation_accuracy, runs)),
            parameters=run.parameters,
            train_seconds=_mean(job.run.timings.get("train") for job in row.jobs),
            subgroups=[one for column in columns for one in self._subgroups(column, stored, images)],
            finished_at=run.finished_at,
            detail=detail_of(runs, outcomes, jobs, self.primary, assumptions, command),
        )
        if row.complete:
            view = self._compared(view, row, outcomes, next((match for match in matches if match.own), None))
        if not matches:
            return view
        if not held:
            unfinished = f"No verdict until all of the row's jobs have finished: {len(jobs)} of {row.expected} have."
            return replace(view, verdict_reason=SYNTHETIC if run.synthetic else unfinished)
        return self._judged(view, row, matches[0])

    def _subgroups(self, column: str, stored: Outcomes, images: Coded) -> Iterator[Subgroup]:
        values = images.renamed(lambda name: self.columns[column].get(name.removesuffix(TWIN_SUFFIX)) or "(blank)")
        for value, size, part in self.scorer.subgroups(stored, images.codes, values):
            yield Subgroup(column=column, value=value, images=size, metrics=estimate(part))

    def _job(self, job: StoredJob) -> JobLine:
        try:
            value = tally(self.scores.outcomes([job])).value(self.primary)
        except InputError:  # scoring by patient left nothing of this job
            value = None
        # An outside row on a bundled board lies in the user's folder.
        results = self.source.folder if job.folder.is_relative_to(self.source.folder) else job.folder.parents[3]
        folder = job.folder.relative_to(results).as_posix()
        return JobLine(seed=job.run.seed, fold=job.run.fold, key=job.run.key, folder=folder, value=value)

    def _judged(self, view: RowView, row: Row, match: Match) -> RowView:
        run, printed = row.run, as_printed(match.claim, match.metric, match.task)
        outcomes = match.read_like(self.scores.outcomes(row.jobs), run.classes)
        if (refusal := match.refusal(run, outcomes)) or outcomes is None:
            return replace(view, verdict="not comparable", verdict_reason=refusal)
        hindrances = match.obstacles(run) + self.scorer.scoring.obstacles
        if self.data_replaced and run.paper_data:
            hindrances.append("data that the study has since replaced")
        verdict = judge(outcomes, printed, hindrances, same_test_set=match.shares_test_set(run))
        probes = self.board.floor_on(row.seeds)
        border = match.read_like(self.scores.outcomes(probes), run.classes) if probes else None
        floor, shortcut = None, unknown("The shortcut floor has not been run on these splits.")
        if border and (over := self.over_floor(outcomes, border, metric := printed.metric)):
            floor = self.estimate(border, (metric,))[metric]
            lead, chance = Difference(*astuple(over)), chance_level(outcomes, metric)
            shortcut = shortcut_answer(metric, verdict.ours, floor, lead, chance, rim=False, printed=printed.value)
        judged = Judged(
            claim=match.anchor,
            metric=printed.metric,
            ours=verdict.ours,
            floor=floor,
            seeds=len(row.seeds),
            predicted_low=verdict.predicted_low,
            predicted_high=verdict.predicted_high,
            unnoticed=verdict.unnoticed,
            by_rounding=verdict.by_rounding,
            shortcut=shortcut,
        )
        return replace(view, verdict=verdict.verdict, verdict_reason=verdict.reason, judged=judged)

    def _compared(self, view: RowView, row: Row, outcomes: Outcomes, match: Match | None) -> RowView:
        """`match` is the row's own claim."""
        scores, run, probes = self.scores, row.run, self.board.floor_on(view.seeds)
        metric = match.metric if match else self.primary
        external = [comparisons.external_gap(row, scores, one, match) for one in self.externals if match]
        leaks = run.protocol == "paper" and not run.external and any(job.run.split.related_share for job in row.jobs)
        by_image = self.scorer.scoring.unit == "image"
        return replace(
            view,
            over_floor=self.over_floor(outcomes, scores.outcomes(probes), self.primary) if probes else None,
            protocol_gap=self.twin and comparisons.leak_gap(row, scores, self.twin, match, metric),
            external_gaps=[gap for gap in external if gap],
            across=list(comparisons.across(row, scores, self.siblings, self.primary)) if row.ranked else [],
            by_relative=list(self.relatives.scores(row.jobs)) if leaks and by_image and not run.sweep else [],
        )


def _content(board: Board) -> object:
    """A job's record holds the hash of its predictions."""
    rows = [([(job.run, job.folder.name) for job in row.jobs], row.others_tried) for row in board.rows]
    return rows, [job.run for job in board.probes]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _published(match: Match, outcomes: Outcomes | None, classes: Sequence[str]) -> Published:
    """Without `outcomes`, the figures are shown with no difference."""
    assert match.study
    claim, paper, task = match.claim, match.study.paper, match.task
    alike = outcomes and match.read_like(outcomes, classes)
    # Papers average their folds' figures, where a board pools the folds.
    jobs = alike and tally(alike, by_fold=as_printed(claim, match.metric, task).statistic == "fold_mean")
    ours = {metric: jobs.value(metric) for metric in filter(match.measures, claim.figures)} if jobs else {}
    about = {"macro": "macro average", "weighted": "weighted average", "swapped": "the other class"}
    return Published(
        study=match.study.name,
        paper=paper.short if paper else match.study.name,
        where=claim.where,
        task=(task and task.title) or claim.task,
        data=claim.test or (paper.data if paper else ""),
        about=about.get(match.reading or "", claim.label and f"class {claim.label}"),
        anchor=match.anchor,
        printed={metric: figure.text for metric, figure in claim.figures.items()},
        metrics={metric: figure.value for metric, figure in claim.figures.items()},
        differences={name: value - claim.figures[name].value for name, value in ours.items() if value is not None},
        arithmetic=match.finding.verdict,
        arithmetic_reason=match.finding.reason,
    )
