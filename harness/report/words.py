"""How figures and boards are put into words, the same on the page, in the exports and in the terminal."""

from collections.abc import Iterable

from harness.audit.claims.claim import Claim, Figure
from harness.metrics import metric_title
from harness.results.records import missing_ids
from harness.scoring.audits import DataAudit
from harness.scoring.claims import as_fraction
from harness.scoring.leaderboard.records import BoardView, OverFloor, RowView
from harness.scoring.leaderboard.titles import overrides, split_name, weights
from harness.stats.intervals import Estimate
from harness.stats.paired import Difference
from harness.text import counted, duration, number, percent, some, with_interval

ASSUMED = {"little": "Little", "some": "Some", "most": "Most"}
UNKNOWN_LEAKAGE = "patient leakage unknown"
RELATIVES = {
    "twin": "its enhanced or original twin",
    "other": "a copy or the same patient",
    "none": "no known relative",
    "unknown": "relatives not on record",
}
FLOOR_SIDES = {"above": "above the floor", "below": "below the floor", "level": "cannot be told from the floor"}
FITTED = 0.95  # training accuracy from which a network counts as having fitted its training data


def interval(estimate: Estimate) -> str:
    if estimate.low is None:
        return ""
    return f"{number(estimate.low)}{' to ' if estimate.low < 0 else '–'}{number(estimate.high)}"


def published(figure: Figure) -> str:
    """In the unit of our own figures, and as printed where that is another."""
    ours = as_fraction(figure.value)
    return ours if ours == figure.text else f"{ours} (printed as {figure.text})"


def interval_like(figure: Figure, low: float, high: float) -> str:
    """In the unit of the printed figure."""
    return f"{100 * low:.1f}–{100 * high:.1f}%" if "%" in figure.text else f"{number(low)}–{number(high)}"


def difference(estimate: Estimate | Difference | OverFloor) -> str:
    return with_interval(estimate.value, estimate.low, estimate.high, "+")


def parameters(amount: int | None) -> str:
    if amount is None:
        return ""
    return f"{amount / 1e6:.1f} M" if amount >= 100_000 else f"{amount:,}"


def training_time(row: RowView) -> str:
    return "" if row.train_seconds is None else duration(row.train_seconds)


def rank(row: RowView) -> str:
    if not row.complete:
        return "incomplete"
    return "unranked" if row.rank is None else str(row.rank)


def rank_range(row: RowView) -> str:
    if row.rank_interval is None or row.rank_interval[0] == row.rank_interval[1]:
        return ""
    return "–".join(map(str, row.rank_interval))


def full_rank(row: RowView) -> str:
    return f"{rank(row)} ({span})" if (span := rank_range(row)) else rank(row)


def row_label(row: RowView) -> str:
    if row.outside:
        return f"{row.name} [outside]"
    return f"{row.name} [earlier rebuild]" if row.superseded else row.name


def floor_sentence(board: BoardView) -> str:
    """Which rows are shown to beat the shortcut floor."""
    tested = [(row, row.over_floor.side) for row in board.rows if row.over_floor and row.over_floor.value is not None]
    if not tested:
        return ""
    above = [row.name for row, side in tested if side == "above"]
    floor = f"the shortcut floor in {metric_title(board.primary)}"
    if not above:
        return f"No row is shown to beat {floor}."
    if len(above) == len(tested):
        return f"Every row beats {floor}."
    verb = "is" if len(above) == 1 else "are"
    return f"{len(above)} of {len(tested)} rows {verb} shown to beat {floor}: {some(above)}."


def over_floor(row: RowView) -> str:
    if row.over_floor is None or row.over_floor.value is None:
        return ""
    return f"{FLOOR_SIDES[row.over_floor.side]}, {difference(row.over_floor)}"


def relatives_sentence(row: RowView) -> str:
    parts = (f"{RELATIVES[one.kind]}, {one.accuracy} ({percent(one.share)} of them)" for one in row.by_relative)
    return f"Accuracy by what test images had in training: {'; '.join(parts)}."


def conditions(board: BoardView) -> dict[str, bool]:
    """All that sets a board apart, and whether each is a reason to read its figures warily."""
    found = {
        f"{board.protocol} protocol": False,
        f"{board.profile} profile": board.profile == "quick",
        weights(board): False,
        split_name(board): False,
        counted(len(board.seeds), "seed"): False,
    }
    found |= dict.fromkeys(overrides(board), True)
    extras = {
        "by patient": board.unit == "patient",
        f"threshold {board.threshold}": board.threshold is not None,
        "synthetic": board.synthetic,
        "stand-in data": board.stand_in,
        UNKNOWN_LEAKAGE: board.related_share is None,
        "for choosing only": board.choosing,
    }
    return found | {name: True for name, applies in extras.items() if applies}


def tags(board: BoardView) -> dict[str, bool]:
    """The conditions that its title does not give."""
    return {name: wary for name, wary in conditions(board).items() if name not in board.qualifiers}


def related_share(board: BoardView) -> str:
    """Without patient ids, what was found is only a lower bound."""
    found = board.related_share_at_least
    if board.related_share is not None or found == 1:
        return percent(found)
    if not found:
        return "unknown"
    return f"at least {int(100 * found + 1e-9)}%" if found >= 0.01 else f"at least {100 * found:.1g}%"


def leak_sentence(board: BoardView) -> str:
    """Without patient ids, patient leakage is unknown, never none."""
    seen = "training or validation" if board.split.validation.images else "training"
    found = f"{related_share(board)} of test images had a relative in {seen}."
    if board.related_share is not None:
        return found.capitalize()
    if not board.related_share_at_least:
        found = f"no relative of a test image was found in {seen}."
    unknown = f"Patient leakage is unknown: {missing_ids(board.lacking_patient_ids)}."
    return f"{unknown} Going by duplicates, derived copies and any ids given, {found}"


def purpose_sentence(board: BoardView) -> str:
    """What a reader must know before any figure of this board."""
    if board.choosing:
        return (
            "This task serves only to choose among readings of the paper, by validation accuracy. "
            "Its test figures choose nothing and carry no verdict."
        )
    if board.stand_in:
        return "Not a reproduction: these data only stand in for the paper's."
    if board.undeclared_data:
        return (
            "No verdict: the study does not say whether these are the paper's data. "
            "If they are, give its task paper_data = true and run it again."
        )
    return ""


def rebuild_sentence(row: RowView) -> str:
    """What stands beside every verdict, since a shortfall may be the rebuild's."""
    parts = [f"{ASSUMED[row.assumed]} of the network had to be assumed."] if row.assumed in ASSUMED else []
    # A stored study may hold "nothing" only because it said nothing, so this claims no more than the record shows.
    if row.assumed == "nothing" and not row.detail.assumptions:
        parts.append("Its study records no assumption about the network.")
    if row.train_accuracy is not None:
        fitted = "fitted" if row.train_accuracy >= FITTED else "did not fully fit"
        parts.append(f"It {fitted} its training data (accuracy {number(row.train_accuracy)}).")
    return " ".join(parts)


def matrix_sentence(board: BoardView, row: RowView) -> str:
    """What a confusion matrix counts, so that its total can be matched to the test set."""
    total, seeds, test = sum(map(sum, row.detail.confusion)), len(row.seeds), board.split.test
    tested = f"test {board.unit}"
    if not row.complete:
        counts = f"{counted(total, 'prediction')}, one for each {tested} of {counted(len(row.jobs), 'finished job')}"
    else:
        each = counted(total // seeds, tested) if total % seeds == 0 else f"{total / seeds:,.1f} {tested}s on average"
        each += f", all {board.folds} folds together" if board.folds > 1 else ""
        counts = f"{counted(total, 'prediction')}: {seeds} seeds × {each}" if seeds > 1 else each
    if not test.patients:
        return f"It counts {counts}."
    split = "first split" if seeds > 1 else "split"
    held = f"{counted(test.images, 'image')} of {counted(test.patients, 'patient')}"
    return f"It counts {counts}. The {'first fold' if board.folds > 1 else split} tests {held}."


def at_chance(rows: Iterable[RowView]) -> str:
    """How many of the finished rows do not beat chance. Blank unless most, where their ranks would mislead."""
    beats = [row.beats_chance for row in rows if row.complete]
    return f"{beats.count(False)} of {counted(len(beats), 'row')}" if beats.count(False) > beats.count(True) else ""


def chance_sentence(board: BoardView) -> str:
    return f"{weak} not shown to beat chance" if (weak := at_chance(board.rows)) else ""


def audit_split(audit: DataAudit) -> str:
    rule = audit.split.rule
    return "its own split" if rule.kind == "given" else f"{audit.seeds} × {rule.folds}-fold cross-validation"


def claim_subject(claim: Claim) -> str:
    """What a claim is about, beyond its model."""
    mean = "trimmed mean" if claim.trimmed else "mean"
    average = claim.reading in ("macro", "weighted")
    parts = (
        claim.task,
        claim.variant,
        claim.test and f"tested on {claim.test}",
        claim.fold and f"fold {claim.fold}",
        claim.is_mean and (f"{mean} of {claim.folds}" if claim.folds else mean),
        average and f"{claim.reading} average",
        claim.label and f"class {claim.label}",
    )
    return ", ".join(str(part) for part in parts if part)
