"""What the pool's items may truly be, given their calibration. Each replication takes one draw as its truth."""

import numpy as np
from scipy.special import log_expit, softmax

from calibration import Calibration, Items
from calibration.arrays import Bools, Floats
from calibration.coordinates import Coordinates
from calibration.marginal.m_step import starting_values
from calibration.models import PCM, RASCH
from calibration.models.family import Kind
from catsim.forecasting.people import People
from catsim.forecasting.standing import Standing

_GRID = np.linspace(-10, 10, 401)  # difficulties and abilities, about the mean ability
_STEP = _GRID[1] - _GRID[0]
_ENOUGH = 10  # estimated items, to stand for the rest of a generated pool
_PLAN_ITEMS = 2  # the scenario's spread of difficulty counts for this many items
_WIDEST = 9.0  # a bound on any variance, since an estimate at its bound has a vast one


class Beliefs:
    """An estimated item is drawn from its posterior. An unseen one is like those, or like the scenario's.

    The forecast turns on the most extreme items, and an extreme estimate is partly luck. Items with a slope were
    calibrated under a prior that allows for that. Rasch and PCM items get one here: the spread of the pool itself.
    """

    def __init__(self, standing: Standing, result: Calibration, people: People, planned: Items, is_named: bool) -> None:
        """`planned` is the scenario's pool, which `is_named` if a file gives each item's values."""
        self._centre, seen, fitted = people.moments[0], len(standing.in_file), standing.fitted
        self._placed = fitted.known & (standing.cases > 0) & np.isfinite(standing.se)
        self._sound, self._is_named = self._placed & ~standing.withdraw, is_named
        own = fitted.take(np.arange(seen))
        blank = starting_values(own.unknown(), np.zeros((seen, own.categories.max()), np.int64), self._centre)
        own = own.with_values(~self._placed[:seen], blank.take(~self._placed[:seen]))
        self._items = Items.joined(own, planned.take(standing.in_plan[seen:]))
        self._coordinates = Coordinates(self._items, self._centre)
        self._x, width = self._coordinates.of(self._items), self._items.values.shape[1]

        assert result.covariance
        every = np.zeros((result.items.size, width, width))
        within = np.nan_to_num(result.covariance.within_items, posinf=_WIDEST)[:, :width, :width]
        every[result.covariance.rows, : within.shape[1], : within.shape[1]] = within
        covariance = np.concatenate([every[standing.in_file], np.zeros((fitted.size - seen, width, width))])
        free = self._coordinates.estimated & self._placed[:, None]
        covariance *= free[:, :, None] & free[:, None]
        self._pool_partial_credit(covariance)
        variances, axes = np.linalg.eigh(covariance)
        self._roots = axes * np.sqrt(variances.clip(0, _WIDEST))[:, None]

        self._rasch = np.flatnonzero(self._placed & (fitted.model == RASCH))
        self._below = _rasch_posteriors(standing, people, self._sound, planned.b)[self._rasch].cumsum(axis=1)
        paired = self._sound & (standing.in_plan >= 0) & is_named
        self._misses = fitted.b[paired] - planned.b[standing.in_plan[paired]] if paired.any() else np.zeros(1)

    def draw(self, rng: np.random.Generator) -> Items:
        x = self._x + np.einsum("jpq,jq->jp", self._roots, rng.standard_normal(self._x.shape))
        is_location, count = self._items.kinds == Kind.LOCATION, len(self._rasch)
        node = (self._below[:, :-1] < rng.random((count, 1))).sum(axis=1)
        b = self._centre + _GRID[node] + _STEP * rng.uniform(-0.5, 0.5, count)
        x[self._rasch] = np.where(is_location[self._rasch], b[:, None], 0)
        for _, _, rows in self._items.alike():
            unplaced, like = rows[~self._placed[rows]], rows[self._sound[rows]]
            if self._is_named:  # their values are as far out as those of the others proved
                x[unplaced] += is_location[unplaced] * rng.choice(self._misses, (len(unplaced), 1))
            elif len(like) >= _ENOUGH:
                x[unplaced] = x[rng.choice(like, len(unplaced))]
        return self._coordinates.items(self._coordinates.bounded(x))

    def _pool_partial_credit(self, covariance: Floats) -> None:
        """Estimates x with covariance C, in a pool of mean m and covariance S, become m + S(S + C)⁻¹(x − m)."""
        for _, categories, rows in self._items.alike():
            if self._items.model[rows[0]] == PCM and len(rows := rows[self._sound[rows]]) > categories:
                steps = slice(1, categories)
                x, own = self._x[rows, steps], covariance[rows, steps, steps]
                mean, spread = x.mean(axis=0), np.eye(categories - 1)
                for _ in range(20):
                    gain = spread @ np.linalg.inv(spread + own)
                    pooled, left = mean + np.einsum("jpq,jq->jp", gain, x - mean), gain @ own
                    mean, squares = pooled.mean(axis=0), np.atleast_2d(np.cov(pooled.T)) + left.mean(axis=0)
                    spread = (len(rows) * squares + np.eye(categories - 1)) / (len(rows) + 1)
                self._x[rows, steps], covariance[rows, steps, steps] = pooled, left


def _rasch_posteriors(standing: Standing, people: People, sound: Bools, planned: Floats) -> Floats:
    """Items × `_GRID`, under a normal prior that EM fits to the `sound` Rasch items.

    It is no normal curve for an item that few got wrong. With an ability's posterior N(m, v), a right answer has the
    chance logistic((m − b) / √(1 + πv/8)).
    """
    is_rasch, centre = standing.fitted.model == RASCH, people.moments[0]
    cases = standing.responses.to_items(is_rasch).of_persons(people.counted)
    node = np.searchsorted(_GRID[:-1] + _STEP / 2, people.mean - centre)[cases.person]
    shape = cases.items, 2, len(_GRID)
    counts = np.bincount(np.ravel_multi_index((cases.item, cases.score, node), shape), minlength=np.prod(shape))
    z = (_GRID[:, None] - _GRID) / np.sqrt(1 + np.pi * people.variance[people.counted].mean() / 8)
    likelihood = counts.reshape(cases.items, -1) @ np.vstack([log_expit(-z), log_expit(z)])
    own, mean, variance = likelihood[is_rasch & sound], 0.0, (start := max(planned.var(), 1.0))
    for _ in range(20 if len(own) > 2 else 0):
        posterior = softmax(own - (_GRID - mean) ** 2 / variance / 2, axis=1).sum(axis=0)
        mean = posterior @ _GRID / len(own)
        variance = (posterior @ (_GRID - mean) ** 2 + _PLAN_ITEMS * start) / (len(own) + _PLAN_ITEMS - 1)
    return np.asarray(softmax(likelihood - (_GRID - mean) ** 2 / variance / 2, axis=1))
