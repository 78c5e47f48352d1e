"""Fixed-person calibration: item difficulties on the scale of abilities that are already known."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import kernel
from calibration.rasch.population import Posteriors, learn_population, posteriors
from calibration.responses import DataError, Responses

Correction = Literal["full", "none", "stbias"]

_EXTREME_ADJUSTMENT = 0.3  # score points, as in Winsteps
_MAX_LOGIT = 100


@dataclass(frozen=True)
class Difficulties:
    """One entry an item. `b` and `se` are NaN for an item that nobody answered."""

    b: Floats
    se: Floats
    valid_cases: Ints
    extreme: Bools  # all right or all wrong


def fixed_person(
    responses: Responses, theta: ArrayLike, se: ArrayLike | None = None, correction: Correction = "full"
) -> Difficulties:
    """Calibrate items with each person held at `theta`. The scale is never recentred.

    - `none` is Stocking's Method A: maximum likelihood, with an extreme score moved 0.3 inward.
    - `stbias` multiplies that estimate, and its SE, by (L − 1)/L for L items.
    - `full` integrates over each person's ability posterior and applies Firth's correction. It needs `se`,
      and abilities that were scored from other items by ML or WLE.
    """
    if correction not in ("full", "none", "stbias"):
        raise DataError(f"the correction must be full, none or stbias, not {correction!r}")
    if responses.score.max(initial=0) > 1:
        raise DataError("Rasch scores must be 0 or 1")
    abilities = responses.per_person("theta", theta)
    if np.abs(abilities).max(initial=0) > _MAX_LOGIT:
        raise DataError(f"theta must be in logits, within ±{_MAX_LOGIT}")
    cases, right = _counts(responses.item, responses.score, responses.items)
    extreme = (cases > 0) & ((right == 0) | (right == cases))
    if correction == "full":
        if se is None or (errors := responses.per_person("se", se)).min(initial=0) < 0:
            raise DataError("the full correction needs each ability's SE, which cannot be negative")
        adjustment = np.zeros(responses.items)
    else:
        adjustment = _EXTREME_ADJUSTMENT * extreme * np.where(right == 0, 1, -1)
    if correction == "full" and responses.persons:
        persons = posteriors(learn_population(abilities, errors), abilities, errors)
    else:
        persons = Posteriors(abilities[:, None], np.ones((responses.persons, 1)))
    start = np.log((cases - right + 0.5) / (right + 0.5)) + (abilities.mean() if responses.persons else 0)
    b, information = _solve(responses, persons, start, adjustment, firth=correction == "full")
    shrink = 1 - 1 / responses.items if correction == "stbias" and responses.items > 1 else 1
    unseen = np.where(cases > 0, 1, np.nan)
    return Difficulties(b * shrink * unseen, shrink * unseen / np.sqrt(information), cases, extreme)


def _solve(
    responses: Responses, persons: Posteriors, b: Floats, adjustment: Floats, firth: bool
) -> tuple[Floats, Floats]:
    """Every item's b and information, by bracketed Fisher scoring on U + adjustment (+ B/2I for Firth) = 0."""
    exp_nodes = np.exp(persons.nodes)
    low, high = np.full_like(b, -np.inf), np.full_like(b, np.inf)
    for _ in range(300):
        gap, information, bend = _sums(
            responses.person, responses.item, responses.score, exp_nodes, persons.weights, np.exp(b)
        ).T
        information = np.maximum(information, 1e-200)
        gap, slope = gap + adjustment, information
        if firth:  # the slope of the correction is taken as if all of an item's cases had one ability
            tilt = bend / information
            gap, slope = gap + tilt / 2, information + np.maximum(1 - tilt**2, 0) / 4
        step = np.clip(-gap / slope, -1, 1)
        moving = (np.abs(step) > 1e-8) & (high - low > 1e-8)
        if not moving.any():
            break
        low, high = np.where(moving & (step > 0), b, low), np.where(moving & (step < 0), b, high)
        overshot = moving & ((b + step <= low) | (b + step >= high))
        b = b + step * moving
        b[overshot] = (low[overshot] + high[overshot]) / 2
    return b, information


@kernel
def _counts(item: Ints, score: Ints, items: int) -> tuple[Ints, Ints]:
    """Each item's cases and right answers."""
    cases, right = np.zeros(items, np.int64), np.zeros(items, np.int64)
    for r in range(len(item)):
        cases[item[r]] += 1
        right[item[r]] += score[r]
    return cases, right


@kernel
def _sums(
    person: Ints, item: Ints, score: Ints, exp_nodes: Floats, weights: Floats, hardness: Floats
) -> Floats:
    """For each item, U = Σ(x − P)P′/PQ, I = ΣP′²/PQ and B = ΣP′P″/PQ.

    P is the chance of a right answer averaged over the person's points; derivatives are in −b.
    """
    sums = np.zeros((len(hardness), 3))
    for r in range(len(item)):
        i, j = person[r], item[r]
        right = wrong = slope = bend = 0.0
        for k in range(weights.shape[1]):
            share = 1 / (exp_nodes[i, k] + hardness[j])
            p, q = exp_nodes[i, k] * share, hardness[j] * share
            right += weights[i, k] * p
            wrong += weights[i, k] * q
            slope += weights[i, k] * p * q
            bend += weights[i, k] * p * q * (q - p)
        ratio = slope / (right * wrong)
        sums[j, 0] += ratio * (score[r] * wrong - (1 - score[r]) * right)
        sums[j, 1] += ratio * slope
        sums[j, 2] += ratio * bend
    return sums
