"""A task's rows: each model with its recipe settled, and the hash of what decides its fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from harness.errors import InputError, one_of, unknown_name
from harness.files import digest
from harness.metrics import BOARD_METRICS
from harness.plan.models import ITS_OWN, TRAINER, NamedModel, blaming, find_model, with_weights
from harness.plan.options import RunOptions
from harness.plan.partition import Partition
from harness.plan.task_data import TaskData
from harness.results.records import is_imagenet
from harness.results.revisions import Revision, current_revision
from harness.study.code import Function, code_hash, find_function
from harness.study.inputs import file_name
from harness.study.load import StudyFolder, changed
from harness.study.schema import Recipe, Study, Task
from harness.study.tuning import layered
from harness.study.variants import Entry, check_budgets
from harness.train.network import Network
from harness.train.spec import View, work_folder

_PIXEL_CODE = ("data/dicom.py", "data/greys.py", "data/images.py", "data/pixels.py", "data/windows.py")


@dataclass(frozen=True)
class PlannedRow:
    entry: Entry
    name: str
    network: Network
    view: View
    overrides: dict[str, int | str]
    revision: Revision


def settle_rows(
    found: StudyFolder, task: Task, entries: Sequence[Entry], options: RunOptions, notes: list[str]
) -> list[PlannedRow]:
    """What the user should know of them is added to `notes`."""
    base = Path() if options.models else found.folder
    models = {}
    for name in dict.fromkeys(entry.model for entry in entries):
        with blaming(found.study.name, name):
            models[name] = find_model(name, found, base, options.builders)
    if len({model.name for model in models.values()}) < len({(m.name, m.builder) for m in models.values()}):
        raise InputError("Two models have the same file and function name. Rename one.")
    check_budgets(found.study, task, entries, options.profile)
    raised: dict[str, int] = {}
    rows = [_row(found, task, entry, models[entry.model], options, notes, raised) for entry in entries]
    if raised:
        sizes = ", ".join(f"{name} {size} px" for name, size in raised.items())
        notes.append(f"Run at the smallest size that they take: {sizes}.")
    return rows


def _row(
    found: StudyFolder,
    task: Task,
    entry: Entry,
    named: NamedModel,
    options: RunOptions,
    notes: list[str],
    raised: dict[str, int],
) -> PlannedRow:
    recipe, overrides = _overridden(found.study, task, entry, options)
    if options.epochs and not recipe.epochs:
        notes.append(f"{entry.label or named.name} is frozen by its recipe, and --epochs leaves it so.")
    weights = options.weights or recipe.weights
    enhancer = None if recipe.enhanced == "off" else recipe.enhance
    with blaming(found.study.name, named.name, entry.label):
        named, weights_file = with_weights(named, weights, Path() if options.weights else found.folder)
        functions = {key: find_function(reference, found.folder) for key, reference in recipe.functions.items()}
        enhance = find_function(enhancer, found.folder) if enhancer else None
    model = named.model
    precision = options.precision or options.usual_precision
    if precision != options.usual_precision:
        overrides["precision"] = precision

    size = max(recipe.size or model.size, model.min_size)
    if recipe.size and size != recipe.size:
        raised[named.name] = size
    if weights == "imagenet" and not (options.weights or model.imagenet):
        weights = "none"
        hint = "" if named.declared else " If it loads them itself, say so with --weights imagenet."
        notes.append(f"{named.name} has no ImageNet weights: it goes on the board for random ones.{hint}")
    elif weights == "imagenet" and named.declared and model.imagenet and not is_imagenet(model.imagenet):
        notes.append(f"{named.name} starts from {model.imagenet}, and is ranked with the other pretrained models.")
    elif weights_file and weights != "imagenet":
        weights = Path(weights).name  # results hold no local paths
    imagenet = model.imagenet or (None if named.declared else ITS_OWN)
    model = replace(model, args=model.args | entry.changes.args, imagenet=imagenet)
    twins = bool(enhance) and recipe.enhanced == "twins"
    revision = _revision(enhance, enhance.source, options) if enhance else None
    view = View(size, model.interpolation, enhance, twins, revision)
    keep_epoch = task.primary if recipe.keep_epoch == "primary" else recipe.keep_epoch
    recipe = replace(recipe, size=size, weights=weights, keep_epoch=keep_epoch)
    recipe = _without_idle_settings(found, recipe, functions)
    measure_fit = options.profile == "paper"
    network = Network(named.builder, model, recipe, precision, measure_fit, functions, weights_file, task.primary)
    with blaming(found.study.name, named.name, entry.label):
        for trial in map(network.trying, network.trials):
            _check_arguments(named, trial)
            _check_functions(trial)
    fit = _fit(network, view, (task.classes, task.positive, options.positive))
    return PlannedRow(entry, named.name, network, view, overrides, _revision(named.builder, fit, options))


def _overridden(study: Study, task: Task, entry: Entry, options: RunOptions) -> tuple[Recipe, dict[str, int | str]]:
    """The recipe, and what the command line changed. A frozen network stays so, on the board of the others."""
    declared = entry.recipe(study, task, options.profile)
    is_frozen = not declared.epochs and "epochs" not in declared.tune
    usual = replace(declared, epochs=Entry("").recipe(study, task, options.profile).epochs)
    asked = {key: value for key in ("size", "epochs", "batch_size") if (value := getattr(options, key)) is not None}
    if is_frozen and not usual.epochs:
        asked.pop("epochs", None)
    against = usual if is_frozen else declared
    overrides = {key: value for key, value in asked.items() if value != getattr(against, key) or key in declared.tune}
    return layered(declared, {k: v for k, v in overrides.items() if not (is_frozen and k == "epochs")}), overrides


def _without_idle_settings(found: StudyFolder, recipe: Recipe, functions: Mapping[str, Function]) -> Recipe:
    """A baseline or an ablation inherits settings for functions that it lacks. One that no function has is a typo."""
    tuned = [key.removeprefix("settings.") for key in recipe.tune if key.startswith("settings.")]
    taken = {name for function in functions.values() for name in function.parameters}
    if idle := {*recipe.settings, *tuned} - taken:
        study = found.study
        layers = [study.quick, *study.model_recipes.values()]
        layers += [task.recipe for task in study.tasks.values()] + [each.recipe for each in study.variants.values()]
        references = {each for layer in layers for each in changed(study.recipe, layer).functions.values()}
        known = {name for each in references for name in find_function(each, found.folder).parameters}
        for name in sorted(idle):
            one_of("setting", name, known - {"**"})
    tune = {key: values for key, values in recipe.tune.items() if key.removeprefix("settings.") not in idle}
    return replace(recipe, settings={k: v for k, v in recipe.settings.items() if k in taken}, tune=tune)


def _check_functions(network: Network) -> None:
    """A key that the user's function does not take would be recorded, yet have no effect."""
    roles = {"label_smoothing": "loss", "class_weights": "loss", "weight_decay": "optimizer", "momentum": "optimizer"}
    for key, role in roles.items():
        is_set = getattr(network.recipe, key) != getattr(Recipe(), key)
        if is_set and (function := network.functions.get(role)) and key not in function.parameters:
            raise InputError(
                f"The recipe sets `{key}`, which its {role} {function.name} would ignore. "
                "Give the function a parameter of that name, or take the key out for this model."
            )


def _revision(function: Function, of: str, options: RunOptions) -> Revision:
    out = options.out.absolute()
    return current_revision(function, of, out, work_folder(out), force=options.force)


def _fit(network: Network, view: View, positive: object) -> str:
    """A hash of what decides a fit besides its images, as far as that is known without running the model."""
    model, recipe = network.model, network.recipe
    imagenet = model.imagenet if recipe.weights != "none" else None
    by_metric = recipe.keep_epoch in BOARD_METRICS or recipe.tune  # only then does the way to decide shape the weights
    # With its place, since the files that a function reads are noted relative to the builder.
    functions = {
        key: (f.source, file_name(f.file, network.builder.file.parent)) for key, f in network.functions.items()
    }
    return digest(
        source_hash("train/*.py", "timm", "torch", "torchvision"),
        (network.builder.source, functions),
        (model.args, imagenet, model.mean, model.std, model.interpolation),
        (recipe, network.trials, network.primary, positive)
        if by_metric
        else replace(recipe, classifier=Recipe().classifier, threshold=Recipe().threshold),
        view.revision and view.revision.key,
        (network.precision, network.measure_fit),
    )


def _check_arguments(named: NamedModel, network: Network) -> None:
    model, parameters = network.model, named.builder.parameters
    for key in model.args:
        if key not in parameters and "**" not in parameters:
            raise unknown_name(f"argument of {named.name}:", key, parameters[1:])
    # Either way the record would name other weights than the network started from.
    if "pretrained" in model.args:
        raise InputError(f"Take `pretrained` out of the args of {named.name}: the recipe's `weights` decides it.")
    can_load = model.checkpoint or network.weights_file or "pretrained" in parameters
    if named.declared and model.imagenet and not can_load:
        raise InputError(
            f"{named.name} declares `imagenet` weights, but {model.builder} has no `pretrained` parameter "
            "to ask for them. Define one in that file."
        )


def check_recipe(row: PlannedRow, data: TaskData, part: Partition) -> None:
    for values in row.network.trials:
        _check_trial(row, row.network.trying(values).recipe, data, part)


def _check_trial(row: PlannedRow, recipe: Recipe, data: TaskData, part: Partition) -> None:
    if (recipe.tune or recipe.keep_epoch != "last" or recipe.threshold == "validation") and not len(part.validation):
        raise InputError(f"The recipe of {row.name} chooses on validation images. Give the split a `validation` share.")
    if recipe.threshold == "validation" and len(data.classes) > 2:
        raise InputError('`threshold = "validation"` needs a task with two classes.')
    lacks_class = len(np.unique(part.validation.labels)) < len(data.classes)
    if lacks_class and recipe.threshold == "validation":
        raise InputError(
            f'`threshold = "validation"` needs both classes in the validation part of {data.dataset.name}.'
        )
    if lacks_class and (recipe.tune or recipe.keep_epoch in BOARD_METRICS):
        raise InputError(f"{row.name} chooses by a metric, which needs every class among the validation images.")
    if isinstance(recipe.step_epochs, tuple) and recipe.schedule != "step" and "schedule" not in recipe.tune:
        raise InputError(f'The recipe of {row.name} lists `step_epochs`, which needs `schedule = "step"`.')
    if recipe.enhanced == "twins" and not recipe.enhance:
        raise InputError(f'The recipe of {row.name} has `enhanced = "twins"` but no `enhance` function to make them.')
    if recipe.epochs == 0 and recipe.classifier == "network":
        raise InputError(f"With 0 epochs {row.name} learns nothing. Train it, or give its recipe a `classifier`.")


@cache
def source_hash(files: str, *libraries: str) -> str:
    """A hash of our code that fits a model, with the code that makes its pixels, and of these libraries' versions."""
    paths = [path for pattern in (files, *_PIXEL_CODE) for path in sorted(TRAINER.parent.glob(pattern))]
    return digest([version(name).partition("+")[0] for name in libraries], list(map(code_hash, paths)))
