"""Rehearsals: the programme's own event model, run for what no formula gives.

Their length is a count of sittings and never a time, so that a plan is the same on every machine.
"""

import math
from datetime import timedelta
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from calibration.models import MODELS
from calibration.progress import silent
from catsim.errors import CatsimError
from catsim.exam.offer import offer_of
from catsim.exam.pools import Pools, build_pools
from catsim.exam.scored_tests import check_tests
from catsim.exam.sitting import Sitting
from catsim.exam.streams import Purpose, Streams, stream, uniform
from catsim.programme.interim import Goal, Interim
from catsim.programme.model import Programme
from catsim.programme.policies import goal_of
from catsim.programme.state import State
from catsim.programme.trigger import Due, Trigger
from catsim.scenario.capabilities import CAPABILITIES
from catsim.scenario.feasibility import examinees_for_goal, last_goal
from catsim.scenario.forms import ANCHOR_DESIGNS, live_size
from catsim.scenario.seasons import across_dates, kept_open
from catsim.scenario.sections.fields import MAX_YEARS, Section
from catsim.scenario.sections.operations import Operations
from catsim.scenario.settings import Scenario
from catsim.store.batches import by_slot
from catsim.store.memory import MemoryStore
from catsim.store.records import CalibrationRecord

Part = TypeVar("Part", bound=Section)

LONGEST = 5000  # sittings; a longer programme is rehearsed on a smaller scale
_PILOT = 8000  # sittings
_CALIBRATED, _MOST_CALIBRATIONS, _FEWEST_ITEMS = 6000, 8, 20  # sittings, runs and items, for `variance_ratios`
_FEWEST_RUNS, _MOST_RUNS = 4, 300
_SETTING_UP = 200  # a run takes as long to start as this many sittings
_FIRST_REPLICATION = 2**31  # no study gets this far, so a plan shares no luck with one


class Run(NamedTuple):
    """A row for each sitting, in order of finishing."""

    finished_at: Ints
    waited: Ints
    items: Ints  # by slot: a place in the pool, or −1 if the slot was empty
    valid: Bools
    theta: Floats
    group: Ints
    effort: Floats
    likelihood_centre: Floats
    likelihood_sd: Floats

    @property
    def valid_shares(self) -> Floats:
        """Of each sitting's field-test responses. One without any is taken as the average."""
        valid, filled = self.valid.sum(axis=1), (self.items >= 0).sum(axis=1)
        return np.asarray(np.where(filled, valid / np.maximum(filled, 1), valid.sum() / max(filled.sum(), 1)))


def changed(section: Part, **settings: Any) -> Part:
    return section.model_copy(update=settings)


class Stage:
    """One filling of a scenario's live pool, free of its end. `invalid` replaces its validity rules.

    A rehearsal keeps to no real dates. So if people grow, it draws them from the dates of the first `span`
    examinees, who are by default about the fewest that the goal takes.
    """

    def __init__(self, scenario: Scenario, invalid: float | None, span: float | None = None) -> None:
        self.source, self._invalid = scenario, invalid
        if scenario.population.growth_per_year:
            scenario = across_dates(scenario, span or examinees_for_goal(scenario))
        seeding = scenario.field_test.seeding
        keeps_seeding = seeding in ANCHOR_DESIGNS or (seeding == "weighted" and not scenario.calibration.target_se)
        self._scenario = changed(
            scenario,
            rolling=None,
            screens=None,
            field_test=changed(scenario.field_test, seeding=seeding if keeps_seeding else "random"),
            operations=changed(kept_open(scenario.operations), end=None, examinees=None),
        )
        every = build_pools(scenario)
        check_tests(scenario, every)
        self._pools = self._live(every)
        self.offer = offer_of(scenario, self._pools)
        test, has_enemies = scenario.test, self.offer and self.offer.enemies
        is_fixed = test and test.min_items == test.max_items
        if (
            scenario.has_blueprint
            and is_fixed
            and not (scenario.calibration.target_se or scenario.repeaters or has_enemies)
        ):
            self._drop_blueprint()

    def _drop_blueprint(self) -> None:
        """Nothing that is asked depends on which scored items are given, so the quickest selection serves."""
        scenario, pools = self._scenario, self._pools
        assert scenario.bank and scenario.test
        test = changed(scenario.test, constraints=(), max_exposure=None, strand_shares=None)
        self._scenario = changed(scenario, test=test, bank=changed(scenario.bank, strands=1))
        item_set = np.where(np.arange(len(pools.names)) < pools.bank_size, -1, pools.attributes.item_set)
        self._pools = pools._replace(strand=0 * pools.strand, attributes=pools.attributes._replace(item_set=item_set))

    def _live(self, pools: Pools) -> Pools:
        """With the new items that first fill the field."""
        offer, size = offer_of(self.source, pools), live_size(self.source)
        if offer is None:
            return pools.cut_to(size)
        return pools.take(np.append(np.arange(pools.bank_size), offer.first(pools.new, size)))

    def pools(self, draw: int) -> Pools:
        return self._live(build_pools(self.source, draw))

    @property
    def bank(self) -> Items:
        return self._pools.truth.items.take(np.arange(self._pools.bank_size))

    @property
    def cost(self) -> float:
        """Of a sitting that is calibrated, against one that is not. Timed on the shipped scenarios."""
        scenario = self._scenario
        return 1 + scenario.needs_scored_responses * sum(scenario.scored_items) / 100 + 2 * self._has_prior

    @property
    def _has_prior(self) -> bool:
        return any(CAPABILITIES[name].slope for name in self._scenario.fitted_models)

    @cached_property
    def pilot(self) -> Run:
        """First-time examinees, who never wait for a seat."""
        tally = _Tally()
        self._perform(self._unhindered, self._pools, 0, _Store(self._pools, False), tally, _PILOT)
        return tally.run(self._pools)

    @cached_property
    def variance_ratios(self) -> Floats:
        """Models × 2: the mean and SD of log(a calibration's variance of b / the running estimate's).

        They are taken from the less precise half of the items, in runs that give each about the cases that the worst
        needs. A large pool is thinned, so that those runs are short.
        """
        scenario, pools, ratios = self._unhindered, self._pools, np.zeros((len(MODELS), 2))
        if self.offer or not (scenario.needs_scored_responses or self._has_prior):  # whole runs tell, or they agree
            return ratios
        cases, slots = last_goal(self.source) / self.pilot.valid.mean(), scenario.field_test.per_examinee
        size = int(np.clip(_CALIBRATED * slots / cases, max(slots, _FEWEST_ITEMS), None).clip(max=len(pools.new)))
        kept = np.append(np.arange(pools.bank_size), pools.new[np.linspace(0, len(pools.new) - 1, size).astype(int)])
        pools = pools.take(kept)
        sittings, found = int(np.clip(cases * size / slots, _SETTING_UP, _CALIBRATED)), []
        for number in range(min(_CALIBRATED // sittings, _MOST_CALIBRATIONS)):
            banked = State.opening(scenario, pools, Streams(0)).banked
            interim, store = Interim(pools.new, banked, Goal(1.0, 1.0), scenario.calibration.prior), _Store(pools, True)
            self._perform(scenario, pools, number, store, _Tally(interim), sittings)
            found.append((banked.model[pools.new], interim.variances(), store.se**2))
        models, running, calibrated = np.concatenate(found, axis=1)
        usable = np.isfinite(running + calibrated)
        for model in np.unique(models[usable]).astype(int):
            own = usable & (models == model)
            logs = np.log(calibrated / running)[own & (running >= np.median(running[own]))]
            ratios[model] = logs.mean(), logs.std()
        return ratios

    @property
    def _unhindered(self) -> Scenario:
        operations = Operations(seconds_per_item=self._scenario.operations.seconds_per_item)
        calibration = changed(self._scenario.calibration, target_se=None)
        return changed(self._scenario, operations=operations, repeaters=None, calibration=calibration)

    def flow(self, sittings: float, budget: int) -> tuple[list[Run], float]:
        """Runs of this many sittings, with seats and repeaters, and their scale. Without a budget there is one."""
        scenario, scale = self._smaller(sittings / (LONGEST if budget else LONGEST / 2))
        goal = tuple(math.ceil(cases / scale) for cases in scenario.calibration.valid_cases[-1:])  # for new weights
        scenario = changed(scenario, calibration=changed(scenario.calibration, target_se=None, valid_cases=goal))
        length, runs = math.ceil(sittings / scale), []
        if length > 40 * LONGEST:
            raise CatsimError("operations.seats: this goal takes too many years to plan with so few seats.")
        repeats = min(max(budget // (length + _SETTING_UP), _FEWEST_RUNS), _MOST_RUNS) if budget else 1
        for number in range(1, repeats + 1):
            tally = _Tally()
            self._perform(scenario, self._pools, number, _Store(self._pools, False), tally, length)
            runs.append(tally.run(self._pools))
        return runs, scale

    def most_scale(self, typical: Ints) -> float:
        """How far items' cases can be scaled down: to 100, but not at all beside a prior, which keeps its weight."""
        return 1.0 if self._has_prior else max(float(typical.min()) / 100, 1.0)

    def precision(self, scale: float, budget: int) -> tuple[Ints, float]:
        """The examinees that whole runs took at about 1/`scale` of the goal, and their scale.

        They are seeded by precision, unless the scenario's seeding is weighted or its offer is limited.
        """
        (scenario, scale), goal = self._smaller(scale), goal_of(self.source)
        calibration = changed(
            scenario.calibration,
            target_se=goal.target_se * math.sqrt(scale),
            valid_cases=(math.ceil(goal.min_cases / scale),),
            max_cases=math.ceil(goal.max_cases / scale) if math.isfinite(goal.max_cases) else None,
        )
        own = self.source.field_test.seeding
        field_test = changed(scenario.field_test, seeding=own if own == "weighted" or self.offer else "precision")
        scenario, cost = changed(scenario, calibration=calibration, field_test=field_test), self.cost
        took: list[int] = []
        for number in count(1):
            pools = self.pools(_FIRST_REPLICATION + number) if scenario.study.redraw_items else self._pools
            store = _Store(pools, True, scenario.needs_scored_responses)
            programme = self._perform(scenario, pools, number, store)
            took.append(programme.finished)
            if number == _MOST_RUNS or (number >= _FEWEST_RUNS and cost * (sum(took) + _SETTING_UP * number) > budget):
                break
        return np.array(took), scale

    def _smaller(self, scale: float) -> tuple[Scenario, float]:
        """With volume and seats divided by about `scale`, and the scale that whole seats allow."""
        operations, scale = self._scenario.operations, max(scale, 1.0)
        seats = operations.seats and math.ceil(operations.seats / scale)
        if operations.seats and seats:
            scale = operations.seats / seats
        operations = changed(operations, seats=seats, arrivals_per_day=operations.arrivals_per_day / scale)
        return changed(self._scenario, operations=operations), scale

    def _perform(
        self,
        scenario: Scenario,
        pools: Pools,
        number: int,
        store: MemoryStore,
        tally: "_Tally | None" = None,
        sittings: int | None = None,
    ) -> Programme:
        """Up to this many `sittings`, noted by `tally`; or else until the scenario's own goal is met."""
        if sittings:
            end = scenario.operations.start + timedelta(366 * MAX_YEARS)
            scenario = changed(scenario, operations=changed(scenario.operations, end=end))
        streams = Streams(scenario.seed, _FIRST_REPLICATION + number)
        programme = Programme([scenario], pools, streams, store)
        if tally:
            tally.own = programme.trigger if scenario.field_test.seeding == "weighted" else None
            programme.trigger = tally
        if self._invalid is not None:
            programme.validity = _InvalidAtRandom(self._invalid, streams)
        programme.limit = sittings  # people keep arriving to the last, as they will in earnest
        programme.run(silent)
        return programme


class _Tally(Trigger):
    """A trigger that notes each sitting. With an `interim`, the pool comes due at the close."""

    progress = 0.0

    def __init__(self, interim: Interim | None = None) -> None:
        self._interim = interim
        self._rows: list[tuple[Any, ...]] = []
        self.own: Trigger | None = None  # the programme's, if weights are set by its counts

    def lacking(self) -> Floats:
        assert self.own
        return self.own.lacking()

    def count(self, sitting: Sitting, invalid: Ints, now: int) -> None:
        if self.own:
            self.own.count(sitting, invalid, now)
        if self._interim:
            self._interim.add(sitting, invalid)
        _, _, group, arrived_at, block, row = sitting.examinee
        self._slots = block.slots.shape[1]
        effort = block.effort.slots[row] if block.effort.slots.size else (0.0,)
        waited, theta = sitting.started_at - arrived_at, block.people.true_theta.item(row)
        likelihood = block.scored.likelihood_centre.item(row), block.scored.likelihood_sd.item(row)
        self._rows.append((now, waited, sitting.items, invalid, theta, group, effort, *likelihood))

    def close(self, now: int) -> Due | None:
        return Due(self._interim.pool.tolist(), None, now) if self._interim else None

    def run(self, pools: Pools) -> Run:
        if not self._rows:
            raise CatsimError("Nobody finished a sitting in a trial run, so there is nothing to plan.")
        finished_at, waited, items, invalid, theta, group, effort, *likelihoods = zip(*self._rows, strict=True)
        given, valid = by_slot(items, self._slots), by_slot(invalid, self._slots) == 0
        places, efforts = np.where(given < 0, -1, given - pools.bank_size), np.broadcast_to(effort, given.shape)
        return Run(*map(np.asarray, (finished_at, waited, places, valid, theta, group, efforts, *likelihoods)))


class _Store(MemoryStore):
    """It keeps sittings only if they will be calibrated, and of a calibration only the SEs."""

    def __init__(self, pools: Pools, calibrates: bool, keep_scored: bool = True) -> None:
        super().__init__(pools, keep_scored)
        self._calibrates = calibrates

    def add_sitting(self, sitting: Sitting, invalid: Ints) -> None:
        if self._calibrates:
            super().add_sitting(sitting, invalid)

    def add_calibration(self, calibration: CalibrationRecord) -> None:
        self.se = calibration.calibrated.se


class _InvalidAtRandom:
    """A validity policy that rejects this share of whole sittings."""

    reasons: tuple[str, ...] = ("invalid",)

    def __init__(self, share: float, streams: Streams) -> None:
        self._share, self._key = share, streams.key(Purpose.CALIBRATION)

    def judge(self, sitting: Sitting) -> Ints:
        return np.full(len(sitting.items), uniform(stream(self._key, sitting.examinee.key), 0) < self._share, np.int8)
