"""Where each item of the pool stands: the file's new items, and then those that nobody has seen."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from calibration import Items, Responses
from calibration.arrays import Bools, Floats, Ints
from catsim.exam.clock import DAY
from catsim.exam.pools import Pools
from catsim.forecasting.flow import Flow, day_of
from catsim.programme.interim import Goal
from catsim.readers.matching import places_in
from catsim.real_data.result import FileCalibration
from catsim.real_data.review import REJECT
from catsim.scenario import Scenario

_MISSED = 20  # an item that should have come up this often since its last date is not being seeded


@dataclass(frozen=True)
class Standing:
    """Arrays have an entry an item. In a rolling programme they run on to the items that have yet to go live."""

    names: list[str]
    in_file: Ints  # for each of the first so many, its place among the file's items
    in_plan: Ints  # its place in the scenario's pool, or −1
    fitted: Items  # its model, and any estimates
    se: Floats
    responses: Responses  # the valid cases
    given: Ints  # times, whether valid or not
    done: Bools
    withdraw: Bools
    lapsed: Bools  # it has not been given lately, as far as dates show
    live: Bools
    month: int  # of a rolling programme, since its opening

    @property
    def is_seen(self) -> Bools:
        return np.arange(len(self.names)) < len(self.in_file)

    @property
    def collecting(self) -> Bools:
        return self.live & ~self.done & ~self.withdraw

    @property
    def cases(self) -> Ints:
        return self.responses.by_item


def standing_of(scenario: Scenario, planned: Pools, found: FileCalibration, flow: Flow, goal: Goal) -> Standing:
    file, result, is_new = found.file, found.calibration, found.inputs.bank_row < 0
    assert file.cases
    in_file = np.flatnonzero(is_new)
    names, in_plan = _pool(scenario, planned, [file.items[j] for j in in_file], file.key.names if file.key else [])
    if (in_plan >= 0).all():  # then they are shown in the pool's own order
        order = np.argsort(in_plan[: len(in_file)])
        in_file, names[: len(order)], in_plan[: len(order)] = in_file[order], [names[j] for j in order], in_plan[order]
    size, seen = len(names), len(in_file)
    place = np.full(len(file.items), -1, np.int32)
    place[in_file] = np.arange(seen)
    valid = file.responses.to_items(is_new)
    valid = Responses(valid.person, place[valid.item], valid.score, valid.persons, size)
    person, item = np.append(valid.person, file.cases.person), np.append(valid.item, place[file.cases.item])

    unseen = planned.new_truth.items.take(in_plan[seen:])
    unseen = Items.of(list(map(scenario.fitted_model, unseen.model_names)), categories=unseen.categories)
    fitted = Items.joined(result.items.take(in_file), unseen) if size > seen else result.items.take(in_file)
    se, cases = np.append(result.se[in_file], np.full(size - seen, np.nan)), valid.by_item
    withdraw = np.append(np.array(found.items["decision"])[in_file] == REJECT, np.zeros(size - seen, bool))
    is_precise = (se <= goal.target_se) | (cases >= goal.max_cases) | np.isinf(goal.target_se)
    done = (cases >= goal.min_cases) & is_precise & ~withdraw

    last_day = np.zeros(size, np.int64)
    np.maximum.at(last_day, item, flow.day[person])
    since = len(flow.day) - np.searchsorted(np.sort(flow.day), last_day, side="right")
    rate = flow.slots / (min(scenario.rolling.live, size) if scenario.rolling else size)
    is_even = scenario.field_test.seeding in ("random", "balanced")
    lapsed = (since * rate >= _MISSED) & flow.is_dated & is_even & (np.arange(size) < seen)
    finished, month = done | withdraw, 0
    live = ~(finished & lapsed)
    if scenario.rolling:
        live, month = _live_now(scenario, flow, finished, live, last_day, cases, seen)
    given = np.bincount(item, minlength=size)
    return Standing(names, in_file, in_plan, fitted, se, valid, given, done, withdraw, lapsed, live, month)


def _pool(scenario: Scenario, planned: Pools, seen: list[str], keyed: list[str]) -> tuple[list[str], Ints]:
    """Every item's name, and its place in the scenario's pool. A generated pool is only a size, for `seen` to fill."""
    own = planned.names[planned.bank_size :]
    in_plan = places_in(own, seen)
    if scenario.field_test.contents or (in_plan >= 0).all():
        rest = np.setdiff1d(np.arange(len(own)), in_plan)
        return seen + [own[j] for j in rest], np.append(in_plan, rest)
    missing = max(len(own) - len(seen), 0)
    named = list(dict.fromkeys([*(name for name, _ in scenario.field_test.weights_contents), *keyed]))
    known = places_in([*seen, *planned.names[: planned.bank_size]], named)
    named = [name for name, row in zip(named, known, strict=True) if row < 0]
    named += [f"unseen {number}" for number in range(len(named) + 1, missing + 1)]
    spread = ((np.arange(missing) + 0.5) * len(own) / max(missing, 1)).astype(int)
    return seen + named[:missing], np.append(np.full(len(seen), -1), spread)


def _live_now(
    scenario: Scenario, flow: Flow, finished: Bools, still_given: Bools, last_day: Ints, cases: Ints, seen: int
) -> tuple[Bools, int]:
    """The live items of a rolling programme, and its month.

    They are the unfinished ones, then finished ones that have been given since the last publish date, and then as many
    unseen ones as there was room and supply for on that date.
    """
    assert scenario.rolling
    rolling, opened, today = scenario.rolling, scenario.operations.start, day_of(flow.now // DAY)
    month = max(12 * (today.year - opened.year) + today.month - opened.month, 0)
    published = month - month % rolling.publish_every_months
    years, months = divmod(today.month - 1 - (month - published), 12)
    live = ~finished & (np.arange(len(cases)) < seen)
    is_recent = last_day >= (date(today.year + years, months + 1, 1) - day_of(0)).days
    staying = np.flatnonzero(finished & still_given & (is_recent | (not flow.is_dated)))
    live[staying[np.argsort(cases[staying], kind="stable")][: max(rolling.live - live.sum(), 0)]] = True
    supplied = (scenario.field_test.size or 0) + published * rolling.written_per_month
    live[seen : min(supplied, seen + rolling.live - live.sum())] = True
    return live, month
