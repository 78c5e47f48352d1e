"""Seeding within an `Offer`: another policy proposes items, and each brings its whole set if that may be given."""

from collections.abc import Callable

import numpy as np

from calibration.arrays import Floats, Ints
from catsim.exam.offer import Offer
from catsim.programme.seeding import Seeding

_FOR_ENEMIES = 4  # further proposals, to take the place of those that an enemy bars


class ByUnit:
    """Each group has a `policy` of its own. Slots that no proposed unit fits into stay empty.

    A policy that `follows_needs` sees every item, so that any of a set's can call for it. Any other sees one a unit.
    """

    def __init__(self, policy: Callable[[], Seeding], offer: Offer, follows_needs: bool) -> None:
        self._offer, self._follows_needs = offer, follows_needs
        self._policies = [policy() for _ in offer.eligible]

    def publish(self, live: Ints) -> None:
        offer = self._offer
        self._members = {unit: items.tolist() for unit, items in offer.members(live).items()}
        self._smallest = min(map(len, self._members.values()), default=1)
        shown = live if self._follows_needs else np.array([items[0] for items in self._members.values()], np.int32)
        self._sizes = []
        for policy, eligible in zip(self._policies, offer.eligible, strict=True):
            policy.publish(own := shown[eligible[shown]])
            self._sizes.append(len(own))

    def choose(self, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        return self.choose_beside(np.empty(0, int), examinee, group, provisional, slots)

    def choose_beside(self, scored: Ints, examinee: int, group: int, provisional: Floats, slots: Ints) -> Ints:
        """With no enemy of the `scored` items, or of each other."""
        enemies, chosen = self._offer.enemies, list[int]()
        count = min(len(slots) // self._smallest + _FOR_ENEMIES * bool(enemies), self._sizes[group])
        if count:
            turns = np.minimum(np.arange(count), len(slots) - 1)
            proposed = self._policies[group].choose(examinee, group, provisional[turns], slots[turns])
            met = set(scored.tolist() if enemies else ())
            for unit in dict.fromkeys(self._offer.unit[proposed].tolist()):
                items = self._members[unit]
                is_barred = enemies and any(item in enemies and not met.isdisjoint(enemies[item]) for item in items)
                if len(chosen) + len(items) <= len(slots) and not is_barred:
                    chosen += items
                    met.update(items)
        return np.array(chosen, np.int32)
