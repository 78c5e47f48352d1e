"""Calibration as a programme asks for it: the scenario's settings, the cases that came due, and the bank."""

from dataclasses import replace
from typing import cast

import numpy as np

import calibration
from calibration import Calibration, DataError, GivenAbilities, Items, Responses, Settings
from calibration.arrays import Ints
from calibration.choices import ScaleMethod
from calibration.diagnostics import dif_by_variable
from calibration.populations import Populations
from calibration.progress import Progress
from calibration.result import Abilities, Estimates
from catsim.programme.screens import matched_dif, screen
from catsim.programme.state import State
from catsim.scenario.cases_needed import max_cases
from catsim.scenario.settings import Scenario
from catsim.store.records import Calibrated, Cases


def calibrate(scenario: Scenario, cases: Cases, state: State, due: Ints, seed: int, progress: Progress) -> Calibrated:
    """The bank goes in too, for its responses or as a guide to what new items are like, unless it is of no use."""
    responses = cases.responses if scenario.needs_scored_responses else cases.responses.to_items(~state.banked.known)
    in_bank = (state.operational | (responses.by_item > 0)) & state.banked.known
    if scenario.has_statements or not (scenario.needs_scored_responses or state.banked.take(due).estimated[:, 0].any()):
        in_bank[:] = False
    items = np.append(due, np.flatnonzero(in_bank))
    row = np.full(responses.items, -1, np.int32)
    row[items] = np.arange(len(items))
    responses = replace(responses, item=row[responses.item], items=len(items))
    responses, banked = responses.where(responses.item >= 0), state.banked.take(items)

    group = cases.group if scenario.calibration.multi_group else np.zeros_like(cases.group)
    likelihoods = cases.likelihood_centre, cases.likelihood_sd
    persons = GivenAbilities(cases.theta, likelihoods=likelihoods) if scenario.method == "fixed-person" else None
    try:
        settings = _settings(scenario, seed)
        result = calibration.calibrate(responses, banked, settings, group=group, persons=persons, progress=progress)
    except DataError:
        return Calibrated(_not_linked(responses, banked), items, len(due), {})
    if scenario.has_statements:
        # The pool is in order of delta, so the scale already runs the truth's way. It is given the truth's units.
        origin, unit = scenario.population.members[0].trait_distribution
        result = result.rescaled(unit, origin)
    if target := scenario.calibration.target_se:
        stopped = ~result.held & (result.valid_cases >= max_cases(scenario)) & ~(result.se <= target)
        result = replace(result, flags=result.flags | {"max cases": stopped})
    if not scenario.screens:
        return Calibrated(result, items, len(due), {})
    if not scenario.calibration.multi_group:
        result = replace(result, dif=dif_by_variable(responses, result.items, result.abilities, cases.group))
    matched = matched_dif(scenario.screens.limits, responses, result, cases.group)
    return Calibrated(result, items, len(due), screen(scenario.screens.limits, result, matched))


def _settings(scenario: Scenario, seed: int) -> Settings:
    given = scenario.calibration
    settings = Settings(None, given.correction, given.one_cycle, given.link, given.prior, "groups", seed=seed)
    if not scenario.has_statements:
        has_prior = scenario.fitted_models != ["rasch"]
        return replace(
            settings, method=cast(ScaleMethod, scenario.method), prior=given.prior if has_prior else "pooled"
        )
    from calibration.ggum import Sampling  # its sampler is slow to load

    prior = given.beta.resolved() if given.prior == "beta" else given.prior
    settings = replace(settings, method="common-item" if scenario.method == "common-item" else None, prior=prior)
    return replace(settings, estimator=given.estimator, sampling=Sampling(given.chains, given.draws))


def _not_linked(responses: Responses, items: Items) -> Calibration:
    """For data that cannot be put on the scale yet. Every estimate is missing."""
    counts, nobody = responses.category_counts(items.categories), np.empty(0, np.int32)
    estimates = {name: Estimates.normal(np.full(items.size, np.nan)) for name in ("b", *items.by_name())}
    flags = {"not linked": responses.by_item > 0, "no cases": responses.by_item == 0}
    abilities, populations = Abilities(np.empty(0), np.empty(0), own=False), Populations(nobody, nobody)
    return Calibration(items, estimates, counts, items.known, abilities, populations, converged=False, flags=flags)
