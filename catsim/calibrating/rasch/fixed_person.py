"""Fixed-person calibration of a file: whose responses count, and how much of the correction the abilities allow."""

from dataclasses import replace

import numpy as np

from calibration import rasch
from calibration.arrays import Floats
from calibration.normal import without_prior
from calibration.rasch.fit import scored_from_these
from calibration.rasch.population import fixed_form_likelihoods
from catsim.calibrating.rasch.anchors import Persons
from catsim.calibrating.rasch.results import Part
from catsim.errors import counted
from catsim.formats.responses import ResponseFile

_ROUGH_SE = 0.55  # above this, an ability and its SE no longer describe a likelihood well


def scored_on_bank(file: ResponseFile, banked: Floats) -> Persons:
    """Maximum likelihood, with the roles of person and item exchanged."""
    scored = file.responses.where(~np.isnan(banked)[file.responses.item])
    fit = rasch.fixed_person(scored.transposed(), np.nan_to_num(banked), correction="none")
    file.refuse(
        np.isnan(fit.b)[file.responses.person], "{person} answered no item of the bank. Try --method fixed-item."
    )
    file.notes.append("Abilities were scored on the bank's items, by maximum likelihood.")
    return Persons(np.nan_to_num(fit.b), np.nan_to_num(fit.se), fit.extreme, np.isnan(fit.b), scored_here=True)


def _likelihoods(file: ResponseFile, people: Persons, banked: Floats) -> tuple[Floats, Floats]:
    """The centre and SD of each person's likelihood: from their responses to the bank if they were scored here."""
    if people.scored_here:
        fit = rasch.fixed_item(file.responses.where(~np.isnan(banked)[file.responses.item]), banked, file.group)
        return without_prior(fit.abilities.mean, fit.abilities.variance, fit.mean[file.group], fit.sd[file.group])
    theta, se, known = people.theta.copy(), np.array(people.se), ~people.unusable
    theta[known], se[known] = fixed_form_likelihoods(theta[known], se[known])
    return theta, se


def with_persons_fixed(file: ResponseFile, people: Persons, banked: Floats, correction: rasch.Correction) -> list[Part]:
    """The new items, and apart from them the bank's, which are judged as Winsteps judges anchored items."""
    responses, notes = file.responses, file.notes
    answered = responses.by_person > 0
    is_new = np.isnan(banked)[responses.item]
    theta: Floats = people.theta
    se: Floats | None
    ordinary = ~people.unusable & ~people.extreme
    new, se, kept = responses.where(is_new & ordinary[responses.person]), None, ordinary
    applied = {"none": "no correction", "stbias": "the STBIAS correction", "full": "only Firth's correction"}[
        correction
    ]
    if correction == "full":
        se = np.zeros(responses.persons)
        if scored_from_these(new, rasch.fixed_person(new, people.theta, correction="none").b, people.theta):
            applied += (
                ": the abilities were evidently scored from these same items, so their error cannot be allowed for. "
                "Keep only unscored items with --items or --bank, or leave out --persons"
            )
        elif people.se is None:
            applied += ": the abilities have no SEs, so their error cannot be allowed for (see --column)"
        else:
            kept, applied = ~people.unusable, "the full correction"
            theta, se = _likelihoods(file, people, banked)
            new = responses.where(is_new & kept[responses.person])
            if not people.scored_here and np.quantile(people.se[answered], 0.75) > _ROUGH_SE:
                applied += ". Abilities this rough can still bias it by some percent; fixed-item is safer"
    if is_new.any():
        notes.append(f"Fixed-person calibration, with {applied}.")
    for words, left_out in (
        ("marked unusable", people.unusable),
        ("with extreme scores", people.extreme & ~people.unusable),
    ):
        if (left_out := left_out & answered & ~(kept & is_new.any())).any():
            lost = counted(left_out[responses.person].sum(), "response")
            notes.append(f"Left out {counted(left_out.sum(), 'person')} {words} ({lost}).")
    parts = [Part(new, rasch.fixed_person(new, theta, se, correction, file.group))]
    if not is_new.all():
        anchored = responses.where(~is_new & ordinary[responses.person])
        plain = rasch.fixed_person(anchored, people.theta, correction="none")
        parts.append(Part(anchored, replace(plain, b=banked)))
    return parts
