"""The items: a bank of operational ones and a pool of new ones, with their true parameters."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from catsim.exam.streams import stream, uniform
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

    def answer(self, items: Ints, key: int, examinee: int, theta: float) -> Ints:
        """An examinee's scores on these items."""
        return _answer(self.true_b, items, key, examinee, theta)


class Pools(NamedTuple):
    bank: Pool
    field_test: Pool


def build_pools(scenario: Scenario) -> Pools:
    bank, field_test = scenario.bank, scenario.field_test
    return Pools(
        _generate("OP", 1, bank.size, bank.strands, bank.difficulty),
        _generate("FT", bank.size + 1, field_test.size, bank.strands, field_test.difficulty),
    )


def _generate(prefix: str, first_id: int, size: int, strands: int, difficulty: Difficulty) -> Pool:
    """Items in order of difficulty, dealt to the strands in turn so that each spans the scale."""
    names = [f"{prefix}{number:0{len(str(size))}}" for number in range(1, size + 1)]
    return Pool(first_id, names, np.arange(size) % strands, _quantiles(difficulty, size))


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
