"""What a Rasch calibration returns."""

from dataclasses import dataclass
from typing import NamedTuple

from calibration.arrays import Bools, Floats, Ints

EXTREME_ADJUSTMENT = 0.3  # score points by which an all-right or all-wrong total is moved inward, as in Winsteps


class Abilities(NamedTuple):
    """What a calibration takes each person's ability to be."""

    mean: Floats
    variance: Floats
    own: bool  # true if they are posteriors given the very responses that were calibrated


@dataclass(frozen=True)
class Difficulties:
    """One entry an item. `b` and `se` are NaN for an item that nobody answered."""

    b: Floats
    se: Floats
    valid_cases: Ints
    extreme: Bools  # all right or all wrong
    abilities: Abilities


@dataclass(frozen=True)
class MarginalDifficulties(Difficulties):
    """With each group's normal population, on the same scale."""

    mean: Floats
    sd: Floats
    scale_se: float  # the part of every new item's SE that they share
    converged: bool


@dataclass(frozen=True)
class LinkedDifficulties(MarginalDifficulties):
    displacement: Floats  # linked minus banked difficulty; NaN for a new item
    anchors: Bools  # the bank items that the link rests on
    drifted: Bools  # those set aside
