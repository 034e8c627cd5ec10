"""Figures in running text."""

import re
from collections.abc import Iterator
from functools import cache

from harness.audit.claims.claim import AVERAGES
from harness.audit.claims.reading.cells import plain
from harness.audit.claims.reading.entry import MAY_BE_MEANS, Entry
from harness.audit.claims.reading.headings import heading, metric_words
from harness.errors import InputError

_NUMBER = (
    r"(?<![\w.,/-])(?:\d{1,3}(?:[.·]\d+)?|\.\d+)(?![\w/]|[.,]\d|-\w|\s*%\s*(?:CI|conf|-))(?:\s*%)?"
    r"(?:\s*±\s*[\d.]*\d\s*%?)?"
    r"(?:\s*[(\[](?:\s*(?:9\d\s*%\s*)?(?:CI|confidence interval(?: \[CI\])?)\W*)?"
    r"[-\d.,;%/±\s]+(?:(?:to|of) [\d.%\s]+)?[)\]])?"
)
_AND = r"(?:\s*,\s*(?:and\s+)?|\s+and\s+|\s*/\s*)"
_LINK = (
    r"(?:\s+(?:rates?|values?|scores?))?\s*(?:[:=,(]\s*|(?:of|was|were|is|are|reached|reaches|reaching|at|being)\s+)?"
)
_ABOUT_CHANGE = re.compile(
    r"\b(?:by|increased?|decreased?|improve\w*|gains?|drop|loss|reduc\w+|differences?|higher|lower|greater|less|more"
    r"|above|below|over|under|least|than|top-\d|pixel)\s+(?:(?:in|of|an?|the)\s+)*$|[+<>≤≥]\s*$",
    re.IGNORECASE,
)
_CHANGE_FOLLOWS = re.compile(
    r"\s*(?:(?:or )?(?:higher|lower)|better|worse|more|less|points?|improve|increase|gain|drop|to\s+\d|times)"
)
_MIXED = re.compile(
    r"\b(?:while|whereas|compar\w+|than|vs|versus|best|highest|lowest|maxim\w+|up to|rang\w+|median|pooled|both|but"
    r"|train\w*|at an?|for|another|other)\b|;",
    re.IGNORECASE,
)


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    names = "|".join(re.escape(word).replace(r"\ ", r"(?:'?s?[\s-]?)") for word in metric_words())
    abbreviation = rf"\s*\((?:{names}|[a-z]{{2,5}})\)"
    metric = rf"(?<![\w-])(?:(?:macro|weighted|mean|average)[\s-])*(?:{names})(?![\w-])(?:{abbreviation})?"
    metrics = rf"{metric}(?:{_AND}(?:an?\s+|the\s+)?{metric})*"
    numbers = rf"{_NUMBER}(?:{_AND}(?>{_NUMBER})(?!\s+{metric}))*"
    number_first = rf"(?P<number>{_NUMBER})\s+(?:(?:of|for|in)\s+)?(?P<metric>{metric})"
    statement = rf"(?P<metrics>{metrics}){_LINK}(?P<numbers>{numbers})|{number_first}"
    return re.compile(metric, re.IGNORECASE), re.compile(statement, re.IGNORECASE)


def read_sentences(text: str, sure: bool) -> Iterator[Entry]:
    """One entry for the figures of a sentence, and a new one wherever a metric comes again.

    Unless `sure`, only a list of metrics with its list of figures is taken to be about one result for certain.
    """
    for sentence in re.split(r"(?<=[.!?])(?<!\bal\.)(?<!\bvs\.)\s+(?=[A-Z])", plain(text.replace("’", "'"))):
        if not re.search(r"\d", sentence) or len(sentence) > 2000:
            continue
        entries = [Entry({}, quote=sentence)]
        statements: dict[int, set[int]] = {}
        for at, name, number in _pairs(sentence):
            if not (found := heading(name)) or len(found.fields) > 1:
                continue
            metric = found.fields[0]
            try:
                Entry({metric: number}).printed(metric)
            except InputError:  # a count or a year
                continue
            if metric in entries[-1].cells:
                entries.append(Entry({}, quote=sentence))
            entries[-1].cells[metric] = number
            statements.setdefault(len(entries), set()).add(at)
            if found.average in AVERAGES or (found.average and metric == "ppv"):
                entries[-1].doubt(f"what {name!r} is an average of", metric)
        for entry in entries:
            listed = len(entry.cells) > 2 and len(statements[1]) == 1
            if not (sure or listed) or len(entries) > 1 or _MIXED.search(sentence):
                entry.doubt("whether these figures describe one model on one test set")
            if re.search(r"\b(?:mean|average|fold)", sentence):
                entry.doubts.append(MAY_BE_MEANS)
            # A bare whole number is more often a count or a citation.
            if any(re.search("[.%·]", number) for number in entry.cells.values()):
                yield entry


def _pairs(sentence: str) -> Iterator[tuple[int, str, str]]:
    """Each metric and its figure, after the place where their statement starts."""
    metric, statement = _patterns()
    for found in statement.finditer(sentence):
        if _ABOUT_CHANGE.search(sentence[: found.start()]) or _CHANGE_FOLLOWS.match(sentence, found.end()):
            continue
        if found["metric"]:
            yield found.start(), found["metric"], found["number"]
            continue
        names, numbers = metric.findall(found["metrics"]), re.findall(_NUMBER, found["numbers"], re.IGNORECASE)
        if len(names) == len(numbers):
            yield from ((found.start(), *pair) for pair in zip(names, numbers, strict=True))
        elif len(names) == 1:
            yield from ((found.start(), names[0], number) for number in numbers)
