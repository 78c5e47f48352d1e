"""The items: a bank of operational ones and a pool of new ones, with their true parameters."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.population import People
from catsim.exam.statements import Statements, draw_statements
from catsim.exam.streams import Purpose, Streams, stream, uniform
from catsim.scenario.distributions import quantiles
from catsim.scenario.forms import pool_size
from catsim.scenario.settings import Scenario


@dataclass(frozen=True)
class Pool:
    """Rasch items. Code counts them from 0; their `item_id`s in the store run on from `first_id`."""

    first_id: int
    names: list[str]
    strand: Ints
    true_b: Floats

    def __len__(self) -> int:
        return len(self.names)

    @property
    def truth(self) -> dict[str, Floats]:
        """True values by parameter name."""
        return {"b": self.true_b}

    def answer(self, items: Ints, key: int, people: People, row: int) -> Ints:
        """One examinee's scores on these items."""
        return _answer(self.true_b, items, key, people.ids.item(row), people.true_theta.item(row))


class Pools(NamedTuple):
    bank: Pool
    field_test: Pool | Statements


def build_pools(scenario: Scenario, draw: int = 0) -> Pools:
    """`draw` numbers a fresh draw of the field-test pool. At 0, Rasch items lie at their distribution's quantiles."""
    field_test, size, streams = scenario.field_test, pool_size(scenario), Streams(scenario.seed, draw)
    strands = scenario.bank.strands if scenario.bank else 1
    bank = _deal(
        "OP",
        1,
        quantiles(scenario.bank.difficulty, scenario.bank.size) if scenario.bank else np.empty(0),
        strands,
    )
    if field_test.model == "ggum":
        return Pools(
            bank, Statements(len(bank) + 1, _names("FT", size), draw_statements(field_test, size, streams))
        )
    levels = np.sort(streams.uniforms(Purpose.ITEMS, np.arange(size))) if draw else size
    return Pools(bank, _deal("FT", len(bank) + 1, quantiles(field_test.difficulty, levels), strands))


def _deal(prefix: str, first_id: int, true_b: Floats, strands: int) -> Pool:
    """Items in order of difficulty, dealt to the strands in turn so that each spans the scale."""
    return Pool(first_id, _names(prefix, len(true_b)), np.arange(len(true_b)) % strands, true_b)


def _names(prefix: str, size: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(size))}}" for number in range(1, size + 1)]


@kernel
def is_right(exp_theta: float, hardness: float, draw: float) -> bool:
    """The Rasch model: right with probability exp(theta) / (exp(theta) + exp(b))."""
    return draw * (exp_theta + hardness) < exp_theta


@kernel
def _answer(true_b: Floats, items: Ints, key: int, examinee: int, theta: float) -> Ints:
    source, exp_theta = stream(key, examinee), math.exp(theta)
    scores = np.empty(len(items), np.int8)
    for k in range(len(items)):
        scores[k] = is_right(exp_theta, math.exp(true_b[items[k]]), uniform(source, items[k]))
    return scores
