"""EAP under any mix of models, from each item's table of probabilities on a grid of abilities."""

import math
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import compiled_methods
from calibration.items import Items
from calibration.models.family import Kind
from calibration.normal import without_prior
from calibration.scoring.curves import ItemCurves, information_table, move_to
from calibration.scoring.scorer import Priors, mean_and_sd

MOST_NODES = 2000  # which only slopes of 20 or more call for
_FARTHEST = 20.0  # logits; an item beyond is so flat that it draws no estimate there


class Extent(NamedTuple):
    """What a grid must allow for, in tests drawn from some items."""

    lowest: float  # location
    highest: float
    steepest: float  # slope
    information: float  # the most that a test can have

    @staticmethod
    def of(items: Items, length: int) -> "Extent":
        known = np.flatnonzero(items.known)
        locations = items.values[known][items.kinds[known] == Kind.LOCATION].clip(-_FARTHEST, _FARTHEST)
        table = information_table(ItemCurves.of(items), known, np.quantile(locations, np.linspace(0, 1, 33)))
        information = np.sort(table)[:, -length:].sum(axis=1).max()
        return Extent(locations.min(), locations.max(), np.abs(items.a[known]).max(), information)


class Estimate(NamedTuple):
    theta: float
    se: float
    provisional: float


@compiled_methods
class Posterior(NamedTuple):
    """One person's posterior at a time, from a normal prior."""

    curves: ItemCurves
    prior_mean: float
    prior_sd: float
    nodes: Floats
    prior: Floats
    weights: Floats
    table: Floats  # items × categories × nodes; an item is filled when first given, since most of a big bank never is
    filled: Bools

    @staticmethod
    def of(items: Items, extent: Extent, mean: float, sd: float) -> "Posterior":
        """Sums on nodes one posterior SD and 1/slope apart err by about exp(−2π²), or 3e-9.

        The nodes run on until the prior is exp(−18) of what it is two logits past the farthest item.
        """
        spacing = 1 / max(math.sqrt(extent.information + 1 / sd**2), extent.steepest, 2)
        below, above = np.hypot(6 * sd, np.clip([mean - extent.lowest + 2, extent.highest + 2 - mean], 0, 24 * sd))
        count = 16 * math.ceil(((below + above) / spacing + 1) / 16)  # the processor takes 16 at a time
        nodes = np.linspace(mean - below, mean + above, min(count, MOST_NODES))
        prior, table = np.exp(-(((nodes - mean) / sd) ** 2) / 2), blank_table(items, nodes)
        return Posterior(ItemCurves.of(items), mean, sd, nodes, prior, prior.copy(), table, np.zeros(items.size, bool))

    def restart(self) -> None:
        for q in range(len(self.nodes)):
            self.weights[q] = self.prior[q]

    def multiply(self, item: int, score: int) -> tuple[float, float]:
        """Multiply the weights by one response's likelihood. Returns the posterior mean and SD."""
        nodes, weights = self.nodes, self.weights
        if not self.filled[item]:
            self.filled[item] = True
            for q in range(len(nodes)):
                move_to(self.curves, self.curves.model, item, nodes[q])
                for category in range(self.curves.categories[item]):
                    self.table[item, category, q] = max(self.curves.probability(category), 1e-100)
        likelihood = self.table[item, score]
        mass = first = second = 0.0
        for q in range(len(nodes)):
            # The floors keep far nodes out of the subnormal range, where arithmetic is slow.
            weights[q] = weight = weights[q] * likelihood[q] + 1e-200
            mass += weight
            first += weight * nodes[q]
            second += weight * nodes[q] ** 2
        return mean_and_sd(weights, mass, first, second)

    def normal_likelihood(self, items: Ints, scores: Ints) -> tuple[float, float]:
        """The centre and SD of the normal likelihood that would give these responses' posterior mean and SD."""
        self.restart()
        mean, sd = self.prior_mean, self.prior_sd
        for k in range(len(items)):
            mean, sd = self.multiply(items[k], scores[k])
        return without_prior(mean, sd**2, self.prior_mean, self.prior_sd)


@compiled_methods
class EapScorer(NamedTuple):
    """A `Scorer` by the posterior's mean and SD."""

    posterior: Posterior
    wide: Posterior

    @staticmethod
    def of(items: Items, priors: Priors, length: int) -> "EapScorer":
        """For tests of up to `length` of those `items` whose values are known."""
        extent = Extent.of(items, length)
        return EapScorer(*(Posterior.of(items, extent, priors.mean, sd) for sd in (priors.sd, priors.wide_sd)))

    def begin(self) -> Estimate:
        self.posterior.restart()
        return Estimate(self.posterior.prior_mean, self.posterior.prior_sd, self.posterior.prior_mean)

    def update(self, estimate: Estimate, item: int, score: int, may_stop: bool) -> Estimate:
        mean, sd = self.posterior.multiply(item, score)
        return Estimate(mean, sd, mean)

    def refine(self, estimate: Estimate, items: Ints, scores: Ints) -> Estimate:
        return estimate

    def likelihood(self, estimate: Estimate, items: Ints, scores: Ints) -> tuple[float, float]:
        if self.wide.prior_sd > self.posterior.prior_sd:
            return self.wide.normal_likelihood(items, scores)
        return without_prior(estimate.theta, estimate.se**2, self.posterior.prior_mean, self.posterior.prior_sd)


def blank_table(items: Items, nodes: Floats) -> Floats:
    """Items × categories × nodes. It takes memory only where it is written."""
    return np.empty((items.size, int(items.categories.max()), len(nodes)))
