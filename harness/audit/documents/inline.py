"""The text inside a cell or a paragraph: its styles, and whether it is a number."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from harness.audit.documents.model import Cell

_NUMBER = r"[-−–+<>≤≥~≈]?\s?(?:\d[\d,]*(?:[.·]\d+)?|\.\d+)(?:[eE][-−+]?\d+)?"
_NUMBER_AND_REST = re.compile(rf"[(\[]?{_NUMBER}(?:[^A-Za-z]|to\b|CI\b|[eE][-−+]\d)*[a-z]?")
_MISSING = re.compile(r"[-–—−_/?]+|N\.?/?[ARDS]\.?|n\.?/?[ads]\.?|NaN|nan|Inf|∞")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_UNSEEN = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"))


class Run(NamedTuple):
    """A stretch of text in one style."""

    text: str
    bold: bool = False
    raised: bool = False


def is_number(text: str) -> bool:
    """A number, with any spread, interval or mark after it."""
    return len(text) < 200 and bool(_NUMBER_AND_REST.fullmatch(text))


def is_number_or_gap(text: str) -> bool:
    """A number, or a sign that one is missing."""
    return is_number(text) or bool(_MISSING.fullmatch(text))


def tidy(text: str) -> str:
    return " ".join(text.translate(_LIGATURES | _UNSEEN).split())


def cell_of(runs: Iterable[Run], rows: int = 1, columns: int = 1) -> Cell:
    """A cell that is yet to be placed. Superscripts become marks, except signs, spreads and powers of ten."""
    text, marks, started, bold = "", [], False, False
    for run in runs:
        if run.raised and re.search(r"[×x*·]\s*10$", text[-9:]):
            text += f"^{run.text}"
        elif run.raised and not re.fullmatch(r"\s*(?:[-+−–%]|±.*|)\s*", run.text):
            marks.append(tidy(run.text))
            text += " " if run.text[-1].isspace() else ""
        else:
            text += run.text
            if not started and run.text.strip():
                started, bold = True, run.bold
    lines = filter(None, map(tidy, text.split("\n")))
    return Cell("\n".join(lines), rows=rows, columns=columns, bold=bold, marks=",".join(marks))


def prose(runs: Iterable[Run]) -> str:
    """Without superscripts: a citation must not lengthen the figure before it."""
    return tidy(cell_of(runs).text)


def note(runs: Iterable[Run]) -> str:
    """With superscripts, which say what each footnote belongs to."""
    return tidy("".join(f" {run.text} " if run.raised else run.text for run in runs))
