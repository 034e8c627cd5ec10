"""What a column's values say that it is: classes, findings, a split or patients."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from harness.data.labels import find_label, infer_positive, label_key, usual_spellings
from harness.data.listing import part_named
from harness.tables.roles import Cells, Roles, is_missing
from harness.tables.table import header_key

Findings = dict[str, list[bool]]  # whether each row has each finding

PATIENT_NAMES = ["patient_id patient_no patient_number pid subject subject_id participant_id mrn", "lesion_id"]
LABEL_PREFIX = re.compile(r"(?i)^(labels?|class|targets?|dx|y_true|true|truth|gt|y)[ _.:-]+")
_MARKS = {"0": False, "1": True, "false": False, "true": True}
_NO_FINDING = {"", "nofinding", "nofindings", "none", "normal"}
_ABOUT_THE_PERSON = re.compile(r"(patient|is)?(sex|gender).*|(is)?(fe)?male|[mf]|(patient)?age.*|view.*|fold|seed")
_LABEL_WORDS = re.compile(r"label|class|diagnos|dx|grade|truth|outcome|finding|disease|patholog|malignan|cancer")


def has_fractions(cells: Cells) -> bool:
    """Many different fractions are measurements. A few may be grades."""
    fractions = {cell for cell in cells[:1000] if re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?", cell)}
    return len(fractions) > 10 or any(len(cell) > 5 for cell in fractions)


def could_be_labels(cells: Cells) -> bool:
    counts = Counter(cells)
    missing = sum(count for cell, count in counts.items() if is_missing(cell))
    return 2 * missing <= len(cells) and not has_fractions(cells) and not is_split(cells)


def is_split(cells: Cells) -> bool:
    if len(distinct := set(cells)) > 20:
        return False
    parts = {part_named(cell) for cell in distinct if not is_missing(cell)}
    return len(parts) > 1 and None not in parts


def is_diagnosis(cells: Cells, labels: Cells, role: str = "patient") -> bool:
    """Whether would-be ids only repeat the classes. Patients may have words for ids, so they need plainer signs."""
    names, classes = set(cells), set(labels)
    if not 1 < len(names) <= min(3 * len(classes), len(cells) // 3):
        return False
    if len(set(zip(cells, labels, strict=True))) > len(names):
        return False
    if infer_positive(names) or set(map(label_key, names)) == set(map(label_key, classes)):
        return True
    codes = len(names) <= len(classes) and all(len(name) == 1 for name in names)
    return role == "group" and (codes or not any(re.search(r"\d|^.?$", name) for name in names))


def guess_label(roles: Roles, spare: Collection[str] = ()) -> str | None:
    def rank(header: str) -> tuple[bool, bool, int]:
        key = header_key(header)
        return not _LABEL_WORDS.search(key), bool(_ABOUT_THE_PERSON.fullmatch(key)), len(set(others[header]))

    others = roles.table.others
    fitting = roles.fitting(lambda cells: len(set(cells)) > 1 and could_be_labels(cells))
    return min((header for header in fitting if header not in spare), key=rank, default=None)


def _are_marks(cells: Cells) -> bool:
    return len(distinct := set(cells)) <= 8 and all(label_key(cell) in _MARKS for cell in distinct)


def may_be_marks(cells: Cells) -> bool:
    """Marks, perhaps with gaps and with -1 for uncertain, as in CheXpert."""
    keys = {label_key(cell) for cell in set(cells) if not is_missing(cell)}
    return bool(keys) and keys <= {*_MARKS, "-1"}


def marked_columns(roles: Roles) -> list[str]:
    """The columns of 0 and 1 that give the label together: a one-hot run of them if there is one, or else all."""
    fitting = roles.fitting(may_be_marks)
    named = guess_label(roles, spare=fitting)
    if named and _LABEL_WORDS.search(header_key(named)):
        return []  # they may as well be facts about the patient
    fitting = [header for header in fitting if not _ABOUT_THE_PERSON.fullmatch(header_key(header))]
    headers = [header for header in fitting if _are_marks(roles.table.others[header])]
    marks = list(_marked({header: roles.table.others[header] for header in headers}).values())
    runs = sorted(combinations(range(len(headers) + 1), 2), key=lambda run: run[0] - run[1])
    for start, end in runs:
        if end - start > 1 and all(sum(row) == 1 for row in zip(*marks[start:end], strict=True)):
            return headers[start:end]
    return fitting if len(fitting) > 1 else []


def _marked(columns: Mapping[str, Cells]) -> Findings:
    meanings = {cell: _MARKS[label_key(cell)] for cells in columns.values() for cell in set(cells)}
    return {name: [meanings[cell] for cell in cells] for name, cells in columns.items()}


def spread_findings(roles: Roles, positive: str | None) -> Findings:
    """The label's columns, without a start such as `label_` that they all share."""
    table, headers = roles.table, roles.spread["label"]
    names = [LABEL_PREFIX.sub("", one) for one in headers]
    names = names if len(set(names)) == len(names) else headers
    columns = {name: table.others.pop(header) for name, header in zip(names, headers, strict=True)}
    if positive is not None and not all(map(_are_marks, columns.values())):
        picked = find_label(positive, names)
        columns = {picked: columns[picked]}
    for name, cells in columns.items():
        if not _are_marks(cells):
            row, cell = next((row, cell) for row, cell in enumerate(cells) if not _are_marks([cell]))
            example = shlex.quote(next(filter(is_finding, names), name))
            hint = "" if positive else f" With a finding picked, as in --positive {example}, only its column matters."
            raise table.error(
                row,
                f"{name} is {cell!r}; it must be 0 or 1. Decide what uncertain (-1) and blank cells count as, and "
                f"write that in or drop their rows.{hint}",
            )
    return _marked(columns)


def one_each(findings: Findings) -> list[str] | None:
    """Each row's class, if the findings are one-hot."""
    names, rows = list(findings), list(zip(*findings.values(), strict=True))
    return [names[row.index(True)] for row in rows] if all(sum(row) == 1 for row in rows) else None


def listed_findings(labels: Cells, positive: str | None) -> Findings | None:
    """The findings of labels such as `Effusion|Mass`; None where each label is one class."""
    distinct = set(labels)
    keys = set(map(label_key, distinct))
    parts = {label: split_label(label) for label in distinct}
    # A comma can be part of one name. It joins two if each of them is also a label by itself.
    if not any(len(p) > 1 and ("|" in label or keys.issuperset(map(label_key, p))) for label, p in parts.items()):
        if positive is None or label_key(positive) in keys:
            return None
        parts = {label: split_label(label, r"[|;,/]") for label in distinct}  # as in Pneumonia/Viral/COVID-19
        if not any(label_key(part) == label_key(positive) for found in parts.values() for part in found):
            return None
    usual = usual_spellings(part for found in parts.values() for part in found)
    held = {label: {usual[part] for part in found} for label, found in parts.items()}
    return {name: [name in held[label] for label in labels] for name in sorted(set(usual.values()))}


def is_finding(name: str) -> bool:
    return label_key(name) not in _NO_FINDING


def against_the_rest(name: str, present: Sequence[bool]) -> list[str]:
    absent = f"no {name}"
    return [name if one else absent for one in present]


def split_label(label: str, separators: str = r"[|;,]") -> list[str]:
    if re.fullmatch(r"\[.*\]", label):  # a Python list, as pandas writes it
        label = re.sub(r"['\"]", "", label[1:-1])
    return list(filter(None, map(str.strip, re.split(separators, label))))
