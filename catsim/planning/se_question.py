"""The examinees for a standard error: a row for each difficulty, and a last one for the whole pool."""

import math

import numpy as np
from scipy.special import ndtri

from calibration.arrays import Ints
from calibration.items import Items
from calibration.models.family import Kind
from catsim.errors import CatsimError, counted
from catsim.exam.pools import build_pools
from catsim.exam.respondents import Truth
from catsim.planning.assurance import Seeded
from catsim.planning.dates import LEVELS, is_unhindered
from catsim.planning.prediction import Prediction
from catsim.planning.questions import Answer, Evidence, by_seeding, fewer
from catsim.planning.rehearsal import LONGEST, Stage, changed
from catsim.planning.target_se import Target, stand_ins
from catsim.scenario.forms import rarest_rate
from catsim.scenario.sections.fields import MAX_EXAMINEES

# Sittings of precision seeding: for its own plan, for one whose flow is rehearsed too, and for a comparison.
# They keep a plan within about five seconds.
_BUDGET, _BESIDE_FLOW, _TO_COMPARE = 44_000, 24_000, 6000
_PAST_LONGEST = 0.03  # of the longest rehearsal; about the gap to be expected between the two longest
_REDRAWN = 10_000  # items that stand for the distribution of a pool that is drawn afresh


class ForSE:
    """The question of the target SE of the stage's scenario."""

    def __init__(self, assurance: float, item: str, stage: Stage) -> None:
        self._levels, self._item, self._stage = np.append(assurance, LEVELS), item, stage
        self._scenario = scenario = stage.source
        self._is_own = scenario.field_test.seeding in ("precision", "weighted") or stage.offer is not None
        self._rehearsed_seeding = scenario.field_test.seeding if self._is_own else "precision"
        self._redrawn = scenario.study.redraw_items and not scenario.field_test.contents
        self._by_precision: Ints | None = None
        self._rehearsed = False
        parts = [stage.pools(0).new_truth]
        self._live = np.arange(parts[0].items.size)
        parts.append(_by_difficulty(parts[0]))
        self._shown = len(self._live) + np.arange(parts[1].items.size)
        self._pool = self._live
        if self._redrawn:
            many = changed(scenario, rolling=None, field_test=changed(scenario.field_test, size=_REDRAWN))
            parts.append(build_pools(many).new_truth)
            self._pool = self._shown[-1] + 1 + np.arange(_REDRAWN)
        items, flaws = Items.joined(*(part.items for part in parts)), np.concatenate([part.flaw for part in parts])
        self._truth = parts[0]._replace(items=items, flaw=flaws)

    def __call__(self, evidence: Evidence) -> Answer:
        target = Target(self._stage, evidence.runs)
        subjects, goal, shown = target.subjects(self._truth, self._live), target.goal, len(self._shown)
        chosen, stands_for = stand_ins(subjects.typical[self._pool])
        cases = target.cases_by_luck(subjects.take(np.append(self._shown, self._pool[chosen])))
        needed, assurance = {}, {}
        for seeding, design in evidence.designs.items():
            assert isinstance(design, Seeded)
            examinees, chances = target.assurances(design, cases, np.append(np.zeros(shown), stands_for), self._redrawn)
            chances = chances[[*range(shown), -1]]
            places = np.array([np.searchsorted(row, self._levels) for row in chances]).clip(max=len(examinees) - 1)
            needed[seeding], assurance[seeding] = examinees[places], chances[np.arange(len(places)), places[:, 0]]
        typical = target.within_goal(subjects.typical)
        if not self._rehearsed:
            self._by_precision, self._rehearsed = self._rehearse_precision(typical[self._live]), True
        own, chance, targeted = needed[evidence.seeding].copy(), assurance[evidence.seeding], self._by_precision
        if self._is_own:
            own[-1], chance[-1] = targeted, self._levels[0]
        scale = self._scenario.scale
        whole_pool = None if targeted is None else int(targeted[0])
        columns = {
            "valid_cases": np.append(typical[self._shown], typical[self._live].max()),
            "examinees": own[:, 0],
            "assurance": chance,
            "difficulty": np.append((scale.origin + scale.unit * self._truth.items.b[self._shown]).round(9), np.nan),
            **by_seeding("examinees", {seeding: quantiles[:, 0] for seeding, quantiles in needed.items()}),
            f"{self._rehearsed_seeding}_examinees": np.array([None] * shown + [whole_pool]),
        }
        se = f"{scale.unit * goal.target_se:g}{scale.points}"
        words = f"{counted(own[-1, 0], 'examinee')} to give every {self._item} an SE of {se}"
        if goal.min_cases > 1:
            words += f" and {counted(int(goal.min_cases), 'valid case')}"
        if cases[shown:].max() >= goal.max_cases:
            stopped = int((subjects.typical[self._live] > goal.max_cases).sum())
            some = f"about {counted(stopped, 'item')} will" if stopped else "an unlucky item may"
            words += f", or else the {goal.max_cases:,.0f} cases of calibration.max_cases ({some} stop there)"
        if self._stage.offer:  # the formulas take every item to be answered by everybody alike
            columns = {name: columns[name][-1:] for name in ("examinees", "assurance")}
            return Answer(columns, own[-1:, 1:], -1, words.partition(" (")[0], "")
        return Answer(columns, own[:, 1:], -1, words, fewer(columns, -1))

    def _rehearse_precision(self, typical: Ints) -> Ints | None:
        """Quantiles of the examinees under precision seeding. For a mere comparison, None if that would take long."""
        scenario, stage = self._scenario, self._stage
        cases = typical / stage.pilot.valid.mean()
        guess = max(cases.mean() / rarest_rate(scenario), cases.max())  # if every slot went on a needed case
        shortest = guess / stage.most_scale(typical) * stage.cost
        if not self._is_own and (shortest > LONGEST or guess > 20 * LONGEST or self._redrawn):
            return None
        if guess > MAX_EXAMINEES:
            se = f"{scenario.scale.unit * (scenario.calibration.target_se or 0):g}{scenario.scale.points}"
            raise CatsimError(f"An SE of {se} takes about {guess:,.0f} examinees; the limit is {MAX_EXAMINEES:,}.")
        budget = _TO_COMPARE if not self._is_own else _BUDGET if is_unhindered(scenario) else _BESIDE_FLOW
        took, scale = stage.precision(min(guess / LONGEST, stage.most_scale(typical)), budget)
        logs = np.log(scale * took)
        if self._is_own:
            quantiles = Prediction(logs, scale).quantile(self._levels)
            # `max_cases` cuts off the upper tail. Whatever its shape, n runs in n + 1 are within the longest of n.
            if len(logs) / (len(logs) + 1) >= self._levels[0]:
                quantiles = np.minimum(quantiles, logs.max() + _PAST_LONGEST)
        else:  # a best guess, since a bound from so few runs would be far too high
            quantiles = logs.mean() + ndtri(self._levels) * logs.std(ddof=1) / math.sqrt(scale)
        return np.asarray(np.ceil(np.exp(quantiles) - 1e-6), np.int64)


def _by_difficulty(pool: Truth) -> Truth:
    """A sound item with the median values of the pool's commonest kind, at each of its ends and whole b between."""
    low, high = np.round([pool.items.b.min(), pool.items.b.max()], 9)
    b = np.unique([low, *range(math.ceil(low + 0.2), math.floor(high - 0.2) + 1), high])
    commonest = pool.items.take(max((rows for *_, rows in pool.items.alike()), key=len))
    is_location = commonest.kinds[0] == Kind.LOCATION
    items = commonest.take(np.zeros(len(b), int))
    items.values[:] = np.median(commonest.values - is_location * commonest.b[:, None], axis=0)
    items.values[:] += is_location * (b - items.b)[:, None]
    return pool._replace(items=items, flaw=np.zeros(len(b), np.int8))
