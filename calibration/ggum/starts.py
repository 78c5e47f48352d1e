"""Starting points, from the responses alone."""

import numpy as np
from numpy.random import Generator

from calibration.arrays import Floats
from calibration.ggum.data import Data
from calibration.ggum.posterior import Posterior
from calibration.ggum.priors import extremity


class Starts:
    """Statements at opposite ends correlate negatively, so a first principal component orders them."""

    def __init__(self, data: Data, posterior: Posterior, rng: Generator) -> None:
        self._data, self._posterior = data, posterior
        self._components = [_components(data, group, rng) for group in range(data.groups)]

    def point(self, turn: float, noise: float, rng: Generator) -> Floats:
        """A start from the first component, turned by this angle towards the second."""
        data, posterior = self._data, self._posterior
        loadings = [
            first * np.cos(turn) + second * np.sin(turn) * rng.choice([-1, 1]) for first, second in self._components
        ]
        delta = _agree(loadings, np.nan_to_num(data.bank[:, 1]))
        delta = 1.2 * delta / max(delta.std(), 1e-9) + noise * rng.normal(size=len(delta))
        x = posterior.centre.copy()
        for j, count in enumerate(data.categories):
            own = slice(posterior.first[j], posterior.first[j + 1])
            location = float(np.clip(delta[j], -2.5, 2.5))
            taus = extremity(location) - 1.2 + 0.3 * (np.arange(count - 1) - (count - 2) / 2)
            x[own] = data.bank[j, : count + 1] if data.banked[j] else [noise * rng.normal(), location, *taus]
        return x


def _components(data: Data, group: int, rng: Generator) -> tuple[Floats, Floats]:
    """Every item's loadings on one group's first two components; 0 for items that it did not see."""
    from scipy.sparse import csr_array  # slow to load, and a Rasch run never needs it

    responses = data.responses
    own = data.group[responses.person] == group
    item = responses.item[own]
    score = responses.score[own] / (data.categories[responses.item[own]] - 1)
    cases = np.maximum(np.bincount(item, minlength=responses.items), 1)
    centred = score - (np.bincount(item, score, responses.items) / cases)[item]
    centred /= np.sqrt(np.bincount(item, centred**2, responses.items) + 0.5)[item]
    matrix = csr_array((centred, (responses.person[own], item)), (responses.persons, responses.items))
    products = (matrix.T @ matrix).toarray()
    np.fill_diagonal(products, 0)
    products += np.eye(len(products)) * np.abs(products).max()
    vectors = rng.normal(size=(len(products), 6))
    for _ in range(20):  # subspace iteration
        vectors = np.linalg.qr(products @ vectors)[0]
    values, rotation = np.linalg.eigh(vectors.T @ products @ vectors)
    loadings = vectors @ rotation * np.sqrt(np.abs(values)) * (cases > 1)[:, None]
    return loadings[:, -1], loadings[:, max(-2, -len(values))]


def _agree(loadings: list[Floats], bank: Floats) -> Floats:
    """Mean loadings, each group's sign set by the anchors that it shares with the bank and the groups before."""
    total, seen, waiting = np.zeros(len(bank)), np.zeros(len(bank)), list(loadings)
    while waiting:
        agreement = [loading @ (total + bank) for loading in waiting]
        surest = int(np.argmax(np.abs(agreement)))
        loading = waiting.pop(surest)
        total += loading if agreement[surest] >= 0 else -loading
        seen += loading != 0
    return total / np.maximum(seen, 1)
