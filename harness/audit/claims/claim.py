"""A claim as it was printed, and what arithmetic finds about it."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from harness.metrics import metric_title
from harness.text import joined

Kind = Literal["single", "macro", "weighted", "mean"]
# Which class the figures describe: the positive one, the other one, or an average over the classes.
Reading = Literal["single", "swapped", "macro", "weighted"]
AVERAGES: tuple[Reading, ...] = ("macro", "weighted")
Verdict = Literal["possible", "impossible", "undecided"]

MAX_TEST_SIZE = 10_000_000
MAX_FOLDS = 1000
# Digits past these are the noise of single-precision arithmetic, which training libraries print in full.
MAX_DECIMALS = 6

COUNTS = ("tp", "fp", "fn", "tn")
SIZES = ("positives", "negatives", "total", "class_sizes", "set_sizes")
# The cell that a rate counts, and the one that makes up its whole.
RATE_CELLS = {
    "sensitivity": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "ppv": ("tp", "fp"),
    "npv": ("tn", "fn"),
    "fpr": ("fp", "tn"),
    "fnr": ("fn", "tp"),
}


class Figure(Struct, frozen=True, omit_defaults=True):
    """`97.7%` has that text, the value 0.977 and 3 decimals: value and decimals are always a fraction's."""

    text: str
    value: float
    decimals: int
    interval: "tuple[Figure, Figure] | None" = None  # the two ends, as printed beside it
    fraction: tuple[int, int] | None = None  # as printed beside it: 45/50 is (45, 50)

    @property
    def exact(self) -> Fraction:
        return Fraction(repr(self.value))

    @property
    def unit(self) -> Fraction:
        """One step of the last printed digit."""
        return Fraction(1, 10 ** min(self.decimals, MAX_DECIMALS))

    @property
    def low(self) -> float:
        """The least value that rounds to this figure."""
        return float(self.exact - self.unit / 2)

    @property
    def high(self) -> float:
        return min(1.0, float(self.exact + self.unit / 2))

    def styled(self, value: float | Fraction, more_decimals: int = 1) -> str:
        """Another value, written in this figure's unit."""
        decimals = min(self.decimals, MAX_DECIMALS) + more_decimals
        if self.text.endswith("%"):
            return f"{100 * float(value):.{max(decimals - 2, 0)}f}%"
        return f"{float(value):.{decimals}f}"


def listed(figures: Mapping[str, Figure], metrics: Sequence[str] = ()) -> str:
    return joined([f"{metric_title(metric)} {figures[metric].text}" for metric in metrics or figures])


class Matrix(Struct, frozen=True):
    tp: int
    fp: int
    fn: int
    tn: int

    @property
    def total(self) -> int:
        return self.tp + self.fp + self.fn + self.tn

    def __str__(self) -> str:
        return f"TP {self.tp}, FP {self.fp}, FN {self.fn}, TN {self.tn}"


def right_of_predicted(classes: Sequence[Matrix]) -> str:
    right, predicted = (each.tp for each in classes), (each.tp + each.fp for each in classes)
    return f"{slashed(right)} right out of {slashed(predicted)} predicted"


def slashed(counts: Iterable[int]) -> str:
    return "/".join(map(str, counts))


class Doubt(Struct, frozen=True):
    """Something that the reading of a row had to guess. A misfit that rests on it is undecided."""

    fact: str  # ends the sentence "To decide it, one must know …"
    # The metric keys, and the fields among `SIZES`, `COUNTS` and "matrix", that may be misread; "kind" if the row may
    # be a mean, and "classes" if it may average over more than two. Empty: the whole row.
    about: tuple[str, ...] = ()


class Claim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    figures: dict[str, Figure] = {}  # by metric key
    positives: int | None = None
    negatives: int | None = None
    total: int | None = None  # as given; `size` also adds up the parts
    tp: int | None = None
    fp: int | None = None
    fn: int | None = None
    tn: int | None = None
    kind: Kind | None = None  # None: the source does not say
    folds: int | None = None  # of a mean: how many folds or runs
    trimmed: bool = False  # of a mean: without the highest and the lowest run
    same_test: bool = False  # of a mean: every run was tested on the same images
    average: Literal["macro", "weighted"] | None = None  # of a mean: each fold's figures average over the classes
    fold: int | None = None  # of one fold's row
    classes: int | None = None
    class_sizes: tuple[int, ...] = ()  # test images of each class, where there are more than two
    set_sizes: tuple[int, ...] = ()  # of a mean over folds: each class's images in the whole set, positives first
    sizes_inferred: bool = False  # the source does not state these sizes for this result
    own_prevalence: bool = False  # its PPV and NPV are known to be those of its test set
    matrix: tuple[tuple[int, ...], ...] = ()  # a printed confusion matrix, a row for each true class
    matrix_labels: tuple[str, ...] = ()  # its classes, as `label` names them
    doubts: tuple[Doubt, ...] = ()
    part: Literal["table", "abstract", "text"] = "table"  # of the paper
    table: str = ""  # the same for all rows of one table, and for no others
    page: int | None = None
    repeats: str = ""  # the id of the claim whose result this prints again
    where: str = ""
    task: str = ""
    model: str = ""
    variant: str = ""
    test: str = ""  # blank, or an external data set's name
    label: str = ""  # the one class that the figures describe, against the rest
    note: str = ""
    headline: bool = False  # the claim that the board's row for (task, model, variant, test) is held against

    @property
    def is_mean(self) -> bool:
        return self.kind == "mean"

    @property
    def has_more_classes(self) -> bool:
        return (self.classes or 2) > 2

    @property
    def reading(self) -> Reading | None:
        """What the claim says its figures describe, or None if it does not say."""
        if self.kind == "mean":
            return self.average or ("single" if self.label else None)
        return self.kind or self.average

    @property
    def counts(self) -> dict[str, int]:
        return {name: count for name in COUNTS if (count := getattr(self, name)) is not None}

    @property
    def sizes(self) -> tuple[int | None, int | None]:
        """Positives and negatives, as given or as they follow from the counts and the total."""
        positives = self.positives if self.positives is not None else _sum(self.tp, self.fn)
        negatives = self.negatives if self.negatives is not None else _sum(self.tn, self.fp)
        if self.total is not None and positives is None and negatives is not None:
            positives = self.total - negatives
        if self.total is not None and negatives is None and positives is not None:
            negatives = self.total - positives
        return positives, negatives

    @property
    def has_sizes(self) -> bool:
        return self.sizes != (None, None)

    @property
    def size(self) -> int | None:
        """The number of test images, if anything gives it."""
        return self.total or sum(self.class_sizes) or _sum(*self.sizes)


def _sum(first: int | None, second: int | None) -> int | None:
    return None if first is None or second is None else first + second


class Interval(Struct, frozen=True):
    low: float
    high: float


class Finding(Struct, frozen=True, kw_only=True):
    id: str
    verdict: Verdict
    reason: str
    allowance: str | None = None  # what had to be granted beyond plain rounding of the stated reading
    witness: Matrix | None = None  # gives all the figures; None for a mean and for more than two classes
    reading: Reading | None = None  # under which the figures fit
    conflict: tuple[str, ...] = ()  # metric keys that cannot hold together
    nearest: Matrix | None = None  # of an impossible claim with a known size
    intervals: dict[str, Interval] = {}  # 95%, from the claim's own figures and test size
    needs: str | None = None  # of an undecided misfit: the fact that would decide it
    if_sizes_hold: bool = False  # undecided only because its sizes are inferred: at those sizes it is impossible
    together_with: str | None = None  # of rows that only conflict together: the first, which stands for them all
    shared_size: int | None = None  # the one test size that fits its table's rows, where none is stated
    notes: tuple[str, ...] = ()  # what the rest of the table shows; these never change a verdict

    @staticmethod
    def possible(name: str, words: str, allowance: str | None, reading: Reading) -> "Finding":
        reason = f"{words}, allowing for {allowance}." if allowance else f"{words}."
        return Finding(id=name, verdict="possible", reason=reason, allowance=allowance, reading=reading)

    def unless(self, fact: str, way_out: str = "") -> "Finding":
        """This misfit as undecided, since it rests on something that is not known."""
        stated = self.reason.removesuffix(f" To decide it, one must know {self.needs}.")
        fact = f"{fact}, and {self.needs}" if self.needs and self.needs not in fact else fact
        reason = " ".join(filter(None, [stated, way_out, f"To decide it, one must know {fact}."]))
        return replace(self, verdict="undecided", reason=reason, needs=fact, nearest=None)
