"""Scores as probabilities of their classes, from logits, log probabilities or confidences in the predicted class."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError
from harness.scoring.columns import SCORE_ROLES, guess_prediction
from harness.stats.outcomes import Floats, Ints
from harness.tables.roles import Roles

_ROUNDING = 1e-6  # single precision leaves a probability this far outside 0 to 1
_TELLING = 10  # fewer scores than this may all lie on one side by chance


def read_probabilities(
    roles: Roles, classes: tuple[str, ...], columns: Mapping[int, str], labels: Ints, *, logits: bool
) -> Floats:
    """(rows, classes). `columns` gives each class's role or header; one alone stands against the other class."""
    table = roles.table
    scores = np.zeros((len(table), len(classes)))
    for number, name in columns.items():
        scores[:, number] = table.numbers(name, unit_in_header=name in SCORE_ROLES or "%" not in classes[number])
    number, name = next(iter(columns.items()))
    values, header = scores[:, list(columns)], table.headers.get(name, name)
    logits = logits or "logit" in roles.chosen
    if len(columns) == 1:
        if _are_logarithms(roles, name, values[:, 0], labels == number, logits=logits):
            table.notes.append(f"The column {header!r} was read as log probabilities.")
            scores[:, number], logits = np.exp(values[:, 0]), False
        elif logits and "logit" not in (*roles.chosen, name) and len(table) >= _TELLING and values.min() >= 0:
            problem = f"no value of {header!r} is negative, so they look like no logits. Leave out --logits, or insist."
            raise roles.refusal(problem, logit=header)
    elif not logits and values.max() <= _ROUNDING and np.allclose(np.exp(values).sum(1), 1, atol=0.05):
        table.notes.append("The scores were read as log probabilities.")
        logits = True
    if logits:
        return _softmax(scores)

    for number, name in columns.items():
        header, values = table.headers.get(name, name), scores[:, number]
        if (outside := np.flatnonzero(np.abs(values - 0.5) > 0.5 + _ROUNDING)).size:
            advice = "If these are percentages, write them with a % sign."
            if len(table) < _TELLING or scores.min() < 0:
                advice += " Pass --logits for logits."
            raise table.error(int(outside[0]), f"{header} is {table.cells(name)[outside[0]]}, outside 0 to 1. {advice}")
        if header.lower().startswith("logit") and "score" not in roles.chosen:
            raise InputError(f"{table.source}: pass --logits if {header!r} holds logits, or else rename it.")
    np.clip(scores, 0, 1, out=scores)
    if len(columns) == 1:
        scores[:, 1 - number] = 1 - scores[:, number]
    elif off := np.count_nonzero(np.abs(scores.sum(1) - 1) > 0.05):
        table.notes.append(f"In {off:,} rows the scores do not add up to 1. They were used as they are.")
    return scores


def is_confidence(roles: Roles, role: str, values: Floats, called: NDArray[np.bool_] | None, *, cut: bool) -> bool:
    """Whether a lone score is that of whichever class was predicted. `called` marks the rows predicted as its own."""
    table, header = roles.table, roles.table.headers[role]
    if values.min() < 0.5 - _ROUNDING:
        return False
    looks = f"no {header!r} is under 0.5, so they look like confidence in the predicted class"
    if called is None:
        guess = guess_prediction(roles)
        doubtful = len(values) >= _TELLING and np.ptp(values) > 0 and not cut and roles.is_open("prediction")
        if role == "confidence" or (doubtful and (guess or header != "score")):
            guesses = {"prediction": guess or "NAME", "confidence": header}
            if (table.headers.get("label"), header) == ("Label", "Score"):  # PyCaret 2
                guesses |= {"label": guess or "NAME", "prediction": "Label"}
            way_out = "If they are the positive class's, name them as the score and pass --threshold."
            raise roles.refusal(f"{looks}, which no column gives. {way_out}", **guesses)
        if doubtful:
            table.notes.append(f"Every image is called positive: {looks}. If they are, add a column 'prediction'.")
        return False
    if role == "confidence":
        return True
    chosen, rest = values[called], values[~called]
    if not rest.size or (chosen.min() >= rest.max() if chosen.size else cut):
        return False
    if chosen.size and len(values) >= _TELLING and np.median(rest) > chosen.min():
        return True
    raise roles.refusal(f"{looks}.", confidence=header)


def _are_logarithms(roles: Roles, role: str, values: Floats, own: NDArray[np.bool_], *, logits: bool) -> bool:
    """Logits can all be negative too, but then they do not crowd just below zero for the class's own images."""
    table = roles.table
    header = table.headers.get(role, role)
    if role == "log_probability":
        if values.max() > _ROUNDING:
            raise table.error(int(values.argmax()), f"{header} is over 0, so it is no log probability.")
        return True
    if values.max() > _ROUNDING or values.min() >= -_ROUNDING or "logit" in roles.chosen:
        return False
    likely = own.any() and np.median(values[own]) > np.log(0.5)
    if likely and not logits and role != "logit":
        return True
    if logits and not likely:
        table.notes.append(
            f"No {header!r} is over 0. If they are log probabilities and not logits, leave out --logits."
        )
        return False
    problem = f"no {header!r} is over 0. Log probabilities go under log_probability, and logits under logit."
    raise roles.refusal(problem, log_probability=header)


def _softmax(logits: Floats) -> Floats:
    """A lone column stands against zeros, which gives the sigmoid."""
    probabilities = np.empty_like(logits)
    for column in range(logits.shape[1]):
        odds = logits[:, column] - np.logaddexp.reduce(np.delete(logits, column, axis=1), axis=1)
        levels, level = np.unique(odds, return_inverse=True)
        # Large logits all round to 1, and such ties would change the AUC. Keep them a last bit apart.
        bits, steps = np.exp(-np.logaddexp(0, -levels)).view(np.int64), np.arange(len(levels))
        apart = np.maximum(np.minimum.accumulate((bits - steps)[::-1])[::-1], 0) + steps
        probabilities[:, column] = apart.view(np.float64)[level]
    return probabilities
