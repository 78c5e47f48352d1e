"""Sittings, in two stages.

The scored test is sat for a whole block of examinees, ahead of the clock. Field-test items are chosen and
answered when an examinee is seated. Which item fills a slot never alters the scored test.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.items import Items
from catsim.exam.adaptive import Scored, blank_scores
from catsim.exam.behaviour import Effort, draw_effort, full_effort
from catsim.exam.clock import SECOND
from catsim.exam.pools import Pools
from catsim.exam.population import People, draw_people
from catsim.exam.rescoring import Rescorer
from catsim.exam.respondents import ModelRespondent, answer_slots
from catsim.exam.scored_tests import ScoredTests, ability_priors
from catsim.exam.streams import Purpose, Streams
from catsim.exam.timing import between_sets, draw_slots, draw_times, together, total_times
from catsim.scenario.sections.behaviour import Behaviour
from catsim.scenario.settings import Scenario

_TENTH = SECOND // 10


@dataclass(eq=False)
class Block:
    """Examinees whose scored tests were sat together; each array has a row for each."""

    people: People
    effort: Effort
    scored: Scored
    passed: Bools  # at or above the cut score after `min_items` or more; all false without a cut score
    slots: Ints
    provisional: Floats  # the ability estimate at each slot
    tenths: Ints  # of a second, at each position
    total_tenths: Ints
    rescored: Floats  # theta by true values; NaN unless the bank takes in new items
    test: ScoredTests | None
    growth: Floats | None = None  # the part of each true ability that came with the date
    resat: "Block | None" = None  # the same examinees, after the bank changed


class Examinee(NamedTuple):
    id: int  # the sitting, in order of arrival
    key: int  # the person and attempt, by which their draws are made
    group: int
    arrived_at: int
    block: Block
    row: int


class Sitting(NamedTuple):
    """`items` and `scores` (−1 if not reached) have an entry for each slot that was filled, from the first on."""

    examinee: Examinee
    started_at: int
    duration: int
    items: Ints
    scores: Ints

    @property
    def tenths(self) -> Ints:
        """Of a second, at each position. Empty slots are passed over."""
        block, row = self.examinee.block, self.examinee.row
        tenths, empty = block.tenths[row], block.slots[row, len(self.items) :]
        return (np.delete(tenths, empty) if len(empty) else tenths)[: block.scored.length.item(row) + len(self.items)]


class Exam:
    """The test as examinees meet it. Only this class answers items, so only it reads the truth."""

    def __init__(self, scenario: Scenario, pools: Pools, streams: Streams, banked: Items, operational: Bools) -> None:
        self._scenario, self._pools, self._streams = scenario, pools, streams
        self._on_scored = ModelRespondent.of(pools.truth, streams.key(Purpose.SCORED_ANSWER))
        self._on_seeded = ModelRespondent.of(pools.truth, streams.key(Purpose.FIELD_TEST_ANSWER), pools.bank_size)
        self._whole_bank_scores: Floats | None = None
        if scenario.population.responses:
            from catsim.scenario.replay import replay_of

            replay = replay_of(scenario)
            self._on_scored = self._on_scored._replace(answers=replay.answers)
            self._on_seeded = self._on_seeded._replace(answers=replay.answers)
            self._whole_bank_scores = replay.scores(scenario.estimator, ability_priors(scenario, 0))
        self._own_trait = scenario.has_statements
        self._test: ScoredTests | None = None
        self._rescorer: Rescorer | None = None
        self.set_bank(banked, operational)

    def set_bank(self, banked: Items, operational: Bools) -> None:
        """From now on give the `operational` items, and select and score by their `banked` values."""
        scenario = self._scenario
        if scenario.test:
            self._test = ScoredTests(scenario, self._pools, self._streams, banked, operational)
        if scenario.rolling and scenario.rolling.promote:
            self._rescorer = Rescorer(scenario, self._pools.truth, operational)

    def sit_block(self, keys: Ints, growth: Floats | None = None) -> Block:
        scenario, streams, count = self._scenario, self._streams, self._scenario.field_test.per_examinee
        people = draw_people(scenario, streams, keys)
        if growth is not None:
            people = people._replace(true_theta=people.true_theta + growth)
        if self._whole_bank_scores is not None:
            people = people._replace(true_theta=self._whole_bank_scores[keys - 1])
        slots = draw_slots(streams, keys, *scenario.slot_positions, count)
        if has_sets := self._pools.attributes.sets and count:
            slots = together(slots, keys)
        effort, tenths, scored = self._sit_scored(people, slots)
        if has_sets and self._test:  # what comes before the slots is the same wherever after it they lie
            slots = between_sets(slots, scored.item, scored.length, self._pools.attributes.item_set)
            effort, tenths, scored = self._sit_scored(people, slots, scored)
        answered, lengths = slots - np.arange(count), scored.length[:, None]  # scored items before each slot
        before_next = np.take_along_axis(scored.provisional, np.minimum(answered, lengths - 1), 1)
        provisional = np.where(answered < lengths, before_next, scored.theta[:, None])
        rescored: Floats = np.full(len(keys), np.nan)
        if self._rescorer:
            rescored = self._rescorer.rescore(scored, people.group)
        totals = total_times(tenths, scored.length, slots)
        passed = np.zeros(len(keys), bool)
        if scenario.test and scenario.test.cut_score is not None:
            passed = (scored.theta >= scenario.test.cut_score) & (scored.length >= scenario.test.min_items)
        return Block(people, effort, scored, passed, slots, provisional, tenths, totals, rescored, self._test, growth)

    def _sit_scored(self, people: People, slots: Ints, sat: Scored | None = None) -> tuple[Effort, Ints, Scored]:
        """With their effort and times. Tests that were `sat` with other slots stand, unless effort depends on slots."""
        scenario, streams, keys, count = self._scenario, self._streams, people.keys, slots.shape[1]
        seconds, behaves = scenario.operations.seconds_per_item, scenario.behaviour != Behaviour()
        effort = full_effort(len(keys))
        if behaves:  # effort depends on the times, so they come first, for the longest test there could be
            tenths = draw_times(streams, keys, np.full(len(keys), scenario.scored_items[1] + count, np.int32), seconds)
            effort, sat = draw_effort(scenario.behaviour, streams, keys, slots, tenths), None
        if sat is None:
            sat = self._test.sit(self._on_scored, people, effort.scored) if self._test else blank_scores(len(keys), 1)
        return effort, tenths if behaves else draw_times(streams, keys, sat.length + count, seconds), sat

    def seat(self, examinee: Examinee) -> Examinee:
        """The examinee, with a scored test sat on today's bank."""
        block = examinee.block
        while block.test is not self._test:
            block.resat = block.resat or self.sit_block(block.people.keys, block.growth)
            block = block.resat
        return examinee if block is examinee.block else examinee._replace(block=block)

    def sit(self, examinee: Examinee, items: Ints, now: int) -> Sitting:
        """Complete a sitting, with these field-test items in its slots."""
        block, row = examinee.block, examinee.row
        theta = (block.people.true_trait if self._own_trait else block.people.true_theta).item(row)
        scores = answer_slots(self._on_seeded, examinee.key, theta, examinee.group, items, block.effort.slots, row)
        tenths = block.total_tenths.item(row)
        if len(items) < block.slots.shape[1]:
            tenths -= int(block.tenths[row, block.slots[row, len(items) :]].sum())
        return Sitting(examinee, now, tenths * _TENTH, items, scores)
