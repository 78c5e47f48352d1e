"""Validity policies: which field-test responses count as valid cases."""

from typing import Protocol

import numpy as np

from calibration.arrays import Ints
from catsim.exam.sitting import Sitting


class Validity(Protocol):
    reasons: tuple[str, ...]

    def judge(self, sitting: Sitting) -> Ints:
        """For each slot, 0 if the response is valid, or else its place in `reasons`, from 1."""


class EveryResponse:
    """Every response counts."""

    reasons: tuple[str, ...] = ()

    def __init__(self, per_examinee: int) -> None:
        self._verdicts = np.zeros(per_examinee, np.int8)

    def judge(self, sitting: Sitting) -> Ints:
        return self._verdicts
