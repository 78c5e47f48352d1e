"""Mantel and Haenszel's DIF, and its extension to ordered scores, with people matched on an ability."""

import numpy as np
from scipy.special import chdtrc

from calibration.arrays import Floats, Ints
from calibration.dif import DELTA_UNITS, ets_classes
from calibration.responses import Responses
from calibration.result import Dif

_WIDTH = 0.25  # logits; within such a stratum, groups that are a logit apart differ by under 0.03
_REACH = 24  # strata to either side of the mean ability


def mantel_haenszel(
    responses: Responses, ability: Floats, variables: Ints, reliability: Floats | None = None
) -> tuple[Dif, Ints, Ints]:
    """Each group after the first against group 0, and the cases of the first and of the other, as items × groups.

    `ability` has an entry a response. `variables` × persons numbers the groups, with −1 for somebody to leave out.
    Where an item's `reliability` is under 1, abilities are first regressed to their group's mean, as in Kelley's
    formula. The size is on the ETS delta scale, where a negative one is harder for that group.
    """
    tests, cases = [], []
    for variable in variables:
        group, matched = variable[responses.person], ability
        if reliability is not None and reliability.min() < 1:
            means = np.bincount(group + 1, ability) / np.maximum(np.bincount(group + 1), 1)
            matched = ability + (1 - reliability[responses.item]) * (means[group + 1] - ability)
        stratum = (np.floor(matched / _WIDTH) - matched.mean() // _WIDTH).clip(-_REACH, _REACH).astype(np.int32)
        stratum -= stratum.min()
        shape = responses.items, int(stratum.max()) + 1, int(responses.score.max(initial=1)) + 1
        cell = (responses.item * shape[1] + stratum) * shape[2] + responses.score
        tables = (np.bincount(cell[group == g], minlength=np.prod(shape)) for g in range(max(variable.max(), 0) + 1))
        reference = next(tables).reshape(shape)
        for focal in (table.reshape(shape) for table in tables):
            tests.append(compare(reference, focal))
            cases.append([reference.sum(axis=(1, 2)), focal.sum(axis=(1, 2))])
    (delta, se, p), (of_reference, of_focal) = np.transpose(tests, (1, 2, 0)), np.transpose(cases, (1, 2, 0))
    return Dif(delta, se, p, ets_classes(delta, se, p)), of_reference, of_focal


def compare(of_reference: Ints, of_focal: Ints) -> Floats:
    """Rows of delta, its SE and p, from each group's counts by item, stratum and score. An infinite delta is NaN.

    The common odds ratio ψ is Liu and Agresti's, over every stratum and every cut of the scores, and delta is
    −2.35·log ψ. With two scores, ψ is Mantel and Haenszel's, and its variance Robins, Breslow and Greenland's.
    """
    shared, found = of_reference.any(axis=(1, 2)) & of_focal.any(axis=(1, 2)), np.full((3, len(of_focal)), np.nan)
    reference, focal = of_reference[shared].astype(float), of_focal[shared].astype(float)
    with np.errstate(all="ignore"):
        odds_ratio, variance = _liu_agresti(focal, reference)
        _, if_reversed = _liu_agresti(focal[..., ::-1], reference[..., ::-1])
        figures = -DELTA_UNITS * np.log(odds_ratio), DELTA_UNITS * np.sqrt((variance + if_reversed) / 2)
        found[:, shared] = *np.where(np.isfinite(figures[0]), figures, np.nan), _mantel(reference, focal)
    return found


def _liu_agresti(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The odds ratio ψ of a low score in the first group against the second, and the variance of its log.

    In a stratum of n₁ + n₂ = N people, X₁ and X₂ score below a cut. Then ψ = ΣR/ΣS, with R = X₁(n₂ − X₂)/N and
    S = X₂(n₁ − X₁)/N. The variance is Σφ/(ΣR)², over the strata and every pair of cuts, of which j is the lower:

        N²φ = ψ(n₁ − X₁ₖ)X₂ⱼ[n₂ + (ψ − 1)X₂ₖ] + X₁ⱼ(n₂ − X₂ₖ)[ψn₁ − (ψ − 1)X₁ₖ]
    """
    (x1, n1), (x2, n2) = (np.split(counts.cumsum(axis=2), [-1], axis=2) for counts in (first, second))
    n = np.maximum(n1 + n2, 1)
    r, s = (x1 * (n2 - x2) / n).sum(axis=(1, 2)), (x2 * (n1 - x1) / n).sum(axis=(1, 2))
    psi = (r / s)[:, None, None]
    x1_j, x2_j = (2 * x.cumsum(axis=2) - x for x in (x1, x2))  # summed over j ≤ k, with each j < k twice
    phi = psi * (n1 - x1) * x2_j * (n2 + (psi - 1) * x2) + x1_j * (n2 - x2) * (psi * n1 - (psi - 1) * x1)
    return r / s, (phi / n**2).sum(axis=(1, 2)) / r**2


def _mantel(reference: Floats, focal: Floats) -> Floats:
    """The p of χ² = (ΣF − ΣE)²/ΣV, for the focal group's total score F in a stratum, given the stratum's margins.

    With two scores, it has Mantel and Haenszel's correction for continuity.
    """
    both, score = reference + focal, np.arange(focal.shape[2])
    n_reference, n_focal, n = reference.sum(axis=2), focal.sum(axis=2), np.maximum(both.sum(axis=2), 1)
    total, squares = both @ score, both @ score**2
    excess = np.abs((focal @ score - n_focal * total / n).sum(axis=1))
    variance = (n_reference * n_focal * (n * squares - total**2) / n**2 / np.maximum(n - 1, 1)).sum(axis=1)
    excess -= 0.5 * (~both[..., 2:].any(axis=(1, 2)) & (excess >= 0.5))
    return np.where(variance > 0, chdtrc(1, excess**2 / variance), np.nan)
