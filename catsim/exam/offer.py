"""What limits the new items that an examinee may be seeded with: their group, the items' sets, and enemies."""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Ints
from catsim.errors import CatsimError, listed
from catsim.exam.pools import Pools
from catsim.scenario.conditions import ConditionError, column, matching
from catsim.scenario.forms import ANCHOR_DESIGNS
from catsim.scenario.settings import Scenario


class Offer(NamedTuple):
    """A unit is a set, or an item that is in none. It is known by its first item."""

    eligible: Bools  # groups × items; a set is eligible only as a whole
    unit: Ints  # of each item
    enemies: dict[int, frozenset[int]]  # of each new item that has any

    def members(self, items: Ints) -> dict[int, Ints]:
        """These items, by unit."""
        in_order = items[np.argsort(self.unit[items], kind="stable")]
        units, starts = np.unique(self.unit[in_order], return_index=True)
        return dict(zip(units.tolist(), np.split(in_order, starts[1:]), strict=False))

    def first(self, items: Ints, most: int | None = None) -> Ints:
        """Up to `most` of these items, in whole units."""
        items = self._whole(items)
        return self._whole(items[np.argsort(self.unit[items], kind="stable")][:most])

    def _whole(self, items: Ints) -> Ints:
        present = np.bincount(self.unit[items], minlength=len(self.unit))
        return np.asarray(items[present[self.unit[items]] == np.bincount(self.unit)[self.unit[items]]])


def offer_of(scenario: Scenario, pools: Pools) -> Offer | None:
    """None if anybody may get any new items."""
    new, item_set = pools.new, pools.attributes.item_set
    if not (scenario.field_test.per_examinee and scenario.has_blueprint):
        return None
    enemies = _enemies(scenario, pools)
    if pools.eligible[:, new].all() and (item_set[new] < 0).all() and not enemies:
        return None
    _, first, which = np.unique(item_set, return_index=True, return_inverse=True)
    unit = np.where(item_set < 0, np.arange(len(item_set)), first[which])
    barred = np.array([np.bincount(unit, ~own, len(unit)) for own in pools.eligible])
    return Offer(barred[:, unit] == 0, unit, enemies)


def check_offer(scenario: Scenario, pools: Pools) -> None:
    """Refuse a pool with items that could never be seeded."""
    rolling, slots = scenario.rolling, scenario.field_test.per_examinee
    if rolling and rolling.promote and pools.attributes.sets:
        raise CatsimError("rolling.promote: items join the bank one by one, so they cannot come in sets")
    if (offer := offer_of(scenario, pools)) is None:
        return
    is_new, size = np.arange(len(pools.names)) >= pools.bank_size, np.bincount(offer.unit)[offer.unit]
    if scenario.field_test.seeding in ANCHOR_DESIGNS:
        raise CatsimError(
            "field_test.seeding: an anchor design sets the forms, so its items have no sets or conditions"
        )
    if (unseen := is_new & ~offer.eligible.any(axis=0)).any():
        raise CatsimError(f"population.groups: no group's items include {listed(pools.names, unseen, 5)}")
    for key, room in ("field_test.per_examinee", slots), ("rolling.live", rolling.live if rolling else slots):
        if (too_large := is_new & (size > room)).any():
            item = int(too_large.argmax())
            name = pools.attributes.of_sets["set"][pools.attributes.item_set[item]]
            raise CatsimError(f"{key}: it is {room}, and the set {name} is seeded whole, with {size[item]} items")
    for item, enemies in offer.enemies.items():
        if within := [enemy for enemy in enemies if offer.unit[enemy] == offer.unit[item]]:
            raise CatsimError(
                f"test.constraints: {pools.names[item]} and {pools.names[within[0]]} are enemies in one set"
            )


def _enemies(scenario: Scenario, pools: Pools) -> dict[int, frozenset[int]]:
    found: dict[int, frozenset[int]] = {}
    rules = [rule for rule in (scenario.test.rules if scenario.test else ()) if rule.type == "enemy"]
    columns, item_set = pools.columns() if rules else {}, pools.attributes.item_set
    for rule in rules:
        table = columns if rule.what == "items" else pools.attributes.of_sets
        try:
            meets = matching(rule.where, table) if rule.where else np.ones(len(next(iter(table.values()))), bool)
            levels = column(rule.per, table) if rule.per else np.full(len(meets), "all", object)
        except ConditionError:
            continue  # the blueprint names the fault
        for level in set(levels[meets]) - {""}:
            chosen = np.flatnonzero(meets & (levels == level))
            owner = np.arange(len(item_set)) if rule.what == "items" else item_set
            rivals = np.flatnonzero(np.isin(owner, chosen))
            for item in rivals[rivals >= pools.bank_size].tolist():
                if others := frozenset(rivals[owner[rivals] != owner[item]].tolist()):
                    found[item] = found.get(item, frozenset()) | others
    return found
