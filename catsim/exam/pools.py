"""The items: a bank of operational ones and a pool of new ones, with their true parameters."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.population import People
from catsim.exam.statements import Statements, draw_statements
from catsim.exam.streams import Streams, stream, uniform
from catsim.scenario.forms import pool_size
from catsim.scenario.settings import Difficulty, Scenario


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


def build_pools(scenario: Scenario) -> Pools:
    field_test, size = scenario.field_test, pool_size(scenario)
    if scenario.bank is None:
        strands, bank = 1, _generate("OP", 1, 0, 1, Difficulty())
    else:
        strands = scenario.bank.strands
        bank = _generate("OP", 1, scenario.bank.size, strands, scenario.bank.difficulty)
    if field_test.model == "ggum":
        values = draw_statements(field_test, size, Streams(scenario.seed))
        return Pools(bank, Statements(len(bank) + 1, _names("FT", size), values))
    return Pools(bank, _generate("FT", len(bank) + 1, size, strands, field_test.difficulty))


def _generate(prefix: str, first_id: int, size: int, strands: int, difficulty: Difficulty) -> Pool:
    """Items in order of difficulty, dealt to the strands in turn so that each spans the scale."""
    return Pool(first_id, _names(prefix, size), np.arange(size) % strands, _quantiles(difficulty, size))


def _names(prefix: str, size: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(size))}}" for number in range(1, size + 1)]


def _quantiles(difficulty: Difficulty, size: int) -> Floats:
    """Evenly spaced quantiles of the distribution, whose beta shapes follow from its mean and SD."""
    levels = (np.arange(size) + 0.5) / size
    if difficulty.min is None or difficulty.max is None or difficulty.sd < 1e-3:
        return np.asarray(difficulty.mean + difficulty.sd * ndtri(levels))
    width = difficulty.max - difficulty.min
    centre = (difficulty.mean - difficulty.min) / width
    weight = max(centre * (1 - centre) / (difficulty.sd / width) ** 2 - 1, 1e-6)
    return np.asarray(difficulty.min + width * betaincinv(centre * weight, (1 - centre) * weight, levels))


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
