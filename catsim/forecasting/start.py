"""The real state of a field test, as the event model takes it."""

import math
from dataclasses import replace

import numpy as np

from calibration import Items
from calibration.arrays import Bools, Floats, Ints
from catsim.exam.clock import DAY
from catsim.exam.pools import Pools
from catsim.exam.scored_tests import ability_priors
from catsim.forecasting.flow import Flow
from catsim.forecasting.people import People
from catsim.forecasting.standing import Standing
from catsim.planning.dates import is_unhindered
from catsim.planning.rehearsal import changed
from catsim.programme.calendar import Calendar
from catsim.programme.interim import MARGIN, Goal, Interim
from catsim.programme.policies import goal_of
from catsim.programme.state import State, Status
from catsim.programme.weighted import weights_for
from catsim.scenario import Scenario
from catsim.scenario.forms import ANCHOR_DESIGNS
from catsim.scenario.seasons import kept_open
from catsim.scenario.sections.behaviour import Behaviour, ValidityRules
from catsim.scenario.sections.test import AbilityPrior
from catsim.scenario.weights import weights_by_name
from catsim.store.records import Cases


def last_goal_of(scenario: Scenario) -> Goal:
    """The one that ends the field test."""
    settings = scenario.calibration
    return goal_of(scenario) if settings.target_se else Goal(float(settings.valid_cases[-1]))


def scenario_from_now(scenario: Scenario, standing: Standing, flow: Flow, goal: Goal) -> Scenario:
    """With the data's arrivals and slots. What examinees do shows in the data's valid cases, so it is not simulated.

    Defaults that follow from the planned population stay as they were planned. The scored test only stands for how
    well abilities are known, so it goes without its blueprint, and all groups share it.
    """
    field_test, test, rolling = scenario.field_test, scenario.test, scenario.rolling
    slots = min(flow.slots, int(standing.live.sum()))
    positions = field_test.positions if slots == field_test.per_examinee else None
    seeding = "random" if field_test.seeding in ANCHOR_DESIGNS else field_test.seeding
    max_cases = int(goal.max_cases) if math.isfinite(goal.max_cases) else None
    rest = changed(
        scenario,
        field_test=changed(field_test, per_examinee=slots, positions=positions, seeding=seeding),
        test=test and changed(test, prior=_one_start(scenario), constraints=(), max_exposure=None),
        calibration=changed(scenario.calibration, valid_cases=(int(goal.min_cases),), max_cases=max_cases),
        rolling=rolling and changed(rolling, promote=False, live=max(rolling.live, int(standing.live.sum()))),
        operations=kept_open(flow.operations),
        repeaters=scenario.repeaters if flow.expects_repeaters else None,
        behaviour=Behaviour(),
        validity=ValidityRules(),
    )
    if not is_unhindered(rest) and (rest.repeaters or rest.operations.seats):
        return rest
    operations = changed(rest.operations, seats=None)
    if scenario.calibration.target_se:
        return changed(rest, operations=operations)
    # Nothing then depends on the scored test but the time that it takes.
    operations = changed(operations, seconds_per_item=operations.seconds_per_item * (1 + rest.scored_items[0] / slots))
    return changed(rest, operations=operations, test=None, field_test=changed(rest.field_test, positions=None))


def _one_start(scenario: Scenario) -> AbilityPrior:
    groups = scenario.population.members
    starts = [ability_priors(scenario, number) for number in range(len(groups))]
    shares = [group.share for group in groups]
    mean = np.average([start.mean for start in starts], weights=shares)
    variance = np.average([start.sd**2 + (start.mean - mean) ** 2 for start in starts], weights=shares)
    return AbilityPrior.model_construct(mean=float(mean), sd=math.sqrt(variance))


def state_now(scenario: Scenario, planned: Pools, standing: Standing, flow: Flow, people: People, goal: Goal) -> State:
    """Items are the scenario's bank, and then those of `standing`."""
    first, size = planned.bank_size, len(standing.names)
    banked = Items.joined(planned.truth.items.take(np.arange(first)), standing.fitted.unknown())
    status = np.select([standing.live, standing.is_seen], [Status.COLLECTING, Status.WITHDRAWN], Status.UNWRITTEN)
    state = State(
        banked,
        strand=np.append(planned.strand[:first], np.zeros(size, int)),
        status=np.append(np.full(first, Status.OPERATIONAL), status),
        entered=np.zeros(first + size),
        first_examinee=np.zeros(first + size, np.int64),
        month=standing.month,
        time=flow.now,
        given=None if scenario.rolling else np.append(np.zeros(first, np.int64), standing.given),
    )
    pool = np.arange(first, first + size, dtype=np.int32)
    state.interim = interim = Interim(pool, banked, goal, scenario.calibration.prior)

    field_test, opened = scenario.field_test, Calendar(flow.operations).start // DAY
    period = field_test.reweight_every_days if field_test.seeding == "weighted" else None
    reweighted = opened + (flow.now // DAY - opened) // period * period if period and flow.is_dated else None
    before = np.zeros(len(flow.day), bool) if reweighted is None else flow.day < reweighted
    _catch_up(interim, standing, flow, people, before)
    if reweighted is not None:  # the weights in force are those that its last date gave
        state.weights = weights_for(interim.items["needed"])
    _catch_up(interim, standing, flow, people, ~before)
    if field_test.seeding == "weighted" and field_test.weights and reweighted in (None, opened):
        state.weights = np.append(np.zeros(first), weights_by_name(scenario, standing.names)[0])

    if math.isfinite(goal.target_se):
        interim.set_margins(pool, _margins(interim, standing))
    interim.give_up(pool[standing.withdraw | (standing.done & ~standing.live)])
    return state


def never_given(scenario: Scenario, state: State, forms: list[Ints] | None) -> Bools:
    """The pool's items that fixed weights, or the forms, leave out for good."""
    assert state.interim
    pool = state.interim.pool
    if forms is not None:
        return ~np.isin(pool, np.concatenate(forms))
    if state.weights is None or scenario.field_test.reweight_every_days:
        return np.zeros(len(pool), bool)
    return np.asarray(state.weights[pool] == 0)


def _catch_up(interim: Interim, standing: Standing, flow: Flow, people: People, chosen: Bools) -> None:
    """The chosen sittings, in order of date. Where an SE is the goal, only those with an ability."""
    centre, sd = people.likelihoods or (people.mean, people.mean)
    sittings = np.flatnonzero(chosen & (people.counted | math.isinf(interim.goal.target_se)))
    sittings = sittings[np.argsort(flow.day[sittings], kind="stable")]
    place = np.full(len(chosen), -1, np.int32)
    place[sittings] = np.arange(len(sittings))
    own = standing.responses.of_persons(place >= 0)
    own = replace(own, person=place[own.person], item=interim.pool[own.item], persons=len(sittings))
    own = replace(own, items=len(interim.items))
    interim.catch_up(Cases(own, np.zeros(len(sittings), int), centre[sittings], centre[sittings], sd[sittings]))


def _margins(interim: Interim, standing: Standing) -> Floats:
    """On each running variance, for what a calibration will make of it.

    The calibration in hand shows that ratio. An item's own counts for more the nearer it is to its goal, and the rest
    is the pool's. An item that is done by this calibration starts as finished.
    """
    variance, target = interim.variances(), interim.goal.target_se**2
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio, nearness = np.log(standing.se**2 / variance), np.sqrt(np.minimum(target / standing.se**2, 1))
    known = np.isfinite(ratio)
    usual = np.median(ratio[known]) if known.any() else 0.0
    margins = np.maximum(np.exp(usual + np.where(known, nearness * (ratio - usual), 0)), MARGIN)
    return np.where(standing.done & known, np.minimum(margins, 0.999 * target / variance), margins)
