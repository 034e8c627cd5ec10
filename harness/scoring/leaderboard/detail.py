"""A row's detail: its curves, its recipe and where it ran."""

import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from statistics import fmean
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from harness.metrics import metric_title
from harness.results.records import Run
from harness.scoring.scorer import Scoring
from harness.stats.curves import Curve, calibration, confusion_matrix, precision_recall_curve, roc_curve
from harness.stats.outcomes import Outcomes
from harness.study.schema import Recipe
from harness.study.variants import effective

CURVE_POINTS = 50  # enough for the eye, and it keeps a page of hundreds of rows light
_RECIPE_KEYS = [key.replace("_", " ") for key in Recipe.__struct_fields__]
_FOR_FROZEN = ("size", "normalize", "enhance", "enhanced", "classifier", "class weights", "threshold")


class Series(Struct, frozen=True):
    name: str
    x: list[int | float | str]
    y: list[float | None]
    low: list[float | None] = []
    high: list[float | None] = []


class Plot(Struct, frozen=True, kw_only=True):
    title: str
    caption: str = ""
    x: str
    y: str
    series: list[Series]
    mode: Literal["lines", "markers", "lines+markers"] = "lines"
    unit_square: bool = False
    diagonal: bool = False
    categories: bool = False


class JobLine(Struct, frozen=True, kw_only=True):
    seed: int
    fold: int
    key: str
    folder: str  # under the results folder
    value: float | None  # of the board's primary metric


class Tuned(Struct, frozen=True, kw_only=True):
    """One set of values that each job tried on its validation images."""

    values: str
    metric: str
    validation: float | None  # the mean over the jobs in which it did not diverge
    diverged: int
    chosen: int  # by so many jobs


class Detail(Struct, frozen=True, kw_only=True):
    plots: list[Plot]
    confusion: list[list[int]]
    recipe: dict[str, str]
    fixed: dict[str, str]  # those of its keys that were not tuned, and had an effect
    frozen: bool
    assumptions: list[str]
    command: str
    environment: dict[str, str]


def detail_of(
    runs: list[Run], outcomes: Outcomes, jobs: list[JobLine], primary: str, assumptions: Iterable[str], command: str
) -> Detail:
    run, calibrated = runs[-1], calibration(outcomes)
    bins = calibrated.bins if calibrated else []
    reliability = Series("", _rounded(one.score for one in bins), _rounded(one.observed for one in bins))
    roc, recall = (_by_class(curve, outcomes, run.classes) for curve in (roc_curve, precision_recall_curve))
    plots = [
        Plot(title="ROC curve", x="1 − specificity", y="Sensitivity", series=roc, unit_square=True, diagonal=True),
        Plot(title="Precision and recall", x="Sensitivity", y="PPV", series=recall, unit_square=True),
        Plot(
            title="Calibration",
            caption=f"Brier score {calibrated.brier:.3f}" if calibrated else "",
            x="Probability given",
            y="Share that came true",
            series=[reliability] if bins else [],
            mode="lines+markers",
            unit_square=True,
            diagonal=True,
        ),
        _training(runs, "loss"),
        _training(runs, "accuracy"),
        _spread(jobs, primary),
    ]
    where = {"device": run.device, "precision": run.precision, "deterministic": "yes" if run.deterministic else "no"}
    tuned = {key for trial in run.tuning.trials for key in trial.values} if run.tuning else set()
    frozen = run.recipe is not None and run.recipe.epochs == 0 and "epochs" not in tuned
    return Detail(
        plots=[plot for plot in plots if plot.series],
        confusion=confusion_matrix(outcomes),
        recipe=_recipe(run),
        fixed=_fixed(run, tuned, frozen=frozen),
        frozen=frozen,
        assumptions=list(assumptions),
        command=command,
        environment={} if run.kind == "outside" else {k: v for k, v in (where | run.versions).items() if v},
    )


def validation_accuracy(run: Run) -> float | None:
    """That of the epoch kept. Where a job stores only its curve, a classifier fitted on features has none."""
    if run.validation:
        return run.validation.get("accuracy")
    if not run.curve or run.recipe is None or run.recipe.classifier != "network":
        return None
    if run.recipe.keep_epoch == "last":
        return run.curve[-1].validation_accuracy
    scored = [epoch for epoch in run.curve if epoch.validation_loss is not None]
    return min(scored, key=lambda epoch: epoch.validation_loss or 0).validation_accuracy if scored else None


def tuned_values(runs: Sequence[Run]) -> list[Tuned]:
    trials: dict[tuple[str, str], list[tuple[float | None, bool]]] = {}
    for tuning in (run.tuning for run in runs if run.tuning):
        for i, trial in enumerate(tuning.trials):
            values = ", ".join(f"{key} {value}" for key, value in trial.values.items())
            trials.setdefault((values, tuning.metric), []).append((trial.figure, i == tuning.chosen))
    found = []
    for (values, metric), tried in trials.items():
        figures = [figure for figure, _ in tried if figure is not None]
        mean, chosen = fmean(figures) if figures else None, sum(won for _, won in tried)
        found.append(
            Tuned(values=values, metric=metric, validation=mean, diverged=len(tried) - len(figures), chosen=chosen)
        )
    return found


def _rounded(values: Iterable[float]) -> list[Any]:
    return [round(value, 3) for value in values]


def _by_class(draw: Callable[..., Curve | None], outcomes: Outcomes, classes: Sequence[str]) -> list[Series]:
    curves = {classes[scored]: draw(outcomes, scored, points=CURVE_POINTS) for scored in outcomes.scored_classes}
    return [Series(name, _rounded(curve.x), _rounded(curve.y)) for name, curve in curves.items() if curve]


def _training(runs: Sequence[Run], quantity: str) -> Plot:
    series = []
    for name, attribute in (("Training", quantity), ("Validation", f"validation_{quantity}")):
        by_epoch: dict[int, list[float]] = {}
        for epoch in (epoch for run in runs for epoch in run.curve):
            if (value := getattr(epoch, attribute)) is not None:
                by_epoch.setdefault(epoch.epoch, []).append(value)
        if by_epoch:
            series.append(Series(name, [*by_epoch], _rounded(map(fmean, by_epoch.values()))))
    caption = f"mean of {len(runs)} jobs" if len(runs) > 1 else ""
    return Plot(title=f"Training {quantity}", caption=caption, x="Epoch", y=quantity.capitalize(), series=series)


def _spread(jobs: Sequence[JobLine], primary: str) -> Plot:
    dots = Series("", [str(job.seed) for job in jobs], [job.value and round(job.value, 4) for job in jobs])
    return Plot(
        title="Spread over seeds and folds",
        caption="one dot a job",
        x="Seed",
        y=metric_title(primary, capital=True),
        series=[dots] if len(jobs) > 1 else [],
        mode="markers",
        categories=True,
    )


def _recipe(run: Run, tuned: Collection[str] = ()) -> dict[str, str]:
    """The recipe and the model's arguments, less what has no effect and what was `tuned`."""
    if (recipe := run.recipe) is None:
        return {}
    changes = {name: size for name, size in asdict(recipe.augment).items() if size and f"augment.{name}" not in tuned}
    settings = {name: value for name, value in recipe.settings.items() if f"settings.{name}" not in tuned}
    values = effective(recipe) | {
        "weights": run.imagenet or "random",
        "augment": ", ".join(name if size is True else f"{name} {size:g}" for name, size in changes.items()),
        "settings": ", ".join(f"{name} = {value!r}" for name, value in settings.items()),
    }
    values = {name: value for name, value in values.items() if value} | {"epochs": recipe.epochs}
    own = {name.replace("_", " "): str(value) for name, value in values.items() if name not in tuned}
    return own | {name: str(value) for name, value in run.model_args.items() if f"args.{name}" not in tuned}


def _fixed(run: Run, tuned: Collection[str], *, frozen: bool) -> dict[str, str]:
    """The part of `_recipe` that a methods paragraph gives. A blank loss or augmentation is worth saying too."""
    if run.recipe is None:
        return {}
    blank = [key for key in ("loss", "augment") if not any(name.startswith(key) for name in tuned)]
    values = dict.fromkeys(blank, "") | _recipe(run, tuned)
    # A builder's `name` is the model's, and may end in the tag of weights that were never loaded.
    idle = {"weights", "tune", "name"}
    if run.recipe.enhanced == "off":
        idle.add("enhance")
    if frozen:
        idle |= set(_RECIPE_KEYS) - set(_FOR_FROZEN)
    return {key: values[key] for key in (*_RECIPE_KEYS, *values) if key in values and key not in idle}


def shown_command(stored: str, seeds: int, columns: Sequence[str], scoring: Scoring) -> str:
    """A job remembers the request that made it, while the figures shown may rest on other seeds and scoring."""
    if not stored:
        return ""
    run = _words(stored)
    if "--seeds" in run[:-1]:
        run[run.index("--seeds") + 1] = str(seeds)
    run += [word for column in columns for word in ("--by", column)]
    options = [] if scoring.threshold is None else ["--threshold", str(scoring.threshold)]
    if scoring.unit == "patient":
        options += ["--unit", "patient", "--pool", scoring.rule]
    return shlex.join(run) + (f"\n{shlex.join(['harness', 'report', *options])}" if options else "")


def replaces_data(run: Run) -> bool:
    return "--data" in _words(run.command)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:  # an edited record must not cost the whole report
        return command.split()
