"""One result's cells, by field, and the claim that they make."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from harness.audit.claims.claim import AVERAGES, COUNTS, MAX_FOLDS, MAX_TEST_SIZE, Claim, Doubt
from harness.audit.claims.reading.cells import Printed, parse_cell, parse_count, plain
from harness.audit.documents.model import Cell
from harness.errors import InputError
from harness.metrics import CHECKED
from harness.tables.table import header_key

T = TypeVar("T")

_YES_NO = {"yes": True, "true": True, "1": True, "x": True, "no": False, "false": False, "0": False}
_UNITS = {"percent": True, "percentage": True, "pct": True, "%": True, "fraction": False, "proportion": False}
CHOICES: dict[str, Mapping[str, object]] = {
    "kind": {kind: kind for kind in ("single", "mean", *AVERAGES)},
    "average": {kind: kind for kind in AVERAGES},
    "unit": _UNITS,
    "part": {part: part for part in ("table", "abstract", "text")},
    **dict.fromkeys(("trimmed", "headline", "sizes_inferred", "same_test", "own_prevalence"), _YES_NO),
}
_TEXTS = ("id", "where", "task", "model", "variant", "test", "label", "note", "table", "repeats")
_COUNTED = {"sensitivity": "tp", "specificity": "tn"}

MAY_BE_MEANS = Doubt("whether the figures are means over folds or runs", ("kind",))


@dataclass(eq=False)
class Entry:
    cells: dict[str, str]  # by field, as in a claims file
    names: list[str] = field(default_factory=list)  # the words that tell it from the table's other results
    headers: dict[str, str] = field(default_factory=dict)  # by field, as typed
    places: dict[str, Cell] = field(default_factory=dict)  # by field
    doubts: list[Doubt] = field(default_factory=list)
    fractions: set[str] = field(default_factory=set)  # metrics that are no percentages, whatever their header says
    matrix: tuple[tuple[int, ...], ...] = ()
    matrix_labels: tuple[str, ...] = ()
    row: int = 0  # from 1
    quote: str = ""  # the sentence that it comes from

    @property
    def name(self) -> str:
        """The innermost of its names."""
        return self.names[-1] if self.names else ""

    def doubt(self, fact: str, *about: str) -> None:
        self.doubts.append(Doubt(fact, about))

    def remove(self, name: str) -> None:
        self.cells.pop(name, None)
        self.places.pop(name, None)

    def printed(self, metric: str) -> Printed | None:
        header = self.headers.get(metric, "")
        percent = self._choice("unit")
        if metric not in self.fractions and re.search(r"(?<!\d)(?<!\d )%|percent", header, re.IGNORECASE):
            percent = True
        counted = bool(re.search(r"\b(?:n|no\.?)\s*\(%\)", header, re.IGNORECASE))
        return self._parsed(metric, partial(parse_cell, metric=metric, percent=percent, counted=counted))

    @property
    def has_spread(self) -> bool:
        return any("±" in plain(self.cells[metric]) for metric in self.cells.keys() & CHECKED.keys())

    def claim(self) -> Claim:
        printed = {metric: cell for metric in CHECKED if metric in self.cells and (cell := self.printed(metric))}
        fields: dict[str, Any] = {
            **{name: self.cells.get(name) for name in _TEXTS},
            **{name: self._parsed(name, parse_count) for name in ("positives", "negatives", "fold", "page", *COUNTS)},
            **{name: self._parsed(name, _class_sizes) for name in ("class_sizes", "set_sizes")},
            **{name: self._choice(name) for name in CHOICES if name != "unit"},
            "figures": {metric: cell.figure for metric, cell in printed.items()},
            "total": self._parsed("total", partial(parse_count, least=1)),
            "folds": self._parsed("folds", partial(parse_count, least=1, most=MAX_FOLDS)),
            "classes": self._parsed("classes", partial(parse_count, least=2, most=10_000)),
        }
        doubts = list(self.doubts)
        for metric, cell in printed.items():
            if cell.unclear:
                doubts.append(Doubt(f"which number in {self.cells[metric]!r} is the figure", (metric,)))
            if cell.count is not None and (count := _COUNTED.get(metric)) and fields[count] is None:
                fields[count] = cell.count
                doubts.append(Doubt(f"what the {cell.count} in {self.cells[metric]!r} counts", (count,)))
        spread = any(cell.spread for cell in printed.values())
        if (spread or (fields["folds"] or 1) > 1) and fields["kind"] != "single" and fields["fold"] is None:
            fields |= {"kind": "mean", "average": fields["kind"] if fields["kind"] in AVERAGES else fields["average"]}
        if fields["class_sizes"]:
            fields["classes"] = len(fields["class_sizes"])
        if fields["kind"] == "mean" or fields["fold"] is not None:
            doubts = [doubt for doubt in doubts if doubt.about != MAY_BE_MEANS.about]
        fields |= {"doubts": tuple(dict.fromkeys(doubts)), "matrix": self.matrix, "matrix_labels": self.matrix_labels}
        return _validated(Claim(**{name: value for name, value in fields.items() if value is not None}))

    def _parsed(self, name: str, parse: Callable[[str], T]) -> T | None:
        text = plain(self.cells[name]) if name in self.cells else ""
        try:
            return parse(text) if text else None
        except ValueError as error:
            raise InputError(f"{self.headers.get(name, name)} is {self.cells[name][:60]!r}; {error}.") from error

    def _choice(self, name: str) -> Any:
        def choose(text: str) -> object:
            if (key := header_key(text) or text) not in CHOICES[name]:
                raise ValueError(f"it must be one of: {', '.join(CHOICES[name])}")
            return CHOICES[name][key]

        return self._parsed(name, choose)


def _class_sizes(text: str) -> tuple[int, ...]:
    sizes = tuple(parse_count(part.strip(), least=1) for part in text.split("/"))
    if len(sizes) < 2:
        raise ValueError("write each class's test images as in 43/269/269")
    return sizes


def _validated(claim: Claim) -> Claim:
    if len(claim.class_sizes) == 2 and claim.positives is None and claim.negatives is None:
        claim = replace(claim, positives=claim.class_sizes[0], negatives=claim.class_sizes[1])
    if not claim.figures and not claim.counts and not claim.matrix:
        raise InputError(f"There is no figure to check. Give any of: {', '.join([*CHECKED, *COUNTS])}.")
    if claim.size == 0:
        raise InputError("The test set has no images.")
    if (size := max(claim.size or 0, sum(claim.set_sizes), sum(map(sum, claim.matrix)))) > MAX_TEST_SIZE:
        raise InputError(f"The test size is {size:,}; the limit is {MAX_TEST_SIZE:,}.")
    if claim.trimmed and (claim.folds or 0) < 3:
        raise InputError("A trimmed mean needs `folds`, of at least 3.")
    return claim
