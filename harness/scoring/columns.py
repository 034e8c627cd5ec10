"""Which column of a predictions table is which."""

import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from harness.data.columns import (
    LABEL_PREFIX,
    PATIENT_NAMES,
    could_be_labels,
    guess_label,
    has_fractions,
    is_diagnosis,
    is_split,
    may_be_marks,
)
from harness.data.labels import label_key
from harness.data.listing import part_named
from harness.errors import InputError
from harness.tables.frames import Frame
from harness.tables.roles import Cells, Columns, Roles
from harness.tables.table import Table, header_key
from harness.text import counted, quoted

NAMES = {
    "id": [
        "image_id img_id sample_id uid sop_instance_uid image_index",
        "path",
        "image_path img_path file_path",
        "file",
        "file_name image image_name img image_file",
        "id_code isic_id",
    ],
    "label": [
        "labels y_true y y_test truth true ground_truth gt true_label true_class",
        "target",
        "targets class actual actual_label actual_class diagnosis reference",
        "dx finding findings finding_labels",
    ],
    "prediction": [
        "predictions y_pred y_hat pred preds predicted pred_label predicted_label",
        "predicted_class pred_class prediction_label",
    ],
    "score": [
        "scores y_score y_prob y_proba y_pred_proba prob probs proba probability p",
        "predicted_probability pred_prob pred_proba pred_score",
    ],
    "logit": ["logits"],
    "log_probability": ["log_prob log_probs log_proba log_p"],
    "confidence": ["conf prediction_score max_prob top1_prob"],
    "patient": PATIENT_NAMES,
    "group": ["group_id cluster"],
    "model": ["model_name"],
    "seed": ["random_seed"],
    "fold": ["cv_fold fold_id"],
    "split": ["subset partition"],
}
SCORE_ROLES = ("score", "logit", "log_probability", "confidence")
_SCORE_WORDS = r"scores?|probability|proba?s?|p|\.pred|logits?"
_MORE_WORDS = r"y_score|y_proba?|(?:y_)?pred(?:ictions?)?|log_?prob(?:a|s|ability)?"
_TOTALS = {"total", "totals", "grandtotal", "sum", "mean", "average"}


def read_roles(source: Path | Frame, columns: Columns, *, spare: Collection[str], from_job: bool) -> Roles:
    """`spare` columns are asked for as subgroups."""
    roles = Roles.read(source, NAMES, columns)
    table = roles.table
    if from_job:  # whatever its classes are called
        for role in filter(roles.is_open, NAMES.keys() & table.others.keys()):
            roles.take(role, role)
        return roles
    roles.by_name("id")
    if roles.is_open("id") and _are_row_names(table.others.get("column 1", ())):
        roles.take("id", "column 1")
    _drop_totals(table)
    _settle_split(roles, set(map(header_key, spare)))
    # Beside an x, a y is a coordinate.
    boxes = [table.others.get(y) for y in "yY"] if {"x", "X"} & table.others.keys() else []
    roles.by_name("label", lambda cells: could_be_labels(cells) and not any(cells is box for box in boxes))
    for role in ("prediction", "model", "seed", "fold"):
        roles.by_name(role, any, trusted=False)
    if "label" in table.columns:
        _check_second_labels(roles)
    _settle_ranks(roles)
    for role in SCORE_ROLES:
        if not score_role(table):
            roles.by_name(role, lambda cells: any(cells) and not _is_class_column(table, cells), trusted=False)
    if len(taken := [role for role in SCORE_ROLES if role in table.columns]) > 1:
        raise roles.refusal(f"{quoted(taken)} are ways to give the one score.", **{taken[0]: ""})
    if roles.is_open("label"):
        _spread_label(roles)
    if "label" in table.columns:
        _take_fractions_for_scores(roles)
    labels = table.columns.get("label", [""] * len(table))
    for role in ("patient", "group"):
        roles.by_name(role, lambda cells: not is_diagnosis(cells, labels, role), trusted=False)  # noqa: B023
    spared = [header for header in table.others if header_key(header) in map(header_key, spare)]
    roles.refuse_misspelt("prediction", ["prediction"], spared)
    roles.refuse_misspelt("patient", ["patient", "patientid"], spared)
    return roles


def score_role(table: Table) -> str | None:
    return next((role for role in SCORE_ROLES if role in table.columns), None)


def class_columns(table: Table) -> list[tuple[str, str, str]]:
    """Prefix, class and header of each column that is named like score_<class>, or failing that like <class>_score."""
    for words in (_SCORE_WORDS, _MORE_WORDS):
        pattern = rf"(?is)({words})(?:[ _.:-]\s*(.+)|\s*[(\[](.+)[)\]]|(?<=prob)(\d+))"
        matches = [match for header in table.others if (match := re.fullmatch(pattern, header))]
        if matches or score_role(table):
            return [(match[1].lower(), match[2] or match[3] or match[4], match[0]) for match in matches]
    pattern = rf"(?i)(.+?)(?:[ _.:-]({_SCORE_WORDS}|{_MORE_WORDS}))?"
    matches = [match for header in table.others if (match := re.fullmatch(pattern, header))]
    return [("", match[1], match[0]) for match in matches if match[2] or _are_scores(table.others[match[0]])]


def guess_prediction(roles: Roles) -> str | None:
    """An unused column that holds the labels' classes."""
    classes = set(map(label_key, set(roles.table.columns["label"])))
    return next(iter(roles.fitting(lambda cells: _are_among(cells, classes))), None)


def _are_among(cells: Cells, classes: set[str]) -> bool:
    return len(names := set(cells)) < len(cells) and all(label_key(name) in classes for name in names)


def _are_scores(cells: Cells) -> bool:
    return any(re.fullmatch(r"-?0[.,]\d*[1-9].*|-?\d[.,]?\d*e-\d+", cell) for cell in cells[:1000])


def _is_class_column(table: Table, cells: Cells) -> bool:
    """`score_+` is spelt like `score`, but for its sign."""
    return any(cells is held and re.search(r"_\W+$", header) for header, held in table.others.items())


def _are_row_names(cells: Cells) -> bool:
    """R and pandas write them under no header. A mere count of the rows names nothing."""
    return len(set(cells)) == len(cells) and all(cells) and not all(map(str.isdecimal, cells))


def _drop_totals(table: Table) -> None:
    """A spreadsheet's last row may sum up the others."""
    if len(table) > 1 and header_key(title := table.columns.get("id", [""])[-1]) in _TOTALS:
        table.notes.append(f"{table.source}, row {table.row_numbers[-1]}: passed over the summary {title!r}.")
        table.keep(range(len(table) - 1))


def _settle_split(roles: Roles, spare: set[str]) -> None:
    table = roles.table
    parts = set(table.others.get("part", ()))
    if roles.is_open("split") and "part" not in spare and {"test"} < parts <= {"train", "val", "test", "dropped"}:
        # As `harness splits` writes it.
        roles.take("split", "part")
        rows = [row for row, part in enumerate(table.columns["split"]) if part == "test"]
        table.notes.append(f"Passed over {counted(len(table) - len(rows), 'row')} outside the test part.")
        table.keep(rows)
    roles.by_name("split")
    if roles.is_open("split") and (splits := roles.fitting(is_split)):
        roles.take("split", splits[0])
    found = {cell.lower() for cell in set(table.columns.get("split", ()))}
    mixed = len(found) > 1 and any(p.startswith(("train", "val")) or part_named(p) == "val" for p in found)
    if mixed and not spare & {"split", header_key(table.headers["split"])}:
        raise InputError(
            f"{table.source} mixes the splits {quoted(sorted(found))}. "
            f"Keep the test rows only, or score each with --by {shlex.quote(table.headers['split'])}."
        )


def _settle_ranks(roles: Roles) -> None:
    """timm writes the predicted class as `index`, and its best few as index_0, prob_0, index_1 and so on."""
    others = roles.table.others
    if {"index_0", "prob_0"} <= others.keys():
        for role, header in (("prediction", "index_0"), ("confidence", "prob_0")):
            if roles.is_open(role) and not score_role(roles.table):
                roles.take(role, header)
    elif roles.is_open("prediction") and {"index", "prob"} <= others.keys():
        classes = set(map(label_key, set(roles.table.columns.get("label", ()))))
        if _are_among(others["index"], classes):
            roles.take("prediction", "index")
    if "index_0" in (*others, *roles.table.headers.values()):
        for header in [header for header in others if re.fullmatch(r"(index|prob)_\d+", header)]:
            del others[header]


def _spread_label(roles: Roles) -> None:
    """Without one column of labels, each class or finding may have its own, beside that of its scores."""
    table = roles.table
    scored = {header: label_key(name) for _, name, header in class_columns(table)}
    marked = [header for header in roles.fitting(may_be_marks) if header not in scored]
    prefixed = [header for header in marked if LABEL_PREFIX.match(header)]
    headers = prefixed or [header for header in marked if label_key(header) in scored.values()]
    if len(headers) > 1:
        roles.spread["label"] = headers
    elif fractions := [h for h in _named_as_truth(table) if has_fractions(table.others[h])]:
        raise InputError(
            f"{table.source}: {fractions[0]!r} holds probabilities, and the true classes are missing. "
            "Add them as a column 'label'."
        )
    else:
        roles.by_name("label")
        if "label" not in table.columns:
            raise roles.lacking(label=guess_label(roles, scored) or "NAME")


def _named_as_truth(table: Table) -> Sequence[str]:
    names = set(map(header_key, " ".join(["label", *NAMES["label"]]).split())) - {"y"}
    return [header for header in table.others if header_key(header) in names]


def _check_second_labels(roles: Roles) -> None:
    """Some tools write their prediction under `label`, with the truth beside it."""
    table = roles.table
    labels, own = table.columns["label"], table.headers["label"]
    keys = {label: label_key(label) for label in set(labels)}
    if "label" in roles.chosen:
        return
    if has_fractions(labels):
        raise roles.refusal(f"{own!r} holds fractions, and no classes.", label=guess_label(roles) or "NAME", score=own)
    for header in _named_as_truth(table):
        cells = table.others[header]
        finer = header_key(header) in ("diagnosis", "reference", "dx") or header_key(header).startswith("finding")
        if has_fractions(cells) or (finer and not _are_among(cells, set(keys.values()))):
            continue
        if len(set(zip(cells, map(keys.get, labels), strict=True))) > len(set(cells)):
            guesses = {"label": header} | ({"prediction": own} if roles.is_open("prediction") else {})
            raise roles.refusal(f"the columns {own!r} and {header!r} disagree.", **guesses)


def _take_fractions_for_scores(roles: Roles) -> None:
    """`y_pred` holds classes in some scripts and probabilities in others."""
    table = roles.table
    if "prediction" not in table.columns or score_role(table):
        return
    known = set(map(label_key, set(table.columns["label"])))
    cells, header = table.columns["prediction"][:1000], table.headers["prediction"]
    if any(re.match(r"-?\d*[.,]\d*[1-9]", cell) and label_key(cell) not in known for cell in cells):
        roles.release("prediction")
        roles.take("score", header)
        table.notes.append(f"The column {header!r} holds fractions, so it was read as the score.")
