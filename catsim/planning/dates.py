"""When enough examinees will have finished."""

from datetime import date, timedelta

import numpy as np
from scipy.special import gammaincinv

from calibration.arrays import Ints
from catsim.planning.pilot import mean_items
from catsim.programme.calendar import Calendar
from catsim.scenario.sections.fields import MAX_YEARS
from catsim.scenario.settings import Scenario

LEVELS = (np.arange(50) + 0.5) / 50


class Schedule:
    """The examinees expected by the end of each day: those who arrive, as far as the seats can take them."""

    def __init__(self, scenario: Scenario) -> None:
        self._start = scenario.operations.start
        arrived = Calendar(scenario.operations).expected_by_day(366 * MAX_YEARS)
        daily = np.diff(arrived)
        longest = scenario.scored_items[1] + scenario.field_test.per_examinee
        self.seats_bind = False
        self._finished = arrived[1:]
        if daily.max() > _capacity(scenario, longest):
            room = np.cumsum(np.append(0, (daily > 0) * _capacity(scenario, mean_items(scenario))))
            self._finished = (room + np.minimum.accumulate(arrived - room))[1:]
            self.seats_bind = bool((arrived[1:] - self._finished).max() > daily.max())

    def finish(self, examinees: Ints) -> tuple[date | None, date | None]:
        """The median and 90th-percentile day, given the quantiles at `LEVELS` of the examinees needed.

        The nth Poisson arrival comes when the expected number is a Gamma(n) draw. None is past the limit of years.
        """
        volumes = np.quantile(gammaincinv(np.reshape(examinees, (-1, 1)), LEVELS), [0.5, 0.9])
        median, late = (
            self._start + timedelta(day) if day < len(self._finished) else None
            for day in np.searchsorted(self._finished, volumes).tolist()
        )
        return median, late


def _capacity(scenario: Scenario, items: float) -> float:
    """Sittings of this many items that can start in an open day. A seat's last one runs past closing."""
    operations = scenario.operations
    hours = items * operations.seconds_per_item / 3600
    starts = min(24 / hours, max(1, (operations.hours[1] - operations.hours[0]) / hours + 0.6))
    return (operations.seats or np.inf) * starts
