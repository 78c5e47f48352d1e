"""Selection under a blueprint, by shadow tests (van der Linden and Reese, 1998).

A whole test that meets the blueprint, and holds the items given so far, is kept throughout a sitting. Before each
item it is improved for the latest ability, and the next item is its most informative. The first one is HiGHS's.
"""

import math
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import compiled_methods, lean_kernel, long_kernel
from calibration.items import Items
from calibration.scoring.curves import ItemCurves, information_table
from catsim.exam.assembly import first_tests
from catsim.exam.blueprint import Blueprint
from catsim.exam.exposure import Eligibility
from catsim.exam.selection.swaps import Rules, Search, breach_of, exchange_sets, improve, start_from, swap
from catsim.exam.streams import pick, stream, uniform

_NODES = 101  # information is taken as straight between them
_SPARE = 1  # candidates of each kind, beyond those that the test holds


class Information(NamedTuple):
    low: float
    width: float
    table: Floats  # nodes × items
    best_first: Ints  # nodes × the items that are offered
    unit: Floats  # at each node, the mean of the best items, as many as a test has


class Sitting(NamedTuple):
    """What has been given, and who may still be."""

    total: Floats  # by row
    begun: Bools  # by column
    barred: Floats  # by item: 0, or above 1 at random if the examinee is not eligible for it
    wanted: Ints  # by kind: how many more candidates


@compiled_methods
class ShadowTest(NamedTuple):
    """A `Selector`. An item for which the examinee is not eligible is given only if no test was found without it."""

    rules: Rules
    information: Information
    turn: Floats
    place: Floats
    first_tests: Ints  # a sitting starts from the one that has the fewest items that are barred
    search: Search
    sitting: Sitting
    randomesque: int
    rank_key: int
    eligibility: Eligibility

    @staticmethod
    def of(
        blueprint: Blueprint, banked: Items, start: float, reach: float, randomesque: int, cap: float
    ) -> "ShadowTest":
        """Abilities farther than `reach` from the `start` are taken to be at that distance."""
        items, nodes = np.flatnonzero(blueprint.offered), np.linspace(start - reach, start + reach, _NODES)
        table = np.zeros((_NODES, banked.size))
        table[:, items] = information_table(ItemCurves.of(banked), items, nodes)
        best_first = items[np.argsort(-table[:, items], kind="stable")].astype(np.uint32)
        unit = np.take_along_axis(table, best_first[:, : blueprint.length], 1).mean(axis=1) + 1e-300
        information = Information(nodes[0], nodes[1] - nodes[0], table, best_first, unit)
        rules, tests = Rules.of(blueprint), first_tests(blueprint, table[_NODES // 2] + 1e-300, cap)
        search, wanted = Search.of(rules, blueprint.length), np.zeros(rules.kind.max() + 1, int)
        sitting = Sitting(search.total.copy(), search.chosen.copy(), np.zeros(banked.size), wanted)
        order, everybody = (blueprint.turn, blueprint.place), Eligibility.of(np.empty(0), blueprint.item_set, 0)
        return ShadowTest(rules, information, *order, tests, search, sitting, randomesque, 0, everybody)

    @staticmethod
    def of_replication(shadow: "ShadowTest", rank_key: int, eligibility: Eligibility) -> "ShadowTest":
        """One with working space and draws of its own."""
        search, sitting = deepcopy((shadow.search, shadow.sitting))
        return shadow._replace(search=search, sitting=sitting, rank_key=rank_key, eligibility=eligibility)

    def select(self, examinee: int, position: int, theta: float) -> int:
        return _select(self, examinee, position, theta)

    def is_complete(self) -> bool:
        breach = 0.0
        for row in range(len(self.sitting.total)):
            breach += breach_of(self.sitting.total[row], self.rules.low[row], self.rules.high[row])
        return breach == 0

    def put_back(self, items: Ints) -> None:
        pass  # each sitting starts afresh


@long_kernel
def _select(shadow: ShadowTest, examinee: int, position: int, theta: float) -> int:
    rules, search, sitting = shadow.rules, shadow.search, shadow.sitting
    if position == 0:
        _begin(shadow, examinee)
    _list_candidates(shadow, examinee, position, theta)
    improve(rules, search, position)
    current = rules.item_set[search.test[position - 1]] if position else -1
    if len(search.chosen) > len(rules.kind) and not _has_more(rules, search, position, current):
        exchange_sets(rules, search, position, sitting.begun)
        improve(rules, search, position)
    slot = _next_slot(shadow, examinee, position, current if _has_more(rules, search, position, current) else -1)
    item, other = search.test[slot], search.test[position]
    if slot != position:
        swap(rules, search, slot, other)
        swap(rules, search, position, item)
    for column in item, rules.item_set[item]:
        if column >= 0 and not sitting.begun[column]:
            sitting.begun[column] = True
            for entry in range(rules.first[column], rules.first[column + 1]):
                sitting.total[rules.row[rules.term[entry]]] += rules.weight[rules.term[entry]]
    return item  # type: ignore[no-any-return]


@lean_kernel
def _begin(shadow: ShadowTest, examinee: int) -> None:
    sitting, tests, source = shadow.sitting, shadow.first_tests, stream(shadow.rank_key, examinee)
    for row in range(len(sitting.total)):
        sitting.total[row] = 0.0
    for column in range(len(sitting.begun)):
        sitting.begun[column] = False
    for item in range(len(sitting.barred)):
        sitting.barred[item] = 0.0 if shadow.eligibility.allows(examinee, item) else 1 + uniform(source, -1 - item)
    best, least = 0, math.inf
    for number in range(len(tests)):
        barred = 0.0
        for slot in range(tests.shape[1]):
            barred += sitting.barred[tests[number, slot]]
        if barred < least:
            best, least = number, barred
    start_from(shadow.rules, shadow.search, tests[best])


@lean_kernel
def _list_candidates(shadow: ShadowTest, examinee: int, position: int, theta: float) -> None:
    """The test's own items, and the best few of each kind that can still be given. Values are in `unit`s."""
    rules, search, sitting = shadow.rules, shadow.search, shadow.sitting
    low, width, table, best_first, unit = shadow.information
    place = min(max((theta - low) / width, 0.0), _NODES - 1.001)
    node, across, count = int(place), place - int(place), 0
    last = search.test[position - 1] if position else -1
    for kind in range(len(sitting.wanted)):
        sitting.wanted[kind] = _SPARE
    holds_barred = False
    for item in search.test[position:]:
        sitting.wanted[rules.kind[item]] += 2
        holds_barred |= sitting.barred[item] > 0
    for item in best_first[round(place)]:
        if sitting.begun[item] or (sitting.barred[item] and not holds_barred):
            continue
        if not (search.chosen[item] or _may_come(shadow, item, last)):
            continue
        information = table[node, item] + across * (table[node + 1, item] - table[node, item])
        search.value[item] = -sitting.barred[item] if sitting.barred[item] else information / unit[node]
        search.candidates[count], count = item, count + 1
        sitting.wanted[rules.kind[item]] -= not sitting.barred[item]
    search.candidates[count] = -1


@lean_kernel
def _may_come(shadow: ShadowTest, item: int, last: int) -> bool:
    """Whether an item is worth listing, and could follow the `last` one that was given."""
    rules, sitting, its_set = shadow.rules, shadow.sitting, shadow.rules.item_set[item]
    if its_set < 0 and sitting.wanted[rules.kind[item]] <= 0:
        return False
    if last >= 0 and shadow.turn[item] < shadow.turn[last]:
        return False
    is_under_way = its_set >= 0 and sitting.begun[its_set]
    if is_under_way and (its_set != rules.item_set[last] or shadow.place[item] < shadow.place[last]):
        return False
    for entry in range(rules.first[item], rules.first[item + 1]):
        row = rules.row[rules.term[entry]]
        if rules.only_rises[row] and sitting.total[row] + rules.weight[rules.term[entry]] > rules.high[row] + 1e-6:
            return False
    return True


@lean_kernel
def _has_more(rules: Rules, search: Search, position: int, its_set: int) -> bool:
    more = False
    for item in search.test[position:]:
        more |= its_set >= 0 and rules.item_set[item] == its_set
    return more


@lean_kernel
def _next_slot(shadow: ShadowTest, examinee: int, position: int, its_set: int) -> int:
    """Of the items whose turn it is, in the set if one is under way, one of the `randomesque` most informative."""
    rules, search = shadow.rules, shadow.search
    test, slots, value = search.test, len(search.test), search.cost
    turn = math.inf
    for item in test[position:]:
        turn = min(turn, shadow.turn[item])
    eligible = 0
    for slot in range(position, slots):
        item, is_next = test[slot], shadow.turn[test[slot]] == turn and its_set in (-1, rules.item_set[test[slot]])
        for other in test[position:]:
            is_next &= not (
                0 <= rules.item_set[other] == rules.item_set[item] and shadow.place[other] < shadow.place[item]
            )
        value[slot] = search.value[item] if is_next else -math.inf
        eligible += value[slot] >= 0
    best = position
    for _ in range(1 + pick(stream(shadow.rank_key, examinee), position, max(min(shadow.randomesque, eligible), 1))):
        best = position
        for slot in range(position, slots):
            best = slot if value[slot] > value[best] else best
        value[best] = -math.inf
    return best
