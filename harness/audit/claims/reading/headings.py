"""What a header says: the metric or other field that it names, and the words around it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from harness.audit.claims.claim import COUNTS
from harness.audit.claims.reading.cells import plain, stated_size
from harness.metrics import CHECKED
from harness.tables.table import header_key

_MORE = {
    "accuracy": "accuracies, accuracy rate, accuracy score, diagnostic accuracy, correctly classified instances, acy",
    "sensitivity": "sensitivities, tp rate, sensi, recall rate, recall score",
    "specificity": "specificities, tn rate, spc, speci",
    "ppv": "pos pred value, pos pred, positive predictive values, precision score, positive predictivity, prc",
    "npv": "neg pred value, neg pred, negative predictive values",
    "f1": "f1 scores, f1s, f1 value",
    "mcc": "matthew correlation coefficient, matthews corr coef, mathews correlation coefficient",
    "auc": "aucs, roc area, area under curve, area under the roc curve, area under roc curve, c statistic, roc, "
    "area under the receiver operating characteristic curve, auc value",
    "kappa": "kappa statistic, cohen kappa, kappa score, kappa coefficient, kappa value, cohens κ",
    "youden": "youden index j",
    "dor": "diagnostic odds ratio",
}
_METRICS = {key: [key, *f"{m.synonyms}, {_MORE.get(key, key)}".split(", ")] for key, m in CHECKED.items()}
COLUMNS: dict[str, list[str]] = {
    **_METRICS,
    "tp": ["true positives", "true positive"],
    "fp": ["false positives", "false positive"],
    "fn": ["false negatives", "false negative"],
    "tn": ["true negatives", "true negative"],
    "positives": ["n positives", "n positive", "n pos", "pos", "positive"],
    "negatives": ["n negatives", "n negative", "n neg", "neg", "negative"],
    "total": ["n", "test size", "n test", "test images", "support", "total number of instances", "sample size"],
    "id": ["claim", "name"],
    "model": ["models", "method", "methods", "network", "classifier", "architecture"],
    "label": ["class"],
    "unit": ["units"],
    "folds": ["runs", "n folds"],
    "note": ["notes", "comment"],
    **{name: [] for name in ("kind", "average", "trimmed", "fold", "classes", "class_sizes", "set_sizes")},
    **{name: [] for name in ("sizes_inferred", "same_test", "own_prevalence", "repeats", "table", "page", "part")},
    **{name: [] for name in ("where", "task", "variant", "test", "headline")},
}
FIGURES = frozenset({*CHECKED, *COUNTS})

_FIELDS = {header_key(word): name for name, synonyms in COLUMNS.items() for word in (name, *synonyms)}
_LONGEST = 8  # words in a metric's name
_AMBIGUOUS = {"se", "sn", "sp", "pre", "rec", "roc", "prc", "yi", "nlr", "plr", "spec"}  # inside a longer name
_FILLER = re.compile(
    r"\b9\d\s*%?\s*(?:CIs?|confidence intervals?)\b|\bCI\b\W*(?:9\d\s*%)?|(?:mean\s*)?±\s*\w*"
    r"|\b(?:in\s*)?percent(?:age)?\b|\b(?:n|no\.?)\s*(?:/\s*(?:n|total)\b|\(%\))|\[\d+\]|(?<=[%)])\s?[a-h]\b\)?|\s[a-h]\)?$",
    re.IGNORECASE,
)
_AVERAGES = {"macro": "macro", "mac": "macro", "weighted": "weighted", "wtd": "weighted"}
_MEANS = {"average", "averaged", "avg", "ave", "mean"}
_OTHER_MEASURE = re.compile(
    r"\b(?:top ?(?!1\b)\d+|pr|micro|mic|samples|pixel|loss|time|rank|error|analysis|quadratic|linear|partial|curve"
    r"|mean average|cut ?off|threshold|ratio|range|min|max|minimum|maximum|at \d+ fps?)\b",
    re.IGNORECASE,
)
_NO_ESTIMATE = re.compile(
    r"^(?:lower|upper|min(?:imum)?|max(?:imum)?|range|iqr|n|se|no\.?|year)\b(?![- ]?[^\W\d]{3})|^(?:lower|upper) "
    r"|\b(?:ranks?|loss|time|param(?:eter)?s?|g?flops|epochs?|cut-? ?off$|threshold$|statistic)(?:\b|$)|^[tzχ]\W*$",
    re.IGNORECASE,
)
_COMPARISON = re.compile(
    r"p|p[ -]?val(?:ue)?s?\b.*|.*\bp[ -]?values?|sig(?:nificance)?\.?|[Δ∆].*|(?:(?:mean|absolute|relative|\w+ of) )?"
    r"(?:diff(?:erences?)?|improvements?|gains?|change|increase|decrease|delta)\b.*|.* (?:difference|improvement|gain)",
    re.IGNORECASE,
)
_SPREAD = re.compile(
    r"±?\s*(?:s\.?d|std|sem|st(?:andard|d)?\.? ?(?:dev(?:iation)?|err(?:or)?)|variance)\W*", re.IGNORECASE
)
_INTERVAL = re.compile(r"\W*(?:9\d\s*%?\s*)?(?:CIs?|confidence intervals?)\W*(?:9\d)?\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Heading:
    text: str
    fields: tuple[str, ...]  # several in `Sensitivity/specificity`
    rest: str = ""  # the `Training` of `Training accuracy`
    average: str = ""  # "macro", "weighted", or "mean" where it does not say over what
    size: int | None = None  # its `n =`

    @property
    def is_figure(self) -> bool:
        return self.fields[0] in FIGURES


@lru_cache(maxsize=4096)
def heading(text: str) -> Heading | None:
    bare, size = stated_size(plain(text))
    if len(bare) > 120 or compares(bare):
        return None
    for sign, word in ((r"\+", "plr"), ("-", "nlr")):
        ratio = r"(?:LR|likelihood ratio)"
        bare = re.sub(rf"\b{ratio}\s*\(?{sign}\)?(?!\w)|(?<!\w){sign}\s*{ratio}\b", word, bare, flags=re.IGNORECASE)
    bare = "n" if header_key(bare) == "n" else _FILLER.sub(" ", bare)
    if field := _FIELDS.get(header_key(bare)):
        return None if field in COUNTS and "%" in bare else Heading(text, (field,), size=size)
    fields, rest = _metrics_among(re.findall(r"[^\W_]+(?:\.\d+)?", re.sub("['’]", "", bare)))
    if not fields:
        counts = {_FIELDS.get(header_key(part)) for part in re.split(r"[(,]", bare)}
        return Heading(text, (counts.pop() or "",)) if len(counts) == 1 and counts <= set(COUNTS) else None
    if _OTHER_MEASURE.search(" ".join(rest)) or len(rest) > 6:
        return None
    if len(fields) > 1 and (not re.search(r"[/&]|\band\b", bare) or "at" in rest):
        return None
    words = [word.casefold() for word in rest]
    average = next((_AVERAGES[word] for word in words if word in _AVERAGES), "mean" if _MEANS & set(words) else "")
    if fields == ["kappa"] and average == "weighted":
        return None
    kept = [word for word in rest if word.casefold() not in {*_AVERAGES, *_MEANS, "and", "score", "value", "the"}]
    return Heading(text, tuple(fields), " ".join(kept), average, size)


def _metrics_among(words: list[str]) -> tuple[list[str], list[str]]:
    """The metrics that runs of these words name, and the other words."""
    found: list[tuple[str, str]] = []
    rest: list[str] = []
    while words:
        for length in range(min(_LONGEST, len(words)), 0, -1):
            key = header_key("".join(words[:length]))
            marked = len(key) > 6 and key[-1] in "abcd" and key[:-1] in _FIELDS and len(words[length - 1]) > 1
            field = _FIELDS.get(key[:-1] if marked and key not in _FIELDS else key)
            if field in CHECKED and (length == 1 or len(key) > 4 or key == "f1"):
                found.append((field or "", key))
                break
        else:
            rest.append(words[0])
        words = words[length:]
    plain_words = {*_AVERAGES, *_MEANS, "train", "training", "test", "testing", "val", "validation"}
    if all(key in _AMBIGUOUS for _, key in found) and not {word.casefold() for word in rest} <= plain_words:
        return [], rest
    if len(found) > 1 and found[-1][1] == "se" and found[0][0] != "specificity":  # a standard error, as in `AUC (SE)`
        found.pop()
    return list(dict.fromkeys(field for field, _ in found)), rest


def names_figure(text: str) -> bool:
    return bool((found := heading(text)) and found.is_figure)


def figure_headings(lines: Iterable[Sequence[str]]) -> set[Heading]:
    """Among the names of these rows or columns."""
    return {found for names in lines for name in names if (found := heading(name)) and found.is_figure}


def is_abbreviation(text: str) -> bool:
    """Whether a header such as `SE`, `Pre` or `NLR` has another meaning outside a table of results."""
    return header_key(_FILLER.sub(" ", plain(text))) in _AMBIGUOUS - {"roc"}


def measures_else(text: str) -> bool:
    """Whether the numbers under this name are something else than the metric that stands above or beside it."""
    return bool(_NO_ESTIMATE.search(plain(text))) or compares(text) or names_spread(text)


def compares(text: str) -> bool:
    """Whether a row or column holds p-values or differences."""
    return bool(_COMPARISON.fullmatch(plain(text)))


def names_spread(text: str) -> bool:
    return bool(_SPREAD.fullmatch(plain(text)))


def names_interval(text: str) -> bool:
    return bool(_INTERVAL.fullmatch(plain(text)))


def metric_in(caption: str) -> str:
    """The one metric that a caption names, if it names just one and no other measure."""
    fields, rest = _metrics_among(re.findall(r"[^\W_]+", caption)[:40])
    other = re.search(r"diagnostic|curve|\band\b.*\b(?:time|loss)", caption, re.IGNORECASE) or "analysis" in rest
    return CHECKED[fields[0]].title if len(fields) == 1 and not other and not any(map(compares, rest)) else ""


def definitions(text: str) -> dict[str, str]:
    """The paper's own abbreviations for metrics, as in `accuracy (TCA)` or, in a footnote, `TCA: accuracy`."""
    names = "|".join(re.escape(word) for word in metric_words() if len(word) > 5)
    metric = rf"(?i:(?:(?:total|overall|classification) )*({names}))"
    pairs = [
        (found[3], found[2])
        for found in re.finditer(rf"(\S*) {metric} \(([A-Z][A-Za-z]{{0,3}})\)", text)
        if (whole := heading(f"{found[1]} {found[2]}")) and not whole.average and not re.search("'s$|class$", found[1])
    ]
    pairs += re.findall(rf"(?:^|[;.,] )([A-Z][A-Za-z]{{0,3}})(?:[:,]| =) {metric}(?:[;.,]|$)", text)
    pairs += re.findall(rf"\b([A-Z]{{2,4}}) \({metric}\)", text)
    return {short: name for short, name in pairs if not heading(short) and (short != "P" or "R" in dict(pairs))}


def metric_words() -> list[str]:
    """The names that running text gives a metric, longest first."""
    words = {word.replace("_", " ") for names in _METRICS.values() for word in names}
    return sorted(words - _AMBIGUOUS, key=lambda word: (-len(word), word))


def near_miss(header: str) -> str | None:
    """The column that a header is a slip of the pen for. An abbreviation is never taken for one with other letters."""
    key = header_key(header)
    if key in _FIELDS or (len(key) > 6 and any(heading(word) for word in header.split())):
        return None
    if len(key) <= 5:
        return next((name for name in CHECKED if len(name) == len(key) and set(name) == set(key)), None)
    near = get_close_matches(key, _FIELDS, n=1, cutoff=0.85)
    return _FIELDS[near[0]] if near else None


def split_header(line: str) -> list[str]:
    """The headers in a line where only spaces part them. Words that together name a field stay together."""
    words, cells = re.findall(r"\S+(?:\s+%)?(?:\s+\([^()]*\)|\s+\[[^\[\]]*\])*", line), []
    while words:
        length = next((n for n in range(min(_LONGEST, len(words)), 1, -1) if _is_one_name(words[:n])), 1)
        cells.append(" ".join(words[:length]))
        words = words[length:]
    return cells


def _is_one_name(words: list[str]) -> bool:
    if header_key(" ".join(words)) in ("pvalue", "prcarea", "95ci"):
        return True
    first = words[0].casefold().rstrip(".")
    named = words[1:] if first in {*_AVERAGES, *_MEANS, "test", "train", "training", "validation"} else words
    bare = re.sub(r"[(\[][^()\[\]]*[)\]]\s*$", "", " ".join(named))
    return header_key(bare) in _FIELDS and (named is words or names_figure(" ".join(named)))
