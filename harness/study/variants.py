"""A study's rows: each model with its recipe and split, for the main experiment and for each variant."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.errors import InputError, one_of, unknown_name
from harness.study.load import bundled_models, changed, declared_model
from harness.study.schema import Profile, Recipe, Split, Study, Task, Variant
from harness.study.tuning import layered, trials

EVERY_VARIANT = "all"
_TUNED_IF_FROZEN = ("args", "classifier", "class_weights", "normalize", "threshold")


class SweepPoint(Struct, frozen=True):
    name: str
    key: str
    value: int | float | str | bool


@dataclass(frozen=True)
class Entry:
    """One model under one variant, or one point of a sweep."""

    model: str
    variant: str | None = None  # as declared
    changes: Variant = field(default_factory=Variant)
    sweep: SweepPoint | None = None

    @property
    def label(self) -> str | None:
        return f"{self.variant}={self.sweep.value}" if self.sweep else self.variant

    def recipe(self, study: Study, task: Task, profile: Profile) -> Recipe:
        quick = study.quick if profile == "quick" else {}
        recipe = layered(study.recipe, quick, task.recipe, study.model_recipes.get(self.model, {}), self.changes.recipe)
        fixed = {f"args.{key}" for key in self.changes.args}
        tune = {key: values for key, values in recipe.tune.items() if key not in fixed}
        if recipe.epochs == 0 and "epochs" not in tune:  # a frozen network has no training to tune
            tune = {key: values for key, values in tune.items() if key.partition(".")[0] in _TUNED_IF_FROZEN}
        return replace(recipe, tune=tune)

    def split(self, task: Task) -> Split:
        return changed(task.split, self.changes.split)


def model_names(study: Study, task: Task) -> list[str]:
    listed = task.models or study.run or tuple(study.models)
    every = [name for name, found in bundled_models().items() if found.model.benchmark]
    return list(dict.fromkeys(each for name in listed for each in (every if name == "*" else [name])))


def entries(study: Study, task_name: str, models: Sequence[str] = (), variants: Sequence[str] = ()) -> list[Entry]:
    """What to run of a task. Asking for variants runs them beside the main row of their models."""
    found = _entries(study, task_name, models, variants)
    for name in {entry.variant for entry in found if entry.variant}:
        rows = [(task, entry) for task in study.tasks for entry in _entries(study, task, models, [name])]
        if not any(_changes_something(study, study.tasks[task], entry) for task, entry in rows if entry.variant):
            raise InputError(f"[variants.{name}] changes nothing, so its row would repeat the main one. Correct it.")
    return found


def _changes_something(study: Study, task: Task, entry: Entry) -> bool:
    main, model = Entry(entry.model), declared_model(study, entry.model)
    args = model.args if model else {}

    def recipe(one: Entry, profile: Profile) -> dict[str, Any]:
        keys = effective(one.recipe(study, task, profile))
        has_none = model and not model.imagenet and keys.get("weights") == "imagenet"
        return keys | {"weights": "none"} if has_none else keys

    return (
        bool(entry.changes.models and entry.model not in model_names(study, task))
        or args | entry.changes.args != args
        or entry.split(task).effective() != task.split.effective()
        or any(recipe(main, profile) != recipe(entry, profile) for profile in get_args(Profile))
    )


def effective(recipe: Recipe) -> dict[str, Any]:
    """The keys of a recipe that have an effect."""

    def may_be(key: str, value: str) -> bool:
        return value in recipe.tune.get(key, [getattr(recipe, key)])

    # A user's optimiser need not take the default momentum; planning refuses any other that it would ignore.
    own_momentum = "optimizer" in recipe.functions and recipe.momentum != Recipe().momentum
    idle = {
        "momentum": not (may_be("optimizer", "sgd") or own_momentum),
        "step_epochs": not may_be("schedule", "step"),
        "step_factor": not may_be("schedule", "step"),
        "enhanced": recipe.enhance is None,
    }
    return {name: value for name, value in asdict(recipe).items() if not idle.get(name) and name not in recipe.tune}


def check_budgets(study: Study, task: Task, chosen: Sequence[Entry], profile: Profile) -> None:
    """Also of the models that this run leaves out, which share the board. A variant may try fewer values."""
    rows = [*(Entry(name) for name in model_names(study, task)), *chosen]
    recipes = [(row, row.recipe(study, task, profile)) for row in rows]
    budgets = [(row, len(trials(recipe))) for row, recipe in recipes if recipe.epochs or recipe.tune]
    first, most = max(budgets, key=lambda each: each[1], default=(None, 1))
    for row, budget in budgets:
        if first and budget < most and not row.variant:
            name = f"{first.model} ({first.label})" if first.variant else first.model
            raise InputError(
                f"{name} tries {most} settings and {row.model} only {budget}, which is no fair comparison. "
                "Give every model's `tune` as many; a key that a model's own recipe sets is not tuned."
            )


def _entries(study: Study, task_name: str, models: Sequence[str], variants: Sequence[str]) -> list[Entry]:
    declared = model_names(study, study.tasks[task_name])
    found: list[Entry] = []
    for name, variant in study.variants.items():
        asked = name in variants or EVERY_VARIANT in variants
        if (variant.tasks and task_name not in variant.tasks) or not (asked or (variant.default and not variants)):
            continue
        own = variant.models or (models if asked and models else declared[:1])
        found += [point for model in own if not models or model in models for point in _points(model, name, variant)]
    main = [entry.model for entry in found] if variants and EVERY_VARIANT not in variants else models or declared
    return [*(Entry(model) for model in dict.fromkeys(main)), *found]


def check_study(study: Study) -> None:
    """Refuse a typo anywhere in the study, also in the parts that this run leaves out."""
    run = {name for task in study.tasks.values() for name in model_names(study, task)}
    known = {*study.models, *bundled_models()}
    for name in sorted(study.model_recipes.keys() - known):
        one_of("model in [model_recipes]:", name, run)
    for name, variant in study.variants.items():
        for task_name in variant.tasks:
            one_of(f"task in [variants.{name}]:", task_name, study.tasks)
    for name in sorted({*run, *(name for variant in study.variants.values() for name in variant.models)} - known):
        if not name.startswith("timm:") and ".py" not in name:
            raise unknown_name("model", name, known)
    if EVERY_VARIANT in study.variants:
        raise InputError(f"`--variant {EVERY_VARIANT}` means every variant. Rename [variants.{EVERY_VARIANT}].")
    layers = {"quick": study.quick} | {f"model_recipes.{name}": each for name, each in study.model_recipes.items()}
    layers |= {f"tasks.{name}.recipe": task.recipe for name, task in study.tasks.items()}
    for place, changes in layers.items():
        with _naming(place):
            changed(study.recipe, changes)
    for task_name, task in study.tasks.items():
        for entry in _entries(study, task_name, (), [EVERY_VARIANT]):
            with _naming(f"variants.{entry.variant}"):
                entry.recipe(study, task, "quick")
                entry.split(task)


@contextmanager
def _naming(table: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"[{table}]: {error}") from error


def _points(model: str, name: str, variant: Variant) -> Iterator[Entry]:
    if variant.sweep is None:
        yield Entry(model, name, variant)
        return
    table, _, key = variant.sweep.key.partition(".")
    if table not in ("recipe", "split", "args") or not key:
        raise InputError(f"[variants.{name}] sweeps {variant.sweep.key!r}; write recipe.KEY, split.KEY or args.KEY.")
    declared = getattr(variant, table)
    outer, _, inner = key.partition(".")  # as in recipe.augment.rotate
    siblings = declared[outer] if isinstance(declared.get(outer), dict) else {}
    for value in variant.sweep.values:
        changes: dict[str, Any] = {table: declared | {outer: siblings | {inner: value} if inner else value}}
        yield Entry(model, name, replace(variant, **changes), SweepPoint(name, variant.sweep.key, value))
