"""`plan`: how many examinees a field test needs, and how long they take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from catsim.errors import CatsimError, counted
from catsim.planning.assurance import Design, Limited, Rehearsed, Seeded, Valid
from catsim.planning.dates import Queued, Schedule, Unhindered, is_unhindered, overtaken
from catsim.planning.questions import Answer, Evidence, for_cases, given_examinees
from catsim.scenario import Scenario, load
from catsim.scenario.feasibility import most_examinees
from catsim.scenario.forms import ANCHOR_DESIGNS, live_size, rarest_rate
from catsim.scenario.idle import warn_of_idle_settings
from catsim.scenario.seasons import arrivals_by_end
from catsim.scenario.sections.fields import MAX_EXAMINEES, MAX_ITEMS, MAX_LENGTH, MAX_YEARS
from catsim.scenario.sections.scale import ScaleSettings
from catsim.tables.table import Table

if TYPE_CHECKING:  # the simulator is slow to load, and most plans need only formulas
    from catsim.planning.rehearsal import Run, Stage

Question = Callable[[Evidence], Answer]

_USUAL_CASES = (30, 60, 120, 250, 500, 1000)
_NO_FIELD_TEST = "There is no field test to plan: with per_examinee = 0, nobody gets a new item."
_MOST_INVALID = 0.99
_BUDGET = 24_000  # sittings, over all rehearsals of the flow through the seats
# What an SE is planned for, without a scenario. Abilities and new items' difficulties are N(0, 1).
_USUAL_TEST = {"bank": {"size": 600, "difficulty": {"sd": 1.5}}, "test": {"min_items": 60, "max_items": 60}}


@dataclass(frozen=True)
class Plan:
    table: Table
    recommendation: str

    def _repr_html_(self) -> str:
        return f"<p><b>{self.recommendation}</b></p>{self.table.to_html()}"


def plan(
    scenario: Scenario | str | PathLike[str] | None = None,
    *,
    pool: int | None = None,
    per_examinee: int | None = None,
    valid_cases: Sequence[int] = (),
    se: float | None = None,
    examinees: Sequence[int] = (),
    assurance: float = 0.95,
    invalid: float | None = None,
) -> Plan:
    """The examinees who give every item its `valid_cases`, or its `se`; or what these `examinees` give.

    The design is the scenario's, or `per_examinee` of a `pool` at random. `invalid` is the share of sittings
    that do not count; by default what the scenario's rules reject.
    `examinees` and `assurance` in the table are for that design's own seeding. `se` and the table's difficulties are
    on the scenario's `[scale]`.
    """
    if per_examinee == 0:
        raise CatsimError(_NO_FIELD_TEST)
    sizes = {"field_test.size": pool, "field_test.per_examinee": per_examinee}
    loaded = None if scenario is None else load(scenario, {key: n for key, n in sizes.items() if n is not None})
    if loaded and loaded.population.responses:
        raise CatsimError("population.responses: a replay has only its file's people. Plan with population.file.")
    warn_of_idle_settings([loaded] if loaded else [])
    scale = loaded.scale if loaded else ScaleSettings()
    _check(valid_cases, se, examinees, assurance, invalid, scale.unit)
    se = scale.to_logits(se, "calibration.target_se")
    if loaded and se is None and not (valid_cases or examinees):
        se = loaded.calibration.target_se
    item = "live item" if loaded and loaded.rolling else "item"
    cases = np.array(valid_cases or (loaded.calibration.valid_cases if loaded else ()), np.int64)
    planner = _Planner(loaded, *_sizes(loaded, pool, per_examinee), invalid, se, int(cases.max(initial=0)))
    question: Question
    if se is not None:
        from catsim.planning.se_question import ForSE

        if loaded and loaded.population.growth_per_year:  # who they are depends on how many, so it is asked twice
            first, _ = planner.answer(ForSE(assurance, item, planner.stage))
            planner = replace(planner, span=first.columns["examinees"][first.row])
        question = ForSE(assurance, item, planner.stage)
    elif examinees:
        question = partial(given_examinees, np.array(examinees), cases, assurance, item)
    else:
        question = partial(for_cases, cases if cases.size else np.array(_USUAL_CASES), assurance, item, bool(loaded))
    answer, schedule = planner.answer(question)
    words = f"{'' if examinees else 'Plan for '}{answer.words}, with {100 * assurance:g}% assurance"
    if loaded is None or schedule is None:
        return Plan(Table.of(answer.columns), f"{words}{answer.comparison}.")
    if se is None and loaded.field_test.seeding == "precision":
        words += ", if items are seeded at random"
    return _dated(answer, words, loaded, schedule, assurance)


def _check(
    cases: Sequence[int],
    se: float | None,
    examinees: Sequence[int],
    assurance: float,
    invalid: float | None,
    unit: float,
) -> None:
    for name, counts in ("valid cases", cases), ("examinees", examinees):
        if len(counts) > 100 or not all(1 <= count <= MAX_EXAMINEES for count in counts):
            raise CatsimError(f"Give up to 100 numbers of {name}, each from 1 to {MAX_EXAMINEES:,}.")
    if se is not None and (cases or examinees):
        raise CatsimError("Plan for an SE, or for valid cases or examinees, but not both.")
    for name, value, low, high in (
        ("SE", se, 0.001 * unit, 5 * unit),
        ("assurance", assurance, 0.01, 0.9999),
        ("invalid share", invalid, 0, _MOST_INVALID),
    ):
        if value is not None and not low <= value <= high:
            raise CatsimError(f"The {name} must be from {low:g} to {high:g}, not {value:g}.")


def _sizes(scenario: Scenario | None, pool: int | None, per_examinee: int | None) -> tuple[int, int]:
    """The items that are seeded, and how many of them an examinee gets."""
    if scenario:
        pool, per_examinee = live_size(scenario), scenario.field_test.per_examinee
    if per_examinee == 0:
        raise CatsimError(_NO_FIELD_TEST)
    if pool is None or per_examinee is None:
        raise CatsimError("Give a scenario, or both --pool and --per-examinee.")
    if not 1 <= per_examinee <= pool <= MAX_ITEMS:
        raise CatsimError(f"The items for each examinee must be from 1 to the pool's size, itself up to {MAX_ITEMS:,}.")
    return pool, per_examinee


@dataclass
class _Planner:
    """It answers by formula, and rehearses the programme for what the formulas need and cannot give."""

    scenario: Scenario | None
    pool: int
    per_examinee: int
    invalid: float | None
    se: float | None
    cases: int  # the most that are asked about, or 0
    span: float | None = None  # as in `Stage`

    def answer(self, question: Question) -> tuple[Answer, Schedule | None]:
        scenario, valid, runs = self.scenario, Valid(1 - (self.invalid or 0)), []
        has_rules = scenario is not None and self.invalid is None and not scenario.every_response_counts
        if has_rules or self.se is not None:
            runs = [self.pilot]
        if has_rules:
            valid = Valid.observed(runs, 1, changing=False)
        answer = question(Evidence(self._designs(valid), runs))
        if scenario is None:
            return answer, None
        seeding = scenario.field_test.seeding
        is_uneven = seeding in ANCHOR_DESIGNS or (seeding == "weighted" and self.se is None)
        if is_unhindered(scenario) and not is_uneven:
            return answer, Unhindered(scenario)

        # Repeaters change the examinees needed, and so how far to rehearse. Single runs find that out.
        for budget in (0, _BUDGET) if scenario.repeaters else (_BUDGET,):
            length = 0.0
            while length < (needed := min(answer.needed.max(), most_examinees(scenario) + 1)):
                length = 1.1 * needed + 4 * np.sqrt(needed)
                runs, scale = self.stage.flow(length, budget)
                if has_rules:
                    valid = Valid.observed(runs, scale, changing=bool(scenario.repeaters))
                designs = self._designs(valid)
                if is_uneven and budget:
                    others = designs if seeding == "weighted" else {}
                    designs = {seeding: Rehearsed(runs, len(self.stage.pools(0).new), scale), **others}
                answer = question(Evidence(designs, runs))
        return answer, Queued(scenario, runs, scale)

    def _simulated(self) -> Scenario:
        """The scenario that rehearsals follow."""
        if self.scenario:
            return self.scenario
        if self.per_examinee > MAX_LENGTH:
            raise CatsimError(f"An SE can be planned for up to {MAX_LENGTH:,} items an examinee.")
        field_test = {"size": self.pool, "per_examinee": self.per_examinee}
        return Scenario.model_validate(_USUAL_TEST | {"field_test": field_test})

    @cached_property
    def stage(self) -> "Stage":
        from catsim.planning.rehearsal import Stage, changed

        scenario = self._simulated()
        if self.se is not None and scenario.has_statements:
            raise CatsimError("No formula gives a statement's SE. Compare sample sizes with `catsim study`.")
        goal = changed(scenario.calibration, target_se=self.se)
        if self.se is None and scenario.field_test.seeding == "weighted":  # new weights aim at what is asked
            goal = changed(goal, valid_cases=(self.cases or _USUAL_CASES[-1],))
        return Stage(changed(scenario, calibration=goal), self.invalid, self.span)

    @cached_property
    def pilot(self) -> "Run":
        pilot = self.stage.pilot
        if self.invalid is None and (invalid := 1 - pilot.valid_shares.mean()) > _MOST_INVALID:
            raise CatsimError(
                f"The validity rules and the time limit leave too few cases to plan for: {invalid:.1%} do not count."
            )
        return pilot

    def _designs(self, valid: Valid) -> dict[str, Design]:
        """By seeding, the plan's own first. For an anchor design it is a first guess."""
        scenario, rate = self.scenario, self.per_examinee / self.pool
        seeding = scenario.field_test.seeding if scenario else "random"
        if scenario and seeding in ANCHOR_DESIGNS:
            return {seeding: Seeded(1, rarest_rate(scenario), valid, balanced=True)}
        random = Seeded(self.pool, rate, valid, balanced=False)
        balanced = replace(random, balanced=True, overtaken=(1 - rate) * overtaken(scenario) if scenario else 0)
        designs = (
            {"balanced": balanced, "random": random}
            if seeding == "balanced"
            else {"random": random, "balanced": balanced}
        )
        if scenario and scenario.has_blueprint and (offer := self.stage.offer) and self.se is None:
            return {
                name: Limited.observed(self.pilot, offer, self.stage.bank.size, like) for name, like in designs.items()
            }
        return dict(designs)


def _dated(answer: Answer, words: str, scenario: Scenario, schedule: Schedule, assurance: float) -> Plan:
    """If the programme would end too soon, that is said first. The table has no date that it would not see."""
    operations, row = scenario.operations, answer.row
    median, late = (schedule.dates(answer.needed, level) for level in (0.5, 0.9))
    too_far = f", but not within the limits of {MAX_YEARS} years and {MAX_EXAMINEES:,} examinees"
    if operations.windows:
        too_far = f"; the windows bring about {arrivals_by_end(operations):,.0f} new examinees"
    words += f", by about {late[row]}" if late[row] else too_far
    words += f"{' (seats are the bottleneck)' if schedule.seats_bind else ''}{answer.comparison}."
    columns: dict[str, Any] = {"median_date": median, "p90_date": late}
    if operations.is_bounded:
        chances = schedule.chance_by_end(answer.needed)
        for name, level in ("median_date", 0.5), ("p90_date", 0.9):
            columns[name] = [
                day if chance >= level else None for day, chance in zip(columns[name], chances, strict=True)
            ]
        columns["chance_by_end"] = chances
        too_few = answer.columns["examinees"][row] > (operations.examinees or np.inf)
        if too_few or chances[row] < min(assurance, 0.99) - 1e-9:
            ends = [f"on {operations.end}"] if operations.end else []
            ends += [f"after {counted(operations.examinees, 'examinee')}"] if operations.examinees else []
            chance = f"Its chance of getting there is {chances[row]:.0%}."
            words = f"The scenario ends too soon, {' or '.join(ends)}. {chance} {words}"
    if scenario.rolling:
        words += " Items not yet live wait their turn: `catsim run` shows the flow."
    return Plan(Table.of(answer.columns | columns), words)
