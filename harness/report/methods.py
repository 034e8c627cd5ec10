"""A board's methods paragraph, fit to go into a paper."""

from collections.abc import Iterator, Sequence

from harness import __version__
from harness.report import words
from harness.report.recipes import training_sentences
from harness.results.records import PartSize
from harness.scoring.leaderboard import titles
from harness.scoring.leaderboard.records import BoardView
from harness.stats.intervals import DRAWS
from harness.stats.outcomes import MIN_SEEDS
from harness.text import counted


def intervals(boards: Sequence[BoardView], tested: str = "Rank intervals and p-values", family: str = "a board") -> str:
    floor = any(board.floor or any(row.over_floor for row in board.rows) for board in boards)
    border = "The shortcut floor is a small model trained on the same splits that sees only the images' outer border. "
    return (
        "Intervals are 95% intervals from a Bayesian bootstrap over groups (a patient's images, duplicates and derived "
        f"copies; {DRAWS:,} draws), with one imaginary group, counted once as right and once as wrong, so that a small "
        "or perfect sample keeps a width. "
        f"Folds are pooled and seeds averaged; from {MIN_SEEDS} seeds on, the spread between seeds is included. "
        f"{tested} come from a sign-flip permutation test over groups, corrected for all pairs of {family} "
        f"by the maximum statistic. {border if floor else ''}Computed with imaging-harness {__version__}."
    )


CHANCE = "A row beats chance if the whole interval of its AUC lies above 0.5 (without scores: of its MCC above 0)."
VERDICT_RULES = {
    "consistent": "The printed figure lies inside the 95% range of what reruns of our rebuild would print. The excess "
    "that would go unnoticed is stated beside it.",
    "lower": "The printed figure, with its rounding, lies above that range.",
    "higher": "It lies below that range.",
    "inconclusive": "Too few seeds leave the range too wide, or something that the paper leaves unsaid decides.",
    "not comparable": "The run used other or undeclared data, another protocol, the quick profile, an override or "
    "other weights.",
}


def methods_of(board: BoardView) -> str:
    """What is particular to this board; `intervals` follows it."""
    return " ".join(filter(None, _sentences(board)))


def _sentences(board: BoardView) -> Iterator[str]:
    split, several = board.split, len(board.seeds) > 1 or board.folds > 1
    rows = [row for row in board.rows if row.complete] or board.rows
    data = f"{'synthetic ' if board.synthetic else ''}data set {board.data} (fingerprint {board.data_fingerprint})"
    yield f"The {data} {_how_split(board)}, with {counted(len(board.seeds), 'seed')}."
    yield words.purpose_sentence(board)
    if board.test != board.data:
        yield f"Models were tested on {board.test}."
    parts = {"training": split.train, "validation": split.validation, "test": split.test}
    sizes = "; ".join(f"{name}, {_size(part)}" for name, part in parts.items() if part.images)
    yield f"{'The first split' if several else 'The split'} held: {sizes}."
    if several:
        least, most = min(row.tested for row in rows), max(row.tested for row in rows)
        start = f"{least:,} to " if least < most else ""
        yield f"Over all seeds and folds, each model was tested on {start}{counted(most, f'different {board.unit}')}."
    if split.dropped:
        training = "the first split's training" if board.folds > 1 else "training"
        yield f"{counted(split.dropped, 'image')} related to test images had to be left out of {training}."
    if split.excluded:
        yield f"{counted(split.excluded, 'image')} of {board.test} had relatives in {board.data} and went untested."
    if not (split.dropped or split.excluded):
        yield "The split excluded no image."
    yield words.leak_sentence(board)
    yield f"The largest group holds {counted(split.largest_group, 'image')}."
    averaged = "Figures are macro averages over the classes."
    yield averaged if board.positive is None else f"The positive class is {board.positive}."
    yield from training_sentences(rows)
    if board.profile == "quick" and not all(row.outside for row in rows):
        yield "These settings are the study's quick profile, which is meant for a first look."
    yield words.floor_sentence(board)
    yield from board.notes


def _how_split(board: BoardView) -> str:
    if board.split.rule.kind == "given":
        return "kept its own split"
    if board.split.rule.kind == "all":
        return "was all used for training"
    by = "as the study describes" if board.protocol == "paper" else "by group, so that no known relatives were parted"
    return f"was split ({titles.split_name(board)}) {by}"


def _size(part: PartSize) -> str:
    patients = "" if part.patients is None else f" of {counted(part.patients, 'patient')}"
    classes = ", ".join(
        f"{amount:,} {'of class ' if name.isdecimal() else ''}{name}" for name, amount in part.classes.items()
    )
    return f"{counted(part.images, 'image')}{patients} ({classes})"
