"""How examinees have been coming, and how many valid cases each has given."""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from calibration.arrays import Bools, Floats, Ints
from catsim.exam.clock import DAY
from catsim.planning.rehearsal import changed
from catsim.programme.calendar import Calendar
from catsim.real_data.result import FileCalibration
from catsim.scenario import Scenario
from catsim.scenario.feasibility import capacity
from catsim.scenario.seasons import in_windows, kept_open, part_of_year
from catsim.scenario.sections.fields import MAX_YEARS
from catsim.scenario.sections.operations import Operations

# Arrivals and valid cases are those of the last four weeks, or of as many more days as hold this many sittings.
_RECENT_DAYS, _RECENT_SITTINGS = 28, 400
_ONE_DAY_ERROR = 0.3  # of a rate that no whole day has shown; it fades as the days make up a week
_EPOCH = date(1970, 1, 1)


class Flow(NamedTuple):
    """Days count from 1970, and `day`, `attempt` and `recent` have an entry a sitting."""

    operations: Operations  # the scenario's, with the start, the rate and the weekdays that the data show
    rate_error: float  # the SD of its log
    is_dated: bool  # if not, sittings are dated by the scenario's calendar
    day: Ints
    now: int
    attempt: Ints  # from 1
    expects_repeaters: bool  # more than the data show yet. They then come on top of the rate.
    recent: Bools
    slots: int
    valid: Ints  # how many recent sittings gave 0, 1, … `slots` valid cases

    @classmethod
    def of(cls, scenario: Scenario, found: FileCalibration) -> "Flow":
        cases, operations = found.file.cases, scenario.operations
        assert cases
        is_repeat = np.zeros(len(cases.given), bool) if cases.is_repeat is None else cases.is_repeat
        is_dated = cases.dates is not None and not np.isnat(cases.dates).all()
        if cases.dates is not None and is_dated:
            day = _days(found, cases.dates)
            first = day_of(day.min())
            opened = operations.start if 0 <= (first - operations.start).days < 7 else first
            operations = changed(operations, start=opened)
        else:
            times = Calendar(kept_open(operations)).time_of(np.cumsum(~is_repeat, dtype=float))
            day = times // DAY
        expects = _expects_repeaters(scenario, day, is_repeat)
        arrived = ~is_repeat if expects else np.ones(len(day), bool)
        if is_dated:
            inside = _inside_windows(found, operations, day, arrived)
            operations, error, now = _arrivals(operations, day[arrived & inside], int(day[inside].max()))
            now = max(now, int(day.max()) * DAY)
            if operations.arrivals_per_day > 0.8 * capacity(scenario):  # the dates show what gets through the seats
                operations = changed(operations, seats=None)
        else:
            rate = operations.arrivals_per_day * arrived.sum() / max(np.count_nonzero(~is_repeat), 1)
            operations, error, now = changed(operations, arrivals_per_day=rate), 0.0, int(times[-1])

        since = min(np.sort(day[arrived])[-_RECENT_SITTINGS:][0], day.max() - _RECENT_DAYS)
        recent = arrived & (day >= since) if is_dated else arrived
        slots = max(int(np.quantile(cases.given[recent], 0.99, method="higher")), 1)
        if scenario.rolling and scenario.rolling.promote:  # items that have joined the bank since look new too
            slots = min(slots, scenario.field_test.per_examinee)
        valid = np.bincount((cases.given - cases.by_sitting())[recent].clip(max=slots), minlength=slots + 1)
        if not valid[1:].any():
            raise found.file.sheet.error(f"none of its last {valid[0]:,} sittings gave a new item a valid case")
        operations = changed(operations, examinees=None, end=day_of(now // DAY + 365 * MAX_YEARS))
        return cls(
            operations, error, is_dated, day, now, _attempts(found, day, is_repeat), expects, recent, slots, valid
        )

    def growth_so_far(self, scenario: Scenario, sittings: Bools) -> float:
        """The scenario's, on average over these sittings."""
        days = self.day[sittings] - (scenario.operations.start - _EPOCH).days + 0.5
        return scenario.population.growth_per_year * float(part_of_year(scenario.operations, days).mean())

    @property
    def valid_share(self) -> float:
        return float(np.average(np.arange(self.slots + 1), weights=self.valid) / self.slots)


def day_of(number: int) -> date:
    return _EPOCH + timedelta(int(number))


def _days(found: FileCalibration, dates: np.ndarray) -> Ints:
    """A sitting without a date takes that of the one before it in the file."""
    known = np.flatnonzero(~np.isnat(dates))
    day = dates[known[(np.searchsorted(known, np.arange(len(dates)), side="right") - 1).clip(0)]].astype(np.int64)
    days = np.unique(day)
    for end, neighbour in ((days[0], days[:2][-1]), (days[-1], days[-2:][0])):
        if abs(end - neighbour) > 366 and np.count_nonzero(day == end) < 0.01 * len(day) + 1:
            person = found.file.persons[int(np.argmax(day == end))]
            raise found.file.sheet.error(
                f"{person} sat on {day_of(end)}, over a year from anybody else. Check that date."
            )
    return np.asarray(day)


def _inside_windows(found: FileCalibration, operations: Operations, day: Ints, arrived: Bools) -> Bools:
    """Sittings outside the windows give their cases, but say nothing of the rate within them."""
    inside = in_windows(operations, day)
    if arrived.any() and inside[arrived].mean() < 0.5:
        raise found.file.sheet.error(
            f"most of its sittings, which run from {day_of(day.min())} to {day_of(day.max())}, lie outside the "
            "scenario's operations.windows. Correct those."
        )
    return inside


def _attempts(found: FileCalibration, day: Ints, is_repeat: Bools) -> Ints:
    """Each person's sittings are counted in order of date. A repeat is at least the second."""
    if not is_repeat.any():
        return np.ones(len(day), int)
    person = np.unique(found.file.persons, return_inverse=True)[1]
    order = np.lexsort((day, person))
    earlier = (np.arange(len(day)) - np.searchsorted(person[order], person[order]))[np.argsort(order)]
    return np.asarray(1 + np.maximum(earlier, is_repeat))


def _expects_repeaters(scenario: Scenario, day: Ints, is_repeat: Bools) -> bool:
    """Until the scenario's repeaters have had time to build up, unless the data show that they come otherwise."""
    if not (repeaters := scenario.repeaters):
        return False
    elapsed, wait = day - day.min(), repeaters.wait_days
    as_planned = elapsed[is_repeat].min() >= wait - 1 if is_repeat.any() else elapsed.max() < wait + 7
    return bool(as_planned and elapsed.max() < wait * (repeaters.max_attempts - 1) + _RECENT_DAYS)


def _arrivals(operations: Operations, day: Ints, last: int) -> tuple[Operations, float, int]:
    """With the recent rate, as a yearly average; the SD of its log; and the moment at which the data end.

    The last day may have been cut short, so it says only how far that day has gone.
    """
    days = np.arange((operations.start - _EPOCH).days, last + 1)
    counts, weekday = np.bincount(day - days[0], minlength=len(days)), (days + _EPOCH.weekday()) % 7
    month = days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    operations = changed(
        operations,
        weekdays=_opened(operations.weekdays, weekday[counts > 0]),
        months=_opened(operations.months, month[counts > 0]),
    )

    def expected(**changes: tuple[float, ...]) -> Floats:
        return np.diff(Calendar(changed(operations, **changes)).expected_by_day(len(days)))

    length = max(_RECENT_DAYS, int(np.searchsorted(counts[-2::-1].cumsum(), _RECENT_SITTINGS)) + 1)
    whole = np.arange(len(days) - 1)[-length:]
    if not counts[whole].any():
        rate, error = operations.arrivals_per_day * max(counts[-1] / expected()[-1], 1), _ONE_DAY_ERROR
    else:
        seen, flat = (np.bincount(weekday[whole], part[whole], 7) for part in (counts, expected(weekdays=(1.0,) * 7)))
        if flat.all():
            own = tuple((seen / flat).tolist())
            scatter = _dispersion(counts[whole], expected(weekdays=own)[whole], 7)
            misfit = 6 * _dispersion(seen, np.bincount(weekday[whole], expected()[whole], 7), 1) / scatter
            operations = (
                changed(operations, weekdays=_opened(own, weekday[-1:])) if chdtrc(6, misfit) < 0.001 else operations
            )
        planned = expected()[whole]
        rate = operations.arrivals_per_day * counts[whole].sum() / planned.sum()
        # Days that vary more than a Poisson count make this rate less sure, and as much again the days to come.
        error = float(np.sqrt((2 * _dispersion(counts[whole], planned, 1) - 1) / counts[whole].sum()))
        error = float(np.hypot(error, _ONE_DAY_ERROR * max(1 - len(whole) / 7, 0)))
    operations = changed(operations, arrivals_per_day=rate)
    (opens, closes), gone = operations.hours, min(counts[-1] / expected()[-1], 1.0)
    return operations, error, last * DAY + round((opens + gone * (closes - opens)) * DAY / 24) - 1


def _opened(weights: tuple[float, ...], used: Ints) -> tuple[float, ...]:
    """A weekday or month on which people sat is not closed, whatever the scenario says."""
    usual = float(np.mean([weight for weight in weights if weight]))
    return tuple(weight or usual * (place in used) for place, weight in enumerate(weights))


def _dispersion(counts: Floats | Ints, shape: Floats | Ints, fitted: int) -> float:
    """Pearson's χ² a degree of freedom, about counts in proportion to `shape`; at least a Poisson count's 1."""
    expected = (shape * counts.sum() / shape.sum())[shape > 0]
    squares, freedom = ((counts[shape > 0] - expected) ** 2 / expected).sum(), len(expected) - fitted
    return max(float(squares / freedom), 1.0) if freedom > 0 else 1.0
