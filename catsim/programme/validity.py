"""Validity policies: which field-test responses count as valid cases, judged by what a programme can observe."""

from typing import Protocol

import numpy as np

from calibration.arrays import Ints
from calibration.compiled import kernel
from catsim.exam.population import ATTEMPT
from catsim.exam.sitting import Sitting
from catsim.scenario.settings import Scenario
from catsim.store.records import INVALID_REASONS

_NOT_REACHED, _REPEATER, _OUT_OF_TIME, _DISENGAGED, _RAPID, _OTHER_GROUP = range(1, 7)


class Validity(Protocol):
    reasons: tuple[str, ...]

    def judge(self, sitting: Sitting) -> Ints:
        """For each slot, 0 if the response is valid, or else its place in `reasons`, from 1."""


def validity_policy(scenario: Scenario) -> Validity:
    if scenario.every_response_counts:
        return EveryResponse(scenario.field_test.per_examinee)
    return Rules(scenario)


class EveryResponse:
    """Every response counts."""

    reasons: tuple[str, ...] = ()

    def __init__(self, per_examinee: int) -> None:
        self._all_valid = np.zeros(per_examinee, np.int8)

    def judge(self, sitting: Sitting) -> Ints:
        filled = len(sitting.items)
        return self._all_valid if filled == len(self._all_valid) else self._all_valid[:filled]


class Rules:
    """The first reason that applies is the one given."""

    reasons: tuple[str, ...] = INVALID_REASONS

    def __init__(self, scenario: Scenario) -> None:
        self._rules = rules = scenario.validity
        self._counts = [not rules.groups or group.name in rules.groups for group in scenario.population.members]
        self.time_limit = 600 * (scenario.behaviour.time_limit_minutes or np.inf)  # in tenths of a second

    def judge(self, sitting: Sitting) -> Ints:
        _, key, group, _, block, row = sitting.examinee
        is_out_of_time, slots = block.total_tenths.item(row) >= self.time_limit, block.slots[row]
        return self.apply(self._counts[group], key >= ATTEMPT, is_out_of_time, sitting.scores, slots, sitting.tenths)

    def apply(
        self, group_counts: bool, is_repeat: bool, is_out_of_time: bool, scores: Ints, slots: Ints, tenths: Ints
    ) -> Ints:
        """To a sitting, simulated or real. `slots` places each of the `scores` among the times of all its items."""
        rules = self._rules
        reason = _OUT_OF_TIME if rules.finishers_only and is_out_of_time else 0
        if rules.first_attempts_only and is_repeat:
            reason = _REPEATER
        if not group_counts:
            reason = _OTHER_GROUP
        return _judge(reason, scores, slots, tenths, 10 * rules.min_seconds, rules.max_rapid_share)


@kernel
def _judge(reason: int, scores: Ints, slots: Ints, tenths: Ints, least: float, max_rapid_share: float) -> Ints:
    """`reason` is that of the whole sitting, if any. A time of 0 belongs to an item that was not reached."""
    rapid = reached = 0
    for time in tenths:
        rapid, reached = rapid + (0 < time < least), reached + (time > 0)
    if not reason and rapid > max_rapid_share * reached:
        reason = _DISENGAGED
    invalid = np.empty(len(scores), np.int8)
    for slot in range(len(scores)):
        invalid[slot] = _NOT_REACHED if scores[slot] < 0 else reason or _RAPID * (tenths[slots[slot]] < least)
    return invalid
