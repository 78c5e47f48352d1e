"""Marginal maximum likelihood by EM, with each group's abilities normal."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from calibration.likelihood import add_moments, build_patterns, expected_counts
from calibration.links import require_linked_items
from calibration.rasch.difficulties import MAX_LOGIT, adjusted_totals, fixed_person
from calibration.rasch.results import Abilities, MarginalDifficulties
from calibration.responses import DataError, Responses

_MAX_GRIDS = 30
_MAX_NODES = 240
_SD_RANGE = (0.05, 8.0)
_TOLERANCE = 3e-5


def free(responses: Responses, group: ArrayLike | None = None) -> MarginalDifficulties:
    """Calibrate every item, on a scale where group 0 has a mean ability of 0."""
    return _calibrate(responses, np.full(responses.items, np.nan), group, one_cycle=False)


def fixed_item(
    responses: Responses, bank: ArrayLike, group: ArrayLike | None = None, *, one_cycle: bool = False
) -> MarginalDifficulties:
    """Calibrate the items for which `bank` is NaN, with the others held at its values (MEM).

    Adaptive data need all the responses that items were selected by. With `one_cycle` (OEM), abilities'
    posteriors come from the bank's items alone.
    """
    return _calibrate(responses, checked_bank(responses, bank), group, one_cycle)


def checked_bank(responses: Responses, bank: ArrayLike) -> Floats:
    values = np.array(bank, float)
    if values.shape != (responses.items,) or (np.abs(values) > MAX_LOGIT).any():
        raise DataError("the bank must hold a difficulty in logits for each item, or NaN for a new one")
    if not (~np.isnan(values))[responses.item].any():
        raise DataError("nobody answered an item of the bank, so nothing links the data to it")
    return values


def _calibrate(responses: Responses, bank: Floats, group: ArrayLike | None, one_cycle: bool) -> MarginalDifficulties:
    if not len(responses.score):
        raise DataError("there are no responses")
    cases, right, extreme = adjusted_totals(responses)
    banked = ~np.isnan(bank)
    require_linked_items(responses, banked)
    # At its maximum an extreme item's likelihood is 1. So it takes no part, and is placed afterwards.
    apart = extreme & ~banked
    telling = responses.where(~apart[responses.item])
    if not len(telling.score):
        raise DataError("every item was answered all right or all wrong")
    model = _Model(telling, bank, *responses.groups(group), (right * ~apart)[~banked])
    centre, spread = _rough_population(responses.person, responses.item, responses.score, bank, responses.persons)
    b: Floats = np.log((cases - right + 0.5) / (right + 0.5))[~banked] + centre
    point = np.concatenate([b, np.repeat([centre, math.log(spread)], model.groups)])
    converged = False
    for _ in range(_MAX_GRIDS):
        model.place_grid(point)
        point, converged = _accelerated(lambda start: model.cycle(start, one_cycle), point, model.grid_suits)
        if model.grid_suits(point):
            break
    b, mean, sd = model.split(point)
    converged &= bool(sd.max() < 0.99 * _SD_RANGE[1])  # at its cap, a population was running away
    theta, variance, information, scale_variance = model.precision(point, anchored=bool(banked.any()))
    origin = 0.0 if banked.any() else mean[0]
    estimate, se = bank.copy(), np.full(responses.items, np.nan)
    estimate[~banked] = np.where(cases[~banked] > 0, b - origin, np.nan)
    se[~banked] = np.where(cases[~banked] > 0, np.sqrt(1 / information + scale_variance), np.nan)
    abilities = Abilities(theta - origin, variance, own=True)
    placed = fixed_person(responses.of_items(apart), abilities.mean, correction="none")
    estimate[apart], se[apart] = placed.b, np.sqrt(placed.se**2 + scale_variance)
    return MarginalDifficulties(
        estimate, se, cases, extreme, abilities, mean - origin, sd, scale_variance**0.5, converged
    )


class _Model:
    """A point lists the new items' difficulties, the groups' means, and their log SDs."""

    def __init__(self, responses: Responses, bank: Floats, group: Ints, groups: int, right: Floats) -> None:
        new = np.isnan(bank)
        self.groups, self._group, self._right, self._items = groups, group, right, int(new.sum())
        self._bank, self._responses, self._new = bank, responses, responses.of_items(new)
        rows = 2 * self._items
        self._patterns = build_patterns(
            self._new.person, 2 * self._new.item + self._new.score, rows + group, rows + groups
        )
        longest = np.quantile(np.bincount(responses.person), 0.95)
        self._spacing = min(0.5, 2.6 / math.sqrt(max(longest, 1)))  # 1.3 of the least posterior SD

    def split(self, point: Floats) -> tuple[Floats, Floats, Floats]:
        b, mean, log_sd = np.split(point, [self._items, self._items + self.groups])
        return b, mean, np.exp(np.clip(log_sd, *np.log(_SD_RANGE)))

    def place_grid(self, point: Floats) -> None:
        """Nodes for these populations, and on them each person's likelihood from the bank's items."""
        _, mean, sd = self.split(point)
        low, high = (mean - 6 * sd).min(), (mean + 6 * sd).max()
        count = min(8 * math.ceil((high - low) / min(self._spacing, sd.min() / 2) / 8), _MAX_NODES)
        self._nodes = np.linspace(low, high, count)
        self._table, self._counts = np.ones((2, self._patterns.ones + 1 + len(self._patterns.pairs), count))
        if self._items < len(self._bank):
            distance, responses = self._nodes - self._bank[:, None], self._responses
            logs = np.nan_to_num(np.stack([log_expit(-distance), log_expit(distance)], axis=1))
            known = _log_likelihoods(responses.person, responses.item, responses.score, logs, responses.persons)
            known -= known.max(axis=1, keepdims=True)
            self._patterns = self._patterns._replace(known=np.exp(np.maximum(known, -230, out=known), out=known))

    def grid_suits(self, point: Floats) -> bool:
        (_, mean, sd), nodes = self.split(point), self._nodes
        covered = nodes[0] <= (mean - 4.8 * sd).min() and nodes[-1] >= (mean + 4.8 * sd).max()
        return bool(covered and (nodes[1] - nodes[0] <= sd.min() or len(nodes) == _MAX_NODES))

    def cycle(self, point: Floats, bank_only: bool) -> tuple[Floats, float]:
        """One E and M step, and the log-likelihood before it."""
        b, nodes = self.split(point)[0], self._nodes
        cases, people, log_likelihood = self._expect(point, bank_only)
        for _ in range(30):
            p = expit(nodes - b[:, None])
            step = np.clip(((cases * p).sum(axis=1) - self._right) / ((cases * p * (1 - p)).sum(axis=1) + 1e-12), -1, 1)
            b = b + step
            if np.abs(step).max(initial=0) < 1e-3:
                break
        people = (people + 1e-300) / (people + 1e-300).sum(axis=1, keepdims=True)
        mean = (people * nodes).sum(axis=1)
        sd = np.clip(np.sqrt((people * (nodes - mean[:, None]) ** 2).sum(axis=1)), *_SD_RANGE)
        # Without a bank nothing holds the origin, and the grid's edges would push it slowly for ever.
        origin = mean[0] - self.split(point)[1][0] if self._items == len(self._bank) else 0.0
        return np.concatenate([b - origin, mean - origin, np.log(sd)]), log_likelihood

    def precision(self, point: Floats, anchored: bool) -> tuple[Floats, Floats, Floats, float]:
        """Abilities' posterior means and variances, each new item's information, and the variance that all share.

        By Louis' identity an item has Σ E[pq] − v·(pq)², for posterior variances v. The shared part comes from the
        information about moving all new items at once, less what the items' own errors already allow for.
        """
        (b, _, sd), new = self.split(point), self._new
        cases, moments = self._expect(point, False)[0], np.zeros((2, new.persons))
        add_moments(self._patterns, self._table, self._nodes, np.empty(len(self._nodes)), moments)
        theta, variance = moments[0], np.maximum(moments[1] - moments[0] ** 2, 1e-12)
        lost, own = _information(new.person, new.item, np.exp(theta), variance, np.exp(b))
        p = expit(self._nodes - b[:, None])
        complete = (cases * p * (1 - p)).sum(axis=1)
        information = np.maximum(complete - lost, complete / 10) + 1e-300
        prior = sd[self._group] ** -2
        unknown = np.minimum(variance, 1 / (own + prior))
        together = (own - unknown * own**2).sum()
        if anchored:  # the population's mean is free to follow
            together -= (unknown * own * prior).sum() ** 2 / ((prior - unknown * prior**2).sum() + 1e-300)
        return (theta, variance, information, max(1 / max(together, 1e-2) - 1 / max(information.sum(), 1e-2), 0.0))

    def _expect(self, point: Floats, bank_only: bool) -> tuple[Floats, Floats, float]:
        """The expected people at each node for each new item and each group, and the log-likelihood."""
        (b, mean, sd) = self.split(point)
        nodes = self._nodes
        table = self._table
        rows = 2 * self._items
        table[0:rows:2], table[1:rows:2] = (
            (1, 1) if bank_only else (expit(b[:, None] - nodes), expit(nodes - b[:, None]))
        )
        table[rows : rows + self.groups] = softmax(-(((nodes - mean[:, None]) / sd[:, None]) ** 2) / 2, axis=1)
        log_likelihood = expected_counts(self._patterns, table, self._counts, np.empty(len(nodes)))
        return (
            self._counts[0:rows:2] + self._counts[1:rows:2],
            self._counts[rows : rows + self.groups],
            log_likelihood,
        )


def _accelerated(
    cycle: Callable[[Floats], tuple[Floats, float]], point: Floats, allowed: Callable[[Floats], bool]
) -> tuple[Floats, bool]:
    """EM's fixed point, by Varadhan and Roland's SQUAREM, and whether it was reached. It stops if not `allowed`."""
    longest = 4.0
    for _ in range(300):
        first, before = cycle(point)
        if np.abs(first - point).max() < _TOLERANCE:
            return first, True
        second, _ = cycle(first)
        change, bend = first - point, second - 2 * first + point
        length = min(max(math.sqrt((change**2).sum() / ((bend**2).sum() + 1e-300)), 1.0), longest)
        leap, after = cycle(point + 2 * length * change + length**2 * bend)
        good = after > before - 1  # a small loss is worth a long leap
        point, longest = (leap, max(longest, 4 * length)) if good else (second, max(length / 4, 1.0))
        if not allowed(point):
            break
    return point, False


@kernel
def _rough_population(person: Ints, item: Ints, score: Ints, bank: Floats, persons: int) -> tuple[float, float]:
    """The mean and SD, too wide if anything, of people's log odds plus the mean banked difficulty they met."""
    sums = np.zeros((persons, 4))
    for r in range(len(item)):
        sums[person[r], score[r]] += 1
        if not math.isnan(bank[item[r]]):
            sums[person[r], 2] += 1
            sums[person[r], 3] += bank[item[r]]
    centre = sums[:, 3].sum() / max(sums[:, 2].sum(), 1)
    theta = np.log((sums[:, 1] + 0.5) / (sums[:, 0] + 0.5)) + (sums[:, 3] + centre) / (sums[:, 2] + 1)
    return theta.mean(), max(theta.std(), 0.3)


@kernel
def _log_likelihoods(person: Ints, item: Ints, score: Ints, logs: Floats, persons: int) -> Floats:
    """Persons × nodes, from log probabilities by item, score and node."""
    sums = np.zeros((persons, logs.shape[2]))
    for r in range(len(item)):
        i, j, x = np.uint32(person[r]), np.uint32(item[r]), np.uint32(score[r])
        for q in range(logs.shape[2]):
            sums[i, q] += logs[j, x, q]
    return sums


@kernel
def _information(
    person: Ints, item: Ints, exp_theta: Floats, variance: Floats, hardness: Floats
) -> tuple[Floats, Floats]:
    """Σ v·(pq)² for each item, and Σ pq for each person."""
    lost, own = np.zeros(len(hardness)), np.zeros(len(exp_theta))
    for r in range(len(item)):
        i, j = person[r], item[r]
        w = exp_theta[i] * hardness[j] / (exp_theta[i] + hardness[j]) ** 2
        lost[j] += variance[i] * w * w
        own[i] += w
    return lost, own
