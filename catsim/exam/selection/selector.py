"""What every selector does, and the rules that they share."""

from typing import NamedTuple, Protocol

import numpy as np

from calibration.arrays import Ints
from calibration.compiled import compiled_methods
from catsim.exam.streams import Purpose, Streams, pick, stream
from catsim.scenario.sections.test import Test


class Selector(Protocol):
    """A named tuple whose methods kernels can call. It serves one sitting at a time."""

    def select(self, examinee: int, position: int, theta: float) -> int:
        """The item for this place in the scored test, counted from 0. `examinee` keys the random draws."""

    def is_complete(self) -> bool:
        """Whether the items so far make a test that meets every rule, so that it may stop."""

    def put_back(self, items: Ints) -> None:
        """The sitting that took these items is over."""


@compiled_methods
class Randomesque(NamedTuple):
    """Each position takes its strand's turn, and one of the few most informative items there at random."""

    strand: Ints  # at each position
    choices: Ints  # at each position; fewer than `test.randomesque` once the strand is nearly used up
    rank_key: int
    tie_key: int

    @staticmethod
    def of(test: Test, strand_sizes: Ints, streams: Streams) -> "Randomesque":
        order, unused, choices = test.strand_order(len(strand_sizes)), strand_sizes.tolist(), []
        for strand in order:
            choices.append(min(test.randomesque, unused[strand]))
            unused[strand] -= 1
        return Randomesque(np.array(order), np.array(choices), streams.key(Purpose.SELECTION), streams.key(Purpose.TIE))

    def draw_rank(self, examinee: int, position: int) -> int:
        """How many more informative items to pass over."""
        return pick(stream(self.rank_key, examinee), position, self.choices[position])
