"""Sittings, in two stages.

The scored test is sat for a whole block of examinees, ahead of the clock. Field-test items are chosen and
answered when an examinee is seated. Which item fills a slot never alters the scored test.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from catsim.exam.adaptive import AdaptiveTest, Scored, blank_scores
from catsim.exam.clock import SECOND
from catsim.exam.pools import Pools
from catsim.exam.population import People, draw_people
from catsim.exam.streams import Purpose, Streams
from catsim.exam.timing import Times, draw_slots, draw_times
from catsim.scenario.settings import Scenario

_TENTH = SECOND // 10


@dataclass(frozen=True, eq=False)
class Block:
    """Examinees whose scored tests were sat together; each array has a row for each."""

    people: People
    scored: Scored
    slots: Ints
    provisional: Floats  # the ability estimate at each slot
    times: Times


class Examinee(NamedTuple):
    id: int
    group: int
    arrived_at: int
    block: Block
    row: int


class Sitting(NamedTuple):
    """`items` (places in the field-test pool) and `scores` have an entry a slot."""

    examinee: Examinee
    started_at: int
    duration: int
    items: Ints
    scores: Ints


class Exam:
    """The test as examinees meet it. Only this class answers items, so only it reads the truth."""

    def __init__(self, scenario: Scenario, pools: Pools, streams: Streams) -> None:
        self._scenario, self._pool, self._streams = scenario, pools.field_test, streams
        self._test = None
        if scenario.test and scenario.bank:
            self._test = AdaptiveTest(
                scenario.test, scenario.bank.strands, pools.bank, pools.bank.true_b, streams
            )
        self._answer_key = streams.key(Purpose.FIELD_TEST_ANSWER)

    def sit_block(self, ids: Ints) -> Block:
        scenario, streams = self._scenario, self._streams
        per_examinee = scenario.field_test.per_examinee
        people = draw_people(scenario.population, streams, ids)
        scored = self._test.sit(people) if self._test else blank_scores(len(ids), 1)
        slots = draw_slots(streams, ids, scenario.scored_items[0], per_examinee)
        answered = slots - np.arange(per_examinee)  # scored items before each slot
        before_next = np.take_along_axis(
            scored.provisional, np.minimum(answered, scored.length[:, None] - 1), 1
        )
        provisional = np.where(answered < scored.length[:, None], before_next, scored.theta[:, None])
        times = draw_times(streams, ids, scored.length + per_examinee, scenario.operations.seconds_per_item)
        return Block(people, scored, slots, provisional, times)

    def sit(self, examinee: Examinee, items: Ints, now: int) -> Sitting:
        """Complete a sitting, with these field-test items in its slots."""
        block, row = examinee.block, examinee.row
        scores = self._pool.answer(items, self._answer_key, block.people, row)
        return Sitting(examinee, now, block.times.total.item(row) * _TENTH, items, scores)
