"""How the scored test used the bank."""

import math
from collections.abc import Iterator
from typing import Any

from catsim.findings.finding import Finding
from catsim.scenario.sections.test import EXPOSURE_TOLERANCE
from catsim.tables.table import Query

_QUERY = "SELECT * FROM bank_use"


def over_cap(sql: Query) -> Iterator[Finding]:
    tests = sql(_QUERY)
    if tests and _excess(worst := max(tests, key=_excess)) > 0:
        whose = f" by {worst['group_names']}" * (len(tests) > 1)
        sentence = f"An item was in {worst['max_rate']:.1%} of sittings{whose}, over the cap of {_cap(worst)}."
        yield Finding("over cap", "warning", sentence, sql=_QUERY)


def bank_use(sql: Query) -> Iterator[Finding]:
    if not (tests := sql(_QUERY)):
        return
    first, several = next(iter(tests)), len(tests) > 1
    opening = "Within each group's test, the" if several else "The"
    sentence = f"{opening} most used item was in {_span(tests['max_rate'])} of sittings"
    if first["cap"]:
        by_chance = max(tests["max_rate"]) > first["cap"] + EXPOSURE_TOLERANCE and max(map(_excess, tests)) <= 0
        sentence += f", against a cap of {_cap(first)}" + ", which so few sittings can pass by chance" * by_chance
    sentence += ". "
    unused = f"{_span(tests['unused'])} of {'the eligible items were' if several else 'the bank was'} never given."
    if overlap := [share for share in tests["overlap"] if share is not None]:
        sentence += f"Two sittings shared {_span(overlap)} of their items on average, and "
    yield Finding("exposure", "note", sentence + unused, tests, _QUERY)


def _excess(test: dict[str, Any]) -> float:
    """Of its greatest rate over the cap, the tolerance, and three standard errors of a rate that is at the cap."""
    cap: float = test["cap"] or 1
    return float(test["max_rate"]) - cap - EXPOSURE_TOLERANCE - 3 * math.sqrt(cap * (1 - cap) / test["examinees"])


def _cap(test: dict[str, Any]) -> str:
    return f"{100 * test['cap']:g}%"


def _span(shares: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{pick(shares):.1%}" for pick in (min, max)))
