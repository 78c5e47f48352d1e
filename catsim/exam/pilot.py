"""Pilot sittings, by which exposure is tuned. They know only the banked values and the scenario's own figures."""

import math
from collections.abc import Callable

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.items import Items
from catsim.exam.adaptive import AdaptiveTest
from catsim.exam.behaviour import draw_effort, full_effort
from catsim.exam.population import ATTEMPT, draw_people
from catsim.exam.respondents import ModelRespondent, Truth
from catsim.exam.streams import Purpose, Streams
from catsim.exam.timing import draw_slots, draw_times
from catsim.scenario.feasibility import examinees_for_goal
from catsim.scenario.seasons import YEAR, across_dates
from catsim.scenario.sections.behaviour import Behaviour
from catsim.scenario.settings import Scenario


def pilot_rates(
    scenario: Scenario, groups: list[int], banked: Items, test: AdaptiveTest, streams: Streams
) -> Callable[[Ints], Floats]:
    """A function from people's numbers to the share of their sittings that hold each item.

    They are members of the `groups`, who grow, guess, tire and come back as the programme's do.
    """
    growth_in_wait = 0.0
    if growth := scenario.population.growth_per_year:
        growth_in_wait = growth * (scenario.repeaters.wait_days if scenario.repeaters else 0) / YEAR
        scenario = across_dates(scenario, pilot_span(scenario))
    members = tuple(scenario.population.members[number] for number in groups)
    scenario = scenario.model_copy(update={"population": scenario.population.model_copy(update={"groups": members})})
    sound = Truth(banked, np.zeros(banked.size, np.int8), 0.0, 0.0)
    respondent, repeaters = ModelRespondent.of(sound, streams.key(Purpose.SCORED_ANSWER)), scenario.repeaters

    def rates(keys: Ints) -> Floats:
        given, sittings = np.zeros(banked.size), 0
        for waits in range(repeaters.max_attempts if repeaters else 1):
            people = draw_people(scenario, streams, keys)
            people = people._replace(true_theta=people.true_theta + waits * growth_in_wait)
            scored = test.sit(respondent, people, _effort(scenario, streams, keys))
            is_given = np.arange(scored.item.shape[1]) < scored.length[:, None]
            given, sittings = given + np.bincount(scored.item[is_given], minlength=banked.size), sittings + len(keys)
            returns = streams.uniforms(Purpose.RETURN, keys) < (repeaters.share if repeaters else 0)
            if not len(keys := keys[returns & (scored.theta < test.stopping.cut_score)] + ATTEMPT):
                break
        return np.asarray(given / sittings)

    return rates


def pilot_span(scenario: Scenario) -> float:
    """The programme's examinees over whose dates the pilot's are spread. Dates matter only if people grow."""
    operations = scenario.operations
    if scenario.population.growth_per_year and not operations.is_bounded:
        return examinees_for_goal(scenario)
    return operations.examinees or math.inf


def _effort(scenario: Scenario, streams: Streams, keys: Ints) -> Floats:
    if scenario.behaviour == Behaviour():
        return full_effort(len(keys)).scored
    count = scenario.field_test.per_examinee
    longest = np.full(len(keys), scenario.scored_items[1] + count, np.int32)
    tenths = draw_times(streams, keys, longest, scenario.operations.seconds_per_item)
    slots = draw_slots(streams, keys, *scenario.slot_positions, count)
    return draw_effort(scenario.behaviour, streams, keys, slots, tenths).scored
