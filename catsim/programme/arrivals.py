"""The stream of examinees in order of arrival: new people, and those who failed and come back."""

import heapq
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from calibration.arrays import Floats, Ints
from catsim.exam.clock import DAY
from catsim.exam.population import ATTEMPT
from catsim.exam.sitting import Block, Exam, Examinee, Sitting
from catsim.exam.streams import Purpose, Streams, stream, uniform
from catsim.programme.calendar import Calendar
from catsim.programme.state import State
from catsim.scenario.seasons import YEAR, part_of_year
from catsim.scenario.settings import Scenario

BLOCK_SIZE = 1024  # changes speed and memory, never a result


class Arrivals:
    def __init__(self, scenario: Scenario, exam: Exam, calendar: Calendar, streams: Streams, state: State) -> None:
        self._exam, self._calendar, self._streams = exam, calendar, streams
        self._limit, self._repeaters = scenario.operations.examinees, scenario.repeaters
        self._return_key = streams.key(Purpose.RETURN)
        self._waiting, self._since = state.repeaters, np.array([state.time or calendar.start])
        self._sat: dict[int, tuple[Block, int]] = {}  # the block and row of waiting people who were sat ahead
        self._operations, self._growth = scenario.operations, scenario.population.growth_per_year
        self._grown: dict[int, tuple[int, float]] = {}  # of waiting people: their last arrival, and their growth then

    def __iter__(self) -> Iterator[Examinee]:
        return islice(self._everybody(), self._limit)

    def follow_up(self, sitting: Sitting, now: int) -> None:
        """Somebody who failed may come back."""
        if self._repeaters:
            _, key, _, arrived_at, block, row = sitting.examinee
            may = not block.passed[row] and key // ATTEMPT + 1 < self._repeaters.max_attempts
            if may and uniform(stream(self._return_key, key), 0) < self._repeaters.share:
                heapq.heappush(self._waiting, (now + round(self._repeaters.wait_days * DAY), key + ATTEMPT))
                if block.growth is not None:
                    self._grown[key + ATTEMPT] = arrived_at, block.growth.item(row)

    def _everybody(self) -> Iterator[Examinee]:
        """A repeater whose wait is over comes in with the next new person, and so keeps to the calendar."""
        ids, volume = count(1), self._calendar.expected_by(self._since)[0]
        for first in count(1, BLOCK_SIZE):
            keys = np.arange(first, first + min(BLOCK_SIZE, (self._limit or 2**62) + 1 - first))
            volumes = np.cumsum(np.append(volume, -np.log(self._streams.uniforms(Purpose.ARRIVAL, keys))))[1:]
            times, volume = self._calendar.time_of(volumes), volumes[-1]
            block = self._exam.sit_block(keys, self._growth_by(times) if self._growth else None)
            columns = keys.tolist(), block.people.group.tolist(), times.tolist()
            for row, (key, group, arrived_at) in enumerate(zip(*columns, strict=True)):
                while self._waiting and self._waiting[0][0] <= arrived_at:
                    yield self._repeater(next(ids), times[row:])
                yield Examinee(next(ids), key, group, arrived_at, block, row)

    def _repeater(self, examinee_id: int, times: Ints) -> Examinee:
        """The first who waits. `times` are the arrivals of the new people who are sat and still to come."""
        if self._waiting[0][1] not in self._sat:
            due, keys = np.array(heapq.nsmallest(BLOCK_SIZE, self._waiting)).T.copy()
            growth = None
            if self._growth:  # then only those whose dates are known can be sat
                due, keys = due[due <= times[-1]], keys[due <= times[-1]]
                growth = self._growth_of_repeaters(keys, times[np.searchsorted(times, due)])
            block = self._exam.sit_block(keys, growth)
            self._sat = {key: (block, row) for row, key in enumerate(keys.tolist())}
        _, key = heapq.heappop(self._waiting)
        block, row = self._sat.pop(key)
        self._grown.pop(key, None)
        return Examinee(examinee_id, key, int(block.people.group[row]), times.item(0), block, row)

    def _growth_by(self, times: Ints) -> Floats:
        """Of new people, in logits."""
        return self._growth * part_of_year(self._operations, (times - self._calendar.start) / DAY)

    def _growth_of_repeaters(self, keys: Ints, times: Ints) -> Floats:
        """They go on growing into a new year. One who last sat before the simulation has grown as new people have."""
        growth = self._growth_by(times)
        for row, key in enumerate(keys.tolist()):
            if key in self._grown:
                then, grown = self._grown[key]
                growth[row] = grown + self._growth * (times[row] - then) / (YEAR * DAY)
        return growth
