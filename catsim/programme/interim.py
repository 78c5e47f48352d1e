"""What a programme knows of its new items between calibrations: their cases, and a running estimate of each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel, lean_kernel
from calibration.coordinates import Coordinates
from calibration.items import Items
from calibration.marginal.priors import PriorLearner
from catsim.exam.sitting import Sitting
from catsim.programme.quick_fit import FIRST_FIT, Abilities, Fits, refit
from catsim.store.records import Cases

Records = NDArray[Any]

MARGIN = 1.02  # on the variance of b: about what a Rasch calibration's differs from a running estimate's
_REOPENED = 1.05  # the margin for an item that a calibration sent back, so that the next seldom does
_SPACING, _NODES = 0.25, 96  # abilities are counted on this grid, about the first examinee's
_WIDEST, _LEAST_VARIANCE = 2.0, 0.02  # bounds on one likelihood's SD and on the population's variance, for early days
# An item is fitted again when its cases have grown by half, or have gone this far towards (or past) those it requires.
_GROWTH, _APPROACH = 0.5, 0.6

_ITEM = np.dtype(
    [
        ("cases", float),  # valid ones
        ("required", float),  # the cases that its target SE is expected to take
        ("needed", float),  # further cases, for the whole goal; 0 or less while it is finished
        ("next_fit", float),  # at this many cases
        ("margin", float),  # on the variance of its b
    ]
)
_PEOPLE = np.dtype(
    [
        ("count", float),
        ("origin", float),  # the lowest node
        ("mean", float),
        ("squares", float),  # of the likelihoods' centres about their mean
        ("error_variance", float),  # the mean square of their SDs
        ("variance", float),  # of true abilities
        ("posterior_variance", float),  # of the average examinee
    ]
)


class Goal(NamedTuple):
    """An item is finished while it has `min_cases`, and either `target_se` or `max_cases`."""

    min_cases: float
    target_se: float = np.inf
    max_cases: float = np.inf


class Interim:
    """`pool` is the new items among the `banked` ones. `items` has a record for each of those, and `people` has one."""

    def __init__(self, pool: Ints, banked: Items, goal: Goal, prior: str) -> None:
        self.pool, self.goal, self._banked, self._prior = pool, goal, banked, prior
        self._has_target = bool(np.isfinite(goal.target_se))
        self.items, self.people = np.zeros(banked.size, _ITEM), np.zeros(1, _PEOPLE)
        self.items["required"] = max(FIRST_FIT, 5 / goal.target_se**2) * self._has_target  # as if PQ were 0.2
        self.items["needed"] = np.clip(self.items["required"], goal.min_cases, goal.max_cases)
        self.items["next_fit"], self.items["margin"] = FIRST_FIT if self._has_target else np.inf, MARGIN
        self.unfinished = len(pool)
        self.changes = 0  # how often an item has become finished, or unfinished again
        if self._has_target:
            self.fits = Fits.start(banked, 0.0, _NODES)
            self._counts = np.zeros((banked.size, banked.take(pool).categories.max(initial=2), _NODES), np.float32)
            self._examinees, self._next_prior = np.zeros(_NODES), 1.0
            self._learner: PriorLearner | None = None

    def add(self, sitting: Sitting, invalid: Ints) -> bool:
        """Take in a finished sitting. True if that changes which items are finished."""
        scored, row = sitting.examinee.block.scored, sitting.examinee.row
        likelihood = scored.likelihood_centre.item(row), scored.likelihood_sd.item(row)
        return self.add_person((sitting.items, sitting.scores, invalid), likelihood)

    def add_person(self, responses: tuple[Ints, Ints, Ints], likelihood: tuple[float, float]) -> bool:
        """The same, from their items, scores and reasons for being invalid, and their likelihood's centre and SD."""
        changes = self.changes
        if self._has_target:
            examinees = _place(self.people, self._examinees, self._counts, *responses, *likelihood)
            if examinees >= self._next_prior:
                self._update_prior(examinees)
        stale, finished = _count(self.items, responses[0], responses[2], self.goal.min_cases, self.goal.max_cases)
        self._note(finished, 0)
        if len(stale):
            self._refit(stale)
        return self.changes > changes

    def catch_up(self, cases: Cases) -> None:
        """Take in the valid cases of people who sat before the simulation."""
        seeded = cases.responses.where(np.isin(cases.responses.item, self.pool))
        if not self._has_target:
            self.items["cases"] += seeded.by_item
            self.items["needed"] -= seeded.by_item
            self._note(self.unfinished - int((self.items["needed"][self.pool] > 0).sum()), 0)
            return
        (start, items, scores), valid = seeded.in_order_of_person(), np.zeros(len(self.items), np.int8)
        for first, end, *likelihood in zip(
            start, start[1:], cases.likelihood_centre, cases.likelihood_sd, strict=False
        ):
            self.add_person((items[first:end], scores[first:end], valid), tuple(likelihood))

    def reopen(self, items: Ints, se: Floats) -> Ints:
        """Those of these items whose calibrated `se` misses the target short of `max_cases`. They go on collecting."""
        misses = np.isfinite(se) & (se > self.goal.target_se) & (self.items["cases"][items] < self.goal.max_cases)
        if len(short := items[misses].astype(np.int32)):
            self._refit(short)
            self.items["margin"][short] = _REOPENED * se[misses] ** 2 / self.fits.variance[short]
            self._refit(short)
        return short

    def set_margins(self, items: Ints, margins: Floats) -> None:
        """What a calibration's variance of b is expected to be, as a multiple of the running one."""
        self.items["margin"][items] = margins
        self._refit(items[self.items["cases"][items] > 0])

    def give_up(self, items: Ints) -> None:
        """From now on these count as finished, whatever their cases."""
        self._note(int((self.items["needed"][items] > 0).sum()), 0)
        self.items["cases"][items] = np.maximum(self.items["cases"][items], self.goal.min_cases)
        self.items["required"][items], self.items["needed"][items], self.items["next_fit"][items] = 0, 0, np.inf

    def variances(self) -> Floats:
        """Of each new item's b, on all its cases so far; infinite without any."""
        self._refit(self.pool[self.items["cases"][self.pool] > 0])
        return self.fits.variance[self.pool]

    def _refit(self, items: Ints) -> None:
        counted = self._counts, self.people, self._examinees
        self._note(*_refit(self.items, items, self.fits, *counted, *self.goal))

    def _note(self, finished: int, reopened: int) -> None:
        self.unfinished += reopened - finished
        self.changes += finished + reopened

    def _update_prior(self, examinees: float) -> None:
        """The first examinee places the items. A pooled prior is learned again each time examinees grow by half."""
        fits, pool, centre = self.fits, self.pool, float(self.people["mean"][0])
        if examinees == 1:
            fits.items.values[:] = fits.items.rescaled(1, centre).values
        if self._prior == "none" or not fits.estimated[pool, 0].any():
            self._next_prior = np.inf
            return
        new, is_pooled = fits.items.take(pool), self._prior == "pooled"
        if self._learner is None or examinees < 50:  # by then their mean is known well enough
            self._learner = PriorLearner(new, centre, self._banked if is_pooled else None)
        x = np.where(np.isfinite(fits.variance[pool, None]), Coordinates(new).of(new), np.nan)
        fits.prior.centre[pool], fits.prior.precision[pool] = self._learner.prior(
            x if is_pooled else None, fits.covariance[pool]
        )
        self._next_prior = max(20, examinees * (1 + _GROWTH))


@lean_kernel
def node_of(people: Records, centre: float, error_variance: float) -> int:
    """The node nearest to the posterior mean of an ability with this likelihood."""
    them = people[0]
    mean = them["mean"] + (centre - them["mean"]) * them["variance"] / (them["variance"] + error_variance)
    return int(min(max(round((mean - them["origin"]) / _SPACING), 0), _NODES - 1))


def abilities_of(centres: Floats, sds: Floats) -> tuple[Abilities, Ints]:
    """People with these likelihoods as a running estimate counts them, on the nodes in use; and each one's node."""
    people = np.zeros(1, _PEOPLE)
    used, node, examinees = np.unique(_nodes_of(people, centres, sds), return_inverse=True, return_counts=True)
    posterior_sd = float(np.sqrt(people["posterior_variance"][0]))
    return Abilities(people["origin"] + _SPACING * used, 1.0 * examinees, posterior_sd), node


@kernel
def _nodes_of(people: Records, centres: Floats, sds: Floats) -> Ints:
    return np.array([_join(people, centres[k], sds[k]) for k in range(len(centres))])


@lean_kernel
def _join(people: Records, centre: float, sd: float) -> int:
    """Add a likelihood to the population's moments. Returns its node."""
    them, error_variance = people[0], min(sd, _WIDEST) ** 2
    if not them["count"]:
        them["origin"] = centre - _SPACING * _NODES / 2
    them["count"] += 1
    count, deviation = float(them["count"]), centre - them["mean"]
    them["mean"] += deviation / count
    them["squares"] += deviation * (centre - them["mean"])
    them["error_variance"] += (error_variance - them["error_variance"]) / count
    them["variance"] = variance = max(them["squares"] / count - them["error_variance"], _LEAST_VARIANCE)
    them["posterior_variance"] += (1 / (1 / variance + 1 / error_variance) - them["posterior_variance"]) / count
    return node_of(people, centre, error_variance)


@lean_kernel
def _place(
    people: Records,
    examinees: Floats,
    counts: Floats,
    given: Ints,
    scores: Ints,
    invalid: Ints,
    centre: float,
    sd: float,
) -> float:
    """Count the examinee and their valid cases at their node. Returns the examinees so far."""
    node = _join(people, centre, sd)
    examinees[node] += 1
    for slot, item in enumerate(given):
        if invalid[slot] == 0:
            counts[item, scores[slot], node] += 1
    return float(people[0]["count"])


@kernel
def _count(items: Records, given: Ints, invalid: Ints, min_cases: float, max_cases: float) -> tuple[Ints, int]:
    """Count the valid cases. Returns the items that are then to be fitted again, and how many others are finished."""
    stale, found, finished = np.empty(len(given), np.int32), 0, 0
    for slot, j in enumerate(given):
        items[j]["cases"] += invalid[slot] == 0
        if items[j]["cases"] >= items[j]["next_fit"]:
            stale[found], found = j, found + 1
        else:
            finished += _update_needed(items, j, min_cases, max_cases)
    return stale[:found], finished


@kernel
def _refit(
    items: Records,
    rows: Ints,
    fits: Fits,
    counts: Floats,
    people: Records,
    examinees: Floats,
    min_cases: float,
    target_se: float,
    max_cases: float,
) -> tuple[int, int]:
    """Each one's variance is expected to fall as 1 / cases. Returns how many are finished, and how many reopened."""
    nodes = people[0]["origin"] + _SPACING * np.arange(_NODES)
    refit(fits, rows, counts, Abilities(nodes, examinees, np.sqrt(people[0]["posterior_variance"])))
    finished = reopened = 0
    for j in rows:
        item = items[j]
        item["required"] = item["cases"] * item["margin"] * fits.variance[j] / target_se**2
        gap = min(_GROWTH * item["cases"], _APPROACH * abs(item["required"] - item["cases"]))
        item["next_fit"] = item["cases"] + max(np.floor(gap), 1.0)
        change = _update_needed(items, j, min_cases, max_cases)
        finished, reopened = finished + (change > 0), reopened + (change < 0)
    return finished, reopened


@lean_kernel
def _update_needed(items: Records, j: int, min_cases: float, max_cases: float) -> int:
    """Returns 1 if that finishes the item, and −1 if it reopens it."""
    item = items[j]
    was_finished = item["needed"] <= 0
    item["needed"] = max(min(item["required"], max_cases), min_cases) - item["cases"]
    return int(item["needed"] <= 0) - int(was_finished)
