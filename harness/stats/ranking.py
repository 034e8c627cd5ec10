"""The ranks of a board, with intervals that hold for all its rows at once."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from harness.stats.bootstrap import bootstrap
from harness.stats.contrasts import ALPHA, Contrast, contrast, least_tie, p_value, room, seed_spreads
from harness.stats.intervals import DRAWS
from harness.stats.outcomes import Floats, Outcomes
from harness.stats.paired import Difference, difference_draws, tested_difference
from harness.stats.resampling import content_hashes, flipped_sums, generator
from harness.stats.tally import Tally, paired_tallies


class Rank(Struct, frozen=True):
    rank: int  # by value, from 1; equal values share the better rank
    best: int  # 1 + the rows shown to be better
    worst: int  # all ranked rows − those shown to be worse
    like_best: bool  # no row is shown to be better, so it cannot be told from the best


class Standings(Struct, frozen=True):
    ranks: list[Rank | None]  # in the order given; None where the metric is undefined
    difference: Callable[[int, int], Difference]  # one ranked row minus another, corrected for the board's pairs


def standings(rows: Sequence[Outcomes], metric: str, *, draws: int = DRAWS) -> Standings:
    """Rank models that were tested on the same images with the same seeds."""
    tallies = paired_tallies(rows) if rows else []
    values = {row: value for row, one in enumerate(tallies) if (value := one.value(metric)) is not None}
    # Ordered by content, so that the order of rows changes nothing.
    order = sorted(values, key=lambda row: (values[row], _fingerprint(tallies[row])))
    ordered, tests, drawn = [tallies[row] for row in order], {}, {}
    if len(order) > 1:
        tests = dict(zip(combinations(order, 2), zip(*pair_tests(ordered, metric, draws), strict=True), strict=True))
        drawn = dict(zip(order, (one.seeds(metric) for one in bootstrap(ordered, draws)), strict=True))

    def difference(first: int, second: int) -> Difference:
        if (first, second) not in tests:
            return -difference(second, first)
        by_seed = tallies[first].seed_values(metric) - tallies[second].seed_values(metric)
        return tested_difference(*tests[first, second], difference_draws(by_seed, drawn[first], drawn[second]), metric)

    shown = [pair for pair, (found, null) in tests.items() if p_value(null, abs(found.statistic)) <= ALPHA]
    ranks: list[Rank | None] = [None] * len(rows)
    for row, value in values.items():
        better, worse = sum(loser == row for loser, _ in shown), sum(winner == row for _, winner in shown)
        rank = 1 + sum(other > value + 1e-12 for other in values.values())
        ranks[row] = Rank(rank, 1 + better, len(values) - worse, like_best=not better)
    return Standings(ranks, difference)


def _fingerprint(model: Tally) -> int:
    return int(content_hashes(model.table.reshape(-1, model.table.shape[-1])).sum())


def pair_tests(tallies: list[Tally], metric: str, draws: int) -> tuple[list[Contrast], Floats]:
    """Each pair's contrast, and on its scale the largest difference that chance gives on the board: (pairs, draws).

    Pairs that are shown to differ can give no false difference, so the others are tested again without them.
    """
    contrasts = [contrast(first, second, metric) for first, second in combinations(tallies, 2)]
    rng, share = generator(6), contrasts[0].share
    null = flipped_sums(np.stack([one.parts for one in contrasts]), draws).astype(float)
    likely = plausible = sampling = np.array([one.sampling_variance for one in contrasts])[:, None]
    if share:
        own, expected, _ = seed_spreads(contrasts)
        spread, freedom = _pooled_spreads(tallies, metric, own)
        training = np.maximum(spread - expected, 0)[:, None] * share
        noise, (first, second) = rng.standard_normal((len(tallies), draws)), np.triu_indices(len(tallies), 1)
        null += (noise[first] - noise[second]) * np.sqrt(training / 2)
        # As for Student's t, less what test sampling explains, which the sign flips already carry.
        inflated = spread[:, None] * freedom / rng.chisquare(freedom, draws)
        likely, plausible = sampling + training, sampling + np.maximum(inflated - expected[:, None], 0) * share
    sizes, scales = np.abs(null) / np.sqrt(np.maximum(likely, 1e-30)), np.sqrt(plausible)
    seen, left = least_tie(np.abs([[one.statistic] for one in contrasts])), np.arange(len(contrasts))
    while len(left):
        null[left] = sizes[left].max(0) * scales[left]
        if not (shown := ((null[left] >= seen[left]).sum(1) + 1) / (draws + 1) <= ALPHA).any():
            break
        left = left[~shown]
    return contrasts, null


def _pooled_spreads(tallies: list[Tally], metric: str, own: Floats) -> tuple[Floats, float]:
    """Each pair's variance between seeds, given what its own seeds show, and the degrees of freedom of all.

    A few seeds may agree by luck, so no pair counts as steadier than the board's mean. Rows are compared on the logit
    scale, where a lucky row near 1 does not look steady. One whose threshold or ranking wavers more than the others'
    is held to waver as much more in every metric.
    """
    first, second = np.triu_indices(len(tallies), 1)
    # A row that repeats itself exactly, as a frozen network's may, has no noise to lend or to borrow.
    varies = np.array([np.ptp(one.table, axis=2).any() for one in tallies])
    values = np.array([one.seed_values(metric) for one in tallies])
    plain, scaled, each = values.var(1, ddof=1), _unsteadiness(tallies, metric), values.shape[1] - 1
    if not plain.sum() > 1e-20:
        return own, 2 * each
    # Where seeds change the split, part of the rows' variance is common to them and leaves their differences.
    kept = min(float(own.sum() / (plain[first] + plain[second]).sum()), 1)
    mean = scaled[varies].mean()
    signs = [_unsteadiness(tallies, "sensitivity", "specificity"), _unsteadiness(tallies, "auc")]
    if wavering := [one / one[varies].mean() for one in signs if one.sum() > 1e-20]:
        scaled = np.maximum(scaled, mean * np.mean(wavering, axis=0))
    pairs = np.maximum(scaled[first] + scaled[second], mean * (varies[first] * 1 + varies[second]))
    rooms = room((values[first] + values[second]).mean(1) / 2, metric)
    # Welch's count: rows of unlike noise have less to tell each other.
    welch = (each + 2) * scaled.sum() ** 2 / np.square(scaled).sum() - 2
    return np.maximum(kept * pairs * rooms**2, own), min(float(welch), 2 * each * max(int(varies.sum()) - 1, 1))


def _unsteadiness(tallies: list[Tally], *metrics: str) -> Floats:
    """Each row's variance between seeds on about the logit scale, summed over those metrics that it has."""
    values = {name: np.array([one.seed_values(name) for one in tallies]) for name in metrics}
    return np.asarray(np.nansum([one.var(1, ddof=1) / room(one.mean(1), name) ** 2 for name, one in values.items()], 0))
