"""Whole numbers that obey linear limits."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harness.audit.claims.boxes import GaveUpError, Values
from harness.audit.claims.rounding import Span

_NODES = 300  # a limit of steps, not of time, so that a verdict is the same on every machine
_INFEASIBLE = 2
_STDOUT_LOCK = Lock()
SLACK = 1e-9
SCALE = 1e4  # keeps a figure's last digit well above the solver's tolerance


class Limit(NamedTuple):
    weights: ArrayLike  # one a variable
    low: float
    high: float

    @staticmethod
    def within(weights: Values, allowed: Span) -> "Limit":
        """For a sum that is a metric."""
        low, high = allowed.floats(SLACK)
        return Limit(SCALE * weights, SCALE * low, SCALE * high)


def solve(limits: Sequence[Limit], most: ArrayLike, whole: ArrayLike = 1) -> Values | None:
    """Values from 0 to `most`, or None if there are none. Raises GaveUpError if it can show neither.

    The solver works in floats and errs towards a solution, so callers confirm what it returns.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import, and seldom needed

    weights, low, high = (np.array(column, dtype=np.float64) for column in zip(*limits, strict=True))
    with _stdout_to_stderr():
        result = milp(
            np.zeros(weights.shape[1]),
            integrality=np.broadcast_to(np.array(whole, dtype=np.int64), weights.shape[1]),
            bounds=Bounds(0, np.array(most, dtype=np.float64)),
            constraints=LinearConstraint(weights, low, high),
            # Presolve has wrongly called problems infeasible, which here would be an accusation.
            options={"node_limit": _NODES, "presolve": False},
        )
    if result.x is not None:
        return np.rint(result.x)
    if result.status != _INFEASIBLE:
        raise GaveUpError
    return None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """HiGHS at times prints a debugging line from C, whatever its options, which would break `--json`."""
    with _STDOUT_LOCK:
        stdout = os.dup(1)
        try:
            os.dup2(2, 1)
            yield
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
