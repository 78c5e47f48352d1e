"""The values that a scenario's distributions stand for."""

import numpy as np
from scipy.special import betaincinv, ndtri

from calibration.arrays import Floats
from catsim.scenario.settings import Difficulty


def quantiles(difficulty: Difficulty, at: int | Floats) -> Floats:
    """At these levels, or at this many evenly spaced ones. A beta's shapes follow from its mean and SD."""
    levels = (np.arange(at) + 0.5) / at if isinstance(at, int) else at
    if difficulty.min is None or difficulty.max is None or difficulty.sd < 1e-3:
        return np.asarray(difficulty.mean + difficulty.sd * ndtri(levels))
    width = difficulty.max - difficulty.min
    centre = (difficulty.mean - difficulty.min) / width
    weight = max(centre * (1 - centre) / (difficulty.sd / width) ** 2 - 1, 1e-6)
    return np.asarray(difficulty.min + width * betaincinv(centre * weight, (1 - centre) * weight, levels))
