"""The findings of `harness inspect`, as one page that works offline."""

import base64
import re

from harness.audit.inspection.evidence import Evidence
from harness.audit.inspection.summary import DataSummary
from harness.data.dataset import DataSet
from harness.report.inspection_advice import advice, answer
from harness.report.page import environment

# A note says what happened and then to what: after a colon, in quotes, or as the place where it was.
_NAMES = re.compile(r"(?s)(?:: | ['\"]|(?<=image) in |(?<=images) in ).*")


def inspection_page(summary: DataSummary, dataset: DataSet | None = None, evidence: Evidence | None = None) -> str:
    """`dataset` gives the notes. Only with `evidence` does the page hold pixels, file names or patient ids."""
    notes = []
    if dataset is not None:
        notes = list(dataset.notes) if evidence else _without_names(dataset)
    page = environment().get_template("inspection.html")
    return page.render(
        data=summary,
        answer=answer(summary),
        advice=list(advice(summary)),
        notes=notes,
        evidence=evidence,
        jpeg_address=lambda jpeg: f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
    )


def _without_names(dataset: DataSet) -> list[str]:
    """Each note as far as its first name. One that still holds a path or a patient id is only counted."""
    private = {name for sample in dataset.samples for name in (*sample.id.split("/"), sample.patient or "")}
    private = {name for name in private - {*dataset.classes, "train", "val", "test"} if name and not name.isdecimal()}
    shown = []
    for note in dataset.notes:
        start = note if note.startswith("Columns: ") else _NAMES.sub(".", note, count=1)
        named = (re.search(rf"(?<!\w){re.escape(name)}(?!\w)", start) for name in private if name in start)
        if not re.search(r"[/\\]|\w\.[^\W\d]", start) and not any(named):
            shown.append(start)
    if hidden := len(dataset.notes) - len(shown):
        shown.append(f"Notes that name files or patients, shown in the terminal: {hidden:,}.")
    return shown
