"""A field-test pool of ideal-point statements, which people answer by a trait of their own."""

from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from calibration.ggum.model import parameter_names, tabulate
from catsim.exam.population import People
from catsim.exam.streams import Purpose, Streams, stream, uniform
from catsim.scenario.sections.pools import FieldTest

_TAU_GAP, _TAU_GAP_SD = 0.25, 0.2


@dataclass(frozen=True)
class Statements:
    """Code counts them from 0; their `item_id`s in the store run on from `first_id`."""

    first_id: int
    names: list[str]
    values: Floats  # items × (alpha, delta, taus)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def truth(self) -> dict[str, Floats]:
        return dict(zip(parameter_names(self.values.shape[1] - 1), self.values.T.copy(), strict=True))

    def answer(self, items: Ints, key: int, people: People, row: int, effort: Floats) -> Ints:
        return _answer(self.values, items, key, people.keys.item(row), people.true_trait[row : row + 1])


def draw_statements(field_test: FieldTest, size: int, streams: Streams) -> Floats:
    """Delta is evenly spaced, alpha and the last tau are uniform, and each earlier tau lies a normal step below."""
    rng, ranges = np.random.default_rng(streams.key(Purpose.ITEMS)), field_test.statements
    alpha, last = rng.uniform(*ranges.alpha, size), rng.uniform(*ranges.tau, size)
    gaps = rng.normal(_TAU_GAP, _TAU_GAP_SD, (field_test.categories - 2, size))
    taus = last - np.cumsum(np.vstack([np.zeros(size), gaps]), axis=0)
    return np.ascontiguousarray(np.column_stack([alpha, np.linspace(*ranges.delta, size), *taus[::-1]]))


@kernel
def _answer(values: Floats, items: Ints, key: int, examinee: int, trait: Floats) -> Ints:
    categories, source = values.shape[1] - 1, stream(key, examinee)
    chances, far, scratch = np.empty((categories, 1)), np.empty((categories, 1)), np.empty((3, 1))
    scores = np.empty(len(items), np.int8)
    for k in range(len(items)):
        tabulate(values[items[k]], trait, chances, far, scratch)
        left, score = uniform(source, items[k]), 0
        while score < categories - 1 and left > chances[score, 0]:
            left, score = left - chances[score, 0], score + 1
        scores[k] = score
    return scores
