"""The event model, run on from the real state again and again.

How often is a count of sittings and never a time, so that a forecast is the same on every machine.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from calibration import Items
from calibration.arrays import Bools, Floats, Ints
from calibration.progress import Progress, silent
from catsim.exam.attributes import Attributes
from catsim.exam.clock import DAY
from catsim.exam.pools import Pools
from catsim.exam.population import ATTEMPT, draw_people
from catsim.exam.sitting import Sitting
from catsim.exam.streams import Purpose, Streams
from catsim.forecasting.beliefs import Beliefs
from catsim.forecasting.flow import Flow
from catsim.forecasting.people import People
from catsim.planning.rehearsal import changed
from catsim.programme.calendar import Calendar
from catsim.programme.model import Programme
from catsim.programme.seeding import FormSeeding, RandomSeeding
from catsim.programme.state import State, Status
from catsim.programme.trigger import Due
from catsim.scenario import Scenario
from catsim.scenario.sections.population import Group, Population
from catsim.store.memory import MemoryStore

# Sittings of one replication, after which an unfinished item is taken on at its rate; and fewer, if that is steady.
_LONGEST, _LONGEST_STEADY = 50_000, 8000
_FEWEST, _MOST = 4, 100  # replications
# Replications go on for the first number of sittings, and then up to the second while the median's SE is over 2%.
_LEAST_WORK, _MOST_WORK, _PRECISE = 25_000, 250_000, 0.02
_SETTING_UP = 300  # a replication takes as long to start as this many sittings
_FOR_QUANTILES = 30  # with fewer replications, a lognormal curve is fitted to them
_FIRST_REPLICATION = 2**32  # no study or plan gets this far


class Futures(NamedTuple):
    """Replications × the items waited for, with a last column for all of them."""

    examinees: Floats
    volume: Floats  # the time taken, as the arrivals that the calendar expects in it


@dataclass(frozen=True)
class Forecaster:
    scenario: Scenario  # from now on
    planned: Pools
    state: State
    awaited: Ints
    flow: Flow
    people: People
    beliefs: Beliefs | None  # None if only cases are counted, so that answers do not matter
    forms: tuple[list[Ints], Ints] | None  # each group's items, and its sittings so far
    first_attempts_only: bool

    @property
    def longest(self) -> int:
        rest = self.scenario
        changes = rest.calibration.target_se or rest.rolling or rest.repeaters or rest.operations.seats or self.forms
        return _LONGEST if changes or rest.field_test.seeding != "random" else _LONGEST_STEADY

    def futures(self, progress: Progress) -> Futures:
        found, work = list[Floats](), 0.0
        while True:
            found.append(self._replicate(len(found)))
            examinees, count = np.array([future[0, -1] for future in found]), len(found)
            work += min(examinees[-1], self.longest) + _SETTING_UP
            progress(max(count / _MOST, min(work / _MOST_WORK, count / _FEWEST)), "forecasting")
            error = 1.25 * np.log(examinees).std(ddof=1) / np.sqrt(count) if count >= _FEWEST else np.inf
            is_enough = work > (_LEAST_WORK if error < _PRECISE else _MOST_WORK)
            if count == _MOST or (count >= _FEWEST and is_enough):
                return Futures(*np.stack(found, axis=1))

    def _replicate(self, number: int) -> Floats:
        """It draws what the data leave unsure: the items, the mean ability, the rate and the valid share."""
        scenario, flow, streams = self.scenario, self.flow, Streams(self.scenario.seed, _FIRST_REPLICATION + number)
        rng, state = np.random.default_rng(streams.key(Purpose.ITEMS)), deepcopy(self.state)
        rate = scenario.operations.arrivals_per_day * np.exp(flow.rate_error * rng.standard_normal())
        scenario = changed(scenario, operations=changed(scenario.operations, arrivals_per_day=rate))
        if self.forms:
            shares = rng.dirichlet(self.forms[1]).tolist()
            groups = tuple(Group(name=str(name), share=share) for name, share in enumerate(shares))
            scenario = changed(scenario, population=Population(groups=groups))
        elif scenario.test:
            growth, grown = scenario.population.growth_per_year, flow.growth_so_far(scenario, self.people.counted)
            population = changed(self.people.population(rng, grown), growth_per_year=growth)
            scenario = changed(scenario, population=population)
        state.repeaters = self._waiting(scenario, streams, rng)

        first, size = self.planned.bank_size, state.banked.size
        new = self.beliefs.draw(rng) if self.beliefs else Items.of("rasch", b=np.zeros(size - first))
        items = Items.joined(self.planned.truth.items.take(np.arange(first)), new)
        truth = self.planned.truth._replace(items=items, flaw=np.zeros(size, np.int8))
        plain = Attributes({}, np.full(size, -1), {"set": np.empty(0, object)})
        everybody = np.ones((len(scenario.population.members), size), bool)
        pools = self.planned._replace(
            names=[""] * size, strand=state.strand, truth=truth, attributes=plain, eligible=everybody
        )
        programme = _Continued([scenario], pools, streams, _Unrecorded(pools, False), state)
        programme.validity = _AsSoFar(flow.valid, scenario.field_test.per_examinee, self.first_attempts_only, rng)
        if self.forms:
            programme.seeding = FormSeeding(streams.key(Purpose.SEEDING), self.forms[0])
        programme.limit = self.longest
        return programme.wait_for(self.awaited, Calendar(self.scenario.operations), rng)

    def _waiting(self, scenario: Scenario, streams: Streams, rng: np.random.Generator) -> list[tuple[int, int]]:
        """Those who failed and will come back, as in `State.repeaters`. Each is played by somebody of their rank."""
        repeaters, test, flow = scenario.repeaters, scenario.test, self.flow
        if not (repeaters and test) or test.cut_score is None:
            return []
        hour = rng.uniform(*scenario.operations.hours, len(flow.day))
        back = ((flow.day + repeaters.wait_days + hour / 24) * DAY).astype(np.int64)
        theta = self.people.theta
        theta = np.where(np.isnan(theta), rng.choice(theta[~np.isnan(theta)], len(theta)), theta)
        ids = ATTEMPT // 2 + np.arange(len(theta))  # beyond any new person's
        ids = ids[np.argsort(draw_people(scenario, streams, ids).true_theta)][np.argsort(np.argsort(theta))]
        may = (back > flow.now) & (theta < test.cut_score) & (flow.attempt < repeaters.max_attempts)
        will = may & (rng.random(len(back)) < repeaters.share)
        return sorted(zip(back[will].tolist(), (ids + ATTEMPT * flow.attempt)[will].tolist(), strict=True))


def quantile(figures: Floats, level: float, alike: Floats | None = None) -> Floats:
    """Of each column, such that one more replication falls within it with this chance. No item outlasts the pool.

    Items may be `alike` but for these cases n that they need. Each then takes k·n + √n·luck, and all show k and luck.
    """
    count, logs = len(figures), np.log(figures)
    if count >= _FOR_QUANTILES:
        found = np.quantile(figures, level, axis=0, method="weibull")
    else:
        spread = logs.std(axis=0, ddof=1) * np.sqrt(1 + 1 / count)
        found = np.exp(logs.mean(axis=0) + stdtrit(count - 1, level) * spread)
        if alike is not None and count * len(alike) >= _FOR_QUANTILES:
            usual = alike * figures[:, :-1].mean() / alike.mean()
            luck = np.quantile((figures[:, :-1] - usual) / np.sqrt(alike), level)
            found[:-1] = np.maximum(usual + np.sqrt(alike) * luck, usual / 2)
    return np.asarray(np.minimum(found, found[-1]))


class _Continued(Programme):
    """A programme that notes when items finish. Running estimates, with their margins, stand in for calibrations."""

    def wait_for(self, items: Ints, calendar: Calendar, rng: np.random.Generator) -> Floats:
        """The examinees, and the volume by this `calendar`, after which each item first finished, and then all."""
        assert self.state.interim
        self._interim, self._items, self._changes = self.state.interim, items, -1
        self._examinees, self._times = np.zeros(len(items)), np.zeros(len(items), np.int64)
        opened, before = self.now, self._interim.items["cases"][items]
        self.run(silent)

        volume = calendar.expected_by(np.append(self._times, [self.now, opened]))
        found = np.array([np.append(self._examinees, self.finished), np.maximum(volume[:-1] - volume[-1], 1e-3)])
        if len(late := np.flatnonzero(self._examinees == 0)):
            needed, gained = (self._interim.items[name][items[late]] for name in ("needed", "cases"))
            rate = np.maximum(gained - before[late], 0.5) / max(self.finished, 1)
            more = needed / rate
            if isinstance(self.seeding, RandomSeeding):  # all have one rate, and the wait is negative binomial
                more = needed + rng.negative_binomial(needed.clip(1), rate.mean())
            found[:, late] = np.maximum(found[:, -1:], 1e-3) * (1 + more / max(self.finished, 1))
            found[:, -1] = found.max(axis=1)
        return np.asarray(np.maximum(found, 1e-3))

    def record(self, sitting: Sitting, now: int) -> None:
        super().record(sitting, now)
        if self._changes != self._interim.changes:
            self._changes = self._interim.changes
            newly = (self._interim.items["needed"][self._items] <= 0) & (self._examinees == 0)
            self._examinees[newly], self._times[newly] = self.finished, now
            if self._examinees.all() and (self.analyses[0].rolling or not self._interim.unfinished):
                self.close()

    def calibrate(self, due: Due) -> None:
        self.state.status[due.items] = Status.SURVIVED


class _Unrecorded(MemoryStore):
    def add_sitting(self, sitting: Sitting, invalid: Ints) -> None:
        pass

    def add_events(self, time: int, events: Mapping[str, Ints | None]) -> None:
        pass


class _AsSoFar:
    """A validity policy that gives each sitting as many valid cases as some real one had.

    The real sittings' shares are themselves drawn afresh, by the Bayesian bootstrap.
    """

    reasons: tuple[str, ...] = ("invalid",)

    def __init__(self, valid: Ints, slots: int, first_attempts_only: bool, rng: np.random.Generator) -> None:
        self._first_attempts_only, self._none = first_attempts_only, np.ones(slots, np.int8)
        weights = rng.gamma(valid)

        def patterns() -> Iterator[Ints]:
            while True:
                counts = rng.choice(len(valid), (1024, 1), p=weights / weights.sum())
                invalid: Bools = rng.permuted(np.arange(len(valid) - 1) >= counts, axis=1)[:, :slots]
                yield from invalid.astype(np.int8)

        self._patterns = patterns()

    def judge(self, sitting: Sitting) -> Ints:
        return self._none if self._first_attempts_only and sitting.examinee.key >= ATTEMPT else next(self._patterns)
