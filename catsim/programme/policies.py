"""The four policies that a scenario asks for."""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Ints
from catsim.exam.sitting import Sitting
from catsim.exam.streams import Purpose, Streams
from catsim.programme.by_unit import ByUnit
from catsim.programme.interim import Goal, Interim
from catsim.programme.precision import PrecisionSeeding
from catsim.programme.publication import Publication, WholePool
from catsim.programme.rolling import ItemByItem, RollingPool
from catsim.programme.seeding import BalancedSeeding, FormSeeding, RandomSeeding, Seeding
from catsim.programme.state import State
from catsim.programme.trigger import Due, TargetPrecision, Thresholds, Trigger
from catsim.programme.validity import Validity, validity_policy
from catsim.programme.weighted import WeightedSeeding
from catsim.scenario.cases_needed import max_cases
from catsim.scenario.forms import forms
from catsim.scenario.settings import Scenario


class Policies(NamedTuple):
    seeding: Seeding
    validity: Validity
    trigger: Trigger
    publication: Publication


class Never(Trigger):
    """The trigger of a programme that seeds nothing."""

    progress = 0.0

    def count(self, sitting: Sitting, invalid: Ints, now: int) -> Due | None:
        return None

    def close(self, now: int) -> Due | None:
        return None


def choose_policies(scenario: Scenario, pool: Ints, state: State, streams: Streams) -> Policies:
    """They are handed the new items' numbers and the programme's state, and nothing of the truth."""
    field_test, settings = scenario.field_test, scenario.calibration
    least = min(settings.valid_cases, default=None)
    interim = state.interim or Interim(pool, state.banked, goal_of(scenario), settings.prior)
    key = streams.key(Purpose.SEEDING)
    earlier = state.earlier.responses.by_item if state.earlier else np.zeros(state.banked.size, np.int64)
    if state.earlier and not state.interim:
        interim.catch_up(state.earlier)

    def unlimited() -> Seeding:
        if by_group := forms(scenario):
            return FormSeeding(key, [pool[form] for form in by_group])
        if field_test.seeding == "precision":
            return PrecisionSeeding(key, interim, field_test.random_share, scenario.scored_items[0])
        if field_test.seeding == "weighted":
            return WeightedSeeding(key, state, field_test.per_examinee)
        given = None if state.offer else state.given
        return BalancedSeeding(key, given) if field_test.seeding == "balanced" else RandomSeeding(key)

    follows_needs = field_test.seeding in ("precision", "weighted")
    seeding = ByUnit(unlimited, state.offer, follows_needs) if state.offer else unlimited()

    trigger: Trigger = Thresholds(pool, earlier, settings.valid_cases)
    publication: Publication = WholePool(state)
    if rolling := scenario.rolling:
        trigger = ItemByItem(interim, least, rolling.turnaround_days, state)
        publication = RollingPool(rolling, field_test.size or 0, field_test.per_examinee, pool, state)
    elif (
        settings.target_se or state.interim
    ):  # with a threshold of its own, its calibration is told from the closing one
        trigger = TargetPrecision(interim, least or 1)
    if not field_test.per_examinee:
        seeding, trigger = RandomSeeding(key), Never()
    return Policies(seeding, validity_policy(scenario), trigger, publication)


def goal_of(scenario: Scenario) -> Goal:
    settings = scenario.calibration
    return Goal(float(min(settings.valid_cases, default=1)), settings.target_se or np.inf, float(max_cases(scenario)))
