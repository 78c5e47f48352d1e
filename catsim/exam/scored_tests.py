"""The scored test of each group: its items, its start and its selector."""

import hashlib
import math
import warnings
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from calibration.models import RASCH
from calibration.scoring.abilities import choose_scorer
from calibration.scoring.scorer import Priors
from catsim.errors import CatsimError, CatsimWarning, counted, listed
from catsim.exam.adaptive import AdaptiveTest, Scored, Stopping, blank_scores
from catsim.exam.exposure import Capped, Eligibility, tuned
from catsim.exam.offer import check_offer
from catsim.exam.pilot import pilot_rates, pilot_span
from catsim.exam.pools import Pools
from catsim.exam.population import People
from catsim.exam.respondents import Respondent
from catsim.exam.selection.information import MostInformative
from catsim.exam.selection.nearest import Nearest
from catsim.exam.selection.selector import Randomesque, Selector
from catsim.exam.streams import Purpose, Streams
from catsim.scenario.sections.test import EXPOSURE_TOLERANCE
from catsim.scenario.settings import Scenario

if TYPE_CHECKING:  # the solver is slow to load, and most tests need none
    from catsim.exam.selection.shadow import ShadowTest

_REACH = 5  # population SDs from the start, within which selection is quickest
_PILOT = 2**31 - 1  # the replication that tunes exposure, which no study reaches
_REMEMBERED = 64


class _Prepared(NamedTuple):
    """What takes a solver or a pilot to find. It is the same in every replication."""

    shadow: "ShadowTest | None" = None
    chance: Floats = np.empty(0)  # of eligibility, by item
    rates: Floats = np.empty(0)  # of exposure, as the pilot expects them


_prepared: dict[bytes, _Prepared] = {}


class ScoredTests:
    """Tests of the `operational` items, by their `banked` values. Groups with the same items and start share one."""

    def __init__(self, scenario: Scenario, pools: Pools, streams: Streams, banked: Items, operational: Bools) -> None:
        designs = [_Design(scenario, groups, pools, banked, operational) for groups in groups_by_test(scenario)]
        self._tests = [(design.groups, design.test(design.prepared(), streams)) for design in designs]

    def sit(self, respondent: Respondent, people: People, effort: Floats) -> Scored:
        """`effort` is people × positions, as in `Effort.scored`."""
        (_, first), *others = self._tests
        if not others:
            return first.sit(respondent, people, effort)
        scored = blank_scores(len(people.keys), first.stopping.max_items)
        for groups, test in self._tests:
            rows = np.isin(people.group, groups)
            own = test.sit(respondent, People._make(column[rows] for column in people), effort[rows])
            for column, values in zip(scored, own, strict=True):
                column[rows] = values
        return scored


def check_tests(scenario: Scenario, pools: Pools) -> None:
    """Refuse a test that cannot be given as its settings ask, and name the items that must pass its cap on exposure."""
    check_offer(scenario, pools)
    operational = np.arange(len(pools.names)) < pools.bank_size
    for groups in groups_by_test(scenario) if scenario.test else []:
        design = _Design(scenario, groups, pools, pools.truth.items, operational)
        rates = design.prepared().rates
        if (over := np.flatnonzero(rates > design.cap + EXPOSURE_TOLERANCE)).size:
            if not design.by_blueprint:
                raise CatsimError(
                    f"test.max_exposure: {design.whose}the tests are too long for the bank to keep to it."
                )
            names = [f"{pools.names[item]} ({rates[item]:.0%})" for item in over[np.argsort(-rates[over])]]
            cause = f"{design.whose}the blueprint forces {listed(names, names)} above it"
            warnings.warn(f"test.max_exposure is {design.cap:g}, but {cause}.", CatsimWarning, stacklevel=3)


def groups_by_test(scenario: Scenario) -> list[list[int]]:
    found: dict[object, list[int]] = {}
    for number, group in enumerate(scenario.population.members):
        found.setdefault((group.items, scenario.start_of(group)), []).append(number)
    return list(found.values())


def ability_priors(scenario: Scenario, group: int) -> Priors:
    start = scenario.start_of(scenario.population.members[group])
    wide = scenario.default_prior_sd(start)
    return Priors(start.mean, start.sd or wide, max(start.sd or wide, wide))


class _Design:
    """The test of some groups."""

    def __init__(self, scenario: Scenario, groups: list[int], pools: Pools, banked: Items, operational: Bools) -> None:
        assert scenario.test
        self.groups, self._scenario, self._settings, self._pools = groups, scenario, scenario.test, pools
        self._offered = operational & pools.eligible[groups[0]]
        self._banked, self._priors = banked.unknown(~self._offered), ability_priors(scenario, groups[0])
        self.by_blueprint = bool(scenario.test.constraints) or (pools.attributes.item_set[self._offered] >= 0).any()
        self.cap, members = scenario.test.max_exposure or 1.0, scenario.population.members
        self.whose = f"for {members[groups[0]].name}, " if len(groups) < len(members) else ""
        # A test's rates sum to its length, so only so many items can be near the cap.
        self._most_capped = math.ceil(1.5 * scenario.test.max_items / self.cap) if self.cap < 1 else 0

    def prepared(self) -> _Prepared:
        self._require_enough_items()
        if not self.by_blueprint and self.cap == 1:
            return _Prepared()
        if (digest := self._digest()) not in _prepared:
            if len(_prepared) == _REMEMBERED:
                del _prepared[next(iter(_prepared))]
            _prepared[digest] = self._prepare()
        return _prepared[digest]

    def test(self, prepared: _Prepared, streams: Streams) -> AdaptiveTest:
        settings = self._settings
        eligibility = Eligibility.of(prepared.chance, self._pools.attributes.item_set, streams.key(Purpose.ELIGIBLE))
        selector: Selector
        if prepared.shadow:
            selector = prepared.shadow.of_replication(prepared.shadow, streams.key(Purpose.SELECTION), eligibility)
        else:
            sizes = np.array(list(map(len, self._strands)))
            rule = Randomesque.of(settings, sizes, streams)
            selector = self._by_information(rule)
            if self.cap < 1:
                selector = Capped.of(selector, eligibility, rule.strand, sizes - (settings.randomesque - 1))
        by_interval = settings.cut_score is not None and settings.target_se is None
        z = -NormalDist().inv_cdf((1 - settings.confidence) / 2) if by_interval else math.inf
        stopping = Stopping(
            settings.min_items, settings.max_items, settings.cut_score or 0.0, z, settings.target_se or 0.0
        )
        scorer = choose_scorer(self._banked, self._scenario.estimator, self._priors, settings.max_items)
        return AdaptiveTest(selector, scorer, stopping)

    @cached_property
    def _strands(self) -> list[Ints]:
        assert self._scenario.bank
        return [np.flatnonzero(self._offered & (self._pools.strand == k)) for k in range(self._scenario.bank.strands)]

    def _by_information(self, rule: Randomesque) -> Selector:
        start, reach = self._priors.mean, _REACH * self._priors.wide_sd
        if (self._banked.model[self._offered] == RASCH).all():
            return Nearest.of(rule, self._banked.b, self._strands, start)
        return MostInformative.of(rule, self._banked, self._strands, start - reach, start + reach, self._most_capped)

    def _prepare(self) -> _Prepared:
        prepared, streams = (
            _Prepared(self._shadow() if self.by_blueprint else None),
            Streams(self._scenario.seed, _PILOT),
        )
        if self.cap == 1:
            return prepared
        chance, forced = np.ones(self._banked.size), np.zeros(self._banked.size, bool)
        if prepared.shadow:
            tests = prepared.shadow.first_tests
            forced = np.bincount(tests.ravel(), minlength=len(forced)) == len(tests)
        rates = pilot_rates(
            self._scenario, self.groups, self._banked, self.test(prepared._replace(chance=chance), streams), streams
        )
        return prepared._replace(chance=chance, rates=tuned(chance, rates, self.cap, self._most_capped, forced))

    def _shadow(self) -> "ShadowTest":
        from catsim.exam.blueprint import blueprint_of, source_of
        from catsim.exam.selection.shadow import ShadowTest

        blueprint, reach = blueprint_of(self._settings, self._pools, self._offered), _REACH * self._priors.wide_sd
        try:
            return ShadowTest.of(
                blueprint, self._banked, self._priors.mean, reach, self._settings.randomesque, self.cap
            )
        except CatsimError as error:
            raise CatsimError(f"{source_of(self._settings)}: {self.whose}{error}") from None

    def _require_enough_items(self) -> None:
        """Under a cap, each item can fill only that share of one place in the test."""
        length, parts = self._settings.max_items, [("", int(self._offered.sum()), self._settings.max_items)]
        if not self.by_blueprint and len(self._strands) > 1:
            counts = np.bincount(self._settings.strand_order(len(self._strands)), minlength=len(self._strands))
            names = (f" of strand {name}" for name in self._pools.strand_names)
            parts += zip(names, map(len, self._strands), counts.tolist(), strict=False)
        for of_strand, held, taken in parts:
            takes = f"{self.whose}a test of {length} takes {counted(taken, 'item')}{of_strand}"
            if held < taken:
                raise CatsimError(f"population.groups.{self.groups[0] + 1}.items: {takes}, and only {held:,} meet it")
            if held < (needed := math.ceil(taken * self._settings.min_items / length / self.cap - 1e-9)):
                raise CatsimError(
                    f"test.max_exposure: {takes}. A cap of {self.cap:g} needs {needed:,}, and the bank has {held:,}."
                )

    def _digest(self) -> bytes:
        rows, pools = np.flatnonzero(self._offered), self._pools
        settings = {"seed", "population", "bank", "test", "behaviour", "repeaters", "operations"}
        field_test = self._scenario.field_test.per_examinee, self._scenario.slot_positions
        promoted = {name: cells[rows[rows >= pools.bank_size]].tolist() for name, cells in pools.columns().items()}
        described = (
            self._scenario.model_dump_json(include=settings),
            field_test,
            pilot_span(self._scenario),
            promoted,
            self.groups,
            pools.attributes.sets,
        )
        return hashlib.sha256(
            repr(described).encode() + self._offered.tobytes() + self._banked.values.tobytes()
        ).digest()
