"""The marginal likelihood, with ability on a grid.

A table has a row for each category of each item and for each group's distribution, and a column a node.
A person's likelihood is the product of their rows, summed over the nodes. Pairs of rows that many people
share are multiplied once, into further rows.
"""

import math
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel, lean_kernel

# With these floors, a rescaled product times four more rows cannot underflow.
ROW_FLOOR = 1e-35
_PRODUCT_FLOOR = 1e-150
_MAX_PAIRS = 20_000  # a larger table no longer fits in the processor's cache
_WORTH_MERGING = 6  # uses of the average pair


class Patterns(NamedTuple):
    """Person i has the rows `group_row[i]` and `rows[start[i]:start[i + 1]]`, padded to fours with `ones`."""

    group_row: Ints
    by_group: Ints  # the persons, in an order that keeps a form's rows in the processor's cache
    start: Ints
    rows: Ints
    ones: int  # a row of ones, after those of the items and groups
    pairs: Ints  # row ones + 1 + k is the product of the two rows in pairs[k]
    known: Floats  # persons × nodes: a further factor that never changes. It has no rows if there is none.


def build_patterns(person: Ints, row: Ints, group_row: Ints, ones: int) -> Patterns:
    entries = np.sort(person.astype(np.int64) << 32 | row)
    start = np.searchsorted(entries, np.arange(len(group_row) + 1) << 32)
    rows: Ints = entries.astype(np.uint32)
    pairs = np.empty((0, 2), np.uint32)
    for _ in range(3):
        most = min(_MAX_PAIRS - len(pairs), (np.diff(start) // 2).sum() // _WORTH_MERGING)
        merged, more = _merge_pairs(start, rows, ones + 1 + len(pairs), most)
        if len(more) > most:
            break
        start, rows, pairs = np.append(0, np.cumsum(-(-np.diff(start) // 2))), merged, np.vstack([pairs, more])
    lengths = np.diff(start)
    padded = np.insert(rows, np.repeat(start[1:], -lengths % 4), ones)
    start = np.append(0, np.cumsum(lengths + -lengths % 4))
    by_group, nothing_known = np.argsort(group_row, kind="stable"), np.empty((0, 0))
    return Patterns(group_row.astype(np.uint32), by_group, start, padded, ones, pairs, nothing_known)


@kernel
def _merge_pairs(start: Ints, rows: Ints, first_new: int, most: int) -> tuple[Ints, Ints]:
    """Each person's rows, with every two replaced by their pair's; and the pairs. It gives up past `most` pairs."""
    merged, pairs = np.empty(len(rows), np.uint32), np.empty((most + 1, 2), np.uint32)
    known, entries, count = np.full(2**16, -1, np.int32), 0, 0  # a hash table of places in `pairs`
    for person in range(len(start) - 1):
        for entry in range(start[person], start[person + 1], 2):
            merged[entries] = a = rows[entry]
            if entry + 1 < start[person + 1]:
                b = rows[entry + 1]
                slot = (a * 40_503 + b * 30_011) % 2**16
                while known[slot] >= 0 and (pairs[known[slot], 0] != a or pairs[known[slot], 1] != b):
                    slot = (slot + 1) % 2**16
                if known[slot] < 0:
                    known[slot], pairs[count, 0], pairs[count, 1] = count, a, b
                    if (count := count + 1) > most:
                        return merged, pairs
                merged[entries] = first_new + known[slot]
            entries += 1
    return merged[:entries], pairs[:count]


@lean_kernel
def normal_weights(nodes: Floats, mean: float, sd: float, weights: Floats) -> None:
    """Fill a group's row with its normal density, scaled to sum to 1."""
    total = 0.0
    for q in range(len(nodes)):
        weights[q] = math.exp(-min(((nodes[q] - mean) / sd) ** 2 / 2, 300))
        total += weights[q]
    for q in range(len(nodes)):
        weights[q] /= total


@lean_kernel
def expected_counts(patterns: Patterns, table: Floats, counts: Floats, weights: Floats) -> float:
    """Fill `counts` with how many people are expected at each row and node. Returns the log-likelihood."""
    _prepare(patterns, table, counts)
    log_likelihood = 0.0
    for person in patterns.by_group:
        log_marginal, scale = posterior(patterns, table, person, weights)
        log_likelihood += log_marginal
        _add(counts, patterns.group_row[person], weights, scale)
        for entry in range(patterns.start[person], patterns.start[person + 1]):
            if patterns.rows[entry] != patterns.ones:
                _add(counts, patterns.rows[entry], weights, scale)
    _unmerge(patterns, counts)
    return log_likelihood


@lean_kernel
def drawn_counts(patterns: Patterns, table: Floats, counts: Floats, weights: Floats, draws: Floats) -> None:
    """Fill `counts` after placing each person at one node, by their uniform draw from their posterior."""
    _prepare(patterns, table, counts)
    for person in patterns.by_group:
        left = draws[person] / posterior(patterns, table, person, weights)[1]
        node = 0
        while node < len(weights) - 1 and left > weights[node]:
            left -= weights[node]
            node += 1
        counts[patterns.group_row[person], node] += 1
        for entry in range(patterns.start[person], patterns.start[person + 1]):
            counts[patterns.rows[entry], node] += 1
    _unmerge(patterns, counts)


@lean_kernel
def add_moments(patterns: Patterns, table: Floats, nodes: Floats, weights: Floats, moments: Floats) -> None:
    """Add each person's posterior E[theta], E[theta²] … to `moments`. The table's pairs must be up to date."""
    for person in patterns.by_group:
        scale = posterior(patterns, table, person, weights)[1]
        for power in range(len(moments)):
            moment = 0.0
            for q in range(len(nodes)):
                weights[q] *= nodes[q]
                moment += weights[q]
            moments[power, person] += moment * scale


@lean_kernel
def posterior(patterns: Patterns, table: Floats, person: int, weights: Floats) -> tuple[float, float]:
    """The person's log marginal likelihood, and the factor that makes `weights` their posterior."""
    rows, group = patterns.rows, patterns.group_row[person]
    for q in range(len(weights)):
        weights[q] = table[group, q]
    marginal = 1.0
    if len(patterns.known):
        marginal = 0.0
        for q in range(len(weights)):
            weights[q] *= patterns.known[person, q]
            marginal += weights[q]
    log_marginal, scale = 0.0, 1 / marginal
    for entry in range(patterns.start[person], patterns.start[person + 1], 4):
        a, b, c, d = rows[entry], rows[entry + 1], rows[entry + 2], rows[entry + 3]
        total = 0.0
        for q in range(len(weights)):
            so_far = weights[q] * scale + _PRODUCT_FLOOR
            weights[q] = so_far * table[a, q] * table[b, q] * table[c, q] * table[d, q]
            total += weights[q]
        marginal, scale = marginal * total, 1 / total
        if marginal < 1e-100:
            log_marginal, marginal = log_marginal + math.log(marginal), 1.0
    return log_marginal + math.log(marginal), scale


@lean_kernel
def _prepare(patterns: Patterns, table: Floats, counts: Floats) -> None:
    """Floor the table, multiply out its pairs, and clear the counts."""
    for row in range(patterns.ones + 1):
        for q in range(table.shape[1]):
            table[row, q] += ROW_FLOOR
            counts[row, q] = 0.0
    for k in range(len(patterns.pairs)):
        row, a, b = patterns.ones + 1 + k, patterns.pairs[k, 0], patterns.pairs[k, 1]
        for q in range(table.shape[1]):
            table[row, q] = table[a, q] * table[b, q] + ROW_FLOOR
            counts[row, q] = 0.0


@lean_kernel
def _unmerge(patterns: Patterns, counts: Floats) -> None:
    """Hand each pair's counts down to its two rows."""
    for k in range(len(patterns.pairs) - 1, -1, -1):
        for side in range(2):
            _add(counts, patterns.pairs[k, side], counts[patterns.ones + 1 + k], 1.0)


@lean_kernel
def _add(counts: Floats, row: int, weights: Floats, scale: float) -> None:
    for q in range(len(weights)):
        counts[row, q] += weights[q] * scale
