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
from catsim.scenario.distributions import difficulties
from catsim.scenario.forms import pool_size
from catsim.scenario.settings import PoolFile, Scenario


@dataclass(frozen=True)
class Pool:
    """Rasch items. Code counts them from 0; their `item_id`s in the store run on from `first_id`."""

    first_id: int
    names: list[str]
    strand: Ints
    strand_names: list[str]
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
    strands = scenario.bank.strand_names if scenario.bank else ["1"]
    bank = Pool(1, [], np.empty(0, int), strands, np.empty(0))
    if scenario.bank:
        bank = _pool("OP", 1, difficulties(scenario.bank), strands, scenario.bank.contents)
    given = field_test.contents
    if field_test.model == "ggum":
        values = np.array(given.values) if given else draw_statements(field_test, size, streams)
        return Pools(bank, Statements(len(bank) + 1, _names("FT", size, given), values))
    levels = np.sort(streams.uniforms(Purpose.ITEMS, np.arange(size))) if draw else None
    return Pools(bank, _pool("FT", len(bank) + 1, difficulties(field_test, levels), strands, given))


def _pool(prefix: str, first_id: int, true_b: Floats, strands: list[str], given: PoolFile | None) -> Pool:
    """Items without a strand are dealt to each in order of difficulty, so that every strand spans the scale."""
    strand = np.argsort(np.argsort(true_b, kind="stable")) % len(strands)
    if given and given.strands:
        places = {name: place for place, name in enumerate(dict.fromkeys([*strands, *given.strands]))}
        strands, strand = list(places), np.array([places[name] for name in given.strands])
    return Pool(first_id, _names(prefix, len(true_b), given), strand, strands, np.ascontiguousarray(true_b))


def _names(prefix: str, size: int, given: PoolFile | None) -> list[str]:
    return (
        list(given.names)
        if given
        else [f"{prefix}{number:0{len(str(size))}}" for number in range(1, size + 1)]
    )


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
