"""Item review: a decision on each new item, and the reason for it in words.

Only the screens reject, as in a simulation. Any other doubt, or a goal that is not yet met, holds an item for review.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from calibration import Calibration
from calibration.arrays import Bools
from calibration.limits import Limits
from calibration.models import GGUM, THREE_PL
from catsim.errors import counted
from catsim.programme.screens import Failures, failures, is_flat, screen
from catsim.readers.scale import Scale
from catsim.real_data.evidence import Evidence, Said
from catsim.real_data.notes import is_split
from catsim.tables.table import Table

if TYPE_CHECKING:
    from catsim.scenario import Scenario

DECISIONS = ACCEPT, REVIEW, REJECT = "accept", "review", "reject"

_SURE_Z = 3  # to reject an item that is still collecting cases, and so will be looked at again and again
_RISING_Z = 1.645
_STATEMENT_P, _STATEMENT_MEAN_SQUARE = 0.001, 1.2  # a misfit is both sure and large
_AWKWARD = {
    "extreme": "Everybody had the same score, so the data do not place it.",
    "all agree": "Nearly everybody agreed fully, so the data hardly place it.",
    "all disagree": "Nearly everybody disagreed fully, so the data hardly place it.",
    "unused category": "Nobody chose one of its categories.",
    "at bound": "An estimate stands at its bound.",
    "not converged": "Its estimates did not converge.",
}


class Units(NamedTuple):
    """Those in which the reasons give their figures."""

    scale: Scale
    d: float  # a slope on the logistic metric is d times the one shown


class Review(NamedTuple):
    """An entry an item. A bank's item has no decision and no reason."""

    decision: list[str | None]
    reason: list[str | None]
    doubted: Bools  # for more than a want of cases, or a fault of the whole calibration


def review(result: Calibration, is_new: Bools, evidence: Evidence, scenario: "Scenario | None", units: Units) -> Review:
    rules = scenario.screens.limits if scenario and scenario.screens else Limits()
    short = _short_of_goal(result, scenario, units.scale)
    if (result.items.model == GGUM).any():  # screens are for items that measure an ability
        doubts, rejected = [*_of_statements(result, rules)], np.zeros(len(is_new), bool)
    else:
        fails = failures(rules, result, evidence.matched)
        weak = _unproven(result, ~_among(short, len(is_new))) | _of_discrimination(result, rules, fails, units.d)
        doubts = [weak | evidence.better_key, evidence.rival]
        doubts += [_of_difficulty(result, rules, fails, units.scale), *_of_dif(fails, evidence.dif)]
        sure = _surely_fails(result, rules, fails) | _among(evidence.better_key, len(is_new))
        rejected = screen(rules, result, evidence.matched)["rejected"] & (sure | ~_among(short, len(is_new)))
    unplaced = result.extreme | (result.valid_cases == 0)  # whose fit and DIF mean nothing
    doubts = [{j: words for j, words in said.items() if not unplaced[j]} for said in doubts]
    doubts += [
        _each(result.flags[flag] & (result.valid_cases > 0), words)
        for flag, words in _AWKWARD.items()
        if flag in result.flags
    ]
    has_scale = result.given is not None or result.held.any() or not is_split(result)
    found = Review([None] * len(is_new), [None] * len(is_new), np.zeros(len(is_new), bool))
    for j in np.flatnonzero(is_new).tolist():
        reasons = [said[j] for said in doubts if j in said]
        found.doubted[j] = bool(set(reasons) - {_AWKWARD["not converged"]})
        if j in short and not rejected[j]:
            reasons.append(short[j])
        if not has_scale and not reasons:
            reasons.append("So many items run against the others that no estimate can be trusted.")
        found.decision[j] = REJECT if rejected[j] else REVIEW if reasons else ACCEPT
        found.reason[j] = " ".join(reasons) or "No fault was found."
    return found


def notes_on_bank(names: list[str], result: Calibration, is_new: Bools, evidence: Evidence) -> Iterator[str]:
    """A bank's item gets no decision, but a wrong key spoils its responses all the same."""
    for j, words in evidence.better_key.items():
        if not is_new[j] and (result.flags["misfit"][j] or result.flags["negative correlation"][j]):
            yield f"{names[j]} is in the bank. {words}"


def summary(decisions: list[str | None]) -> str | None:
    """None if every item is the bank's."""
    count = Counter(filter(None, decisions))
    parts = f"{count[ACCEPT]:,} accepted, {count[REVIEW]:,} to review, {count[REJECT]:,} rejected"
    return f"{counted(count.total(), 'new item')}: {parts}." if count else None


def not_accepted(items: Table, doubted: Bools) -> Table:
    """Those items and their reasons: the rejected, then the doubted, and then those that only have to wait."""
    rows = zip(items["item"], items["decision"], items["reason"], strict=True)
    ranked = sorted(zip(rows, doubted, strict=True), key=lambda pair: (pair[0][1] != REJECT, not pair[1]))
    return Table(["item", "decision", "reason"], [row for row, _ in ranked if row[1] in (REVIEW, REJECT)])


def _each(chosen: Bools, words: str, **figures: Any) -> Said:
    """The `words` for each chosen item, with its own entry of each of the `figures`."""
    arrays = {name: np.broadcast_to(values, len(chosen)) for name, values in figures.items()}
    return {j: words.format(**{name: a[j] for name, a in arrays.items()}) for j in np.flatnonzero(chosen).tolist()}


def _among(said: Said, items: int) -> Bools:
    return np.isin(np.arange(items), list(said))


def _short_of_goal(result: Calibration, scenario: "Scenario | None", scale: Scale) -> Said:
    """As in a simulation, the goal is the last threshold; or the first, and the target SE or else `max_cases`."""
    cases, goal = result.valid_cases, scenario and scenario.calibration
    short = _each(result.flags.get("few cases", cases == 0), "It has too few cases to judge it by: {n:,}.", n=cases)
    if scenario and goal and (goal.valid_cases or goal.target_se):
        short = {}
        if goal.target_se:
            from catsim.scenario.cases_needed import max_cases  # only those who give a scenario wait for its schema

            short |= _each(
                ~(result.se <= goal.target_se) & (cases < max_cases(scenario)),
                "It needs more cases: its SE is {se:.3f}, and the target is {target:.3g}.",
                se=scale.unit * result.se,
                target=scale.unit * goal.target_se,
            )
        needed = (min if goal.target_se else max)(goal.valid_cases, default=1)
        short |= _each(cases < needed, "It needs more cases: it has {n:,} of {needed:,}.", n=cases, needed=needed)
    return short | _each(cases == 0, "It has no valid cases.")


def _surely_fails(result: Calibration, rules: Limits, fails: Failures) -> Bools:
    """The items that more cases would not save."""
    (low, high), margin = rules.difficulty, _SURE_Z * result.se
    sure = result.flags["negative correlation"] | fails.curve | (fails.slope & is_flat(result, 1, -_SURE_Z))
    sure |= (result.b + margin < low) | (result.b - margin > high)
    if "a" in result.estimates:
        sure |= result.estimates["a"].upper < rules.min_discrimination
    return np.asarray(sure)


def _unproven(result: Calibration, finished: Bools) -> Said:
    """Under the 3PL a flat item passes every screen, as a hard one that everybody guesses."""
    assert result.fit
    r = result.fit.point_measure
    unproven = finished & (result.items.model == THREE_PL) & (r * np.sqrt(result.valid_cases) < _RISING_Z)
    return _each(unproven, "Its scores may be mere guesses: their correlation with ability is only {r:z.2f}.", r=r)


def _of_discrimination(result: Calibration, rules: Limits, fails: Failures, d: float) -> Said:
    """These faults go together, so an item gets only the last that applies, which is the most telling."""
    fit, weak = result.fit, "It discriminates poorly: "
    assert fit
    r, mean_square = fit.point_measure, np.fmax(fit.infit, fit.outfit)
    return (
        _each(fails.curve, "Its mean scores depart from its model's curve.")
        | _each(
            fails.mean_square,
            "Its scores are erratic: a mean square is {value:.2f}, over {most:g}.",
            value=mean_square,
            most=rules.max_mean_square,
        )
        | _each(
            fails.point_measure,
            weak + "its correlation with ability is {r:.2f}, under {least:g}.",
            r=r,
            least=rules.min_point_measure,
        )
        | _each(
            fails.slope,
            weak + "its slope is {slope:z.2f} times the model's (z = {z:.1f}).",
            slope=fit.slope,
            z=fit.slope_z,
        )
        | _each(
            fails.discrimination,
            weak + "its slope a is {a:.2f}, under {least:.2g}.",
            a=result.items.a / d,
            least=rules.min_discrimination / d,
        )
        | _each(
            result.flags["negative correlation"],
            "Abler people score lower on it (correlation {r:.2f}), as on a miskeyed or reversed item.",
            r=r,
        )
    )


def _of_difficulty(result: Calibration, rules: Limits, fails: Failures, scale: Scale) -> Said:
    """The difficulty of an item that does not discriminate means nothing, and goes unsaid."""
    b, (low, high) = scale.from_logits(result.b), scale.from_logits(np.array(rules.difficulty))
    return _each(
        fails.difficulty & ~fails.discrimination,
        "It is too {way}: b is {b:.2f}, outside {low:g} to {high:g}.",
        way=np.where(b < low, "easy", "hard"),
        b=b,
        low=low,
        high=high,
    )


def _of_dif(fails: Failures, table: Table | None) -> Iterator[Said]:
    """For each group in turn."""
    rows = list(table or ())
    for group, failed in enumerate(fails.dif.T):
        said = {}
        for j in np.flatnonzero(failed).tolist():
            row = rows[j * fails.dif.shape[1] + group]
            delta, ets_class = row["mh_delta"], row["mh_class"] or row["dif_class"]
            way = "harder" if (row["dif_size"] > 0 if delta is None else delta < 0) else "easier"
            figures = f"DIF class {ets_class}" + ("" if delta is None else f", delta {delta:.1f}")
            said[j] = f"At equal ability it is {way} where {row['variable']} is {row['group']} ({figures})."
        yield said


def _of_statements(result: Calibration, rules: Limits) -> Iterator[Said]:
    fit, alpha = result.fit, result.items.a
    assert fit
    yield _each(
        alpha < rules.min_discrimination,
        "Agreement hardly depends on the trait: alpha is {alpha:.2f}, under {least:g}.",
        alpha=alpha,
        least=rules.min_discrimination,
    )
    misfits = (fit.fit_p < _STATEMENT_P) & (np.fmax(fit.infit, fit.outfit) > _STATEMENT_MEAN_SQUARE)
    yield _each(misfits, "Its mean scores depart from its model's curve.")
