"""Scores as plain text and as JSON."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from harness.metrics import METRICS
from harness.scoring.score import Score
from harness.stats.intervals import Estimate
from harness.text import aligned, json_text, number, printable


def scores_json(scores: Sequence[Score]) -> str:
    """One model's result, or several under `models`."""
    return json_text(scores[0] if len(scores) == 1 else {"format": 1, "models": {one.model: one for one in scores}})


def scores_text(scores: Sequence[Score]) -> str:
    blocks = ["\n".join(block) for one in scores for block in _blocks(one)]
    notes = dict.fromkeys(f"Note: {printable(note)}" for one in scores for note in one.notes)
    return "\n\n".join(filter(None, [*blocks, "\n".join(notes)]))


def _side_by_side(corner: str, columns: Mapping[str, Mapping[str, Estimate]]) -> Iterator[list[str]]:
    """Four columns at a time, to fit a terminal."""
    for start in range(0, len(columns), 4):
        names = list(columns)[start : start + 4]
        rows = [[metric, *(str(columns[name][metric]) for name in names)] for metric in METRICS]
        yield aligned([[corner, *names], *rows])


def _heading(score: Score) -> Iterator[str]:
    counts = {"group": score.groups if score.groups != score.n else 1, "seed": score.seeds, "fold": score.folds}
    size = ", ".join([f"{score.n:,} {score.unit}s", *(f"{n:,} {name}s" for name, n in counts.items() if n > 1)])
    classes = len(score.classes)
    mean = f"Mean of {classes} findings" if score.findings else f"Macro average of {classes} classes"
    reading = f"Positive class: {score.positive}" if score.positive else mean
    head = f"{size}. {reading}." + (f" Threshold: {score.threshold:g}." if score.threshold is not None else "")
    yield printable(f"{score.model}: {head}" if score.model else head)
    if score.pooling:
        yield f"Pooling: {score.pooling}."


def _blocks(score: Score) -> Iterator[Iterable[str]]:
    yield _heading(score)
    yield from _side_by_side("metric", {"value [95% interval]": score.metrics})
    if score.confusion_matrix:
        corner = "true \\ predicted" + (", all seeds" if score.seeds > 1 else "")
        matrix = [[name, *map(str, row)] for name, row in zip(score.classes, score.confusion_matrix, strict=True)]
        yield aligned([[corner, *score.classes], *matrix])
    yield from _side_by_side("finding" if score.findings else "class", score.per_class)
    if score.calibration:
        yield [f"Brier score {score.calibration.brier:.4f}, calibration error {score.calibration.error:.4f}"]
    for column, parts in score.subgroups.items():
        yield from _side_by_side(column, {f"{name} (n = {part.n:,})": part.metrics for name, part in parts.items()})
    if claim := score.claim:
        rows = [
            [name, f.printed, str(f.measured), number(f.difference, "+"), "yes" if f.inside else "no"]
            for name, f in claim.figures.items()
        ]
        verdict = printable(f"Verdict by {claim.primary}: {claim.verdict}. {claim.reason}")
        yield [*aligned([[claim.id, "printed", "measured", "difference", "in the interval"], *rows]), verdict]
    if score.board:
        yield [printable(f"Added to the board {score.board} as an outside row. `harness report` shows it.")]
