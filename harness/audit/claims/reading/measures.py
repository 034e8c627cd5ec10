"""The columns that hold figures, and which of them describe one result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.audit.claims.claim import AVERAGES, Doubt
from harness.audit.claims.reading.entry import Entry
from harness.audit.claims.reading.headings import Heading
from harness.audit.claims.reading.layout import Line
from harness.metrics import CHECKED, OVERALL

_MAIN = re.compile(r"binary(?: \w+)?|overall|test(?:ing)?(?: set)?|total", re.IGNORECASE)


@dataclass(eq=False)
class Measure:
    """A column, or in a turned table a row, that holds one field."""

    line: Line
    heading: Heading
    group: tuple[str, ...]  # the names of the result that it belongs to
    part: int = 0  # tells apart groups that stand side by side under the same names
    doubt: Doubt | None = None
    spreads: list[int] = field(default_factory=list)

    @property
    def field(self) -> str:
        return self.heading.fields[0]


def are_uneven(measures: Sequence[Measure]) -> bool:
    groups: dict[tuple[str, ...], list[str]] = {}
    for measure in measures:
        if measure.heading.is_figure:
            groups.setdefault(measure.group, []).append(measure.field)
    named = [tuple(fields) for group, fields in groups.items() if group]
    return len(groups) > 1 and (len(named) == 1 or len(set(named)) > 1)


def join_qualified(measures: Sequence[Measure]) -> None:
    """`Training accuracy` is a result of its own. `Test accuracy` or `Macro F1` completes the columns beside it."""
    figures = [measure for measure in measures if measure.heading.is_figure]
    groups = {measure: measure.group for measure in figures}
    for measure in figures:
        beside = [other for other in figures if other is not measure and groups[other] == groups[measure]]
        rivals = [other.heading for other in beside if other.field == measure.field]
        rest, average = measure.heading.rest, measure.heading.average
        unqualified = [other.field for other in beside if not other.heading.rest]
        if rest:
            main = bool(_MAIN.fullmatch(rest)) and not any(_MAIN.fullmatch(rival.rest) for rival in rivals)
            alike = [other.heading.rest.casefold() == rest.casefold() for other in beside]
            free = measure.field not in unqualified and len(set(unqualified)) == len(unqualified)
            if not (main and all(alike)) and (any(alike) or not free or not unqualified or (rivals and not main)):
                measure.group += (rest,)
            elif not main or (rivals and rest.casefold().startswith("test")):
                fact = f"whether {measure.heading.text!r} describes the same result as the figures beside it"
                measure.doubt = Doubt(fact, measure.heading.fields)
        kinds = {other.heading.average for other in (measure, *beside) if other.field not in OVERALL}
        if average and (any(rival.rest == rest for rival in rivals) or kinds.issuperset(AVERAGES)):
            measure.group += (f"{average} average".replace("mean ", ""),)


def read_averages(entry: Entry, group: Sequence[Measure]) -> None:
    """What headers such as `Macro F1` and `Average recall` say of the whole row."""
    said = {m.field: m.heading.average for m in group if m.field in entry.cells and m.field in CHECKED}
    by_class = {metric: average for metric, average in said.items() if metric not in OVERALL and metric != "auc"}
    if entry.cells.get("kind") or not any(said.values()):
        return
    if kind := next((average for average in by_class.values() if average in AVERAGES), None):
        entry.cells["kind"] = kind
        if others := tuple(metric for metric, average in by_class.items() if average != kind):
            entry.doubt(f"whether all the figures are {kind} averages", *others)
    elif [metric for metric, average in said.items() if average] == ["ppv"]:
        entry.doubt("whether average precision is the area under the precision-recall curve", "ppv")
    elif said.get("accuracy") == "" and any(by_class.values()):
        entry.cells["kind"] = "macro"
        entry.doubt("whether the averages are plain ones over the classes")
    else:
        entry.cells["kind"] = "mean"
