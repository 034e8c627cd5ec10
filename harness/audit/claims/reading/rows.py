"""What a table says only through its results' names: folds, averages, classes, and rows that are no claim."""

import re
from collections.abc import Mapping, Sequence

from harness.audit.claims.claim import AVERAGES, SIZES
from harness.audit.claims.reading.cells import count_in, is_value, plain
from harness.audit.claims.reading.entry import MAY_BE_MEANS, Entry
from harness.audit.claims.reading.headings import FIGURES, compares, heading, names_spread
from harness.metrics import OVERALL, metric_title
from harness.tables.table import header_key

CLASS_FIELDS = frozenset({"classes", "class_sizes"})

_FOLD = re.compile(r"\b(?:folds?|run)[\s_#-]*(\d{1,3})\b", re.IGNORECASE)
_AVERAGE = re.compile(
    r"(?:(macro|weighted)[\s_-]*|.+\s\(?)?(?:averaged?|avg|mean)\b(?:\W*(?:sd|std|total)?\W*|\s+(?:of|over|across|\().*)"
    r"|(macro|weighted)",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"overall|(?-i:[Aa]ll)|(?:grand )?totals?|sum", re.IGNORECASE)  # ALL is a leukaemia
_SUM = re.compile(r"(?:grand )?totals?|sum", re.IGNORECASE)
_NO_CLAIM = re.compile(r"(?i)(?:median|min(?:imum)?|max(?:imum)?|range|iqr|(?:micro|samples)[ -]?(?:average|avg)?)\W*")
_CLASS = re.compile(r"class:? +(\S.*)", re.IGNORECASE)


def read_names(entries: Sequence[Entry], typed: bool, defaults: Mapping[str, str]) -> tuple[list[Entry], list[str]]:
    """The entries that are claims, and a note on whatever was assumed or passed over."""
    kept: list[Entry] = []
    notes: list[str] = []
    supported = any(header_key(entry.headers.get("total", "")) == "support" for entry in entries)
    # Rows above a macro or weighted average are classes, whatever their column is called.
    averaged = [_AVERAGE.fullmatch(entry.name) for entry in entries]
    over_classes = len(entries) > 2 and not averaged[0] and any(found and found[1] for found in averaged[-2:])
    folds = any(_FOLD.search(name) for entry in entries for name in entry.names)
    supported |= over_classes and not folds and len({entry.row for entry in entries}) == len(entries)
    has_kinds, after_folds = any("kind" in entry.headers for entry in entries), False
    for entry in entries:
        cells = entry.cells
        if typed:
            named = [cells[name] for name in ("model", "label") if name in cells] or entry.names[:2]
            entry.names = [cells["id"]] if cells.get("id") else named
        if not any(plain(cells.get(name, "")) for name in FIGURES):
            notes.append(f"row {entry.row}: passed over, as it has no figure.")
            continue
        if not cells.get("kind") and (kept or not typed) and _sums_up(entry, after_folds or typed):
            notes.append(f"row {entry.row}: passed over, as {' '.join(entry.names)!r} only sums up other rows.")
            continue
        cells["id"] = " ".join(entry.names)
        if supported and not typed and entry.names:
            cells.setdefault("label", entry.name)
        if not cells.get("fold") and not has_kinds and (fold := _FOLD.search(cells["id"])):
            cells["fold"] = fold[1]
        if not typed:
            _read_paper_row(entry)
        if not cells.get("kind"):
            cells |= _as_average(entry, after_folds)
        after_folds |= bool(cells.get("fold"))
        kept.append(entry)
    if not typed:
        _label_by_number(kept, defaults)
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in kept:
        key = ("task",) if typed else ("model", "fold")
        groups.setdefault(tuple(entry.cells.get(name, "") for name in key), []).append(entry)
    merged: set[Entry] = set()
    for group in groups.values():
        notes += _read_supports(group, typed)
        _count_classes(group, typed, defaults)
        if not typed:
            _doubt_class_averages(group)
            merged.update(_merge_overall(group))
    return [entry for entry in kept if entry not in merged], list(dict.fromkeys(notes))


def _sums_up(entry: Entry, adds: bool) -> bool:
    sized = any(plain(entry.cells.get(name, "")) for name in SIZES)
    if compares(entry.name) or names_spread(entry.name) or _NO_CLAIM.fullmatch(entry.name):
        return len(entry.name) > 1
    if any(compares(name) for name in entry.names if len(name) > 1):
        return True
    return adds and not sized and bool(_SUM.fullmatch(entry.name))  # with a size of its own, a total can be checked


def _read_paper_row(entry: Entry) -> None:
    cells, last = entry.cells, entry.name
    figures = [name for name in cells if name in FIGURES]
    named = heading(last)
    # scikit-learn prints the accuracy under the F1 scores.
    alone = len({cells[name] for name in figures}) == 1
    if alone and named and named.fields[0] in (*OVERALL, "auc") and _WHOLE.fullmatch(named.rest or "all"):
        text, place = cells[figures[0]], entry.places[figures[0]]
        for name in (*figures, "label"):
            entry.remove(name)
        cells[named.fields[0]], entry.places[named.fields[0]], entry.headers[named.fields[0]] = text, place, last
        entry.doubts.clear()
        entry.names = entry.names[:-1]
        cells["overall"] = "yes"
    if found := next(filter(None, map(_CLASS.fullmatch, entry.names)), None):
        cells.setdefault("label", found[1])
        entry.names = [found[1] if name == found[0] else name for name in entry.names]
    own = [name for name in entry.names if name != cells.get("label")]
    cells["model"] = " ".join(n for n in own if not any(p.fullmatch(n) for p in (_FOLD, _AVERAGE, _WHOLE)))


def _as_average(entry: Entry, after_folds: bool) -> dict[str, str]:
    """The cells that a name such as `Mean`, `macro avg` or `Overall` stands for."""
    for name in reversed(entry.names):
        average, whole = _AVERAGE.fullmatch(name), _WHOLE.fullmatch(name)
        kind = (average[1] or average[2] or "").casefold() if average else ""
        if (average or whole) and name == plain(entry.cells.get("label", "")):  # over the classes
            return {"label": "", "kind": kind}
        if average or (whole and after_folds):
            return {"kind": kind or "mean"}
        if whole and "total" not in entry.cells:
            entry.doubts.append(MAY_BE_MEANS)
    return {}


def _label_by_number(entries: Sequence[Entry], defaults: Mapping[str, str]) -> None:
    """As many results as there are classes, each with just a recall or a precision, are those classes'."""
    count = len(defaults.get("class_sizes", "").split("/"))
    rows: dict[int, list[Entry]] = {}
    for entry in entries:
        if entry.names and not entry.cells.get("kind") and not entry.cells.keys() & {*OVERALL, "label"}:
            rows.setdefault(entry.row, []).append(entry)
    for row in rows.values():
        if len(row) == count > 2 and all(len(entry.places) == 1 for entry in row):
            for entry in row:
                entry.cells |= {"label": entry.name, "model": " ".join(entry.names[:-1])}


def _read_supports(group: Sequence[Entry], typed: bool) -> list[str]:
    """Beside the name of a class, a column such as `N` or `Support` counts that class's images, not the test set's."""
    classes = [e for e in group if e.cells.get("label") and "total" in e.headers and "positives" not in e.cells]
    sizes = [count_in(entry.cells["total"]) for entry in classes]
    if not classes or None in sizes or (header := classes[0].headers["total"]) == "total":
        return []
    one_table = len({entry.cells["label"] for entry in classes}) == len(classes)
    is_support = header_key(header) == "support"
    if not is_support and len(classes) == 1:
        return []
    if not is_support and not (one_table and len(set(sizes)) > 1):
        for entry in classes:
            entry.cells["total"] = ""
        return [f"{header!r} is not used for the classes' rows. Name it `positives` or `total`."]
    # Only a printed total shows that no class is left out; scikit-learn then prints an accuracy too.
    total = sum(filter(None, sizes))
    whole = [e for e in group if not e.cells.get("label") and count_in(e.cells.get("total", "")) == total]
    unproven = is_support and not typed and not any("accuracy" in e.cells for e in group)
    complete = one_table and bool(whole) and not unproven
    for entry in whole:
        if unproven:
            entry.cells["total"] = ""
        elif complete and all(sizes) and len(sizes) > 1:
            entry.cells["class_sizes"] = "/".join(map(str, sizes))
    for entry in classes:
        entry.cells |= {"positives": entry.cells["total"], "total": str(total) if complete else ""}
        if not (typed or entry.cells.get("kind") or entry.cells.keys() & OVERALL or entry.has_spread):
            entry.cells["kind"] = "single"
        entry.places["positives"] = entry.places.pop("total")
    return [] if is_support else [f"{header!r} is read as the number of test images in each row's class."]


def _count_classes(group: Sequence[Entry], typed: bool, defaults: Mapping[str, str]) -> None:
    labels = list(dict.fromkeys(label for entry in group if (label := entry.cells.get("label"))))
    sizes = defaults.get("class_sizes", "").split("/")
    if len(labels) == len(sizes) > 2 and not typed and all(map(is_value, sizes)):
        for entry in group:
            if (label := entry.cells.get("label")) and not any(entry.cells.get(name) for name in SIZES):
                entry.cells |= {"positives": sizes[labels.index(label)], "class_sizes": defaults["class_sizes"]}
                if len(set(sizes)) > 1:
                    entry.doubt("whether the sizes are those of the table's classes, in its order", "positives")
    stated = CLASS_FIELDS & set(defaults).union(*(entry.headers for entry in group))
    summed = any(not entry.cells.get("label") and entry.cells.get("total", "?") for entry in group)
    if not stated and len(labels) > 2 and (typed or summed):
        for entry in group:
            entry.cells["classes"] = str(len(labels))


def _doubt_class_averages(group: Sequence[Entry]) -> None:
    """Under each class's accuracy or MCC against the rest, the average is not that of the whole matrix."""
    classes = [entry for entry in group if entry.cells.get("label")]
    for metric in sorted(OVERALL):
        if len(classes) > 2 and all(metric in entry.cells for entry in classes):
            for entry in (entry for entry in group if not entry.cells.get("label") and metric in entry.cells):
                fact = f"whether {metric_title(metric)} is that of all classes together, or an average over them"
                entry.doubt(fact, metric)


def _merge_overall(group: Sequence[Entry]) -> list[Entry]:
    """A line with the accuracy alone completes the rows of averages. The entries that are used up by that."""
    averages = [entry for entry in group if entry.cells.get("kind") in AVERAGES]
    used = [entry for entry in group if averages and "overall" in entry.cells]
    for entry in used:
        for metric in entry.cells.keys() & FIGURES:
            if any(metric in average.cells for average in averages):
                return []
            for average in averages:
                average.cells[metric], average.places[metric] = entry.cells[metric], entry.places[metric]
    return used
