"""How a board's rows were trained, in sentences. What all rows share is said once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from harness.metrics import metric_title
from harness.scoring.leaderboard.records import RowView
from harness.scoring.leaderboard.titles import other_weights
from harness.text import counted, joined

_WORDS = {
    "normalize": {
        "model": "inputs normalised by the model's own mean and deviation",
        "unit": "inputs from 0 to 1",
        "centred": "inputs from 0 to 1, less the training mean",
        "centred-255": "inputs from 0 to 255, less the training mean",
    },
    "enhanced": {"twins": "enhanced images mixed with their originals before the split", "replace": "", "off": ""},
    "optimizer": {"adam": "the Adam optimiser", "adamw": "the AdamW optimiser", "sgd": "the SGD optimiser"},
    "schedule": {"constant": "a constant rate", "step": "a step schedule", "cosine": "a cosine schedule"},
    "class weights": {"True": "classes weighted to count equally"},
    "keep epoch": {"last": "the last epoch's weights", "best": "the weights of the epoch of lowest validation loss"},
    "threshold": {"half": "", "validation": "the threshold of the best Youden index on validation images"},
    "classifier": {
        "network": "",
        "svm": "a support vector machine on the penultimate features",
        "logistic": "logistic regression on the penultimate features",
    },
    "loss": {"": "cross-entropy loss"},
    "augment": {"": "no built-in augmentation"},
}
_PHRASES = {
    "size": "images of {0} × {0} pixels",
    "batch size": "batches of {}",
    "loss": "the loss function {}",
    "transform": "batches transformed by {}",
    "enhance": "images enhanced by {}",
    "optimizer": "the optimiser {}",
    "schedule": "the schedule {}",
    "augment": "random augmentation ({})",
    "step epochs": "steps after every {} epochs",
    "step factor": "a factor of {} at each step",
    "warmup": "a warm-up over {} of all steps",
    "settings": "{}",
}


def origin(row: RowView) -> str:
    """Where a row's network comes from."""
    if row.outside:
        return "trained elsewhere"
    weights = f"{other_weights(row) or 'ImageNet'} weights" if row.pretrained else "random weights"
    return f"{weights}, frozen" if row.detail.frozen else weights


def training_sentences(rows: Sequence[RowView]) -> Iterator[str]:
    own = [row for row in rows if not row.outside]
    for weights, alike in _grouped(own, origin).items():
        yield f"Models with {weights}: {joined([_with_source(row) for row in alike])}."
    yield from _settings([row for row in own if not row.detail.frozen], "Training used")
    yield from _settings([row for row in own if row.detail.frozen], "Frozen networks were not trained, and used")
    if reduced := [row for row in own if row.detail.environment.get("precision") == "bf16"]:
        yield f"{'Every model' if len(reduced) == len(own) else _names(reduced)} ran in bf16 mixed precision."
    if any(row.detail.frozen and row.pretrained for row in own):
        yield "Where a model adds layers to a pretrained one, these stay random when it is frozen, which handicaps it."
    if tuned := [row for row in own if row.tuned]:
        for how, alike in _grouped(tuned, _choice).items():
            yield f"For {_names(alike)}, each job chose on validation images {how}."
        yield "Only the chosen setting met the test images."
    if outside := [row for row in rows if row.outside]:
        yield f"Trained elsewhere, and only scored here: {_names(outside)}."


def _grouped(rows: Sequence[RowView], words: Callable[[RowView], str]) -> dict[str, list[RowView]]:
    found = defaultdict(list)
    for row in rows:
        found[words(row)].append(row)
    return found


def _names(rows: Sequence[RowView]) -> str:
    return joined([row.name for row in rows])


def _with_source(row: RowView) -> str:
    """`origin` names any weights but ImageNet's."""
    return f"{row.name} ({row.initial_weights})" if row.initial_weights and not other_weights(row) else row.name


def _choice(row: RowView) -> str:
    tried = "; ".join(one.values.replace("_", " ").replace("settings.", "") for one in row.tuned)
    return f"by {metric_title(row.tuned[0].metric)} among: {tried}"


def _settings(rows: Sequence[RowView], start: str) -> Iterator[str]:
    each = [_phrases(row) for row in rows]
    if shared := [phrase for first in each[:1] for phrase in first if all(phrase in other for other in each)]:
        yield f"{start} {joined(shared)}."
    alike = _grouped(rows, lambda row: joined([phrase for phrase in _phrases(row) if phrase not in shared]))
    if further := [f"{_names(same)} used {rest}" for rest, same in alike.items() if rest]:
        yield f"In addition, {'; '.join(further)}."


def _phrases(row: RowView) -> list[str]:
    return [phrase for key, value in row.detail.fixed.items() if (phrase := _phrase(key, value))]


def _phrase(key: str, value: str) -> str:
    if value in _WORDS.get(key, ()):
        return _WORDS[key][value]
    if key == "epochs":
        return counted(int(value), "epoch")
    if key == "keep epoch":
        return f"the weights of the epoch of highest validation {metric_title(value)}"
    if key == "step epochs" and not value.isdigit():
        return f"steps after epochs {value.strip('(,)')}"
    return _PHRASES.get(key, f"{key} {{}}").format(re.sub(r"^.*\.py:", "", value))
