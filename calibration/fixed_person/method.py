"""Fixed-person calibration: whose responses count, and how much of the correction the abilities allow."""

from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from calibration.arrays import Bools, Floats
from calibration.cells import gather
from calibration.diagnostics import dif_by_variable
from calibration.dif import displacement
from calibration.drift import displaced
from calibration.fit import item_fit
from calibration.fixed_person.checks import scored_from_these
from calibration.fixed_person.exact import at_exact_abilities
from calibration.fixed_person.firth import rasch_difficulties
from calibration.fixed_person.given_abilities import GivenAbilities
from calibration.items import Items
from calibration.marginal.fitting import estimate, group_moments
from calibration.marginal.methods import fixed_item, free, responses_to_bank
from calibration.marginal.priors import PriorLearner, no_prior
from calibration.models import RASCH
from calibration.normal import without_prior
from calibration.populations import Populations, estimate_within, find_populations
from calibration.responses import DataError, Responses
from calibration.result import Abilities, Calibration, Covariance, Dif, Displacement, ItemFit, summarise
from calibration.settings import Settings

_MAX_LOGIT = 100
_SAMPLE = 200_000  # responses
_ROUGH_SE = 0.55  # above this, an ability and its SE no longer describe a likelihood well
_APPLIED = {"none": "no correction", "stbias": "the STBIAS correction", "full": "the full correction"}

Figures = TypeVar("Figures", ItemFit, Dif)


def fixed_person(
    responses: Responses, items: Items, group: ArrayLike | None, settings: Settings, persons: GivenAbilities | None
) -> Calibration:
    """The items without values are calibrated, and those with are checked. Without `persons`, those score people."""
    flags, notes, scored_here = {}, [], persons is None
    if persons is None:
        persons, flags["drifted"] = scored_on_bank(responses, items, group, settings)
        notes.append("Abilities were scored on the bank's items.")
    bank, items = items, items.unknown(flags.get("drifted", np.zeros(items.size, bool)))
    held, usable = items.known, responses.of_persons(~np.isnan(persons.theta))
    new, to_bank = usable.to_items(~held), usable.to_items(held)

    result, counted, judge = _new_items(new, items, group, settings, persons)
    fit, dif = _judged(counted, new, result, judge, group, settings.correction == "stbias")
    result = replace(result, fit=fit, dif=dif, notes=(*notes, *result.notes), flags=result.flags | flags)
    if len(to_bank.score):
        result = _with_bank_checked(result, to_bank, bank, group, settings, persons, scored_here)
    taking_part = counted.by_person > 0
    for words, marked in (
        ("with extreme scores", persons.extreme),
        ("without a usable ability", np.isnan(persons.theta)),
    ):
        if marked is not None and (left_out := marked & ~taking_part & (responses.by_person > 0)).any():
            people, lost = left_out.sum(), responses.by_person[left_out].sum()
            note = (
                f"Left out {people:,} person{'s' * bool(people > 1)} {words} ({lost:,} response{'s' * bool(lost > 1)})."
            )
            result, taking_part = replace(result, notes=(*result.notes, note)), taking_part | left_out
    return replace(result, given=persons)


def with_abilities(
    responses: Responses, items: Items, group: ArrayLike | None, settings: Settings, theta: Floats, se: Floats
) -> Calibration:
    """The items without values, given the centre and SD of each person's likelihood. Only `full` uses the SD."""
    if np.abs(theta).max(initial=0) > _MAX_LOGIT:
        raise DataError(f"theta must be in logits, within ±{_MAX_LOGIT}")
    if settings.correction == "full" and se.min(initial=0) < 0:
        raise DataError("an ability's SE cannot be negative")
    is_exact = settings.correction != "full" or not se.any() or not len(responses.score)
    everybody, counts = np.zeros(responses.persons, np.int32), responses.category_counts(items.categories)
    found = (
        Populations(everybody, everybody)
        if is_exact
        else find_populations(responses, group, settings.forms_by, None, theta)
    )
    new = ~items.known & (counts.sum(axis=1) > 0)

    rows, some = np.flatnonzero(new), items.take(new)

    def calibrated(way: Populations) -> Calibration:
        abilities, at_bound = Abilities(theta, np.zeros(len(theta)), own=False), np.zeros(items.size, bool)
        if (some.model == RASCH).all():
            factor, firth = _stbias(some.size) if settings.correction == "stbias" else 1, settings.correction == "full"
            b, variance, abilities = rasch_difficulties(
                responses.to_items(items.categories == 2), theta, None if is_exact else se, way.of_person, firth
            )
            placed = Items.of("rasch", b=factor * b[new])
            own = factor**2 * variance[new, None, None] * (some.estimated[:, None] & some.estimated[:, :, None])
            covariance = Covariance(rows, own, np.zeros((*own.shape[:2], 0)))
        elif is_exact:
            learner = PriorLearner(some, float(theta.mean()), items if settings.prior == "pooled" else None)
            prior = no_prior(some) if settings.prior == "none" else learner.prior()
            placed, covariance, at_bound[new] = at_exact_abilities(
                responses.of_items(new), some, theta, prior, learner if settings.prior == "pooled" else None
            )
        else:
            return estimate(responses, items, group, way, settings, given=(theta, se))
        fitted, covariance = items.with_values(new, placed), covariance._replace(rows=rows)
        estimates, flags = summarise(fitted, covariance), {"at bound": at_bound}
        return Calibration(fitted, estimates, counts, items.known, abilities, way, flags=flags, covariance=covariance)

    if settings.correction == "stbias" and (items.model[new] != RASCH).any():
        raise DataError("the STBIAS correction is for Rasch items only")
    return estimate_within(found, calibrated)


def scored_on_bank(
    responses: Responses, items: Items, group: ArrayLike | None, settings: Settings
) -> tuple[GivenAbilities, Bools]:
    """Abilities from the items with values, and the anchors that were left out of them as drifted.

    On Rasch items they are ML abilities, as in Winsteps. Otherwise each is the centre of its likelihood.
    """
    to_bank, only_checking = responses_to_bank(responses, items), items.known.all()  # then drift pulls nothing
    fit = fixed_item(to_bank, items, group, settings, hold_drifted=bool(only_checking))
    if (drifted := fit.drifted).any():
        to_bank = to_bank.to_items(~drifted)
        fit = fixed_item(to_bank, items, group, settings, hold_drifted=True)
    if ((to_bank.by_person == 0) & (responses.by_person > 0)).any():
        raise DataError("some people answered no item of the bank, so they have no ability. Try the fixed-item method.")
    mean, sd = (
        figure.value[fit.populations.of_person]
        for figure in group_moments(fit.abilities, fit.populations.of_person).values()
    )
    likelihoods = without_prior(fit.abilities.mean, fit.abilities.variance, mean, sd)
    if (items.model[items.known] != RASCH).any():
        return GivenAbilities(*likelihoods, likelihoods=likelihoods), drifted
    reversed_roles = to_bank.transposed()
    theta, variance, _ = rasch_difficulties(reversed_roles, np.nan_to_num(items.b), None, None, firth=False)
    extreme = np.count_nonzero(reversed_roles.category_counts(np.full(len(theta), 2)), axis=1) == 1
    return GivenAbilities(theta, np.sqrt(variance), extreme=extreme, likelihoods=likelihoods), drifted


def _new_items(
    new: Responses, items: Items, group: ArrayLike | None, settings: Settings, persons: GivenAbilities
) -> tuple[Calibration, Responses, Calibration | None]:
    """Their calibration, the responses that counted, and a marginal calibration if that must judge them."""
    theta, used, applied = np.nan_to_num(persons.theta), new.by_person > 0, _APPLIED[settings.correction]
    counted = new if persons.extreme is None else new.of_persons(~persons.extreme)
    is_rasch, is_full, judge = (items.model[~items.known] == RASCH).all(), settings.correction == "full", None
    obstacle = "the abilities have no SEs" if persons.se is None and not persons.likelihoods else None
    if not persons.likelihoods and rest_on_these(counted, items, theta):
        obstacle = "the abilities were evidently scored from these same items"
        with suppress(DataError):
            judge = free(new, items, group, settings)
    if is_full and obstacle and not is_rasch:
        raise DataError(
            f"{obstacle}, so their error cannot be allowed for, and the slopes would be wrong. Give a bank in place of "
            "the abilities, or take them as true with the correction none."
        )
    if is_full and obstacle:
        applied = f"only Firth's correction: {obstacle}, so their error cannot be allowed for"
    if obstacle or not is_full or not used.any():
        result = with_abilities(counted, items, group, settings, theta, np.zeros(len(theta)))
    else:
        result, counted = with_abilities(new, items, group, settings, *persons.normal_likelihoods(used)), new
        if not persons.likelihoods:
            applied += f" for {persons.kind.upper()} abilities"
            if persons.kind == "ml" and persons.se is not None and np.quantile(persons.se[used], 0.75) > _ROUGH_SE:
                applied += ". Abilities this rough can still bias it by some percent; fixed-item is safer"
    notes = (f"Fixed-person calibration, with {applied}.",) if used.any() else ()
    return replace(result, notes=notes), counted, judge


def rest_on_these(responses: Responses, items: Items, theta: Floats) -> bool:
    """Whether the abilities were scored from these responses, judged on a sample."""
    some = responses.of_persons(np.random.default_rng(0).random(responses.persons) * len(responses.score) < _SAMPLE)
    placed = with_abilities(
        some, items, None, Settings(correction="none", prior="textbook"), theta, np.zeros(len(theta))
    )
    return scored_from_these(some, placed.items, theta)


def _with_bank_checked(
    result: Calibration,
    to_bank: Responses,
    bank: Items,
    group: ArrayLike | None,
    settings: Settings,
    persons: GivenAbilities,
    scored_here: bool,
) -> Calibration:
    """The bank's items are judged as Winsteps judges anchored items, with abilities taken as true."""
    held, theta, judge = result.held, np.nan_to_num(persons.theta), None
    counted = to_bank if persons.extreme is None else to_bank.of_persons(~persons.extreme)
    if scored_here or rest_on_these(counted, bank, theta):
        with suppress(DataError):
            judge = fixed_item(to_bank, bank, group, settings, hold_drifted=True)
    exact = replace(result, items=bank, abilities=Abilities(theta, np.zeros(len(theta)), own=False))
    fit, dif = _judged(counted, to_bank, exact, judge, group, stbias=False)
    size, se, to_test = displacement(gather(counted, bank, exact.abilities), bank)
    is_large = displaced(judge.displacement.size if judge and judge.displacement else size, to_test) | result.drifted
    assert result.fit
    return replace(
        result,
        category_counts=result.category_counts + counted.category_counts(bank.categories),
        fit=_where(held, fit, result.fit),
        dif=dif and result.dif and _where(held, dif, result.dif),
        displacement=Displacement(np.where(result.drifted, result.b - bank.b, size), se, is_large),
        flags=result.flags | {"drifted": is_large},
    )


def _judged(
    counted: Responses,
    every: Responses,
    result: Calibration,
    judge: Calibration | None,
    group: ArrayLike | None,
    stbias: bool,
) -> tuple[ItemFit, Dif | None]:
    """As in Winsteps, fit comes before STBIAS, and extreme persons count only in the point-measure correlation.

    Abilities that were scored from these same responses make sound items look steep, the more so in an adaptive test.
    A marginal calibration is then the `judge` of each curve's shape, and of DIF.
    """
    items, abilities = _before_stbias(result, stbias), result.abilities
    fit = item_fit(gather(counted, items, abilities), items)
    if every is not counted:
        fit = fit._replace(point_measure=item_fit(gather(every, items, abilities), items).point_measure)
    if judge is None:
        return fit, dif_by_variable(counted, items, abilities, group)
    shape = item_fit(gather(every, judge.items, judge.abilities), judge.items)
    fit = fit._replace(slope=shape.slope, slope_z=shape.slope_z, fit_p=shape.fit_p, departure=shape.departure)
    return fit, dif_by_variable(every, judge.items, judge.abilities, group)


def _stbias(items: int) -> float:
    return 1 - 1 / items if items > 1 else 1


def _before_stbias(result: Calibration, stbias: bool) -> Items:
    new = ~result.held & result.items.known
    if not stbias:
        return result.items
    return result.items.with_values(new, Items.of("rasch", b=result.b[new] / _stbias(new.sum())))


def _where(chosen: Bools, these: Figures, others: Figures) -> Figures:
    return type(these)(*(np.where(chosen, own.T, other.T).T for own, other in zip(these, others, strict=True)))
