"""`harness audit`: what is a figure on this data worth?"""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from harness.data.sheets import COLUMNS, Tile, contact_sheet, drawable
from harness.errors import InputError, as_list, one_of
from harness.execute.pool import Pool
from harness.execute.prepare import with_pixels
from harness.execute.run import RunResult, run_plan
from harness.files import PAGE_MARK, digest, refuse_to_overwrite, write_atomically
from harness.metrics import OVERALL
from harness.paths import DEFAULT_OUT
from harness.plan.audit import plan_audit
from harness.plan.options import RunOptions
from harness.plan.studies import Plan
from harness.report.audit import audit_page, audit_page_in
from harness.results.context import Picture, Pictures, pictures_path
from harness.results.store import results_folder, write_record
from harness.scoring.audit_answers import conclude
from harness.scoring.audits import DataAudit, audit_path
from harness.scoring.claims import find_claim
from harness.train.frozen import BLANKED, middle

DEFAULT_BACKBONE = "resnet18"
_MOST_CLASSES = 6


def audit(
    data: str | Path,
    *,
    claim: Sequence[str] | Mapping[str, object] = (),
    backbone: str = DEFAULT_BACKBONE,
    positive: str | None = None,
    columns: str | Mapping[str, str] | None = None,
    split: Literal["given", "kfold"] | None = None,
    images: bool = False,
    out: Path | str = DEFAULT_OUT,
    device: str = "auto",
) -> DataAudit:
    """Measure what memory, frozen features and the rim alone score on a data set, with and without relatives."""
    words = [f"{name}={value}" for name, value in claim.items()] if isinstance(claim, Mapping) else as_list(claim)
    if odd := next((word for word in words if "=" not in word), None):
        raise InputError(f"--claim takes METRIC=VALUE, as in accuracy=0.99, and not {odd!r}.")
    wanted = find_claim(words) if words else None
    if split is not None:
        one_of("split", split, ("given", "kfold"))
    asked = {"positive": positive, "columns": columns, "split": split, "images": images, "device": device}
    options = RunOptions(data=[data], models=[backbone], frozen=True, weights="imagenet", out=Path(out), **asked)  # type: ignore[arg-type]
    plan = plan_audit(options, needs_positive=bool(wanted and wanted.metric not in (*OVERALL, "auc")))
    first, results = next(iter(plan.trainings.values())).run, results_folder(options.out)
    if wanted and not wanted.measures(wanted.metric):
        raise InputError("The claim is an average weighted by class size, which is not computed here.")
    made: list[DataAudit] = []

    def store(result: RunResult) -> None:
        finished = [job for job in result.jobs if job.run.kind == "probe" or not result.failures]
        missing = [
            f"lookup, linear and rim are missing, because the backbone {backbone} could not be run: {reason}"
            for reason in dict.fromkeys(reason.partition("\n")[0] for reason in result.failures.values())
        ]
        typed = shlex.join(part for word in words for part in ("--claim", word))
        made.append(conclude(finished, wanted, [*missing, *plan.notes], f"{first.command} {typed}".strip()))
        write_record(audit_path(results, made[0]), made[0])
        if images:
            write_record(pictures_path(results, digest("rim", first.data_fingerprint)), Pictures(items=[_rim(plan)]))

    with Pool() as pool:
        report = run_plan(plan, options, pool, store).report
    pictures = [one for one in (report.pictures if report else ()) if one.data_fingerprint == first.data_fingerprint]
    refuse_to_overwrite(page := audit_page_in(options.out, made[0]), PAGE_MARK)
    write_atomically(page, audit_page(made[0], pictures))
    return made[0]


def _rim(plan: Plan) -> Picture:
    [training] = with_pixels([next(iter(plan.trainings.values()))], plan.datasets)
    train, (names, key), rows = training.train, drawable(training.run.classes), []
    for label, name in enumerate(names[:_MOST_CLASSES]):
        shown = training.images[train.fingerprint].read(train.take(train.labels == label).take(slice(COLUMNS)))
        shown[:, middle(training.view.size), middle(training.view.size)] = 0
        rows.append([Tile(image, name) for image in shown])
    return Picture(
        kind="border",
        title=f"What the rim model saw of {training.run.data}",
        caption=f"Training images picked at random, a class a row, with the middle {BLANKED:.0%} of each side blanked. "
        f"In a tight crop, some anatomy is left.{key}",
        png=contact_sheet(rows),
        data_fingerprint=train.fingerprint,
    )
