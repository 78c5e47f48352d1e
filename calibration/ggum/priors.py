"""Priors on item parameters.

`beta` is a fixed four-parameter beta on each. `pooled` is learned from the item set. 2√alpha − 2, the last tau and
the gaps between taus are each normal about a line in |delta|. Delta is an even mixture of two normals, at
level ± slope, which can be one hump, a plateau or two clusters. Lines and spreads are unknown, and items share
a family (a line and a spread) for the same quantity, and for taus the same number of categories.
"""

import math
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import lean_kernel
from calibration.ggum.model import MAX_EXPONENT
from calibration.responses import DataError


class Beta(NamedTuple):
    a: float
    b: float
    low: float
    high: float


class BetaPrior(NamedTuple):
    """The defaults are those of de la Torre, Stark and Chernyshenko (2006)."""

    alpha: Beta = Beta(1.5, 1.5, 0.25, 4.0)
    delta: Beta = Beta(2.0, 2.0, -5.0, 5.0)
    tau: Beta = Beta(2.0, 2.0, -6.0, 6.0)

    def check(self, categories: int) -> None:
        for name, (a, b, low, high) in self._asdict().items():
            if not (1 <= a <= 1000 and 1 <= b <= 1000 and -50 <= low <= high - 0.01 < 50):
                raise DataError(f"the prior on {name} needs shapes from 1 to 1000, and low < high within ±50")
        if self.alpha.low <= 0:
            raise DataError("the prior on alpha needs a lower bound above 0")
        if self.alpha.high * (categories - 1) * max(-self.tau.low, self.tau.high) > MAX_EXPONENT:
            raise DataError("the bounds on alpha and tau are too wide for this many categories")


# The bounds of the pooled prior, and of maximum likelihood.
FLAT = BetaPrior(Beta(1, 1, 0.05, 6), Beta(1, 1, -8, 8), Beta(1, 1, -10, 10))

# The prior mean and SD of each line's level (at |delta| = 1) and of its slope, and a typical spread.
_ROOT_ALPHA = (0.0, 0.7, 0.0, 0.0, 0.4)
_DELTA = (0.0, 1.5, 1.0, 0.5, 0.7)
_LAST_TAU = (-1.0, 1.0, 0.0, 0.5, 0.45)
_TAU_GAP = (0.4, 0.5, 0.0, 0.2, 0.3)
# A spread is lognormal about the typical one. Under a prior with a thinner lower tail, such as the conjugate one,
# items that are much alike would stretch the whole scale, to look less so.
_LOG_SPREAD_SD = 0.6

GROUP_MEAN_SD = 1.5
GROUP_LOG_SD_SD = 0.5


class Families(NamedTuple):
    """Under a beta prior there are none."""

    of: Ints  # each item parameter's family
    level_mean: Floats
    level_sd: Floats
    slope_mean: Floats
    slope_sd: Floats
    typical_spread: Floats


def build_families(categories: Ints, pooled: bool) -> Families:
    settings, first_tau = [_ROOT_ALPHA, _DELTA], {}
    for count in sorted(set(categories.tolist())):
        first_tau[count] = len(settings)
        settings += [_TAU_GAP] * (count - 2) + [_LAST_TAU]
    of = [[0, 1, *range(first_tau[count], first_tau[count] + count - 1)] for count in categories]
    return Families(np.concatenate(of), *np.array(settings)[: None if pooled else 0].T.copy())


@lean_kernel
def extremity(delta: float) -> float:
    """|delta|, rounded off at 0."""
    return math.sqrt(delta * delta + 0.25)


@lean_kernel
def spread_density(spread: float, typical: float) -> float:
    """The log prior of a spread's log."""
    return -((math.log(spread / typical) / _LOG_SPREAD_SD) ** 2) / 2


@lean_kernel
def beta_density(item: Floats, shapes: Floats, gradient: Floats) -> float:
    """Σ (a − 1)·log(x − low) + (b − 1)·log(high − x), with a row of `shapes` a kind. Adds to `gradient`."""
    density = 0.0
    for k in range(len(item)):
        a, b, low, high = shapes[min(k, 2)]
        above, below = max(item[k] - low, 1e-12), max(high - item[k], 1e-12)
        density += (a - 1) * math.log(above) + (b - 1) * math.log(below)
        gradient[k] += (a - 1) / above - (b - 1) / below
    return density


@lean_kernel
def residual(item: Floats, k: int, level: float, slope: float) -> float:
    """How far 2√alpha − 2 (k = 0), the last tau or the gap above tau lies from its family's line."""
    quantity = 2 * math.sqrt(item[0]) - 2 if k == 0 else item[k] if k == len(item) - 1 else item[k + 1] - item[k]
    return quantity - level - slope * (extremity(item[1]) - 1)


@lean_kernel
def pooled_density(
    item: Floats, family: Ints, lines: Floats, spreads: Floats, gradient: Floats, by_lines: Floats
) -> float:
    """The item's log density given `lines` (level, slope, level, …). Adds to both gradients."""
    # The mixture is ∝ exp(−(d² + m²)/2s²)·cosh(dm/s²)/s, for d = delta − level and m = slope.
    d, m, variance = item[1] - lines[2], lines[3], spreads[1] ** 2
    side, lean = math.tanh(d * m / variance), abs(d * m / variance)
    density = (
        lean
        + math.log1p(math.exp(-2 * lean))
        - (d * d + m * m) / variance / 2
        - math.log(spreads[1] * math.sqrt(item[0]))
    )
    gradient[0] -= 0.5 / item[0]
    gradient[1] -= (d - side * m) / variance
    by_lines[2] += (d - side * m) / variance
    by_lines[3] += (side * d - m) / variance
    for k in range(len(item)):
        if k == 1:
            continue
        f = family[k]
        off = residual(item, k, lines[2 * f], lines[2 * f + 1])
        pull = off / spreads[f] ** 2
        density -= off * pull / 2 + math.log(spreads[f])
        by_lines[2 * f] += pull
        by_lines[2 * f + 1] += pull * (extremity(item[1]) - 1)
        gradient[1] += pull * lines[2 * f + 1] * item[1] / extremity(item[1])
        if k == 0:
            gradient[0] -= pull / math.sqrt(item[0])
        elif k == len(item) - 1:
            gradient[k] -= pull
        else:
            gradient[k] += pull
            gradient[k + 1] -= pull
    return float(density)
