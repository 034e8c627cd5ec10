"""Figures and counts as they stand in a table's cell. Each parser raises ValueError with the cause."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from msgspec.structs import replace

from harness.audit.claims.claim import MAX_DECIMALS, MAX_TEST_SIZE, Figure
from harness.metrics import CHECKED

_MISSING = re.compile(
    r"[-–—−‐_/.?×]*|#?n[./]?[ards]\.?|nan|none|null|undefined|unknown|not (?:reported|a\w+ble|given)|inf(?:inity)?|∞",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"\\pm|\\[a-zA-Z]+|[\\{}$*∗†‡§¶¥ǂ↑↓✅❌]")
_DASHES = str.maketrans("−–—‐∓", "----±")

_NUMBER = r"[-+]?(?:\d{1,20}(?:[.,·]\d{0,30})?|[.,]\d{1,30})(?:[eE][-+]?\d{1,2})?"
_END = r"-?(?:\d{1,9}(?:[.·]\d{1,30}|,\d{1,30}(?=\s*%?\s*(?:[-;)\]]|to|$)))?|\.\d{1,30})"
_COUNT = r"\d{1,3}(?:[, ]\d{3})+|\d{1,9}"
_LEVEL = r"(?:9\d\s*%\s*)?(?:CI|confidence interval(?:\s*[(\[]CI[)\]])?)\s*[:,=]?\s*"
_FIRST = re.compile(rf"({_NUMBER})\s*(%?)(?:\s?[a-h]\)?(?:,[a-h])*(?![\w.])|#)?")
_INTERVAL = re.compile(
    rf"(?:^|[(\[,;])\s*(?:{_LEVEL})?[(\[]?({_END})\s*%?\s*(?:-|to|[,;~])\s*({_END})\s*%?\s*(?:[)\];]|$)"
)
_FRACTION = re.compile(rf"(?<![\d.,])({_COUNT})\s*(?:/|of)\s*({_COUNT})(?![\d.]*[\d%])")
_SPREAD = re.compile(
    r"[(\[]?\s*(?:±|\+\s*/?\s*-|SD|Std)\s*[=:]?\s*[\d.,]+|[(\[]\s*\d*\.\d+\s*%?\s*[)\]]", re.IGNORECASE
)
_REST = re.compile(
    rf"(?:(?:±|\+\s*/?\s*-)\s*[\d.,e-]+\s*%?\s*[a-h]?\s*)?(?:[,;]?\s*(?:[(\[]|{_LEVEL}).*|{_END}-{_END})?"
)
_SHARE = re.compile(rf"({_COUNT})(?:\s*[(\[]\s*|\s+)(\d{{1,3}}(?:\.\d+)?)\s*(%?)\s*[)\]]?")
_ASIDE = re.compile(rf"[(\[]\s*(?:{_LEVEL})?[-±\d.][-±\d.,;%/\sto]*[)\]]|±\s*[\d.]+\s*%?")
_CITATIONS = re.compile(r"[(\[]\d+(?:[,-] ?\d+)+[)\]]")
_VALUE = re.compile(r"[<>≤≥~≈(\[±]?\s*[-+]?[.,]?\d")
_WHOLE = re.compile(r"(\d{1,30})(?:[.,]0{1,2})?|([1-9]\d{0,2}(?:[,. '’]\d{3}){1,9})")
_SIZE = re.compile(rf"[(\[,]?\s*\b[nN]\s*=\s*({_COUNT})\s*[)\]]?")


@lru_cache(maxsize=65536)
def plain(cell: str) -> str:
    """A cell on one line, without Markdown, LaTeX and footnote marks; empty if it only says that there is no value."""
    text = _MARKUP.sub(lambda mark: "±" if mark[0] == r"\pm" else "", unicodedata.normalize("NFKC", cell))
    text = " ".join(text.split())
    return "" if _MISSING.fullmatch(text) else text.translate(_DASHES)


@lru_cache(maxsize=65536)
def is_value(cell: str) -> bool:
    """Whether a cell holds numbers, and not a name such as `3D U-Net` or `10-fold`."""
    text = plain(cell)
    bare = re.sub(r"(?<=[\d%\s])[(\[](?!\w+\)[A-Z\d]).*|\b(?:to|and|of|CI)\b|(?<=\d)[eE](?=[-+]?\d)", " ", text)
    is_level = "CI" in text and re.fullmatch(r"95\s*%\s*", bare)
    return bool(_VALUE.match(text)) and not is_level and not re.search(r"[^\W\d]{2}|[A-Z]", bare)


def is_aside(cell: str) -> bool:
    """Whether a cell only adds an interval, a spread or a fraction to the one before it."""
    return bool(_ASIDE.fullmatch(plain(cell)))


def stated_size(text: str) -> tuple[str, int | None]:
    """A name without its `(n = 90)`, and that number. Several such numbers give none."""
    sizes = _SIZE.findall(text)
    return (_SIZE.sub(" ", text).strip(), _count(sizes[0])) if len(sizes) == 1 else (text, None)


@dataclass(frozen=True)
class Printed:
    """All that one cell says."""

    figure: Figure
    spread: bool = False  # so the figure is a mean
    count: int | None = None  # the 9 of `9 (43%)`
    unclear: bool = False  # two numbers, of which either may be the figure


def parse_cell(text: str, metric: str, percent: bool | None = None, counted: bool = False) -> Printed:
    """Without a `%` sign or a stated unit, a number over 1 is a percentage. `counted`: the header says `n (%)`."""
    share = _SHARE.fullmatch(text)
    if share and (share[3] or counted):
        return Printed(_figure(share[2], metric, True), count=_count(share[1]))
    found = _FRACTION.search(text)
    fraction = (_count(found[1]), _count(found[2])) if found else None
    if fraction and not fraction[0] <= fraction[1] > 0:
        raise ValueError("it must be one number, or a fraction of at most 1")
    if found and fraction and found.start() == 0:
        text = re.sub(r"^[\s=,;(\[]+|(?<=[\d%])[)\]](?=\s*[(\[]|$)(?<![-,].{6})", "", text[found.end() :])
        if not _FIRST.match(text) or _INTERVAL.match(text):
            value = round(fraction[0] / fraction[1], MAX_DECIMALS)
            return Printed(Figure(found[0], value, MAX_DECIMALS, fraction=fraction))
        text = re.sub(r"^([\d.]+\s*%?)\s*(?:[)\]]|[;,](?=\s))", r"\1 ", text)
        text = re.sub(r"^([\d.]+\s*%?)\s+(?=\d)", r"\1 (", text)
    first = _FIRST.match(text)
    if not first or not _REST.fullmatch(rest := text[first.end() :].strip()):
        raise ValueError("it must be a number such as 0.97 or 97.3%")
    figure = _figure(first[1].rstrip(","), metric, True if first[2] else percent)
    ends = _INTERVAL.search(_FRACTION.sub("", rest))
    interval = _interval(figure, ends[1], ends[2], metric) if ends else None
    if interval and _CITATIONS.fullmatch(rest) and "." in figure.text and not _holds(interval, figure):
        interval = None
    unclear = share is not None and float(share[2]) > 10
    figure = replace(figure, interval=interval, fraction=fraction)
    return Printed(figure, spread=bool(_SPREAD.match(rest)) and not unclear, unclear=unclear)


def _figure(text: str, metric: str, percent: bool | None, bounded: bool = True) -> Figure:
    number, least, most = Decimal(re.sub("[,·]", ".", text)), CHECKED[metric].lowest, CHECKED[metric].highest
    percent = most == 1 and (abs(number) > 1 if percent is None else percent)
    value = number.scaleb(-2) if percent else number
    if bounded and not least <= value <= most:
        limits = f"between {100 * least}% and 100%" if percent else f"in [{least}, {most}]"
        raise ValueError(f"it must lie {limits}")
    decimals = max(0, -int(number.as_tuple().exponent))
    return Figure(f"{number:f}{'%' if percent else ''}", float(value), decimals + 2 if percent else decimals)


def _interval(figure: Figure, first: str, second: str, metric: str) -> tuple[Figure, Figure]:
    """Its ends are in the figure's unit, unless only the other unit puts the figure between them."""
    percent = figure.text.endswith("%")
    same, other = (
        sorted((_figure(end, metric, unit, bounded=False) for end in (first, second)), key=lambda end: end.value)
        for unit in (percent, not percent)
    )
    low, high = other if not _holds(same, figure) and _holds(other, figure) and other[1].value <= 1.1 else same
    return low, high


def _holds(interval: Sequence[Figure], figure: Figure) -> bool:
    return interval[0].value <= figure.value <= interval[1].value


def _count(text: str) -> int:
    return int(re.sub(r"\D", "", text))


def parse_count(text: str, least: int = 0, most: int = MAX_TEST_SIZE) -> int:
    """A share in brackets, as in `48 (7.8%)`, is left aside."""
    if not (match := _WHOLE.fullmatch(text := re.sub(r"\s*\([\d.]+\s*%?\)$", "", text))):
        raise ValueError("it must be a whole number, not below zero")
    if re.fullmatch(r"\d+\.000", text):
        raise ValueError(f"it could be {text[:-4]} or {text.replace('.', '')}; write it in one of these ways")
    count = int(match[1]) if match[1] else _count(match[2])
    if count > most:
        raise ValueError(f"the limit is {most:,}")
    if count < least:
        raise ValueError(f"it must be at least {least}")
    return count


def count_in(cell: str) -> int | None:
    try:
        return parse_count(plain(cell))
    except ValueError:
        return None
