"""A square root A of the posterior's covariance, so that x + A·z is roughly a draw when z is standard normal.

Given abilities, items are independent, which gives a block for each. Not knowing abilities, or the prior's lines,
adds a few soft directions such as stretching the whole scale. Time and memory are linear in the parameters.
"""

from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Ints
from calibration.compiled import lean_kernel
from calibration.ggum.posterior import Posterior, State, fill_gradient, fill_table, log_posterior

_STEP = 1e-5


class Metric(NamedTuple):
    """A = B(I + Σ stretch·uuᵀ), for a block-diagonal B and orthonormal directions u."""

    start: Ints  # of each coordinate's block
    width: Ints
    blocks: Floats  # row k of B, from column start[k]
    directions: Floats
    stretch: Floats


def block_metric(posterior: Posterior, state: State, widest: float = 1.0) -> Metric:
    """From the curvature at `state.x` with abilities' posteriors held still. No SD exceeds `widest`."""
    x, first = state.x.copy(), posterior.first
    sizes = np.append(np.diff(first), np.ones(len(x) - first[-1], int))
    start, width = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    place = np.arange(len(x)) - start
    log_posterior(posterior, state)
    gradient, curvature = state.gradient.copy(), np.zeros((len(x), sizes.max()))
    of_items = np.arange(len(x)) < first[-1]
    # Blocks that do not interact are probed together: a column of every item's, or of every group's and line's.
    probes = [(of_items & (place == column), of_items, column) for column in range(sizes.max())]
    probes += [(moved := ~of_items & (np.arange(len(x)) % 2 == side), moved, 0) for side in range(2)]
    for moved, read, column in probes:
        state.x[:] = x + _STEP * (moved & posterior.free)
        fill_table(posterior, state)
        fill_gradient(posterior, state)
        curvature[read, column] = (gradient - state.gradient)[read] / _STEP
    state.x[:] = x
    blocks = np.zeros_like(curvature)
    for size in np.unique(sizes):
        rows = np.flatnonzero((width == size) & posterior.free)
        values, vectors = np.linalg.eigh(curvature[rows, :size].reshape(-1, size, size))
        sds = np.maximum(np.abs(values), widest**-2) ** -0.5
        blocks[rows, :size] = (vectors * sds[:, None, :]).reshape(-1, size)
    return Metric(start, width, blocks, np.empty((0, len(x))), np.empty(0))


def full_metric(posterior: Posterior, state: State, rank: int, rng: np.random.Generator, widest: float = 1.0) -> Metric:
    """The block metric, corrected in `rank` directions by Lanczos' method. At full rank it is the Hessian's."""
    metric, x = block_metric(posterior, state, widest), state.x.copy()
    rank = min(rank, int(posterior.free.sum()))
    log_posterior(posterior, state)
    gradient = state.gradient.copy()
    basis = np.zeros((rank, len(x)))
    images = np.zeros((rank, len(x)))
    for k in range(rank):
        vector = images[k - 1] + 1e-6 * rng.normal(size=len(x)) * posterior.free
        for _ in range(2):
            vector -= basis[:k].T @ (basis[:k] @ vector)
        basis[k] = vector / np.linalg.norm(vector)
        state.x[:] = x
        push(metric, basis[k], _STEP, state.x, np.empty(len(x)))
        log_posterior(posterior, state)
        pull(metric, gradient - state.gradient, 1 / _STEP, images[k], np.empty(len(x)))
    state.x[:] = x
    projected = basis @ images.T
    values, vectors = np.linalg.eigh((projected + projected.T) / 2)
    directions = vectors.T @ basis
    moves = np.zeros_like(directions)
    for direction, move in zip(directions, moves, strict=True):
        push(metric, direction, 1.0, move, np.empty(len(x)))
    floor = (np.abs(moves).max(axis=1, initial=0) / widest) ** 2
    return metric._replace(directions=directions, stretch=np.maximum(np.abs(values), floor) ** -0.5 - 1)


@lean_kernel
def push(metric: Metric, z: Floats, scale: float, x: Floats, scratch: Floats) -> None:
    """x += scale·A·z."""
    for k in range(len(z)):
        scratch[k] = z[k]
    _stretch(metric, scratch)
    for k in range(len(z)):
        for column in range(metric.width[k]):
            x[k] += scale * metric.blocks[k, column] * scratch[metric.start[k] + column]


@lean_kernel
def pull(metric: Metric, gradient: Floats, scale: float, z: Floats, scratch: Floats) -> None:
    """z += scale·Aᵀ·gradient."""
    for k in range(len(z)):
        scratch[k] = 0.0
    for k in range(len(z)):
        for column in range(metric.width[k]):
            scratch[metric.start[k] + column] += metric.blocks[k, column] * gradient[k]
    _stretch(metric, scratch)
    for k in range(len(z)):
        z[k] += scale * scratch[k]


@lean_kernel
def _stretch(metric: Metric, z: Floats) -> None:
    for d in range(len(metric.stretch)):
        along = 0.0
        for k in range(len(z)):
            along += metric.directions[d, k] * z[k]
        for k in range(len(z)):
            z[k] += metric.stretch[d] * along * metric.directions[d, k]
