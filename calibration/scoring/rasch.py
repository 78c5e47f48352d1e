"""Abilities under the Rasch model, where the total score is sufficient and a probability is one division.

Items are held as exp(b), so that P(right) = exp(theta) / (exp(theta) + exp(b)).
"""

import math
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.choices import Estimator
from calibration.compiled import compiled_methods, kernel, lean_kernel
from calibration.normal import without_prior
from calibration.scoring.scorer import Priors, mean_and_sd

_EXACT = 1e-7  # a last Newton step this small leaves only rounding error
_PROVISIONAL = 0.1  # and one this small, being of second order, an error under 1e-4
_OGIVE = 1.702  # a Rasch item is nearly a normal ogive with this SD
_PRECISE = 0.33  # the SE after about 40 items, when the likelihood is nearly normal
# These three were chosen by trial, for a grade that lies five logits from the test's start.
_RUN, _STRIDE = 4, 1.0  # once this many first answers are all alike, each item is this many logits beyond the last
_FAR = 3.0  # prior SDs from the start, beyond which EAP lags too much to select by


class Expansion(NamedTuple):
    """The test characteristic curve S(theta) and its first four derivatives, at theta = `point`."""

    point: float
    exp_point: float
    s0: float
    s1: float
    s2: float
    s3: float
    s4: float


class RaschEstimate(NamedTuple):
    theta: float
    se: float
    provisional: float
    answered: int
    total: int
    expansion: Expansion


class RaschPosterior(NamedTuple):
    """A normal prior on evenly spaced nodes, and working space for the posterior."""

    nodes: Floats
    exp_nodes: Floats
    prior: Floats
    weights: Floats


@compiled_methods
class RaschScorer(NamedTuple):
    """A `Scorer` by ML, WLE or EAP. ML has no value for answers that are all alike, so those are scored by WLE."""

    b: Floats
    exp_b: Floats
    priors: Priors
    weighted: bool
    eap: bool
    posterior: RaschPosterior
    wide: RaschPosterior
    given: Floats  # exp(b) of each item so far

    @staticmethod
    def of(b: Floats, estimator: Estimator, priors: Priors, length: int) -> "RaschScorer":
        """For tests of up to `length` of the items whose difficulties are `b`."""
        posteriors = _posterior(priors.mean, priors.sd, length), _posterior(priors.mean, priors.wide_sd, length)
        return RaschScorer(b, np.exp(b), priors, estimator == "wle", estimator == "eap", *posteriors, np.empty(length))

    def begin(self) -> RaschEstimate:
        if self.eap:
            _restart(self.posterior)
        start = self.priors.mean
        return RaschEstimate(start, self.priors.sd, start, 0, 0, _expand(self.given[:0], start))

    def update(self, estimate: RaschEstimate, item: int, score: int, may_stop: bool) -> RaschEstimate:
        """Owen's approximation serves until the answers are mixed, or the test may stop."""
        theta, se, provisional, answered, total, expansion = estimate
        self.given[answered] = self.exp_b[item]
        expansion = _extend(expansion, self.exp_b[item])
        answered, total = answered + 1, total + score
        given, mixed, right = self.given[:answered], 0 < total < answered, score == 1
        if self.eap:
            theta, se = _multiply(self.posterior, self.exp_b[item], score)
        elif mixed or may_stop:
            expansion, theta, se = _solve(expansion, given, total, theta, self.weighted or not mixed, _PROVISIONAL)
        else:
            theta, se = owen(theta, se, self.b[item], right)

        # An estimate that leans on the prior creeps towards somebody far from it, so selection does not wait.
        aim = theta
        if not mixed and answered >= _RUN:
            aim = self.b[item] + (_STRIDE if right else -_STRIDE)
        elif self.eap and mixed and abs(provisional - self.priors.mean) > _FAR * self.priors.sd:
            expansion, aim, _ = _solve(expansion, given, total, provisional, self.weighted, _PROVISIONAL)
        # ML can take over far from where Owen's estimate was. Selection never moves against an answer.
        provisional = max(provisional, aim) if right else min(provisional, aim)
        return RaschEstimate(theta, se, provisional, answered, total, expansion)

    def refine(self, estimate: RaschEstimate, items: Ints, scores: Ints) -> RaschEstimate:
        theta, se, provisional, answered, total, expansion = estimate
        if not self.eap:
            weighted = self.weighted or not 0 < total < answered
            expansion, theta, se = _solve(expansion, self.given[:answered], total, theta, weighted, _EXACT)
        return RaschEstimate(theta, se, provisional, answered, total, expansion)

    def likelihood(self, estimate: RaschEstimate, items: Ints, scores: Ints) -> tuple[float, float]:
        """A precise ML or WLE estimate describes it well. Otherwise divide the wide prior out of its posterior."""
        mean, sd = estimate.theta, estimate.se
        if not self.eap and sd < _PRECISE:
            return mean, sd
        if not self.eap or self.priors.wide_sd > self.priors.sd:
            _restart(self.wide)
            for k in range(len(scores)):
                mean, sd = _multiply(self.wide, self.given[k], np.int64(scores[k]))
        return without_prior(mean, sd**2, self.priors.mean, self.priors.wide_sd)


@kernel
def _extend(expansion: Expansion, exp_b: float) -> Expansion:
    """Add an item: p, and its derivatives w = pq, w(q − p), w(1 − 6w) and w(q − p)(1 − 12w)."""
    point, exp_point, s0, s1, s2, s3, s4 = expansion
    share = 1 / (exp_point + exp_b)
    p, q = exp_point * share, exp_b * share
    w = p * q
    return Expansion(
        point, exp_point, s0 + p, s1 + w, s2 + w * (q - p), s3 + w * (1 - 6 * w), s4 + w * (q - p) * (1 - 12 * w)
    )


@lean_kernel
def _expand(exp_b: Floats, point: float) -> Expansion:
    expansion = Expansion(point, math.exp(point), 0.0, 0.0, 0.0, 0.0, 0.0)
    for i in range(len(exp_b)):
        expansion = _extend(expansion, exp_b[i])
    return expansion


@lean_kernel
def _solve(
    expansion: Expansion, exp_b: Floats, total: int, theta: float, weighted: bool, tolerance: float
) -> tuple[Expansion, float, float]:
    """The expansion, theta and SE where total = S(theta), or if `weighted` (Warm), total = S − S″/2S′.

    Bracketed Newton steps from `theta`, until one is under `tolerance`; that last is of second order.
    They use the Taylor polynomial, and go back to the items only when they stray from its point.
    """
    low, high = -math.inf, math.inf
    information = step = curvature = variance = 0.0
    for _ in range(200):
        if abs(theta - expansion.point) > 2 * tolerance:
            expansion = _expand(exp_b, theta)
        point, _exp_point, s0, s1, s2, s3, s4 = expansion
        d = theta - point
        residual = total - s0 - d * (s1 + d / 2 * (s2 + d / 3 * (s3 + d / 4 * s4)))
        information = s1 + d * (s2 + d / 2 * (s3 + d / 3 * s4))
        gain = variance = 1 / information
        curvature = s2 + d * (s3 + d / 2 * s4)
        if weighted:
            residual += curvature * variance / 2
            gain = 1 / (information + max(0.0, (curvature * variance) ** 2 - (s3 + d * s4) * variance) / 2)
        step = residual * gain
        if abs(step) < tolerance:
            break
        step = min(1.0, max(-1.0, step))
        low, high = (theta, high) if residual > 0 else (low, theta)
        theta = theta + step if low < theta + step < high else (low + high) / 2
    step *= 1 - step * curvature * variance / 2
    return expansion, theta + step, 1 / math.sqrt(information + step * (curvature + step * expansion.s3 / 2))


@kernel
def owen(mean: float, sd: float, b: float, right: bool) -> tuple[float, float]:
    """Owen's normal approximation to the posterior after one more response.

    With s² = 1.702² + sd², z = ±(mean − b)/s and r = φ(z)/Φ(z), the mean moves by ±r·sd²/s and the
    variance is multiplied by 1 − r(r + z)·sd²/s².
    """
    sign = 1.0 if right else -1.0
    s = math.sqrt(_OGIVE**2 + sd**2)
    z = max(-30.0, sign * (mean - b) / s)
    r = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
    return mean + sign * r * sd**2 / s, sd * math.sqrt(1 - r * (r + z) * (sd / s) ** 2)


def _posterior(mean: float, sd: float, length: int) -> RaschPosterior:
    """Nodes lie one SD apart for the narrowest posterior that a test gives, an item's information being ¼ at most."""
    spacing = min(0.5, 1 / math.sqrt(length / 4 + 1 / sd**2))
    reach = math.ceil(min(10 * max(sd, math.sqrt(sd)), 40) / spacing)
    nodes = mean + spacing * np.arange(-reach, reach + 1)
    return RaschPosterior(nodes, np.exp(nodes), np.exp(-(((nodes - mean) / sd) ** 2) / 2), np.empty(len(nodes)))


@lean_kernel
def _restart(posterior: RaschPosterior) -> None:
    for q in range(len(posterior.nodes)):
        posterior.weights[q] = posterior.prior[q]


@lean_kernel
def _multiply(posterior: RaschPosterior, exp_b: float, score: int | np.int64) -> tuple[float, float]:
    """Multiply the weights by one response's likelihood. Returns the posterior mean and SD."""
    nodes, exp_nodes, _, weights = posterior
    mass = first = second = 0.0
    for q in range(len(weights)):
        # The floor keeps far nodes out of the subnormal range, where arithmetic is slow.
        weight = weights[q] * (exp_nodes[q] if score else exp_b) / (exp_nodes[q] + exp_b) + 1e-200
        weights[q] = weight
        mass += weight
        first += weight * nodes[q]
        second += weight * nodes[q] ** 2
    return mean_and_sd(weights, mass, first, second)
