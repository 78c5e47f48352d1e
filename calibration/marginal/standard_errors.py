"""The covariance of marginal estimates, by Louis' identity.

The information is what it would be with abilities known, less the posterior variance of each person's score. That
variance is taken from the score's first coefficients on polynomials that are orthonormal under the posterior. Wide
posteriors, after a short test, need more of them.

A small problem is inverted whole; without slopes only a very small one gains by that. Otherwise each item is inverted
by itself, and to that is added the error that items share: a shift and a stretch of each population's items, which
carries every link in a chain of forms.
"""

import math
from typing import NamedTuple

import numpy as np

from calibration.arrays import Bools, Floats, Ints
from calibration.compiled import kernel, lean_kernel
from calibration.marginal.em import Solution
from calibration.marginal.likelihood import Patterns, posterior
from calibration.marginal.m_step import Objective
from calibration.marginal.problem import Problem
from calibration.models.family import Kind

_MAX_WHOLE, _MAX_WORK = 1200, 1e10  # parameters, and persons × parameters²: about a second
_SHORT_TEST = 20  # items
_NEGLIGIBLE = 1e-7  # a posterior's weight at a node
_CHUNK = 100_000  # numbers, which stay in the processor's cache


class _Parameters(NamedTuple):
    """The parameters of each item, and then the mean and log SD of each population."""

    first: Ints  # of each item or population, with one more at the end
    scores: Floats  # parameters × categories × nodes; a population has only category 0
    direction: Ints  # parameters × a few: the directions that each has a part in
    weight: Floats  # and its part


def item_covariance(
    problem: Problem, objective: Objective, at: Solution, reference: Bools | None
) -> tuple[Floats, Floats]:
    """The two parts of a `Covariance`. The `reference` persons set the scale, unless the problem is anchored."""
    coordinates, nodes = objective.coordinates, problem.nodes
    items, (size, width) = coordinates.items(at.x), at.x.shape
    counts, people, _ = problem.expect(items, at.mean, at.sd)
    curves, z = items.curves(nodes), (nodes - at.mean[:, None]) / at.sd[:, None]

    is_parameter = np.vstack([coordinates.estimated, np.tile(np.arange(width) < 2, (len(z), 1))])
    complete = np.vstack([objective.information(at.x, nodes, counts), np.tile(np.eye(width), (len(z), 1, 1))])
    complete[size:, 0, 0], complete[size:, 1, 1] = people.sum(axis=1) / at.sd**2 + 1e-2, 2 * people.sum(axis=1) + 1
    of_populations = np.zeros((2 * len(z), *counts.shape[1:]))
    of_populations[0::2, 0], of_populations[1::2, 0] = z / at.sd[:, None], z**2
    of_items = curves.by_parameter[coordinates.estimated] * coordinates.rates(at.x)[coordinates.estimated, None, None]

    count, has_slopes = int(is_parameter.sum()), coordinates.estimated[:, 0].any()
    whole = count <= _MAX_WHOLE and problem.responses.persons * count**2 <= _MAX_WORK * (1 if has_slopes else 0.005)
    basis: Floats
    weight: Floats
    if whole:
        basis, direction, weight = np.eye(count), np.arange(count)[:, None], np.ones((count, 1))
    else:
        basis = weight = _shared_directions(problem, at.x, items.kinds, is_parameter)
        direction = np.tile(np.arange(basis.shape[1]), (count, 1))
    first = np.append(0, is_parameter.sum(axis=1).cumsum())
    parameters = _Parameters(first, np.vstack([of_items, of_populations]), direction.astype(np.uint32), weight)
    degrees = 12 if whole and np.quantile(problem.answered, 0.25) < _SHORT_TEST else 4 if whole else 2
    missing_within, missing_along = _missing_information(problem, parameters, width, degrees, whole)

    directions = np.zeros((*is_parameter.shape, basis.shape[1]))
    directions[is_parameter] = basis
    flat = directions.reshape(-1, basis.shape[1])
    information = flat.T @ (complete @ directions).reshape(flat.shape) - missing_along
    if not problem.is_anchored and reference is not None:  # as if the origin, and perhaps the unit, had been measured
        share = np.bincount(problem.population[reference], minlength=len(z)) / reference.sum()
        means, log_sds = directions[size:, 0], directions[size:, 1]
        unit = (share * (at.mean - share @ at.mean)) @ means + (share * at.sd**2) @ log_sds
        for held in [share @ means, unit] if coordinates.estimated[:, 0].all() else [share @ means]:
            information += 1e4 * len(reference) * np.outer(held, held)

    blocks = complete if whole else complete - _at_most(0.9, missing_within, is_parameter, complete)
    unit_directions = _inverse_root(flat.T @ (blocks @ directions).reshape(flat.shape))
    values, vectors = np.linalg.eigh(unit_directions.T @ information @ unit_directions)
    variances = 1 / np.maximum(np.abs(values), 1e-6)
    shared = directions[:size] @ (unit_directions @ vectors * np.sqrt(np.maximum(variances - (not whole), 0)))
    estimated = coordinates.estimated
    return np.linalg.inv(blocks[:size]) * (not whole) * estimated[:, None] * estimated[:, :, None], shared


def _shared_directions(problem: Problem, x: Floats, kinds: Ints, is_parameter: Bools) -> Floats:
    """Parameters × directions. An item follows each population by that population's share of its cases."""
    new, populations, size = problem.responses, problem.populations, len(x)
    share = np.ones((size, 1))
    if populations > 1:
        cell = new.item * np.int64(populations) + problem.population[new.person]
        share = np.bincount(cell, minlength=size * populations).reshape(size, -1) / np.maximum(new.by_item, 1)[:, None]
    is_location = kinds == Kind.LOCATION
    moves = np.stack([is_location, is_location * x - (kinds == Kind.SLOPE)], axis=2)
    of_items = (moves[..., None] * share[:, None, None]).reshape(*x.shape, 2 * populations)[is_parameter[:size]]
    blank = np.zeros((len(of_items), 2 * populations))
    return np.block([[of_items, blank], [np.zeros((2 * populations,) * 2), np.eye(2 * populations)]])


def _at_most(share: float, missing: Floats, is_parameter: Bools, complete: Floats) -> Floats:
    """The missing information as blocks, cut down where it is more than this share of the complete."""
    blocks = np.zeros(complete.shape)
    item, place = np.nonzero(is_parameter)
    for other, column in enumerate(np.argsort(~is_parameter, axis=1, kind="stable").T):
        blocks[item, place, column[item]] = missing[:, other]
    greatest = np.trace(np.linalg.solve(complete, blocks), axis1=1, axis2=2)
    if (suspect := greatest > share).any():
        greatest[suspect] = np.linalg.eigvals(np.linalg.solve(complete, blocks)[suspect]).real.max(axis=1)
    return np.asarray(blocks * (share / np.maximum(greatest, share))[:, None, None])


def _inverse_root(matrix: Floats) -> Floats:
    """T such that TᵀMT is the identity, without the directions in which M is nothing."""
    scale = 1 / np.sqrt(np.diag(matrix) + 1e-100)
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    kept = values > 1e-11
    return np.asarray(scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]))


def _missing_information(
    problem: Problem, parameters: _Parameters, width: int, degrees: int, whole: bool
) -> tuple[Floats, Floats]:
    """Within each item, as parameters × its item's parameters, unless `whole`; and as directions × directions."""
    new, size = problem.responses, int(parameters.direction.max()) + 1
    start, item, score = new.in_order_of_person()
    within, along = np.zeros((0 if whole else len(parameters.scores), width)), np.zeros((size, size))
    chunk = max(_CHUNK // (degrees * size), 200)
    for low in range(0, new.persons, chunk):
        coefficients = np.zeros((min(chunk, new.persons - low), degrees, size))
        answers = (start, item, score, new.items + problem.population[low : low + chunk])
        _project(problem.patterns, problem.table, problem.nodes, answers, low, parameters, coefficients, within)
        along += coefficients.reshape(-1, size).T @ coefficients.reshape(-1, size)
    return within, along


@kernel
def _project(
    patterns: Patterns,
    table: Floats,
    nodes: Floats,
    answers: tuple[Ints, Ints, Ints, Ints],
    low: int,
    parameters: _Parameters,
    coefficients: Floats,
    within: Floats,
) -> None:
    """Add each person's coefficients to their row of `coefficients`, from person `low` on.

    Their products within each item go to `within`, if it has rows.
    """
    (start, item, score, population), (first, scores, direction, weight) = answers, parameters
    degrees, weights = coefficients.shape[1], np.empty(len(nodes))
    basis, own = np.empty((degrees + 1, len(nodes))), np.empty((within.shape[1], degrees))
    for row in range(len(coefficients)):
        person = low + row
        scale = posterior(patterns, table, person, weights)[1]
        left, right = _weighted_polynomials(nodes, weights, scale, basis)
        for r in range(start[person], start[person + 1] + 1):
            j, x = (item[r], score[r]) if r < start[person + 1] else (population[row], 0)
            for p in range(first[j], first[j + 1]):
                at, k, place = np.uint32(p), np.uint32(x), np.uint32(p - first[j])
                for m in range(np.uint32(0), np.uint32(degrees), np.uint32(2)):  # two at a time read half the scores
                    odd = even = 0.0
                    for q in range(left, right):
                        odd += scores[at, k, q] * basis[m + 1, q]
                        even += scores[at, k, q] * basis[m + 2, q]
                    own[place, m], own[place, m + 1] = odd, even
                    for d in range(direction.shape[1]):
                        coefficients[row, m, direction[at, d]] += weight[at, d] * odd
                        coefficients[row, m + 1, direction[at, d]] += weight[at, d] * even
                for other in range(place + 1 if len(within) else 0):
                    product = 0.0
                    for m in range(degrees):
                        product += own[place, m] * own[other, m]
                    within[p, other] += product
                    within[first[j] + other, place] += product * (other < place)


@lean_kernel
def _weighted_polynomials(nodes: Floats, weights: Floats, scale: float, basis: Floats) -> tuple[np.uint32, np.uint32]:
    """Row m of `basis` is the posterior × its orthonormal polynomial of degree m, by Stieltjes' recurrence.

    It is filled only between the two nodes that are returned, beyond which the posterior is negligible. They
    are far enough apart for the polynomials to be independent.
    """
    low, high = 0, len(nodes)
    while high - low > 2 * len(basis) and min(weights[low], weights[high - 1]) * scale < _NEGLIGIBLE:
        low, high = (low + 1, high) if weights[low] < weights[high - 1] else (low, high - 1)
    left, right, centre, before = np.uint32(low), np.uint32(high), 0.0, 0.0
    for q in range(left, right):
        weights[q] *= scale
        basis[0, q] = 1.0
        centre += weights[q] * nodes[q]
    for m in range(1, len(basis)):
        square = moment = 0.0
        for q in range(left, right):
            basis[m, q] = (nodes[q] - centre) * basis[m - 1, q] - before * basis[max(m - 2, 0), q]
            square += weights[q] * basis[m, q] ** 2
            moment += weights[q] * basis[m, q] ** 2 * nodes[q]
        centre, before = moment / (square + 1e-20), math.sqrt(square + 1e-20)
        for q in range(left, right):
            basis[m, q] /= before
    for m in range(1, len(basis)):
        for q in range(left, right):
            basis[m, q] *= weights[q]
    return left, right
