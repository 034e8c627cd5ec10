"""Random sums over groups, and the random term for training noise. All of it is seeded."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from harness.stats.outcomes import Floats, Ints

BLOCK = 128  # groups whose multipliers are drawn, and cached, together
EXACT_GROUPS = 2048
BUCKETS = 2048
CHUNK = 8 * BUCKETS
_pools = cache(ThreadpoolController)


def generator(stream: int, part: int = 0) -> np.random.Generator:
    return np.random.default_rng([stream, part])


def weighted_sums(table: Floats, draws: int) -> Floats:
    """(rows, draws) sums of a (rows, groups) table with one Exp(1) weight a group: the Bayesian bootstrap."""
    condensed, missing = _condense(table)
    return np.asarray(np.maximum(_multiply(condensed, draws, signs=False) + missing[:, None], 0))


def flipped_sums(table: Floats, draws: int) -> Floats:
    """(rows, draws) sums of a (rows, groups) table with one random sign a group."""
    return _multiply(_condense(table[:, table.any(0)])[0], draws, signs=True)


@lru_cache(maxsize=16)
def student_parts(freedom: int, draws: int) -> tuple[Floats, Floats]:
    """Normal draws and variance inflations that together follow Student's t.

    Every interval reuses them, so their luck would never average out. They are picked evenly from many more.
    """
    rng, surplus = generator(4), 32
    normal, inflation = rng.normal(size=surplus * draws), freedom / rng.chisquare(freedom, surplus * draws)
    picked = rng.permutation(np.argsort(normal * np.sqrt(inflation))[surplus // 2 :: surplus])
    return normal[picked], inflation[picked]


@lru_cache(maxsize=16)
def even_weights(draws: int) -> Floats:
    """(1 + BLOCK, draws) Exp(1) weights, for the imaginary group and the first real ones.

    Every interval reuses them, so their luck would never average out. Multiples of the roots of primes (a Kronecker
    sequence) fill the space more evenly than random numbers do.
    """
    numbers = np.arange(2, 8 * BLOCK)
    primes = np.setdiff1d(numbers, np.outer(numbers[: BLOCK // 4], numbers))[: 1 + BLOCK]
    return np.asarray(-np.log(np.outer(np.sqrt(primes), np.arange(1, draws + 1)) % 1), np.float32)


def content_hashes(table: Floats) -> Ints:
    """A number for each group that depends on its column alone."""
    return np.asarray(np.einsum("r,rg->g", _odd_factors(len(table)), table.view(np.uint32), dtype=np.uint64))


@lru_cache(maxsize=64)
def _odd_factors(size: int) -> NDArray[np.uint64]:
    return generator(0).integers(2**63, size=size, dtype=np.uint64) * np.uint64(2) + np.uint64(1)


@lru_cache(maxsize=64)
def multipliers(block: int, draws: int, signs: bool) -> Floats | Ints:
    rng = generator(1, block)
    if signs:
        return rng.integers(2, size=(BLOCK, draws), dtype=np.int8) * 2 - 1
    return rng.standard_exponential((BLOCK, draws), dtype=np.float32) if block else even_weights(draws)[1:]


def _multiply(table: Floats, draws: int, *, signs: bool) -> Floats:
    sums = np.zeros((len(table), draws), np.float32)
    with _pools().limit(limits=1, user_api="blas"):  # on a busy machine, threads spin on products this small
        for block, start in enumerate(range(0, table.shape[1], BLOCK)):
            part = table[:, start : start + BLOCK]
            sums += part @ multipliers(block, draws, signs)[: part.shape[1]].astype(np.float32, copy=False)
    return sums


def _condense(table: Floats) -> tuple[Floats, Floats]:
    """The table with a bounded number of columns, and what its row sums then lack.

    Groups are ordered by content, so neither their numbers nor the order of lines can change a result. Of very many
    groups, the most influential keep their own column. The others are added into buckets with random signs, which
    keeps their covariances; each is so small a part of its rows that the shape of its weight no longer matters.
    """
    table = table.astype(np.float32, copy=False)
    order = np.argsort(content_hashes(table))
    if len(order) <= EXACT_GROUPS + BUCKETS:
        return table[:, order], np.zeros(len(table))
    influence = np.zeros(len(order), np.float32)
    for row in table:
        squares = np.square(row[order])
        if squares.any():
            np.maximum(influence, squares / squares.sum(), out=influence)
    order = order[np.argsort(-influence, kind="stable")]
    buckets, missing, rng = np.zeros((len(table), BUCKETS)), np.zeros(len(table)), generator(2)
    for start in range(EXACT_GROUPS, len(order), CHUNK):
        part = table[:, order[start : start + CHUNK]]
        missing += part.sum(1, dtype=np.float64)
        part *= rng.choice(np.array([-1, 1], np.float32), part.shape[1])
        buckets += np.pad(part, ((0, 0), (0, -part.shape[1] % BUCKETS))).reshape(len(table), -1, BUCKETS).sum(1)
    return np.hstack([table[:, order[:EXACT_GROUPS]], buckets], dtype=np.float32), missing - buckets.sum(1)
