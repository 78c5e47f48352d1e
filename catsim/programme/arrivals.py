"""The stream of examinees in order of arrival: new people, and those who failed and come back."""

import heapq
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from catsim.exam.clock import DAY
from catsim.exam.population import ATTEMPT
from catsim.exam.sitting import Block, Exam, Examinee, Sitting
from catsim.exam.streams import Purpose, Streams, stream, uniform
from catsim.programme.calendar import Calendar
from catsim.programme.state import State
from catsim.scenario.settings import Scenario

BLOCK_SIZE = 1024  # changes speed and memory, never a result


class Arrivals:
    def __init__(self, scenario: Scenario, exam: Exam, calendar: Calendar, streams: Streams, state: State) -> None:
        self._exam, self._calendar, self._streams = exam, calendar, streams
        self._limit, self._repeaters = scenario.operations.examinees, scenario.repeaters
        self._return_key = streams.key(Purpose.RETURN)
        self._waiting, self._since = state.repeaters, np.array([state.time or calendar.start])
        self._sat: dict[int, tuple[Block, int]] = {}  # the block and row of waiting people who were sat ahead

    def __iter__(self) -> Iterator[Examinee]:
        return islice(self._everybody(), self._limit)

    def follow_up(self, sitting: Sitting, now: int) -> None:
        """Somebody who failed may come back."""
        if self._repeaters:
            _, key, _, _, block, row = sitting.examinee
            may = not block.passed[row] and key // ATTEMPT + 1 < self._repeaters.max_attempts
            if may and uniform(stream(self._return_key, key), 0) < self._repeaters.share:
                heapq.heappush(self._waiting, (now + round(self._repeaters.wait_days * DAY), key + ATTEMPT))

    def _everybody(self) -> Iterator[Examinee]:
        """A repeater whose wait is over comes in with the next new person, and so keeps to the calendar."""
        ids, volume = count(1), self._calendar.expected_by(self._since)[0]
        for first in count(1, BLOCK_SIZE):
            keys = np.arange(first, first + min(BLOCK_SIZE, (self._limit or 2**62) + 1 - first))
            volumes = np.cumsum(np.append(volume, -np.log(self._streams.uniforms(Purpose.ARRIVAL, keys))))[1:]
            block, volume = self._exam.sit_block(keys), volumes[-1]
            columns = keys.tolist(), block.people.group.tolist(), self._calendar.time_of(volumes).tolist()
            for row, (key, group, arrived_at) in enumerate(zip(*columns, strict=True)):
                while self._waiting and self._waiting[0][0] <= arrived_at:
                    yield self._repeater(next(ids), arrived_at)
                yield Examinee(next(ids), key, group, arrived_at, block, row)

    def _repeater(self, examinee_id: int, arrived_at: int) -> Examinee:
        if self._waiting[0][1] not in self._sat:
            keys = [key for _, key in heapq.nsmallest(BLOCK_SIZE, self._waiting)]
            block = self._exam.sit_block(np.array(keys))
            self._sat = {key: (block, row) for row, key in enumerate(keys)}
        _, key = heapq.heappop(self._waiting)
        block, row = self._sat.pop(key)
        return Examinee(examinee_id, key, int(block.people.group[row]), arrived_at, block, row)
