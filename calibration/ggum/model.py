"""The GGUM's category probabilities, and their derivatives.

For an item with thresholds tau_1 … tau_C (Roberts' sign), M = 2C + 1 and v = exp(−alpha·|theta − delta|),

    P(z) ∝ exp(−alpha·(tau_1 + … + tau_z)) · (v^z + v^(M − z)),    z = 0 … C.

This is Roberts, Donoghue and Laughlin's formula, folded about delta so that no power of v can overflow.
Kernels take an item as one vector: alpha, delta, tau_1 … tau_C.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Floats, Ints
from calibration.compiled import lean_kernel
from calibration.responses import DataError

MAX_EXPONENT = 650  # of alpha × Σ|tau|


class Items(NamedTuple):
    """`tau` has a row an item, padded with NaN where an item has fewer categories than others."""

    alpha: Floats
    delta: Floats
    tau: Floats

    @property
    def categories(self) -> Ints:
        return 1 + np.isfinite(self.tau).sum(axis=1)  # type: ignore[no-any-return]


def parameter_names(categories: int) -> list[str]:
    return ["alpha", "delta", *(f"tau_{k}" for k in range(1, categories))]


def probabilities(theta: ArrayLike, alpha: float, delta: float, tau: ArrayLike) -> Floats:
    """One item's chance of each category (the last axis) at each `theta`."""
    item = np.array([alpha, delta, *np.ravel(tau)], float)
    if not is_usable(item):
        raise DataError(f"an item needs finite values, alpha > 0 and alpha × Σ|tau| ≤ {MAX_EXPONENT}")
    nodes = np.array(theta, float).ravel()
    table, far = np.empty((2, len(item) - 1, len(nodes)))
    tabulate(item, nodes, table, far, np.empty((3, len(nodes))))
    return table.T.reshape(*np.shape(theta), len(table))


def is_usable(item: Floats) -> bool:
    return bool(np.isfinite(item).all() and item[0] > 0 and item[0] * np.abs(item[2:]).sum() <= MAX_EXPONENT)


@lean_kernel
def tabulate(item: Floats, nodes: Floats, table: Floats, far: Floats, scratch: Floats) -> None:
    """Fill `table` (categories × nodes) with P(z), and `far` with the part of it that is the v^(M − z) term."""
    alpha, delta, top = item[0], item[1], len(item) - 2
    v, power, total = scratch[0], scratch[1], scratch[2]
    for q in range(len(nodes)):
        v[q] = power[q] = math.exp(-alpha * abs(nodes[q] - delta))
        table[0, q], total[q] = 1.0, 0.0
    for z in range(1, top + 1):
        step = math.exp(-alpha * item[1 + z])
        for q in range(len(nodes)):
            table[z, q] = table[z - 1, q] * v[q] * step
    for z in range(top, -1, -1):
        for q in range(len(nodes)):
            far[z, q] = table[z, q] * power[q]
            table[z, q] += far[z, q]
            total[q] += table[z, q]
            power[q] *= v[q] * v[q]
    for z in range(top + 1):
        for q in range(len(nodes)):
            share = 1 / total[q]
            table[z, q] *= share
            far[z, q] *= share


@lean_kernel
def differentiate(
    item: Floats, nodes: Floats, table: Floats, far: Floats, counts: Floats, cases: Floats, gradient: Floats
) -> None:
    """Set `gradient` to that of Σ counts·log P. `cases` is scratch space, a number a node.

    With residuals e = counts − cases·P, m = z + (M − 2z)·far/P and T = tau_1 + … + tau_z:
    ∂alpha = −Σe(m·|theta − delta| + T), ∂delta = alpha·Σe·m·sign(theta − delta), ∂tau_k = −alpha·Σ(e for z ≥ k).
    """
    alpha, delta, top = item[0], item[1], len(item) - 2
    for q in range(len(nodes)):
        cases[q] = 0.0
    for z in range(top + 1):
        for q in range(len(nodes)):
            cases[q] += counts[z, q]
    by_alpha = by_delta = at_or_above = 0.0
    for z in range(top, -1, -1):
        for q in range(len(nodes)):
            residual = counts[z, q] - cases[q] * table[z, q]
            weighted = residual * (z + (2 * (top - z) + 1) * far[z, q] / (table[z, q] + 1e-300))
            at_or_above += residual
            by_alpha -= weighted * abs(nodes[q] - delta)
            by_delta += weighted if nodes[q] > delta else -weighted
        if z:
            gradient[1 + z] = -alpha * at_or_above
            by_alpha -= item[1 + z] * at_or_above
    gradient[0], gradient[1] = by_alpha, alpha * by_delta
