"""Weighted seeding, for a delivery system that can only draw items at random by weight."""

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.streams import pick, stream, uniform
from catsim.programme.state import State

FILLER = 0.01  # the weight of a finished item, which then gets only the slots that no other can fill
_LUCK = 3  # SDs of a count of cases; in trials, from 1.5 to 6 did about equally well, and 0 worse
_LEAST = 1e-9  # of the largest weight, so that sums of weights keep every one


def weights_for(lacking: Floats) -> Floats:
    """n + 3√n for an item that lacks n cases. The second term keeps bad luck from leaving it just short."""
    cases = np.ceil(lacking).clip(0)
    return np.asarray(np.maximum(cases + _LUCK * np.sqrt(cases), FILLER))


class WeightedSeeding:
    """Each item is drawn from those that the examinee has not got yet, in proportion to the state's `weights`.

    An item of weight 0 is given only if the others are too few to fill the slots.
    """

    def __init__(self, key: int, state: State, slots: int) -> None:
        self._key, self._state, self._slots = key, state, slots

    def publish(self, live: Ints) -> None:
        assert self._state.weights is not None
        weighted = live[self._state.weights[live] > 0]
        self._live = weighted if len(weighted) >= self._slots else live
        weights = self._state.weights[self._live]
        self._edges = np.cumsum(np.append(0, np.maximum(weights / (weights.max(initial=0) or 1), _LEAST)))

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        return _sample(self._live, self._edges, min(len(slots), len(self._live)), self._key, examinee)


@kernel
def _sample(live: Ints, edges: Floats, count: int, key: int, examinee: int) -> Ints:
    """Item k owns the stretch from edges[k] to edges[k + 1]. A draw along the line skips the stretches already taken.

    Heavy items tend to be drawn first, so each then goes to a slot at random.
    """
    source, draws, left = stream(key, examinee), count, edges[-1]
    taken, items, found = np.empty(count, np.int32), np.empty(count, np.int32), 0  # `taken` is kept in order
    while found < count:
        point, place, draws = left * uniform(source, draws), 0, draws + 1
        while place < found and edges[taken[place]] <= point:
            point, place = point + edges[taken[place] + 1] - edges[taken[place]], place + 1
        k = np.searchsorted(edges, point, side="right") - 1
        if k == len(live) or (place > 0 and taken[place - 1] == k):  # by rounding
            continue
        for later in range(found, place, -1):
            taken[later] = taken[later - 1]
        taken[place], slot = k, pick(source, found, found + 1)
        items[found] = items[slot]
        items[slot], left, found = live[k], left - (edges[k + 1] - edges[k]), found + 1
    return items
