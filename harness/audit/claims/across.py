"""What only shows across the rows of a table. These are notes: none changes a verdict."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from harness.audit.claims.claim import Claim, Figure
from harness.audit.claims.rounding import LENIENT, agree, span, weighted_mean
from harness.metrics import metric_title
from harness.text import joined

_NAMED = 3  # rows that one note names
_IDENTICAL_FROM = 4  # figures: fewer often agree by chance

Note = tuple[int, str]


def _groups(claims: Sequence[Claim], key: Callable[[Claim], Hashable | None]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, claim in enumerate(claims):
        if (value := key(claim)) is not None:
            groups[value].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _experiment(claim: Claim) -> tuple[str, ...]:
    return claim.task, claim.model, claim.variant, claim.test


def fold_rows(claims: Sequence[Claim]) -> dict[int, list[int]]:
    """For each mean, the rows of all its folds, where these are printed: those in its own table first."""
    rows = {}
    for group in _groups(claims, lambda claim: (*_experiment(claim), claim.label)):
        folds = [index for index in group if claims[index].fold is not None and not claims[index].is_mean]
        for index in [index for index in group if claims[index].is_mean and not claims[index].trimmed]:
            mean = claims[index]
            full = [i for i in folds if claims[i].figures.keys() >= mean.figures.keys()]
            own = [i for i in full if claims[i].where == mean.where]
            chosen = own or list({claims[i].fold: i for i in reversed(full)}.values())
            if 1 < len(chosen) == len({claims[i].fold for i in chosen}) == (mean.folds or len(chosen)):
                rows[index] = chosen
    return rows


def table_notes(claims: Sequence[Claim]) -> list[list[str]]:
    notes: list[list[str]] = [[] for _ in claims]
    for find in (_identical, _totals, _repeats, _means, _class_rows, _abstract):
        for index, note in find(claims):
            notes[index].append(note)
    return notes


def _identical(claims: Sequence[Claim]) -> Iterator[Note]:
    def figures(claim: Claim) -> Hashable | None:
        perfect = all(figure.value == 1 for figure in claim.figures.values())
        if len(claim.figures) + len(claim.counts) < _IDENTICAL_FROM or perfect or claim.fold is not None:
            return None
        return tuple(claim.figures.items()), tuple(claim.counts.items())

    for group in _groups(claims, figures):
        # The text of a paper repeats its tables: one row stands for each experiment.
        rows = {(_experiment(claims[i]), claims[i].label, "" if claims[i].model else i): i for i in reversed(group)}
        firsts = sorted(rows.values())
        if len(firsts) < 2:
            continue
        for index in firsts:
            names = [claims[i].id for i in firsts[: _NAMED + 1] if i != index][:_NAMED]
            more = [f"{left} more"] if (left := len(firsts) - 1 - len(names)) else []
            yield index, f"Its figures are identical to those of {joined(names + more)}."


def _totals(claims: Sequence[Claim]) -> Iterator[Note]:
    def counted(claim: Claim) -> Hashable | None:
        return (claim.task, claim.test) if len(claim.counts) == 4 and claim.fold is None and not claim.is_mean else None

    for group in _groups(claims, counted):
        totals = {index: sum(claims[index].counts.values()) for index in group}
        if len(different := set(totals.values())) > 1:
            spread = f"{len(different)} different totals, from {min(different)} to {max(different)}"
            for index in group:
                yield index, f"The {len(group)} rows with counts have {spread}, so they are not from one test set."


def _repeats(claims: Sequence[Claim]) -> Iterator[Note]:
    """One result, printed differently in two places."""

    def result(claim: Claim) -> Hashable | None:
        return (*_experiment(claim), claim.label, claim.fold, claim.is_mean) if claim.model and claim.where else None

    for group in _groups(claims, result):
        for index in group:
            claim = claims[index]
            for other in (claims[i] for i in group[:100] if claims[i].where != claim.where):
                differing = [
                    f"{metric_title(metric)} {theirs.text} (here {ours.text})"
                    for metric, ours in claim.figures.items()
                    if (theirs := other.figures.get(metric)) and not agree(ours, theirs)
                ]
                differing += [
                    f"{name.upper()} {other.counts[name]} (here {count})"
                    for name, count in claim.counts.items()
                    if other.counts.get(name, count) != count
                ]
                alike = (other.reading == "macro") == (claim.reading == "macro")
                if differing and alike and (other.headline or not claim.headline):
                    yield index, f"{other.where} prints {joined(differing)}."
                    break


def _other_mean(figure: Figure, parts: Sequence[Figure], weights: Sequence[int]) -> str | None:
    """The weighted mean of `parts`, unless `figure` may be that."""
    if weighted_mean((span(part, LENIENT) for part in parts), weights).meets(span(figure, LENIENT)):
        return None
    return figure.styled(sum(part.value * weight for part, weight in zip(parts, weights, strict=True)) / sum(weights))


def _means(claims: Sequence[Claim]) -> Iterator[Note]:
    for index, rows in fold_rows(claims).items():
        for metric, figure in claims[index].figures.items():
            if value := _other_mean(figure, [claims[row].figures[metric] for row in rows], [1] * len(rows)):
                yield index, f"The {len(rows)} folds' {metric_title(metric)} averages {value}, not {figure.text}."


def _class_rows(claims: Sequence[Claim]) -> Iterator[Note]:
    """Overall accuracy is the classes' sensitivities, weighted by their sizes.

    A report's accuracy row is judged with its classes. This is for means, and for accuracy beside one of two classes.
    """
    for group in _groups(claims, lambda claim: (*_experiment(claim), claim.where, claim.fold, claim.is_mean)):
        classes = (claims[i] for i in group if claims[i].label)
        rows = [row for row in classes if row.positives and "sensitivity" in row.figures]
        sizes = [row.positives or 0 for row in rows]
        if not 1 < len({row.label for row in rows}) == len(rows) or any(row.size != sum(sizes) for row in rows):
            continue
        rates = [row.figures["sensitivity"] for row in rows]
        for index in group:
            figure = claims[index].figures.get("accuracy")
            overall = len(rows) == 2 if claims[index].label else claims[index].is_mean
            if figure and overall and (value := _other_mean(figure, rates, sizes)):
                yield index, f"The classes' sensitivities and sizes give accuracy {value}, not {figure.text}."


def _abstract(claims: Sequence[Claim]) -> Iterator[Note]:
    """A figure of the abstract that no table prints for that metric."""
    cells = [(claim, *item) for claim in claims if claim.part == "table" for item in claim.figures.items()]
    for index in [index for index, claim in enumerate(claims) if claim.part == "abstract"]:
        for metric, figure in claims[index].figures.items():
            own = [(row, theirs) for row, name, theirs in cells if name == metric]
            if not own or any(agree(figure, theirs) for _, theirs in own):
                continue
            row, nearest = min(own, key=lambda cell: abs(cell[1].value - figure.value))
            note = f"No table that was read prints {metric_title(metric)} {figure.text}. "
            note += f"The nearest is {nearest.text} ({row.id})."
            # Short figures recur by chance.
            same = [(row, name) for row, name, theirs in cells if theirs.value == figure.value and figure.decimals > 2]
            yield index, note + "".join(f" It stands as {metric_title(name)} in {row.id}." for row, name in same[:1])
