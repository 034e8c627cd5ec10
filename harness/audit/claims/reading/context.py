"""What the words around a result, and the table as a whole, leave in doubt."""

import re
from collections.abc import Mapping, Sequence

from harness.audit.claims.claim import COUNTS, SIZES
from harness.audit.claims.reading.cells import count_in, plain
from harness.audit.claims.reading.entry import MAY_BE_MEANS, Entry
from harness.errors import InputError
from harness.metrics import CHECKED, OVERALL, metric_title
from harness.text import counted

_NAMED = 2  # of a table's unreadable cells
_HOW_MANY = r"(?:\d+|two|three|four|five|six|seven|eight|nine|ten|twenty|several|multiple|all|over|across)"
_REPEATED = (
    r"cross[- ]?validat|(?-i:\bCV\b)|bootstrap|\brepetitions\b"
    r"|\b(?:random|different|independent) (?:seeds|runs|splits)"
    r"|(?<![\d.])\b(?:\d+|k|three|four|five|ten)[- ]?fold"
    r"(?!\s+(?:increase|decrease|change|higher|lower|more|less|greater))"
    rf"|\b{_HOW_MANY} (?:(?!clinical|randomi)\w+ ){{0,2}}(?:runs|seeds|trials|splits)\b"
)
_MEANS_IN_PAPER = re.compile(
    rf"{_REPEATED}|averaged? (?:over|across|of (?!\d+\.\d))|repeated (?:\w+ ){{1,2}}times", re.IGNORECASE
)
_CITED = re.compile(r"\bet al\b|\[\d+\]")  # a row from another paper
_MEANS_IN_TABLE = re.compile(
    rf"{_REPEATED}|\b(?:means?|averag\w+|runs|seeds|trials)\b(?![ -]teacher)|{_CITED.pattern}", re.IGNORECASE
)
_APART = re.compile(r"\b(?:medians?|pooled|meta-analys\w+|summary estimates?)\b", re.IGNORECASE)
_CLASSES = re.compile(
    r"multi-?\s?(?:class|label|nomial)"
    r"|\b(?:three|four|five|six|seven|eight|nine|ten|[3-9]|\d{2,4})[- ](?:\w+ )?"
    r"(?:class|\w+ classes|categor|way|grades|(?:sub)?types)"
    r"|\bmacro\b|one[- ](?:vs|versus|against)",
    re.IGNORECASE,
)
_BINARY = re.compile(
    r"\b(?:binary|(?:two|2)[- ]class) (?:classif|task|problem|outcome|predict)"
    r"|\b(?:into|has|have|contains?|comprises?|consists? of|there are) (?:only )?(?:two|2) classes",
    re.IGNORECASE,
)
_PREVALENCE = re.compile(
    r"prevalen|incidence|pre-?\s?test|prior (?:probab|odds|risk)|a priori|base rate"
    r"|Bayes['’]?s? (?:theorem|rule|formula)"
    r"|(?:adjusted|assum\w+|corrected|standardi[sz]ed)\W+(?:\w+\W+){0,3}(?:[PN]PV|predictive value)",
    re.IGNORECASE,
)


def speaks_of_prevalence(text: str) -> bool:
    return bool(_PREVALENCE.search(text))


def settle_prevalence(entry: Entry, silent_paper: bool = False, at_its_word: bool = True) -> None:
    """Whether PPV and NPV are the test set's own. `silent_paper`: a whole paper never speaks of another prevalence.

    One predictive value fits some prevalence whatever it is, so alone it is no sign of one. It is taken as printed
    where it is called precision, or where the user typed the row or its class sizes.
    """
    given = [metric for metric in ("ppv", "npv") if entry.cells.get(metric)]
    precision = "prec" in entry.headers.get("ppv", "").casefold()
    if given and (silent_paper or (len(given) == 1 and (precision or at_its_word))):
        entry.cells["own_prevalence"] = entry.cells.get("own_prevalence") or "yes"


def speaks_of_means(text: str) -> bool:
    return bool(_MEANS_IN_PAPER.search(text))


def says_two_classes(text: str) -> bool:
    return bool(_BINARY.search(text)) and not _CLASSES.search(text)


def says_more_classes(text: str) -> bool:
    return bool(_CLASSES.search(text))


def _is_diagnostic(entry: Entry) -> bool:
    """A diagnostic study's four rates are those of one 2×2 table. Averages over classes come with precision or F1."""
    rates = entry.cells.keys() >= {"sensitivity", "specificity", "ppv", "npv"}
    others = entry.cells.keys() & {"f1", "mcc", "label"} or "prec" in entry.headers.get("ppv", "").casefold()
    return rates and not others and not entry.cells.get("kind")


def read_context(entries: Sequence[Entry], words: str, more_classes: bool) -> list[str]:
    """For a table that is no claims file. `words` are its caption and footnotes. Returns notes.

    `more_classes`: the paper or an option speaks of more than two classes.
    """
    notes = [note for entry in entries for note in _drop_unreadable(entry)]
    if notes[_NAMED:]:
        notes[_NAMED:] = [f"{counted(len(notes) - _NAMED, 'more cell')} under a metric could not be read."]
    notes += [note for entry in entries for note in _read_sizes(entry)]
    _read_units(entries)
    for entry in entries:
        _doubt_definitions(entry)
        around = " ".join([words, *entry.names])
        if _MEANS_IN_TABLE.search(around):
            entry.doubts.append(MAY_BE_MEANS)
        if says_two_classes(around) or (_is_diagnostic(entry) and not more_classes and not says_more_classes(around)):
            entry.cells.setdefault("classes", "2")
        if found := _APART.search(around):
            entry.doubt(f"whether each figure was estimated by itself, as {found[0]!r} suggests")
    _doubt_lone_cells([entry for entry in entries if not _CITED.search(" ".join(entry.names))])
    return list(dict.fromkeys(notes))


def _doubt_lone_cells(entries: Sequence[Entry]) -> None:
    """In a PDF, a cell that is merged over several rows is found in just one of them."""
    rows = [entry for entry in entries if len(entry.places) > 1 and entry.cells.get("kind") in (None, "", "single")]
    for metric in (*sorted(OVERALL), "auc"):
        having = [entry for entry in rows if metric in entry.cells]
        if 2 * len(having) <= len(rows):
            for entry in having:
                header = entry.headers.get(metric, metric)
                entry.doubt(f"whether {header!r}, which few rows have, is this row's alone", metric)


def _drop_unreadable(entry: Entry) -> list[str]:
    notes = []
    for name in [name for name in entry.places if name in (*CHECKED, *COUNTS, *SIZES)]:
        try:
            if name in CHECKED:
                entry.printed(name)
            elif entry.cells[name] and not name.endswith("_sizes") and count_in(entry.cells[name]) is None:
                raise InputError(f"{entry.headers[name]} is {entry.cells[name][:60]!r}; it must be a whole number.")
        except InputError as error:
            notes.append(f"row {entry.row}: not read: {str(error).partition('; it must be a number')[0].rstrip('.')}.")
            entry.remove(name)
    return notes


def _read_sizes(entry: Entry) -> list[str]:
    cells = entry.cells
    means = cells.get("kind") == "mean" or entry.has_spread
    if (size := cells.pop("size", "")) and not means and not any(cells.get(name) for name in ("total", "positives")):
        cells["positives" if cells.get("label") else "total"] = size
        entry.doubt(f"whether the figures were counted on n = {size}", "total", "positives")
    header = entry.headers.get("total", "")
    if cells.get("total") and not re.search("support|test|instances", header or "test", re.IGNORECASE):
        entry.doubt(f"whether {header!r} counts what the figures were counted on", "total")
    if not (sides := [name for name in ("positives", "negatives") if name in entry.headers and name in cells]):
        return []
    count = {name: count_in(cells.get(name, "")) for name in (*COUNTS, *sides)}
    tp, fp, fn, tn = (count[name] or 0 for name in COUNTS)
    predicted, true = {"positives": tp + fp, "negatives": tn + fn}, {"positives": tp + fn, "negatives": tn + fp}
    if all(count[name] == predicted[name] != true[name] for name in sides):
        for name in sides:
            entry.remove(name)
        return [f"{entry.headers[sides[0]]!r} counts predictions, not the classes' sizes."]
    if any(entry.headers[name] != name for name in sides):
        entry.doubt(f"whether {entry.headers[sides[0]]!r} are true or predicted ones", *sides)
    return []


def _read_units(entries: Sequence[Entry]) -> None:
    """A column headed `%` may hold fractions, and a number under 1 among percentages may be either."""
    numbers = {
        (i, metric): float(found[0])
        for i, entry in enumerate(entries)
        for metric in entry.cells.keys() & CHECKED.keys()
        if CHECKED[metric].highest == 1
        and (found := re.match(r"\d*\.?\d+(?![\d.,]*\s*[%/])", plain(entry.cells[metric])))
    }
    large = {metric for (_, metric), number in numbers.items() if number > 1}
    for (i, metric), number in numbers.items():
        among_percentages = any(numbers.get((i, other), 0) > 1 for other in large)
        if metric not in large and metric not in ("fpr", "fnr"):
            entries[i].fractions.add(metric)
        elif 0 < number < 1 and among_percentages and "%" not in entries[i].headers.get(metric, ""):
            entries[i].doubt(f"whether {number:g} is a fraction or a percentage", metric)


def _doubt_definitions(entry: Entry) -> None:
    """Figures that are right under another definition, which the header does not rule out."""
    f, precision, recall = (entry.printed(metric) for metric in ("f1", "ppv", "sensitivity"))
    if f and precision and recall and "1" not in entry.headers.get("f1", "1"):
        p, r = precision.figure.value, recall.figure.value
        for beta in (0.5, 2):
            if p and r and abs((1 + beta**2) * p * r / (beta**2 * p + r) - f.figure.value) <= f.figure.unit:
                entry.doubt(f"whether {entry.headers['f1']!r} is F1 or F{beta}", "f1")
    for rate, value in (("fpr", "ppv"), ("fnr", "npv")):
        if (first := entry.printed(rate)) and (second := entry.printed(value)):
            off = abs(first.figure.exact + second.figure.exact - 1)
            if off <= max(first.figure.unit, second.figure.unit):
                entry.doubt(f"whether {metric_title(rate)} is meant as 1 − {metric_title(value)}", rate)


def apply_options(entry: Entry, defaults: Mapping[str, str], typed: bool, several: bool) -> None:
    """Options fill what a result leaves empty. Among `several` tables and sentences, their sizes may not be its own."""
    own = {name: text for name, text in entry.cells.items() if text}
    sized = not typed and (entry.matrix or own.keys() & set(SIZES))
    given = {name: text for name, text in defaults.items() if not (sized and name in SIZES)}
    unsure = several or re.search(r"\btrain(?:ing)?\b", own.get("id", ""), re.IGNORECASE)
    if given.keys() & set(SIZES) and unsure and not typed:
        given["sizes_inferred"] = "yes"
    if once := not typed and given.get("folds") == "1":
        del given["folds"]  # a printed spread still makes a mean
    if "kind" in given or once:
        entry.doubts = [doubt for doubt in entry.doubts if doubt != MAY_BE_MEANS]
    entry.cells = given | own
