"""Abilities and item fit, averaged over draws of the items and groups."""

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc

from calibration.arrays import Floats
from calibration.ggum.posterior import Posterior, State, fill_table, new_state
from calibration.ggum.results import ItemFit
from calibration.likelihood import add_moments, drawn_counts

_BINS = 8  # of ability, with equal numbers of an item's cases


def score(posterior: Posterior, draws: Floats, rng: Generator) -> tuple[Floats, Floats, ItemFit]:
    """Each person's posterior mean and SD, and each item's fit. `draws` has a row of parameter values for each."""
    fixed = posterior._replace(free=np.zeros_like(posterior.free))
    state = new_state(fixed, np.zeros(len(fixed.free)), np.empty(0))
    persons = len(fixed.patterns.group_row)
    moments, fits, sds = np.zeros((2, persons)), [], slice(fixed.first[-1] + 1, draws.shape[1], 2)
    for values in draws:
        state.x[: len(values)] = values
        state.x[sds] = np.log(values[sds])
        fill_table(fixed, state)
        drawn_counts(fixed.patterns, state.table, state.counts, state.scratch[0], rng.random(persons))
        add_moments(fixed.patterns, state.table, fixed.nodes, state.scratch[0], moments)
        fits.append(_item_fit(fixed, state))
    mean, square = moments / len(draws)
    return mean, np.sqrt(np.maximum(square - mean**2, 0)), ItemFit(*np.mean(fits, axis=0))


def _item_fit(posterior: Posterior, state: State) -> ItemFit:
    """Infit Σr²/ΣV, outfit mean(r²/V), and the chi-squared p of (Σr)²/ΣV over bins of ability."""
    items, categories = len(posterior.first) - 1, np.diff(posterior.first) - 1
    starts, rows = posterior.first[:-1] - np.arange(items), categories.sum()
    table, counts = state.table[:rows], state.counts[:rows]
    z = (np.arange(rows) - np.repeat(starts, categories))[:, None]

    def total(cells: Floats) -> Floats:
        return np.add.reduceat(cells, starts)

    off = z - np.repeat(total(table * z), categories, axis=0)
    cases, variance, squares = total(counts), total(table * off**2) + 1e-12, total(counts * off**2)
    people = np.where(cases.any(axis=1), cases.sum(axis=1), np.nan)
    place = (cases.cumsum(axis=1) - cases / 2) / (cases.sum(axis=1, keepdims=True) + 1)
    bins = ((place * _BINS).astype(int) + _BINS * np.arange(items)[:, None]).ravel()
    residual, spread = (
        np.bincount(bins, cells.ravel(), items * _BINS).reshape(items, _BINS)
        for cells in (total(counts * off), cases * variance)
    )
    chi_square = (residual**2 / (spread + 1e-300)).sum(axis=1)
    return ItemFit(
        infit=squares.sum(axis=1) / (spread.sum(axis=1) + 0 * people),
        outfit=(squares / variance).sum(axis=1) / people,
        p=chdtrc((spread > 0).sum(axis=1) + 0 * people, chi_square),
    )
