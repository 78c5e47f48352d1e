"""`forecast`: where a real field test stands, and when it will end."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from html import escape
from os import PathLike
from typing import Any

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.progress import Progress, silent
from catsim.errors import CatsimError, counted, listed
from catsim.exam.clock import DAY
from catsim.exam.offer import offer_of
from catsim.exam.pools import build_pools
from catsim.findings.finding import Finding
from catsim.forecasting.beliefs import Beliefs
from catsim.forecasting.departures import departures
from catsim.forecasting.extract import calibrate_extract
from catsim.forecasting.flow import Flow, day_of
from catsim.forecasting.futures import Forecaster, quantile
from catsim.forecasting.people import People
from catsim.forecasting.standing import Standing, standing_of
from catsim.forecasting.start import last_goal_of, never_given, scenario_from_now, state_now
from catsim.planning.rehearsal import changed
from catsim.programme.calendar import Calendar
from catsim.programme.interim import Goal
from catsim.programme.weighted import weights_for
from catsim.readers.conduct import SEVERAL_DAYS
from catsim.readers.inputs import OTHER_KEYS
from catsim.readers.layout import Layout
from catsim.readers.reading import Given
from catsim.readers.scale import LOGITS
from catsim.real_data.notes import WARNINGS
from catsim.real_data.result import FileCalibration
from catsim.scenario import Scenario, load
from catsim.scenario.forms import ANCHOR_DESIGNS
from catsim.scenario.idle import warn_of_idle_settings
from catsim.tables.table import Table

ALL_ITEMS = "all items"
# Words of the calibration's notes that call for a look at the files.
_TO_ACT_ON = (*WARNINGS, SEVERAL_DAYS, OTHER_KEYS, "Dates were not used", "Set aside as drifted", " is in the bank. ")
_FEW_SITTINGS = 50
_LEVELS = {"median": 0.5, "p90": 0.9}


@dataclass(frozen=True)
class Forecast:
    items: Table  # a row an item, and a last one for all of them
    weights: Table  # for the next period
    findings: list[Finding]  # the answer, then warnings, then notes
    arrivals: Table | None  # sittings by day, beside the scenario's; None without dates
    calibration: FileCalibration = field(repr=False)  # of the responses so far

    def _repr_html_(self) -> str:
        return "".join(f"<p>{escape(finding.sentence)}</p>" for finding in self.findings) + self.items.to_html()


def forecast(
    scenario: Scenario | str | PathLike[str],
    responses: Given,
    layout: Layout | None = None,
    *,
    progress: Progress | None = None,
    **reading: Any,
) -> Forecast:
    """From the `responses` so far, how many more examinees and days each new item needs for the scenario's goal.

    `layout` and `reading` are as for `calibrate`: `persons`, `key`, `scale` and the like. The bank is the scenario's.
    """
    scenario = load(scenario)
    warn_of_idle_settings([scenario])
    _check(scenario, reading)
    planned, goal = build_pools(scenario), last_goal_of(scenario)
    if offer_of(scenario, planned):
        raise CatsimError(
            "A forecast takes any new item to be open to any examinee, so it cannot follow this scenario's sets, "
            "enemies or groups' items. `catsim plan` does."
        )
    found = calibrate_extract(scenario, planned, responses, layout, reading)
    flow, people = Flow.of(scenario, found), People.of(found, bool(scenario.calibration.target_se))
    standing = standing_of(scenario, planned, found, flow, goal)
    state = state_now(scenario, planned, standing, flow, people, goal)
    assert state.interim
    pool, collecting = state.interim.pool, standing.collecting
    needed = np.where(collecting, np.ceil(state.interim.items["needed"][pool] - 1e-6).clip(1), 0)

    forms = _forms(found, standing, pool) if scenario.field_test.seeding in ANCHOR_DESIGNS else None
    never = never_given(scenario, state, forms and forms[0])
    state.interim.give_up(pool[never])
    # Figures have a column an item and a last one for all. They are 0 for what is done, and NaN without a forecast.
    is_awaited, basis = collecting & ~never, []
    examinees = np.tile(np.append(np.where(standing.done, 0.0, np.nan), 0.0), (len(_LEVELS), 1))
    volume = np.full(examinees.shape, np.nan)
    if is_awaited.any():
        rest, beliefs = scenario_from_now(scenario, standing, flow, goal), None
        if forms:
            slots = min(rest.field_test.per_examinee, *map(len, forms[0]))
            rest = changed(rest, field_test=changed(rest.field_test, per_examinee=slots))
        if scenario.calibration.target_se:
            is_named = bool(scenario.field_test.contents)
            beliefs = Beliefs(standing, found.calibration, people, planned.new_truth.items, is_named)
        rule = scenario.validity.first_attempts_only
        forecaster = Forecaster(rest, planned, state, pool[is_awaited], flow, people, beliefs, forms, rule)
        futures = forecaster.futures(progress or silent)
        alike = needed[is_awaited] if scenario.field_test.seeding == "random" and beliefs is None else None
        for figures, drawn in zip((examinees, volume), futures, strict=True):
            figures[:, np.append(is_awaited, True)] = [quantile(drawn, level, alike) for level in _LEVELS.values()]
        words = f"This rests on {len(futures.examinees)} simulations of {scenario.field_test.seeding} seeding from here"
        if examinees[0, -1] > forecaster.longest:
            words += f", each taken on at its own rate after {forecaster.longest:,} sittings"
        basis = [Finding("method", "note", f"{words}.")]
    if (never := never & collecting).any():
        examinees[:, -1] = volume[:, -1] = np.nan

    shown = standing.is_seen | standing.live
    items = _table(found, standing, shown, needed, examinees, volume, flow)
    weights = np.where(standing.withdraw, 0, weights_for(needed).round(2))
    weighted = standing.live if scenario.rolling else shown
    findings = [
        *_answer(scenario, goal, found, standing, flow, dict(zip(items.columns, items.rows[-1], strict=True))),
        *_doubts(scenario, found, standing, flow, never, items),
        *departures(scenario, planned, found, standing, flow, people),
        *basis,
    ]
    names = np.array(standing.names, object)[weighted]
    weights_table = Table.of({"item": names, "weight": weights[weighted]})
    return Forecast(items, weights_table, findings, _arrivals(scenario, flow), found)


def _check(scenario: Scenario, reading: dict[str, Any]) -> None:
    if not scenario.field_test.per_examinee:
        raise CatsimError("There is no field test to forecast: with per_examinee = 0, nobody gets a new item.")
    if not (scenario.calibration.valid_cases or scenario.calibration.target_se):
        raise CatsimError("A forecast needs a goal. Give the scenario a calibration.valid_cases or target_se.")
    if scenario.population.responses:
        raise CatsimError("population.responses: a forecast is of people still to come, so it cannot be a replay.")
    if "bank" in reading:
        raise CatsimError("A forecast takes its bank from the scenario. Give it there, as bank.file.")


def _forms(found: FileCalibration, standing: Standing, pool: Ints) -> tuple[list[Ints], Ints]:
    """The items that each group has answered, and its sittings."""
    cases, group = standing.responses, found.file.group
    groups = np.unique(group[cases.person])
    return [pool[np.unique(cases.item[group[cases.person] == g])] for g in groups], np.bincount(group)[groups]


def _table(
    found: FileCalibration,
    standing: Standing,
    shown: Bools,
    needed: Floats,
    examinees: Floats,
    volume: Floats,
    flow: Flow,
) -> Table:
    status = np.select([standing.withdraw, standing.done], ["withdraw", "done"], "collecting")
    columns: dict[str, Any] = {
        "item": [*standing.names, ALL_ITEMS],
        "status": [*status.tolist(), "collecting" if standing.collecting.any() else "done"],
        "valid_cases": np.append(standing.cases, standing.cases.sum()),
        "b": np.append(found.scale.from_logits(standing.fitted.b), np.nan),
        "se": np.append(found.scale.unit * standing.se, np.nan),
        "cases_needed": _whole(np.append(np.where(standing.withdraw, np.nan, needed), needed.sum())),
    }
    columns |= {f"{name}_examinees": _whole(row) for name, row in zip(_LEVELS, examinees, strict=True)}
    columns |= {f"{name}_date": _dates(flow, row) for name, row in zip(_LEVELS, volume, strict=True)}
    table = Table.of(columns)
    return Table(table.columns, [row for row, kept in zip(table.rows, [*shown, True], strict=True) if kept])


def _whole(figures: Floats) -> list[int | None]:
    return [None if math.isnan(figure) else math.ceil(figure - 1e-6) for figure in figures.tolist()]


def _dates(flow: Flow, volume: Floats) -> list[date | None]:
    """When that many more arrivals are expected. None is past the limit of years."""
    calendar = Calendar(flow.operations)
    so_far, limit = calendar.expected_by(np.array([flow.now, calendar.end]))
    known = so_far + volume < limit
    volume = np.where(known, so_far + volume - 1e-6, so_far)
    days = calendar.time_of(np.append(volume, volume.max()))[:-1] // DAY
    return [day_of(day) if is_known else None for day, is_known in zip(days, known, strict=True)]


def _answer(
    scenario: Scenario, goal: Goal, found: FileCalibration, standing: Standing, flow: Flow, whole: dict[str, Any]
) -> Iterator[Finding]:
    today, item = day_of(flow.now // DAY), "live item" if scenario.rolling else "item"
    aims = [f"an SE of {found.scale.unit * goal.target_se:.3g}{' points' * (found.scale != LOGITS)}"] * math.isfinite(
        goal.target_se
    )
    aim = " and ".join(aims + [counted(int(goal.min_cases), "valid case")] * (goal.min_cases > 1 or not aims))
    if math.isfinite(goal.max_cases):
        aim += f" (or else {goal.max_cases:,.0f} cases)"
    item += " that is kept" * bool(standing.withdraw.any())

    def by(level: str) -> str:
        day = whole[f"{level}_date"]
        never = "more than the windows will bring" if scenario.operations.windows else "over a century away"
        return f"by {day} ({counted(max((day - today).days, 0), 'day')})" if day else never

    if whole["status"] == "done":
        yield Finding("forecast", "answer", f"Every {item} has {aim}, so no more examinees are needed.")
    elif whole["median_examinees"] is None:
        yield Finding("forecast", "answer", f"As items are seeded now, not every {item} can reach {aim}.")
    else:
        more = counted(whole["median_examinees"], "more examinee")
        yield Finding("forecast", "answer", f"Every {item} will have {aim} after about {more}, {by('median')}.")
        yield Finding("p90", "answer", f"Nine times in ten it takes at most {whole['p90_examinees']:,}, {by('p90')}.")
    withdraw = standing.withdraw & standing.live
    counts, gone = (standing.done.sum(), standing.collecting.sum(), withdraw.sum()), standing.withdraw & ~withdraw
    yield Finding(
        "status",
        "answer",
        f"After {counted(len(flow.day), 'sitting')}{f', to {today}' * flow.is_dated}: "
        "{:,} done, {:,} collecting, {:,} to withdraw".format(*counts)
        + (f", and {gone.sum():,} rejected and out of the field." if gone.any() else "."),
    )
    if withdraw.any():
        rows, reasons = standing.in_file[withdraw[standing.is_seen]], found.items["reason"]
        table = Table(["item", "reason"], [(found.file.items[j], reasons[j]) for j in rows])
        yield Finding("withdraw", "answer", f"Withdraw {listed(standing.names, withdraw)}.", table)


def _doubts(
    scenario: Scenario, found: FileCalibration, standing: Standing, flow: Flow, never: Bools, items: Table
) -> Iterator[Finding]:
    yield from (
        Finding("calibration", "warning", note) for note in found.notes if any(words in note for words in _TO_ACT_ON)
    )
    if never.any():
        cause = "a weight of 0" if scenario.field_test.seeding == "weighted" else "no place on any form so far"
        yield Finding("never", "warning", f"These are unfinished, and have {cause}: {listed(standing.names, never)}.")
    if not (scenario.has_statements or found.calibration.given is not None or found.calibration.held.any()):
        yield Finding("scale", "note", "The file names no item of the bank, so b is on a scale of its own.")
    if len(flow.day) < _FEW_SITTINGS:
        words = "So few sittings say little of the people or the items. Until there are more, trust `catsim plan`."
        yield Finding("early", "warning", words)
    if (scale := found.scale) != LOGITS:
        words = f"Abilities, b and SEs are in points ({scale.origin:g} + {scale.unit:g} × logits)."
        yield Finding("units", "note", words)
    if not flow.is_dated:
        words = f"The file has no dates. By the scenario's calendar, its sittings take until {day_of(flow.now // DAY)}."
        yield Finding("undated", "warning", words)
    end, limit = scenario.operations.end, scenario.operations.examinees
    for level, chance in ("median", "probably"), ("p90", "perhaps"):
        examinees, day = items[f"{level}_examinees"][-1], items[f"{level}_date"][-1]
        ends = [f"on {end}"] * bool(end and examinees and (day is None or day > end))
        ends += [f"after {limit:,} examinees"] if limit and examinees and len(flow.day) + examinees > limit else []
        if ends:
            yield Finding("end", "warning", f"The scenario ends {' or '.join(ends)}, which is {chance} too soon.")
            return


def _arrivals(scenario: Scenario, flow: Flow) -> Table | None:
    if not flow.is_dated:
        return None
    first = flow.day.min()
    counts = np.bincount(flow.day - first)
    planned = np.diff(Calendar(changed(scenario.operations, start=day_of(first))).expected_by_day(len(counts)))
    return Table.of({"date": [day_of(first + k) for k in range(len(counts))], "sittings": counts, "planned": planned})
