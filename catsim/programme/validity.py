"""Validity policies: which field-test responses count as valid cases, judged by what a programme can observe."""

from typing import Protocol

import numpy as np

from calibration.arrays import Ints
from calibration.compiled import kernel
from catsim.exam.population import ATTEMPT
from catsim.exam.sitting import Sitting
from catsim.scenario.sections import living
from catsim.scenario.settings import Scenario

_NOT_REACHED, _REPEATER, _OUT_OF_TIME, _DISENGAGED, _RAPID = range(1, 6)


class Validity(Protocol):
    reasons: tuple[str, ...]

    def judge(self, sitting: Sitting) -> Ints:
        """For each slot, 0 if the response is valid, or else its place in `reasons`, from 1."""


def validity_policy(scenario: Scenario) -> Validity:
    if scenario.every_response_counts:
        return EveryResponse(scenario.field_test.per_examinee)
    return Rules(scenario.validity, scenario.behaviour.time_limit_minutes)


class EveryResponse:
    """Every response counts."""

    reasons: tuple[str, ...] = ()

    def __init__(self, per_examinee: int) -> None:
        self._verdicts = np.zeros(per_examinee, np.int8)

    def judge(self, sitting: Sitting) -> Ints:
        return self._verdicts


class Rules:
    """The first reason that applies is the one given."""

    reasons: tuple[str, ...] = ("not reached", "repeater", "out of time", "disengaged", "rapid")

    def __init__(self, rules: living.Validity, time_limit_minutes: float | None) -> None:
        self._rules = rules
        self._limit = 600 * time_limit_minutes if rules.finishers_only and time_limit_minutes else np.inf

    def judge(self, sitting: Sitting) -> Ints:
        (_, key, _, _, block, row), rules = sitting.examinee, self._rules
        verdict = _OUT_OF_TIME if block.total_tenths.item(row) >= self._limit else 0
        if rules.first_attempts_only and key >= ATTEMPT:
            verdict = _REPEATER
        tenths = block.tenths[row, : block.scored.length.item(row) + len(sitting.scores)]
        return _judge(verdict, sitting.scores, block.slots[row], tenths, 10 * rules.min_seconds, rules.max_rapid_share)


@kernel
def _judge(verdict: int, scores: Ints, slots: Ints, tenths: Ints, least: float, max_rapid_share: float) -> Ints:
    """`verdict` is on the whole sitting. A time of 0 belongs to an item that was not reached."""
    rapid = reached = 0
    for time in tenths:
        rapid, reached = rapid + (0 < time < least), reached + (time > 0)
    if not verdict and rapid > max_rapid_share * reached:
        verdict = _DISENGAGED
    verdicts = np.empty(len(scores), np.int8)
    for slot in range(len(scores)):
        verdicts[slot] = _NOT_REACHED if scores[slot] < 0 else verdict or _RAPID * (tenths[slots[slot]] < least)
    return verdicts
