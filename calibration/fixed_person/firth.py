"""Rasch difficulties from known abilities: by maximum likelihood, or with abilities' error and Firth's correction."""

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import kernel
from calibration.fixed_person.latent_density import Posteriors, learn_population, posteriors
from calibration.marginal.m_step import EXTREME_ADJUSTMENT
from calibration.responses import Responses
from calibration.result import Abilities

_LAST_STEP = 1e-6  # logits; the error that it leaves is far smaller
_OWN_POPULATION = 50  # a smaller group shares everybody's


def rasch_difficulties(
    responses: Responses, theta: Floats, se: Floats | None, population: Ints | None, firth: bool
) -> tuple[Floats, Floats, Abilities]:
    """Each item's b and its variance, NaN without a case; and the abilities, which are exact without `se`.

    Without Firth's correction, an all-right or all-wrong score is moved 0.3 inward.
    """
    persons = Posteriors(theta[:, None], np.ones((responses.persons, 1)))
    if se is not None and population is not None:
        persons = _posteriors(responses, theta, se, population)
    wrong, right = responses.category_counts(np.full(responses.items, 2)).T
    adjustment = EXTREME_ADJUSTMENT * (not firth) * (1.0 * (right == 0) - (wrong == 0))
    mean = (persons.nodes * persons.weights).sum(axis=1)
    variance = ((persons.nodes - mean[:, None]) ** 2 * persons.weights).sum(axis=1)
    centre, spread = (mean.mean(), mean.var() + variance.mean()) if responses.persons else (0, 0)
    start = centre + np.sqrt(1 + spread / 1.7**2) * np.log((wrong + 0.5) / (right + 0.5))  # Cohen's PROX
    b, information = np.where(wrong + right > 0, _solve(responses, persons, start, adjustment, firth), np.nan)
    return b, 1 / information, Abilities(mean, variance, own=False)


def _posteriors(responses: Responses, theta: Floats, se: Floats, membership: Ints) -> Posteriors:
    """Populations are learned from those who responded."""
    responded = np.zeros(responses.persons, bool)
    responded[responses.person] = True
    large = np.bincount(membership[responded], minlength=membership.max() + 1) >= _OWN_POPULATION
    found = Posteriors(*np.empty((2, responses.persons, 3)))
    for members in [*(membership == g for g in np.flatnonzero(large)), ~large[membership]]:
        if members.any():
            sample = responded & members if large[membership[members.argmax()]] else responded
            population = learn_population(theta[sample], se[sample])
            found.nodes[members], found.weights[members] = posteriors(population, theta[members], se[members])
    return found


def _solve(
    responses: Responses, persons: Posteriors, b: Floats, adjustment: Floats, firth: bool
) -> tuple[Floats, Floats]:
    """Every item's b and information, by bracketed Fisher scoring on U + adjustment (+ B/2I for Firth) = 0."""
    exp_nodes = np.exp(persons.nodes)
    low, high = np.full_like(b, -np.inf), np.full_like(b, np.inf)
    for _ in range(300):
        score_function, information, curvature = _sums(
            responses.person, responses.item, responses.score, exp_nodes, persons.weights, np.exp(b)
        ).T
        information = np.maximum(information, 1e-200)
        score_function, slope = score_function + adjustment, information
        if firth:  # the slope of the correction is taken as if all of an item's cases had one ability
            skew = curvature / information
            score_function, slope = score_function + skew / 2, information + np.maximum(1 - skew**2, 0) / 4
        step = np.clip(-score_function / slope, -1, 1)
        moving = (np.abs(step) > _LAST_STEP) & (high - low > _LAST_STEP)
        if not moving.any():
            return b + step.clip(-_LAST_STEP, _LAST_STEP), information
        low, high = np.where(moving & (step > 0), b, low), np.where(moving & (step < 0), b, high)
        overshot = moving & ((b + step <= low) | (b + step >= high))
        b = b + step * moving
        b[overshot] = (low[overshot] + high[overshot]) / 2
    return b, information


@kernel
def _sums(person: Ints, item: Ints, score: Ints, exp_nodes: Floats, weights: Floats, exp_b: Floats) -> Floats:
    """For each item, U = Σ(x − P)P′/PQ, I = ΣP′²/PQ and B = ΣP′P″/PQ.

    P is the chance of a right answer averaged over the person's points; derivatives are in −b.
    """
    sums = np.zeros((len(exp_b), 3))
    for r in range(len(item)):
        i, j = np.uint32(person[r]), np.uint32(item[r])
        right = wrong = slope = curvature = 0.0
        for k in range(weights.shape[1]):
            share = 1 / (exp_nodes[i, k] + exp_b[j])
            p, q = exp_nodes[i, k] * share, exp_b[j] * share
            right += weights[i, k] * p
            wrong += weights[i, k] * q
            slope += weights[i, k] * p * q
            curvature += weights[i, k] * p * q * (q - p)
        ratio = slope / (right * wrong)
        sums[j, 0] += ratio * (score[r] * wrong - (1 - score[r]) * right)
        sums[j, 1] += ratio * slope
        sums[j, 2] += ratio * curvature
    return sums
