"""Whole tests that meet a blueprint, by HiGHS; or else the rules that stand in each other's way."""

import math

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from calibration.arrays import Floats, Ints
from catsim.errors import CatsimError, listed
from catsim.exam.blueprint import STRUCTURE, Blueprint

_LENGTH = "test.max_items"
_MOST_NODES = 20_000  # of branch and bound. A limit on time would make results depend on the machine.
_INFEASIBLE = 2
_MOST_TESTS = 20


def first_tests(blueprint: Blueprint, values: Floats, cap: float) -> Ints:
    """The best test. Under a cap on exposure, several good ones that share as few items as the blueprint allows."""
    uses, tests = np.zeros(len(values)), []
    for _ in range(1 if cap == 1 else min(math.ceil(2 / cap), _MOST_TESTS)):
        tests.append(_best_test(blueprint, 1 + values / values.max() - 2 * uses, 0.002 if cap == 1 else 0.02))
        uses[tests[-1]] += 1
    return np.array(tests)


def _best_test(blueprint: Blueprint, values: Floats, gap: float) -> Ints:
    """The items of a test whose sum of `values` is within this share of the greatest. It refuses if there is none."""
    rules = [*dict.fromkeys(filter(None, blueprint.rule)), _LENGTH]
    status, x = _solve(blueprint, values, rules, gap)
    if status == _INFEASIBLE:
        conflict = _conflict(blueprint, rules)
        names = [f"{_LENGTH} ({blueprint.length})" if name == _LENGTH else name for name in conflict]
        raise CatsimError(f"no test meets {'all of ' * (len(names) > 1)}{listed(names, names, 30)}")
    if x is None:
        raise CatsimError("the solver found no test that meets the rules, nor showed that there is none. Loosen some.")
    return np.flatnonzero(x[: len(values)] > 0.5)


def _conflict(blueprint: Blueprint, rules: list[str]) -> list[str]:
    """Rules that cannot all hold, though they could without any one. They are dropped in ever smaller batches."""
    batch, nothing = len(rules), np.zeros(len(blueprint.offered))
    while batch > 1:
        batch, start = (batch + 1) // 2, 0
        while start < len(rules):
            rest = rules[:start] + rules[start + batch :]
            if _solve(blueprint, nothing, rest, 1)[0] == _INFEASIBLE:
                rules = rest
            else:
                start += batch
    return rules


def _solve(blueprint: Blueprint, values: Floats, rules: list[str], gap: float) -> tuple[int, Floats | None]:
    kept, sets = np.isin(blueprint.rule, [STRUCTURE, *rules]), blueprint.weights.shape[1] - len(values)
    constraints = [LinearConstraint(blueprint.weights[kept], blueprint.low[kept], blueprint.high[kept])]
    if _LENGTH in rules:
        constraints.append(LinearConstraint(np.append(np.ones(len(values)), np.zeros(sets)), *[blueprint.length] * 2))
    result = milp(
        -np.append(values, np.zeros(sets)),
        constraints=constraints,
        integrality=1,
        bounds=Bounds(0, np.append(blueprint.offered, np.ones(sets))),
        options={"mip_rel_gap": gap, "node_limit": _MOST_NODES},
    )
    return result.status, result.x
