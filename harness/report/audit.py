"""An audit of a data set, as one page that works offline and for the terminal."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from harness.metrics import metric_title
from harness.report.headlines import audit_questions
from harness.report.page import environment
from harness.report.words import audit_split
from harness.results.context import Picture
from harness.scoring.answers import QUESTIONS
from harness.scoring.audits import THINNED, DataAudit, audit_path
from harness.text import aligned, counted, number, printable

_BAR, _WIDTH = 30, 100


def audit_page_in(out: Path, audit: DataAudit) -> Path:
    return out / "reports" / f"audit-{audit_path(out, audit).stem}.html"


def audit_page(audit: DataAudit, pictures: Sequence[Picture] = ()) -> str:
    return environment().get_template("audit.html").render(audit=audit, pictures=pictures)


def audit_text(audit: DataAudit) -> str:
    features = f", {audit.backbone} features" if audit.backbone else ""
    rows = [["Model", "Protocol", f"{metric_title(audit.metric, capital=True)} (95%)", ""]]
    if audit.claimed is not None:
        rows.append(["claim", "", number(audit.claimed), _bar(audit.claimed)])
    for model in dict.fromkeys(rung.model for rung in audit.rungs):
        for protocol in ("paper", THINNED, "leak-free"):
            if figure := audit.figure(model, protocol):
                rows.append([model if protocol == "paper" else "", protocol, str(figure), _bar(figure.value)])
    if audit.chance is not None:
        rows.append(["chance", "", number(audit.chance), _bar(audit.chance)])
    answered = [[QUESTIONS[key], one.answer] for key, one in audit.answers.items() if key in audit_questions(audit)]
    paragraphs = [
        [printable(f"{audit.data}: {counted(audit.images, 'image')}, {audit_split(audit)}{features}")],
        aligned(rows),
        [_wrapped(f"Note: {note}") for note in audit.notes],
        aligned(answered),
        [_wrapped(audit.headline)],
        [_wrapped(" ".join(audit.sentences))],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _bar(value: float | None) -> str:
    return "█" * round(max(value or 0, 0) * _BAR)


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
