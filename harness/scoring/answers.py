"""The five questions about a published figure, the rule that answers each, and a paper's headline."""

from collections.abc import Mapping
from itertools import product
from typing import Literal

import numpy as np
from msgspec import Struct

from harness.metrics import metric_title
from harness.stats.intervals import Estimate
from harness.stats.outcomes import Outcomes
from harness.stats.paired import Difference
from harness.text import number, percent, with_interval

Question = Literal["arithmetic", "rerun", "leak_free", "shortcut", "external"]

QUESTIONS: dict[Question, str] = {
    "arithmetic": "Can the printed figures be true?",
    "rerun": "Does our rebuild give the figure under the paper's own protocol?",
    "leak_free": "Does it hold with no relative in training?",
    "shortcut": "Does it need the anatomy?",
    "external": "Does it carry over to other data?",
}
SMALL_FALL = 0.05  # a `yes` must rule out any larger fall
CLOSE_SHARE = 0.75  # of a figure's lead over chance: a probe that reaches this comes close
NOTHING_SHOWN = "Nothing is established yet, for or against the figure."


class Answer(Struct, frozen=True):
    answer: Literal["yes", "no", "unknown"]
    reason: str
    stand_in: bool = False  # it rests on other data than the paper's


Answers = dict[Question, Answer]  # the first sentence of a `yes` or a `no` can stand alone, as a headline


def unknown(reason: str) -> Answer:
    return Answer("unknown", reason)


def leak_free_answer(
    metric: str,
    paper: float,
    leak_free: float,
    gap: Estimate,
    *,
    patients_known: bool,
    printed: float | None = None,
) -> Answer:
    """`gap` is the score under the paper's protocol minus the leak-free one."""
    where = "with no relative in training" if patients_known else "with no known relative in training"
    found = _fall(metric, paper, leak_free, gap, where, printed)
    if found.answer == "no" or patients_known:
        return found
    return unknown(f"Patient ids are missing, so patients may be on both sides of either split. {found.reason}")


def external_answer(
    metric: str, home: float, away: float, gap: Estimate, test: str, *, printed: float | None = None
) -> Answer:
    """`gap` is the score on the task's own test images minus that on the data set `test`."""
    return _fall(metric, home, away, gap, f"on {test}", printed)


def shortcut_answer(
    metric: str,
    model: Estimate,
    probe: Estimate,
    lead: Difference,
    chance: float | None,
    *,
    rim: bool,
    printed: float | None = None,
) -> Answer:
    """`lead` is the model minus the probe, paired. The probe sees the rim or, if `rim` is false, only the border.

    A printed figure is the one to come close to, so that a weak rebuild is not held against its paper.
    """
    title, seen = metric_title(metric), "rim" if rim else "border"
    if chance is None:
        return unknown(f"A constant guess can score any {title}, so no probe can be held against it.")
    figure = model.value if printed is None else printed
    if figure is None or probe.value is None or probe.low is None or probe.high is None:
        return unknown(f"The {title} is undefined in some run.")
    if lead.low is None or lead.high is None or figure <= chance or (printed is None and (model.low or 0) <= chance):
        return unknown(f"The {title} of {number(figure)} is not shown to beat chance ({number(chance)}).")
    margin = (1 - CLOSE_SHARE) * (figure - chance)
    least, most = (lead.low, lead.high) if printed is None else (printed - probe.high, printed - probe.low)
    whose = "from the whole image" if printed is None else "as printed"
    kept = percent(max(probe.value - chance, 0) / (figure - chance))
    scores = (
        f"The images' {seen} alone scores {probe} in {title}, against {number(figure)} {whose}: "
        f"{kept} of the lead over chance ({number(chance)})."
    )
    if most <= margin:
        return Answer("no", scores)
    if least <= margin:
        return unknown(f"{scores} Whether it reaches {percent(CLOSE_SHARE)} is not shown either way.")
    if not rim:
        return unknown(f"{scores} A stronger probe may reach more; `harness audit` tries one.")
    if lead.low <= 0:
        return unknown(f"{scores} But a model of the whole image is not shown to beat the {seen}.")
    return Answer("yes", f"{scores} A shortcut inside the blanked middle would go unnoticed.")


def chance_level(outcomes: Outcomes, metric: str) -> float | None:
    """What the best constant guess scores; None where that is no yardstick, as for sensitivity."""
    labels = outcomes.labels if outcomes.positive is None else outcomes.labels == outcomes.positive
    counts = np.unique(labels, return_counts=True)[1]
    levels = {"accuracy": counts.max() / counts.sum(), "balanced_accuracy": 1 / len(counts), "auc": 0.5}
    return float(levels[metric]) if metric in levels else 0.0 if metric in ("mcc", "kappa") else None


def strength(answers: Mapping[Question, Answer], *, misfits_elsewhere: bool = False) -> int:
    """The place of the strongest established finding: 0 is the strongest there can be."""
    return _strongest(answers, misfits_elsewhere)[0]


def headline(answers: Mapping[Question, Answer], *, misfits_elsewhere: bool = False, about: str = "") -> str:
    """The strongest established finding, in one sentence. `about` names the task that was run.

    `misfits_elsewhere` says that an arithmetic `no` is about other figures than the one that was rerun.
    """
    if (question := _strongest(answers, misfits_elsewhere)[1]) is None:
        return NOTHING_SHOWN
    one = answers[question]
    sentence = one.reason.partition(". ")[0].removesuffix(".")
    task = f"{about}: " if about and question != "arithmetic" else ""
    return f"{task}{sentence}{' (on stand-in data)' if one.stand_in else ''}."


def _strongest(answers: Mapping[Question, Answer], misfits_elsewhere: bool) -> tuple[int, Question | None]:
    """What rests on stand-in data is the weakest."""
    findings: list[tuple[Question, str]] = [
        ("arithmetic", "" if misfits_elsewhere else "no"),
        ("leak_free", "no"),
        ("rerun", "no"),
        ("shortcut", "no"),
        ("external", "no"),
        ("arithmetic", "no"),
        ("rerun", "yes"),
    ]
    for place, (stand_in, (question, wanted)) in enumerate(product((False, True), findings)):
        if (one := answers.get(question)) and (one.answer, one.stand_in) == (wanted, stand_in):
            return place, question
    return 2 * len(findings), None


def _fall(
    metric: str,
    before: float,
    after: float,
    gap: Estimate,
    where: str,
    printed: float | None,
) -> Answer:
    title = metric_title(metric, capital=True)
    if gap.low is None or gap.high is None:
        return unknown(f"{title} is undefined in some run.")
    size = with_interval(gap.value, gap.low, gap.high)
    change = f"from {number(before)} to {number(after)} {where}"
    if gap.low > 0:
        fall = f"{title} falls {change}, by {size}."
        if printed is None or after < printed:
            return Answer("no", fall)
        return unknown(f"{fall} That still reaches the printed figure.")
    goes = f"{title} goes {change}, a fall of {size}."
    if gap.high > SMALL_FALL:
        return unknown(f"{goes} Neither a fall nor its absence is shown.")
    return Answer("yes", f"{goes} A fall of up to {number(max(gap.high, 0))} would go unnoticed.")
