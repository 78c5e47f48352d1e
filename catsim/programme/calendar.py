"""When the test centre is open, and when examinees arrive."""

from datetime import date, timedelta

import numpy as np

from calibration.arrays import Floats, Ints
from catsim.exam.clock import DAY, HOUR
from catsim.scenario.seasons import daily_arrivals, in_windows
from catsim.scenario.sections.fields import MAX_YEARS
from catsim.scenario.sections.operations import Operations

_EPOCH = date(1970, 1, 1)


class Calendar:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._first_day = (operations.start - _EPOCH).days
        self._opens, self._closes = (round(hour * HOUR) for hour in operations.hours)
        self._expected = self.expected_by_day(366)
        self._open = (0, 0)  # the last opening period asked about
        self.start = self._first_day * DAY
        days = (operations.end - operations.start).days + 1 if operations.end else 2 * 365 * MAX_YEARS
        self.end = self.start + days * DAY
        self._last_day = (operations.windows[-1][1] - _EPOCH).days if operations.windows else np.inf

    def time_of(self, volume: Floats) -> Ints:
        """The moments by which these numbers of arrivals (ascending) are expected.

        Given the events of a Poisson process of rate 1, this gives Poisson arrivals at the day's rate.
        What the windows do not hold comes after the end.
        """
        while self._expected[-1] <= volume[-1] and self._first_day + len(self._expected) <= self._last_day + 1:
            self._expected = self.expected_by_day(2 * len(self._expected))
        times, held = np.full(len(volume), self.end + DAY), volume < self._expected[-1]
        volume = volume[held]
        day = np.searchsorted(self._expected, volume, side="right") - 1
        part = (volume - self._expected[day]) / (self._expected[day + 1] - self._expected[day])
        times[held] = self.start + day * DAY + self._opens + (part * (self._closes - self._opens)).astype(np.int64)
        return times

    def expected_by(self, time: Ints) -> Floats:
        """The arrivals expected by these moments."""
        day, time_of_day = np.divmod(np.maximum(time - self.start, 0), DAY)
        while len(self._expected) <= day.max() + 1:
            self._expected = self.expected_by_day(2 * len(self._expected))
        part = np.clip((time_of_day - self._opens) / (self._closes - self._opens), 0, 1)
        return np.asarray(self._expected[day] + part * (self._expected[day + 1] - self._expected[day]))

    def until_open(self, now: int) -> int:
        """How long before anyone can be seated: 0 within the hours of a day that has any volume."""
        if not self._open[0] <= now < self._open[1]:
            day = now // DAY + (now % DAY >= self._closes)
            while not self._is_open(day):
                if day > self._last_day:
                    return self.end + DAY - now
                day += 1
            self._open = (day * DAY + self._opens, day * DAY + self._closes)
        return max(0, self._open[0] - now)

    def _is_open(self, number: int) -> bool:
        operations, day = self._operations, _EPOCH + timedelta(number)
        if operations.windows and not in_windows(operations, np.array([number]))[0]:
            return False
        return bool(operations.weekdays[day.weekday()] and operations.months[day.month - 1])

    def expected_by_day(self, days: int) -> Floats:
        """Arrivals expected before each day."""
        return np.cumsum(np.append(0, daily_arrivals(self._operations, days)))
