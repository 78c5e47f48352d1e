"""Statements as `ggum.calibrate` takes them, and one statement's probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Floats, Ints
from calibration.models.ggum import ALPHA, TAU, tabulate_item
from calibration.responses import DataError

MAX_EXPONENT = 650  # of alpha × Σ|tau|; exp overflows at 709


class Items(NamedTuple):
    """`tau` has a row an item, padded with NaN where an item has fewer categories than others."""

    alpha: Floats
    delta: Floats
    tau: Floats

    @property
    def categories(self) -> Ints:
        return 1 + np.isfinite(self.tau).sum(axis=1)  # type: ignore[no-any-return]


def probabilities(theta: ArrayLike, alpha: float, delta: float, tau: ArrayLike) -> Floats:
    """One item's chance of each category (the last axis) at each `theta`."""
    item = np.array([alpha, delta, *np.ravel(tau)], float)
    if not is_usable(item):
        raise DataError(f"an item needs finite values, alpha > 0 and alpha × Σ|tau| ≤ {MAX_EXPONENT}")
    nodes = np.array(theta, float).ravel()
    table, second_term = np.empty((2, len(item) - 1, len(nodes)))
    tabulate_item(item, nodes, table, second_term, np.empty((3, len(nodes))))
    return table.T.reshape(*np.shape(theta), len(table))


def is_usable(item: Floats) -> bool:
    return bool(np.isfinite(item).all() and item[ALPHA] > 0 and item[ALPHA] * np.abs(item[TAU:]).sum() <= MAX_EXPONENT)
