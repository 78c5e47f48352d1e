"""A programme's days: how many examinees each brings, and how far they have grown by then."""

from datetime import date, timedelta

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from catsim.scenario.distributions import abilities
from catsim.scenario.sections.fields import MAX_YEARS
from catsim.scenario.sections.operations import Operations
from catsim.scenario.settings import Scenario

YEAR = 365.25  # days
_EPOCH = date(1970, 1, 1)
_MONTH_DAYS = (31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_QUANTILES = 4181  # that stand for a group; a Fibonacci number, so that the golden ratio pairs them evenly with dates
_GOLDEN = (5**0.5 - 1) / 2


def daily_arrivals(operations: Operations, days: int) -> Floats:
    """Those expected on each day from the start. The profiles are scaled to leave the daily average alone."""
    weekdays, months = np.array(operations.weekdays), np.array(operations.months)
    day = (operations.start - _EPOCH).days + np.arange(days)
    weekday = (day + _EPOCH.weekday()) % 7
    month = day.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    profile = weekdays[weekday] / weekdays.mean() * months[month] / np.average(months, weights=_MONTH_DAYS)
    return np.asarray(operations.arrivals_per_day * profile * in_windows(operations, day))


def in_windows(operations: Operations, day: Ints) -> Bools:
    """Of days that count from 1970. Without windows, all are."""
    if not operations.windows:
        return np.ones(len(day), bool)
    edges = np.array(operations.windows, "datetime64[D]").astype(np.int64) + np.array([0, 1])
    return np.asarray(np.searchsorted(edges.ravel(), day, side="right") % 2 == 1)


def arrivals_by_end(operations: Operations) -> float:
    """The new examinees who are expected by `operations.end`."""
    assert operations.end
    return float(daily_arrivals(operations, (operations.end - operations.start).days + 1).sum())


def kept_open(operations: Operations) -> Operations:
    """As if testing went on after the last window, to find how many examinees a goal takes even if they never come."""
    if not operations.windows:
        return operations
    last = operations.windows[-1][1]
    ever_after = last + timedelta(1), last + timedelta(2 * 366 * MAX_YEARS)
    return operations.model_copy(update={"windows": (*operations.windows, ever_after)})


def part_of_year(operations: Operations, days: Floats) -> Floats:
    """The years of growth that a new examinee has had, so many days from the start.

    Each year brings a new cohort. With windows it does so in the break before the start's anniversary, so that a window
    may open a few days earlier than it did the year before.
    """
    closed = [(last - operations.start).days + 1 for _, last in operations.windows]
    early = (YEAR - max((day for day in closed if 0 < day < YEAR), default=YEAR)) / 2
    return np.asarray(((days + early) % YEAR - early) / YEAR)


def across_dates(scenario: Scenario, examinees: float) -> Scenario:
    """Without growth, but with each group's abilities mixed over the dates of up to this many `examinees`."""
    population, operations = scenario.population, scenario.operations
    days = (operations.end - operations.start).days + 1 if operations.end else 366 * MAX_YEARS
    so_far = daily_arrivals(operations, days).cumsum()
    dates = np.searchsorted(so_far, min(so_far[-1], examinees) * ((np.arange(_QUANTILES) + 0.5) * _GOLDEN % 1))
    grown = population.growth_per_year * part_of_year(operations, dates + sum(operations.hours) / 48)
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    groups = tuple(
        group.model_copy(update={"contents": tuple(np.sort(abilities(group, levels) + grown).tolist())})
        for group in population.members
    )
    mixed = population.model_copy(update={"groups": groups, "growth_per_year": 0.0})
    return scenario.model_copy(update={"population": mixed})
