"""The valid cases that a Rasch item needs for a standard error."""

import numpy as np
from scipy.special import expit, ndtri

from calibration.arrays import Floats, Ints
from catsim.scenario.settings import Population


def abilities(population: Population) -> tuple[Floats, Floats]:
    """Points that stand for the population, and their weights."""
    z = ndtri((np.arange(200) + 0.5) / 200)
    weights = np.repeat([group.share for group in population.members], len(z))
    return np.concatenate(
        [group.mean + group.sd * z / z.std() for group in population.members]
    ), weights / weights.sum()


def cases_for(se: float, b: Floats, population: Population, test_length: int | None) -> Ints:
    """1 / (se²·I). A case gives I = E[pq / (1 + s²pq)], where s² is what the test leaves unknown of an ability."""
    theta, weights = abilities(population)
    variance = (theta - theta @ weights) ** 2 @ weights
    unknown = variance / (1 + variance * test_length / 4) if test_length else 0.0
    grid = np.linspace(b.min(), b.max(), 400)
    w = expit(theta - grid[:, None]) * expit(grid[:, None] - theta)
    information = np.exp(np.interp(b, grid, np.log(w / (1 + unknown * w) @ weights)))
    return np.ceil(np.minimum(1 / (se**2 * information), 1e12)).astype(np.int64)  # type: ignore[no-any-return]
