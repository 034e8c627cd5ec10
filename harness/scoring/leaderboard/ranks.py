"""Ranks and paired differences, put onto a board's rows."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from harness.errors import InputError
from harness.metrics import BOARD_METRICS
from harness.scoring.leaderboard.records import RowView, Standing
from harness.stats.outcomes import Outcomes
from harness.stats.paired import mcnemar
from harness.stats.ranking import Standings, standings

MAX_PAIRED_ROWS = 100  # the work grows with the square of the rows
MAX_ROWS_FOR_EVERY_METRIC = 25
OTHER_DRAWS = 500  # for other metrics and other boards, which keeps a first report quick
LEADERS = 18  # each row keeps its differences from this many of the best


def with_ranks(rows: Sequence[RowView], ranked: Mapping[int, Outcomes], metric: str) -> tuple[list[RowView], list[str]]:
    """The rows, best first and unranked last, and any notes. `ranked` holds the outcomes of rows, by position."""
    values = {i: value for i in ranked if (value := rows[i].metrics[metric].value) is not None}
    order = sorted(values, key=lambda i: -values[i])
    unranked = sorted((row for i, row in enumerate(rows) if i not in values), key=lambda row: not row.complete)
    if len(order) > MAX_PAIRED_ROWS:
        plain = [replace(rows[i], rank=1 + sum(other > values[i] + 1e-12 for other in values.values())) for i in order]
        return plain + unranked, [f"With over {MAX_PAIRED_ROWS} rows, ranks have no intervals."]
    outcomes, ids = [ranked[i] for i in order], [rows[i].id for i in order]
    others = BOARD_METRICS if len(order) <= MAX_ROWS_FOR_EVERY_METRIC else ()
    try:
        found = standings(outcomes, metric)
        every = {name: standings(outcomes, name, draws=OTHER_DRAWS) for name in others if name != metric}
    except InputError as error:
        return list(rows), [f"The rows are not ranked, because they cannot be paired. {error}"]
    every[metric] = found
    placed = []
    for place, (i, rank) in enumerate(zip(order, found.ranks, strict=True)):
        leaders = (other for other in range(min(len(order), LEADERS)) if other != place)
        by_metric = {name: _standing(every[name], place, ids) for name in BOARD_METRICS if name in every}
        placed.append(
            replace(
                rows[i],
                rank=rank and rank.rank,
                rank_interval=rank and (rank.best, rank.worst),
                like_best=rank and rank.like_best,
                ranks={name: one for name, one in by_metric.items() if one},
                paired={ids[other]: found.difference(place, other) for other in leaders},
                mcnemar=mcnemar(ranked[i], outcomes[0]) if place and not rows[i].bundled else None,
            )
        )
    notes = [] if others else [f"With over {MAX_ROWS_FOR_EVERY_METRIC} rows, only the primary metric has ranks."]
    return placed + unranked, notes


def _standing(found: Standings, place: int, ids: Sequence[str]) -> Standing | None:
    if (own := found.ranks[place]) is None:
        return None
    rivals = [(rank.rank, other) for other, rank in enumerate(found.ranks) if rank and other != place]
    best = min(rivals)[1] if rivals else None
    return Standing(
        rank=own.rank,
        rank_interval=(own.best, own.worst),
        against=None if best is None else ids[best],
        difference=None if best is None else found.difference(place, best),
    )
