"""A test's constraints as linear rows: low ≤ Σ weight·x ≤ high, with x = 1 for each item and set that it holds."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from calibration.arrays import Bools, Floats, Ints
from catsim.errors import CatsimError
from catsim.exam.pools import Pools
from catsim.readers.cells import key, numbers
from catsim.scenario.conditions import Cells, ConditionError, column, matching
from catsim.scenario.sections.blueprint import Constraint
from catsim.scenario.sections.test import Test

STRUCTURE = ""  # the name of the rows that only tie a set to its items


class Row(NamedTuple):
    rule: str
    columns: Ints
    weights: Floats
    low: float
    high: float


class Blueprint(NamedTuple):
    """The columns are the items, and then the sets."""

    weights: csr_array  # rows × columns
    low: Floats
    high: Floats
    rule: Cells  # the name of each row's rule
    length: int
    offered: Bools  # by item
    item_set: Ints
    turn: Floats  # by item: a test never goes back to an earlier turn
    place: Floats  # nor, within a set, to an earlier place


def blueprint_of(test: Test, pools: Pools, offered: Bools) -> Blueprint:
    """That of a test of `max_items` of the `offered` items."""
    terms, rows = _Terms(pools, offered), list[Row]()
    for number, rule in enumerate(test.rules, 1):
        name = rule.name or f"rule {number}"
        try:
            rows += terms.rows(rule, name)
        except ConditionError as error:
            raise CatsimError(f"{source_of(test)}, {name}: {error}") from None
    rows += terms.set_rows(whole=not any(rule.per == "set" for rule in test.rules))
    if test.strand_shares or not (test.constraints or pools.attributes.sets):
        order = np.array(test.strand_order(pools.strand[: pools.bank_size].max() + 1))
        for strand in np.unique(order):
            counts = (order[: test.min_items] == strand).sum(), (order == strand).sum()
            rows.append(_count("test.strand_shares", np.flatnonzero(offered & (pools.strand == strand)), *counts))
    rules, columns, weights, low, high = zip(*rows, strict=True) if rows else ((),) * 5
    entries = np.concatenate([[], *weights]), np.concatenate([np.empty(0, int), *columns])
    matrix = csr_array((*entries, np.cumsum([0, *map(len, columns)])), (len(rows), len(offered) + terms.sets))
    matrix.eliminate_zeros()
    bounds = np.array(low, float), np.array(high, float), np.array(rules, object)
    return Blueprint(matrix, *bounds, test.max_items, offered, terms.item_set, terms.turn, terms.place)


def source_of(test: Test) -> str:
    """Where the constraints are written, for a message."""
    return test.constraints if isinstance(test.constraints, str) else "test.constraints"


def _count(rule: str, columns: Ints, low: float, high: float) -> Row:
    return Row(rule, columns, np.ones(len(columns)), low, high)


class _Terms:
    """What rules are written in terms of."""

    def __init__(self, pools: Pools, offered: Bools) -> None:
        self.item_set, self.sets = pools.attributes.item_set, pools.attributes.sets
        self._members = {s: np.flatnonzero(offered & (self.item_set == s)) for s in np.unique(self.item_set[offered])}
        self._members.pop(-1, None)
        self._tables = {"items": pools.columns(), "sets": pools.attributes.of_sets}
        self._offered = {"items": offered, "sets": np.isin(np.arange(self.sets), list(self._members))}
        self._items = len(offered)
        self.turn, self.place = np.zeros((2, len(offered)))

    def rows(self, rule: Constraint, name: str) -> Iterator[Row]:
        table, first = self._tables[rule.what], self._items * (rule.what == "sets")
        meets = matching(rule.where, table) if rule.where else np.ones(len(self._offered[rule.what]), bool)
        if not meets.any():
            raise ConditionError(f"no {rule.what[:-1]} meets it" if rule.where else "the items come in no sets")
        chosen = np.flatnonzero(meets & self._offered[rule.what])
        if rule.type == "order":
            self._put_in_order(rule, chosen)
            return
        values: Floats = np.ones(len(meets))
        if rule.of and np.isnan((values := numbers(column(rule.of, table).tolist()))[chosen]).any():
            raise ConditionError(f"{rule.of} must be a number for each of the {rule.what}")
        if rule.per == "set":
            for number, members in self._members.items():
                for row in _rows(rule, name, members[meets[members]], values):
                    yield from self._if_given(row, number)
            return
        levels = column(rule.per, table) if rule.per else np.full(len(meets), "all", object)
        for level in dict.fromkeys(filter(None, levels[chosen] if rule.per else ["all"])):
            for row in _rows(rule, name, chosen[levels[chosen] == level], values):
                yield row._replace(columns=first + row.columns)

    def set_rows(self, whole: bool) -> Iterator[Row]:
        """A set that is given has some of its items: within its own limits, or else all if sets go `whole`."""
        own = {key(name): numbers(cells.tolist()) for name, cells in self._tables["sets"].items()}
        fewest, most = (own.get(name, np.full(self.sets, np.nan)) for name in ("minitems", "maxitems"))
        for number, members in self._members.items():
            yield from self._if_given(_count(STRUCTURE, members, 1, len(members)), number)
            if not np.isnan([fewest[number], most[number]]).all():
                limits = np.nan_to_num(fewest[number], nan=-np.inf), np.nan_to_num(most[number], nan=np.inf)
                yield from self._if_given(_count("the sets' min_items and max_items", members, *limits), number)
            elif whole:
                yield from self._if_given(_count("giving each set whole", members, len(members), np.inf), number)

    def _if_given(self, row: Row, number: int) -> Iterator[Row]:
        """The row, with bounds that are 0 unless this set is given."""
        for bound, low, high in (row.low, 0, np.inf), (row.high, -np.inf, 0):
            if np.isfinite(bound):
                yield Row(
                    row.rule, np.append(row.columns, self._items + number), np.append(row.weights, -bound), low, high
                )

    def _put_in_order(self, rule: Constraint, chosen: Ints) -> None:
        """An order that differs within a set is one of its items. Several orders apply in turn."""
        cells = column(rule.of or "", self._tables[rule.what])
        if (cells[chosen] == "").any():
            raise ConditionError(f"{rule.of} must be given for each of the {rule.what}")
        values = numbers(cells.tolist())
        rank = np.unique(cells if np.isnan(values[chosen]).any() else values, return_inverse=True)[1]
        rank = np.append(rank, -1)[self.item_set] if rule.what == "sets" else rank
        order = self.place if any(np.ptp(rank[members]) for members in self._members.values()) else self.turn
        order[:] = np.unique(order * (rank.max() + 2) + rank, return_inverse=True)[1]


def _rows(rule: Constraint, name: str, columns: Ints, values: Floats) -> Iterator[Row]:
    low, high = -np.inf if rule.min is None else rule.min, np.inf if rule.max is None else rule.max
    match rule.type:
        case "number" | "sum":
            yield Row(name, columns, values[columns], low, high)
        case "mean":  # the mean is at least `low` if the values' excess over it sums to 0 or more
            for bound, *ends in (low, 0, np.inf), (high, -np.inf, 0):
                if np.isfinite(bound):
                    yield Row(name, columns, values[columns] - bound, *ends)
        case "enemy":
            yield _count(name, columns, -np.inf, 1)
        case "include":
            yield _count(name, columns, len(columns), np.inf)
        case "exclude":
            yield _count(name, columns, -np.inf, 0)
        case "all-or-none":  # each is given if and only if the next is
            for pair in itertools.pairwise(columns):
                yield Row(name, np.array(pair), np.array([1.0, -1.0]), 0, 0)
