"""Improving a test that meets a blueprint, by chains of swaps that end in another such test.

A chain begins with the swap that gains most for the rules that it breaks, or with an exchange of sets. Further swaps
mend those rules. The chain is kept if it mends them all and has gained, and is otherwise undone. So the test meets the
blueprint whenever it is used. The constants were chosen on TestDesign's three pools (benchmarks/blueprints.py).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import lean_kernel, long_kernel
from catsim.exam.blueprint import Blueprint

# The price of a unit of breach, in the value of a good item: to begin a chain, to mend it, and to mend one of sets.
_TO_BREAK, _TO_MEND, _TO_MEND_SETS, _NEVER = 0.2, 3.0, 0.4, 1e6
_FAILURES, _REST = 2, 8  # chains that may fail at one position, and the positions for which their first item then rests
_SWAPS, _SET_SWAPS = 3, 8  # to mend a chain, beyond the size of a set
_HELD_FOR = 2  # swaps for which an item that came in must stay
_SETS_TRIED, _SET_PASSES, _USUAL_SET = 6, 2, 5
_CHAIN = 10_000  # more than the swaps of any chain
_ROUNDING = 1e-7

_whole: Any = np.int64  # numba would compile a kernel anew for each literal, or each width of number, that it is given


class Rules(NamedTuple):
    """A blueprint, by column. A term is a row with a weight. Column j has the terms `term[first[j]:first[j + 1]]`."""

    first: Ints
    term: Ints
    row: Ints  # of each term
    weight: Floats
    low: Floats  # of each row
    high: Floats
    only_rises: Bools  # the row has no negative weight
    only_sets: Bools  # no item has a weight in it
    kind: Ints  # of each item; those of one kind have the same terms
    item_set: Ints  # the column of each item's set, or −1

    @staticmethod
    def of(blueprint: Blueprint) -> "Rules":
        """Each row is scaled so that an item's weight in it is about 1."""
        items, matrix = len(blueprint.offered), blueprint.weights.tocsc()
        of_items = abs(matrix[:, :items])
        counts = (of_items > 0).sum(axis=1)
        unit = np.where(counts, of_items.sum(axis=1), 1) / np.maximum(counts, 1)
        terms, term = np.unique([matrix.indices, matrix.data / unit[matrix.indices]], axis=1, return_inverse=True)
        first, term, row = matrix.indptr.astype(np.uint32), term.ravel().astype(np.uint32), terms[0].astype(np.uint32)
        kinds: dict[bytes, int] = {}
        kind = [kinds.setdefault(term[first[j] : first[j + 1]].tobytes(), len(kinds)) for j in range(items)]
        only_rises = np.bincount(row, terms[1] < 0, len(unit)) == 0
        bounds = blueprint.low / unit, blueprint.high / unit
        item_set = np.where(blueprint.item_set < 0, -1, items + blueprint.item_set)
        return Rules(
            first, term, row, terms[1].copy(), *bounds, only_rises, counts == 0, np.array(kind, np.uint32), item_set
        )


class Search(NamedTuple):
    """A test, and working space. The items of its first few slots have been given, and stay."""

    test: Ints  # the item in each slot
    chosen: Bools  # by column
    total: Floats  # by row
    by_slot: Floats  # rows × slots: the weight of the item there
    breach: Floats  # one number: the sum of `breach_of` over the rows
    value: Floats  # by column
    candidates: Ints  # the items that may be in the test, best first, and then −1
    clock: Ints  # one number, which rises at each swap
    held_until: Ints  # by column: the `clock` until which it is neither taken in nor out
    counted: Ints  # by column: how many of a set's items are in its value
    rests_until: Ints  # by item: the position until which no chain starts with it
    kind_seen: Ints  # the `clock` at which each kind, and each term, was last looked at
    term_seen: Ints
    most_by_term: Floats  # the greatest cost of the term, over the slots
    least_by_term: Floats
    cheaper_slots: Ints  # by term: how many slots it costs less in
    cheaper_slot: Ints  # terms × those: which
    saving: Floats  # and by how much
    leaving: Floats  # by slot: the cost of emptying it
    cost: Floats
    before: Ints  # the test before the chain

    @staticmethod
    def of(rules: Rules, slots: int) -> "Search":
        """It holds no test until `start_from` gives it one."""
        columns, items, rows, terms = len(rules.first) - 1, len(rules.kind), len(rules.low), len(rules.row)
        return Search(
            test=np.zeros(slots, np.int64),
            chosen=np.zeros(columns, bool),
            total=np.zeros(rows),
            by_slot=np.zeros((rows, slots)),
            breach=np.zeros(1),
            value=np.zeros(columns),
            candidates=np.zeros(items + 1, np.int64),
            clock=np.zeros(1, np.int64),
            held_until=np.zeros(columns, np.int64),
            counted=np.zeros(columns, np.int64),
            rests_until=np.zeros(items, np.int64),
            kind_seen=np.zeros(items, np.int64),
            term_seen=np.zeros(terms, np.int64),
            most_by_term=np.zeros(terms),
            least_by_term=np.zeros(terms),
            cheaper_slots=np.zeros(terms, np.uint32),
            cheaper_slot=np.zeros((terms, slots + 1), np.uint32),
            saving=np.zeros((terms, slots + 1)),
            leaving=np.zeros(slots),
            cost=np.zeros(slots),
            before=np.zeros(slots, np.int64),
        )


@long_kernel
def start_from(rules: Rules, search: Search, test: Ints) -> None:
    """The `test` meets the blueprint. Nothing of an earlier search is left to sway the next."""
    for slot in range(len(test)):
        swap(rules, search, slot, test[slot])
    for row in range(len(search.total)):
        search.total[row] = 0.0
    for column in range(len(search.chosen)):
        search.chosen[column] = False
    for item in range(len(search.rests_until)):
        search.rests_until[item] = 0
    for item in test:
        for column in item, rules.item_set[item]:
            if column >= 0 and not search.chosen[column]:
                _flip(rules, search, column)
    search.breach[0] = 0.0


@lean_kernel
def breach_of(total: float, low: float, high: float) -> float:
    """How far a row's total is outside its bounds, and ½ more so that no breach is slight."""
    excess = max(low - total, total - high)
    return excess + 0.5 if excess > _ROUNDING else 0.0


@long_kernel
def improve(rules: Rules, search: Search, given: int) -> None:
    """By chains that begin with one swap."""
    failures = 0
    while True:
        _begin_chain(search)
        slot, item = _best_swap(rules, search, given, _TO_BREAK if failures < _FAILURES else _NEVER, 0.0)
        if item < 0:
            return
        left = search.test[slot]
        if _mend(rules, search, given, swap(rules, search, slot, item), _whole(_SWAPS), _TO_MEND, 0.0) <= 0:
            _undo(rules, search, given)
            search.rests_until[left if search.value[left] < 0 else item] = given + _REST
            failures += 1


@long_kernel
def exchange_sets(rules: Rules, search: Search, given: int, begun: Bools) -> None:
    """By chains that put one of the best sets in place of another that has not `begun`, or that add or drop a set."""
    sets = range(len(rules.kind), len(search.chosen))
    for _ in range(_SET_PASSES):
        size, kept = _value_sets(rules, search), 0
        for _ in range(_SETS_TRIED):
            coming, best = -1, -math.inf
            for column in sets:
                if not search.chosen[column] and search.value[column] > best:
                    coming, best = column, search.value[column]
            if coming < 0:
                break
            search.value[coming] = -math.inf
            kept += _exchange(rules, search, given, _whole(-1), coming, size)
            for going in sets:
                if search.chosen[going] and not begun[going] and not search.chosen[coming]:
                    kept += _exchange(rules, search, given, going, coming, size)
        for going in sets:
            if search.chosen[going] and not begun[going]:
                kept += _exchange(rules, search, given, going, _whole(-1), size)
        if not kept:
            return


@long_kernel
def _exchange(rules: Rules, search: Search, given: int, going: int, coming: int, size: int) -> bool:
    """Either set may be −1, for none. Returns whether the chain was kept."""
    _begin_chain(search)
    possible = True
    for column in going, coming:
        if column >= 0:
            _flip(rules, search, column)
    for column in going, coming:
        if column >= 0:
            for entry in range(rules.first[column], rules.first[column + 1]):
                row = rules.row[rules.term[entry]]
                if rules.only_sets[row] and breach_of(search.total[row], rules.low[row], rules.high[row]):
                    possible = False
    if possible and _mend(rules, search, given, 0.0, size + _SET_SWAPS, _TO_MEND_SETS, -math.inf) > _ROUNDING:
        return True
    _undo(rules, search, given)
    for column in going, coming:
        if column >= 0:
            _flip(rules, search, column)
    return False


@lean_kernel
def _value_sets(rules: Rules, search: Search) -> int:
    """A set's value is that of its best candidates, as many as the test's sets have on average. Returns how many."""
    sets = in_sets = 0
    for column in range(len(rules.kind), len(search.chosen)):
        search.value[column], search.counted[column], sets = -math.inf, 0, sets + search.chosen[column]
    for item in search.test:
        in_sets += rules.item_set[item] >= 0
    size = -(-in_sets // sets) if sets else _USUAL_SET
    for item in search.candidates:
        if item < 0:
            break
        column = rules.item_set[item]
        if column >= 0 and search.counted[column] < size and search.value[item] >= 0:
            search.value[column] = search.value[item] + max(search.value[column], 0)
            search.counted[column] += 1
    return size


@long_kernel
def _mend(rules: Rules, search: Search, given: int, gain: float, swaps: int, price: float, least: float) -> float:
    """Swap until no rule is broken, while the chain's `gain` stays above `least`. Returns the gain, or −∞."""
    for _ in range(swaps):
        if search.breach[0] < 0.25:
            break
        slot, item = _best_swap(rules, search, given, price, least - gain)
        if item < 0:
            break
        gain += swap(rules, search, slot, item)
    return gain if search.breach[0] < 0.25 else -math.inf


@long_kernel
def _best_swap(rules: Rules, search: Search, given: int, price: float, least: float) -> tuple[int, int]:
    """The slot and item that gain most, less the `price` of the change in breach; or −1 if none gains over `least`.

    If no rule is broken, the swap must also be worth its price.
    """
    test, value, cost, leaving, breach = search.test, search.value, search.cost, search.leaving, search.breach[0]
    skip_resting = price == _TO_BREAK
    search.clock[0] += 1
    now, lowest, first, slots = search.clock[0], math.inf, np.uint32(given), np.uint32(len(test))
    for slot in range(first, slots):
        item = test[slot]
        leaving[slot] = math.inf
        if search.held_until[item] < now and not (skip_resting and search.rests_until[item] > given):
            leaving[slot], lowest = value[item], min(lowest, value[item])
            for entry in range(rules.first[item], rules.first[item + 1]):
                row = rules.row[rules.term[entry]]
                total, low, high = search.total[row], rules.low[row], rules.high[row]
                after = breach_of(total - search.by_slot[row, slot], low, high)
                leaving[slot] += price * (after - breach_of(total, low, high))
    cheapest = math.inf
    for slot in range(first, slots):
        cheapest = min(cheapest, leaving[slot])
    best, best_slot, best_item = _ROUNDING if breach < 0.25 else -math.inf, -1, -1
    for candidate in search.candidates:
        if candidate < 0:
            break
        item = np.uint32(candidate)
        if value[item] - lowest <= max(least, best - price * breach):
            if value[item] < 0:
                continue
            break
        its_set, is_out = rules.item_set[item], (search.held_until[item] < now) & (not search.chosen[item])
        is_first = search.kind_seen[rules.kind[item]] != now  # or else a better one of its kind came before
        if not (is_out & is_first) or (its_set >= 0 and not search.chosen[its_set]):
            continue
        search.kind_seen[rules.kind[item]] = now if value[item] >= 0 else 0
        if skip_resting and search.rests_until[item] > given:
            continue
        gain = least_cost = value[item]
        for entry in range(rules.first[item], rules.first[item + 1]):
            term = rules.term[entry]
            if search.term_seen[term] != now:
                search.term_seen[term] = now
                _price_term(rules, search, term, given, price)
            least_cost -= search.least_by_term[term]
        if least_cost - cheapest <= best:
            continue
        for slot in range(first, slots):
            cost[slot] = leaving[slot]
        for entry in range(rules.first[item], rules.first[item + 1]):
            term = rules.term[entry]
            gain -= search.most_by_term[term]
            for k in range(search.cheaper_slots[term]):
                cost[search.cheaper_slot[term, k]] -= search.saving[term, k]
        for slot in range(first, slots):
            if gain - cost[slot] > best and value[item] - value[test[slot]] > least:
                best, best_slot, best_item = gain - cost[slot], _whole(slot), _whole(item)
    return best_slot, best_item


@lean_kernel
def _price_term(rules: Rules, search: Search, term: int, given: int, price: float) -> None:
    """What the term's breach costs an item that comes into each slot, once the slot is empty."""
    row, most, least, count, costs = rules.row[term], -math.inf, math.inf, np.uint32(0), search.cost
    low, high, slots = rules.low[row], rules.high[row], range(np.uint32(given), np.uint32(len(search.test)))
    for slot in slots:
        total = search.total[row] - search.by_slot[row, slot]
        costs[slot] = price * (breach_of(total + rules.weight[term], low, high) - breach_of(total, low, high))
        most, least = max(most, costs[slot]), min(least, costs[slot])
    for slot in slots if least < most else range(np.uint32(0), np.uint32(0)):
        search.cheaper_slot[term, count], search.saving[term, count] = slot, most - costs[slot]
        count += np.uint32(costs[slot] < most)
    search.most_by_term[term], search.least_by_term[term], search.cheaper_slots[term] = most, least, count


@long_kernel
def swap(rules: Rules, search: Search, slot: int, item: int) -> float:
    """Put the item in the slot. Returns the gain."""
    left = search.test[slot]
    for column in left, item:
        _flip(rules, search, column)
        for entry in range(rules.first[column], rules.first[column + 1]):
            term = rules.term[entry]
            search.by_slot[rules.row[term], slot] = rules.weight[term] * (column == item)
    search.test[slot] = item
    search.held_until[left], search.held_until[item] = search.clock[0] + _CHAIN, search.clock[0] + _HELD_FOR
    return search.value[item] - search.value[left]  # type: ignore[no-any-return]


@lean_kernel
def _flip(rules: Rules, search: Search, column: int) -> None:
    """Take an item or a set in, or out."""
    search.chosen[column] = not search.chosen[column]
    for entry in range(rules.first[column], rules.first[column + 1]):
        row, weight = rules.row[rules.term[entry]], rules.weight[rules.term[entry]]
        search.breach[0] -= breach_of(search.total[row], rules.low[row], rules.high[row])
        search.total[row] += weight if search.chosen[column] else -weight
        search.breach[0] += breach_of(search.total[row], rules.low[row], rules.high[row])


@lean_kernel
def _begin_chain(search: Search) -> None:
    search.clock[0] += _CHAIN
    for slot in range(len(search.test)):
        search.before[slot] = search.test[slot]


@lean_kernel
def _undo(rules: Rules, search: Search, given: int) -> None:
    for slot in range(given, len(search.test)):
        if search.test[slot] != search.before[slot]:
            swap(rules, search, slot, search.before[slot])
