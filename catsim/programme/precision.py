"""Precision seeding: give each examinee the items that most lack information and suit them best."""

import math

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.streams import pick, stream, uniform
from catsim.programme.interim import CASES, MEAN, NEEDED, VARIANCE, B, Interim

_CANDIDATES = 160  # in a larger pool, each examinee chooses among about this many
_FIRST_CASES = 8  # until then an item's estimate says too little to match it by


class PrecisionSeeding:
    """Each slot is filled at random with probability `random_share`, and whenever no item needs it."""

    def __init__(self, key: int, interim: Interim, random_share: float) -> None:
        self._key, self._interim, self._random_share = key, interim, random_share

    def publish(self, live: Ints) -> None:
        self._live, self._changes = live, -1

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        interim = self._interim
        if self._changes != interim.changes:
            self._open = self._live[interim.items[self._live, NEEDED] > 0]
            self._changes = interim.changes
        source = (self._key, examinee, self._random_share)
        return _choose(self._live, self._open, interim.items, interim.people, provisional, slots, *source)


@kernel
def _choose(
    live: Ints,
    unfinished: Ints,
    items: Floats,
    people: Floats,
    provisional: Floats,
    slots: Ints,
    key: int,
    examinee: int,
    random_share: float,
) -> Ints:
    """An item's weight is the cases that it needs, times (pq here / pq for the average examinee)⁴."""
    source, count = stream(key, examinee), len(slots)
    stride = max(1, len(unfinished) // max(_CANDIDATES, 2 * count))
    candidates = unfinished[pick(source, 0, stride) :: stride]
    hardness = np.empty(len(candidates))
    need = np.empty(len(candidates))
    weights = np.empty(len(candidates))
    for k, item in enumerate(candidates):
        hardness[k] = math.exp(items[item, B] - people[MEAN]) if items[item, CASES] >= _FIRST_CASES else 1.0
        need[k] = items[item, NEEDED]
    chosen, draws = np.full(count, -1, np.int32), 2 * count + 1
    for slot in range(count):
        trust = people[VARIANCE] / (people[VARIANCE] + 4 / max(slots[slot] - slot, 1e-9))
        odds, total = math.exp(trust * (provisional[slot] - people[MEAN])), 0.0
        for k in range(len(candidates)):
            weights[k] = need[k] * (odds * ((1 + hardness[k]) / (odds + hardness[k])) ** 2) ** 4
            total += weights[k]
        if total > 0 and uniform(source, 2 * slot + 1) >= random_share:
            left = total * uniform(source, 2 * slot + 2)
            for k in range(len(candidates)):
                if weights[k] > 0 and left >= 0:
                    chosen[slot], left = candidates[k], left - weights[k]
        while chosen[slot] < 0 or (chosen[:slot] == chosen[slot]).any():
            chosen[slot], draws = live[pick(source, draws, len(live))], draws + 1
        for k in range(len(candidates)):
            if candidates[k] == chosen[slot]:
                need[k] = 0.0
    return chosen
