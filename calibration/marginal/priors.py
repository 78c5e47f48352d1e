"""Priors on items with a slope: normal in log a, b and logit c. Rasch and PCM items have none.

The `textbook` prior is log a ~ N(0, 0.5²), b ~ N(centre, 2²) and logit c ~ N(−1.39, 0.5²). The `pooled` prior starts
from that and the bank, and learns its mean and covariance from the new items of each model, by empirical Bayes. A bank
is a selected sample, so it counts for only a few items however large it is.
"""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.coordinates import Coordinates
from calibration.items import Items
from calibration.models.family import Kind

_TRAITS = (Kind.SLOPE, Kind.LOCATION, Kind.GUESSING)  # log a, the mean location, and logit c
_TEXTBOOK_MEAN, _TEXTBOOK_SD = np.array([0.0, 0.0, -1.39]), np.array([0.5, 2.0, 0.5])

# These were chosen on simulated online calibrations (benchmarks/priors.py).
_TEXTBOOK_ITEMS, _BANK_ITEMS = 4, 8  # how many items each counts for
_MEAN_ITEMS = np.array([3, 3, 30])  # guessing follows from the number of options, which new items share
_LEAST_SD = np.array([0.15, 0.5, 0.3])  # a bank may hold its slopes or its guessing equal; new items are not
# Weak data overstate the correlations, along the ridge of a, b and c, and understate the variance of the slopes.
_CAUTION = np.array([[1.15, 0.5, 0.5], [0.5, 1, 0.5], [0.5, 0.5, 1]])
_STEP_SD = 2.5  # of a step about its item's mean


class ItemPrior(NamedTuple):
    """A normal density of each item's `Coordinates`."""

    centre: Floats  # items × parameters
    precision: Floats  # items × parameters × parameters; 0 where there is no prior

    def take(self, rows: Ints) -> "ItemPrior":
        return ItemPrior(self.centre[rows], self.precision[rows])


def no_prior(items: Items) -> ItemPrior:
    return ItemPrior(np.zeros(items.values.shape), np.zeros((*items.values.shape, items.values.shape[1])))


class PriorLearner:
    """The prior on `items`, about abilities near `centre`. Without a `bank` it starts as the textbook's.

    A bank's own items that are `recalibrated` learn apart from the new ones. An adaptive test gives its steepest items
    most, and to pull those towards the new ones would bias a link through them.
    """

    def __init__(
        self, items: Items, centre: float, bank: Items | None = None, recalibrated: Bools | None = None
    ) -> None:
        self._items, self._traits = items, _traits(items)
        self._starts = []
        kind = 2 * items.model + (0 if recalibrated is None else recalibrated)
        for rows in (np.flatnonzero(kind == own) for own in np.unique(kind[items.estimated[:, 0]])):
            model = items.model[rows[0]]
            mean, covariance = _TEXTBOOK_MEAN + np.array([0, centre, 0]), np.diag(_TEXTBOOK_SD**2)
            weight = _TEXTBOOK_ITEMS
            if bank is not None and (alike := bank.take(bank.known & (bank.model == model) & (bank.a > 0))).size:
                coordinates = Coordinates(alike, centre)
                traits = np.einsum("jtp,jp->jt", _traits(alike), coordinates.bounded(coordinates.of(alike)))
                mean, covariance = _pooled(mean, covariance, weight, traits, np.diag(_LEAST_SD**2) * alike.size)
                weight += min(alike.size, _BANK_ITEMS)
            self._starts.append((rows, mean, covariance, weight))

    def prior(self, x: Floats | None = None, covariance: Floats | None = None) -> ItemPrior:
        """At the start, or else given each item's posterior mode and covariance. An item with NaN has no say."""
        prior = no_prior(self._items)
        for rows, mean, spread, weight in self._starts:
            traits, has = self._traits[rows], self._traits[rows[0]].any(axis=1)
            if x is not None and covariance is not None and (known := np.isfinite(x[rows]).all(axis=1)).any():
                uncertainty = (traits @ covariance[rows] @ traits.swapaxes(1, 2))[known].sum(axis=0)
                mean, spread = _pooled(
                    mean, spread, weight, np.einsum("jtp,jp->jt", traits, x[rows])[known], uncertainty
                )
                spread = spread * _CAUTION
            elif weight > _TEXTBOOK_ITEMS:  # wide at first, so that slopes unlike the bank's can show it
                spread = spread + np.diag([_TEXTBOOK_SD[0] ** 2, 0, 0])
            is_step = self._items.kinds[rows] == Kind.LOCATION
            about_mean = is_step[:, :, None] * (np.eye(is_step.shape[1]) - traits[:, None, 1])
            joint = traits[:, has].swapaxes(1, 2) @ np.linalg.inv(spread[has][:, has]) @ traits[:, has]
            prior.centre[rows], prior.precision[rows] = mean @ (traits > 0), joint + about_mean / _STEP_SD**2
        return prior


def _traits(items: Items) -> Floats:
    """Items × traits × parameters: the weights that give each of `_TRAITS` from an item's coordinates."""
    belongs = (items.kinds[:, None] == np.array(_TRAITS)[:, None]) & items.estimated[:, None]
    return np.asarray(belongs / np.maximum(belongs.sum(axis=2, keepdims=True), 1))


def _pooled(mean: Floats, covariance: Floats, weight: float, traits: Floats, more: Floats) -> tuple[Floats, Floats]:
    """The predictive moments of a normal–inverse-Wishart model, after these `traits`. `more` adds to their squares.

    The `covariance` counts for `weight` items, and the `mean` for only a few, since new items may well differ in level.
    """
    items = len(traits)
    centre = (_MEAN_ITEMS * mean + traits.sum(axis=0)) / (_MEAN_ITEMS + items)
    moved = np.sqrt(_MEAN_ITEMS) * (mean - centre)
    squares = (traits - centre).T @ (traits - centre) + np.outer(moved, moved)
    return centre, (weight * covariance + squares + more) / (weight + items) * (1 + 1 / (_MEAN_ITEMS.min() + items))
