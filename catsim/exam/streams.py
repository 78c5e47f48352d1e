"""Random numbers as a function of (seed, replication, examinee, purpose, index).

Nothing is consumed, so results do not depend on block size or on the order of work, and two scenarios that
differ in one setting share all other draws. A stream is the SplitMix64 sequence from a hashed start.
"""

from enum import IntEnum

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel


class Purpose(IntEnum):
    """Values are part of what a seed means: add to the end."""

    ARRIVAL = 1
    GROUP = 2
    ABILITY = 3
    SELECTION = 4
    SCORED_ANSWER = 5
    SLOT = 6
    PACE = 7
    TIME = 8
    SEEDING = 9
    FIELD_TEST_ANSWER = 10
    TRAIT = 11
    ITEMS = 12
    CALIBRATION = 13
    FLAW = 14
    GUESSER = 15
    GUESS = 16
    RETURN = 17
    AGE = 18
    WRITING = 19
    TIE = 20
    BANK = 21
    ELIGIBLE = 22


class Streams:
    """The randomness of one replication."""

    def __init__(self, seed: int, replication: int = 0) -> None:
        self._entropy = (seed, replication)

    def key(self, purpose: Purpose) -> int:
        """What kernels pass to `stream`."""
        sequence = np.random.SeedSequence(self._entropy[0], spawn_key=(self._entropy[1], purpose))
        return int(sequence.generate_state(1, np.uint64)[0]) >> 1

    def uniforms(self, purpose: Purpose, examinees: Ints) -> Floats:
        """The first draw of each of these examinees."""
        return _first_draws(self.key(purpose), examinees)


@kernel
def stream(key: int, index: int) -> int:
    """The `index`th 64 bits that follow from `key`. With an examinee's id, this is their stream."""
    z = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@kernel
def uniform(source: int, index: int) -> float:
    """The `index`th draw of a stream, strictly between 0 and 1."""
    return ((stream(source, index) & (2**52 - 1)) * 2 + 1) * 2.0**-53


@kernel
def pick(source: int, index: int, choices: int) -> int:
    """The `index`th draw of a stream, as one of 0 … choices − 1."""
    return ((stream(source, index) & (2**40 - 1)) * choices) >> 40


@kernel
def _first_draws(key: int, examinees: Ints) -> Floats:
    draws = np.empty(len(examinees))
    for i in range(len(examinees)):
        draws[i] = uniform(stream(key, examinees[i]), 0)
    return draws
