"""One marginal fit: which items take part, their estimates and covariance, and the scale."""

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Bools, Floats, Ints
from calibration.connectivity import require_linked_items
from calibration.fixed_person.exact import at_exact_abilities
from calibration.items import Items
from calibration.marginal.em import Solution, solve
from calibration.marginal.m_step import Objective, starting_values
from calibration.marginal.priors import PriorLearner, no_prior
from calibration.marginal.problem import Problem
from calibration.marginal.standard_errors import item_covariance
from calibration.normal import Z_95
from calibration.populations import Populations, grouping_variables
from calibration.responses import DataError, Responses
from calibration.result import Abilities, Calibration, Covariance, Estimates, summarise
from calibration.rough import rough_abilities, runs_backwards
from calibration.settings import Settings


def estimate(
    responses: Responses,
    items: Items,
    group: ArrayLike | None,
    found: Populations,
    settings: Settings,
    given: tuple[Floats, Floats] | None = None,
    near: Items | None = None,
    recalibrated: Bools | None = None,
) -> Calibration:
    """The items without values, on the scale of those with, or of each person's `given` likelihood (centre and SD).

    An earlier fit's items, `near`, save some cycles. `recalibrated` marks those that a link will go through.
    """
    if not len(responses.score):
        raise DataError("there are no responses")
    counts, held = responses.category_counts(items.categories), items.known
    member = grouping_variables(responses, group)[0]
    # An item on which everybody has one score says nothing of abilities. So it takes no part, and is placed afterwards.
    used = np.count_nonzero(counts, axis=1)
    new, apart, anchors = ~held & (used > 1), ~held & (used == 1), held & (used > 0) & (given is None)
    if given is None:
        require_linked_items(responses, held)
        if not (new | anchors).any():
            raise DataError("every item was answered all right or all wrong")
    rough = given[0] if given else rough_abilities(responses, items, items.b if held.any() else np.zeros(items.size))
    # So is a reversed item, which would otherwise narrow the scale for all the others.
    backwards = runs_backwards(responses, new, rough)
    new, apart = new & ~backwards, apart | backwards
    centre, spread = float(np.nanmean(rough)), max(float(np.nanstd(rough)), 0.5)  # too wide, if anything
    sets_scale = given is None and not anchors.any()
    sets_unit = sets_scale and items.estimated[new, 0].all()
    if sets_scale:
        centre, spread = 0.0, 1.0 if sets_unit else spread

    start = starting_values(items.take(new), counts[new], centre)
    if near is not None:
        start = start.with_values(near.known[new], near.take(new & near.known))
    own_counts = counts[new, : start.categories.max(initial=2)]
    bank = items if settings.prior == "pooled" else None
    learner = PriorLearner(start, centre, bank, None if recalibrated is None else recalibrated[new])
    objective = Objective(start, own_counts, centre, None if settings.prior == "none" else learner.prior())
    to_bank = (responses.of_items(anchors), items.take(anchors)) if anchors.any() else None
    problem = Problem(responses.of_items(new), own_counts.shape[1], found.of_person, to_bank, given)
    populations = np.ones(problem.populations)
    first = Solution(objective.coordinates.of(start), centre * populations, spread * populations)
    learns = settings.prior == "pooled" and start.estimated[:, 0].any()
    at = solve(problem, objective, first, learner if learns else None, settings.one_cycle and to_bank is not None)

    reference = member == member.min()
    covariance = Covariance(np.flatnonzero(new), *item_covariance(problem, objective, at, reference))
    abilities, estimates = problem.abilities(), objective.coordinates.items(at.x)
    if learns:
        estimates, covariance = objective.posterior_means(at.x, problem.nodes, problem.counts, covariance)
    fitted = items.with_values(new, estimates)
    at_bound = np.zeros(items.size, bool)
    at_bound[new] = objective.coordinates.at_bound(at.x).any(axis=1)
    if apart.any():
        fitted, covariance, at_bound[apart] = _placed_afterwards(
            responses, fitted, covariance, apart, abilities, centre, settings
        )
    if sets_scale:
        mean, sd = (figure.value[member.min()] for figure in group_moments(abilities, member).values())
        stretch = 1 / sd if sets_unit else 1.0
        fitted, abilities = fitted.rescaled(stretch, -stretch * mean), abilities.rescaled(stretch, -stretch * mean)
        covariance = covariance.stretched(items, stretch)
    return Calibration(
        items=fitted,
        estimates=summarise(fitted, covariance),
        category_counts=counts,
        held=held,
        abilities=abilities,
        populations=found,
        groups=group_moments(abilities, member),
        converged=at.converged,
        flags={"at bound": at_bound, "not converged": ~held & (not at.converged)},
        covariance=covariance,
    )


def group_moments(abilities: Abilities, member: Ints) -> dict[str, Estimates]:
    people = np.where(sizes := np.bincount(member), sizes, np.nan)
    mean = np.bincount(member, abilities.mean) / people
    variance = np.bincount(member, (abilities.mean - mean[member]) ** 2 + abilities.variance) / people
    return {"mean": Estimates.normal(mean), "sd": Estimates.normal(np.sqrt(variance))}


def _placed_afterwards(
    responses: Responses,
    items: Items,
    covariance: Covariance,
    more: Bools,
    abilities: Abilities,
    centre: float,
    settings: Settings,
) -> tuple[Items, Covariance, Bools]:
    """With `more` items placed by the abilities that the others gave, and which of those are at a bound.

    They share the error of the others' mean location.
    """
    added, bank = items.take(more), items if settings.prior == "pooled" else None
    prior = no_prior(added) if settings.prior == "none" else PriorLearner(added, centre, bank).prior()
    placed, own, at_bound = at_exact_abilities(responses.of_items(more), added, abilities.mean, prior)
    rows, (count, width, sources) = covariance.rows, covariance.shared.shape
    of_scale = np.einsum("jp,jps->s", items.take(rows).location_weights, covariance.shared) / max(count, 1)
    shared = (added.location_weights > 0)[:, :, None] * of_scale
    lower, upper = (
        np.vstack([np.broadcast_to(end, (count, width)), np.full((more.sum(), width), normal)])
        for end, normal in zip(covariance.ends, (-Z_95, Z_95), strict=True)
    )
    joined = Covariance(
        np.append(rows, np.flatnonzero(more)),
        np.vstack([covariance.own, own.own]),
        np.vstack([covariance.shared, shared.reshape(-1, width, sources)]),
        (lower, upper),
    )
    return items.with_values(more, placed), joined, at_bound
