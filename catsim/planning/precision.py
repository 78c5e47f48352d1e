"""The valid cases that a Rasch item needs for a standard error."""

import numpy as np
from scipy.special import expit

from calibration.arrays import Floats, Ints
from catsim.scenario.distributions import abilities
from catsim.scenario.settings import Population


def cases_for(se: float, b: Floats, population: Population, test_length: int | None) -> Ints:
    """1 / (se²·I). A case gives I = E[pq / (1 + s²pq)], where s² is what the test leaves unknown of an ability."""
    levels = (np.arange(1000) + 0.5) / 1000
    theta = np.concatenate([abilities(group, levels) for group in population.members])
    weights = np.repeat([group.share for group in population.members], len(levels))
    weights /= weights.sum()
    variance = (theta - theta @ weights) ** 2 @ weights
    unknown = variance / (1 + variance * test_length / 4) if test_length else 0.0
    grid = np.linspace(b.min(), b.max(), 400)
    w = expit(theta - grid[:, None]) * expit(grid[:, None] - theta)
    information = np.exp(np.interp(b, grid, np.log(w / (1 + unknown * w) @ weights)))
    return np.ceil(np.minimum(1 / (se**2 * information), 1e12)).astype(np.int64)  # type: ignore[no-any-return]
