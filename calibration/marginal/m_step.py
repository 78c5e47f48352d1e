"""Items from counts of people by category and node: Σ counts·log P + log prior, which EM and fixed abilities share."""

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.coordinates import Coordinates
from calibration.items import Items
from calibration.marginal.priors import ItemPrior, PriorLearner, no_prior
from calibration.marginal.skewed import SkewedPosteriors
from calibration.models.family import Kind
from calibration.result import Covariance

EXTREME_ADJUSTMENT = 0.3  # cases given to a category that nobody chose, as Winsteps moves an extreme score

_LEARNING_ROUNDS, _SETTLED = 6, 0.02  # fewer rounds serve once no estimate moves by this share of its SE


def starting_values(items: Items, category_counts: Ints, centre: float) -> Items:
    """A slope of 1, guessing of 0.2, and each location where the share of people who reach it would put it."""
    counts = category_counts + 0.5 * (np.arange(category_counts.shape[1]) < items.categories[:, None])
    below = counts.cumsum(axis=1)[:, :-1]
    locations = np.zeros(items.values.shape)
    locations[:, 1 : counts.shape[1]] = centre + np.log(below / (counts.sum(axis=1, keepdims=True) - below + 1e-9))
    start = np.select([items.kinds == Kind.SLOPE, items.kinds == Kind.GUESSING], [1.0, 0.2], locations)
    return items._replace(values=np.where(items.estimated, start, items.values))


class Objective:
    """For these items, in their `Coordinates`. `counts` are items × categories × nodes."""

    def __init__(self, items: Items, category_counts: Ints, centre: float, prior: ItemPrior | None = None) -> None:
        self.coordinates, self.prior = Coordinates(items, centre), prior or no_prior(items)
        exists = np.arange(category_counts.shape[1]) < items.categories[:, None]
        cases = np.maximum(category_counts.sum(axis=1, keepdims=True), 1)
        self._adjustment = EXTREME_ADJUSTMENT * (exists & (category_counts == 0)) / cases
        self._places = np.flatnonzero(self.coordinates.estimated.any(axis=0))

    def maximise(self, x: Floats, nodes: Floats, counts: Floats, until: float) -> Floats:
        """By Fisher scoring, halving any step that loses, until the steps are smaller than `until`."""
        counts = self._adjusted(counts)
        for _ in range(100):
            table, gradient, information = self._score(x, nodes, counts)
            moving = self.coordinates.estimated & ~self.coordinates.at_bound(x, gradient)
            system = information * moving[:, None] * moving[:, :, None] + 1e-8 * np.eye(x.shape[1])
            step = np.linalg.solve(system, (gradient * moving)[..., None])[..., 0]
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True, initial=0), 1)
            before = self._height(x, table, counts)
            for _ in range(12):
                moved = self.coordinates.bounded(x + step)
                lost = self._height(moved, self.coordinates.items(moved).probabilities(nodes), counts) < before - 1e-8
                if not lost.any():
                    break
                step[lost] /= 2
            x, distance = moved, np.abs(moved - x).max(initial=0)
            if distance < until:
                break
        return x

    def learn_prior(self, learner: PriorLearner, x: Floats, nodes: Floats, counts: Floats) -> Floats:
        """Alternate between the items and their prior. Returns the items' new point."""
        skewed, items = None, self.coordinates.items(x)
        for _ in range(_LEARNING_ROUNDS):
            covariance = np.linalg.inv(self.information(x, nodes, counts, observed=False))
            mean = self._allowing_for_locations(x, covariance)
            if (items.kinds == Kind.GUESSING)[self.coordinates.estimated].any():
                skewed = skewed or SkewedPosteriors(items, x, covariance, nodes, counts)
                mean[skewed.rows, :3], covariance[skewed.rows, :3, :3] = skewed.moments(self.prior)
            self.prior = learner.prior(mean, covariance)
            x, before = self.maximise(x, nodes, counts, until=np.inf), x
            if (np.abs(x - before) < _SETTLED * np.sqrt(np.einsum("jpp->jp", covariance))).all():
                break
        return x

    def posterior_means(
        self, x: Floats, nodes: Floats, counts: Floats, at_mode: Covariance
    ) -> tuple[Items, Covariance]:
        """The items and their covariance, with the posterior's own mean and shape where a mode describes it poorly."""
        normal = np.linalg.inv(self.information(x, nodes, counts, observed=False))
        items = self.coordinates.items(self._allowing_for_locations(x, normal))
        if not (items.kinds == Kind.GUESSING)[self.coordinates.estimated].any():
            return items, at_mode
        skewed = SkewedPosteriors(items, x, normal, nodes, counts)
        rows, own, (_, exact) = skewed.rows, at_mode.own.copy(), skewed.moments(self.prior)
        items.values[rows, :3], quantiles = skewed.summary(self.prior)
        values, vectors = np.linalg.eigh(exact - normal[rows, :3, :3])
        own[rows, :3, :3] += (vectors * np.maximum(values, 0)[:, None]) @ vectors.swapaxes(1, 2)
        lower, upper = (np.full(x.shape, end) for end in at_mode.ends)
        centre, sd = self.coordinates.of(items)[rows, :3], np.sqrt(np.einsum("jpp->jp", exact)) + 1e-9
        lower[rows, :3], upper[rows, :3] = (quantiles - centre) / sd
        return items, at_mode._replace(own=own, ends=(np.minimum(lower, -1), np.maximum(upper, 1)))

    def _allowing_for_locations(self, x: Floats, covariance: Floats) -> Floats:
        """The mode `x`, moved to where the posterior's mass is, by Laplace's approximation.

        The data place a location to within a width proportional to 1/a. So each location that they, and not the prior,
        decide adds −log a to the marginal log density. A mode overlooks that, and favours steep slopes.
        """
        estimated = self.coordinates.estimated
        from_data = 1 - np.einsum("jpq,jqp->jp", covariance, self.prior.precision)
        locations = (from_data * (self.coordinates.items(x).kinds == Kind.LOCATION)).sum(axis=1, keepdims=True)
        return self.coordinates.bounded(x - locations * covariance[:, :, 0] * estimated * estimated[:, :1])

    def information(self, x: Floats, nodes: Floats, counts: Floats, observed: bool = True) -> Floats:
        """Items × parameters × parameters, with 1 on the diagonal for what is not estimated.

        The observed information is the fall in the gradient. The expected stands in where that is not positive.
        """
        counts, estimated = self._adjusted(counts), self.coordinates.estimated
        _, gradient, expected = self._score(x, nodes, counts)
        padding = np.eye(x.shape[1]) * (~estimated[:, None] + 1e-8)
        if not observed or not estimated[:, 0].any():  # without a slope the two are the same
            return np.asarray(expected + padding)
        fall = np.zeros_like(expected)
        for place in self._places:
            step = 1e-7 * estimated * (np.arange(x.shape[1]) == place)
            fall[:, place] = (gradient - self._score(x + step, nodes, counts)[1]) / 1e-7
        fall = (fall + fall.swapaxes(1, 2)) / 2 + padding
        is_positive = np.linalg.eigvalsh(fall - expected / 5).min(axis=1, initial=1) > 0
        return np.where(is_positive[:, None, None], fall, expected + padding)

    def _adjusted(self, counts: Floats) -> Floats:
        return np.asarray(counts + self._adjustment[:, :, None] * counts.sum(axis=1, keepdims=True))

    def _score(self, x: Floats, nodes: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """The table of probabilities, the gradient, and the expected information."""
        curves, places = self.coordinates.items(x).curves(nodes), self._places
        cells = counts.shape[1] * counts.shape[2]
        scores = curves.by_parameter[:, places].reshape(len(x), len(places), cells)
        expected = (curves.probability * counts.sum(axis=1, keepdims=True)).reshape(len(x), 1, cells)
        gradient, information = np.zeros(x.shape), np.zeros((*x.shape, x.shape[1]))
        gradient[:, places] = (scores @ counts.reshape(len(x), cells, 1))[..., 0]
        information[:, places[:, None], places] = (scores * expected) @ scores.swapaxes(1, 2)
        rates, (centre, precision) = self.coordinates.rates(x), self.prior
        gradient = gradient * rates - np.einsum("jpq,jq->jp", precision, x - centre)
        return curves.probability, gradient, information * rates[:, None] * rates[:, :, None] + precision

    def _height(self, x: Floats, table: Floats, counts: Floats) -> Floats:
        return np.asarray(np.einsum("jkq,jkq->j", counts, np.log(table + 1e-300)) + self.log_prior(x))

    def log_prior(self, x: Floats) -> Floats:
        off = x - self.prior.centre
        return np.asarray(-np.einsum("jp,jpq,jq->j", off, self.prior.precision, off) / 2)
